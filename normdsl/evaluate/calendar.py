"""Calendar days and working days."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray

from normdsl.language.core import DAY, Days


def day_number(local_time: ArrayLike, days: Days) -> NDArray[np.int64]:
    """The numbers of the dates of local times. A day off has the number of the working day before it."""
    dates = np.asarray(local_time, dtype=np.int64) // DAY
    if not days.working:
        return dates
    holidays = np.array(days.holidays, dtype="datetime64[D]")
    # Counting from a date before any log keeps the count's direction, and so its ends, the same for all.
    origin = np.datetime64("1600-01-03")
    return np.asarray(np.busday_count(origin, (dates + 1).astype("datetime64[D]"), holidays=holidays))
