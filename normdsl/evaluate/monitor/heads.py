"""The bindings of a norm's head at a step: a join of the tuples that its condition's guards have.

A guard at this step gives its tuples. A guard at earlier steps becomes a formula of its own, which is true of just the
bindings that its windows reach. Those are tried only where a finder says that the condition may hold.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

from normdsl.evaluate.monitor.events import Binds, Pattern, bindings
from normdsl.evaluate.monitor.finders import Finder, Finders, Source, refined, united
from normdsl.evaluate.monitor.history import Environment, Step
from normdsl.language import core
from normdsl.language.analysis.guards import Guard, head_guards
from normdsl.language.core import Node, Var

# It is told of each formula that is read in addition to the norm's own.
Note: TypeAlias = Callable[[Node], object]


def binder(condition: Node, head: Sequence[Var], source: Source, note: Note) -> Finder:
    """A finder that gives each binding of a head once, with values for all its variables."""

    def extend(unbound: Sequence[Var]) -> Finder:
        return united([through(guard, unbound) for guard in head_guards(condition, unbound)])

    def through(guard: Guard, unbound: Sequence[Var]) -> Finder:
        new = tuple(variable for variable in unbound if variable in guard.event.free)
        plain = guard.event_over(head)
        assert isinstance(plain, core.Event)
        event = Binds(plain.name, plain.arguments, new)
        own = _earlier(event, guard, condition, source, note) if guard.legs else partial(_here, event)
        if not (others := [variable for variable in unbound if variable not in new]):
            return own
        rest = extend(others)
        return lambda step, scope: [
            whole for part in own(step, scope) for whole in refined(part, rest, step, scope)
        ]

    find = extend(head)

    def distinct(step: Step, scope: Environment) -> Sequence[Pattern]:
        found = find(step, scope)
        if len(found) < 2:
            return found
        first: dict[tuple[object, ...], Pattern] = {}
        for binding in found:
            first.setdefault(tuple([binding[variable] for variable in head]), binding)
        return list(first.values())

    return distinct


def _here(event: Binds, step: Step, scope: Environment) -> Sequence[Pattern]:
    return bindings(event, step, scope.variables) if event.name in step.tuples else ()


def _earlier(event: Binds, guard: Guard, condition: Node, source: Source, note: Note) -> Finder:
    reached = guard.reaching(event)
    note(reached)
    finders = Finders(source, event.new)
    is_reached, may_hold, in_reach = source.reader(reached), finders.where(condition), finders.where(reached)

    def find(step: Step, scope: Environment) -> Sequence[Pattern]:
        found = {
            frozenset(binding.items()): binding
            for pattern in {frozenset(one.items()): one for one in may_hold(step, scope)}.values()
            for binding in (
                [pattern] if len(pattern) == len(event.new) else refined(pattern, in_reach, step, scope)
            )
            if len(binding) == len(event.new)
        }
        return [
            binding
            for binding in found.values()
            if is_reached(step, Environment(scope.history, {**scope.variables, **binding})) is True
        ]

    return find
