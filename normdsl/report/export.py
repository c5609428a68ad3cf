"""Files that a command writes where the user asks, and what they may take the place of."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from normdsl.diagnostics import error, listed
from normdsl.files import check_writable

# Every report has this in its head, and names the version of normdsl that made it.
_REPORT_POLICY = b"content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">"
_HEAD_BYTES = 1000


def head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


def _is_report(path: Path) -> bool:
    return _REPORT_POLICY in head(path) and re.search(rb"normdsl \d", path.read_bytes()) is not None


@dataclass(frozen=True)
class OutputKind:
    """A kind of output. An existing file is replaced without `--force` only if `is_ours` holds of it."""

    suffixes: Sequence[str]
    is_ours: Callable[[Path], bool]
    refusal: str


REPORT = OutputKind((".html", ".htm"), _is_report, "exists already, and is not a report of normdsl's")


def check_target(target: Path | None, kind: OutputKind, *inputs: str | Path, force: bool) -> None:
    """Refuse a file that cannot be written, or that would replace an input or someone's own file.

    A command asks before it does any work, and again before it writes, as the file may have appeared since.
    """
    if target is None:
        return
    if target.suffix.lower() not in kind.suffixes:
        advice = f"its name must end in one of {listed(kind.suffixes)}"
        raise error(f"cannot tell what to write to `{target}`", help=advice)
    check_writable(target)
    for source in map(Path, inputs):
        if source.exists() and any(
            place.exists() and place.samefile(source) for place in (target, *target.resolve().parents)
        ):
            raise error(
                f"`{target}` would be written over or among the input, `{source}`",
                help="choose another place",
            )
    if force or not target.exists():
        return
    with suppress(OSError):
        if target.stat().st_size == 0 or kind.is_ours(target):
            return
    raise error(f"`{target}` {kind.refusal}", help="choose another name, or replace it with `--force`")
