"""The settings of a redshift model, their defaults and their limits."""

import operator
from collections.abc import Sequence
from typing import NamedTuple

from jphotoz.errors import InputError, listing, require_range
from jphotoz.models.schema import MAX_LAYERS, MAX_MEMBERS, MAX_UNITS

MAX_EPOCHS = 100_000


class Settings(NamedTuple):
    hidden: tuple[int, ...]
    members: int
    epochs: int
    select: str = "mean"
    loss: str = "robust"
    seed: int = 0
    pca: int | None = None


DEFAULTS = {"lm": Settings(hidden=(12, 12, 12), members=12, epochs=200)}


def settle(method: str, hidden: str | int | Sequence[int] | None, **given: object) -> Settings:
    """The defaults of `method`, replaced by what is given and not None, once it is checked."""
    require_choice("method", method, [*DEFAULTS])
    given = {name: value for name, value in given.items() if value is not None}
    for name in given.keys() & {"members", "epochs", "seed", "pca"}:
        given[name] = whole_number(name, given[name])
    if hidden is not None:
        given["hidden"] = parse_hidden(hidden)
    settings = DEFAULTS[method]._replace(**given)  # type: ignore[arg-type]
    require_range("members", settings.members, 1, MAX_MEMBERS)
    require_range("epochs", settings.epochs, 1, MAX_EPOCHS)
    require_range("seed", settings.seed, 0, 2**31 - 1)
    require_choice("select", settings.select, ["mean", "train", "validation"])
    require_choice("loss", settings.loss, ["robust", "squared"])
    return settings


def parse_hidden(hidden: str | int | Sequence[int]) -> tuple[int, ...]:
    """Hidden layer sizes.

    >>> parse_hidden("12, 8"), parse_hidden("12:8"), parse_hidden(20)
    ((12, 8), (12, 8), (20,))
    """
    parts = hidden if isinstance(hidden, list | tuple) else str(hidden).replace(":", ",").split(",")
    try:
        sizes = tuple(int(str(part)) for part in parts)
    except ValueError:
        raise InputError(f"hidden must be layer sizes such as 12,8, not {hidden!r:.60}.") from None
    require_range("The number of hidden layers", len(sizes), 1, MAX_LAYERS)
    for size in sizes:
        require_range("A hidden layer's size", size, 1, MAX_UNITS)
    return sizes


def whole_number(name: str, value: object) -> int:
    try:
        return operator.index(value)  # type: ignore[arg-type]
    except TypeError:
        raise InputError(f"{name} must be a whole number, not {value!r:.60}.") from None


def require_choice(name: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {listing(choices)}, not {value!r:.60}.")
