"""The keys of every stage that reads a log."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from normdsl.runner.config.base import StageConfig


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str | int) else value


Names = Annotated[tuple[str, ...], BeforeValidator(_as_list)]


class LogKeys(StageConfig):
    """The flags that say how to read a log. They override a `log` block."""

    agent: str | None = None
    """The column that says whose history a row is in."""
    time: str | None = None
    """The column of times, or `none` to take the rows in file order."""
    action: str | None = None
    """The column of actions, or `none` if each action has a 0/1 column."""
    role: str | None = None
    """The column of roles."""
    step: str | None = None
    """Merge an agent's rows that share this column's value."""
    as_of: str | int | None = None
    """End the log at this time, and leave out later rows."""
    date_format: str | None = None
    """How times are written, where that is ambiguous: `"day-first"`, or a pattern such as `"%d/%m/%y"`."""
    timezone: str | None = None
    """The zone whose clock the log keeps, such as `"Europe/Amsterdam"`."""
    lifecycle: str | None = None
    """The lifecycle value whose rows are steps (by default `complete`), or `all`."""
    lifecycle_column: str | None = None
    """The column of lifecycle values."""
    blank_agent: Literal["error", "skip"] | None = None
    """What to do with rows that have no agent."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark, where numbers such as 1,234 leave it open."""
    sheet: str | None = None
    """The sheet of a workbook."""
    encoding: str | None = None
    """The encoding of a text file that is not UTF-8, such as `cp1252`."""
    ids: Literal["exact", "caseless"] | None = None
    """Accept ids that look damaged, or let their letter case not count."""
    missing: Annotated[tuple[str | int, ...], BeforeValidator(_as_list)] | None = None
    """The texts that mean missing, such as `["NA"]`."""
    ties: Literal["file"] | None = None
    """Rows with the same time are in their true order."""
    duplicates: Literal["keep", "drop"] | None = None
    """Rows that repeat another are real, or are copies."""
    dates: Literal["midnight"] | None = None
    """A date with no time of day is its first instant."""
    stray: Literal["keep", "drop"] | None = None
    """Take times far beyond the rest as they are, or leave their rows out."""
    pooled: Literal["keep", "drop"] | None = None
    """An id such as `NULL` is an agent's, or its rows are left out."""
    incomplete: Literal["skip"] | None = None
    """Leave occasions that lack a value out of a rate's range."""

    def log_options(self) -> dict[str, Any]:
        """The keywords for `read_log`."""
        given = {name: getattr(self, name) for name in LogKeys.model_fields}
        return {name: value for name, value in given.items() if value is not None}
