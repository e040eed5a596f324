"""`mean_redshift` and `log_density`, against `predict`, `densities` and finite differences."""

from pathlib import Path

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from conftest import QUICK

import jphotoz
from jphotoz import runtime

SAVED = Path(__file__).with_name("saved_models")
BANDS = [f"modelMag_{band}" for band in "ugriz"]
SLOW_CASES = [
    pytest.param(name, marks=pytest.mark.slow)
    for name in ("mixture", "format1-lm", "format1-mixture")
]


def as_columns(model, table):
    return {name: jnp.asarray(table[name].to_numpy(float)) for name in model.inputs.columns}


@pytest.fixture(scope="module", params=["lm", *SLOW_CASES])
def case(request, model, galaxies, unseen):
    """A model, and twelve rows with every kind of gap. Row 0 has no photometry at all."""
    table = unseen[:12]
    if request.param.startswith("format"):
        model = jphotoz.load(SAVED / f"{request.param}.safetensors")
        table = pd.read_csv(SAVED / "simulated_rows.csv")
    elif request.param == "mixture":
        inputs = f"{BANDS[0]}*{BANDS[1]}, sqrt({BANDS[2]}-12), {', '.join(BANDS[2:])}"
        options = {"inputs": inputs, "activation": "gelu", "pca": 4}
        model = jphotoz.fit(galaxies[::2], "mixture", **options, **(QUICK | {"epochs": 5}))
    table, names = table[model.inputs.columns].astype(float), model.inputs.columns
    table.loc[0] = np.nan
    table.loc[1, names[0]] = np.nan
    table.loc[2, names[0]] = 99
    table.loc[3, names[:2]] = -9999
    table.loc[4, names[2]] = 11  # one input is then undefined
    return model, table


def test_they_equal_predict_and_densities(case):
    model, table = case
    columns, expected = as_columns(model, table), jphotoz.predict(model, table)["z_mean"]
    assert expected.isna().tolist() == [True] + [False] * 11
    by_row = jax.jit(jax.vmap(jphotoz.mean_redshift, (None, 0)))
    for found in (jphotoz.mean_redshift(model, columns), by_row(model, columns)):
        np.testing.assert_allclose(found, expected, atol=3e-5)
    grid, pdf = jphotoz.densities(model, table)
    found = np.exp(jphotoz.log_density(model, columns, grid[:, None]).T)
    np.testing.assert_allclose(found, pdf, rtol=0.01, atol=1e-3)


@pytest.mark.slow
def test_many_rows_go_in_blocks_to_the_same_values_and_gradient(model, unseen):
    table = unseen[:45].copy()
    table.loc[44, BANDS[0]] = np.nan

    def weighted_sum(model):
        means = jphotoz.mean_redshift(model, as_columns(model, table))
        return jnp.sum(means * jnp.arange(45)), means

    with runtime.use_plan(runtime.CPU._replace(network_rows=(4,))):
        assert "length=12" in str(jax.make_jaxpr(weighted_sum)(model))
        (_, means), slopes = jax.jit(jax.value_and_grad(weighted_sum, has_aux=True))(model)
    expected = jphotoz.predict(model, table)["z_mean"]
    np.testing.assert_allclose(means, expected, atol=3e-5)
    # The first entry of `target` shifts ln(1 + z), so the slope of z by it is about 1 + z.
    assert slopes.params.target[0] == pytest.approx(np.arange(45) @ (1 + expected), rel=0.03)


def test_gradients_equal_finite_differences(case):
    model, table = case

    def score(model, columns):
        mean = jphotoz.mean_redshift(model, columns)
        return jnp.nansum(mean + 1e-3 * jphotoz.log_density(model, columns, 0.1))

    with jax.enable_x64(True):
        point = jax.tree.map(jnp.float64, (model, as_columns(model, table)))
        by_weights, by_columns = gradients = jax.jit(jax.grad(score, (0, 1)))(*point)
        chex.assert_tree_all_finite(gradients)
        assert not any(slope[0] for slope in by_columns.values()), "no photometry, no gradient"
        assert not by_columns[model.inputs.columns[0]][1:4].any(), "nor by a gap"
        assert type(by_weights.params) is type(model.params)
        random, jitted = np.random.default_rng(0), jax.jit(score)
        for part in range(2):
            # Entries of no gradient stay put, because a gap's code must not move.
            step = jax.tree.map(lambda g: random.normal(size=g.shape) * (g != 0), gradients[part])
            ends = [
                jitted(*point[:part], moved, *point[part + 1 :])
                for h in (1e-7, -1e-7)
                for moved in [jax.tree.map(lambda p, s, h=h: p + h * s, point[part], step)]
            ]
            slope = sum(jax.tree.leaves(jax.tree.map(jnp.vdot, gradients[part], step)))
            assert abs(slope) > 1e-3
            assert float(slope) == pytest.approx(float(ends[0] - ends[1]) / 2e-7, rel=1e-4)


@pytest.mark.slow
def test_a_zero_point_is_recovered_by_gradient(model, unseen):
    columns = as_columns(model, unseen[:2000])
    columns["modelMag_g"] += 0.05

    def loss(offset):
        corrected = {**columns, "modelMag_g": columns["modelMag_g"] - offset}
        return -jnp.nanmean(jphotoz.log_density(model, corrected, unseen["redshift"][:2000]))

    slopes = jax.vmap(jax.grad(loss))(jnp.array([0.04, 0.06]))
    assert slopes[0] < 0 < slopes[1]


@pytest.mark.slow
def test_changed_weights_make_a_model_that_predicts_and_saves(model, unseen, tmp_path):
    columns = as_columns(model, unseen[:100])
    slopes = jax.grad(lambda model: jphotoz.mean_redshift(model, columns).mean())(model)
    moved = jax.tree.map(lambda weight, slope: weight + 1e-3 * slope, model, slopes)
    jphotoz.save(moved, tmp_path / "moved")
    assert jphotoz.load(tmp_path / "moved") == moved != model
    before, after = (jphotoz.predict(own, unseen[:100])["z_mean"] for own in (model, moved))
    assert (after - before).mean() > 1e-3
    np.testing.assert_allclose(after, jphotoz.mean_redshift(moved, columns), atol=3e-5)


def test_copies_of_a_model_share_one_trace(model, model_path, unseen):
    traced = jax.jit(chex.assert_max_traces(lambda *a: jphotoz.mean_redshift(*a), n=1))
    columns = as_columns(model, unseen[:100])
    results = [traced(own, columns) for own in (model, jphotoz.load(model_path))]
    np.testing.assert_array_equal(*results)
    assert not np.allclose(traced(jax.tree.map(lambda w: 1.1 * w, model), columns), results[0])


@pytest.mark.slow
def test_vectors_of_fluxes_in_any_letter_case(galaxies):
    flux = 10 ** (0.4 * (22.5 - galaxies[BANDS].to_numpy()))
    table = {"Z": galaxies["redshift"].to_numpy(), "FLUX": flux, "FLUX_IVAR": 1 / flux}
    model = jphotoz.fit(table, **QUICK)
    rows = {name.lower(): values[:9].copy() for name, values in table.items()}
    rows["flux"][:3, 0], rows["flux_ivar"][0, 0] = (0, -1, -9999), 0
    expected = jphotoz.predict(model, rows)["z_mean"]
    np.testing.assert_allclose(jphotoz.mean_redshift(model, rows), expected, atol=3e-5)
    chex.assert_tree_all_finite(jax.grad(lambda own: jphotoz.mean_redshift(model, own).sum())(rows))


def test_gaps_are_filled_without_lapack_whose_batches_deadlock_between_threads(model, unseen):
    lowered = jax.jit(jphotoz.mean_redshift).lower(model, as_columns(model, unseen))
    assert "lapack" not in lowered.as_text()


def test_refusals(model):
    with pytest.raises(jphotoz.InputError, match="lack 'modelMag_g'"):
        jphotoz.mean_redshift(model, {"modelMag_u": 19.0})
    with pytest.raises(jphotoz.InputError, match="To give redshifts"):
        jphotoz.mean_redshift(jphotoz.load(SAVED / "format1-dbnn.safetensors"), {})
