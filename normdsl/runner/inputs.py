"""Hashes of the data and the code that a run reads, and the check that neither changes under a sweep."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import TypeVar

from normdsl.diagnostics import InputError, error
from normdsl.runner.folder import RunFolder, is_scaffolding

T = TypeVar("T")
R = TypeVar("R")

PACKAGE = Path(__file__).parents[1]

# These only present results, and a resumed sweep presents all its runs anew.
_NOT_IN_A_RUN = ("cli", "lsp", "report", "__pycache__")


def sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


@cache
def code_hash() -> str:
    """Tells apart copies of normdsl that have one version number. A process keeps its first answer."""
    digests = {}
    for folder, folders, names in os.walk(PACKAGE, followlinks=True):
        folders[:] = [name for name in folders if name not in _NOT_IN_A_RUN]
        place = Path(folder)
        inside = place.relative_to(PACKAGE).as_posix()
        for name in names:
            if name.endswith((".py", ".lark")) and not name.startswith("."):
                # A checkout on Windows may have other line ends.
                code = (place / name).read_bytes().replace(b"\r\n", b"\n")
                digests[f"{inside}/{name}"] = hashlib.sha256(code).hexdigest()
    return sha256(json.dumps(digests, sort_keys=True))


@dataclass(frozen=True)
class Input:
    """A file or folder as it was when the sweep began. `stamp` changes whenever it is written to."""

    path: Path
    stamp: str
    sha256: str

    @staticmethod
    def of(path: Path) -> Input:
        try:
            return Input(path, _stamp(path), _contents_hash(path))
        except OSError as fault:
            raise error(f"the file cannot be read: {fault.strerror}", str(fault.filename or path)) from None

    def verified_stamp(self) -> str:
        """The stamp that it has now, provided that its contents are the same."""
        try:
            stamp = _stamp(self.path)
            if stamp == self.stamp or _hash_at(self.path, stamp) == self.sha256:
                return stamp
        except OSError as fault:
            raise error(f"this input can no longer be read: {fault.strerror}", str(self.path)) from None
        raise self.changed()

    def changed(self) -> InputError:
        advice = (
            "the runs that finished before that are saved; put it back to go on, or start again on a copy"
        )
        return error("this input changed during the sweep", str(self.path), advice)


def on_same_inputs(inputs: Sequence[Input], code: str, work: Callable[[T], R], task: T) -> R:
    """Do a task, and refuse its result unless it came from these inputs and this code.

    It runs where the task does, since a cluster's worker has its own copy of both.
    """
    if code_hash() != code:
        advice = "install the same copy on every machine, and start Python again after changing it"
        raise error("a worker's code of normdsl differs from that which began the sweep", help=advice)
    # A file that was written to during a run, and is now as it was, may have differed when it was read.
    for _ in range(2):
        before = {source: source.verified_stamp() for source in inputs}
        result = work(task)
        touched = [source for source, stamp in before.items() if source.verified_stamp() != stamp]
        if not touched:
            return result
    raise touched[0].changed()


def _stamp(path: Path) -> str:
    facts = ((file, file.stat()) for file in (_files_in(path) if path.is_dir() else [path]))
    return sha256(
        json.dumps([(str(file), s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for file, s in facts])
    )


@lru_cache(maxsize=256)
def _hash_at(path: Path, stamp: str) -> str:
    """With the stamp in the cache's key, a worker reads each state of a file once."""
    return _contents_hash(path)


def _contents_hash(path: Path) -> str:
    if path.is_dir():
        return sha256(
            json.dumps([(str(file.relative_to(path)), _contents_hash(file)) for file in _files_in(path)])
        )
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _files_in(folder: Path) -> Iterator[Path]:
    """Run folders are passed over, as results may be kept beside the data."""
    for entry in sorted(folder.iterdir()):
        if is_scaffolding(entry):
            continue
        if entry.is_file():
            yield entry
        elif entry.is_dir() and not entry.is_symlink() and not RunFolder(entry).manifest:
            yield from _files_in(entry)
