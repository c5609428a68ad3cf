"""`normdsl.learn`: from a log to the norms that it follows."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any

from normdsl.learning.result import LearnResult
from normdsl.learning.settings import Settings
from normdsl.logs.log import Log
from normdsl.report.progress import progress_bar
from normdsl.runs.learn import learning
from normdsl.semantics.loader import load
from normdsl.semantics.model import NormSet


def learn(
    log: Any,
    *,
    space: NormSet | str | Path | None = None,
    against: NormSet | str | Path | None = None,
    ignore: str | Sequence[str] = (),
    periods: int = Settings.periods,
    split: str | int | date | Sequence[str | int | date] = (),
    min_compliance: float = Settings.min_compliance,
    min_lift: float = Settings.min_lift,
    most: int = Settings.most,
    held_out: float = Settings.held_out,
    seed: int = Settings.seed,
    progress: bool = False,
) -> LearnResult:
    """Find the norms that a log follows. The log is what `read_log` gives, or a path or a frame.

    The keywords are the flags of `normdsl learn`. The result's `text` is a `.norm` file, its `norms` are ready
    for `check`, and its `summary` has a row of figures for each.
    """
    settings = Settings(min_compliance, min_lift, most, held_out, periods, seed)
    with progress_bar(progress, "learning") as advance:
        return learning.learn(
            log if isinstance(log, Log) else Log(log, {}),
            settings,
            space=load(space) if isinstance(space, str | Path) else space,
            against=load(against) if isinstance(against, str | Path) else against,
            split=[split] if isinstance(split, str | int | date) else split,
            ignore=[ignore] if isinstance(ignore, str) else ignore,
            progress=advance,
        )
