"""The `learn` stage's part of a report."""

from __future__ import annotations

from collections.abc import Iterator

import polars as pl

from normdsl.learning.config import LearnConfig
from normdsl.learning.report.page import findings
from normdsl.report.blocks import Block, Table, Text
from normdsl.runner.stage_runs import StageRuns


def report(stage: StageRuns[LearnConfig]) -> Iterator[Block]:
    if len(stage.runs) > 1:
        yield _across_runs(stage)
        yield Text("What follows is of the first run. The others are in the run folder's tables.")
    first = stage.runs[0]
    tables = {name: first.table(name) for name in first.tables}
    (file,) = first.files.values()
    yield from findings(tables, first.values, file.read_text(encoding="utf-8"))


def _across_runs(stage: StageRuns[LearnConfig]) -> Table:
    frame = pl.concat(
        cell.table("norms")
        .group_by(cell=pl.lit(cell.label), norm="title", maintain_order=True)
        .agg(found=pl.len() / len(cell.runs), kept=pl.col("rate").median())
        for cell in stage.cells
    )
    caption = "The share of the repeats that found each norm, and its median compliance in those."
    return Table(
        frame if len(stage.cells) > 1 else frame.drop("cell"), caption, {"found": ".0%", "kept": ".1%"}
    )
