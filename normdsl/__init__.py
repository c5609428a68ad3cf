"""A language and engine for norms: write them, prove them sound, check logs, learn them and simulate them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from normdsl.api import check as check
    from normdsl.api import environment as environment
    from normdsl.api import explain as explain
    from normdsl.api import learn as learn
    from normdsl.api import lint as lint
    from normdsl.api import lint_diff as lint_diff
    from normdsl.api import run as run
    from normdsl.api import test as test
    from normdsl.api import with_norms as with_norms
    from normdsl.diagnostics import InputError as InputError
    from normdsl.evaluate.monitor import Monitor as Monitor
    from normdsl.induction.learner import Learner as Learner
    from normdsl.induction.policy import Policy as Policy
    from normdsl.induction.policy import View as View
    from normdsl.language.loader import load as load
    from normdsl.language.loader import parse as parse
    from normdsl.language.model import Verdict as Verdict
    from normdsl.logs.log import read_log as read_log

# Each name is imported when it is first used, so that no command pays for another's libraries.
_HOMES = {
    "InputError": "diagnostics",
    "Learner": "induction.learner",
    "Monitor": "evaluate.monitor",
    "Policy": "induction.policy",
    "Verdict": "language.model",
    "View": "induction.policy",
    "check": "api",
    "environment": "api",
    "explain": "api",
    "learn": "api",
    "lint": "api",
    "lint_diff": "api",
    "load": "language.loader",
    "parse": "language.loader",
    "read_log": "logs.log",
    "run": "api",
    "test": "api",
    "with_norms": "api",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'normdsl' has no attribute '{name}'")
    return getattr(import_module(f"normdsl.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
