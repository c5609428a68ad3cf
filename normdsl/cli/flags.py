"""Flags that are made from a declared set of options."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, is_typeddict

import typer

from normdsl.options import Option, declared


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a Typer command a flag for each option of a set, in place of each parameter whose type is such a set.

    That parameter gets the options that have a value, ready to be passed on as keywords.
    """
    signature = inspect.signature(command, eval_str=True)
    sets = {
        name: declared(parameter.annotation)
        for name, parameter in signature.parameters.items()
        if is_typeddict(parameter.annotation)
    }

    @functools.wraps(command)
    def wrapper(**arguments: object) -> None:
        for parameter, options in sets.items():
            values = {name: arguments.pop(name) for name in options}
            arguments[parameter] = {name: value for name, value in values.items() if value is not None}
        command(**arguments)

    parameters = [parameter for name, parameter in signature.parameters.items() if name not in sets]
    parameters += [_flag(name, option) for options in sets.values() for name, option in options.items()]
    wrapper.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper


def _flag(name: str, option: Option) -> inspect.Parameter:
    # Choices and bounds are checked where a keyword's are, so that both get the same message.
    kind: Any = str if option.choices else option.types[0]
    meaning, default = option.meaning, option.default
    if option.is_repeated:
        kind, meaning, default = list[kind], f"{meaning} May be repeated.", None
    metavar = "|".join(option.choices) or option.metavar or None
    flag = typer.Option(option.flag, metavar=metavar, help=meaning, rich_help_panel=option.heading)
    annotation = Annotated[kind | None, flag]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
