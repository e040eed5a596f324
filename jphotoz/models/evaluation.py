"""Scoring a model on a catalogue whose answers are known."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jphotoz.catalog.passthrough import SIMULATED
from jphotoz.catalog.redshifts import class_column, find_redshift, unfit_rows
from jphotoz.catalog.source import Chunk
from jphotoz.catalog.tables import TableLike
from jphotoz.errors import InputError, listing
from jphotoz.models.examples import describe_dropped, drop, read_weights
from jphotoz.models.model import Model
from jphotoz.models.results import Predictor
from jphotoz.models.streaming import Feed, map_ahead, open_feed
from jphotoz.stats.scores import default_grid, density_scores, density_terms, point_scores

_CHUNK_ROWS = 4096  # each row has a density on the whole grid


class Outcome(NamedTuple):
    """Results beside the truth, for the rows that could be scored."""

    columns: dict[str, NDArray]  # those of `predict`, and z_true, weight, cde_term and pit
    dropped: dict[str, int]
    weighted: bool
    simulated: bool


def evaluate(
    model: Model,
    table: TableLike,
    *,
    redshift: str | None = None,
    weights: str | None = None,
    rename: Mapping[str, str] | None = None,
    ignore_units: bool = False,
) -> dict[str, Any]:
    """Scores of `model` on the galaxies of `table` that have a redshift, flagged ones included.

    `redshift` and `weights` name columns. The other options are those of `predict`.
    """
    feed = open_feed(model, table, rename, ignore_units)
    return scores_of(redshift_outcome(model, feed, redshift, weights))


def redshift_outcome(
    model: Model, feed: Feed, redshift: str | None = None, weights: str | None = None
) -> Outcome:
    catalog = feed.catalog
    # The model's own name for it will do, unless that is a `z`, which here may be a band.
    own = model.target if model.target.lower() != "z" and catalog.has(model.target) else None
    truth = redshift or own or find_redshift(catalog)
    if truth is None:
        raise InputError(
            f"Found no redshift in {catalog.name} to score against. If it has one, give "
            f"--redshift COLUMN. Its columns: {listing(catalog.names)}."
        )
    classes = class_column(catalog)
    grid = default_grid(model.training["redshift_range"][1])
    predictor = Predictor(model, grid)

    def score(chunk: Chunk) -> tuple[dict[str, NDArray], dict[str, int]]:
        columns, pdf = predictor(feed.raw(chunk))
        assert pdf is not None
        columns |= {"z_true": chunk.numbers(truth), "weight": read_weights(chunk, weights)}
        unfit = unfit_rows(chunk, truth, classes, model.settings["min_redshift"])
        unfit["with no weight"] = ~(columns["weight"] > 0)
        unfit["with no usable photometry"] = np.isnan(columns["z_phot"])
        keep, dropped = drop(unfit)
        columns = {name: values[keep] for name, values in columns.items()}
        columns["cde_term"], columns["pit"] = density_terms(pdf[keep], grid, columns["z_true"])
        return columns, dropped

    names = [*feed.matches.values(), truth, *filter(None, (classes, weights))]
    parts, counts = zip(*map_ahead(score, catalog.chunks(names, _CHUNK_ROWS)), strict=True)
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    dropped = dict(sum(map(Counter, counts), Counter[str]()))
    if not len(columns["z_true"]):
        why = f", after dropping {describe_dropped(dropped)}" if dropped else ""
        raise InputError(f"{catalog.name} has no rows to score{why}.")
    simulated = catalog.has(SIMULATED) or model.training["simulated"]
    return Outcome(columns, dropped, weights is not None, simulated)


def scores_of(outcome: Outcome) -> dict[str, Any]:
    columns = outcome.columns
    z, weights = columns["z_true"], columns["weight"] if outcome.weighted else None
    inside = (columns["z_16"] <= z) & (z <= columns["z_84"])
    return {
        "rows": len(z),
        **point_scores(columns["z_phot"], columns["z_mean"], z, weights),
        "coverage_68": float(np.average(inside, weights=weights)),
        **density_scores(columns["cde_term"], columns["pit"], weights),
        "flagged": int(np.count_nonzero(columns["flag"])),
        "dropped": outcome.dropped,
        "simulated": outcome.simulated,
    }
