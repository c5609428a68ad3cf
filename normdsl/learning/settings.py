"""What a user may set about learning."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from normdsl.diagnostics import error

if TYPE_CHECKING:
    from normdsl.evaluate.batch.bits import Flags, Floats

# With fewer occasions than this, no rate says much.
FEWEST_OCCASIONS = 20
MOST_PERIODS = 24


@dataclass(frozen=True)
class LearnOptions:
    """The flags of `normdsl learn`. docs/learn.md says what each does."""

    min_compliance: float = 0.6
    min_lift: float = 0.15
    most: int = 30
    held_out: float = 0.2
    periods: int = 1
    seed: int = 0

    def __post_init__(self) -> None:
        ranges = {
            "min_compliance": (0.5, 1),
            "min_lift": (0, 1),
            "most": (1, 1000),
            "held_out": (0, 0.5),
            "periods": (1, MOST_PERIODS),
            "seed": (0, 2**32),
        }
        for name, (low, high) in ranges.items():
            if not low <= getattr(self, name) <= high:
                raise error(f"`{name}` must be from {low} to {high:,}, not {getattr(self, name)}")

    @property
    def least_raw_lift(self) -> float:
        """Raw rates understate a lift, since a window elsewhere may overlap one that applies."""
        return self.min_lift / 2

    def admits(self, compliance: Floats, elsewhere: Floats) -> Flags:
        """Whether raw rates leave a rule in the running. The vetting asks for the whole lift, once adjusted."""
        return (compliance >= self.min_compliance) & (compliance - elsewhere >= self.least_raw_lift)
