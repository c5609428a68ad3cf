"""States that read the column of an action's argument. A row has one cell there, so the two agree."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from normdsl.language import core
from normdsl.language.model import HeadVariable, Norm, Sort, StateDecl, Vocabulary, fold
from normdsl.solver.data.usage import arguments_of


def agreements(norms: Sequence[Norm], vocabulary: Vocabulary) -> Iterator[Norm]:
    """Norms that every log keeps, such as `Open(a, f) -> a.file = f`, for what some norms read."""
    nodes = list(core.walk(*(formula for norm in norms for formula in norm.formulas)))
    states = {
        node.name: node for node in nodes if isinstance(node, core.State) and node.name in vocabulary.states
    }
    for action, position in sorted({place for node in nodes for place, _ in arguments_of(node, vocabulary)}):
        parameters = vocabulary.actions[action].parameters
        own = parameters[position]
        value = core.Var("@value", own.sort.type)
        done = core.Event(action, tuple(value if one is own else None for one in parameters))
        for name, state in states.items():
            declared = vocabulary.states[name]
            if fold(declared.column) == fold(own.column) and _reads_alike(declared, own.sort):
                equal = core.Compare("=", state, value, True)
                yield Norm(
                    f"{action}.{name}", done, equal, own.span, variables=(HeadVariable(value, own.sort),)
                )


def _reads_alike(state: StateDecl, sort: Sort) -> bool:
    return state.type is sort.type and bool(state.sort and state.sort.kind == "id") == (sort.kind == "id")
