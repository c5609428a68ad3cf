"""Which values of some variables can matter to a formula at a step, found from the tuples that the history has.

A *finder* gives patterns over the `wanted` variables that its scope does not have yet. An empty pattern stands for any
binding at all. A tuple is unknown, and so not false, of a variable whose value is unknown, so it gives a pattern with
None for each one with a value. There are two questions:

- `where`: outside which patterns is the formula false? A conjunction is a join of its parts.
- `mentions`: which patterns can the formula tell from a value that the history has never had?
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Protocol, TypeAlias

from normdsl.evaluate.monitor.events import NO_ITEM, Binds, Pattern, asked_of, candidates, fit
from normdsl.evaluate.monitor.history import Environment, Reader, Step
from normdsl.evaluate.monitor.operators import keys_near
from normdsl.evaluate.monitor.pending import Mark, Pending
from normdsl.evaluate.monitor.variables import conjuncts, equality, is_compared, looks_ahead, may_pend
from normdsl.language import build, core
from normdsl.language.core import Compare, Const, Node, Var

Finder: TypeAlias = Callable[[Step, Environment], Sequence[Pattern]]
# The steps at which a time operator may read its operands.
Walk: TypeAlias = Callable[[Step, Environment], Iterable[Step]]

_NONE: Sequence[Pattern] = ()
_ALL: Sequence[Pattern] = ({},)


def anywhere(step: Step, scope: Environment) -> Sequence[Pattern]:
    return _ALL


class Indexed(Protocol):
    """A time operator that has a slice for each value. `slices.Sliced` describes these."""

    def patterns(
        self, wanted: frozenset[Var], live: bool, step: Step, scope: Environment
    ) -> Sequence[Pattern]: ...


class Source(Protocol):
    """What finders need of a `Program`, for the site at which their formula is read."""

    def reader(self, node: Node) -> Reader: ...
    def sliced(self, node: Node) -> Indexed | None: ...
    def walk(self, node: core.Temporal) -> Walk: ...
    def is_open(self, window: core.Window) -> Callable[[Step], bool]: ...


class Finders:
    """Compiles finders. Those that are for an `index` say which of its entries a new step touches.

    They take the values that `=` compares too, and their `where` looks at the step alone. The others give only the
    arguments of actions. For a variable that is `near`, a pattern has a key from `operators.keys_near`.
    """

    def __init__(
        self,
        source: Source,
        wanted: Iterable[Var],
        *,
        index: bool = False,
        near: frozenset[Var] = frozenset(),
    ) -> None:
        self._near = near
        self._source = source
        self._wanted = frozenset(wanted)
        self._index = index

    def where(self, formula: Node) -> Finder:
        if not formula.free:
            if may_pend(formula):
                return anywhere
            read = self._source.reader(formula)
            return lambda step, scope: _NONE if read(step, scope) is False else _ALL
        if len(parts := conjuncts(formula)) > 1:
            return self._joined(parts)
        match formula := build.not_moved_in(formula):
            case core.Or(operands):
                return united([self.where(operand) for operand in operands])
            case core.Let(body=body) | core.DataQuantifier("exists", body=body) | core.Matched(trigger=body):
                return self.where(body)
            case core.Not(core.Let(body=body)):
                return self.where(build.negate(body))
            case core.Reach(goal=goal) | core.Neighbour(operand=goal):
                return self._earlier(formula, goal)
            case Compare("<", Const(int(fewer)), core.Aggregate("sum", _, Const(1)) as count) if fewer >= 0:
                return self._earlier(count, count.where)
            case core.Not(Compare("<", core.Aggregate("sum", _, Const(1)) as count, Const(int(least)))) if (
                least > 0
            ):
                return self._earlier(count, count.where)
        return self._atom(formula) or anywhere

    def mentions(self, *nodes: Node) -> Finder:
        """The steps that it covers include all those so far that a reading of the nodes can come to."""
        return united([self._mentions(node) for node in nodes if not self._wanted.isdisjoint(node.free)])

    def _mentions(self, node: Node) -> Finder:
        if sliced := self._source.sliced(node):
            return partial(sliced.patterns, self._keys_of(node), False)
        if isinstance(node, core.Temporal):
            return partial(_along, self._source.walk(node), self.mentions(*node.children))
        return self._atom(node) or self.mentions(*node.children)

    def _keys_of(self, node: Node) -> frozenset[Var]:
        return frozenset(one for one in self._wanted if self._index or not is_compared(one, node))

    def _atom(self, node: Node) -> Finder | None:
        if isinstance(node, core.Event):
            return tuples_of(node, self._wanted)
        if not (self._index and isinstance(node, Compare) and (sides := equality(node))):
            return None
        variable, term = sides
        if variable in self._near:
            return partial(_near, variable, self._source.reader(term))
        return (
            partial(_equal, variable, self._source.reader(term))
            if node.exact and variable in self._wanted
            else None
        )

    def _earlier(self, node: core.Reach | core.Neighbour | core.Aggregate, goal: Node) -> Finder:
        if self._index or looks_ahead(node) or self._wanted.isdisjoint(goal.free):
            return anywhere
        if sliced := self._source.sliced(node):
            return partial(sliced.patterns, self._keys_of(node), True)
        if (inner := self.where(goal)) is anywhere:
            return anywhere
        is_open = self._source.is_open(node.window)
        before = partial(_along, self._source.walk(node), inner)
        return lambda step, scope: [*before(step, scope), *(_ALL if is_open(step) else _NONE)]

    def _joined(self, parts: Sequence[Node]) -> Finder:
        """Each part narrows the patterns of those before it, until they have all the wanted variables."""

        def cost(part: Node) -> tuple[bool, bool, bool]:
            return bool(part.free), part.contains(core.TEMPORAL), part.free <= self._wanted

        useful = [
            part for part in parts if not part.free or not self._wanted.isdisjoint(part.free) or self._index
        ]
        finders = [
            finder for part in sorted(useful, key=cost) if (finder := self.where(part)) is not anywhere
        ]
        if len(finders) < 2:
            return finders[0] if finders else anywhere
        first, *others = finders
        size = len(self._wanted) or 1

        def find(step: Step, scope: Environment) -> Sequence[Pattern]:
            patterns = first(step, scope)
            for finder in others:
                patterns = [
                    whole
                    for pattern in patterns
                    for whole in (
                        [pattern] if len(pattern) >= size else refined(pattern, finder, step, scope)
                    )
                ]
            return patterns

        return find


def refined(pattern: Pattern, finder: Finder, step: Step, scope: Environment) -> list[Pattern]:
    """The patterns that a finder gives within another, joined to that."""
    within = Environment(scope.history, {**scope.variables, **pattern})
    return [pattern | finer for finer in finder(step, within)]


def tuples_of(event: core.Event, wanted: frozenset[Var]) -> Finder:
    """Where an event is not false."""
    name = event.name
    places = [
        (place, one) for place, one in enumerate(event.arguments) if isinstance(one, Var) and one in wanted
    ]
    # `Binds` tells a missing value from all others, where a plain event is unknown of them all.
    exact = [one for one in event.new if one in wanted] if isinstance(event, Binds) else []

    def find(step: Step, scope: Environment) -> Sequence[Pattern]:
        if name not in step.tuples:
            return _NONE
        asked, found = asked_of(event, scope.variables), []
        for arguments in candidates(step, name, asked):
            if asked and fit(arguments, asked) is False:
                continue
            own: Pattern = {}
            for place, variable in places:
                if (value := arguments[place]) is not None and variable not in scope.variables:
                    own[variable] = value
            if NO_ITEM in own.values():
                continue
            for variable in exact:
                if variable not in scope.variables:
                    own.setdefault(variable, None)
            patterns = [own]
            for variable in own:
                patterns += [{**pattern, variable: None} for pattern in patterns]
            found += patterns
        return found

    if len(event.arguments) > 1 or not places or exact:
        return find
    ((_, only),) = places

    def find_only(step: Step, scope: Environment) -> Sequence[Pattern]:
        """The usual case: one tuple of one value."""
        tuples = step.tuples.get(name)
        if tuples is None:
            return _NONE
        if len(tuples) > 1 or scope.variables or (value := tuples[0][0]) is None or value is NO_ITEM:
            return find(step, scope)
        return {only: value}, {only: None}

    return find_only


def _equal(variable: Var, term: Reader, step: Step, scope: Environment) -> Sequence[Pattern]:
    value = term(step, scope)
    if value is None:
        return _ALL
    if variable not in scope.variables:
        return {variable: value}, {variable: None}
    held = scope.variables[variable]
    return _ALL if held in (value, None, Mark.UNSEEN) or type(held) is Pending else _NONE


def _near(variable: Var, term: Reader, step: Step, scope: Environment) -> Sequence[Pattern]:
    value: Any = term(step, scope)
    keys = None if value is None or variable in scope.variables else keys_near(value)
    return _ALL if keys is None else [{variable: key} for key in (*keys, None)]


def united(finders: Sequence[Finder]) -> Finder:
    if anywhere in finders:
        return anywhere
    if len(finders) == 1:
        return finders[0]
    if len(finders) == 2:
        first, second = finders
        return lambda step, scope: (*first(step, scope), *second(step, scope))
    return lambda step, scope: [pattern for finder in finders for pattern in finder(step, scope)]


def _along(walk: Walk, finder: Finder, step: Step, scope: Environment) -> Sequence[Pattern]:
    return [pattern for other in walk(step, scope) for pattern in finder(other, scope)]


def values_of(variable: Var, patterns: Iterable[Pattern]) -> Iterator[object]:
    """The known values that some patterns give a variable."""
    return (value for pattern in patterns if (value := pattern.get(variable)) is not None)
