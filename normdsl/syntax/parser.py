"""Text to a syntax tree, with every syntax error that one pass can find."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files

from lark import Lark, TextSlice, Token, UnexpectedInput
from lark.lark import PostLex

from normdsl.diagnostics import Diagnostic, InputError, Source
from normdsl.syntax import ast
from normdsl.syntax.mistakes import explain_mistake
from normdsl.syntax.tree import Builder

MAX_ERRORS = 20

_DECLARATION = re.compile(
    r"^[ \t]*(import|sort|role|action|state|def|norm|space|scenario|example)[ \t]+[^\s=]", re.MULTILINE
)


class _WholeWords(PostLex):
    """Keeps the lexer from reading `order` as `or` and `der` where no name may stand."""

    always_accept = ("NAME",)

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        return stream


def grammar(scenario: bool) -> str:
    names = ["norm.lark", "scenario.lark"] if scenario else ["norm.lark"]
    return "\n".join(files("normdsl.grammars").joinpath(name).read_text(encoding="utf-8") for name in names)


@cache
def lark_parser(scenario: bool) -> Lark:
    start = ["scenario_file", "value"] if scenario else ["norm_file"]
    return Lark(
        grammar(scenario), parser="lalr", start=start, postlex=_WholeWords(), propagate_positions=True
    )


def parse_norms(source: Source) -> ast.File:
    return _parse_file(source, lark_parser(False), "norm_file")


def parse_scenario(source: Source) -> ast.File:
    return _parse_file(source, lark_parser(True), "scenario_file")


def parse_value(source: Source) -> ast.Expr:
    """The right side of one setting."""
    parser = lark_parser(True)
    try:
        value: ast.Expr = Builder(source).build(parser.parse(source.text, start="value"))
    except UnexpectedInput as mistake:
        raise InputError(explain_mistake(mistake, source, parser, 0)) from None
    return value


def _parse_file(source: Source, parser: Lark, start: str) -> ast.File:
    problems: list[Diagnostic] = []
    position = 0
    while len(problems) < MAX_ERRORS:
        try:
            tree = parser.parse(TextSlice(source.text, position, None), start=start)
        except UnexpectedInput as mistake:
            problems.append(explain_mistake(mistake, source, parser, position))
            # Go on from the next declaration, which is on the mistake's own line if a bracket was left open.
            line_start = source.text.rfind("\n", 0, mistake.pos_in_stream) + 1
            resume = _DECLARATION.search(source.text, max(line_start, position + 1))
            if resume is None or getattr(mistake, "token", None) == "":
                break
            if resume.start(1) < (mistake.pos_in_stream or 0):
                resume = _DECLARATION.search(source.text, resume.end())
            if resume is None:
                break
            position = resume.start()
        else:
            if problems:
                break
            file: ast.File = Builder(source).build(tree)
            return file
    raise InputError(*problems)
