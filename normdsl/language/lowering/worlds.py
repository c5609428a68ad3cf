"""The lines of a `world` block, checked and gathered into a `World`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from normdsl.diagnostics import InputError, enough, error, listed, suggest
from normdsl.language import core
from normdsl.language.core import Const, Node, Type
from normdsl.language.lowering.formulas import MAX_CORE_DEPTH
from normdsl.language.lowering.names import Env, TooLarge, opening_env
from normdsl.language.lowering.scope import Scope
from normdsl.language.lowering.sorts import not_a_member
from normdsl.language.lowering.terms import NOUNS, Typed, fixed_values, members_of, outcomes
from normdsl.language.lowering.world_formulas import Part, WorldLowering
from normdsl.language.model import Sort, StateDecl, fold
from normdsl.language.syntax import ast
from normdsl.language.world import Payoff, Permission, World, WorldState


def compile_world(blocks: Sequence[ast.World], scope: Scope) -> World:
    """The one world among the blocks in scope. Raises `InputError` with all its faults, or if there are two."""
    block, *others = blocks
    if others:
        advice = f"the first is at {block.keyword.span}; put all the lines in one"
        raise error("there is already a world in scope", others[0].keyword.span, advice)
    return _WorldCompiler(block, scope).compile()


class _WorldCompiler:
    def __init__(self, block: ast.World, scope: Scope) -> None:
        self.block = block
        self.scope = scope
        self.env: Env = opening_env(block.agent, block.time)
        # A `next` line may come before its state's line.
        self.starts: dict[str, ast.Initial] = {}
        for line in block.lines:
            if isinstance(line, ast.Initial):
                self.starts.setdefault(line.state.text, line)
        self.shared = {name for name, line in self.starts.items() if line.shared}
        self.lowering = WorldLowering(scope, block.span, self.shared)
        self.states: list[WorldState] = []
        self.updates: dict[str, ast.Update] = {}
        self.next_values: dict[str, Node] = {}
        self.permissions: list[Permission] = []
        self.payoffs: list[Payoff] = []

    def compile(self) -> World:
        lowering = self.lowering
        for line in self.block.lines:
            lowering.names.span = line.span
            try:
                self._line(line)
            except InputError as problem:
                lowering.problems += problem.diagnostics
                if isinstance(problem, TooLarge) or enough(lowering.problems):
                    break
        if lowering.problems:
            raise InputError(*lowering.problems)
        states = (
            replace(state, next=self.next_values[state.name], next_span=self.updates[state.name].span)
            if state.name in self.updates
            else state
            for state in self.states
        )
        return World(
            self.block.agent.text,
            tuple(states),
            tuple(self.permissions),
            tuple(self.payoffs),
            tuple(lowering.spellings.items()),
            self.block.span,
            lowering.terms.clock,
            lowering.terms.clock_span,
        )

    def _line(self, line: ast.WorldLine) -> None:
        match line:
            case ast.Initial():
                self.states.append(self._state(line))
            case ast.Update():
                self.next_values[line.state.text] = self._update(line)
            case ast.Can():
                condition = self._lowered(line.condition, Type.BOOL, Part.PERMISSION)
                self.permissions.append(Permission(self._action(line.action), condition, line.span))
            case ast.Pay(amount=amount, condition=when):
                paid = self._lowered(amount, Type.NUMBER, Part.FREE)
                condition = self._lowered(when, Type.BOOL, Part.FREE) if when else core.TRUE
                self.payoffs.append(Payoff(paid, condition, line.span))

    def _state(self, line: ast.Initial) -> WorldState:
        state = self.lowering.names.state(line.state)
        if (first := self.starts[state.name]) is not line:
            message = f"this world already has the state `{state.name}`"
            raise error(message, line.state.span, f"the first is at {first.span}")
        if state.type is Type.TIME:
            advice = "count the steps in a number, or look back with `once`"
            raise error(f"`{state.name}` is a time, which a world cannot hold", line.state.span, advice)
        if state.sort and state.sort.kind == "id":
            advice = "declare it as `text`, or list the members of its sort"
            raise error(f"`{state.name}` is an id, which a world cannot hold", line.state.span, advice)
        self.lowering.part = Part.INITIAL
        bounds = self._bounds(state, *line.bounds) if line.bounds else None
        initial = self._lowered(line.value, state.type, Part.INITIAL | self._sharing(state), state)
        if state.type is Type.NUMBER and any(map(math.isnan, fixed_values(initial))):
            advice = "look for a division by zero, or a function such as `log` outside its domain"
            raise error(f"this gives `{state.name}` no first value", line.value.span, advice)
        if bounds:
            low, high = bounds
            if not all(low <= value <= high and value % 1 == 0 for value in fixed_values(initial)):
                raise error(f"`{state.name}` is a whole number from {low} to {high}", line.value.span)
        return WorldState(state.name, line.shared, initial, bounds, None, line.span, None)

    def _bounds(self, state: StateDecl, low: ast.Expr, high: ast.Expr) -> tuple[int, int]:
        span = replace(low.span, end=high.span.end)
        if state.type is not Type.NUMBER:
            raise error(f"only a number has bounds, and `{state.name}` is {NOUNS[state.type]}", span)
        least, most = self._bound(low), self._bound(high)
        if least > most:
            raise error(f"there is no number from {least} to {most}", span, "the lower bound comes first")
        return least, most

    def _bound(self, expr: ast.Expr) -> int:
        match self.lowering.value(expr, self.env).node:
            case Const(int(bound), Type.WHOLE):
                return bound
        raise error("a bound is a fixed whole number", expr.span, "a state with no `in` holds any number")

    def _update(self, line: ast.Update) -> Node:
        state = self.lowering.names.state(line.state)
        if state.name not in self.starts:
            advice = f"give it a first value: `own {state.name} = ...` or `shared {state.name} = ...`"
            raise error(f"`{state.name}` is not a state of this world", line.state.span, advice)
        if (first := self.updates.setdefault(state.name, line)) is not line:
            advice = f"the first is at {first.span}; join them with `if ... then ... else ...`"
            raise error(f"`{state.name}` has two `next` lines", line.state.span, advice)
        return self._lowered(line.value, state.type, self._sharing(state), state)

    def _sharing(self, state: StateDecl) -> Part:
        return Part.SHARED if state.name in self.shared else Part.FREE

    def _action(self, label: ast.Name | ast.Text) -> str:
        if (action := self.scope.actions.get(fold(label.text))) is None:
            names = [action.name for action in self.scope.actions.values()]
            advice = f"the actions are {listed(names)}" if names else f"declare it: `action {label.text}`"
            raise error(f"there is no action `{label.text}`", label.span, suggest(label.text, names, advice))
        return self.lowering.names.action(action.verb, label)

    def _outside_sort(self, term: Typed, state: StateDecl, sort: Sort, expr: ast.Expr) -> InputError:
        for outcome in outcomes(term.node):
            if isinstance(outcome, Const) and outcome not in members_of(sort):
                return not_a_member(self.lowering.spellings[str(outcome.value)], sort, expr.span)
        advice = f"use its members, and states that are declared as `{sort.name}`"
        return error(f"`{state.name}` is of `{sort.name}`, and this may be any text", expr.span, advice)

    def _lowered(self, expr: ast.Expr, kind: Type, part: Part, state: StateDecl | None = None) -> Node:
        """An expression that must have this type, and that gives `state` its value if there is one."""
        self.lowering.part = part
        if kind is Type.BOOL and state is None:
            node = self.lowering.formula(expr, self.env)
        else:
            term = self.lowering.value(expr, self.env)
            if kind is Type.NUMBER and term.type not in (Type.BOOL, Type.TEXT):
                term = self.lowering.terms.plain(term, expr.span)
            elif term.type is not kind:
                subject = f"`{state.name}`" if state else "a payoff"
                advice = (
                    "write `if F then 1 else 0`" if (kind, term.type) == (Type.NUMBER, Type.BOOL) else None
                )
                raise error(f"{subject} is {NOUNS[kind]}, but this is {NOUNS[term.type]}", expr.span, advice)
            if state and state.sort and state.sort.members and not term.is_of(state.sort):
                raise self._outside_sort(term, state, state.sort, expr)
            node = term.node
        # Children come first, so that no depth is found by deep recursion.
        if any(inner.depth > MAX_CORE_DEPTH for inner in core.walk(node)):
            raise error("this is nested too deeply", expr.span, "keep a part of it in a state of its own")
        return node
