"""How some norms use data: which arguments have variables, and which values can meet in a comparison.

Sorts and states whose values are compared with one another, directly or through others, form a *pool*. Norms cannot
tell a history from one in which a pool's values are renamed, as long as its constants stay and its numbers keep
their order. That symmetry is what lets a few values stand for all. `like` and arithmetic break it.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from normdsl.language import core
from normdsl.language.analysis.guards import guards_of
from normdsl.language.core import Const, Node, Type, Var
from normdsl.language.model import Norm, Sort, Vocabulary, fold
from normdsl.solver.data.merging import mergeable
from normdsl.solver.patterns import spell
from normdsl.solver.polarity import connected_components

# An action's name, and the position of one of its arguments.
Place = tuple[str, int]
# Where a term's value can come from: sorts, states, constants, and `_COMPUTED`.
_Sources = frozenset[Hashable]
_COMPUTED = object()
_NONE: _Sources = frozenset()


@dataclass(frozen=True)
class Pool:
    """Some sorts, with the constants that their values may be compared with."""

    sorts: tuple[Sort, ...]
    constants: tuple[Const, ...]
    symmetric: bool


def as_value(constant: Const) -> Const:
    """One node for each value, whether a number was written with a point or without."""
    return constant if isinstance(constant.value, str) else Const(constant.value, Type.NUMBER)


def members(sort: Sort) -> list[Const]:
    return [Const(fold(member), Type.TEXT) for member in sort.members]


def arguments_of(node: Node, vocabulary: Vocabulary) -> list[tuple[Place, Var | Const | None]]:
    """The arguments of an event, or of an action that takes data. Any other node has none."""
    if not isinstance(node, core.Event | core.Action):
        return []
    count = len(vocabulary.actions[node.name].parameters)
    given = node.arguments if isinstance(node, core.Event) else (None,) * count
    return [((node.name, position), argument) for position, argument in enumerate(given)]


class Usage:
    """What one pass over some norms finds.

    - `varying`: the places whose values a variable can take. In any other, only constants are told apart.
    - `given`: for each place that is read, its arguments that are constants, and None if one is `_`.
    - `pools`: the pool of each sort that is read.
    - `merged`: with a `spare` value, the quantifiers that range over it (see `merging`).
    """

    def __init__(self, norms: Sequence[Norm], vocabulary: Vocabulary, *, spare: bool = False) -> None:
        self.vocabulary, self.spare = vocabulary, spare
        self.merged = mergeable(norms if spare else ())
        self.varying: set[Place] = set()
        self.given: dict[Place, set[Const | None]] = {}
        self._meetings: list[_Sources] = []
        self._seen: dict[Hashable, _Sources] = {}
        for norm in norms:
            head: dict[Var, _Sources] = {variable: frozenset({sort}) for variable, sort in norm.variables}
            self._meetings += head.values()
            for formula in norm.formulas:
                self._sources(formula, head)
        self.pools = {sort: pool for pool in self._pools() for sort in pool.sorts}

    def sort_at(self, place: Place) -> Sort:
        return self.vocabulary.actions[place[0]].parameters[place[1]].sort

    def pool_of(self, quantifier: core.DataQuantifier) -> Pool:
        return self.pools[self.sort_at(quantifier.places[0])]

    @property
    def open_pools(self) -> list[Pool]:
        """The pools of which the norms can tell apart more values than any grounding has."""
        sorts = map(self.sort_at, sorted(self.varying))
        return list(dict.fromkeys(self.pools[sort] for sort in sorts if not sort.members))

    def _sources(self, node: Node, variables: Mapping[Var, _Sources]) -> _Sources:
        """A term's sources, or none for a formula. Notes each meeting of sources under the node."""
        key = node, frozenset((variable, variables[variable]) for variable in node.free)
        if key not in self._seen:
            found = self._visit(node, variables)
            self._seen[key] = _NONE if core.is_formula(node) else found
        return self._seen[key]

    def _visit(self, node: Node, variables: Mapping[Var, _Sources]) -> _Sources:
        match node:
            case core.Const():
                return frozenset({as_value(node)})
            case core.Var():
                return variables[node]
            case core.State(name):
                sort = self.vocabulary.states[name].sort if name in self.vocabulary.states else None
                return frozenset({name, *(members(sort) if sort else ())})
            case core.Let(variable, value, body):
                return self._sources(body, {**variables, variable: self._sources(value, variables)})
            case core.DataQuantifier(_, variable, _, places, body):
                sorts = self._meet(map(self.sort_at, places))
                if guards_of(node) is None:
                    self.varying.update(places)
                    for action, _ in places:
                        self._sources(core.Action(action), {})
                self._sources(body, {**variables, variable: sorts})
                return frozenset({_COMPUTED})
            case core.Event() | core.Action():
                for place, argument in arguments_of(node, self.vocabulary):
                    self._argument(place, argument, variables)
                return _NONE
        inner = _NONE.union(*(self._sources(child, variables) for child in node.children))
        match node:
            case core.If() | core.Prior() | core.Aggregate("latest" | "min" | "max") | core.Known():
                return inner
            case core.Compare():
                return self._meet(inner)
            case core.Like(_, patterns):
                examples = (Const(spell([pattern], patterns, 0), Type.TEXT) for pattern in patterns)
                return self._meet([*inner, *examples, _COMPUTED])
        return self._meet([*inner, _COMPUTED])

    def _argument(
        self, place: Place, argument: Var | Const | None, variables: Mapping[Var, _Sources]
    ) -> None:
        sort, given = self.sort_at(place), self.given.setdefault(place, set())
        self._meet([sort, *members(sort), *(self._sources(argument, variables) if argument else ())])
        if isinstance(argument, Var):
            self.varying.add(place)
        else:
            given.add(argument and as_value(argument))

    def _meet(self, sources: Iterable[Hashable]) -> _Sources:
        self._meetings.append(frozenset(sources))
        return self._meetings[-1]

    def _pools(self) -> Iterable[Pool]:
        ties = [[one for one in meeting if isinstance(one, Sort | str)] for meeting in self._meetings]
        for group in connected_components(ties):
            sources = _NONE.union(*(self._meetings[index] for index in group))
            sorts = sorted((one for one in sources if isinstance(one, Sort)), key=lambda sort: sort.name)
            constants = sorted((one for one in sources if isinstance(one, Const)), key=lambda one: one.value)
            yield Pool(tuple(sorts), tuple(constants), _COMPUTED not in sources)
