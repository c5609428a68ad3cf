"""The result of a check."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import polars as pl

from normdsl.audit import breakdown
from normdsl.audit.compliance import Compliance
from normdsl.audit.counts import Counts, count_verdicts
from normdsl.audit.data_warnings import DataWarnings, overrun
from normdsl.audit.doubt_notes import doubt_notes
from normdsl.audit.extent import Extent
from normdsl.audit.parts import Audits, each_part, each_reading
from normdsl.audit.seen import Seen
from normdsl.diagnostics import Diagnostic, error, listed, suggest
from normdsl.display import Displayed
from normdsl.language.core import FALSE
from normdsl.language.model import NormSet, Verdict
from normdsl.logs.doubts import Cause

if TYPE_CHECKING:
    from normdsl.audit.explain import Explanation

T = TypeVar("T")

_SUMMARY = {
    "name": pl.String,
    **dict.fromkeys(map(str, Verdict), pl.Int64),
    "rate": pl.Float64,
    **dict.fromkeys(["applicable_agents", "violating_agents", "tie_dependent"], pl.Int64),
    "target": pl.Float64,
    "target_met": pl.Boolean,
    **dict.fromkeys(["rate_min", "rate_max"], pl.Float64),
    **dict.fromkeys(["rated", "too_recent", "recent_breaches", "doubtful"], pl.Int64),
}


class Visit(Protocol):
    """Does some work on a log, or on each file of one that is split, in order."""

    def __call__(self, work: Callable[[Audits], T], /) -> Iterable[T]: ...


@dataclass(frozen=True)
class _Survey:
    """What the first pass learns of one file."""

    compliance: dict[str, Compliance]
    suspects: dict[Cause, tuple[int, str | None]]
    overruns: Counter[str]
    seen: Seen
    notes: list[Diagnostic]
    agents: int
    steps: int
    extent: Extent
    columns: list[str]

    @staticmethod
    def of(norms: NormSet, audits: Audits) -> _Survey:
        logs = [audit.histories for audit in audits.values()]
        main = audits[None].histories if None in audits else logs[0]
        duties = [norm for norm in norms if norm.every and norm.every.stop is not FALSE]
        counts = each_reading(norms, audits, count_verdicts)
        compliance = {
            norm.name: Compliance(
                norm, {reading: _sum(parts) for reading, parts in counts[norm.name].items()}
            )
            for norm in norms
        }
        raised = {cause for one in compliance.values() for cause in one.doubtful}
        return _Survey(
            compliance=compliance,
            suspects={
                cause: (suspects.count, suspects.locate() if cause in raised else None)
                for audit in audits.values()
                for cause, suspects in audit.doubts.items()
                if suspects
            },
            overruns=Counter(
                {name: sum(parts) for name, parts in each_part(duties, audits, overrun).items()}
            ),
            seen=sum((Seen.of(histories, norms) for histories in logs), Seen()),
            notes=[note for histories in logs for note in histories.notes],
            agents=len(main.agents),
            steps=len(main),
            extent=Extent.of(audits.get(None) or next(iter(audits.values()))),
            columns=list(main.columns) if main.roles is None else ["role", *main.columns],
        )


def _sum(parts: Sequence[Counts]) -> Counts:
    return reduce(operator.add, parts) if parts else Counts()


class CheckResult(Displayed):
    """What `check` found in a log. Start with `summary`, and read the `notes`.

    Each norm's counts are worked out at once. `verdicts`, `by`, `over_time`, `explain` and `samples` pass over the
    log again when they are asked for.

    - `norms`: the norms that were checked.
    - `agents`, `steps`: the size of the log.
    - `notes`: the warnings that the command prints after its table. Python does not print them for you.
    - `compliance`: each norm's counts and range of doubt, by its name.
    - `misspelt`: each norm whose counts should not be trusted, with the name that the log seems to spell differently.
    - `columns`: the columns that `by` can group by, besides `"agent"`.
    """

    def __init__(self, norms: NormSet, visit: Visit, notes: Iterable[Diagnostic] = ()) -> None:
        self._visit = visit
        self._surveys = surveys = list(visit(partial(_Survey.of, norms)))
        self.norms = norms
        self.compliance = {
            norm.name: reduce(operator.add, (survey.compliance[norm.name] for survey in surveys))
            for norm in norms
        }
        self.agents = sum(survey.agents for survey in surveys)
        self.steps = sum(survey.steps for survey in surveys)
        self.columns = tuple(dict.fromkeys(column for survey in surveys for column in survey.columns))
        self._extent = reduce(operator.or_, (survey.extent for survey in surveys))
        seen = sum((survey.seen for survey in surveys), Seen())
        overruns = reduce(operator.add, (survey.overruns for survey in surveys))
        warnings = DataWarnings(norms, self.compliance, seen, overruns, self.coverage)
        self.misspelt = warnings.misspelt
        self.notes = (
            *notes,
            *dict.fromkeys(note for survey in surveys for note in survey.notes),
            *warnings.notes,
            *doubt_notes(self.compliance.values(), seen.with_gaps, [survey.suspects for survey in surveys]),
        )

    def __repr__(self) -> str:
        return f"{self.agents:,} agents, {self.steps:,} steps\n{self.summary}"

    @property
    def status(self) -> int:
        """The exit status: 1 for a violation or a missed target, else 3 if a result cannot be trusted, else 0."""
        if any(one.fails for one in self.compliance.values()):
            return 1
        return 3 if self.misspelt or any(one.is_unsettled for one in self.compliance.values()) else 0

    @property
    def coverage(self) -> str:
        """A few sentences on the times that the check covers, and on what it assumes outside them."""
        return str(self._extent)

    def rows(self) -> list[dict[str, Any]]:
        """The rows of `summary`, as dictionaries of plain Python values."""
        rows = []
        for name, one in self.compliance.items():
            counts, rates, target = one.counts, one.of_occasions, one.norm.target
            judged = {"rate": rates.rate, "rate_min": rates.least, "rate_max": rates.most}
            judged["target_met"] = one.target_met
            known = vars(counts) | {
                "name": name,
                **(dict.fromkeys(judged) if name in self.misspelt else judged),
                "target": target and target.share,
                "tie_dependent": counts.doubtful[Cause.TIES],
                "rated": counts.occasions.kept + counts.occasions.broken,
                "doubtful": one.doubtful.total(),
            }
            rows.append({column: known[column] for column in _SUMMARY})
        return rows

    @cached_property
    def summary(self) -> pl.DataFrame:
        """A row for each norm, with its `name` and these columns.

        - `satisfied`, `violated`, `repaired`, `excused`, `undecided`: how many occasions have each verdict.
        - `rate`: satisfied / (satisfied + violated + repaired), over the `rated` occasions, whose windows have closed.
          It is null if there are none, or if the norm is `misspelt`.
        - `too_recent`: the occasions whose windows are still open. `recent_breaches` of them are breached already.
        - `rate_min`, `rate_max`: the range of the rate over the plausible readings of the log. `doubtful` counts the
          verdicts in doubt, and `tie_dependent` those that depend on the order of rows with one time.
        - `applicable_agents`, `violating_agents`: the agents with any verdict, and with a violation.
        - `target`, `target_met`: the norm's target as a share, and whether it is met, or null if that is open.
        """
        return pl.DataFrame(self.rows(), schema=_SUMMARY)

    @cached_property
    def verdicts(self) -> pl.DataFrame:
        """A row for each verdict: `norm, agent, time, verdict`, and `binding.x` for each variable `x` of a head."""
        return pl.concat(self.verdicts_by_file())

    def verdicts_by_file(self) -> Iterator[pl.DataFrame]:
        """The rows of `verdicts`, one file of a folder at a time, for a log that is larger than memory."""
        zone = "UTC" if any(survey.seen.offsets for survey in self._surveys) else None
        return iter(self._visit(partial(breakdown.verdict_table, self.norms, zone)))

    def by(self, column: str) -> pl.DataFrame:
        """A row for each norm and `group`, by `"role"`, by `"agent"`, or by a column in `check`'s `by`.

        It has the count of each verdict, the `rate`, its 95% Wilson interval from `low` to `high`, and its range of
        doubt from `rate_min` to `rate_max`.
        """
        if column not in ("role", "agent", *self.columns):
            raise error(f"the column `{column}` was not read", help=f"pass `by=[{column!r}]` to `check`")
        if column == "agent":
            return self._grouped("group", breakdown.agent_of)
        return self._grouped("group", breakdown.ByLabel(None if column == "role" else column), any_case=True)

    def over_time(self) -> pl.DataFrame:
        """The table of `by`, with a row for each norm and `period`. The periods' length suits the log's."""
        extent = self._extent
        return self._grouped("period", breakdown.period_of(extent.clock, extent.latest - extent.first.time))

    def _grouped(self, name: str, grouping: breakdown.GroupOf, any_case: bool = False) -> pl.DataFrame:
        readings = {norm: list(one.readings) for norm, one in self.compliance.items()}
        counts = pl.concat(self._visit(partial(breakdown.grouped, self.norms, readings, name, grouping)))
        trusted = ~pl.col("norm").is_in(list(self.misspelt))
        return breakdown.totals(counts, name, any_case).with_columns(
            pl.when(trusted).then(pl.col("rate", "low", "high", "rate_min", "rate_max"))
        )

    def explain(self, norm: str, agent: str | None = None) -> Explanation:
        """One agent's steps, with the reason for each of a norm's verdicts. Both are given by name.

        The agent may be left out where the log has only one.
        """
        from normdsl.audit.explain import explain_agent

        others: list[str] = []
        if agent is None:
            agent = self._only_agent(norm)
        for found in self._visit(partial(explain_agent, self.norms.select(norm), str(agent))):
            if not isinstance(found, list):
                return found
            others += found
        per = self.norms[norm].per
        raise error(
            f"`{norm}` is judged for each `{per}`, and the log has none called `{agent}`"
            if per
            else f"the log has no agent `{agent}`",
            help=suggest(str(agent), others, f"it has {_first_few(others)}"),
        )

    def _only_agent(self, norm: str) -> str:
        from normdsl.audit.explain import some_agents

        agents = [agent for some in self._visit(partial(some_agents, self.norms[norm])) for agent in some]
        if len(agents) > 1:
            raise error("name the agent to explain", help=f"the log has {_first_few(agents)}")
        return agents[0]

    def samples(
        self, norms: Sequence[str], count: int = 3, identify: bool = True
    ) -> dict[str, list[Explanation]]:
        """For each norm, the steps around the first violation of some agents, spread over those who violate it.

        With `identify=False`, the agents are "case 1" and so on, and times count from each history's start.
        """
        from normdsl.audit.explain import sample_violations, spread

        files = list(self._visit(partial(sample_violations, self.norms.select(*norms), count, identify)))
        found = {name: spread([sample for file in files for sample in file[name]], count) for name in norms}
        if identify:
            return found
        return {
            name: [replace(sample, agent=f"case {number}") for number, sample in enumerate(samples, 1)]
            for name, samples in found.items()
        }


def _first_few(agents: Sequence[str]) -> str:
    return listed(agents[:6]) + ", ..." * (len(agents) > 6)
