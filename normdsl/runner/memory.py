"""The runs of a scenario that has no run folder."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path

from normdsl.runner.held import HeldFile
from normdsl.runner.records import RECORD, SavedStage, decode


class RunMemory:
    """Holds the files that a `RunFolder` would, so that both give the same results."""

    def __init__(self) -> None:
        self._runs: dict[int, Mapping[str, bytes]] = {}

    def save(self, number: int, files: Mapping[str, bytes]) -> None:
        self._runs[number] = files

    def load(self, number: int) -> dict[str, SavedStage]:
        files = self._runs[number]

        def held(name: str) -> HeldFile:
            return HeldFile(Path("runs", str(number), name), files[name])

        return {stage: decode(entry, held) for stage, entry in json.loads(files[RECORD]).items()}
