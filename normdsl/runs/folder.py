"""The files of a run folder. Whoever changes them holds the folder's lock.

A run is finished once `runs/N/run.json` exists, and intact if its files match the checksums there.

Results that replace others are built in a successor, a run folder of its own inside this one. When it is whole, one
rename marks it as the heir. From then on the replacement only goes forward, and if the process is killed, the next
command on the folder completes it.
"""

from __future__ import annotations

import json
import shutil
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NotRequired

from pydantic import ConfigDict, TypeAdapter, with_config
from typing_extensions import TypedDict

from normdsl.files import UNFINISHED, check_writable, replacing, write_whole
from normdsl.runs.records import RECORD, SavedStage, decode, matches_checksum

MANIFEST, REPORT, RESULTS, RUNS_TABLE = "manifest.json", "report.html", "results.json", "tables/runs.parquet"
LOCK = ".normdsl.lock"
SUBFOLDERS = ("runs", "tables", "figures")

_HEIR = ".normdsl-successor"


@with_config(ConfigDict(extra="allow"))
class Manifest(TypedDict):
    format: int
    fingerprint: str
    title: str
    status: str
    started: str
    seed: int
    set: list[str]
    sources: list[dict[str, str]]
    inputs: list[dict[str, str]]
    versions: dict[str, str]
    code: NotRequired[str]
    """The hash of normdsl's code, which the first release did not record."""
    written: list[str]
    """The outputs, so that they can be told from a user's files."""


_MANIFEST = TypeAdapter(Manifest)


def is_scaffolding(entry: Path) -> bool:
    """Whether this is a lock, a draft or a successor, and so neither a result nor a user's file."""
    return entry.name.startswith((LOCK, UNFINISHED, _HEIR))


class RunFolder:
    """`manifest` is None where there is none, or it cannot be read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest: Manifest | None = None
        with suppress(OSError, ValueError):
            self.manifest = _MANIFEST.validate_python(json.loads((path / MANIFEST).read_bytes()))

    @property
    def fingerprint(self) -> str | None:
        return self.manifest["fingerprint"] if self.manifest else None

    @property
    def _written(self) -> list[str]:
        return self.manifest["written"] if self.manifest else []

    def is_occupied(self) -> bool:
        """Whether there is anything to lose: some run's results, or if this is no run folder, any file."""
        if self.manifest is None:
            return self.path.is_dir() and not all(map(is_scaffolding, self.path.iterdir()))
        # These three are written even where every run failed.
        results = set(self._written) - {REPORT, RESULTS, RUNS_TABLE}
        return bool(self.finished()) or any((self.path / name).exists() for name in results)

    def begin(self, manifest: Manifest) -> None:
        """Go on from the runs here if they have this fingerprint, and else start afresh."""
        if self.manifest and self.fingerprint == manifest["fingerprint"]:
            manifest = manifest | {"started": self.manifest["started"], "written": self._written}
        else:
            self._clear()
        for folder in (".", *SUBFOLDERS):
            for leftover in (self.path / folder).glob(f"{UNFINISHED}*"):
                shutil.rmtree(leftover, ignore_errors=True)
        self._record(manifest)

    def end(self, status: str) -> None:
        assert self.manifest
        self._record(self.manifest | {"status": status})

    def abandon(self) -> None:
        """Leave nothing behind of a scenario that gave no results."""
        self._clear()
        (self.path / MANIFEST).unlink(missing_ok=True)
        for folder in (*SUBFOLDERS, "."):
            with suppress(OSError):
                (self.path / folder).rmdir()

    def _record(self, manifest: Manifest) -> None:
        write_whole(self.path / MANIFEST, json.dumps(manifest, indent=2) + "\n")
        self.manifest = manifest

    def _clear(self, keep: Collection[str] = ()) -> None:
        """Remove what runs wrote here, and nothing else."""
        for number in self.finished() if self.manifest else ():
            shutil.rmtree(self._run(number))
        for name in set(self._written).difference(keep):
            if (self.path / name).resolve().is_relative_to(self.path.resolve()):
                (self.path / name).unlink(missing_ok=True)

    def expect(self, names: Collection[str]) -> None:
        """Note the names of outputs before they are written."""
        assert self.manifest
        if new := [name for name in names if name not in self._written]:
            self._record(self.manifest | {"written": [*self._written, *new]})

    def output(self, name: str) -> AbstractContextManager[Path]:
        """The draft of one of the outputs, as `replacing` gives it."""
        self.expect([name])
        (self.path / name).parent.mkdir(exist_ok=True)
        return replacing(self.path / name)

    def _run(self, number: int) -> Path:
        return self.path / "runs" / str(number)

    def finished(self) -> set[int]:
        names = (path.parent.name for path in self.path.glob(f"runs/*/{RECORD}"))
        return {int(name) for name in names if name.isdecimal() and name == str(int(name))}

    def has_files_of(self, number: int) -> bool:
        return self._run(number).exists()

    def is_intact(self, number: int, stages: Collection[str]) -> bool:
        folder = self._run(number)
        # A record may be damaged in any way, and so have any shape.
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            entries = json.loads((folder / RECORD).read_bytes())
            return all(matches_checksum(entries[stage], folder, number) for stage in stages)
        return False

    def load(self, number: int) -> dict[str, SavedStage]:
        folder = self._run(number).resolve()
        entries = json.loads((folder / RECORD).read_bytes())
        return {name: decode(entry, folder) for name, entry in entries.items()}

    def save(self, number: int, files: Mapping[str, bytes]) -> None:
        (self.path / "runs").mkdir(exist_ok=True)
        with TemporaryDirectory(prefix=UNFINISHED, dir=self.path / "runs") as scratch:
            draft = Path(scratch, "run")
            draft.mkdir()
            for name, content in files.items():
                (draft / name).write_bytes(content)
            self._move_in(draft, number)

    def _move_in(self, source: Path, number: int) -> None:
        """A run's folder that is there already keeps any files of other names."""
        target = self._run(number)
        if not target.exists():
            shutil.move(source, target)
            return
        for file in sorted(source.iterdir(), key=lambda file: file.name == RECORD):
            shutil.move(file, target / file.name)

    def successor(self, fingerprint: str) -> RunFolder:
        """Where results of this fingerprint wait until they are whole."""
        return RunFolder(self.path / f"{_HEIR}-{fingerprint[:12]}")

    def replace_with(self, successor: RunFolder) -> None:
        # What can be seen to stand in the way is refused while the old results are still whole.
        for folder in SUBFOLDERS:
            if (successor.path / folder).exists():
                (self.path / folder).mkdir(exist_ok=True)
        for name in (MANIFEST, *successor._written):
            check_writable(self.path / name)
        try:
            successor.path.rename(self.path / _HEIR)
            self.complete_replacement()
        except KeyboardInterrupt:
            self.complete_replacement()
            raise

    def is_half_replaced(self) -> bool:
        return (self.path / _HEIR).is_dir()

    def complete_replacement(self) -> None:
        """Move the heir's files into place. Each step takes its source away, so none is done twice."""
        if not self.is_half_replaced():
            return
        heir = RunFolder(self.path / _HEIR)
        if heir.manifest:
            self._clear(keep=heir._written)
            self._record(heir.manifest)
            (heir.path / MANIFEST).unlink()
        for number in heir.finished():
            self._move_in(heir._run(number), number)
        for name in self._written:
            if (heir.path / name).exists():
                with self.output(name) as draft:
                    shutil.copyfile(heir.path / name, draft)
                (heir.path / name).unlink()
        for outdone in self.path.glob(f"{_HEIR}*"):
            shutil.rmtree(outdone)
