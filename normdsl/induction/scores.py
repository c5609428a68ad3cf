"""How well the learners did, against the norms that were enforced."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from normdsl.induction.planning import Floats, Ints
from normdsl.induction.simulation import PlayedGame
from normdsl.induction.tables import VERDICT_BY_CODE
from normdsl.language.model import Verdict

REACHED, BELIEVED, SURE, DISMISSED = 0.8, 0.5, 0.95, 0.3
FEW_OCCASIONS = 100

_SATISFIED = VERDICT_BY_CODE.index(Verdict.SATISFIED)
_JUDGED = [
    VERDICT_BY_CODE.index(verdict) for verdict in (Verdict.SATISFIED, Verdict.VIOLATED, Verdict.REPAIRED)
]


def judged(counts: Ints) -> Ints:
    """From counts by verdict, the occasions on which a norm was kept or broken."""
    total: Ints = counts[..., _JUDGED].sum(axis=-1)
    return total


def rates(counts: Ints) -> Floats:
    """From counts by verdict, the compliance rate. NaN where the norm never applied."""
    occasions = judged(counts)
    return counts[..., _SATISFIED] / np.where(occasions > 0, occasions, np.nan)


def _concerned(outcome: PlayedGame) -> NDArray[np.bool_]:
    """[role, norm]: whether the norm applied to learners of the role, or else to no learner at all."""
    applied = judged(outcome.verdicts[:, 0].sum(axis=0)) > 0
    concerned: NDArray[np.bool_] = applied | ~applied.any(axis=0)
    return concerned


def concerned_belief(outcome: PlayedGame) -> Floats:
    """[step, candidate]: the mean belief of the learners whom the norm concerns.

    A learner's rewards say nothing of another role's norms, so a mean over all would hide what it learnt.
    """
    concerned = _concerned(outcome)[:, : outcome.game.candidates]
    headcount = outcome.game.learner_roles.sum(axis=1) @ concerned
    belief: Floats = (outcome.role_beliefs * concerned).sum(axis=1) / headcount
    return belief


def occasions(outcome: PlayedGame) -> Ints:
    """By norm, how often it applied within the evidence of one learner whom it concerns."""
    config = outcome.game.config
    own, experts = judged(outcome.verdicts.sum(axis=(0, 2)))
    if not (config.learner == "published" and config.watches):
        own = (
            own
            // (outcome.game.learner_roles.sum(axis=1) @ _concerned(outcome)).astype(int)
            * config.practises
        )
    seen: Ints = own + experts * config.watches
    return seen


def conclusion(belief: float, prior: float, seen: int) -> str:
    """A belief that is low only because it started low, with few occasions to move it, is no rejection."""
    if belief >= REACHED:
        return "believed"
    if belief <= prior / 10 or (seen >= FEW_OCCASIONS and belief < DISMISSED):
        return "rejected"
    return "unsure" if seen >= FEW_OCCASIONS else "not enough evidence"


def metrics(outcome: PlayedGame) -> dict[str, float | None]:
    """The stage's metrics, as `InductionConfig.METRICS` describes them."""
    game, config, path = outcome.game, outcome.game.config, outcome.mean_belief
    enforced = game.enforced[: game.candidates]
    concerned = concerned_belief(outcome)
    believed = concerned[-1] > BELIEVED
    hits = int((believed & enforced).sum())
    wrong = np.flatnonzero(~np.where(enforced, concerned >= SURE, concerned < DISMISSED).all(axis=1))
    settled = int(wrong.max(initial=-1)) + 1
    late = int(config.steps * 0.8)
    compliance = rates(outcome.verdicts[outcome.recorded > late, 0].sum(axis=(0, 1)))

    results: dict[str, float | None] = {}
    for norm, beliefs in zip(config.candidates, path.T, strict=True):
        results[f"belief.{norm.name}"] = float(beliefs[-1])
        results[f"reached.{norm.name}"] = (
            int((beliefs >= REACHED).argmax()) if beliefs.max() >= REACHED else None
        )
    for norm, rate in zip(config.norms, compliance.tolist(), strict=True):
        results[f"compliance.{norm.name}"] = None if np.isnan(rate) else rate
    return results | {
        "best_other": float(concerned[-1, ~enforced].max(initial=0)),
        "settled": settled if settled <= config.steps else None,
        "precision": hits / int(believed.sum()) if believed.any() else None,
        "recall": hits / len(config.enforced) if config.enforced else None,
        "exact": float(hits == believed.sum() == len(config.enforced)),
        "largest_jump": outcome.largest_jump,
        "reward": float(outcome.rewards[late:, : game.learners].mean()),
    }
