"""Agents who act by a user's own rule, in place of planning."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from normdsl.diagnostics import listed, suggest
from normdsl.induction.briefing import Briefing, Flags, Floats

if TYPE_CHECKING:
    from normdsl.game.population import Population
    from normdsl.induction.links import Links


class Policy:
    """A rule for acting. Subclass it, and hand the class to `normdsl.run(scenario, using={"greedy": Greedy})`.

    One object stands for all the agents that the scenario gives it, as in `policies = {greedy: 10}`, and answers for
    them with arrays.

        class Greedy(normdsl.Policy):
            def act(self, view):
                return {"Fish": view.states["stock"] > 5, "Restock": self.random.random(self.size) < 0.1}

    The run sets these attributes before it calls `start`:

    Attributes:
        game: What everyone knows of the game: a `Briefing`.
        random: The NumPy generator to draw from, so that a seed repeats the run.
        agents: Its agents' places among all the agents, as a slice. `size` is how many they are.
    """

    game: Briefing
    random: np.random.Generator
    agents: slice
    size: int

    def start(self) -> None:
        """Called once, before the first step."""

    def act(self, view: View) -> Mapping[str, ArrayLike]:
        """For each action, whether it is taken: one bool for all its agents, or an array with one for each.

        An action that is left out is not taken, and nor is one that the world has closed.
        """
        raise NotImplementedError(f"`{type(self).__name__}` needs a method `act(self, view)`")


class View:
    """What a policy's agents see before they move. It is good for this step only, but its arrays may be kept.

    Attributes:
        step: The number of this step, from 1.
        states: Each state's name, with its value for each of the policy's agents.
        open: Each action's name, with whether it is open to each of them.
        last: Each action's name, with whether it was taken at the previous step by each of *all* the game's agents.
            Index that with `policy.agents` for the policy's own.
        seen: Each action's name, with how many of each agent's neighbours took it at the previous step. `neighbours`
            is how many it had then, so both are 0 at step 1. A link counts by its weight, if the network has weights.
        reward, fine: What each of its agents got at the previous step, after fines, and those fines. They begin at 0.
    """

    def __init__(self, population: Population, agents: slice, links: Links) -> None:
        self._population, self._agents, self.links = population, agents, links
        model = population.model
        self._states = {state.name: state for state in model.states}
        self._actions = {name: place for place, name in enumerate(model.setting.actions)}
        self.states: Mapping[str, NDArray[Any]] = _Arrays("state", self._states, self._state)
        self.open: Mapping[str, Flags] = _Arrays("action", self._actions, self._is_open)
        self.last: Mapping[str, Flags] = _Arrays("action", self._actions, self._was_taken)
        self.seen: Mapping[str, Floats] = _Arrays("action", self._actions, self._seen)

    @property
    def step(self) -> int:
        return self._population.step + 1

    @property
    def reward(self) -> Floats:
        return np.asarray(self._previous(self._population.record.pay)[self._agents] - self.fine)

    @property
    def fine(self) -> Floats:
        return self._previous(self._population.record.fines)[self._agents].copy()

    def _previous(self, by_step: NDArray[Any]) -> NDArray[Any]:
        step = self._population.step
        return by_step[step - 1] if step else np.zeros_like(by_step[0])  # type: ignore[no-any-return]

    def _state(self, name: str) -> NDArray[Any]:
        state = self._states[name]
        return self._population.model.decoded(state, self._population.read(state.gate)[self._agents])

    def _is_open(self, name: str) -> Flags:
        flags: Flags = (
            self._population.read(self._population.model.permitted[self._actions[name]])[self._agents] != 0
        )
        return flags

    @property
    def neighbours(self) -> Floats:
        return self._among_neighbours(np.full(self._population.model.setting.agents, float(self.step > 1)))

    def _seen(self, name: str) -> Floats:
        return self._among_neighbours(self._was_taken(name).astype(np.float64))

    def _among_neighbours(self, values: Floats) -> Floats:
        return self.links.sums(values[None, :, None])[0, self._agents, 0]

    def _was_taken(self, name: str) -> Flags:
        return np.asarray(self._previous(self._population.record.moves) & 1 << self._actions[name], np.bool_)


class _Arrays(Mapping[str, Any]):
    """Makes an array only when it is asked for."""

    def __init__(self, kind: str, names: Collection[str], make: Callable[[str], NDArray[Any]]) -> None:
        self._kind, self._names, self._make = kind, names, make

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self._names:
            raise KeyError(f"the game has no {self._kind} `{name}`; {advice_on(name, self._names)}")
        return self._make(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def advice_on(name: object, known: Collection[str]) -> str | None:
    return suggest(str(name), known, f"choose from {listed(known)}" if known else "it has none")
