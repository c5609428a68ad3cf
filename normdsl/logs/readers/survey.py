"""What the bytes of a CSV file show, and Polars does not tell."""

from __future__ import annotations

from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np

from normdsl.logs.cells.coded import Mask

_BLOCK_BYTES = 1 << 18


class Survey(NamedTuple):
    """`ending` is a last line that has no line break.

    In a file with quotes, `lines` are counted, and a `lone_quote` is one that fills a cell, as a ditto mark does.
    In a file with none, `widest` is the most cells on a line, if they were to be counted.
    """

    ending: bytes
    widest: int = 0
    quoted: bool = False
    lines: int = 0
    lone_quote: bool = False


def survey(file: IO[bytes], separator: str, count_cells: bool) -> Survey:
    """Go through the rest of a file."""
    start, widest, block = file.tell(), 0, b""
    for block in _blocks(file):
        if b'"' in block:
            file.seek(start)
            return _of_quoted(file, separator)
        if count_cells:
            data = np.frombuffer(block, np.uint8)
            widest = max(widest, _most_marks(data == ord(separator), data == ord("\n")) + 1)
    return Survey(block.rpartition(b"\n")[2], widest)


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    """Whole lines at a time."""
    while block := file.read(_BLOCK_BYTES) + file.readline():
        yield block


def _of_quoted(file: IO[bytes], separator: str) -> Survey:
    lines, has_lone, block = 0, False, b""
    for block in _blocks(file):
        data = np.frombuffer(block, np.uint8)
        marks, breaks = data == ord(separator), data == ord("\n")
        lone = (data[:-1] == ord('"')) & marks[1:]
        lone[1:] &= (marks | breaks)[:-2]
        lines, has_lone = lines + int(np.count_nonzero(breaks)), has_lone or bool(lone.any())
    ending = block.rpartition(b"\n")[2]
    return Survey(ending, quoted=True, lines=lines + bool(ending), lone_quote=has_lone)


def _most_marks(marks: Mask, breaks: Mask) -> int:
    """The most marks between two breaks. They are counted 64 at a time, as the bits of a word."""
    words = np.zeros(len(marks) // 64 + 1, "<u8")
    words.view(np.uint8)[: (len(marks) + 7) // 8] = np.packbits(marks, bitorder="little")
    ends = np.append(np.flatnonzero(breaks), len(marks))
    word, bit = ends >> 6, (ends & 63).astype(np.uint64)
    before = np.bitwise_count(words).cumsum(dtype=np.int64)[word] - np.bitwise_count(words[word] >> bit)
    counts = np.diff(before, prepend=0)
    return int(counts.max())
