"""The commands that make a model."""

from pathlib import Path
from typing import Annotated

from typer import Option

import jphotoz
from jphotoz.cli import options
from jphotoz.cli.display import progress_bar, show
from jphotoz.files import check_output


def demo(
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="The folder for the pictures.")
    ] = Path("jphotoz-demo"),
) -> None:
    """Train and test on 10,000 real SDSS galaxies, and draw the results."""
    with progress_bar("Training") as progress:
        from jphotoz.analysis.demo import run_demo

        scores, files = run_demo(output, progress)
    print("Scores on held-out galaxies:")
    show(scores)
    print("Wrote", *files, sep="\n  ")


def train(
    catalog: options.CatalogArgument,
    output: options.ModelOutput,
    method: Annotated[str, Option(metavar="lm", help="How to train.")] = "lm",
    inputs: options.Inputs = None,
    redshift: options.Redshift = None,
    weights: options.Weights = None,
    hidden: Annotated[
        str | None, Option(metavar="12,8", help="Hidden layer sizes.  [default: 12,12,12]")
    ] = None,
    members: Annotated[int | None, Option(help="How many networks.  [default: 12]")] = None,
    select: Annotated[
        str,
        Option(
            metavar="mean|train|validation",
            help="Average the members, or keep the one with the lowest error of that name.",
        ),
    ] = "mean",
    loss: Annotated[str, Option(metavar="robust|squared", help="What to minimise.")] = "robust",
    epochs: Annotated[int | None, Option(help="The most epochs.  [default: 200]")] = None,
    seed: options.Seed = 0,
    pca: Annotated[int | None, Option(help="Reduce the inputs to this many components.")] = None,
    min_redshift: Annotated[float, Option(help="Drop rows below it as stars.")] = 0.002,
    rename: options.Rename = None,
) -> None:
    """Learn redshifts from a catalogue with spectra."""
    check_output(output, [catalog])
    with progress_bar("Training") as progress:
        model = jphotoz.fit(
            catalog,
            method,
            inputs=inputs,
            redshift=redshift,
            weights=weights,
            hidden=hidden,
            members=members,
            select=select,
            loss=loss,
            epochs=epochs,
            seed=seed,
            pca=pca,
            min_redshift=min_redshift,
            rename=options.renames(rename),
            progress=progress,
        )
    _save(model, output)


def _save(model: "jphotoz.Model", output: Path) -> None:
    jphotoz.save(model, output)
    print(f"Trained on {model.training['rows']:,} rows. Scores on validation rows:")
    show({**model.training["scores"], "simulated": model.training["simulated"]})
    print(f"Saved {output}")
