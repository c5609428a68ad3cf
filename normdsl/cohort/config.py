"""The keys of the `cohort` stage."""

from __future__ import annotations

from datetime import date
from itertools import pairwise
from typing import Annotated, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from normdsl.diagnostics import suggest
from normdsl.runner.config.base import Config, InputPath, Invalid, StageConfig


def _date(value: object) -> date:
    try:
        return value if isinstance(value, date) else date.fromisoformat(value)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise Invalid(
            f"`{value}` is not a date", help='write it in quotes, year first: "2020-05-13"'
        ) from None


Date = Annotated[date, BeforeValidator(_date)]
Pair = tuple[PositiveInt, PositiveInt]
Names = tuple[str, ...]


class Columns(Config):
    """Which column plays which role. A key that is left out is filled from the paper's names and suffixes."""

    case: str | None = None
    """The patient's or case's id. By default `case`."""
    time: str | None = None
    """A case's order of rows: numbers, `t_0` and so on, or dates. By default `t_point`, or file order."""
    admission: str | None = None
    """The date that puts a case in its period. By default `admission_date`."""
    duration: str | None = None
    """The length of treatment so far, which `published` divides by. By default `current_process_duration`."""
    controls: Names | None = None
    """The treatments, as 0/1 or yes/no. By default the columns that end in `_control`."""
    static_facts: Names | None = None
    """Facts that are fixed for a case, such as age. By default the columns that end in `_stat_fact`."""
    dynamic_facts: Names | None = None
    """Facts that change from row to row. By default the other columns that end in `_fact`."""
    outcomes: Names | None = None
    """Outcomes, which only `published` counts as causes. By default the columns that end in `_tar`."""
    process: Names | None = None
    """Further possible causes, which are not compared between periods. By default `process_stages`, the
    duration, and `end_epizode` or `end_episode`."""


class Forest(Config):
    """The random forests that adjust the effects and rank the facts' importance."""

    trees: int = Field(default=100, ge=1, le=2000)
    """Trees in each forest."""
    depth: int = Field(default=5, ge=1, le=20)
    """The greatest depth of a tree."""
    folds: int = Field(default=5, ge=2, le=20)
    """Folds for cross-fitting. All the rows of a patient are in one fold."""
    deals: int = Field(default=4, ge=1, le=100)
    """How often the patients are dealt into folds. The trees are shared among the deals."""


class Synthetic(Config):
    """A made-up cohort with planted effects, shaped like the paper's. It holds no real patient."""

    cases: int = Field(1992, ge=100, le=500_000)
    """Patients, spread over the paper's five periods from 2020-05-13 to 2021-03-03."""


class CohortConfig(StageConfig):
    """From a table of treatments to how practice shifted between periods, and which facts drove it."""

    METRICS: ClassVar[dict[str, str]] = {
        "cases": "The cases analysed.",
        "findings": "The significant rows of `effects`.",
        "drivers": "The facts with a significant effect on `control`.",
        "net_effect": "The push on `control` from its drivers' shifts between the periods of `effects`.",
        "shifted_facts": "The significant rows of `comparisons`.",
        "propensity.period*": "The mean propensity of `control` in a period.",
        "rank.period*": "The rank of `control` in a period, from 1.",
        "cases.period*": "The cases of one period.",
        "components.period*": "The number of components in a period's mixture.",
    }
    VALUES: ClassVar[dict[str, str]] = {
        "mixture.period*": "A period's mixture projected on `control`: a target for the `field` stage.",
        "control": "The name of the column that `control` matched.",
    }
    TABLES: ClassVar[dict[str, str]] = {
        "periods": "Each period's start, cases and rows.",
        "admissions": "The `cases` admitted in the `weeks` from each `week`: one, or enough to hold `min_cases`.",
        "propensity": "Each control's mean propensity, rank and share of cases treated in each period.",
        "rank_changes": "Each control's change of rank and of mean propensity between every two periods.",
        "mixtures": "Each period's components: weight, cases, sharpness, coherence and key controls.",
        "projections": "Each component's weight, mean and sd along each control.",
        "covariances": "Each component's covariance of every two controls. `published` keeps the diagonal.",
        "selection": "The BIC of each number of components from each start, and the start's choice.",
        "comparisons": "Mann-Whitney tests and Cliff's delta for each fact. Delta is positive for a fall.",
        "effects": "Each fact's effect on each control, with interval, residual test and importance.",
        "contributions": "The terms that add up to each control's net effect.",
        "net_effects": "Each control's net effect, beside its observed change in mean propensity.",
        "cases": "Only with `keep_cases`: each case's id, period and propensities.",
    }

    table: InputPath | None = None
    """The treatment table, with a row per case and time: CSV, Parquet or xlsx."""
    synthetic: Synthetic | None = None
    """Analyse a synthetic cohort when there is no `table`."""
    columns: Columns = Columns()
    """The columns' roles, for a table whose names are not the paper's."""
    date_format: str | None = None
    """How the table writes dates, where that is ambiguous: `"day-first"`, `"month-first"`, `"excel"`, or a
    pattern such as `"%d/%m/%y"`."""
    decimal: Literal["point", "comma"] | None = None
    """The table's decimal mark, where that is ambiguous."""
    encoding: str | None = None
    """The encoding of a CSV file that is not UTF-8, such as `"cp1251"`."""
    sheet: str | None = None
    """The sheet of a workbook that holds the table."""
    timezone: str | None = None
    """The zone of times that have no offset, where others have one."""
    events: dict[str, Date] = Field(default_factory=dict)
    """Named dates for the timeline: `{"Alpha variant": "2021-01-10"}`."""
    period_starts: tuple[Date, ...] = Field(min_length=1, max_length=100)
    """Each period's first day, as a date or an event's name. Cases admitted before the first are left out."""
    period_end: Date | None = None
    """The last period's last day. Cases admitted after it are left out."""
    compare: tuple[Pair, ...] | None = None
    """The pairs of periods whose facts are compared, numbered from 1. By default each with the next."""
    effects: Pair | None = None
    """The two periods, before and after, in whose rows the facts' effects on the controls are estimated."""
    control: str | None = None
    """The control that the metrics and mixtures speak of, with or without its suffix. By default the one
    whose rank moves most, between the periods of `effects` or else between any two."""
    method: Literal["corrected", "published"] = "corrected"
    """`published` follows the paper, faults included."""
    alpha: float = Field(0.05, gt=0, lt=1)
    """The false discovery rate for findings. Intervals cover 1 - alpha."""
    max_components: int = Field(5, ge=1, le=20)
    """The most components that a period's mixture may have."""
    starts: int = Field(8, ge=1, le=100)
    """Random starts for each mixture. `published` has one."""
    forest: Forest = Forest()
    """The forests' size."""
    min_cases: PositiveInt = 3
    """The fewest cases that a period, a week, a component or a side of a comparison needs to be described, since
    an average of one or two patients gives them away."""
    keep_cases: bool = False
    """Also save the table `cases`, which holds patients' ids and propensities."""

    @property
    def published(self) -> bool:
        return self.method == "published"

    @model_validator(mode="before")
    @classmethod
    def _date_named_events(cls, values: dict[str, object]) -> dict[str, object]:
        events, starts = (values.get(key) for key in ("events", "period_starts"))
        if not isinstance(events, dict) or not isinstance(starts, list | tuple):
            return values
        for start in starts:
            if isinstance(start, str) and start not in events and (help := suggest(start, events)):
                raise Invalid(f"there is no event `{start}`", "period_starts", help)
        return {**values, "period_starts": [events.get(s, s) if isinstance(s, str) else s for s in starts]}

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.table is None and self.synthetic is None:
            advice = 'write `table = "patients.csv"`, or `synthetic = {cases: 2000}` for made-up patients'
            raise Invalid("the cohort has no table", help=advice)
        for earlier, later in pairwise(self.period_starts):
            if later <= earlier:
                raise Invalid(f"periods must start in order, but {later} follows {earlier}", "period_starts")
        if self.period_end is not None and self.period_end < self.period_starts[-1]:
            raise Invalid(f"the last period ends before its start, {self.period_starts[-1]}", "period_end")
        count = len(self.period_starts)
        for key, pair in self.named_pairs:
            if max(pair) > count:
                raise Invalid(f"there is no period {max(pair)}: `period_starts` gives {count}", key)
            if pair[0] == pair[1]:
                raise Invalid(f"period {pair[0]} cannot be set against itself", key)
        return self

    @property
    def named_pairs(self) -> list[tuple[str, tuple[int, int]]]:
        """The pairs of periods that the scenario asks for, each with its key."""
        pairs = [("compare", pair) for pair in self.compare or ()]
        return pairs if self.effects is None else [*pairs, ("effects", self.effects)]
