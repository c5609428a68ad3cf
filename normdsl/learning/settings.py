"""What a user may set about learning."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Any

from normdsl.learning.options import LearnKeywords
from normdsl.options import check_keywords, declared

if TYPE_CHECKING:
    from normdsl.evaluate.batch.bits import Flags, Floats

# With fewer occasions than this, no rate says much.
FEWEST_OCCASIONS = 20


@dataclass(frozen=True)
class LearnOptions:
    """The value in effect of each of `LearnKeywords`."""

    ignore: Sequence[str]
    periods: int
    split: Sequence[str | int | date]
    min_compliance: float
    min_lift: float
    most: int
    held_out: float
    seed: int

    @staticmethod
    def of(keywords: LearnKeywords) -> LearnOptions:
        """These keywords, once checked, and the defaults of the others."""
        check_keywords("learn", LearnKeywords, keywords)
        values: dict[str, Any] = {}
        for name, option in declared(LearnKeywords).items():
            value = keywords.get(name, option.default)
            values[name] = [value] if option.is_repeated and isinstance(value, str | int | date) else value
        return LearnOptions(**values)

    @property
    def least_raw_lift(self) -> float:
        """Raw rates understate a lift, since a window elsewhere may overlap one that applies."""
        return self.min_lift / 2

    def admits(self, compliance: Floats, elsewhere: Floats) -> Flags:
        """Whether raw rates leave a rule in the running. The vetting asks for the whole lift, once adjusted."""
        return (compliance >= self.min_compliance) & (compliance - elsewhere >= self.least_raw_lift)
