"""Unrollings of a world's histories, which have a step at each of the times 1, 2, 3 and so on.

A `Situation` is a history so far, with the states of the present step. A `Branch` is one way to go on from it. In a
branch, draws and other agents are free, so what no branch can do is impossible with any luck and any help.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import filterfalse

from normdsl.language import core
from normdsl.language.core import Node, Window
from normdsl.solver import smt
from normdsl.solver.bmc import BoundedEncoder
from normdsl.solver.history import Trace
from normdsl.solver.patterns import is_wild
from normdsl.solver.session import Plain, Script, Session
from normdsl.solver.signature import Signature, Slot
from normdsl.solver.smt import FALSE, TRUE, Term, Value
from normdsl.solver.world.laws import Law, Laws
from normdsl.solver.world.population import size_of


def literal(value: Plain) -> Term:
    if isinstance(value, Fraction):
        return smt.rational(value)
    return smt.boolean(value) if isinstance(value, bool) else smt.integer(value)


class RunEncoder(BoundedEncoder):
    """Slots at consecutive times, in a history that goes on after them. So a formula is true only if it is certain."""

    def __init__(
        self, signature: Signature, slots: list[Slot], before: Term, trunk: BoundedEncoder | None = None
    ) -> None:
        super().__init__(signature, slots, before=before, end=smt.add(slots[-1].time, 1), trunk=trunk)

    def within(self, window: Window, at: int, other: int) -> Term:
        distance = abs(other - at)
        return smt.boolean(window.low <= distance and (window.high is None or distance <= window.high))

    def pending(self, window: Window, at: int) -> Term:
        room = len(self.slots) - at
        return smt.boolean(window.forward and (window.high is None or max(window.low, room) <= window.high))

    def obeys(self, laws: Iterable[Law], positions: Sequence[int] | None = None) -> Term:
        return smt.and_(*(self.nowhere(law.broken, positions) for law in laws))


class Situation:
    """The present step, at the position `now`, and up to `depth` steps before it. No law is required of them yet.

    If it is `open`, there may be earlier steps still. `formulas` are all that will be read besides the laws.
    """

    def __init__(
        self, laws: Laws, session: Session, formulas: Iterable[Node], depth: int, *, open: bool = False
    ) -> None:
        self.laws, self.script = laws, Script(session)
        broken = (law.broken for law in (*laws.own, *laws.of_crowds))
        self.signature = signature = Signature(self.script, laws.domain, [*formulas, *broken])
        # A text is a number, which must be the same in all that are built alike.
        reads = signature.footprint
        words = {one.value for one in reads.constants if isinstance(one.value, str)} | set(
            filterfalse(is_wild, reads.patterns)
        )
        for word in sorted(words):
            signature.literal(word, core.Type.TEXT)
        self.sizes = {role: self.script.fresh("Int") for role in laws.crowds}
        self.time = time = self.script.fresh("Int")
        # One slot more keeps the past from being empty. It is never present unless the unrolling is open.
        self.now = depth + (not open)
        self.script.require(smt.ge(time, 1), TRUE if open else smt.le(time, depth + 1))
        self.script.require(*(smt.ge(size, 0) for size in self.sizes.values()))
        self.slots = [
            self.slot(self.script.constant(smt.gt(time, back)) if back else TRUE, -back)
            for back in range(self.now, -1, -1)
        ]
        self.before = smt.gt(time, depth + 1) if open else FALSE
        self.past = RunEncoder(signature, self.slots[:-1], self.before)
        self.so_far = RunEncoder(signature, self.slots, self.before, self.past)

    def slot(self, present: Term, offset: int) -> Slot:
        """A free step, so long after the present one."""
        slot = self.signature.free_slot(present)
        self.script.require(smt.eq(slot.time, smt.add(self.time, offset)))
        # Integers are much easier for the solver than reals that have no fraction.
        whole = {
            name: Value(self.script.fresh("Int")) for name in slot.states if name in self.laws.whole_numbers
        }
        sizes = {size_of(role).name: Value(size) for role, size in self.sizes.items()}
        return replace(slot, states={**slot.states, **whole, **sizes})

    @property
    def unknowns(self) -> list[Term]:
        """The constants that fix a situation, in an order that is the same for all that are built alike."""
        actions = (done for slot in self.slots for done in slot.actions.values())
        states = (part for slot in self.slots for state in slot.states.values() for part in state)
        return [self.time, self.signature.role, *self.sizes.values(), *actions, *states]

    @property
    def is_alone(self) -> Term:
        return smt.and_(*(smt.eq(size, 0) for size in self.sizes.values()))

    def history(self) -> Trace:
        """The steps in the latest model. Their states include the hidden ones."""
        return self.signature.read_trace(self.slots)


class Branch:
    """The present step's move and so many `further` steps. No law is required of them yet."""

    def __init__(self, situation: Situation, further: int) -> None:
        self.situation, laws = situation, situation.laws
        steps = [situation.slot(TRUE, offset) for offset in range(further + 1)]
        seen = {name: one for name, one in situation.slots[-1].states.items() if name not in laws.late}
        steps[0] = replace(steps[0], states={**steps[0].states, **seen})
        self.steps = steps
        self.positions = range(situation.now, situation.now + len(steps))
        self.encoder = self.through(further)

    def through(self, further: int) -> RunEncoder:
        """The history up to so many steps after the present one."""
        situation = self.situation
        slots = [*situation.slots[:-1], *self.steps[: further + 1]]
        return RunEncoder(situation.signature, slots, situation.before, situation.past)

    def obeys(self, laws: Iterable[Law]) -> Term:
        return self.encoder.obeys(laws, self.positions)

    def is_open(self, action: str, offset: int) -> Term:
        return self.encoder.true(
            self.situation.laws.permissions.get(action, core.TRUE), self.positions[offset]
        )

    @property
    def inputs(self) -> Mapping[tuple[int, str], Value]:
        """What the laws leave open besides the actions, by the step's offset and the state's name."""
        laws = self.situation.laws
        return {
            (offset, name): state
            for offset, step in enumerate(self.steps)
            for name, state in step.states.items()
            if name in laws.inputs and (offset or name in laws.late)
        }
