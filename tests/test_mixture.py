"""Densities, and the checks on them, for both redshift methods."""

import json

import jax
import numpy as np
import pandas as pd
import pytest
import qp
from conftest import QUICK
from qp.metrics import point_estimate_metric_classes as rail
from scipy import signal, stats

import jphotoz
from jphotoz import Flag, networks
from jphotoz.stats.reweighting import reweight
from jphotoz.stats.whitening import fit_whitening

SMALL = {"hidden": (32, 32), "members": 6, "epochs": 15}
BANDS = [f"modelMag_{band}" for band in "ugriz"]


@pytest.fixture(scope="module", params=["lm", "mixture"])
def fitted(request, model, galaxies):
    return model if request.param == "lm" else jphotoz.fit(galaxies[::2], "mixture", **SMALL)


def test_densities_are_calibrated_and_hold_no_mass_below_zero(fitted, unseen):
    scores = jphotoz.evaluate(fitted, unseen)
    assert 0.65 < scores["coverage_68"] < 0.71
    assert scores["pit_ks"] < 0.03
    assert scores["cde_loss"] < -18
    grid, pdf = jphotoz.densities(fitted, unseen[:200], np.linspace(-0.1, 1.5, 3201))
    assert not pdf[:, grid < 0].any()
    np.testing.assert_allclose(np.trapezoid(pdf, grid), 1, atol=0.02)
    means = jphotoz.predict(fitted, unseen[:200])["z_mean"]
    np.testing.assert_allclose(np.trapezoid(pdf * grid, grid), means, atol=5e-4)


@pytest.mark.parametrize("shrink", [False, True])
def test_whitening_stretches_weak_directions_and_folds_into_the_networks(shrink):
    random = np.random.default_rng(0)
    common, own = random.normal(size=(2, 5000))
    x = np.float32([3 + common, common + 0.02 * own, random.random(5000) < 0.01])
    whitening = fit_whitening(x, 0.5, 1e-6, shrink)
    spreads = np.linalg.eigvalsh(np.cov(whitening.apply(x)[:2])) ** 0.5
    np.testing.assert_allclose(spreads, [0.5, 0.5 if shrink else 2**0.5], rtol=0.02)
    np.testing.assert_array_equal(whitening.apply(x)[2], x[2])
    params = jax.device_get(networks.init_ensemble(0, (3, 4, 1), 2))
    expected = networks.apply_ensemble(params, whitening.apply(x).T)
    folded = networks.apply_ensemble(whitening.fold(params), x.T)
    np.testing.assert_allclose(folded, expected, atol=1e-4)


@pytest.mark.parametrize(("method", "widest"), [("lm", 0.82), ("mixture", 0.76)])
@pytest.mark.slow
def test_over_a_hundred_inputs_give_redshifts_with_safe_errors(method, widest):
    settings = QUICK if method == "lm" else {}
    random = np.random.default_rng(0)
    z = random.uniform(0.1, 0.9, 5000)
    step = np.tanh((z[:, None] - np.linspace(0, 1, 110)) / 0.05)  # a break that crosses the bands
    table = pd.DataFrame(step + random.normal(0, 0.3, step.shape)).add_prefix("x")
    inputs, table = [*table], table.assign(redshift=z)
    model = jphotoz.fit(table[:2000], method, inputs=inputs, **settings)
    scores = jphotoz.evaluate(model, table[2000:])
    assert scores["rms"] < 0.02  # the noise alone gives 0.006, and chance 0.23
    assert 0.64 < scores["coverage_68"] < widest


def test_a_mixture_finds_two_peaks():
    random = np.random.default_rng(0)
    colour, far = random.uniform(0, 1, 4000), random.random(4000) < 0.3
    z = np.where(far, 2.0, 0.3) + 0.2 * colour + random.normal(0, 0.03, 4000)
    table = pd.DataFrame({"g": 20 + colour, "r": random.normal(20, 1, 4000), "redshift": z})
    model = jphotoz.fit(table, "mixture", **SMALL)
    galaxy = pd.DataFrame({"g": [20.5], "r": [20.0]})
    grid, (pdf,) = jphotoz.densities(model, galaxy)
    np.testing.assert_allclose(grid[signal.find_peaks(pdf, 0.3)[0]], [0.4, 2.1], atol=0.03)
    assert np.trapezoid(pdf * (grid > 1), grid) == pytest.approx(0.3, abs=0.06)
    assert jphotoz.predict(model, galaxy)["z_mode"][0] == pytest.approx(0.4, abs=0.02)


def test_qp_opens_the_densities_and_agrees_with_our_scores(fitted, unseen, cli, tmp_path):
    table = unseen.copy()
    table.loc[3, BANDS] = np.nan
    table.to_parquet(tmp_path / "in.parquet")
    jphotoz.save(fitted, tmp_path / "model")
    paths = tmp_path / "model", tmp_path / "in.parquet"
    assert cli("predict", *paths, "-o", tmp_path / "z.csv", "--pdf", tmp_path / "pz.hdf5").code == 0
    with pytest.warns(RuntimeWarning, match="non-finite"):  # the row with no photometry
        ensemble = qp.read(str(tmp_path / "pz.hdf5"))
    result = pd.read_csv(tmp_path / "z.csv")
    assert ensemble.ancil["id"].tolist() == table["id"].tolist()
    np.testing.assert_allclose(ensemble[4:50].ppf(0.84).ravel(), result["z_84"][4:50], atol=2e-3)

    scores = json.loads(cli("evaluate", *paths, "--json").out)
    pair = result["z_phot"].drop(3).to_numpy(), table["redshift"].drop(3).to_numpy()
    for name, metric in {
        "bias": rail.PointBias,
        "sigma_iqr": rail.PointSigmaIQR,
        "sigma_mad": rail.PointSigmaMAD,
        "outliers_rail": rail.PointOutlierRate,
    }.items():
        assert scores[name] == pytest.approx(metric().evaluate(*pair), abs=1e-6)


@pytest.mark.slow
def test_undetected_and_unobserved_bands_are_different_facts(galaxies):
    """u is lost at random in some rows, and is too faint in the reddest and furthest."""
    table = galaxies.copy()
    table.loc[table["modelMag_u"] > 20.3, ["modelMag_u", "modelMagErr_u"]] = 99, 20.3
    table.loc[np.random.default_rng(0).random(len(table)) < 0.15, "modelMag_u"] = -99
    for method, settings in (("lm", QUICK), ("mixture", SMALL)):
        test = table[1::2]
        model = jphotoz.fit(table[::2], method, **settings)
        for code, flag in ((99, Flag.UNDETECTED), (-99, Flag.UNOBSERVED)):
            rows = test[test["modelMag_u"] == code]
            assert (jphotoz.predict(model, rows)["flag"] & 6 == flag).all()
            scores = jphotoz.evaluate(model, rows)
            assert 0.61 < scores["coverage_68"] < 0.75
            assert abs(scores["bias"]) < 0.004


def test_flagged_rows_have_larger_errors(fitted, unseen):
    result = jphotoz.predict(fitted, unseen)
    squares = (result["z_phot"] - unseen["redshift"]) ** 2
    unlike = result["flag"] & Flag.UNLIKE_TRAINING > 0
    assert 0.002 < unlike.mean() < 0.015
    assert squares[unlike].mean() > 4 * squares[~unlike].mean()


@pytest.mark.parametrize(("method", "settings"), [("lm", QUICK), ("mixture", SMALL)])
@pytest.mark.slow
def test_errors_split_into_their_known_sources(method, settings):
    random = np.random.default_rng(0)
    colour, error = random.normal(1, 0.5, 6000), random.choice([0.01, 0.1], 6000)
    table = pd.DataFrame({"g": 20 + colour + error * random.normal(size=6000), "e_g": error})
    table["redshift"] = 1 + 0.2 * colour + random.normal(0, 0.015, 6000)
    model = jphotoz.fit(table, method, inputs="g, log10(e_g)", **settings)
    result = jphotoz.predict(model, table, split_errors=True)
    parts = result[["z_err_noise", "z_err_intrinsic", "z_err_members"]]
    np.testing.assert_allclose((parts**2).sum(axis=1), result["z_err"] ** 2, rtol=1e-4)
    medians = parts.groupby(error).median()
    np.testing.assert_allclose(medians["z_err_noise"], [0.002, 0.02], rtol=0.15)
    np.testing.assert_allclose(medians["z_err_intrinsic"], 0.015, rtol=0.25)
    assert (medians["z_err_members"] < 0.004).all()


def test_weights_recover_a_known_density_ratio():
    random = np.random.default_rng(0)
    source, target = random.normal(0, 1, (2, 8000)), random.normal(0.5, 0.7, (2, 20_000))
    weights, uncovered = reweight(source, np.hstack([target, target[:, :5000] + 20]))
    ratio = np.prod(stats.norm.pdf(source, 0.5, 0.7) / stats.norm.pdf(source), axis=0)
    assert np.corrcoef(weights, ratio)[0, 1] > 0.9
    np.testing.assert_allclose(np.average(source, axis=1, weights=weights), 0.475, atol=0.03)
    assert uncovered == pytest.approx(0.2, abs=0.01)


def test_a_target_sample_weights_the_scores(cli, galaxies, unseen, tmp_path):
    paths = {name: tmp_path / f"{name}.parquet" for name in ("train", "test", "faint")}
    faint = unseen[unseen["modelMag_r"] > 17]
    for path, table in zip(paths.values(), (galaxies[::2], unseen, faint.drop(columns="redshift"))):  # noqa: B905
        table.to_parquet(path)
    target = "--target-sample", paths["faint"]
    notes = cli(
        "train",
        paths["train"],
        "-o",
        tmp_path / "m",
        "--method",
        "lm",
        "--hidden",
        8,
        "--members",
        5,
        *target,
    ).err
    assert "not covered" in notes
    model = jphotoz.load(tmp_path / "m")
    assert 1000 < model.training["effective_rows"] < 2500
    assert model.training["uncovered_share"] < 0.03
    plain, weighted = (
        json.loads(cli("evaluate", tmp_path / "m", paths["test"], "--json", *more).out)["sigma_mad"]
        for more in ((), target)
    )
    truth = jphotoz.evaluate(model, faint)["sigma_mad"]
    for scored in (weighted, model.training["scores"]["sigma_mad"]):
        assert abs(scored - truth) < abs(plain - truth) / 2


def test_each_bins_mean_is_right_within_its_error(fitted, unseen, cli, tmp_path):
    jphotoz.save(fitted, tmp_path / "model")
    unseen.drop(columns="redshift").to_csv(tmp_path / "in.csv", index=False)
    options = "-o", tmp_path / "nz.csv", "--bins", "0,0.06,0.09,0.12,0.17,0.9,1", "--json"
    *bins, empty = json.loads(cli("nz", tmp_path / "model", tmp_path / "in.csv", *options).out)[
        "bins"
    ]
    assert (empty["rows"], empty["mean"]) == (0, None)
    z_phot, n_z = jphotoz.predict(fitted, unseen)["z_phot"], pd.read_csv(tmp_path / "nz.csv")
    for number, row in enumerate(bins, start=1):
        truth = unseen["redshift"][z_phot.between(row["from"], row["to"], inclusive="left")]
        assert row["rows"] == len(truth)
        assert abs(row["mean"] - truth.mean()) < 3 * row["mean_error"] < 0.01
        assert np.trapezoid(n_z[f"n_z_{number}"] * n_z["z"], n_z["z"]) == pytest.approx(
            row["mean"], 0.01
        )


def test_evaluate_notices_training_rows(fitted, galaxies, unseen, caplog):
    assert jphotoz.evaluate(fitted, unseen)["trained_on_share"] == 0
    assert "training set" not in caplog.text
    assert jphotoz.evaluate(fitted, galaxies)["trained_on_share"] == pytest.approx(0.5, abs=0.05)
    assert "were in the model's training set" in caplog.text


def test_the_report_is_one_page_in_which_names_stay_text(model, unseen, tmp_path):
    name = "<script>$\\x$"
    unseen[:1000].assign(**{name: unseen["modelMag_r"]}).to_parquet(tmp_path / "<i>&.parquet")
    scores = jphotoz.write_report(
        model, tmp_path / "<i>&.parquet", tmp_path / "out", magnitude=name
    )
    page = (tmp_path / "out/report.html").read_text()
    assert "&lt;script&gt;" in page
    assert not any(part in page for part in ("<script", "<i>", 'src="http', "href="))
    assert f"{scores['sigma_iqr']:.5g}" in page
    assert page.count("data:image/png") == len(list((tmp_path / "out").glob("*.png"))) == 8
