"""The flags that say how to read a log, shared by every command that reads one."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

LogOptions = dict[str, Any]

# Each is a keyword of `read_log` too.
_FLAGS = {
    "agent": ("COLUMN", "The column that says whose history a row is in."),
    "time": ("COLUMN", "The column of times; `DATE+TIME` joins two; `none` takes the rows in file order."),
    "action": ("COLUMN", "The column of actions, or `none` if each action has a 0/1 column."),
    "role": ("COLUMN", "The column of roles."),
    "step": ("COLUMN", "Merge an agent's rows that share this column's value; `time` merges tied rows."),
    "date_format": (
        "FORMAT",
        "day-first, month-first, epoch-s, epoch-ms, excel, excel-1904, or a pattern such as %d/%m/%y.",
    ),
    "timezone": ("ZONE", "The zone whose clock the log keeps, such as Europe/Amsterdam."),
    "as_of": ("TIME", "End the log at this time, and leave out later rows."),
    "lifecycle": ("VALUE", "The lifecycle value whose rows are steps (complete, by default), or `all`."),
    "lifecycle_column": ("COLUMN", "The column of lifecycle values."),
    "blank_agent": ("error|skip", "What to do with rows that have no agent."),
    "decimal": ("point|comma", "The decimal mark, where numbers such as 1,234 leave it open."),
    "sheet": ("NAME", "The sheet of a workbook."),
    "encoding": ("NAME", "The encoding of a text file that is not UTF-8, such as cp1252."),
    "ids": ("exact|caseless", "Accept ids that look damaged, or let their letter case not count."),
}
_RULINGS = {
    "missing": ("TEXT", "A text that means missing, such as NA; '' if there is none. May be repeated."),
    "ties": ("file", "Rows with the same time are in their true order."),
    "duplicates": ("keep|drop", "Rows that repeat another are real, or are copies."),
    "dates": ("midnight", "A date with no time of day is its first instant."),
    "stray": ("keep|drop", "Take times far beyond the rest as they are, or leave their rows out."),
    "pooled": ("keep|drop", "An id such as NULL is an agent's, or its rows are left out."),
    "incomplete": ("skip", "Leave occasions that lack a value out of a rate's range."),
}


def with_log_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a Typer command the log flags, in place of its parameter `log_options`.

    The command gets those that were given, ready for `read_log(path, **log_options)`.
    """

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        flags = {name: arguments.pop(name) for name in _FLAGS | _RULINGS}
        command(**arguments, log_options={name: value for name, value in flags.items() if value is not None})

    signature = inspect.signature(command, eval_str=True)
    parameters = [parameter for name, parameter in signature.parameters.items() if name != "log_options"]
    for name, (metavar, text) in (_FLAGS | _RULINGS).items():
        flag = "--" + name.replace("_", "-")
        panel = "Settling doubts" if name in _RULINGS else "Reading the log"
        option = typer.Option(flag, metavar=metavar, help=text, rich_help_panel=panel)
        annotation: Any = (
            Annotated[list[str] | None, option] if name == "missing" else Annotated[str | None, option]
        )
        parameters.append(
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        )
    wrapper.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper
