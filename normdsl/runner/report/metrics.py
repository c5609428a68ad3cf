"""A stage's metrics in the terminal."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from itertools import accumulate
from typing import TYPE_CHECKING

from normdsl.report.terminal import print_line, print_table

if TYPE_CHECKING:
    from normdsl.runner.config.base import StageConfig
    from normdsl.runner.stage_runs import Cell, StageRuns

MOST_ROWS = 40
# Up to this many cells of a sweep are shown in full. More get a row each, of the first few metrics.
_FEW_CELLS = 3
_FEW_METRICS = 4
# The room for the columns of a table by norm, beside the norms' names.
_WIDTH = 72
_BLANK = "-"


def print_metrics(stage: StageRuns[StageConfig]) -> None:
    """The metrics that every run has, in the order in which the stage lists them."""
    patterns = dict(pattern.partition(".")[::2] for pattern in stage.runs[0].config.METRICS)
    order = {family: place for place, family in enumerate(patterns)}
    everywhere = [name for name in stage.runs[0].metrics if all(name in run.metrics for run in stage.runs)]
    names = sorted(everywhere, key=lambda name: order.get(name.partition(".")[0], len(order)))
    heading = stage.name + (" (medians)" if len(stage.runs) > len(stage.cells) else "")
    cells = stage.cells
    if len(cells) > _FEW_CELLS:
        shown = names[:_FEW_METRICS]
        rows = [(cell.label, *(_median(cell, name) for name in shown)) for cell in cells]
        _print([heading, *shown], rows, "cells")
        return
    subjects: dict[str, list[str]] = {}
    for name in names:
        subjects.setdefault(patterns.get(name.partition(".")[0], "").rstrip("*").lower(), []).append(name)
    rows = [(name, *(_median(cell, name) for cell in cells)) for name in subjects.pop("", ())]
    _print([heading, *(cell.label for cell in cells)], rows, "metrics")
    for subject, dotted in subjects.items():
        for cell in cells:
            _print_by_subject(cell, dotted, subject)


def _print_by_subject(cell: Cell[StageConfig], names: Sequence[str], subject: str) -> None:
    """Metrics such as `rate.NORM`, with a row for each norm. Later columns are left out if they say nothing."""
    columns: dict[str, dict[str, float | str]] = {}
    for name in names:
        family, _, member = name.partition(".")
        columns.setdefault(family, {})[member] = _median(cell, name)
    members = dict.fromkeys(member for column in columns.values() for member in column)

    def is_informative(place: int, family: str) -> bool:
        # The columns `X_min` and `X_max` are shown only if one of them differs from the column `X`.
        if (figure := family.removesuffix("_min").removesuffix("_max")) != family and figure in columns:
            return any(
                columns.get(figure + end, columns[figure]) != columns[figure] for end in ("_min", "_max")
            )
        return place < 3 or not set(columns[family].values()) <= {0, _BLANK}

    informative = [family for place, family in enumerate(columns) if is_informative(place, family)]
    ends = accumulate(max(len(family), 6) + 2 for family in informative)
    shown = [family for family, end in zip(informative, ends, strict=True) if end <= _WIDTH]
    rows = [(member, *(columns[family].get(member, _BLANK) for family in shown)) for member in members]
    _print([cell.label or subject, *shown], rows, f"{subject}s")


def _print(header: Sequence[str], rows: Sequence[Sequence[object]], plural: str) -> None:
    print_line()
    print_table(header, rows[:MOST_ROWS])
    if len(rows) > MOST_ROWS:
        print_line(f"... and {len(rows) - MOST_ROWS:,} more {plural} in the report")


def _median(cell: Cell[StageConfig], name: str) -> float | str:
    """Blank unless every run has a value, as leaving out the others would flatter the result."""
    values = [value for value in cell.metric(name) if value is not None]
    if len(values) < len(cell.runs):
        return _BLANK
    median = statistics.median(values)
    if name.partition(".")[0] in cell.runs[0].config.BELIEFS:
        return round(median, 4)
    return round(median) if 1000 <= abs(median) < 1e12 else median
