"""The commands that make a catalogue."""

import typer

from jphotoz.cli import options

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
