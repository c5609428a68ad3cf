"""The `data` of a sharing stage, as tendencies."""

import re

import numpy as np
import polars as pl

from normdsl.diagnostics import Diagnostic, listed
from normdsl.language.core import Type
from normdsl.logs.columns import Column
from normdsl.logs.tables import Table, read_table
from normdsl.networks.columns import agent_names, named_column
from normdsl.runner.config.base import Invalid
from normdsl.sharing.config import SharingConfig
from normdsl.sharing.readers.actions import action_codes
from normdsl.sharing.tendencies import diversity, ratio

_USUAL = {
    "agent": ("agent", "org:resource", "resource"),
    "action": ("concept:name", "action", "activity"),
    "time": ("time:timestamp", "t", "time", "timestamp", "complete timestamp", "date"),
}
_LIFECYCLES = ("lifecycle:transition", "lifecycle")
_PERIOD_FORMATS = {"year": "%Y", "quarter": "%Y-Q%q", "month": "%Y-%m", "week": "%G-W%V", "day": "%F"}
# Labels that their numbers put in order: "wave 2", or "2016-Q3" with the year first.
_COUNTING = r"^\D*\d+\D*$|^\D*\d{4}\D"


def read_tendencies(config: SharingConfig, notes: list[Diagnostic]) -> pl.DataFrame:
    """The table `agent, period, tendency, rows`, in order of period. What is left out goes into `notes`."""
    assert config.data is not None
    keys = ["agent", *(["time"] if config.period else [])]
    keys += ["action"] if config.value is None else ["value", "per"] if config.per else ["value"]
    expected = [name for key in keys if (name := getattr(config, key))]
    form = {key: getattr(config, key) for key in ("sheet", "date_format", "timezone", "decimal", "encoding")}
    table = read_table(config.data, expect=expected, **form)
    if config.value is None and config.lifecycle == "complete":
        table = _completed(table, notes)
    names = {key: _column_name(table, key, getattr(config, key)) for key in keys}
    rows = pl.DataFrame({key: _read(table[name], key, config, notes) for key, name in names.items()})
    notes += table.notes

    for key, name in names.items():
        if blanks := rows[key].null_count():
            notes.append(_left_out(f"rows with no `{name}`", blanks, table))
            rows = rows.drop_nulls(key)
    rows = rows.rename({"time": "period"}) if config.period else rows.with_columns(period=pl.lit("all"))
    rows = rows if config.per else rows.with_columns(per=1.0)
    found = diversity(rows) if config.value is None else ratio(rows)
    for kept, what in (
        (pl.col("rows") >= config.least_rows, f"tendencies from fewer than {config.least_rows} rows"),
        (pl.col("tendency").is_finite(), f"tendencies where `{config.per}` sums to 0"),
    ):
        if dropped := len(found.filter(~kept)):
            notes.append(_left_out(what, dropped, table))
            found = found.filter(kept)
    if found.is_empty():
        causes = "; ".join(note.message for note in notes if note.code == "left-out")
        raise Invalid(f"{table.name} gives no agent a tendency", "data", causes or None)
    return found.select("agent", pl.col("period").cast(pl.String), "tendency", "rows")


def _left_out(what: str, count: int, table: Table) -> Diagnostic:
    return Diagnostic(f"left out {what}: {count:,}", table.name, severity="note", code="left-out")


def _column_name(table: Table, key: str, given: str | None) -> str:
    if given is not None:
        return named_column(table, key, given)
    for name in _USUAL[key]:
        if (found := table.find(name)) is not None:
            return found
    columns = f"its columns are {listed(table.columns)}"
    setting = f'`{key} = "COLUMN"`' + (' or `value = "COLUMN"`' if key == "action" else "")
    raise Invalid(
        f"cannot tell which column of {table.name} is the {key}", "data", f"set {setting}; {columns}"
    )


def _completed(table: Table, notes: list[Diagnostic]) -> Table:
    name = next(filter(None, map(table.find, _LIFECYCLES)), None)
    if name is None or len((labels := table[name].labels()).names) < 2:
        return table
    others = [code for code, label in enumerate(labels.names) if label.strip().casefold() != "complete"]
    kept = ~np.isin(labels.codes, others)
    notes.append(_left_out(f"rows whose `{name}` is not `complete`", int((~kept).sum()), table))
    return table.filter(kept)


def _read(column: Column, key: str, config: SharingConfig, notes: list[Diagnostic]) -> pl.Series:
    if key == "agent":
        return agent_names([column], config.spellings == "merge", notes)[0]
    if key == "action":
        return action_codes(column, config.spellings == "merge", notes)
    if key == "time":
        return _periods(column, config, notes)
    return pl.Series(column.numbers(), nan_to_null=True)


def _periods(column: Column, config: SharingConfig, notes: list[Diagnostic]) -> pl.Series:
    """Each row's period, as values that sort in order of time."""
    period = config.period
    if period == "label" and column.kind() is Type.TIME:
        period = "day"
    elif period == "year" and column.texts().str.contains(r"^\d{4}$").all():
        period = "label"
    if period in _PERIOD_FORMATS:
        days = pl.Series(column.dates())
        distinct = days.unique().drop_nulls()
        return days.replace_strict(distinct, distinct.dt.strftime(_PERIOD_FORMATS[period]), default=None)

    labels = column.labels()
    texts = pl.Series(labels.names, dtype=pl.String).gather(pl.Series(labels.codes).replace(-1, None))
    order = texts.drop_nulls().unique(maintain_order=True)
    if (numbers := order.cast(pl.Float64, strict=False)).null_count() == 0:
        order = order.gather(numbers.arg_sort())
    elif order.str.replace_all(r"\d+", "").n_unique() == 1 and order.str.contains(_COUNTING).all():
        order = pl.Series(sorted(order, key=lambda label: list(map(int, re.findall(r"\d+", label)))))
    else:
        message = "took the periods in the order in which they first appear"
        notes.append(
            Diagnostic(message, column.sheet.name, None, "warning", "period-order", detail=listed(order))
        )
    return texts.cast(pl.Enum(order))
