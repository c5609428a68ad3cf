"""A norm in the notation of metric temporal logic, as LaTeX or as signs for another typesetter.

The signs are those of the text that `show` writes, so the two put their brackets in the same places.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from normdsl.language import core
from normdsl.language.model import Clock, Norm, Vocabulary
from normdsl.language.operators import OPERATORS
from normdsl.language.printer import RESERVED, show, show_duration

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
    "...": ("…", r"\dots"),
}
_BETWEEN = {
    "->": ("→", r"\rightarrow"),
    "and": ("∧", r"\land"),
    "or": ("∨", r"\lor"),
    "until": ("U", r"\mathbin{\mathsf{U}}"),
    "since": ("S", r"\mathbin{\mathsf{S}}"),
    "like": ("like", r"\mathrel{\mathrm{like}}"),
    "<=": ("≤", r"\leq"),
    ">=": ("≥", r"\geq"),
    "!=": ("≠", r"\neq"),
    **{symbol: (symbol, symbol) for symbol in "=<>"},
    **{symbol: (operator.sign, operator.latex) for symbol, operator in OPERATORS.items()},
}

_TOKEN = re.compile(
    r"""(?P<text>"(?:\\.|[^"\\])*") | \[(?P<window>[^\]]*)\] | [ ](?P<between>->|[<>!]=|[-=<>+*/^])[ ]
    | (?P<number>\d[\d.]*(?:e[+-]\d+)?)(?P<unit>[a-z]*) | (?P<field>\.?)(?P<word>\w+) | (?P<other>\.\.\.|\S)""",
    re.VERBOSE,
)
# MathJax reads no commands inside \text, so these are set between its pieces, where every typesetter knows them.
_ESCAPES = {"\\": r"\backslash", "~": r"{\sim}", "^": r"\hat{\ }", "`": r"\grave{\ }"}
_ESCAPES |= {c: f"\\{c}" for c in "#$%&_{}"} | {c: f"{{{c}}}" for c in "<>|"}


@dataclass(frozen=True)
class Sign:
    kind: Literal["symbol", "between", "variable", "word", "text"]
    text: str
    latex: str
    below: tuple[Sign, ...] = ()


_SPACE = Sign("symbol", " ", r"\;")


def latex(norm: Norm, vocabulary: Vocabulary) -> str:
    """For math mode, with amsmath and amssymb."""
    lines = [_joined(line) for line in signs(norm, vocabulary)]
    if len(lines) == 1:
        return lines[0]
    return "\\begin{aligned}\n& " + " \\\\\n& \\quad ".join(lines) + "\n\\end{aligned}"


def signs(norm: Norm, vocabulary: Vocabulary) -> list[list[Sign]]:
    """A line for the formula, and one for each clause that bears on its verdicts."""

    def formula(node: core.Node) -> list[Sign]:
        return _read(show(node, vocabulary, norm.clock, norm.agent))

    timed = any(node.contains([core.Now]) for node in norm.formulas)
    rule = _read(f"forall {norm.agent}{', t' * timed}:")
    if norm.condition is not core.TRUE:
        rule += [*formula(norm.condition), *_read(" -> ")]
    lines = [rule + formula(norm.requirement)]
    if every := norm.every:
        period = show_duration(every.length) if norm.clock is Clock.TIMESTAMPS else str(every.length)
        spell = [_word(" from "), *formula(every.start), _word(" until "), *formula(every.stop)]
        lines.append([_word("every "), *_read(period), *spell])
    clauses = {"unless ": norm.unless, "otherwise ": norm.otherwise}
    return lines + [[_word(word), *formula(node)] for word, node in clauses.items() if node is not core.FALSE]


def _read(text: str) -> list[Sign]:
    found: list[Sign] = []
    for token in _TOKEN.finditer(text):
        if token["window"]:
            found[-1] = replace(found[-1], below=(_symbol("["), *_read(token["window"]), _symbol("]")))
            continue
        sign = _sign(token)
        # Math mode drops spaces, so those that keep two words apart are put back.
        spaced = text[token.start() - 1] == " " and found and "between" not in (found[-1].kind, sign.kind)
        if spaced and (found[-1].kind != "symbol" or found[-1].text == ")"):
            found.append(_SPACE)
        found += [sign, _SPACE, _text(token["unit"])] if token["unit"] else [sign]
    return found


def _sign(token: re.Match[str]) -> Sign:
    word, number = token["word"] or "", token["number"]
    if token["text"]:
        return _text("“" + re.sub(r"\\(.)", r"\1", token["text"][1:-1]) + "”")
    if number:
        return _text(number) if "e" in number else Sign("text", number, number)
    if token["field"]:
        return _text(f".{word}")
    if (operator := token["between"] or word) in _BETWEEN:
        return Sign("between", *_BETWEEN[operator])
    if not word or word in _SIGNS:
        return _symbol(token["other"] or word)
    if word in RESERVED:
        return _word(word)
    return Sign("variable", word, word) if re.fullmatch("[a-z]", word) else _text(word)


def _symbol(text: str) -> Sign:
    return Sign("symbol", *_SIGNS.get(text, (text, text if text in "()[]-" else _escaped(text))))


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
        source += " " * (not tight) + sign.latex + (f"_{{{_joined(sign.below)}}}" if sign.below else "")
    return source
