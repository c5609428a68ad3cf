"""A run's metrics: how the agents fared, and how well the learners found the norms that were enforced."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from normdsl.game.interpreter import Floats, Ints
from normdsl.game.population import VERDICTS
from normdsl.induction.simulation import PlayedGame
from normdsl.language.core import Type
from normdsl.language.model import Verdict

REACHED, BELIEVED, SURE, DISMISSED = 0.8, 0.5, 0.95, 0.3
FEW_OCCASIONS = 100

_SATISFIED = VERDICTS.index(Verdict.SATISFIED)
_JUDGED = [VERDICTS.index(verdict) for verdict in (Verdict.SATISFIED, Verdict.VIOLATED, Verdict.REPAIRED)]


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
    game = outcome.game
    applied = np.zeros((len(game.roles), len(game.stakes)), np.bool_)
    for team, counts in zip(game.teams, judged(outcome.verdicts.sum(axis=0)), strict=True):
        applied[game.roles.index(team.role)] |= team.learns & (counts > 0)
    concerned: NDArray[np.bool_] = applied | ~applied.any(axis=0)
    return concerned


def concerned_belief(outcome: PlayedGame) -> Floats:
    """[step, candidate]: the mean belief of the learners whom the norm concerns.

    A learner's rewards say nothing of another role's norms, so a mean over all would hide what it learnt.
    """
    concerned = _concerned(outcome)[:, : outcome.game.candidates]
    headcount = outcome.game.learner_roles.sum(axis=1) @ concerned
    belief: Floats = (outcome.beliefs.by_role * concerned).sum(axis=1) / headcount
    return belief


def occasions(outcome: PlayedGame) -> Ints:
    """By norm, how often it applied within the evidence of one learner whom it concerns.

    On a network only its own moves count: it sees few of the others, and cannot tell who is an expert.
    """
    config = outcome.game.config
    watches = config.watches and config.sees_everyone
    by_team, teams = judged(outcome.verdicts.sum(axis=0)), outcome.game.teams
    sees_all = config.learner == "published" and watches
    own = by_team[[team.learns for team in teams]].sum(axis=0)
    experts = by_team[[team.expert or (sees_all and not team.learns) for team in teams]].sum(axis=0)
    if not sees_all:
        own = (
            own
            // (outcome.game.learner_roles.sum(axis=1) @ _concerned(outcome)).astype(int)
            * config.practises
        )
    seen: Ints = own + experts * watches
    return seen


def is_unexplained(outcome: PlayedGame) -> bool:
    """Whether the learners of some role believe that they are fined for something that is no candidate."""
    return outcome.learners is not None and outcome.learners.unexplained > BELIEVED


def conclusion(belief: float, prior: float, seen: int) -> str:
    """A belief that is low only because it started low, with few occasions to move it, is no rejection."""
    if belief >= REACHED:
        return "believed"
    if belief <= prior / 10 or (seen >= FEW_OCCASIONS and belief < min(DISMISSED, 2 * prior)):
        return "rejected"
    return "unsure" if seen >= FEW_OCCASIONS else "not enough evidence"


def metrics(outcome: PlayedGame) -> dict[str, float | None]:
    """The stage's metrics, as `InductionConfig.METRICS` describes them."""
    game, config = outcome.game, outcome.game.config
    late, agents = int(config.steps * 0.8), len(game.role_of)
    scored = [team.learns or not game.learners for team in game.teams]
    compliance = rates(outcome.verdicts[outcome.recorded[1:] > late][:, scored].sum(axis=(0, 1)))
    pay, fines = outcome.team_totals

    results = _learning(outcome) if game.learners else {}
    for norm, rate in zip(config.norms, compliance.tolist(), strict=True):
        results[f"compliance.{norm.name}"] = None if np.isnan(rate) else rate
    for state, values in outcome.record.states(game.model):
        if state.type is not Type.TEXT:
            results[f"state.{state.name}"] = float(values[late:].mean())
    return results | {
        "reward": float((pay - fines)[late:, scored].sum(axis=1).mean() / (game.learners or agents)),
        "welfare": float((pay - fines).sum(axis=1).mean() / agents),
        "pay": float(pay.sum(axis=1).mean() / agents),
        "sanctions": outcome.sanctions / agents / config.steps,
        "fines": float(fines.sum(axis=1).mean() / agents),
    }


def _learning(outcome: PlayedGame) -> dict[str, float | None]:
    game, config = outcome.game, outcome.game.config
    enforced = game.enforced[: game.candidates]
    concerned = concerned_belief(outcome)
    believed = concerned[-1] > BELIEVED
    hits = int((believed & enforced).sum())
    by_step = np.empty((config.steps + 1, len(game.enforced)), np.bool_)
    for start, phase in outcome.phases.items():
        by_step[start + bool(start) :] = phase.enforced
    is_right = np.where(by_step[:, : game.candidates], concerned >= SURE, concerned < DISMISSED).all(axis=1)
    wrong = np.flatnonzero(~is_right | by_step[:, game.candidates :].any(axis=1))
    settled = int(wrong.max(initial=-1)) + 1

    results: dict[str, float | None] = {}
    for norm, beliefs in zip(config.candidates, outcome.beliefs.mean.T, strict=True):
        results[f"belief.{norm.name}"] = float(beliefs[-1])
        results[f"reached.{norm.name}"] = (
            int((beliefs >= REACHED).argmax()) if beliefs.max() >= REACHED else None
        )
    assert outcome.learners is not None
    last, unexplained = outcome.beliefs.by_learner[-1], outcome.learners.unexplained
    weights = game.learner_roles.T @ _concerned(outcome)[:, : game.candidates]
    shares = np.average(last > BELIEVED, axis=0, weights=weights)
    fines = np.average(last * outcome.learners.fines, axis=0, weights=weights)
    for norm, share, fine in zip(config.candidates, shares.tolist(), fines.tolist(), strict=True):
        results[f"believers.{norm.name}"], results[f"expected_fine.{norm.name}"] = share, fine
    return results | {
        "unexplained": None if np.isnan(unexplained) else unexplained,
        "best_other": float(concerned[-1, ~enforced].max(initial=0)),
        "settled": settled if settled <= config.steps and not config.lifetime else None,
        "precision": hits / int(believed.sum()) if believed.any() else None,
        "recall": hits / len(config.enforced) if config.enforced else None,
        "exact": float(hits == believed.sum() == len(config.enforced)),
        "largest_jump": outcome.beliefs.largest_jump,
    }
