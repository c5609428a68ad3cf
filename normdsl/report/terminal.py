"""Tables and messages in the terminal. Users' text is printed as text, never as markup or control codes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import typer
from rich.cells import cell_len

from normdsl.diagnostics import Diagnostic

_SEVERITY_COLOURS = {"error": "red", "warning": "yellow", "note": "cyan"}
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


@dataclass(frozen=True)
class Coloured:
    text: str
    colour: str | None = None


def print_line(*parts: str | Coloured, bold: bool = False, error: bool = False) -> None:
    """Colour is left out where the output is not a terminal."""
    cells = [part if isinstance(part, Coloured) else Coloured(part) for part in parts]
    line = "".join(
        typer.style(_printable(cell.text), fg=cell.colour, bold=bold or None)
        if cell.colour or bold
        else _printable(cell.text)
        for cell in cells
    )
    typer.echo(line, err=error)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], left: Sequence[int] = (0,)) -> None:
    """Columns are aligned right, except those whose places are in `left`. Nothing is cut or wrapped."""
    table = [[_cell(value) for value in row] for row in (header, *rows)]
    widths = [max(cell_len(cell.text) for cell in column) for column in zip(*table, strict=True)]
    for number, row in enumerate(table):
        parts: list[str | Coloured] = []
        for place, (cell, width) in enumerate(zip(row, widths, strict=True)):
            padding = " " * (width - cell_len(cell.text))
            parts += [cell, padding, "  "] if place in left else [padding, cell, "  "]
        while parts and not (parts[-1].text if isinstance(parts[-1], Coloured) else parts[-1]).strip():
            parts.pop()
        print_line(*parts, bold=number == 0)


def print_diagnostics(diagnostics: Iterable[Diagnostic], error: bool = True) -> None:
    """To standard error, unless they are a command's result."""
    for diagnostic in diagnostics:
        label, _, rest = str(diagnostic).partition(":")
        print_line(Coloured(label, _SEVERITY_COLOURS[diagnostic.severity]), f":{rest}", error=error)


def _printable(text: str) -> str:
    return _CONTROL.sub(lambda control: repr(control[0])[1:-1], text)


def _cell(value: object) -> Coloured:
    if isinstance(value, Coloured):
        return value
    text = f"{value:,}" if type(value) is int else f"{value:.4g}" if isinstance(value, float) else str(value)
    return Coloured("" if value is None else _printable(text.replace("\n", " ")))
