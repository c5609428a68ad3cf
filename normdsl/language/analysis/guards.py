"""Which actions give a variable its values: range restriction, as in the safe formulas of relational calculus.

A formula's *guards* for a variable are events that have the variable as an argument. The formula is false unless
one of them occurs with the variable's value, at this step or at one that its windows lead to. So only the values
of the guards' tuples have to be tried. A disjunction needs guards on every side, and a conjunction on just one.
"""

from __future__ import annotations

from collections.abc import Container, Iterable
from functools import lru_cache
from typing import NamedTuple

from normdsl.language import build, core
from normdsl.language.core import Compare, Const, Node, Var, Window


class Leg(NamedTuple):
    """One time operator on the way to a guard. `through` must hold on the way, and an `adjacent` leg is one step."""

    window: Window
    through: Node = core.TRUE
    adjacent: bool = False


class Guard(NamedTuple):
    """An event, and the legs that lead to it from the step of the formula, the outermost first."""

    event: core.Event
    legs: tuple[Leg, ...] = ()

    @property
    def looks_ahead(self) -> bool:
        return any(leg.window.forward for leg in self.legs)

    def event_over(self, variables: Container[Var]) -> core.Event | core.Action:
        """Its event, with any value in place of all but these variables."""
        kept = [
            None if isinstance(one, Var) and one not in variables else one for one in self.event.arguments
        ]
        return core.Event(self.event.name, tuple(kept)) if any(kept) else core.Action(self.event.name)

    def formula(self, variables: Container[Var]) -> Node:
        """That this event is in reach, whatever lies on the way."""
        return self.reaching(self.event_over(variables))

    def reaching(self, formula: Node) -> Node:
        """That a formula holds where the legs lead, whatever lies on the way."""
        for leg in reversed(self.legs):
            formula = (core.Neighbour if leg.adjacent else build.sometime)(leg.window, formula)
        return formula

    @property
    def is_endless(self) -> bool:
        """Whether nothing ever ends the reach of one of its tuples."""
        return any(
            leg.window.high is None and leg.through is core.TRUE and not leg.adjacent for leg in self.legs
        )


Guards = tuple[Guard, ...]


@lru_cache(maxsize=1 << 12)
def guards(formula: Node, variable: Var, known: frozenset[Var] = frozenset()) -> Guards | None:
    """None if the formula may hold of a value that no action has. Guards with a `known` variable are preferred."""
    if variable not in formula.free:
        return None
    match formula:
        case core.Event():
            return (Guard(formula),)
        case core.And(operands):
            return _best((guards(part, variable, known) for part in operands), known)
        case core.Or(operands):
            sides = [own for part in operands if (own := guards(part, variable, known))]
            return (
                tuple(dict.fromkeys(guard for own in sides for guard in own))
                if len(sides) == len(operands)
                else None
            )
        case core.Not(core.And() | core.Or()):
            return guards(build.not_moved_in(formula), variable, known)
        case core.Let(body=body) | core.DataQuantifier("exists", body=body):
            return guards(body, variable, known)
        case core.Not(core.Let(body=body)):
            return guards(build.negate(body), variable, known)
        case core.Matched(_, trigger):
            return guards(trigger, variable, known)
        case core.Reach(window, through, goal):
            return _beyond(Leg(window, through), guards(goal, variable, known))
        case core.Neighbour(window, operand):
            return _beyond(Leg(window, adjacent=True), guards(operand, variable, known))
        case Compare("<", Const(int(fewer)), core.Aggregate("sum", window, Const(1), where)) if fewer >= 0:
            return _beyond(Leg(window), guards(where, variable, known))
        case core.Not(Compare("<", core.Aggregate("sum", window, Const(1), where), Const(int(least)))) if (
            least > 0
        ):
            return _beyond(Leg(window), guards(where, variable, known))
    return None


def _beyond(leg: Leg, inner: Guards | None) -> Guards | None:
    return inner and tuple(Guard(guard.event, (leg, *guard.legs)) for guard in inner)


def _best(choices: Iterable[Guards | None], known: frozenset[Var]) -> Guards | None:
    """The first at this step, else the first that shares a known variable, with the past before the future."""

    def cost(choice: Guards) -> tuple[bool, ...]:
        elsewhere = [guard for guard in choice if guard.legs]
        unshared = bool(known) and any(guard.event.free.isdisjoint(known) for guard in elsewhere)
        return bool(elsewhere), unshared, any(guard.looks_ahead for guard in elsewhere)

    return min(filter(None, choices), key=cost, default=None)


def guards_of(quantifier: core.DataQuantifier) -> Guards | None:
    return guards(quantifier.body, quantifier.variable, quantifier.free)


def head_guards(condition: Node, unbound: Iterable[Var]) -> Guards:
    """The guards that bind the next of a norm's `unbound` head variables: those at this step, if any has such.

    Each guard binds all the unbound variables that its event has, a tuple at a time, and a missing argument binds
    its variable to an unknown value. The norm's occasions are the bindings, each once, at which its condition is
    not false.
    """
    best = _best((guards(condition, variable) for variable in unbound), frozenset())
    assert best is not None, "lowering refuses a head variable that nothing binds"
    return best
