"""What a report is made of.

Every string is escaped; in prose, `backticks` mark code.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import matplotlib.figure
    import polars as pl

Tone = Literal["plain", "good", "warning", "bad"]


class Block:
    """A part of a page."""


@dataclass(frozen=True)
class Heading(Block):
    text: str


@dataclass(frozen=True)
class Text(Block):
    """A paragraph."""

    text: str


@dataclass(frozen=True)
class Callout(Block):
    """A paragraph that must not be missed, such as that the data is synthetic."""

    text: str
    tone: Tone = "warning"


@dataclass(frozen=True)
class Code(Block):
    text: str


@dataclass(frozen=True)
class Stats(Block):
    """A row of headline figures, each under its label: `{"agents": 110, "converged": "98%"}`."""

    items: Mapping[str, str | float | None]


@dataclass(frozen=True)
class Table(Block):
    """Column names are the headers. `formats` gives a column a format spec, such as `.1%`.

    Numbers otherwise show four significant digits. Rows past `most` are left out, and the page says so.
    """

    frame: pl.DataFrame
    caption: str = ""
    formats: Mapping[str, str] = field(default_factory=dict)
    most: int = 200


@dataclass(frozen=True)
class Figure(Block):
    """Made with `normdsl.report.style.subplots`, and also saved as `figures/STAGE.NAME.png`."""

    name: str
    figure: matplotlib.figure.Figure
    caption: str = ""


@dataclass(frozen=True)
class Fragment(Block):
    """A template filled with values. `drawings` are SVG texts by name, to save in `figures/`.

    A shared template goes by its name in `report/templates/`, and a feature's own by its path in the package.
    """

    template: str
    values: Mapping[str, object]
    drawings: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Claim:
    """What a paper says beside what this run gave. `agrees` is None where they cannot be compared."""

    subject: str
    paper: str
    ours: str
    agrees: bool | None = None
    note: str = ""


@dataclass(frozen=True)
class Claims(Block):
    claims: Sequence[Claim]
    caption: str = ""


@dataclass(frozen=True)
class Folded(Block):
    """Blocks that stay out of sight until the reader opens them."""

    summary: str
    blocks: Sequence[Block]
