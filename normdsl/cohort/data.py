"""A treatment table as arrays, with each column in its role."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from normdsl.diagnostics import Diagnostic

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Columns = Mapping[str, Floats]


@dataclass(frozen=True)
class Cohort:
    """A row per case and time, sorted by both. Cases are numbered from 0, and a missing value is NaN."""

    case: Ints
    admitted: NDArray[np.datetime64]
    controls: Columns
    static_facts: Columns
    dynamic_facts: Columns
    outcomes: Columns
    process: Columns
    duration: Floats | None = None

    @property
    def facts(self) -> Columns:
        return {**self.dynamic_facts, **self.static_facts}

    @cached_property
    def starts(self) -> Ints:
        """Each case's first row."""
        return np.flatnonzero(np.diff(self.case, prepend=-1))

    @cached_property
    def lengths(self) -> Ints:
        """Each case's number of rows."""
        return np.diff(self.starts, append=len(self.case))

    @cached_property
    def admissions(self) -> NDArray[np.datetime64]:
        """Each case's earliest admission."""
        return np.minimum.reduceat(self.admitted, self.starts)

    def of_cases(self, keep: NDArray[np.bool_]) -> Cohort:
        """The cases that `keep` marks, numbered afresh from 0."""
        rows = keep[self.case]

        def kept(columns: Columns) -> Columns:
            return {name: values[rows] for name, values in columns.items()}

        return Cohort(
            case=(np.cumsum(keep) - 1)[self.case[rows]],
            admitted=self.admitted[rows],
            duration=None if self.duration is None else self.duration[rows],
            controls=kept(self.controls),
            static_facts=kept(self.static_facts),
            dynamic_facts=kept(self.dynamic_facts),
            outcomes=kept(self.outcomes),
            process=kept(self.process),
        )


def matrix(columns: Columns) -> Floats:
    return np.column_stack(list(columns.values()))


def is_constant(values: Floats) -> bool:
    """Whether the values that are present, if any, are all the same."""
    present = values[~np.isnan(values)]
    return not (present != present[:1]).any()


def first_twins(columns: Columns) -> dict[str, str]:
    """For each column, the first one with the same values: itself, unless it repeats an earlier one."""
    first: dict[bytes, str] = {}
    return {name: first.setdefault(values.tobytes(), name) for name, values in columns.items()}


def note(message: str, help: str | None = None, detail: str | None = None) -> Diagnostic:
    return Diagnostic(message, help=help, severity="note", detail=detail)


def warning(message: str, help: str | None = None, detail: str | None = None) -> Diagnostic:
    return Diagnostic(message, help=help, severity="warning", detail=detail)
