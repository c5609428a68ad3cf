"""Which actions set a norm off, so that a conflict may take them as done.

An agent could keep `Fall -> Call` and `Fall -> not Call` by never falling. That is no comfort, so in a conflict's
situation the present step may already have some *triggers*.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from normdsl.language import build, core
from normdsl.language.core import Node
from normdsl.language.model import Chain, Norm
from normdsl.solver.data.instances import Conjunction
from normdsl.solver.polarity import polarity


class Case(NamedTuple):
    """One thing that a norm asks for, with when it does."""

    condition: Node
    requirement: Node
    unless: Node
    otherwise: Node

    @property
    def violation(self) -> Node:
        excuses = self.unless.operands if isinstance(self.unless, core.Or) else (self.unless,)
        return build.all_of(
            [self.condition, *map(build.negate, (self.requirement, *excuses, self.otherwise))]
        )

    @property
    def forbidden(self) -> frozenset[str]:
        return _hurts((self,)).forbidden

    def as_norm(self, whole: Norm, name: str) -> Norm:
        return Norm(name, self.condition, self.requirement, whole.span, self.unless, self.otherwise)


class Hurts(NamedTuple):
    """The actions that can count against a norm: `triggers` in its conditions, and `forbidden` ones elsewhere."""

    triggers: frozenset[str]
    forbidden: frozenset[str]

    @property
    def only_forbidden(self) -> frozenset[str]:
        return self.forbidden - self.triggers


def cases(norm: Norm) -> tuple[Case, ...]:
    """A case for each branch of a norm's chain of exceptions, and for each part of a branch that `and` joins.

    Where the exceptions' conditions are known, a step violates the norm just if it violates a case.
    """
    if isinstance(norm, Conjunction):
        every = (case for instance in norm.instances for case in cases(instance))
        return tuple(case for case in every if case.violation is not core.FALSE)
    return _cases(Case(norm.condition, norm.requirement, norm.unless, norm.otherwise), norm.chain)


@lru_cache(maxsize=1 << 14)
def _cases(whole: Case, chain: Chain | None) -> tuple[Case, ...]:
    branches = [whole]
    if chain and chain.folded() == (whole.requirement, whole.unless):
        conditions = [core.TRUE, *(defeater.condition for defeater in chain.defeaters)]
        requirements = [chain.requirement, *(defeater.requirement for defeater in chain.defeaters)]
        branches = [
            Case(
                build.all_of([whole.condition, conditions[at]]),
                requirement,
                build.any_of(conditions[at + 1 :]),
                whole.otherwise,
            )
            for at, requirement in enumerate(requirements)
            if requirement is not None
        ]
    return tuple(one._replace(requirement=part) for one in branches for part in conjuncts(one.requirement))


def conjuncts(formula: Node) -> Sequence[Node]:
    return formula.operands if isinstance(formula, core.And) else (formula,)


def hurts(norm: Norm) -> Hurts:
    return _hurts(cases(norm))


@lru_cache(maxsize=1 << 14)
def _hurts(parts: tuple[Case, ...]) -> Hurts:
    conditions: list[Node] = []
    failures: list[Node] = []
    for case in parts:
        conditions += (case.condition, build.negate(case.unless))
        failures.append(build.negate(case.otherwise))
        for side, is_condition in _sides(case.requirement):
            (conditions if is_condition else failures).append(build.negate(side))
    return Hurts(_raising(conditions), _raising(failures))


def _sides(requirement: Node) -> Iterator[tuple[Node, bool]]:
    """A requirement's parts, with True for the left side of an inner `->`, which is lowered to `not F or G`."""
    match requirement:
        case core.And(operands):
            for operand in operands:
                yield from _sides(operand)
        case core.Or(operands):
            for operand in operands[:-1]:
                yield from _sides(operand) if isinstance(operand, core.And) else [(operand, True)]
            yield from _sides(operands[-1])
        case _:
            yield requirement, False


def _raising(formulas: Iterable[Node]) -> frozenset[str]:
    """The actions that can make one of some formulas true, now or later."""
    return frozenset(name for one in formulas for name, helps in polarity(one).signs_now if not helps)


def all_triggers(norms: Sequence[Norm]) -> frozenset[str]:
    return frozenset().union(*(hurts(norm).triggers for norm in norms))


def triggers_of(norms: Sequence[Norm]) -> frozenset[str]:
    """The actions that a search among many norms takes as done in a conflict of just these.

    One norm has none, or it would be reported for being a prohibition. Three or more have none that one of them
    only forbids, or a norm could be chosen just to lend its trigger to the others. `Dependencies.rings` has those sets.
    """
    if len(norms) <= 2:
        return all_triggers(norms) if len(norms) == 2 else frozenset()
    return all_triggers(norms).difference(*(hurts(norm).only_forbidden for norm in norms))
