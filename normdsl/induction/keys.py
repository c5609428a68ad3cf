"""The keys of the `induction` stage, and what follows from them."""

from __future__ import annotations

from collections import Counter
from datetime import timedelta
from typing import Annotated, ClassVar, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NaiveDatetime,
    NonNegativeInt,
    PositiveInt,
    StrictBool,
)

from normdsl.game.setting import NO_ROLE, START, Timetable
from normdsl.induction.society_keys import Amount, Phase, Sanctions, Share, Shares, Stake, Temperature
from normdsl.language.model import DEFAULT_STAKE, Norm, Vocabulary
from normdsl.networks.config import NetworkKeys
from normdsl.runner.config.base import Norms, StageConfig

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


class InductionKeys(NetworkKeys, StageConfig):
    """`InductionConfig` adds the checks."""

    METRICS: ClassVar[dict[str, str]] = {
        "settled": "The step from which, to the end, belief was at least 0.95 in each enforced candidate and "
        "under 0.3 in each other one. Belief is here the mean over the learners whom the norm concerns. It has "
        "no value if an enforced norm is no candidate, or under a `lifetime`, where newcomers keep unsettling it.",
        "best_other": "The highest such belief, at the last step, in a candidate that is not enforced.",
        "belief.NORM": "The mean belief of all the learners in a candidate, at the last step.",
        "reached.NORM": "The first step at which that mean was 0.8 or more.",
        "compliance.NORM": "The learners' compliance rate over the last fifth of the run. With no learners, it is "
        "everyone's.",
        "believers.NORM": "Of the learners whom a candidate concerns, the share whose belief in it is over 0.5, at "
        "the last step.",
        "expected_fine.NORM": "What those learners expect a breach to cost, on average, at the last step.",
        "unexplained": "The `joint` learners' mean belief, at the last step, that they are fined for something that "
        "is no candidate, in the role where that is highest. Over 0.5, the run warns of it.",
        "sanctions": "The sanctions given per agent and step.",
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
    BELIEFS: ClassVar[tuple[str, ...]] = ("belief", "best_other", "largest_jump", "unexplained")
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
    """`joint` weighs the norms together, and allows for change. `published` is the paper's one belief per norm,
    and plans norm by norm. Any other name is a `normdsl.Learner` that Python gives to the run."""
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

    temperature: Temperature = 5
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

    detection: Shares = 1
    """The chance that the breach of an enforced norm is fined, for all norms or by name. Learners are not told."""
    phases: tuple[Phase, ...] = ()
    """Changes at set steps, in order: `[{at: 1000, enforced: [N2]}]`."""
    believers: dict[str, Shares] = Field(default_factory=dict)
    """By candidate, the share of the first learners who start sure of it: `{N1: 0.8}`, or `{N1: {Chief: 1}}`."""
    committed: dict[str, Shares] = Field(default_factory=dict)
    """In the same way, the share who are sure of it and follow it whatever happens, as do those who replace them."""
    sanctions: Sanctions | None = None
    """Peer punishment, such as `{fine: 3, cost: 0.2, seen: 0.3}`. Unless it is given, there is none."""
    lifetime: Annotated[float, Field(ge=1)] | None = None
    """The mean steps until a learner gives way to a newcomer, who has a new id and the prior. By default, never."""
    expert_error: Share = 0
    """The chance that an expert's move is drawn at random."""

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
        """The candidates, and after them any judged or ever enforced norm that is not one."""
        later = (norm for phase in self.phases for norm in phase.enforced or ())
        return tuple(
            {norm.name: norm for norm in (*self.candidates, *self.judged, *self.enforced, *later)}.values()
        )

    @property
    def is_society(self) -> bool:
        """Whether some agents may hold a norm that is not enforced, so that neighbours are worth watching."""
        has_sanctions = self.sanctions or any(phase.sanctions for phase in self.phases)
        return bool(self.believers or self.committed or has_sanctions or not self.sees_everyone)

    @property
    def sees_everyone(self) -> bool:
        return self.network == "complete" and self.edges is None

    def timeline(self) -> dict[int, Self]:
        """The settings in force after each number of steps at which they change, from 0. All have the same `norms`."""
        timeline, settings = {0: self}, self
        for phase in self.phases:
            changes = {key: value for key, value in phase if value is not None and key != "at"}
            for key in ("stakes", "costs"):
                changes[key] = getattr(settings, key) | changes.get(key, {})
            if isinstance(phase.detection, dict):
                changes["detection"] = {
                    norm.name: settings.detection_of(norm) for norm in self.norms
                } | phase.detection
            if phase.sanctions and settings.sanctions:
                changes["sanctions"] = settings.sanctions.model_copy(
                    update=phase.sanctions.model_dump(exclude_unset=True)
                )
            settings = timeline[phase.at - 1] = settings.model_copy(update=changes | {"judged": self.norms})
        return timeline

    def detection_of(self, norm: Norm) -> float:
        return self.detection.get(norm.name, 1) if isinstance(self.detection, dict) else self.detection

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
