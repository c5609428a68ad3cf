"""Readings that wait for later steps, indexed by the values for which they wait.

A reading that is *asleep* costs nothing at a step that does not have its values. It is woken by one that does, and ends
at its deadline.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from normdsl.evaluate.monitor.finders import Finder
from normdsl.evaluate.monitor.history import Environment, History, Step
from normdsl.evaluate.monitor.pending import Listener, Mark, Scalar
from normdsl.language.core import Days, Var


class Wait(ABC):
    """What a step of a history could still change, until a deadline."""

    __slots__ = ("history",)
    history: History

    @abstractmethod
    def __call__(self, beyond: Scalar) -> None:
        """No more steps come in time. `beyond` is as the agenda gives it. Only the first call counts."""

    def until(self, deadline: float, days: Days | None = None) -> None:
        agenda = self.history.agenda
        if deadline == math.inf and not agenda.closed:
            agenda.put(agenda.endless, self, None)
        else:
            agenda.after(deadline, days, self, self.history.agent)

    def release(self) -> None:
        """It has ended early."""
        self.history.agenda.remove(self.history.agenda.endless, self)


class Sleepers:
    """The listeners that wait in each history for a step that a finder matches to the values of their `variables`.

    A history has them in nested dicts, with a level for each variable. A listener is called with the step's index.
    """

    def __init__(self, variables: Sequence[Var], touched: Finder) -> None:
        self._variables = variables
        self._touched = touched

    def add(self, history: History, scope: Environment, listener: Listener) -> None:
        agenda, branch = history.agenda, history.sleepers
        for value in self._key(scope):
            if value not in branch:
                agenda.put(branch, value, {})
            branch = branch[value]
        agenda.put(branch, listener, None)

    def remove(self, history: History, scope: Environment, listener: Listener) -> None:
        way, branch = [], history.sleepers
        for value in (*self._key(scope), listener):
            if value not in branch:
                return
            way.append((branch, value))
            branch = branch[value]
        for branch, value in reversed(way):
            history.agenda.remove(branch, value)
            if branch:
                return

    def update(self, step: Step, scope: Environment) -> None:
        """Wake the listeners that a new step may concern."""
        history = scope.history
        assert type(history) is History
        if (tree := history.sleepers.get(self)) is None:
            return
        woken: dict[int, dict[Listener, None]] = {}
        for pattern in self._touched(step, scope):
            branches = [tree]
            for variable in self._variables:
                if variable in pattern:
                    branches = [
                        branch[pattern[variable]] for branch in branches if pattern[variable] in branch
                    ]
                else:
                    branches = [child for branch in branches for child in branch.values()]
            woken.update(zip(map(id, branches), branches, strict=True))
        for listeners in woken.values():
            history.agenda.ready.extend([(listener, step.index) for listener in listeners])

    def _key(self, scope: Environment) -> list[Any]:
        """Every step that could concern the unseen value also concerns an unknown one."""
        values = [scope.variables[variable] for variable in self._variables]
        return [self, *[None if value is Mark.UNSEEN else value for value in values]]
