"""Blocks as one HTML file that opens offline. Every template escapes what it is given."""

from __future__ import annotations

import base64
import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from normdsl.diagnostics import Diagnostic, counted
from normdsl.language.printer import percent
from normdsl.report.blocks import Block, Callout, Figure, Folded, Fragment, Table, Tone
from normdsl.semantics.english import statements
from normdsl.semantics.latex import latex, signs

_DOTS_PER_INCH = 160
_FEW_NOTES, _MOST_WARNINGS, _MOST_NOTES = 3, 6, 500
_TONES: Mapping[str, Tone] = {"error": "bad", "warning": "warning", "note": "plain"}


def shown(value: object, spec: str = "") -> str:
    """A value as the text of a table's cell. Without a format `spec`, small numbers get four significant digits."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple):
        return ", ".join(shown(item, spec) for item in value)
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {shown(item)}" for key, item in value.items()) + "}"
    if isinstance(value, datetime) and not spec:
        return value.isoformat(" ", "minutes").removesuffix(" 00:00")
    if isinstance(value, str):
        return value
    if spec or not isinstance(value, int | float):
        return format(value, spec)
    return f"{value:,.0f}" if isinstance(value, int) or 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def note_blocks(notes: Iterable[Diagnostic]) -> Iterator[Block]:
    """Each once and without its detail, warnings first. Where there are many, the lesser ones are folded away."""
    distinct = dict.fromkeys(replace(note, detail=None) for note in notes)
    ordered = sorted(distinct, key=lambda note: note.severity == "note")
    serious = sum(note.severity != "note" for note in ordered)
    in_view = len(ordered) if len(ordered) <= _FEW_NOTES else min(serious, _MOST_WARNINGS)
    yield from map(_callout, ordered[:in_view])
    if rest := ordered[in_view:]:
        summary = counted(len(rest), "more note" if in_view else "note")
        yield Folded(summary, [_callout(note) for note in rest[:_MOST_NOTES]])


def _callout(note: Diagnostic) -> Callout:
    place = f" ({note.place})" if note.place else ""
    sentences = [f"{note.message}{place}", note.help or ""]
    text = " ".join(
        part[0].upper() + part[1:] + ("" if part[-1] in ".?" else ".") for part in sentences if part
    )
    return Callout(text, _TONES[note.severity])


def _prose(text: str) -> Markup:
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader("normdsl.report"), PackageLoader("normdsl", ".")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"shown": shown, "percent": percent, "prose": _prose, "counted": counted}
    for wording in (statements, signs, latex):
        environment.filters[wording.__name__] = lambda norm, claim=None, word=wording: word(
            claim or norm, norm.vocabulary
        )
    return environment


def fill(template: str, **values: object) -> Markup:
    """Render a template, which is named as in a `Fragment`."""
    return Markup(_templates().get_template(template).render(values))


@dataclass
class Page:
    """Gathers sections, and in `figures` the contents of their figures by file name."""

    title: str
    subtitle: str = ""
    sections: list[tuple[str, Markup]] = field(default_factory=list)
    figures: dict[str, bytes] = field(default_factory=dict)

    def add(self, heading: str, blocks: Iterable[Block], prefix: str = "") -> None:
        """Add a section. The names of its figures' files start with `prefix`."""
        self.sections.append((heading, self._html(blocks, prefix)))

    def html(self) -> str:
        return str(fill("page.html", page=self))

    def _html(self, blocks: Iterable[Block], prefix: str) -> Markup:
        return Markup("\n").join(self._block(block, prefix) for block in blocks)

    def _block(self, block: Block, prefix: str) -> Markup:
        extra: dict[str, object] = {}
        match block:
            case Fragment():
                for name, drawing in block.drawings.items():
                    self._keep(prefix + name, "svg", drawing.encode())
                return fill(block.template, **block.values)
            case Folded():
                extra["inner"] = self._html(block.blocks, prefix)
            case Figure():
                picture = io.BytesIO()
                block.figure.savefig(picture, format="png", dpi=_DOTS_PER_INCH, metadata={"Software": None})
                self._keep(prefix + block.name, "png", picture.getvalue())
                extra["png"] = base64.b64encode(picture.getvalue()).decode()
            case Table():
                frame = block.frame.head(block.most)
                extra["columns"] = [(name, kind.is_numeric()) for name, kind in frame.schema.items()]
                specs = [block.formats.get(name, "") for name in frame.columns]
                extra["rows"] = [list(map(shown, row, specs)) for row in frame.iter_rows()]
        return fill("block.html", kind=type(block).__name__, block=block, **extra)

    def _keep(self, name: str, suffix: str, content: bytes) -> None:
        stem = re.sub(r"[^\w.-]+", "_", name).strip("._")[:80]
        file, count = f"{stem}.{suffix}", 1
        while file in self.figures:
            count += 1
            file = f"{stem}-{count}.{suffix}"
        self.figures[file] = content
