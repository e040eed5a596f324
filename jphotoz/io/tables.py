"""Opening and writing catalogues, whatever their format."""

import importlib
import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from jphotoz.errors import InputError, listing
from jphotoz.files import PathLike, atomic_path, user_path
from jphotoz.io.catalog import MAX_COLUMNS, Catalog, Vocabulary, reading
from jphotoz.io.folders import parquet_files
from jphotoz.io.formats import format_of, format_suffix, memory, output_format, specified
from jphotoz.io.storable import storable

log = logging.getLogger(__name__)

# A path, a DataFrame, an astropy or Arrow table, a record array or a dict of arrays.
TableLike = Any

# `.cat` and the like may hold anything, so a format is known by how the file starts.
_SIGNATURES = {b"PAR1": "parquet", b"SIMPLE  =": "fits", b"\x89HDF": "hdf5"}
_START_BYTES = 1 << 16
_MASK = ".mask"


def open_table(table: TableLike, vocabulary: Vocabulary) -> Catalog:
    """A catalogue over a file, a folder or a table in memory. Only the header is read."""
    if isinstance(table, Catalog):
        return table
    if not isinstance(table, str | os.PathLike):
        with reading("the table"):
            catalog = memory.wrap(table)
    elif (path := user_path(table)).is_dir():
        return _open_folder(path, vocabulary)
    else:
        with reading(str(path)):
            catalog = _open_file(path, vocabulary)
    if len(catalog.columns) > MAX_COLUMNS:
        raise InputError(f"{catalog.name} has more than {MAX_COLUMNS:,} columns.")
    return _with_masks(catalog)


def expand_folders(tables: Iterable[TableLike]) -> list[TableLike]:
    """`tables`, with each folder replaced by its Parquet files."""
    expanded: list[TableLike] = []
    for table in tables:
        table = user_path(table) if isinstance(table, str | os.PathLike) else table
        expanded += parquet_files(table) if isinstance(table, Path) and table.is_dir() else [table]
    return expanded


def write_tables(
    path: PathLike,
    tables: TableLike | Iterable[TableLike],
    metadata: Mapping[str, str] | None = None,
) -> None:
    """Write a table in memory, or several of the same columns, as one file: all or nothing."""
    output_format(path)
    several = isinstance(tables, list | tuple | Iterator)
    with atomic_path(path) as partial:
        write_as(path, partial, _alike(tables if several else [tables], path), metadata or {})


def write_as(
    name: PathLike, path: Path, tables: Iterable[pa.Table], metadata: Mapping[str, str]
) -> None:
    """Write straight to `path`, in the format that `name` asks for."""
    kind = output_format(name)
    stored = tables if kind == "parquet" else (storable(table, name) for table in tables)
    _module(kind).write(path, stored, metadata, format_suffix(name))


def _alike(tables: Iterable[TableLike], path: PathLike) -> Iterator[pa.Table]:
    """Each in Arrow, once it is known to have the columns of the first."""
    first = None
    for table in tables:
        if not isinstance(table, pa.Table):
            catalog = memory.wrap(table)
            if first is None and (named := [own.name for own in catalog.columns if own.unit]):
                log.warning("%s will not record the units of %s.", path, listing(named))
            table = catalog.read(catalog.names).table
        first = table.schema if first is None else first
        if table.schema != first:
            one, other = (
                listing([f"{f.name} ({f.type})" for f in s]) for s in (first, table.schema)
            )
            raise InputError(f"Cannot write {path}: one table has {one}, but another has {other}.")
        yield table
    if first is None:
        raise InputError(f"There is no table to write to {path}.")


def _open_file(path: Path, vocabulary: Vocabulary) -> Catalog:
    with path.open("rb") as file:
        if not file.seekable():
            raise InputError(f"Cannot read {path}: it is a pipe. Save it to a file first.")
    with pa.input_stream(path) as stream:
        start = stream.read(_START_BYTES)
    kind = next((kind for mark, kind in _SIGNATURES.items() if start.startswith(mark)), None)
    if kind is None and (name := specified.format_starting(start)):
        return specified.read(path, name)
    kind = kind or format_of(path)
    if kind in (None, "text", "specified"):
        return _module("text").read(path, vocabulary)
    return _module(kind).read(path)


def _open_folder(folder: Path, vocabulary: Vocabulary) -> Catalog:
    """Its files one after another, with the columns of the first. One is open at a time."""
    paths = parquet_files(folder)
    first = open_table(paths[0], vocabulary)

    def scan(positions: Sequence[int], rows: int) -> Iterator[pa.Table]:
        columns = [first.columns[position] for position in positions]
        for part in (open_table(path, vocabulary) for path in paths):
            for name, _, unit, _ in columns:
                own = part.columns[part.locate(name, f"which {first.name} has")[0]].unit
                if unit and own and own != unit:
                    raise InputError(
                        f"'{name}' is in {unit} in {first.name}, but {own} in {part.name}."
                    )
            yield from (chunk.table for chunk in part.chunks([c.name for c in columns], rows))

    return Catalog(str(folder), first.columns, scan)


def _with_masks(catalog: Catalog) -> Catalog:
    """astropy saves the mask of `u` as a column `u.mask`, and leaves any number beneath it."""
    places = {name: position for position, name in enumerate(catalog.names)}
    masks = {places[name]: places[name + _MASK] for name in places if name + _MASK in places}
    if not masks:
        return catalog
    shown = sorted({*range(len(catalog.columns))} - {*masks.values()})

    def scan(positions: Sequence[int], rows: int) -> Iterator[pa.Table]:
        wanted = [shown[position] for position in positions]
        read = sorted({*wanted, *(masks[own] for own in wanted if own in masks)})
        for table in catalog.scan(read, rows):
            by_place = dict(zip(read, table.columns, strict=True))
            columns = [_masked(by_place[own], by_place.get(masks.get(own, -1))) for own in wanted]
            yield pa.table(columns, [*map(str, wanted)])

    return replace(catalog, columns=[catalog.columns[own] for own in shown], scan=scan)


def _masked(values: pa.ChunkedArray, mask: pa.ChunkedArray | None) -> Any:
    if mask is None:
        return values
    if pa.types.is_nested(values.type):
        length = pc.max(pc.list_value_length(values)).as_py() or 1
        elements = _masked(pc.list_flatten(values), pc.list_flatten(mask)).combine_chunks()
        return pa.FixedSizeListArray.from_arrays(elements, length)
    return pc.if_else(mask.cast(pa.bool_()).fill_null(False), None, values)


def _module(kind: str) -> ModuleType:
    # On demand, because astropy and h5py are slow to import.
    return importlib.import_module(f"jphotoz.io.formats.{kind}")
