"""The keys of the `sharing` stage."""

from __future__ import annotations

from typing import Annotated, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeFloat, PlainValidator, PositiveFloat, model_validator

from normdsl.networks.config import NetworkKeys
from normdsl.runner.config.base import Config, InputPath, Invalid, Mixture, StageConfig

MOST_AGENTS = 1_000_000
MOST_GROUPS = 32
# An agent holds one step's messages at once, and under the published learner every message of the run.
MOST_HELD_MESSAGES = 100_000_000
# Enough messages to fit a mixture well below the default threshold, and few enough to follow one that moves.
USUAL_MEMORY = 100

_DATA_KEYS = (
    "agent",
    "action",
    "value",
    "per",
    "time",
    "period",
    "sheet",
    "date_format",
    "timezone",
    "lifecycle",
    "least_rows",
    "groups",
    "fit",
    "group_sd",
    "objective_period",
    "prior_period",
)


def _count_or(word: str, most: int, least: int = 1) -> PlainValidator:
    def validate(value: object) -> object:
        if value == word:
            return word
        if isinstance(value, int | float) and value is not True and least <= value <= most and value % 1 == 0:
            return int(value)
        raise Invalid(f"this must be `{word}` or a whole number from {least} to {most:,}")

    return PlainValidator(validate)


def _as_text(value: object) -> object:
    return str(value) if isinstance(value, int) else value


Period = Annotated[str, BeforeValidator(_as_text)]


class CommunityKeys(Config):
    """The agents, how they learn and adapt, and how they are measured."""

    objective: Mixture | None = None
    """The objective norm (OBJ). Give this or `data`."""
    agents: int | None = Field(None, ge=2, le=MOST_AGENTS)
    """How many agents to make from the objective norm. By default, they are those of `data` or `edges`."""
    placement: Literal["quantiles", "random"] = "quantiles"
    """Whether made agents sit at their group's quantiles, or are drawn from it, which raises the floor."""
    individual_sd: NonNegativeFloat | None = None
    """The spread of one agent's messages about its tendency. By default, half the norm's least sd, or all of
    it where each group of `data` has a single tendency. `results.json` has one for each period if they differ."""
    steps: int = Field(1500, ge=1, le=100_000_000)
    """How many rounds of sharing to run; with `period`, how many in each period."""
    messages: int = Field(1, ge=1, le=10_000)
    """How many messages each receiver hears in a step."""
    capacity: Annotated[int | Literal["unlimited"], _count_or("unlimited", 10**10)] = "unlimited"
    """The most messages that the whole community passes in a step, so that more agents hear less each."""
    hear_self: bool = True
    """Whether an agent's own tendency is one of its sources. If not, a group of one is blind to itself."""

    learner: Literal["stepwise", "published"] = "stepwise"
    """`stepwise` recovers from any prior, in fixed memory. `published` is warm-start EM on all messages."""
    variances: Literal["tied", "free"] = "tied"
    """Whether a perception's components share one sd (Eq. 1 and 3) or each has its own (Eq. 8). The default
    is `free` where the objective's sds differ."""
    memory: Annotated[int | Literal["unlimited"], _count_or("unlimited", 10**10, least=10)] | None = None
    """About how many of its latest messages a stepwise agent's perception rests on. By default, 100 where
    `adaptation` moves the norm, and otherwise all."""
    warm_up: int = Field(100, ge=1)
    """How many messages the published learner collects before its first EM."""
    prior: Mixture | None = None
    """Every agent's first perception. By default, each starts from its own tendency."""

    adaptation: float | None = Field(None, ge=0, le=1)
    """The share of the gap to its perceived norm that an agent's tendency closes at each step in which it
    listens. The objective norm then moves with the tendencies. 0 is a control: nobody moves, but the tables
    and the figure of tendencies are made."""
    reference_group: Literal["community", "own"] = "community"
    """Whether an agent adapts to the mean of its whole perception, or to that of its own group in it."""

    threshold: PositiveFloat = 0.1
    """An agent has converged when its KL divergence from the objective norm is below this."""
    divergence: Literal["density", "weights"] = "density"
    """Which KL decides convergence: that of the densities, or Eq. 10, which is blind to means and sds."""
    measure_every: int | None = Field(None, ge=1)
    """Steps between measurements: by default 10, or 100 above 2,000 agents, or a tenth of a period."""
    stop_early: bool = False
    """Whether to end the run once every agent has converged."""


class SharingConfig(StageConfig, NetworkKeys, CommunityKeys):
    """Agents tell each other their tendencies, and each learns the community's norm as a Gaussian mixture."""

    data: InputPath | None = None
    """A log or table to take the tendencies and the objective norm from."""
    agent: str | None = None
    """The column of `data` that names the agent. By default, `agent`, `org:resource` or `resource`."""
    action: str | None = None
    """The column of actions, whose Shannon diversity is the tendency. By default, the usual one of a log."""
    value: str | None = None
    """A number column, whose mean is the tendency, in place of diversity."""
    per: str | None = None
    """A number column to divide by: the tendency is the sum of `value` over the sum of this."""
    time: str | None = None
    """The column that `period` is read from. By default, the usual one of a log."""
    period: Literal["year", "quarter", "month", "week", "day", "label"] | None = None
    """Take a tendency for each period, and have agents learn each period's norm from the one before.
    With `label`, each value of `time` is a period."""
    objective_period: Period | None = None
    """Learn this one period's norm, such as `"2017"`, `"2017-Q1"`, `"2017-03"` or `"2017-W09"`."""
    prior_period: Period | None = None
    """Start from this period's mixture, and learn one norm: that of `objective_period`, or of all data."""
    groups: Annotated[int | Literal["elbow"], _count_or("elbow", MOST_GROUPS)] = "elbow"
    """How many groups k-means makes of the tendencies, or `elbow` to let their curve decide."""
    fit: Literal["em", "k_means"] = "em"
    """The norm from data is the likeliest mixture that EM finds from the groups, or the groups as they are."""
    group_sd: PositiveFloat | None = None
    """Give every k-means group this sd, and fit nothing further."""
    least_rows: int = Field(1, ge=1)
    """An agent needs this many rows in a period to have a tendency there. Diversity is low in few rows."""
    lifecycle: Literal["complete", "all"] = "complete"
    """Which rows count towards diversity, where a log has a lifecycle column with several values."""
    spellings: Literal["merge", "keep"] = "merge"
    """Whether actions that differ only in spaces and punctuation, as `Romberg.` and `Romberg` do, are one,
    and agents such as `Ann` and `ann.` are refused. Ids are then read as in a log, where `7.0` is `7` and
    `NULL` is nobody. `keep` takes every text as it is."""
    sheet: str | None = None
    """The sheet of `data`, if it is a workbook."""
    date_format: str | None = None
    """How `data` writes its dates, such as `"%d/%m/%Y"`, where that is ambiguous."""
    timezone: str | None = None
    """The zone of the times in `data` that have no offset, such as `"Europe/London"`."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark of `data` and `edges`, where that is ambiguous."""
    encoding: str | None = None
    """The text encoding of `data` and `edges`, such as `"cp1252"`, if it is not UTF-8."""
    identify: bool = False
    """Name the agents of `data` and `edges` in the tables and the report. By default they are "agent 1" and so
    on, in order of tendency."""

    compare: Literal["figure_2", "figure_3", "figure_5", "figure_6", "figure_a5"] | None = None
    """The figure of the paper whose claims the report sets beside the results."""

    FILE_KEYS: ClassVar[tuple[str, ...]] = ("data", "edges")
    METRICS: ClassVar[dict[str, str]] = {
        "converged_share": "The share of agents below the threshold at the last step; the mean over periods.",
        "converged": "1 if all agents were ever below the threshold at once (in every period), or else 0.",
        "convergence_step": "The first measured step at which they were; `steps` + 1 if the run is censored.",
        "kl": "The agents' mean density KL at the last step.",
        "max_kl": "The worst agent's density KL at the last step.",
        "weight_kl": "The agents' mean KL of weights (Eq. 10) at the last step.",
        "floor": "The density KL that endless listening would leave; the highest over periods.",
        "perceived_mean": "The mean of the agents' last perceptions.",
        "tendency_mean": "The mean of the tendencies at the last step.",
        "tendency_sd": "Their standard deviation at the last step.",
        "mean_shift": "Their mean at the last step, less that at the first.",
        "spread_ratio": "Their standard deviation at the last step, over that at the first: 0 is consensus.",
        "adaptation": "The key of that name, or 0, so that one `expect` can hold in every cell of a sweep over it.",
        "agents": "The number of agents, in the last period.",
        "groups": "The number of groups.",
    }
    VALUES: ClassVar[dict[str, str]] = {
        "objective": "The objective norm as a mixture, at the last step of the last period.",
        "perception": "The last perception of the agent with the median KL, as a mixture.",
    }
    TABLES: ClassVar[dict[str, str]] = {
        "mixtures": "`agent, weight, mean, sd`: each agent's final perception.",
        "agents": "`agent, tendency, messages, kl, weight_kl, converged_at` at the last step, and with "
        "`adaptation` the `first_tendency`.",
        "spread": "`step, mean, sd, min, q1, median, q3, max` of the tendencies at the steps of `trace`, with "
        "`adaptation`.",
        "paths": "`step, agent, tendency` at those steps, for up to 100 agents evenly spaced by first tendency.",
        "trace": "`step, kl_min, kl_median, kl_max, weight_kl_max, converged_share, perceived_mean`, in at "
        "most 500 rows; for each `period`, if there are periods.",
        "tendencies": "`agent, period, tendency, rows`, from `data`.",
        "elbow": "`groups, wcss`: the within-group sum of squares of the tendencies from `data`.",
        "periods": "`period, agents, observed_mean, perceived_mean, converged_share, converged, "
        "convergence_step, floor` at the end of each period.",
    }

    @property
    def across_periods(self) -> bool:
        return self.period is not None and self.objective_period is None and self.prior_period is None

    @property
    def memory_in_effect(self) -> int | Literal["unlimited"]:
        if self.memory is not None:
            return self.memory
        return USUAL_MEMORY if self.adaptation and self.learner == "stepwise" else "unlimited"

    def interval(self, agents: int) -> int:
        """Steps between measurements. A measurement costs as much as some twenty messages."""
        if self.measure_every is not None:
            return self.measure_every
        if self.across_periods:
            return -(-self.steps // 10)
        return 10 if agents <= 2000 else 100

    def check_size(self, agents: int, groups: int) -> None:
        """The checks that wait for the numbers of agents and groups, which data may set."""
        if not 2 <= agents <= MOST_AGENTS:
            raise Invalid(f"sharing takes from 2 to {MOST_AGENTS:,} agents, but has {agents:,}")
        if agents < groups:
            advice = f"use at least {groups} agents, or fewer groups"
            raise Invalid(f"{agents} agents cannot fill {groups} groups", "agents", advice)
        self.check_network(agents)
        if self.prior is not None and len(self.prior.weights) != groups:
            count = len(self.prior.weights)
            raise Invalid(f"the prior has {count} components, but the norm has {groups} groups", "prior")
        held = agents * self.messages * (self.steps if self.learner == "published" else 1)
        if held > MOST_HELD_MESSAGES:
            advice = "use fewer agents or messages, or the `stepwise` learner, which keeps none"
            raise Invalid(f"the agents would hold over {MOST_HELD_MESSAGES:,} messages", "agents", advice)

    @model_validator(mode="before")
    @classmethod
    def _free_unequal_variances(cls, values: object) -> object:
        if not isinstance(values, dict):
            return values
        objective = values.get("objective")
        if isinstance(objective, Mixture) and len(set(objective.sds)) > 1:
            return {"variances": "free", **values}
        return values

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if (self.objective is None) == (self.data is None):
            advice = 'state it, as `objective = mixture(...)`, or take it from `data = "file.csv"`'
            raise Invalid("sharing needs exactly one source for the objective norm", help=advice)
        self._check_needed_keys()
        self._check_exclusive_keys()
        self._check_mixtures()
        return self

    def _check_needed_keys(self) -> None:
        needs = [(key, "data") for key in _DATA_KEYS]
        needs += [(key, "period") for key in ("time", "objective_period", "prior_period")]
        for key, needed in [*needs, ("per", "value"), ("reference_group", "adaptation")]:
            if self._is_set(key) and not self._is_set(needed):
                raise Invalid(f"`{key}` needs `{needed}`", key)

    def _check_exclusive_keys(self) -> None:
        for key, other in (("action", "value"), ("prior", "prior_period")):
            if self._is_set(key) and self._is_set(other):
                raise Invalid(f"give `{key}` or `{other}`, not both", key)
        if self.data and self.edges and self.agents:
            raise Invalid("`edges` links the agents of `data`, so `agents` cannot make others", "agents")
        if self.learner == "published" and self.memory_in_effect != "unlimited":
            raise Invalid("the `published` learner forgets nothing", "memory", "use the `stepwise` learner")
        for key in ("prior", "stop_early", "adaptation"):
            if self.across_periods and self._is_set(key):
                advice = "add `objective_period` to learn one period's norm"
                raise Invalid(f"`{key}` does not apply from period to period", key, advice)

    def _check_mixtures(self) -> None:
        for key, mixture in (("objective", self.objective), ("prior", self.prior)):
            if mixture is not None and min(mixture.weights) == 0:
                raise Invalid("a group has a weight of 0", key, "leave that group out")
            if mixture is not None and len(mixture.weights) > MOST_GROUPS:
                raise Invalid(f"a mixture may have at most {MOST_GROUPS} groups", key)
        if self.objective is not None and self.edges is None:
            if self.agents is None:
                raise Invalid("`objective` needs `agents`", "objective", "add `agents = 20`, for example")
            self.check_size(self.agents, len(self.objective.weights))
