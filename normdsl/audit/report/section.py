"""The `check` stage's part of a report."""

from __future__ import annotations

from collections.abc import Iterator

import polars as pl

from normdsl.audit.config import CheckConfig
from normdsl.audit.report.page import compliance
from normdsl.report.blocks import Block, Folded, Table, Text
from normdsl.runner.stage_runs import Run, StageRuns

MOST_CELLS = 12


def report(stage: StageRuns[CheckConfig]) -> Iterator[Block]:
    if len(stage.runs) > 1:
        yield _across_runs(stage)
    if len(stage.runs) > len(stage.cells):
        yield Text("What follows is of the first repeat.")
    if len(stage.cells) == 1:
        yield from _one_run(stage, stage.runs[0])
        return
    for cell in stage.cells[:MOST_CELLS]:
        yield Folded(cell.label, list(_one_run(stage, cell.runs[0])))
    if len(stage.cells) > MOST_CELLS:
        yield Text(f"The other {len(stage.cells) - MOST_CELLS:,} cells are in the run folder's tables.")


def _one_run(stage: StageRuns[CheckConfig], run: Run[CheckConfig]) -> Iterator[Block]:
    tables = {name: run.table(name) for name in run.tables if name != "verdicts"}
    agents, steps = (int(run.metrics[name] or 0) for name in ("agents", "steps"))
    yield Text(run.values["coverage"])
    yield from compliance(tables, stage.norms.known, agents, steps, f"{stage.name}-{run.number}")


def _across_runs(stage: StageRuns[CheckConfig]) -> Table:
    rate = pl.col("rate")
    figures = {"compliance": rate.median(), "violations": pl.col("violated").median()}
    repeated = len(stage.runs) > len(stage.cells)
    if repeated:
        figures |= {"lowest compliance": rate.min(), "highest compliance": rate.max()}
    frame = pl.concat(
        cell.table("norms").group_by(norm="name", cell=pl.lit(cell.label), maintain_order=True).agg(**figures)
        for cell in stage.cells
    ).sort("norm", maintain_order=True)
    formats = {name: ".1%" for name in figures if "compliance" in name}
    caption = "Medians over the repeats." if repeated else ""
    return Table(frame if len(stage.cells) > 1 else frame.drop("cell"), caption, formats)
