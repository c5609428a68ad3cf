"""From a text to its canonical layout, checked to say the same."""

from __future__ import annotations

from collections.abc import Iterator

from lark import Token, Tree

from normdsl.diagnostics import InputError, Source, Span, error
from normdsl.language.syntax import ast
from normdsl.language.syntax.formatter.boxes import render
from normdsl.language.syntax.formatter.layout import BoxBuilder
from normdsl.language.syntax.formatter.words import words_of
from normdsl.language.syntax.parser import lark_parser, parse_norms, parse_scenario, parse_tree
from normdsl.language.syntax.scan import comments
from normdsl.language.syntax.transformer import MAX_NESTING


def formatted(source: Source, *, scenario: bool = False) -> str:
    """The text must parse, but need not compile. Its lines end in "\\n", and so do the result's."""
    parse = parse_scenario if scenario else parse_norms
    before = parse(source)
    tree = parse_tree(
        lark_parser(scenario, every_token=True), source.text, "scenario_file" if scenario else "norm_file"
    )
    text = render(BoxBuilder(words_of(source.text, list(_tokens(tree, source)))).file(tree))
    try:
        if text == source.text or _content(parse(Source(source.name, text))) == _content(before):
            return text
    except InputError:
        pass
    raise error(
        "this file was left as it is, because its new layout would not say the same",
        source.name,
        "the fault is in normdsl, not in the file: please report it",
    )


def _tokens(tree: Tree[Token], source: Source) -> Iterator[Token]:
    """In order. Brackets count towards the depth here, which they do not in the syntax tree."""
    stack: list[tuple[Tree[Token] | Token, int]] = [(tree, 0)]
    while stack:
        node, depth = stack.pop()
        if isinstance(node, Tree):
            stack += [(child, depth + 1) for child in reversed(node.children)]
        elif depth <= MAX_NESTING + 1:
            yield node
        else:
            span = Span(source, node.start_pos or 0, node.end_pos or 0)
            raise error(f"this is nested more than {MAX_NESTING} deep", span, "write it in smaller parts")


def _content(file: ast.File) -> tuple[object, list[str]]:
    return _shape(file.declarations), comments(file.source.text)


def _shape(part: object) -> object:
    """A tree without its spans."""
    if isinstance(part, ast.Node):
        return type(part), [_shape(value) for name, value in vars(part).items() if name != "span"]
    return [_shape(item) for item in part] if isinstance(part, tuple) else part
