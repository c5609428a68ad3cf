"""`exists` and `count` over the values of an open sort, which try a value only when it could matter.

The values are those that the history has at any step, later ones included. A reading takes up to three stages:

1. If a finder can list the values outside which the body is false, it tries just those. That is the usual case.
2. Otherwise it tries the unseen value, and each value that the body can tell from that one. While the unseen value's
   case is pending, it also tries the values of the tuples that come. If that case is false, so are all the others.
3. If that leaves others that may matter (`needs_all_values`), it tries every value so far, and each new one until the
   log ends.

A reading that waits is a `_Search`. It keeps the steps that it may still have to read.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

from normdsl.evaluate.monitor.events import NO_ITEM
from normdsl.evaluate.monitor.finders import Finders, Source, tuples_of, united, values_of
from normdsl.evaluate.monitor.history import Environment, History, Step
from normdsl.evaluate.monitor.indexes import Keys, Sleepers
from normdsl.evaluate.monitor.pending import Mark, Pending, Scalar, Value, current, either, plus, when_settled
from normdsl.evaluate.monitor.variables import bound_in, for_unseen, looks_ahead, readers_of
from normdsl.evaluate.monitor.waits import Wait
from normdsl.language import core
from normdsl.language.analysis.guards import guards_of


class Domain:
    """All the values that a history has had in some places: a dict in its slot, with None for a missing one."""

    def __init__(self, slot: int, places: Sequence[tuple[str, int]]) -> None:
        self._slot = slot
        self._places = places
        self.sleepers = Sleepers(Keys((), frozenset(), lambda step, scope: [{}] if step.values[slot] else []))

    def update(self, step: Step, scope: Environment) -> None:
        slot, new = self._slot, []
        for name, position in self._places:
            for arguments in step.tuples.get(name, ()):
                step.memory[slot] = seen = step.memory[slot] or {}
                if (value := arguments[position]) not in seen and value is not NO_ITEM:
                    scope.history.agenda.put(seen, value, None)
                    new.append(value)
        step.values[slot] = new  # type: ignore[assignment]
        self.sleepers.update(step, scope)

    def values(self, history: History) -> dict[Any, None]:
        return (history.steps and history.steps[-1].memory[self._slot]) or {}

    def new_at(self, step: Step) -> Any:
        return step.values[self._slot]


class DataQuantifier:
    """One such node. It has a `domain` if it may come to the third stage, and `is_extract` if the log has a start."""

    def __init__(
        self, node: core.DataQuantifier, source: Source, domain: Domain | None, is_extract: bool
    ) -> None:
        self.node, self.domain, self.is_extract = node, domain, is_extract
        self.variable = variable = node.variable
        self.nothing: Scalar = False if node.function == "exists" else 0
        self.is_guarded = guards_of(node) is not None
        self.body = source.reader(node.body)
        tested = for_unseen(node)
        self._test = source.reader(tested)
        finders = Finders(source, [variable])
        self._where, self._mentions = finders.where(node.body), finders.mentions(tested)
        # Only an action that is read at later steps can tell a value that arrives there from the unseen one.
        ahead = filter(looks_ahead, readers_of(variable, tested))
        parts = dict.fromkeys(part for operator in ahead for part in readers_of(variable, operator))
        events = [part for part in parts if isinstance(part, core.Event)]
        outer = bound_in(node)
        self.arrivals = united([tuples_of(event, frozenset({variable})) for event in events])
        touched = united([tuples_of(event, frozenset(outer)) for event in events])
        self.sleepers = Sleepers(Keys(outer, frozenset(), touched))

    def read(self, step: Step, scope: Environment) -> Value:
        variable = self.variable
        patterns = self._where(step, scope)
        if all(patterns):
            return self.total(dict.fromkeys(values_of(variable, patterns)), step, scope)
        tried = dict.fromkeys(values_of(variable, self._mentions(step, scope)))
        total = self.total(tried, step, scope)
        if self.is_final(total):
            return total
        unseen = current(self._test(step, self.holding(Mark.UNSEEN, scope)))
        if unseen is False:
            return total
        if unseen is None and self.domain is None:
            return self.join(total, None)
        search = _Search(self, step, scope, tried)
        answer = self.join(total, search.rest)
        search.begin(unseen)
        if type(answer) is Pending:
            answer.then(search.stop)
        return answer

    def holding(self, value: Any, scope: Environment) -> Environment:
        return Environment(scope.history, {**scope.variables, self.variable: value})

    def total(self, values: Iterable[Any], step: Step, scope: Environment) -> Value:
        """What the cases of some values come to."""
        total: Value = self.nothing
        for value in values:
            total = self.join(total, self.body(step, self.holding(value, scope)))
            if self.is_final(total):
                break
        return total

    def join(self, left: Value, right: Value) -> Value:
        return either(left, right) if self.nothing is False else when_settled(plus, left, right)

    def is_final(self, total: Value) -> bool:
        """Whether no further case can change a total."""
        return total is (True if self.nothing is False else None)


class _Search(Wait):
    """A reading in its second or third stage. `rest` is a promise of what the values not yet `tried` will add."""

    __slots__ = ("quantifier", "rest", "scope", "step", "tried")

    def __init__(
        self, quantifier: DataQuantifier, step: Step, scope: Environment, tried: dict[Any, None]
    ) -> None:
        self.history = scope.history.whole
        self.quantifier, self.step, self.scope, self.tried = quantifier, step, scope, tried
        self.rest = Pending(self.history.agenda)

    def begin(self, unseen: Value) -> None:
        self.history.agenda.put(self._pins(), self, self.step.time)
        if type(unseen) is Pending:
            self.quantifier.sleepers.add(self.history, self.scope, self._try_arrivals)
            unseen.then(self._conclude)
        else:
            self._try_all()

    def stop(self, _: object = None, last: Value = False) -> None:
        """Try no more values. `last` is the case that is still to be added."""
        quantifier, history = self.quantifier, self.history
        self.release()
        history.agenda.remove(self._pins(), self)
        quantifier.sleepers.remove(history, self.scope, self._try_arrivals)
        if quantifier.domain is not None:
            quantifier.domain.sleepers.remove(history, self.scope, self._try_new)
        self.rest.settle(quantifier.join(quantifier.nothing, last))

    def __call__(self, beyond: Scalar) -> None:
        """The log has ended, and it is known whether the history may hide values."""
        quantifier = self.quantifier
        assert quantifier.domain is not None
        if self.rest.promised:
            return
        may_hide = beyond is None or quantifier.is_extract or None in quantifier.domain.values(self.history)
        if may_hide or quantifier.is_guarded:
            unseen = quantifier.body(self.step, quantifier.holding(Mark.UNSEEN, self.scope))
            self.stop(last=when_settled(_never_true, unseen))
        else:
            self.stop()

    def _pins(self) -> dict[Any, int]:
        across = self.quantifier.node.contains(core.ACROSS_HISTORIES)
        return self.history.agenda.pins if across else self.history.pins

    def _conclude(self, unseen: Scalar) -> None:
        if self.history.steps:  # The step that settled it may not have woken this search yet.
            self._try_arrivals(self.history.steps[-1].index)
        if unseen is False or self.quantifier.domain is None:
            self.stop(last=unseen)
        elif not self.rest.promised:
            self.quantifier.sleepers.remove(self.history, self.scope, self._try_arrivals)
            self._try_all()

    def _try_all(self) -> None:
        domain = self.quantifier.domain
        assert domain is not None
        domain.sleepers.add(self.history, self.scope, self._try_new)
        self.until(math.inf)
        self._try(domain.values(self.history))

    def _try_arrivals(self, index: Any) -> None:
        step = self.history.steps[index - self.history.dropped]
        self._try(values_of(self.quantifier.variable, self.quantifier.arrivals(step, self.scope)))

    def _try_new(self, index: Any) -> None:
        assert self.quantifier.domain is not None
        self._try(self.quantifier.domain.new_at(self.history.steps[index - self.history.dropped]))

    def _try(self, values: Iterable[Any]) -> None:
        if self.rest.promised:
            return
        quantifier, agenda = self.quantifier, self.history.agenda
        new = dict.fromkeys(value for value in values if value is not None and value not in self.tried)
        for value in new:
            agenda.put(self.tried, value, None)
        total = current(quantifier.total(new, self.step, self.scope))
        if quantifier.is_final(total):
            self.stop(last=total)
        elif type(total) is Pending or total != 0:
            agenda.on_undo(setattr, self, "rest", self.rest)
            rest, self.rest = self.rest, Pending(agenda)
            rest.settle(quantifier.join(total, self.rest))


def _never_true(case: Scalar) -> Scalar:
    return False if case is False else None
