"""A constraint's data conditions, as formulas in which a comparison with a missing value is false."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, partial
from importlib.resources import files
from typing import Any

from lark import Lark, Token, Tree, UnexpectedInput

from normdsl.diagnostics import Span, error
from normdsl.language.declare.arithmetic import MOST_FLOOR_DIVISIONS, is_decimal, term
from normdsl.language.declare.spellings import Spellings
from normdsl.language.model import fold
from normdsl.language.printer import show_text
from normdsl.language.syntax.transformer import MAX_NESTING

# The type of an attribute that is declared as a list of numbers: they are labels, unless they are compared.
DIGITS = "digits"
_BOOLS = {"true", "false"}


def identifier(text: str, taken: Iterable[str]) -> str:
    """A name for `text` that is not yet taken."""
    stem = re.sub(r"\W+", "_", text.casefold()).strip("_")
    stem = stem if stem.isidentifier() else f"_{stem}"
    name, number = stem, 1
    while name in taken:
        number += 1
        name = f"{stem}_{number}"
    return name


@dataclass(frozen=True)
class Domain:
    """What a line such as `unit: ICU, Ward` declares of an attribute."""

    type: str
    values: list[str]
    span: Span


@dataclass
class Attribute:
    """Its type is the one declared, or else follows from how it is used."""

    name: str
    column: str
    span: Span
    values: Spellings
    declared: str | None = None
    type: str | None = None
    stands_alone: bool = False

    def note_values(self, values: Iterable[str], span: Span) -> None:
        for value in values:
            if fold(value) not in _BOOLS:
                self.values.add(value.strip(), span)

    @property
    def state_type(self) -> str:
        if self.type is None:
            return "bool" if self.stands_alone else "text"
        return "text" if self.type == DIGITS else self.type


@cache
def _parser() -> Lark:
    return Lark(files("normdsl.grammars").joinpath("declare.lark").read_text(encoding="utf-8"), parser="lalr")


class Conditions:
    """All the conditions of a model are parsed before any is written, so that each attribute has one type."""

    def __init__(self) -> None:
        self.attributes: dict[str, Attribute] = {}
        self._domains: dict[str, Domain] = {}

    def declare(self, columns: str, values: str, line: Span) -> None:
        """Take in the two halves of a line such as `age: integer between 0 and 120`."""
        listed = [value.strip() for value in values.split(",")]
        if re.match(r"(integer|float)\b", values, re.IGNORECASE):
            kind = "number"
        elif all(map(is_decimal, listed)):
            kind = DIGITS
        else:
            kind = "bool" if set(map(fold, listed)) <= _BOOLS else "text"
        for column in columns.split(","):
            self._domains[column.strip()] = domain = Domain(kind, listed, line)
            self._domains.setdefault(fold(column), domain)

    def parse(self, span: Span, has_target: bool) -> Tree[Token] | None:
        if not span.text.strip():
            return None
        try:
            tree = _parser().parse(span.text)
        except UnexpectedInput as mistake:
            start = span.start + (mistake.pos_in_stream or 0)
            advice = "conditions look like `A.age >= 70 and T.unit is ICU`, `A.unit in (a, b)` or `same unit`"
            raise error("cannot read this condition", Span(span.source, start, span.end), advice) from None
        if _depth(tree) > MAX_NESTING // 2:
            raise error("this condition is nested too deeply", span)
        self._note(tree, span, has_target)
        return tree

    def _note(self, test: Tree[Token], span: Span, has_target: bool) -> None:
        if test.data in ("any", "all", "negation"):
            for part in test.children:
                assert isinstance(part, Tree)
                self._note(part, span, has_target)
            return
        tokens = _tokens(test)
        named = _named(test)
        if sum(token == "//" for token in tokens) > MOST_FLOOR_DIVISIONS:
            raise error(f"a comparison may use `//` at most {MOST_FLOOR_DIVISIONS} times", span)
        is_pair = test.data in ("same", "different")
        if not has_target and (is_pair or any(token[0] != "A" for token in named)):
            raise error(
                "only a correlation condition can speak of the target", span, "it goes after the second `|`"
            )
        words = [_words(child) for child in test.find_data("words")]
        numeric = any(
            token.type in ("NUMBER", "SIGN", "ADD", "MULTIPLY", "POWER") or token in ("<", "<=", ">", ">=")
            for token in tokens
        )
        if test.data in ("comparison", "truth") and (not named or (numeric and words)):
            raise error(
                "cannot tell what this compares", span, "an attribute is written `A.name` or `T.name`"
            )
        if test.data == "membership":
            numeric = all(is_decimal(word) and not re.match(r"0\d", word) for word in words)
        implied = "bool" if words and {word.lower() for word in words} <= _BOOLS else None
        for column in words if is_pair else [token[2:] for token in named]:
            attribute = self._attribute(column, span)
            if words and not (is_pair or numeric or implied):
                attribute.type = attribute.declared or "text"
                attribute.note_values(words, span)
            if attribute.type == DIGITS and (test.data == "truth" or (numeric and test.data == "comparison")):
                attribute.type = "number"
            attribute.type = attribute.type or ("number" if numeric else implied)
            attribute.stands_alone |= test.data == "truth"

    def _attribute(self, column: str, span: Span) -> Attribute:
        """`Cost` and `cost` are two attributes, which read one column unless the log has both."""
        if column not in self.attributes:
            name = identifier(column, [attribute.name for attribute in self.attributes.values()])
            attribute = Attribute(name, column, span, Spellings("values"))
            self.attributes[column] = attribute
            if domain := self._domains.get(column) or self._domains.get(fold(column)):
                attribute.type = attribute.declared = domain.type
                attribute.note_values(domain.values, domain.span)
        return self.attributes[column]

    def formula(self, tree: Any, held: set[str] | None = None) -> str:
        """With `held`, the formula is read at the target, and the activation's states that it needs are added."""
        match str(tree.data), tree.children:
            case "any" | "all" as kind, parts:
                text = (" or " if kind == "any" else " and ").join(self.formula(part, held) for part in parts)
                return f"({text})" if kind == "any" else text
            case "negation", [part]:
                return f"not ({self.formula(part, held)})"
            case "always" | "never" as kind, _:
                return "true" if kind == "always" else "false"
            case "same" | "different" as kind, [column]:
                reads = [self._read(f"{side}.{_words(column)}", held) for side in "TA"]
                return _if_known(reads, f"{reads[0]} {'=' if kind == 'same' else '!='} {reads[1]}")
            case "membership", [attribute, negated, *values]:
                read, choices = (
                    self._read(attribute, held),
                    [self._literal(_words(v), attribute) for v in values],
                )
                test = f"{'not in' if negated else 'in'} {{{', '.join(choices)}}}"
                return _if_known(
                    [read],
                    f"{read} {test if len(choices) > 1 else ('!= ' if negated else '= ') + choices[0]}",
                )
        named, read_attribute = _named(tree), partial(self._read, held=held)
        reads = list(map(read_attribute, named))

        def written(side: Any) -> str:
            is_words = isinstance(side, Tree) and side.data == "words"
            return self._literal(_words(side), named[0]) if is_words else term(side, read_attribute)

        if tree.data == "truth":
            value, state_type = written(tree.children[0]), self.attributes[named[0][2:]].state_type
            return _if_known(reads, {"bool": value, "text": "true"}.get(state_type, f"{value} != 0"))
        left, comparator, right = tree.children
        return _if_known(reads, f"{written(left)} {comparator.replace('==', '=')} {written(right)}")

    def _read(self, reference: str, held: set[str] | None) -> str:
        name = self.attributes[reference[2:]].name
        if held is None or reference[0] != "A":
            return f"c.{name}"
        held.add(name)
        return f"its_{name}"

    def _literal(self, value: str, reference: str) -> str:
        kind = self.attributes[reference[2:]].type
        is_plain = is_decimal(value) if kind == "number" else value.lower() in _BOOLS
        return value.lower() if kind in ("number", "bool") and is_plain else show_text(value)


def _depth(tree: Tree[Token]) -> int:
    depth, level = 0, [tree]
    while level := [child for node in level for child in node.children if isinstance(child, Tree)]:
        depth += 1
    return depth


def _tokens(tree: Tree[Token]) -> list[Token]:
    return [token for token in tree.scan_values(bool) if isinstance(token, Token)]


def _named(tree: Tree[Token]) -> list[Token]:
    return [token for token in _tokens(tree) if token.type == "ATTRIBUTE"]


def _words(tree: Any) -> str:
    return " ".join(word[1:-1] if word.type == "STRING" else word for word in tree.children)


def _if_known(reads: Iterable[str], test: str) -> str:
    return " and ".join([*(f"known({read})" for read in dict.fromkeys(reads)), test])
