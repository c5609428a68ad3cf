"""What surrounds a place in a text that need not parse: its declaration, and the brackets that are open."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from normdsl.language.syntax.scan import DECLARATIONS, TOKEN

_BEGINS = re.compile(rf"holidays\s*=|(?:{'|'.join(DECLARATIONS)})\b(?![ \t]*[=:(.])")


@dataclass
class Bracket:
    """`key` is the setting or block that the bracket belongs to, and `callee` the name before a round one."""

    symbol: str
    key: str | None
    callee: str | None
    commas: int = 0


@dataclass
class Context:
    """`tokens` run from the start of the declaration, without comments."""

    start: int = 0
    tokens: list[re.Match[str]] = field(default_factory=list)
    brackets: list[Bracket] = field(default_factory=list)

    @property
    def declaration(self) -> str:
        return self.tokens[0][0] if self.tokens else ""

    @property
    def call(self) -> Bracket:
        """The innermost round bracket."""
        rounds = (bracket for bracket in reversed(self.brackets) if bracket.symbol == "(")
        return next(rounds, Bracket("(", None, None))

    def back(self, count: int) -> str:
        """The token so many back, where 1 is the last."""
        return self.tokens[-count][0] if count <= len(self.tokens) else ""

    def add(self, token: re.Match[str]) -> None:
        symbol = token[0]
        if symbol in ("(", "[", "{"):
            self.brackets.append(Bracket(symbol, self._key(symbol), self.back(1) if symbol == "(" else None))
        elif symbol in (")", "]", "}") and self.brackets:
            self.brackets.pop()
        elif symbol == "," and self.brackets:
            self.brackets[-1].commas += 1
        self.tokens.append(token)

    def _key(self, symbol: str) -> str | None:
        skipped = 1 if symbol == "(" else 0
        if self.back(1 + skipped) in ("=", ":"):
            return self.back(2 + skipped)
        if symbol != "{" or self.back(1) in ("[", ","):
            return None
        has_name = self.back(2).isidentifier() and self.back(3) not in ("=", ".")
        return self.back(2 if has_name else 1)


def contexts(text: str, stop: int) -> Iterator[Context]:
    """Each declaration before `stop`, as it stands at its end.

    One begins at a keyword that leads its line: outside brackets, or at the margin if some were left open.
    """
    context, end = Context(), 0
    for token in TOKEN.finditer(text, 0, stop):
        _, newline, margin = text[end : token.start()].rpartition("\n")
        end = token.end()
        if newline and not (margin and context.brackets) and _BEGINS.match(text, token.start()):
            yield context
            context = Context(token.start())
        if not token["comment"]:
            context.add(token)
    yield context


def context_at(text: str, offset: int) -> Context:
    *_, context = contexts(text, offset)
    return context


def token_at(text: str, offset: int) -> re.Match[str] | None:
    """The name, quoted text or comment that the offset is in, or at an end of."""
    for token in TOKEN.finditer(text, text.rfind("\n", 0, offset) + 1):
        if token.start() > offset:
            break
        if offset <= token.end() and token.lastgroup:
            return token
    return None
