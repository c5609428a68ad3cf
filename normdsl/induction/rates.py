"""What a learner's own fines say: for each norm, a belief over how often its breach is punished.

A rate of 0 is "no such norm". At each step a norm may change, and its rate is then drawn again from the prior, so no
belief is ever beyond recall. That is a hidden Markov model for each norm. They are coupled, because a learner sees
only the sum of its fines, and are followed by assumed-density filtering: the posterior is kept as a product over
norms, and each step's exact likelihood updates every norm that was broken, given the beliefs in the others. So a fine
that a believed norm accounts for is no evidence for the rest (explaining away).

One more norm, *something else*, is broken at every step and has a stake of any size. It takes up the fines that no
candidate accounts for, which would otherwise be put down to whichever candidates happened to be broken.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from normdsl.game.interpreter import Floats, Ints
from normdsl.induction.learner import Observations
from normdsl.jit import njit

RATES = np.array([0, 0.025, 0.05, 0.1, 0.2, 0.35, 0.55, 0.8, 0.995])
RATE_PRIOR = np.array([0, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.1, 0.6])
"""Given that there is a norm."""
CHANGE = 1e-4
"""The chance that a norm changes at one step."""
_FADING = np.array([1, 100, 20, 3, 1, 1, 1, 1, 1])
"""By rate, how many times likelier that is. Norms that are always broken together could otherwise share one norm's
fines for good, each with a very low rate, because a product over norms cannot hold that just one of them exists."""
SOMETHING_ELSE = 1e-3
"""The prior belief in it."""

_FLOOR = 1e-9
"""The least likelihood of anything."""
_FAINT = 1e-7
"""A fine that is less likely than this is left out of the others' explanations."""
_ANY_SIZE = 0.5
"""The likelihood that something else has the very size that is missing. It is under 1, so that a candidate whose stake
fits is preferred, and rises to 1 as something else comes to be believed."""
_MOST_TOTALS = 64
_SIZE_STEP = 0.3
_SDS = 7.0


class _State(NamedTuple):
    """Each is by learner and norm. `chances` has something else as its last norm, and a last axis for the rates."""

    chances: Floats
    belief: Floats
    rate: Floats
    size: Floats
    tried: Floats
    idle: Floats


class Rates:
    """All the learners' beliefs. Each of these is by learner and candidate, and changes in place:

    - `belief`: the chance that the rate is above 0. `rate`: its mean, if it is.
    - `size`: what a punishment has lately come to, which is the stake until sanctions show otherwise.
    - `tried`: at how many steps it broke the norm, and `idle`: for how many it has not.

    `unexplained` is each learner's belief in something else.
    """

    def __init__(self, belief: Floats, prior: float, stakes: Floats) -> None:
        learners, norms = belief.shape
        self._stakes, self._prior = stakes, _chances(np.append(np.full(norms, prior), SOMETHING_ELSE))
        self._state = _State(np.empty((learners, *self._prior.shape)), *np.zeros((5, learners, norms + 1)))
        _, self.belief, self.rate, self.size, self.tried, self.idle = (part[:, :-1] for part in self._state)
        self.unexplained = self._state.belief[:, -1]
        self.forget(np.arange(learners))
        self._state.chances[:, :-1], self.belief[:] = _chances(belief), belief

    def forget(self, learners: Ints) -> None:
        state = self._state
        state.chances[learners], state.belief[learners] = self._prior, 1 - self._prior[:, 0]
        state.rate[learners], state.tried[learners], state.idle[learners] = RATE_PRIOR @ RATES, 0, 0
        self.size[learners] = self._stakes

    def restake(self, stakes: Floats) -> None:
        """The declared stakes have changed, which everyone knows."""
        changed = stakes != self._stakes
        self.size[:, changed], self._stakes = stakes[changed], stakes

    def add(self, batch: Observations, tip: float) -> None:
        noise = max(abs(tip) / 2, self._stakes.max() / 1000, 1e-9)
        _filter(self._state, self._prior, self._stakes, noise, batch.breaches, batch.loss, batch.sanctions)


def _chances(belief: Floats) -> Floats:
    chances: Floats = belief[..., None] * RATE_PRIOR
    chances[..., 0] = 1 - belief
    return chances


@njit(cache=True, error_model="numpy")
def _filter(
    state: _State,
    prior: Floats,
    stakes: Floats,
    noise: float,
    breaches: Floats,
    loss: Floats,
    sanctions: Floats,
) -> None:
    steps, learners, norms = breaches.shape
    broken, amounts, fined = np.empty(norms, np.int64), np.empty(norms), np.empty(norms)
    everyone, rest = np.empty((2, _MOST_TOTALS)), np.empty((2, _MOST_TOTALS))
    change = 1 - (1 - CHANGE * _FADING) ** steps
    for learner in range(learners):
        chances = state.chances[learner]
        for norm in range(norms + 1):
            state.idle[learner, norm] += steps
            for level in range(1, len(RATES)):
                moved = change[level] * (prior[norm, level] - chances[norm, level])
                chances[norm, level] += moved
                chances[norm, 0] = max(0.0, chances[norm, 0] - moved)
        for step in range(steps):
            count, lost, other = 0, loss[step, learner], _mean_rate(chances[norms])
            size_fits = 1 - (1 - _ANY_SIZE) * chances[norms, 0]
            for norm in range(norms):
                if breaches[step, learner, norm]:
                    broken[count], amounts[count] = norm, stakes[norm] * breaches[step, learner, norm]
                    # A sanction says nothing of whether the world fined the breach too.
                    fined[count] = 0.5 if sanctions[step, learner, norm] else _mean_rate(chances[norm])
                    count += 1
            totals = _totals(amounts[:count], fined, -1, lost + _SDS * noise, everyone)
            exact, short = _fit(everyone, totals, lost, noise, size_fits)
            for place in range(count):
                others, kept, without = everyone, totals, (1 - other) * exact + other * short
                if fined[place] > _FAINT and amounts[place] <= lost + _SDS * noise:
                    others, kept = rest, _totals(amounts[:count], fined, place, lost + _SDS * noise, rest)
                    fits, falls_short = _fit(others, kept, lost, noise, size_fits)
                    without = (1 - other) * fits + other * falls_short
                fits, falls_short = _fit(others, kept, lost - amounts[place], noise, size_fits)
                with_fine, norm = (1 - other) * fits + other * falls_short, broken[place]
                total = without + with_fine + _FLOOR
                sanction, size = sanctions[step, learner, norm], state.size[learner, norm]
                if sanction:
                    _update(chances[norm], _FLOOR, 1.0)
                    size = (sanction + amounts[place] * with_fine / total) / breaches[step, learner, norm]
                else:
                    _update(chances[norm], without + _FLOOR, with_fine + _FLOOR)
                    size = stakes[norm] if with_fine > without + _FLOOR else size
                state.size[learner, norm] += _SIZE_STEP * (size - state.size[learner, norm])
                state.tried[learner, norm] += 1
                state.idle[learner, norm] = steps - 1 - step
            _update(chances[norms], exact + _FLOOR, short + _FLOOR)
        for norm in range(norms + 1):
            belief = 0.0
            for level in range(1, len(RATES)):
                belief += chances[norm, level]
            state.belief[learner, norm] = belief if belief < 1 else 1.0
            state.rate[learner, norm] = _mean_rate(chances[norm]) / belief if belief else 0.0


@njit(error_model="numpy", _nrt=False)
def _mean_rate(chances: Floats) -> float:
    mean = 0.0
    for level in range(1, len(RATES)):
        mean += chances[level] * RATES[level]
    return mean


@njit(error_model="numpy", _nrt=False)
def _update(chances: Floats, unpunished: float, punished: float) -> None:
    """Bayes' rule, from the likelihood of what happened if the breach went unpunished and if it did not."""
    total = 0.0
    for level in range(len(RATES)):
        chances[level] *= unpunished + RATES[level] * (punished - unpunished)
        total += chances[level]
    scale = 1 / total
    for level in range(len(RATES)):
        chances[level] *= scale


@njit(error_model="numpy", _nrt=False)
def _totals(amounts: Floats, fined: Floats, left_out: int, most: float, out: Floats) -> int:
    """The distribution of the sum of the fines, as rows of totals and chances in `out`. Gives their number.

    A total above `most` is dropped. A fine that is too large by itself scales all the chances alike, and is skipped.
    """
    totals, chances, count = out[0], out[1], 1
    totals[0], chances[0] = 0.0, 1.0
    for place in range(len(amounts)):
        if place == left_out or fined[place] <= _FAINT or amounts[place] > most or not amounts[place]:
            continue
        # The totals are kept in order, so going down meets each before anything is added to it.
        for old in range(count - 1, -1, -1):
            total, chance = totals[old] + amounts[place], chances[old] * fined[place]
            chances[old] -= chance
            if total > most:
                continue
            new = old + 1
            while new < count and totals[new] < total * (1 - 1e-9):
                new += 1
            if new < count and (totals[new] <= total * (1 + 1e-9) or count == _MOST_TOTALS):
                chances[new] += chance
            elif count < _MOST_TOTALS:
                for later in range(count, new, -1):
                    totals[later], chances[later] = totals[later - 1], chances[later - 1]
                totals[new], chances[new] = total, chance
                count += 1
    return count


@njit(error_model="numpy", _nrt=False)
def _fit(
    distribution: Floats, count: int, lost: float, noise: float, size_fits: float
) -> tuple[float, float]:
    """The likelihood that the fines came to the loss, but for the noise, and that something else made up the rest."""
    exact = short = 0.0
    for place in range(count):
        gap = (lost - distribution[0, place]) / noise
        if gap >= _SDS:
            short += distribution[1, place]
        elif gap > -_SDS:
            near = np.exp(-gap * gap / 2) if gap else 1.0
            exact += distribution[1, place] * near
            short += distribution[1, place] * (1 - near) * (gap > 2)
    return exact, short * size_fits
