"""The small core that every norm is lowered to, and that every evaluator and prover handles.

Nodes are interned: equal subformulas are one object, within a norm and across norms, so they hash and
compare by identity. Build them with positional arguments, or with the functions in `build`.

Every node is read at one step of one agent's history. A formula is true, false or unknown, by Kleene's
rules; a term has a value or is unknown. Times and durations are whole numbers: microseconds, where the
log has timestamps.

`Node` is the closed union of the node classes. A `match` that must handle them all ends in `assert_never`, so
once a new class is added to the union, mypy lists the places that need a case for it.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from threading import Lock
from typing import Any, ClassVar, Literal, assert_never, cast, dataclass_transform
from weakref import WeakValueDictionary

RELATIVE_TOLERANCE = 1e-9
ABSOLUTE_TOLERANCE = 1e-12
SECOND = 1_000_000
HOUR = 3_600 * SECOND
DAY = 24 * HOUR
# The units in which a duration is written, from the largest.
MICROSECONDS = {"w": 7 * DAY, "d": DAY, "h": HOUR, "min": 60 * SECOND, "s": SECOND, "ms": SECOND // 1000}
# Day 0, the first of January 1970, was a Thursday.
EPOCH_WEEKDAY = 4
# A float holds every whole number up to this size, and only some beyond it.
MAX_WHOLE = 2**53

AggregateFunction = Literal["sum", "min", "max", "mean", "latest"]


class Type(enum.StrEnum):
    BOOL = "bool"
    WHOLE = "whole"
    NUMBER = "number"
    TEXT = "text"
    TIME = "time"
    DATE = "date"
    INSTANT = "instant"
    DURATION = "duration"
    ID = "id"


@dataclass(frozen=True)
class Days:
    """A way to number local dates: all of them, or working days (Monday to Friday, less the holidays).

    Holidays are counted in days from 1970-01-01. `arrays.day_number` does the numbering.
    """

    working: bool = False
    holidays: tuple[int, ...] = ()


@dataclass(frozen=True)
class Window:
    """The steps from `low` to `high` away, both included, before this step or after it.

    `high` is None where there is no bound. A `strict` window leaves this step out; tied steps on the
    window's side of it stay in. With `days`, distance is the difference of the steps' day numbers.
    """

    forward: bool
    low: int = 0
    high: int | None = None
    strict: bool = False
    days: Days | None = None


@dataclass_transform(frozen_default=True, eq_default=False)
class _Interned(type):
    _nodes: ClassVar[WeakValueDictionary[tuple[object, ...], object]] = WeakValueDictionary()
    _lock: ClassVar[Lock] = Lock()

    def __init__(cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any]) -> None:
        super().__init__(name, bases, namespace)
        cls.__match_args__ = tuple(namespace.get("__annotations__", ()))  # type: ignore[misc]

    def __call__(cls, *values: Any) -> Any:
        if cls is Const:
            values = _canonical(*values)
        with _Interned._lock:
            node = _Interned._nodes.get((cls, values))
            if node is None:
                node = _Interned._nodes[cls, values] = super().__call__()
                vars(node).update(zip(cls.__match_args__, values, strict=True))
            return node


def _canonical(value: bool | float | str, kind: Type) -> tuple[bool | float | str, Type]:
    """A constant's fields. Python equates 1, 1.0 and True, so the one to come first would else stand for all."""
    if isinstance(value, str):
        return value, kind
    if kind is Type.BOOL:
        return bool(value), kind
    if kind is Type.NUMBER or value % 1 != 0:
        return float(value) + 0.0, kind  # There is one zero.
    return int(value), kind


class NodeBase(metaclass=_Interned):
    """What all nodes share. A subclass's annotations are its fields, in order."""

    @property
    def fields(self) -> tuple[Any, ...]:
        return tuple(getattr(self, name) for name in vars(type(self))["__match_args__"])

    @cached_property
    def children(self) -> tuple[Node, ...]:
        flat = (item for value in self.fields for item in (value if isinstance(value, tuple) else (value,)))
        return cast("tuple[Node, ...]", tuple(item for item in flat if isinstance(item, NodeBase)))

    @cached_property
    def free(self) -> frozenset[Var]:
        """The variables that this node reads and does not bind."""
        if isinstance(self, Var):
            return frozenset({self})
        if isinstance(self, Let):
            return self.value.free | (self.body.free - {self.variable})
        if isinstance(self, DataQuantifier):
            return self.body.free - {self.variable}
        return frozenset().union(*(child.free for child in self.children))

    @cached_property
    def depth(self) -> int:
        return 1 + max((child.depth for child in self.children), default=0)

    @cached_property
    def _kinds(self) -> frozenset[type[NodeBase]]:
        return frozenset({type(self)}).union(*(child._kinds for child in self.children))

    def contains(self, kinds: Iterable[type[Node]]) -> bool:
        """Whether this node, or one under it, is of one of these kinds."""
        return not self._kinds.isdisjoint(kinds)

    def map(self, change: Callable[[Node], Node]) -> Node:
        """The same node with `change` applied to each child."""

        def changed(value: object) -> object:
            if isinstance(value, tuple):
                return tuple(map(changed, value))
            return change(cast("Node", value)) if isinstance(value, NodeBase) else value

        return cast("Node", type(self)(*map(changed, self.fields)))

    def __reduce__(self) -> tuple[type[NodeBase], tuple[object, ...]]:
        return type(self), self.fields

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self.fields))})"


class Const(NodeBase):
    """A bool, a number, a time, a duration, or a text that is already folded.

    Only a constant has the type DATE. It is a quoted date with no time of day, held as its local midnight.
    Likewise an INSTANT is a quoted time that had an offset, where a constant TIME is on the log's local clock.
    An ID is a text that is compared with a value of an `id` sort, and so keeps its letter case.
    """

    value: bool | int | float | str
    type: Type


class Action(NodeBase):
    """The step has this action."""

    name: str


class Event(NodeBase):
    """The step has this action with these arguments. Each is a variable, a constant, or None for any at all.

    It is true if one of the step's tuples equals the arguments, and else unknown if one would but for values that
    are missing, in the tuple or in a variable. Numbers match exactly. An empty list in a cell equals no value.
    """

    name: str
    arguments: tuple[Var | Const | None, ...]


class Role(NodeBase):
    """The step's role is one of these, which include the roles below them. Unknown if it is missing."""

    names: tuple[str, ...]


class State(NodeBase):
    """A state's value: a formula if it is a bool, and else a term.

    A `carried` one has its latest value so far. `local` gives a time as it was written, not as an instant.
    """

    name: str
    type: Type
    carried: bool
    local: bool


class Now(NodeBase):
    """The step's time. `local` gives it as it was written, not as an instant."""

    local: bool


class AgentId(NodeBase):
    """Who this history belongs to. It is only ever compared with another agent's, for equality or by `Linked`."""


class Linked(NodeBase):
    """The first agent sees the second in a stage's network, at this step. Nobody is linked to itself.

    Both are agents' ids, so it stands only inside `Agents`. A log has no network, so what judges one refuses it.
    """

    viewer: Node
    seen: Node


class Var(NodeBase):
    """The value that a `Let`, a `DataQuantifier` or the norm's head gives it. A formula if it is a bool."""

    name: str
    type: Type

    @property
    def is_implicit(self) -> bool:
        """Whether the compiler made it up, so that its name means nothing to a reader."""
        return self.name.startswith("@")


class Not(NodeBase):
    operand: Node


class And(NodeBase):
    operands: tuple[Node, ...]


class Or(NodeBase):
    operands: tuple[Node, ...]


class Known(NodeBase):
    """Whether a term has a value, or a formula is true or false. Never unknown itself."""

    operand: Node


class Compare(NodeBase):
    """`=` or `<` of two terms. Unless it is `exact`, values within the tolerances are equal and not less.

    Two whole numbers always compare exactly. A bare date is compared by day, through `dates.by_day`.
    """

    operator: Literal["=", "<"]
    left: Node
    right: Node
    exact: bool


class Like(NodeBase):
    """A text matches one of these folded patterns, whole: `*` is any run of characters and `?` any one."""

    operand: Node
    patterns: tuple[str, ...]


class Prime(NodeBase):
    """A number is whole and prime."""

    operand: Node


class Arithmetic(NodeBase):
    """One of `operators.OPERATORS`. What is not finite is unknown.

    `div` rounds down, and `mod` has the divisor's sign, as in Python.
    """

    operator: str
    left: Node
    right: Node


class Apply(NodeBase):
    """One of `operators.FUNCTIONS`, applied to numbers. What is not finite is unknown."""

    function: str
    arguments: tuple[Node, ...]


class Hour(NodeBase):
    """The hour of a local time, from 0 to 23."""

    operand: Node


class Weekday(NodeBase):
    """The day of the week of a local time, from 1, Monday, to 7."""

    operand: Node


class DayNumber(NodeBase):
    """The number of a local time's date."""

    operand: Node
    days: Days


class Tally(NodeBase):
    """How many of these formulas are true. Unknown if any is. Of one formula, it is that bool as a term."""

    operands: tuple[Node, ...]


class If(NodeBase):
    """The term `then` if the condition is true, and `otherwise` if it is false. Unknown if the condition is.

    The branch that is not chosen does not matter, even if it is unknown. The branches are never formulas.
    """

    condition: Node
    then: Node
    otherwise: Node


class Chance(NodeBase):
    """A formula that is true with this probability, drawn afresh at each step. Only a world has one.

    `site` tells the draws of a world apart: one node is one draw, wherever it is read.
    """

    site: int
    probability: Node


class Pick(NodeBase):
    """One of these terms, each as likely, drawn afresh at each step. `site` is as in `Chance`."""

    site: int
    options: tuple[Node, ...]


class Neighbour(NodeBase):
    """`previous` or `next`: the operand at the adjacent step, if that exists and is in the strict window.

    False if it does not, or unknown if there is no such step yet and the window is still open.
    """

    window: Window
    operand: Node


class Reach(NodeBase):
    """`since` or `until`: `goal` at a step in the window, and `through` at each step on the way there.

    The way starts at this step (at the adjacent one, if the window is strict) and stops short of the goal.
    While the window is open, a goal may still come after the logged steps, if `through` holds to their end.
    """

    window: Window
    through: Node
    goal: Node


class Matched(NodeBase):
    """This step has `trigger`, and gets a step with `reply` in the forward window that no other trigger gets.

    The triggers take their turns in order, and each takes the first reply in its window that is still free, which
    may be its own step. That is a largest matching. It is true if that holds with every unknown trigger present and
    every unknown reply absent, and false if it fails the other way round. Otherwise it is unknown, and so is an
    unmatched trigger whose window is open. A reply counts as unknown if a window from before an extract may reach it.
    """

    window: Window
    trigger: Node
    reply: Node


class Prior(NodeBase):
    """A term at the previous step. Unknown at the first."""

    operand: Node


class Aggregate(NodeBase):
    """A term over the steps in a backward window, this one included, at which `where` is not false.

    Unknown if `where` or the term is unknown at a step that it uses; `latest` uses only the last one.
    With no steps, `sum` is 0 and the others are unknown. `count (F)` is the sum of 1 where F.
    """

    function: AggregateFunction
    window: Window
    operand: Node
    where: Node


class Let(NodeBase):
    """The formula or term `body`, with `variable` held at what `value` is at this step, known or not."""

    variable: Var
    value: Node
    body: Node


class DataQuantifier(NodeBase):
    """A formula over the values of an open sort that this history has, at any step, in one of the `places`.

    A place is an action's name and the position of an argument. `exists` is a formula; `count` is a term, unknown
    if any case is. There is one more case, which is never true: that of an *unseen* value. It equals no argument in
    the log, and is unknown as a term. Its case is unknown if the body is not false of it, and either the body has
    guards (`analysis.guards`) or the history may hide values: it is open, is an extract, or lacks an argument.
    """

    function: Literal["exists", "count"]
    variable: Var
    sort: str
    places: tuple[tuple[str, int], ...]
    body: Node


class Agents(NodeBase):
    """A formula over all agents that ever have one of these roles, each read at this step's time.

    Inside `body` the history is that agent's; whatever it needs of other agents is held by a `Let` outside.
    An agent with no step at this time is read at an empty one, put into its history for this reading alone
    (no actions, no states but the carried ones, and the role of its previous step, or else of its first).
    One with several has the body if any of them has. `exists` is a formula; `count` is a term, unknown if any case is.
    """

    function: Literal["exists", "count"]
    roles: tuple[str, ...]
    body: Node


class LogWide(NodeBase):
    """What names no agent, read in the log's own history: an empty step at each time that has any step.

    So in `later[0, 1] exists b: Chief (Signs(b))` the next step may be anyone's.
    """

    body: Node


# The terms that are worked out from their children's values at the same step, and are unknown if one of those is.
Calculation = Arithmetic | Apply | Hour | Weekday | DayNumber

Leaf = Const | Action | Event | Role | State | Now | AgentId | Var
# The nodes that read their children at the same step, and those that read them at other steps or in other histories.
SameStep = Not | And | Or | Known | Compare | Like | Prime | Calculation | Tally | If | Let | DataQuantifier
Temporal = Neighbour | Reach | Matched | Prior | Aggregate
OtherSteps = Temporal | Agents | LogWide

# Only a world has draws, so nothing that judges a log or a norm meets them.
Draw = Chance | Pick

Node = Leaf | SameStep | OtherSteps | Draw | Linked

# The time operators and the nodes that read other histories, in the form that `contains` takes.
TEMPORAL = (Neighbour, Reach, Matched, Prior, Aggregate)
ACROSS_HISTORIES = (Agents, LogWide)
OVER_DATA = (Event, DataQuantifier)

TRUE = Const(True, Type.BOOL)
FALSE = Const(False, Type.BOOL)


def walk(*roots: Node) -> Iterator[Node]:
    """Each distinct node under the roots, once, children before their parents."""
    seen: set[Node] = set()

    def visit(node: Node) -> Iterator[Node]:
        if node not in seen:
            seen.add(node)
            for child in node.children:
                yield from visit(child)
            yield node

    for root in roots:
        yield from visit(root)


def is_formula(node: Node) -> bool:
    """Whether a node is true, false or unknown, as opposed to a term, which has a value."""
    match node:
        case Const() | State() | Var():
            return node.type is Type.BOOL
        case Not() | And() | Or() | Compare() | Action() | Reach() | Neighbour():
            return True
        case Role() | Known() | Like() | Prime() | Chance() | Linked() | Event() | Matched():
            return True
        case Let() | LogWide():
            return is_formula(node.body)
        case Agents() | DataQuantifier():
            return node.function == "exists"
        case Now() | Arithmetic() | Tally() | Aggregate() | Prior() | AgentId():
            return False
        case Apply() | Hour() | Weekday() | DayNumber() | If() | Pick():
            return False
    assert_never(node)
