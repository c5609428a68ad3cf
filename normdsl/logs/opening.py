"""Opening files and pipes, gzipped or not, so that what goes wrong becomes a message."""

from __future__ import annotations

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, cast

import polars as pl

from normdsl.diagnostics import Advice, Mention, error, suggest

# A panic is no `Exception`, so it has to be named.
POLARS_FAILURES = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
_GZIP = b"\x1f\x8b"


@contextmanager
def reading(name: Path | str, failure: str = "the file cannot be read") -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        advice = Advice(
            "save it as UTF-8, or name its encoding, as in ",
            Mention("encoding", "cp1252"),
            " or ",
            Mention("encoding", "utf-16"),
        )
        raise error("the file is not text in the expected encoding", str(name), advice) from None
    except (OSError, EOFError, zlib.error, *POLARS_FAILURES) as problem:
        cause = getattr(problem, "strerror", None) or first_line(problem)
        raise error(f"{failure}: {cause}", str(name)) from None


def first_line(problem: BaseException) -> str:
    return str(problem).partition("\n")[0]


@dataclass(frozen=True)
class File:
    """A table's file. A pipe can be read only once, so its bytes are kept."""

    path: Path
    piped: bytes | None = None
    gzipped: bool = False

    @staticmethod
    def at(path: Path) -> File:
        with reading(path):
            if not path.exists():
                nearby = [file.name for file in islice(path.parent.glob("*"), 1000)]
                raise error("there is no such file", str(path), suggest(path.name, nearby))
            if path.is_fifo():
                data = path.read_bytes()
                return File(path, gzip.decompress(data) if data.startswith(_GZIP) else data)
            if not path.is_file():
                raise error("this is neither a file nor a pipe", str(path), "name one table's file")
        # Polars takes no other name.
        whole = str(path.absolute())
        if (shown := whole.encode(errors="replace").decode()) != whole:
            raise error("this path is not UTF-8", shown, "rename the file or its folder")
        return File(path, gzipped=File(path).read_bytes(2) == _GZIP)

    def __str__(self) -> str:
        return str(self.path)

    @property
    def source(self) -> Path | bytes:
        """What Polars reads."""
        return self.path.absolute() if self.piped is None else self.piped

    @contextmanager
    def open_bytes(self) -> Iterator[IO[bytes]]:
        opener = gzip.open if self.gzipped else open
        with (
            reading(self.path),
            opener(self.path, "rb") if self.piped is None else io.BytesIO(self.piped) as file,
        ):
            yield cast(IO[bytes], file)

    @contextmanager
    def open_text(self, encoding: str | None, newline: str | None = None) -> Iterator[io.TextIOWrapper]:
        with (
            self.open_bytes() as file,
            io.TextIOWrapper(file, encoding or "utf-8-sig", newline=newline) as text,
        ):
            yield text

    def read_bytes(self, count: int = -1) -> bytes:
        with self.open_bytes() as file:
            return file.read(count)

    def read_text(self, encoding: str | None) -> str:
        with self.open_text(encoding) as file:
            return file.read()
