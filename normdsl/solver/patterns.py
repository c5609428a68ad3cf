"""The patterns of `like`, where `*` is any run of characters and `?` any one.

Z3's theory of strings is slow and often gives up, so it is only told how patterns relate two by two.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from functools import lru_cache

_SPARE_LETTERS = "xzqjkwvy0123456789_#"


def is_wild(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern


@lru_cache(maxsize=1 << 14)
def covers(wide: str, narrow: str) -> bool:
    """True only if whatever matches `narrow` also matches `wide`."""
    reached = {0}
    for symbol in wide:
        if symbol == "*":
            reached = set(range(min(reached), len(narrow) + 1)) if reached else reached
        else:
            ahead = ((at + 1, narrow[at]) for at in reached if at < len(narrow))
            reached = {at for at, other in ahead if other != "*" and symbol in ("?", other)}
    return len(narrow) in reached


@lru_cache(maxsize=1 << 14)
def overlap(left: str, right: str) -> str | None:
    """A pattern whose texts match both, or None if no text does."""
    common = {(0, 0): ""}
    for i in range(len(left) + 1):
        for j in (j for j in range(len(right) + 1) if (i, j) in common):
            a, b, so_far = left[i : i + 1], right[j : j + 1], common[i, j]
            if a == "*":
                common.setdefault((i + 1, j), so_far + ("*" if b == "*" else ""))
                common.setdefault((i, j + 1), so_far + b)
            elif b == "*":
                common.setdefault((i, j + 1), so_far)
                common.setdefault((i + 1, j), so_far + a)
            elif a and b and (a == b or "?" in (a, b)):
                common.setdefault((i + 1, j + 1), so_far + (b if a == "?" else a))
    return common.get((len(left), len(right)))


def spell(matched: Sequence[str], patterns: Collection[str], variant: int) -> str:
    """A text that matches some patterns and, if it can, no others. Its variants differ."""
    common = "*"
    for pattern in matched:
        common = overlap(common, pattern) or common
    spare = [letter for letter in _SPARE_LETTERS if not any(letter in one for one in patterns)] or ["§"]
    filler = spare[variant % len(spare)] * (1 + variant // len(spare))
    return re.sub(r"\*+", filler, common).replace("?", filler[0])
