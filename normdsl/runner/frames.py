"""Reading a run's tables, and those of its files that were made from frames."""

from __future__ import annotations

from collections.abc import Iterable

import polars as pl

from normdsl.runner.held import HeldFile, RunFile


def is_frame(file: RunFile) -> bool:
    return file.name.endswith((".parquet", ".csv"))


def scan(file: RunFile) -> pl.LazyFrame:
    source = file.content if isinstance(file, HeldFile) else file
    if file.name.endswith(".csv"):
        return pl.scan_csv(source, glob=False, infer_schema_length=None, try_parse_dates=True)
    return pl.scan_parquet(source, glob=False)


def stacked(frames: Iterable[pl.LazyFrame]) -> pl.LazyFrame:
    """One below another. Runs may differ in their columns, and in the columns' types."""
    return pl.concat(frames, how="diagonal_relaxed")
