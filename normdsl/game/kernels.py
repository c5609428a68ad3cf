"""Numba's decorators for the game's compiled functions, which call each other across files.

None of them allocates, so they do without reference counts, which would cost more than most of their work.
"""

from __future__ import annotations

import zlib
from pathlib import Path

from normdsl.jit import F, njit
from normdsl.language import operators

_SOURCES = [*sorted(Path(__file__).parent.rglob("*.py")), Path(operators.__file__)]
_STAMP = zlib.crc32(b"".join(path.read_bytes() for path in _SOURCES))


def entry(function: F) -> F:
    """A function that Python calls. Its machine code is cached, with that of all that it calls."""
    # Numba renews a cache only when the function's own file changes. The name is part of the cache's.
    function.__qualname__ += f"_{_STAMP:08x}"
    return njit(cache=True, error_model="numpy", _nrt=False, no_cfunc_wrapper=True)(function)


def inner(function: F) -> F:
    """A function that only compiled code calls."""
    return njit(error_model="numpy", _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)(function)


def inlined(function: F) -> F:
    """A function that is compiled as part of each caller, so that its arguments cost nothing to pass."""
    return njit(inline="always")(function)
