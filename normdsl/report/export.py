"""Files that a command writes where the user asks, and what they may take the place of."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from normdsl.diagnostics import error, listed
from normdsl.files import check_writable, replacing
from normdsl.logs.spreadsheets import is_formula

_VERDICT_COLUMNS = ["norm", "agent", "time", "verdict"]
# Every report has this in its head, and names the version of normdsl that made it.
_REPORT_POLICY = b"content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">"
_HEAD_BYTES = 1000


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


def _is_report(path: Path) -> bool:
    return _REPORT_POLICY in _head(path) and re.search(rb"normdsl \d", path.read_bytes()) is not None


def _holds_verdicts(path: Path) -> bool:
    """A file to which someone has added a column is theirs."""
    if path.suffix.lower() == ".csv":
        return _head(path).splitlines()[0] == ",".join(_VERDICT_COLUMNS).encode()
    with suppress(pl.exceptions.PolarsError), path.open("rb") as file:
        return list(pl.read_parquet_schema(file)) == _VERDICT_COLUMNS
    return False


@dataclass(frozen=True)
class OutputKind:
    """A kind of output. An existing file is replaced without `--force` only if `is_ours` holds of it."""

    suffixes: Sequence[str]
    is_ours: Callable[[Path], bool]
    refusal: str


REPORT = OutputKind((".html", ".htm"), _is_report, "exists already, and is not a report of normdsl's")
VERDICTS = OutputKind((".csv", ".parquet"), _holds_verdicts, "exists already, and is not a table of verdicts")
# Learnt norms are written in order to be edited, so no such file is still ours.
NORMS = OutputKind((".norm",), lambda path: False, "exists already")


def check_target(target: Path | None, kind: OutputKind, *inputs: str | Path, force: bool) -> None:
    """Refuse a file that cannot be written, or that would replace an input or someone's own file.

    A command asks before it does any work, and again before it writes, as the file may have appeared since.
    """
    if target is None:
        return
    if target.suffix.lower() not in kind.suffixes:
        advice = f"its name must end in one of {listed(kind.suffixes)}"
        raise error(f"cannot tell what to write to `{target}`", help=advice)
    check_writable(target)
    for source in map(Path, inputs):
        if source.exists() and any(
            place.exists() and place.samefile(source) for place in (target, *target.resolve().parents)
        ):
            raise error(
                f"`{target}` would be written over or among the input, `{source}`",
                help="choose another place",
            )
    if force or not target.exists():
        return
    with suppress(OSError):
        if target.stat().st_size == 0 or kind.is_ours(target):
            return
    raise error(f"`{target}` {kind.refusal}", help="choose another name, or replace it with `--force`")


def write_tables(tables: Iterable[pl.DataFrame], target: Path) -> None:
    """As one Parquet file, or one CSV file in which no text can be taken for a spreadsheet's formula.

    Only one table is in memory at a time, and the target is replaced only once all is written.
    """
    text = pl.col(pl.String)
    with replacing(target) as draft:
        parts = []
        for number, table in enumerate(tables):
            parts.append(draft.with_name(f"{number}.arrow"))
            table.write_ipc(parts[-1])
        rows = pl.scan_ipc(parts, glob=False).with_columns(pl.col(pl.Enum).cast(pl.String))
        if target.suffix.lower() == ".parquet":
            rows.sink_parquet(draft)
        else:
            harmless = pl.when(is_formula(text)).then("'" + text).otherwise(text).name.keep()
            rows.with_columns(harmless).sink_csv(draft)
