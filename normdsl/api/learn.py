"""`normdsl.learn`: from a log to the norms that it follows."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any

from normdsl.language.loader import load
from normdsl.language.model import NormSet
from normdsl.learning import pipeline
from normdsl.learning.result import LearnResult
from normdsl.learning.settings import LearnOptions
from normdsl.logs.log import Log
from normdsl.report.progress import progress_bar


def learn(
    log: Any,
    *,
    space: NormSet | str | Path | None = None,
    against: NormSet | str | Path | None = None,
    ignore: str | Sequence[str] = (),
    periods: int = LearnOptions.periods,
    split: str | int | date | Sequence[str | int | date] = (),
    min_compliance: float = LearnOptions.min_compliance,
    min_lift: float = LearnOptions.min_lift,
    most: int = LearnOptions.most,
    held_out: float = LearnOptions.held_out,
    seed: int = LearnOptions.seed,
    progress: bool = False,
) -> LearnResult:
    """Find the norms that a log follows. The log is what `read_log` gives, or a path or a frame.

    The keywords are the flags of `normdsl learn`. The result's `text` is a `.norm` file, its `norms` are ready
    for `check`, and its `summary` has a row of figures for each.
    """
    settings = LearnOptions(min_compliance, min_lift, most, held_out, periods, seed)
    with progress_bar(progress, "learning") as advance:
        return pipeline.learn(
            log if isinstance(log, Log) else Log(log, {}),
            settings,
            space=load(space) if isinstance(space, str | Path) else space,
            against=load(against) if isinstance(against, str | Path) else against,
            split=[split] if isinstance(split, str | int | date) else split,
            ignore=[ignore] if isinstance(ignore, str) else ignore,
            progress=advance,
        )
