"""A norm's verdicts, as a flag for each verdict and each age of an occasion.

A breach's flag, once true, stays true as its occasion grows older. So the number of breaches that become certain at
this step is the sum of those flags, less the same sum at the step before.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from normdsl.game.compiler.formulas import Formulas
from normdsl.game.compiler.reading import Truth
from normdsl.game.compiler.windows import MOST_STEPS, Unplayable
from normdsl.game.gates import FLAG, Bounds, Circuit, Gate, Op
from normdsl.language import core
from normdsl.language.model import Clock, Every, Norm, Verdict
from normdsl.language.periodic import split_condition


class Judgement(NamedTuple):
    """Each verdict's flag `by_age`, where the last age's is final, and what becomes certain at this step.

    That is how many occasions are `breached`, whether or not a repair may still come, and how many are `violated`.
    `reach` is at most how many steps lie between a cause and its verdict. For a periodic duty, `elapsed` is how many
    steps ago the present period began.
    """

    breached: Gate
    violated: Gate
    by_age: Sequence[Mapping[Verdict, Gate]]
    reach: int
    elapsed: Gate


class _Occasion(NamedTuple):
    """`occurs` is whether there was a step, or a period's end, at that age."""

    occurs: Gate
    condition: Truth
    requirement: Truth
    unless: Truth
    otherwise: Truth

    def is_breached(self, circuit: Circuit) -> Gate:
        saved = circuit.either(self.requirement.possible, self.unless.possible)
        return circuit.both(self.occurs, self.condition.true, circuit.negate(saved))


def judge(norm: Norm, formulas: Formulas) -> Judgement:
    circuit, memory, windows = formulas.circuit, formulas.memory, formulas.windows
    if norm.per:
        raise Unplayable("has a `per` clause", "a game's histories are those of its agents")
    reach = windows.reach(*norm.formulas)
    if norm.every:
        periods = _Periods(norm, norm.every, formulas)
        occasions, reach = list(periods.occasions()), reach + periods.length
    else:
        occasions = [
            _Occasion(memory.exists(age), *(formulas.truth(part, age) for part in norm.formulas))
            for age in range(windows.wait(*norm.formulas) + 1)
        ]
    by_age = [_verdicts(circuit, occasion) for occasion in occasions]

    @cache
    def new(*flags: Gate) -> Gate:
        younger = circuit.sum(flags[:-1])
        return circuit.subtract(circuit.add(younger, flags[-1]), memory.previous(younger, circuit.false))

    breached = new(*(occasion.is_breached(circuit) for occasion in occasions))
    violated = new(*(flags[Verdict.VIOLATED] for flags in by_age))
    return Judgement(breached, violated, by_age, reach, periods.elapsed if norm.every else circuit.false)


def _verdicts(circuit: Circuit, occasion: _Occasion) -> dict[Verdict, Gate]:
    """The table of verdicts in the manual. An occasion that later steps will settle is undecided."""
    occurs, condition, requirement, unless, otherwise = occasion
    breached, satisfied = (
        occasion.is_breached(circuit),
        circuit.both(occurs, condition.true, requirement.true),
    )
    unmet = circuit.subtract(circuit.both(occurs, condition.possible), satisfied)
    settled = {
        Verdict.VIOLATED: circuit.both(breached, circuit.negate(otherwise.possible)),
        Verdict.REPAIRED: circuit.both(breached, otherwise.true),
        Verdict.EXCUSED: circuit.both(unmet, unless.true),
    }
    is_sure = all(part.true is part.possible for part in (condition, requirement, unless, otherwise))
    undecided = circuit.false if is_sure else circuit.subtract(unmet, circuit.sum(settled.values()))
    return settled | {Verdict.SATISFIED: satisfied, Verdict.UNDECIDED: undecided}


class _Periods:
    """A periodic duty's spells and periods, by the rules of `model.Every`. An occasion is a period's last step."""

    def __init__(self, norm: Norm, every: Every, formulas: Formulas) -> None:
        circuit, timetable = formulas.circuit, formulas.setting.timetable
        self._norm, self._formulas = norm, formulas
        self.length, spare = divmod(every.length, timetable.tick)
        if spare:
            raise Unplayable(
                "has a period that is no whole number of ticks", "choose a `tick` that divides it"
            )
        if self.length > MOST_STEPS:
            message = f"has a period of {self.length:,} steps, and the limit is {MOST_STEPS:,}"
            raise Unplayable(message, "shorten it, or lengthen the `tick`")
        if formulas.windows.wait(norm.condition, every.start, every.stop):
            advice = "its condition, `from` and `until` must be known at the step where they are read"
            raise Unplayable("is a periodic duty whose spells depend on later steps", advice)
        start, stop = (formulas.truth(part, 0).true for part in (every.start, every.stop))
        was_running = circuit.register(circuit.false, FLAG)
        running = circuit.select(was_running, circuit.negate(stop), start)
        circuit.connect(was_running, running)
        place = self.elapsed = circuit.register(circuit.false, Bounds(0, self.length - 1, True, True))
        at_end = circuit.equal(place, circuit.constant(self.length - 1))
        goes_on = circuit.both(running, circuit.negate(at_end))
        circuit.connect(place, circuit.select(goes_on, circuit.add(place, circuit.true), circuit.false))

        is_last = formulas.windows.is_last
        stopped = circuit.both(stop, circuit.either(was_running, is_last))
        breaks_off = circuit.either(stopped, is_last)
        # With timestamps, a period lasts until the tick after its last step.
        is_whole = (
            at_end if timetable.clock is Clock.WHOLE else circuit.both(at_end, circuit.negate(breaks_off))
        )
        self._begins = circuit.equal(place, circuit.false)
        self._ends = circuit.both(circuit.either(was_running, start), circuit.either(at_end, breaks_off))
        self._cut_short = circuit.both(stopped, circuit.negate(is_whole))
        self._pending = circuit.both(is_last, circuit.negate(circuit.either(is_whole, stopped)))
        self._condition = self._at_start(circuit.negate(was_running))

    def _at_start(self, opens: Gate) -> Truth:
        """The condition, as it was read when the period began."""
        formulas = self._formulas
        formula, standing, opening = split_condition(self._norm.condition)
        held = [(variable, formulas.value(node, 0)) for variable, node in standing.items()]
        held += [(variable, self._kept(opens, formulas.value(node, 0))) for variable, node in opening.items()]
        truth = formulas.truth(formula, 0, tuple(held))
        kept = {side: self._kept(self._begins, side) for side in dict.fromkeys(truth)}
        return Truth(kept[truth.true], kept[truth.possible])

    def _kept(self, when: Gate, gate: Gate) -> Gate:
        """The gate's value at the latest step with the flag, which the first step has."""
        circuit, memory = self._formulas.circuit, self._formulas.memory
        if gate.op is Op.CONSTANT:
            return gate
        return memory.feedback(circuit.false, gate.bounds, lambda old: circuit.select(when, gate, old))

    def occasions(self) -> Iterator[_Occasion]:
        norm, formulas = self._norm, self._formulas
        parts = (norm.requirement, norm.unless, norm.otherwise)
        wait = formulas.windows.wait(*parts)
        circuit, flag = formulas.circuit, formulas.memory.flag
        for age, truths in enumerate(zip(*(self._at_any_step(part, wait) for part in parts), strict=True)):
            pending, cut_short = flag(self._pending, age), flag(self._cut_short, age)
            requirement, unless, otherwise = (
                Truth(true, circuit.either(maybe, pending)) for true, maybe in truths
            )
            unless = Truth(*(circuit.either(side, cut_short) for side in unless))
            condition = Truth(*(flag(side, age) for side in self._condition))
            yield _Occasion(flag(self._ends, age), condition, requirement, unless, otherwise)

    def _at_any_step(self, part: core.Node, wait: int) -> list[Truth]:
        """By age, whether the part held at any step of that step's period, up to that step."""
        circuit, memory = self._formulas.circuit, self._formulas.memory

        def including(age: int, flag: Gate) -> Callable[[Gate], Gate]:
            same_period = circuit.negate(memory.flag(self._begins, age))
            return lambda before: circuit.either(flag, circuit.both(same_period, before))

        final = self._formulas.truth(part, wait)
        sides = {
            flag: flag
            if flag is circuit.false
            else memory.feedback(circuit.false, FLAG, including(wait, flag))
            for flag in dict.fromkeys(final)
        }
        truths = [Truth(sides[final.true], sides[final.possible])]
        for age in reversed(range(wait)):
            now = self._formulas.truth(part, age)
            truths.append(
                Truth(*(including(age, flag)(old) for flag, old in zip(now, truths[-1], strict=True)))
            )
        return truths[::-1]
