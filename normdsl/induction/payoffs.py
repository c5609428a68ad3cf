"""What steps bring besides the world's own payoffs: costs, tips, fines that may not come, and sanctions."""

from __future__ import annotations

import numpy as np

from normdsl.game.population import Record
from normdsl.induction.briefing import Flags
from normdsl.induction.game import Game
from normdsl.induction.links import Links
from normdsl.induction.play import Batch
from normdsl.induction.sanctions import draw_sanctions


class Payoffs:
    """Settles one batch. `holds[agent, norm]` has the norms that each agent would sanction.

    As it goes, it fills in what the learners will be told: their `loss` and their `sanctions`.
    """

    def __init__(
        self,
        game: Game,
        record: Record,
        batch: Batch,
        links: Links,
        holds: Flags,
        random: np.random.Generator,
    ) -> None:
        self._game, self._record, self._batch = game, record, batch
        self._links, self._holds, self._random = links, holds, random
        self.loss = np.zeros((len(batch.losses), game.learners))
        self.sanctions = np.zeros((*self.loss.shape, game.candidates))
        self.sanctions_given = 0.0

    def settle(self, start: int, stop: int) -> None:
        """Complete the record of some of the batch's steps, which have been played."""
        game, record, config = self._game, self._record, self._game.config
        steps, breaches = (
            slice(self._batch.start + start, self._batch.start + stop),
            self._batch.losses[start:stop],
        )
        for norm in game.sometimes_fined:
            caught = self._random.random(breaches.shape[:2]) < game.detection[norm]
            record.fines[steps] += game.stakes[norm] * breaches[:, :, norm] * caught
        if game.learners:
            self.loss[start:stop] = record.fines[steps, : game.learners]
        if game.has_costs:
            record.pay[steps] -= game.cost.take(record.moves[steps])
        if config.tip:
            chances = game.tip_chance.take(record.moves[steps])
            tips = config.tip * (self._batch.uniforms[start:stop, :, 0] < chances)
            record.pay[steps] += tips
            self.loss[start:stop] -= (tips - config.tip * chances)[:, : game.learners]
        if config.sanctions and self._holds.any():
            links = self._links.part(start, stop)
            received, given = draw_sanctions(
                breaches, self._holds, links, config.sanctions.seen, self._random
            )
            record.fines[steps] += config.sanctions.fine * received.sum(axis=2)
            record.pay[steps] -= config.sanctions.cost * given
            to_learners = received[:, : game.learners, : game.candidates]
            np.multiply(config.sanctions.fine, to_learners, out=self.sanctions[start:stop])
            self.sanctions_given += float(given.sum())
