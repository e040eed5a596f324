"""The tables and pictures that describe a redshift model's scores."""

from collections.abc import Callable, Collection
from functools import partial

import numpy as np
from numpy.typing import NDArray

from jphotoz.analysis import density_plots, plots
from jphotoz.analysis.page import Page
from jphotoz.analysis.population_plots import add_population_section
from jphotoz.defaults import TOMOGRAPHIC_BINS
from jphotoz.evaluation.redshifts import TREND_SCORES, binned_scores, redshift_scores, trend_scores
from jphotoz.evaluation.scored_rows import ScoredRows, equal_bins
from jphotoz.flags import MEANINGS, Flag
from jphotoz.inference.prediction import densities
from jphotoz.model.model import Model
from jphotoz.stats.resampling import bootstrap

SCORES = {
    "rms": "The paper's σ_z: the rms of z_mean − z",
    "sigma_mad": "1.4826 × the median deviation of e = (z_phot − z) / (1 + z)",
    "bias": "The median of e, as in RAIL",
    "sigma_iqr": "RAIL's scatter: the interquartile range of e, over 1.349",
    "outliers_rail": "RAIL's outliers: |e| above 0.06 and above 3 sigma_iqr",
    "outliers_0.05": "|e| above 0.05",
    "outliers_0.15": "|e| above 0.15",
    "coverage_68": "The share between z_16 and z_84; ideally 0.68",
    "cde_loss": "The density loss; lower is better",
    "pit_ks": "The PIT's distance from uniform",
    "pit_extreme": "PIT within 0.0001 of 0 or 1",
}
_SAMPLES = 12
# Rows in a bootstrap draw, of all the galaxies and of one bin. An error needs no more.
_DRAWN_ROWS, _DRAWN_BIN_ROWS = 20_000, 4000


def add_redshift_sections(page: Page, model: Model, scored: ScoredRows, suffix: str) -> None:
    columns = scored.columns
    z_true, z_phot, z_err = (columns[name] for name in ("z_true", "z_phot", "z_err"))
    page.heading("Scores")
    weighted = ", with weights" * ("weight" in columns)
    page.text(f"On {len(z_true):,} galaxies{weighted}. Errors are from the bootstrap.")
    scores = redshift_scores(columns)
    errors = _errors(
        lambda rows: redshift_scores({name: values[rows] for name, values in columns.items()}),
        scores,
        np.arange(len(z_true)),
        _DRAWN_ROWS,
    )
    page.table(
        [
            {
                "score": name,
                "value": scores[name],
                "error": f"{errors[name]:.2g}",
                "meaning": meaning,
            }
            for name, meaning in SCORES.items()
        ]
    )
    unlike = columns["flag"] & Flag.UNLIKE_TRAINING > 0
    page.figure("redshifts", plots.redshift_plot(z_true, z_phot, f"Redshifts{suffix}", unlike))
    page.figure("residuals", plots.residual_plot(z_true, z_phot, z_err, f"Residuals{suffix}"))
    masks = {"none": columns["flag"] == 0} | {
        t: columns["flag"] & b > 0 for b, t in MEANINGS.items()
    }
    page.heading("By flag")
    page.table(
        [
            {"flag": t, "rows": int(rows.sum()), **trend_scores(columns, rows)}
            for t, rows in masks.items()
            if rows.any()
        ]
    )

    _add_trends(page, model, scored, suffix)
    page.heading("Densities")
    page.figure(
        "pit", density_plots.pit_plot(columns["pit"], columns.get("weight"), f"Calibration{suffix}")
    )
    rows = np.sort(np.random.default_rng(0).permutation(len(z_true))[:_SAMPLES])
    grid, pdfs = densities(model, {n: v[rows] for n, v in scored.raw.items()}, ignore_units=True)
    title = f"Galaxies drawn at random, with their true redshifts{suffix}"
    page.figure("densities", density_plots.sample_plot(grid, pdfs, z_true[rows], title))
    _add_distributions(page, model, scored, suffix)
    if model.population:
        add_population_section(page, model, scored, suffix)


def _add_trends(page: Page, model: Model, scored: ScoredRows, suffix: str) -> None:
    columns, highest = scored.columns, model.training["redshift_range"][1]
    trends = {
        "magnitude": (scored.magnitude, _training_depth(model, scored)),
        "z_phot": ("z_phot", highest),
        "z_true": ("true redshift", highest),
    }
    for key, (quantity, limit) in trends.items():
        bins = equal_bins(columns.get(key, np.empty(0)))
        if not (quantity and bins):
            continue
        page.heading(f"By {quantity}")
        if key == "z_true":
            page.text(
                "Even perfect densities are biased towards the middle when binned by the truth."
            )
        records = [
            {
                "median": float(np.median(columns[key][rows])),
                "rows": len(rows),
                **trend_scores(columns, rows),
            }
            for rows in bins
        ]
        errors = [
            _errors(partial(trend_scores, columns), TREND_SCORES, rows, _DRAWN_BIN_ROWS)
            for rows in bins
        ]
        title = f"Scores by {quantity}{suffix}"
        page.figure(f"by_{key}", density_plots.trend_plot(records, errors, quantity, limit, title))
        page.table(records)


def _training_depth(model: Model, scored: ScoredRows) -> float | None:
    """In the magnitude that the report bins by, which may be of another band than the model's."""
    if (depth := model.inputs.depth) is None or depth.column not in scored.raw:
        return None
    own = depth.magnitudes(scored.raw[depth.column])
    binned_by = scored.columns.get("magnitude", np.full(len(own), np.nan))
    faintest = np.argsort(np.nan_to_num(binned_by, nan=-np.inf))[-1 - len(own) // 20 :]
    colour = float(np.median((binned_by - own)[faintest]))
    return depth.limit + colour if np.isfinite(colour) else None


def _add_distributions(page: Page, model: Model, scored: ScoredRows, suffix: str) -> None:
    binned = binned_scores(model, scored, TOMOGRAPHIC_BINS if scored.bins is None else scored.bins)
    page.heading("Redshift distributions")
    title = f"Summed densities (lines) and true redshifts, in bins of z_phot{suffix}"
    page.figure("n_z", density_plots.distribution_plot(binned, title))
    page.table(binned.records)


def _errors(
    scores: Callable[[NDArray], dict[str, float]],
    names: Collection[str],
    rows: NDArray,
    most_rows: int,
) -> dict[str, float]:
    """By bootstrap of `scores`, which gives these `names` in order, over the numbered `rows`."""
    draws = bootstrap(lambda drawn: [*scores(rows[drawn]).values()], len(rows), most_rows=most_rows)
    return dict(zip(names, draws.std(axis=0).tolist(), strict=True))
