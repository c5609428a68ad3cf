"""The learners of a run as a group: their first beliefs, those who are committed, and who gives way to a newcomer."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from normdsl.diagnostics import error
from normdsl.game.interpreter import Floats, Ints
from normdsl.induction.briefing import Flags
from normdsl.induction.built_in import BuiltInLearner
from normdsl.induction.game import Game
from normdsl.induction.learner import Learner, Observations
from normdsl.induction.society_keys import SURE_TO_SANCTION, Shares

CONVICTION = 120
"""In steps, if every breach is punished. The rarer that is, the less a test tells, and the longer the wait."""


class Learners:
    """Stands between the run and a `Learner`, whose answers it checks if it is a user's.

    Arrays are by learner and candidate. One who is committed to a norm is sure of it, follows it at its declared
    stake and never tests it, whatever the `Learner` says. `turnover` has each step after which some gave way, and who.
    """

    def __init__(self, game: Game, learner: Learner, random: np.random.Generator) -> None:
        config = game.config
        self._game, self._learner = game, learner
        (self._random,) = random.spawn(1)
        self._committed = self._some(config.committed)
        self.turnover: list[tuple[int, Ints]] = []
        learner.game, learner.random = game.briefing(), random
        learner.belief = np.where(self._some(config.believers), 1.0, config.first_belief)
        learner.fines = np.tile(learner.game.stakes, (game.learners, 1))
        learner.probes = np.zeros(learner.belief.shape, np.bool_)
        learner.start()
        self._sure_for = np.where(self.belief > SURE_TO_SANCTION, np.inf, 0)

    def _some(self, shares: Mapping[str, Shares]) -> Flags:
        """For each norm, as near to its share of the learners as can be, drawn at random."""
        game = self._game
        chosen = np.zeros((game.learners, game.candidates), np.bool_)
        roles = np.array(game.roles)[game.role_of[: game.learners]]
        for place, norm in enumerate(game.config.candidates):
            given = shares.get(norm.name, {})
            for role, share in given.items() if isinstance(given, dict) else [(None, given)]:
                members = (
                    np.arange(game.learners)
                    if role is None
                    else np.flatnonzero(np.isin(roles, game.below[role]))
                )
                chosen[self._random.permutation(members)[: int(share * len(members) + 0.5)], place] = True
        return chosen

    def enter(self, game: Game, step: int) -> None:
        learner, changed = self._learner, game.stakes != self._game.stakes
        self._game, learner.game = game, game.briefing()
        learner.fines = np.where(changed[: game.candidates], learner.game.stakes, learner.fines)
        if isinstance(learner, BuiltInLearner):
            learner.enter(game, step)

    @property
    def belief(self) -> Floats:
        return np.where(self._committed, 1.0, self._checked("`belief`", self._learner.belief))

    @property
    def fines(self) -> Floats:
        fines = self._checked("`fines`", self._learner.fines, most=1e9)
        return np.where(self._committed, self._learner.game.stakes, fines)

    @property
    def probes(self) -> Flags:
        probes, config = self._checked("`probes`", self._learner.probes), self._game.config
        if (
            config.sanctions
            and config.sanctions.seen
            and config.probing
            and isinstance(self._learner, BuiltInLearner)
        ):
            probes = probes | (self._sure_for > 0) & ~self.convinced
        return np.asarray(probes > self._committed)

    @property
    def convinced(self) -> Flags:
        """Whether it has been sure for long enough to sanction. Until then, it tests the norm at every draw.

        Among many learners, one is soon sure of a false norm by accident, and its sanctions would make that true.
        """
        return self._sure_for > CONVICTION

    @property
    def unexplained(self) -> float:
        """The highest mean, over one role's learners, of the belief in a fine for something that is no candidate."""
        learner, roles = self._learner, self._game.learner_roles
        if not isinstance(learner, BuiltInLearner):
            return np.nan
        return float((roles @ learner.unexplained / np.maximum(roles.sum(axis=1), 1)).max())

    def fines_with(self, sanctions: Floats) -> Floats:
        """`fines`, where the committed, who do not learn, add the sanctions that a breach would bring on average."""
        return np.asarray(self.fines + self._committed * sanctions)

    def sample(self) -> Flags:
        return np.asarray((self._checked("`sample`", self._learner.sample()) != 0) | self._committed)

    def learn(self, batch: Observations, probes: Flags) -> Floats:
        """The beliefs after each of the batch's last few steps. `probes` are those that are still to be made."""
        self._learner.probes = probes.copy()
        path = self._learner.learn(batch)
        if self._game.config.is_society:
            self._sure_for[batch.sanctions.any(axis=0)] = (
                np.inf
            )  # A sanction names its norm, so it is no accident.
            rate = self._learner.rate if isinstance(self._learner, BuiltInLearner) else 1
            self._sure_for = np.where(
                self.belief > SURE_TO_SANCTION, self._sure_for + len(batch.loss) * rate, 0
            )
        if path is None:
            return self.belief[None]
        path = self._checked("`learn`", path, steps=len(batch.loss))
        return np.maximum(path, self._committed) if self._game.config.committed else path

    def turn_over(self, start: int, end: int) -> Ints:
        """Replace those whose time ran out between two steps, and give their places."""
        lifetime = self._game.config.lifetime
        leaving = np.flatnonzero(
            self._random.random(self._game.learners) * (lifetime or np.inf) < end - start
        )
        if len(leaving):
            self._learner.forget(leaving)
            self._sure_for[leaving] = np.where(self._committed[leaving], np.inf, 0)
            self.turnover.append((end, leaving))
        return leaving

    def _checked(self, source: str, answer: object, *, steps: int = 0, most: float = 1) -> NDArray[Any]:
        """What a learner gave, if it is numbers from 0 to `most`, by learner and candidate, or first by step."""
        array, name = np.asarray(answer), self._game.config.learner
        if isinstance(self._learner, BuiltInLearner):
            return array
        shape = (*([steps] if steps else []), *self._committed.shape)
        if array.shape != shape or array.dtype.kind not in "biuf":
            advice = f"it must be numbers or bools by {'step, ' * bool(steps)}learner and candidate: the shape {shape}"
            raise error(
                f"{source} of the learner `{name}` gave {array.dtype} of shape {array.shape}", help=advice
            )
        if not ((array >= 0) & (array <= most)).all():
            raise error(f"{source} of the learner `{name}` gave a value that is not from 0 to {most:,.0f}")
        return array
