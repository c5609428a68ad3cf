"""A norm in the notation of metric temporal logic, as LaTeX or as signs for another typesetter.

Each sign comes from a token of the `.norm` printer, so text and LaTeX put their brackets in the same places.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from string import ascii_lowercase
from typing import Literal, assert_never

from normdsl.language.model import Claim, Norm, Vocabulary
from normdsl.language.operators import OPERATORS
from normdsl.language.printer import forms
from normdsl.language.printer.forms import Form, Kind, Token
from normdsl.language.printer.formulas import forms_of

# Each word of the language that has a sign: as a character, and in LaTeX with amssymb.
_SIGNS = {
    "forall": ("∀", r"\forall"),
    "exists": ("∃", r"\exists"),
    "not": ("¬", r"\lnot"),
    "next": ("○", r"{\circ}"),
    "previous": ("●", r"{\bullet}"),
    "eventually": ("◇", r"\lozenge"),
    "once": ("◆", r"\blacklozenge"),
    "later": ("◇′", r"\lozenge'"),
    "earlier": ("◆′", r"\blacklozenge'"),
    "always": ("□", r"\square"),
    "historically": ("■", r"\blacksquare"),
    "{": ("{", r"\{"),
    "}": ("}", r"\}"),
    "*": ("∞", r"\infty"),
    ",": (", ", ","),
    ":": (" : ", ":"),
    "_": ("_", r"\_"),
    "...": ("…", r"\dots"),
}
_BETWEEN = {
    "->": ("→", r"\rightarrow"),
    "and": ("∧", r"\land"),
    "or": ("∨", r"\lor"),
    "until": ("U", r"\mathbin{\mathsf{U}}"),
    "since": ("S", r"\mathbin{\mathsf{S}}"),
    "matched": ("M", r"\mathbin{\mathsf{M}}"),
    "like": ("like", r"\mathrel{\mathrm{like}}"),
    "<=": ("≤", r"\leq"),
    ">=": ("≥", r"\geq"),
    "!=": ("≠", r"\neq"),
    **{symbol: (symbol, symbol) for symbol in "=<>"},
    **{symbol: (operator.sign, operator.latex) for symbol, operator in OPERATORS.items()},
}

# MathJax reads no commands inside \text, so these are set between its pieces, where every typesetter knows them.
_ESCAPES = {"\\": r"\backslash", "~": r"{\sim}", "^": r"\hat{\ }", "`": r"\grave{\ }"}
_ESCAPES |= {c: f"\\{c}" for c in "#$%&_{}"} | {c: f"{{{c}}}" for c in "<>|"}


@dataclass(frozen=True)
class Sign:
    """One piece of a formula, as Unicode `text` and as `latex`. `below` is its subscript."""

    kind: Literal["symbol", "between", "variable", "word", "text"]
    text: str
    latex: str
    below: tuple[Sign, ...] = ()


_SPACE = Sign("symbol", " ", r"\;")


def latex(norm: Norm | Claim, vocabulary: Vocabulary) -> str:
    """For math mode, with amsmath and amssymb."""
    lines = [_joined(line) for line in signs(norm, vocabulary)]
    if len(lines) == 1:
        return lines[0]
    return "\\begin{aligned}\n& " + " \\\\\n& \\quad ".join(lines) + "\n\\end{aligned}"


def signs(norm: Norm | Claim, vocabulary: Vocabulary) -> list[list[Sign]]:
    """A line for the formula, and one for each clause that bears on its verdicts."""
    if isinstance(norm, Claim):
        head, formula, _, _ = forms_of(norm.ban, vocabulary)
        claimed = [*_signs(forms.opening("exists", head)), _symbol(":")]
        keyword = _word("possible " if norm.possible else "never ")
        return [[keyword, *claimed, *_signs((formula or forms.truth(True)).tokens)]]
    head, condition, requirement, clauses = forms_of(norm, vocabulary)
    rule = [*_signs(forms.opening("forall", head)), _symbol(":")]
    if condition:
        rule += [*_signs(condition.tokens), _between("->")]
    return [rule + _signs(requirement.tokens), *map(_clause, clauses)]


def _clause(parts: Mapping[str, Form]) -> list[Sign]:
    line: list[Sign] = []
    for keyword, form in parts.items():
        line += [_word(f" {keyword} " if line else f"{keyword} "), *_signs(form.tokens)]
    return line


def _signs(tokens: Sequence[Token]) -> list[Sign]:
    found: list[Sign] = []
    for place, token in enumerate(tokens):
        match token.kind:
            case Kind.SPACE:
                if _needs_space(found[-1], tokens[place + 1]):
                    found.append(_SPACE)
            case Kind.WINDOW:
                found[-1] = replace(found[-1], below=(_symbol("["), *_signs(token.inside), _symbol("]")))
            case Kind.KEYWORD:
                found.append(_symbol(token.text) if token.text in _SIGNS else _word(token.text))
            case Kind.INFIX:
                found.append(_between(token.text))
            case Kind.PUNCTUATION:
                found.append(_symbol(token.text))
            case Kind.NAME:
                is_letter = len(token.text) == 1 and token.text in ascii_lowercase
                found.append(Sign("variable", token.text, token.text) if is_letter else _text(token.text))
            case Kind.FIELD:
                found.append(_text(token.text))
            case Kind.QUOTED:
                found.append(_text(f"“{token.content}”"))
            case Kind.NUMBER:
                # Math mode would set the sign of an exponent as an operator.
                found.append(_text(token.text) if "e" in token.text else Sign("text", token.text, token.text))
            case Kind.UNIT:
                found += [_SPACE, _text(token.text)]
            case _:
                assert_never(token.kind)
    return found


def _needs_space(before: Sign, after: Token) -> bool:
    """Math mode drops spaces. Operators and opening symbols have their own, so only those between words are kept."""
    if before.kind == "between" or after.kind is Kind.INFIX:
        return False
    return before.kind != "symbol" or before.text in (")", "∞")


def _between(operator: str) -> Sign:
    text, source = _BETWEEN[operator]
    return Sign("between", text, source)


def _symbol(written: str) -> Sign:
    text, source = _SIGNS.get(written, (written, written))
    return Sign("symbol", text, source)


def _word(text: str) -> Sign:
    return Sign("word", text, rf"\textsf{{{text}}}")


def _text(text: str) -> Sign:
    return Sign("text", text, _escaped(text))


def _escaped(text: str) -> str:
    printable = "".join(character if character.isprintable() else " " for character in text)
    pieces = re.split(f"([{re.escape(''.join(_ESCAPES))}])", printable)
    return "".join(_ESCAPES.get(piece, rf"\text{{{piece}}}") for piece in pieces if piece)


def _joined(line: Sequence[Sign]) -> str:
    source = ""
    for sign in line:
        tight = not source or source.endswith(("(", "[")) or sign.latex in ("(", ")", "]", ",", ":")
        source += sign.latex if tight else f" {sign.latex}"
        if sign.below:
            source += f"_{{{_joined(sign.below)}}}"
    return source
