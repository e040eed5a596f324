"""The commands that make a catalogue."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from jphotoz import defaults
from jphotoz.cli import options
from jphotoz.cli.display import progress_bar
from jphotoz.errors import InputError
from jphotoz.files import same_path

app = typer.Typer(help="Get a catalogue to work on.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def sample(
    output: options.TableOutput,
    redshifts: Annotated[bool, typer.Option(help="Leave them out to try training without.")] = True,
    spectra: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Put the first half's redshifts here, and none in OUTPUT."
        ),
    ] = None,
) -> None:
    """Write 10,000 real SDSS galaxies with redshifts and 2MASS photometry."""
    from jphotoz.datasets.sample import SAMPLE_CREDIT, load_sample

    galaxies, credit = load_sample(), {"credit": SAMPLE_CREDIT}
    if spectra:
        if same_path(spectra, output):
            raise InputError("The spectra need a file of their own.")
        half = galaxies[: len(galaxies) // 2][["ra", "dec", "redshift"]]
        print(f"Wrote {_write(spectra, 'Writing', [half], None, credit):,} spectra to {spectra}.")
    photometry = galaxies if redshifts and not spectra else galaxies.drop(columns="redshift")
    written = _write(output, "Writing", [photometry], None, credit)
    print(f"Wrote {written:,} galaxies to {output}. Data: {SAMPLE_CREDIT}.")


@app.command()
def simulate(
    output: options.TableOutput,
    rows: Annotated[int, typer.Option(help="How many galaxies.")] = defaults.SIMULATED_ROWS,
    seed: Annotated[int, typer.Option(help="Fixes everything random.")] = 0,
) -> None:
    """Write a simulated survey like SDSS's main sample, with all the paper's columns."""
    from jphotoz.datasets.simulation import simulate_in_parts

    origin = {"origin": f"simulated by jphotoz with seed {seed}"}
    _write(output, "Simulating", simulate_in_parts(rows, seed), rows, origin)
    print(f"Wrote {rows:,} simulated galaxies to {output}.")


@app.command()
def fetch(
    output: options.TableOutput,
    release: Annotated[int, typer.Option(help="The SDSS data release.")] = defaults.SDSS_RELEASE,
    rows: Annotated[int | None, typer.Option(help="Stop after this many galaxies.")] = None,
) -> None:
    """Download the paper's galaxies, with all its columns, from SDSS SkyServer."""
    from jphotoz.datasets.skyserver import CREDIT, fetch_pages

    origin = f"{CREDIT}, data release {release}"
    written = _write(output, "Fetching", fetch_pages(release, rows), rows, {"credit": origin})
    print(f"Wrote {written:,} galaxies to {output}. Data: {origin}.")


def _write(
    output: Path, doing: str, parts: Iterable[Any], total: int | None, metadata: dict[str, str]
) -> int:
    """Write DataFrames or Arrow tables as one file, and return the number of rows."""
    from jphotoz.io.tables import write_tables

    written = 0
    with progress_bar(doing) as progress:

        def tables() -> Iterator[Any]:
            nonlocal written
            for part in parts:
                written += len(part)
                progress(written, total)
                yield part

        write_tables(output, tables(), metadata)
    return written
