"""A checked scenario: its stages, the cells of its sweep, and the runs that they make."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import NonNegativeInt, PositiveInt

from normdsl.language.model import NormSet
from normdsl.language.syntax import ast
from normdsl.runner.config.base import Config, ConfigContext, StageConfig
from normdsl.runner.config.settings import edited
from normdsl.runner.config.validate import validate
from normdsl.runner.config.values import ValueReader, dotted_name
from normdsl.runner.stage_kind import StageKind, StageKinds


class ScenarioKeys(Config):
    """The keys that stand in a scenario beside its stages."""

    seed: NonNegativeInt = 0
    """With a run's repeat number, this alone decides all that is random in the run."""
    repeat: PositiveInt = 1
    """How many times each cell of the sweep is run."""
    about: str = ""
    """A few sentences for the top of the report."""


@dataclass(frozen=True)
class Stage:
    """A block of a scenario. Its `settings` are still syntax, since sweeps edit them."""

    name: str
    kind: StageKind[Any]
    settings: ast.Expr


@dataclass(frozen=True)
class SweepCell:
    """One value for each swept key. Where there is `one_stage`, the label leaves out its name."""

    choices: tuple[tuple[ast.Dotted, ast.Expr], ...]
    one_stage: bool

    def settings(self, stage: Stage) -> ast.Expr:
        settings = stage.settings
        for key, value in self.choices:
            if key.parts[0].text == stage.name:
                settings = edited(settings, key.parts[1:], value)
        return settings

    @property
    def parameters(self) -> dict[str, bool | int | float | str]:
        """Numbers, switches and names as they are, and any other value as it was written."""
        parameters: dict[str, bool | int | float | str] = {}
        for key, tree in self.choices:
            value = ValueReader(Path()).value(tree)
            if not isinstance(value, int | float):
                value = str(value) if isinstance(value, str) else " ".join(tree.span.text.split())
            parameters[dotted_name(key)] = value
        return parameters

    @property
    def label(self) -> str:
        return ", ".join(
            f"{dotted_name(key).partition('.')[2] if self.one_stage else dotted_name(key)} = "
            + (value.text if isinstance(value, ast.Text) else " ".join(value.span.text.split()))
            for key, value in self.choices
        )


@dataclass(frozen=True)
class PlannedRun:
    """One run. `number` and `repeat` count from 1, and `cell` is an index into the scenario's cells."""

    number: int
    cell: int
    repeat: int
    seed: int


@dataclass(frozen=True)
class Scenario:
    """`folder` is the working folder, against which the sources' names and paths in `--set` are read."""

    title: str
    keys: ScenarioKeys
    norms: NormSet
    stages: Sequence[Stage]
    cells: Sequence[SweepCell]
    expects: Sequence[ast.Expect]
    overrides: Sequence[str]
    inputs: Sequence[Path]
    folder: Path
    kinds: StageKinds
    supplied: Collection[str] | None
    """The names of the factories that were given from Python, or None if the scenario is only being checked."""

    @property
    def size(self) -> int:
        """The number of runs."""
        return len(self.cells) * self.keys.repeat

    def plan(self) -> list[PlannedRun]:
        """Every run, cell by cell. The same repeat has the same seed in every cell (common random numbers)."""
        count = self.keys.repeat
        seeds = [run_seed(self.keys.seed, repeat) for repeat in range(1, count + 1)]
        return [
            PlannedRun(cell * count + repeat, cell, repeat, seed)
            for cell in range(len(self.cells))
            for repeat, seed in enumerate(seeds, 1)
        ]

    def config(
        self, stage: Stage, run: PlannedRun, results: Mapping[str, object], read: set[Path] | None = None
    ) -> StageConfig:
        """A stage's config for one run, given the results of the stages before it.

        `read` gathers the files and folders that the stage is to read.
        """
        settings, reader = self.cells[run.cell].settings(stage), ValueReader(self.folder, results)
        scope = ConfigContext(self.norms, run.seed, set() if read is None else read, self.supplied)
        config: StageConfig | None = validate(stage.kind.config_class(), settings, reader, scope)
        assert config is not None
        return config


def run_seed(seed: int, repeat: int) -> int:
    """Hashed, so that the repeats of neighbouring seeds share no runs. Every library takes 31 bits."""
    return int.from_bytes(hashlib.sha256(f"{seed} {repeat}".encode()).digest()[:4]) >> 1
