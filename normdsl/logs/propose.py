"""A first `.norm` file for a log: its columns, its vocabulary, and which of its states are carried."""

from __future__ import annotations

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from normdsl.diagnostics import Advice, Diagnostic, Mention, error, listed
from normdsl.language.core import Type
from normdsl.language.model import fold
from normdsl.language.printer import RESERVED, show_name, show_text
from normdsl.logs import cells, ids
from normdsl.logs.columns import Column
from normdsl.logs.options import OptionTexts
from normdsl.logs.parts import USUAL_NAMES, TablePart, date_columns, sample_of
from normdsl.logs.rows import Rows
from normdsl.logs.settings import Given, LogSettings, combine, show_setting
from normdsl.logs.sources import Sources, stem
from normdsl.logs.tables import Table

MOST_NAMES = 500
_WIDTH = 100
# A state that is recorded at fewer steps than this is "recorded now and then".
_DENSE = 0.9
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


@dataclass(frozen=True)
class Proposal:
    """A `log` block and declarations, a norm to start from, and what the user should know."""

    declarations: str
    example: str
    notes: tuple[Diagnostic, ...]

    @property
    def text(self) -> str:
        return f"{self.declarations}\n{self.example}"


def propose(sources: Sources, keywords: OptionTexts) -> Proposal:
    return (_for_folder if sources.is_folder else _for_table)(sources, keywords)


def _for_table(sources: Sources, keywords: OptionTexts) -> Proposal:
    given = combine((), keywords).tables[0]
    table = Table.of(sources.open(given, TablePart.expected(given)))
    guesses = _guesses(table, keywords)
    settings = combine((), {**guesses, **keywords})
    part = TablePart(sources, settings.tables[0], dict.fromkeys(sample_of(table).columns, Type.TEXT))
    rows = Rows(sources.name, settings, [part])
    layout, notes = rows.grouped(None)
    keyed = {key: column for key in USUAL_NAMES if key != "step" and (column := part.column(key))}
    block: dict[str, str | tuple[str, ...]] = {key: column.name for key, column in keyed.items()}
    block |= {key: text for key, text in keywords.items() if key not in (*block, "as_of")}
    lines = ["log {"]
    lines += [f"  {show_setting(key, text)}{'  # a guess' * (key in guesses)}" for key, text in block.items()]
    lines += ["}", ""]

    others = [column for column in sample_of(part.table) if column.name not in block.values()]
    others = [
        part.table[name] for name, count in Counter(column.name for column in others).items() if count == 1
    ]
    if "action" in keyed:
        actions = _by_frequency(keyed["action"])
    else:
        actions = [column.name for column in others if column.kind() is Type.BOOL]
        others = [column for column in others if column.name not in actions]
    if actions:
        lines += [*_group("sort Activity", actions), "action Does(Activity)"]
    if "role" in keyed:
        lines += [f"role {show_name(role)}" for role in _by_frequency(keyed["role"])[:MOST_NAMES]]
    owners = np.repeat(np.arange(len(layout.agents)), np.diff(layout.starts))
    taken: set[str] = set()
    lines.append("")
    for column in others:
        lines.append(_state(column, layout.merged(column.labels().codes, np.maximum), owners, taken))
    declarations = re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).rstrip() + "\n"
    return Proposal(declarations, _example(actions), (*part.table.notes, *part.notes, *notes))


def _guesses(table: Table, keywords: OptionTexts) -> dict[str, str]:
    """Columns for the keys that have neither a flag nor a column of a usual name."""
    usual = {key: next(filter(None, map(table.find, names)), None) for key, names in USUAL_NAMES.items()}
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


def _group(head: str, names: Sequence[str]) -> Iterator[str]:
    if len(names) > MOST_NAMES:
        yield f"# The {MOST_NAMES} most frequent of {len(names):,}. A text state and `like` may serve better."
    members = [show_name(name) for name in names[:MOST_NAMES]]
    if len(line := f"{head} = {{{', '.join(members)}}}") <= _WIDTH:
        yield line
        return
    yield f"{head} = {{"
    line = " "
    for member in members:
        if line.strip() and len(line) + len(member) + 2 > _WIDTH:
            yield line
            line = " "
        line += f" {member},"
    yield from (line, "}")


def _identifier(text: str, taken: set[str]) -> str:
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", text.removeprefix("case:"))
    name = re.sub(r"\W+", "_", fold(words)).strip("_")
    if not name.isidentifier() or name in RESERVED:
        name = "column_" + re.sub(r"\W", "", name, flags=re.ASCII)
    free = next(
        new
        for number in range(1, len(taken) + 2)
        if (new := f"{name}_{number}" if number > 1 else name) not in taken
    )
    taken.add(free)
    return free


def _holds_ids(column: Column, name: str) -> bool:
    """Whether a column of numbers names things: by its name, by zeros in front, or by their one great length."""
    digits = ids.canonical(cells.tidy(column.coded().values).drop_nulls())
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


def _state(column: Column, codes: np.ndarray, owners: np.ndarray, taken: set[str]) -> str:
    """A state is carried if it is recorded now and then, unless it is a number that varies: a measurement."""
    kind, name = column.kind(), _identifier(column.name, taken)
    kind = Type.TEXT if kind is Type.NUMBER and _holds_ids(column, name) else kind
    known = codes >= 0
    recorded = pl.DataFrame({"agent": owners[known], "value": codes[known]})
    steady = recorded.n_unique() == recorded["agent"].n_unique()
    share = float(known.mean())
    carried = 0 < share < _DENSE and (steady or kind in (Type.TEXT, Type.BOOL))
    source = "" if name == column.name else f" from {show_text(column.name)}"
    reason = (
        "one value for each agent" if steady else "holds until the next?" if carried else "a measurement?"
    )
    comment = (
        "  # empty" if share == 0 else f"  # at {share:.0%} of steps; {reason}" if share < _DENSE else ""
    )
    return f"state {name}: {kind}{source}{' carried' * carried}{comment}"


def _example(actions: Sequence[str]) -> str:
    formula = f"first -> eventually Does(a, {show_text(actions[0])})" if actions else "first -> not last"
    return f'norm example "Replace this with a norm of your own" {{\n  forall a ({formula})\n}}\n'


def _for_folder(sources: Sources, keywords: OptionTexts) -> Proposal:
    """Each table that has dates gives one action. The others may be tables to look up."""
    shared = combine((), keywords)
    stems = Counter(map(stem, sources.tables()))
    names = [stem(name) if stems[stem(name)] == 1 else name for name in sources.tables()]
    tables = {name: Table.of(sources.open(shared.under(LogSettings(Given(name))), ())) for name in names}
    dates = {name: date_columns(table) for name, table in tables.items()}
    events = {name: tables[name] for name in dates if dates[name]}
    if not events:
        raise error(f"found no table with dates among {listed(names) or 'its files'}", sources.name)
    common = [
        c for c in next(iter(events.values())).columns if all(table.get(c) for table in events.values())
    ]
    agent = shared.text("agent") or next(iter(_hinted("agent", common)), None)
    if agent is None:
        raise error(
            "found no column for the agent that all the tables share",
            sources.name,
            Advice("name it with ", Mention("agent")),
        )

    lines = ["log {", f"  agent = {show_text(agent)}{'  # a guess' * ('agent' not in keywords)}"]
    lines += [
        f"  {show_setting(key, text)}" for key, text in keywords.items() if key not in ("agent", "as_of")
    ]
    blanks = sum(
        int(table.filled([(table[agent], Type.TEXT)])[agent].blank().sum()) for table in events.values()
    )
    if blanks and "blank_agent" not in keywords:
        lines.append(f"  # {blanks:,} rows have no agent. Leaving them out may bias a result.")
        people = [name for name in common if name != agent and re.search(_PEOPLE, fold(name))]
        choice = (
            f"blank_agent = nearest({show_text(people[0])}, 24h)  # a guess"
            if people
            else "# blank_agent = skip"
        )
        lines.append(f"  {choice}")
    for name, table in tables.items():
        about = f"{name} has {', '.join(table.columns)}" + (
            "" if name in events else ", but no dates: look it up?"
        )
        lines += ["", *textwrap.wrap(about, _WIDTH, initial_indent="  # ", subsequent_indent="  # ")]
        if name in events:
            time = next((column for column in dates[name] if "time" in fold(column)), dates[name][0])
            gaps = table.filled([(table[time], Type.TEXT)])[time].blank().any()
            where = f"  where (known(column({show_text(time)})))" * bool(gaps)
            lines.append(
                f"  table {show_name(name)} {{ does = {show_name(name)}  time = {show_text(time)}{where} }}"
            )
    lines += ["}", "", *_group("sort Activity", list(events)), "action Does(Activity)"]
    return Proposal("\n".join(lines) + "\n", _example(list(events)), ())
