"""Applying a model to catalogues."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from jphotoz.catalog.expressions import split_inputs
from jphotoz.catalog.passthrough import copier, kept_columns
from jphotoz.catalog.source import Chunk
from jphotoz.catalog.tables import TableLike, output_format, write_tables
from jphotoz.files import PathLike, check_output
from jphotoz.flags import MEANINGS
from jphotoz.models.model import Model
from jphotoz.models.results import predictor_for
from jphotoz.models.streaming import Feed, map_ahead, open_feed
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
    rename: Mapping[str, str] | None = None,
    ignore_units: bool = False,
    psf_fwhm: float | None = None,
) -> "pd.DataFrame":
    """One row of results for each row of `table`, in order, after its identifiers and `keep`.

    `rename` maps names in `table` to the model's. With `ignore_units`, a column is accepted even
    if it cannot be the quantity that the model was trained on. `psf_fwhm` is for a model of
    the "sextractor" inputs, and by default is measured. A DataFrame keeps its index.
    """
    import pandas as pd

    feed = open_feed(model, table, rename, ignore_units, psf_fwhm)
    results = pa.concat_tables(_result_tables(model, [feed], keep, as_text=False))
    frame = results.to_pandas()
    for name, column in zip(results.column_names, results.columns, strict=True):
        if pa.types.is_integer(column.type) and column.null_count:  # floats would round them
            nullable = pd.UInt64Dtype() if column.type == pa.uint64() else pd.Int64Dtype()
            frame[name] = nullable.__from_arrow__(column)
    if isinstance(table, pd.DataFrame):
        frame.index = table.index
        if table.index.name in frame and table.index.name not in table:
            del frame[table.index.name]
    frame.attrs = provenance(model)
    return frame


def predict_to_file(
    model: Model,
    tables: TableLike | list[TableLike],
    output: PathLike,
    *,
    keep: str | Sequence[str] = (),
    rename: Mapping[str, str] | None = None,
    ignore_units: bool = False,
    psf_fwhm: float | None = None,
    progress: RowProgress | None = None,
) -> int:
    """Stream the results of `predict` for one catalogue or a list of them into `output`.

    Returns the number of rows. `progress` gets the rows done, and their total if it is known.
    """
    tables = tables if isinstance(tables, list | tuple) else [tables]
    as_text = output_format(output) == "text"
    check_output(output, [table for table in tables if isinstance(table, str | os.PathLike)])
    feeds = [open_feed(model, table, rename, ignore_units, psf_fwhm) for table in tables]
    sizes = [feed.catalog.rows for feed in feeds]
    total = None if None in sizes else sum(filter(None, sizes))
    rows, flagged = 0, Counter[str]()

    def counted(results: Iterator[pa.Table]) -> Iterator[pa.Table]:
        nonlocal rows
        for result in results:
            rows += len(result)
            flag = result["flag"].to_numpy()
            flagged.update({text: np.count_nonzero(flag & bit) for bit, text in MEANINGS.items()})
            if progress:
                progress(rows, total)
            yield result

    with closing(_result_tables(model, feeds, keep, as_text)) as results:
        write_tables(output, counted(results), provenance(model))
    if +flagged:
        log.info("Flagged: %s.", "; ".join(f"{n:,} × {text}" for text, n in (+flagged).items()))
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
    model: Model, feeds: list[Feed], keep: str | Sequence[str], as_text: bool
) -> Generator[pa.Table, None, None]:
    asked = [name.strip("`") for name in split_inputs(keep)] if isinstance(keep, str) else keep
    catalogs = [feed.catalog for feed in feeds]
    kept = kept_columns(catalogs[0], asked)
    for catalog in catalogs:
        for name in kept:
            catalog.locate(name, f"which is kept from {catalogs[0].name}")
    copy = copier(catalogs, kept, as_text)
    predictor = predictor_for(model)

    def compute(job: tuple[Feed, Chunk]) -> pa.Table:
        feed, chunk = job
        results = predictor(feed.raw(chunk)).columns
        taken = {name.lower() for name in (*results, *kept)}
        columns = {}
        for name, values in copy(chunk).items():
            if name.lower() in results:  # such as an earlier z_phot
                while name.lower() in taken:
                    name += "_input"
            columns[name] = values
        return pa.table(columns | results)

    jobs = ((feed, chunk) for feed in feeds for chunk in feed.chunks(kept))
    yield from map_ahead(compute, jobs)
