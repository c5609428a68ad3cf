"""What a revised protocol newly forbids, and what it newly allows."""

from __future__ import annotations

from collections.abc import Iterator

from normdsl.diagnostics import error
from normdsl.language import core
from normdsl.language.model import Norm, NormSet, Vocabulary, fold
from normdsl.linter.finding import Finding, about, named
from normdsl.linter.rewrite import rewritten
from normdsl.linter.rules.periodic import meaning
from normdsl.linter.study import Study, left_open, unsettled
from normdsl.solver.footprint import breach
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
        premises = [other for other in others if _read_alike(norm, other)]
        study = Study(prover_for([norm, *premises], vocabulary, session), [norm, *premises])
        answer = implied_by_sets(study, {0: study.indices[1:]}, session.scaled(SET_EFFORT))[0].answer
        if answer.example:
            example = study.find(breach(norm), study.indices[1:], tidy=True).example or answer.example
            left_out = [other for other in others if not _read_alike(norm, other)]
            claim = f"this history violates the {age} `{norm.name}`, and keeps the {other_age} norms"
            claim += f" (but {named(left_out)} could not be considered)" if left_out else ""
            yield about([norm], code, claim, witness=study.witness(example, study.norms))
        elif answer.status is ProofStatus.TOO_LARGE:
            yield unsettled([norm], question)
        elif answer.status is ProofStatus.CHECKED and study.opaque:
            reason = "some norms that bear on it are outside the solver's reach"
            yield about([norm], "unproved", f"not proved whether {question}: {reason}")
        else:
            yield from left_open([norm], answer, question, "shows that it does")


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
    vocabulary = Vocabulary(
        roles={roles[fold(name)]: below for name, below in (*before.roles.items(), *after.roles.items())},
        actions={actions[fold(name)]: one for name, one in (*before.actions.items(), *after.actions.items())},
        states={**{states[name]: state for name, state in before.states.items()}, **after.states},
    )

    def respelt(node: core.Node) -> core.Node:
        match node:
            case core.Action(name):
                return core.Action(actions[fold(name)])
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


def _state_names(before: Vocabulary, after: Vocabulary) -> dict[str, str]:
    """For each old state, the name of the new one that reads its column, or else its own."""
    columns = {(fold(state.column), state.type, state.carried): name for name, state in after.states.items()}
    names = {}
    for name, state in before.states.items():
        names[name] = columns.get((fold(state.column), state.type, state.carried), name)
        same_column = (one for one in after.states.values() if fold(one.column) == fold(state.column))
        twin = after.states.get(names[name]) or next(same_column, None)
        if twin and (twin.type, twin.carried) != (state.type, state.carried):
            advice = f"declare it alike in both files; the old one is at {state.span}"
            raise error(
                f"the state `{name}` changed its kind, so the files cannot be compared", twin.span, advice
            )
    return names
