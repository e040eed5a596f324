"""The commands that make a catalogue."""

from collections.abc import Iterator
from typing import Annotated

import typer

from jphotoz.cli import options
from jphotoz.cli.display import progress_bar

app = typer.Typer(help="Get a catalogue to work on.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def sample(output: options.TableOutput) -> None:
    """Write 10,000 real SDSS galaxies with redshifts and 2MASS photometry."""
    import pyarrow as pa

    from jphotoz.catalog.tables import write_tables
    from jphotoz.datasets.sample import CREDIT, load_sample

    table = pa.Table.from_pandas(load_sample(), preserve_index=False)
    write_tables(output, [table], {"credit": CREDIT})
    print(f"Wrote {len(table):,} galaxies to {output}. Data: {CREDIT}.")


@app.command()
def simulate(
    output: options.TableOutput,
    rows: Annotated[int, typer.Option(help="How many galaxies.")] = 159_346,
    seed: options.Seed = 0,
) -> None:
    """Write a simulated survey like SDSS's main sample, with all the paper's columns."""
    import pyarrow as pa

    from jphotoz.catalog.tables import write_tables
    from jphotoz.datasets.simulation import simulate_in_parts

    with progress_bar("Simulating") as progress:

        def tables() -> Iterator[pa.Table]:
            for part in simulate_in_parts(rows, seed):
                progress(part["objID"].iloc[-1], rows)
                yield pa.Table.from_pandas(part, preserve_index=False)

        write_tables(output, tables(), {"origin": f"simulated by jphotoz with seed {seed}"})
    print(f"Wrote {rows:,} simulated galaxies to {output}.")
