"""What the experts' moves say about the norms: a conditional logit model of their choices.

An expert is taken to choose a move with a chance proportional to `exp(taste . move - sum of strength x weight x
breaches)`, where a norm's breaches are those that the move makes or leaves unavoidable within a plan, and each
role has tastes that the watcher does not know.

The model is fitted by Newton's method, and its log likelihood is replaced by the quadratic that matches it
there (Laplace's approximation). The tastes are then integrated out, which leaves a Gaussian likelihood of the
strengths for `posterior`. The likelihood is a product over groups of actions that no norm links, so each group
is fitted apart. Only counts of moves by situation are kept, and not the steps themselves.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from normdsl.diagnostics import error, listed
from normdsl.induction.game import Game, columns_of, dependence
from normdsl.induction.learner import Observations
from normdsl.induction.planning import Floats, Ints, subsets
from normdsl.induction.posterior import Evidence, integrate_out

TASTE_SD = 1.5
"""How far one expert's liking for an action may be from the watcher's own, in log odds."""
SLACK = 0.05
"""The strength that a mere quirk may have. Without it, enough data would make a norm of any quirk."""
LARGEST_LOG_ODDS = 4.0
"""Beyond this a move is hardly ever seen, so behaviour cannot tell a weight from a larger one."""
MOST_TIED_ACTIONS = 8
_CHUNK = 1 << 20


class ChoiceModel:
    """Gathers the experts' moves, which all learners see alike."""

    def __init__(self, game: Game) -> None:
        self._game = game
        self._pending: list[Observations] = []
        self._pooled_to = 0
        plans = game.plans[: game.candidates]
        weights = np.minimum(game.stakes / game.config.temperature, LARGEST_LOG_ODDS)
        demands, demand_of, touched = [], [], []
        for plan, weight in zip(plans, weights, strict=False):
            distinct, found = np.unique(plan.values(weight), axis=0, return_inverse=True)
            demands.append(distinct)
            demand_of.append(found.repeat(plan.table.width))
            touched.append(int(np.bitwise_or.reduce(dependence(distinct, plan.table.actions))))
        self._demand_of = np.concatenate(demand_of, dtype=np.int32)
        self._groups = [
            _ActionGroup(game, actions, [n for n, bits in enumerate(touched) if bits & actions], demands)
            for actions in _tied(touched)
        ]

    def add(self, batch: Observations) -> None:
        self._pending.append(batch)
        if (batch.end - self._pooled_to) * batch.cells[0].size >= _CHUNK:
            self._pool()

    def evidence(self) -> Evidence:
        """The likelihood of the candidates' strengths so far, widened by `SLACK`."""
        self._pool()
        norms = self._game.candidates
        curvature, slope = np.zeros((norms, norms)), np.zeros(norms)
        for group in self._groups:
            curvature[np.ix_(group.norms, group.norms)], slope[group.norms] = group.likelihood()
        blur = np.eye(norms) + SLACK**2 * curvature
        blurred = np.linalg.solve(blur, np.column_stack([curvature, slope])).astype(np.float64)
        return Evidence(blurred[None, :, :-1], blurred[None, :, -1])

    def _pool(self) -> None:
        if self._pending:
            experts = slice(self._game.learners, None)
            moves = np.concatenate([batch.moves[:, experts] for batch in self._pending])
            cells = np.concatenate([batch.cells[:, experts] for batch in self._pending])
            roles = np.tile(self._game.role_of[experts], len(moves))
            demands = self._demand_of[cells].reshape(moves.size, -1)
            for group in self._groups:
                group.add(roles, demands, moves.ravel())
            self._pending, self._pooled_to = [], self._pending[-1].end


def _tied(touched: Sequence[int]) -> list[int]:
    """The smallest sets of actions, as bits, such that no norm touches two of them."""
    groups: list[int] = []
    for bits in filter(None, touched):
        joined = bits | sum(group for group in groups if group & bits)
        groups = [*(group for group in groups if not group & bits), joined]
    return groups


class _ActionGroup:
    """The norms that share some actions. Their likelihood is independent of the other groups'.

    A demand is what one norm makes of each move at one step. A situation is a role with each norm's demand.
    Steps are pooled by situation. The parameters are each role's tastes, and then the norms' strengths.
    """

    def __init__(self, game: Game, bits: int, norms: list[int], demands: Sequence[Floats]) -> None:
        self.norms = norms
        self._actions = [action for action in range(len(game.actions)) if bits >> action & 1]
        if len(self._actions) > MOST_TIED_ACTIONS:
            tied = [game.config.candidates[norm] for norm in norms]
            raise error(
                f"{listed(norm.name for norm in tied)} tie {len(self._actions)} actions together, "
                f"and the joint learner can watch at most {MOST_TIED_ACTIONS}",
                tied[0].span,
                "use fewer actions in the candidates' requirements, or set `evidence = [rewards]`",
            )
        choices, singles = subsets(len(self._actions)), 1 << np.array(self._actions)
        moves = choices.astype(np.int64) @ singles
        self._demands = [demands[n][:, columns_of(moves, game.plans[n].table.actions)] for n in norms]
        self._tastes = np.array([np.kron(role, choices) for role in np.eye(len(game.roles))])
        self._own_taste = choices @ game.rules.preference[singles].clip(-LARGEST_LOG_ODDS, LARGEST_LOG_ODDS)
        experts = np.bincount(game.role_of[game.learners :], minlength=len(game.roles))
        self._taste_precision = (np.maximum(experts, 1) / TASTE_SD**2).repeat(len(self._actions))
        self._fit = np.zeros(len(self._taste_precision) + len(norms))
        self._situations = np.zeros((0, 1 + len(norms)), np.int64)
        self._counts = np.zeros((0, len(choices)))
        self._hashing = np.random.default_rng(0).integers(1 << 63, size=1 + len(norms))

    def add(self, roles: Ints, demands: NDArray[np.int32], moves: Ints) -> None:
        known, width = self._counts.shape
        situations = np.concatenate([self._situations, np.column_stack([roles, demands[:, self.norms]])])
        _, first, found = np.unique(situations @ self._hashing, return_index=True, return_inverse=True)
        seen = found[known:] * width + columns_of(moves, self._actions)
        counts = np.bincount(seen, minlength=len(first) * width).reshape(-1, width).astype(np.float64)
        counts[found[:known]] += self._counts
        self._situations, self._counts = situations[first], counts

    def likelihood(self) -> tuple[Floats, Floats]:
        """The curvature and slope of the strengths' log likelihood, by Newton's method and Laplace's.

        One fit with every norm in it, held lightly towards 0, stands in for a fit of each set.
        """
        precision = np.concatenate([self._taste_precision, np.ones(len(self.norms))])
        for _ in range(50):
            gradient, curvature = self._derivatives()
            slope = gradient + curvature @ self._fit
            uphill = gradient - precision * self._fit
            change = np.linalg.solve(curvature + np.diag(precision), uphill)
            self._fit += change / max(1, 2 * np.abs(change).max())
            if change @ uphill < 2:
                break
        return integrate_out(curvature, slope, self._taste_precision)

    def _derivatives(self) -> tuple[Floats, Floats]:
        size = len(self._fit)
        gradient, curvature = np.zeros(size), np.zeros((size, size))
        batch = max(1, _CHUNK // (size * len(self._own_taste)))
        for start in range(0, len(self._counts), batch):
            situations, counts = self._situations[start : start + batch], self._counts[start : start + batch]
            demands = [table[column] for table, column in zip(self._demands, situations.T[1:], strict=True)]
            features = np.dstack([self._tastes[situations[:, 0]], *demands])
            scores = features @ self._fit + self._own_taste
            chances = np.exp(scores - scores.max(axis=1, keepdims=True))
            chances /= chances.sum(axis=1, keepdims=True)
            centred = (features - chances[:, None] @ features).reshape(-1, size)
            expected = chances * counts.sum(axis=1, keepdims=True)
            gradient += counts.ravel() @ centred
            curvature += centred.T @ (centred * expected.reshape(-1, 1))
        return gradient, curvature
