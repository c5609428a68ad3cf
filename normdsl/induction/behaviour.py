"""What the experts' moves say about the norms: a conditional logit model of their choices.

An expert is taken to choose a move with a chance proportional to `exp(world + taste . move + sum of strength x
demand)`. `world` is the move's score with no norm, a norm's demand is what following it alone would add to that, and
each role has tastes that the watcher does not know.

The model is fitted by Newton's method, and its log likelihood is replaced by the quadratic that matches it
there (Laplace's approximation). The tastes are then integrated out, which leaves a Gaussian likelihood of the
strengths for `posterior`. The likelihood is a product over groups of actions that no norm links, so each group
is fitted apart. Only counts of moves by situation are kept, and not the steps themselves.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from normdsl.diagnostics import error, listed
from normdsl.game.interpreter import Floats, Ints
from normdsl.game.planner.planner import places, places_in_row, subsets
from normdsl.game.planner.problems import tied
from normdsl.induction.game import Game
from normdsl.induction.learner import Observations
from normdsl.induction.posterior import Evidence, integrate_out

TASTE_SD = 1.5
"""How far one expert's liking for an action may be from the watcher's own, in log odds."""
SLACK = 0.05
"""The strength that a mere quirk may have. Without it, enough data would make a norm of any quirk."""
LARGEST_LOG_ODDS = 4.0
"""Beyond this a move is hardly ever seen, so behaviour cannot tell a weight from a larger one."""
GRAIN = 1 / 16
"""Demands are rounded to this share of a norm's weight, so that steps which are nearly alike are pooled."""
CLOSED = -30.0
"""The score of a move that is not open."""
MOST_TIED_ACTIONS = 8
_CHUNK = 1 << 20


class ChoiceModel:
    """Gathers the experts' moves, which all learners see alike."""

    def __init__(self, game: Game) -> None:
        self._game = game
        self._pending: list[Observations] = []
        self._pooled_to = 0
        # The candidates come first, and the parts of the world after them.
        scores = game.stakes[: game.candidates] / game.config.temperature
        self._demands = [
            _Demands(problem.actions, float(scores[place]) if place < len(scores) else None)
            for place, problem in enumerate(game.watched_problems)
        ]
        masks = [demands.actions for demands in self._demands]
        self._groups = [
            _ActionGroup(
                game, actions, {n: self._demands[n] for n, mask in enumerate(masks) if mask & actions}
            )
            for actions in tied(masks)
            if any(mask & actions for mask in masks[: game.candidates])
        ]

    def add(self, batch: Observations) -> None:
        if self._pending and batch.choices.scores is not self._pending[-1].choices.scores:
            self._pool()
        self._pending.append(batch)
        if (batch.end - self._pooled_to) * batch.choices.cells[0].size >= _CHUNK:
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
            experts, scores = self._game.watched, self._pending[-1].choices.scores
            moves = np.concatenate([batch.moves[:, experts.start : experts.stop] for batch in self._pending])
            cells = np.concatenate([batch.choices.cells for batch in self._pending]).reshape(moves.size, -1)
            roles = np.tile(self._game.role_of[experts], len(moves))
            numbers = [
                demands.numbers(column, scores)
                for demands, column in zip(self._demands, cells.T, strict=True)
            ]
            for group in self._groups:
                group.add(roles, numbers, moves.ravel().astype(np.int64))
            self._pending, self._pooled_to = [], self._pending[-1].end


class _Demands:
    """The distinct rows of one problem, over its `actions`. `score` is a norm's stake over the temperature."""

    def __init__(self, actions: int, score: float | None) -> None:
        self.actions, self._score = actions, score
        self._numbers: dict[bytes, int] = {}
        self.rows: list[Floats] = []
        self._scores: Floats | None = None
        self._number_at = np.zeros(0, np.int32)

    def numbers(self, cells: NDArray[np.int32], scores: Floats) -> NDArray[np.int32]:
        """The place in `rows` of the row that each cell of the planner's `scores` lies in."""
        bits = self.actions.bit_count()
        if scores is not self._scores:
            self._scores, self._number_at = scores, np.zeros(len(scores) >> bits, np.int32)
        ranks = cells >> bits
        if len(new := np.unique(ranks[self._number_at[ranks] == 0])):
            for rank, row in zip(
                new.tolist(), self._rounded(scores.reshape(-1, 1 << bits)[new]), strict=True
            ):
                self._number_at[rank] = self._numbers.setdefault(row.tobytes(), len(self.rows)) + 1
                if len(self._numbers) > len(self.rows):
                    self.rows.append(row)
        return np.asarray(self._number_at[ranks] - 1)

    def _rounded(self, rows: Floats) -> Floats:
        if self._score is None:
            grains = np.round(rows.clip(-LARGEST_LOG_ODDS) / GRAIN)
            return np.where(np.isinf(rows), CLOSED, grains * GRAIN) + 0.0
        if not self._score:
            return np.zeros_like(rows)
        return np.round(rows / self._score / GRAIN) * GRAIN * min(self._score, LARGEST_LOG_ODDS) + 0.0


class _ActionGroup:
    """The norms, and the parts of the world, that share some actions. Their likelihood is independent of the rest's.

    A demand is what one of them makes of each move at one step. A situation is a role with each one's demand.
    Steps are pooled by situation. The parameters are each role's tastes, and then the norms' strengths.
    """

    def __init__(self, game: Game, actions: int, demands: Mapping[int, _Demands]) -> None:
        self.norms = [place for place in demands if place < game.candidates]
        self._actions, self._demands = actions, demands
        if actions.bit_count() > MOST_TIED_ACTIONS:
            norms = [game.config.candidates[norm] for norm in self.norms]
            raise error(
                f"{listed(norm.name for norm in norms)} tie {actions.bit_count()} actions together, "
                f"and the joint learner can watch at most {MOST_TIED_ACTIONS}",
                norms[0].span,
                "use fewer actions in the candidates' requirements, or set `evidence = [rewards]`",
            )
        choices = subsets(actions.bit_count())
        self._moves = choices.astype(np.int64) @ (1 << np.array(places(actions)))
        self._tastes = np.array([np.kron(role, choices) for role in np.eye(len(game.roles))])
        gains = game.problems.gains[places(actions)] / game.config.temperature
        self._own_taste = choices @ gains.clip(-LARGEST_LOG_ODDS, LARGEST_LOG_ODDS)
        experts = np.bincount(game.role_of[game.watched], minlength=len(game.roles))
        self._taste_precision = (np.maximum(experts, 1) / TASTE_SD**2).repeat(actions.bit_count())
        self._fit = np.zeros(len(self._taste_precision) + len(self.norms))
        self._situations = np.zeros((0, 1 + len(demands)), np.int64)
        self._counts = np.zeros((0, len(choices)))
        self._hashing = np.random.default_rng(0).integers(1 << 63, size=1 + len(demands))

    def add(self, roles: Ints, demands: Sequence[NDArray[np.int32]], moves: Ints) -> None:
        known, width = self._counts.shape
        new = np.column_stack([roles, *(demands[place] for place in self._demands)])
        situations = np.concatenate([self._situations, new])
        _, first, found = np.unique(situations @ self._hashing, return_index=True, return_inverse=True)
        seen = found[known:] * width + places_in_row(moves, self._actions)
        counts = np.bincount(seen, minlength=len(first) * width).reshape(-1, width).astype(np.float64)
        counts[found[:known]] += self._counts
        self._situations, self._counts = situations[first], counts

    def likelihood(self) -> tuple[Floats, Floats]:
        """The curvature and slope of the strengths' log likelihood, by Newton's method and Laplace's.

        One fit with every norm in it, held lightly towards 0, stands in for a fit of each set.
        """
        precision = np.concatenate([self._taste_precision, np.ones(len(self.norms))])
        tables = [
            np.array(one.rows)[:, places_in_row(self._moves, one.actions)] for one in self._demands.values()
        ]
        for _ in range(50):
            gradient, curvature = self._derivatives(tables)
            slope = gradient + curvature @ self._fit
            uphill = gradient - precision * self._fit
            change = np.linalg.solve(curvature + np.diag(precision), uphill)
            self._fit += change / max(1, 2 * np.abs(change).max())
            if change @ uphill < 2:
                break
        return integrate_out(curvature, slope, self._taste_precision)

    def _derivatives(self, tables: Sequence[Floats]) -> tuple[Floats, Floats]:
        size = len(self._fit)
        gradient, curvature = np.zeros(size), np.zeros((size, size))
        batch = max(1, _CHUNK // (size * len(self._own_taste)))
        for start in range(0, len(self._counts), batch):
            situations, counts = self._situations[start : start + batch], self._counts[start : start + batch]
            demands = [table[column] for table, column in zip(tables, situations.T[1:], strict=True)]
            features = np.dstack([self._tastes[situations[:, 0]], *demands[: len(self.norms)]])
            scores = features @ self._fit + self._own_taste + sum(demands[len(self.norms) :])
            chances = np.exp(scores - scores.max(axis=1, keepdims=True))
            chances /= chances.sum(axis=1, keepdims=True)
            centred = (features - chances[:, None] @ features).reshape(-1, size)
            expected = chances * counts.sum(axis=1, keepdims=True)
            gradient += counts.ravel() @ centred
            curvature += centred.T @ (centred * expected.reshape(-1, 1))
        return gradient, curvature
