"""How a log is read for learning, and the `log` block that lets `check` read it in the same way."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from normdsl.diagnostics import Advice, Diagnostic, Mention, Source, Span, error, listed, suggest
from normdsl.language import build, core
from normdsl.language.core import Type
from normdsl.language.loader import parse
from normdsl.language.model import Norm, NormSet, StateDecl, fold
from normdsl.learning.atoms import is_identifier
from normdsl.logs.histories import Histories
from normdsl.logs.log import Log
from normdsl.logs.settings import combine, show_setting

_GUESS = "# a guess"


@dataclass(frozen=True)
class LogSchema:
    """`scope` has the vocabulary and the `log` blocks, whose text is `blocks`. `states` are those to learn from."""

    scope: NormSet
    blocks: str
    histories: Histories
    states: tuple[StateDecl, ...]
    notes: tuple[Diagnostic, ...]


def read(log: Log, space: NormSet | None, guide: NormSet | None, ignore: Sequence[str]) -> LogSchema:
    """In a space's vocabulary, or else in the log's own. The `log` block of the space or the guide is heeded."""
    given = next((norms for norms in (space, guide) if norms is not None and norms.log_blocks), None)
    blocks = [block.span.text for block in given.log_blocks] if given is not None else []
    if log.partitions(parse("") if given is None else given):
        advice = "learn from one of its files; or name its tables in the `log` block of `--candidates` or `--against`"
        raise error("this is a folder, and `learn` reads one log", log.name, advice)
    settings = combine(given.log_blocks if given is not None else (), {})
    flags = dict(log.keywords)
    if space is not None:
        scope = space
    elif given is not None and (settings.tables[0].name or settings.lookups or settings.states):
        scope = given
    else:
        scope = parse(log.vocabulary(**{key: value.text for key, value in settings.values.items()}), log.name)
        if given is None:
            blocks = [block.span.text for block in scope.log_blocks]
            flags = {key: text for key, text in flags.items() if key == "as_of"}
    if flags:
        blocks.append(
            "\n".join(["log {", *(f"  {show_setting(key, text)}" for key, text in flags.items()), "}"])
        )
    text = "\n".join(blocks)
    scope = replace(scope, log_blocks=parse(text, "the log block").log_blocks)
    states, notes = _states(scope, space, ignore), list[Diagnostic]()
    if guesses := [line.removesuffix(_GUESS).strip() for line in text.splitlines() if line.endswith(_GUESS)]:
        advice = Advice(
            "name the right columns with ", Mention("agent"), ", ", Mention("time"), " or ", Mention("action")
        )
        notes += [Diagnostic(f"guessed {listed(guesses)}", log.name, advice, "note")] * (given is None)
    everything = _reading(scope, states)
    histories = log.histories(
        scope.with_norms([*space.norms, everything] if space is not None else [everything])
    )
    if space is None and (identifiers := [state for state in states if is_identifier(state, histories)]):
        message = f"took {listed(state.column for state in identifiers)} for identifiers, and tried no conditions there"
        notes.insert(0, Diagnostic(message, severity="note"))
        states = [state for state in states if state not in identifiers]
    by_name = tuple(sorted(states, key=lambda state: state.name))
    return LogSchema(scope, text, histories, by_name, (*histories.notes, *notes))


def _states(scope: NormSet, space: NormSet | None, ignore: Sequence[str]) -> list[StateDecl]:
    declared = scope.vocabulary.states.values()
    names = {fold(name): state for state in declared for name in (state.name, state.column)}
    for name in ignore:
        if fold(name) not in names:
            columns = [state.column for state in declared]
            advice = suggest(name, columns, f"the states are {listed(columns) or 'none'}")
            raise error(f"there is no state `{name}` to ignore", help=advice)
    ignored = {names[fold(name)] for name in ignore}
    states = [state for state in declared if state not in ignored and state.type is not Type.TIME]
    if space is not None:
        # A state that is declared but not read need not be in the log.
        read = core.walk(*(formula for norm in space for formula in norm.formulas)) if states else ()
        used = {node.name for node in read if isinstance(node, core.State)}
        return [state for state in states if state.name in used]
    return states


def _reading(scope: NormSet, states: Sequence[StateDecl]) -> Norm:
    """A log holds only the states that some norm reads. This one reads them all."""
    known = (core.Known(core.State(state.name, state.type, False, False)) for state in states)
    return Norm("", build.all_of(known), core.TRUE, Span(Source("", ""), 0, 0))
