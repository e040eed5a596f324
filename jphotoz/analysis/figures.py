"""What all of jphotoz's figures share."""

from matplotlib.figure import Figure

from jphotoz.files import PathLike, atomic_path

BLUE, ORANGE, GREY = "#1f66a8", "#d9731a", "#555555"
DPI = 130


def new_figure(title: str, width: float = 6.0, height: float = 4.5) -> Figure:
    """A figure that needs no screen and touches no global state."""
    figure = Figure(figsize=(width, height), layout="constrained")
    figure.suptitle(title, parse_math=False, fontsize=11)
    return figure


def literal(text: str) -> str:
    """A user's `text`, safe from being typeset as mathematics."""
    return text.replace("$", r"\$")


def save_figure(figure: Figure, path: PathLike) -> None:
    with atomic_path(path) as partial:
        figure.savefig(partial, dpi=DPI, format="png", metadata={"Software": None})
