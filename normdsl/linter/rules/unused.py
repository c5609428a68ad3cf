"""A declaration that no norm uses."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from normdsl.diagnostics import Span, listed
from normdsl.language.model import NormSet, fold
from normdsl.language.syntax import ast
from normdsl.linter.finding import Finding

_ADVICE = "remove it, or end its line with `# allow unused`"


def find(norms: NormSet, files: Sequence[ast.File]) -> Iterator[Finding]:
    # A file with no norms or claims is a library, and a scenario's stages may use any name.
    declarations = [declaration for file in files for declaration in file.declarations]
    if not (norms.known or norms.claims) or any(
        isinstance(declaration, ast.Scenario) for declaration in declarations
    ):
        return
    # Where a name is declared twice, the use is recorded at one of the places.
    used = {_name(span) for span in norms.used}
    actions = norms.vocabulary.actions.values()
    for declaration in declarations:
        if isinstance(declaration, ast.Group | ast.Action | ast.State | ast.Definition):
            name, members = declaration.name, getattr(declaration, "members", ())
            kind = getattr(declaration, "keyword", type(declaration).__name__.lower())
            idle = [
                action for action in actions if action.verb == name.text and action.span not in norms.used
            ]
            if not any(_name(label.span) in used for label in (name, *members)):
                yield Finding("unused", f"no norm uses the {kind} `{name.text}`", name.span, help=_ADVICE)
            elif idle and kind == "action":
                claim = f"no norm uses {listed(action.name for action in idle)} of the action `{name.text}`"
                yield Finding(
                    "unused", claim, name.span, help="to keep them, end this line with `# allow unused`"
                )


def _name(span: Span) -> str:
    return fold(span.text.strip('"'))
