"""Dataclasses that are cheap to define, for the dozens of small ones that every command loads."""

from dataclasses import dataclass
from typing import TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, eq_default=False)
def record(kind: type[T]) -> type[T]:
    """A dataclass that compares by identity, and that mypy holds frozen.

    `dataclass` compiles each method that it adds, so this asks it for `__init__` alone.
    """
    kind.__repr__ = _show  # type: ignore[method-assign]
    return dataclass(eq=False, repr=False)(kind)


def _show(self: object) -> str:
    fields = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
    return f"{type(self).__name__}({fields})"
