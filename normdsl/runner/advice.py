"""The table reader's advice, reworded for a scenario."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from normdsl.diagnostics import InputError

_FLAG = r"`--([a-z-]+) ?'?([^`']*)'?`"


@contextmanager
def keys_for_flags() -> Iterator[None]:
    """The reader's advice names the flags of `normdsl check`, which in a stage are keys."""
    try:
        yield
    except InputError as problem:
        reworded = (replace(d, help=d.help and re.sub(_FLAG, _as_key, d.help)) for d in problem.diagnostics)
        raise InputError(*reworded) from None


def _as_key(flag: re.Match[str]) -> str:
    key = flag[1].replace("-", "_")
    return f'`{key} = "{flag[2]}"`' if flag[2] else f"`{key}`"
