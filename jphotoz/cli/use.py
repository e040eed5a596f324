"""The commands that use a saved model."""

from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import jphotoz
from jphotoz.cli import options
from jphotoz.cli.display import progress_bar, show
from jphotoz.files import check_output


def predict(
    model: options.ModelArgument,
    catalogs: Annotated[list[Path], Argument(metavar="CATALOG...", help="One or more files.")],
    output: options.TableOutput,
    keep: Annotated[
        list[str] | None, Option(metavar="COLS", help="Columns to copy, besides the identifiers.")
    ] = None,
    rename: options.Rename = None,
    ignore_units: options.IgnoreUnits = False,
) -> None:
    """Write a result and a flag for every row."""
    check_output(output, [model, *catalogs])
    loaded = jphotoz.load(model)
    with progress_bar("Predicting") as progress:
        rows = jphotoz.predict_to_file(
            loaded,
            catalogs,
            output,
            keep=",".join(keep or ()),
            rename=options.renames(rename),
            ignore_units=ignore_units,
            progress=progress,
        )
    print(f"Wrote {rows:,} rows to {output}")


def evaluate(
    model: options.ModelArgument,
    catalog: options.CatalogArgument,
    json: options.Json = False,
    redshift: options.Redshift = None,
    weights: options.Weights = None,
    rename: options.Rename = None,
    ignore_units: options.IgnoreUnits = False,
) -> None:
    """Score a model on a catalogue whose answers are known."""
    loaded = jphotoz.load(model)
    with progress_bar("Scoring"):
        scores = jphotoz.evaluate(
            loaded,
            catalog,
            redshift=redshift,
            weights=weights,
            rename=options.renames(rename),
            ignore_units=ignore_units,
        )
    show(scores, json)


def info(model: options.ModelArgument, json: options.Json = False) -> None:
    """Describe a saved model: its inputs, settings and training."""
    record = jphotoz.info(jphotoz.load(model))
    if not json:
        record |= record.pop("training")
        record["validation"] = record.pop("scores")
        record["stop reasons"] = Counter(member["stop"] for member in record.pop("members", ()))
    show(record, json)
