"""What was learnt from a log."""

from __future__ import annotations

from dataclasses import dataclass

import polars as pl

from normdsl.diagnostics import Diagnostic
from normdsl.display import Displayed
from normdsl.language.model import NormSet
from normdsl.learning.against import IN_DOUBT, NOT_FOLLOWED


@dataclass(frozen=True, repr=False)
class LearnResult(Displayed):
    """What `learn` found. docs/learn.md describes the tables' columns.

    - `text` is the `.norm` file, and `norms` is the same compiled, ready for `check`.
    - `summary` has a row of figures for each norm. `habits` has one for each rule that always applies, of which
      nothing can show that it is a norm.
    - `periods` has each norm's compliance in each period, if periods were asked for. `written` sets each norm of
      `against` beside what was found.
    - `agents` and `steps` give the log's size. The search did not see `held_out_agents` of those agents, and it
      counted so many `candidates`.
    - `too_small` says that the log is too small to learn from, so that finding nothing means little.
    - `notes` are what the command prints after its table. Python does not print them for you.
    """

    text: str
    norms: NormSet
    summary: pl.DataFrame
    habits: pl.DataFrame
    periods: pl.DataFrame
    written: pl.DataFrame
    agents: int
    steps: int
    held_out_agents: int
    candidates: int
    too_small: bool
    notes: tuple[Diagnostic, ...]

    def __repr__(self) -> str:
        shown = self.summary.select("title", "occasions", "rate", "elsewhere", "held_out", "posterior")
        return f"{self.agents:,} agents, {self.steps:,} steps, {self.candidates:,} candidates\n{shown}"

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """The four tables, under the names that they have in JSON and in a run folder."""
        return {
            "norms": self.summary,
            "habits": self.habits,
            "periods": self.periods,
            "written": self.written,
        }

    @property
    def totals(self) -> dict[str, int]:
        """The counts, under their names."""
        return {
            name: getattr(self, name)
            for name in ("agents", "steps", "held_out_agents", "candidates", "too_small")
        }

    @property
    def status(self) -> int:
        """1 if a written norm is not followed; else 3 if one is in doubt or the log is too small; else 0."""
        statuses = set(self.written["status"])
        if NOT_FOLLOWED in statuses:
            return 1
        return 3 if self.too_small or IN_DOUBT in statuses else 0
