"""How good redshifts and their densities are. Every score takes optional row weights."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

GRID_POINTS = 601


def quantile(values: NDArray, levels: ArrayLike, weights: NDArray | None = None) -> NDArray:
    """Quantiles, weighted if `weights` is given."""
    if weights is None:
        # NumPy sorts with vector instructions, which is faster than the search in `quantile`.
        return np.asarray(np.quantile(np.sort(values), np.asarray(levels), overwrite_input=True))
    return np.asarray(
        np.quantile(values, np.asarray(levels), weights=weights, method="inverted_cdf")
    )


def effective_rows(weights: NDArray, repeats: NDArray | int = 1) -> float:
    """How many equal objects would tell as much; for (members, rows), the mean over members.

    `repeats` is how many rows each row's object has.
    """
    return float(np.mean(weights.sum(axis=-1) ** 2 / np.sum(weights**2 * repeats, axis=-1)))


def rail_scores(
    z_phot: NDArray, z_true: NDArray, weights: NDArray | None = None
) -> dict[str, float]:
    """RAIL's scatter and outlier rate. Its bias is that of `point_scores`."""
    error = (z_phot - z_true) / (1 + z_true)
    scatter = float(np.ptp(quantile(error, [0.25, 0.75], weights))) / 1.349
    outliers = np.average(np.abs(error) > max(0.06, 3 * scatter), weights=weights)
    return {"sigma_iqr": scatter, "outliers_rail": float(outliers)}


def point_scores(
    z_phot: NDArray, z_mean: NDArray, z_true: NDArray, weights: NDArray | None = None
) -> dict[str, float]:
    """`rms` is the paper's σ_z, of `z_mean`. The rest are of e = (z_phot - z) / (1 + z)."""
    error = (z_phot - z_true) / (1 + z_true)
    bias = quantile(error, 0.5, weights)
    scores = {
        "rms": np.sqrt(np.average((z_mean - z_true) ** 2, weights=weights)),
        "sigma_mad": 1.4826 * quantile(np.abs(error - bias), 0.5, weights),
        "bias": bias,
        "outliers_0.05": np.average(np.abs(error) > 0.05, weights=weights),
        "outliers_0.15": np.average(np.abs(error) > 0.15, weights=weights),
    }
    return {name: float(value) for name, value in scores.items()}


def default_grid(highest_redshift: float) -> NDArray:
    """The grid for densities: from 0 to a little beyond the training set."""
    return np.linspace(0, 1.05 * highest_redshift, GRID_POINTS)


def density_terms(pdf: NDArray, grid: NDArray, z_true: NDArray) -> tuple[NDArray, NDArray]:
    """Each row's CDE loss, ∫p² - 2p(z), and its PIT, the probability below the true redshift.

    `pdf` is (rows, grid), and is normalised on the grid first.
    """
    rows, halves = np.arange(len(pdf)), np.diff(grid) / 2
    left = np.clip(np.searchsorted(grid, z_true) - 1, 0, len(grid) - 2)
    along = np.clip((z_true - grid[left]) / (grid[left + 1] - grid[left]), 0, 1)
    before, after = pdf[rows, left], pdf[rows, left + 1]
    # The trapezoid rule, as products with each point's share of the grid.
    shares = (np.r_[0, halves] + np.r_[halves, 0]).astype(np.result_type(pdf, np.float32))
    total = np.maximum(pdf @ shares, 1e-30, dtype=float)
    below = (pdf * (np.arange(len(grid)) <= left[:, None])) @ shares - before * halves[left]
    pit = np.clip((below + along * (before + after) * halves[left]) / total, 0, 1)
    at_truth = (before * (1 - along) + after * along) * (z_true <= grid[-1])
    return (pdf * pdf) @ shares / total**2 - 2 * at_truth / total, pit


def density_scores(
    cde_terms: NDArray, pit: NDArray, weights: NDArray | None = None
) -> dict[str, float]:
    """The CDE loss, the PIT's Kolmogorov-Smirnov distance from uniform, and its extremes."""
    order = np.argsort(pit)
    shares = np.ones(len(pit)) if weights is None else weights[order]
    shares = shares / shares.sum()
    excess = np.cumsum(shares) - pit[order]
    return {
        "cde_loss": float(np.average(cde_terms, weights=weights)),
        "pit_ks": float(max(excess.max(), (shares - excess).max())),
        "pit_extreme": float(np.average(np.abs(pit - 0.5) > 0.5 - 1e-4, weights=weights)),
    }
