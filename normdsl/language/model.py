"""What a file means once it is checked: a vocabulary, and norms over core formulas."""

from __future__ import annotations

import enum
import fnmatch
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

from normdsl.diagnostics import Source, Span, error, listed, suggest
from normdsl.display import Displayed, rendered
from normdsl.language import build, core
from normdsl.language.clock import Clock as Clock
from normdsl.language.syntax import ast

if TYPE_CHECKING:
    from normdsl.language.world import World

DEFAULT_STAKE = 2


def fold(text: str) -> str:
    """The form in which names and texts are compared: letter case and surrounding spaces do not count."""
    return unicodedata.normalize("NFKC", text).strip().casefold()


def matcher(patterns: Sequence[str]) -> re.Pattern[str]:
    """The patterns of `like` as one regular expression, in which a bracket stands for itself."""
    return re.compile("|".join(fnmatch.translate(pattern.replace("[", "[[]")) for pattern in patterns))


class Verdict(enum.StrEnum):
    """What a norm says of one occasion. Each member is equal to its name as a lower-case string.

    An occasion is a step, or a period of a periodic duty, at which the norm's condition is not false.

    - `SATISFIED`: the condition and the requirement both hold.
    - `EXCUSED`: it is not satisfied, but the `unless` clause holds.
    - `REPAIRED`: the requirement fails with no excuse, but the `otherwise` clause holds.
    - `VIOLATED`: the requirement fails, with no excuse and no repair.
    - `UNDECIDED`: the log cannot tell, because a value is missing or a window reaches outside it.
    """

    SATISFIED = "satisfied"
    VIOLATED = "violated"
    REPAIRED = "repaired"
    EXCUSED = "excused"
    UNDECIDED = "undecided"


@dataclass(frozen=True)
class Sort:
    """The values that a state or an action's argument may have.

    A closed sort has `members`, which rise if it is `ordered`, and any other value is an error. An open one has
    what the log holds. Its `kind` says how two values match: as texts, as numbers, or as ids, whose letter case counts.
    """

    name: str
    kind: Literal["text", "number", "id"] = "text"
    members: tuple[str, ...] = ()
    ordered: bool = False

    @property
    def type(self) -> core.Type:
        return core.Type.NUMBER if self.kind == "number" else core.Type.TEXT


@dataclass(frozen=True)
class Parameter:
    """A data argument of an action, and the column that holds it."""

    sort: Sort
    column: str
    span: Span


@dataclass(frozen=True)
class ActionDecl:
    """One thing that a step may have: `Uses(a, Romberg)` has the name Romberg and the verb Uses.

    An action with no object, `Signs(a)`, is its own verb. A log may spell an `exact` one in only one way.
    `parameters` are its data arguments, of which a step may hold several tuples.
    """

    name: str
    verb: str
    span: Span
    exact: bool = False
    parameters: tuple[Parameter, ...] = ()


@dataclass(frozen=True)
class StateDecl:
    """The type is BOOL, NUMBER, TEXT or TIME. A time is of the log's own kind.

    A log may spell each text of an `exact` state in only one way. A state declared with a `sort` has its type.
    """

    name: str
    type: core.Type
    column: str
    carried: bool
    span: Span
    exact: bool = False
    sort: Sort | None = None


@dataclass(frozen=True)
class Vocabulary:
    """Declarations by name, in file order. A role maps to itself and every role below it.

    `sorts` has the members of each closed sort.
    """

    sorts: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    roles: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    actions: Mapping[str, ActionDecl] = field(default_factory=dict)
    states: Mapping[str, StateDecl] = field(default_factory=dict)
    open_sorts: Mapping[str, Sort] = field(default_factory=dict)

    @cached_property
    def verbs_with_objects(self) -> frozenset[str]:
        """One of a verb's objects may be named like the verb, as in `Does({Does, Rests})`."""
        return frozenset(action.verb for action in self.actions.values() if action.name != action.verb)


@dataclass(frozen=True)
class Every:
    """A periodic duty: `every LENGTH from START until STOP`.

    A spell opens at a step where `start` is true and none is open, and closes at the first later step where
    `stop` is true, or else runs to the log's end. One that opens at a history's last step closes there if `stop`
    is true. It is cut into periods `[s, s + length)`, `[s + length, ...)`,
    up to the one that holds its end, each with one verdict. The norm's condition reads carried states at the
    spell's last step up to the period's start, and all else at the opening step (`periodic.split_condition`).
    Its requirement, `unless` and `otherwise` hold for a period if they do at any of the spell's steps in it.
    A period that `stop` cuts short counts as having a true `unless`. In one that is not over at the log's end
    (the end is before `s + length`, or on whole-number times before its last time), false counts as unknown.
    """

    length: int
    start: core.Node
    stop: core.Node


@dataclass(frozen=True)
class Target:
    """The share of occasions, or of agents, that must comply."""

    share: float
    of: Literal["occasions", "agents"]


class HeadVariable(NamedTuple):
    """A variable of an open sort in a norm's head."""

    variable: core.Var
    sort: Sort


class Defeater(NamedTuple):
    """`unless condition`, which excuses, or `unless condition then requirement`, which asks for that instead."""

    condition: core.Node
    requirement: core.Node | None


class Chain(NamedTuple):
    """A requirement as it is written, with its `unless` clauses in order. The last one that holds decides."""

    requirement: core.Node
    defeaters: tuple[Defeater, ...]

    def folded(self) -> tuple[core.Node, core.Node]:
        """The one requirement and the one exception that give the chain's verdicts."""
        requirement = self.requirement
        unless: core.Node = core.FALSE
        for condition, instead in self.defeaters:
            if instead is None:
                unless = build.any_of([unless, condition])
                continue
            # Where the condition is unknown, this is still true or false if both requirements are.
            kept = build.all_of([requirement, build.implies(condition, instead)])
            requirement = build.any_of([build.all_of([condition, instead]), kept])
            unless = build.all_of([unless, build.negate(condition)])
        return requirement, unless


@dataclass(frozen=True)
class Norm(Displayed):
    """One checked norm: wherever `condition` holds, `requirement` must. Get one from a `NormSet`, by name.

    - `name`, `title`, `text`: its name, its quoted title if any, and its source. `span` is where the name stands.
    - `condition`, `requirement`: the two sides of its outermost `->`, as core formulas about the variable `agent`.
      Without a `->`, the condition is TRUE.
    - `unless`, `otherwise`: the exception and the repair. Each is FALSE where it is not written.
    - `chain`: what is written, if it has `unless ... then` or several exceptions. They are folded into
      `requirement` and `unless`, so only what shows a norm to people needs this.
    - `variables`: the typed variables of its head, which are free in its formulas. It has an occasion for each
      step and each binding of them that its condition's actions give.
    - `every`, `target`, `reward`, `penalty`, `source`: its other clauses, or None.
    - `per`: the column that groups its histories, if that is not the log's agent.
    - `clock`: the kind of time that it needs, if any, because of what stands at `clock_span`.
    - `allow`: the codes of the lint findings that it silences. `allow_with` has each code that it silences only
      beside one other norm, with that norm's name.
    - `vocabulary`: the declarations in scope, which let it be shown on its own.
    """

    name: str
    condition: core.Node
    requirement: core.Node
    span: Span
    unless: core.Node = core.FALSE
    otherwise: core.Node = core.FALSE
    title: str | None = None
    text: str = ""
    agent: str = "a"
    reward: float | None = None
    penalty: float | None = None
    source: str | None = None
    clock: Clock | None = None
    clock_span: Span | None = None
    per: str | None = None
    every: Every | None = None
    target: Target | None = None
    allow: frozenset[str] = frozenset()
    allow_with: frozenset[tuple[str, str]] = frozenset()
    vocabulary: Vocabulary | None = field(default=None, compare=False, repr=False)
    variables: tuple[HeadVariable, ...] = ()
    chain: Chain | None = None

    @property
    def formulas(self) -> tuple[core.Node, ...]:
        """Its condition, requirement, `unless` and `otherwise`, then the start and stop of a periodic duty."""
        spell = (self.every.start, self.every.stop) if self.every else ()
        return (self.condition, self.requirement, self.unless, self.otherwise, *spell)

    def stake(self, default: float = DEFAULT_STAKE) -> float:
        """What a breach loses in a game: its `reward` plus its `penalty`, or the default if it has neither."""
        return (
            default
            if self.reward is None and self.penalty is None
            else (self.reward or 0) + (self.penalty or 0)
        )

    @cached_property
    def nodes(self) -> tuple[core.Node, ...]:
        """Each node of its formulas, once, children first."""
        return tuple(core.walk(*self.formulas))

    @cached_property
    def kinds(self) -> frozenset[type[core.Node]]:
        """The classes of its nodes."""
        return frozenset(map(type, self.nodes))

    def _repr_latex_(self) -> str | None:
        return rendered("as_latex", self)


@dataclass(frozen=True)
class Claim:
    """`possible` or `never`: whether a history that keeps all norms can have a step where a formula is true.

    `ban` is the norm that forbids the formula, with the claim's name and place. Its condition is the formula.
    """

    possible: bool
    ban: Norm


def refuse_links(norms: Iterable[Norm]) -> None:
    """Raises `InputError` if one of these norms, which are about to be read in a log, needs a network."""
    for norm in norms:
        if core.Linked in norm.kinds:
            advice = (
                "only an `induction` stage has one: leave this norm out, "
                "or compare a state that the log has, as in `b.ward = a.ward`"
            )
            raise error(f"`{norm.name}` uses `linked`, and a log has no network", norm.span, advice)


@dataclass(frozen=True)
class Moment:
    """A time and its offset in seconds, as a log holds them. It is `bare` if it was a date alone."""

    time: int
    offset: int
    span: Span
    bare: bool = False


@dataclass(frozen=True)
class ExampleStep:
    """One `at` line of an example, with the role that its agent has there.

    `tuples` has the arguments of those of its `actions` that take data, with None for a missing value.
    """

    at: Moment
    role: str | None
    actions: frozenset[str]
    states: Mapping[str, float | str | Moment]
    tuples: Mapping[str, tuple[tuple[float | str | None, ...], ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class Expectation:
    """All of a norm's verdicts, for one agent or for everyone. A verdict with no times may come at any."""

    norm: Norm
    agent: str | None
    verdicts: Mapping[Verdict, tuple[Moment, ...]]
    span: Span


@dataclass(frozen=True)
class Example:
    """A checked `example` block: a small log, by agent, and the verdicts that it should get.

    `origin` is the time that its durations count from, and `end` is where its log ends.
    """

    title: str
    span: Span
    clock: Clock
    histories: Mapping[str, tuple[ExampleStep, ...]]
    origin: int
    end: Moment
    expectations: tuple[Expectation, ...]


@dataclass(frozen=True)
class NormSet(Displayed):
    """The norms that `load` or `parse` gives, with everything in scope around them.

    Iterate over it for the norms that commands work on, index it by name for any norm in scope, and narrow it with
    `select`. It never changes.

    - `norms`: the norms that commands work on. `known` has every norm in scope by name, imported ones too.
    - `spaces`: the norms of each named space.
    - `vocabulary`: the sorts, roles, actions and states that are declared.
    - `files`: each parsed file after those that it imports, so a named one is last.
    - `log_blocks`: the `log` blocks, in that order too. Later keys override earlier ones.
    - `used`: the span of the name of each declaration, or member of one, that something refers to.
    - `examples`: the `example` blocks of the named files alone.
    - `claims`: the `possible` and `never` blocks of the named files alone, which `lint` proves.
    - `world`: the `world` block in scope, which may be an imported one, or None.
    """

    norms: tuple[Norm, ...]
    vocabulary: Vocabulary
    known: Mapping[str, Norm] = field(default_factory=dict, repr=False)
    spaces: Mapping[str, tuple[Norm, ...]] = field(default_factory=dict, repr=False)
    log_blocks: tuple[ast.Block, ...] = field(default=(), repr=False)
    files: tuple[ast.File, ...] = field(default=(), repr=False)
    used: frozenset[Span] = field(default=frozenset(), repr=False)
    examples: tuple[Example, ...] = field(default=(), repr=False)
    world: World | None = field(default=None, repr=False)
    claims: tuple[Claim, ...] = field(default=(), repr=False)

    @property
    def sources(self) -> tuple[Source, ...]:
        """The name and text of each of `files`."""
        return tuple(file.source for file in self.files)

    def __iter__(self) -> Iterator[Norm]:
        return iter(self.norms)

    def __len__(self) -> int:
        return len(self.norms)

    def __getitem__(self, name: str) -> Norm:
        """The norm of this name, which may be an imported one. Raises `InputError` if there is none."""
        if name not in self.known:
            choices = f"the norms are {listed(self.known)}"
            raise error(f"there is no norm `{name}`", help=suggest(name, self.known, choices))
        return self.known[name]

    def with_norms(self, norms: Iterable[Norm]) -> NormSet:
        """A set with the same scope that works on these norms, each once."""
        return replace(self, norms=tuple({norm.name: norm for norm in norms}.values()))

    def select(self, *names: str) -> NormSet:
        """A set with the same scope that works on the named spaces and norms, which may be imported ones.

        Raises `InputError` for a name that is neither.
        """
        choices = [*self.spaces, *self.known]
        for name in names:
            if name not in choices:
                advice = suggest(name, choices, f"choose from {listed(choices)}")
                raise error(f"there is no space or norm `{name}`", help=advice)
        groups = (self.spaces[name] if name in self.spaces else (self.known[name],) for name in names)
        return self.with_norms(norm for group in groups for norm in group)
