"""Scoring a redshift model."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jphotoz.columns.redshifts import SpectraColumns, class_column, find_redshift
from jphotoz.columns.surveys.quality import find_quality
from jphotoz.errors import InputError, listing
from jphotoz.evaluation.cuts import Cut
from jphotoz.evaluation.scored_rows import Columns, ScoredRows, collect
from jphotoz.evaluation.tomography import Bins, Distributions, bin_edges, redshift_distributions
from jphotoz.inference.extras import grid_for
from jphotoz.inference.predictor import DENSITY_CHUNK_ROWS, RedshiftPredictor
from jphotoz.inference.streaming import MatchedCatalog
from jphotoz.io.catalog import Chunk
from jphotoz.io.tables import TableLike
from jphotoz.model.model import Model
from jphotoz.networks.density import Summary
from jphotoz.stats.scores import density_scores, density_terms, point_scores, rail_scores
from jphotoz.training.rows.training_set import even_enough, read_weights

TREND_SCORES = ("bias", "sigma_mad", "outliers_0.15", "coverage_68")
_BIN_KEYS = ("from", "to", "rows", "mean", "mean_error")


class BinnedScores(NamedTuple):
    distributions: Distributions
    truths: list[tuple[NDArray, NDArray]]  # each bin's true redshifts and their weights
    records: list[dict[str, Any]]


def redshift_rows(
    model: Model,
    matched: MatchedCatalog,
    magnitude: str | None,
    cut: Cut,
    bins: Bins | None = None,
    redshift: str | None = None,
    weights: str | None = None,
    target_sample: TableLike | None = None,
) -> ScoredRows:
    """With the columns z_true, cde_term and pit, and weight if the rows are weighted."""
    catalog = matched.catalog
    # The model's own name for it will do, unless that is a `z`, which here may be a band.
    first = [*model.by_class.values(), model][0]
    own = first.target if first.target.lower() != "z" and catalog.has(first.target) else None
    truth = redshift or own or find_redshift(catalog)
    if truth is None:
        raise InputError(
            f"Found no redshift in {catalog.name} to score against. If it has one, give "
            f"--redshift COLUMN. Its columns: {listing(catalog.names)}."
        )
    if bins is not None:
        bin_edges(model, bins)  # refuse before the work
    quality = find_quality(catalog, cut.columns)
    spectra = SpectraColumns(truth, class_column(catalog), quality, first.settings["min_redshift"])
    grid = grid_for(model)
    predictor = RedshiftPredictor(model, grid, cut.extras)

    def score(chunk: Chunk, raw: Columns) -> tuple[Columns, Columns]:
        results, pdf = predictor(raw)
        columns = {name: results[name] for name in (*Summary._fields, "flag")}
        columns["z_true"] = z = chunk.numbers(truth)
        columns["cde_term"], columns["pit"] = density_terms(pdf, grid, z)
        unusable = {"with no usable photometry": np.isnan(columns["z_phot"])}
        rejected = spectra.rejected(chunk) | unusable | cut.rejected(chunk, results)
        if weights:
            columns["weight"] = read_weights(chunk, weights)
            rejected["with no weight"] = ~(columns["weight"] > 0)
        return columns, rejected

    needed = [*spectra.names, weights, *cut.columns]
    scored = collect(model, matched, score, needed, magnitude, DENSITY_CHUNK_ROWS)
    if weights:
        whose = f"{catalog.name}: the weights in '{weights}'"
        scored.columns["weight"] = even_enough(scored.columns["weight"], whose)
    if target_sample is not None:
        from jphotoz.training.rows.target_sample import target_weights

        ratio, _ = target_weights(model.inputs, model.scaling, scored.raw, target_sample)
        scored.columns["weight"] = ratio * scored.columns.get("weight", 1)
    return scored._replace(bins=bins)


def binned_scores(model: Model, scored: ScoredRows, bins: Bins) -> BinnedScores:
    """What `nz` gives for these rows, beside each bin's true mean and its scores."""
    columns, name = scored.columns, "`weight`"  # no input's column has backquotes in its name
    weights = columns.get("weight", np.ones(len(columns["flag"])))
    table = {**scored.raw, name: weights}
    found = redshift_distributions(model, table, bins, weights=name, ignore_units=True)
    z_phot, records, truths = columns["z_phot"], [], []
    for record in found.bins:
        rows = (z_phot >= record["from"]) & (z_phot < record["to"]) & (z_phot != 0)
        truths.append((columns["z_true"][rows], weights[rows]))
        scores = {}
        if rows.any():
            scores["true_mean"] = float(np.average(columns["z_true"][rows], weights=weights[rows]))
            scores |= trend_scores(columns, rows)
        records.append({key: record[key] for key in _BIN_KEYS} | scores)
    return BinnedScores(found, truths, records)


def all_redshift_scores(model: Model, scored: ScoredRows) -> dict[str, Any]:
    bins = (
        {} if scored.bins is None else {"bins": binned_scores(model, scored, scored.bins).records}
    )
    return redshift_scores(scored.columns) | bins


def trend_scores(columns: Columns, rows: NDArray) -> dict[str, float]:
    """The few scores that are given for a part of the `rows`, such as a bin."""
    needed = {"z_true", "z_phot", "z_mean", "z_16", "z_84", "weight"} & columns.keys()
    own = {name: columns[name][rows] for name in needed}
    scores = point_scores(own["z_phot"], own["z_mean"], own["z_true"], own.get("weight"))
    scores["coverage_68"] = _coverage(own)
    return {name: scores[name] for name in TREND_SCORES}


def redshift_scores(columns: Columns) -> dict[str, Any]:
    z, weights = columns["z_true"], columns.get("weight")
    return {
        "rows": len(z),
        **point_scores(columns["z_phot"], columns["z_mean"], z, weights),
        **rail_scores(columns["z_phot"], z, weights),
        "coverage_68": _coverage(columns),
        **density_scores(columns["cde_term"], columns["pit"], weights),
    }


def _coverage(columns: Columns) -> float:
    inside = (columns["z_16"] <= columns["z_true"]) & (columns["z_true"] <= columns["z_84"])
    return float(np.average(inside, weights=columns.get("weight")))
