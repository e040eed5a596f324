"""Stretching correlated inputs for training, and folding the stretch back into the networks."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_FIT_ROWS = 50_000


class Whitening(NamedTuple):
    mean: NDArray  # (inputs,)
    matrix: NDArray  # (inputs, inputs)

    def apply(self, x: NDArray) -> NDArray:
        """The stretched `x` (inputs, rows)."""
        return self.matrix @ (x - self.mean[:, None])

    def fold(self, layers: tuple[Any, ...]) -> tuple[Any, ...]:
        """Networks that give for x what these `layers` give for `apply(x)`."""
        weights = layers[0].weights @ self.matrix
        bias = layers[0].bias - weights @ self.mean
        return layers[0]._replace(weights=weights, bias=bias), *layers[1:]


def fit_whitening(x: NDArray, spread: float, floor: float, shrink: bool) -> Whitening:
    """Stretches each direction of `x` (inputs, rows) up to `spread`, and may `shrink` it to that.

    `floor` is added to every variance first. An input of only 0 and 1 marks a gap, and is left as
    it is: stretched, a rare gap would swamp the network.
    """
    x = x[:, :: -(-x.shape[1] // _FIT_ROWS)]
    varied = np.flatnonzero(((x != 0) & (x != 1)).any(axis=1))
    mean, matrix = np.zeros(len(x), x.dtype), np.eye(len(x), dtype=x.dtype)
    mean[varied] = x[varied].mean(axis=1)
    centred = x[varied] - mean[varied, None].astype(float)
    variances, axes = np.linalg.eigh(centred @ centred.T / x.shape[1])
    stretches = np.maximum(0 if shrink else 1, spread / np.sqrt(variances + floor))
    matrix[np.ix_(varied, varied)] = axes * stretches @ axes.T
    return Whitening(mean, matrix)
