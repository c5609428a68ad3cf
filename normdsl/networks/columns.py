"""The columns of a user's table that a key names, and those that name agents."""

from collections.abc import Sequence

import polars as pl

from normdsl.diagnostics import Diagnostic, listed, suggest
from normdsl.logs.columns import Column
from normdsl.logs.table_ids import distinct_ids, id_error, read_ids
from normdsl.logs.tables import Table
from normdsl.runner.config.base import Invalid


def named_column(table: Table, key: str, given: str) -> str:
    """The table's own spelling of the column that `key` gives."""
    if (found := table.find(given)) is not None:
        return found
    hint = suggest(given, table.columns, f"its columns are {listed(table.columns)}")
    raise Invalid(f"{table.name} has no column `{given}`", key, hint)


def agent_names(columns: Sequence[Column], strict: bool, notes: list[Diagnostic]) -> list[pl.Series]:
    """Each column's agents. Two names that differ only in case or a closing mark may be one agent or two."""
    if not strict:
        return [column.texts() for column in columns]
    texts, nobody = read_ids(columns)
    if nobody:
        message, advice = (
            "took names that spell a missing value as blank",
            "`spellings = keep` makes them agents",
        )
        notes.append(
            Diagnostic(message, columns[0].sheet.name, advice, "warning", "nobody", detail=listed(nobody))
        )
    names = distinct_ids(texts)
    keys = names.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(" .,;\0")
    if len(repeats := (~keys.is_first_distinct()).arg_true()):
        name, other = names[repeats[0]], names.filter(keys == keys[repeats[0]])[0]
        advice = "spell them alike if they are one agent, or set `spellings = keep` if they are two"
        raise id_error(columns, texts, name, f"is nearly the agent `{other}`", advice)
    return texts
