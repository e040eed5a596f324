"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from jphotoz.errors import InputError

CatalogArgument = Annotated[
    Path, Argument(metavar="CATALOG", help="A text, Parquet, FITS, HDF5, ECSV or VOTable file.")
]
ModelArgument = Annotated[Path, Argument(metavar="MODEL", help="A saved model.")]
ModelOutput = Annotated[Path, Option("--output", "-o", metavar="MODEL", help="Where to save it.")]
TableOutput = Annotated[
    Path, Option("--output", "-o", metavar="FILE", help="Its extension sets the format.")
]
Inputs = Annotated[
    str | None,
    Option(
        metavar="SPEC",
        help="A preset such as dered-19, or columns and arithmetic such as 'r, g-r, log10(r50)'. "
        "By default, the photometry found.",
    ),
]
Redshift = Annotated[
    str | None, Option(metavar="COL", help="The spectroscopic redshift, if it is not found.")
]
Weights = Annotated[str | None, Option(metavar="COL", help="A column of row weights.")]
MinRedshift = Annotated[float, Option(help="Drop rows below it as stars.")]
TargetSample = Annotated[
    Path | None, Option(metavar="FILE", help="Reweight the rows to this catalogue's photometry.")
]
Seed = Annotated[int, Option(help="Fixes everything random.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Rename = Annotated[
    list[str] | None,
    Option(metavar="OLD=NEW", help="Read column OLD as NEW. Repeat it, or separate with commas."),
]
IgnoreUnits = Annotated[
    bool,
    Option(
        "--ignore-units", help="Go on even if a column cannot be what the model was trained on."
    ),
]
PsfFwhm = Annotated[
    float | None,
    Option(
        metavar="PIXELS", help="For the sextractor inputs. By default it is measured from stars."
    ),
]
Label = Annotated[str | None, Option(metavar="COL", help="The column of true classes.")]


def renames(options: list[str] | None) -> dict[str, str]:
    """The pairs in `--rename` options."""
    pairs = {}
    for pair in ",".join(options).split(",") if options else ():
        old, _, new = (part.strip() for part in pair.partition("="))
        if not (old and new):
            raise InputError(f"--rename takes OLD=NEW, not '{pair}'.")
        pairs[old] = new
    return pairs
