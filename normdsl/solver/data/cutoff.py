"""How many values of a pool it takes to show that a formula is true, or that it is false.

Take a history and a set of values. Its *restriction* keeps every step, and drops each tuple that has another value in
a place where a variable can stand. `Cutoff.of(formula, truth)` is a number n with this property: wherever the formula
has that truth, there are n values such that it still has it in the restriction to any set that holds them and the
constants. That is the small-model property of formulas whose `exists` all come before their `forall`.

A norm is *universal* if its violation needs no values to stay false. Every restriction of a history that keeps it
then keeps it too. So if some history violates one norm and keeps some universal ones, then one with only the
violation's n values does. By symmetry (see `usage`) those may be any n, so a proof for n values is one for all.

An `exists` under a `forall` or an `always` may need a new value each time, and then the number is infinite.
With a spare value (see `merging`), no tuple is dropped, and `_` and the quantifiers that range over it need none.
"""

from __future__ import annotations

import math
from functools import cache

from normdsl.language import core
from normdsl.language.analysis.guards import guards_of
from normdsl.language.core import Node, Var
from normdsl.language.model import Norm
from normdsl.solver.data.usage import Pool, Usage, arguments_of
from normdsl.solver.footprint import breach

_ATOMS = core.Event | core.Action | core.Compare | core.Const | Var
_NEVER_UNKNOWN = _ATOMS | core.Not | core.And | core.Or | core.Reach | core.Neighbour


class Cutoff:
    """The numbers of values of one pool that the formulas of a `usage` need."""

    def __init__(self, usage: Usage, pool: Pool) -> None:
        self.usage, self.pool = usage, pool
        self.of = cache(self._of)

    def somewhere(self, norm: Norm, formula: Node) -> float:
        """For a formula in a norm's head variables to be true, of some binding."""
        head = sum(sort in self.pool.sorts for _, sort in norm.variables)
        needed = head + self.of(formula, True, _head(norm))
        return needed if self.pool.symmetric else _again_and_again(needed)

    def is_universal(self, norm: Norm) -> bool:
        return not self.of(breach(norm), False, _head(norm))

    def _of(self, node: Node, truth: bool, chosen: frozenset[Var]) -> float:
        """The values of the `chosen` variables are counted already. Those of a `let` are not."""
        match node:
            case core.Event() | core.Action():
                return self._in_tuple(node, chosen) if truth else 0
            case core.Not(operand):
                return self.of(operand, not truth, chosen)
            case core.And(operands) | core.Or(operands):
                parts = [self.of(operand, truth, chosen) for operand in operands]
                return sum(parts) if isinstance(node, core.And) == truth else max(parts)
            case core.Neighbour(_, operand):
                return self.of(operand, truth, chosen)
            case core.Reach(_, through, goal):
                at_one_step, at_many = (goal, through) if truth else (through, goal)
                return self.of(at_one_step, truth, chosen) + _again_and_again(self.of(at_many, truth, chosen))
            case core.Let(variable, value, body):
                return self._unchanged(value, chosen) + self.of(body, truth, chosen - {variable})
            case core.Compare("<", core.Const(bound), core.DataQuantifier() as count) if _is_steady(
                count, chosen
            ):
                return self._at_least(math.floor(float(bound)) + 1, count, truth, chosen)
            case core.Compare("<", core.DataQuantifier() as count, core.Const(bound)) if _is_steady(
                count, chosen
            ):
                return self._at_least(math.ceil(float(bound)), count, not truth, chosen)
            case core.DataQuantifier(function, variable, body=body):
                own, inner = self.usage.pool_of(node) == self.pool, chosen | {variable}
                if function == "exists" and not truth:
                    return _again_and_again(self.of(body, False, inner))
                # With no guard, the tuple that brings a value into the history might be dropped.
                if guards_of(node) is None:
                    return math.inf
                if function == "count":
                    return math.inf if own else self._unchanged(body, inner)
                return (own and node not in self.usage.merged) + self.of(body, True, inner)
        return sum(self._unchanged(child, chosen) for child in node.children)

    def _at_least(
        self, number: int, count: core.DataQuantifier, truth: bool, chosen: frozenset[Var]
    ) -> float:
        """That a count reaches a number is like so many `exists`."""
        each = self.of(count.body, truth, chosen | {count.variable})
        return (
            max(1, number) * (each + (self.usage.pool_of(count) == self.pool))
            if truth
            else _again_and_again(each)
        )

    def _in_tuple(self, event: Node, chosen: frozenset[Var]) -> int:
        usage = self.usage
        return sum(
            argument not in chosen if isinstance(argument, Var) else argument is None and not usage.spare
            for place, argument in arguments_of(event, usage.vocabulary)
            if place in usage.varying
            and (sort := usage.sort_at(place)) in self.pool.sorts
            and not sort.members
        )

    def _unchanged(self, node: Node, chosen: frozenset[Var]) -> float:
        """For a node to keep its value at every step, whatever that is."""
        return _again_and_again(self.of(node, True, chosen) + self.of(node, False, chosen))


def _is_steady(count: core.DataQuantifier, chosen: frozenset[Var]) -> bool:
    """Whether a count has guards and no unknown case. To drop such a case could make the count known."""
    plain = all(isinstance(node, _NEVER_UNKNOWN) for node in core.walk(count.body))
    return plain and count.free <= chosen and guards_of(count) is not None


def _again_and_again(needed: float) -> float:
    return math.inf if needed else 0


def _head(norm: Norm) -> frozenset[Var]:
    return frozenset(variable for variable, _ in norm.variables)
