"""The batch evaluator: each core formula at every step of a log at once.

The log's histories lie end to end, and a node is worked out from its children's results with whole-array
operations. A formula is a `Truth`, two bit sets for Kleene's three values. A term is an array with NaN for unknown.

Time operators are monotone in their operands, so each is run twice on plain bits: with every unknown taken as
false, which gives where it is true, and with every unknown taken as true, which gives where it is possible. A
window that reaches outside the log (`open_at`) adds to the possible steps and never to the true ones.
"""

from __future__ import annotations

from functools import reduce
from typing import Self, assert_never

import numpy as np
from numpy.typing import NDArray

from normdsl.evaluate.batch import bits, numbers, ranges, variables
from normdsl.evaluate.batch.bits import Bits, Floats
from normdsl.evaluate.batch.lexicon import Lexicon
from normdsl.evaluate.batch.memo import Memo
from normdsl.evaluate.batch.outside import OutsideLog
from normdsl.evaluate.batch.readings import Readings
from normdsl.evaluate.batch.relations import relation
from normdsl.evaluate.batch.timeline import latest_before
from normdsl.evaluate.batch.truth import Truth
from normdsl.language import arrays, core, dates
from normdsl.language.arrays import Values, day_number
from normdsl.language.core import SECOND, Node, Window
from normdsl.language.model import fold
from normdsl.logs.histories import Histories


class Evaluator(Memo):
    """The meaning of each core node, at every step of a log. Ask it with `truth`, `result` or `values`."""

    def __init__(
        self, histories: Histories, outside: OutsideLog | None = None, lexicon: Lexicon | None = None
    ) -> None:
        super().__init__(histories, outside or OutsideLog())
        self.lexicon = Lexicon(histories) if lexicon is None else lexicon
        # Set by `only_at`: the steps that are needed, and the evaluator that is right at all of them.
        self._only: tuple[Bits, Evaluator] | None = None

    def only_at(self, needed: Bits) -> Evaluator:
        """An evaluator that is right at the needed steps, and skips costly work at the others."""
        partial = self.derive(
            self.histories, lambda node: None if variables.is_worth_skipping(node) else self.evaluate(node)
        )
        partial._only, partial.everywhere, partial.nowhere = (needed, self), self.everywhere, self.nowhere
        return partial

    def open_at(self, window: Window) -> Bits | None:
        """The steps whose window may hold steps that the log does not have. None if there are none."""
        histories, outside, days, high = self.histories, self.outside, window.days, window.high
        is_settled = outside.closed if window.forward else outside.start is None
        if is_settled or (high is not None and window.low > high):
            return None
        if high is None:
            return self.everywhere if outside.open or not window.forward else None
        if not histories.timed:
            return None
        axis, start = self.timeline(days).axis, outside.start or 0
        if days is None:
            flags = axis > histories.end - high if window.forward else axis < start + high
        elif window.forward:
            flags = axis >= int(day_number(histories.end + SECOND * histories.end_offset, days)) - high
        else:
            flags = axis <= day_number(self._local(np.asarray(start - 1), histories.offset), days) + high
        return bits.pack(flags) if flags.any() else None

    def at(self, readings: Readings) -> Evaluator:
        """An evaluator whose step `k` is reading `k`."""
        return variables.evaluator_at(self._only[1] if self._only else self, readings)

    def _over(self, histories: Histories) -> Self:
        return type(self)(histories, self.outside, self.lexicon)

    def _work_out(self, node: Node) -> Truth | Values:
        match node:
            case core.Not(operand):
                return ~self.truth(operand)
            case core.And(operands):
                return reduce(Truth.__and__, map(self.truth, operands))
            case core.Or(operands):
                return reduce(Truth.__or__, map(self.truth, operands))
            case core.Action(name):
                plane, bit = divmod(self.histories.actions.index(name), 8)
                return Truth(
                    self.everywhere, bits.pack(self.histories.action_bits[plane] & np.uint8(1 << bit))
                )
            case core.Compare(operator, left, right, exact):
                sides = self.result(left), self.result(right)
                return self._test(arrays.compare(operator, *sides, exact), *sides)
            case core.Reach():
                return self._reach(node)
            case core.Neighbour():
                return self._neighbour(node)
            case core.Role(names):
                return self._role(names)
            case core.Const(value, core.Type.BOOL):
                return Truth(self.everywhere, self.everywhere if value else self.nowhere)
            case core.Known(operand) if core.is_formula(operand):
                return Truth(self.everywhere, self.everywhere ^ self.truth(operand).unknown)
            case core.Known(operand):
                return self._test(~np.isnan(self.result(operand)))
            case core.Prime(operand):
                return self._test(arrays.prime(self.result(operand)), self.result(operand))
            case core.Like(operand, patterns):
                codes = self.result(operand)
                return self._test(
                    self.lexicon.matching(patterns)[np.nan_to_num(codes).astype(np.int64)], codes
                )
            case core.Const(str(text), kind):
                return np.asarray(self.lexicon.code(text, is_id=kind is core.Type.ID))
            case core.Const(value):
                return np.asarray(value)
            case core.Now(local):
                return (
                    self._local(self.histories.time, self.histories.offset) if local else self.timeline().axis
                )
            case core.State():
                return self._state(node)
            case core.AgentId():
                return ranges.owners(self.histories.starts)
            case core.Arithmetic() | core.Apply() | core.Hour() | core.Weekday() | core.DayNumber():
                return arrays.calculate(node, [self.result(child) for child in node.children])
            case core.Tally(operands):
                return self._tally(operands)
            case core.If(condition, then, otherwise):
                truth = self.truth(condition)
                true, unknown = (bits.unpack(where, self.size) for where in (truth.true, truth.unknown))
                return arrays.choose(true, unknown, self.result(then), self.result(otherwise))
            case core.Prior(operand):
                prior = np.roll(self.values(operand), 1)
                prior[self.histories.starts[:-1]] = np.nan
                return prior
            case core.Aggregate():
                return self._aggregate(node)
            case core.Event():
                return relation(self, node).holds(Readings(np.arange(self.size), {}))
            case core.Let() | core.DataQuantifier() | core.Matched() | core.Agents() | core.LogWide():
                return self._step_by_step(node)
            case core.Linked(viewer, seen):
                # Only the prover's replays come here, and with one agent every network is the complete one.
                return ~self.truth(core.Compare("=", viewer, seen, True))
            case core.Var():
                raise AssertionError(f"{node} is read where nothing gives it a value")
            case core.Chance() | core.Pick():
                raise AssertionError(f"{node} is read outside its world")
        assert_never(node)

    def _step_by_step(self, node: variables.Binder | core.Matched) -> Floats:
        """A node that costs something at each step, so is read only where it is needed, and is NaN elsewhere."""
        needed, complete = self._only or (self.everywhere, self)
        steps, values = bits.steps_of(needed), np.full(self.size, np.nan)
        if len(steps):
            values[steps] = variables.work_out(complete, node, Readings(steps, {}))
        return values

    def _test(self, holds: NDArray[np.bool_], *terms: Values) -> Truth:
        """A test of some terms, which is unknown where one of them is."""
        missing = (self._pack(np.isnan(term)) for term in terms if term.dtype.kind == "f")
        return self._unknown_at(reduce(np.bitwise_or, missing, self.nowhere), self._pack(holds))

    def _unknown_at(self, unknown: Bits, true: Bits) -> Truth:
        if unknown is self.nowhere or bits.is_empty(unknown):
            return Truth(self.everywhere, true)
        return Truth(self.everywhere, true & ~unknown, true | unknown)

    def _pack(self, flags: NDArray[np.bool_]) -> Bits:
        return bits.pack(flags) if np.ndim(flags) else self.everywhere if flags else self.nowhere

    @staticmethod
    def _local(times: Values, offsets: NDArray[np.int32] | None) -> Values:
        return times if offsets is None else times + offsets * np.int64(SECOND)

    def _state(self, state: core.State) -> Values:
        """A state's recorded or carried values, or the flags that say which of its times are bare dates."""
        if state.carried:
            recorded = self.values(core.State(state.name, state.type, False, state.local))
            latest = latest_before(~np.isnan(recorded))[1:]
            return np.where(latest >= self.timeline().first_of, recorded[latest], np.nan)
        for name, flags in self.histories.state_bare.items():
            if state is dates.bare_flag(name):
                return np.where(np.isnan(self.histories.states[name]), np.nan, flags)
        offsets = self.histories.state_offsets.get(state.name) if state.local else None
        return self._local(self.histories.states[state.name], offsets)

    def _role(self, names: tuple[str, ...]) -> Truth:
        roles, wanted = self.histories.roles, set(map(fold, names))
        if roles is None:
            return self._unknown_at(self.everywhere, self.nowhere)
        codes = [code for code, name in enumerate(roles.names) if fold(name) in wanted]
        true = reduce(np.bitwise_or, (bits.pack(roles.codes == code) for code in codes), self.nowhere)
        return self._unknown_at(bits.pack(roles.codes < 0) if roles.codes.min() < 0 else self.nowhere, true)

    def _tally(self, operands: tuple[Node, ...]) -> Values:
        truths = list(map(self.truth, operands))
        total: Values = np.zeros(self.size, dtype=np.int8 if len(operands) < 64 else np.int32)
        for truth in truths:
            total += bits.unpack(truth.true, self.size).view(np.int8)
        if unknowns := [truth.unknown for truth in truths if not truth.is_certain]:
            return np.where(bits.unpack(reduce(np.bitwise_or, unknowns), self.size), np.nan, total)
        return total

    def _neighbour(self, node: core.Neighbour) -> Truth:
        window, operand = node.window, self.truth(node.operand)
        timeline = self.timeline(window.days)
        true = timeline.adjacent(window, operand.true)
        possible = true if operand.is_certain else timeline.adjacent(window, operand.possible)
        if (unsettled := self.open_at(window)) is not None:
            possible = possible | unsettled & ~timeline.adjacent(Window(window.forward), self.everywhere)
        return Truth(self.everywhere, true, possible)

    def _reach(self, node: core.Reach) -> Truth:
        """True if it is so with every unknown taken as false, and possible if it is so with each taken as true."""
        window, through, goal = node.window, self.truth(node.through), self.truth(node.goal)
        timeline, unhindered = self.timeline(window.days), node.through is core.TRUE
        true = possible = timeline.reach(window, None if unhindered else through.true, goal.true)
        if not (through.is_certain and goal.is_certain):
            possible = timeline.reach(window, None if unhindered else through.possible, goal.possible)
        if (unsettled := self.open_at(window)) is not None:
            rest = Window(window.forward, strict=window.strict)
            possible = possible | (
                unsettled if unhindered else unsettled & ~timeline.reach(rest, None, through.false)
            )
        return Truth(self.everywhere, true, possible)

    def _aggregate(self, node: core.Aggregate) -> Values:
        needed, complete = self._only or (None, self)
        steps = slice(None) if needed is None else bits.steps_of(needed)
        where = complete.truth(node.where)
        used, unsure = bits.unpack(where.possible, self.size), bits.unpack(where.unknown, self.size)
        first, stop = complete.timeline(node.window.days).bounds_at(node.window, steps)
        values = numbers.aggregate(node.function, complete.result(node.operand), used, unsure, first, stop)
        if needed is not None:
            found, values = values, np.zeros(self.size, dtype=values.dtype)
            values[steps] = found
        # What was not extracted could change any aggregate but `latest`, which is unknown anyway if it finds nothing.
        if node.function != "latest" and (unsettled := complete.open_at(node.window)) is not None:
            return np.where(bits.unpack(unsettled, self.size), np.nan, values)
        return values
