"""What the commands print: results on standard output, and notes and progress on standard error."""

import json
import logging
import math
import sys
import textwrap
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

_LABEL_WIDTH = 18


class Messages(logging.Handler):
    """Prints to whatever standard error is now, so that a progress bar can make room."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[..., None]]:
    """A callback for the work done and its total (1 by default). Only a terminal gets a bar."""
    if not sys.stderr.isatty():
        yield lambda done, total=1: None
        return
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    columns = (*Progress.get_default_columns()[:-1], TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total=1: bar.update(task, completed=done, total=total)


def show(record: Mapping[str, Any], as_json: bool = False) -> None:
    """Print `record` for a program or for a person."""
    if as_json:
        print(json.dumps(_finite(record)))
        return
    for name, value in record.items():
        if name == "simulated":
            name, value = "data", "SIMULATED" if value else None
        if value not in (None, {}, []):
            label = f"{name:<{_LABEL_WIDTH - 1}} "
            indents: dict[str, Any] = {
                "initial_indent": label,
                "subsequent_indent": " " * _LABEL_WIDTH,
            }
            print(textwrap.fill(_text(value), 100, break_on_hyphens=False, **indents))


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        return "; ".join(f"{key}: {_text(v)}" for key, v in value.items() if v is not None)
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    return f"{value:.5g}" if isinstance(value, float) else str(value)


def _finite(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [*map(_finite, value)]
    return None if isinstance(value, float) and not math.isfinite(value) else value
