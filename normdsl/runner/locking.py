"""Which folder a command's results go to, and the lock that keeps other commands out of it."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from normdsl.diagnostics import InputError, error
from normdsl.runner.folder import LOCK, SUBFOLDERS, Manifest, RunFolder
from normdsl.runner.manifest import study_of

_RESULTS = Path("results")


class _Unavailable(InputError):
    """The folder is not to be had, though another might be."""


@contextmanager
def locked_folder(out: Path | None, name: str, manifest: Manifest, *, force: bool) -> Iterator[RunFolder]:
    """The folder `out`, locked. Without one, the first of `results/NAME`, `NAME-2`, ... that is free."""
    with ExitStack() as held:
        if out is not None:
            yield held.enter_context(_locked(out, manifest, force))
            return
        for path in _default_paths(name, manifest["fingerprint"]):
            with suppress(_Unavailable):
                folder = held.enter_context(_locked(path, manifest, force=False))
                break
        yield folder


def _default_paths(name: str, fingerprint: str) -> Iterator[Path]:
    """One that has this study's runs comes first, even if an earlier name has become free."""
    used = sorted(
        path for path in _RESULTS.glob("*") if re.fullmatch(rf"{re.escape(name)}(-\d+)?", path.name)
    )
    yield from (path for path in used if RunFolder(path).belongs_to(fingerprint))
    yield _RESULTS / name
    yield from (_RESULTS / f"{name}-{count}" for count in itertools.count(2))


@contextmanager
def _locked(path: Path, manifest: Manifest, force: bool) -> Iterator[RunFolder]:
    # Asked first without the lock, so that a folder which is refused is not touched.
    if not RunFolder(path).is_half_replaced():
        _check_free(RunFolder(path), manifest, force)
    is_new = not path.exists()
    path.mkdir(parents=True, exist_ok=True)
    # The system lets go of the lock when its process ends, so a file that a kill leaves behind locks nothing.
    lock = FileLock(path / LOCK, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        advice = "wait for it to end, or choose another folder with `--out`"
        raise _refusal(f"`{path}` is in use by another run", advice) from None
    try:
        folder = RunFolder(path)
        folder.complete_replacement()
        _check_free(folder, manifest, force)
        yield folder
    finally:
        with suppress(OSError):
            (path / LOCK).unlink()
        lock.release()
        if is_new:
            with suppress(OSError):
                path.rmdir()


def _check_free(folder: RunFolder, manifest: Manifest, force: bool) -> None:
    path = folder.path
    if os.path.lexists(path) and not path.is_dir():
        what = "a file" if path.exists() else "a link that leads nowhere"
        raise _refusal(f"`{path}` is {what}", "`--out` takes a folder")
    for source in (Path(entry["path"]) for entry in manifest["inputs"]):
        among_results = folder.manifest and any(
            source.is_relative_to(path.resolve() / sub) for sub in SUBFOLDERS
        )
        if source == path.resolve() or among_results:
            message = f"the results in `{path}` would be written over or among the input, `{source}`"
            raise _refusal(message, "choose another folder with `--out`")
    if force or folder.belongs_to(manifest["fingerprint"]) or not folder.is_occupied():
        return
    if folder.manifest is None:
        holds = "other files"
    elif study_of(folder.manifest) != study_of(manifest):
        holds = "the results of other inputs"
    elif folder.manifest.get("using_code") != manifest.get("using_code"):
        holds = "results whose Python objects in `using` differ from these, or cannot be shown to be the same"
    else:
        holds = "results that were made by other code of normdsl, and cannot be mixed with this code's"
    advice = "choose another folder with `--out`, or write over the results there with `--force`"
    raise _refusal(f"`{path}` holds {holds}", advice)


def _refusal(message: str, advice: str) -> _Unavailable:
    return _Unavailable(*error(message, help=advice).diagnostics)
