"""`matched`: each trigger gets a reply of its own, first come first served.

All triggers have the same window, so a reply goes to the oldest trigger whose window it is in, and the triggers that
wait are a queue. Unknown truths take two such queues. In the *sure* one every unknown trigger competes and no unknown
reply counts, and in the *possible* one it is the other way round.

`SlicedMatching` keeps the two queues of each slice up to date. `ReplayedMatching` serves for any other operands: each
reading plays the history again, from the last time at which no trigger could have been waiting.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from normdsl.evaluate.monitor import trees
from normdsl.evaluate.monitor.finders import Finder
from normdsl.evaluate.monitor.history import Environment, History, Reader, Step
from normdsl.evaluate.monitor.indexes import Sleepers
from normdsl.evaluate.monitor.pending import Pending, Scalar, Value, both, current, either, when_settled
from normdsl.evaluate.monitor.queues import KEY, Queue, drop_before, newest, oldest, pop, push, same_items
from normdsl.evaluate.monitor.scans import Scan, has_unknown
from normdsl.evaluate.monitor.slices import Sliced
from normdsl.evaluate.monitor.trees import Leaf, Table
from normdsl.evaluate.monitor.variables import needed_by
from normdsl.evaluate.monitor.waits import Wait
from normdsl.language import core

# The triggers that wait, keyed by position: each one's step index, and whether it takes the reply that it gets.
Waiting: TypeAlias = Queue[tuple[int, bool]] | None


class Turn(NamedTuple):
    """The two queues after a step, and the indices of the triggers that its reply serves in each."""

    sure: Waiting = None
    possible: Waiting = None
    served: Sequence[int] = ()
    perhaps_served: Sequence[int] = ()


def _turn(scan: Scan, before: Turn, step: Step, trigger: Scalar, reply: Scalar) -> Turn:
    now, sure, possible = scan.position(step), before.sure, before.possible
    if trigger is not False:
        sure, possible = (
            push(sure, now, (step.index, True)),
            push(possible, now, (step.index, trigger is True)),
        )
    # A trigger from before the log's start may have taken this reply.
    sure, served = _serve(scan, sure, now, reply is True and not scan.is_open(step))
    possible, perhaps_served = _serve(scan, possible, now, reply is not False)
    return Turn(sure, possible, served, perhaps_served)


def _serve(scan: Scan, queue: Waiting, now: int, has_reply: bool) -> tuple[Waiting, list[int]]:
    queue, served = drop_before(queue, now - scan.high, newest), []
    while has_reply and queue is not None and now - queue[KEY] >= scan.window.low:
        (index, takes), queue = oldest(queue), pop(queue)
        served.append(index)
        has_reply = not takes
    return queue, served


class _Claim(Wait):
    """A trigger in one slice. `sure` becomes true if it is served, and `possible` unknown if it may be.

    Its deadline is kept only once it `is_read`.
    """

    __slots__ = ("is_read", "possible", "sure", "trigger")

    def __init__(self, history: History, trigger: Value) -> None:
        self.history, self.trigger, self.is_read = history, trigger, False
        self.sure, self.possible = Pending(history.agenda), Pending(history.agenda)

    def __call__(self, beyond: Scalar) -> None:
        self.release()
        self.sure.settle(beyond)
        self.possible.settle(beyond)

    @property
    def is_settled(self) -> bool:
        return self.sure.promised and self.possible.promised

    def read(self, deadline: float, days: core.Days | None) -> Value:
        if not (self.is_read or self.is_settled):
            self.history.agenda.on_undo(setattr, self, "is_read", False)
            self.is_read = True
            self.until(deadline, days)
        return both(self.trigger, either(current(self.sure), current(self.possible)))

    def copy(self) -> _Claim:
        """The same claim, for a slice that will get other replies."""
        twin = _Claim(self.history, self.trigger)
        twin.sure = self.sure if self.sure.promised else twin.sure
        twin.possible = self.possible if self.possible.promised else twin.possible
        return twin


class SlicedMatching(Sliced):
    """For operands that are never pending. A slice has its last step's index, its `Turn`, and its claims by index."""

    def __init__(
        self,
        node: core.Matched,
        slot: int,
        finders: tuple[Finder, Finder],
        scan: Scan,
        trigger: Reader,
        reply: Reader,
    ) -> None:
        super().__init__(node, slot, *finders)
        self._scan, self._trigger, self._reply = scan, trigger, reply
        self._needed = needed_by(node.reply)

    def read(self, step: Step, scope: Environment) -> Value:
        table: Table | None = step.memory[self.slot]
        key = self._key(scope)
        if table is None or step.index not in trees.find(table.tree, key)[2]:
            return False
        # The slice that serves other values too will not get this one's replies.
        claim: _Claim = trees.own(table.tree, key, self._copy, scope.history.agenda)[2][step.index]
        return claim.read(self._scan.position(step) + self._scan.high, self._scan.window.days)

    def _blank(self) -> Leaf:
        return [None, Turn(), {}]

    def _copy(self, leaf: Leaf) -> Leaf:
        claims = {index: one.copy() for index, one in leaf[2].items() if index >= one.history.dropped}
        return [leaf[0], leaf[1], claims]

    def _advance(self, leaf: Leaf, step: Step, scope: Environment) -> None:
        last, turn, claims = leaf
        if last == step.index:
            return
        history = scope.history.whole
        trigger: Any = self._trigger(step, scope)
        reply: Any = self._reply(step, scope)
        if trigger is not False:
            history.agenda.put(claims, step.index, _Claim(history, trigger))
        after = _turn(self._scan, turn, step, trigger, reply)
        if has_unknown(self._needed, scope):  # No reply is ever sure, so that queue would only grow.
            after = Turn(None, after.possible, (), after.perhaps_served)
            if trigger is not False:
                claims[step.index].sure.settle(False)
        history.agenda.on_undo(leaf.__setitem__, slice(2), (last, turn))
        leaf[:2] = step.index, after
        for claim in filter(None, map(claims.get, after.served)):
            claim.sure.settle(True)
            claim(None)
        for claim in filter(None, map(claims.get, after.perhaps_served)):
            claim.possible.settle(None)
            if claim.is_settled:
                claim.release()

    def _trim(self, leaf: Leaf, history: History) -> None:
        _, turn, claims = leaf
        first = self._scan.position(history.steps[-1]) - self._scan.high
        leaf[1] = Turn(drop_before(turn.sure, first, newest), drop_before(turn.possible, first, newest))
        leaf[2] = {
            index: one
            for index, one in claims.items()
            if index >= history.dropped or (one.is_read and not one.is_settled)
        }

    def _same(self, leaf: Leaf, other: Leaf) -> bool:
        return not (leaf[2] or other[2]) and all(map(same_items, leaf[1][:2], other[1][:2]))

    def _size(self, leaf: Leaf) -> int:
        return 1 + len(leaf[2])


class _Replay(Wait):
    """One reading of a `ReplayedMatching`. `rest` is a promise of whether the steps to come serve its trigger."""

    __slots__ = ("index", "operator", "own", "rest", "scope", "turn")

    def __init__(self, operator: ReplayedMatching, own: Step, scope: Environment) -> None:
        self.history = scope.history.whole
        self.operator, self.own, self.scope = operator, own, scope
        self.index = operator.first_rival(own, scope)
        self.turn: Any = Turn()
        self.rest = Pending(self.history.agenda)

    def __call__(self, beyond: Scalar) -> None:
        self.release()
        if self.operator.sleepers:
            self.operator.sleepers.remove(self.history, self.scope, self.resume)
        else:
            self.history.agenda.remove(self.history.waiters, self)
        self.rest.settle(beyond)

    def resume(self, _: object) -> None:
        if not self.rest.promised and (served := self.play()) is not False:
            agenda = self.history.agenda
            agenda.on_undo(setattr, self, "rest", self.rest)
            rest, self.rest = self.rest, Pending(agenda)
            rest.settle(either(served, self.rest))
            if served is True:
                self(False)

    def play(self) -> Value:
        """Whether one of the steps that have not been played yet serves the trigger."""
        operator, own, scope = self.operator, self.own.index, self.scope
        scan, served = operator.scan, current(False)
        for name in ("index", "turn"):
            self.history.agenda.on_undo(setattr, self, name, getattr(self, name))
        deadline = scan.position(self.own) + scan.high
        while (
            served is not True and (step := scope.history.at(self.index)) and scan.position(step) <= deadline
        ):
            trigger = operator.trigger(step, scope) if self.index < own else self.index == own
            self.turn = when_settled(operator.turn, self.turn, step, trigger, operator.reply(step, scope))  # type: ignore[arg-type]
            if self.index >= own:
                served = either(served, when_settled(partial(_serves, own), self.turn))
            self.index = scan.after(self.index, scope)
        return served


def _serves(index: int, turn: Turn) -> bool | None:
    return index in turn.served or (None if index in turn.perhaps_served else False)


class ReplayedMatching:
    """For any operands, at any site. With `sleepers`, a reading sleeps through the steps that lack its values."""

    def __init__(self, scan: Scan, trigger: Reader, reply: Reader, sleepers: Sleepers | None) -> None:
        self.scan, self.trigger, self.reply, self.sleepers = scan, trigger, reply, sleepers

    def turn(self, before: Turn, step: Step, trigger: Scalar, reply: Scalar) -> Any:
        return _turn(self.scan, before, step, trigger, reply)

    def first_rival(self, step: Step, scope: Environment) -> int:
        """The index of the first trigger in the chain of overlapping windows that leads to this step's."""
        scan, first = self.scan, step
        for other in scan.steps_back(step.index - 1, scope):
            if scan.position(first) - scan.position(other) > scan.high:
                break
            if current(self.trigger(other, scope)) is not False:
                first = other
        return first.index

    def read(self, step: Step, scope: Environment) -> Value:
        if (trigger := self.trigger(step, scope)) is False:
            return False
        replay = _Replay(self, step, scope)
        if (served := replay.play()) is True:
            return trigger
        history, deadline = replay.history, self.scan.position(step) + self.scan.high
        if self.sleepers:
            self.sleepers.add(history, scope, replay.resume)
        else:
            history.agenda.put(history.waiters, replay, replay.resume)
        replay.until(deadline, self.scan.window.days)
        return both(trigger, either(served, replay.rest))
