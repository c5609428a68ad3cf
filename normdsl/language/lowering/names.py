"""What the names in a formula stand for: variables, definitions, and the members of sorts and roles."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from normdsl.diagnostics import Diagnostic, InputError, Span, counted, error, listed, suggest
from normdsl.language.lowering.scope import CONSTANTS, Scope, redeclared
from normdsl.language.lowering.terms import Typed
from normdsl.language.model import Sort, StateDecl, fold
from normdsl.language.operators import function_names
from normdsl.language.syntax import ast

MAX_SIZE = 100_000
MAX_RANGE = 100_000


class TooLarge(InputError):
    """Past a limit. Unlike other errors it ends the work on a norm at once."""


@dataclass(frozen=True)
class AgentVariable:
    """An agent variable: level 0 is the norm's own, and each quantifier over agents adds one."""

    level: int


@dataclass(frozen=True)
class Time:
    """The norm's time variable."""


@dataclass(frozen=True)
class Closure:
    """An expression with the variables of the place where it was written, so that none is captured."""

    expr: ast.Expr
    env: Env


Meaning = AgentVariable | Time | Typed | Closure


@dataclass(frozen=True)
class Env:
    """`origin` tells the written-out copies of an expression apart, by the calls and cases that lead to each."""

    variables: Mapping[str, Meaning] = field(default_factory=dict)
    calls: tuple[str, ...] = ()
    origin: tuple[object, ...] = ()

    def bind(self, name: ast.Name, meaning: Meaning) -> Env:
        return Env({**self.variables, name.text: meaning}, self.calls, self.origin)

    def case(self, name: ast.Name, member: Closure) -> Env:
        """For one of the cases into which a quantifier over a sort or a set is written out."""
        return Env({**self.variables, name.text: member}, self.calls, (*self.origin, member.expr))


def opening_env(agent: ast.Name, time: ast.Name | None, outer: Env | None = None) -> Env:
    """With the variables of `forall a, t` or `world for a, t`."""
    env = (outer or Env()).bind(agent, AgentVariable(0))
    if time and time.text == agent.text:
        raise redeclared("variable", time, agent.span)
    return env.bind(time, Time()) if time else env


class Names:
    """Resolves the names of one norm, and counts the work, since definitions can double it at each level."""

    def __init__(self, scope: Scope, span: Span) -> None:
        self.scope = scope
        self.span = span
        self.size = 0
        self.when_large = "split it into several norms"
        self.timed_opening = "forall a, t (...)"

    def resolve(self, expr: ast.Expr, env: Env) -> Meaning:
        """What an expression stands for, once variables are looked up and definitions are written in."""
        while True:
            self.size += 1
            if self.size > MAX_SIZE:
                message = (
                    f"this has more than {MAX_SIZE:,} parts once definitions and quantifiers are written out"
                )
                raise TooLarge(Diagnostic(message, self.span, self.when_large))
            match expr:
                case ast.Name(text=name) if name in env.variables:
                    meaning = env.variables[name]
                case ast.Name(text=name) if name in self.scope.definitions and not self._is_member(name):
                    meaning = self._expand(expr, (), expr.span, env)
                case ast.Call(name=callee) if callee.text in self.scope.definitions:
                    meaning = self._expand(callee, expr.arguments, expr.span, env)
                case _:
                    return Closure(expr, env)
            if not isinstance(meaning, Closure):
                return meaning
            expr, env = meaning.expr, meaning.env

    def _is_member(self, name: str) -> bool:
        """A definition with parameters does not hide a member that is spelt like it."""
        return bool(self.scope.definitions[name].parameters) and self.is_label(name)

    def is_label(self, name: str) -> bool:
        return fold(name) in self.scope.members or fold(name) in self.scope.roles

    def _expand(self, name: ast.Name, arguments: tuple[ast.Expr, ...], span: Span, env: Env) -> Closure:
        definition = self.scope.definitions[name.text]
        self.scope.used.add(definition.name.span)
        parameters = [parameter.text for parameter in definition.parameters]
        if len(arguments) != len(parameters):
            raise wrong_arguments(name.text, parameters, len(arguments), span)
        if name.text in env.calls:
            raise recursive([*env.calls[env.calls.index(name.text) :], name.text], span)
        variables = dict(zip(parameters, (Closure(argument, env) for argument in arguments), strict=True))
        return Closure(definition.body, Env(variables, (*env.calls, name.text), (*env.origin, name)))

    def agent(self, expr: ast.Expr, env: Env) -> int:
        meaning = self.resolve(expr, env)
        if isinstance(meaning, AgentVariable):
            return meaning.level
        agents = [name for name, bound in env.variables.items() if isinstance(bound, AgentVariable)]
        span = meaning.expr.span if isinstance(meaning, Closure) else expr.span
        raise error(
            f"`{span.text}` is not an agent", span, f"the agent here is `{agents[-1]}`" if agents else None
        )

    def state(self, name: ast.Name) -> StateDecl:
        if name.text not in self.scope.states:
            advice = suggest(name.text, self.scope.states, f"declare it: `state {name.text}: number`")
            raise error(f"there is no state `{name.text}`", name.span, advice)
        state = self.scope.states[name.text]
        self.scope.used.add(state.span)
        return state

    def roles(self, label: ast.Name | ast.Text) -> tuple[str, ...]:
        """A role and those below it."""
        if fold(label.text) not in self.scope.roles:
            known = self.scope.hierarchy
            advice = f"the roles are {listed(known)}" if known else f"declare it: `role {label.span.text}`"
            raise error(f"there is no role `{label.text}`", label.span, suggest(label.text, known, advice))
        names = self.scope.hierarchy[self.scope.roles[fold(label.text)].text.strip()]
        self.scope.used.update(self.scope.roles[fold(name)].span for name in names)
        return names

    def action(self, verb: str, label: ast.Name | ast.Text) -> str:
        action = self.scope.actions.get(fold(label.text))
        if action is not None and action.verb == verb:
            self.scope.used.update((action.span, self.scope.verbs[verb].name.span))
            return action.name
        own = [candidate.name for candidate in self.scope.actions.values() if candidate.verb == verb]
        advice = suggest(label.text, own, f"it takes {listed(own)}")
        if action is not None:
            advice = f"it belongs to `{action.verb}`"
        elif label.text in self.scope.sorts:
            advice = f"for any of a sort, write `exists x: {label.text} ({verb}(a, x))`"
        raise error(f"`{label.text}` is not something that `{verb}` takes", label.span, advice)

    def members(self, domain: ast.Expr, env: Env) -> list[Closure]:
        """The members of a sort, a set or a range, or the lowest roles under a role."""
        match self.resolve(domain, env):
            case Closure(ast.SetOf(items=items), inner):
                return [Closure(item, inner) for item in items]
            case Closure(ast.Name(text=sort) | ast.Text(text=sort)) if self.scope.open_sort(sort):
                ways = f"list them, as in `sort {sort} = {{A, B}}`, or quantify: `exists x: {sort} (...)`"
                raise error(f"`{sort}` is an open sort, so its members are not known here", domain.span, ways)
            case Closure(ast.Name(text=sort) | ast.Text(text=sort)) if sort in self.scope.sorts:
                self.scope.used.add(self.scope.sorts[sort].name.span)
                return [_literal(domain.span, member.text) for member in self.scope.members_of(sort)]
            case Closure(ast.Name() | ast.Text() as role) if fold(role.text) in self.scope.roles:
                lowest = [name for name in self.roles(role) if len(self.scope.hierarchy[name]) == 1]
                return [_literal(domain.span, name) for name in lowest]
            case Closure(ast.Operation(operator="..", operands=(low, high))):
                numbers = range(self._whole(low, env), self._whole(high, env) + 1)
                if not 0 < len(numbers) <= MAX_RANGE:
                    raise error(
                        f"a range holds from 1 to {MAX_RANGE:,} numbers, not {len(numbers):,}", domain.span
                    )
                return [Closure(ast.Number(domain.span, number), Env()) for number in numbers]
        advice = suggest(
            domain.span.text, [*self.scope.sorts, *self.scope.hierarchy], "a set is written `{X, Y}`"
        )
        raise error(f"`{domain.span.text}` is not a sort, a role or a set", domain.span, advice)

    def _whole(self, expr: ast.Expr, env: Env) -> int:
        match self.resolve(expr, env):
            case Closure(ast.Number(value=int(number))):
                return number
            case Closure(ast.Operation(operator="-", operands=(ast.Number(value=int(number)),))):
                return -number
        raise error("a range runs between whole numbers", expr.span)

    def unknown(self, name: ast.Name, env: Env) -> InputError:
        scope = self.scope
        known = [
            *env.variables,
            *CONSTANTS,
            *scope.definitions,
            *(label.text for label in scope.members.values()),
        ]
        advice = suggest(name.text, known, f'a text goes in quotes: "{name.text}"')
        if name.text in scope.states:
            advice = f"a state is read from an agent, as in `a.{name.text}`"
        elif name.text in scope.verbs:
            advice = f"an action is done by an agent, as in `{name.text}(a, ...)`"
        elif name.text == "_":
            advice = "`_` stands for any value only as an action's argument"
        elif name.text == "t":
            advice = (
                "pass it in as a parameter" if env.calls else f"name the time too: `{self.timed_opening}`"
            )
        return error(f"unknown name `{name.text}`", name.span, advice)

    def unbound(self, name: ast.Name, sort: Sort, env: Env) -> InputError:
        """For an unknown name that stands as an argument of a sort."""
        if name.text in self.scope.states:
            return self.unknown(name, env)
        variable = "x" if name.text in self.scope.sorts else name.text
        advice = (
            f"bind it with `{variable}: {sort.name}` after `forall` or `exists`, "
            f'write `_` for any value, or quote a text: "{name.text}"'
        )
        if sort.members:
            advice = f"the members of `{sort.name}` are {listed(sort.members)}"
        known = [
            *sort.members,
            *(other for other, meaning in env.variables.items() if isinstance(meaning, Typed)),
        ]
        return error(f"unknown name `{name.text}`", name.span, suggest(name.text, known, advice))

    def unknown_call(self, name: ast.Name) -> InputError:
        known = [*self.scope.verbs, *self.scope.definitions, *function_names()]
        advice = suggest(name.text, known, f"declare it with `action {name.text}(...)` or `def`")
        return error(f"there is no action, definition or function `{name.text}`", name.span, advice)

    def check_definition(self, definition: ast.Definition) -> Iterator[Diagnostic]:
        """The faults that a definition has whatever it is called with, so that an unused one is checked too."""
        scope = self.scope
        for expr in ast.walk(definition.body):
            try:
                match expr:
                    case ast.Dotted(parts=(_, state)) if state.text not in scope.states:
                        self.state(state)
                    case ast.Call(name=name) if name.text == definition.name.text:
                        raise recursive([name.text, name.text], expr.span)
                    case ast.Call(name=name) if name.text not in (
                        *scope.verbs,
                        *scope.definitions,
                        *function_names(),
                    ):
                        raise self.unknown_call(name)
            except InputError as problem:
                yield from problem.diagnostics


def _literal(span: Span, text: str) -> Closure:
    return Closure(ast.Text(span, text), Env())


def recursive(chain: list[str], span: Span) -> InputError:
    return error(
        f"`{chain[0]}` is defined in terms of itself", span, f"there is no recursion: {' -> '.join(chain)}"
    )


def wrong_arguments(name: str, parameters: list[str], given: int, span: Span) -> InputError:
    wanted = counted(len(parameters), "argument")
    return error(f"`{name}` takes {wanted}, not {given}", span, f"write `{name}({', '.join(parameters)})`")
