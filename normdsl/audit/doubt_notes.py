"""The notes that say why rates are in doubt, and how to settle each cause."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from normdsl.audit.compliance import Compliance
from normdsl.audit.seen import Source
from normdsl.diagnostics import Advice, Diagnostic, Mention, Severity, counted, listed
from normdsl.language import core
from normdsl.language.operators import FUNCTIONS, OPERATORS
from normdsl.logs.doubts import Cause

_MOST_ALIKE = 20

# What each cause does to some verdicts, given how many rows raise it; and the advice.
_WORDS = {
    Cause.EXTRACT: (
        "what came before the extract's start would decide {verdicts}",
        Advice(
            "count only later occasions with ",
            Mention("since"),
            ", or leave these out of the range with `incomplete = skip`",
        ),
    ),
    Cause.TIES: (
        "the order of tied rows, which have the same time, decides {verdicts}",
        Advice(
            "if the file's order is the true one, set `ties = file`; to make such rows one step, pass ",
            Mention("step", "time"),
        ),
    ),
    Cause.DATES: (
        "the time of day, which some dates lack, decides {verdicts}",
        "export the times, or write the norm in days; `dates = midnight` takes each date for its first instant",
    ),
    Cause.DUPLICATES: (
        "found {rows} equal in every column to an earlier one; dropping such rows would change {verdicts}",
        "`duplicates = drop` leaves them out, and `duplicates = keep` says that they are real",
    ),
    Cause.MERGES: (
        "merged {rows} into a step that had the same action; counting such rows would change {verdicts}",
        "`duplicates = keep` makes each a step of its own, and `duplicates = drop` says that they are copies",
    ),
    Cause.POOLED: (
        "found {rows} under an id such as `NULL`, as if of one agent; that decides {verdicts}",
        "`pooled = drop` leaves them out, and `pooled = keep` says that the id is an agent's",
    ),
    Cause.CODES: (
        "found {rows} with a text such as `NA`, read as a real code; if it means missing, that changes {verdicts}",
        'list the texts that mean missing, as in `missing = ["NA"]`; `missing = []` says that they are real',
    ),
}


def doubt_notes(
    norms: Collection[Compliance],
    with_gaps: Collection[Source],
    suspects: Sequence[Mapping[Cause, tuple[int, str | None]]],
) -> list[Diagnostic]:
    """`with_gaps` names what has missing values. `suspects` has each file's rows, and the first's place."""
    doubted = [one for one in norms if one.doubtful]
    notes = _first_few([_lacking(one, with_gaps) for one in doubted if one.doubtful[Cause.VALUES]])
    return [*notes, *_other_causes(doubted, suspects)]


def _severity(*concerned: Compliance) -> Severity:
    return "warning" if any(one.of_occasions.is_wide or one.is_unsettled for one in concerned) else "note"


def _other_causes(
    doubted: Sequence[Compliance], suspects: Sequence[Mapping[Cause, tuple[int, str | None]]]
) -> Iterator[Diagnostic]:
    for cause, (message, advice) in _WORDS.items():
        if concerned := [one for one in doubted if one.doubtful[cause]]:
            count = counted(sum(one.doubtful[cause] for one in concerned), "verdict")
            verdicts = f"{count} of {listed((one.norm.name for one in concerned), 4)}"
            found = [file[cause] for file in suspects if cause in file]
            rows = counted(sum(count for count, _ in found), "row")
            place = next(filter(None, (place for _, place in found)), None)
            yield Diagnostic(
                message.format(rows=rows, verdicts=verdicts), place, advice, _severity(*concerned), cause
            )


def _lacking(one: Compliance, with_gaps: Collection[Source]) -> Diagnostic:
    norm = one.norm
    declared = norm.vocabulary.states if norm.vocabulary else {}
    gaps = [declared[n.name] for n in norm.nodes if isinstance(n, core.State) and n.name in with_gaps]
    actions = norm.vocabulary.actions if norm.vocabulary else {}
    columns = [state.column for state in gaps] + [
        parameter.column
        for node in norm.nodes
        if isinstance(node, core.Event)
        for position, parameter in enumerate(actions[node.name].parameters)
        if node.arguments[position] and (node.name, position) in with_gaps
    ]
    causes = [f"values are missing in {listed(dict.fromkeys(columns))}"] if columns else []
    if lacks_role := "Role" in with_gaps and core.Role in norm.kinds:
        causes.append("the role is missing")
    if causes and any(map(_may_have_no_result, norm.nodes)):
        causes.append("some arithmetic has no finite result")
    cause = " or ".join(causes) or "a term has no value, such as `prior` at a first step or `1 / 0`"
    advice = f"ask for `known({f'{norm.agent}.{gaps[0].name}' if gaps else '...'})` in the condition"
    if columns and not gaps:
        advice = "fill them in, or leave those rows out with `where` in the `log` block"
    elif lacks_role and not gaps:
        advice = "give the role in every row, or read it as a `carried` text state"
    if gaps and not all(state.carried for state in gaps):
        advice += ", or declare the state `carried` if a value holds until the next"
    advice += "; `incomplete = skip` leaves such occasions out of the range"
    message = f"`{norm.name}` has {counted(one.doubtful[Cause.VALUES], 'undecided verdict')} because {cause}"
    return Diagnostic(message, None, advice, _severity(one), Cause.VALUES)


def _may_have_no_result(node: core.Node) -> bool:
    match node:
        case core.Apply(function):
            return not FUNCTIONS[function].total
        case core.Arithmetic(symbol, _, right):
            return symbol == "^" or (OPERATORS[symbol].divides and not isinstance(right, core.Const))
    return False


def _first_few(notes: list[Diagnostic]) -> list[Diagnostic]:
    """A large space would give thousands alike."""
    if len(notes) <= _MOST_ALIKE:
        return notes
    notes = sorted(notes, key=lambda note: note.severity != "warning")
    message = f"the same goes for {len(notes) - _MOST_ALIKE + 1:,} more norms"
    return [*notes[: _MOST_ALIKE - 1], replace(notes[_MOST_ALIKE - 1], message=message, help=None)]
