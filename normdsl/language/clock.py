"""The two kinds of time that a log, a norm or a world may have."""

import enum


class Clock(enum.StrEnum):
    """The kind of time that a log has, or that a norm needs."""

    WHOLE = "whole-number times"
    TIMESTAMPS = "timestamps"
