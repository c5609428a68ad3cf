"""From Lark's parse tree to the typed syntax tree: a method for each rule of the grammars.

A method is given the rule's span and its children, already built. Only the grammar knows their types, so they
are `Any` here. An optional part that is not written is None.
"""

from __future__ import annotations

import math
import re
from decimal import Decimal
from typing import Any

from lark import Token, Tree

from normdsl.diagnostics import Source, Span, error
from normdsl.language.core import MAX_WHOLE, MICROSECONDS
from normdsl.language.syntax import ast

MAX_NESTING = 100

_ASCII = (
    {"¬": "not", "≤": "<=", "≥": ">=", "≠": "!="} | dict.fromkeys("⇒⟹→", "->") | dict.fromkeys("⇔⟺↔", "<->")
)


def _spelling(operator: str) -> str:
    return _ASCII.get(operator, str(operator))


def _nodes(children: list[Any]) -> tuple[Any, ...]:
    return tuple(child for child in children if isinstance(child, ast.Node))


class Builder:
    def __init__(self, source: Source, offset: int = 0) -> None:
        """`offset` is where in the source the parsed text began."""
        self.source = source
        self.offset = offset

    def build(self, tree: Tree[Token], depth: int = 0) -> Any:
        span = (
            Span(self.source, 0, 0)
            if tree.meta.empty
            else Span(self.source, self.offset + tree.meta.start_pos, self.offset + tree.meta.end_pos)
        )
        if depth > MAX_NESTING:
            raise error(f"this is nested more than {MAX_NESTING} deep", span, "write it in smaller parts")
        children = [
            self.build(child, depth + 1) if isinstance(child, Tree) else child for child in tree.children
        ]
        return getattr(self, tree.data)(span, children)

    def _file(self, span: Span, children: list[Any]) -> ast.File:
        return ast.File(self.source, tuple(children))

    def _keyword(self, span: Span, children: list[Any]) -> str:
        return _spelling(span.text)

    def _tuple(self, span: Span, children: list[Any]) -> tuple[Any, ...]:
        return tuple(children)

    norm_file = scenario_file = _file
    group_keyword = temporal_operator = unary_operator = negation = aggregator = let_keyword = count = (
        _keyword
    )
    claim_keyword = _keyword
    parameters = range = bounds = block_body = pair = _tuple

    def forall(self, span: Span, children: list[Any]) -> str:
        return "forall"

    def exists(self, span: Span, children: list[Any]) -> str:
        return "exists"

    def name(self, span: Span, children: list[Any]) -> ast.Name:
        return ast.Name(span, span.text)

    def code(self, span: Span, children: list[Any]) -> ast.Name:
        return ast.Name(span, "-".join(children))

    def text(self, span: Span, children: list[Any]) -> ast.Text:
        # Any other backslash stands for itself, so that a Windows path can be written as it is.
        return ast.Text(span, re.sub(r'\\(["\\])', r"\1", span.text[1:-1]))

    def number(self, span: Span, children: list[Any]) -> ast.Number:
        value = float(span.text)
        if not math.isfinite(value):
            raise error("this number is too large", span)
        return ast.Number(span, int(value) if span.text.isdigit() and value < MAX_WHOLE else value)

    def duration(self, span: Span, children: list[Any]) -> ast.Duration:
        amount = span.text.rstrip("".join(MICROSECONDS))
        length = Decimal(amount) * MICROSECONDS[span.text[len(amount) :]]
        if length >= MAX_WHOLE:
            raise error("this duration is longer than 285 years", span, "a window with no end is `[0, *]`")
        return ast.Duration(span, round(length))

    def dotted(self, span: Span, children: list[Any]) -> ast.Dotted:
        return ast.Dotted(span, tuple(ast.Name(part.span, part.text) for part in children))

    def reference(self, span: Span, children: list[Any]) -> ast.Expr:
        return self.dotted(span, children) if len(children) > 1 else children[0]

    def call(self, span: Span, children: list[Any]) -> ast.Call:
        name, *rest = children
        keywords = tuple(item for item in rest if isinstance(item, ast.Setting))
        return ast.Call(span, name, tuple(item for item in rest if isinstance(item, ast.Expr)), keywords)

    def set(self, span: Span, children: list[Any]) -> ast.SetOf:
        return ast.SetOf(span, tuple(children))

    def list_(self, span: Span, children: list[Any]) -> ast.ListOf:
        return ast.ListOf(span, tuple(children))

    def map(self, span: Span, children: list[Any]) -> ast.MapOf:
        return ast.MapOf(span, tuple(children))

    def window(self, span: Span, children: list[Any]) -> ast.Window:
        low, low_unit, *high, high_unit = children
        return ast.Window(span, low, high[0] if high else None, _nodes([low_unit, high_unit]))

    def prefix(self, span: Span, children: list[Any]) -> ast.Operation:
        return ast.Operation(span, _spelling(children[0]), (children[1],))

    def infix(self, span: Span, children: list[Any]) -> ast.Operation:
        left, operator, right = children
        return ast.Operation(span, _spelling(operator), (left, right))

    def not_in(self, span: Span, children: list[Any]) -> ast.Operation:
        return ast.Operation(span, "not", (ast.Operation(span, "in", _nodes(children)),))

    def disjunction(self, span: Span, children: list[Any]) -> ast.Operation:
        return ast.Operation(span, "or", tuple(children))

    def conjunction(self, span: Span, children: list[Any]) -> ast.Operation:
        return ast.Operation(span, "and", tuple(children))

    def conditional(self, span: Span, children: list[Any]) -> ast.Operation:
        return ast.Operation(span, "if", tuple(children))

    def temporal(self, span: Span, children: list[Any]) -> ast.Operation:
        left, operator, window, right = children
        return ast.Operation(span, operator, (left, right), window)

    def unary(self, span: Span, children: list[Any]) -> ast.Operation:
        operator, window, *operands = children
        return ast.Operation(span, operator, _nodes(operands), window)

    aggregate = unary

    def binder(self, span: Span, children: list[Any]) -> ast.Binder:
        return ast.Binder(span, *children)

    def typed(self, span: Span, children: list[Any]) -> ast.Variable:
        return ast.Variable(span, *children)

    def quantified(self, span: Span, children: list[Any]) -> ast.Binder:
        """`exists x: A, y: B (F)` is one quantifier inside another."""
        keyword, first, *others, body = children
        if others and keyword == "count":
            advice = "count one sort, and quantify the other inside: `count x: A (exists y: B (...))`"
            raise error("`count` takes one variable", others[0].span, advice)
        for variable in reversed(others):
            rest = Span(self.source, variable.span.start, span.end)
            body = ast.Binder(rest, keyword, variable.name, variable.domain, body)
        return ast.Binder(span, keyword, first.name, first.domain, body)

    def setting(self, span: Span, children: list[Any]) -> ast.Setting:
        return ast.Setting(span, *children)

    def block(self, span: Span, children: list[Any]) -> ast.Block:
        return ast.Block(span, *children)

    def log(self, span: Span, children: list[Any]) -> ast.Block:
        return ast.Block(span, children[0], None, children[1])

    def import_(self, span: Span, children: list[Any]) -> ast.Import:
        return ast.Import(span, *children)

    def group(self, span: Span, children: list[Any]) -> ast.Group:
        return ast.Group(span, children[0], children[1], tuple(children[2:]))

    def ordered_sort(self, span: Span, children: list[Any]) -> ast.Group:
        keyword, name, *rest = children
        if keyword != "sort" or any(sign != "<" for sign in rest[1::2]):
            advice = "list them from the lowest: `sort Risk = {Low < Medium < High}`"
            raise error("only a sort's members have an order, and it is written with `<`", span, advice)
        return ast.Group(span, keyword, name, _nodes(rest), ordered=True)

    def open_sort(self, span: Span, children: list[Any]) -> ast.Group:
        keyword, name, *rest = children
        if keyword != "sort":
            raise error("a role has no column of its own", span, 'write `log { role = "COLUMN" }`')
        column = next((part for part in rest if isinstance(part, ast.Text)), None)
        kind = next((part for part in rest if isinstance(part, ast.Name)), None)
        return ast.Group(span, keyword, name, (), column=column, kind=kind)

    def parameter(self, span: Span, children: list[Any]) -> ast.Parameter:
        return ast.Parameter(span, *children)

    def action(self, span: Span, children: list[Any]) -> ast.Action:
        return ast.Action(span, children[0], tuple(children[1:]))

    def state(self, span: Span, children: list[Any]) -> ast.State:
        name, kind, column, carried = children
        return ast.State(span, name, kind, column, carried is not None)

    def holidays(self, span: Span, children: list[Any]) -> ast.Holidays:
        return ast.Holidays(span, tuple(children))

    def definition(self, span: Span, children: list[Any]) -> ast.Definition:
        return ast.Definition(span, *children)

    def allowance(self, span: Span, children: list[Any]) -> ast.Allowance:
        return ast.Allowance(span, *children)

    def clause(self, span: Span, children: list[Any]) -> ast.Clause:
        return ast.Clause(span, str(children[0]), _nodes(children))

    def rule(self, span: Span, children: list[Any]) -> ast.Rule:
        (agent, time, variables), formula, *clauses = children
        return ast.Rule(span, agent, time, variables, formula, tuple(clauses))

    def head(self, span: Span, children: list[Any]) -> tuple[Any, ...]:
        agent, *rest = children
        time = rest.pop(0) if rest and isinstance(rest[0], ast.Name) else None
        return agent, time, tuple(rest)

    def claim(self, span: Span, children: list[Any]) -> ast.Claim:
        keyword, name, title, *rule = children
        return ast.Claim(span, keyword, name, title, self.rule(span, rule))

    def norm(self, span: Span, children: list[Any]) -> ast.Norm:
        return ast.Norm(span, *children)

    def listed_space(self, span: Span, children: list[Any]) -> ast.ListedSpace:
        return ast.ListedSpace(span, children[0], tuple(children[1:]))

    def generated_space(self, span: Span, children: list[Any]) -> ast.GeneratedSpace:
        return ast.GeneratedSpace(span, children[0], tuple(children[1:-1]), children[-1])

    def world(self, span: Span, children: list[Any]) -> ast.World:
        keyword, agent, time, *lines = children
        return ast.World(span, keyword, agent, time, tuple(lines))

    def owner(self, span: Span, children: list[Any]) -> bool:
        return span.text == "shared"

    def initial(self, span: Span, children: list[Any]) -> ast.Initial:
        return ast.Initial(span, *children)

    def update(self, span: Span, children: list[Any]) -> ast.Update:
        return ast.Update(span, *children)

    def can(self, span: Span, children: list[Any]) -> ast.Can:
        return ast.Can(span, *children)

    def pay(self, span: Span, children: list[Any]) -> ast.Pay:
        return ast.Pay(span, *children)

    def example(self, span: Span, children: list[Any]) -> ast.Example:
        return ast.Example(span, children[0], _nodes(children[1:]))

    def agent(self, span: Span, children: list[Any]) -> ast.Agent:
        return ast.Agent(span, children[0], tuple(children[1:]))

    def step(self, span: Span, children: list[Any]) -> ast.ExampleStep:
        return ast.ExampleStep(span, children[0], tuple(children[1:]))

    def event(self, span: Span, children: list[Any]) -> ast.Event:
        return ast.Event(span, children[0], tuple(children[1:]))

    def role_change(self, span: Span, children: list[Any]) -> ast.RoleChange:
        return ast.RoleChange(span, *children)

    def ending(self, span: Span, children: list[Any]) -> ast.Ending:
        return ast.Ending(span, *children)

    def expectation(self, span: Span, children: list[Any]) -> ast.Expectation:
        return ast.Expectation(span, children[0], tuple(children[1:]))

    def outcome(self, span: Span, children: list[Any]) -> ast.ExpectedVerdict:
        return ast.ExpectedVerdict(span, children[0], tuple(children[1:]))

    def scenario(self, span: Span, children: list[Any]) -> ast.Scenario:
        return ast.Scenario(span, children[0], tuple(children[1:]))

    def sweep(self, span: Span, children: list[Any]) -> ast.Sweep:
        return ast.Sweep(span, *children)

    def expect(self, span: Span, children: list[Any]) -> ast.Expect:
        _, left, operator, right = children
        return ast.Expect(span, left, _spelling(operator), right)
