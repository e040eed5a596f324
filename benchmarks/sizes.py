"""Time `lm` on many simulated rows and on many simulated bands, with and without its short cuts."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from commands import COLUMNS
from harness import print_setting, print_table

import jphotoz
from jphotoz.datasets import template_fluxes

TEST_ROWS = 100_000
NEVER = 10**9
CENTRES = 3800 + 100 * np.arange(56)  # in Å, spaced like the narrow bands of J-PAS
HALF_WIDTH = 70


def narrow_band_survey(rows: int, seed: int) -> pd.DataFrame:
    """Blends of kcorrect's templates through top-hat filters, with sky noise and a 2% floor."""
    random, grid = np.random.default_rng(seed), np.linspace(0, 1.5, 751)
    with tempfile.TemporaryDirectory() as folder:
        curves = [str(Path(folder, f"{centre}.txt")) for centre in CENTRES]
        for path, centre in zip(curves, CENTRES, strict=True):
            edges = centre + HALF_WIDTH * np.array([-1.05, -1, 0, 1, 1.05])
            np.savetxt(path, np.c_[edges, [0, 1, 1, 1, 0]])
        templates = template_fluxes(grid, curves)
    step = np.searchsorted(grid[:-1], 0.01 + random.gamma(4, 0.09, rows))
    blend = random.dirichlet([0.3, 0.1, 0.5, 1, 0.5], rows)
    flux = np.einsum("rbt,rt->br", templates[step], blend)
    brightness = np.clip(21 + 2 * np.log(grid[step] / 0.35) + random.normal(0, 0.7, rows), 17, 22.3)
    flux *= 10 ** (-0.4 * (brightness - 22.5)) / flux[25:35].mean(axis=0)
    error = np.hypot(0.15, 0.02 * flux)
    flux = np.maximum(random.normal(flux, error), 0.01)
    columns = {"redshift": grid[step], "simulated": True}
    for centre, own, own_error in zip(CENTRES, flux, error, strict=True):
        columns[f"mag_J{centre // 10:04d}"] = 22.5 - 2.5 * np.log10(own)
        columns[f"mag_err_J{centre // 10:04d}"] = 1.086 * own_error / own
    return pd.DataFrame(columns)


def measure(train: pd.DataFrame, test: pd.DataFrame, method: str, **settings: int) -> dict:
    """One epoch compiles the kernels first, so that the time is of training alone."""
    jphotoz.fit(train, method, **settings, epochs=1)
    start = time.perf_counter()
    model = jphotoz.fit(train, method, **settings)
    seconds = time.perf_counter() - start
    scatter = jphotoz.evaluate(model, test)["sigma_mad"]
    return {"Training, s": f"{seconds:.1f}", "σ_MAD": f"{scatter:.5f}"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="*", default=[300_000, 1_000_000])
    parser.add_argument("--seed", type=int, default=21)
    options = parser.parse_args()
    print_setting()
    survey = narrow_band_survey(13_000, options.seed)
    contenders = {
        "`lm`": ("lm", {}),
        "`lm` with exact steps": ("lm", {"most_exact_inputs": NEVER}),
        "`mixture`": ("mixture", {}),
    }
    table = [
        {"Method": name, **measure(survey[:3000], survey[3000:], method, **settings)}
        for name, (method, settings) in contenders.items()
    ]
    print_table(f"3,000 simulated galaxies in {len(CENTRES)} bands:", table)

    contenders["`lm` with no warm-up"] = "lm", {"warm_up_rows": NEVER}
    del contenders["`lm` with exact steps"]
    for rows in options.rows:
        survey = jphotoz.simulate(rows + TEST_ROWS, options.seed).filter(regex=COLUMNS)
        table = [
            {"Method": name, **measure(survey[:rows], survey[rows:], method, **settings)}
            for name, (method, settings) in contenders.items()
        ]
        print_table(f"{rows:,} simulated galaxies in five bands:", table)


if __name__ == "__main__":
    main()
