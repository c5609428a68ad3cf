"""Work out from a log how to read it and what its vocabulary is, for `normdsl init` and for `learn`.

A key that has neither an option nor a column of a usual name is guessed from the columns' names and cells. Every
other column becomes a state. In a folder, each table that has dates gives one action.
"""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

import numpy as np
import polars as pl

from normdsl.diagnostics import Advice, InputError, Mention, error, listed
from normdsl.language.core import Type
from normdsl.language.model import fold
from normdsl.language.printer.literals import RESERVED
from normdsl.logs import ids
from normdsl.logs.cells import list_texts, parsing, typed
from normdsl.logs.columns import Column
from normdsl.logs.histories import STEP_COLUMN
from normdsl.logs.layout import Layout
from normdsl.logs.options import OptionTexts
from normdsl.logs.parts import USUAL_NAMES, TablePart, date_columns, sample_of, usual_column
from normdsl.logs.proposal import (
    BlankAgents,
    Proposal,
    ProposedKey,
    ProposedSort,
    ProposedState,
    ProposedTable,
    one_line,
)
from normdsl.logs.readers.ocel import EVENT_ID, OcelSheet
from normdsl.logs.rows import Rows
from normdsl.logs.settings import Given, LogSettings, combine
from normdsl.logs.sources import Sources, stem
from normdsl.logs.tables import Table

_PEOPLE = "patient|subject|person"
_ID_NAMES = r"(^|_)(id|key|code|no|nr|mrn|resource)$"
_PEOPLE_AT_WORK = rf"(^|_)({_PEOPLE}|staff|user|doctor|nurse|clinician|employee|customer|by)(_number)?$"
# A shorter number under such a name may be a count, and a shorter one under any name a quantity.
_DIGITS_OF_A_PERSON, _DIGITS_OF_AN_ID, _DIGITS_OF_A_FLOAT = 3, 8, 15
_HINTS = {
    "agent": (
        "case",
        "agent",
        "stay|adm|encounter|visit",
        _PEOPLE,
        "doctor|staff|user",
        "id$",
    ),
    "action": ("activity|action|event|task", "handling|procedure|test|order|type"),
}


def propose(sources: Sources, keywords: OptionTexts) -> Proposal:
    return (_for_folder if sources.is_folder else _for_table)(sources, keywords)


def _for_table(sources: Sources, keywords: OptionTexts) -> Proposal:
    given = combine((), keywords).tables[0]
    table = Table.of(sources.open(given, TablePart.expected(given)))
    guesses = _guesses(table, keywords)
    settings = combine((), {**guesses, **keywords})
    part = TablePart(sources, settings.tables[0], dict.fromkeys(sample_of(table).columns, Type.TEXT))
    whole = Rows(sources.name, settings, [part])
    rows = whole.for_each_agent(None)
    layout, notes = rows.grouped(None)
    part, own = rows.parts[0], len(list(part.table))
    keyed = {key: column for key in USUAL_NAMES if key != "step" and (column := part.column(key))}
    keys = [ProposedKey(key, column.name, key in guesses) for key, column in keyed.items()]
    if "agent" not in keyed:
        keys.insert(0, ProposedKey("agent", "none", "agent" in guesses))
    keys += _given_keys(keywords, without=[*keyed, "agent"])

    others = [
        column for column in _other_columns(part.table, keys) if column.name not in (STEP_COLUMN, EVENT_ID)
    ]
    # The attributes of an object that is the agent.
    others += [column for column in list(part.table)[own:] if column.sheet.plain[:1] == [0]]
    if "action" in keyed:
        actions = _by_frequency(keyed["action"])
    else:
        actions = [one_line(column.name) for column in others if column.kind() is Type.BOOL]
        others = [column for column in others if column.kind() is not Type.BOOL]
    roles = _by_frequency(keyed["role"]) if "role" in keyed else []
    lists = [column for column in _lists(whole.parts[0]) if all(column.name != key.value for key in keys)]
    sorts = _sorts(whole, lists, {*actions, *roles}) if "action" in keyed else []
    said = (*part.table.notes, *part.notes, *notes)
    return Proposal(keys, actions, roles, _states(others, layout), notes=said, sorts=sorts)


def _lists(part: TablePart) -> list[Column]:
    """The columns that hold lists of single values, and have names of their own."""
    sheet, names = next(iter(part.table)).sheet, Counter(part.table.columns)
    found = []
    for column in part.table:
        cells = sheet.sample.get(column.place)
        if cells is None or names[column.name] > 1:
            continue
        are_texts = cells.dtype == pl.String and (part.settings.lists or list_texts.may_be_lists(cells))
        if are_texts or typed.lists(cells) is not None:
            with suppress(InputError):
                if (items := part.items(column)).are_lists and items.column.coded().values.len():
                    found.append(column)
    return found


def _sorts(rows: Rows, columns: Sequence[Column], names: Collection[str]) -> list[ProposedSort]:
    """A sort for each column, whose name is not among some other `names`."""
    part, sorts = rows.parts[0], []
    activity = rows.labels([part.column("action")])
    taken = {fold(name) for name in (*names, "Activity", "Does", "Role")}
    for column in columns:
        name = _identifier(column.name, ()).title().replace("_", "")
        while fold(name) in taken or name in RESERVED:
            name += "Id"
        taken.add(fold(name))
        owners, items = part.items(column).distinct()
        events = pl.DataFrame({"item": items.coded().codes, "action": activity.codes[owners]})
        events = events if rows.time is None else events[np.argsort(rows.time.values[owners], kind="stable")]
        ends = (
            events.filter(pl.min_horizontal(pl.all()) >= 0)
            .group_by("item")
            .agg(first=pl.first("action"), last=pl.last("action"))
            .filter(pl.col("first") != pl.col("last"))
        )
        usual = ends.group_by("first", "last").len().sort(-pl.col("len").cast(pl.Int64), "first", "last")
        span = (activity.names[usual["first"][0]], activity.names[usual["last"][0]]) if usual.height else None
        kind = "id" if isinstance(column.sheet, OcelSheet) else "text"
        sorts.append(ProposedSort(name, column.name, kind, span))
    return sorts


def _given_keys(keywords: OptionTexts, without: Collection[str]) -> list[ProposedKey]:
    """`as_of` is left out, since it belongs to one reading of the log and not to its norms."""
    return [ProposedKey(key, text) for key, text in keywords.items() if key not in (*without, "as_of")]


def _other_columns(table: Table, keys: Sequence[ProposedKey]) -> list[Column]:
    """Those that no key names, and that no other column shares a name with."""
    named = {entry.value for entry in keys}
    counts = Counter(column.name for column in sample_of(table) if column.name not in named)
    return [table[name] for name, count in counts.items() if count == 1]


def _guesses(table: Table, keywords: OptionTexts) -> dict[str, str]:
    """Columns for the keys that have neither a flag nor a column of a usual name."""
    usual = {key: column.name if (column := usual_column(table, key)) else None for key in USUAL_NAMES}
    dates = date_columns(table)
    taken = {fold(name) for name in (*usual.values(), *keywords.values(), *dates) if isinstance(name, str)}
    free = [column for column in sample_of(table) if fold(column.name) not in taken]
    options = {
        "time": dates,
        "lifecycle_column": [
            c.name for c in free if {"start", "complete"} & set(map(fold, c.labels().names))
        ],
        "agent": _hinted("agent", (column.name for column in free)),
        "action": _hinted("action", (column.name for column in free if column.kind() is Type.TEXT)),
    }
    if isinstance(next(iter(table)).sheet, OcelSheet):
        options["agent"], usual["agent"] = ["none"], None
    guesses: dict[str, str] = {}
    for key, names in options.items():
        unused = [name for name in names if name not in guesses.values()]
        if unused and not usual[key] and key not in keywords:
            guesses[key] = unused[0]
    return guesses


def _hinted(key: str, names: Iterable[str]) -> list[str]:
    candidates = list(names)
    return [name for hint in _HINTS[key] for name in candidates if re.search(hint, fold(name))]


def _by_frequency(column: Column) -> list[str]:
    labels = column.labels()
    counts = np.bincount(labels.codes[labels.codes >= 0], minlength=len(labels.names))
    # A text in a `.norm` file is one line.
    names = (labels.names[code] for code in np.argsort(-counts, kind="stable"))
    return [name for name in names if len(name.splitlines()) == 1]


def _identifier(text: str, taken: Collection[str]) -> str:
    """A column's name in snake case, with a number if that name is taken."""
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", text.removeprefix("case:"))
    name = re.sub(r"\W+", "_", fold(words)).strip("_")
    if not name.isidentifier() or name in RESERVED:
        name = "column_" + re.sub(r"\W", "", name, flags=re.ASCII)
    numbered = (f"{name}_{number}" for number in itertools.count(2))
    return next(new for new in itertools.chain([name], numbered) if new not in taken)


def _holds_ids(column: Column, name: str) -> bool:
    """Whether a column of numbers names things: by its name, by zeros in front, or by their one great length."""
    digits = ids.canonical(parsing.tidy(column.coded().values).drop_nulls())
    if not digits.str.contains("^[0-9]+$").all():
        return False
    lengths = digits.str.len_bytes().to_numpy()
    return bool(
        re.search(_ID_NAMES, name)
        or (re.search(_PEOPLE_AT_WORK, name) and lengths.min() >= _DIGITS_OF_A_PERSON)
        or digits.str.contains("^0[0-9]{2}").any()
        or lengths.min() == lengths.max() >= _DIGITS_OF_AN_ID
        or lengths.max() > _DIGITS_OF_A_FLOAT
    )


def _states(columns: Sequence[Column], layout: Layout) -> list[ProposedState]:
    owners = np.repeat(np.arange(len(layout.agents)), np.diff(layout.starts))
    states: list[ProposedState] = []
    taken: set[str] = set()
    for column in columns:
        codes = layout.merged(column.labels().codes, np.maximum)
        kind, name = column.kind(), _identifier(column.name, taken)
        taken.add(name)
        if kind is Type.NUMBER and _holds_ids(column, name):
            kind = Type.TEXT
        known = codes >= 0
        recorded = pl.DataFrame({"agent": owners[known], "value": codes[known]})
        steady = recorded.n_unique() == recorded["agent"].n_unique()
        of_event = isinstance(column.sheet, OcelSheet)
        states.append(ProposedState(name, column.name, kind, float(known.mean()), steady, of_event))
    return states


def _for_folder(sources: Sources, keywords: OptionTexts) -> Proposal:
    """Each table that has dates gives one action. The others may be tables to look up."""
    shared = combine((), keywords)
    stems = Counter(map(stem, sources.tables()))
    names = [stem(name) if stems[stem(name)] == 1 else name for name in sources.tables()]
    tables = {name: Table.of(sources.open(shared.under(LogSettings(Given(name))), ())) for name in names}
    dates = {name: date_columns(table) for name, table in tables.items()}
    events = [tables[name] for name in dates if dates[name]]
    if not events:
        raise error(f"found no table with dates among {listed(names) or 'its files'}", sources.name)
    common = [name for name in events[0].columns if all(table.get(name) for table in events)]
    agent = shared.text("agent") or next(iter(_hinted("agent", common)), None)
    if agent is None:
        advice = Advice("name it with ", Mention("agent"))
        raise error("found no column for the agent that all the tables share", sources.name, advice)
    blanks = sum(_blank_cells(table, agent) for table in events)
    person = next((name for name in common if name != agent and re.search(_PEOPLE, fold(name))), None)
    return Proposal(
        keys=[
            ProposedKey("agent", agent, "agent" not in keywords),
            *_given_keys(keywords, without=["agent"]),
        ],
        actions=[name for name in dates if dates[name]],
        tables=[_table(name, table, dates[name]) for name, table in tables.items()],
        blank_agents=BlankAgents(blanks, person) if blanks and "blank_agent" not in keywords else None,
    )


def _table(name: str, table: Table, dates: Sequence[str]) -> ProposedTable:
    if not dates:
        return ProposedTable(name, table.columns)
    time = next((column for column in dates if "time" in fold(column)), dates[0])
    return ProposedTable(name, table.columns, time, has_blank_times=_blank_cells(table, time) > 0)


def _blank_cells(table: Table, column: str) -> int:
    return int(table.filled([(table[column], Type.TEXT)])[column].blank().sum())
