"""Run jphotoz's densities beside PZFlow, FlexZBoost, GPz and LightGBM on a train and test pair."""

import argparse
from pathlib import Path

from density_peers import CONTENDERS
from harness import print_setting, print_table, run_python

FORMATS = {"cde_loss": ".2f", "sigma_mad": ".5f", "rms": ".5f", "pit_ks": ".3f", "train_s": ".1f",
           "compile_s": ".1f", "rate": ",.0f"}  # fmt: skip
RATIOS = {
    "Training, FlexZBoost over the default": ("train_s", "FlexZBoost", "jphotoz mixture"),
    "Training, PZFlow over the fast setting": ("train_s", "PZFlow", "jphotoz mixture, fast"),
    "Densities per second, the default over GPz": ("rate", "jphotoz mixture", "GPz"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for part in ("train", "test"):
        parser.add_argument(part, type=Path, help="Parquet: mag_BAND, mag_err_BAND and redshift")
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=[*CONTENDERS])
    options = parser.parse_args()
    print_setting("pzflow", "pz-rail-flexzboost", "pz-rail-gpz-v1", "lightgbm")
    script = Path(__file__).with_name("density_peers.py")
    runs = {name: run_python(script, name, options.train, options.test) for name in options.only}
    rows = [
        {
            "Method": name,
            **{
                key: f"{run.result[key]:{form}}"
                for key, form in FORMATS.items()
                if key in run.result
            },
            "Peak MB": f"{run.peak_mb:.0f}",
        }
        for name, run in runs.items()
    ]
    print_table(
        f"{options.test.name}; train_s includes importing and compile_s; rate is rows/s:", rows
    )
    for title, (key, above, below) in RATIOS.items():
        if above in runs and below in runs:
            print(f"{title}: {runs[above].result[key] / runs[below].result[key]:.1f}x")


if __name__ == "__main__":
    main()
