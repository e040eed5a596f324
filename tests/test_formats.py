import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from astropy import units
from astropy.io import fits
from astropy.table import MaskedColumn, QTable, Table

import jphotoz
from jphotoz.columns.catalogs import open_catalog
from jphotoz.io.catalog import CHUNK_ROWS
from jphotoz.io.tables import write_tables

SUFFIXES = ["csv", "tsv", "csv.gz", "parquet", "fits", "fits.gz", "hdf5", "ecsv", "vot"]
IDENTIFIERS = {
    "objID": pa.array([1237648675603808635, None, -7], pa.int64()),
    "spec_id": pa.array([2**64 - 2, 0, None], pa.uint64()),
    "name": pa.array(["007", 'NGC 1, "the" first', "a rather longer name than the others"]),
}


def as_text(column):
    return [None if value in (None, "") else str(value) for value in column.to_pylist()]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_identifiers_and_numbers_survive_every_format(model, unseen, tmp_path, suffix):
    table = pa.table({**IDENTIFIERS, **unseen[:3].drop(columns="id")})
    source, output = tmp_path / f"in.{suffix}", tmp_path / f"out.{suffix}"
    write_tables(source, [table[:1], table[1:]], {})
    assert jphotoz.predict_to_file(model, source, output, keep="redshift") == 3
    result = open_catalog(output).read([*IDENTIFIERS, "redshift", "z_phot"])
    for name, expected in IDENTIFIERS.items():
        assert as_text(result.table[name]) == as_text(expected)
    np.testing.assert_array_equal(result.numbers("redshift"), unseen["redshift"][:3])
    expected = jphotoz.predict(model, unseen[:3])["z_phot"]
    np.testing.assert_allclose(result.numbers("z_phot"), expected, atol=1e-5)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_no_rows_give_an_empty_table(model, unseen, tmp_path, suffix):
    source, output = tmp_path / f"in.{suffix}", tmp_path / f"out.{suffix}"
    write_tables(source, [pa.table(unseen[:0])], {})
    assert jphotoz.predict_to_file(model, source, output) == 0
    assert open_catalog(output).read(["id", "z_phot", "flag"]).table.shape == (0, 3)


def test_astropy_reads_our_fits_and_we_read_its(tmp_path):
    vectors = np.arange(15.0).reshape(3, 5)
    theirs = Table(
        {"n": MaskedColumn([1, 2, 3], mask=[0, 1, 0]), "flux": vectors, "ok": [True, False, True]}
    )
    theirs["big"] = np.array([2**64 - 2, 0, 2**63], np.uint64)
    theirs.write(tmp_path / "theirs.fits")
    catalog = open_catalog(tmp_path / "theirs.fits")
    np.testing.assert_array_equal(catalog.read(["FLUX[3]"]).numbers("FLUX[3]"), vectors[:, 3])

    write_tables(tmp_path / "ours.fits", [catalog.read(catalog.names).table], {"note": "x" * 90})
    ours = Table.read(tmp_path / "ours.fits")
    assert {n: ours[n].tolist() for n in ours.colnames} == {
        n: theirs[n].tolist() for n in catalog.names
    }
    assert ours.meta["NOTE"] == "x" * 90


def test_results_say_where_they_came_from(model, unseen, tmp_path):
    jphotoz.predict_to_file(model, unseen[:2], tmp_path / "out.fits")
    meta = Table.read(tmp_path / "out.fits").meta
    assert meta["JPHOTOZ_MODEL"] == model.hash
    assert "no usable photometry" in meta["JPHOTOZ_FLAG_1"]


def test_one_type_serves_all_chunks_of_a_text_file(model, unseen, tmp_path):
    table = unseen.sample(CHUNK_ROWS + 1, replace=True, random_state=0)
    table = table.assign(id=10**18 + np.arange(len(table)), source_id=[*range(CHUNK_ROWS), "last"])
    table.to_csv(tmp_path / "in.csv", index=False)
    jphotoz.predict_to_file(model, tmp_path / "in.csv", tmp_path / "out.parquet")
    result = pd.read_parquet(tmp_path / "out.parquet")
    assert result["id"].tolist() == table["id"].tolist()
    assert result["source_id"].tolist() == [*map(str, table["source_id"])]
    np.testing.assert_allclose(result["z_phot"], jphotoz.predict(model, table)["z_phot"], atol=1e-5)


def test_text_is_not_written_as_a_formula(model, unseen, tmp_path):
    names = ["=1+1", "@SUM(A1)", "-2+cmd|'x'!A0", "-12", "+41 123", "-1e5"]
    jphotoz.predict_to_file(model, unseen[:6].assign(name=names), tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv")["name"].tolist()
    assert written == [f"'{name}" for name in names[:3]] + names[3:]


def test_tables_in_memory_are_read_and_left_alone(model, unseen):
    frame = unseen[:50].set_index(pd.Index(range(100, 150)))
    frame.loc[100, "modelMag_u"] = -9999
    before = frame.copy()
    result = jphotoz.predict(model, frame)
    pd.testing.assert_frame_equal(frame, before)
    pd.testing.assert_index_equal(result.index, frame.index)

    table = Table.from_pandas(unseen[:50])
    table["modelMag_u"] = MaskedColumn(table["modelMag_u"], mask=np.arange(50) == 0, unit=units.mag)
    for held in (table, QTable(table), table.as_array()):
        pd.testing.assert_frame_equal(jphotoz.predict(model, held), result.reset_index(drop=True))


@pytest.mark.parametrize("suffix", ["parquet", "fits", "fits.gz", "hdf5", "csv.gz", "vot"])
def test_a_truncated_file_is_refused(unseen, tmp_path, suffix):
    path = tmp_path / f"cut.{suffix}"
    write_tables(path, [pa.table(unseen[:500])], {})
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(jphotoz.InputError, match=f"cut.{suffix}"):
        open_catalog(path).read(["redshift"])


def test_scaled_and_ascii_fits_tables(tmp_path):
    scaled = fits.BinTableHDU.from_columns([fits.Column("g", "I", array=np.array([-150, -5]))])
    scaled.writeto(tmp_path / "scaled.fits")
    for key, value in {"TSCAL1": 0.01, "TZERO1": 20, "TNULL1": -5}.items():
        fits.setval(tmp_path / "scaled.fits", key, value=value, ext=1)
    text = fits.Column("g", "F6.2", ascii=True, array=np.array([18.5, 21]))
    fits.TableHDU.from_columns([text]).writeto(tmp_path / "ascii.fits")
    for name, expected in {"scaled": [18.5, np.nan], "ascii": [18.5, 21]}.items():
        found = open_catalog(tmp_path / f"{name}.fits").read(["g"]).numbers("g")
        np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize("kind", [pd.DataFrame, Table, lambda columns: [pd.DataFrame(columns)] * 2])
def test_any_table_in_memory_can_be_written(tmp_path, kind):
    columns = {"id": np.array([2**60 + 1, 7]), "mag_r": np.array([17.5, np.nan])}
    write_tables(tmp_path / "out.fits", kind(columns))
    pd.testing.assert_frame_equal(
        jphotoz.read_table(tmp_path / "out.fits")[:2], pd.DataFrame(columns)
    )


@pytest.mark.parametrize("second", [{"b": [1]}, {"a": [0.5]}, None])
def test_unlike_tables_or_none_are_refused_and_leave_no_file(tmp_path, second):
    with pytest.raises(jphotoz.InputError, match="another has" if second else "no table"):
        write_tables(tmp_path / "out.csv", [{"a": [1]}, second] if second else [])
    assert not [*tmp_path.iterdir()]


def test_units_that_are_not_written_are_named(tmp_path, caplog):
    write_tables(tmp_path / "out.fits", QTable({"id": [1], "flux_r": [2.0] * units.nJy}))
    assert "units of flux_r" in caplog.text
