"""The keys of the `learn` stage."""

from __future__ import annotations

from typing import ClassVar

from pydantic import Field

from normdsl.language.model import Norm, NormSet
from normdsl.runner.config.base import InputPath, Norms
from normdsl.runner.config.log_keys import LogKeys, Names


class LearnConfig(LogKeys):
    """Finds the norms that a log follows, as `normdsl learn` does. The keys from `agent` on override a `log` block."""

    METRICS: ClassVar[dict[str, str]] = {
        "norms": "The norms that were found. No value if the log is too small to learn from.",
        "habits": "The habits that were found. No value if the log is too small to learn from.",
        "candidates": "The candidates that were counted.",
        "unwritten": "Only with `against`: the found norms that are like no written one.",
        "not_followed": "Only with `against`: the written norms that are not followed.",
        "changed": "Only with periods: the found norms that appeared or faded.",
        "found.NORM": "For a norm in `space` or `against`: 1 if it, or one like it, is among the norms, or else 0.",
        "habit.NORM": "The same for the habits.",
    }
    VALUES: ClassVar[dict[str, str]] = {"file": "The path of the `.norm` file of what was found."}
    TABLES: ClassVar[dict[str, str]] = {
        "norms": "A row for each norm that was found, with its compliance and its support.",
        "habits": "A row for each habit.",
        "periods": "Each norm's compliance in each period.",
        "written": "A row for each norm in `against`, with the found norms that are like it.",
    }

    log: InputPath
    """The log: a file, or an earlier stage's, such as `induction.history`."""
    space: Norms | None = None
    """The candidates. By default they are made from the log's own vocabulary."""
    against: Norms | None = None
    """Written norms to set beside what is found."""
    ignore: Names = ()
    """Columns that no norm should mention."""
    periods: int = Field(1, ge=1, le=24)
    """Also search so many periods of equal length, and say when each norm appeared or faded."""
    split: tuple[str | int, ...] = ()
    """The times at which to cut the log into periods, in place of `periods`."""
    min_compliance: float = Field(0.6, ge=0.5, le=1)
    """The least share of its occasions on which a norm is kept."""
    min_lift: float = Field(0.15, ge=0, le=1)
    """The least that a norm must add to its compliance, all else being equal."""
    most: int = Field(30, ge=1, le=1000)
    """The most norms to keep."""
    held_out: float = Field(0.2, ge=0, le=0.5)
    """The share of agents that the search does not see."""

    def metric_norms(self, scope: NormSet) -> tuple[Norm, ...]:
        return scope.with_norms([*(self.space or ()), *(self.against or ())]).norms
