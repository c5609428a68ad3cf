"""Screens many conditions against many requirements by their raw rates.

Each formula is a row of packed bits with a bit for each step (a vertical layout, as in itemset mining), so a pair's
two-by-two table takes a few ANDs and population counts. A pair's score is the log Bayes factor for the requirement's
rate under the condition against its rate elsewhere. Steps at which the requirement is undecided enter neither rate.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from normdsl.evaluate.batch import bits
from normdsl.evaluate.batch.bits import Bits, Flags, Floats, Indices
from normdsl.language.core import Node
from normdsl.learning.evidence import log_bayes_factor
from normdsl.learning.settings import FEWEST_OCCASIONS, LearnOptions
from normdsl.learning.steps import Steps, overlaps

# In nats: a log Bayes factor that is worth a second look.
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
class Scored:
    """A condition with a requirement, which is given by its place. Unless it `raises`, the requirement is negated.

    It is `admitted` if its raw rates could be a norm's.
    """

    parts: tuple[Node, ...]
    requirement: int
    raises: bool
    score: float
    compliance: float
    admitted: bool


class Screening(NamedTuple):
    """For each candidate: how strongly its rate stands above the rate elsewhere; the rate; whether it may be a norm."""

    score: Floats
    rate: Floats
    admitted: Flags


class _Tables(NamedTuple):
    """By condition and requirement, the steps that meet it and that decide it; and the same with no condition."""

    kept: Indices
    judged: Indices
    all_kept: Indices
    all_judged: Indices

    def negated(self) -> _Tables:
        return _Tables(self.judged - self.kept, self.judged, self.all_judged - self.all_kept, self.all_judged)


def screen(
    kept: Indices, judged: Indices, all_kept: Indices, all_judged: Indices, settings: LearnOptions
) -> Screening:
    """From the counts under each condition, and the counts of all steps, which include those."""
    rest_kept, rest = all_kept - kept, all_judged - judged
    rate, elsewhere = kept / np.maximum(judged, 1), rest_kept / np.maximum(rest, 1)
    enough = (judged >= FEWEST_OCCASIONS) & (rest >= FEWEST_OCCASIONS) & (rate > elsewhere)
    score = np.where(enough, log_bayes_factor(kept, judged, rest_kept, rest), 0)
    # However few the occasions, it must be clear that the rule is kept more often than not.
    usually = rate - 0.5 > 1 / np.sqrt(np.maximum(judged, 1))
    return Screening(score, rate, (score > 0) & usually & settings.admits(rate, elsewhere))


class PairCounter:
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
    ) -> Iterator[Scored]:
        """The best few of each family in `more`, joined to the parts. "Elsewhere" is where `among` holds.

        A `rough` count of a large log skips words, and leaves the fine choices to the search.
        """
        if not more.members:
            return
        steps = self._steps
        compared, applies = steps.true(*among) & steps.within, steps.true(*parts) & steps.within
        stride = max(1, min(len(applies) // _FEWEST_WORDS, bits.count(applies) // _ENOUGH)) if rough else 1
        tables = self._tables(more.rows, [self.wanted[place] for place in places], applies, compared, stride)
        self.counted += 2 * tables.kept.size
        for raises, own in ((True, tables), (False, tables.negated())):
            screening = screen(own.kept, own.judged, own.all_kept, own.all_judged, self._settings)
            for row, column in _best_of_families(screening, more.starts):
                yield Scored(
                    parts=(*parts, more.members[row]),
                    requirement=places[column],
                    raises=raises,
                    score=stride * float(screening.score[row, column]),
                    compliance=float(screening.rate[row, column]),
                    admitted=bool(screening.admitted[row, column]),
                )

    def _tables(
        self, rows: Bits, wanted: Sequence[Requirement], applies: Bits, compared: Bits, stride: int
    ) -> _Tables:
        """Counts one word in every `stride`."""
        # Most requirements are decided everywhere, and share the last mask.
        unsure = [one.decided for one in wanted if one.decided is not None]
        masks = np.array([*(one.met for one in wanted), *unsure, self._steps.within])
        slots = itertools.count(len(wanted))
        decided = [-1 if one.decided is None else next(slots) for one in wanted]
        rows, masks, applies, compared = (
            np.ascontiguousarray(one[..., ::stride]) for one in (rows, masks, applies, compared)
        )
        counts, totals = overlaps(rows, masks & applies), overlaps(compared[None], masks)
        return _Tables(
            counts[:, : len(wanted)], counts[:, decided], totals[:, : len(wanted)], totals[:, decided]
        )


def _best_of_families(screening: Screening, starts: Sequence[int]) -> Iterator[tuple[int, int]]:
    """The row and column of each promising family's strongest pair, and of its best few that are admitted."""
    width = screening.score.shape[1]
    strongest = np.maximum.reduceat(screening.score.max(axis=1), starts[:-1])
    for family in np.flatnonzero(strongest > PROMISING).tolist():
        rows = slice(starts[family], starts[family + 1])
        ranked = np.argsort(-screening.score[rows], axis=None, kind="stable")
        passing = ranked[screening.admitted[rows].ravel()[ranked]][:_KEPT_PER_FAMILY]
        for cell in dict.fromkeys([int(ranked[0]), *passing.tolist()]):
            yield divmod(cell + rows.start * width, width)
