"""What a revised protocol newly forbids, and what it newly allows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from normdsl.diagnostics import error
from normdsl.language import core
from normdsl.language.model import ActionDecl, Norm, NormSet, StateDecl, Vocabulary, fold
from normdsl.language.rewrite import rewritten
from normdsl.linter.finding import Finding, about, named
from normdsl.linter.lifting import extent
from normdsl.linter.rules.periodic import meaning
from normdsl.linter.study import Study, left_open, unsettled
from normdsl.linter.tuples import NO_LOG, with_tuples
from normdsl.solver.data.columns import agreements
from normdsl.solver.data.grounding import Grounding
from normdsl.solver.implication import SET_EFFORT, implied_by_sets
from normdsl.solver.prover import ProofStatus
from normdsl.solver.session import Session
from normdsl.solver.space import prover_for


def differences(old: NormSet, new: NormSet, session: Session) -> Iterator[Finding]:
    """A finding for each norm on either side that the other side's norms do not together imply."""
    vocabulary, before = _in_one_vocabulary(old, new)
    clocks = [{norm.clock for norm in norms} - {None} for norms in (old, new)]
    if all(clocks) and clocks[0].isdisjoint(clocks[1]):
        raise error(
            f"the old norms need {clocks[0].pop()} and the new ones {clocks[1].pop()}, so no log suits both"
        )
    yield from _stricter(list(new), before, vocabulary, session, "newly-forbidden")
    yield from _stricter(before, list(new), vocabulary, session, "newly-allowed")


def _stricter(
    norms: list[Norm], others: list[Norm], vocabulary: Vocabulary, session: Session, code: str
) -> Iterator[Finding]:
    """For each norm, a history that violates it and keeps all the others, if there is one."""
    age, other_age = ("new", "old") if code == "newly-forbidden" else ("old", "new")
    unchanged = set(map(meaning, others))
    for norm in (norm for norm in norms if meaning(norm) not in unchanged):
        question = f"the {age} `{norm.name}` forbids anything that the {other_age} norms allow"
        if norm.every:
            yield about([norm], "unproved", f"not checked whether {question}: it is a periodic duty")
            continue
        # The two sides may have norms of one name.
        unnamed = replace(norm, name="")
        read = [unnamed, *(other for other in others if _read_alike(norm, other))]
        grounding = Grounding([*read, *agreements(read, vocabulary)], vocabulary)
        if unnamed in grounding.left_out:
            yield about(
                [norm], "unproved", f"not checked whether {question}: it has too many combinations of values"
            )
            continue
        study = Study(prover_for(grounding.norms, grounding.vocabulary, session), grounding.norms)
        implication = implied_by_sets(study, {0: study.indices[1:]}, session.scaled(SET_EFFORT))[0]
        answer, premises = implication.answer, study.at(*implication.premises)
        if answer.example:
            example = study.find(study.violations[0], study.indices[1:], tidy=True).example or answer.example
            left_out = [other for other in others if not _read_alike(norm, other)] + grounding.left_out
            claim = f"this history violates the {age} `{norm.name}`, and keeps the {other_age} norms"
            claim += f" (but {named(left_out)} could not be considered)" if left_out else ""
            if witness := with_tuples(grounding, study.witness(example, study.norms), read):
                yield about([norm], code, claim, witness=witness)
            else:
                yield about([norm], "unproved", f"not proved whether {question}: {NO_LOG}")
        elif answer.never and not grounding.generalises(study.prover, unnamed, premises):
            reason = f"it does not with {extent(grounding, [unnamed, *premises])}"
            yield about([norm], "unproved", f"not proved whether {question}: {reason}")
        elif answer.status is ProofStatus.TOO_LARGE:
            yield unsettled([norm], question)
        elif answer.status is ProofStatus.CHECKED and study.opaque:
            reason = "some norms that bear on it are outside the solver's reach"
            yield about([norm], "unproved", f"not proved whether {question}: {reason}")
        else:
            for finding in left_open(study.at(0), answer, question, "shows that it does"):
                yield replace(finding, involved=(norm,))


def _read_alike(norm: Norm, other: Norm) -> bool:
    return (
        not other.every
        and other.per == norm.per
        and (None in (norm.clock, other.clock) or other.clock is norm.clock)
    )


def _in_one_vocabulary(old: NormSet, new: NormSet) -> tuple[Vocabulary, list[Norm]]:
    """Both files' names, and the old norms spelt as the new file would: a log cannot tell the two apart."""
    before, after = old.vocabulary, new.vocabulary
    actions = {fold(name): name for name in (*before.actions, *after.actions)}
    roles = {fold(name): name for name in (*before.roles, *after.roles)}
    states = _state_names(before, after)
    _check_arguments(before, after)
    shared = {
        name: _in_both(before.states[old], after.states[name])
        for old, name in states.items()
        if name in after.states
    }
    vocabulary = Vocabulary(
        roles={roles[fold(name)]: below for name, below in (*before.roles.items(), *after.roles.items())},
        actions={actions[fold(name)]: one for name, one in (*before.actions.items(), *after.actions.items())},
        states={**{states[name]: state for name, state in before.states.items()}, **after.states, **shared},
    )

    def respelt(node: core.Node) -> core.Node:
        match node:
            case core.Action(name):
                return core.Action(actions[fold(name)])
            case core.Event(name, arguments):
                return core.Event(actions[fold(name)], arguments)
            case core.DataQuantifier(function, variable, sort, places, body):
                places = tuple((actions[fold(name)], position) for name, position in places)
                return core.DataQuantifier(function, variable, sort, places, respelt(body))
            case core.Role(names):
                return core.Role(tuple(sorted(roles[fold(name)] for name in names)))
            case core.Agents(function, names, body):
                return core.Agents(
                    function, tuple(sorted(roles[fold(name)] for name in names)), respelt(body)
                )
            case core.State(name, kind, carried, local):
                return core.State(states[name], kind, carried, local)
        return node.map(respelt)

    return vocabulary, [rewritten(norm, respelt) for norm in old]


def _check_arguments(before: Vocabulary, after: Vocabulary) -> None:
    """Refuses an action whose arguments are not read alike in both files."""

    def shape(action: ActionDecl) -> list[object]:
        return [
            (fold(one.column), one.sort.kind, set(map(fold, one.sort.members))) for one in action.parameters
        ]

    earlier = {fold(name): action for name, action in before.actions.items()}
    for name, action in after.actions.items():
        if (twin := earlier.get(fold(name))) and shape(twin) != shape(action):
            advice = f"declare it alike in both files; the old one is at {twin.span}"
            raise error(
                f"the action `{name}` changed its arguments, so the files cannot be compared",
                action.span,
                advice,
            )


def _in_both(old: StateDecl, new: StateDecl) -> StateDecl:
    """A state with only the values that both files can read."""
    first, second = (state.sort if state.sort and state.sort.members else None for state in (old, new))
    if not (first and second):
        return replace(new, sort=first or new.sort)
    common = tuple(member for member in second.members if fold(member) in map(fold, first.members))
    if not common:
        advice = f"the old one is at {old.span}"
        raise error(
            f"the state `{new.name}` has none of its old values, so no log suits both files", new.span, advice
        )
    return replace(new, sort=replace(second, members=common))


def _kind(state: StateDecl) -> object:
    return state.type, state.carried, bool(state.sort and state.sort.kind == "id")


def _state_names(before: Vocabulary, after: Vocabulary) -> dict[str, str]:
    """For each old state, the name of the new one that reads its column, or else its own."""
    columns = {(fold(state.column), state.type, state.carried): name for name, state in after.states.items()}
    names = {}
    for name, state in before.states.items():
        names[name] = columns.get((fold(state.column), state.type, state.carried), name)
        same_column = (one for one in after.states.values() if fold(one.column) == fold(state.column))
        twin = after.states.get(names[name]) or next(same_column, None)
        if twin and _kind(twin) != _kind(state):
            advice = f"declare it alike in both files; the old one is at {state.span}"
            raise error(
                f"the state `{name}` changed its kind, so the files cannot be compared", twin.span, advice
            )
    return names
