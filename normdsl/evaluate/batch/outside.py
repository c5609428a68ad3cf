"""The assumptions under which a log is judged."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class OutsideLog:
    """What may have happened outside the log.

    With `open`, histories may go on without end. With `closed`, every deadline has passed. With a `start`,
    steps before that time were not extracted, whether or not it is `closed`.
    """

    open: bool = False
    closed: bool = False
    start: int | None = None
