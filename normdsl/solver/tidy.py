"""Among the histories that show something, one that is easy to read."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from normdsl.language.core import DAY, MAX_WHOLE, Type
from normdsl.solver import smt
from normdsl.solver.history import Domain, Trace, TraceStep
from normdsl.solver.session import HEAVY_EFFORT, NoAnswer
from normdsl.solver.signature import Signature, Slot

MINUTE = DAY // 1440
MORNING = 19_723 * DAY + 540 * MINUTE  # Monday 1 January 2024, 09:00
_FEW_SLOTS = 12


def plausible_times(signature: Signature, slots: Sequence[Slot]) -> list[str]:
    """Wishes for times that a log would have, the more modest first."""
    whole = signature.setting.whole
    end = f"(<= {slots[-1].time} {MAX_WHOLE if whole else 4 * MORNING})"
    return [smt.both(_from(slots, 0), end), _from(slots, 1 if whole else MORNING)]


def has_dense_model(signature: Signature, slots: Sequence[Slot], *assumptions: str) -> bool:
    """Whether it serves to do the same again and again, at an even pace. The solver is slow to try that."""
    if len(slots) <= _FEW_SLOTS:
        return False
    pace = 1 if signature.setting.whole else MINUTE
    even = (f"(= {after.time} (+ {before.time} {pace}))" for before, after in pairwise(slots))
    alike = (
        f"(= {done} {slots[0].actions[name]})" for slot in slots[1:-1] for name, done in slot.actions.items()
    )
    dense = smt.both(*even, *alike, *plausible_times(signature, slots))
    try:
        return signature.script.check(*assumptions, dense, effort=HEAVY_EFFORT)
    except NoAnswer:
        return False


def make_usual(signature: Signature, slots: Sequence[Slot], usual: TraceStep | None) -> None:
    """After a check that held: move to plausible times, and to few steps that are like the usual one."""
    wishes = plausible_times(signature, slots)[:1]
    if usual:
        model = signature.fixed_slot(usual)
        wishes += (smt.negate(slot.present) for slot in slots)
        for name, done in model.actions.items():
            wishes.append(smt.both(*(f"(= {slot.actions[name]} {done})" for slot in slots)))
        for name, state in model.states.items():
            wishes.append(smt.both(*(f"(= {slot.states[name].text} {state.text})" for slot in slots)))
    signature.script.prefer([], wishes)


def roomier(setting: Domain, history: Trace) -> int:
    """How many steps a tidy form of a history may take. With timestamps, each action has a row of its own."""
    return sum(1 if setting.whole else max(1, len(step.actions)) for step in history.steps)


def make_tidy(signature: Signature, slots: Sequence[Slot], assumptions: Sequence[str]) -> None:
    """After a check that held: move to few steps, early and round times, few actions and whole numbers."""
    script, whole = signature.script, signature.setting.whole
    granted = script.prefer(assumptions, plausible_times(signature, slots))
    counts = (smt.total(smt.choose(done, "1", "0") for done in slot.actions.values()) for slot in slots)
    lone_actions = smt.YES if whole else smt.both(*(f"(<= {count} 1)" for count in counts))
    granted = script.prefer(granted, [lone_actions, *(smt.negate(slot.present) for slot in slots)])
    shown = [slot for slot in slots if script.value(slot.present)]
    if not whole:
        apart = smt.both(*(f"(< {before.time} {after.time})" for before, after in pairwise(shown)))
        rounded = (smt.both(*(_multiple(slot.time, unit) for slot in shown)) for unit in (10**6, MINUTE))
        granted = script.prefer(granted, [apart, *rounded])
    granted = script.lower(granted, shown[-1].time, 1 if whole else MORNING, 1 if whole else MINUTE)
    declared = signature.setting.vocabulary.roles
    wishes = [signature.has_role(name for name in declared if len(declared[name]) == 1)]
    wishes += (smt.negate(done) for slot in shown for done in slot.actions.values())
    for name, state in (item for slot in shown for item in slot.states.items()):
        wishes.append(smt.negate(state.text) if name in signature.bare_flags else state.known)
        if state.sort == "Real":
            wishes += [f"(>= {state.text} 0)", f"(is_int (* 100 {state.text}))", f"(is_int {state.text})"]
        elif signature.states[name].type is Type.TIME and not whole:
            wishes += [f"(<= {MORNING - DAY} {state.text} {4 * MORNING})", _multiple(state.text, MINUTE)]
    script.prefer(granted, wishes)


def _multiple(time: str, unit: int) -> str:
    return f"(= (mod {time} {unit}) 0)"


def _from(slots: Sequence[Slot], start: int) -> str:
    return smt.both(*(smt.implies(slot.present, f"(>= {slot.time} {start})") for slot in slots))
