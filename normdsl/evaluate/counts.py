"""What a norm's verdicts come to."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

import numpy as np

from normdsl.evaluate import bits
from normdsl.evaluate.audit import Part
from normdsl.semantics import core
from normdsl.semantics.model import Norm, Verdict


@dataclass(frozen=True)
class Counts:
    """Counts of verdicts and of agents, which add up over the parts of a log.

    `lacking_values` is how many verdicts would be undecided even with every deadline passed. The last two count
    the agents with a verdict that enters the rate, and those among them with a breach, for a target of agents.
    """

    satisfied: int = 0
    violated: int = 0
    repaired: int = 0
    excused: int = 0
    undecided: int = 0
    applicable_agents: int = 0
    violating_agents: int = 0
    tie_dependent: int = 0
    lacking_values: int = 0
    rated_agents: int = 0
    breaching_agents: int = 0

    def __add__(self, other: Counts) -> Counts:
        return Counts(*(count + getattr(other, name) for name, count in vars(self).items()))

    @property
    def total(self) -> int:
        return self.satisfied + self.violated + self.repaired + self.excused + self.undecided

    @property
    def rate(self) -> float | None:
        rated = self.satisfied + self.violated + self.repaired
        return self.satisfied / rated if rated else None

    @property
    def mostly_lacking_values(self) -> bool:
        return 2 * self.lacking_values > self.total

    def attained(self, norm: Norm) -> float | None:
        """The share that the norm's target is about."""
        if norm.target and norm.target.of == "agents":
            return (
                (self.rated_agents - self.breaching_agents) / self.rated_agents if self.rated_agents else None
            )
        return self.rate

    def target_met(self, norm: Norm) -> bool | None:
        attained = self.attained(norm)
        if norm.target is None or attained is None:
            return None
        return attained >= norm.target.share - core.ABSOLUTE_TOLERANCE

    def fails(self, norm: Norm) -> bool:
        return self.violated > 0 if norm.target is None else self.target_met(norm) is False


def count_verdicts(norm: Norm, part: Part) -> Counts:
    judgement = part.judge(norm)
    segments = part.segments(judgement)
    found = {
        verdict: where for verdict, where in judgement.verdicts.items() if where is not part.evaluator.nowhere
    }
    counts = {str(verdict): bits.count(where) for verdict, where in found.items()}

    def agents(*verdicts: Verdict) -> int:
        occasions = [found[verdict] for verdict in verdicts if counts.get(verdict)]
        return int(np.count_nonzero(segments.hit(reduce(np.bitwise_or, occasions)))) if occasions else 0

    counts |= {"applicable_agents": agents(*Verdict), "violating_agents": agents(Verdict.VIOLATED)}
    counts["tie_dependent"] = part.tie_dependent(norm, judgement)
    if counts.get(Verdict.UNDECIDED):
        counts["lacking_values"] = part.lacking_values(norm, judgement)
    if norm.target and norm.target.of == "agents":
        counts["rated_agents"] = agents(Verdict.SATISFIED, Verdict.VIOLATED, Verdict.REPAIRED)
        counts["breaching_agents"] = agents(Verdict.VIOLATED, Verdict.REPAIRED)
    return Counts(**counts)
