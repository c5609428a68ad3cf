"""Writing a user's file whole or not at all.

This is the usual atomic replacement: write a draft beside the target, flush it to disk, and rename it over the
target. A reader sees the old contents or the new, and a failure leaves the old ones.
"""

from __future__ import annotations

import errno
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from normdsl.diagnostics import error

UNFINISHED = ".unfinished-"
"""How the name of a folder of drafts starts. Only a killed process leaves one behind."""


def write_whole(target: str | Path, content: str | bytes) -> None:
    """Write a file as `replacing` does. Text is written as UTF-8."""
    with replacing(target) as draft:
        draft.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)


@contextmanager
def replacing(target: str | Path) -> Iterator[Path]:
    """The path of a draft, which takes the target's place if the block ends without an exception.

    The draft is in a folder that only this user can enter, and that may hold other scratch files. An existing
    file's permissions are kept, and a symbolic link stays a link to the new contents.
    """
    real = Path(os.path.realpath(target))
    check_writable(Path(target))
    with (
        writing(f"`{target}`"),
        TemporaryDirectory(dir=real.parent, prefix=UNFINISHED, ignore_cleanup_errors=True) as folder,
    ):
        draft = Path(folder, "draft")
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if real.exists():
            _copy_permissions(real, draft)
        draft.replace(real)


def check_writable(target: Path) -> None:
    """Refuse a target that `replacing` could not replace, or should not."""
    real = Path(os.path.realpath(target))
    with writing(f"`{target}`"):
        if not real.parent.is_dir():
            folder = real.parent if target.is_symlink() else target.parent
            raise error(f"cannot write `{target}`: there is no folder `{folder}`")
        if os.path.lexists(real) and not real.is_file():
            raise error(f"cannot write `{target}`: it is not a regular file")
        if real.exists() and not os.access(real, os.W_OK):
            raise error(f"cannot write `{target}`: it is read-only")
        if not os.access(real.parent, os.W_OK):
            raise error(f"cannot write `{target}`: its folder is read-only")


def _copy_permissions(old: Path, new: Path) -> None:
    if hasattr(os, "chown"):
        # Anyone may pass a file to one of their own groups, but only root to another owner.
        with suppress(OSError):
            os.chown(new, -1, old.stat().st_gid)
            os.chown(new, old.stat().st_uid, -1)
    shutil.copystat(old, new)  # The mode, and on Linux the access control list.
    os.utime(new)


@contextmanager
def writing(what: str) -> Iterator[None]:
    """Turns the system's refusal to write into an error that names its cause."""
    try:
        yield
    except Exception as fault:
        cause = _system_error(fault)
        if cause is None:
            raise
        words = f"the disk is full ({cause.strerror})" if disk_is_full(cause) else cause.strerror
        raise error(f"cannot write {what}: {words}") from None


def disk_is_full(fault: BaseException) -> bool:
    cause = _system_error(fault)
    return cause is not None and cause.errno in (errno.ENOSPC, errno.EDQUOT)


def _system_error(fault: BaseException) -> OSError | None:
    if isinstance(fault, OSError) and fault.errno is not None:
        return fault
    # Polars gives the system's number only in its message, and for Parquet in an exception that is no OSError.
    from_polars = isinstance(fault, OSError) or type(fault).__module__.startswith("polars")
    found = re.search(r"([^: ][^:]*) \(os error (\d+)\)", str(fault)) if from_polars else None
    return found and OSError(int(found[2]), found[1], None, int(found[2]))  # The last is for Windows.
