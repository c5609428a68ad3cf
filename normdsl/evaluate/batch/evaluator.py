"""Core formulas at every step of a log at once."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, assert_never

import numpy as np
from numpy.typing import NDArray

from normdsl.evaluate.batch import bits, let_binding, numbers, quantifiers
from normdsl.evaluate.batch.bits import Bits, Floats
from normdsl.evaluate.batch.lexicon import Lexicon
from normdsl.evaluate.batch.timeline import Timeline, latest_before
from normdsl.evaluate.batch.truth import Truth
from normdsl.language import arrays, core, dates
from normdsl.language.arrays import Values, day_number
from normdsl.language.core import SECOND, Node, Window
from normdsl.language.model import fold
from normdsl.logs.histories import Histories

# A term takes up to 32 times the memory of a formula, so only the latest few are remembered.
TERMS_KEPT = 4

_CHEAP = core.Not | core.And | core.Or


@dataclass(frozen=True)
class Horizon:
    """What may have happened outside the log.

    With `open`, histories may go on without end. With `closed`, every deadline has passed. With a `start`,
    steps before that time were not extracted, whether or not it is `closed`.
    """

    open: bool = False
    closed: bool = False
    start: int | None = None


# Gives a node's value from elsewhere, or None to have it worked out.
Lookup = Callable[[Node], Truth | Values | None]


class Evaluator:
    """Works each node out once, as bits for a formula and as an array for a term."""

    def __init__(
        self, histories: Histories, horizon: Horizon | None = None, lexicon: Lexicon | None = None
    ) -> None:
        self.histories = histories
        self.horizon = horizon or Horizon()
        self.lexicon = lexicon or Lexicon(histories.words)
        self.size = len(histories)
        self._whole_log: Evaluator | None = None
        self._only: tuple[Bits, Evaluator] | None = None
        self._lookup: Lookup | None = None
        self._results: dict[Node, Any] = {}
        self._cheap: list[Node] = []
        self._terms: deque[Node] = deque()
        self._timelines: dict[core.Days | None, Timeline] = {}

    @property
    def whole_log(self) -> Evaluator:
        """The evaluator that this one is derived from, at whatever remove."""
        return self._whole_log or self

    @cached_property
    def bare_states(self) -> frozenset[str]:
        """The time states that are a bare date somewhere in the log."""
        return frozenset(self.whole_log.histories.state_bare)

    def derive(self, histories: Histories, lookup: Lookup) -> Evaluator:
        """An evaluator over histories made from this log's."""
        derived = Evaluator(histories, self.horizon, self.lexicon)
        derived._whole_log, derived._lookup = self.whole_log, lookup
        return derived

    def only_at(self, needed: Bits) -> Evaluator:
        """An evaluator that is right at the needed steps, and skips costly work at the others."""
        partial = self.derive(
            self.histories, lambda node: None if let_binding.is_worth_skipping(node) else self.result(node)
        )
        partial._only, partial.everywhere, partial.nowhere = (needed, self), self.everywhere, self.nowhere
        return partial

    def truth(self, node: Node) -> Truth:
        truth: Truth = self.result(node)
        return truth

    def values(self, node: Node) -> Floats:
        """A term, or a formula as 1 and 0, at each step, with NaN for unknown."""
        result = self.result(node)
        if isinstance(result, Truth):
            return result.as_floats(self.size)
        return np.broadcast_to(result.astype(np.float64, copy=False), self.size)

    def result(self, node: Node) -> Any:
        if node not in self._results:
            result = self._lookup(node) if self._lookup else None
            if result is None and isinstance(node, core.Compare | core.Let):
                dated = dates.by_day(node, self.bare_states)
                result = None if dated is node else self.result(dated)
            if result is None:
                result = self._work_out(node)
                if not isinstance(result, Truth) and core.is_formula(node):
                    result = Truth.of_floats(result)
            self._results[node] = result
            if isinstance(node, _CHEAP):
                self._cheap.append(node)
            elif not isinstance(result, Truth) and result.ndim:
                self._terms.append(node)
                if len(self._terms) > TERMS_KEPT:
                    del self._results[self._terms.popleft()]
        return self._results[node]

    def tidy(self) -> None:
        """Forget what is quicker to work out again than to find fresh memory for."""
        for node in self._cheap:
            del self._results[node]
        self._cheap.clear()
        for node in [
            node for node in self._terms if isinstance(node, core.Arithmetic | core.Hour | core.Weekday)
        ]:
            self._terms.remove(node)
            del self._results[node]

    @cached_property
    def everywhere(self) -> Bits:
        return bits.pack(np.ones(self.size, dtype=np.bool_))

    @cached_property
    def nowhere(self) -> Bits:
        return np.zeros_like(self.everywhere)

    def timeline(self, days: core.Days | None = None) -> Timeline:
        if days not in self._timelines:
            axis = self.histories.time
            if days is not None:
                # A date as written can fall when offsets differ. Each history is lifted above the one before.
                axis = day_number(self.result(core.Now(True)), days)
                lift = self.timeline().first_of * 2**20
                axis = np.maximum.accumulate(axis + lift) - lift
            self._timelines[days] = Timeline(
                numbers.narrowed(axis, self.histories.starts), self.histories.starts
            )
        return self._timelines[days]

    def open_at(self, window: Window) -> Bits | None:
        """The steps whose window may hold steps that the log does not have. None if there are none."""
        histories, horizon, days, high = self.histories, self.horizon, window.days, window.high
        is_settled = horizon.closed if window.forward else horizon.start is None
        if is_settled or (high is not None and window.low > high):
            return None
        if high is None:
            return self.everywhere if horizon.open or not window.forward else None
        if not histories.timed:
            return None
        axis, start = self.timeline(days).axis, horizon.start or 0
        if days is None:
            flags = axis > histories.end - high if window.forward else axis < start + high
        elif window.forward:
            flags = axis >= int(day_number(histories.end + SECOND * histories.end_offset, days)) - high
        else:
            flags = axis <= day_number(self._local(np.asarray(start - 1), histories.offset), days) + high
        return bits.pack(flags) if flags.any() else None

    def _work_out(self, node: Node) -> Truth | Values:
        """A formula may come back as an array of 1, 0 and NaN."""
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
            case core.Const(value):
                return np.asarray(self.lexicon.code(value) if isinstance(value, str) else value)
            case core.Now(local):
                return (
                    self._local(self.histories.time, self.histories.offset) if local else self.timeline().axis
                )
            case core.State():
                return self._state(node)
            case core.AgentId():
                return np.repeat(np.arange(len(self.histories.starts) - 1), np.diff(self.histories.starts))
            case core.Arithmetic() | core.Apply() | core.Hour() | core.Weekday() | core.DayNumber():
                return arrays.calculate(node, [self.result(child) for child in node.children])
            case core.Tally(operands):
                return self._tally(operands)
            case core.Prior(operand):
                prior = np.roll(self.values(operand), 1)
                prior[self.histories.starts[:-1]] = np.nan
                return prior
            case core.Aggregate():
                return self._aggregate(node)
            case core.Let() | core.Agents() | core.LogWide():
                return self._step_by_step(node)
            case core.Var():
                raise AssertionError(f"{node} is read outside its `let`")
        assert_never(node)

    def _step_by_step(self, node: core.Let | core.Agents | core.LogWide) -> Floats:
        needed, complete = self._only or (self.everywhere, self)
        steps, values = bits.steps_of(needed), np.full(self.size, np.nan)
        if not len(steps):
            return values
        if isinstance(node, core.Let):
            terms, body = let_binding.bindings(node)
            variables = {variable: self.values(term)[steps] for variable, term in terms.items()}
            values[steps] = let_binding.read(complete, body, steps, variables)
        else:
            values[steps] = quantifiers.read(self, node, steps)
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
