"""A first `.norm` file for a log: the records that `propose` fills in, and their text."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from normdsl.diagnostics import Diagnostic
from normdsl.language.core import Type
from normdsl.language.printer import show_name, show_text
from normdsl.logs.settings import show_setting

MOST_NAMES = 500
# A state that is recorded at a smaller share of the steps than this is "recorded now and then".
DENSE = 0.9
_WIDTH = 100


@dataclass(frozen=True)
class ProposedKey:
    """A key of the `log` block. It is `guessed` if neither an option nor a column's usual name settled it."""

    key: str
    value: str | tuple[str, ...]
    guessed: bool = False


@dataclass(frozen=True)
class BlankAgents:
    """So many `rows` have no agent. `person` is a column by which they might be given to the nearest history."""

    rows: int
    person: str | None


@dataclass(frozen=True)
class ProposedTable:
    """A table of a folder. One that has a column of `time` gives an action, which is named after the table."""

    name: str
    columns: Sequence[str]
    time: str | None = None
    has_blank_times: bool = False


@dataclass(frozen=True)
class ProposedState:
    """`share` is that of the steps which record it. A `steady` state has one value for each agent."""

    name: str
    column: str
    type: Type
    share: float
    steady: bool

    @property
    def carried(self) -> bool:
        """Whether it is recorded now and then, and is no number or time that varies, as a measurement does."""
        return 0 < self.share < DENSE and (self.steady or self.type in (Type.TEXT, Type.BOOL))


@dataclass(frozen=True)
class Proposal:
    """How a log seems to be read, and its vocabulary. A single table's actions and roles go by frequency."""

    keys: Sequence[ProposedKey]
    actions: Sequence[str]
    roles: Sequence[str] = ()
    states: Sequence[ProposedState] = ()
    tables: Sequence[ProposedTable] = ()
    blank_agents: BlankAgents | None = None
    notes: Sequence[Diagnostic] = ()

    @property
    def guesses(self) -> list[str]:
        """The entries of the `log` block that are guesses, as they are written there."""
        guesses = [show_setting(entry.key, entry.value) for entry in self.keys if entry.guessed]
        if self.blank_agents and self.blank_agents.person:
            guesses.append(_nearest(self.blank_agents.person))
        return guesses

    @property
    def declarations(self) -> str:
        """The text of the `log` block, the actions, the roles and the states."""
        actions = [*_sort(self.actions), "action Does(Activity)"] if self.actions else []
        roles = [f"role {show_name(role)}" for role in self.roles[:MOST_NAMES]]
        paragraphs = [["log {", *_log_entries(self), "}"], actions + roles, list(map(_state, self.states))]
        return "\n\n".join("\n".join(lines) for lines in paragraphs if lines) + "\n"

    @property
    def text(self) -> str:
        """The declarations, and a norm to start from."""
        goal = f"eventually Does(a, {show_text(self.actions[0])})" if self.actions else "not last"
        norm = f'norm example "Replace this with a norm of your own" {{\n  forall a (first -> {goal})\n}}\n'
        return f"{self.declarations}\n{norm}"


def _log_entries(proposal: Proposal) -> Iterator[str]:
    for entry in proposal.keys:
        line = f"  {show_setting(entry.key, entry.value)}"
        yield f"{line}  # a guess" if entry.guessed else line
    if blanks := proposal.blank_agents:
        yield f"  # {blanks.rows:,} rows have no agent. Leaving them out may bias a result."
        yield f"  {_nearest(blanks.person)}  # a guess" if blanks.person else "  # blank_agent = skip"
    for table in proposal.tables:
        yield ""
        yield from _table(table)


def _nearest(person: str) -> str:
    return f"blank_agent = nearest({show_text(person)}, 24h)"


def _table(table: ProposedTable) -> Iterator[str]:
    about = f"{table.name} has {', '.join(table.columns)}"
    if table.time is None:
        about += ", but no dates: look it up?"
    yield from textwrap.wrap(about, _WIDTH, initial_indent="  # ", subsequent_indent="  # ")
    if table.time is not None:
        name, time = show_name(table.name), show_text(table.time)
        where = f"  where (known(column({time})))" if table.has_blank_times else ""
        yield f"  table {name} {{ does = {name}  time = {time}{where} }}"


def _sort(actions: Sequence[str]) -> Iterator[str]:
    if len(actions) > MOST_NAMES:
        yield f"# The {MOST_NAMES} most frequent of {len(actions):,}. A text state and `like` may serve better."
    members = [show_name(name) for name in actions[:MOST_NAMES]]
    if len(line := f"sort Activity = {{{', '.join(members)}}}") <= _WIDTH:
        yield line
        return
    yield "sort Activity = {"
    line = " "
    for member in members:
        if line.strip() and len(line) + len(member) + 2 > _WIDTH:
            yield line
            line = " "
        line += f" {member},"
    yield from (line, "}")


def _state(state: ProposedState) -> str:
    line = f"state {state.name}: {state.type}"
    if state.name != state.column:
        line += f" from {show_text(state.column)}"
    if state.carried:
        line += " carried"
    if state.share == 0:
        return f"{line}  # empty"
    if state.share >= DENSE:
        return line
    if state.steady:
        reason = "one value for each agent"
    else:
        reason = "holds until the next?" if state.carried else "a measurement?"
    return f"{line}  # at {state.share:.0%} of steps; {reason}"
