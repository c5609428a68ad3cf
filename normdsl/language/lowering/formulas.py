"""From a formula's syntax tree to the core, checking names and types on the way."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import cast

from normdsl.diagnostics import Diagnostic, InputError, Span, enough, error
from normdsl.language import build, core
from normdsl.language.core import FALSE, TRUE, Const, Node, Type
from normdsl.language.lowering.agents import AgentLevels, held_type
from normdsl.language.lowering.names import (
    AgentVariable,
    Closure,
    Env,
    Names,
    Time,
    TooLarge,
    wrong_arguments,
)
from normdsl.language.lowering.scope import Scope
from normdsl.language.lowering.sorts import Sorts, in_order
from normdsl.language.lowering.terms import NOUNS, Terms, Typed
from normdsl.language.model import Clock, Parameter, Sort, fold
from normdsl.language.operators import AGGREGATES, COMPARISONS, DRAWS, FUNCTIONS, OPERATORS, function_names
from normdsl.language.syntax import ast
from normdsl.language.syntax.transformer import MAX_NESTING

MAX_CORE_DEPTH = 200

_CONSTANTS = {"true": TRUE, "false": FALSE, "first": build.FIRST, "last": build.LAST}
_DAY_UNITS = {"day": False, "days": False, "workday": True, "workdays": True}
_ONE_UNIT = "give both bounds one unit, as in `[1 day, 3 days]`, `[1 workday, 3 workdays]` or `[12h, 3d]`"

# Each time operator: whether it looks forward, whether it leaves this step out, and how it is built.
_TIME_OPERATORS: dict[str, tuple[bool, bool, Callable[..., Node]]] = {
    "previous": (False, True, build.neighbour),
    "next": (True, True, build.neighbour),
    "once": (False, False, build.sometime),
    "eventually": (True, False, build.sometime),
    "earlier": (False, True, build.sometime),
    "later": (True, True, build.sometime),
    "historically": (False, False, build.throughout),
    "always": (True, False, build.throughout),
    "since": (False, False, core.Reach),
    "until": (True, False, core.Reach),
    "matched": (True, False, core.Matched),
}


def _formula(node: Node) -> Typed:
    return Typed(node, Type.BOOL)


def _check_movable(term: Typed, span: Span) -> None:
    """A term with `cases` is on one clock or another by a condition that only its own step can read."""
    if term.cases:
        advice = "put the `if` around the whole comparison"
        raise error("this `if` chooses between times on different clocks, so it cannot be held", span, advice)


class Lowering:
    """Lowers the formulas of one norm. A fault in one part is noted in `problems`, and the rest is still checked."""

    def __init__(self, scope: Scope, span: Span) -> None:
        self.scope = scope
        self.names = Names(scope, span)
        self.terms = Terms()
        self.agents = AgentLevels()
        self.problems: list[Diagnostic] = []
        self.sorts = Sorts(scope)
        self._held: list[str] = []
        self._depth = 0

    def formula(self, expr: ast.Expr, env: Env) -> Node:
        try:
            lowered = self.value(expr, env)
            if lowered.type is not Type.BOOL:
                advice = "compare it with something, using `=`, `<` or `>`"
                raise error(
                    f"expected something true or false, but found {NOUNS[lowered.type]}", expr.span, advice
                )
        except TooLarge:
            raise
        except InputError as problem:
            self.problems += problem.diagnostics
            if enough(self.problems):
                raise TooLarge from None
            return TRUE
        return lowered.node

    def value(self, expr: ast.Expr, env: Env) -> Typed:
        self._depth += 1
        self.agents.begin()
        try:
            if self._depth > MAX_NESTING:
                message = f"this is nested more than {MAX_NESTING} deep once definitions are written out"
                raise TooLarge(Diagnostic(message, self.names.span))
            match self.names.resolve(expr, env):
                case Closure(written, inner):
                    return self._lower(written, inner)
                case Time():
                    return Typed(core.Now(False), Type.TIME, core.Now(True))
                case AgentVariable():
                    advice = f"its states are read as `{expr.span.text}.NAME`"
                    raise error(f"`{expr.span.text}` is an agent, not a value", expr.span, advice)
                case Typed() as held:
                    return held
        finally:
            self._depth -= 1
            self.agents.end()

    def _lower(self, expr: ast.Expr, env: Env) -> Typed:
        match expr:
            case ast.Number(value=number):
                if expr.span.text.isdigit() and Decimal(expr.span.text) != Decimal(number):
                    advice = "if it is an id or a code, quote it and declare the state as `text`"
                    raise error("this is too long a whole number to hold exactly", expr.span, advice)
                kind = Type.WHOLE if isinstance(number, int) else Type.NUMBER
                return Typed(Const(number, kind), kind)
            case ast.Duration(microseconds=length):
                self.terms.need(Clock.TIMESTAMPS, expr.span)
                return Typed(Const(length, Type.DURATION), Type.DURATION)
            case ast.Name(text=name) if name in _CONSTANTS:
                return _formula(_CONSTANTS[name])
            case ast.Name() if not self.names.is_label(expr.text):
                raise self.names.unknown(expr, env)
            case ast.Name(text=text) | ast.Text(text=text):
                return Typed(Const(fold(text), Type.TEXT), Type.TEXT, spelling=text.strip())
            case ast.Dotted(parts=(owner, field)):
                level, state = self.names.agent(owner, env), self.names.state(field)
                local = (
                    core.State(state.name, state.type, state.carried, True)
                    if state.type is Type.TIME
                    else None
                )
                recorded = core.State(state.name, state.type, state.carried, False)
                read = Typed(recorded, state.type, local, sort=state.sort)
                return read.map(lambda node: self._read(level, node, expr.span))
            case ast.Call(name=callee) if callee.text in self.scope.verbs or callee.text == "Role":
                return _formula(self._predicate(expr, env))
            case ast.Call():
                return self._function(expr, env)
            case ast.Operation():
                return self._operation(expr, env)
            case ast.Binder(keyword="let"):
                return self._let(expr, env)
            case ast.Binder():
                return self._quantifier(expr, env)
        raise error("a set cannot stand here", expr.span, "it goes after `in` or `like`, or inside an action")

    def _read(self, level: int, node: Node, span: Span) -> Node:
        """A state, an action, a role or an id of the agent of a level."""
        return self.agents.read(level, node)

    def _draw(self, call: ast.Call, env: Env) -> Typed:
        advice = "a norm cannot draw: draw a state in the `world`, and read that state here"
        raise error(f"`{call.name.text}` can only be used in a world", call.span, advice)

    def _conditional(self, expr: ast.Operation, env: Env) -> Typed:
        condition = self.formula(expr.operands[0], env)
        then, otherwise = (self.value(branch, env) for branch in expr.operands[1:])
        return self.terms.conditional(condition, then, otherwise, expr.span)

    def _operation(self, expr: ast.Operation, env: Env) -> Typed:
        symbol, operands, span = expr.operator, expr.operands, expr.span
        if symbol == "if":
            return self._conditional(expr, env)
        if symbol in AGGREGATES:
            return self._aggregate(expr, env)
        if symbol in COMPARISONS:
            return _formula(
                self._comparison(symbol, Closure(operands[0], env), Closure(operands[1], env), span)
            )
        if symbol == "in":
            members = self.names.members(operands[1], env)
            return _formula(
                build.any_of(self._comparison("=", Closure(operands[0], env), m, span) for m in members)
            )
        if symbol == "like":
            return _formula(self._like(operands[0], operands[1], env))
        if symbol in OPERATORS:
            terms = [self.value(operand, env) for operand in operands]
            left = terms[0] if len(terms) == 2 else Typed(build.whole(0), Type.WHOLE)
            return self.terms.arithmetic(symbol, left, terms[-1], span)
        parts = [self.formula(operand, env) for operand in operands]
        match symbol:
            case "not":
                return _formula(build.negate(parts[0]))
            case "and":
                return _formula(build.all_of(parts))
            case "or":
                return _formula(build.any_of(parts))
            case "->":
                return _formula(build.implies(*parts))
            case "<->":
                return _formula(build.iff(*parts))
        forward, strict, make = _TIME_OPERATORS[symbol]
        return _formula(
            self.agents.follow(make(self._window(expr.window, env, forward, strict), *parts), span)
        )

    def _comparison(self, symbol: str, left: Closure, right: Closure, span: Span) -> Node:
        sides = [self.names.resolve(side.expr, side.env) for side in (left, right)]
        levels = [side.level for side in sides if isinstance(side, AgentVariable)]
        if len(levels) == 2:
            terms = [Typed(self._read(level, core.AgentId(), span), Type.TEXT) for level in levels]
        else:
            terms = [self.value(side.expr, side.env) for side in (left, right)]
        one, other = self.sorts.comparable(terms[0], terms[1], span)
        if symbol not in ("=", "!=") and (order := self.sorts.order_of(one, other, span)):
            return in_order(symbol, one.node, other.node, order)
        return self.terms.compare(symbol, one, other, span)

    def _like(self, subject: ast.Expr, patterns: ast.Expr, env: Env) -> Node:
        text = self.value(subject, env)
        if text.type is not Type.TEXT:
            raise error(f"`like` applies to a text, not {NOUNS[text.type]}", subject.span)
        match self.names.resolve(patterns, env):
            case Closure(ast.Text(text=pattern)):
                return core.Like(text.node, (fold(pattern),))
        choices = [
            self.names.resolve(member.expr, member.env) for member in self.names.members(patterns, env)
        ]
        texts = [c.expr.text for c in choices if isinstance(c, Closure) and isinstance(c.expr, ast.Text)]
        if len(texts) < len(choices):
            raise error(
                "a pattern is a quoted text", patterns.span, 'write `like "cef*"` or `like {"cef*", "*cin"}`'
            )
        return core.Like(text.node, tuple(map(fold, texts)))

    def _window(
        self, window: ast.Window | None, env: Env, forward: bool, strict: bool = False
    ) -> core.Window:
        if window is None:
            return core.Window(forward, strict=strict)
        days = self._days(window)
        low = self.length(window.low, env, counts_days=days is not None)
        high = None if window.high is None else self.length(window.high, env, counts_days=days is not None)
        return core.Window(forward, low, high, strict, days)

    def _days(self, window: ast.Window) -> core.Days | None:
        """The days that a window counts. A unit after either bound serves for both."""
        if not window.units:
            return None
        for unit in window.units:
            if unit.text not in _DAY_UNITS:
                advice = (
                    "write a duration as `30s`, `15min`, `1h`, `28d` or `2w`, or count `days` or `workdays`"
                )
                raise error(f"`{unit.text}` is not a unit of a window", unit.span, advice)
        working = {_DAY_UNITS[unit.text] for unit in window.units}
        if len(working) > 1:
            raise error("this window mixes calendar days and working days", window.span, _ONE_UNIT)
        self.terms.need(Clock.TIMESTAMPS, window.span)
        return core.Days(True, self.scope.holidays) if True in working else core.Days()

    def length(self, expr: ast.Expr, env: Env, counts_days: bool = False) -> int:
        """A fixed length of time, as a window's bound or a period."""
        match self.value(expr, env).node:
            case Const(int(length) | float(length)) if length < 0:
                raise error(
                    "a length of time cannot be negative", expr.span, "`once` and `earlier` look back"
                )
            case Const(int(length), Type.WHOLE):
                if length and not counts_days:
                    self.terms.need(Clock.WHOLE, expr.span)
                return length
            case Const(int(length), Type.DURATION):
                if counts_days and length:
                    raise error("this window mixes a duration with a count of days", expr.span, _ONE_UNIT)
                return length
        wanted = (
            "a whole number of days" if counts_days else "a fixed whole number, or a duration such as `15min`"
        )
        raise error(f"expected {wanted}", expr.span)

    def _predicate(self, call: ast.Call, env: Env) -> Node:
        verb, arguments = call.name.text, list(call.arguments)
        has_object = verb == "Role" or self.scope.objects_of(self.scope.verbs[verb]) is not None
        data = self.scope.parameters.get(verb, ())
        parameters = ["a", *["NAME"] * has_object, *(parameter.sort.name for parameter in data)]
        if len(arguments) == len(parameters) + 1 and (
            not data or isinstance(self.names.resolve(arguments[-1], env), Time)
        ):
            extra = arguments.pop()
            if not isinstance(self.names.resolve(extra, env), Time):
                advice = f"write `{verb}(a, X or Y)` for either, and `{verb}(a, {{X, Y}})` for both"
                raise error(
                    "only the norm's time variable may follow", extra.span, advice if has_object else None
                )
        if len(arguments) != len(parameters):
            raise wrong_arguments(verb, parameters, len(arguments), call.span)
        level = self.names.agent(arguments[0], env)
        node = (
            self._objects(verb, arguments[1], env)
            if has_object
            else core.Action(self.names.action(verb, call.name))
        )
        if data:
            given = zip(arguments[-len(data) :], data, strict=True)
            return self._event(node, level, [self._argument(*pair, env) for pair in given], call.span)
        return self._read(level, node, call.span)

    def _argument(self, expr: ast.Expr, parameter: Parameter, env: Env) -> Node | None:
        """A data argument, or None for `_`."""
        match self.names.resolve(expr, env):
            case Closure(ast.Name(text="_")):
                return None
            case Closure(ast.SetOf() | ast.Operation(operator="or" | "and")):
                advice = "write the action once for each, or quantify: `exists x: {X, Y} (...)`"
                raise error("a data argument is one value", expr.span, advice)
            case Closure(ast.Name(text=name) as unbound) if not (
                name in _CONSTANTS or self.names.is_label(name)
            ):
                raise self.names.unbound(unbound, parameter.sort, env)
        return self.sorts.argument(self.value(expr, env), parameter.sort, expr.span)

    def _event(self, actions: Node, level: int, terms: Sequence[Node | None], span: Span) -> Node:
        """Some actions, with these arguments. A term that is no variable or constant is first held by a `Let`."""
        held: dict[core.Var, Node] = {}
        arguments: list[core.Var | Const | None] = []
        for position, term in enumerate(terms):
            if not isinstance(term, core.Var | Const | None):
                held[variable := core.Var(f"@argument.{position}", held_type(term))] = term
                term = variable
            arguments.append(term)

        def given(node: Node) -> Node:
            return (
                core.Event(node.name, tuple(arguments)) if isinstance(node, core.Action) else node.map(given)
            )

        node = self._read(level, given(actions) if any(arguments) else actions, span)
        for variable, term in held.items():
            node = core.Let(variable, term, node)
        return node

    def _objects(self, verb: str, expr: ast.Expr, env: Env, depth: int = 0) -> Node:
        match self.names.resolve(expr, env):
            case Closure(ast.Name() | ast.Text() as label) if verb == "Role":
                return core.Role(self.names.roles(label))
            case Closure(ast.Name(text="_")) if not self.names.is_label("_"):
                objects = [one.name for one in self.scope.actions.values() if one.verb == verb]
                return build.any_of(
                    core.Action(self.names.action(verb, ast.Text(expr.span, name))) for name in objects
                )
            case Closure(ast.Name() | ast.Text() as label):
                return core.Action(self.names.action(verb, label))
            case Closure(
                (ast.SetOf(items=items) | ast.Operation(operator="and" | "or", operands=items)) as group,
                inner,
            ) if depth < MAX_NESTING:
                parts = [self._objects(verb, item, inner, depth + 1) for item in items]
                # An agent has one role, so a set of roles can only mean any of them.
                either = verb == "Role" if isinstance(group, ast.SetOf) else group.operator == "or"
                return build.any_of(parts) if either else build.all_of(parts)
        raise error(f"`{verb}` takes a name, a set `{{X, Y}}`, or `X or Y`", expr.span)

    def _function(self, call: ast.Call, env: Env) -> Typed:
        function, span = call.name.text, call.span
        if function not in function_names():
            raise self.names.unknown_call(call.name)
        if function in DRAWS:
            return self._draw(call, env)
        if function == "linked":
            return _formula(self._linked(call, env))
        parameters = list(FUNCTIONS[function].parameters) if function in FUNCTIONS else ["x"]
        if len(call.arguments) != len(parameters):
            raise wrong_arguments(function, parameters, len(call.arguments), span)
        arguments = [self.value(argument, env) for argument in call.arguments]
        if function in FUNCTIONS:
            return self.terms.apply(FUNCTIONS[function], arguments, span)
        (term,) = arguments
        match function:
            case "known":
                return _formula(core.Known(term.node))
            case "prior":
                return self._recall(term, core.Prior, span)
            case "prime":
                return _formula(core.Prime(self.terms.plain(term, span).node))
        return self.terms.calendar(function, term, self.scope.holidays, span)

    def _linked(self, call: ast.Call, env: Env) -> Node:
        if len(call.arguments) != 2:
            raise wrong_arguments("linked", ["a", "b"], len(call.arguments), call.span)
        levels = [self.names.agent(argument, env) for argument in call.arguments]
        viewer, seen = (self._read(level, core.AgentId(), call.span) for level in levels)
        return FALSE if viewer is seen else core.Linked(viewer, seen)

    def _recall(self, term: Typed, make: Callable[[Node], Node], span: Span) -> Typed:
        """A value of any type, fetched from earlier steps."""
        _check_movable(term, span)
        if term.type is Type.BOOL:
            recalled = self.agents.follow(make(core.Tally((term.node,))), span)
            return _formula(core.Compare("=", recalled, build.whole(1), True))
        return term.map(lambda node: self.agents.follow(make(node), span))

    def _aggregate(self, expr: ast.Operation, env: Env) -> Typed:
        subject, *filters = expr.operands
        window = self._window(expr.window, env, forward=False)
        if expr.operator == "count":
            counted = build.all_of([self.formula(operand, env) for operand in expr.operands])
            total = core.Aggregate("sum", window, build.whole(1), counted)
            return Typed(self.agents.follow(total, expr.span), Type.WHOLE)
        # The grammar has no other aggregator.
        function = cast("core.AggregateFunction", expr.operator)
        term = self.value(subject, env)
        if function != "latest" and (
            term.type in (Type.BOOL, Type.TEXT) or (function, term.type) == ("sum", Type.TIME)
        ):
            term = self.terms.plain(term, subject.span)
        where = self.formula(filters[0], env) if filters else core.Known(term.node)
        result = self._recall(term, lambda node: core.Aggregate(function, window, node, where), expr.span)
        return Typed(result.node, Type.NUMBER) if (function, result.type) == ("mean", Type.WHOLE) else result

    def _let(self, expr: ast.Binder, env: Env) -> Typed:
        value = self.value(expr.domain, env)
        _check_movable(value, expr.domain.span)
        if isinstance(value.node, Const):
            return self.value(expr.body, env.bind(expr.variable, value))
        name = self._hold(expr.variable)
        variable, local = core.Var(name, value.type), core.Var(f"{name}.local", value.type)
        try:
            body = self.value(
                expr.body, env.bind(expr.variable, replace(value, node=variable, local=value.local and local))
            )
        finally:
            self._held.pop()

        def hold(node: Node) -> Node:
            for held, term in ((variable, value.node), (local, value.local)):
                if term is not None and held in node.free:
                    node = core.Let(held, term, node)
            return node

        _check_movable(body, expr.body.span)
        return body.map(hold)

    def _hold(self, written: ast.Name) -> str:
        """A name for a variable that no enclosing one has. It is taken until it is popped from `_held`."""
        name = written.text
        while name in self._held:
            name += "_"
        self._held.append(name)
        return name

    def data_variable(self, written: ast.Name, sort: Sort, env: Env) -> tuple[core.Var, Env]:
        """A new variable of an open sort, and the environment in which its name stands for it."""
        self.scope.used.add(self.scope.sorts[sort.name].name.span)
        variable = core.Var(self._hold(written), sort.type)
        return variable, env.bind(written, Typed(variable, sort.type, sort=sort))

    def _over_data(self, expr: ast.Binder, sort: Sort, env: Env) -> Typed:
        variable, inner = self.data_variable(expr.variable, sort, env)
        faults = len(self.problems)
        try:
            body = self.formula(expr.body, inner)
        finally:
            self._held.pop()
        if not (places := self.scope.places_of(sort)):
            advice = f"its values are the arguments of actions: declare one, as in `action Uses({sort.name})`"
            raise error(f"no action takes a value of `{sort.name}`", expr.domain.span, advice)
        body = build.negate(body) if expr.keyword == "forall" else body
        node = core.DataQuantifier(
            "count" if expr.keyword == "count" else "exists", variable, sort.name, places, body
        )
        owned = self.agents.own(node, expr.span)
        if len(self.problems) == faults:
            self.sorts.check_quantifier(self.agents.unmarked(owned), expr)
        if expr.keyword == "count":
            return Typed(owned, Type.WHOLE)
        return _formula(build.negate(owned) if expr.keyword == "forall" else owned)

    def _quantifier(self, expr: ast.Binder, env: Env) -> Typed:
        match self.names.resolve(expr.domain, env):
            case Closure(ast.Name(text=name) | ast.Text(text=name)) if sort := self.scope.open_sort(name):
                return self._over_data(expr, sort, env)
            case Closure(ast.Name() | ast.Text() as role) if (
                role.text not in self.scope.sorts and fold(role.text) in self.scope.roles
            ):
                return self._over_agents(expr, self.names.roles(role), env)
        members = self.names.members(expr.domain, env)
        cases = [self.formula(expr.body, env.case(expr.variable, member)) for member in members]
        if expr.keyword == "count":
            return Typed(core.Tally(tuple(cases)), Type.WHOLE)
        return _formula(build.all_of(cases) if expr.keyword == "forall" else build.any_of(cases))

    def _over_agents(self, expr: ast.Binder, roles: tuple[str, ...], env: Env) -> Typed:
        try:
            body = self.formula(expr.body, env.bind(expr.variable, AgentVariable(self.agents.enter())))
        finally:
            self.agents.leave()
        if expr.keyword == "count":
            return Typed(self.agents.quantify("count", roles, body, expr.span), Type.WHOLE)
        if expr.keyword == "exists":
            return _formula(self.agents.quantify("exists", roles, body, expr.span))
        return _formula(build.negate(self.agents.quantify("exists", roles, build.negate(body), expr.span)))
