"""Arguments and flags that several commands share."""

import enum
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from normdsl.language.model import NormSet


class Format(enum.StrEnum):
    TEXT = "text"
    JSON = "json"


NormsArgument = Annotated[
    str,
    typer.Argument(
        metavar="NORMS", help="A .norm file, a Declare .decl file, or a bundled name such as std.vertigo."
    ),
]
LogArgument = Annotated[
    str,
    typer.Argument(
        metavar="LOG", help="A CSV, TSV, Parquet, XES, xlsx or JSON Lines file, or a folder of them."
    ),
]
FormatOption = Annotated[Format, typer.Option("--format", help="json prints one document and nothing else.")]
SpaceOption = Annotated[
    list[str] | None,
    typer.Option("--space", metavar="NAME", help="Work on this space or norm alone. May be repeated."),
]


def load_norms(source: str, spaces: list[str] | None) -> "NormSet":
    from normdsl.language.loader import load

    norms = load(source)
    return norms.select(*spaces) if spaces else norms
