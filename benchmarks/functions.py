"""Time each Python function's first call and its best, on a small and a large simulated table."""

import argparse
import json
import tempfile
from collections.abc import Callable
from contextlib import chdir

import jax
from commands import COLUMNS
from harness import best_time, print_setting, print_table, run_python

import jphotoz


def measure(rows: int) -> dict[str, str]:
    """The calls share one process, as in a notebook, so a later one may find its code compiled."""
    times = {}

    def timed(name: str, call: Callable[[], object]) -> object:
        result, best, extra = best_time(lambda: jax.block_until_ready(call()), most=2)
        times[name] = f"{best + extra:.2g} / {best:.2g}"
        return result

    table = timed("simulate", lambda: jphotoz.simulate(rows, seed=11)).filter(regex=COLUMNS)
    labelled = table.assign(far=table["redshift"] > 0.1)
    timed("write_tables", lambda: jphotoz.write_tables("in.fits", table))
    timed("read_table", lambda: jphotoz.read_table("in.fits"))
    timed("prepare", lambda: jphotoz.prepare(table))
    model = timed("fit", lambda: jphotoz.fit(table))
    classifier = timed("fit_classifier", lambda: jphotoz.fit_classifier(labelled, "far"))
    timed("update_classifier", lambda: jphotoz.update_classifier(classifier, labelled))
    timed("save", lambda: jphotoz.save(model, "model"))
    timed("load", lambda: jphotoz.load("model"))
    timed("info", lambda: jphotoz.info(model))
    timed("predict", lambda: jphotoz.predict(model, table))
    timed("predict with split_errors", lambda: jphotoz.predict(model, table, split_errors=True))
    timed("predict with a classifier", lambda: jphotoz.predict(classifier, table))
    timed("predict_to_file", lambda: jphotoz.predict_to_file(model, "in.fits", "out.parquet"))
    timed("densities", lambda: jphotoz.densities(model, table))
    columns = {name: table[name].to_numpy() for name in model.inputs.columns}
    z = table["redshift"].to_numpy()
    timed("mean_redshift", lambda: jphotoz.mean_redshift(model, columns))
    timed("log_density", lambda: jphotoz.log_density(model, columns, z))
    slopes = jax.jit(jax.grad(lambda own: jphotoz.log_density(own, columns, z).mean()))
    timed("Its gradient by the weights", lambda: slopes(model))
    timed("redshift_distributions", lambda: jphotoz.redshift_distributions(model, table))
    timed("evaluate", lambda: jphotoz.evaluate(model, table))
    timed("write_report", lambda: jphotoz.write_report(model, table, "report"))
    sets = ["dered-5", "dered-5c"]
    timed("compare", lambda: jphotoz.compare(table, sets, members=2, search=False))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[2000, 200_000])
    parser.add_argument("--json", action="store_true", help="measure one size, in this process")
    options = parser.parse_args()
    if options.json:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            print(json.dumps(measure(options.rows[0])))
        return
    print_setting()
    runs = {rows: run_python(__file__, "--json", "--rows", rows) for rows in options.rows}
    table = [
        {"Function": name, **{f"{rows:,} rows, s": run.result[name] for rows, run in runs.items()}}
        for name in runs[options.rows[0]].result
    ]
    print_table("First call / best call, on simulated galaxies:", table)
    print("Peak MB:", ", ".join(f"{run.peak_mb:.0f}" for run in runs.values()))


if __name__ == "__main__":
    main()
