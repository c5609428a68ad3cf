"""From an environment's agents, actions and observations to the roles, actions and states of the norms."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from copy import copy
from itertools import combinations
from typing import Any, TypeAlias

from normdsl.diagnostics import error, listed, suggest
from normdsl.language import core
from normdsl.language.model import NormSet, fold

Names: TypeAlias = str | Iterable[str] | None
Actions: TypeAlias = Callable[[Any, Any, Any], Names] | Sequence[Names] | Mapping[Any, Names]
States: TypeAlias = Callable[[Any, Any], Mapping[str, object]]
Roles: TypeAlias = Callable[[Any], str | None] | Mapping[Any, str | None] | str

# An agent whose actions cannot be listed is taken to be able to do any set of those that others' verdicts read.
MAX_UNLISTED_ACTIONS = 10


class Translation:
    """The user's `actions`, `states` and `role`, checked against the norms.

    A name that is not declared is an error here, unlike in a log, since no norm would see it and no fine would fall.
    """

    def __init__(self, norms: NormSet, actions: Actions, states: States | None, role: Roles | None) -> None:
        vocabulary = norms.vocabulary
        self._spellings = {
            "action": {fold(name): name for name in vocabulary.actions},
            "role": {fold(name): name for name in vocabulary.roles},
        }
        if role is None and len(vocabulary.roles) == 1:
            (role,) = vocabulary.roles
        for norm in norms:
            if role is None and not norm.kinds.isdisjoint((core.Role, core.Agents)):
                raise error(f"`{norm.name}` reads roles", norm.span, "give `role=`, a function of the agent")
            if states is None and core.State in norm.kinds:
                advice = "give `states=`, a function of the agent and its observation"
                raise error(f"`{norm.name}` reads states", norm.span, advice)
        if isinstance(actions, str) or not (callable(actions) or isinstance(actions, Sequence | Mapping)):
            raise error(
                "`actions` is a list, a dict, or a function of the agent, its action and its observation"
            )
        if states is not None and not callable(states):
            advice = 'as in `lambda agent, observation: {"stock": observation[0]}`'
            raise error("`states` is a function of the agent and its observation", help=advice)
        self._actions, self._states, self._role = actions, states, role
        self._table: dict[Any, frozenset[str]] = {}
        if not callable(actions):
            entries = actions.items() if isinstance(actions, Mapping) else enumerate(actions)
            self._table = {action: self._names(names) for action, names in entries}
        bodies = (node.body for norm in norms for node in norm.nodes if isinstance(node, core.Agents))
        self._public = sorted(node.name for node in core.walk(*bodies) if isinstance(node, core.Action))

    def actions(self, agent: Hashable, action: Any, observation: object) -> frozenset[str]:
        if callable(self._actions):
            return self._names(self._actions(agent, action, observation))
        key = action.item() if getattr(action, "shape", None) in ((), (1,)) else action
        if not isinstance(key, Hashable) or key not in self._table:
            advice = "give None for an action that no norm reads, or make `actions` a function"
            raise error(f"`actions` has no entry for the action `{action}` of `{agent}`", help=advice)
        return self._table[key]

    def any_actions(self, agent: Hashable) -> list[frozenset[str]]:
        """All that an agent might be seen to do, if its action space cannot be listed."""
        if len(self._public) > MAX_UNLISTED_ACTIONS:
            message = (
                f"the action space of `{agent}` is not Discrete, and the norms read more than"
                f" {MAX_UNLISTED_ACTIONS} actions of other agents"
            )
            raise error(message, help="give `mask=False`")
        sizes = range(len(self._public) + 1)
        return [frozenset(names) for size in sizes for names in combinations(self._public, size)]

    def states(self, agent: Hashable, observation: object) -> Mapping[str, object] | None:
        if self._states is None:
            return None
        states = self._states(agent, observation)
        if not isinstance(states, Mapping):
            raise error(
                f"`states` gave `{states!r}` for `{agent}`", help='return a dict, as in `{"stock": 4}`'
            )
        # A value may be a view of an array that the environment's step will change.
        return {name: copy(value) for name, value in states.items()}

    def role(self, agent: Hashable) -> str | None:
        given = self._role
        if isinstance(given, Mapping) and agent not in given:
            raise error(
                f"`role` has no entry for `{agent}`", help="give None for an agent with no known role"
            )
        name = given[agent] if isinstance(given, Mapping) else given(agent) if callable(given) else given
        return None if name is None else self._declared("role", name)

    def _names(self, names: Names) -> frozenset[str]:
        several = (
            ()
            if names is None
            else names
            if isinstance(names, Iterable) and not isinstance(names, str)
            else (names,)
        )
        return frozenset(self._declared("action", name) for name in several)

    def _declared(self, noun: str, name: object) -> str:
        spellings = self._spellings[noun]
        if not isinstance(name, str) or fold(name) not in spellings:
            declared = list(spellings.values())
            choices = f"the {noun}s are {listed(declared)}" if declared else "the norms declare none"
            raise error(f"there is no {noun} `{name}`", help=suggest(str(name), declared, choices))
        return spellings[fold(name)]
