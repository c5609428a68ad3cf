"""Many conditions against many requirements, by counting bits."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from normdsl.evaluate.batch import bits
from normdsl.evaluate.batch.bits import Bits, Flags, Floats, Indices
from normdsl.language.core import Node
from normdsl.learning.search import contrast
from normdsl.learning.settings import FEWEST_OCCASIONS, LearnOptions
from normdsl.learning.steps import Steps, overlaps

# In nats: a contrast that is worth a second look.
PROMISING = 6.0

_KEPT_PER_FAMILY = 10
# A rough count takes at least so many words, and so many steps at which the parts hold.
_FEWEST_WORDS, _ENOUGH = 2_000, 5_000


@dataclass(frozen=True)
class ConditionBits:
    """Families side by side: family `k` has the rows from `starts[k]` up to `starts[k + 1]`."""

    members: list[Node]
    rows: Bits
    starts: list[int]

    @staticmethod
    def of(families: Sequence[Sequence[Node]], steps: Steps) -> ConditionBits:
        members = [member for family in families for member in family]
        rows = np.array([steps.true(member) for member in members], dtype=np.uint64)
        starts = np.cumsum([0, *map(len, families)]).tolist()
        return ConditionBits(members, rows.reshape(len(members), len(steps.within)), starts)


@dataclass(frozen=True)
class Requirement:
    """A formula, where it is true, and where it is decided (None if that is everywhere)."""

    formula: Node
    met: Bits
    decided: Bits | None = None


@dataclass(frozen=True)
class Tried:
    """A condition with a requirement, given by its place, or with its negation unless it `raises`."""

    parts: tuple[Node, ...]
    requirement: int
    raises: bool
    score: float
    compliance: float
    admitted: bool


def weigh(
    kept: Indices, judged: Indices, all_kept: Indices, all_judged: Indices, settings: LearnOptions
) -> tuple[Floats, Floats, Flags]:
    """How strongly each rate stands above the rate elsewhere; the rate; and whether it could be a norm's."""
    rest_kept, rest = all_kept - kept, all_judged - judged
    rate, elsewhere = kept / np.maximum(judged, 1), rest_kept / np.maximum(rest, 1)
    enough = (judged >= FEWEST_OCCASIONS) & (rest >= FEWEST_OCCASIONS) & (rate > elsewhere)
    score = np.where(enough, contrast(kept, judged, rest_kept, rest), 0)
    # However few the occasions, it must be clear that the rule is kept more often than not.
    usually = rate - 0.5 > 1 / np.sqrt(np.maximum(judged, 1))
    return score, rate, (score > 0) & usually & settings.admits(rate, elsewhere)


class Counter:
    """Counts conditions against some requirements. `counted` is how many pairs it has counted."""

    def __init__(self, wanted: Sequence[Requirement], steps: Steps, settings: LearnOptions) -> None:
        self.wanted, self.counted = wanted, 0
        self._steps, self._settings = steps, settings

    def count(
        self,
        parts: Sequence[Node],
        more: ConditionBits,
        places: Sequence[int],
        among: Sequence[Node] = (),
        rough: bool = False,
    ) -> Iterator[Tried]:
        """The best few of each family in `more`, joined to the parts. "Elsewhere" is where `among` holds.

        A `rough` count of a large log skips words, and leaves the fine choices to the search.
        """
        if not more.members:
            return
        steps = self._steps
        compared, applies = steps.true(*among) & steps.within, steps.true(*parts) & steps.within
        wanted = [self.wanted[place] for place in places]
        # Most requirements are decided everywhere, and share the last mask.
        unsure = [one.decided for one in wanted if one.decided is not None]
        masks = np.array([*(one.met for one in wanted), *unsure, steps.within])
        slots = itertools.count(len(wanted))
        decided = [-1 if one.decided is None else next(slots) for one in wanted]
        stride = max(1, min(len(applies) // _FEWEST_WORDS, bits.count(applies) // _ENOUGH)) if rough else 1
        rows, masks, applies, compared = (
            np.ascontiguousarray(one[..., ::stride]) for one in (more.rows, masks, applies, compared)
        )
        counts, totals = overlaps(rows, masks & applies), overlaps(compared[None], masks)
        kept, judged = counts[:, : len(wanted)], counts[:, decided]
        all_kept, all_judged = totals[:, : len(wanted)], totals[:, decided]
        self.counted += 2 * kept.size
        for raises in (True, False):
            own, whole = (kept, all_kept) if raises else (judged - kept, all_judged - all_kept)
            score, rate, admitted = weigh(own, judged, whole, all_judged, self._settings)
            strongest = np.maximum.reduceat(score.max(axis=1), more.starts[:-1])
            for family in np.flatnonzero(strongest > PROMISING):
                own_rows = slice(more.starts[family], more.starts[family + 1])
                ranked = np.argsort(-score[own_rows], axis=None, kind="stable")
                passing = ranked[admitted[own_rows].ravel()[ranked]][:_KEPT_PER_FAMILY]
                for cell in dict.fromkeys([int(ranked[0]), *passing.tolist()]):
                    row, column = at = divmod(cell + own_rows.start * len(places), len(places))
                    outcome = stride * float(score[at]), float(rate[at]), bool(admitted[at])
                    yield Tried((*parts, more.members[row]), places[column], raises, *outcome)
