"""Arguments and flags that several commands share."""

import enum
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from normdsl.language.model import NormSet


class Format(enum.StrEnum):
    TEXT = "text"
    JSON = "json"


_TIMES = "What the log covers"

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
OpenOption = Annotated[
    bool,
    typer.Option(
        "--open",
        help="Histories may go on, so `last` and endless windows stay undecided.",
        rich_help_panel=_TIMES,
    ),
]
SinceOption = Annotated[
    str | None,
    typer.Option(
        metavar="TIME",
        help="Report occasions from this time on, with the whole log in view.",
        rich_help_panel=_TIMES,
    ),
]
BeforeOption = Annotated[
    str | None,
    typer.Option(
        metavar="TIME",
        help="Report occasions before this time, with the whole log in view.",
        rich_help_panel=_TIMES,
    ),
]
StartOption = Annotated[
    str | None,
    typer.Option(
        "--extract-start",
        metavar="TIME",
        help="The log was cut at this time: what came earlier is unknown.",
        rich_help_panel=_TIMES,
    ),
]


def load_norms(source: str, spaces: list[str] | None) -> "NormSet":
    from normdsl.language.loader import load

    norms = load(source)
    return norms.select(*spaces) if spaces else norms
