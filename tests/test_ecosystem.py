"""The scikit-learn and RAIL adapters, against the real packages."""

import subprocess
import sys
import warnings
from importlib.resources import files

import numpy as np
import pytest
from conftest import QUICK
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import jphotoz
from jphotoz.integrations import rail
from jphotoz.integrations.sklearn import DBNNClassifier, PhotozRegressor


@pytest.mark.slow
@pytest.mark.parametrize(
    "estimator",
    [
        PhotozRegressor(hidden=(3,), members=2, epochs=20),
        PhotozRegressor("mixture", hidden=(8,), members=2, epochs=3),
        DBNNClassifier(members=2, epochs=2, resolution=6),
        DBNNClassifier("dbnn-2002", epochs=3),
    ],
    ids=lambda estimator: estimator.method,
)
def test_scikit_learns_own_checks(estimator):
    with warnings.catch_warnings(action="ignore"):
        results = check_estimator(estimator, on_fail=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
    assert sum(result["status"] == "passed" for result in results) > 35


def test_a_dataframe_gives_the_same_redshifts_as_fit(model, galaxies, unseen):
    photometry = galaxies.filter(like="modelMag")
    estimator = PhotozRegressor("lm", hidden=(8,), members=5, epochs=25)
    z, error = estimator.fit(photometry[::2], galaxies["redshift"][::2]).predict(
        photometry[1::2], True
    )
    np.testing.assert_allclose(np.c_[z, error], jphotoz.predict(model, unseen)[["z_phot", "z_err"]])


@pytest.mark.slow
def test_pipelines_and_grid_search(galaxies):
    x, z = galaxies.filter(like="modelMag_")[:1500].to_numpy(), galaxies["redshift"][:1500]
    regressor = make_pipeline(StandardScaler(), PhotozRegressor("lm", hidden=(3,), members=2))
    search = GridSearchCV(regressor, {"photozregressor__epochs": [1, 30]}, cv=2).fit(x, z)
    assert search.best_params_ == {"photozregressor__epochs": 30}
    assert search.best_score_ > 0.75
    classifier = make_pipeline(StandardScaler(), DBNNClassifier(members=2))
    search = GridSearchCV(classifier, {"dbnnclassifier__resolution": [1, 12]}, cv=2)
    assert search.fit(x, np.where(z > 0.1, "far", "near")).best_params_ == {
        "dbnnclassifier__resolution": 12
    }


@pytest.mark.slow
def test_rails_description_of_a_catalogue_is_obeyed(galaxies):
    def as_rail(rows, stem):
        table = {
            f"{stem}{i}": rows[f"modelMag_{b}"].to_numpy(copy=True) for i, b in enumerate("ugr")
        }
        table |= {f"d{stem}{i}": rows[f"modelMagErr_{b}"].to_numpy() for i, b in enumerate("ugr")}
        table[f"{stem}0"][:2] = np.nan, np.inf
        names = [f"{stem}{i}" for i in range(3)]
        described = rail.RailPhotometry(
            names, [f"d{n}" for n in names], np.nan, np.inf, {"a0": 24.5}
        )
        return table | {"z": rows["redshift"].to_numpy(), "mag_i": rows["modelMag_i"]}, described

    table, survey = rail.for_training(*as_rail(galaxies[:2000], "a"), "z", "")
    model = jphotoz.fit(table, survey=survey, redshift="z", **QUICK)
    assert model.inputs.columns == ["a0", "a1", "a2", "da0", "da1", "da2"]
    assert model.inputs.rules[0].limit == 24.5
    (table, described), grid = as_rail(galaxies[2000:2100], "b"), np.linspace(0, 1, 301)
    for name in described.bands:
        table[name][2] = np.inf
    columns, pdf = rail.estimate(model, table, described, grid, True)
    assert (columns["flag"][:3] & 7).tolist() == [4, 2, 3]
    assert np.median(np.abs(columns["z_phot"] - table["z"])) < 0.02
    assert np.isfinite([*columns.values()]).all()
    assert np.trapezoid(pdf[2] * grid, grid) == pytest.approx(
        galaxies["redshift"][:2000].mean(), 0.03
    )


RAIL_RUN = """
import sys, qp, rail.stages, tables_io
rail.stages.import_and_attach_all(silent=True)
train, test = (tables_io.read(path) for path in sys.argv[1:])
informer = rail.stages.JphotozInformer.make_stage(
    name="inform", model="model.pkl", hidden="32,32", members=4, epochs=15,
    bands=[f"mag_{band}_lsst" for band in "ugriz"],
)
informer.inform(train)
assert "mag_y_lsst" not in str(informer.model)
for band in "ugriz":
    test["photometry"][f"mag_{band}_lsst"][0] = -99
estimator = rail.stages.JphotozEstimator.make_stage(name="estimate", model="model.pkl")
estimator.estimate(test)
ensemble = qp.read("output_estimate.hdf5")
z = test["photometry"]["redshift"]
medians = ensemble[:500].median().ravel()
print(ensemble.npdf, (abs(ensemble.ancil["z_phot"] - z) < 0.15 * (1 + z)).mean(),
      abs(medians - ensemble.ancil["z_phot"][:500]).mean())
"""


@pytest.mark.slow
def test_rail_finds_and_runs_the_stages(tmp_path):
    data = files("rail.examples_data") / "testdata"
    paths = [str(data / f"test_dc2_{part}_9816.hdf5") for part in ("training", "validation")]
    run = subprocess.run(
        [sys.executable, "-c", RAIL_RUN, *paths], cwd=tmp_path, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    rows, close, gap = map(float, run.stdout.splitlines()[-1].split())
    assert rows == 20_449
    assert close > 0.96
    assert gap < 0.01  # the step of RAIL's grid
