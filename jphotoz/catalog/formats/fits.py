"""FITS tables."""

import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
from astropy.io import fits
from astropy.utils.exceptions import AstropyWarning
from numpy.typing import NDArray

from jphotoz.catalog.formats.arrays import to_arrow, to_numpy
from jphotoz.catalog.source import Catalog, Column
from jphotoz.errors import InputError

_BLOCK_BYTES = 2880
_MAPPED_BYTES = 1 << 27


def read(path: Path) -> Catalog:
    with _first_table(path) as table:
        total, row_bytes = table.header["NAXIS2"], table.header["NAXIS1"]
        shapes = [table.columns.dtype[index].shape for index in range(len(table.columns))]
        columns = [
            Column(name, int(np.prod(shape)) if shape else None)
            for name, shape in zip(table.columns.names, shapes, strict=True)
        ]
    # Mapped pages count as memory in use until the file is closed. A compressed one is not mapped.
    span = max(1, total if path.suffix.lower() == ".gz" else _MAPPED_BYTES // max(1, row_bytes))

    def scan(positions: Sequence[int], rows: int) -> Iterator[pa.Table]:
        for first in range(0, max(1, total), span):
            with _first_table(path) as table:
                end = min(first + span, total)
                for start in range(first, max(1, end), rows):
                    part = _records(table, path)[start : min(start + rows, end)]
                    arrays = [_column(part, table.columns[i], i) for i in positions]
                    yield pa.table(arrays, [columns[i].name for i in positions])

    return Catalog(str(path), columns, scan, total)


def write(path: Path, tables: Iterable[pa.Table], metadata: Mapping[str, str]) -> None:
    """Write a binary table.

    Its header needs the row count and the longest text, so the rows wait on disk until the end.
    """
    with tempfile.TemporaryFile(dir=path.parent) as spool:
        kinds: dict[str, np.dtype] = {}
        nullable: set[str] = set()
        lengths = []
        for table in tables:
            lengths.append(len(table))
            for name in table.column_names:
                values: NDArray = to_numpy(table[name])
                if values.dtype.kind in "iu" and np.ma.is_masked(values):
                    nullable.add(name)
                    values = np.ma.filled(values, _null(values.dtype))
                np.save(spool, np.ma.getdata(values))
                kind = np.dtype((values.dtype, values.shape[1:]))
                kinds[name] = max(kinds.get(name, kind), kind, key=lambda kind: kind.itemsize)

        header = _header(kinds, nullable, sum(lengths), metadata)
        record = np.dtype(list(kinds.items())).newbyteorder(">")
        spool.seek(0)
        with pa.output_stream(path) as stream:
            stream.write((fits.PrimaryHDU().header.tostring() + header.tostring()).encode())
            for length in lengths:
                records = np.empty(length, record)
                for name in kinds:
                    records[name] = _as_stored(np.load(spool))
                stream.write(records.tobytes())
            stream.write(bytes(-sum(lengths) * record.itemsize % _BLOCK_BYTES))


@contextmanager
def _first_table(path: Path) -> Iterator[fits.BinTableHDU]:
    with warnings.catch_warnings(action="ignore", category=AstropyWarning):
        units = fits.open(path, character_as_bytes=True, lazy_load_hdus=False)
    with units:
        tables = [unit for unit in units if isinstance(unit, fits.BinTableHDU | fits.TableHDU)]
        # SExtractor's LDAC files put the image's header in a table before the objects.
        tables = [table for table in tables if table.name != "LDAC_IMHEAD"]
        if not tables:
            raise InputError(f"{path} holds no table: it is an image, or it is cut short.")
        yield tables[0]


def _records(table: fits.BinTableHDU, path: Path) -> fits.FITS_rec:
    try:
        return table.data
    except (TypeError, ValueError):
        raise InputError(f"{path} is cut short: it ends before its last row.") from None


def _column(part: fits.FITS_rec, column: fits.Column, position: int) -> pa.Array:
    values = np.array(part.field(position))
    if values.dtype.kind in "SU":
        values = np.char.rstrip(values)
    elif isinstance(column.null, int):
        # The standard gives TNULL as stored, but astropy gives it with TZERO added.
        null = values == column.null * (column.bscale or 1) + (column.bzero or 0)
        values = np.ma.array(values, mask=null | (values == column.null) & (column.null != 0)
                             if values.dtype.kind == "u" else null)  # fmt: skip
    return to_arrow(values)


def _null(kind: np.dtype) -> int:
    return np.iinfo(kind).max if kind.kind == "u" else np.iinfo(kind).min


def _as_stored(values: NDArray) -> NDArray:
    """The same bits that FITS stores: T or F for a truth value, unsigned integers offset."""
    if values.dtype.kind == "b":
        return np.where(values, np.uint8(ord("T")), np.uint8(ord("F"))).view(bool)
    if values.dtype.kind == "u" and values.itemsize > 1:
        return values ^ values.dtype.type(1 << (8 * values.itemsize - 1))
    return values


def _header(
    kinds: dict[str, np.dtype], nullable: set[str], rows: int, metadata: Mapping[str, str]
) -> fits.Header:
    empty = np.zeros(0, [(_ascii(name), kind) for name, kind in kinds.items()])
    with warnings.catch_warnings(action="ignore", category=AstropyWarning):
        header = fits.BinTableHDU(empty).header
    header["NAXIS2"] = rows
    for number, (name, kind) in enumerate(kinds.items(), start=1):
        if name in nullable:
            header[f"TNULL{number}"] = _null(kind.base) - int(header.get(f"TZERO{number}", 0))
    for key, value in metadata.items():
        header[f"HIERARCH {key.upper()}"] = _ascii(value)
    return header


def _ascii(text: str) -> str:
    return text.encode("unicode_escape").decode()
