"""The simulated survey, and fetching from a local stand-in for SkyServer."""

import gc
import json
import re
import sqlite3
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.resources import files
from urllib.parse import parse_qs, urlparse

import numpy as np
import pandas as pd
import pytest
from astropy.cosmology import FlatLambdaCDM

import jphotoz
from jphotoz.datasets import galaxies, skyserver
from jphotoz.datasets.templates import template_fluxes


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
def test_template_colours_match_kcorrects_own():
    from kcorrect.fitter import Fitter
    from kcorrect.template import Template

    from jphotoz.datasets.templates import SDSS_FILTERS
    from jphotoz.io.curves import package_file

    templates = Template(
        filename=str(package_file("kcorrect", "templates/kcorrect-default-v4.fits"))
    )
    fitter = Fitter(list(SDSS_FILTERS), templates, redshift_range=[0, 0.4], nredshift=5)
    fitter.set_Amatrix()
    theirs = fitter.Amatrix(fitter.redshifts) / fitter.Amatrix(0.0)[2]
    difference = 2.5 * np.log10(template_fluxes(np.float64(fitter.redshifts)) / theirs)
    del templates, fitter
    gc.collect()  # kcorrect leaves its files open, and the warning belongs to this test
    assert np.abs(difference).max() < 0.02


def test_distances_match_astropy():
    expected = FlatLambdaCDM(70, 0.3).comoving_distance(galaxies.REDSHIFTS).value
    np.testing.assert_allclose(galaxies._distances(), expected, rtol=1e-5)


def test_the_survey_resembles_the_real_sample(survey):
    real = jphotoz.load_sample()
    levels = [0.16, 0.5, 0.84]
    np.testing.assert_allclose(
        *(t["redshift"].quantile(levels) for t in (survey, real)), atol=0.012
    )
    for z in (0.05, 0.1, 0.15):
        near = [t[(abs(t["redshift"] - z) < 0.01) & (t["petroMag_r"] < 17)] for t in (survey, real)]
        for blue, red, tolerance in zip("ugri", "griz", (0.08, 0.06, 0.02, 0.02), strict=True):
            colours = ((t[f"dered_{blue}"] - t[f"dered_{red}"]).median() for t in near)
            np.testing.assert_allclose(*colours, atol=tolerance)
    assert survey["petroMag_r"].max() < 17.77


@pytest.mark.slow
def test_simulations_are_seeded_and_say_what_they_are(survey, cli, tmp_path):
    pd.testing.assert_frame_equal(jphotoz.simulate(100), survey[:100])
    assert not jphotoz.simulate(100, seed=1)["redshift"].equals(survey["redshift"][:100])
    catalog, model, output = (tmp_path / name for name in ("survey.csv", "model", "z.csv"))
    assert cli("data", "simulate", "-o", catalog, "--rows", 500).code == 0
    assert (
        "SIMULATED" in cli("train", catalog, "-o", model, "--inputs", "dered-7", "--members", 2).out
    )
    assert json.loads(cli("evaluate", model, catalog, "--json").out)["simulated"]
    cli("predict", model, catalog, "-o", output)
    assert pd.read_csv(output)["simulated"].all()


class SkyServer(BaseHTTPRequestHandler):
    """Runs the SQL on SQLite and replies as SkyServer does, unless a fault is waiting."""

    def do_GET(self):
        query = parse_qs(urlparse(self.path).query)["cmd"][0]
        top = re.search(r"TOP (\d+)", query)
        limit = min(int(top[1]), self.server.row_limit)
        rows = pd.read_sql(f"{query.replace(top[0], '')} LIMIT {limit}", self.server.database)
        table = rows.to_csv(index=False, na_rep="null")
        old = self.path.startswith("/dr7/en/tools/search/x_sql.asp?")
        assert old or self.path.startswith("/dr17/SkyServerWS/SearchTools/SqlSearch?")
        reply = (
            200,
            (table if len(rows) else "No objects have been found\n")
            if old
            else f"#Table1\n{table}",
        )
        fault = self.server.faults.pop(0) if self.server.faults else None
        status, text = fault(reply[1]) if fault else reply
        self.send_response(status)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(survey, monkeypatch):
    photometry = survey[:100].assign(objID=1237648675603808000 + np.arange(100), ra=1.0, dec=2.0)
    photometry.loc[5, "petroMag_r"], photometry.loc[7, "petroR50_u"] = 18.5, np.nan
    spectra = pd.DataFrame({"bestObjID": photometry["objID"], "z": photometry["redshift"]})
    spectra = spectra.assign(
        specObjID=9 * 10**18 - np.arange(100), zWarning=0, zConf=0.99, specClass=2
    )
    spectra["class"] = "GALAXY"
    spectra.loc[0, "zWarning"], spectra.loc[1, "zConf"] = 4, 0.5
    spectra.loc[2, ["class", "specClass"]] = "STAR", 1
    with HTTPServer(("127.0.0.1", 0), SkyServer) as local:
        local.database = sqlite3.connect(":memory:", check_same_thread=False)
        photometry.drop(columns="redshift").to_sql("PhotoObj", local.database)
        spectra.to_sql("SpecObj", local.database)
        local.faults, local.row_limit = [], 500_000
        threading.Thread(target=local.serve_forever, args=(0.01,), daemon=True).start()
        for name, value in {"PAGE_ROWS": 40, "PAUSE": 0, "RETRY_PAUSES": (0, 0)}.items():
            monkeypatch.setattr(skyserver, name, value)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(skyserver, "SERVER", f"http://127.0.0.1:{local.server_port}")
        yield local
        local.shutdown()
        local.database.close()


@pytest.mark.parametrize(
    ("release", "cut", "row_limit"), [(17, {0, 2, 5}, 500), (7, {0, 1, 2, 5}, 25)]
)
def test_fetch_pages_through_the_papers_sample(
    server, cli, survey, tmp_path, release, cut, row_limit
):
    server.row_limit = row_limit
    assert cli("data", "fetch", "-o", tmp_path / "sdss.parquet", "--release", release).code == 0
    table = pd.read_parquet(tmp_path / "sdss.parquet")
    rows = sorted(set(range(100)) - cut, reverse=True)
    assert (table["objID"] - 1237648675603808000).tolist() == rows
    for name in ("redshift", "dered_u", "petroR90_z", "modelMagErr_g"):
        np.testing.assert_allclose(table[name], survey[name][rows], rtol=1e-6)
    assert table["petroR50_u"].isna().sum() == 1


FAULTS = {
    "Skyserver Error": lambda _: (
        200,
        "<html><head>\n<title>Skyserver Error</title>\n</head></html>",
    ),
    "Maximum 60 queries": lambda _: (200, 'error_message\n"ERROR: Maximum 60 queries allowed"\n'),
    "503": lambda _: (503, "Service Unavailable"),
    "an empty reply": lambda _: (200, ""),
    "cut short": lambda table: (200, table[:-4]),
    "Expected 41 columns": lambda table: (200, f"{table}Timeout expired.\n"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_an_error_page_is_never_saved(server, refusal, cli, tmp_path, fault):
    server.faults = [None, *[FAULTS[fault]] * 3]
    assert fault in refusal("data", "fetch", "-o", tmp_path / "sdss.csv")
    assert not list(tmp_path.iterdir())
    server.faults = [None, FAULTS[fault]]  # a passing fault costs only a retry
    assert cli("data", "fetch", "-o", tmp_path / "sdss.csv", "--rows", 50).code == 0
    assert pd.read_csv(tmp_path / "sdss.csv")["objID"].nunique() == 50


def test_a_release_that_is_not_served_is_refused(server, refusal, tmp_path):
    assert "10, 12" in refusal("data", "fetch", "-o", tmp_path / "sdss.csv", "--release", 11)


def test_the_query_uses_columns_of_skyservers_schema():
    used = re.findall(r"\b([ps])\.(\w+)", skyserver.build_query(12, 10, 0))
    for alias, table in {"p": "PhotoObjAll", "s": "SpecObjAll"}.items():
        schema = json.loads((files("astroquery.sdss") / f"data/{table}_dr12.json").read_text())
        assert {name for own, name in used if own == alias} <= {
            c["name"] for c in schema[0]["Rows"]
        }
