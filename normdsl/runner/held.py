"""A run's file that is held in memory."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class HeldFile:
    """It is read as a `Path` is. `path` is where it would be inside a run folder."""

    path: Path
    content: bytes = field(repr=False)

    @property
    def name(self) -> str:
        return self.path.name

    def read_text(self, encoding: str) -> str:
        return self.content.decode(encoding)


RunFile = Path | HeldFile
"""One of a run's tables or files, wherever it is kept."""
