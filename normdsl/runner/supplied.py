"""The Python objects that `normdsl.run(using=...)` hands to a scenario: their checks, names and hash."""

from __future__ import annotations

import inspect
import json
import os
import platform
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from normdsl.diagnostics import Diagnostic, InputError, Source, error
from normdsl.language.syntax.parser import parse_value
from normdsl.runner.config.selection import BareName
from normdsl.runner.config.values import ValueReader

Factories = Mapping[str, Callable[[], object]]
"""Classes, or other callables of no arguments, by the names that a scenario knows them by."""


def checked(using: object) -> Factories:
    """A copy of `using`. Raises `InputError` unless each is a factory, under a name that a scenario can spell."""
    if not isinstance(using, Mapping):
        raise error("`using` must be a dict of names and classes", help='such as `using={"mine": MyLearner}`')
    for name, factory in using.items():
        if not _is_bare_name(name):
            advice = "a name is one word of letters, digits and `_`, and not a word such as `true` or `pi`"
            raise error(f"a scenario cannot use {name!r} as a name, in `using`", help=advice)
        _check_factory(name, factory)
    return dict(using)


def _is_bare_name(name: object) -> bool:
    if isinstance(name, str) and name.isidentifier():
        with suppress(InputError):
            return isinstance(ValueReader(Path()).value(parse_value(Source("using", name))), BareName)
    return False


def _check_factory(name: str, factory: object) -> None:
    if not callable(factory):
        kind = type(factory).__name__
        given = "the class itself" if type(factory).__module__ == "builtins" else f"the class, `{kind}`"
        advice = f"each run makes its own, so give {given}, or a `functools.partial` of it with its arguments"
        raise error(f"`{name}` in `using` is an instance of `{kind}`, and not a class", help=advice)
    try:
        inspect.signature(factory).bind()
    except (TypeError, ValueError) as fault:
        # A `partial` with a wrong keyword gives a ValueError, as does a compiled callable that has no signature.
        if isinstance(cause := fault.__cause__ or fault, TypeError):
            advice = "give a class, and bind its arguments with `functools.partial`"
            raise error(
                f"`{name}` in `using` cannot be called with no arguments: {cause}", help=advice
            ) from None


def described(factory: object) -> str:
    """Such as `MyLearner(rate=0.1)`. An argument that might be private data or a path is left out."""
    if isinstance(factory, partial):
        keywords = (f"{key}={_argument(value)}" for key, value in factory.keywords.items())
        return f"{described(factory.func)}({', '.join([*map(_argument, factory.args), *keywords])})"
    return str(getattr(factory, "__name__", type(factory).__name__))


def _argument(value: object) -> str:
    if value is None or isinstance(value, int | float):
        return str(value)
    return described(value) if callable(value) else "..."


@dataclass(frozen=True)
class Stamp:
    """What the factories add to a run folder's fingerprint, and a note if their code cannot be known."""

    sha256: str
    notes: list[Diagnostic]


def stamp_of(using: Factories) -> Stamp:
    """Where there is a doubt the hash is random, so that it matches no folder."""
    from normdsl.runner.inputs import Input, sha256
    from normdsl.runner.object_hash import hash_of, library_stamps

    found = hash_of(sorted(using.items()))
    libraries = library_stamps(found.libraries)
    unrecorded = (
        f"uses `{name}`, which has no record of its installation" for name in libraries if not libraries[name]
    )
    if doubts := sorted({*found.doubts, *unrecorded}):
        message = f"these runs cannot be resumed, since an object in `using` {' and '.join(doubts)}"
        advice = "a later call could not tell whether it had changed, so it will reuse no run"
        return Stamp(sha256(uuid.uuid4().hex), [Diagnostic(message, None, advice, "note", "not-resumable")])
    files = [Input.of(Path(file)).sha256 for file in sorted(found.files) if os.access(file, os.R_OK)]
    return Stamp(sha256(json.dumps([found.sha256, libraries, files, platform.python_version()])), [])
