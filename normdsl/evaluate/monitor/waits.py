"""What waits for later steps of a history, until a deadline."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod

from normdsl.evaluate.monitor.history import History
from normdsl.evaluate.monitor.pending import Scalar
from normdsl.language.core import Days


class Wait(ABC):
    """Its deadline is with the agenda, where `Watch.seal` and the log's end can find it."""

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
