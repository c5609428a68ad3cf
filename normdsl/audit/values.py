"""What a log has at a step, as text: its time, its actions, and the values of terms."""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping
from typing import Self

import numpy as np

from normdsl.evaluate.batch.bits import Floats
from normdsl.evaluate.batch.evaluator import Evaluator
from normdsl.evaluate.batch.readings import Readings
from normdsl.language import core, dates, printer
from normdsl.language.core import MAX_WHOLE, Node, Type
from normdsl.language.lowering.terms import branches, type_of
from normdsl.language.model import Clock, Vocabulary
from normdsl.logs.histories import NO_ITEM

MOST_TUPLES = 8


class Values:
    """Reads formulas and terms at single steps, with the values that it holds for their variables."""

    def __init__(self, evaluator: Evaluator, vocabulary: Vocabulary, agent: str) -> None:
        self.evaluator = evaluator
        self.histories = evaluator.histories
        self.vocabulary = vocabulary
        self.agent = agent
        self._values: dict[Node, Floats] = {}
        self._shown: dict[Node, str] = {}
        self._held: Mapping[core.Var, float] = {}
        self._read: dict[tuple[Node, int], float] = {}

    def holding(self, values: Mapping[core.Var, float]) -> Self:
        """The same, with values for some more variables."""
        inner = copy.copy(self)
        inner._held, inner._read = {**self._held, **values}, {}
        return inner

    def holds(self, formula: Node, step: int) -> bool | None:
        value = self._at(formula, step)
        return None if math.isnan(value) else bool(value)

    def show(self, node: Node) -> str:
        if node not in self._shown:
            self._shown[node] = printer.show(node, self.vocabulary, self.histories.clock, self.agent)
        return self._shown[node]

    def time(self, step: int, instant: int | None = None) -> str:
        """A step's time as it was written, or another instant on the same clock."""
        offset = 0 if self.histories.offset is None else int(self.histories.offset[step])
        return printer.show_time(
            int(self.histories.time[step]) if instant is None else instant, self.histories.clock, offset
        )

    def actions(self, step: int) -> tuple[str, ...]:
        histories = self.histories
        flags = np.unpackbits(histories.action_bits[:, step], bitorder="little")
        names = [histories.actions[place] for place in np.flatnonzero(flags).tolist()]
        declared = tuple(shown for name in names for shown in self._with_arguments(name, step))
        if declared or histories.activity is None or histories.activity.codes[step] < 0:
            return declared
        return (histories.activity.names[histories.activity.codes[step]],)

    def _with_arguments(self, action: str, step: int) -> list[str]:
        """An action once for each of its first few tuples at a step."""
        if (tuples := self.histories.tuples.get(action)) is None:
            return [action]
        first, stop = tuples.steps.searchsorted([step, step + 1]).tolist()
        shown = [
            ", ".join(
                self._argument(action, *pair) for pair in enumerate(column[row] for column in tuples.values)
            )
            for row in range(first, min(stop, first + MOST_TUPLES))
        ]
        more = [f"and {stop - first - MOST_TUPLES:,} more"] * (stop - first > MOST_TUPLES)
        return [*dict.fromkeys(f"{action}({arguments})" for arguments in shown), *more] or [action]

    def _argument(self, action: str, position: int, value: float) -> str:
        if math.isnan(value) or value == NO_ITEM:
            return "none" if value == NO_ITEM else "_"
        # A variable of that place, so that it is shown as the norm's own variables are.
        variable = argument_variable(self.vocabulary, action, position)
        return self.holding({variable: value}).value(variable, 0) or "_"

    def value(self, term: Node, step: int) -> str | None:
        value, kind = self._at(term, step), type_of(term)
        if math.isnan(value):
            return None
        if kind is Type.TEXT:
            return printer.show_text(self.evaluator.lexicon.text(int(value)))
        if kind is Type.BOOL:
            return "true" if value else "false"
        if kind in (Type.TIME, Type.DURATION) and (days := self._by_day(term, kind, step)):
            return days
        if kind is Type.TIME and abs(value) <= MAX_WHOLE:
            is_local = any(map(is_local_time, sources_of(term)))
            return (
                printer.show_time(int(value), self.histories.clock)
                if is_local
                else self.time(step, int(value))
            )
        if kind is Type.DURATION and self.histories.clock is Clock.TIMESTAMPS:
            return printer.show_elapsed(int(value), Clock.TIMESTAMPS)
        # A long whole number may be an id, and two of them must not look alike.
        return f"{value:.16g}" if value.is_integer() else f"{value:.10g}"

    def _by_day(self, term: Node, kind: Type, step: int) -> str | None:
        """The values that a time or a duration stands for, if a bare date gives it more than one."""
        if not dates.reads_dates(term, self.evaluator.bare_states):
            return None
        least, greatest = (
            int(self._at(edge, step)) for edge in dates.local_range(term, self.evaluator.bare_states)
        )
        if least == greatest:
            return None
        if kind is Type.TIME and least % core.DAY == 0:
            return printer.show_date(least)
        shown = printer.show_time if kind is Type.TIME else printer.show_elapsed
        # A day's last instant reads better as the midnight that follows it.
        low, high = (shown(round(edge, -1), Clock.TIMESTAMPS) for edge in (least, greatest))
        return f"between {low} and {high}"

    def _reading(self, step: int) -> Readings:
        return Readings(
            np.array([step]), {variable: np.array([value]) for variable, value in self._held.items()}
        )

    def _at(self, node: Node, step: int) -> float:
        if isinstance(node, core.Var):
            return self._held[node]
        if node.free:
            if (node, step) not in self._read:
                self._read[node, step] = float(self.evaluator.read(node, self._reading(step))[0])
            return self._read[node, step]
        if node not in self._values:
            self._values[node] = self.evaluator.values(node)
        return float(self._values[node][step])


def argument_variable(vocabulary: Vocabulary, action: str, position: int) -> core.Var:
    """A variable that stands for the values in one place of an action."""
    return core.Var(f"@{action}.{position}", vocabulary.actions[action].parameters[position].sort.type)


def sources_of(term: Node) -> set[Node]:
    """A term and the nodes under it, but for the conditions of its `if`s, which give it none of their values."""
    found, unread = set[Node](), [term]
    while unread:
        if (node := unread.pop()) not in found:
            found.add(node)
            unread += branches(node) if isinstance(node, core.If) else node.children
    return found


def is_local_time(node: Node) -> bool:
    """Whether a node gives a time as it was written, and not as an instant."""
    return isinstance(node, core.Now | core.State) and node.local
