"""What a run gives back."""

from __future__ import annotations

from dataclasses import dataclass, field

from normdsl.field.grid import Array, Grid


@dataclass(frozen=True)
class Snapshot:
    """The state at one time, with the parameters that led up to it."""

    t: float
    peaks: int
    mean: float
    sd: float
    highest: float
    energy: float
    sigma: float
    mu: float
    potential_on: bool
    distance: float | None
    paper_distance: float | None
    observed_distance: float | None


@dataclass
class Solution:
    """`frames` holds the density by time. `refinements` says why each coarser grid was given up."""

    grid: Grid
    frames: dict[float, Array] = field(default_factory=dict)
    readings: list[Snapshot] = field(default_factory=list)
    refinements: list[str] = field(default_factory=list)
    mass_error: float = 0.0
    clipped: float = 0.0
    steps: int = 0
    central: bool = False
    """Whether it took central fluxes to carry the density."""

    @property
    def final(self) -> Array:
        return next(reversed(self.frames.values()))
