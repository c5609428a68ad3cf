"""Other times for stray rows. Their real times are lost, so they are tried at both ends of their histories."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from normdsl.evaluate import bits
from normdsl.evaluate.batch import Evaluator
from normdsl.evaluate.doubt.arrangements import Arrangement, Excerpt


def arrangements(log: Evaluator, together: bool) -> Iterator[tuple[Excerpt, Arrangement]]:
    """A history that has only strays is tried at both ends of the log."""
    strays = log.histories.strays()
    if strays is None or not strays.any():
        return
    excerpt = Excerpt(log, bits.Segments(log.histories.starts).hit(bits.pack(strays)) | together)
    histories, strays = excerpt.histories, excerpt.histories.strays()
    assert histories.usual is not None and strays is not None
    first, last = histories.usual
    earliest = np.minimum.reduceat(np.where(strays, last + 1, histories.time), histories.starts[:-1])
    latest = np.maximum.reduceat(np.where(strays, first - 1, histories.time), histories.starts[:-1])
    alone = earliest > latest
    for ends in (np.where(alone, first, earliest - 1), np.where(alone, last, latest + 1)):
        time = np.where(strays, ends[excerpt.owners], histories.time)
        yield (
            excerpt,
            excerpt.retimed(replace(histories, time=time, usual=None, end=max(histories.end, last + 1))),
        )
