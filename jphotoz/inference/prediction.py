"""Applying a model to catalogues."""

import logging
from collections import Counter
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from jphotoz.columns.catalogs import kept_columns
from jphotoz.columns.identity import identifier_columns, identifier_hashes, key_columns
from jphotoz.errors import InputError
from jphotoz.features.expressions import split_inputs
from jphotoz.files import PathLike, atomic_paths, check_output, paths_among, same_path
from jphotoz.flags import MEANINGS, Flag, count_flags
from jphotoz.inference.extras import QUANTILE_LEVELS, Extras, choose_extras, grid_for
from jphotoz.inference.predictor import (
    DENSITY_CHUNK_ROWS,
    ClassPredictor,
    RedshiftPredictor,
    predictor_for,
)
from jphotoz.inference.streaming import MatchedCatalog, open_for
from jphotoz.io.catalog import CHUNK_ROWS, Chunk
from jphotoz.io.formats import output_format
from jphotoz.io.passthrough import copier, to_dataframe
from jphotoz.io.tables import TableLike, expand_folders, write_as
from jphotoz.model.model import Model
from jphotoz.runtime import map_ahead
from jphotoz.version import __version__

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

RowProgress = Callable[[int, int | None], None]


def predict(
    model: Model,
    table: TableLike,
    *,
    keep: str | Sequence[str] = (),
    add: str | Sequence[str] = (),
    slice: Sequence[float] | None = None,
    seed: int = 0,
    split_errors: bool = False,
    rename: Mapping[str, str] | None = None,
    ignore_units: bool = False,
    psf_fwhm: float | None = None,
) -> "pd.DataFrame":
    """One row of results for each row of `table`, in order. A DataFrame keeps its index.

    Args:
        model: A redshift model or a classifier.
        table: A path, a DataFrame or an astropy Table. It is not changed.
        keep: Columns to copy, besides the identifiers.
        add: Any of odds, z_025, z_975, z_second and z_draw.
        slice: Two redshifts. The probability between them is added as p_slice.
        seed: Fixes z_draw, together with the row's identifiers and photometry.
        split_errors: Add z_err_noise, z_err_intrinsic and z_err_members.
        rename: Maps names in `table` to the model's.
        ignore_units: Accept a column even if it cannot be what the model was trained on.
        psf_fwhm: For a model of the "sextractor" inputs. By default it is measured.
    """
    import pandas as pd

    extras = choose_extras(add, slice, split_errors, seed)
    predictor = predictor_for(model, extras)
    matched = open_for(model, table, rename, ignore_units, psf_fwhm)
    parts = _result_tables(predictor, extras, [matched], keep, False, CHUNK_ROWS)
    frame = to_dataframe(pa.concat_tables(part for part, _ in parts))
    if isinstance(table, pd.DataFrame):
        frame.index = table.index
        frame = frame.drop(columns=[n for n in table.index.names if n in frame and n not in table])
    frame.attrs = provenance(model)
    return frame


def densities(
    model: Model,
    table: TableLike,
    grid: ArrayLike | None = None,
    *,
    rename: Mapping[str, str] | None = None,
    ignore_units: bool = False,
) -> tuple[NDArray, NDArray]:
    """The grid, and p(z) on it (rows, grid), which is NaN for a row with no usable photometry."""
    grid = grid_for(model, grid)
    matched = open_for(model, table, rename, ignore_units)
    predictor = RedshiftPredictor(model, grid)
    chunks = matched.chunks((), DENSITY_CHUNK_ROWS)
    parts = map_ahead(lambda chunk: predictor.densities(matched.raw(chunk)), chunks)
    if matched.catalog.rows is None:
        return grid, np.concatenate([*parts])
    pdf, done = np.empty((matched.catalog.rows, len(grid)), np.float32), 0
    for part in parts:  # joining them at the end would need twice the memory
        pdf[done : (done := done + len(part))] = part
    return grid, pdf


def predict_to_file(
    model: Model,
    tables: TableLike | list[TableLike],
    output: PathLike,
    *,
    pdf: PathLike | None = None,
    grid: ArrayLike | None = None,
    quantiles: bool = False,
    keep: str | Sequence[str] = (),
    add: str | Sequence[str] = (),
    slice: Sequence[float] | None = None,
    seed: int = 0,
    split_errors: bool = False,
    rename: Mapping[str, str] | None = None,
    ignore_units: bool = False,
    psf_fwhm: float | None = None,
    progress: RowProgress | None = None,
) -> int:
    """Stream the results of `predict` for one catalogue or a list of them into `output`.

    With `pdf`, densities go into that qp file: on `grid`, or as `quantiles`. Returns the number of
    rows. `progress` gets the rows done, and their total if it is known.
    """
    tables = expand_folders(tables if isinstance(tables, list | tuple) else [tables])
    as_text = output_format(output) == "text" and pdf is None
    for path in filter(None, (output, pdf)):
        check_output(path, paths_among(tables))
    if pdf:
        from jphotoz.io.formats import qp

        qp.require_name(pdf)
        if same_path(pdf, output):
            raise InputError("The densities need a file of their own.")
    if (grid is not None or quantiles) and not pdf:
        raise InputError("--grid and --quantiles are of no use without --pdf.")
    if grid is not None and quantiles:
        raise InputError("Densities go on a --grid or as --quantiles, but not both.")
    extras, points = choose_extras(add, slice, split_errors, seed), None
    if pdf and not quantiles:
        points = grid_for(model, grid)
    predictor = (
        RedshiftPredictor(model, points, extras, quantiles) if pdf else predictor_for(model, extras)
    )
    catalogs = [open_for(model, table, rename, ignore_units, psf_fwhm) for table in tables]
    sizes = [matched.catalog.rows for matched in catalogs]
    total = None if None in sizes else sum(filter(None, sizes))
    rows, flagged = 0, Counter[Flag]()

    def results(add_densities: Callable[..., None] | None) -> Generator[pa.Table, None, None]:
        nonlocal rows
        most_rows = DENSITY_CHUNK_ROWS if pdf else CHUNK_ROWS
        with closing(
            _result_tables(predictor, extras, catalogs, keep, as_text, most_rows)
        ) as parts:
            for result, values in parts:
                if add_densities:
                    add_densities(result, values)
                rows += len(result)
                flagged.update(count_flags(result["flag"].to_numpy()))
                if progress:
                    progress(rows, total)
                yield result

    with atomic_paths(output, *filter(None, [pdf])) as partials, ExitStack() as stack:
        writer, origin = None, provenance(model)
        if pdf:
            form = qp.as_quantiles(QUANTILE_LEVELS) if points is None else qp.on_grid(points)
            writer = stack.enter_context(qp.density_writer(pdf, partials[1], form, origin))
        write_as(output, partials[0], stack.enter_context(closing(results(writer))), origin)
    if flagged:
        log.info(
            "Flagged: %s.", "; ".join(f"{n:,} × {MEANINGS[bit]}" for bit, n in flagged.items())
        )
    return rows


def provenance(model: Model) -> dict[str, str]:
    """What a table of results records of its origin."""
    return {
        "jphotoz_version": __version__,
        "jphotoz_model": model.hash,
        "jphotoz_method": model.method,
        "jphotoz_trained_on": "simulated data" if model.training["simulated"] else "observed data",
        **{f"jphotoz_flag_{bit.value}": text for bit, text in MEANINGS.items()},
    }


def _result_tables(
    predictor: RedshiftPredictor | ClassPredictor,
    extras: Extras,
    sources: list[MatchedCatalog],
    keep: str | Sequence[str],
    as_text: bool,
    most_rows: int,
) -> Generator[tuple[pa.Table, Any], None, None]:
    """Each chunk's table of results, and whatever distribution the `predictor` gives."""
    asked = [name.strip("`") for name in split_inputs(keep)] if isinstance(keep, str) else keep
    catalogs = [matched.catalog for matched in sources]
    kept = kept_columns(catalogs[0], asked)
    for catalog in catalogs:
        for name in kept:
            catalog.locate(name, f"which is kept from {catalogs[0].name}")
    copy = copier(catalogs, kept, key_columns(catalogs[0]), as_text)
    identifiers = identifier_columns(catalogs[0]) if "z_draw" in extras.add else []

    def compute(job: tuple[MatchedCatalog, Chunk]) -> tuple[pa.Table, Any]:
        matched, chunk = job
        results, pdf = predictor(matched.raw(chunk), identifier_hashes(chunk, identifiers))
        taken = {name.lower() for name in (*results, *kept)}
        columns = {}
        for name, values in copy(chunk).items():
            if name.lower() in results:  # such as an earlier z_phot
                while name.lower() in taken:
                    name += "_input"
            columns[name] = values
        return pa.table(columns | results), pdf

    jobs = ((matched, chunk) for matched in sources for chunk in matched.chunks(kept, most_rows))
    yield from map_ahead(compute, jobs)
