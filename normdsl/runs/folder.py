"""The run folder: whose it is, and the finished runs in it.

A run is finished once `runs/N/` exists. It gets there by a rename, so a kill never leaves half of one.
"""

from __future__ import annotations

import hashlib
import itertools
import json
import platform
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from normdsl.configs.scenario import Scenario
from normdsl.diagnostics import error
from normdsl.runs.records import RECORD, SavedStage, decode

FORMAT = 1
MANIFEST = "manifest.json"

_LIBRARIES = ("normdsl", "numpy", "scipy", "polars", "numba", "scikit-learn")
_UNFINISHED = ".unfinished-"


def manifest_of(scenario: Scenario) -> dict[str, Any]:
    """What decides a scenario's results. Its fingerprint leaves out where the files are, so they may move."""
    sources = [
        {"name": source.name, "sha256": _sha256(source.text), "text": source.text}
        for source in scenario.norms.sources
    ]
    inputs = [{"path": str(path), "sha256": _hash_input(path)} for path in scenario.inputs]
    versions = {"python": platform.python_version()} | {name: metadata.version(name) for name in _LIBRARIES}
    overrides = [text for text in scenario.overrides if text.partition("=")[0].strip() != "seed"]
    hashes = [entry["sha256"] for entry in (*sources, *inputs)]
    return {
        "format": FORMAT,
        "fingerprint": _sha256(
            json.dumps([FORMAT, versions["normdsl"], hashes, overrides, scenario.keys.seed])
        ),
        "title": scenario.title,
        "status": "running",
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "seed": scenario.keys.seed,
        "set": overrides,
        "sources": sources,
        "inputs": inputs,
        "versions": versions,
        "written": [],
    }


def default_folder(name: str, fingerprint: str) -> Path:
    """`results/NAME`, or if that holds something else, the first of `NAME-2`, `NAME-3`, ... that does not."""
    paths = (Path("results", name if count == 1 else f"{name}-{count}") for count in itertools.count(1))
    return next(path for path in paths if RunFolder(path).obstacle(fingerprint) is None)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = self._read_manifest()

    def _read_manifest(self) -> dict[str, Any]:
        with suppress(OSError, ValueError):
            found = json.loads((self.path / MANIFEST).read_bytes())
            if isinstance(found, dict) and {"format", "fingerprint", "written"} <= found.keys():
                return found
        return {}

    def obstacle(self, fingerprint: str) -> str | None:
        """Why these inputs' results may not go here."""
        if self.manifest:
            if self.manifest["fingerprint"] == fingerprint or not self.finished():
                return None
            return "holds the results of other inputs"
        if not self.path.is_dir():
            return "is a file" if self.path.exists() else None
        foreign = any(not entry.name.startswith(_UNFINISHED) for entry in self.path.iterdir())
        return "holds other files" if foreign else None

    def claim(self, manifest: dict[str, Any], *, force: bool) -> None:
        """Take the folder for these inputs, keeping their finished runs unless forced to start again."""
        if self.path.is_file():
            raise error(f"`{self.path}` is a file", help="`--out` takes a folder")
        if not force and (obstacle := self.obstacle(manifest["fingerprint"])):
            advice = "choose another folder with `--out`, or write over the results there with `--force`"
            raise error(f"`{self.path}` {obstacle}", help=advice)
        if force or self.manifest.get("fingerprint") != manifest["fingerprint"]:
            self.clear()
            self.manifest = manifest
        self.path.mkdir(parents=True, exist_ok=True)
        for leftover in self.path.glob(f"runs/{_UNFINISHED}*"):
            shutil.rmtree(leftover, ignore_errors=True)
        self.record(status="running")

    def clear(self) -> None:
        """Remove what runs wrote here, and nothing else."""
        for number in self.finished():
            shutil.rmtree(self._run(number))
        for name in self.manifest.get("written", []):
            if (self.path / name).resolve().is_relative_to(self.path.resolve()):
                (self.path / name).unlink(missing_ok=True)

    def abandon(self) -> None:
        """Leave nothing behind of a scenario that gave no results."""
        self.clear()
        (self.path / MANIFEST).unlink()
        with suppress(OSError):
            self.path.rmdir()

    def record(self, **changes: Any) -> None:
        self.manifest |= changes
        draft = self.path / f"{_UNFINISHED}{MANIFEST}"
        draft.write_text(json.dumps(self.manifest, indent=2) + "\n", encoding="utf-8")
        draft.replace(self.path / MANIFEST)

    def file(self, name: str) -> Path:
        """Where to write one of the outputs, which is noted so that `clear` knows it from a user's files."""
        if name not in self.manifest["written"]:
            self.record(written=[*self.manifest["written"], name])
        (self.path / name).parent.mkdir(exist_ok=True)
        return self.path / name

    def _run(self, number: int) -> Path:
        return self.path / "runs" / str(number)

    def finished(self) -> set[int]:
        return {
            int(path.parent.name) for path in self.path.glob(f"runs/*/{RECORD}") if path.parent.name.isdigit()
        }

    def save(self, number: int, files: Mapping[str, bytes]) -> None:
        (self.path / "runs").mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=_UNFINISHED, dir=self.path / "runs") as scratch:
            draft = Path(scratch, "run")
            draft.mkdir()
            for name, content in files.items():
                (draft / name).write_bytes(content)
            if not (self._run(number) / RECORD).exists():
                draft.rename(self._run(number))

    def load(self, number: int) -> dict[str, SavedStage]:
        folder = self._run(number).resolve()
        try:
            entries = json.loads((folder / RECORD).read_bytes())
            stages = {name: decode(entry, folder) for name, entry in entries.items()}
            if all(path.exists() for stage in stages.values() for path in stage.tables.values()):
                return stages
        except ValueError:
            pass
        raise error(
            f"the files of run {number} are damaged",
            str(self._run(number)),
            "delete that folder to run it again",
        )


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _hash_input(path: Path) -> str:
    if path.is_dir():
        return _sha256(
            json.dumps([(str(file.relative_to(path)), _hash_input(file)) for file in _files_in(path)])
        )
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _files_in(folder: Path) -> Iterator[Path]:
    """Run folders are passed over, as results may be kept beside the data."""
    for entry in sorted(folder.iterdir()):
        if entry.is_file():
            yield entry
        elif entry.is_dir() and not entry.is_symlink() and not RunFolder(entry).manifest:
            yield from _files_in(entry)
