"""The options that say how to read a log.

Each is a flag of every command that reads a log, a keyword of `read_log`, a key of the `check` and `learn` stages
and a key of the `log` block. The code that reads a log asks for one by `LogSettings.text`.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Annotated, Literal, TypedDict

from normdsl.options import Option, check_keywords, declared


@dataclass(frozen=True)
class LogOption(Option):
    """An option of the log as a whole."""

    heading: str | None = "Reading the log"


class TableOption(LogOption):
    """One that a `table` block may also set, for its own table."""


class FormatOption(TableOption):
    """One that says how a file is written, which a `lookup` block may set too."""


_DOUBTS = "Settling doubts"


class LogKeywords(TypedDict, total=False):
    agent: Annotated[
        str | None,
        TableOption(
            "The column that says whose history a row is in; `none` makes the log one history.", "COLUMN"
        ),
    ]
    time: Annotated[
        str | None,
        TableOption(
            "The column of times; `DATE+TIME` joins two; `none` takes the rows in file order.", "COLUMN"
        ),
    ]
    action: Annotated[
        str | None, TableOption("The column of actions, or `none` if each action has a 0/1 column.", "COLUMN")
    ]
    role: Annotated[str | None, TableOption("The column of roles.", "COLUMN")]
    step: Annotated[
        str | None,
        TableOption(
            "Merge an agent's rows that share this column's value; `time` merges tied rows.", "COLUMN"
        ),
    ]
    lists: Annotated[
        str | Sequence[str] | None,
        TableOption(
            "A column whose cells are lists, and what parts their items, as in `order=;`."
            " With `order=none`, no cell of that column is a list.",
            "COLUMN=SEPARATOR",
        ),
    ]
    date_format: Annotated[
        str | None,
        FormatOption(
            "How times are written: `day-first`, `month-first`, `epoch-s`, `epoch-ms`, `excel`, `excel-1904`,"
            " or a pattern such as `%d/%m/%y`.",
            "FORMAT",
        ),
    ]
    timezone: Annotated[
        str | None, FormatOption("The zone whose clock the log keeps, such as `Europe/Amsterdam`.", "ZONE")
    ]
    as_of: Annotated[
        str | int | date | None, LogOption("End the log at this time, and leave out later rows.", "TIME")
    ]
    lifecycle: Annotated[
        str | None,
        TableOption("The lifecycle value whose rows are steps (by default `complete`), or `all`.", "VALUE"),
    ]
    lifecycle_column: Annotated[str | None, TableOption("The column of lifecycle values.", "COLUMN")]
    blank_agent: Annotated[
        Literal["error", "skip"] | None, LogOption("What to do with rows that have no agent.")
    ]
    decimal: Annotated[
        Literal["point", "comma"] | None,
        FormatOption("The decimal mark, where numbers such as 1,234 leave it open."),
    ]
    sheet: Annotated[str | None, FormatOption("The sheet of a workbook.", "NAME")]
    encoding: Annotated[
        str | None, FormatOption("The encoding of a text file that is not UTF-8, such as `cp1252`.", "NAME")
    ]
    ids: Annotated[
        Literal["exact", "caseless"] | None,
        LogOption("Accept ids that look damaged, or let their letter case not count."),
    ]
    missing: Annotated[
        str | Sequence[str | int] | None,
        FormatOption(
            'Texts that mean missing, such as `NA`; `""` if there is none.', "TEXT", heading=_DOUBTS
        ),
    ]
    ties: Annotated[
        Literal["file"] | None, LogOption("Rows with the same time are in their true order.", heading=_DOUBTS)
    ]
    duplicates: Annotated[
        Literal["keep", "drop"] | None,
        LogOption("Rows that repeat another are real, or are copies.", heading=_DOUBTS),
    ]
    dates: Annotated[
        Literal["midnight"] | None,
        LogOption("A date with no time of day is its first instant.", heading=_DOUBTS),
    ]
    stray: Annotated[
        Literal["keep", "drop"] | None,
        LogOption("Take times far beyond the rest as they are, or leave their rows out.", heading=_DOUBTS),
    ]
    pooled: Annotated[
        Literal["keep", "drop"] | None,
        LogOption("An id such as `NULL` is an agent's, or its rows are left out.", heading=_DOUBTS),
    ]
    incomplete: Annotated[
        Literal["skip"] | None,
        LogOption("Leave occasions that lack a value out of a rate's range.", heading=_DOUBTS),
    ]


LOG_OPTIONS = declared(LogKeywords)

OptionTexts = Mapping[str, str | tuple[str, ...]]
"""The options that were given, as a `log` block would spell them. An option that may be repeated has a tuple."""


def option_texts(keywords: Mapping[str, object]) -> OptionTexts:
    """The keywords that are not None, as texts, in the order of declaration."""
    check_keywords("read_log", LogKeywords, keywords)
    given = {name: keywords[name] for name in LOG_OPTIONS if keywords.get(name) is not None}
    return {
        name: _texts(value) if LOG_OPTIONS[name].is_repeated else str(value) for name, value in given.items()
    }


def _texts(value: object) -> tuple[str, ...]:
    if isinstance(value, Mapping):
        return tuple(f"{key}={item}" for key, item in value.items())
    return (
        tuple(map(str, value))
        if isinstance(value, Iterable) and not isinstance(value, str)
        else (str(value),)
    )
