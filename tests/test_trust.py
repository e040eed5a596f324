"""Errors, scores and flags where the training set is small, repeated, biased or meaningless."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from conftest import QUICK

import jphotoz
from jphotoz import Flag
from jphotoz.columns.catalogs import open_catalog
from jphotoz.training.rows.spectra import read_spectra

BANDS = [f"modelMag_{band}" for band in "ugriz"]
COLOURS = [f"{blue}-{red}" for blue, red in pairwise(BANDS)]
SMALL = {"lm": QUICK, "mixture": {"hidden": (32, 32), "members": 6, "epochs": 15}}


def unlike(model, table, **options):
    return np.mean(jphotoz.predict(model, table, **options)["flag"] & Flag.UNLIKE_TRAINING > 0)


def observed_again(table, times, seed=0):
    table = pd.concat([table] * times, ignore_index=True)
    noise = np.random.default_rng(seed).normal(size=(len(table), 5))
    return table.assign(**{b: table[b] + 0.01 * noise[:, i] for i, b in enumerate(BANDS)})


@pytest.mark.parametrize(
    ("method", "inputs"),
    [("dbnn", 20), pytest.param("dbnn", 60, marks=pytest.mark.slow), ("dbnn-2002", 20)],
)
def test_random_labels_are_scored_as_chance(method, inputs):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(300, inputs))).add_prefix("x")
    labelled = table.assign(label=random.permutation(300) % 2)
    model = jphotoz.fit_classifier(labelled, "label", method, inputs=list(table))
    assert model.training["scores"]["accuracy"] < (0.58 if method == "dbnn" else 0.65)


@pytest.mark.parametrize(
    "method", ["lm", "mixture", pytest.param("population", marks=pytest.mark.slow)]
)
@pytest.mark.slow
def test_shuffled_redshifts_are_scored_as_chance(galaxies, unseen, method):
    table = galaxies[::2].sample(300, random_state=0)
    table = table.assign(redshift=np.random.default_rng(0).permutation(table["redshift"]))
    model = jphotoz.fit(table, method, **SMALL.get(method, {}))
    assert model.training["scores"]["rms"] > 0.98 * table["redshift"].std()
    shuffled = unseen.assign(redshift=unseen["redshift"].to_numpy()[::-1])
    assert 0.6 < jphotoz.evaluate(model, shuffled)["coverage_68"] < 0.78


@pytest.mark.slow
def test_repeated_objects_do_not_shrink_the_errors(galaxies, unseen):
    model = jphotoz.fit(observed_again(galaxies[::2].sample(300, random_state=0), 4), "lm", **QUICK)
    assert model.training["effective_rows"] == pytest.approx(300)
    scores = jphotoz.evaluate(model, unseen)
    assert 0.62 < scores["coverage_68"] < 0.76
    assert model.training["scores"]["sigma_mad"] > 0.9 * scores["sigma_mad"]


@pytest.mark.parametrize(
    ("columns", "objects"),
    [
        (lambda n, noise: {"objID": 1237648720693755918 + n}, 200),
        (lambda n, noise: {"name": [f"J{i}" for i in n]}, 200),
        (lambda n, noise: {"brick_id": n // 20, "objid": n % 20}, 200),
        (lambda n, noise: {"id": np.where(n < 50, -1, n)}, 150 + 50 * 3),
        (lambda n, noise: {"ra": 359.9 + n / 2000 + noise, "dec": 70 + n / 100 - noise}, 200),
        (lambda n, noise: {"objID": np.random.default_rng(0).integers(300, size=600)}, 600),
        (lambda n, noise: {"objID": np.full(600, 1.2e18)}, 600),
        (lambda n, noise: {"ra": n % 7, "dec": 0 * n}, 600),
    ],
)
def test_what_counts_as_a_repeat(galaxies, columns, objects):
    table = observed_again(galaxies.sample(200, random_state=0).drop(columns="id"), 3)
    noise = np.random.default_rng(1).normal(0, 0.15 / 3600, 600)
    spectra = read_spectra(open_catalog(table.assign(**columns(np.arange(600) % 200, noise))), None)
    assert spectra.effective_rows == pytest.approx(objects)


@pytest.mark.parametrize("method", SMALL)
def test_errors_grow_beyond_bright_spectra(galaxies, method):
    bright = galaxies["modelMag_r"] < galaxies["modelMag_r"].quantile(0.3)
    model = jphotoz.fit(galaxies[bright], method, **SMALL[method])
    assert 0.6 < jphotoz.evaluate(model, galaxies[~bright])["coverage_68"] < 0.8


def test_a_hundred_spectra_give_true_errors_and_scores(galaxies, unseen):
    models = [
        jphotoz.fit(galaxies[::2].sample(100, random_state=s), "lm", **QUICK) for s in range(5)
    ]
    fresh = pd.DataFrame(jphotoz.evaluate(model, unseen[:2000]) for model in models)
    assert 0.63 < fresh["coverage_68"].mean() < 0.75
    printed = np.mean([model.training["scores"]["sigma_mad"] for model in models])
    assert 0.95 < printed / fresh["sigma_mad"].mean() < 1.3
    faint = unseen.assign(**{band: unseen[band] + 1 for band in BANDS}).query("modelMag_r > 18.3")
    assert all(unlike(model, faint) > 0.9 for model in models)


@pytest.mark.slow
def test_a_gap_in_dust_leaves_the_magnitudes():
    table = jphotoz.load_sample().filter(regex="^(redshift|modelMag_|extinction)")
    model, test = jphotoz.fit(table[::2], **QUICK), table[1::2]
    whole, dust = jphotoz.predict(model, test), [f"extinction_{band}" for band in "ugriz"]
    one = jphotoz.predict(model, test.assign(extinction_g=-9999))
    np.testing.assert_allclose(one["z_phot"], whole["z_phot"], atol=0.01)
    assert (one["z_phot"] - whole["z_phot"]).abs().median() < 2e-4
    blank = test.assign(**dict.fromkeys(dust, np.nan))
    scores = jphotoz.evaluate(model, blank)
    assert scores["flags"]["unobserved"] == len(test)
    assert 0.64 < scores["coverage_68"] < 0.72
    assert scores["sigma_mad"] < 1.2 * jphotoz.evaluate(model, test)["sigma_mad"]


@pytest.mark.parametrize("ready_made", [False, True])
@pytest.mark.slow
def test_brightness_is_judged_even_when_it_is_no_input(galaxies, unseen, caplog, ready_made):
    def with_colours(table):
        return table.assign(**{f"c{i}": table.eval(text) for i, text in enumerate(COLOURS)})

    inputs = "c0,c1,c2,c3" if ready_made else COLOURS
    model = jphotoz.fit(with_colours(galaxies[::2]), inputs=inputs, **QUICK)
    faint = with_colours(unseen.assign(**{band: unseen[band] + 5 for band in BANDS}))
    assert unlike(model, with_colours(unseen)) < 0.02
    assert unlike(model, faint) > 0.98
    if ready_made:
        with caplog.at_level("INFO"):
            assert unlike(model, faint.drop(columns=BANDS)) < 0.02
        assert "too faint go unflagged" in caplog.text


@pytest.mark.parametrize("band", BANDS)
@pytest.mark.parametrize(("offset", "side"), [(0.1, "fainter"), (-0.1, "brighter")])
def test_an_offset_band_is_refused(model, unseen, band, offset, side):
    table = unseen.assign(**{band: unseen[band] + offset})
    with pytest.raises(jphotoz.InputError, match=rf"'{band}' are 0\.(09|10|11) mag {side}"):
        jphotoz.predict(model, table)
    assert len(jphotoz.predict(model, table, ignore_units=True)) == len(table)


@pytest.mark.parametrize("by", [*COLOURS, "modelMag_r", "redshift"])
def test_no_subset_is_refused(model, unseen, by):
    ordered = unseen.iloc[np.argsort(unseen.eval(by).to_numpy())]
    for rows in (150, 500, 2500):
        for subset in (ordered[:rows], ordered[-rows:]):
            assert len(jphotoz.predict(model, subset)) == rows


@pytest.mark.slow
def test_sizes_in_other_units_are_refused(survey):
    model = jphotoz.fit(survey[:3000], inputs="dered-7", **QUICK)
    pixels = survey[3000:].assign(petroR50_r=survey["petroR50_r"] / 0.396)
    pixels["petroR90_r"] /= 0.396
    with pytest.raises(jphotoz.InputError, match=r"'petroR90_r' are 2\.[45]\d? times"):
        jphotoz.predict(model, pixels)


@pytest.mark.slow
def test_bin_errors_allow_for_spectra_selected_by_colour(model, galaxies, unseen):
    colour = galaxies[::2].eval("modelMag_r - modelMag_i")
    red = jphotoz.fit(galaxies[::2][colour > colour.quantile(0.7)], **QUICK)
    biased, fair = (pd.DataFrame(jphotoz.evaluate(m, unseen, bins=5)["bins"]) for m in (red, model))
    for bins in (biased, fair):
        assert (bins.eval("abs(mean - true_mean) / mean_error") < 3).all()
    assert fair["mean_error"].max() < 0.003 < biased["mean_error"].max()


@pytest.mark.slow
def test_the_printed_scores_of_two_peaks_are_those_of_evaluate():
    random = np.random.default_rng(0)
    colour, far = random.uniform(0, 1, 8000), random.random(8000) < 0.3
    z = np.where(far, 2.0, 0.3) + 0.2 * colour + random.normal(0, 0.03, 8000)
    table = pd.DataFrame({"g": 20 + colour, "r": random.normal(20, 1, 8000), "redshift": z})
    model = jphotoz.fit(table[:5000], "mixture", **SMALL["mixture"])
    fresh = jphotoz.evaluate(model, table[5000:])
    for name in ("rms", "sigma_mad", "outliers_0.15"):
        assert model.training["scores"][name] == pytest.approx(fresh[name], rel=0.12)
    result = jphotoz.predict(model, table[5000:], add="z_second")
    assert np.nanmedian(result["z_second"] - result["z_mode"]) == pytest.approx(1.7, abs=0.03)


@pytest.mark.parametrize("heavy", [1e9, 1e308])
def test_one_overwhelming_weight_is_refused(model, unseen, heavy):
    table = unseen.assign(w=np.where(unseen.index == 7, heavy, 1))
    for use in (jphotoz.fit, lambda table, **options: jphotoz.evaluate(model, table, **options)):
        with pytest.raises(
            jphotoz.InputError, match=r"'w' are so uneven that 5,000 rows count as 1\.0"
        ):
            use(table, weights="w")
