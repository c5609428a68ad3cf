"""The instances of norms over data: their formulas, written out for each of a few values.

Each tuple of those values becomes an action of its own, such as `Open(file1)`. A quantifier becomes a disjunction or
a tally, `_` becomes a disjunction, and a norm with head variables becomes the conjunction of its instances.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import product
from typing import NamedTuple

from normdsl.language import build, core
from normdsl.language.analysis.guards import guards_of
from normdsl.language.core import Const, Node, Var, Window
from normdsl.language.model import Norm, Sort, fold, matcher
from normdsl.language.rewrite import rewritten
from normdsl.solver.data.usage import Place, Usage, arguments_of, as_value, members
from normdsl.solver.data.values import unnamed
from normdsl.solver.history import Reading

_MOST_NODES_IN_A_NORM = 2000

_Binding = Mapping[Var, Const]


class GroundAction(NamedTuple):
    """An action, and the cell that each of its arguments has in a log, by column."""

    name: str
    cells: Mapping[str, Reading]


@dataclass(frozen=True)
class Conjunction(Norm):
    """A grounded norm that had head variables. It is violated just where one of its `instances` is."""

    instances: tuple[Norm, ...] = ()


class _TooLarge(Exception):
    """A norm has too many instances."""


class Instances:
    """Grounds some norms with so many unnamed values of each sort."""

    def __init__(self, usage: Usage, sizes: Mapping[Sort, int], norms: Mapping[str, Norm]) -> None:
        self.usage, self.sizes = usage, sizes
        self.actions: dict[str, GroundAction] = {}
        self._unnamed = {sort: unnamed(pool, sizes[sort]) for sort, pool in usage.pools.items()}
        self._spare = {
            sort: [unnamed(pool, sizes[sort] + 1)[sizes[sort]]] if usage.spare and not sort.members else []
            for sort, pool in usage.pools.items()
        }
        self._done: dict[tuple[Node, frozenset[tuple[Var, Const]]], Node] = {}
        self._room = 0
        self.norms = {name: self._norm(norm) for name, norm in norms.items()}

    def _norm(self, norm: Norm) -> Norm | None:
        """None if it is too large."""
        self._done, self._room = {}, _MOST_NODES_IN_A_NORM + len(norm.nodes)
        head = dict(norm.variables)
        norm = replace(norm, variables=(), chain=norm.chain if _chain_is_read(norm) else None)
        bindings = product(*map(self._values, head.values()))
        try:
            instances = [self._instance(norm, dict(zip(head, one, strict=True))) for one in bindings]
        except _TooLarge:
            return None
        return _conjunction(instances) if head else instances[0]

    def _instance(self, norm: Norm, binding: _Binding) -> Norm:
        self._spend()
        return rewritten(norm, lambda formula: self._ground(formula, binding))

    def _spend(self) -> None:
        self._room -= 1
        if self._room < 0:
            raise _TooLarge

    def _values(self, sort: Sort) -> list[Const]:
        return members(sort) or [*self._unnamed[sort], *self.usage.pools[sort].constants]

    def _values_at(self, place: Place, argument: Node | None) -> list[Const]:
        """What an argument may be. Where no variable stands, one value stands for all that are not named there."""
        if isinstance(argument, Const):
            return [as_value(argument)]
        sort, given = self.usage.sort_at(place), self.usage.given[place]
        values = self._values(sort)
        if place in self.usage.varying:
            return values if argument else values + self._spare[sort]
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
        cases, sort = [], self.usage.sort_at(node.places[0])
        for value in self._values(sort) + (self._spare[sort] if node in self.usage.merged else []):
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
        choices = [self._values_at((name, position), argument) for position, argument in enumerate(arguments)]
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


def _chain_is_read(norm: Norm) -> bool:
    """Whether the norm's formulas have all the data that its chain has. Folding drops `unless false then ...`."""
    if not norm.chain:
        return False
    parts = [norm.chain.requirement, *(part for clause in norm.chain.defeaters for part in clause if part)]
    data = {node for node in core.walk(*parts) if isinstance(node, (Var, core.Action, *core.OVER_DATA))}
    return data.issubset(norm.nodes)


def _conjunction(instances: Sequence[Norm]) -> Conjunction:
    kept = (
        build.implies(one.condition, build.any_of([one.unless, one.otherwise, one.requirement]))
        for one in instances
    )
    return replace(
        Conjunction(**{field.name: getattr(instances[0], field.name) for field in fields(Norm)}),
        condition=build.any_of(one.condition for one in instances),
        requirement=build.all_of(kept),
        unless=core.FALSE,
        otherwise=core.FALSE,
        chain=None,
        instances=tuple(instances),
    )


def _cell(constant: Const, sort: Sort) -> Reading:
    if isinstance(constant.value, str):
        return next((member for member in sort.members if fold(member) == constant.value), constant.value)
    whole = constant.value % 1 == 0 and abs(constant.value) <= core.MAX_WHOLE
    return int(constant.value) if whole else constant.value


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
