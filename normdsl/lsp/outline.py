"""What a text and its imports declare, as far as they parse."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Literal

from normdsl.diagnostics import InputError, Source
from normdsl.language.declare.convert import Conversion
from normdsl.language.loader import locate_import, read_source
from normdsl.language.model import fold
from normdsl.language.syntax import ast
from normdsl.language.syntax.parser import parse_part
from normdsl.lsp.context import contexts

Kind = Literal[
    "sort", "member", "role", "action", "state", "definition", "norm", "claim", "space", "variable"
]


@dataclass(frozen=True)
class Declared:
    kind: Kind
    name: ast.Name | ast.Text
    declaration: ast.Node

    def is_called(self, name: str) -> bool:
        return (
            fold(name) == fold(self.name.text) if self.kind in ("member", "role") else name == self.name.text
        )


class Outline:
    """Imports are read from disk. `paths` has the file of each source, by its name in messages."""

    def __init__(self, source: Source, path: Path, scenario: bool) -> None:
        self.own = _declarations(source, scenario)
        self.paths = {source.name: path}
        self.symbols = list(_symbols(self.own))
        # Each imported source's name, with the import in this text that brings it in.
        self.routes: dict[str, ast.Import] = {}
        self._seen = {path.resolve()}
        for node in self.own:
            if isinstance(node, ast.Import):
                self._follow(node, path.parent)

    def _follow(self, route: ast.Import, folder: Path) -> None:
        waiting = [(route, folder)]
        while waiting:
            node, folder = waiting.pop(0)
            with suppress(InputError):
                path, name = locate_import(node.target, folder)
                self.paths.setdefault(name, path)
                self.routes.setdefault(name, route)
                source = read_source(path, name, node.span)
                if path.resolve() in self._seen:
                    continue
                self._seen.add(path.resolve())
                if path.suffix.lower() == ".decl":
                    source = Conversion(source).source
                    self.routes[source.name] = route
                declarations = _declarations(source, path.suffix.lower() == ".scenario")
                self.symbols += _symbols(declarations)
                waiting += [(other, path.parent) for other in declarations if isinstance(other, ast.Import)]

    def of(self, *kinds: Kind) -> list[Declared]:
        return [symbol for kind in kinds for symbol in self.symbols if symbol.kind == kind]

    def find(self, name: str, *kinds: Kind) -> Declared | None:
        """The earlier kinds are preferred."""
        return next((symbol for symbol in self.of(*kinds) if symbol.is_called(name)), None)

    def members(self, domain: ast.Node | None) -> list[Declared]:
        """Of a sort that is named, or listed in place. An open sort has none."""
        if isinstance(domain, ast.Name):
            sort = self.find(domain.text, "sort")
            return [member for member in self.of("member") if sort and member.declaration is sort.declaration]
        items = domain.items if isinstance(domain, ast.SetOf) else ()
        return [member for member in self.of("member") if any(member.name is item for item in items)]

    def around(self, offset: int) -> list[ast.Node]:
        """The nodes that hold an offset, from the outermost. None do in a declaration that does not parse."""
        declaration = next((node for node in self.own if node.span.start <= offset < node.span.end), None)
        return [node for node in ast.walk(declaration) if node.span.start <= offset < node.span.end]


def _declarations(source: Source, scenario: bool) -> list[ast.Node]:
    if whole := parse_part(source, 0, len(source.text), scenario):
        return list(whole)
    found: list[ast.Node] = []
    starts = [context.start for context in contexts(source.text, len(source.text))]
    for start, stop in pairwise([*starts, len(source.text)]):
        # What is being typed on a later line does not hide a declaration that is whole on its first.
        line_end = max(start, source.text.find("\n", start, stop))
        found += (
            parse_part(source, start, stop, scenario) or parse_part(source, start, line_end, scenario) or ()
        )
    return found


def _symbols(declarations: list[ast.Node]) -> Iterator[Declared]:
    for node in declarations:
        match node:
            case ast.Group(keyword="sort"):
                yield Declared("sort", node.name, node)
                yield from (Declared("member", member, node) for member in node.members)
            case ast.Group():
                yield from (Declared("role", role, node) for role in (node.name, *node.members))
            case ast.Action():
                yield Declared("action", node.name, node)
                sets = (one.domain for one in node.parameters if isinstance(one.domain, ast.SetOf))
                items = (item for members in sets for item in members.items)
                yield from (
                    Declared("member", item, node) for item in items if isinstance(item, ast.Name | ast.Text)
                )
            case ast.State():
                yield Declared("state", node.name, node)
            case ast.Definition():
                yield Declared("definition", node.name, node)
            case ast.Norm():
                yield Declared("norm", node.name, node)
            case ast.Claim():
                yield Declared("claim", node.name, node)
            case ast.ListedSpace() | ast.GeneratedSpace():
                yield Declared("space", node.name, node)
