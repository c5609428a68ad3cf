"""How much a result rests on the order of rows that have the same time, found by reversing them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from normdsl.evaluate import bits, held
from normdsl.evaluate.bits import Bits, Indices
from normdsl.evaluate.judge import Judgement
from normdsl.logs.histories import Histories
from normdsl.semantics import core
from normdsl.semantics.model import Norm


def reads_order(norm: Norm) -> bool:
    if norm.every or not norm.kinds.isdisjoint(held.TEMPORAL.__args__):
        return True
    return any(isinstance(node, core.State) and node.carried for node in norm.nodes)


def tied(histories: Histories) -> Bits:
    """The steps that have the time of the step before them."""
    flags = np.zeros(len(histories), dtype=np.bool_)
    np.equal(histories.time[1:], histories.time[:-1], out=flags[1:])
    flags[histories.starts[:-1]] = False
    return bits.pack(flags)


def reversed_ties(histories: Histories) -> Histories:
    runs = np.append(np.flatnonzero(~bits.unpack(tied(histories), len(histories))), len(histories))
    order = np.repeat(runs[:-1] + runs[1:] - 1, np.diff(runs)) - np.arange(len(histories))
    return replace(histories, activity=None, columns={}).take(order, histories.starts, histories.agents)


def differences(ours: Judgement, theirs: Judgement) -> int:
    """How many verdicts differ. One that only moves to another row of the same agent and time does not."""
    lost = gained = 0
    for verdict, here in ours.verdicts.items():
        there = theirs.verdicts[verdict]
        if ours.periods is None:
            if bits.is_empty(changed := here ^ there):
                continue
            here, there = here & changed, there & changed
        moved = 0
        if not (bits.is_empty(here) or bits.is_empty(there)):
            (moments, counts), (other_moments, other_counts) = _moments(ours, here), _moments(theirs, there)
            _, places, other_places = np.intersect1d(
                moments, other_moments, assume_unique=True, return_indices=True
            )
            moved = int(np.minimum(counts[places], other_counts[other_places]).sum())
        lost += bits.count(here) - moved
        gained += bits.count(there) - moved
    return max(lost, gained)


def _moments(judgement: Judgement, occasions: Bits) -> tuple[np.ndarray, Indices]:
    """Each history and time among the occasions, as one complex number, and how many occasions it has."""
    places = bits.steps_of(occasions)
    moments = np.searchsorted(judgement.starts, places, side="right") + 1j * judgement.time[places]
    heads = np.flatnonzero(np.append(True, moments[1:] != moments[:-1]))
    return moments[heads], np.diff(heads, append=len(moments))
