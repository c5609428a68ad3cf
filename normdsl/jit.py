"""Numba's `njit`, as every engine uses it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def njit(*, cache: bool = False, **options: Any) -> Callable[[F], F]:
    """Compile a function with Numba, keeping its type for mypy. The options are those of `numba.njit`.

    `cache` keeps the machine code on disk. Where there is no folder that Numba can write to, as in a read-only
    install, each process compiles its own.
    """

    def compiled(function: F) -> F:
        try:
            return cast(F, numba.njit(cache=cache, **options)(function))  # noqa: TID251
        except RuntimeError:
            return cast(F, numba.njit(**options)(function))  # noqa: TID251

    return compiled
