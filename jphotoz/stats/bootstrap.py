"""Errors on scores, by resampling the rows."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

DRAWS = 200
MOST_ROWS = 50_000


def bootstrap(score: Callable[[NDArray], ArrayLike], rows: int, seed: int = 0) -> NDArray:
    """Draws (DRAWS, ...) whose spread is the error of `score`, a function of row numbers.

    Scores computed in one call share their rows, so the spread of their difference is paired.
    Beyond MOST_ROWS it draws fewer rows and narrows the spread to match, which bounds the time.
    """
    random, size = np.random.default_rng(seed), min(rows, MOST_ROWS)
    draws = np.array([score(random.integers(rows, size=size)) for _ in range(DRAWS)])
    return draws.mean(axis=0) + (draws - draws.mean(axis=0)) * np.sqrt(size / rows)


def verdict(change: float, error: float) -> str:
    """Whether a change in a score that should be low stands out from twice its error."""
    return "within noise" if abs(change) <= 2 * error else "worse" if change > 0 else "better"
