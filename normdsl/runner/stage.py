"""What a stage is given, and what it gives back.

`normdsl.runs.stages.K` has `run(config, context) -> StageResult`. It may run in another process or on another
machine, so it neither writes files nor prints. For bad input it raises `InputError`, or `Invalid` to point at
one of its keys. Any other exception is recorded as a failed run.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from normdsl.diagnostics import Diagnostic
from normdsl.language.model import NormSet

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class StageContext:
    """The seed (below 2^31) is the same for every stage and sweep cell of one repeat, which pairs them."""

    seed: int
    norms: NormSet
    name: str = ""
    repeat: int = 1
    jobs: int | None = 1
    """How many processes the stage may start, where None is one per core. It is 1 on a worker."""


@dataclass(frozen=True)
class StageResult:
    """Everything is saved, so that a report of a resumed run sees the same as that of a fresh one."""

    metrics: Mapping[str, float | None] = field(default_factory=dict)
    """By dotted name, such as `belief.N1`. None or NaN is "no value", which fails an `expect`."""
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    """Tidy, and without a `run` column, which is added."""
    values: Mapping[str, Any] = field(default_factory=dict)
    """For later stages and for the report: a `Mixture`, or what JSON holds. Tuples come back as lists."""
    notes: Sequence[Diagnostic] = ()
    """Warnings and notes, shown in the terminal and at the top of the stage's part of the report, and saved in
    `results.json`. A note's `detail` is only printed."""
    files: Mapping[str, pl.DataFrame | str] = field(default_factory=dict)
    """By file name: a frame as `history.csv` or `.parquet`, or text. `STAGE.history` is then its path."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The value in effect of each key whose default the stage works out, such as `{"rule": "guidance"}`. It is a
    `Config`, or what JSON holds. `results.json` and the report show it in place of the config's own value."""
