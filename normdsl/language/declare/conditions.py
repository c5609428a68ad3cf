"""A constraint's data conditions, as formulas in which a comparison with a missing value is false."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, partial
from importlib.resources import files

from lark import Lark, Token, Tree, UnexpectedInput

from normdsl.diagnostics import Span, error
from normdsl.language.core import Type
from normdsl.language.declare.arithmetic import MOST_FLOOR_DIVISIONS, is_decimal, term
from normdsl.language.declare.spellings import Spellings
from normdsl.language.declare.templates import CASE, held_name
from normdsl.language.model import fold
from normdsl.language.printer import forms
from normdsl.language.printer.forms import Form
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
class AttributeDomain:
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
    def state_type(self) -> Type:
        if self.type is None:
            return Type.BOOL if self.stands_alone else Type.TEXT
        return Type.TEXT if self.type == DIGITS else Type(self.type)


@cache
def _parser() -> Lark:
    return Lark(files("normdsl.grammars").joinpath("declare.lark").read_text(encoding="utf-8"), parser="lalr")


class Conditions:
    """All the conditions of a model are parsed before any is written, so that each attribute has one type."""

    def __init__(self) -> None:
        self.attributes: dict[str, Attribute] = {}
        self._domains: dict[str, AttributeDomain] = {}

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
            self._domains[column.strip()] = domain = AttributeDomain(kind, listed, line)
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
            for part in _branches(test):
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

    def formula(self, tree: Tree[Token], held: set[str] | None = None) -> Form:
        """With `held`, the formula is read at the target, and the activation's states that it needs are added."""
        match tree.data:
            case "any":
                return forms.bracketed(forms.any_of([self.formula(part, held) for part in _branches(tree)]))
            case "all":
                return forms.all_of([self.formula(part, held) for part in _branches(tree)])
            case "negation":
                return forms.prefix("not", forms.bracketed(self.formula(_branches(tree)[0], held)))
            case "always" | "never":
                return forms.truth(tree.data == "always")
            case "same" | "different":
                ours, theirs = (self._read(f"{side}.{_words(_branches(tree)[0])}", held) for side in "TA")
                return _if_known(
                    [ours, theirs], forms.infix(ours, "=" if tree.data == "same" else "!=", theirs)
                )
        reads = [self._read(reference, held) for reference in _named(tree)]
        test = self._membership(tree, reads[0]) if tree.data == "membership" else self._comparison(tree, held)
        return _if_known(reads, test)

    def _membership(self, tree: Tree[Token], read: Form) -> Form:
        attribute, negated = _named(tree)[0], tree.children[1] is not None
        choices = [self._literal(_words(value), attribute) for value in _branches(tree)]
        if len(choices) == 1:
            return forms.infix(read, "!=" if negated else "=", choices[0])
        return forms.infix(read, "not in" if negated else "in", forms.set_of(choices))

    def _comparison(self, tree: Tree[Token], held: set[str] | None) -> Form:
        """A term that stands alone is tested as Python tests it: any text is true, and any number but 0."""
        attribute = _named(tree)[0]

        def written(side: Tree[Token] | Token) -> Form:
            if isinstance(side, Tree) and side.data == "words":
                return self._literal(_words(side), attribute)
            return term(side, partial(self._read, held=held))

        if tree.data == "comparison":
            left, comparator, right = tree.children
            return forms.infix(written(left), "=" if comparator == "==" else str(comparator), written(right))
        value = written(tree.children[0])
        match self.attributes[attribute[2:]].state_type:
            case Type.BOOL:
                return value
            case Type.TEXT:
                return forms.truth(True)
        return forms.infix(value, "!=", forms.number(0))

    def _read(self, reference: str, held: set[str] | None) -> Form:
        name = self.attributes[reference[2:]].name
        if held is None or reference[0] != "A":
            return forms.field(CASE, name)
        held.add(name)
        return forms.name(held_name(name))

    def _literal(self, value: str, reference: str) -> Form:
        kind = self.attributes[reference[2:]].type
        if kind == "number" and is_decimal(value):
            return forms.number(value)
        if kind == "bool" and value.lower() in _BOOLS:
            return forms.truth(value.lower() == "true")
        return forms.quoted(value)


def _branches(tree: Tree[Token]) -> list[Tree[Token]]:
    return [child for child in tree.children if isinstance(child, Tree)]


def _depth(tree: Tree[Token]) -> int:
    depth, level = 0, [tree]
    while level := [child for node in level for child in _branches(node)]:
        depth += 1
    return depth


def _tokens(tree: Tree[Token]) -> list[Token]:
    return [token for token in tree.scan_values(bool) if isinstance(token, Token)]


def _named(tree: Tree[Token]) -> list[Token]:
    return [token for token in _tokens(tree) if token.type == "ATTRIBUTE"]


def _words(tree: Tree[Token]) -> str:
    return " ".join(word[1:-1] if word.type == "STRING" else word for word in _tokens(tree))


def _if_known(reads: Iterable[Form], test: Form) -> Form:
    distinct = {read.text: read for read in reads}.values()
    return forms.all_of([*(forms.call("known", read) for read in distinct), test])
