"""What a set of norms asks of a log."""

from __future__ import annotations

from dataclasses import dataclass

from normdsl.language import core
from normdsl.language.model import ActionDecl, NormSet, Parameter, StateDecl, fold, refuse_links
from normdsl.logs.missing import PERHAPS_NO_TEXT
from normdsl.logs.settings import LogSettings


@dataclass(frozen=True)
class Needs:
    """The actions that are `declared`, and the `actions`, `states` and `roles` that the norms read.

    `events` are the actions whose arguments they read, and `places` those arguments that are not always `_`.
    `named` are the ids, and the codes such as `NA` or `1.0`, that they take as written.
    """

    declared: tuple[str, ...]
    actions: frozenset[str]
    states: tuple[StateDecl, ...]
    roles: bool
    named: frozenset[str]
    events: tuple[ActionDecl, ...]
    places: frozenset[tuple[str, int]]

    @staticmethod
    def of(norms: NormSet) -> Needs:
        refuse_links(norms)
        nodes = {node for norm in norms for node in norm.nodes}
        states = {node.name for node in nodes if isinstance(node, core.State)}
        texts = [node.value for node in nodes if isinstance(node, core.Const) and isinstance(node.value, str)]
        texts += map(fold, norms.vocabulary.roles)
        places = {place for node in nodes if isinstance(node, core.DataQuantifier) for place in node.places}
        events = {name for name, _ in places}
        for event in (node for node in nodes if isinstance(node, core.Event)):
            events.add(event.name)
            places |= {(event.name, place) for place, term in enumerate(event.arguments) if term is not None}
        texts += (fold(member) for members in norms.vocabulary.sorts.values() for member in members)
        ids = {
            str(node.value) for node in nodes if isinstance(node, core.Const) and node.type is core.Type.ID
        }
        return Needs(
            tuple(norms.vocabulary.actions),
            frozenset(node.name for node in nodes if isinstance(node, core.Action)) | events,
            tuple(state for state in norms.vocabulary.states.values() if state.name in states),
            any(isinstance(node, core.Role | core.Agents) for node in nodes),
            frozenset(text for text in map(fold, texts) if text in PERHAPS_NO_TEXT or text.endswith(".0"))
            | ids,
            tuple(action for action in norms.vocabulary.actions.values() if action.name in events),
            frozenset(places),
        )

    def parameters(self, action: ActionDecl) -> dict[int, Parameter]:
        """Those that are read, by their places."""
        return {
            place: one for place, one in enumerate(action.parameters) if (action.name, place) in self.places
        }

    def columns(self, table: LogSettings) -> dict[str, core.Type]:
        arguments = {
            one.column: one.sort.type for action in self.events for one in self.parameters(action).values()
        }
        return arguments | {
            table.states[state.name].text if state.name in table.states else state.column: state.type
            for state in self.states
        }
