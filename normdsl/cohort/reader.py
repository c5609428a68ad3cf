"""A user's table as a `Cohort`: each column found, given its role and checked."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from normdsl.cohort.config import CohortConfig, Columns
from normdsl.cohort.data import Cohort, Floats, Ints, note, warning
from normdsl.diagnostics import Diagnostic, InputError, error, listed, suggest
from normdsl.language import core
from normdsl.language.model import fold
from normdsl.logs.columns import Column
from normdsl.logs.table_ids import read_ids
from normdsl.logs.tables import Table
from normdsl.runner.config.base import Invalid

_LARGEST = 1e30
_USUAL = {
    "case": ("case", "case_id", "patient_id", "patient"),
    "time": ("t_point", "t_0"),
    "admission": ("admission_date",),
    "duration": ("current_process_duration",),
}
_SUFFIXES = {
    "controls": "_control",
    "static_facts": "_stat_fact",
    "dynamic_facts": "_fact",
    "outcomes": "_tar",
}


@dataclass(frozen=True)
class Loaded:
    cohort: Cohort
    ids: pl.Series
    notes: list[Diagnostic]


def header_names(columns: Columns) -> list[str]:
    """Names that the header is sure to hold, which tell it from a title above it."""
    return [columns.case or "case", columns.admission or "admission_date"]


def load(table: Table, config: CohortConfig) -> Loaded:
    if not len(table):
        raise error("the table has no rows", table.name)
    notes: list[Diagnostic] = []
    single = {key: _single(table, key, config) for key in _USUAL}
    roles = _roles(table, config.columns, single)
    used = {*single.values(), *(name for names in roles.values() for name in names)}
    if unused := [name for name in table.columns if name not in used]:
        notes.append(note(f"columns that have no role: {listed(unused)}", "`columns` can give them one"))
    case_name, admission = single["case"], single["admission"]
    assert case_name is not None and admission is not None

    ids, case = _cases(table[case_name])
    admitted = table[admission].dates()
    _require(table[admission], np.isnat(admitted), "every row needs its case's date of admission")
    time = np.arange(len(table), dtype=float) if single["time"] is None else _times(table[single["time"]])
    duration = None if single["duration"] is None else table[single["duration"]].numbers()
    groups = {role: _values(table, role, names, notes) for role, names in roles.items()}
    if not groups["controls"]:
        raise error("every control column is empty", table.name)

    rows = np.lexsort((time, case))
    tied = np.flatnonzero((np.diff(case[rows]) == 0) & (np.diff(time[rows]) == 0))
    if len(tied):
        every = np.column_stack([values for group in groups.values() for values in group.values()])
        rows = _settle_ties(table, rows, tied, every, config.published, notes)
    arranged = {
        role: {name: values[rows] for name, values in group.items()} for role, group in groups.items()
    }
    cohort = Cohort(
        case[rows], admitted[rows], duration=None if duration is None else duration[rows], **arranged
    )
    return Loaded(cohort, ids, [*table.notes, *notes, *_doubts(cohort, config.published)])


def _named(table: Table, name: str, key: str) -> str:
    if (found := table.find(name)) is None:
        advice = suggest(name, table.columns, f"its columns are {listed(table.columns)}")
        raise Invalid(f"{table.name} has no column `{name}`", f"columns.{key}", advice)
    return found


def _single(table: Table, key: str, config: CohortConfig) -> str | None:
    if (name := getattr(config.columns, key)) is not None:
        return _named(table, name, key)
    found = next(filter(None, map(table.find, _USUAL[key])), None)
    if found is None and (key in ("case", "admission") or (key == "duration" and config.published)):
        advice = f'name it with `columns = {{{key}: "..."}}`; the columns are {listed(table.columns)}'
        raise error(f"the table has no `{_USUAL[key][0]}` column", table.name, advice)
    return found


def _roles(table: Table, columns: Columns, single: dict[str, str | None]) -> dict[str, list[str]]:
    """Each role's columns. Keys come first, and suffixes place only the columns that no key names."""
    taken = {name: key for key, name in single.items() if name is not None and key != "duration"}
    for role in (*_SUFFIXES, "process"):
        for given in getattr(columns, role) or ():
            name = _named(table, given, role)
            if taken.setdefault(name, role) != role:
                raise Invalid(f"`{name}` cannot be in both `{taken[name]}` and `{role}`", f"columns.{role}")
    usual = {single["duration"], *map(table.find, ("process_stages", "end_epizode", "end_episode"))}
    for name in table.columns:
        spelt = re.sub("[ -]", "_", fold(name))
        fitting = [role for role, suffix in _SUFFIXES.items() if spelt.endswith(suffix)]
        role = next(iter(fitting), "process" if name in usual else "")
        if role and getattr(columns, role) is None:
            taken.setdefault(name, role)
    roles = {
        role: [name for name in table.columns if taken.get(name) == role] for role in (*_SUFFIXES, "process")
    }
    if not roles["controls"]:
        advice = 'end their names in `_control`, or list them: `columns = {controls: ["aspirin", "oxygen"]}`'
        raise error("the table has no control columns", table.name, advice)
    return roles


def _require(column: Column, missing: np.ndarray, advice: str) -> None:
    if missing.any():
        raise column.error(int(missing.argmax()), "cannot be used", advice)


def _cases(column: Column) -> tuple[pl.Series, Ints]:
    """The ids in order, as numbers if they all are, and each row's place among them."""
    (texts,), _ = read_ids([column])
    texts = texts.alias("case")
    _require(column, texts.is_null().to_numpy(), "every row needs the id of its case")
    ids = texts.unique().sort()
    if not (numbers := ids.cast(pl.Int64, strict=False)).has_nulls():
        ids = ids.gather(np.argsort(numbers.to_numpy(), kind="stable"))
    return ids, texts.cast(pl.Enum(ids)).to_physical().cast(pl.Int64).to_numpy()


def _times(column: Column) -> Floats:
    marked = column.texts().str.extract(r"^[tT]_?(\d+)$").cast(pl.Float64)
    if marked.null_count() < len(marked):
        times = marked.fill_null(column.texts().cast(pl.Float64, strict=False)).to_numpy()
    elif column.kind() == core.Type.TIME:
        times = column.times().floats()
    else:
        times = column.numbers()
    _require(column, np.isnan(times), "every row needs its time, such as `0` or `t_0`")
    return times


def _values(table: Table, role: str, names: Sequence[str], notes: list[Diagnostic]) -> dict[str, Floats]:
    columns = {}
    for name in names:
        values = table[name].bools() if role == "controls" else _measure(table[name], role, notes)
        if (huge := np.abs(values) > _LARGEST).any():
            raise table[name].error(int(huge.argmax()), "is too large to compute with")
        if not np.isnan(values).all():
            columns[name] = values
    if empty := [name for name in names if name not in columns]:
        notes.append(warning(f"left out, as every value is missing: {listed(empty)}"))
    if role != "controls":
        return columns
    if gappy := [name for name, values in columns.items() if np.isnan(values).any()]:
        notes.append(warning(f"empty cells count as not given in: {listed(gappy)}"))
    return {name: np.nan_to_num(values) for name, values in columns.items()}


def _measure(column: Column, role: str, notes: list[Diagnostic]) -> Floats:
    """Numbers, or 0 and 1 for a bool or two labels. Only a process column may mix numbers and text."""
    if column.kind() == core.Type.BOOL:
        return column.bools()
    try:
        return column.numbers()
    except InputError:
        numbers, labels = column.texts().cast(pl.Float64, strict=False), column.labels()
        if role == "process" and numbers.null_count() < len(numbers):
            notes.append(note(f"`{column.name}` mixes numbers and text; the text counts as missing"))
            return np.where(np.isfinite(numbers.to_numpy()), numbers.to_numpy(), np.nan)
        if numbers.null_count() < len(numbers):
            raise
    if len(labels.names) > 2 and role != "process":
        rarest = np.bincount(labels.codes[labels.codes >= 0]).argmin()
        problem = f"is one of {len(labels.names):,} labels, but a fact holds numbers or two labels"
        advice = "empty the cells that are unknown, or give each label a 0/1 column"
        raise column.error(int((labels.codes == rarest).argmax()), problem, advice)
    message = f"`{column.name}` is text, numbered from 0 in alphabetical order"
    notes.append(note(message, detail=listed(labels.names) if len(labels.names) <= 2 else None))
    return np.where(labels.codes < 0, np.nan, labels.codes)


def _settle_ties(
    table: Table, rows: Ints, tied: Ints, values: Floats, published: bool, notes: list[Diagnostic]
) -> Ints:
    """Drop rows that only repeat the one before. Rows that share a time but differ keep the file's order."""
    first, second = values[rows[tied]], values[rows[tied + 1]]
    same = ((first == second) | (np.isnan(first) & np.isnan(second))).all(axis=1) & (not published)
    for which, fate in ((same, "repeat another row, and are left out"), (~same, "share a case and a time")):
        if which.any():
            place = table.place(int(rows[tied[which] + 1].min()))
            notes.append(Diagnostic(f"rows that {fate}: {which.sum()}", place, severity="warning"))
    return np.delete(rows, tied[same] + 1)


def _doubts(cohort: Cohort, published: bool) -> list[Diagnostic]:
    doubts = []
    if several := (np.maximum.reduceat(cohort.admitted, cohort.starts) > cohort.admissions).sum():
        advice = "give each stay its own id if they are separate cases"
        doubts.append(
            warning(f"cases with several dates of admission, placed by the earliest: {several}", advice)
        )
    if published and cohort.duration is not None:
        longest = np.fmax.reduceat(cohort.duration, cohort.starts)
        if brief := (~(longest > 0)).sum():
            doubts.append(warning(f"cases with no positive duration, which is taken as 1: {brief}"))
    return doubts
