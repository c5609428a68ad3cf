"""`until` and its kin: the readings that wait for later steps, all moved on together in constant time."""

from __future__ import annotations

import math
from functools import partial

from normdsl.evaluate.monitor.history import Environment, History, Reader, Step
from normdsl.evaluate.monitor.past import Position, Stretch
from normdsl.evaluate.monitor.pending import Pending, Value, both, current, either
from normdsl.evaluate.monitor.queues import KEY, TOTAL, drop_before, oldest, pop, push
from normdsl.language.core import Window


def join_forward(older: Stretch, newer: Stretch) -> Stretch:
    return both(older[0], newer[0]), either(older[1], both(older[0], newer[1]))


class Until:
    """A forward Reach.

    Its memory is None, or four queues keyed by step index: the readings whose window has not begun, the
    way since the oldest of those, the readings inside their window, and the stretch since their oldest.
    A reading is finished when its window is over, a goal in it is true, or its way is cut: no later step can
    change it then. Each of these finishes the oldest readings first, so queues only drop from the front.
    """

    def __init__(self, slot: int, window: Window, position: Position, through: Reader, goal: Reader) -> None:
        self.slot = slot
        self.window = window
        self.high = math.inf if window.high is None else window.high
        self.position = position
        self.through = through
        self.goal = goal

    def read(self, step: Step, scope: Environment) -> Value:
        """The value at a history's latest step. It is only made when asked for."""
        if self.slot not in step.values:
            step.values[self.slot] = self._begin(step, scope)
        return step.values[self.slot]

    def _begin(self, step: Step, scope: Environment) -> Value:
        way, hit = True, False
        if not self.window.strict:
            way, hit = self.through(step, scope), False if self.window.low else self.goal(step, scope)
            if hit is True or way is False:
                return hit
        history = scope.track
        rest, origin = Pending(history.agenda), self.position(step)
        early, early_way, inside, stretch = step.memory[self.slot] or (None,) * 4
        step.memory[self.slot] = push(early, step.index, (origin, rest)), early_way, inside, stretch
        history.agenda.after(
            origin + self.high, self.window.days, partial(self.finish, history, step.index, -1)
        )
        return either(hit, both(way, rest))

    def update(self, step: Step, scope: Environment) -> None:
        if step.memory[self.slot] is None:
            return
        early, early_way, inside, stretch = step.memory[self.slot]
        index, now = step.index, self.position(step)
        while early is not None and now - oldest(early)[0] >= self.window.low:
            early_way = drop_before(early_way, early[KEY] + 1, both)
            lead = True if early_way is None else early_way[TOTAL]
            inside = push(inside, early[KEY], (index, lead, oldest(early)[1]))
            early = pop(early)
        way = current(self.through(step, scope))
        hit = False if inside is None else current(self.goal(step, scope))
        if early is None:
            early_way = None
        elif way is not True:
            early_way = push(early_way, index, way, both)
        if inside is not None and (way is not True or hit is not False):
            stretch = push(stretch, index, (way, hit), join_forward)
        step.memory[self.slot] = early, early_way, inside, stretch

        history = scope.track
        if way is False or hit is True:
            self.finish(history, index - 1 if way is False else -1, index, False)
        if type(way) is Pending:
            way.then(partial(self._finish_if, False, history, index - 1, -1))
        if type(hit) is Pending:
            hit.then(partial(self._finish_if, True, history, -1, index))

    def _finish_if(self, wanted: bool, history: History, begun_by: int, inside_by: int, value: Value) -> None:
        if value is wanted:
            self.finish(history, begun_by, inside_by, False)

    def finish(self, history: History, begun_by: float, inside_by: float, beyond: bool | None) -> None:
        """Settle the readings that began, or whose window began, at or before these steps."""
        memory = history.steps[-1].memory
        if memory[self.slot] is None:
            return
        history.agenda.on_undo(memory.__setitem__, self.slot, memory[self.slot])
        early, early_way, inside, stretch = memory[self.slot]
        while inside is not None and (inside[KEY] <= begun_by or oldest(inside)[0] <= inside_by):
            first, lead, rest = oldest(inside)
            stretch = drop_before(stretch, first, join_forward)
            way, hit = (True, False) if stretch is None else stretch[TOTAL]
            rest.settle(both(lead, either(hit, both(way, beyond))))
            inside = pop(inside)
        while early is not None and early[KEY] <= begun_by:
            early_way = drop_before(early_way, early[KEY] + 1, both)
            oldest(early)[1].settle(beyond if early_way is None else both(early_way[TOTAL], beyond))
            early = pop(early)
        memory[self.slot] = (
            (early, early and early_way, inside, inside and stretch) if early or inside else None
        )
