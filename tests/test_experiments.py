"""Each experiment script, run as a user would run it."""

import runpy
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

EXPERIMENTS = Path(__file__).parents[1] / "experiments"


@pytest.fixture
def experiment(tmp_path, monkeypatch):
    """Runs a script, and gives a function that reads the tables it wrote."""

    def run(script, *arguments):
        monkeypatch.syspath_prepend(EXPERIMENTS)
        monkeypatch.setattr(sys, "argv", [script, "-o", str(tmp_path), *map(str, arguments)])
        runpy.run_path(str(EXPERIMENTS / f"{script}.py"), run_name="__main__")
        assert list(tmp_path.glob("*.png"))
        return lambda name=script: pd.read_csv(tmp_path / f"{name}.csv", index_col=0)

    return run


def test_published_monk_scores_are_reproduced_exactly(experiment, reference):
    table = experiment("dbnn_published", "--data", reference / "stargal")()
    assert table["dbnn-2002 test"][:5].tolist() == [96.99, 67.13, 94.68, 98.34, 98.25]
    assert table["dbnn-2002 train"][:3].tolist() == [100, 66.27, 96.72]


def test_cfhtlens(experiment, reference):
    table = experiment("dbnn_cfhtlens", "--data", reference / "stargal")()
    assert table["Accuracy"]["dbnn"] >= 98.85
    assert table["Calibration error"]["dbnn"] < 1
    assert table["Accuracy"]["dbnn-2002"] == 98.06


@pytest.mark.skipif(not shutil.which("source-extractor"), reason="SExtractor is not installed")
def test_against_sextractor(experiment):
    table = experiment("dbnn_sextractor", "--seeing", 0.8, "--side", 30)(
        "dbnn_sextractor_simulated"
    )
    assert table["Measured"].iloc[0] == pytest.approx(0.8, rel=0.15)
    assert (table.iloc[0][["CLASS_STAR > 0.5", "dbnn"]] > 97).all()


def test_without_sextractor_the_script_says_how_to_get_it(experiment, monkeypatch, capsys):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(SystemExit, match="2"):
        experiment("dbnn_sextractor")
    assert "apt install source-extractor" in capsys.readouterr().err
