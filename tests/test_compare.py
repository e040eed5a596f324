import numpy as np
import pandas as pd
import pytest

import jphotoz
from jphotoz.columns.catalogs import open_catalog
from jphotoz.evaluation.cross_validation import cross_validate
from jphotoz.stats.resampling import bootstrap, paired_scores
from jphotoz.training.rows.spectra import read_spectra


@pytest.fixture(scope="module")
def table():
    """The redshift follows g - r. Nothing follows i, `noise` or `more`."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(19, 0.5, (1500, 3)), columns=["g", "r", "i"])
    z = 0.4 + 0.1 * np.tanh(table["g"] - table["r"]) + random.normal(0, 0.01, len(table))
    return table.assign(redshift=z, noise=random.normal(size=1500), more=random.normal(size=1500))


@pytest.mark.slow
def test_a_real_gain_is_told_from_noise(cli, table, tmp_path):
    table.to_csv(tmp_path / "in.csv", index=False)
    sets = ["g, i, r-i, noise", "g, i, r-i, more", "g, i, noise, more"]
    options = [part for spec in sets for part in ("--inputs", spec)]
    code, out, _ = cli(
        "compare", tmp_path / "in.csv", *options, "--hidden", 4, "-o", tmp_path / "out"
    )
    ranking, importance, search = (
        pd.read_csv(tmp_path / f"out/{name}.csv") for name in ("ranking", "importance", "search")
    )
    assert code == 0
    assert ranking["verdict"].tolist() == ["best", "within noise", "worse"]
    assert ranking["inputs"][2] == sets[2]
    assert ranking["rms"][0] == pytest.approx(0.01, rel=0.1)
    # Shuffling i with the colour made from it leaves r, and so the redshift, intact.
    changes = importance.set_index("shuffled")["change_%"]
    assert min(changes["band g"], changes["band r"]) > 200 > 20 > changes["band i"]
    assert search["keeps_accuracy"].tolist()[:3] == [True, True, False]
    assert out.count("The fewest inputs that keep the accuracy: g, i, r-i\n") == 1
    assert len(list((tmp_path / "out").glob("*.png"))) == 3


def test_any_redshift_method_can_be_compared(table):
    sets, options = ["g, noise", "g, r"], {"members": 1, "epochs": 3, "folds": 2, "search": False}
    best, other = jphotoz.compare(table, sets, 8, method="mixture", **options).ranking
    assert (best["inputs"], other["verdict"]) == ("g, r", "worse")
    assert best["rms"] < 0.02


def test_no_fold_sees_its_own_rows(table):
    examples = read_spectra(open_catalog(table), "g, r, i, noise")
    x = np.float32(table[["g", "r", "i", "noise"]] - [19, 19, 19, 0]).T
    method, gaps = jphotoz.METHODS["lm"], examples.features.gaps
    settings = method.defaults.changed(hidden=4, members=4)
    honest = cross_validate(method, settings, examples, x, 5)
    own = honest.folds == 2
    target = examples.target.copy()
    target[own] = target[own][::-1]
    spoilt = cross_validate(method, settings, examples._replace(target=target), x, 5)
    np.testing.assert_allclose(
        spoilt.redshifts(x, gaps)[:, own], honest.redshifts(x, gaps)[:, own], atol=1e-4
    )
    assert np.abs(spoilt.redshifts(x, gaps) - honest.redshifts(x, gaps))[:, ~own].mean() > 1e-3


@pytest.mark.parametrize("rows", [2000, 120_000])
def test_bootstrap_gives_the_error_of_a_mean(rows):
    values = np.random.default_rng(0).normal(size=rows)
    assert bootstrap(lambda own: values[own].mean(), rows).std() == pytest.approx(rows**-0.5, 0.15)


def test_pairing_shows_a_gain_that_separate_errors_hide():
    z, noise = np.full(1000, 0.5), np.random.default_rng(0).normal(0, 0.02, (1, 1000))
    paired = paired_scores([z + noise, z + 1.01 * noise], z)
    assert paired.change("rms", 1, 0) == (1.0, 0.0)
    assert paired.draws["rms"][:, 0].std() / paired.values["rms"][0] > 0.015


def test_bad_options_are_refused(table):
    for options in ({"folds": 1}, {"score": "best"}, {"inputs": ["g, redshift"]}):
        with pytest.raises(jphotoz.InputError):
            jphotoz.compare(table, **options)
