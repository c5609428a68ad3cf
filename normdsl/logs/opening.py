"""Opening files, gzipped or not, so that what goes wrong becomes a message."""

from __future__ import annotations

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from normdsl.diagnostics import error


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        advice = "save it as UTF-8, or name its encoding, as in `--encoding cp1252` or `--encoding utf-16`"
        raise error("the file is not text in the expected encoding", str(path), advice) from None
    except (OSError, EOFError, zlib.error) as problem:
        raise error(
            f"the file cannot be read: {getattr(problem, 'strerror', None) or problem}", str(path)
        ) from None


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    with reading(path), gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        yield cast(IO[bytes], file)


@contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[io.TextIOWrapper]:
    with open_bytes(path) as file, io.TextIOWrapper(file, encoding or "utf-8-sig", newline="") as text:
        yield text
