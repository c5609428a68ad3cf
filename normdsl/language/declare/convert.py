"""Reading a `.decl` file's lines, and writing them as a `.norm` file."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from itertools import chain

from lark import Token, Tree

from normdsl.diagnostics import Diagnostic, InputError, Source, Span, error, listed, suggest
from normdsl.language.core import MAX_WHOLE, MICROSECONDS
from normdsl.language.declare import templates
from normdsl.language.declare.conditions import Conditions, identifier
from normdsl.language.declare.spellings import Spellings
from normdsl.language.model import NormSet, fold
from normdsl.language.printer import declarations, forms
from normdsl.language.spelling import slip_for

_CONSTRAINT = re.compile(
    r"(?P<template>[^\[|:]*[^\[|:\s\d])\s*+(?P<number>\d{0,6})\s*+\[(?P<activities>[^|]*)\]\s*(?P<rest>\|.*)?"
)
_MOST_COMMAS = 1_000
_TIME_START = re.compile(r"\s*[-+]?[\d.][^,(<>=]*,")
_UNITS = {"s": "s", "m": "min", "h": "h", "d": "d"}


def _key(template: str) -> str:
    return re.sub(r"[\W_]", "", template.lower())


_TEMPLATES = {_key(name): name for name in (*templates.WHOLE_CASE, *templates.RELATIONS)}


@dataclass(frozen=True)
class _Constraint:
    span: Span
    template: str
    number: int
    activities: list[list[str]]
    activation: Tree[Token] | None
    correlation: Tree[Token] | None
    window: tuple[int, int] | None


class Conversion:
    """`source` is the model as a `.norm` file."""

    def __init__(self, model: Source) -> None:
        lines = [
            Span(model, line.start(), line.start() + len(_uncommented(line[0])))
            for line in re.finditer(r"\S(.*\S)?", model.text)
            if line[0][0] != "#"
        ]
        self.activities = Spellings("activities")
        self.conditions = Conditions()
        self.constraints: dict[str, _Constraint] = {}
        problems: list[Diagnostic] = []
        lines = [line for line in lines if not self._declares(line)]
        self._declared = [name for name, _ in self.activities.first.values()]
        for line in lines:
            try:
                constraint = self._constraint(line)
            except InputError as problem:
                problems += problem.diagnostics
            else:
                number = str(constraint.number) if constraint.template in templates.NUMBERED else ""
                name = identifier(
                    " ".join([constraint.template + number, *chain(*constraint.activities)]), self.constraints
                )
                self.constraints[name] = constraint
        if problems:
            raise InputError(*problems[:30])
        if not self.constraints:
            raise error("this Declare model has no constraints", model.name)
        self.source = Source(f"{model.name} (converted)", declarations.show_file(self._paragraphs()))

    def placed(self, norms: NormSet) -> NormSet:
        """The compiled norms, with their places in the `.decl` file, so that messages point there."""
        known, states, actions = (
            dict(norms.known),
            dict(norms.vocabulary.states),
            dict(norms.vocabulary.actions),
        )
        for name, constraint in self.constraints.items():
            known[name] = replace(known[name], span=constraint.span, clock_span=constraint.span)
        for attribute in self.conditions.attributes.values():
            states[attribute.name] = replace(states[attribute.name], span=attribute.span, exact=True)
        for name, span in self.activities.first.values():
            actions[name] = replace(actions[name], span=span, exact=True)
        placed = replace(
            norms, known=known, vocabulary=replace(norms.vocabulary, states=states, actions=actions)
        )
        return placed.with_norms(known[norm.name] for norm in norms)

    def _declares(self, line: Span) -> bool:
        keyword, _, rest = " ".join(line.text.split(maxsplit=1)).partition(" ")
        if keyword.lower() == "activity" and rest:
            self.activities.add(rest, line)
            return True
        if keyword.lower() == "bind":
            return True
        domain = re.fullmatch(r"(?!.*[\[|])(.+?):\s+(.+)", line.text)
        if domain and _key(domain[1].partition("(")[0]) in _TEMPLATES and "(" in domain[1]:
            return False
        if domain:
            self.conditions.declare(domain[1], domain[2], line)
        return domain is not None

    def _constraint(self, line: Span) -> _Constraint:
        match = _CONSTRAINT.fullmatch(line.text)
        if match is None:
            raise error("cannot read this line", line, "a constraint looks like `Response[A, B] | | |0,60,m`")
        template = _TEMPLATES.get(_key(match["template"]))
        if template is None or (match["number"] and template not in templates.NUMBERED):
            written = Span(line.source, line.start, line.start + match.end("number"))
            advice = suggest(
                written.text, _TEMPLATES.values(), f"the templates are {listed(_TEMPLATES.values(), 30)}"
            )
            raise error(f"there is no template `{written.text}`", written, advice)
        arity = templates.WHOLE_CASE[template].arity if template in templates.WHOLE_CASE else 2
        activities = self._activities(match["activities"], arity, template, line)
        bars = [line.start + bar.start() for bar in re.finditer(r"\|", line.text)]
        parts = [
            Span(line.source, bar + 1, stop) for bar, stop in zip(bars, [*bars[1:], line.end], strict=False)
        ]
        window = _window(parts.pop()) if parts and _TIME_START.match(parts[-1].text) else None
        if template in templates.UNTIMED:
            window = None
        slots = 1 if template in templates.WHOLE_CASE else 2
        if extra := [part for part in parts[slots:] if part.text.strip()]:
            advice = "a time condition comes last, and looks like `0,60,m`"
            raise error(f"`{template}` has no use for this condition", extra[0], advice)
        trees = [
            self.conditions.parse(part, has_target=place == 1) for place, part in enumerate(parts[:slots])
        ]
        activation = trees[0] if trees else None
        correlation = trees[1] if len(trees) > 1 else None
        return _Constraint(
            line, template, int(match["number"] or 1), activities, activation, correlation, window
        )

    def _activities(self, text: str, arity: int, template: str, line: Span) -> list[list[str]]:
        """An activity's name may hold a comma, so the declared names decide where two are parted."""
        commas = [comma.start() for comma in re.finditer(",", text)]
        if len(commas) > _MOST_COMMAS:
            raise error(f"this constraint names more than {_MOST_COMMAS:,} activities", line)
        cuts = [[text]] if arity == 1 else [[text[:comma], text[comma + 1 :]] for comma in commas]
        readings = [branches for cut in cuts if all(branches := list(map(self._branches, cut)))]
        if len(readings) != 1:
            advice = "declare a name that has a comma with `activity`, and write alternatives as `{B, C}`"
            raise error(
                f"`{template}` takes {'one activity' if arity == 1 else 'two activities'}", line, advice
            )
        return [[self._activity(name, line) for name in branches] for branches in readings[0]]

    def _branches(self, text: str) -> list[str]:
        """One activity, or those of `{B, C}`; none if the text is neither."""
        text = text.strip()
        if text in self.activities:
            return [text]
        names = text[1:-1].split(",") if text.startswith("{") and text.endswith("}") else [text]
        return names if all(fold(name) and not re.search("[{},]", name) for name in names) else []

    def _activity(self, name: str, line: Span) -> str:
        """The log's spelling is declared, so a slip here would pass for an activity that never occurs."""
        name = name.strip()
        if name not in self.activities and (meant := slip_for(name, self._declared)):
            advice = f"did you mean `{meant}`? If not, add the line `activity {name}`"
            raise error(f"the activity `{name}` is not declared", line, advice)
        return self.activities.add(name, line)

    def _paragraphs(self) -> list[declarations.Paragraph]:
        activities = [name for name, _ in self.activities.first.values()]
        vocabulary: declarations.Paragraph = [
            declarations.Sort("Activity", activities, declarations.MemberLayout.TALL),
            declarations.ActionDeclaration(templates.VERB, sort="Activity"),
            *(
                declarations.StateDeclaration(attribute.name, attribute.state_type, attribute.column)
                for attribute in self.conditions.attributes.values()
            ),
        ]
        return [
            vocabulary,
            *([self._norm(name, constraint)] for name, constraint in self.constraints.items()),
        ]

    def _norm(self, name: str, constraint: _Constraint) -> declarations.NormDeclaration:
        held: set[str] = set()
        activation = None if constraint.activation is None else self.conditions.formula(constraint.activation)
        correlation = (
            None if constraint.correlation is None else self.conditions.formula(constraint.correlation, held)
        )
        operands = templates.Operands(activation, correlation, tuple(sorted(held)), constraint.window)
        formula = templates.formula(constraint.template, constraint.number, constraint.activities, operands)
        rule = forms.rule(templates.CASE, formula, timed=formula.reads_time)
        return declarations.NormDeclaration(name, constraint.span.text, rule)


def _uncommented(line: str) -> str:
    """A comment after the activities has a space on each side of its `#`, which `Bed #1` has not."""
    comment = re.compile(r"\s#\s").search(line, max(0, line.find("]")))
    return line[: comment.start()].rstrip() if comment else line


def _window(part: Span) -> tuple[int, int]:
    """The least and the most time in microseconds. Elapsed time is never negative, so neither is the least."""
    advice = "write the least, the most and a unit (s, m, h, d): `0,60,m`"
    try:
        *bounds, unit = part.text.split(",")
        least, most = (float(bound) * MICROSECONDS[_UNITS[fold(unit)]] for bound in bounds)
    except (ValueError, KeyError):
        raise error("cannot read this time condition", part, advice) from None
    if not (least <= most and most >= 0):
        raise error("no time meets this time condition", part, advice)
    if most >= MAX_WHOLE:
        raise error("this time condition is longer than 285 years", part, "shorten it, or leave it out")
    return round(max(least, 0)), round(most)
