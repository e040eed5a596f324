"""The shape and size of a model's errors, from its residuals on held-out rows."""

import numpy as np
from numpy.typing import NDArray

from jphotoz.stats.scores import quantile

_START_SHARES = np.array([0.6, 0.35, 0.05])
_START_WIDTHS = np.array([0.8, 1.4, 4.0])
_PRIOR_ROWS = 30.0  # the starting shape counts as this many rows, which steadies a small sample
_ITERATIONS = 40
COVERAGE = 0.68
_COVERAGE_SLOPE = 0.48  # its change with ln stretch, for Gaussian errors
_SLOPE_PRIOR_ROWS = 100.0  # hold each trend at 0 until more rows than this show one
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
        membership = (shares / widths)[:, None] * np.exp(-(offsets**2) / 2) + 1e-300
        membership *= weights / membership.sum(axis=0)
        counts = membership.sum(axis=1) + prior
        shares, means = counts / counts.sum(), membership @ values / counts
        widths = np.sqrt((membership @ values**2 + prior * _START_WIDTHS**2) / counts - means**2)
    return np.array([shares, means * unit, widths * unit])


def fit_stretch(covered: NDArray, grid: NDArray, terms: NDArray, weights: NDArray) -> NDArray:
    """Coefficients of `terms` (terms, rows) in ln stretch, with which 68% of rows are covered.

    `covered` (grid, rows) is each row's coverage at each ln stretch of the even `grid`. At the
    solution the coverage has no trend with any term. The first term is the constant.
    """
    rows, weighted = np.arange(len(weights)), terms * (weights / weights.mean())
    prior = _SLOPE_PRIOR_ROWS * _COVERAGE_SLOPE * (np.arange(len(terms)) > 0)
    curvature = _COVERAGE_SLOPE * weighted @ terms.T + np.diag(prior)
    coefficients = np.zeros(len(terms))
    for _ in range(_ITERATIONS):
        place = np.interp(coefficients @ terms, grid, np.arange(len(grid)))
        left = np.minimum(place.astype(int), len(grid) - 2)
        below, above = covered[left, rows], covered[left + 1, rows]
        shortfall = COVERAGE - below - (place - left) * (above - below)
        step = np.linalg.solve(curvature, weighted @ shortfall - prior * coefficients)
        coefficients = np.clip(coefficients + step / 2, grid[0], grid[-1])
    return coefficients
