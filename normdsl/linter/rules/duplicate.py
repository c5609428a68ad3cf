"""A file that says the same thing twice. Saying two different things under one name is an error in itself."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence

from normdsl.diagnostics import Span
from normdsl.language.model import fold
from normdsl.language.syntax import ast
from normdsl.linter.finding import Finding


def find(files: Sequence[ast.File]) -> Iterator[Finding]:
    for file in files:
        seen: dict[Hashable, Span] = {}
        for declaration in file.declarations:
            for key, what, span in _statements(declaration):
                if (first := seen.setdefault(key, span)) != span:
                    yield Finding("duplicate", f"{what} twice", span, help=f"the first is at {first}")
                    # The members of a declaration that is repeated as a whole need no findings of their own.
                    if isinstance(declaration, ast.Group | ast.Action) and span is declaration.name.span:
                        break


def _statements(declaration: ast.Node) -> Iterator[tuple[Hashable, str, Span]]:
    """What a declaration says, the whole first and then its parts: a key, the words for it, and its place."""
    match declaration:
        case ast.Import(target=target):
            yield ("import", target.span.text), f"`{target.span.text}` is imported", target.span
        case ast.Group(keyword=keyword, name=name, members=members):
            whole = keyword, fold(name.text), frozenset(fold(member.text) for member in members)
            yield whole, f"the {keyword} `{name.text}` is declared", name.span
            yield from _members(keyword, name.text, members)
        case ast.Action(name=name, parameters=parameters):
            written = tuple("".join(parameter.span.text.split()) for parameter in parameters)
            yield ("action", name.text, written), f"the action `{name.text}` is declared", name.span
            for position, domain in enumerate(parameter.domain for parameter in parameters):
                yield from _members(
                    f"argument {position}", name.text, domain.items if isinstance(domain, ast.SetOf) else ()
                )
        case ast.Norm(name=name, rule=rule):
            for span in (clause.span for clause in rule.clauses if clause.keyword == "unless"):
                yield (
                    ("unless", name.text, tuple(span.text.split())),
                    f"`{name.text}` has this `unless` clause",
                    span,
                )
        case ast.State(name=name):
            yield ("state", name.text), f"the state `{name.text}` is declared", name.span
        case ast.ListedSpace(name=name, members=members):
            yield from _members("space", name.text, members)
        case ast.Holidays(dates=dates):
            yield from _members("holidays", "holidays", dates)


def _members(kind: str, owner: str, members: Sequence[ast.Expr]) -> Iterator[tuple[Hashable, str, Span]]:
    for member in members:
        if isinstance(member, ast.Name | ast.Text):
            # Norms' names are the only ones whose letter case counts.
            key = member.text if kind == "space" else fold(member.text)
            yield (kind, "member", owner, key), f"`{member.text}` is listed in `{owner}`", member.span
