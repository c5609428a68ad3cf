"""What the experts' moves say about the norms: a conditional logit model of their choices.

An expert is taken to choose a move with a chance proportional to `exp(world + taste . move + sum of strength x
demand)`. `world` is the move's score with no norm, a norm's demand is what following it alone would add to that, and
each role has tastes that the watcher does not know.

The model is fitted by Newton's method, and its log likelihood is replaced by the quadratic that matches it
there (Laplace's approximation). The tastes are then integrated out, which leaves a Gaussian likelihood of the
strengths for `posterior`. The likelihood is a product over groups of actions that no demand links. Only counts of
moves by situation are kept, and not the steps themselves.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from normdsl.game.interpreter import Floats, Ints
from normdsl.game.planner.planner import places, places_in_row, subsets
from normdsl.game.planner.tails import tied
from normdsl.induction.game import Game
from normdsl.induction.learner import Observations
from normdsl.induction.posterior import Evidence, integrate_out

TASTE_SD = 1.5
"""How far one expert's liking for an action may be from the watcher's own, in log odds."""
SLACK = 0.05
"""The strength that a mere quirk may have. Without it, enough data would make a norm of any quirk."""
LARGEST_LOG_ODDS = 4.0
"""Beyond this a move is hardly ever seen, so behaviour cannot tell a weight from a larger one."""
GRAIN = 1 / 8
"""A demand is rounded to this share of its stake, so that steps pool and faint effects tie no actions together."""
CLOSED = -30.0
"""The score of a move that is not open."""
CHANGE_SDS = 10.0
"""How far above its mean the statistic of a test for change must lie."""
MOST_TIED_ACTIONS = 8
"""A larger group is cut up, and each part is weighed given the rest of the move (a pseudo-likelihood)."""
_CHUNK = 1 << 20


class ChoiceModel:
    """Gathers the experts' moves, which all learners see alike.

    The parameters are each role's taste for each action, and then the candidates' strengths. When the experts'
    ways change, what was seen of them is dropped, and `since` is the step at which that last happened.
    """

    def __init__(self, game: Game) -> None:
        self._game = game
        self._pending: list[Observations] = []
        self._experts = slice(game.learners, game.planners)
        self._pooled_to = self.since = 0
        self._quadratic: tuple[Floats, Floats] | None = None
        # The candidates come first, and the parts of the world after them.
        scores = game.stakes[: game.candidates] / game.config.temperature
        self._demands = [
            _Demands(problem.actions, float(scores[place]) if place < len(scores) else None)
            for place, problem in enumerate(game.watched_problems)
        ]
        self._groups: dict[tuple[int, ...], _ActionGroup] = {}
        experts = np.bincount(game.role_of[self._experts], minlength=len(game.roles))
        self._taste_precision = (np.maximum(experts, 1) / TASTE_SD**2).repeat(len(game.actions))
        self._precision = np.concatenate([self._taste_precision, np.ones(game.candidates)])
        self._fit = np.zeros(len(self._precision))

    def add(self, batch: Observations) -> None:
        if self._pending and batch.choices.scores is not self._pending[-1].choices.scores:
            self._pool()
        self._pending.append(batch)
        if (batch.end - self._pooled_to) * batch.choices.cells[0].size >= _CHUNK:
            self._pool()

    def evidence(self) -> Evidence:
        """The likelihood of the candidates' strengths so far, widened by `SLACK`."""
        self._pool()
        derivatives = self._derivatives()
        if self._has_changed(*derivatives):
            self._groups, self.since = {}, self._pooled_to
            self._fit[:] = 0
            derivatives = self._derivatives()
        curvature, slope = self._likelihood(*derivatives)
        blur = np.eye(len(slope)) + SLACK**2 * curvature
        blurred = np.linalg.solve(blur, np.column_stack([curvature, slope])).astype(np.float64)
        return Evidence(blurred[:, :-1], blurred[:, -1])

    def _pool(self) -> None:
        """Count the pending steps. A new demand may link more actions, and the steps before it keep their groups."""
        if not self._pending:
            return
        experts, scores = self._experts, self._pending[-1].choices.scores
        watched = slice(experts.start - self._game.watched.start, experts.stop - self._game.watched.start)
        moves = np.concatenate([batch.moves[:, experts] for batch in self._pending])
        cells = np.concatenate([batch.choices.cells[:, watched] for batch in self._pending]).reshape(
            moves.size, -1
        )
        roles = np.tile(self._game.role_of[experts], len(moves))
        numbers = [one.numbers(column, scores) for one, column in zip(self._demands, cells.T, strict=True)]
        for actions in self._groups_of_actions():
            demands = {place: one for place, one in enumerate(self._demands) if one.matters & actions}
            if (key := (actions, *demands)) not in self._groups:
                self._groups[key] = _ActionGroup(self._game, actions, demands)
            self._groups[key].add(roles, numbers, moves.ravel().astype(np.int64))
        self._pending, self._pooled_to = [], self._pending[-1].end

    def _groups_of_actions(self) -> Iterator[int]:
        singles = {
            1 << place for one in self._demands[: self._game.candidates] for place in places(one.actions)
        }
        for group in map(places, tied([*sorted(singles), *(one.matters for one in self._demands)])):
            parts = -(-len(group) // MOST_TIED_ACTIONS)
            yield from (sum(1 << place for place in group[part::parts]) for part in range(parts))

    def _likelihood(self, gradient: Floats, curvature: Floats) -> tuple[Floats, Floats]:
        """The curvature and slope of the strengths' log likelihood, by Newton's method and Laplace's.

        One fit with every norm in it, held lightly towards 0, stands in for a fit of each set.
        """
        for _ in range(50):
            self._quadratic = curvature, gradient + curvature @ self._fit
            uphill = gradient - self._precision * self._fit
            change = np.linalg.solve(curvature + np.diag(self._precision), uphill)
            self._fit += change / max(1, 2 * np.abs(change).max())
            if change @ uphill < 2:
                break
            gradient, curvature = self._derivatives()
        assert self._quadratic is not None
        return integrate_out(*self._quadratic, self._taste_precision)

    def _has_changed(self, gradient: Floats, curvature: Floats) -> bool:
        """Whether the moves since the last fit are at odds with it, by a score (Lagrange multiplier) test."""
        if self._quadratic is None:
            return False
        old_curvature, old_slope = self._quadratic
        score, information = gradient - old_slope + old_curvature @ self._fit, curvature - old_curvature
        doubt = np.linalg.inv(old_curvature + np.diag(self._precision)) + SLACK**2 * np.eye(len(score))
        variance = information + information @ doubt @ information + np.eye(len(score))
        return bool(
            score @ np.linalg.solve(variance, score) > len(score) + CHANGE_SDS * np.sqrt(2 * len(score))
        )

    def _derivatives(self) -> tuple[Floats, Floats]:
        gradient, curvature = np.zeros(len(self._fit)), np.zeros((len(self._fit), len(self._fit)))
        for group in self._groups.values():
            group.add_derivatives(self._fit, gradient, curvature)
        return gradient, curvature


class _Demands:
    """The distinct rows of one problem so far, over its `actions`, and the actions that any of them depends on.

    `score` is a norm's stake over the temperature, or None for a part of the world.
    """

    def __init__(self, actions: int, score: float | None) -> None:
        self.actions, self.matters, self._score = actions, 0, score
        self.rows = np.zeros((0, 1 << actions.bit_count()))
        self._numbers: dict[bytes, int] = {}
        self._scores: Floats | None = None
        self._number_at = np.zeros(0, np.int32)

    def numbers(self, cells: NDArray[np.int32], scores: Floats) -> NDArray[np.int32]:
        """The place in `rows` of the row that each cell of the planner's `scores` lies in."""
        bits = self.actions.bit_count()
        if scores is not self._scores:
            self._scores, self._number_at = scores, np.full(len(scores) >> bits, -1, np.int32)
        ranks = cells >> bits
        numbers = self._number_at.take(ranks)
        if numbers.min() < 0:
            new = np.flatnonzero(np.bincount(ranks[numbers < 0]))
            self._number_at[new] = self._number(self._rounded(scores.reshape(-1, 1 << bits)[new]))
            numbers = self._number_at.take(ranks)
        return numbers

    def _rounded(self, rows: Floats) -> Floats:
        if self._score is None:
            return np.where(np.isinf(rows), CLOSED, np.round(rows.clip(-LARGEST_LOG_ODDS) / GRAIN) * GRAIN)
        return np.round(rows / (self._score * GRAIN or np.inf)) * GRAIN * min(self._score, LARGEST_LOG_ODDS)

    def _number(self, rows: Floats) -> list[int]:
        numbers = [self._numbers.setdefault(row.tobytes(), len(self._numbers)) for row in rows + 0.0]
        if len(self._numbers) > len(self.rows):
            self.rows = np.frombuffer(b"".join(self._numbers)).reshape(len(self._numbers), -1)
            columns = np.arange(rows.shape[1])
            for place, action in enumerate(places(self.actions)):
                self.matters |= bool((rows != rows[:, columns ^ (1 << place)]).any()) << action
        return numbers


class _ActionGroup:
    """The choices among some actions, under the `demands` that depend on them.

    A situation is a role with each of those demands. Steps are pooled by situation.
    """

    def __init__(self, game: Game, actions: int, demands: Mapping[int, _Demands]) -> None:
        self._actions, self._demands = actions, demands
        members, roles, choices = np.array(places(actions)), len(game.roles), subsets(actions.bit_count())
        norms = np.array([place for place in demands if place < game.candidates], np.int64)
        tastes = np.add.outer(np.arange(roles) * len(game.actions), members)
        self._parameters = np.concatenate([tastes.ravel(), roles * len(game.actions) + norms])
        self._norms = len(norms)
        moves = choices.astype(np.int64) @ (1 << members)
        self._columns = [places_in_row(moves, one.actions) for one in demands.values()]
        self._tastes = (np.eye(roles)[:, None, :, None] * choices[:, None]).reshape(roles, len(choices), -1)
        gains = game.problems.gains[members] / game.config.temperature
        self._own_taste = choices @ gains.clip(-LARGEST_LOG_ODDS, LARGEST_LOG_ODDS)
        self._situations = np.zeros((0, 1 + len(demands)), np.int64)
        self._counts = np.zeros((0, len(choices)))
        self._hashing = np.random.default_rng(0).integers(1 << 63, size=1 + len(demands))

    def add(self, roles: Ints, numbers: Sequence[NDArray[np.int32]], moves: Ints) -> None:
        """A demand is held as the entry, among its problem's rows, of the move without this group's actions."""
        known, width = self._counts.shape
        situations = np.empty((known + len(moves), self._situations.shape[1]), np.int64, order="F")
        situations[:known], situations[known:, 0] = self._situations, roles
        for column, (place, demands) in enumerate(self._demands.items(), start=1):
            situations[known:, column] = numbers[place] << demands.actions.bit_count()
            if outside := demands.matters & ~self._actions:
                situations[known:, column] += places_in_row(moves & outside, demands.actions)
        _, first, found = np.unique(situations @ self._hashing, return_index=True, return_inverse=True)
        seen = found[known:] * width + places_in_row(moves, self._actions)
        counts = np.bincount(seen, minlength=len(first) * width).reshape(-1, width).astype(np.float64)
        counts[found[:known]] += self._counts
        self._situations, self._counts = situations[first], counts

    def add_derivatives(self, fit: Floats, gradient: Floats, curvature: Floats) -> None:
        """Add those of this group's log likelihood, at the fit."""
        mine, size = self._parameters, len(self._parameters)
        batch = max(1, _CHUNK // (size * len(self._own_taste)))
        for start in range(0, len(self._counts), batch):
            situations, counts = self._situations[start : start + batch], self._counts[start : start + batch]
            entries = zip(self._demands.values(), situations.T[1:, :, None], self._columns, strict=True)
            demands = [one.rows.take(first + columns) for one, first, columns in entries]
            features = np.dstack([self._tastes[situations[:, 0]], *demands[: self._norms]])
            scores = features @ fit[mine] + self._own_taste + sum(demands[self._norms :])
            chances = np.exp(scores - scores.max(axis=1, keepdims=True))
            chances /= chances.sum(axis=1, keepdims=True)
            centred = (features - chances[:, None] @ features).reshape(-1, size)
            expected = chances * counts.sum(axis=1, keepdims=True)
            gradient[mine] += counts.ravel() @ centred
            curvature[mine[:, None], mine] += centred.T @ (centred * expected.reshape(-1, 1))
