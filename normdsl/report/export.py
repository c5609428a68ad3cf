"""Files that a command writes where the user asks."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from normdsl.diagnostics import error, listed
from normdsl.logs.spreadsheets import is_formula


def check_target(target: Path | None, suffixes: Sequence[str], *inputs: str | Path) -> None:
    """Refuse, before any work is done, a file that cannot be written or that would replace an input."""
    if target is None:
        return
    if target.suffix.lower() not in suffixes:
        raise error(
            f"cannot tell what to write to `{target}`", help=f"its name must end in one of {listed(suffixes)}"
        )
    if not target.parent.is_dir():
        raise error(f"cannot write `{target}`: there is no folder `{target.parent}`")
    for source in map(Path, inputs):
        if source.exists() and any(
            place.exists() and place.samefile(source) for place in (target, *target.resolve().parents)
        ):
            raise error(
                f"`{target}` would be written over or among the input, `{source}`",
                help="choose another place",
            )


def write_tables(tables: Iterable[pl.DataFrame], target: Path) -> None:
    """As one Parquet file, or one CSV file in which no text can be taken for a spreadsheet's formula.

    Only one table is in memory at a time, and the target is replaced only once all is written.
    """
    text = pl.col(pl.String)
    try:
        with TemporaryDirectory(dir=target.parent, prefix=".") as folder:
            parts = []
            for number, table in enumerate(tables):
                parts.append(Path(folder, f"{number}.arrow"))
                table.write_ipc(parts[-1])
            rows = pl.scan_ipc(parts, glob=False).with_columns(pl.col(pl.Enum).cast(pl.String))
            whole = Path(folder, "whole")
            if target.suffix.lower() == ".parquet":
                rows.sink_parquet(whole)
            else:
                rows.with_columns(
                    pl.when(is_formula(text)).then("'" + text).otherwise(text).name.keep()
                ).sink_csv(whole)
            whole.replace(target)
    except OSError as fault:
        raise error(f"cannot write `{target}`: {fault}") from None
