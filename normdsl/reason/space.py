"""Norms that are read in the same histories, with the histories seen so far and which norms each breaks."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from normdsl.reason.history import History, Setting
from normdsl.reason.prover import Prover
from normdsl.reason.samples import sample_histories
from normdsl.reason.shape import breach, shape
from normdsl.reason.solver import Session
from normdsl.semantics import build
from normdsl.semantics.core import Node
from normdsl.semantics.model import Clock, Norm, Vocabulary

_FEWEST_SAMPLES, _SAMPLES_PER_NORM, _MOST_SAMPLES = 200, 24, 24_000


def met(norm: Norm) -> Node:
    """True where the norm applies and is satisfied, excused or repaired."""
    return build.all_of([norm.condition, build.any_of([norm.requirement, norm.unless, norm.otherwise])])


class Space:
    """Norms with one `per` column and one kind of time, and no periodic duty among them.

    `broken[k]` has a bit for each history seen, which is set if that history violates `norms[k]`.
    """

    def __init__(self, prover: Prover, norms: Sequence[Norm]) -> None:
        self.prover = prover
        self.norms = norms
        self.violations = [breach(norm) for norm in norms]
        count = min(_MOST_SAMPLES, _FEWEST_SAMPLES + _SAMPLES_PER_NORM * len(norms))
        self._samples = sample_histories(prover.setting, self.violations, count)
        # Other agents would be read in the wrong histories if all of them made one log.
        self._clear = [place for place, formula in enumerate(self.violations) if not shape(formula).opaque]
        self.broken = [0] * len(norms)
        self.seen = 0
        self.see(self._samples)

    def is_opaque(self, place: int) -> bool:
        return shape(self.violations[place]).opaque

    def see(self, histories: Sequence[History]) -> None:
        if histories:
            found = self.prover.setting.replay(histories, [self.violations[place] for place in self._clear])
            for place, bits in zip(self._clear, found, strict=True):
                self.broken[place] |= bits << self.seen
            self.seen += len(histories)

    @cached_property
    def seen_met(self) -> set[int]:
        """The norms that some sample meets."""
        found = self.prover.setting.replay(self._samples, [met(self.norms[place]) for place in self._clear])
        return {place for place, bits in zip(self._clear, found, strict=True) if bits}


def clock_of(norms: Sequence[Norm]) -> Clock:
    """The kind of time that some norms need. A window of `[0, 0]` is there for tied timestamps."""
    windows = (window for norm in norms for part in norm.formulas for window in shape(part).windows)
    default = Clock.TIMESTAMPS if any(window.high == 0 for window in windows) else Clock.WHOLE
    return next((norm.clock for norm in norms if norm.clock), default)


def prover_for(norms: Sequence[Norm], vocabulary: Vocabulary, session: Session) -> Prover:
    return Prover(Setting(vocabulary, clock_of(norms)), session)


def comparable(norms: Sequence[Norm]) -> list[list[Norm]]:
    """Groups of norms that read the same histories. One that suits either kind of time may be in two."""
    groups = []
    for per in dict.fromkeys(norm.per for norm in norms):
        alike = [norm for norm in norms if norm.per == per]
        clocks = [clock for clock in Clock if any(norm.clock is clock for norm in alike)]
        groups += [[norm for norm in alike if norm.clock in (clock, None)] for clock in clocks] or [alike]
    return groups
