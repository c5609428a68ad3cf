"""The finished runs of one stage, as its report sees them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

import polars as pl

from normdsl.diagnostics import Diagnostic, counted
from normdsl.language.model import NormSet
from normdsl.runner.config.base import StageConfig
from normdsl.runner.frames import scan, stacked
from normdsl.runner.held import RunFile

C = TypeVar("C", bound=StageConfig)

Parameter = bool | int | float | str
"""The value of a swept key, as tables and `results.json` show it."""

_CELLS_NAMED = 3


@dataclass(frozen=True)
class Run(Generic[C]):
    """One repeat of one cell. `number` counts from 1 over the whole sweep, and is the tables' `run`."""

    number: int
    repeat: int
    seed: int
    config: C
    metrics: Mapping[str, float | None]
    values: Mapping[str, Any]
    notes: Sequence[Diagnostic]
    tables: Mapping[str, RunFile]
    files: Mapping[str, RunFile]
    settings: Mapping[str, object]
    """Each key that has a value in effect, defaults and drawn samples included, as JSON holds it."""

    def table(self, name: str) -> pl.DataFrame:
        return scan(self.tables[name]).collect()


@dataclass(frozen=True)
class Cell(Generic[C]):
    """The repeats of one combination of swept values. `parameters` has them by `STAGE.KEY`."""

    parameters: Mapping[str, Parameter]
    label: str
    """The swept values as `KEY = VALUE, ...`; empty where nothing is swept."""
    runs: Sequence[Run[C]]

    @property
    def config(self) -> C:
        """That of the first run. Others differ only by samples and by earlier stages' results."""
        return self.runs[0].config

    def metric(self, name: str) -> list[float | None]:
        return [run.metrics.get(name) for run in self.runs]

    def table(self, name: str) -> pl.DataFrame:
        return _stacked(self.runs, name)


@dataclass(frozen=True)
class StageRuns(Generic[C]):
    """There is at least one cell, and each has at least one run. Failed runs are left out."""

    name: str
    norms: NormSet
    cells: Sequence[Cell[C]]
    earlier: Mapping[str, StageRuns[StageConfig]] = field(default_factory=dict)
    """The stages before this one, by name."""

    @property
    def runs(self) -> list[Run[C]]:
        return [run for cell in self.cells for run in cell.runs]

    @property
    def notes(self) -> list[Diagnostic]:
        """Each once. One that holds in only some cells of a sweep says in which."""
        cells: dict[Diagnostic, dict[int, str]] = {}
        details: dict[Diagnostic, str] = {}
        for place, cell in enumerate(self.cells):
            for note in (note for run in cell.runs for note in run.notes):
                plain = replace(note, detail=None)
                cells.setdefault(plain, {})[place] = cell.label
                if note.detail:
                    details.setdefault(plain, note.detail)
        return [
            replace(note, message=note.message + self._where(list(labels.values())), detail=details.get(note))
            for note, labels in cells.items()
        ]

    def _where(self, labels: list[str]) -> str:
        if len(labels) == len(self.cells):
            return ""
        unnamed = len(labels) - _CELLS_NAMED
        more = f"; and in {counted(unnamed, 'more cell')}" if unnamed > 0 else ""
        return f" (where {'; '.join(labels[:_CELLS_NAMED])}{more})"

    def table(self, name: str) -> pl.DataFrame:
        return _stacked(self.runs, name)


def _stacked(runs: Sequence[Run[C]], name: str) -> pl.DataFrame:
    """The table of each run that has it, told apart by the `run` column."""
    tables = [scan(run.tables[name]) for run in runs if name in run.tables]
    return stacked(tables).collect() if tables else pl.DataFrame()
