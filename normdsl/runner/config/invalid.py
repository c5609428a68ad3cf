"""The error that validators raise, so that pydantic gathers it with the rest."""

from __future__ import annotations

from normdsl.diagnostics import Span


class Invalid(ValueError):
    """A bad value, with a message that is shown as it is.

    In a model's validator, `key="agents.Chief"` points at a key. A stage's `run` may raise it too, for what
    only the data can show.
    """

    def __init__(
        self, message: str, key: str | None = None, help: str | None = None, *, span: Span | None = None
    ) -> None:
        super().__init__(message)
        self.key = key
        self.help = help
        self.span = span
