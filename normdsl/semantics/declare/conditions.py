"""A constraint's data conditions, as formulas in which a comparison with a missing value is false."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from lark import Lark, Token, Tree, UnexpectedInput

from normdsl.diagnostics import Span, error
from normdsl.semantics.model import fold
from normdsl.semantics.show import show_text
from normdsl.syntax.tree import MAX_NESTING

# The type of an attribute that is declared as a list of numbers: they are labels, unless they are compared.
DIGITS = "digits"


def identifier(text: str, taken: Iterable[str]) -> str:
    """A name for `text` that is not yet taken."""
    stem = re.sub(r"\W+", "_", text.casefold()).strip("_")
    stem = stem if stem.isidentifier() else f"_{stem}"
    name, number = stem, 1
    while name in taken:
        number += 1
        name = f"{stem}_{number}"
    return name


@dataclass
class Attribute:
    """Its type is the one declared, or else follows from how it is used."""

    name: str
    column: str
    span: Span
    type: str | None = None

    @property
    def state_type(self) -> str:
        return "text" if self.type in (None, DIGITS) else str(self.type)


@cache
def _parser() -> Lark:
    return Lark(files("normdsl.grammars").joinpath("declare.lark").read_text(encoding="utf-8"), parser="lalr")


class Conditions:
    """All the conditions of a model are parsed before any is written, so that each attribute has one type."""

    def __init__(self, declared_types: dict[str, str]) -> None:
        self.declared_types = declared_types
        self.attributes: dict[str, Attribute] = {}

    def parse(self, span: Span, has_target: bool) -> Tree[Token] | None:
        if not span.text.strip():
            return None
        try:
            tree = _parser().parse(span.text)
        except UnexpectedInput as mistake:
            start = span.start + (mistake.pos_in_stream or 0)
            advice = "conditions look like `A.age >= 70 and T.unit is ICU`, `A.unit in (a, b)` or `same unit`"
            raise error("cannot read this condition", Span(span.source, start, span.end), advice) from None
        self._note(tree, span, has_target, 0)
        return tree

    def _note(self, test: Tree[Token], span: Span, has_target: bool, depth: int) -> None:
        if depth > MAX_NESTING // 2:
            raise error("this condition is nested too deeply", span)
        if test.data in ("any", "all", "negation"):
            for part in test.children:
                assert isinstance(part, Tree)
                self._note(part, span, has_target, depth + 1)
            return
        tokens = [token for token in test.scan_values(bool) if isinstance(token, Token)]
        named = [token for token in tokens if token.type == "ATTRIBUTE"]
        is_pair = test.data in ("same", "different")
        if not has_target and (is_pair or any(token[0] != "A" for token in named)):
            raise error(
                "only a correlation condition can speak of the target", span, "it goes after the second `|`"
            )
        words = [_words(child) for child in test.find_data("words")]
        numeric = any(
            token.type in ("NUMBER", "OPERATOR") or token in ("<", "<=", ">", ">=") for token in tokens
        )
        if test.data == "comparison" and (not named or (numeric and words)):
            raise error(
                "cannot tell what this compares", span, "an attribute is written `A.name` or `T.name`"
            )
        if test.data == "membership":
            numeric = all(
                re.fullmatch(r"-?\d+(\.\d+)?", word) and not re.match(r"0\d", word) for word in words
            )
        implied = "bool" if words and {word.lower() for word in words} <= {"true", "false"} else None
        for column in words if is_pair else [token[2:] for token in named]:
            attribute = self._attribute(column, span)
            if words and not (is_pair or numeric or implied):
                attribute.type = self.declared_types.get(fold(column), "text")
            if attribute.type == DIGITS and numeric and test.data == "comparison":
                attribute.type = "number"
            attribute.type = attribute.type or ("number" if numeric else implied)

    def _attribute(self, column: str, span: Span) -> Attribute:
        if fold(column) not in self.attributes:
            name = identifier(column, [attribute.name for attribute in self.attributes.values()])
            self.attributes[fold(column)] = Attribute(
                name, column, span, self.declared_types.get(fold(column))
            )
        return self.attributes[fold(column)]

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
        left, comparator, right = tree.children
        named = [
            part for part in left.children + right.children if getattr(part, "type", None) == "ATTRIBUTE"
        ]

        def written(part: Any) -> str:
            if isinstance(part, Tree):
                return self._literal(_words(part), named[0])
            return self._read(part, held) if part.type == "ATTRIBUTE" else str(part)

        sides = [" ".join(map(written, side.children)) for side in (left, right)]
        return _if_known(map(written, named), f" {comparator.replace('==', '=')} ".join(sides))

    def _read(self, reference: str, held: set[str] | None) -> str:
        name = self.attributes[fold(reference[2:])].name
        if held is None or reference[0] != "A":
            return f"c.{name}"
        held.add(name)
        return f"its_{name}"

    def _literal(self, value: str, reference: str) -> str:
        kind = self.attributes[fold(reference[2:])].type
        is_plain = re.fullmatch(r"-?\d+(\.\d+)?" if kind == "number" else "true|false", value.lower())
        return value.lower() if kind in ("number", "bool") and is_plain else show_text(value)


def _words(tree: Any) -> str:
    return " ".join(word[1:-1] if word.type == "STRING" else word for word in tree.children)


def _if_known(reads: Iterable[str], test: str) -> str:
    return " and ".join([*(f"known({read})" for read in dict.fromkeys(reads)), test])
