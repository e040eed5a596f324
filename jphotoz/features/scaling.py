"""From inputs to what a network sees: scaled, with gaps filled and marked."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jphotoz.arrays import AnyArray, namespace, solve
from jphotoz.errors import require_range
from jphotoz.features.inputs import Features

SOFT_LIMIT = 3.0  # in units of an input's spread; beyond it the scale turns logarithmic
MIN_MARKED_ROWS = 10
_RIDGE = 1e-3  # keeps the covariance of collinear inputs invertible
_FILL_PASSES = 4
_FILL_ENTRIES = 2**22  # of the linear systems that are solved at one time
_FIT_ROWS = 50_000


class Scaling(NamedTuple):
    """Fixed on the training rows, then applied to each row alone."""

    centre: NDArray  # (inputs,) the median
    spread: NDArray  # (inputs,) half the range from the 16th to the 84th percentile
    mean: NDArray  # (inputs,) once scaled
    precision: NDArray  # (inputs, inputs) once scaled
    projection: NDArray  # (components, inputs), with no rows if there is no PCA
    marked: NDArray  # (2, measured columns): which unobserved and undetected states get an input

    def filled(self, features: Features) -> AnyArray:
        """Scaled inputs (inputs, rows); a missing one is predicted from the row's others."""
        scaled = _standardise(features.values, self.centre, self.spread)
        return _fill(scaled, self.mean, self.precision)

    def network_inputs(self, filled: AnyArray, features: Features) -> AnyArray:
        """`filled`, or its principal components, above a 0 or 1 for each marked gap."""
        values = self.projection @ (filled - self.mean[:, None]) if len(self.projection) else filled
        marks = features.unobserved[self.marked[0]], features.undetected[self.marked[1]]
        if values is filled and not self.marked.any():
            return filled
        return namespace(filled).concatenate([values, *marks], dtype=filled.dtype)

    def apply(self, features: Features) -> AnyArray:
        """The network inputs (width, rows)."""
        return self.network_inputs(self.filled(features), features)

    @property
    def width(self) -> int:
        """The number of network inputs."""
        return (len(self.projection) or len(self.centre)) + int(self.marked.sum())


def fit_scaling(features: Features, components: int | None = None) -> Scaling:
    """The scaling for these training rows, with PCA to `components` if given."""
    values = features.values[:, :: -(-features.values.shape[1] // _FIT_ROWS)]
    known = [row[~np.isnan(row)] if not np.isnan(row).all() else np.zeros(1) for row in values]
    low, centre, high = np.transpose([np.percentile(row, [16, 50, 84]) for row in known])
    spread = np.where(high > low, (high - low) / 2, [float(np.std(row)) or 1.0 for row in known])

    scaled = _standardise(values, centre, spread)
    filled = np.nan_to_num(scaled)
    for _ in range(_FILL_PASSES if np.isnan(scaled).any() else 1):
        mean, covariance = filled.mean(axis=1, dtype=float), np.atleast_2d(np.cov(filled))
        precision = np.linalg.inv(covariance + _RIDGE * np.eye(len(mean)))
        filled = _fill(scaled.copy(), mean, precision)

    projection = np.empty((0, len(mean)))
    if components is not None:
        require_range("The number of principal components", components, 1, len(mean))
        projection = np.linalg.eigh(covariance).eigenvectors.T[::-1][:components]
    gaps = np.stack([features.unobserved.sum(axis=1), features.undetected.sum(axis=1)])
    return Scaling(centre, spread, mean, precision, projection, gaps >= MIN_MARKED_ROWS)


def _standardise(values: AnyArray, centre: NDArray, spread: NDArray) -> AnyArray:
    """L asinh((value - centre) / (L spread)), so that one wild value cannot swamp a network."""
    xp = namespace(values)
    in_place = {"out": np.empty(values.shape, np.float32)} if xp is np else {}  # twice as fast
    with np.errstate(over="ignore"):
        scaled = xp.subtract(values, centre[:, None], **in_place)
        scaled *= (1 / (SOFT_LIMIT * spread[:, None])).astype(scaled.dtype)
    scaled = xp.asinh(xp.clip(scaled, -1e3, 1e3, **in_place), **in_place)
    scaled *= SOFT_LIMIT
    return scaled


def _fill(scaled: AnyArray, mean: NDArray, precision: NDArray) -> AnyArray:
    """`scaled` (inputs, rows) with its gaps filled. NumPy fills them in place."""
    most_rows = _FILL_ENTRIES // len(mean) ** 2
    if namespace(scaled) is not np:  # traced shapes are fixed, so allow for any number of gaps
        from jax import lax

        fill = partial(_conditional_means, mean=mean, precision=precision, most_gaps=len(mean))
        return lax.cond(
            namespace(scaled).isnan(scaled).any(),
            lambda: lax.map(lambda row: fill(row[None])[0], scaled.T, batch_size=most_rows).T,
            lambda: scaled,
        )
    counts = np.isnan(scaled).sum(axis=0)
    for count in np.unique(counts[counts > 0]).tolist():
        same = np.flatnonzero(counts == count)
        for rows in np.array_split(same, 1 + len(same) * count**2 // _FILL_ENTRIES):
            scaled[:, rows] = _conditional_means(scaled[:, rows].T, mean, precision, count).T
    return scaled


def _conditional_means(x: AnyArray, mean: NDArray, precision: NDArray, most_gaps: int) -> AnyArray:
    """`x` (rows, inputs), with each NaN set to its mean given the rest, were the inputs Gaussian.

    For gaps g, known inputs k and precision P, that is mean[g] - P[g, g]⁻¹ P[g, k] (x - mean)[k].
    """
    xp = namespace(x)
    missing, precision = xp.isnan(x), xp.asarray(precision)
    pull = xp.where(missing, 0, x - mean[None]) @ precision
    # A row with fewer gaps than `most_gaps` pads its system with the identity.
    gaps = xp.argsort(~missing, axis=1, stable=True)[:, :most_gaps]
    real = xp.take_along_axis(missing, gaps, axis=1)
    block = precision[gaps[:, :, None], gaps[:, None]]
    block = xp.where(real[:, :, None] & real[:, None], block, xp.eye(most_gaps)[None])
    shift = solve(block, xp.take_along_axis(pull, gaps, axis=1))
    place = xp.maximum(xp.cumsum(missing, axis=1) - 1, 0)
    return xp.where(missing, mean[None] - xp.take_along_axis(shift, place, axis=1), x).astype(
        x.dtype
    )
