"""What a `.norm` file of learnt norms declares, as records for the printer."""

from __future__ import annotations

import textwrap
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from normdsl.diagnostics import Source, Span, error
from normdsl.language import core
from normdsl.language.core import FALSE, TRUE, Node
from normdsl.language.model import Chain, Clock, Norm, Vocabulary
from normdsl.language.printer import declarations, forms
from normdsl.language.printer.declarations import Comment, Declaration, Paragraph
from normdsl.language.printer.forms import Form
from normdsl.language.printer.formulas import form_of
from normdsl.language.printer.sugar import chain_of
from normdsl.learning.reading import LogSchema
from normdsl.learning.rules import Rule
from normdsl.learning.steps import Steps

FILE_NAME = "found.norm"
_COMMENT_WIDTH = 200
_HABITS = "Habits. They always apply, so the log cannot show that they are norms."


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
    may_clash: Sequence[str] = ()
    chain: Chain | None = None

    @staticmethod
    def of(rule: Rule, name: str, title: str, steps: Steps) -> Entry:
        if norm := rule.norm:
            return Entry(
                name,
                title,
                norm.condition,
                norm.requirement,
                norm.unless,
                norm.otherwise,
                chain=chain_of(norm),
            )
        return Entry(name, title, rule.written_condition(steps), rule.requirement)

    @property
    def formulas(self) -> tuple[Node, ...]:
        requirement, defeaters = self.written
        exceptions = (part for defeater in defeaters for part in defeater if part)
        return self.condition, requirement, *exceptions, self.otherwise

    @property
    def written(self) -> Chain:
        """Its requirement and exceptions, as a given norm has them written."""
        return self.chain or Chain(self.requirement, ())

    def norm(self, clock: Clock) -> Norm:
        """The norm that its text will compile to, for the solver and the evaluator. It has no place in a file yet."""
        nowhere = Span(Source(FILE_NAME, ""), 0, 0)
        return Norm(
            self.name, self.condition, self.requirement, nowhere, self.unless, self.otherwise, clock=clock
        )


class Writer:
    """Writes the entries that were learnt from one log, so that `check` reads that log as `learn` did."""

    def __init__(self, schema: LogSchema) -> None:
        self._schema = schema
        # The file declares only the sorts of its states, and no action's arguments.
        whole = schema.scope.vocabulary
        bare = {name: replace(action, parameters=()) for name, action in whole.actions.items()}
        self._vocabulary = replace(whole, sorts={}, actions=bare)

    def file(self, entries: Sequence[Entry], preface: Sequence[str], habits: Sequence[Entry]) -> str:
        """Habits are commented out, and only what the norms use is declared."""
        paragraphs: list[Paragraph] = [
            _comments(preface),
            self._schema.blocks,
            [
                *_declarations(self.vocabulary(entries), self._vocabulary.verbs_with_objects),
                *self._holidays(entries),
            ],
        ]
        for entry in entries:
            paragraphs.append([*_comments(entry.comments), self._norm(entry)])
        if habits:
            lines = [f"  {self.rule(habit).text}  ({', '.join(habit.comments)})" for habit in habits]
            paragraphs.append(_comments([_HABITS, *lines]))
        return declarations.show_file(paragraphs)

    def rule(self, entry: Entry) -> Form:
        formula = self._form(entry.written.requirement)
        if entry.condition is not TRUE:
            formula = forms.implies(self._form(entry.condition), formula)
        return forms.rule("a", formula, timed=any(part.contains([core.Now]) for part in entry.formulas))

    def vocabulary(self, entries: Sequence[Entry]) -> Vocabulary:
        """The part of the log's vocabulary that the entries or the `log` blocks use. Actions and states go by name."""
        nodes, whole = _nodes(entries), self._vocabulary
        roles = {name for node in nodes if isinstance(node, core.Role) for name in node.names}
        roles |= {name for node in nodes if isinstance(node, core.Agents) for name in node.roles}
        actions = sorted(node.name for node in nodes if isinstance(node, core.Action))
        states = sorted(
            {node.name for node in nodes if isinstance(node, core.State)} | self._schema.mapped_states
        )
        return Vocabulary(
            roles={role: below for role, below in whole.roles.items() if role in roles},
            actions={name: whole.actions[name] for name in actions},
            states={name: whole.states[name] for name in states},
        )

    def _norm(self, entry: Entry) -> declarations.NormDeclaration:
        unless = [[self._form(part) for part in defeater if part] for defeater in entry.written.defeaters]
        otherwise = None if entry.otherwise is FALSE else self._form(entry.otherwise)
        return declarations.NormDeclaration(
            entry.name, entry.title, self.rule(entry), unless, otherwise, entry.may_clash
        )

    def _holidays(self, entries: Sequence[Entry]) -> list[declarations.Holidays]:
        """Those of the norms that count working days, and of the `log` blocks. A file has one list for both."""
        calendars = {days.holidays for days in map(_days, _nodes(entries)) if days and days.working}
        if (of_blocks := self._schema.holidays) is not None:
            calendars.add(of_blocks)
        if len(calendars) > 1:
            raise error(
                "the candidates and the `log` block count working days with different holidays",
                help="declare the same `holidays` in both files",
            )
        return [declarations.Holidays(holidays) for holidays in calendars if holidays]

    def _form(self, formula: Node) -> Form:
        return form_of(formula, self._vocabulary, self._schema.histories.clock)


def _nodes(entries: Sequence[Entry]) -> list[Node]:
    return list(core.walk(*(formula for entry in entries for formula in entry.formulas)))


def _days(node: Node) -> core.Days | None:
    if isinstance(node, core.Reach | core.Neighbour | core.Aggregate):
        return node.window.days
    return node.days if isinstance(node, core.DayNumber) else None


def _declarations(vocabulary: Vocabulary, with_objects: Collection[str]) -> Iterator[Declaration]:
    below = {role: set(lower) - {role} for role, lower in vocabulary.roles.items()}
    for role, lower in below.items():
        members = [name for name in below if name in lower and not any(name in below[one] for one in lower)]
        # A role with none below it is declared by being a member of another.
        if members or not any(role in others for others in below.values()):
            yield declarations.RoleDeclaration(role, members)
    for sort in dict.fromkeys(state.sort for state in vocabulary.states.values() if state.sort):
        if sort.members:
            yield declarations.Sort(sort.name, sort.members, ordered=sort.ordered)
        else:
            yield declarations.OpenSort(sort.name, sort.kind)
    verbs: dict[str, list[str]] = {}
    for action in vocabulary.actions.values():
        verbs.setdefault(action.verb, []).append(action.name)
    for verb, names in verbs.items():
        yield declarations.ActionDeclaration(verb, objects=names if verb in with_objects else [])
    for state in vocabulary.states.values():
        column = None if state.column == state.name else state.column
        yield declarations.StateDeclaration(
            state.name, state.sort.name if state.sort else state.type, column, state.carried
        )


def _comments(texts: Iterable[str]) -> list[Comment]:
    return [
        Comment(line)
        for text in texts
        for line in textwrap.wrap(text, _COMMENT_WIDTH, subsequent_indent="  ", break_long_words=False)
    ]
