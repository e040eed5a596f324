"""Chunks, checkpoints, several devices and Dask."""

import gc
import json
import os
import signal
import subprocess
import sys
import tracemalloc

import dask.dataframe as dd
import h5py
import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pytest
from astropy.table import Table
from conftest import QUICK

import jphotoz
from jphotoz.columns.catalogs import open_catalog
from jphotoz.inference import prediction
from jphotoz.integrations.dask import connect, predict_dataframe, predict_partitions
from jphotoz.io.formats import specified
from jphotoz.training import checkpoints


def test_results_do_not_depend_on_the_chunk_size(model, unseen, tmp_path, monkeypatch):
    table = unseen.assign(modelMag_g=unseen["modelMag_g"].mask(unseen.index % 9 == 0))
    table.to_parquet(tmp_path / "in.parquet", row_group_size=700)
    whole = jphotoz.predict(model, table)
    monkeypatch.setattr(prediction, "CHUNK_ROWS", 333)
    pd.testing.assert_frame_equal(jphotoz.predict(model, tmp_path / "in.parquet"), whole, atol=1e-7)


@pytest.mark.parametrize("method", ["lm", "mixture"])
def test_an_interrupted_run_goes_on_to_the_same_model(galaxies, tmp_path, monkeypatch, method):
    def interrupt(share):
        shares.append(share)
        if len(shares) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN", 0)
    table, path, shares, whole = galaxies[::2], tmp_path / "checkpoint", [], []
    expected = jphotoz.fit(table, method, **QUICK, progress=whole.append)
    with pytest.raises(KeyboardInterrupt):
        jphotoz.fit(table, method, **QUICK, checkpoint=path, progress=interrupt)
    with pytest.raises(jphotoz.InputError, match="not a checkpoint of these rows"):
        jphotoz.fit(table[1:], method, **QUICK, checkpoint=path)
    resumed = jphotoz.fit(table, method, **QUICK, checkpoint=path, progress=shares.append)
    assert (resumed.hash, shares) == (expected.hash, whole)
    assert not path.exists()


ON_DEVICES = """
import sys, jax, numpy as np, jphotoz
jax.config.update("jax_num_cpu_devices", int(sys.argv[1]))
from jphotoz.runtime import shard
assert len(shard(jax.numpy.zeros(6)).devices()) == int(sys.argv[1])
table = jphotoz.simulate(3000).assign(far=lambda t: t.redshift > 0.1)
options = {"inputs": "dered-5c", "members": 5}
models = [
    jphotoz.fit(table, "lm", hidden=4, epochs=6, **options),
    jphotoz.fit(table, "mixture", hidden=8, epochs=1, **options),
    jphotoz.fit_classifier(table, "far", epochs=1, **options),
    jphotoz.fit_classifier(table, "far", "dbnn-2002", inputs="dered-5c"),
]
results = [jphotoz.predict(model, table) for model in models]
np.save(sys.argv[2], [r["p_True"] if "label" in r else r["z_84"] for r in results])
"""


@pytest.mark.slow
def test_several_devices_give_the_results_of_one(tmp_path):
    runs = [
        subprocess.Popen([sys.executable, "-c", ON_DEVICES, count, tmp_path / count])
        for count in "13"
    ]
    assert [run.wait(240) for run in runs] == [0, 0]
    lm, *others = np.abs(np.load(tmp_path / "3.npy") - np.load(tmp_path / "1.npy"))
    assert np.max(others) < 1e-3
    # Each solve magnifies rounding, but far less than another seed would move lm: 0.002, or 0.04.
    assert np.median(lm) < 3e-4
    assert lm.max() < 5e-3


@pytest.fixture(scope="module")
def client():
    with connect(workers=2) as client:
        yield client


@pytest.fixture
def folder(unseen, tmp_path):
    for number in range(20):
        part = tmp_path / f"in/field={number % 2}/part.{number}.parquet"
        part.parent.mkdir(parents=True, exist_ok=True)
        unseen[number::20].to_parquet(part, index=False)
    return tmp_path / "in"


def test_the_local_cluster_listens_on_loopback_alone(client):
    processes = [psutil.Process(), *map(psutil.Process, client.run(os.getpid).values())]
    sockets = [c.laddr.ip for p in processes for c in p.net_connections() if c.status == "LISTEN"]
    assert set(sockets) == {"127.0.0.1"}


@pytest.mark.slow
def test_a_killed_worker_loses_and_repeats_no_row(client, model, unseen, folder, tmp_path):
    victims = list(client.run(os.getpid).values())

    def kill_one(done, total):
        if done == 1:
            os.kill(victims[0], signal.SIGKILL)

    output = tmp_path / "out.parquet"
    assert predict_partitions(model, [folder], output, client, progress=kill_one) == (20, 0)
    result = pd.read_parquet(output).sort_values("id", ignore_index=True).drop(columns="field")
    pd.testing.assert_frame_equal(result, jphotoz.predict(model, unseen), atol=1e-7)
    assert not list(output.rglob(".*"))
    client.wait_for_workers(2)
    assert victims[0] not in client.run(os.getpid).values()


@pytest.mark.slow
def test_a_rerun_skips_what_has_not_changed(
    client, cli, refusal, model_path, galaxies, folder, tmp_path
):
    command = "predict", model_path, folder, "-o", tmp_path / "out.csv"
    command += "--scheduler", client.scheduler.address
    assert "Wrote 20 partitions" in cli(*command).out
    assert "Wrote 0 partitions" in cli(*command).out
    galaxies[:7].to_parquet(folder / "field=0/part.0.parquet")
    (tmp_path / "out.csv/field=1/part.1.csv").unlink()
    assert "Wrote 2 partitions" in cli(*command).out
    assert len(pd.read_csv(tmp_path / "out.csv/field=0/part.0.csv")) == 7
    jphotoz.save(jphotoz.fit(galaxies[::2], **QUICK, seed=1), model_path)
    assert "Wrote 20 partitions" in cli(*command).out
    galaxies[:7].drop(columns="modelMag_r").to_parquet(folder / "field=0/part.0.parquet")
    assert "no column 'modelMag_r'" in refusal(*command)
    (folder / "field=0/part.0.parquet").unlink()
    assert "not in this run: field=0/part.0.csv" in refusal(*command)


def test_each_partition_gets_its_densities(
    client, cli, refusal, model, model_path, folder, tmp_path
):
    command = "predict", model_path, folder / "field=0", "-o", tmp_path / "out", "--grid", 0, 1, 51
    command += "--scheduler", client.scheduler.address, "--pdf"
    assert "Wrote 10 partitions" in cli(*command, tmp_path / "pdf").out
    (tmp_path / "pdf/part.4.hdf5").unlink()
    assert "Wrote 1 partitions" in cli(*command, tmp_path / "pdf").out
    _, expected = jphotoz.densities(model, folder / "field=0/part.4.parquet", np.linspace(0, 1, 51))
    with h5py.File(tmp_path / "pdf/part.4.hdf5") as file:
        np.testing.assert_allclose(file["data/yvals"], expected, atol=1e-3)
    assert "a folder of their own" in refusal(*command, tmp_path / "out/pdf")


def test_partitions_sum_to_the_n_z_of_the_whole(client, cli, model_path, folder, tmp_path):
    command = "nz", model_path, folder, "--json", "--where", "modelMag_r < 17.5", "-o"
    whole = json.loads(cli(*command, tmp_path / "a.csv").out)
    parts = json.loads(
        cli(*command, tmp_path / "b.csv", "--scheduler", client.scheduler.address).out
    )
    assert parts["dropped"] == whole["dropped"] != {}
    pd.testing.assert_frame_equal(pd.DataFrame(parts["bins"]), pd.DataFrame(whole["bins"]))
    pd.testing.assert_frame_equal(*(pd.read_csv(tmp_path / name) for name in ("a.csv", "b.csv")))


@pytest.mark.parametrize("name", ["out.ecsv", "out.vot"])
def test_a_format_that_is_written_whole_has_a_limit(model, unseen, tmp_path, monkeypatch, name):
    monkeypatch.setattr(specified, "MAX_WRITTEN_ROWS", 100)
    with pytest.raises(jphotoz.InputError, match="limited to 100 rows"):
        jphotoz.predict_to_file(model, unseen[:101], tmp_path / name)
    assert not [*tmp_path.iterdir()]
    assert jphotoz.predict_to_file(model, unseen[:100], tmp_path / name) == 100


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["parquet", "csv", "fits", "hdf5", "ecsv"])
def test_the_command_needs_no_pandas(model, model_path, unseen, tmp_path, suffix):
    table = unseen[:300].assign(name="a", seen=pd.Timestamp("2020-01-02 03:04:05.000000006"))
    source, ours, expected = (tmp_path / f"{name}.{suffix}" for name in ("in", "out", "expected"))
    jphotoz.write_tables(source, [pa.table(table)])
    arguments = "predict", model_path, source, "-o", ours, "--keep", "name,seen", "--add", "z_draw"
    subprocess.run([sys.executable, "-m", "jphotoz", *arguments], check=True)
    jphotoz.predict_to_file(model, source, expected, keep="name,seen", add="z_draw")
    pd.testing.assert_frame_equal(jphotoz.read_table(ours), jphotoz.read_table(expected))


def test_a_folder_streams_into_one_file_in_order(model, unseen, folder, tmp_path):
    jphotoz.predict_to_file(model, folder / "field=0", tmp_path / "out.parquet")
    expected = np.concatenate([unseen["id"][number::20] for number in range(0, 20, 2)])
    np.testing.assert_array_equal(pd.read_parquet(tmp_path / "out.parquet")["id"], expected)


def test_a_dask_dataframe(client, model, unseen):
    frame = dd.from_pandas(unseen, npartitions=4)
    result = predict_dataframe(model, frame[frame["id"] > 3000], keep="redshift").compute(
        scheduler=client
    )
    expected = jphotoz.predict(model, unseen[unseen["id"] > 3000], keep="redshift")
    pd.testing.assert_frame_equal(result, expected, atol=1e-7)


@pytest.mark.slow
def test_a_second_run_compiles_nothing(unseen, tmp_path):
    unseen.to_parquet(tmp_path / "in.parquet")
    command = [sys.executable, "-m", "jphotoz", "train", "in.parquet", "-o", "m", "--hidden", "2"]
    environment = {**os.environ, "JAX_EXPLAIN_CACHE_MISSES": "1", "XDG_CACHE_HOME": str(tmp_path)}
    first, second = (
        subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True
        )
        for _ in range(2)
    )
    assert "PERSISTENT COMPILATION CACHE MISS" in first.stderr
    assert "PERSISTENT COMPILATION CACHE MISS" not in second.stderr


def test_a_fits_file_is_never_copied_whole(tmp_path):
    rows = 2_000_000
    columns = {"id": np.arange(rows, dtype="u8"), "ok": np.ones(rows, bool), "x": np.zeros(rows)}
    Table(columns).write(tmp_path / "in.fits")
    tracemalloc.start()
    try:
        chunks = open_catalog(tmp_path / "in.fits").chunks([*columns], 20_000)
        assert sum(chunk.table["id"].to_numpy().sum() for chunk in chunks) == rows * (rows - 1) // 2
        del chunks
        gc.collect()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < (tmp_path / "in.fits").stat().st_size / 2
