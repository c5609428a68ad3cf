"""What the runner asks of a kind of stage, what a stage is given, and what it gives back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

if TYPE_CHECKING:
    import polars as pl

    from normdsl.diagnostics import Diagnostic
    from normdsl.language.model import NormSet
    from normdsl.report.blocks import Block
    from normdsl.runner.config.base import StageConfig
    from normdsl.runner.stage_runs import StageRuns

C = TypeVar("C", bound="StageConfig")


class StageKind(ABC, Generic[C]):
    """A kind of stage. `normdsl.stages` lists them all.

    Each method imports what it needs when it is called, so that a scenario loads only the engines that it uses,
    and a mistake in its keys is reported before any engine is loaded.
    """

    name: ClassVar[str]
    """The word that opens its block in a scenario."""
    uses_matplotlib: ClassVar[bool] = True
    """Whether its report must be made in the figures' style, which takes a while to import."""
    lists_norms: ClassVar[bool] = False
    """Whether the scenario's report should end with the norms in plain English."""

    @abstractmethod
    def config_class(self) -> type[C]:
        """The model of its keys, which also names its metrics and tables."""

    @abstractmethod
    def run(self, config: C, context: StageContext) -> StageResult:
        """Do one run. That may be in another process or on another machine, so it neither writes nor prints.

        For bad input it raises `InputError`, or `Invalid` to point at one of its keys. Any other exception is
        recorded as a failed run.
        """

    @abstractmethod
    def report(self, runs: StageRuns[C]) -> Iterable[Block]:
        """Its section of the report. The page already shows the `expect`s, failed runs, notes and all metrics."""


StageKinds = Mapping[str, StageKind[Any]]
"""The kinds that a scenario may use, by name."""


@dataclass(frozen=True)
class StageContext:
    """The seed (below 2^31) is the same for every stage and sweep cell of one repeat, which pairs them."""

    seed: int
    norms: NormSet
    name: str = ""
    repeat: int = 1
    jobs: int | None = 1
    """How many processes the stage may start, where None is one per core. It is 1 on a worker."""
    using: Mapping[str, Callable[[], object]] = field(default_factory=dict)
    """The factories in `normdsl.run(using=...)`, by the names that the stage's keys may mention."""


@dataclass(frozen=True)
class StageResult:
    """Everything is saved, so that a report of a resumed run sees the same as that of a fresh one."""

    metrics: Mapping[str, float | None] = field(default_factory=dict)
    """By dotted name, such as `rate.NORM` for a norm. None or NaN is "no value", which fails an `expect`."""
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    """Tidy, and without a `run` column, which is added."""
    values: Mapping[str, object] = field(default_factory=dict)
    """For later stages and for the report: a `Mixture`, or what JSON holds. Tuples come back as lists."""
    notes: Sequence[Diagnostic] = ()
    """Warnings and notes, shown in the terminal and at the top of the stage's part of the report, and saved in
    `results.json`. A note's `detail` is only printed."""
    files: Mapping[str, pl.DataFrame | str] = field(default_factory=dict)
    """By file name: a frame as `history.csv` or `.parquet`, or text. `STAGE.history` is then its path."""
    settings: Mapping[str, object] = field(default_factory=dict)
    """The value in effect of each key whose default the stage works out. It is a `Config`, or what JSON holds.
    `results.json` and the report show it in place of the config's own value."""
