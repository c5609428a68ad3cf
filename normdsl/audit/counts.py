"""What a norm's verdicts come to, under one reading of a log."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from functools import reduce
from typing import TypeVar

import numpy as np
import polars as pl

from normdsl.audit.parts import Part
from normdsl.audit.standing import Standing, standing
from normdsl.evaluate.batch import bits
from normdsl.evaluate.batch.bits import Bits, Indices
from normdsl.language.model import Norm, Verdict
from normdsl.logs.doubts import Cause

T = TypeVar("T", int, Indices, pl.Expr)


@dataclass(frozen=True)
class KeptAndBroken:
    """How many occasions, or agents, kept and broke a norm: as they stand, and with all doubts going one way."""

    kept: int = 0
    broken: int = 0
    kept_at_worst: int = 0
    broken_at_worst: int = 0
    kept_at_best: int = 0
    broken_at_best: int = 0

    def __add__(self, other: KeptAndBroken) -> KeptAndBroken:
        return KeptAndBroken(**{name: count + getattr(other, name) for name, count in vars(self).items()})

    @property
    def rate(self) -> float | None:
        return _share(self.kept, self.broken)

    @property
    def extremes(self) -> list[float]:
        """The rates at worst and at best, where there are any."""
        rates = (
            _share(self.kept_at_worst, self.broken_at_worst),
            _share(self.kept_at_best, self.broken_at_best),
        )
        return [rate for rate in rates if rate is not None]


def tallied(kept: T, broken: T, either_way: T) -> dict[str, T]:
    """The fields of a `KeptAndBroken`, from counts, arrays of counts or expressions."""
    return {
        "kept": kept,
        "broken": broken,
        "kept_at_worst": kept,
        "broken_at_worst": broken + either_way,
        "kept_at_best": kept + either_way,
        "broken_at_best": broken,
    }


def _share(kept: int, broken: int) -> float | None:
    return kept / (kept + broken) if kept + broken else None


@dataclass(frozen=True)
class Counts:
    """Counts of verdicts and of agents, which add up over the parts of a log.

    `too_recent` counts the verdicts, of any kind, whose window is still open, and `recent_breaches` the violated
    and repaired among them. The others enter `occasions`, and `agents` if the norm has a target of agents.
    """

    satisfied: int = 0
    violated: int = 0
    repaired: int = 0
    excused: int = 0
    undecided: int = 0
    applicable_agents: int = 0
    violating_agents: int = 0
    too_recent: int = 0
    recent_breaches: int = 0
    occasions: KeptAndBroken = KeptAndBroken()
    agents: KeptAndBroken = KeptAndBroken()
    doubtful: Counter[Cause] = field(default_factory=Counter)

    def __add__(self, other: Counts) -> Counts:
        return Counts(**{name: count + getattr(other, name) for name, count in vars(self).items()})

    @property
    def total(self) -> int:
        return self.satisfied + self.violated + self.repaired + self.excused + self.undecided


def count_verdicts(norm: Norm, part: Part) -> Counts:
    """A norm's counts in one part of a log."""
    stands = standing(norm, part)
    verdicts, segments = stands.judgement.verdicts, part.segments(stands.judgement)
    found = {verdict: where for verdict, where in verdicts.items() if where is not part.evaluator.nowhere}
    counts = {verdict: bits.count(where) for verdict, where in found.items()}

    def agents(*wanted: Verdict) -> int:
        occasions = [found[verdict] for verdict in wanted if counts.get(verdict)]
        return int(np.count_nonzero(segments.hit(reduce(np.bitwise_or, occasions)))) if occasions else 0

    def size(occasions: Bits | None) -> int:
        """Most sets are those of one verdict, which have been counted already."""
        counted = (counts[verdict] for verdict, where in found.items() if where is occasions)
        return 0 if occasions is None else next(counted, 0) or bits.count(occasions)

    occasions = KeptAndBroken(**tallied(size(stands.kept), size(stands.broken), size(stands.either_way)))
    if stands.swings is not None:
        occasions += KeptAndBroken(**{name: int(bound.sum()) for name, bound in stands.swings.bounds.items()})
    return Counts(
        **{str(verdict): count for verdict, count in counts.items()},
        applicable_agents=agents(*Verdict),
        violating_agents=agents(Verdict.VIOLATED),
        too_recent=size(stands.too_recent),
        recent_breaches=size(stands.recent_breaches),
        occasions=occasions,
        agents=_of_agents(stands, part) if norm.target and norm.target.of == "agents" else KeptAndBroken(),
        doubtful=stands.doubtful,
    )


def _of_agents(stands: Standing, part: Part) -> KeptAndBroken:
    """An agent keeps a norm if it has an occasion that enters the rate, and none is a breach."""
    segments = part.segments(stands.judgement)

    def by_agent(occasions: Bits | None) -> Indices:
        if occasions is None:
            return np.zeros(len(stands.judgement.starts) - 1, np.int64)
        return segments.counts(occasions).astype(np.int64)

    counts = tallied(by_agent(stands.kept), by_agent(stands.broken), by_agent(stands.either_way))
    if stands.swings is not None:
        owners = np.searchsorted(part.histories.starts, stands.swings.moments.steps, "right") - 1
        for name, bound in stands.swings.bounds.items():
            counts[name] = counts[name] + np.bincount(owners, bound, len(counts[name])).astype(np.int64)
    agents = {}
    for case in ("", "_at_worst", "_at_best"):
        kept, broken = counts[f"kept{case}"] > 0, counts[f"broken{case}"] > 0
        agents[f"kept{case}"], agents[f"broken{case}"] = int((kept & ~broken).sum()), int(broken.sum())
    return KeptAndBroken(**agents)
