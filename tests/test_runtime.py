"""The plans for a CPU and for an accelerator. Both run here, on whatever JAX has."""

import gc
import pkgutil
import threading
from functools import partial

import jax
import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import jphotoz
from jphotoz import networks, runtime
from jphotoz.dbnn import published
from jphotoz.features.inputs import Inputs
from jphotoz.networks import ensemble


@pytest.fixture
def accelerator():
    with runtime.use_plan(runtime.ACCELERATOR):
        yield


@pytest.fixture
def two_threads(monkeypatch):
    monkeypatch.setenv("JPHOTOZ_THREADS", "2")


def test_an_accelerator_trains_all_members_in_one_vmap_to_the_same_result(monkeypatch, two_threads):
    run_round, groups = ensemble._run_round, []
    monkeypatch.setattr(
        ensemble, "_run_round", lambda *a: groups.append(len(a[2])) or run_round(*a)
    )
    x = np.random.default_rng(0).normal(size=(3000, 3))
    starts, y, fits = networks.init_ensemble(0, (3, 5, 1), 7), np.sin(x[:, 0]) * x[:, 1], []
    for plan in (runtime.CPU, runtime.ACCELERATOR):
        with runtime.use_plan(plan):
            fits.append(networks.train_ensemble(starts, x, y, epochs=5, curvature="exact"))
    assert groups == [2, 2, 2, 2, 7]
    np.testing.assert_allclose(fits[1].history, fits[0].history, rtol=5e-3)


def test_members_that_do_not_fit_in_memory_form_equal_groups(accelerator):
    assert runtime.group_size(64, member_bytes=1e6) == 64
    assert runtime.group_size(64, member_bytes=runtime.ACCELERATOR.memory_bytes / 30) == 22
    assert runtime.group_size(64, member_bytes=1e12) == 1


@pytest.mark.slow
@pytest.mark.parametrize("method", ["lm", "mixture", "dbnn", "dbnn-2002"])
def test_every_method_gives_the_same_results_under_either_plan(galaxies, method):
    table = galaxies[:1500].assign(far=galaxies["redshift"] > 0.1)
    results = []
    for plan in (runtime.CPU, runtime.ACCELERATOR):
        with runtime.use_plan(plan):
            if method.startswith("dbnn"):
                model = jphotoz.fit_classifier(table, "far", method, epochs=1)
            else:  # so few rows that the curvature's sample is all of them
                model = jphotoz.fit(table[:380], method, hidden=4, members=3, epochs=3)
            results.append(jphotoz.predict(model, table).select_dtypes("float"))
    pd.testing.assert_frame_equal(*results, atol=2e-3)


@pytest.mark.parametrize("rows", [1, 1024, 8192, 9000, 70_000])
def test_an_accelerators_blocks_are_mostly_real_rows(accelerator, rows):
    seen, values = [], np.arange(rows)
    doubled = runtime.in_blocks(lambda block: seen.append(len(block)) or 2 * block, values)
    np.testing.assert_array_equal(doubled, 2 * values)
    assert sum(seen) <= max(1024, 2 * rows)
    assert rows % 1024 or sum(seen) == rows


def test_an_accelerator_has_features_prepared_on_every_thread(
    accelerator, two_threads, model, unseen, monkeypatch
):
    compute, meeting = Inputs.compute, threading.Barrier(2, timeout=60)

    def compute_together(inputs, raw):
        meeting.wait()
        assert runtime.current_plan() == runtime.ACCELERATOR
        return compute(inputs, raw)

    monkeypatch.setattr(Inputs, "compute", compute_together)
    grid, pdf = jphotoz.densities(model, unseen, ignore_units=True)
    np.testing.assert_allclose(np.median(np.trapezoid(pdf, grid)), 1, atol=0.01)


def test_overlapping_calls_give_blas_its_threads_back():
    def blas_threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    gc.collect()  # or an earlier test's abandoned call might end in the middle of this one
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        first, second = (runtime.map_ahead(abs, range(9)) for _ in range(2))
        next(first), next(second), list(first)
        during = blas_threads()
        list(second)
        assert 2 in before, threadpool_info()
        assert 1 in during
        assert blas_threads() == before


def test_a_lone_member_shares_its_rows_between_cores_to_the_same_result(monkeypatch):
    x = np.random.default_rng(0).normal(size=(7000, 3))
    starts, y, fits = networks.init_ensemble(0, (3, 5, 1), 1), np.sin(x[:, 0]) * x[:, 1], []
    part_sums, parts = ensemble._part_sums, set()
    monkeypatch.setattr(ensemble, "_part_sums", lambda *a: parts.add(a[0]) or part_sums(*a))
    for threads in "13":
        monkeypatch.setenv("JPHOTOZ_THREADS", threads)
        with runtime.use_plan(runtime.CPU):
            fits.append(networks.train_ensemble(starts, x, y, epochs=5, rows_per_parameter=80))
    assert parts == {(0, 3), (1, 3), (2, 3)}
    np.testing.assert_allclose(fits[1].history, fits[0].history, rtol=5e-3)


def test_a_warm_up_on_some_rows_reaches_the_error_of_all():
    random = np.random.default_rng(0)
    x = random.normal(size=(7000, 3))
    y = np.sin(x[:, 0]) * x[:, 1] + 0.3 * random.normal(size=len(x))
    starts = networks.init_ensemble(0, (3, 5, 1), 7)
    with runtime.use_plan(runtime.CPU):
        whole, warmed = (
            networks.train_ensemble(starts, x, y, epochs=60, warm_up_rows=n) for n in (None, 2000)
        )
    assert warmed.history.shape[1] == 6
    assert warmed.train_error.min() == pytest.approx(whole.train_error.min(), rel=0.02)


def test_the_published_dbnn_moves_to_the_cpu_without_float64(galaxies, monkeypatch):
    table, seen, confidences = (
        galaxies[:300].assign(far=lambda t: t.redshift > 0.1),
        set(),
        published.confidences,
    )
    expected = jphotoz.predict(jphotoz.fit_classifier(table, "far", "dbnn-2002"), table)

    def watched(*arguments):
        seen.add(jax.config.jax_default_device)
        return confidences(*arguments)

    monkeypatch.setattr(published, "confidences", watched)
    with runtime.use_plan(runtime.SINGLE_PRECISION):
        result = jphotoz.predict(jphotoz.fit_classifier(table, "far", "dbnn-2002"), table)
    assert seen == {jax.devices("cpu")[0]}
    pd.testing.assert_frame_equal(result, expected)


KERNELS = {
    "lm": ["networks.ensemble._run_round", "training.calibration._covered"],
    "mixture": ["networks.adam._epoch", "training.held_out._median_and_mean"],
    "population": ["population.fit._descend", "population.posteriors._posterior"],
    "dbnn": [f"dbnn.ensemble.{name}" for name in ("_count", "_boost", "_watch", "scores")],
    "dbnn-2002": [f"dbnn.published.{name}" for name in ("boost", "confidences", "_learn_tables")],
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Some donated buffers")
@pytest.mark.parametrize("method", KERNELS)
def test_kernels_lower_for_gpus_and_tpus(accelerator, galaxies, monkeypatch, method):
    is_classifier, lowered = method.startswith("dbnn"), {}
    platforms = ("cuda", "rocm") if method == "dbnn-2002" else ("cuda", "rocm", "tpu")

    def lower_first(name, kernel, *arguments, **keywords):
        if name not in lowered:
            lowered[name] = jax.export.export(kernel, platforms=platforms)(*arguments, **keywords)
        return kernel(*arguments, **keywords)

    names = KERNELS[method] + ["inference.kernels._describe"] * (not is_classifier)
    for name in names:
        kernel = pkgutil.resolve_name(f"jphotoz.{name}")
        monkeypatch.setattr(f"jphotoz.{name}", partial(lower_first, name, kernel))
    table = galaxies[:400].assign(far=galaxies["redshift"] > 0.1)
    if is_classifier:
        jphotoz.predict(jphotoz.fit_classifier(table, "far", method, epochs=1), table)
    else:
        model = jphotoz.fit(table, method, hidden=4, members=2, epochs=1)
        jphotoz.predict(model, table, add="odds,z_second,z_draw")
        jphotoz.densities(model, table)
    assert {name: own.platforms for name, own in lowered.items()} == dict.fromkeys(names, platforms)
    assert not any("lapack" in own.mlir_module() for own in lowered.values())
