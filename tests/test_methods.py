"""The table of methods, their settings, and the record that a model keeps of them."""

import dataclasses
import json
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
import pytest
from conftest import QUICK, QUICK_OPTIONS

import jphotoz
from jphotoz import networks
from jphotoz.methods import METHODS, RedshiftMethod, lm
from jphotoz.methods.interface import ACTIVATIONS, RedshiftFit, activation_function


class LineParams(NamedTuple):
    line: networks.Params


def fit_line(data, settings, progress, checkpoint):
    starts = networks.init_ensemble(settings.seed, (len(data.x), 1), len(data.validation))
    options = {"weights": data.weights * ~data.is_copy, "validation": data.validation}
    ensemble = networks.train_ensemble(starts, data.x.T, data.t, **options)
    return RedshiftFit(ensemble, LineParams)


def line_centres(params, x, gaps, activation):
    return networks.member_outputs(params.line, x)


def line_density(params, x, gaps, activation, members):
    means = line_centres(params, x, gaps, activation)
    shares = jnp.ones_like(means) * (1 if members is None else members)
    return networks.density.Mixture(shares, means, 0 * means + 0.02)


def restore_line(saved):
    return LineParams(saved.networks("line", saved.network_inputs, 1))


@pytest.mark.slow
def test_a_new_method_is_one_record_and_one_line(monkeypatch, cli, galaxies, unseen, tmp_path):
    defaults = lm.LmSettings(members=5)
    line = RedshiftMethod("a plane", defaults, fit_line, line_density, line_centres, restore_line)
    monkeypatch.setitem(METHODS, "line", line)
    monkeypatch.chdir(tmp_path)
    galaxies[::2].to_parquet("train.parquet"), unseen.to_parquet("test.parquet")
    assert cli("train", "train.parquet", "-o", "m", "--method", "line").code == 0
    scores = json.loads(cli("evaluate", "m", "test.parquet", "--json").out)
    assert 0.65 < scores["coverage_68"] < 0.71, "the shared calibration serves it"
    options = "--method", "line", "--no-search", "--members", 1
    assert "| best |" in cli("compare", "train.parquet", *options).out
    model = jphotoz.load("m")
    expected = jphotoz.predict(model, unseen[:5])["z_mean"]
    np.testing.assert_allclose(jphotoz.mean_redshift(model, unseen[:5]), expected, atol=1e-5)


def test_help_shows_the_defaults_in_the_table(cli, monkeypatch):
    # The options' help is rebuilt for each run, so a changed default shows at once.
    defaults = lm.LmSettings(hidden=(7, 3), epochs=123)
    monkeypatch.setitem(METHODS, "lm", lm.METHOD._replace(defaults=defaults, summary="so small"))
    text = " ".join(cli("train", "--help").out.split())
    for part in ("7,3 for lm; 32,32,32,32 for mixture", "123 for lm", "lm: so small", "gelu"):
        assert part in text
    assert "12 for dbnn; 16 for dbnn" in " ".join(cli("train-classifier", "--help").out.split())
    assert "mixture: " in cli("compare", "--help").out


@pytest.mark.parametrize("method", METHODS)
def test_every_default_is_within_its_own_limits(method):
    defaults = METHODS[method].defaults
    assert defaults.changed(**dataclasses.asdict(defaults)) == defaults


def test_every_activation_acts_on_each_element_alone():
    x = jnp.linspace(-2, 2, 6)
    for function in map(activation_function, ACTIVATIONS):
        np.testing.assert_allclose(function(x)[:2], function(x[:2]))


@pytest.mark.slow
def test_the_activation_is_saved(cli, model, galaxies, unseen, tmp_path):
    galaxies[::2].to_parquet(tmp_path / "in.parquet")
    command = "train", tmp_path / "in.parquet", "-o", tmp_path / "m", *QUICK_OPTIONS
    assert cli(*command, "--method", "lm", "--activation", "silu").code == 0
    loaded = jphotoz.load(tmp_path / "m")
    assert jphotoz.info(loaded)["settings"]["activation"] == "silu"
    as_tanh = dataclasses.replace(loaded, settings=model.settings)
    right, wrong = (jphotoz.evaluate(own, unseen)["sigma_mad"] for own in (loaded, as_tanh))
    assert right < 0.015 < wrong


def test_fit_takes_a_users_loss(galaxies, unseen):
    def upper_quartile(output, target):
        return jnp.maximum(0.75 * (target - output), 0.25 * (output - target))

    model = jphotoz.fit(galaxies[::2], loss=upper_quartile, **QUICK)
    assert model.settings["loss"] == "function upper_quartile"
    shares, residuals, _ = model.params.shape
    assert shares @ residuals < -0.005, "the networks follow the loss"
    scores = jphotoz.evaluate(model, unseen)
    assert 0.64 < scores["coverage_68"] < 0.72
    assert abs(scores["bias"]) < 0.002, "and the density is still that of the redshift"


def remade(model, table, **more):
    record = json.loads(json.dumps(jphotoz.info(model)))
    options = {"inputs": record["inputs"], **record["settings"], **more}
    if "classes" in record["training"]:
        return jphotoz.fit_classifier(table, record["target"], record["method"], **options)
    return jphotoz.fit(table, record["method"], redshift=record["target"], **options)


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("lm", {**QUICK, "weights": "w", "max_redshift": 0.2, "patience": 3, "seed": 4}),
        ("mixture", {**QUICK, "epochs": 2, "components": 2, "rate": 0.02, "select": "train"}),
        ("dbnn", {"tables": 8, "prior_rows": 5, "members": 2}),
        ("dbnn-2002", {"resolution": 5, "rename": {"modelMag_u": "modelMag_y"}}),
    ],
)
def test_a_models_record_makes_it_again(galaxies, method, options):
    table = galaxies[:2000].assign(w=1 + np.arange(2000) % 3, far=galaxies["redshift"] > 0.1)
    if method.startswith("dbnn"):
        model = jphotoz.fit_classifier(table, "far", method, **options)
    else:
        model = jphotoz.fit(table, method, **options)
    assert remade(model, table) == model
    assert remade(model, table[1:]).training["data_hash"] != model.training["data_hash"]


def test_the_record_names_the_target_sample(galaxies, unseen, tmp_path, monkeypatch):
    unseen[unseen["modelMag_r"] > 17].to_parquet(tmp_path / "faint.parquet")
    model = jphotoz.fit(galaxies[::2], "lm", target_sample=tmp_path / "faint.parquet", **QUICK)
    with pytest.raises(jphotoz.InputError, match=r"Cannot read faint\.parquet"):
        remade(model, galaxies[::2])
    monkeypatch.chdir(tmp_path)
    assert remade(model, galaxies[::2]) == model
    other = remade(model, galaxies[::2], target_sample=unseen).training["target_sample"]
    assert other["data_hash"] != model.training["target_sample"]["data_hash"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"patiense": 3}, "No method has the setting patiense"),
        ({"method": "lm", "patiense": 3}, "no setting patiense. It has .*patience"),
        ({"loss": "squared", "components": 2}, "No one method"),
        ({"method": "mixture", "loss": "squared"}, "no setting loss"),
        ({"activation": "softmax"}, "one of tanh"),
        ({"robust_scale": float("nan")}, "robust_scale must be from"),
        ({"patience": 2.5}, "whole number"),
        ({"method": "dbnn"}, "one of auto, lm, mixture"),
    ],
)
def test_bad_settings_are_refused(unseen, options, message):
    with pytest.raises(jphotoz.InputError, match=message):
        jphotoz.fit(unseen, **options)
