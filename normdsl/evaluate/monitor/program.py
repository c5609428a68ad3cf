"""Core formulas turned into readers: functions of a step, with the updates that each step must run first."""

from __future__ import annotations

import enum
import math
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any

from normdsl.evaluate.monitor import readers
from normdsl.evaluate.monitor.future import Until
from normdsl.evaluate.monitor.history import Environment, Reader, Step
from normdsl.evaluate.monitor.operators import day_of
from normdsl.evaluate.monitor.past import NOTHING, Latch, Position, Since, Sliding, Totals, contribution
from normdsl.evaluate.monitor.pending import current, when_settled
from normdsl.evaluate.monitor.queues import push
from normdsl.evaluate.monitor.scans import ForwardScan, Scan
from normdsl.language import core
from normdsl.language.analysis.needs import width
from normdsl.language.build import whole

Timed = core.Neighbour | core.Reach | core.Prior | core.Aggregate


class Site(enum.Enum):
    """Where a formula is read."""

    LATEST = "at a history's latest step, as it arrives"
    KEPT = "at any step that is kept"
    FORKED = "at any step that is kept, of a history that may have an empty step put in"


class Program:
    """The readers for one kind of history: the agents', or the log's own.

    `updates` run at each step, in order; `past_updates` are those among them that need no later step and
    no other history. `memory` is what they remember before the first step. `elsewhere` gives the readers
    of nodes that read other histories. `start` is the time and offset before which steps may be missing.
    """

    def __init__(
        self, elsewhere: Callable[[core.Node, Site], Reader], start: tuple[int, int] | None = None
    ) -> None:
        self.updates: list[Reader] = []
        self.past_updates: list[Reader] = []
        self.memory: list[Any] = []
        self.cells: dict[core.Node, Latch | Sliding] = {}
        self.untils: list[Until] = []
        self.forward_scans: list[ForwardScan] = []
        # For each slot of the memory, how long after a step what it left there can matter.
        self._lifetimes: list[float] = []
        self._elsewhere = elsewhere
        self._start = start
        self._readers: dict[tuple[core.Node, Site], Reader] = {}
        self._positions: dict[core.Days | None, Position] = {None: attrgetter("time")}
        self._waits: dict[core.Node, bool] = {}

    def waits(self, node: core.Node) -> bool:
        """Whether a node's value may be pending."""
        if node not in self._waits:
            self._waits[node] = (
                isinstance(node, core.Var | core.AgentId | core.Agents | core.LogWide)
                or (isinstance(node, core.Neighbour | core.Reach) and node.window.forward)
                or any(map(self.waits, node.children))
            )
        return self._waits[node]

    def scans(self, node: core.Node, place: Site) -> bool:
        """Whether a time operator walks its window at each reading."""
        return bool(node.free) or (place is Site.FORKED and self.waits(node))

    def reader(self, node: core.Node, place: Site = Site.LATEST) -> Reader:
        if not self.waits(node):
            place = Site.LATEST
        if (node, place) not in self._readers:
            self._readers[node, place] = self._build(node, place)
        return self._readers[node, place]

    def is_blank(self, memory: list[Any], age: float) -> bool:
        """Whether what a step left, so long ago, will serve the next step no differently from no history at all."""
        for slot, lifetime in enumerate(self._lifetimes):
            if age <= lifetime and current(memory[slot]) is not self.memory[slot]:
                return False
        return True

    def _build(self, node: core.Node, place: Site) -> Reader:
        if place is Site.KEPT and not node.free:
            return self._kept(node)
        match node:
            case core.Neighbour(window) | core.Reach(window) if _is_empty(window):
                return self.reader(core.FALSE)
            case core.Aggregate("mean", window, operand, where):
                total, count = (core.Aggregate("sum", window, term, where) for term in (operand, whole(1)))
                return self.reader(core.Arithmetic("/", total, count), place)
            case core.Neighbour() | core.Reach() | core.Prior() | core.Aggregate():
                return self._scan(node, place) if self.scans(node, place) else self._incremental(node)
            case core.State(name, kind, True, local):
                slot = self._slots(None)
                return self._add(
                    node, Latch(slot, self.reader(core.State(name, kind, False, local)), carried=True)
                )
            case core.Agents() | core.LogWide():
                return self._elsewhere(node, place)
        return readers.plain(node, partial(self.reader, place=place), self.waits(node))

    def _slots(self, *initial: object, lifetime: float = math.inf) -> int:
        self._lifetimes += [lifetime] * len(initial)
        self.memory.extend(initial)
        return len(self.memory) - len(initial)

    def _add(self, node: core.Node, cell: Latch | Sliding) -> Reader:
        self.cells[node] = cell
        self.updates.append(cell.update)
        if not self.waits(node):
            self.past_updates.append(cell.update)
        slot = cell.slot
        return lambda step, scope: step.values[slot]

    def _kept(self, node: core.Node) -> Reader:
        """A formula read at every step as it arrives, because a scan may come back for it."""
        read, slot = self.reader(node), self._slots(None)
        self.updates.append(lambda step, scope: step.values.__setitem__(slot, read(step, scope)))
        return lambda step, scope: step.values[slot]

    def _position(self, days: core.Days | None) -> Position:
        if days is not None and days not in self._positions:
            slot = self._slots(-math.inf, lifetime=2 * core.DAY)  # Offsets move a date by less.

            def update(step: Step, scope: Environment) -> None:
                step.memory[slot] = max(step.memory[slot], day_of(step.time + step.offset, days))

            self.updates.append(update)
            self.past_updates.append(update)
            self._positions[days] = lambda step: step.memory[slot]
        return self._positions[days]

    def _unlogged(self, window: core.Window) -> int | None:
        if self._start is None or _is_empty(window):
            return None
        return day_of(sum(self._start) - 1, window.days) if window.days else self._start[0] - 1

    def _contribution(self, node: core.Aggregate, place: Site) -> Reader:
        operand, where = self.reader(node.operand, place), self.reader(node.where, place)

        def read(step: Step, scope: Environment) -> object:
            truth = where(step, scope)
            if truth is False:
                return NOTHING
            if truth is True:
                return operand(step, scope)
            return when_settled(contribution, truth, operand(step, scope))

        return read

    def _incremental(self, node: Timed) -> Reader:
        if isinstance(node, core.Prior):
            return self._add(node, Latch(self._slots(None), self.reader(node.operand)))
        window, unlogged = node.window, self._unlogged(node.window)
        position = self._position(window.days) if window.days else None
        if isinstance(node, core.Aggregate):
            slot = self._slots(
                None if unlogged is None else push(None, unlogged, None), None, lifetime=width(window)
            )
            item = self._contribution(node, Site.LATEST)
            return self._add(node, Totals(slot, window, position, node.function, item, self.waits(node)))
        through, goal = _way_and_goal(node)
        if window.forward:
            parts = self._position(window.days), self.reader(through), self.reader(goal)
            until = Until(self._slots(None), window, *parts)
            self.untils.append(until)
            self.updates.append(until.update)
            return until.read
        if isinstance(node, core.Neighbour) and not window.low and window.high is None:
            return self._add(node, Latch(self._slots(False if unlogged is None else None), self.reader(goal)))
        slot = self._slots(
            None if unlogged is None else push(None, unlogged, (True, None)), None, lifetime=width(window)
        )
        way = None if through is core.TRUE else self.reader(through)
        return self._add(node, Since(slot, window, position, way, self.reader(goal)))

    def _scan(self, node: Timed, place: Site) -> Reader:
        place = Site.FORKED if place is Site.FORKED else Site.KEPT
        if isinstance(node, core.Prior):
            operand = self.reader(node.operand, place)
            return lambda step, scope: operand(scope.track.at(step.index - 1), scope) if step.index else None
        scan = Scan(node.window, self._position(node.window.days), self._unlogged(node.window))
        if isinstance(node, core.Aggregate):
            return partial(scan.aggregate, node.function, self._contribution(node, place))
        through, goal = (self.reader(part, place) for part in _way_and_goal(node))
        if not node.window.forward:
            return partial(scan.since, through, goal)
        self.forward_scans.append(ForwardScan(scan, through, goal))
        return self.forward_scans[-1].read


def _is_empty(window: core.Window) -> bool:
    return window.high is not None and window.low > window.high


def _way_and_goal(node: core.Neighbour | core.Reach) -> tuple[core.Node, core.Node]:
    """A neighbour is a goal with no way past the first step."""
    return (core.FALSE, node.operand) if isinstance(node, core.Neighbour) else (node.through, node.goal)
