"""The typed syntax tree. Every node knows the span of source that it came from."""

from __future__ import annotations

from collections.abc import Iterator

from normdsl.diagnostics import Source, Span
from normdsl.language.operators import FUNCTIONS, Function
from normdsl.language.record import record


@record
class Node:
    span: Span


class Expr(Node):
    """A formula, a term, or the value of a setting."""


@record
class Name(Expr):
    text: str


@record
class Text(Expr):
    """A quoted string, without its quotes and escapes."""

    text: str


@record
class Number(Expr):
    value: int | float


@record
class Duration(Expr):
    microseconds: int


@record
class Dotted(Expr):
    """`a.lactate` in a formula, or `induction.belief.N1` in a scenario."""

    parts: tuple[Name, ...]


@record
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


@record
class SetOf(Expr):
    """`{X, Y}`."""

    items: tuple[Expr, ...]


@record
class ListOf(Expr):
    """`[x, y]`, in a setting."""

    items: tuple[Expr, ...]


@record
class MapOf(Expr):
    """`{key: value}`, in a setting."""

    items: tuple[tuple[Name | Text, Expr], ...]


@record
class Window(Node):
    """`[low, high]`, where a `high` of None is `*`. `units` are the words after either bound, or both."""

    low: Expr
    high: Expr | None
    units: tuple[Name, ...]


@record
class Operation(Expr):
    """An operator, by its ASCII spelling, and its operands.

    `and` and `or` have two or more, `-` has one or two, and `if` has three. `..` is a range, in a space. An aggregate
    (`count`, `sum`, `min`, `max`, `mean`, `latest`) has its term and then, if written, its `where`.
    """

    operator: str
    operands: tuple[Expr, ...]
    window: Window | None = None


@record
class Binder(Expr):
    """`forall`, `exists` or `count` `x: DOMAIN (BODY)`, or `let x = DOMAIN (BODY)`."""

    keyword: str
    variable: Name
    domain: Expr
    body: Expr


@record
class WithHolidays(Expr):
    """A `where` formula, with the holidays in scope, in days from 1970-01-01. Lowering makes it, not the parser."""

    formula: Expr
    holidays: tuple[int, ...]


@record
class Setting(Node):
    """`key = value`. In a block, `where (FORMULA)` is a setting whose key is `where`."""

    key: Name
    value: Expr


@record
class Block(Node):
    """`kind [name] { ... }`: the `log` block, a stage, or a block inside one of those."""

    kind: Name
    name: Name | Text | None
    entries: tuple[Setting | Block, ...]


@record
class Import(Node):
    """Of a bundled name such as `std.vertigo`, or of a path."""

    target: Dotted | Text


@record
class Group(Node):
    """A `sort` or a `role`, with its members, which rise if it is `ordered`.

    A sort with no members is open: `sort NAME from COLUMN as KIND`, where both parts may be left out.
    """

    keyword: str
    name: Name | Text
    members: tuple[Name | Text, ...]
    ordered: bool = False
    column: Text | None = None
    kind: Name | None = None


@record
class Parameter(Node):
    """`SORT`, or `SORT from COLUMN`, in an action's declaration."""

    domain: Name | SetOf
    column: Text | None


@record
class Action(Node):
    """`action Signs`, `action Uses(Test)` or `action Access(User, File)`."""

    name: Name
    parameters: tuple[Parameter, ...]

    @property
    def objects(self) -> Name | SetOf | None:
        """The first parameter, if it has no column. Unless that is an open sort, its members name the action."""
        return self.parameters[0].domain if self.parameters and not self.parameters[0].column else None


@record
class State(Node):
    name: Name
    type: Name
    column: Text | None
    carried: bool


@record
class Holidays(Node):
    dates: tuple[Text, ...]


@record
class Definition(Node):
    name: Name
    parameters: tuple[Name, ...]
    body: Expr


@record
class Allowance(Expr):
    """`CODE`, or `CODE with NORM`, in an `allow` clause."""

    code: Name
    other: Name | None


@record
class Clause(Node):
    """What follows a norm's formula, such as `unless F then G` or `every 24h from F until G`."""

    keyword: str
    arguments: tuple[Expr, ...]


@record
class Variable(Node):
    """`NAME: DOMAIN`, after a quantifier."""

    name: Name
    domain: Name | Text | SetOf


@record
class Rule(Node):
    """What stands between a norm's braces. `variables` follow the agent and the time in its head."""

    agent: Name
    time: Name | None
    variables: tuple[Variable, ...]
    formula: Expr
    clauses: tuple[Clause, ...]


@record
class Norm(Node):
    name: Name
    title: Text | None
    rule: Rule


@record
class Claim(Node):
    """`possible NAME { exists a (F) }`, or the same with `never`. Its rule has no clauses."""

    keyword: str
    name: Name
    title: Text | None
    rule: Rule


@record
class ListedSpace(Node):
    """`space core = {N1, N2}`. A member is a norm or another space."""

    name: Name
    members: tuple[Name, ...]


@record
class GeneratedSpace(Node):
    """`space name for x in DOMAIN, ... { RULE }`."""

    name: Name
    ranges: tuple[tuple[Name, Expr], ...]
    rule: Rule


@record
class Initial(Node):
    """`own STATE = VALUE` or `shared STATE = VALUE`, in a world. `bounds` are those of `in LOW..HIGH`."""

    shared: bool
    state: Name
    bounds: tuple[Expr, Expr] | None
    value: Expr


@record
class Update(Node):
    """`next STATE = VALUE`, in a world."""

    state: Name
    value: Expr


@record
class Can(Node):
    """`can ACTION when CONDITION`, in a world."""

    action: Name | Text
    condition: Expr


@record
class Pay(Node):
    """`pay AMOUNT`, or `pay AMOUNT when CONDITION`, in a world."""

    amount: Expr
    condition: Expr | None


WorldLine = Initial | Update | Can | Pay


@record
class World(Node):
    """`world for AGENT, TIME { LINES }`."""

    keyword: Name
    agent: Name
    time: Name | None
    lines: tuple[WorldLine, ...]


@record
class Event(Node):
    """An action with its arguments, as in `Open(report)`, in an example."""

    action: Name | Text
    arguments: tuple[Expr, ...]


@record
class ExampleStep(Node):
    """`at TIME: FACT, ...`, in an example. A fact is an action, or `state = value`."""

    time: Expr
    facts: tuple[Name | Text | Event | Setting, ...]


@record
class RoleChange(Node):
    """`role Chief`, in an example: the role at the steps that follow."""

    role: Name | Text


@record
class Ending(Node):
    """`ends at TIME`, in an example."""

    time: Expr


@record
class ExpectedVerdict(Node):
    """`violated`, or `violated at 1, 2`."""

    verdict: Name
    times: tuple[Expr, ...]


@record
class Expectation(Node):
    """`expect NORM OUTCOME and OUTCOME ...`, in an example."""

    norm: Name
    outcomes: tuple[ExpectedVerdict, ...]


@record
class Agent(Node):
    """`agent NAME { ... }`: one of an example's histories."""

    name: Name | Text
    entries: tuple[ExampleStep | RoleChange | Expectation, ...]


@record
class Example(Node):
    title: Text | None
    entries: tuple[ExampleStep | RoleChange | Agent | Ending | Expectation, ...]


@record
class Sweep(Node):
    """`sweep STAGE.KEY in VALUES`."""

    key: Dotted
    values: Expr


@record
class Expect(Node):
    """`expect LEFT OPERATOR RIGHT`, where the operator is one of `= != < <= > >=`."""

    left: Expr
    operator: str
    right: Expr


@record
class Scenario(Node):
    title: Text | None
    entries: tuple[Setting | Block | Sweep | Expect, ...]


@record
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
