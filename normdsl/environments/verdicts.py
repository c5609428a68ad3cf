"""The verdicts of a world's agents, step by step."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from normdsl.environments.game import Game
from normdsl.environments.probe import Probe
from normdsl.evaluate.monitor import Settled
from normdsl.game.gates import Gate
from normdsl.game.interpreter import Floats, Ints
from normdsl.game.population import Moves
from normdsl.language.model import Verdict

# The others may yet give way to one of these, until the occasion's windows are over.
_FINAL = (Verdict.SATISFIED, Verdict.VIOLATED, Verdict.REPAIRED)


class _Row(NamedTuple):
    norm: int
    age: int
    verdict: Verdict


class Given(NamedTuple):
    """What an episode remembers so as to give each verdict once."""

    flags: NDArray[np.bool_]
    """[row, agent], at the last step. One more row at the end is always false."""
    elapsed: Ints
    """[step modulo its length, periodic duty, agent]: how many steps before that one its period began."""


class Verdicts:
    """Reads verdicts from the circuit whose flags the fines are counted from, so that the two fall at the same step."""

    def __init__(self, game: Game) -> None:
        self._game, model = game, game.model
        flags: dict[_Row, Gate] = {
            _Row(norm, age, verdict): flag
            for norm, judgement in enumerate(model.judgements)
            for age in reversed(range(min(len(judgement.by_age), model.setting.timetable.steps)))
            for verdict, flag in judgement.by_age[age].items()
            if flag is not model.circuit.false
        }
        self._rows = list(flags)
        places = {row: place for place, row in enumerate(flags) if row.verdict in _FINAL}
        self._younger = np.array([places.get(row._replace(age=row.age - 1), -1) for row in flags], np.int64)
        self._is_final = np.array(
            [row in places or row.age + 1 == len(model.judgements[row.norm].by_age) for row in flags],
            np.bool_,
        )[:, None]
        self._periodic = [place for place, norm in enumerate(model.norms) if norm.every]
        self._probe = Probe(
            game, [*flags.values(), *(model.judgements[norm].elapsed for norm in self._periodic)]
        )

    def none_given(self) -> Given:
        agents, judgements = len(self._game.agents), self._game.model.judgements
        ages = max((len(judgements[norm].by_age) for norm in self._periodic), default=1)
        return Given(
            np.zeros((len(self._rows) + 1, agents), np.bool_),
            np.zeros((ages, len(self._periodic), agents), np.int64),
        )

    def settle(self, given: Given, registers: Floats, step: int, moves: Moves) -> list[list[Settled]]:
        """By agent, the verdicts that these moves settle. The last step settles all that are left."""
        game, values = self._game, self._probe(registers, step, moves)
        flags = values[: len(self._rows)] != 0
        given.elapsed[step % len(given.elapsed)] = values[len(self._rows) :]
        new = flags & ~given.flags[self._younger]
        given.flags[:-1] = flags
        if step + 1 < game.model.setting.timetable.steps:
            new &= self._is_final
        found: list[list[Settled]] = [[] for _ in game.agents]
        for row in new.any(axis=1).nonzero()[0].tolist():
            (norm, age, verdict), agents = self._rows[row], new[row].nonzero()[0].tolist()
            name, times = game.model.norms[norm].name, [game.time(step - age)] * len(agents)
            if norm in self._periodic:
                elapsed = given.elapsed[(step - age) % len(given.elapsed), self._periodic.index(norm), agents]
                times = [game.time(step - age - back) for back in elapsed.tolist()]
            for agent, time in zip(agents, times, strict=True):
                found[agent].append(Settled(name, game.agents[agent], time, verdict))
        return found
