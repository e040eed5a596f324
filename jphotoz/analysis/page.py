"""One self-contained HTML page of text, tables and pictures. All text is escaped here."""

import base64
from collections.abc import Sequence
from html import escape
from pathlib import Path

from matplotlib.figure import Figure

from jphotoz.analysis.figures import save_figure
from jphotoz.files import atomic_path
from jphotoz.text import Row, table_cells

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #222; max-width: 62rem; margin: 2rem auto;
       padding: 0 1rem; overflow-wrap: anywhere }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #ccc }
.table { overflow-x: auto } img { max-width: 100% }
table { border-collapse: collapse; margin: 1rem 0; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .7rem; text-align: right; border-bottom: 1px solid #e3e3e3;
         white-space: nowrap }
th:first-child, td:first-child { text-align: left }
.warning { background: #fff1d6; border-left: 4px solid #d9731a; padding: .6rem 1rem }
"""


class Page:
    """Collects parts in order. Each picture is also saved as a PNG beside the page."""

    def __init__(self, folder: Path, title: str) -> None:
        self._folder, self._title = folder, escape(title)
        self._parts = [f"<h1>{self._title}</h1>"]

    def heading(self, text: str) -> None:
        self._parts.append(f"<h2>{escape(text)}</h2>")

    def text(self, text: str, warning: bool = False) -> None:
        self._parts.append(f"<p{' class=warning' * warning}>{escape(text)}</p>")

    def table(self, rows: Sequence[Row]) -> None:
        lines = [
            "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in line)
            for tag, line in zip(["th", *["td"] * len(rows)], table_cells(rows), strict=True)
        ]
        self._parts.append(f"<div class=table><table><tr>{'<tr>'.join(lines)}</table></div>")

    def figure(self, name: str, figure: Figure) -> None:
        save_figure(figure, self._folder / f"{name}.png")
        data = base64.b64encode((self._folder / f"{name}.png").read_bytes()).decode()
        alt = escape(figure.get_suptitle())
        self._parts.append(f'<p><img alt="{alt}" src="data:image/png;base64,{data}"></p>')

    def save(self) -> None:
        head = (
            '<!doctype html><html lang="en"><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f"<title>{self._title}</title><style>{_STYLE}</style>"
        )
        with atomic_path(self._folder / "report.html") as partial:
            partial.write_text("\n".join([head, *self._parts, "</html>"]), "utf-8", "replace")
