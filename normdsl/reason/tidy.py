"""Among the histories that show something, one that is easy to read."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from normdsl.reason import smt
from normdsl.reason.signature import Signature, Slot
from normdsl.semantics.core import DAY, Type

MINUTE = DAY // 1440
MORNING = 19_723 * DAY + 540 * MINUTE  # Monday 1 January 2024, 09:00


def make_plausible(signature: Signature, slots: Sequence[Slot], assumptions: Sequence[str]) -> list[str]:
    """After a check that held: move to times that a log would have, if there are such."""
    whole = signature.setting.whole
    starts = (1, 0) if whole else (MORNING, 0)
    ends = [f"(<= {slots[-1].time} {2**53 if whole else 4 * MORNING})"]
    for start in starts:
        granted = signature.script.prefer(assumptions, [smt.both(_from(slots, start), *ends)])
        if len(granted) > len(assumptions):
            return granted
    return list(assumptions)


def make_tidy(signature: Signature, slots: Sequence[Slot], assumptions: Sequence[str]) -> None:
    """After a check that held: move to few steps, early and round times, few actions and whole numbers."""
    script, whole = signature.script, signature.setting.whole
    granted = make_plausible(signature, slots, assumptions)
    granted = script.prefer(granted, (smt.negate(slot.present) for slot in slots))
    shown = [slot for slot in slots if script.value(slot.present)]
    if not whole:
        apart = smt.both(*(f"(< {before.time} {after.time})" for before, after in pairwise(shown)))
        single = (
            f"(<= {smt.total(smt.choose(x, '1', '0') for x in slot.actions.values())} 1)" for slot in shown
        )
        times = [
            state.text for slot in shown for name, state in slot.states.items() if _is_time(signature, name)
        ]
        rounded = [
            smt.both(*(f"(= (mod {slot.time} {unit}) 0)" for slot in shown)) for unit in (10**6, MINUTE)
        ]
        plausible = (
            smt.both(f"(<= {MORNING - DAY} {time} {4 * MORNING})", f"(= (mod {time} {MINUTE}) 0)")
            for time in times
        )
        granted = script.prefer(granted, [*single, apart, *rounded, *plausible])
    if shown:
        granted = script.lower(granted, shown[-1].time, 1 if whole else MORNING, 1 if whole else MINUTE)
    wishes = [smt.negate(done) for slot in shown for done in slot.actions.values()]
    for state in (state for slot in shown for state in slot.states.values()):
        wishes.append(state.known)
        if state.sort == "Real":
            wishes += [f"(>= {state.text} 0)", f"(is_int (* 100 {state.text}))", f"(is_int {state.text})"]
    declared = signature.setting.vocabulary.roles
    script.prefer(
        granted, [signature.has_role(name for name in declared if len(declared[name]) == 1), *wishes]
    )


def _from(slots: Sequence[Slot], start: int) -> str:
    return smt.both(*(smt.implies(slot.present, f"(>= {slot.time} {start})") for slot in slots))


def _is_time(signature: Signature, name: str) -> bool:
    return signature.states[name].type is Type.TIME
