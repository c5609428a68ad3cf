"""A Pygments lexer for .norm and .scenario files. grammars/normdsl.tmLanguage.json colours the same words."""

from __future__ import annotations

from typing import Any, ClassVar

from pygments.lexer import RegexLexer, bygroups, words
from pygments.token import Comment, Keyword, Name, Number, Operator, Punctuation, String, Text, Whitespace

from normdsl.language.operators import AGGREGATES, function_names
from normdsl.language.syntax import scan

_KEYWORDS = """
    agent allow as at can carried ends every expect for from holidays of otherwise own pay penalty per reward shared
    source sweep target unless when where with
"""
_OPERATORS = """
    always and earlier else eventually exists forall historically if in later let like matched mod next not once or
    previous since then until
"""
_AGGREGATES = " ".join(AGGREGATES)


class NormLexer(RegexLexer):  # type: ignore[misc]
    name = "normdsl"
    aliases: ClassVar[list[str]] = ["normdsl", "norm", "scenario"]
    filenames: ClassVar[list[str]] = ["*.norm", "*.scenario"]

    tokens: ClassVar[dict[str, list[Any]]] = {
        "root": [
            (r"\s+", Whitespace),
            (scan.COMMENT, Comment.Single),
            (scan.STRING, String),
            (scan.NUMBER, Number),
            (r"\.\.", Operator),
            # Any keyword may be the name of a state or of a key.
            (rf"(\.)({scan.NAME})", bygroups(Punctuation, Name.Attribute)),
            (rf"(?!holidays\b){scan.NAME}(?=[ \t]*[=:])", Name),
            (rf"(def|norm|space)([ \t]+)({scan.NAME})", bygroups(Keyword, Whitespace, Name.Function)),
            (
                rf"(possible|never)([ \t]+)({scan.NAME})(?=[ \t]*[{{\"'“])",
                bygroups(Keyword, Whitespace, Name.Function),
            ),
            # These come before the keywords, because `log` is both.
            (
                words((*function_names(), *_AGGREGATES.split()), suffix=r"\b(?=\s*[(\[]|[ \t]+\w+:)"),
                Name.Builtin,
            ),
            (words((*scan.DECLARATIONS, *_KEYWORDS.split()), suffix=r"\b"), Keyword),
            (words(_OPERATORS.split(), suffix=r"\b"), Operator.Word),
            (words(("true", "false", "first", "last"), suffix=r"\b"), Keyword.Constant),
            (scan.NAME, Name),
            (r"<->|->|[<>!]=|[-+*/^%<>=∀∃¬∧∨⇒⟹→⇔⟺↔≤≥≠]", Operator),
            (r"[][(){},:.]", Punctuation),
            (r".", Text),
        ]
    }
