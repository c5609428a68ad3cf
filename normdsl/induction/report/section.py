"""The report of an `induction` stage: the headline figures, the world over time, and then each cell."""

from __future__ import annotations

import statistics
from collections.abc import Iterator, Sequence
from typing import cast

import polars as pl

from normdsl.induction.config import InductionConfig
from normdsl.induction.report import learning
from normdsl.induction.report.figures import Column
from normdsl.induction.report.setting import enforcement, has_society_keys, setting
from normdsl.induction.report.sweep_figure import across_the_sweep
from normdsl.induction.report.world_figures import MOST_NORMS, MOST_STATES, measured, over_time
from normdsl.language.model import NormSet
from normdsl.report.blocks import Block, Figure, Folded, Fragment, Heading, Stats, Table, Text
from normdsl.runner.stage_runs import Cell, StageRuns
from normdsl.semantics.world_english import world_english

_MOST_CELLS_IN_FULL = 12
_WELFARE = "Welfare is the mean pay per agent and step, less fines."
_SETTLED = "A run has settled once the enforced candidates stay at 0.95 or more, and the others under 0.3."


def report(stage: StageRuns[InductionConfig]) -> Iterator[Block]:
    cells, drawn = stage.cells, stage.cells[:_MOST_CELLS_IN_FULL]
    # Where learners are alone with the norms, what they learn is the whole story.
    faring = stage.norms.world is not None or any(
        cell.config.policies or not learning.has_learners(cell) for cell in cells
    )
    is_society = any(has_society_keys(cell.config) for cell in cells)
    if len(cells) == 1:
        yield Stats(_headline(cells[0], faring))
        yield Text(setting(cells[0].config))
    else:
        rows = [_swept(cell, stage.name) | _headline(cell, faring) for cell in cells]
        settles = any(learning.has_learners(cell) and learning.can_settle(cell.config) for cell in cells)
        captions = [_WELFARE] * faring + [_SETTLED] * settles
        if is_society:
            yield from across_the_sweep(stage)
        yield Table(pl.from_dicts(rows, infer_schema_length=None), " ".join(captions))
    if not _earlier_games(stage):
        yield from _world(stage.norms)
    if faring:
        yield from _over_time(stage)
    columns = [Column(_lines(cell.label), cell) for cell in drawn]
    if is_society and learning.has_learners(cells[0]):
        columns = _beside_earlier_games(stage) or columns
    if learners := [column for column in columns if learning.has_learners(column.cell)]:
        if faring:
            yield Heading("What was learnt")
        yield learning.beliefs(learners)
    if len(cells) == 1:
        yield from _details(cells[0], "")
        return
    for number, cell in enumerate(drawn, 1):
        yield Folded(cell.label, [Text(setting(cell.config)), *_details(cell, f"_{number}")])
    if len(cells) > len(drawn):
        yield Text(f"Only the first {len(drawn)} cells are drawn. The run's tables hold them all.")


def _swept(cell: Cell[InductionConfig], stage: str) -> dict[str, str | float | None]:
    return {
        key.removeprefix(f"{stage}."): str(value).lower() if isinstance(value, bool) else str(value)
        for key, value in cell.parameters.items()
    }


def _mean(cell: Cell[InductionConfig], metric: str) -> float | None:
    values = [value for value in cell.metric(metric) if value is not None]
    return statistics.fmean(values) if values else None


def _headline(cell: Cell[InductionConfig], faring: bool) -> dict[str, str | float | None]:
    mean = " (mean)" if len(cell.runs) > 1 else ""
    fared = {name + mean: _mean(cell, name) for name in ("welfare", "pay", "fines") if faring}
    return {**fared, **(learning.headline(cell) if learning.has_learners(cell) else {})}


def _world(scope: NormSet) -> Iterator[Block]:
    if scope.world is not None:
        yield Heading("The world")
        sentences = world_english(scope.world, scope.vocabulary)
        yield Fragment("induction/report/templates/world.html", {"sentences": sentences})


def _earlier_games(stage: StageRuns[InductionConfig]) -> list[StageRuns[InductionConfig]]:
    games = (one for one in stage.earlier.values() if isinstance(one.cells[0].config, InductionConfig))
    return cast("list[StageRuns[InductionConfig]]", list(games))


def _lines(label: str) -> list[str]:
    return [label] if len(label) < 32 else label.split(", ")


def _beside_earlier_games(stage: StageRuns[InductionConfig]) -> list[Column]:
    """A column for this game and for each earlier one, or none if it is the first or is swept."""
    games = [*_earlier_games(stage), stage]
    if len(games) == 1 or stage.cells[0].parameters:
        return []
    return [Column([game.name], game.cells[0]) for game in games[-_MOST_CELLS_IN_FULL:]]


def _over_time(stage: StageRuns[InductionConfig]) -> Iterator[Block]:
    """The cells of a sweep side by side. With no sweep, the game is drawn beside those of the earlier stages."""
    columns = _beside_earlier_games(stage) or [
        Column([f"{key} = {value}" for key, value in _swept(cell, stage.name).items()], cell)
        for cell in stage.cells[:_MOST_CELLS_IN_FULL]
    ]
    yield Heading("Over time")
    first, *rest = over_time(columns, stage.norms)
    yield Figure("over_time", first, _over_time_caption([column.cell for column in columns], stage.norms))
    for number, figure in enumerate(rest, 2):
        yield Figure(f"over_time_{number}", figure)


def _over_time_caption(cells: Sequence[Cell[InductionConfig]], scope: NormSet) -> str:
    caption = f"{_WELFARE} Where there are fines, a dashed line is the pay before them."
    if any(len(cell.runs) > 1 for cell in cells):
        caption += " Lines are means over the runs, and a state's band spans the middle 80% of them."
    if len(scope.world.states if scope.world else ()) > MOST_STATES:
        caption += f" Only the first {MOST_STATES} states are drawn."
    if len(measured(cells)) > MOST_NORMS:
        caption += f" Only the first {MOST_NORMS} enforced or judged norms are drawn."
    return caption


def _details(cell: Cell[InductionConfig], suffix: str) -> Iterator[Block]:
    if learning.has_learners(cell):
        yield from learning.details(cell, suffix)
    elif cell.config.norms:
        rows = [
            {
                "norm": norm.name,
                "says": norm.title or "",
                "enforced": enforcement(cell.config, norm.name),
                "compliance": _mean(cell, f"compliance.{norm.name}"),
            }
            for norm in cell.config.norms
        ]
        caption = "Compliance is everyone's, over the last fifth of the run."
        yield Table(pl.from_dicts(rows, infer_schema_length=None), caption, {"compliance": ".0%"})
