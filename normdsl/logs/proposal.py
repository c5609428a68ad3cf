"""A first `.norm` file for a log: the records that `propose` fills in, and their text."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Sequence

from normdsl.diagnostics import Diagnostic
from normdsl.language.core import Type
from normdsl.language.printer import declarations, forms
from normdsl.language.printer.declarations import (
    BlankLine,
    Comment,
    Paragraph,
    Setting,
    TableBlock,
    show_file,
    show_setting,
)
from normdsl.language.record import record

MOST_NAMES = 500
# A state that is recorded at a smaller share of the steps than this is "recorded now and then".
DENSE = 0.9
_COMMENT_WIDTH = 96
_GUESS = "a guess"


@record
class ProposedKey:
    """A key of the `log` block. It is `guessed` if neither an option nor a column's usual name settled it."""

    key: str
    value: str | tuple[str, ...]
    guessed: bool = False


@record
class BlankAgents:
    """So many `rows` have no agent. `person` is a column by which they might be given to the nearest history."""

    rows: int
    person: str | None


@record
class ProposedTable:
    """A table of a folder. One that has a column of `time` gives an action, which is named after the table."""

    name: str
    columns: Sequence[str]
    time: str | None = None
    has_blank_times: bool = False


@record
class ProposedState:
    """`share` is that of the steps which record it. A `steady` state has one value for each agent.

    One that is `of_event` is an attribute in an object-centric log, and says nothing of other steps.
    """

    name: str
    column: str
    type: Type
    share: float
    steady: bool
    of_event: bool = False

    @property
    def carried(self) -> bool:
        """Whether it is recorded now and then, and is no number or time that varies, as a measurement does."""
        lasts = self.steady or self.type in (Type.TEXT, Type.BOOL)
        return 0 < self.share < DENSE and lasts and not self.of_event


@record
class ProposedSort:
    """A column of lists. `span` has the actions that most often come first and last for one of its items."""

    name: str
    column: str
    kind: str
    span: tuple[str, str] | None


@record
class Proposal:
    """How a log seems to be read, and its vocabulary. A single table's actions and roles go by frequency."""

    keys: Sequence[ProposedKey]
    actions: Sequence[str]
    roles: Sequence[str] = ()
    states: Sequence[ProposedState] = ()
    tables: Sequence[ProposedTable] = ()
    blank_agents: BlankAgents | None = None
    notes: Sequence[Diagnostic] = ()
    sorts: Sequence[ProposedSort] = ()

    @property
    def guesses(self) -> list[str]:
        """The entries of the `log` block that are guesses, as they are written there."""
        guesses = [_setting(entry) for entry in self.keys if entry.guessed]
        if self.blank_agents and self.blank_agents.person:
            guesses.append(_nearest(self.blank_agents.person))
        return [show_setting(guess) for guess in guesses]

    @property
    def declarations(self) -> str:
        """The text of the `log` block, the actions, the roles and the states."""
        return show_file(_paragraphs(self, ()))

    @property
    def text(self) -> str:
        """The declarations, with each column of lists as an argument of the actions, and a norm to start from."""
        return show_file([*_paragraphs(self, self.sorts), [_example(self.actions, self.sorts)]])


def one_line(column: str) -> str:
    """A column's name as a file can quote it. A text holds no line break, and a space finds the same column."""
    return re.sub(r"[\r\n]+", " ", column)


def _paragraphs(proposal: Proposal, sorts: Sequence[ProposedSort]) -> list[Paragraph]:
    roles = [declarations.RoleDeclaration(role) for role in proposal.roles[:MOST_NAMES]]
    return [
        [declarations.LogBlock(list(_log_entries(proposal)))],
        [declarations.OpenSort(sort.name, sort.kind, one_line(sort.column)) for sort in sorts],
        [*_actions(proposal.actions, sorts), *roles],
        [_state(state) for state in proposal.states if all(sort.column != state.column for sort in sorts)],
    ]


def _log_entries(proposal: Proposal) -> Iterator[Setting | TableBlock | Comment | BlankLine]:
    for entry in proposal.keys:
        yield _setting(entry)
    if blanks := proposal.blank_agents:
        yield Comment(f"{blanks.rows:,} rows have no agent. Leaving them out may bias a result.")
        if blanks.person:
            yield _nearest(blanks.person)
        else:
            yield Comment(show_setting(Setting("blank_agent", forms.name("skip"))))
    for table in proposal.tables:
        yield BlankLine()
        yield from _table(table)


def _setting(entry: ProposedKey) -> Setting:
    value = one_line(entry.value) if isinstance(entry.value, str) else entry.value
    written = forms.name("none") if (entry.key, value) == ("agent", "none") else value
    return Setting(entry.key, written, _GUESS if entry.guessed else None)


def _nearest(person: str) -> Setting:
    return Setting(
        "blank_agent", forms.call("nearest", forms.quoted(one_line(person)), forms.in_unit(24, "h")), _GUESS
    )


def _table(table: ProposedTable) -> Iterator[Comment | TableBlock]:
    about = f"{table.name} has {', '.join(table.columns)}"
    if table.time is None:
        about += ", but no dates: look it up?"
    yield from map(Comment, textwrap.wrap(about, _COMMENT_WIDTH))
    if table.time is not None:
        settings = [Setting("does", forms.label(table.name)), Setting("time", one_line(table.time))]
        is_timed = forms.call("known", forms.call("column", forms.quoted(one_line(table.time))))
        yield TableBlock(table.name, settings, is_timed if table.has_blank_times else None)


def _actions(actions: Sequence[str], sorts: Sequence[ProposedSort]) -> Iterator[declarations.Declaration]:
    if len(actions) > MOST_NAMES:
        yield Comment(
            f"The {MOST_NAMES} most frequent of {len(actions):,}. A text state and `like` may serve better."
        )
    if actions:
        yield declarations.Sort("Activity", actions[:MOST_NAMES])
        yield declarations.ActionDeclaration("Does", sort="Activity", arguments=[sort.name for sort in sorts])


def _state(state: ProposedState) -> declarations.StateDeclaration:
    column = None if state.column == state.name else one_line(state.column)
    return declarations.StateDeclaration(state.name, state.type, column, state.carried, _remark(state))


def _remark(state: ProposedState) -> str | None:
    if state.share == 0:
        return "empty"
    if state.share >= DENSE:
        return None
    if state.of_event:
        return f"at {state.share:.0%} of steps"
    if state.steady:
        reason = "one value for each agent"
    else:
        reason = "holds until the next?" if state.carried else "a measurement?"
    return f"at {state.share:.0%} of steps; {reason}"


def _example(actions: Sequence[str], sorts: Sequence[ProposedSort]) -> declarations.NormDeclaration:
    agent, value = forms.name("a"), forms.name("x")
    chosen = next((sort for sort in sorts if sort.span and set(sort.span) <= set(actions[:MOST_NAMES])), None)

    def does(action: str) -> forms.Form:
        arguments = (value if sort is chosen else forms.name("_") for sort in sorts)
        return forms.call("Does", agent, forms.quoted(action), *arguments)

    if chosen and chosen.span:
        first, last = map(does, chosen.span)
        variables = [agent, forms.typed("x", forms.name(chosen.name))]
        rule = forms.quantified(
            "forall", variables, forms.implies(first, forms.prefix("eventually", last), broken=True)
        )
    else:
        goal = forms.prefix("eventually", does(actions[0])) if actions else forms.prefix("not", forms.LAST)
        rule = forms.rule("a", forms.implies(forms.FIRST, goal), timed=False)
    return declarations.NormDeclaration("example", "Replace this with a norm of your own", rule)
