"""The commands that use a saved model."""

from collections import Counter
from functools import partial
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
    psf_fwhm: options.PsfFwhm = None,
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
            psf_fwhm=psf_fwhm,
            progress=progress,
        )
    print(f"Wrote {rows:,} rows to {output}")


def evaluate(
    model: options.ModelArgument,
    catalog: options.CatalogArgument,
    json: options.Json = False,
    report: Annotated[
        Path | None,
        Option(metavar="DIR", help="Write a page of plots and tables into this folder."),
    ] = None,
    redshift: options.Redshift = None,
    label: options.Label = None,
    magnitude: Annotated[
        str | None, Option(metavar="COL", help="The magnitude to bin by, if not r or i.")
    ] = None,
    weights: options.Weights = None,
    rename: options.Rename = None,
    ignore_units: options.IgnoreUnits = False,
    psf_fwhm: options.PsfFwhm = None,
) -> None:
    """Score a model on a catalogue whose answers are known."""
    loaded = jphotoz.load(model)
    with progress_bar("Scoring"):
        score = partial(jphotoz.write_report, folder=report) if report else jphotoz.evaluate
        scores = score(
            loaded,
            catalog,
            redshift=redshift,
            label=label,
            magnitude=magnitude,
            weights=weights,
            rename=options.renames(rename),
            ignore_units=ignore_units,
            psf_fwhm=psf_fwhm,
        )
    show(scores, json)


def info(model: options.ModelArgument, json: options.Json = False) -> None:
    """Describe a saved model: its inputs, settings and training."""
    record = jphotoz.info(jphotoz.load(model))
    if not json:
        record |= record.pop("training")
        record[f"{record.pop('scored_on')} scores"] = record.pop("scores")
        record["stop reasons"] = Counter(member["stop"] for member in record.pop("members", ()))
    show(record, json)
