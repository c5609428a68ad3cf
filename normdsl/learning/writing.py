"""The text of a `.norm` file of learnt norms."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from normdsl.language import core
from normdsl.language.core import FALSE, TRUE, Node
from normdsl.language.model import Clock, Vocabulary
from normdsl.language.printer import show, show_name, show_text
from normdsl.learning.rules import Rule
from normdsl.learning.steps import Steps

_WIDTH = 100


@dataclass(frozen=True)
class Entry:
    """A norm as it is to be written."""

    name: str
    title: str
    condition: Node
    requirement: Node
    unless: Node = FALSE
    otherwise: Node = FALSE
    comments: Sequence[str] = ()
    allow: Sequence[str] = ()

    @staticmethod
    def of(rule: Rule, name: str, title: str, steps: Steps) -> Entry:
        if norm := rule.norm:
            return Entry(name, title, norm.condition, norm.requirement, norm.unless, norm.otherwise)
        return Entry(name, title, rule.written_condition(steps), rule.requirement)

    @property
    def formulas(self) -> tuple[Node, ...]:
        return self.condition, self.requirement, self.unless, self.otherwise


@dataclass(frozen=True)
class Writer:
    """`reading` is the text of the `log` blocks."""

    vocabulary: Vocabulary
    clock: Clock
    reading: str

    def file(
        self, entries: Sequence[Entry], preface: Sequence[str] = (), habits: Sequence[Entry] = ()
    ) -> str:
        """Habits are commented out, and only what the norms use is declared."""
        declared = self.declarations([formula for entry in entries for formula in entry.formulas])
        parts = [_commented(preface), self.reading, "\n".join(declared), *map(self.norm, entries)]
        if habits:
            lines = [f"  {self.formula(habit)}  ({', '.join(habit.comments)})" for habit in habits]
            parts.append(
                _commented(["Habits. They always apply, so the log cannot show that they are norms.", *lines])
            )
        return "\n\n".join(filter(None, parts)) + "\n"

    def formula(self, entry: Entry) -> str:
        condition = "" if entry.condition is TRUE else f"{self._shown(entry.condition)} -> "
        variables = "a, t" if any(formula.contains([core.Now]) for formula in entry.formulas) else "a"
        return f"forall {variables} ({condition}{self._shown(entry.requirement)})"

    def norm(self, entry: Entry) -> str:
        clauses = {"unless": entry.unless, "otherwise": entry.otherwise}
        body = [
            self.formula(entry),
            *(f"{word} {self._shown(f)}" for word, f in clauses.items() if f is not FALSE),
        ]
        body += [f"allow {', '.join(entry.allow)}"] * bool(entry.allow)
        head = f"norm {entry.name} {show_text(entry.title)} {{"
        return "\n".join(
            filter(None, [_commented(entry.comments), head, *(f"  {line}" for line in body), "}"])
        )

    def declarations(self, formulas: Sequence[Node]) -> Iterator[str]:
        nodes, vocabulary = list(core.walk(*formulas)), self.vocabulary
        roles = {name for node in nodes if isinstance(node, core.Role) for name in node.names}
        roles |= {name for node in nodes if isinstance(node, core.Agents) for name in node.roles}
        below = {role: set(vocabulary.roles[role]) - {role} for role in vocabulary.roles if role in roles}
        for role, lower in below.items():
            members = [
                name for name in below if name in lower and not any(name in below[one] for one in lower)
            ]
            if members:
                yield _group(f"role {show_name(role)} = {{", members, "}")
            elif not any(role in others for others in below.values()):
                yield f"role {show_name(role)}"
        verbs: dict[str, list[str]] = {}
        for name in sorted(node.name for node in nodes if isinstance(node, core.Action)):
            verbs.setdefault(vocabulary.actions[name].verb, []).append(name)
        for verb, names in verbs.items():
            yield f"action {verb}" if names == [verb] else _group(f"action {verb}({{", names, "})")
        for name in sorted({node.name for node in nodes if isinstance(node, core.State)}):
            state = vocabulary.states[name]
            source = "" if state.column == name else f" from {show_text(state.column)}"
            yield f"state {name}: {state.type}{source}{' carried' * state.carried}"
        calendars = (getattr(getattr(node, "window", node), "days", None) for node in nodes)
        if holidays := sorted({day for days in calendars if days for day in days.holidays}):
            yield _group("holidays = {", [str(date(1970, 1, 1) + timedelta(day)) for day in holidays], "}")

    def _shown(self, formula: Node) -> str:
        # No sort is declared, so none may be named.
        plain = Vocabulary({}, self.vocabulary.roles, self.vocabulary.actions, self.vocabulary.states)
        return show(formula, plain, self.clock)


def _group(opening: str, names: Sequence[str], closing: str) -> str:
    return f"{opening}{', '.join(map(show_name, names))}{closing}"


def _commented(lines: Iterable[str]) -> str:
    """A line break in a user's text cannot end the comment."""
    wrapped = (
        part
        for line in lines
        for part in textwrap.wrap(line, 2 * _WIDTH, subsequent_indent="  ", break_long_words=False)
    )
    return "\n".join(f"# {' '.join(line.splitlines())}" for line in wrapped)
