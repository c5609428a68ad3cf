"""The small core that every norm is lowered to, and that every evaluator and prover handles.

Nodes are interned: equal subformulas are one object, within a norm and across norms, so they hash and
compare by identity. Build them with positional arguments, or with the functions in `build`.

Every node is read at one step of one agent's history. A formula is true, false or unknown, by Kleene's
rules; a term has a value or is unknown. Times and durations are whole numbers: microseconds, where the
log has timestamps.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from threading import Lock
from typing import Any, ClassVar, Literal, dataclass_transform
from weakref import WeakValueDictionary

RELATIVE_TOLERANCE = 1e-9
ABSOLUTE_TOLERANCE = 1e-12
SECOND = 1_000_000
DAY = 86_400 * SECOND


class Type(enum.StrEnum):
    BOOL = "bool"
    WHOLE = "whole"
    NUMBER = "number"
    TEXT = "text"
    TIME = "time"
    DATE = "date"
    DURATION = "duration"


@dataclass(frozen=True)
class Days:
    """A way to number local dates: all of them, or working days (Monday to Friday, less the holidays).

    Holidays are counted in days from 1970-01-01. `evaluate.calendar.day_number` does the numbering.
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
    _nodes: ClassVar[WeakValueDictionary[tuple[object, ...], Any]] = WeakValueDictionary()
    _lock: ClassVar[Lock] = Lock()

    def __init__(cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any]) -> None:
        super().__init__(name, bases, namespace)
        cls.__match_args__ = tuple(namespace.get("__annotations__", ()))  # type: ignore[misc]

    def __call__(cls, *values: object) -> Any:
        with _Interned._lock:
            node = _Interned._nodes.get((cls, values))
            if node is None:
                node = _Interned._nodes[cls, values] = super().__call__()
                vars(node).update(zip(cls.__match_args__, values, strict=True))
            return node


class Node(metaclass=_Interned):
    @property
    def fields(self) -> tuple[Any, ...]:
        return tuple(getattr(self, name) for name in vars(type(self))["__match_args__"])

    @cached_property
    def children(self) -> tuple[Node, ...]:
        flat = (item for value in self.fields for item in (value if isinstance(value, tuple) else (value,)))
        return tuple(item for item in flat if isinstance(item, Node))

    @cached_property
    def free(self) -> frozenset[Var]:
        """The `let` variables that this node reads and does not bind."""
        if isinstance(self, Var):
            return frozenset({self})
        if isinstance(self, Let):
            return self.value.free | (self.body.free - {self.variable})
        return frozenset().union(*(child.free for child in self.children))

    @cached_property
    def depth(self) -> int:
        return 1 + max((child.depth for child in self.children), default=0)

    @cached_property
    def _kinds(self) -> frozenset[type[Node]]:
        return frozenset({type(self)}).union(*(child._kinds for child in self.children))

    def contains(self, kinds: Iterable[type[Node]]) -> bool:
        """Whether this node, or one under it, is of one of these kinds."""
        return not self._kinds.isdisjoint(kinds)

    def map(self, change: Callable[[Node], Node]) -> Node:
        """The same node with `change` applied to each child."""

        def changed(value: object) -> object:
            if isinstance(value, tuple):
                return tuple(map(changed, value))
            return change(value) if isinstance(value, Node) else value

        return type(self)(*map(changed, self.fields))

    def __reduce__(self) -> tuple[type[Node], tuple[Any, ...]]:
        return type(self), self.fields

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self.fields))})"


class Const(Node):
    """A bool, a number, a time, a duration, or a text that is already folded.

    Only a constant has the type DATE. It is a quoted date with no time of day, held as its local midnight.
    """

    value: bool | int | float | str
    type: Type


class Action(Node):
    """The step has this action."""

    name: str


class Role(Node):
    """The step's role is one of these, which include the roles below them. Unknown if it is missing."""

    names: tuple[str, ...]


class State(Node):
    """A state's value: a formula if it is a bool, and else a term.

    A `carried` one has its latest value so far. `local` gives a time as it was written, not as an instant.
    """

    name: str
    type: Type
    carried: bool
    local: bool


class Now(Node):
    """The step's time. `local` gives it as it was written, not as an instant."""

    local: bool


class AgentId(Node):
    """Who this history belongs to. It is only ever compared with another agent's, for equality."""


class Var(Node):
    """The value that the nearest enclosing `Let` of this variable holds. A formula if it is a bool."""

    name: str
    type: Type


class Not(Node):
    operand: Node


class And(Node):
    operands: tuple[Node, ...]


class Or(Node):
    operands: tuple[Node, ...]


class Known(Node):
    """Whether a term has a value, or a formula is true or false. Never unknown itself."""

    operand: Node


class Compare(Node):
    """`=` or `<` of two terms. Unless it is `exact`, values within the tolerances are equal and not less.

    Two whole numbers always compare exactly. A bare date is compared by day, through `dates.by_day`.
    """

    operator: Literal["=", "<"]
    left: Node
    right: Node
    exact: bool


class Like(Node):
    """A text matches one of these folded patterns, whole: `*` is any run of characters and `?` any one."""

    operand: Node
    patterns: tuple[str, ...]


class Prime(Node):
    """A number is whole and prime."""

    operand: Node


class Arithmetic(Node):
    """`div` rounds down, and `mod` has the divisor's sign, as in Python. What is not finite is unknown."""

    operator: Literal["+", "-", "*", "/", "div", "mod", "^"]
    left: Node
    right: Node


class Abs(Node):
    operand: Node


class DayNumber(Node):
    """The number of a local time's date."""

    operand: Node
    days: Days


class Tally(Node):
    """How many of these formulas are true. Unknown if any is. Of one formula, it is that bool as a term."""

    operands: tuple[Node, ...]


class Neighbour(Node):
    """`previous` or `next`: the operand at the adjacent step, if that exists and is in the strict window.

    False if it does not, or unknown if there is no such step yet and the window is still open.
    """

    window: Window
    operand: Node


class Reach(Node):
    """`since` or `until`: `goal` at a step in the window, and `through` at each step on the way there.

    The way starts at this step (at the adjacent one, if the window is strict) and stops short of the goal.
    While the window is open, a goal may still come after the logged steps, if `through` holds to their end.
    """

    window: Window
    through: Node
    goal: Node


class Prior(Node):
    """A term at the previous step. Unknown at the first."""

    operand: Node


class Aggregate(Node):
    """A term over the steps in a backward window, this one included, at which `where` is not false.

    Unknown if `where` or the term is unknown at a step that it uses; `latest` uses only the last one.
    With no steps, `sum` is 0 and the others are unknown. `count (F)` is the sum of 1 where F.
    """

    function: Literal["sum", "min", "max", "mean", "latest"]
    window: Window
    operand: Node
    where: Node


class Let(Node):
    """The formula or term `body`, with `variable` held at what `value` is at this step, known or not."""

    variable: Var
    value: Node
    body: Node


class Agents(Node):
    """A formula over all agents that ever have one of these roles, each read at this step's time.

    Inside `body` the history is that agent's; whatever it needs of other agents is held by a `Let` outside.
    An agent with no step at this time is read at an empty one, put into its history for this reading alone
    (no actions, no states but the carried ones, and the role of its previous step, or else of its first).
    One with several has the body if any of them has. `exists` is a formula; `count` is a term, unknown if any case is.
    """

    function: Literal["exists", "count"]
    roles: tuple[str, ...]
    body: Node


class LogWide(Node):
    """What names no agent, read in the log's own history: an empty step at each time that has any step.

    So in `later[0, 1] exists b: Chief (Signs(b))` the next step may be anyone's.
    """

    body: Node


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
    if isinstance(node, (Const, State, Var)):
        return node.type is Type.BOOL
    if isinstance(node, (Let, LogWide)):
        return is_formula(node.body)
    if isinstance(node, Agents):
        return node.function == "exists"
    return not isinstance(node, (Now, AgentId, Arithmetic, Abs, DayNumber, Tally, Prior, Aggregate))
