"""The file of all verdicts that `check --verdicts` writes."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import polars as pl

from normdsl.audit.breakdown import BINDING
from normdsl.files import replacing
from normdsl.logs.spreadsheets import is_formula
from normdsl.report.export import OutputKind, head

_VERDICT_COLUMNS = ["norm", "agent", "time", "verdict"]


def _are_ours(columns: Iterable[str]) -> bool:
    return [name for name in columns if not name.startswith(BINDING)] == _VERDICT_COLUMNS


def _holds_verdicts(path: Path) -> bool:
    """A file to which someone has added a column is theirs."""
    if path.suffix.lower() == ".csv":
        return _are_ours(head(path).splitlines()[0].decode(errors="replace").split(","))
    with suppress(pl.exceptions.PolarsError), path.open("rb") as file:
        return _are_ours(pl.read_parquet_schema(file))
    return False


VERDICT_FILE = OutputKind(
    (".csv", ".parquet"), _holds_verdicts, "exists already, and is not a table of verdicts"
)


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
