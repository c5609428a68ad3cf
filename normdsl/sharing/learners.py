"""How agents turn the messages that they hear into a perception of the norm (SINP).

Both learners fit a Gaussian mixture by expectation-maximisation (EM). `Published` keeps every message and runs
warm-started batch EM after each, so its memory and its time per message grow with the run. `Stepwise` is online
(stepwise) EM: the nth message moves the sufficient statistics by a step of 1 / (n + 5), in fixed memory.
To follow a norm that moves it can forget: the step then stops shrinking, and old messages fade exponentially.

One object holds all the agents. `perceptions[agent]` is a mixture as in `mixtures`, and `heard[agent]` counts
its messages. An agent's result does not depend on how its messages are split among calls of `hear`.
"""

import math
from typing import Protocol

import numpy as np

from normdsl.jit import njit
from normdsl.sharing.histograms import add, fade, refit
from normdsl.sharing.mixtures import (
    CENTRE,
    COUNT,
    LEAST_WEIGHT,
    MEAN,
    SD,
    WEIGHT,
    Floats,
    Ints,
    em,
    responsibilities,
)

NO_FORGETTING = 2**62

_PRIOR_MESSAGES = 5
_FIRST_REFIT = 10
_PUBLISHED_TOLERANCE = 0.01


class MixtureLearner(Protocol):
    perceptions: Floats
    heard: Ints

    def hear(self, inbox: Floats, counts: Ints) -> None:
        """Each agent takes in the first counts[agent] messages of its row, one at a time."""


class Stepwise:
    """Stepwise EM on each message, and now and then a fresh fit to a histogram of all that was heard.

    The fresh fit is what frees an agent from a wrong prior, which EM alone keeps as a local optimum. A message's
    weight falls by a factor of e in every `memory` later ones.
    """

    def __init__(
        self, priors: Floats, edges: Floats, tied: bool, least_sd: float, memory: int = NO_FORGETTING
    ) -> None:
        self.perceptions = priors.copy()
        self.heard = np.zeros(len(priors), np.int64)
        self._due = np.full(len(priors), max(_FIRST_REFIT, 2 * priors.shape[2]), np.int64)
        self._histograms = np.zeros((len(priors), len(edges) + 1, 3))
        self._edges, self._tied, self._least_sd, self._memory = edges, tied, least_sd, memory

    def hear(self, inbox: Floats, counts: Ints) -> None:
        _hear_stepwise(
            inbox,
            counts,
            self.perceptions,
            self.heard,
            self._due,
            self._histograms,
            self._edges,
            self._tied,
            self._least_sd,
            self._memory,
        )


class Published:
    """Eq. 4 to 9: after each message, EM on all messages so far, from the last estimate."""

    def __init__(self, priors: Floats, warm_up: int, tied: bool, least_sd: float) -> None:
        self.perceptions = priors.copy()
        self.heard = np.zeros(len(priors), np.int64)
        self._messages = np.zeros((len(priors), 0))
        self._warm_up, self._tied, self._least_sd = warm_up, tied, least_sd

    def hear(self, inbox: Floats, counts: Ints) -> None:
        needed = int((self.heard + counts).max())
        if needed > self._messages.shape[1]:
            self._messages = np.pad(self._messages, [(0, 0), (0, needed)])
        _hear_published(
            inbox,
            counts,
            self.perceptions,
            self.heard,
            self._messages,
            self._warm_up,
            self._tied,
            self._least_sd,
        )


@njit(cache=True, error_model="numpy", inline="always")
def _stepwise_update(
    mixture: Floats, x: float, rate: float, tied: bool, least_sd: float, shares: Floats
) -> None:
    """Move the sufficient statistics, held as weights, means and sds, a step of size `rate` towards x."""
    responsibilities(x, mixture, shares)
    pooled = 0.0
    for k in range(len(shares)):
        kept, added = (1 - rate) * mixture[WEIGHT, k], rate * shares[k]
        weight = max(kept + added, LEAST_WEIGHT)
        gap = x - mixture[MEAN, k]
        mixture[WEIGHT, k] = weight
        mixture[MEAN, k] += gap * added / weight
        scatter = kept * mixture[SD, k] * mixture[SD, k] + added * gap * (x - mixture[MEAN, k])
        pooled += scatter
        if not tied:
            mixture[SD, k] = max(math.sqrt(scatter / weight), least_sd)
    if tied:
        for k in range(len(shares)):
            mixture[SD, k] = max(math.sqrt(pooled), least_sd)


@njit(cache=True, error_model="numpy")
def _hear_stepwise(
    inbox: Floats,
    counts: Ints,
    perceptions: Floats,
    heard: Ints,
    due: Ints,
    histograms: Floats,
    edges: Floats,
    tied: bool,
    least_sd: float,
    memory: int,
) -> None:
    shares = np.empty(perceptions.shape[2])
    for agent in range(len(counts)):
        mixture, histogram = perceptions[agent], histograms[agent]
        for i in range(counts[agent]):
            heard[agent] += 1
            add(histogram, edges, inbox[agent, i], 1.0)
            rate = 1 / min(heard[agent] + _PRIOR_MESSAGES, memory)
            _stepwise_update(mixture, inbox[agent, i], rate, tied, least_sd, shares)
            if heard[agent] == due[agent]:
                held = min(heard[agent], memory)
                due[agent] += held // 2
                # Moves below the sampling error are not worth another pass.
                refit(histogram, mixture, tied, least_sd, 1 / math.sqrt(held))
                if due[agent] > memory:
                    fade(histogram, math.exp(-(held // 2) / memory))


@njit(cache=True)
def _hear_published(
    inbox: Floats,
    counts: Ints,
    perceptions: Floats,
    heard: Ints,
    messages: Floats,
    warm_up: int,
    tied: bool,
    least_sd: float,
) -> None:
    cells = np.zeros((messages.shape[1], 3))
    cells[:, COUNT] = 1.0
    for agent in range(len(counts)):
        for i in range(heard[agent]):
            cells[i, CENTRE] = messages[agent, i]
        for i in range(counts[agent]):
            cells[heard[agent], CENTRE] = messages[agent, heard[agent]] = inbox[agent, i]
            heard[agent] += 1
            if heard[agent] >= warm_up:
                em(cells[: heard[agent]], perceptions[agent], tied, least_sd, _PUBLISHED_TOLERANCE)
