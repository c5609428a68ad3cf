"""Among the histories that show something, one that is easy to read.

Each preference is a soft constraint, or *wish*. `Script.prefer` grants wishes greedily, in the order given, so they
choose among the models and never change whether there is one.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from normdsl.language.core import DAY, MAX_WHOLE, Type
from normdsl.solver import smt
from normdsl.solver.history import Domain, Trace, TraceStep
from normdsl.solver.session import HEAVY_EFFORT, NoAnswer
from normdsl.solver.signature import Signature, Slot
from normdsl.solver.smt import Term

MINUTE = DAY // 1440
MORNING = 19_723 * DAY + 540 * MINUTE  # Monday 1 January 2024, 09:00
_FEW_SLOTS = 12


def plausible_times(signature: Signature, slots: Sequence[Slot]) -> list[Term]:
    """Wishes for times that a log would have, the more modest first."""
    whole = signature.domain.whole
    end = smt.le(slots[-1].time, MAX_WHOLE if whole else 4 * MORNING)
    return [smt.and_(_from(slots, 0), end), _from(slots, 1 if whole else MORNING)]


def has_dense_model(signature: Signature, slots: Sequence[Slot], *assumptions: Term) -> bool:
    """Whether some model repeats the same actions at evenly spaced times. Unaided, Z3 is slow to find one."""
    if len(slots) <= _FEW_SLOTS:
        return False
    pace = 1 if signature.domain.whole else MINUTE
    even = (smt.eq(after.time, smt.add(before.time, pace)) for before, after in pairwise(slots))
    alike = (
        smt.eq(done, slots[0].actions[name]) for slot in slots[1:-1] for name, done in slot.actions.items()
    )
    dense = smt.and_(*even, *alike, *plausible_times(signature, slots))
    try:
        return signature.script.check(*assumptions, dense, effort=HEAVY_EFFORT)
    except NoAnswer:
        return False


def make_usual(signature: Signature, slots: Sequence[Slot], usual: TraceStep | None) -> None:
    """After a check that held: move to plausible times, and to few steps that are like the usual one."""
    wishes = plausible_times(signature, slots)[:1]
    if usual:
        model = signature.fixed_slot(usual)
        wishes += (smt.not_(slot.present) for slot in slots)
        for name, done in model.actions.items():
            wishes.append(smt.and_(*(smt.eq(slot.actions[name], done) for slot in slots)))
        for name, state in model.states.items():
            wishes.append(smt.and_(*(smt.eq(slot.states[name].term, state.term) for slot in slots)))
    signature.script.prefer([], wishes)


def tidy_length(domain: Domain, history: Trace) -> int:
    """How many steps a tidy form of a history may take. With timestamps, each action has a row of its own."""
    return sum(1 if domain.whole else max(1, len(step.actions)) for step in history.steps)


def make_tidy(signature: Signature, slots: Sequence[Slot], assumptions: Sequence[Term]) -> None:
    """After a check that held: move to few steps, early and round times, few actions and whole numbers."""
    script, whole = signature.script, signature.domain.whole
    granted = script.prefer(assumptions, plausible_times(signature, slots))
    counts = (smt.count(slot.actions.values()) for slot in slots)
    lone_actions = smt.TRUE if whole else smt.and_(*(smt.le(count, 1) for count in counts))
    granted = script.prefer(granted, [lone_actions, *(smt.not_(slot.present) for slot in slots)])
    shown = [slot for slot in slots if script.value(slot.present)]
    if not whole:
        apart = smt.and_(*(smt.lt(before.time, after.time) for before, after in pairwise(shown)))
        rounded = (smt.and_(*(_multiple(slot.time, unit) for slot in shown)) for unit in (10**6, MINUTE))
        granted = script.prefer(granted, [apart, *rounded])
    granted = script.minimise(granted, shown[-1].time, 1 if whole else MORNING, 1 if whole else MINUTE)
    script.prefer(granted, _plain_contents(signature, shown))


def _plain_contents(signature: Signature, slots: Sequence[Slot]) -> list[Term]:
    """Wishes for a role with none below it, no needless action, and states with round values."""
    declared = signature.domain.vocabulary.roles
    wishes = [signature.has_role(name for name in declared if len(declared[name]) == 1)]
    # An action's tuples are given up from the last, so that an example has `file1` before `file2`.
    actions = signature.domain.vocabulary.actions
    tuples = [name for name in reversed(signature.actions) if actions[name].parameters]
    wishes += (smt.not_(slot.actions[name]) for name in tuples for slot in slots)
    wishes += (smt.not_(done) for slot in slots for done in slot.actions.values())
    for name, (value, known) in (item for slot in slots for item in slot.states.items()):
        wishes.append(smt.not_(value) if name in signature.bare_flags else known)
        if signature.domain.members(name):
            wishes.append(smt.eq(value, slots[0].states[name].term))
        elif value.sort == "Real":
            wishes += [smt.ge(value, 0), smt.is_int(smt.mul(100, value)), smt.is_int(value)]
        elif signature.states[name].type is Type.TIME and not signature.domain.whole:
            wishes += [smt.le(MORNING - DAY, value, 4 * MORNING), _multiple(value, MINUTE)]
    return wishes


def _multiple(time: Term, unit: int) -> Term:
    return smt.eq(smt.mod(time, unit), 0)


def _from(slots: Sequence[Slot], start: int) -> Term:
    return smt.and_(*(smt.implies(slot.present, smt.ge(slot.time, start)) for slot in slots))
