"""Core formulas at every step of a log at once."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from normdsl.evaluate import across, bits, held, numbers
from normdsl.evaluate.bits import Bits, Floats, Truth
from normdsl.evaluate.calendar import day_number
from normdsl.evaluate.lexicon import Lexicon
from normdsl.evaluate.numbers import Values
from normdsl.evaluate.timeline import Timeline, latest_before
from normdsl.logs.histories import Histories
from normdsl.semantics import core
from normdsl.semantics.core import Node, Window
from normdsl.semantics.model import fold

SECOND = 1_000_000

# A term takes up to 32 times the memory of a formula, so only the latest few are remembered.
TERMS_KEPT = 4


@dataclass(frozen=True)
class Horizon:
    """What may have happened outside the log.

    With `open`, histories may go on without end. With `closed`, every deadline has passed. With a `start`,
    steps before that time were not extracted.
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
        self.whole_log = self._complete = self
        self._needed: Bits | None = None
        self._lookup: Lookup | None = None
        self._results: dict[Node, Any] = {}
        self._terms: deque[Node] = deque()
        self._timelines: dict[core.Days | None, Timeline] = {}

    def derive(self, histories: Histories, lookup: Lookup) -> Evaluator:
        """An evaluator over histories made from this log's."""
        derived = Evaluator(histories, self.horizon, self.lexicon)
        derived.whole_log, derived._lookup = self.whole_log, lookup
        return derived

    def only_at(self, needed: Bits) -> Evaluator:
        """An evaluator that is right at the needed steps, and skips costly work at the others."""
        partial = self.derive(
            self.histories, lambda node: None if held.is_worth_skipping(node) else self.result(node)
        )
        partial._needed, partial._complete = needed, self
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
            if result is None:
                result = self._formula(node) if core.is_formula(node) else self._term(node)
            self._results[node] = result
            if not isinstance(result, Truth) and result.ndim:
                self._terms.append(node)
                if len(self._terms) > TERMS_KEPT:
                    del self._results[self._terms.popleft()]
        return self._results[node]

    @cached_property
    def everywhere(self) -> Bits:
        return bits.pack(np.ones(self.size, dtype=np.bool_))

    def certain(self, true: Bits) -> Truth:
        return Truth(true, self.everywhere ^ true)

    def timeline(self, days: core.Days | None = None) -> Timeline:
        if days not in self._timelines:
            axis = self.histories.time
            if days is not None:
                # A date as written can fall when offsets differ. Each history is lifted above the one before.
                axis = day_number(self.result(core.Now(True)), days)
                lift = self.timeline().first_of * 2**20
                axis = np.maximum.accumulate(axis + lift) - lift
            self._timelines[days] = Timeline(numbers.narrowed(axis), self.histories.starts)
        return self._timelines[days]

    def open_at(self, window: Window) -> Bits | None:
        """The steps whose window may hold steps that the log does not have. None if there are none."""
        histories, horizon, days, high = self.histories, self.horizon, window.days, window.high
        if horizon.closed or (high is not None and window.low > high):
            return None
        if not window.forward and horizon.start is None:
            return None
        if high is None:
            return self.everywhere if horizon.open or not window.forward else None
        if not histories.timed:
            return None
        axis = self.timeline(days).axis
        if window.forward:
            end = (
                histories.end
                if days is None
                else day_number(histories.end + SECOND * histories.end_offset, days) - 1
            )
            flags = axis > int(end) - high
        elif days is None:
            flags = axis < (horizon.start or 0) + high
        else:
            flags = (
                axis
                <= day_number(self._local(np.asarray((horizon.start or 0) - 1), histories.offset), days)
                + high
            )
        return bits.pack(flags) if flags.any() else None

    def _formula(self, node: Node) -> Truth:
        match node:
            case core.Not(operand):
                true, false = self.truth(operand)
                return Truth(false, true)
            case core.And(operands):
                trues, falses = zip(*map(self.truth, operands), strict=True)
                return Truth(reduce(np.bitwise_and, trues), reduce(np.bitwise_or, falses))
            case core.Or(operands):
                trues, falses = zip(*map(self.truth, operands), strict=True)
                return Truth(reduce(np.bitwise_or, trues), reduce(np.bitwise_and, falses))
            case core.Action(name):
                plane, bit = divmod(self.histories.actions.index(name), 8)
                return self.certain(bits.pack(self.histories.action_bits[plane] & np.uint8(1 << bit)))
            case core.Compare(operator, left, right, exact):
                sides = self.result(left), self.result(right)
                return self._test(numbers.compare(operator, *sides, exact), *sides)
            case core.Reach():
                return self._reach(node)
            case core.Neighbour():
                return self._neighbour(node)
            case core.Role(names):
                return self._role(names)
            case core.Const(value):
                return self.certain(self.everywhere if value else np.zeros_like(self.everywhere))
            case core.Known(operand) if core.is_formula(operand):
                return self.certain(np.bitwise_or(*self.truth(operand)))
            case core.Known(operand):
                return self._test(~np.isnan(self.result(operand)))
            case core.Prime(operand):
                return self._test(numbers.prime(self.result(operand)), self.result(operand))
            case core.Like(operand, patterns):
                codes = self.result(operand)
                return self._test(
                    self.lexicon.matching(patterns)[np.nan_to_num(codes).astype(np.int64)], codes
                )
        return Truth.of_floats(self._term(node))

    def _term(self, node: Node) -> Values:
        match node:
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
            case core.Arithmetic(operator, left, right):
                return numbers.arithmetic(operator, self.result(left), self.result(right))
            case core.Abs(operand):
                return np.asarray(np.abs(self.result(operand)))
            case core.DayNumber(operand, days):
                times = self.values(operand)
                known = np.abs(times) <= 2**53
                return np.where(known, day_number(np.where(known, times, 0), days), np.nan)
            case core.Tally(operands):
                return self._tally(operands)
            case core.Prior(operand):
                prior = np.roll(self.values(operand), 1)
                prior[self.histories.starts[:-1]] = np.nan
                return prior
            case core.Aggregate():
                return self._aggregate(node)
            case core.Let() | core.Agents() | core.LogWide():
                steps = bits.steps_of(self.everywhere if self._needed is None else self._needed)
                values = np.full(self.size, np.nan)
                if len(steps) and isinstance(node, core.Let):
                    values[steps] = held.read(
                        self._complete, node.body, steps, {node.variable: self.values(node.value)[steps]}
                    )
                elif len(steps) and not isinstance(node, core.Let):
                    values[steps] = across.read(self, node, steps)
                return values
        raise AssertionError(node)

    def _test(self, holds: NDArray[np.bool_], *terms: Values) -> Truth:
        """A test of some terms, which is unknown where one of them is."""
        true, known = self._pack(holds), self.everywhere
        for term in terms:
            if term.dtype.kind == "f":
                known = known & ~self._pack(np.isnan(term))
        return Truth(true & known, known & ~true)

    def _pack(self, flags: NDArray[np.bool_]) -> Bits:
        return bits.pack(flags) if np.ndim(flags) else self.truth(core.TRUE if flags else core.FALSE).true

    @staticmethod
    def _local(times: Values, offsets: NDArray[np.int32] | None) -> Values:
        return times if offsets is None else times + offsets * np.int64(SECOND)

    def _state(self, state: core.State) -> Values:
        if state.carried:
            recorded = self.values(core.State(state.name, state.type, False, state.local))
            latest = latest_before(~np.isnan(recorded))[1:]
            return np.where(latest >= self.timeline().first_of, recorded[latest], np.nan)
        offsets = self.histories.state_offsets.get(state.name) if state.local else None
        return self._local(self.histories.states[state.name], offsets)

    def _role(self, names: tuple[str, ...]) -> Truth:
        roles, nowhere = self.histories.roles, np.zeros_like(self.everywhere)
        if roles is None:
            return Truth(nowhere, nowhere)
        wanted = set(map(fold, names))
        matches = (
            bits.pack(roles.codes == code) for code, name in enumerate(roles.names) if fold(name) in wanted
        )
        true = reduce(np.bitwise_or, matches, nowhere)
        return Truth(true, bits.pack(roles.codes >= 0) ^ true)

    def _tally(self, operands: tuple[Node, ...]) -> Values:
        total: Values = np.zeros(self.size, dtype=np.int8 if len(operands) < 64 else np.int32)
        known = self.everywhere
        for true, false in map(self.truth, operands):
            total += bits.unpack(true, self.size).view(np.int8)
            known = known & (true | false)
        return total if self._is_everywhere(known) else np.where(bits.unpack(known, self.size), total, np.nan)

    def _is_everywhere(self, steps: Bits) -> bool:
        return bits.is_empty(steps ^ self.everywhere)

    def _neighbour(self, node: core.Neighbour) -> Truth:
        window, operand = node.window, self.truth(node.operand)
        timeline = self.timeline(window.days)
        true = possible = timeline.adjacent(window, operand.true)
        if not self._is_everywhere(operand.true | operand.false):
            possible = timeline.adjacent(window, self.everywhere ^ operand.false)
        if (unsettled := self.open_at(window)) is not None:
            possible = possible | unsettled & ~timeline.adjacent(Window(window.forward), self.everywhere)
        return Truth(true, self.everywhere ^ possible)

    def _reach(self, node: core.Reach) -> Truth:
        """True where it is so with every unknown taken as false, and false where it is so with each taken as true."""
        window, through, goal = node.window, self.truth(node.through), self.truth(node.goal)
        timeline, unhindered = self.timeline(window.days), node.through is core.TRUE
        true = possible = timeline.reach(window, None if unhindered else through.true, goal.true)
        if not self._is_everywhere((through.true | through.false) & (goal.true | goal.false)):
            way = None if unhindered else self.everywhere ^ through.false
            possible = timeline.reach(window, way, self.everywhere ^ goal.false)
        if (unsettled := self.open_at(window)) is not None:
            if not unhindered:
                unsettled = unsettled & ~timeline.reach(
                    Window(window.forward, strict=window.strict), None, through.false
                )
            possible = possible | unsettled
        return Truth(true, self.everywhere ^ possible)

    def _aggregate(self, node: core.Aggregate) -> Values:
        true, false = self.truth(node.where)
        used, unsure = ~bits.unpack(false, self.size), ~bits.unpack(true | false, self.size)
        first, stop = self.timeline(node.window.days).bounds(node.window)
        values = numbers.aggregate(node.function, self.result(node.operand), used, unsure, first, stop)
        # What was not extracted could change any aggregate but `latest`, which is unknown anyway if it finds nothing.
        if node.function != "latest" and (unsettled := self.open_at(node.window)) is not None:
            return np.where(bits.unpack(unsettled, self.size), np.nan, values)
        return values
