"""The keys of every stage that reads a log."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import BeforeValidator

from normdsl.configs.base import StageConfig

Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]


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
    """The zone of times that have no offset, such as `"Europe/Amsterdam"`."""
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

    def log_options(self) -> dict[str, str]:
        """The keywords for `read_log`."""
        given = {name: getattr(self, name) for name in LogKeys.model_fields}
        return {name: str(value) for name, value in given.items() if value is not None}
