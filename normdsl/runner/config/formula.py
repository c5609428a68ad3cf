"""Formulas in x, y, z and t, kept as checked parse trees."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import PydanticCustomError, core_schema

from normdsl.diagnostics import Source, Span, counted, listed, suggest
from normdsl.language.operators import FUNCTIONS, OPERATORS
from normdsl.language.syntax import ast
from normdsl.runner.config.invalid import Invalid

VARIABLES = ("x", "y", "z", "t")


@dataclass(frozen=True)
class Formula:
    """A field of this type takes a formula, a number, or a formula's text (which suits a default).

    The tree holds only: `ast.Number`; `ast.Name` of a variable or `pi`; `ast.Operation` of OPERATORS with two
    operands, or `-` with one; and `ast.Call` of FUNCTIONS with the arguments that it takes. Results of earlier
    stages are already written in as numbers.
    """

    text: str
    tree: ast.Expr = field(compare=False, repr=False)
    variables: frozenset[str]

    @classmethod
    def of(cls, value: object) -> Formula:
        match value:
            case Formula():
                return value
            case ast.Expr():
                return cls(value.span.text, value, frozenset(_variables(value)))
            case int() | float() if not isinstance(value, bool):
                text = repr(value)
                return cls.of(ast.Number(Span(Source("<formula>", text), 0, len(text)), value))
            case str() if hasattr(value, "span"):
                return cls.of(ast.Name(value.span, str(value)))
            case str():
                from normdsl.language.syntax.parser import parse_value

                return cls.of(parse_value(Source("<formula>", str(value))))
        raise PydanticCustomError("formula_type", "Input should be a formula such as `1 + 0.01 * sin(x)`")

    def __str__(self) -> str:
        return self.text

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> core_schema.CoreSchema:
        text = core_schema.plain_serializer_function_ser_schema(str)
        return core_schema.no_info_plain_validator_function(cls.of, serialization=text)


def _variables(tree: ast.Expr) -> Iterator[str]:
    """The variables of a tree, which is refused if it is not arithmetic."""
    match tree:
        case ast.Number() | ast.Name(text="pi"):
            pass
        case ast.Name(text=name) if name in VARIABLES:
            yield name
        case ast.Name(text=name):
            names = listed([*VARIABLES, "pi"])
            raise Invalid(f"a formula has no `{name}`", help=f"it may use {names}", span=tree.span)
        case ast.Operation(operator=operator) if operator in OPERATORS:
            for operand in tree.operands:
                yield from _variables(operand)
        case ast.Call(name=ast.Name(text=name)):
            if name not in FUNCTIONS:
                advice = suggest(name, FUNCTIONS, f"the functions are {listed(FUNCTIONS)}")
                raise Invalid(f"there is no function `{name}`", help=advice, span=tree.name.span)
            count = len(FUNCTIONS[name].parameters)
            if len(tree.arguments) != count or tree.keywords:
                wanted = "one argument" if count == 1 else counted(count, "argument")
                raise Invalid(f"`{name}` takes {wanted}", span=tree.span)
            for argument in tree.arguments:
                yield from _variables(argument)
        case _:
            raise Invalid("this cannot be part of a formula", span=tree.span)
