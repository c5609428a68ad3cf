"""Well-known dates that stand for "unknown" or "not yet", such as 1900-01-01 and 9999-12-31."""

from __future__ import annotations

import numpy as np

from normdsl.language.core import DAY, MAX_WHOLE
from normdsl.logs.cells.coded import Mask
from normdsl.logs.histories import Indices

# A placeholder this far from the other dates is no real time.
FAR = 9 * 365 * DAY
# Systems write their day 0 for "unknown", and a far New Year for "not yet". A zone may move either by a day.
_ROUND_YEARS = (1960, 1970, 1980, 2000, 2099, 2100, 2199, 2200)
_LAST_EARLY_YEAR, _FIRST_LATE_YEAR = 1904, 2254
# A history holds a time that is out of its range, such as 9999-12-31, on one of these days.
_ENDS_OF_TIME = (-MAX_WHOLE // DAY, MAX_WHOLE // DAY)


def are_placeholder_days(days: Indices) -> Mask:
    """Which of these days since 1970 are well-known placeholders: the turns of certain years."""
    soon = (days + 2).view("datetime64[D]")
    new_year = soon.astype("datetime64[Y]")
    year = new_year.view(np.int64) + 1970
    known = (year <= _LAST_EARLY_YEAR) | (year >= _FIRST_LATE_YEAR) | np.isin(year, _ROUND_YEARS)
    marked: Mask = known & ((soon - new_year).view(np.int64) <= 2) | np.isin(days, _ENDS_OF_TIME)
    return marked


def far_placeholders(times: Indices) -> Mask:
    """Which timestamps lie over nine years before or after every one that is on no placeholder's day.

    This needs no census, and only serves to keep such times out of a count. It does not decide what is a stray.
    """
    known = are_placeholder_days(times // DAY)
    if known.all():
        return ~known
    real = times[~known]
    beyond: Mask = (times < real.min() - FAR) | (times > real.max() + FAR)
    return beyond
