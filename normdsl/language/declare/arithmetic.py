"""A condition's arithmetic, which is Python's, as a term of the norm language."""

from __future__ import annotations

import re
from collections.abc import Callable

from lark import Token, Tree

from normdsl.language.printer import forms
from normdsl.language.printer.forms import Form

# `//` is written out with its operands repeated, so each one can triple a term's length.
MOST_FLOOR_DIVISIONS = 5

_OPERATORS = {"%": "mod", "**": "^"}


def is_decimal(text: str) -> bool:
    """Whether a value in a list is plainly a number. `1e3` and `+1` may be codes."""
    return re.fullmatch(r"-?([0-9]*\.)?[0-9]+", text) is not None


def term(tree: Tree[Token] | Token, read: Callable[[str], Form]) -> Form:
    """`read` gives the term for an attribute. The model's own brackets and spellings of numbers are kept."""
    if isinstance(tree, Token):
        return read(tree) if tree.type == "ATTRIBUTE" else forms.number(_number(tree))
    first, *rest = tree.children
    if tree.data == "group":
        return forms.bracketed(term(first, read))
    if first in ("+", "-"):
        unsigned = term(rest[0], read)
        return forms.negative(unsigned) if first == "-" else unsigned
    left = term(first, read)
    for operator, operand in zip(map(str, rest[::2]), rest[1::2], strict=True):
        right = term(operand, read)
        if operator == "//":
            multiple = forms.infix(left, "-", forms.infix(left, "mod", right))
            left = forms.infix(multiple, "/", right)
        else:
            left = forms.infix(left, _OPERATORS.get(operator, operator), right)
    return left


def _number(literal: str) -> str:
    if literal[:2].lower() in ("0x", "0o", "0b"):
        return str(int(literal, 0))
    return re.sub(r"_|\.(?![0-9])", "", literal)
