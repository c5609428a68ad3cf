"""`normdsl.test`."""

from __future__ import annotations

from pathlib import Path

from normdsl.audit.examples import ExamplesResult, run_examples
from normdsl.diagnostics import Diagnostic, InputError
from normdsl.language.loader import load
from normdsl.language.model import NormSet


def test(*norms: NormSet | str | Path) -> ExamplesResult:
    """Run the `example` blocks of files, bundled names or loaded norms. Each is read on its own."""
    scopes: list[NormSet] = []
    problems: list[Diagnostic] = []
    for one in norms:
        try:
            scopes.append(one if isinstance(one, NormSet) else load(one))
        except InputError as problem:
            problems += problem.diagnostics
    if problems:
        raise InputError(*dict.fromkeys(problems))
    return run_examples(scopes)


# Keeps pytest from collecting this in a module that imports it.
test.__test__ = False  # type: ignore[attr-defined]
