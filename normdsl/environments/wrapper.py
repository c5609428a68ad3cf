"""Someone else's PettingZoo `ParallelEnv`, with fines in its rewards, and verdicts, duties and a mask in its infos."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from numpy.typing import NDArray
from pettingzoo import ParallelEnv
from pettingzoo.utils.wrappers import BaseParallelWrapper

from normdsl.diagnostics import error
from normdsl.environments.judge import Move
from normdsl.environments.referee import Outcome, Referee, Rules
from normdsl.environments.translation import Translation

ByAgent = dict[Hashable, Any]


class NormsWrapper(BaseParallelWrapper):  # type: ignore[misc]
    """What `normdsl.with_norms` gives. Observations, spaces and all else are those of the wrapped `env`."""

    def __init__(self, env: Any, rules: Rules, translation: Translation, mask: bool) -> None:
        if not isinstance(env, ParallelEnv):
            advice = "use the environment's `parallel_env()`, or `pettingzoo.utils.aec_to_parallel`"
            raise error(
                f"norms go on a PettingZoo `ParallelEnv`, and not on a `{type(env).__name__}`", help=advice
            )
        super().__init__(env)
        self._rules, self._translation, self._masks = rules, translation, mask
        self._referee: Referee | None = None
        self._observations: ByAgent = {}
        self._states: ByAgent = {}

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        """Begin an episode, in which no agent has a past or a duty."""
        observations, infos = self.env.reset(seed=seed, options=options)
        if self._rules.social and not hasattr(self.env, "possible_agents"):
            norm = self._rules.social.norms[0]
            raise error(
                f"`{norm.name}` is about other agents, so the environment needs `possible_agents`", norm.span
            )
        everyone = self.env.possible_agents if self._rules.social else ()
        self._referee = Referee(self._rules, {agent: self._translation.role(agent) for agent in everyone})
        return observations, self._inform(self._referee, self.env.agents, observations, infos, {})

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        """Step the environment, judge the step by the states that the agents saw before it, and take the fines."""
        if self._referee is None:
            raise error("this environment has not been reset", help="call `reset` before `step`")
        if not isinstance(actions, Mapping):
            raise error(f"`step` takes a dict of actions by agent, and not a `{type(actions).__name__}`")
        if not (before := list(self.env.agents)):
            raise error("this episode is over", help="call `reset` to begin another")
        moves = {agent: self._move(agent, actions[agent]) for agent in before if agent in actions}
        observations, rewards, terminations, truncations, infos = self.env.step(actions)
        live = set(self.env.agents)
        gone = [agent for agent in before if agent not in live]
        ended = {agent for agent in gone if terminations.get(agent)}
        outcomes = self._referee.play(moves, ended, set(gone) - ended, is_over=not live)
        rewards = dict(rewards)
        for agent in before:
            if agent in outcomes and outcomes[agent].fine:
                rewards[agent] = rewards.get(agent, 0) - outcomes[agent].fine
        infos = self._inform(self._referee, [*self.env.agents, *gone], observations, infos, outcomes)
        return observations, rewards, terminations, truncations, infos

    def _move(self, agent: Hashable, action: object) -> Move:
        actions = self._translation.actions(agent, action, self._observations[agent])
        return Move(actions, self._translation.role(agent), self._states[agent])

    def _inform(
        self,
        referee: Referee,
        agents: list[Hashable],
        observations: ByAgent,
        infos: ByAgent,
        outcomes: Mapping[Hashable, Outcome],
    ) -> ByAgent:
        """Get ready for the next step, and give the infos with our entries for these agents."""
        live = self.env.agents
        referee.admit(live)
        self._observations = {agent: observations[agent] for agent in live}
        self._states = {agent: self._translation.states(agent, observations[agent]) for agent in live}
        masks = self._action_masks(referee, agents, observations, infos) if self._masks else {}
        infos = dict(infos)
        for agent in agents:
            own = infos.get(agent, {})
            if taken := [key for key in Outcome._fields if key in own]:
                advice = "rename that entry, and give all the norms to one `with_norms`"
                raise error(f"the environment's own info has `{taken[0]}` already", help=advice)
            infos[agent] = {**own, **outcomes.get(agent, Outcome([], 0.0, []))._asdict()}
            if agent in masks:
                infos[agent]["action_mask"] = masks[agent]
        return infos

    def _action_masks(
        self, referee: Referee, agents: list[Hashable], observations: ByAgent, infos: ByAgent
    ) -> dict[Hashable, NDArray[np.int8]]:
        masks = {
            agent: _own_mask(agent, space, observations.get(agent), infos.get(agent))
            for agent in agents
            if isinstance(space := self.action_space(agent), Discrete)
        }
        places = {agent: np.flatnonzero(masks[agent]) for agent in self.env.agents if agent in masks}
        asking = [agent for agent in places if places[agent].size]
        if not asking:
            return masks
        choices = {
            agent: [self._move(agent, int(self.action_space(agent).start + place)) for place in places[agent]]
            for agent in asking
        }
        for agent in self.env.agents if self._rules.social else ():
            if agent not in choices:
                role, states = self._translation.role(agent), self._states[agent]
                choices[agent] = [Move(names, role, states) for names in self._translation.any_actions(agent)]
        for agent, best in referee.best_moves(choices, asking).items():
            masks[agent][places[agent]] = best
        return masks


def _own_mask(agent: Hashable, space: Discrete[Any], *places: object) -> NDArray[np.int8]:
    """The actions that the environment leaves open. PettingZoo keeps a mask in the observation or in the info."""
    mask = np.ones(int(space.n), np.int8)
    for place in places:
        if isinstance(place, Mapping) and place.get("action_mask") is not None:
            own = np.asarray(place["action_mask"], dtype=bool)
            if own.shape != mask.shape:
                raise error(
                    f"the environment's `action_mask` for `{agent}` has the shape {own.shape},"
                    f" but there are {space.n} actions"
                )
            mask &= own
    return mask
