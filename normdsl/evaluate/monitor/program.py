"""The compiler from core formulas to readers, and to the updates that each step must run before it is read.

Nodes are interned and each is compiled once, so norms share their common subformulas and what those remember. A time
operator is compiled in one of three ways:

- *Incrementally* (`past`, `future`), where it can be. It gets slots in the memory that each step hands to the next,
  and an update. Its operands are compiled first, so their updates run before its own.
- *Sliced* (`slices`, `matching`), with a memory for each value of its variables: see `variables.is_sliced`.
- As a *scan* (`scans`), where readings cannot share a memory: see `Program.scans`.

A node that cannot be pending has the same reader at every `Site`, since all that it needs is stored in the step.
"""

from __future__ import annotations

import enum
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import count, takewhile
from operator import attrgetter
from typing import NamedTuple

from normdsl.evaluate.monitor import readers
from normdsl.evaluate.monitor.domains import DataQuantifier, Domain
from normdsl.evaluate.monitor.finders import Finder, Finders, Walk, anywhere, united
from normdsl.evaluate.monitor.future import Until
from normdsl.evaluate.monitor.history import Environment, Memory, Reader, Step, Update
from normdsl.evaluate.monitor.indexes import Keys, Sleepers, StepIndex
from normdsl.evaluate.monitor.matching import ReplayedMatching, SlicedMatching
from normdsl.evaluate.monitor.operators import day_of
from normdsl.evaluate.monitor.past import Latch, PastOperator, Position, Since, Totals, contribution
from normdsl.evaluate.monitor.pending import NOTHING, Value, current, when_settled
from normdsl.evaluate.monitor.queues import push
from normdsl.evaluate.monitor.recurrences import EndlessSince, Recurrence, Windowed, operand
from normdsl.evaluate.monitor.scans import ForwardScan, IndexedScan, Scan, prior
from normdsl.evaluate.monitor.slices import Sliced, SlicedPast, without_unknown
from normdsl.evaluate.monitor.variables import (
    bound_in,
    ignores_empty_steps,
    is_empty,
    is_sliced,
    may_pend,
    near_in,
    needed_by,
    needs_all_values,
    triggers_of,
)
from normdsl.language import core
from normdsl.language.analysis.needs import width
from normdsl.language.build import whole


class Start(NamedTuple):
    """The time before which steps may be missing, and its offset to the local time."""

    time: int
    offset: int


class Site(enum.Enum):
    """Where a formula is read."""

    LATEST = "at a history's latest step, as it arrives"
    KEPT = "at any step that is kept"
    FORKED = "at any step that is kept, of a history that may have an empty step put in"


class Program:
    """The readers for one kind of history: the agents', or the log's own.

    `updates` run at each step, in order; `past_updates` are those among them that need no later step and
    no other history. `memory` is what they remember before the first step. `elsewhere` gives the readers
    of nodes that read other histories. `start` is None if the log has every step from the beginning.
    """

    def __init__(self, elsewhere: Callable[[core.Node, Site], Reader], start: Start | None = None) -> None:
        self.updates: list[Update] = []
        self.past_updates: list[Update] = []
        self.memory: Memory = []
        self.untils: list[Until] = []
        # The other objects that what waits may refer to. See `snapshot`.
        self.fixtures: list[object] = []
        # The variables of the quantifiers that may come back to a step with a value that arrives later.
        self.searched: set[core.Var] = set()
        # For each slot of the memory, how long after a step what it left there can matter.
        self._lifetimes: list[float] = []
        self._elsewhere = elsewhere
        self._start = start
        self._readers: dict[tuple[core.Node, Site], Reader] = {}
        self._positions: dict[core.Days | None, Position] = {None: attrgetter("time")}
        self._waits: dict[core.Node, bool] = {}
        self._slices: dict[core.Node, Sliced] = {}
        self._domains: dict[tuple[tuple[str, int], ...], Domain] = {}

    def waits(self, node: core.Node) -> bool:
        """Whether a node's value may be pending, or depends on a variable."""
        if node not in self._waits:
            self._waits[node] = (
                isinstance(node, core.Var | core.AgentId | core.Agents | core.LogWide | core.Matched)
                or (isinstance(node, core.Neighbour | core.Reach) and node.window.forward)
                or any(map(self.waits, node.children))
            )
        return self._waits[node]

    def scans(self, node: core.Node, site: Site) -> bool:
        """Whether a time operator walks its window at each reading."""
        if site is Site.FORKED:
            return self.waits(node)
        return (bool(node.free) or isinstance(node, core.Matched)) and not is_sliced(node)

    def reader(self, node: core.Node, site: Site = Site.LATEST) -> Reader:
        """The reader of a node, which is compiled if it is new. Compile every node before the first step."""
        if not self.waits(node):
            site = Site.LATEST
        if (node, site) not in self._readers:
            self._readers[node, site] = self._build(node, site)
        return self._readers[node, site]

    def is_blank(self, memory: Memory, age: float) -> bool:
        """Whether a memory that is `age` old is as good as the initial one, so that its history can be dropped."""
        for slot, lifetime in enumerate(self._lifetimes):
            if age <= lifetime and current(memory[slot]) is not self.memory[slot]:
                return False
        return True

    def _build(self, node: core.Node, site: Site) -> Reader:
        if site is Site.KEPT and not node.free:
            return self._kept(node)
        match node:
            case core.Neighbour(window) | core.Reach(window) if is_empty(window):
                return self.reader(core.FALSE)
            case core.Aggregate("mean"):
                return self.reader(core.Arithmetic("/", *_total_and_count(node)), site)
            case core.Neighbour() | core.Reach() | core.Prior() | core.Aggregate() | core.Matched():
                if self.scans(node, site):
                    return self._scan(node, site)
                if isinstance(node, core.Matched) or node.free:
                    return self.sliced(node).read
                return self._incremental(node)
            case core.DataQuantifier():
                return self._over_data(node, site)
            case core.State(name, kind, True, local):
                slot = self._slots(None)
                return self._add(
                    node, Latch(slot, self.reader(core.State(name, kind, False, local)), carried=True)
                )
            case core.Agents() | core.LogWide():
                return self._elsewhere(node, site)
            case core.Chance() | core.Pick():
                raise AssertionError(f"{node} is read outside its world")
            case core.Linked():
                raise AssertionError(f"{node} is read without a network")
        return readers.plain(node, partial(self.reader, site=site), may_pend(node))

    def _slots(self, *initial: object, lifetime: float = math.inf) -> int:
        """Add slots with these initial values to the memory, and give the first one's index."""
        self._lifetimes += [lifetime] * len(initial)
        self.memory.extend(initial)
        return len(self.memory) - len(initial)

    def _add(self, node: core.Node, cell: PastOperator) -> Reader:
        self.updates.append(cell.update)
        if not self.waits(node):
            self.past_updates.append(cell.update)
        slot = cell.slot
        return lambda step, scope: step.values[slot]

    def _kept(self, node: core.Node) -> Reader:
        """A formula read at every step as it arrives, because a scan may come back for it."""
        read, slot = self.reader(node), self._slots(None)

        def update(step: Step, scope: Environment) -> None:
            step.values[slot] = read(step, scope)

        self.updates.append(update)
        return lambda step, scope: step.values[slot]

    def _position(self, days: core.Days | None) -> Position:
        """A step's time, or its day number. That is kept from going back when the offset changes."""
        if days is not None and days not in self._positions:
            slot = self._slots(-math.inf, lifetime=2 * core.DAY)  # Offsets move a date by less.

            def update(step: Step, scope: Environment) -> None:
                step.memory[slot] = max(step.memory[slot], day_of(step.time + step.offset, days))

            self.updates.append(update)
            self.past_updates.append(update)
            self._positions[days] = lambda step: step.memory[slot]
        return self._positions[days]

    def _unlogged(self, window: core.Window) -> int | None:
        """The latest position at which a step may be missing, if there is one."""
        if self._start is None or is_empty(window):
            return None
        time = self._start.time - 1
        return day_of(time + self._start.offset, window.days) if window.days else time

    def _contribution(self, node: core.Aggregate, site: Site) -> Reader:
        operand, where = self.reader(node.operand, site), self.reader(node.where, site)

        def read(step: Step, scope: Environment) -> Value:
            truth = where(step, scope)
            if truth is False:
                return NOTHING
            if truth is True:
                return operand(step, scope)
            return when_settled(contribution, truth, operand(step, scope))

        return read

    def _incremental(self, node: core.Neighbour | core.Reach | core.Prior | core.Aggregate) -> Reader:
        if isinstance(node, core.Prior):
            return self._add(node, Latch(self._slots(None), self.reader(node.operand)))
        if isinstance(node, core.Aggregate):
            return self._add(node, self._totals(node))
        return self._until(node) if node.window.forward else self._add(node, self._since(node))

    def _queues(self, window: core.Window, unknown: object) -> tuple[object, None]:
        """The two queues of a backward window at first. One `unknown` item stands for the steps that may be missing."""
        unlogged = self._unlogged(window)
        return None if unlogged is None else push(None, unlogged, unknown), None

    def _window_slots(self, window: core.Window, unknown: object) -> int:
        return self._slots(*self._queues(window, unknown), lifetime=width(window))

    def _totals(self, node: core.Aggregate) -> Totals:
        position = self._position(node.window.days) if node.window.days else None
        slot, item = self._window_slots(node.window, None), self._contribution(node, Site.LATEST)
        return Totals(slot, node.window, position, node.function, item, may_pend(node))

    def _since(self, node: core.Neighbour | core.Reach) -> PastOperator:
        window, (through, goal) = node.window, _way_and_goal(node)
        position = self._position(window.days) if window.days else None
        if isinstance(node, core.Neighbour) and not window.low and window.high is None:
            return Latch(self._slots(False if self._unlogged(window) is None else None), self.reader(goal))
        slot = self._window_slots(window, (True, None))
        way = None if through is core.TRUE else self.reader(through)
        return Since(slot, window, position, way, self.reader(goal))

    def _until(self, node: core.Neighbour | core.Reach) -> Reader:
        position = self._position(node.window.days)
        through, goal = map(self.reader, _way_and_goal(node))
        until = Until(self._slots(None), node.window, position, through, goal)
        self.untils.append(until)
        self.updates.append(until.update)
        return until.read

    def _scan(self, node: core.Temporal, site: Site) -> Reader:
        site = Site.FORKED if site is Site.FORKED else Site.KEPT
        if isinstance(node, core.Prior):
            return partial(prior, self.reader(node.operand, site))
        scan = self.scan_of(node.window)
        keys = None if isinstance(node, core.Neighbour) else self._keys(node, site)
        # An `until` meets its steps as they come, unless a quantifier comes back to it with a new value.
        is_until = isinstance(node, core.Reach) and node.window.forward
        if keys and not (is_until and self.searched.isdisjoint(node.free)):
            index = StepIndex(self._slots(None, lifetime=width(node.window)), keys)
            self.updates.append(index.update)
            scan = replace(scan, index=index)
        if isinstance(node, core.Matched):
            trigger, reply = self.reader(node.trigger, site), self.reader(node.reply, site)
            matching = ReplayedMatching(scan, trigger, reply, keys and self._sleepers(Sleepers(keys)))
            self.fixtures.append(matching)
            return matching.read
        if isinstance(node, core.Aggregate):
            return partial(scan.aggregate, node.function, self._contribution(node, site))
        through, goal = (self.reader(part, site) for part in _way_and_goal(node))
        needed = needed_by(_way_and_goal(node)[1])
        if not node.window.forward:
            adjacent = isinstance(node, core.Neighbour)
            return partial(scan.previous, goal) if adjacent else partial(scan.since, through, goal, needed)
        if keys:
            forward: ForwardScan = IndexedScan(scan, through, goal, needed, self._sleepers(Sleepers(keys)))
        else:
            forward = ForwardScan(scan, through, goal, needed)
        self.fixtures.append(forward)
        return forward.read

    def _keys(self, node: core.Reach | core.Aggregate | core.Matched, site: Site) -> Keys | None:
        """How to index a scan. None if any step may concern any reading."""
        if site is Site.FORKED and not ignores_empty_steps(node):
            return None
        variables, near = bound_in(node), near_in(node)
        finders = Finders(Reading(self, Site.KEPT), variables, index=True, near=near)
        touched = united([finders.where(trigger) for trigger in triggers_of(node)])
        return None if touched is anywhere else Keys(variables, near, touched)

    def scan_of(self, window: core.Window) -> Scan:
        return Scan(window, self._position(window.days), self._unlogged(window))

    def _sleepers(self, sleepers: Sleepers) -> Sleepers:
        self.fixtures.append(sleepers)
        self.updates.append(sleepers.update)
        return sleepers

    def sliced(self, node: core.Node) -> Sliced:
        """The operator of a node that `is_sliced`."""
        if isinstance(node, core.Aggregate) and node.function == "mean":
            node, _ = _total_and_count(node)
        if node not in self._slices:
            assert isinstance(node, core.Reach | core.Aggregate | core.Matched)
            self._slices[node] = self._slice(node)
            self.updates.append(self._slices[node].update)
        return self._slices[node]

    def _slice(self, node: core.Reach | core.Aggregate | core.Matched) -> Sliced:
        window, finders = node.window, Finders(Reading(self, Site.LATEST), node.free, index=True)
        slot = self._slots(None, lifetime=width(window))
        triggers = triggers_of(node)
        touched: list[Finder] = [finders.where(trigger) for trigger in triggers]
        if isinstance(node, core.Reach) and len(triggers) == 2:
            # Where the goal is at most unknown, so is the operator, and an unknown `through` changes nothing.
            shared = [variable for variable in needed_by(triggers[0]) if variable in needed_by(triggers[1])]
            touched[1] = without_unknown(touched[1], shared)
        both = united(touched), finders.mentions(*node.children)
        if isinstance(node, core.Matched):
            return SlicedMatching(node, slot, both, self.scan_of(window), *map(self.reader, node.children))
        return SlicedPast(node, slot, both, self._recurrence(node))

    def _recurrence(self, node: core.Reach | core.Aggregate) -> Recurrence:
        window, position = node.window, self._position(node.window.days)
        if isinstance(node, core.Aggregate):
            totals = Totals(0, window, None, node.function, operand(0), may_pend(node))
            item = self._contribution(node, Site.LATEST)
            return Windowed(totals, self._queues(window, None), position, [item], [NOTHING])
        through, goal = self.reader(node.through), self.reader(node.goal)
        if window.high is None and not window.low:
            return EndlessSince(False if self._start is None else None, through, goal, window.strict)
        since = Since(0, window, None, operand(0), operand(1))
        return Windowed(since, self._queues(window, (True, None)), position, [through, goal], [True, False])

    def _over_data(self, node: core.DataQuantifier, site: Site) -> Reader:
        if may_pend(node):
            self.searched.add(node.variable)
            site = Site.FORKED if site is Site.FORKED else Site.KEPT
        domain = self._domain(node.places) if needs_all_values(node) else None
        quantifier = DataQuantifier(node, Reading(self, site), domain, self._start is not None)
        self.fixtures.append(quantifier)
        if may_pend(node):
            self._sleepers(quantifier.sleepers)
        return quantifier.read

    def _domain(self, places: tuple[tuple[str, int], ...]) -> Domain:
        if places not in self._domains:
            self._domains[places] = domain = Domain(self._slots(None), places)
            self.fixtures.append(domain.sleepers)
            self.updates.append(domain.update)
        return self._domains[places]


class Reading(NamedTuple):
    """A program as seen from one site: the `finders.Source` of a formula that is read there."""

    program: Program
    site: Site

    def reader(self, node: core.Node) -> Reader:
        return self.program.reader(node, self.site)

    def sliced(self, node: core.Node) -> Sliced | None:
        return self.program.sliced(node) if self.site is not Site.FORKED and is_sliced(node) else None

    def walk(self, node: core.Temporal) -> Walk:
        if isinstance(node, core.Matched):
            return _every_step
        window = core.Window(forward=False) if isinstance(node, core.Prior) else node.window
        return partial(self.program.scan_of(window).around, isinstance(node, core.Prior | core.Neighbour))

    def is_open(self, window: core.Window) -> Callable[[Step], bool]:
        return self.program.scan_of(window).is_open


def _every_step(step: Step, scope: Environment) -> Iterator[Step]:
    return takewhile(bool, map(scope.history.at, count()))  # type: ignore[arg-type]


def _total_and_count(mean: core.Aggregate) -> list[core.Aggregate]:
    return [core.Aggregate("sum", mean.window, term, mean.where) for term in (mean.operand, whole(1))]


def _way_and_goal(node: core.Neighbour | core.Reach) -> tuple[core.Node, core.Node]:
    """A node's `through` and `goal`. `previous` and `next` are the case in which `through` is false."""
    return (core.FALSE, node.operand) if isinstance(node, core.Neighbour) else (node.through, node.goal)
