"""Text to a syntax tree, with every syntax error that one pass can find."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.resources import files
from itertools import islice
from pathlib import Path

from lark import Lark, TextSlice, Token, Tree, UnexpectedInput
from lark.lark import PostLex

from normdsl.diagnostics import Diagnostic, InputError, Source
from normdsl.language.syntax import ast
from normdsl.language.syntax.errors import explain_mistake
from normdsl.language.syntax.scan import DECLARATIONS, WORLD_LINES
from normdsl.language.syntax.transformer import Builder

MAX_ERRORS = 20

_DECLARATION = re.compile(rf"^[ \t]*({'|'.join(DECLARATIONS)})[ \t]+[^\s=]", re.MULTILINE)
_WORLD_LINE = re.compile(rf"^[ \t]*({'|'.join(WORLD_LINES)})\b", re.MULTILINE)


class _WholeWords(PostLex):
    """Keeps the lexer from reading `order` as `or` and `der` where no name may stand."""

    always_accept = ("NAME",)

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        return stream


def grammar(scenario: bool) -> str:
    names = ["norm.lark", "scenario.lark"] if scenario else ["norm.lark"]
    return "\n".join(files("normdsl.grammars").joinpath(name).read_text(encoding="utf-8") for name in names)


@cache
def lark_parser(scenario: bool, every_token: bool = False) -> Lark:
    """With `every_token`, a tree keeps its keywords and punctuation, for the formatter."""
    start = ["scenario_file", "value"] if scenario else ["norm_file"]
    # Building the tables takes as long as importing Polars. They are kept with the package's own bytecode,
    # and not in Lark's shared temporary folder, from which anyone's pickle would be loaded.
    name = f"{start[0]}{'_tokens' * every_token}.{sys.implementation.cache_tag}.lalr"
    tables = Path(str(files("normdsl.grammars")), "__pycache__", name)
    with suppress(OSError):
        tables.parent.mkdir(exist_ok=True)
    return Lark(
        grammar(scenario),
        parser="lalr",
        start=start,
        postlex=_WholeWords(),
        propagate_positions=not every_token,
        keep_all_tokens=every_token,
        maybe_placeholders=not every_token,
        cache=str(tables),
    )


def parse_tree(parser: Lark, text: str | TextSlice[str], start: str) -> Tree[Token]:
    """Lark's tree of a text, in which `if` is a name if the text can only be read so.

    Every other keyword stands where no name can. But `if (x)` and `if - 1` may start a conditional, or use a
    definition called `if`, and one word of lookahead cannot tell which. Of two mistakes, the later is raised.
    """
    try:
        return parser.parse(text, start=start)
    except UnexpectedInput as mistake:
        if not re.search(r"\bif\b", text if isinstance(text, str) else text.text):
            raise
        reader = parser.parse_interactive(text, start=start)
        token = None
        try:
            for token in reader.iter_parse():
                token.type = "NAME" if token.type == "IF" else token.type
            tree: Tree[Token] = reader.feed_eof(token)  # type: ignore[no-untyped-call]
        except UnexpectedInput as other:
            raise max(mistake, other, key=_position) from None
        return tree


def _position(mistake: UnexpectedInput) -> int:
    return sys.maxsize if getattr(mistake, "token", None) == "" else mistake.pos_in_stream or 0


def parse_norms(source: Source) -> ast.File:
    return _parse_file(source, lark_parser(False), "norm_file")


def parse_scenario(source: Source) -> ast.File:
    return _parse_file(source, lark_parser(True), "scenario_file")


def parse_value(source: Source) -> ast.Expr:
    """The right side of one setting."""
    parser = lark_parser(True)
    try:
        value: ast.Expr = Builder(source).build(parse_tree(parser, source.text, "value"))
    except UnexpectedInput as mistake:
        raise InputError(explain_mistake(mistake, source, parser, 0)) from None
    return value


def parse_part(source: Source, start: int, stop: int, scenario: bool) -> tuple[ast.Node, ...] | None:
    """The declarations between two offsets, or None if that text does not parse."""
    parser = lark_parser(scenario)
    with suppress(UnexpectedInput, InputError):
        tree = parse_tree(parser, source.text[start:stop], parser.options.start[0])
        file: ast.File = Builder(source, start).build(tree)
        return file.declarations
    return None


def next_words(text: str, scenario: bool) -> tuple[set[str], bool] | None:
    """The keywords that may follow the beginning of a file, and whether a name may. None after a mistake."""
    parser = lark_parser(scenario)
    reader = parser.parse_interactive(text, start=parser.options.start[0])
    try:
        reader.exhaust_lexer()
    except UnexpectedInput:
        return None
    accepted = reader.accepts()  # type: ignore[no-untyped-call]
    spellings = (terminal.pattern.value for terminal in parser.terminals if terminal.name in accepted)
    return set(filter(str.isalpha, filter(str.isascii, spellings))), "NAME" in accepted


def _parse_file(source: Source, parser: Lark, start: str) -> ast.File:
    try:
        tree = parse_tree(parser, source.text, start)
    except UnexpectedInput:
        raise InputError(*islice(_mistakes(source, parser, start), MAX_ERRORS)) from None
    file: ast.File = Builder(source).build(tree)
    return file


def _mistakes(source: Source, parser: Lark, start: str) -> Iterator[Diagnostic]:
    """Each syntax error, going on after one from the next line of a world, or else the next declaration."""
    text, position, last = source.text, 0, -1
    while True:
        try:
            parse_tree(parser, TextSlice(text, position, len(text)), start)
        except UnexpectedInput as mistake:
            at = min(len(text), _position(mistake))
            if at > last:
                yield explain_mistake(mistake, source, parser, position)
                if (mended := _without_world_line(text, position, at)) is not None:
                    text, last = mended, at
                    continue
            # The mistake may be that a declaration began while a bracket was open; then it is the next.
            keywords = (match.start(1) for match in _DECLARATION.finditer(text, position))
            resume = next((keyword for keyword in keywords if keyword >= at and keyword > position), None)
            if resume is None:
                return
            position, last = resume, at
        else:
            return


def _without_world_line(text: str, start: int, at: int) -> str | None:
    """The text with spaces for the line of a world that has the mistake, or None if no line of it follows."""
    declarations = list(_DECLARATION.finditer(text, start))
    opening = next((match for match in reversed(declarations) if match.start(1) < at), None)
    if opening is None or opening[1] != "world" or "{" not in text[opening.end() : at]:
        return None
    end = next((match.start(1) for match in declarations if match.start(1) >= at), len(text))
    lines = [match.start(1) for match in _WORLD_LINE.finditer(text, opening.end(), end)]
    faulty = max((line for line in lines if line < at), default=at)
    following = next((line for line in lines if line >= at), None)
    return None if following is None else text[:faulty] + " " * (following - faulty) + text[following:]
