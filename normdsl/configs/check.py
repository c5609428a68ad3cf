"""The keys of the `check` stage."""

from __future__ import annotations

from typing import Annotated, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from normdsl.configs.base import InputPath, Invalid, Norms, StageConfig, norms_in_scope
from normdsl.semantics.model import Norm, NormSet

Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]


class CheckConfig(StageConfig):
    """Judges a log, as `normdsl check` does. The keys from `agent` on override a `log` block."""

    METRICS: ClassVar[dict[str, str]] = {
        "agents": "The agents in the log.",
        "steps": "The steps in the log.",
        "violations": "The `violated` verdicts of all norms. No value if a name in one looks misspelt.",
        "rate.NORM": "Satisfied / (satisfied + violated + repaired). No value if the norm never applied.",
        "satisfied.NORM": "The count of that verdict.",
        "violated.NORM": "The count of that verdict.",
        "repaired.NORM": "The count of that verdict.",
        "excused.NORM": "The count of that verdict.",
        "undecided.NORM": "The count of that verdict.",
        "applicable_agents.NORM": "The agents with any verdict.",
        "violating_agents.NORM": "The agents with a violation.",
        "tie_dependent.NORM": "The verdicts that depend on the order of rows with the same time.",
        "target_met.NORM": "1 if the norm's `target` is met, or else 0. No value if it has none.",
    }
    TABLES: ClassVar[dict[str, str]] = {
        "norms": "A row for each norm, with the columns of `normdsl check --format json`.",
        "over_time": "Each norm's counts, rate and interval in each period.",
        "groups": "The same for each value of the role and of each column in `by`.",
        "samples": "The steps around the sample violations.",
        "verdicts": "Only with `verdicts = true`: `norm`, `agent`, `time`, `verdict`.",
    }

    log: InputPath
    """The log: a file, a folder of tables, or an earlier stage's, such as `induction.history`."""
    norms: Norms | None = None
    """The norms to check. By default those that the scenario's file defines, or if none, those it imports."""
    by: Names = ()
    """Columns to break compliance down by, besides the role. `agent` compares the agents."""
    samples: int = Field(3, ge=0, le=100)
    """Violating agents to show for each norm. With 0, no agent's id or steps are saved or shown."""
    verdicts: bool = False
    """Save every verdict as a table."""
    open: bool = False
    """Histories may go on, so unbounded windows and `last` are unsettled."""
    since: str | int | None = None
    """Count only the verdicts from this time on. Earlier steps still serve as history."""
    before: str | int | None = None
    """Count only the verdicts before this time."""
    start: str | int | None = None
    """When the extract begins. A window that reaches before it is unsettled."""
    agent: str | None = None
    """The column that says whose history a row is in."""
    time: str | None = None
    """The column of times, or `none` to take the rows in file order."""
    action: str | None = None
    """The column of actions, or `none` if each action has a 0/1 column."""
    role: str | None = None
    """The column of roles."""
    step: str | None = None
    """Merge an agent's rows that share this column's value."""
    as_of: str | int | None = None
    """End the log at this time, and leave out later rows."""
    date_format: str | None = None
    """How times are written, where that is ambiguous: `"day-first"`, or a pattern such as `"%d/%m/%y"`."""
    timezone: str | None = None
    """The zone of times that have no offset, such as `"Europe/Amsterdam"`."""
    lifecycle: str | None = None
    """The lifecycle value whose rows are steps (by default `complete`), or `all`."""
    lifecycle_column: str | None = None
    """The column of lifecycle values."""
    blank_agent: Literal["error", "skip"] | None = None
    """What to do with rows that have no agent."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark, where numbers such as 1,234 leave it open."""
    sheet: str | None = None
    """The sheet of a workbook."""
    encoding: str | None = None
    """The encoding of a text file that is not UTF-8, such as `cp1252`."""

    @model_validator(mode="after")
    def _has_norms(self, info: ValidationInfo) -> Self:
        scope = norms_in_scope(info)
        if scope is not None and not self.metric_norms(scope):
            raise Invalid(
                "there are no norms to check", "norms", "define some in this file, or `import` them"
            )
        return self

    def metric_norms(self, scope: NormSet) -> tuple[Norm, ...]:
        return (scope.norms or tuple(scope.known.values())) if self.norms is None else self.norms

    def log_options(self) -> dict[str, str]:
        """The keywords for `read_log`."""
        names = list(type(self).model_fields)
        given = {name: getattr(self, name) for name in names[names.index("agent") :]}
        return {name: str(value) for name, value in given.items() if value is not None}
