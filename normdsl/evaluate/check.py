"""Checking a log against norms."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from normdsl.diagnostics import Diagnostic, error, listed, suggest
from normdsl.evaluate import breakdown
from normdsl.evaluate.audit import Audit, Audits, Part, each_part
from normdsl.evaluate.batch import Horizon
from normdsl.evaluate.counts import Counts, count_verdicts
from normdsl.evaluate.doubts import Doubts, Seen
from normdsl.logs.log import Log
from normdsl.semantics.model import Norm, NormSet, Verdict

if TYPE_CHECKING:
    from normdsl.evaluate.explain import Explanation

Time = str | int | date

_COUNTED = [*map(str, Verdict)]
_SUMMARY = {
    "name": pl.String,
    **dict.fromkeys(_COUNTED, pl.Int64),
    "rate": pl.Float64,
    **dict.fromkeys(["applicable_agents", "violating_agents", "tie_dependent"], pl.Int64),
    "target": pl.Float64,
    "target_met": pl.Boolean,
}


def check(
    norms: NormSet,
    log: Log,
    *,
    open: bool = False,
    since: Time | None = None,
    before: Time | None = None,
    start: Time | None = None,
    by: str | Sequence[str] = (),
) -> CheckResult:
    """Judge every step of a log by every norm.

    With `open`, histories may go on after the log ends. Only occasions from `since` and before `before` are
    reported, though the whole log is in view. `start` is where the extract begins: what came earlier is unknown.
    `by` names the columns that `CheckResult.by` will be asked for.
    """
    audits = prepare(norms, log, open=open, since=since, before=before, start=start, by=by)
    parts = each_part(norms, audits, count_verdicts)
    return CheckResult(norms, audits, {name: sum(counts, Counts()) for name, counts in parts.items()})


def prepare(
    norms: NormSet,
    log: Log,
    *,
    open: bool = False,
    since: Time | None = None,
    before: Time | None = None,
    start: Time | None = None,
    by: str | Sequence[str] = (),
) -> Audits:
    """The log grouped in each way that the norms ask for."""
    if not norms.norms:
        advice = f"choose among the imported ones with `--space`: {listed(norms.spaces or norms.known)}"
        raise error("there are no norms to check", norms.sources[-1].name, advice if norms.known else None)
    columns = [column for column in ([by] if isinstance(by, str) else by) if column not in ("role", "agent")]
    groupings = {}
    for per in dict.fromkeys(norm.per for norm in norms):
        own = norms.with_norms(norm for norm in norms if norm.per == per)
        groupings[per] = log.histories(own, per=per, columns=columns)
    first, stop, extracted = (None if time is None else log.instant(time) for time in (since, before, start))
    if first is not None and stop is not None and first >= stop:
        raise error(f"the reporting period is empty: {since} is not before {before}")
    horizon = Horizon(open=open, start=extracted)
    return {per: Audit(histories, horizon, first, stop) for per, histories in groupings.items()}


class Findings:
    """The counts for each norm, and what they come to."""

    def __init__(
        self,
        norms: NormSet,
        counts: dict[str, Counts],
        seen: Seen,
        agents: int,
        steps: int,
        notes: Sequence[Diagnostic],
    ) -> None:
        doubts = Doubts(norms, counts, seen)
        self.norms = norms
        self.counts = counts
        self.seen = seen
        self.agents = agents
        self.steps = steps
        self.misspelt = doubts.misspelt
        self.notes = (*dict.fromkeys(notes), *doubts.notes)

    def rows(self) -> list[dict[str, Any]]:
        """The summary, as plain values."""
        rows = []
        for norm in self.norms:
            counts = self.counts[norm.name]
            known = vars(counts) | {"name": norm.name, "rate": counts.rate}
            known |= {"target": norm.target and norm.target.share, "target_met": counts.target_met(norm)}
            rows.append({column: known[column] for column in _SUMMARY})
        return rows

    @cached_property
    def summary(self) -> pl.DataFrame:
        """A row for each norm."""
        return pl.DataFrame(self.rows(), schema=_SUMMARY)

    @property
    def status(self) -> int:
        """1 for a violation or a missed target; else 3 if a norm's result cannot be trusted; else 0."""
        if any(self.counts[norm.name].fails(norm) for norm in self.norms):
            return 1
        return (
            3 if self.misspelt or any(counts.mostly_lacking_values for counts in self.counts.values()) else 0
        )

    def __repr__(self) -> str:
        return f"{self.agents:,} agents, {self.steps:,} steps\n{self.summary}"


class CheckResult(Findings):
    """Findings with their log at hand. Tables of verdicts are worked out when they are asked for."""

    def __init__(self, norms: NormSet, audits: Audits, counts: dict[str, Counts]) -> None:
        self.audits = audits
        self.histories = (audits.get(None) or next(iter(audits.values()))).histories
        logs = [audit.histories for audit in audits.values()]
        notes = [note for histories in logs for note in histories.notes]
        seen = sum(map(Seen.of, logs), Seen())
        super().__init__(norms, counts, seen, len(self.histories.agents), len(self.histories), notes)

    @cached_property
    def verdicts(self) -> pl.DataFrame:
        """A row for each verdict: `norm, agent, time, verdict`."""
        return breakdown.verdict_table(self.norms.norms, self.audits)

    def by(self, column: str) -> pl.DataFrame:
        """Counts, rates and 95% intervals by `"role"`, by `"agent"`, or by a column that `check` was given."""
        if column not in ("role", "agent", *self.histories.columns):
            raise error(f"the column `{column}` was not read", help=f"pass `by=[{column!r}]` to `check`")
        grouping = (
            breakdown.agent_of
            if column == "agent"
            else breakdown.label_of(None if column == "role" else column)
        )
        return breakdown.grouped(self.norms.norms, self.audits, "group", grouping)

    def over_time(self) -> pl.DataFrame:
        """The same by period, of a length that suits the log."""
        return breakdown.grouped(self.norms.norms, self.audits, "period", breakdown.period_of(self.histories))

    def explain(self, norm: str, agent: str) -> Explanation:
        """One agent's steps, and the reason for each of a norm's verdicts."""
        return explain_agent(self.norms.select(norm), self.audits, agent)

    def samples(self, norm: str, count: int = 3) -> list[Explanation]:
        """The steps around the first violation of some agents, spread over those who violate the norm."""
        from normdsl.evaluate.explain import explain_history

        chosen, violators = self.norms[norm], self._violators[norm]
        places = np.linspace(0, len(violators) - 1, min(count, len(violators))).astype(np.int64)
        audit = self.audits[chosen.per]
        return [
            explain_history(chosen, self.norms.vocabulary, audit, int(violators[place]), True)
            for place in places
        ]

    @cached_property
    def _violators(self) -> dict[str, np.ndarray]:
        def violators(norm: Norm, part: Part) -> np.ndarray:
            judgement = part.judge(norm)
            return part.first + np.flatnonzero(
                part.segments(judgement).counts(judgement.verdicts[Verdict.VIOLATED])
            )

        return {
            name: np.concatenate(parts)
            for name, parts in each_part(self.norms, self.audits, violators).items()
        }


def explain(norms: NormSet, log: Log, norm: str, agent: str, **options: Any) -> Explanation:
    """One agent's steps, and the reason for each of a norm's verdicts. The options are those of `check`."""
    chosen = norms.with_norms([norms[norm]])
    return explain_agent(chosen, prepare(chosen, log, **options), agent)


def explain_agent(norms: NormSet, audits: Audits, agent: str) -> Explanation:
    from normdsl.evaluate.explain import explain_history

    norm = norms.norms[0]
    agents = audits[norm.per].histories.agents.cast(pl.String)
    history = agents.index_of(str(agent))
    if history is None:
        some = agents.head(5000).to_list()
        raise error(
            f"the log has no agent `{agent}`",
            help=suggest(str(agent), some, f"it has {listed(agents.head(6))}, ..."),
        )
    return explain_history(norm, norms.vocabulary, audits[norm.per], history, False)
