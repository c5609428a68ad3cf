"""The typed syntax tree. Every node knows the span of source that it came from."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from normdsl.diagnostics import Source, Span
from normdsl.language.operators import FUNCTIONS, Function


@dataclass(frozen=True, eq=False)
class Node:
    span: Span


class Expr(Node):
    """A formula, a term, or the value of a setting."""


@dataclass(frozen=True, eq=False)
class Name(Expr):
    text: str


@dataclass(frozen=True, eq=False)
class Text(Expr):
    """A quoted string, without its quotes and escapes."""

    text: str


@dataclass(frozen=True, eq=False)
class Number(Expr):
    value: int | float


@dataclass(frozen=True, eq=False)
class Duration(Expr):
    microseconds: int


@dataclass(frozen=True, eq=False)
class Dotted(Expr):
    """`a.lactate` in a formula, or `induction.belief.N1` in a scenario."""

    parts: tuple[Name, ...]


@dataclass(frozen=True, eq=False)
class Call(Expr):
    """`name(arguments)`. Only a setting's value may have keywords."""

    name: Name
    arguments: tuple[Expr, ...]
    keywords: tuple[Setting, ...] = ()

    @property
    def function(self) -> Function | None:
        """The function of numbers that has this name and takes these arguments. A declaration may hide it."""
        function = FUNCTIONS.get(self.name.text)
        fits = function is not None and len(self.arguments) == len(function.parameters) and not self.keywords
        return function if fits else None


@dataclass(frozen=True, eq=False)
class SetOf(Expr):
    """`{X, Y}`."""

    items: tuple[Expr, ...]


@dataclass(frozen=True, eq=False)
class ListOf(Expr):
    """`[x, y]`, in a setting."""

    items: tuple[Expr, ...]


@dataclass(frozen=True, eq=False)
class MapOf(Expr):
    """`{key: value}`, in a setting."""

    items: tuple[tuple[Name | Text, Expr], ...]


@dataclass(frozen=True, eq=False)
class Window(Node):
    """`[low, high]`, where a `high` of None is `*`. `units` are the words after either bound, or both."""

    low: Expr
    high: Expr | None
    units: tuple[Name, ...]


@dataclass(frozen=True, eq=False)
class Operation(Expr):
    """An operator, by its ASCII spelling, and its operands.

    `and` and `or` have two or more. `-` has one or two. `..` is a range, in a space. An aggregate
    (`count`, `sum`, `min`, `max`, `mean`, `latest`) has its term and then, if written, its `where`.
    """

    operator: str
    operands: tuple[Expr, ...]
    window: Window | None = None


@dataclass(frozen=True, eq=False)
class Binder(Expr):
    """`forall`, `exists` or `count` `x: DOMAIN (BODY)`, or `let x = DOMAIN (BODY)`."""

    keyword: str
    variable: Name
    domain: Expr
    body: Expr


@dataclass(frozen=True, eq=False)
class WithHolidays(Expr):
    """A `where` formula, with the holidays in scope, in days from 1970-01-01. Lowering makes it, not the parser."""

    formula: Expr
    holidays: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Setting(Node):
    """`key = value`. In a block, `where (FORMULA)` is a setting whose key is `where`."""

    key: Name
    value: Expr


@dataclass(frozen=True, eq=False)
class Block(Node):
    """`kind [name] { ... }`: the `log` block, a stage, or a block inside one of those."""

    kind: Name
    name: Name | Text | None
    entries: tuple[Setting | Block, ...]


@dataclass(frozen=True, eq=False)
class Import(Node):
    """Of a bundled name such as `std.vertigo`, or of a path."""

    target: Dotted | Text


@dataclass(frozen=True, eq=False)
class Group(Node):
    """A `sort` or a `role`, with its members."""

    keyword: str
    name: Name | Text
    members: tuple[Name | Text, ...]


@dataclass(frozen=True, eq=False)
class Action(Node):
    """`action Uses(Test)`, or `action Signs`, which has no object."""

    name: Name
    objects: Name | SetOf | None


@dataclass(frozen=True, eq=False)
class State(Node):
    name: Name
    type: Name
    column: Text | None
    carried: bool


@dataclass(frozen=True, eq=False)
class Holidays(Node):
    dates: tuple[Text, ...]


@dataclass(frozen=True, eq=False)
class Definition(Node):
    name: Name
    parameters: tuple[Name, ...]
    body: Expr


@dataclass(frozen=True, eq=False)
class Allowance(Expr):
    """`CODE`, or `CODE with NORM`, in an `allow` clause."""

    code: Name
    other: Name | None


@dataclass(frozen=True, eq=False)
class Clause(Node):
    """What follows a norm's formula, such as `unless F` or `every 24h from F until G`."""

    keyword: str
    arguments: tuple[Expr, ...]


@dataclass(frozen=True, eq=False)
class Rule(Node):
    """What stands between a norm's braces."""

    agent: Name
    time: Name | None
    formula: Expr
    clauses: tuple[Clause, ...]


@dataclass(frozen=True, eq=False)
class Norm(Node):
    name: Name
    title: Text | None
    rule: Rule


@dataclass(frozen=True, eq=False)
class ListedSpace(Node):
    """`space core = {N1, N2}`. A member is a norm or another space."""

    name: Name
    members: tuple[Name, ...]


@dataclass(frozen=True, eq=False)
class GeneratedSpace(Node):
    """`space name for x in DOMAIN, ... { RULE }`."""

    name: Name
    ranges: tuple[tuple[Name, Expr], ...]
    rule: Rule


@dataclass(frozen=True, eq=False)
class ExampleStep(Node):
    """`at TIME: FACT, ...`, in an example. A fact is an action's name, or `state = value`."""

    time: Expr
    facts: tuple[Name | Text | Setting, ...]


@dataclass(frozen=True, eq=False)
class RoleChange(Node):
    """`role Chief`, in an example: the role at the steps that follow."""

    role: Name | Text


@dataclass(frozen=True, eq=False)
class Ending(Node):
    """`ends at TIME`, in an example."""

    time: Expr


@dataclass(frozen=True, eq=False)
class ExpectedVerdict(Node):
    """`violated`, or `violated at 1, 2`."""

    verdict: Name
    times: tuple[Expr, ...]


@dataclass(frozen=True, eq=False)
class Expectation(Node):
    """`expect NORM OUTCOME and OUTCOME ...`, in an example."""

    norm: Name
    outcomes: tuple[ExpectedVerdict, ...]


@dataclass(frozen=True, eq=False)
class Agent(Node):
    """`agent NAME { ... }`: one of an example's histories."""

    name: Name | Text
    entries: tuple[ExampleStep | RoleChange | Expectation, ...]


@dataclass(frozen=True, eq=False)
class Example(Node):
    title: Text | None
    entries: tuple[ExampleStep | RoleChange | Agent | Ending | Expectation, ...]


@dataclass(frozen=True, eq=False)
class Sweep(Node):
    """`sweep STAGE.KEY in VALUES`."""

    key: Dotted
    values: Expr


@dataclass(frozen=True, eq=False)
class Expect(Node):
    """`expect LEFT OPERATOR RIGHT`, where the operator is one of `= != < <= > >=`."""

    left: Expr
    operator: str
    right: Expr


@dataclass(frozen=True, eq=False)
class Scenario(Node):
    title: Text | None
    entries: tuple[Setting | Block | Sweep | Expect, ...]


@dataclass(frozen=True, eq=False)
class File:
    source: Source
    declarations: tuple[Node, ...]


def walk(root: object) -> Iterator[Node]:
    """A node and every node inside it, in the order of their fields."""
    if isinstance(root, Node):
        yield root
        root = tuple(vars(root).values())
    if isinstance(root, tuple):
        for part in root:
            yield from walk(part)
