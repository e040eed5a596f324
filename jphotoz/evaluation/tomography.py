"""Redshift distributions, n(z), of galaxies binned by their photometric redshift."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import jax
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from jphotoz.columns.catalogs import SIMULATED
from jphotoz.defaults import TOMOGRAPHIC_BINS
from jphotoz.errors import InputError, require_range
from jphotoz.evaluation.cuts import cut_for
from jphotoz.files import PathLike, atomic_path
from jphotoz.flags import Flag
from jphotoz.inference.extras import grid_for, training_quantiles
from jphotoz.inference.prediction import provenance
from jphotoz.inference.predictor import DENSITY_CHUNK_ROWS, RedshiftPredictor
from jphotoz.inference.streaming import open_for
from jphotoz.io.catalog import Chunk
from jphotoz.io.formats import format_suffix
from jphotoz.io.tables import TableLike, write_tables
from jphotoz.model.model import Model
from jphotoz.runtime import map_ahead
from jphotoz.training.rows.training_set import drop, read_weights

MAX_BINS = 100
_HEAVIEST = 1e100  # or the sum of their squares could overflow
Bins = int | Sequence[float]

# Outside the training set all galaxies err alike, so that part of their errors does not average
# down. Bins of spectra selected by colour were off by up to three times this multiple of it.
_DRIFT = 2.0
# A fair sample has a few such rows too, which the training set does cover: up to this share.
_USUALLY_UNLIKE = 0.02
# Beyond the reach of its spectra, a population errs in a bin's mean by this share of the bin's σ.
_POPULATION_BIAS = 0.3


class Distributions(NamedTuple):
    grid: NDArray
    n_z: NDArray  # (bins, grid): each integrates to 1, or is NaN if its bin is empty
    bins: list[dict[str, Any]]  # from, to, rows, mean, mean_error, flagged and unlike_training
    simulated: bool
    covariance: NDArray  # (bins, bins), of the means
    dropped: dict[str, int]


class BinSums(NamedTuple):
    totals: dict[str, NDArray]  # weighted sums over each bin's rows, with bins along the last axis
    dropped: Counter[str]
    simulated: bool

    def plus(self, other: "BinSums") -> "BinSums":
        totals = jax.tree.map(np.add, self.totals, other.totals)
        return BinSums(totals, self.dropped + other.dropped, self.simulated or other.simulated)


def redshift_distributions(
    model: Model,
    table: TableLike,
    bins: Bins = TOMOGRAPHIC_BINS,
    *,
    where: str | None = None,
    weights: str | None = None,
    rename: Mapping[str, str] | None = None,
    ignore_units: bool = False,
) -> Distributions:
    """The summed densities in bins of `z_phot`, and each bin's mean redshift with its error.

    `bins` are edges, or a number of bins that share the training galaxies equally. `where` may
    name columns and results, as in "mag_i < 24 and z_err < 0.1".
    """
    edges = bin_edges(model, bins)
    return from_sums(
        model, edges, bin_sums(model, table, edges, ignore_units, where, weights, rename)
    )


def bin_sums(
    model: Model,
    table: TableLike,
    edges: NDArray,
    ignore_units: bool = False,
    where: str | None = None,
    weights: str | None = None,
    rename: Mapping[str, str] | None = None,
) -> BinSums:
    """All that `from_sums` needs of `table`, which may be one part of a catalogue."""
    grid = grid_for(model)
    matched = open_for(model, table, rename, ignore_units)
    cut = cut_for(model, matched.catalog, where)
    predictor = RedshiftPredictor(model, grid, cut.extras)

    def sums(chunk: Chunk) -> BinSums:
        raw, weight = matched.raw(chunk), np.nan_to_num(read_weights(chunk, weights))
        if weight.max(initial=0) > _HEAVIEST:
            raise InputError(f"{chunk.catalog.name}: the weights must be below {_HEAVIEST:g}.")
        columns, pdf = predictor(raw)
        z_phot, flag = columns["z_phot"], columns["flag"]
        inside = (z_phot >= edges[:-1, None]) & (z_phot < edges[1:, None])
        rejected = {"with no usable photometry": np.isnan(z_phot), **cut.rejected(chunk, columns)}
        rejected |= {"with no weight": weight == 0, "taken for stars": z_phot == 0}
        keep, dropped = drop(rejected | {"outside the bins": ~inside.any(axis=0)})
        # The whole variance, because a few far outliers move a bin's mean more than its core does.
        mass, first, second = np.vander(grid, 3, True).T.astype(pdf.dtype) @ pdf.T
        variance = np.maximum(second / mass - (first / mass) ** 2, columns["z_err"] ** 2)
        members, added = predictor.uncertainties(raw)
        terms = {
            "weight": np.ones(len(pdf)),
            "squares": weight,
            "mean": columns["z_mean"],
            "variance": variance,
            "drift": added * (1 + z_phot),
            "flagged": flag > 0,
            "unlike_training": flag & Flag.UNLIKE_TRAINING > 0,
            "members": members,
        }
        shares = (inside * keep * weight).T
        totals = {name: np.nan_to_num(values) @ shares for name, values in terms.items()}
        pdf[~keep] = 0  # some are NaN
        scale = shares.max(axis=0, initial=np.finfo(float).tiny)  # weights may not fit a float32
        totals["n_z"] = scale * np.float64(pdf.T @ (shares / scale).astype(pdf.dtype))
        whole = np.array([terms["unlike_training"].sum(), np.isfinite(z_phot).sum()])
        totals |= {"rows": np.count_nonzero(shares, axis=0), "whole": whole}
        return BinSums(totals, Counter(dropped), matched.catalog.has(SIMULATED))

    chunks = matched.chunks([*filter(None, [weights]), *cut.columns], DENSITY_CHUNK_ROWS)
    return reduce(BinSums.plus, map_ahead(sums, chunks))


def from_sums(model: Model, edges: NDArray, sums: BinSums) -> Distributions:
    grid, total = grid_for(model), dict(sums.totals)
    with np.errstate(invalid="ignore", divide="ignore"):
        unlike = np.divide(*total.pop("whole"))
        means = {name: values / total["weight"] for name, values in total.items()}
        covariance = _covariance(model, edges, means, means["squares"] / total["weight"], unlike)
        n_z = (total["n_z"] / np.trapezoid(total["n_z"], grid, axis=0)).T
    columns = {"from": edges[:-1], "to": edges[1:], "rows": total["rows"], "mean": means["mean"]}
    columns["mean_error"] = np.sqrt(np.diag(covariance))
    columns |= {name: means[name] for name in ("flagged", "unlike_training")}
    simulated = sums.simulated or model.training["simulated"]
    records = pa.table(columns).to_pylist()
    return Distributions(grid, n_z, records, simulated, covariance, dict(sums.dropped))


def write_distributions(model: Model, found: Distributions, path: PathLike) -> None:
    """As a qp file if `path` ends in .hdf5, and otherwise as a table with a column for each bin."""
    if format_suffix(path) == ".hdf5":
        from jphotoz.io.formats import qp

        ancillary = pa.Table.from_pylist(found.bins)
        covariance = pa.FixedSizeListArray.from_arrays(found.covariance.ravel(), len(found.bins))
        form = qp.on_grid(found.grid)
        with (
            atomic_path(path) as own,
            qp.density_writer(path, own, form, provenance(model)) as append,
        ):
            append(_marked(ancillary.append_column("covariance", covariance), found), found.n_z)
    else:
        columns = {"z": found.grid, **{f"n_z_{i}": n_z for i, n_z in enumerate(found.n_z, start=1)}}
        write_tables(path, [_marked(pa.table(columns), found)], provenance(model))


def bin_edges(model: Model, bins: Bins) -> NDArray:
    count = bins if isinstance(bins, int) else len(bins) - 1
    require_range("The number of bins", count, 1, MAX_BINS)
    if isinstance(bins, int):
        inner = training_quantiles(model, np.arange(1, bins) / bins)
        return np.array([0, *inner, grid_for(model)[-1]])
    if not np.all(np.diff(bins) > 0):
        raise InputError(f"The edges of the bins must rise, but they are {list(bins)}.")
    return np.array(bins, float)


def _covariance(
    model: Model, edges: NDArray, means: dict[str, NDArray], per_row: NDArray, unlike: float
) -> NDArray:
    """Only the members' disagreement is shared between bins.

    `per_row` is 1 / a bin's rows, and `unlike` is the share of the whole catalogue with flag 8.
    """
    quantiles = model.training["redshift_quantiles"]
    shares = np.diff(np.interp(edges, quantiles, np.linspace(0, 1, len(quantiles))))
    per_spectrum = 1 / np.maximum(model.training["effective_rows"] * shares, 1)
    taught = [own for own in (model, *model.by_class.values()) if own.population]
    uncovered = max((own.training["uncovered_share"] for own in taught), default=0)
    variance = means["variance"] * (per_row + per_spectrum + (_POPULATION_BIAS * uncovered) ** 2)
    drift = _DRIFT * means["drift"] * max(0, 1 - _USUALLY_UNLIKE / max(unlike, 1e-9))
    apart = means["members"] - means["members"].mean(axis=0)
    return np.diag(variance + drift**2) + apart.T @ apart / len(apart)


def _marked(table: pa.Table, found: Distributions) -> pa.Table:
    return table.append_column(SIMULATED, [[True] * len(table)]) if found.simulated else table
