"""Norms over data, rewritten as propositional norms over a few values of each open sort.

Each tuple of those values becomes an action of its own, such as `Open(file1)`. A quantifier becomes a disjunction or
a tally, `_` becomes a disjunction, and a norm with head variables becomes the conjunction of its instances.

The invariant: a history of these actions is a history with tuples, and a grounded norm is violated at just the steps
where the norm has a violation in that. So an example is a true example. That there is none is a proof only where
`cutoff` shows that the values are enough. Every argument is taken to have one value, neither missing nor an empty list.
"""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from typing import NamedTuple

from normdsl.language import build, core
from normdsl.language.analysis.guards import guards_of
from normdsl.language.core import Const, Node, Var, Window
from normdsl.language.model import Norm, Sort, Vocabulary, fold, matcher
from normdsl.language.rewrite import rewritten
from normdsl.solver.data.cutoff import Cutoff
from normdsl.solver.data.projection import projected
from normdsl.solver.data.usage import Place, Pool, Usage, arguments_of, as_value, members
from normdsl.solver.data.values import unnamed
from normdsl.solver.footprint import breach
from normdsl.solver.history import Reading

# Two values show how instances get in each other's way. Each further one multiplies the size of every question.
_FEWEST_VALUES, _MOST_VALUES = 2, 3
_MOST_NODES_IN_A_NORM = 2000

_Binding = Mapping[Var, Const]


class GroundAction(NamedTuple):
    """An action, and the cell that each of its arguments has in a log, by column."""

    name: str
    cells: Mapping[str, Reading]


class _TooLarge(Exception):
    """A norm has too many instances."""


def takes_data(norm: Norm, vocabulary: Vocabulary) -> bool:
    """Whether a norm is over data, or has an action that takes some."""
    return core.DataQuantifier in norm.kinds or any(arguments_of(node, vocabulary) for node in norm.nodes)


class Grounding:
    """Some norms, with the same few values for all of them. One that takes no data stays as it is.

    - `written`: the norms that were given, by name.
    - `norms`, `vocabulary`: the grounded norms, under the same names, and the declarations that they are read with.
    - `left_out`: the norms that are too large to ground, even with one value.
    - `actions`: what each new action stands for.
    """

    def __init__(self, norms: Sequence[Norm], vocabulary: Vocabulary) -> None:
        self.written = {norm.name: norm for norm in norms}
        self._declared = vocabulary
        self._projected = {norm.name: projected(norm) for norm in norms if takes_data(norm, vocabulary)}
        usage = Usage(self._read(norms) if self._projected else (), vocabulary)
        wanted = {pool: _wanted(list(self._projected.values()), usage, pool) for pool in usage.pools.values()}
        tries = [
            _Grounder(
                usage, {sort: min(most, wanted[pool]) for sort, pool in usage.pools.items()}, self._projected
            )
            for most in range(min(_MOST_VALUES, max(wanted.values(), default=1)), 0, -1)
        ]
        # As many values as possible, but no norm is left out for their sake.
        best = min(tries, key=lambda one: list(one.norms.values()).count(None))
        self.norms = [one for norm in norms if (one := best.norms.get(norm.name, norm))]
        self.left_out = [self.written[name] for name, norm in best.norms.items() if norm is None]
        self.actions, self._sizes = best.actions, best.sizes
        declared = {
            name: replace(vocabulary.actions[one.name], name=name)
            for name, one in sorted(self.actions.items())
        }
        self.vocabulary = replace(vocabulary, actions={**vocabulary.actions, **declared})

    def _read(self, norms: Sequence[Norm]) -> list[Norm]:
        return [self._projected.get(norm.name, self.written[norm.name]) for norm in norms]

    def sizes(self, norms: Sequence[Norm]) -> dict[str, int]:
        """For each open sort of which some norms could tell more values apart, how many unnamed ones it has."""
        pools = self._usage(norms).open_pools
        return {sort.name: self._sizes[sort] for pool in pools for sort in pool.sorts if not sort.members}

    def _usage(self, norms: Sequence[Norm]) -> Usage:
        over_data = any(norm.name in self._projected for norm in norms)
        return Usage(self._read(norms) if over_data else (), self._declared)

    def are_copies(self, one: Norm, other: Norm) -> bool:
        """Whether two norms differ only in the names of their variables."""
        first, second = (_canonical(norm) for norm in self._read([one, other]))
        return first == second

    def suffices(
        self, *, violated: Sequence[Norm] = (), applying: Sequence[Norm] = (), kept: Sequence[Norm] = ()
    ) -> bool:
        """Whether, if any history violates, applies and keeps these norms, one with only the few values does."""
        usage = self._usage([*violated, *applying, *kept])
        targets = [(norm, breach(norm)) for norm in self._read(violated)]
        targets += ((norm, _occasion(norm)) for norm in self._read(applying))
        for pool in usage.open_pools:
            cutoff = Cutoff(usage, pool)
            if sum(cutoff.somewhere(*target) for target in targets) > self._sizes[pool.sorts[0]]:
                return False
            if not all(map(cutoff.is_universal, self._read(kept))):
                return False
        return True


def _canonical(norm: Norm) -> tuple[Node, tuple[Sort, ...]]:
    """A norm's violation with its variables numbered, and the sorts of its head."""
    head = [variable for variable, _ in norm.variables]
    variables = dict.fromkeys([*head, *(node for node in core.walk(breach(norm)) if isinstance(node, Var))])
    numbered = {variable: Var(str(number), variable.type) for number, variable in enumerate(variables)}

    @cache
    def renamed(node: Node) -> Node:
        return numbered[node] if isinstance(node, Var) else node.map(renamed)

    return renamed(breach(norm)), tuple(sort for _, sort in norm.variables)


def _occasion(norm: Norm) -> Node:
    return build.all_of([norm.condition, norm.every.start if norm.every else core.TRUE])


def _wanted(norms: Sequence[Norm], usage: Usage, pool: Pool) -> int:
    """A value for each of a norm's variables, and as many as it takes to show a violation."""
    cutoff, wanted = Cutoff(usage, pool), _FEWEST_VALUES
    for norm in norms:
        own = [
            one for one in norm.nodes if isinstance(one, core.DataQuantifier) and usage.pool_of(one) == pool
        ]
        if any(quantifier.function == "count" for quantifier in own):
            return _MOST_VALUES
        variables = len({one.variable for one in own}) + sum(sort in pool.sorts for _, sort in norm.variables)
        needed = cutoff.somewhere(norm, breach(norm))
        wanted = max(wanted, variables, int(needed) if math.isfinite(needed) else 0)
    return wanted


class _Grounder:
    """Grounds some norms with so many unnamed values of each sort."""

    def __init__(self, usage: Usage, sizes: Mapping[Sort, int], norms: Mapping[str, Norm]) -> None:
        self.usage, self.sizes = usage, sizes
        self.actions: dict[str, GroundAction] = {}
        self._unnamed = {sort: unnamed(pool, sizes[sort]) for sort, pool in usage.pools.items()}
        self._done: dict[tuple[Node, frozenset[tuple[Var, Const]]], Node] = {}
        self._room = 0
        self.norms = {name: self._norm(norm) for name, norm in norms.items()}

    def _norm(self, norm: Norm) -> Norm | None:
        """None if it is too large."""
        self._done, self._room = {}, _MOST_NODES_IN_A_NORM + len(norm.nodes)
        variables = [variable for variable, _ in norm.variables]
        bindings = product(*(self._values(sort) for _, sort in norm.variables))
        try:
            instances = [self._instance(norm, dict(zip(variables, one, strict=True))) for one in bindings]
        except _TooLarge:
            return None
        if not variables:
            return instances[0]
        kept = (
            build.implies(one.condition, build.any_of([one.unless, one.otherwise, one.requirement]))
            for one in instances
        )
        return replace(
            norm,
            condition=build.any_of(one.condition for one in instances),
            requirement=build.all_of(kept),
            unless=core.FALSE,
            otherwise=core.FALSE,
            variables=(),
            chain=None,
        )

    def _instance(self, norm: Norm, binding: _Binding) -> Norm:
        self._spend()
        return rewritten(replace(norm, chain=None), lambda formula: self._ground(formula, binding))

    def _spend(self) -> None:
        self._room -= 1
        if self._room < 0:
            raise _TooLarge

    def _values(self, sort: Sort) -> list[Const]:
        return members(sort) or [*self._unnamed[sort], *self.usage.pools[sort].constants]

    def _values_at(self, place: Place) -> list[Const]:
        """Where no variable stands, one value stands for all those that are not named there."""
        values, given = self._values(self.usage.sort_at(place)), self.usage.given[place]
        if place in self.usage.varying:
            return values
        return [one for one in values if one in given] + [one for one in values if one not in given][:1]

    def _ground(self, node: Node, binding: _Binding) -> Node:
        key = node, frozenset(item for item in binding.items() if item[0] in node.free)
        if key not in self._done:
            self._spend()
            self._done[key] = self._rewrite(node, binding)
        return self._done[key]

    def _rewrite(self, node: Node, binding: _Binding) -> Node:
        match node:
            case core.Var():
                return binding.get(node, node)
            case core.Event(name) | core.Action(name) if self.usage.vocabulary.actions[name].parameters:
                given = arguments_of(node, self.usage.vocabulary)
                return self._event(name, [one and self._ground(one, binding) for _, one in given])
            case core.DataQuantifier():
                return self._quantifier(node, binding)
        return _simplified(node.map(lambda child: self._ground(child, binding)))

    def _quantifier(self, node: core.DataQuantifier, binding: _Binding) -> Node:
        cases = []
        for value in self._values(self.usage.sort_at(node.places[0])):
            body = self._ground(node.body, {**binding, node.variable: value})
            cases.append(body if guards_of(node) else build.all_of([self._occurs(value, node.places), body]))
        return build.any_of(cases) if node.function == "exists" else core.Tally(tuple(cases))

    def _occurs(self, value: Const, places: Sequence[Place]) -> Node:
        """The history has a value in one of some places, at any step."""
        declared = self.usage.vocabulary.actions
        here = build.any_of(
            self._event(
                name, [value if at == position else None for at in range(len(declared[name].parameters))]
            )
            for name, position in places
        )
        return build.any_of(build.sometime(Window(forward), here) for forward in (False, True))

    def _event(self, name: str, arguments: Sequence[Node | None]) -> Node:
        """An argument that is still a variable is a `let`'s, and is compared with each value."""
        choices = [
            [as_value(argument)] if isinstance(argument, Const) else self._values_at((name, position))
            for position, argument in enumerate(arguments)
        ]
        cases = []
        for values in product(*choices):
            pairs = zip(arguments, values, strict=True)
            equal = [core.Compare("=", one, value, True) for one, value in pairs if isinstance(one, Var)]
            cases.append(build.all_of([*equal, self._action(name, values)]))
        return build.any_of(cases)

    def _action(self, name: str, values: Sequence[Const]) -> Node:
        self._spend()
        parameters = self.usage.vocabulary.actions[name].parameters
        cells = {one.column: _cell(value, one.sort) for one, value in zip(parameters, values, strict=True)}
        label = f"{name}({', '.join(map(_shown, cells.values()))})"
        self.actions[label] = GroundAction(name, cells)
        return core.Action(label)


def _cell(constant: Const, sort: Sort) -> Reading:
    if isinstance(constant.value, str):
        return next((member for member in sort.members if fold(member) == constant.value), constant.value)
    return int(constant.value) if constant.value % 1 == 0 else constant.value


def _shown(cell: Reading) -> str:
    return cell if isinstance(cell, str) and cell.isidentifier() else json.dumps(cell, ensure_ascii=False)


def _simplified(node: Node) -> Node:
    """A node whose children may have become constants."""
    match node:
        case core.Not(operand):
            return build.negate(operand)
        case core.And(operands):
            return build.all_of(operands)
        case core.Or(operands):
            return build.any_of(operands)
        case core.Compare(operator, Const(left), Const(right)):
            return Const(left == right if operator == "=" else float(left) < float(right), core.Type.BOOL)
        case core.Like(Const(str(text)), patterns):
            return Const(bool(matcher(patterns).match(fold(text))), core.Type.BOOL)
    return node
