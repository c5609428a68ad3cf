"""Columns' names as people say them: without the suffix, and in English for the paper's Russian ones."""

from __future__ import annotations

import re
from collections.abc import Iterable

from normdsl.cohort.paper_table import CONTROLS, FACTS
from normdsl.language.model import fold


def stem(column: str) -> str:
    return re.sub(r"(?i)(?<=.)([ _-](stat|dinam))?[ _-](control|fact)$", "", column)


def english(column: str) -> str | None:
    return next((name for name, shape in (CONTROLS | FACTS).items() if shape[0] == column), None)


def labels(columns: Iterable[str]) -> dict[str, str]:
    """A short name for each column, and its full name where two would be the same."""
    short = {column: english(column) or stem(column) for column in columns}
    taken = list(short.values())
    return {column: name if taken.count(name) == 1 else column for column, name in short.items()}


def matching(name: str, columns: Iterable[str]) -> list[str]:
    """The columns that a user may mean by `name`."""
    spellings = {column: (stem(column), english(column) or column) for column in columns}
    exact = [column for column in spellings if fold(column) == fold(name)]
    return exact or [column for column, others in spellings.items() if fold(name) in map(fold, others)]
