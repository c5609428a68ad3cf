"""The keys of the `induction` stage."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable
from datetime import timedelta
from typing import Annotated, ClassVar, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NaiveDatetime,
    NonNegativeInt,
    PositiveInt,
    StrictBool,
    ValidationInfo,
    model_validator,
)

from normdsl.diagnostics import listed, suggest
from normdsl.game import checks
from normdsl.game.setting import NO_ROLE, START, Timetable
from normdsl.language.model import DEFAULT_STAKE, Norm, NormSet, Vocabulary, fold
from normdsl.runner.config.base import Invalid, Norms, StageConfig, norms_in_scope, supplied_names

LEARNERS = ("joint", "published")
_HISTORY_COLUMNS = ("agent", "role", "t", "action", "expert")
_WORLD_COLUMNS = ("pay", "fine")

Headcount = Annotated[
    dict[str, NonNegativeInt],
    BeforeValidator(lambda value: {NO_ROLE: value} if isinstance(value, int | float) else value),
]
_ONE_OR_SEVERAL = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
Names = Annotated[tuple[str, ...], _ONE_OR_SEVERAL]
EvidenceSources = Annotated[tuple[Literal["behaviour", "rewards"], ...], _ONE_OR_SEVERAL]
Values = Annotated[
    tuple[StrictBool | float | str, ...],
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value]),
    Field(min_length=1),
]
Amount = Annotated[float, Field(ge=-1e6, le=1e6)]
Stake = Annotated[float, Field(ge=0, le=1e6)]
Share = Annotated[float, Field(ge=0, le=1)]


class InductionConfig(StageConfig):
    """Agents play a Markov game, in the `world` that is in scope, and work out which candidate norms are enforced."""

    METRICS: ClassVar[dict[str, str]] = {
        "settled": "The step from which, to the end, belief was at least 0.95 in each enforced candidate and "
        "under 0.3 in each other one. Belief is here the mean over the learners whom the norm concerns.",
        "best_other": "The highest such belief, at the last step, in a candidate that is not enforced.",
        "belief.NORM": "The mean belief of all the learners in a candidate, at the last step.",
        "reached.NORM": "The first step at which that mean was 0.8 or more.",
        "compliance.NORM": "The learners' compliance rate over the last fifth of the run. With no learners, it is "
        "everyone's.",
        "precision": "The share of the candidates believed (over 0.5) that are enforced.",
        "recall": "The share of the enforced norms that are believed.",
        "exact": "1 if the believed norms are exactly the enforced ones, and else 0.",
        "largest_jump": "The largest change of one learner's belief in one step.",
        "reward": "A learner's mean reward per step over the last fifth of the run. With no learners, it is "
        "anyone's.",
        "welfare": "The mean reward per agent and step over the whole run: `pay` less `fines`.",
        "pay": "The mean payoff per agent and step over the whole run, before fines.",
        "fines": "The mean fine per agent and step over the whole run.",
        "state.*": "The mean of a number or a bool state over the last fifth of the run.",
    }
    BELIEFS: ClassVar[tuple[str, ...]] = ("belief", "best_other", "largest_jump")
    VALUES: ClassVar[dict[str, str]] = {
        "history": "The log of the run, for a `check` or `learn` stage: `agent, role, t, action, expert`, "
        "and each state. A world adds the step's `pay` and `fine`, and `policies` add `policy`.",
    }
    TABLES: ClassVar[dict[str, str]] = {
        "beliefs": "`step, agent, role, norm, belief`, from the prior at step 0 to the last step.",
        "compliance": "`step, role, expert, norm`, a count of each verdict, and `rate`, for the occasions since "
        "the previous recorded step. With `policies`, it also has `policy`.",
        "welfare": "`step, role, expert, agents, pay, fines, reward`: means per agent and step since the previous "
        "recorded step. With `policies`, it also has `policy`.",
        "states": "`step, state, value, mean`, over the agents and the steps since the previous recorded one. A "
        "text has a row for each `value`, with its share. A game with no states has no such table.",
        "norms": "`norm, enforced, belief, occasions, conclusion`, at the last step.",
    }

    agents: Headcount = Field(default_factory=dict)
    """The learners, by role: `{Chief: 4, Assistant: 16}`. A plain number if no roles are declared."""
    experts: Headcount = Field(default_factory=dict)
    """Further agents, by role, who know the enforced norms and hold no beliefs."""
    policies: dict[str, Headcount] = Field(default_factory=dict)
    """Further agents who act by a `normdsl.Policy` that Python gives to the run: `{greedy: {Fisher: 10}}`."""
    enforced: Norms = ()
    """The norms whose breach the world punishes. Learners are never told which they are."""
    candidates: Norms = ()
    """The norms that the learners consider."""
    judged: Norms = ()
    """Further norms whose compliance is measured, though they are neither enforced nor candidates."""
    states: dict[str, Values] = Field(default_factory=dict)
    """What each agent meets, drawn afresh at each step: a bool's chance, or a list of equally likely values."""
    steps: PositiveInt = 1000
    """The length of the game. Time runs from 1."""
    tick: Annotated[timedelta, Field(strict=True)] | None = None
    """How long a step lasts, such as `15min`. With it, times are timestamps, and windows are durations."""
    start: NaiveDatetime = START
    """With `tick`, the time of the first step. The default is a Monday's midnight."""
    learner: Literal["joint", "published"] | str = "joint"
    """`joint` keeps a posterior over sets of norms. `published` is the paper's one belief per norm, and plans
    norm by norm. Any other name is a `normdsl.Learner` that Python gives to the run."""
    evidence: EvidenceSources = ("behaviour", "rewards")
    """What learners learn from: the `behaviour` of others, their own `rewards`, or both."""
    observation: bool = True
    """`false` takes `behaviour` out of the evidence."""
    practice: bool = True
    """`false` takes `rewards` out of the evidence."""
    probing: bool = True
    """Whether a learner that learns from its rewards breaks norms on purpose, to see what happens."""
    prior: Annotated[float, Field(gt=0, lt=1)] | None = None
    """The first belief in each candidate: 0.125 for `published` and else 0.05, unless given."""

    services: Names | None = None
    """The actions, sorts or verbs that have `cost` and earn tips. Unless given, the verb with most actions."""
    cost: Amount = 0.1
    """What each service costs. In a world, the default is 0."""
    costs: dict[str, Amount] = Field(default_factory=dict)
    """Costs of single actions, in place of `cost`. A negative cost is a gain."""
    tip: Amount = 0.5
    """A reward that comes by chance, and the only noise in what learners learn from. In a world, the default is 0."""
    tip_chance: Share = 0.5
    """The chance of a tip at a step with every service. It falls in proportion for fewer."""
    stake: Stake = DEFAULT_STAKE
    """What a breach loses, for a norm with no `reward` or `penalty` clause. For others it is their sum."""
    stakes: dict[str, Stake] = Field(default_factory=dict)
    """What a breach loses, by norm, in place of its clauses."""
    repair_share: Share = 0.5
    """The share of its stake that a repaired breach loses."""

    temperature: Annotated[float, Field(ge=0.001)] = 5
    """The Boltzmann temperature of choice. At a lower one, agents act more surely on what they believe."""
    discount: Share = 0.9
    """The weight of the next step's value in a plan (gamma)."""
    depth: Annotated[int, Field(ge=1, le=12)] = 3
    """How many steps a plan covers, the present one included. Duties that fall due later are still charged."""
    lately: Annotated[int, Field(ge=1, le=100)] = 4
    """A plan takes the others to repeat one of their last so many steps, and averages over those."""
    effort: Annotated[int, Field(ge=1, le=10**9)] = 100_000
    """About how many transitions of a small game one plan may work out. A larger one is approximate, with a note."""
    replan_every: PositiveInt = 1
    """The steps between plans. In between, agents carry on with the rest of the last one, so they see less far
    ahead. With `learner = published`, the default is the paper's 2."""
    resample_every: PositiveInt = 15
    """The steps between draws, from its beliefs, of the norms that a learner follows."""

    smoothing: bool = True
    """`published` only: move beliefs by momentum and an adaptive rate (B.21 to B.23), not at once."""
    learning_rate: Share = 0.001
    """`published` only: the rate of B.22."""
    momentum: Annotated[float, Field(ge=0, lt=1)] = 0.9
    """`published` only: beta 1 of B.21."""
    variance_decay: Annotated[float, Field(ge=0, lt=1)] = 0.999
    """`published` only: beta 2 of B.23."""
    practice_every: PositiveInt = 100
    """`published` only: the steps between rounds of practice."""
    practice_factor: Annotated[float, Field(ge=0.001, le=1)] = 0.7
    """`published` only: a round divides a confirmed norm's odds by this, and multiplies the others'."""
    confirm_above: float = 0.5
    """`published` only: the estimated loss per breach above which practice confirms a norm."""

    record_every: PositiveInt | None = None
    """The steps between rows of the tables. Unless given, about 200 steps are recorded."""
    history: Literal["parquet", "csv", "none"] = "parquet"
    """The format in which each run's log is saved."""

    @property
    def watches(self) -> bool:
        return self.observation and "behaviour" in self.evidence

    @property
    def practises(self) -> bool:
        return self.practice and "rewards" in self.evidence

    @property
    def first_belief(self) -> float:
        return self.prior or (0.125 if self.learner == "published" else 0.05)

    @property
    def norms(self) -> tuple[Norm, ...]:
        """The candidates, and after them any enforced or judged norm that is not one."""
        return tuple({norm.name: norm for norm in (*self.candidates, *self.enforced, *self.judged)}.values())

    @property
    def headcounts(self) -> tuple[tuple[str, dict[str, int]], ...]:
        """The learners, the experts and the agents of each policy, each under its key."""
        policies = ((f"policies.{name}", headcount) for name, headcount in self.policies.items())
        return (("agents", self.agents), ("experts", self.experts), *policies)

    @property
    def roles(self) -> tuple[str, ...]:
        """The roles that have a player."""
        return tuple({role: None for _, heads in self.headcounts for role in heads if heads[role]})

    @property
    def timetable(self) -> Timetable:
        return Timetable.of(self.steps, self.tick, self.start)

    @property
    def record_gap(self) -> int:
        return self.record_every or -(-self.steps // 200)

    def stake_of(self, norm: Norm) -> float:
        return self.stakes.get(norm.name, norm.stake(self.stake))

    def services_in(self, vocabulary: Vocabulary) -> set[str]:
        actions = vocabulary.actions.values()
        if self.services is None:
            sizes = Counter(action.verb for action in actions)
            return {action.name for action in actions if sizes[action.verb] == max(sizes.values())}
        names = {member for name in self.services for member in vocabulary.sorts.get(name, (name,))}
        return {action.name for action in actions if action.name in names or action.verb in self.services}

    @model_validator(mode="before")
    @classmethod
    def _defaults_that_depend(cls, keys: object, info: ValidationInfo) -> object:
        if not isinstance(keys, dict):
            return keys
        scope = norms_in_scope(info)
        in_world = {"cost": 0, "tip": 0} if scope is not None and scope.world else {}
        return in_world | ({"replan_every": 2} if keys.get("learner") == "published" else {}) | keys

    @model_validator(mode="after")
    def _is_playable(self, info: ValidationInfo) -> Self:
        if not self.roles:
            raise Invalid(
                "the game needs at least one agent", "agents", "give it `agents`, `experts` or `policies`"
            )
        if sum(self.agents.values()) and not self.candidates:
            advice = "give them `candidates`, or make them `experts`, who know what is enforced"
            raise Invalid("the learners need at least one candidate norm", "candidates", advice)
        self._check_size()
        self._check_time()
        if (supplied := supplied_names(info)) is not None:
            self._check_supplied(supplied)
        if (scope := norms_in_scope(info)) is not None:
            self._check_names(scope)
        return self

    def _check_time(self) -> None:
        if self.tick is None and "start" in self.model_fields_set:
            raise Invalid(
                "without a `tick`, time is 1, 2, 3", "start", "say how long a step lasts: `tick = 15min`"
            )
        timetable = self.timetable
        if timetable.tick <= 0:
            raise Invalid("a step must last some time", "tick")
        checks.check_years(timetable, Invalid)

    def _check_supplied(self, supplied: Collection[str]) -> None:
        advice = "hand its class to the run from Python: `normdsl.run(scenario, using={NAME: CLASS})`"
        if self.learner in LEARNERS and self.learner in supplied:
            raise Invalid(
                f"`{self.learner}` is a built-in learner", "learner", "give yours another name in `using`"
            )
        if self.learner not in (*LEARNERS, *supplied):
            choices = suggest(
                self.learner, [*LEARNERS, *supplied], f"use `joint` or `published`, or {advice}"
            )
            raise Invalid(f"there is no learner `{self.learner}`", "learner", choices)
        for name in (name for name in self.policies if name not in supplied):
            raise Invalid(f"there is no policy `{name}`", f"policies.{name}", suggest(name, supplied, advice))

    def _check_size(self) -> None:
        learners, norms = sum(self.agents.values()), len(self.norms)
        everyone = sum(count for _, headcount in self.headcounts for count in headcount.values())
        largest, _ = max(self.headcounts, key=lambda group: sum(group[1].values()))
        watched, records = everyone if learners else 0, self.steps // self.record_gap
        limits = (
            *checks.crowd_limits(everyone, self.steps, largest),
            ("agents", "agents x norms", watched * norms, 200_000),
            ("candidates", "agents x norms x norms", watched * norms**2, 50_000_000),
            ("steps", "norms x steps", norms * self.steps, 20_000_000),
            ("record_every", "norms x recorded steps", norms * records, 1_000_000),
            ("record_every", "learners x norms x recorded steps", learners * norms * records, 50_000_000),
        )
        checks.check_size(limits, Invalid)

    def _check_names(self, scope: NormSet) -> None:
        vocabulary = scope.vocabulary
        checks.check_actions(vocabulary, Invalid)
        for key, headcount in self.headcounts:
            if vocabulary.roles and headcount.get(NO_ROLE):
                raise Invalid(
                    f"`{key}` needs a number for each role", key, f"the roles are {listed(vocabulary.roles)}"
                )
            _check_known(key, "role", (role for role in headcount if role != NO_ROLE), vocabulary.roles)
        verbs = [action.verb for action in vocabulary.actions.values()]
        sorts = [name for name, members in vocabulary.sorts.items() if set(members) & set(vocabulary.actions)]
        groups = dict.fromkeys([*sorts, *verbs, *vocabulary.actions])
        _check_known("services", "action", self.services or (), groups)
        _check_known("costs", "action", self.costs, vocabulary.actions)
        _check_known("stakes", "norm", self.stakes, scope.known)
        _check_known("states", "state", self.states, vocabulary.states)
        checks.check_drawn(scope, self.states, Invalid)
        owned = {state.name for state in scope.world.states} if scope.world else set()
        taken = [
            *_HISTORY_COLUMNS,
            *(_WORLD_COLUMNS if scope.world else ()),
            *(["policy"] if self.policies else []),
        ]
        for state in vocabulary.states.values():
            if fold(state.column) in taken and (state.name in owned or state.name in self.states):
                key = "" if state.name in owned else f"states.{state.name}"
                raise Invalid(
                    f"the game's history has its own column `{state.column}`", key, "rename the state"
                )


def _check_known(key: str, kind: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            choices = f"choose from {listed(known)}" if known else f"no {kind} is declared"
            raise Invalid(f"there is no {kind} `{name}`", f"{key}.{name}", suggest(name, known, choices))
