"""Resampling rows: batches for training, and errors on scores."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jphotoz.stats.scores import point_scores

DRAWS = 200


def resample(
    random: np.random.Generator, weights: NDArray, shape: int | tuple[int, ...]
) -> NDArray:
    """Shuffled row numbers, by systematic resampling: each occurs in proportion to its weight."""
    size, cumulative = int(np.prod(shape)), np.cumsum(weights, dtype=float)
    points = (np.arange(size) + random.random()) * (cumulative[-1] / size)
    numbers = np.searchsorted(cumulative, points, "right").astype(np.int32)
    return random.permutation(numbers).reshape(shape)


def bootstrap(
    score: Callable[[NDArray], ArrayLike], rows: int, seed: int = 0, most_rows: int = 50_000
) -> NDArray:
    """Draws (DRAWS, ...) whose spread is the error of `score`, a function of row numbers.

    Scores computed in one call share their rows, so the spread of their difference is paired.
    Beyond `most_rows` it draws fewer rows and narrows the spread to match, which bounds the time.
    """
    random, size = np.random.default_rng(seed), min(rows, most_rows)
    draws = np.array([score(random.integers(rows, size=size)) for _ in range(DRAWS)])
    return draws.mean(axis=0) + (draws - draws.mean(axis=0)) * np.sqrt(size / rows)


def verdict(change: float, error: float) -> str:
    """Whether a change in a score that should be low stands out from twice its error."""
    return "within noise" if abs(change) <= 2 * error else "worse" if change > 0 else "better"


class Paired(NamedTuple):
    """Scores of several contenders on the same rows, and their bootstrap draws."""

    values: dict[str, NDArray]  # each (contenders,)
    draws: dict[str, NDArray]  # each (draws, contenders)

    def change(self, score: str, contender: int, reference: int) -> tuple[float, float]:
        """By how many per cent `contender` scores above `reference`, and the error of that."""
        values, draws = self.values[score], self.draws[score]
        change = values[contender] / values[reference] - 1
        error = np.std(draws[:, contender] / draws[:, reference])
        return round(100 * float(change), 2), round(100 * float(error), 2)


def paired_scores(
    contenders: Sequence[NDArray], z: NDArray, weights: NDArray | None = None
) -> Paired:
    """The rms and σ_MAD of each ensemble of redshifts (members, rows).

    Members are redrawn along with the rows, so the errors include the luck of the initial weights.
    Every contender takes the same draw of members, in case they share their networks.
    """
    names, random = ("rms", "sigma_mad"), np.random.default_rng(0)
    weights = None if weights is None or np.ptp(weights) == 0 else weights

    def scores(rows: NDArray, redraw: bool = True) -> list[list[float]]:
        found, draw, rows = [], random.random(max(map(len, contenders))), np.sort(rows)
        for members in contenders:
            chosen = (draw[: len(members)] * len(members)).astype(int) if redraw else slice(None)
            mean = members.take(rows, axis=1)[chosen].mean(axis=0)
            own = point_scores(mean, mean, z[rows], None if weights is None else weights[rows])
            found.append([own[name] for name in names])
        return found

    values, draws = np.array(scores(np.arange(len(z)), redraw=False)), bootstrap(scores, len(z))
    return Paired(*({name: a[..., i] for i, name in enumerate(names)} for a in (values, draws)))
