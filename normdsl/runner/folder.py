"""The files of a run folder. Whoever changes them holds the folder's lock.

    manifest.json             what the results were made from, and which outputs are normdsl's own
    runs/N/                   one run: its record `run.json`, its tables and files, and a checksum
    tables/, results.json     all the runs together
    report.html, figures/     the report

A run is finished once `runs/N/run.json` exists, and intact if its files match the checksum beside them. That
also covers the run's number and the folder's fingerprint, so a run that was copied in from elsewhere is not
intact.

Results that replace others are built in a staging folder, a run folder of its own inside this one. When it is
whole, one atomic rename commits it. From then on the replacement only rolls forward, as a redo log does: if the
process is killed, the next command on the folder completes it.
"""

from __future__ import annotations

import hashlib
import json
import os
import shutil
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NotRequired

from pydantic import ConfigDict, TypeAdapter, with_config
from typing_extensions import TypedDict

from normdsl.files import UNFINISHED, check_writable, replacing, write_whole
from normdsl.runner.records import RECORD, SavedStage, decode

MANIFEST, REPORT, RESULTS, RUNS_TABLE = "manifest.json", "report.html", "results.json", "tables/runs.parquet"
LOCK = ".normdsl.lock"
SUBFOLDERS = ("runs", "tables", "figures")

# What reading a damaged record may raise, since it may have any shape.
DAMAGE = (OSError, ValueError, LookupError, TypeError, AttributeError)

_CHECKSUM = "checksum.txt"
# The name of a committed staging folder, and the start of the names of those that are still being filled.
_COMMITTED = ".normdsl-successor"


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
    using: NotRequired[dict[str, str]]
    """What each Python object was, by its name in the scenario."""
    using_code: NotRequired[str]
    """The hash of their code and arguments."""
    written: list[str]
    """The outputs, so that they can be told from a user's files."""


_MANIFEST = TypeAdapter(Manifest)


def is_scaffolding(entry: Path) -> bool:
    """Whether this is a lock, a draft or a staging folder, and so neither a result nor a user's file."""
    return entry.name.startswith((LOCK, UNFINISHED, _COMMITTED))


class RunFolder:
    """A run folder, which need not exist yet. `manifest` is None where there is none, or it cannot be read."""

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

    def belongs_to(self, fingerprint: str) -> bool:
        """Whether the results here have this fingerprint, by the manifest or else by the runs' checksums."""
        if self.manifest:
            return self.fingerprint == fingerprint
        return any(self._matches_checksum(number, fingerprint) for number in self.finished())

    def is_occupied(self) -> bool:
        """Whether there is anything to lose: some run's results, or if this is no run folder, any file."""
        if self.manifest is None:
            return self.path.is_dir() and not all(map(is_scaffolding, self.path.iterdir()))
        # These three are written even where every run failed.
        results = set(self._written) - {REPORT, RESULTS, RUNS_TABLE}
        return bool(self.finished()) or any((self.path / name).exists() for name in results)

    def begin(self, manifest: Manifest) -> None:
        """Go on from the runs here if they have this fingerprint, and else start afresh."""
        if not self.belongs_to(manifest["fingerprint"]):
            self._clear()
        elif self.manifest:
            manifest = manifest | {"started": self.manifest["started"], "written": self._written}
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
        # Runs share their files' names, with each other and with the tables, so a lost record hides none.
        names = {name for number in self.finished() for name in self._file_names(number)}
        outputs = self._written if self.manifest else [f"tables/{name}" for name in names]
        names |= {Path(name).name for name in outputs if name.startswith("tables/")}
        for number in self._numbers("runs/*") if self.manifest or names else ():
            _remove_run(self._run(number), names)
        for name in set(outputs).difference(keep):
            if (self.path / name).resolve().is_relative_to(self.path.resolve()):
                (self.path / name).unlink(missing_ok=True)

    def declare_outputs(self, names: Collection[str]) -> None:
        """List outputs in the manifest before they are written, so that a kill leaves none unaccounted for."""
        assert self.manifest
        if new := [name for name in names if name not in self._written]:
            self._record(self.manifest | {"written": [*self._written, *new]})

    def output(self, name: str) -> AbstractContextManager[Path]:
        """The draft of one of the outputs, as `replacing` gives it."""
        self.declare_outputs([name])
        (self.path / name).parent.mkdir(exist_ok=True)
        return replacing(self.path / name)

    def _run(self, number: int) -> Path:
        return self.path / "runs" / str(number)

    def _numbers(self, pattern: str) -> set[int]:
        names = (path.relative_to(self.path).parts[1] for path in self.path.glob(pattern))
        return {int(name) for name in names if name.isdecimal() and name == str(int(name))}

    def finished(self) -> set[int]:
        """The numbers of the runs that have a record, whether or not they are intact."""
        return self._numbers(f"runs/*/{RECORD}")

    def has_files_of(self, number: int) -> bool:
        return any((self._run(number) / name).exists() for name in (RECORD, _CHECKSUM))

    def is_intact(self, number: int) -> bool:
        return self._matches_checksum(number, self.fingerprint)

    def _matches_checksum(self, number: int, fingerprint: str | None) -> bool:
        folder = self._run(number)
        with suppress(*DAMAGE):
            saved = (folder / _CHECKSUM).read_bytes()
            return saved == _checksum(folder, [*self._file_names(number), RECORD], number, fingerprint)
        return False

    def _file_names(self, number: int) -> list[str]:
        """Those that the run's record lists, or none if it cannot be read."""
        with suppress(*DAMAGE):
            stages = self.load(number).values()
            return [path.name for stage in stages for path in (*stage.tables.values(), *stage.files.values())]
        return []

    def load(self, number: int) -> dict[str, SavedStage]:
        folder = self._run(number).resolve()
        entries = json.loads((folder / RECORD).read_bytes())
        return {name: decode(entry, folder.joinpath) for name, entry in entries.items()}

    def save(self, number: int, files: Mapping[str, bytes]) -> None:
        """Store a run's files with their checksum. The run counts as finished only once all are in place."""
        (self.path / "runs").mkdir(exist_ok=True)
        with TemporaryDirectory(prefix=UNFINISHED, dir=self.path / "runs") as scratch:
            draft = Path(scratch, "run")
            draft.mkdir()
            for name, content in files.items():
                (draft / name).write_bytes(content)
            (draft / _CHECKSUM).write_bytes(_checksum(draft, files, number, self.fingerprint))
            self._check_writable(number)
            self._move_in(draft, number)

    def _check_writable(self, number: int) -> None:
        if os.path.lexists(self._run(number)):
            check_writable(self._run(number) / RECORD)

    def _move_in(self, source: Path, number: int) -> None:
        """A run's folder that is there already keeps any files of other names."""
        target = self._run(number)
        if not target.exists():
            shutil.move(source, target)
            return
        for file in sorted(source.iterdir(), key=lambda file: file.name == RECORD):
            shutil.move(file, target / file.name)

    def staging(self, fingerprint: str) -> RunFolder:
        """Where results of this fingerprint wait until they are whole."""
        return RunFolder(self.path / f"{_COMMITTED}-{fingerprint[:12]}")

    def replace_with(self, staging: RunFolder) -> None:
        """Commit a staging folder, and put its results in place of those here."""
        # What can be seen to stand in the way is refused while the old results are still whole.
        for folder in SUBFOLDERS:
            if (staging.path / folder).exists():
                (self.path / folder).mkdir(exist_ok=True)
        for name in (MANIFEST, *staging._written):
            check_writable(self.path / name)
        for number in self.finished() | staging.finished():
            self._check_writable(number)
        try:
            staging.path.rename(self.path / _COMMITTED)
            self.complete_replacement()
        except KeyboardInterrupt:
            self.complete_replacement()
            raise

    def is_half_replaced(self) -> bool:
        """Whether a staging folder was committed, but is not yet all moved into place."""
        return (self.path / _COMMITTED).is_dir()

    def complete_replacement(self) -> None:
        """Move the committed files into place. Each step takes its source away, so none is done twice."""
        if not self.is_half_replaced():
            return
        committed = RunFolder(self.path / _COMMITTED)
        if committed.manifest:
            self._clear(keep=committed._written)
            self._record(committed.manifest)
            (committed.path / MANIFEST).unlink()
        for number in committed.finished():
            self._move_in(committed._run(number), number)
        for name in self._written:
            if (committed.path / name).exists():
                with self.output(name) as draft:
                    shutil.copyfile(committed.path / name, draft)
                (committed.path / name).unlink()
        for leftover in self.path.glob(f"{_COMMITTED}*"):
            shutil.rmtree(leftover)


def _checksum(folder: Path, names: Collection[str], number: int, fingerprint: str | None) -> bytes:
    digests = {}
    for name in sorted(names):
        with (folder / name).open("rb") as file:
            digests[name] = hashlib.file_digest(file, "sha256").hexdigest()
    return hashlib.sha256(json.dumps([fingerprint, number, digests]).encode()).hexdigest().encode()


def _remove_run(folder: Path, names: Collection[str]) -> None:
    """The files of these names, the record last, and the folder if it held no others. A link is not followed."""
    if folder.is_symlink():
        folder.unlink()
    elif folder.is_dir():
        for name in (*names, _CHECKSUM, RECORD):
            (folder / name).unlink(missing_ok=True)
        with suppress(OSError):
            folder.rmdir()
