"""The labelled rows of a catalogue, ready to learn from."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jphotoz.catalog.gaps import clean, count_gaps, fit_rules, plain_values
from jphotoz.catalog.inputs import Features, Inputs, columns_used
from jphotoz.catalog.passthrough import SIMULATED
from jphotoz.catalog.photometry import meanings_in
from jphotoz.catalog.source import Catalog, Chunk
from jphotoz.catalog.twins import position_columns, row_hashes, twin_groups
from jphotoz.errors import InputError, listing
from jphotoz.version import __version__

log = logging.getLogger(__name__)

MIN_ROWS = 30
_ONE_BAND_SHARE = 0.6


class Examples(NamedTuple):
    """Rows that have both a target and usable inputs."""

    inputs: Inputs
    raw: dict[str, NDArray]
    target: NDArray
    weights: NDArray  # with a mean of 1
    groups: NDArray  # repeats of one object share a number
    record: dict[str, Any]  # where the rows came from, and what was left out

    def features(self) -> Features:
        return self.inputs.compute(self.raw)

    def take(self, rows: NDArray) -> "Examples":
        """A copy with the numbered `rows` alone."""
        raw = {name: values[rows] for name, values in self.raw.items()}
        return self._replace(
            raw=raw, target=self.target[rows], weights=self.weights[rows], groups=self.groups[rows]
        )

    def with_blanked_copies(self, share: float, seed: int) -> tuple["Examples", NDArray]:
        """These rows, then copies of a `share` of them that lack bands; and each one's original.

        The copies teach a model what a missing band costs, even if no training row lacks one.
        """
        random = np.random.default_rng(seed)
        count, measured = len(self.target), self.inputs.measured
        copies = int(share * count) if len(measured) > 1 else 0
        originals = np.concatenate([np.arange(count), random.permutation(count)[:copies]])
        extended = self.take(originals)
        several = random.integers(1, max(2, len(measured)), copies)
        lacking = np.where(random.random(copies) < _ONE_BAND_SHARE, 1, several)
        blank = random.random((len(measured), copies)).argsort(axis=0) < lacking
        for rule, mask in zip(measured, blank, strict=True):
            extended.raw[rule.name][count:][mask] = np.nan
        usable = np.flatnonzero(extended.features().usable)
        return extended.take(usable), originals[usable]


def read_columns(
    catalog: Catalog, expressions: Sequence[str], target: str, *others: str | None
) -> Chunk:
    """All rows of what training needs: the inputs' columns, the target and `others`."""
    place = catalog.locate(target, "which should be the target")
    for name in columns_used(expressions):
        if catalog.locate(name, "which the inputs need") == place:
            raise InputError(f"The target '{target}' is among the inputs. Take it out of --inputs.")
    extra = [name for name in others if name]
    return catalog.read([*columns_used(expressions), target, *extra, *position_columns(catalog)])


def gather(
    rows: Chunk,
    expressions: Sequence[str],
    target: NDArray,
    unfit: Mapping[str, NDArray],
    weights: str | None,
) -> Examples:
    """The `rows` left after dropping those in `unfit`, or without photometry or weight."""
    catalog = rows.catalog
    raw = {name: rows.numbers(name) for name in columns_used(expressions)}
    row_weights = read_weights(rows, weights)
    unfit = {**unfit, "with no weight": ~(row_weights > 0)}
    keep, dropped = drop(unfit)
    _require_rows(catalog, int(keep.sum()), dropped)
    raw = {name: values[keep] for name, values in raw.items()}
    for name, values in raw.items():
        if not plain_values(values).size and np.any(values != 0):
            raise InputError(f"{catalog.name}: the input column '{name}' holds no measurements.")

    meanings = {name.lower(): known for name, known in meanings_in(catalog).items()}
    rules = fit_rules(raw, {name: meanings.get(name.lower()) for name in raw})
    inputs = Inputs(tuple(expressions), rules)
    gaps = count_gaps(raw, clean(rules, raw))
    features = inputs.compute(raw)
    if not (usable := features.usable).all():
        dropped["with no usable photometry"] = int(np.sum(~usable))
        keep[keep] = usable
        raw = {name: values[usable] for name, values in raw.items()}

    position = [rows.numbers(name, strict=False)[keep] for name in position_columns(catalog)]
    groups = twin_groups(raw.values(), position)
    _require_rows(catalog, len(groups), dropped)
    for text, values in zip(expressions, features.values, strict=True):
        if np.isnan(values).all():
            raise InputError(f"{catalog.name}: the input '{text}' is undefined in every row.")
    log.info("Inputs: %s.", listing(expressions, most=60))
    if gaps:
        log.info("Gaps in the inputs: %s.", ", ".join(f"{n:,} × {v}" for v, n in gaps.items()))
    if dropped:
        log.info("Dropped %s.", describe_dropped(dropped))
    record = {
        "rows": len(groups),
        "dropped": dropped,
        "gaps": dict(gaps),
        "simulated": catalog.has(SIMULATED),
        "data_hash": hashlib.sha256(row_hashes([*raw.values(), target[keep]]).data).hexdigest(),
        "jphotoz": __version__,
    }
    return Examples(
        inputs, raw, target[keep], row_weights[keep] / row_weights[keep].mean(), groups, record
    )


def read_weights(rows: Chunk, name: str | None) -> NDArray:
    if name is None:
        return np.ones(len(rows.table))
    weights = rows.numbers(name)
    if (bad := np.flatnonzero((weights < 0) | np.isinf(weights))).size:
        raise InputError(
            f"{rows.catalog.name}: weights must be finite and not negative, but '{name}' is "
            f"{weights[bad[0]]:g} in row {rows.first + bad[0] + 1:,}."
        )
    return weights


def drop(unfit: Mapping[str, NDArray]) -> tuple[NDArray, dict[str, int]]:
    """The rows to keep, and how many go for each reason. A row counts under its first."""
    keep = np.ones_like(next(iter(unfit.values())))
    counts = {}
    for reason, mask in unfit.items():
        if count := int(np.sum(keep & mask)):
            counts[reason] = count
        keep &= ~mask
    return keep, counts


def describe_dropped(dropped: Mapping[str, int]) -> str:
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in dropped.items())
    return f"{sum(dropped.values()):,} rows: {reasons}"


def _require_rows(catalog: Catalog, count: int, dropped: Mapping[str, int]) -> None:
    if count < MIN_ROWS:
        why = f", after dropping {describe_dropped(dropped)}" if dropped else ""
        raise InputError(
            f"{catalog.name} has {count} usable rows{why}. Training needs at least {MIN_ROWS}."
        )
