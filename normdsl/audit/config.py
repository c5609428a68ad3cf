"""The keys of the `check` stage."""

from __future__ import annotations

from typing import ClassVar, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from normdsl.audit.options import CheckKeywords
from normdsl.language.model import Norm, NormSet, refuse_links
from normdsl.logs.options import LogKeywords
from normdsl.runner.config.base import InputPath, Invalid, Norms, StageConfig, norms_in_scope
from normdsl.runner.config.option_keys import with_keys


@with_keys(CheckKeywords, LogKeywords)
class CheckConfig(StageConfig):
    """Judges a log, as `normdsl check` does. The keys from `agent` on override a `log` block."""

    METRICS: ClassVar[dict[str, str]] = {
        "agents": "The agents in the log.",
        "steps": "The steps in the log.",
        "violations": "The `violated` verdicts of all norms. No value if a name in one looks misspelt.",
        "rate.NORM": "Satisfied / (satisfied + violated + repaired), of the occasions whose window has closed, if any.",
        "satisfied.NORM": "The count of that verdict.",
        "violated.NORM": "The count of that verdict.",
        "rate_min.NORM": "The least that the rate may be, under the plausible readings of the log.",
        "rate_max.NORM": "The most that it may be.",
        "repaired.NORM": "The count of that verdict.",
        "excused.NORM": "The count of that verdict.",
        "undecided.NORM": "The count of that verdict.",
        "applicable_agents.NORM": "The agents with any verdict.",
        "violating_agents.NORM": "The agents with a violation.",
        "tie_dependent.NORM": "The verdicts that depend on the order of rows with the same time.",
        "target_met.NORM": "1 if the norm's `target` is met, 0 if it is missed, and else no value.",
        "too_recent.NORM": "The occasions that the rate leaves out, because their window is still open.",
        "doubtful.NORM": "The verdicts that lack a value, or that another reading of the log would change.",
    }
    TABLES: ClassVar[dict[str, str]] = {
        "norms": "A row for each norm, with the columns of `normdsl check --format json`.",
        "over_time": "Each norm's counts, rate and interval in each period.",
        "groups": "The same for each value of the role and of each column in `by`.",
        "samples": "The steps around the sample violations.",
        "verdicts": "Only with `verdicts = true`: `norm`, `agent`, `time`, `verdict`, and any `binding.x`.",
    }

    log: InputPath
    """The log: a file, a folder of tables, or an earlier stage's, such as `induction.history`."""
    norms: Norms | None = Field(None, validate_default=True)
    """The norms to check. By default those that the scenario's file defines, or if none, those it imports."""
    samples: int = Field(3, ge=0, le=100)
    """Violating agents to show for each norm. With 0, no agent's steps are saved or shown."""
    identify: bool = False
    """Name the agents of those samples, and give their real times."""
    verdicts: bool = False
    """Save every verdict as a table."""

    # On the key, since the whole config is not validated until the stage that makes the log has run.
    @field_validator("norms")
    @classmethod
    def _need_no_network(cls, norms: Norms | None, info: ValidationInfo) -> Norms | None:
        if (scope := norms_in_scope(info)) is not None:
            refuse_links(_checked(norms, scope))
        return norms

    @model_validator(mode="after")
    def _has_norms(self, info: ValidationInfo) -> Self:
        scope = norms_in_scope(info)
        if scope is not None and not self.metric_norms(scope):
            raise Invalid(
                "there are no norms to check", "norms", "define some in this file, or `import` them"
            )
        return self

    def metric_norms(self, scope: NormSet) -> tuple[Norm, ...]:
        return _checked(self.norms, scope)


def _checked(chosen: Norms | None, scope: NormSet) -> tuple[Norm, ...]:
    return (scope.norms or tuple(scope.known.values())) if chosen is None else chosen
