"""How a log is read for learning, and the `log` block that lets `check` read it in the same way."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from normdsl.diagnostics import Advice, Diagnostic, Mention, Source, Span, error, listed, suggest
from normdsl.language import build, core
from normdsl.language.core import Type
from normdsl.language.loader import parse
from normdsl.language.model import Norm, NormSet, StateDecl, Vocabulary, fold
from normdsl.language.printer.declarations import Copied, LogBlock, Paragraph, Setting
from normdsl.language.syntax import ast
from normdsl.learning.atoms import holds_ids, is_identifier
from normdsl.logs.histories import Histories
from normdsl.logs.log import Log
from normdsl.logs.options import OptionTexts
from normdsl.logs.settings import combine


@dataclass(frozen=True)
class LogSchema:
    """`scope` has the vocabulary and the `log` blocks. `states` are those to learn from.

    `options` are those that the log is read with besides the blocks, which a learnt file must set too.
    """

    scope: NormSet
    options: OptionTexts
    histories: Histories
    states: tuple[StateDecl, ...]
    notes: tuple[Diagnostic, ...]

    @property
    def blocks(self) -> Paragraph:
        """The `log` blocks as they were written, and one more for any options."""
        copied = [Copied(block.span) for block in self.scope.log_blocks]
        settings = [Setting(key, text) for key, text in self.options.items()]
        return [*copied, LogBlock(settings)] if settings else copied

    @property
    def mapped_states(self) -> set[str]:
        """The states that the blocks give a column, which a file with those blocks must declare."""
        found = [combine(self.scope.log_blocks, {})]
        for settings in found:
            found += [*settings.tables, *settings.lookups]
        return {name for settings in found for name in settings.states}

    @property
    def holidays(self) -> tuple[int, ...] | None:
        """Those by which a `where` of the blocks counts working days, or None if none counts them."""
        nodes = list(ast.walk(self.scope.log_blocks))
        if not any(isinstance(node, ast.Call) and node.name.text == "workday" for node in nodes):
            return None
        return next((node.holidays for node in nodes if isinstance(node, ast.WithHolidays)), ())


def read(log: Log, space: NormSet | None, guide: NormSet | None, ignore: Sequence[str]) -> LogSchema:
    """In a space's vocabulary, or else in the log's own. The `log` block of the space or the guide is heeded."""
    given = next((norms for norms in (space, guide) if norms is not None and norms.log_blocks), None)
    if log.partitions(NormSet((), Vocabulary()) if given is None else given):
        advice = (
            "learn from one of its files; or name its tables in the `log` block of the norms that you give it"
        )
        raise error("this is a folder, and `learn` reads one log", log.name, advice)
    scope, options, notes = _scope(log, space, given)
    states = _states(scope, space, ignore)
    everything = _reading(scope, states)
    histories = log.histories(
        scope.with_norms([*space.norms, everything] if space is not None else [everything])
    )
    if space is None and (identifiers := [state for state in states if is_identifier(state, histories)]):
        message = f"took {listed(state.column for state in identifiers)} for identifiers, and tried no conditions there"
        notes.insert(0, Diagnostic(message, severity="note"))
        states = [state for state in states if state not in identifiers]
    by_name = tuple(sorted(states, key=lambda state: state.name))
    return LogSchema(scope, options, histories, by_name, (*histories.notes, *notes))


def _scope(
    log: Log, space: NormSet | None, given: NormSet | None
) -> tuple[NormSet, OptionTexts, list[Diagnostic]]:
    """The scope, the options that its blocks lack, and a note of any guesses. `given` has the user's blocks."""
    blocks = () if given is None else given.log_blocks
    settings = combine(blocks, {})
    if space is not None:
        return replace(space, log_blocks=blocks), log.keywords, []
    if given is not None and (settings.tables[0].name or settings.lookups or settings.states):
        return given, log.keywords, []
    proposal = log.proposal(**{key: value.text for key, value in settings.values.items()})
    # Messages about a column point at its declaration, and the learnt file copies the block, so both need a text.
    scope = parse(proposal.declarations, log.name)
    if given is not None:
        return replace(scope, log_blocks=blocks), log.keywords, []
    notes = []
    if proposal.guesses:
        advice = Advice(
            "name the right columns with ", Mention("agent"), ", ", Mention("time"), " or ", Mention("action")
        )
        notes.append(Diagnostic(f"guessed {listed(proposal.guesses)}", log.name, advice, "note"))
    # The proposed block has every other option.
    as_of = {key: text for key, text in log.keywords.items() if key == "as_of"}
    return scope, as_of, notes


def _states(scope: NormSet, space: NormSet | None, ignore: Sequence[str]) -> list[StateDecl]:
    declared = scope.vocabulary.states.values()
    names = {fold(name): state for state in declared for name in (state.name, state.column)}
    for name in ignore:
        if fold(name) not in names:
            columns = [state.column for state in declared]
            advice = suggest(name, columns, f"the states are {listed(columns) or 'none'}")
            raise error(f"there is no state `{name}` to ignore", help=advice)
    ignored = {names[fold(name)] for name in ignore}
    states = [
        state for state in declared if not (state in ignored or state.type is Type.TIME or holds_ids(state))
    ]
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
