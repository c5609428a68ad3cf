"""A world in plain English."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from itertools import count

from normdsl.diagnostics import Span
from normdsl.language import core
from normdsl.language.core import Node
from normdsl.language.model import Vocabulary
from normdsl.language.world import Payoff, Permission, World, WorldState
from normdsl.semantics import words
from normdsl.semantics.speaker import Speaker


def world_english(world: World, vocabulary: Vocabulary) -> list[str]:
    """A sentence of plain text for each line of a world, in the order in which they are written."""
    return list(sentences(world, vocabulary).values())


def sentences(world: World, vocabulary: Vocabulary) -> dict[Span, str]:
    """The same, by the span of each line."""
    # A draw that is mentioned twice would read as two, so it is given a number. A first telling finds those.
    first = _Narrator(world, vocabulary, ())
    _told(world, first)
    repeated = tuple(draw for draw, mentions in Counter(first.draws).items() if mentions > 1)
    return _told(world, _Narrator(world, vocabulary, repeated))


def _told(world: World, narrator: _Narrator) -> dict[Span, str]:
    said = {
        **{state.span: narrator.start(state) for state in world.states},
        **{
            state.next_span: narrator.change(state, state.next)
            for state in world.states
            if state.next_span and state.next
        },
        **{permission.span: narrator.permission(permission) for permission in world.permissions},
        **{payoff.span: narrator.payoff(payoff) for payoff in world.payoffs},
    }
    return {span: f"{said[span]}." for span in sorted(said, key=lambda span: span.start)}


class _Narrator:
    def __init__(self, world: World, vocabulary: Vocabulary, named_draws: tuple[Node, ...]) -> None:
        shared = frozenset(state.name for state in world.states if state.shared)
        self._model = Speaker(
            vocabulary, world.clock, True, count(), in_world=True, shared=shared, named_draws=named_draws
        )
        self.draws = self._model.draws

    @property
    def _speaker(self) -> Speaker:
        """A new one each time, so that a long formula does not use up the words of the next."""
        return replace(self._model, said=count())

    def start(self, state: WorldState) -> str:
        owner = "All agents share the state" if state.shared else "Each agent has its own state"
        bounds = ", a whole number from {} to {}".format(*state.bounds) if state.bounds else ""
        return f"{owner} {words.state_noun(state.name)}{bounds}, which starts as {self._value(state.initial, state)}"

    def change(self, state: WorldState, value: Node) -> str:
        noun = ("" if state.shared else "the agent's ") + words.state_noun(state.name)
        bounds = ", rounded and kept from {} to {}".format(*state.bounds) if state.bounds else ""
        return f"After each step, {noun} becomes {self._value(value, state)}{bounds}"

    def permission(self, permission: Permission) -> str:
        action = words.named(permission.action)
        if permission.condition is core.FALSE:
            return f"An agent can never choose {action}"
        if permission.condition is core.TRUE:
            return f"This line never closes {action}"
        return f"An agent can choose {action} only if {self._fact(permission.condition)}"

    def payoff(self, payoff: Payoff) -> str:
        match payoff.amount:
            case core.Const(int(amount) | float(amount), kind) if amount < 0:
                outcome = f"loses {self._value(core.Const(-amount, kind))}"
            case core.Arithmetic("-", core.Const(0), loss):
                outcome = f"loses {self._value(loss)}"
            case _:
                outcome = f"gains {self._value(payoff.amount)}"
        if payoff.condition is core.TRUE:
            return f"At every step, the agent {outcome}"
        if payoff.condition is core.FALSE:
            return "This line never pays"
        return f"Whenever {self._fact(payoff.condition)}, the agent {outcome}"

    def _value(self, node: Node, state: WorldState | None = None) -> str:
        if core.is_formula(node) and not isinstance(node, core.Const | core.State):
            return f"true if {self._fact(node)}, and false if not"
        sort = self._model.vocabulary.states[state.name].sort if state else None
        return replace(self._speaker, wanted=sort).term(node).text

    def _fact(self, formula: Node) -> str:
        """In brackets if it has commas of its own, which could be taken for the sentence's."""
        phrase = self._speaker.say(formula)
        return f"({phrase.inline})" if "," in phrase.text else phrase.inline
