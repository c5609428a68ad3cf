"""The keys of the `learn` stage."""

from __future__ import annotations

from typing import ClassVar

from pydantic import field_validator

from normdsl.language.model import Norm, NormSet, refuse_links
from normdsl.learning.options import LearnKeywords
from normdsl.logs.options import LogKeywords
from normdsl.runner.config.base import InputPath, Norms, StageConfig
from normdsl.runner.config.option_keys import with_keys


# The seed is the run's.
@with_keys(LearnKeywords, LogKeywords, without=["seed"])
class LearnConfig(StageConfig):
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

    @field_validator("space", "against")
    @classmethod
    def _need_no_network(cls, norms: Norms | None) -> Norms | None:
        refuse_links(norms or ())
        return norms

    def metric_norms(self, scope: NormSet) -> tuple[Norm, ...]:
        return scope.with_norms([*(self.space or ()), *(self.against or ())]).norms
