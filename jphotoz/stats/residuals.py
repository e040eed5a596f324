"""The shape of a model's errors, as a mixture of Gaussians."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from jphotoz.stats.scores import quantile

_START_SHARES = np.array([0.6, 0.35, 0.05])
_START_WIDTHS = np.array([0.8, 1.4, 4.0])
_PRIOR_ROWS = 30.0  # the starting shape counts as this many rows, which steadies a small sample
_ITERATIONS = 40
_MOST_STRETCH = 1.5
_OPTIMISM_ROWS, _ENOUGH_ROWS = 15, 300  # measured on small draws from the real sample
_WILDEST = 25.0  # in typical errors; a wrong spectroscopic redshift must not set the tail


def fit_shape(residuals: NDArray, weights: NDArray) -> NDArray:
    """Shares, means and widths (3, components) of `residuals`, by expectation-maximisation."""
    unit = max(float(quantile(np.abs(residuals), 0.68, weights)), 1e-6)
    values = np.clip(residuals / unit, -_WILDEST, _WILDEST)
    weights = weights / weights.mean()
    prior = _PRIOR_ROWS * _START_SHARES
    shares, means, widths = _START_SHARES, np.zeros(len(prior)), _START_WIDTHS
    for _ in range(_ITERATIONS):
        offsets = (values - means[:, None]) / widths[:, None]
        belonging = (shares / widths)[:, None] * np.exp(-(offsets**2) / 2) + 1e-300
        belonging *= weights / belonging.sum(axis=0)
        counts = belonging.sum(axis=1) + prior
        shares, means = counts / counts.sum(), belonging @ values / counts
        widths = np.sqrt((belonging @ values**2 + prior * _START_WIDTHS**2) / counts - means**2)
    return np.array([shares, means * unit, widths * unit])


def calibrating_stretch(pit_at: Callable[[float], NDArray], weights: NDArray) -> float:
    """The factor on the errors that puts 68% of the rows between the 16th and 84th percentiles.

    `pit_at` gives each row's probability below its true value, with the errors so stretched.
    """
    low, high = 1 / _MOST_STRETCH, _MOST_STRETCH
    for _ in range(10):
        middle = (low * high) ** 0.5
        inside = np.average(np.abs(pit_at(middle) - 0.5) < 0.34, weights=weights)
        low, high = (middle, high) if inside < 0.68 else (low, middle)
    # Early stopping picks the epoch that suits these very rows, which flatters a few of them.
    optimism = 1 + _OPTIMISM_ROWS * max(0, 1 / len(weights) - 1 / _ENOUGH_ROWS)
    return float(optimism * (low * high) ** 0.5)


def mixture_pit(shares: NDArray, means: NDArray, widths: NDArray, t: NDArray) -> NDArray:
    """The probability below `t` (rows,) of Gaussian mixtures (components, rows) cut off at 0."""
    above_truth, above_cut = (np.sum(shares * ndtr((means - x) / widths), axis=0) for x in (t, 0))
    return 1 - above_truth / above_cut
