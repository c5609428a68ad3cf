"""Prints how a pandas column of each type is read, as JSON. With `blocked`, pyarrow cannot be imported."""

import json
import sys
from datetime import timedelta, timezone
from decimal import Decimal


class NoArrow:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name == "pyarrow":
            raise ModuleNotFoundError(name)


def columns():
    import pandas as pd

    naive = pd.Series(pd.to_datetime(["2024-03-30 12:00:01", None, "2024-03-31 12:00:00"]))
    zoned = naive.dt.tz_localize("Europe/Amsterdam")
    return {
        "object": pd.Series(["a", None, 1.5], dtype=object),
        "decimals": pd.Series([Decimal("1.5"), None, Decimal(2)]),
        "text": pd.Series(["a", None, "b"]),
        "string": pd.Series(["a", None, "b"], dtype="string"),
        "Int64": pd.Series([2**62 + 1, None, -1], dtype="Int64"),
        "UInt64": pd.Series([2**64 - 1, None, 0], dtype="UInt64"),
        "Float32": pd.Series([0.1, None, 2], dtype="Float32"),
        "boolean": pd.Series([True, None, False], dtype="boolean"),
        "empty": pd.Series([None] * 3, dtype="Int64"),
        "sparse": pd.Series([1.5, None, 2], dtype="Sparse[float]"),
        "category": pd.Series(pd.Categorical(["b", None, "a"], categories=["unused", "a", "b"])),
        "category of numbers": pd.Series([7, None, 8], dtype="Int64").astype("category"),
        "category of times": naive.astype("category"),
        "no categories": pd.Series([None] * 3, dtype="category"),
        "seconds": naive.dt.as_unit("s"),
        "duration": (naive - naive[0]).dt.as_unit("s"),
        "zoned": zoned,
        "zoned seconds": zoned.dt.as_unit("s"),
        "utc": zoned.dt.tz_convert("UTC"),
        "offset": zoned.dt.tz_convert(timezone(timedelta(hours=5, minutes=30))),
        "offset named as a zone": zoned.dt.tz_convert(timezone(timedelta(hours=1), "CET")),
        "sparse times": naive.astype(pd.SparseDtype(naive.dtype)),
        "long doubles": pd.Series([1.5, None, 2], dtype="longdouble"),
        "dateutil": zoned.dt.tz_convert("dateutil/Europe/Amsterdam"),
        "period": naive.dt.to_period("D"),
    }


def reading(cells):
    from normdsl.logs.tables import read_table

    column = read_table(cells.to_frame("x").assign(row=1))["x"]
    if column.kind() != "time":
        return [column.kind(), column.coded().texts().to_list()]
    times = column.times()
    known = ~times.missing()
    return ["time", times.values[known].tolist(), times.local()[known].tolist()]


if __name__ == "__main__":
    if "blocked" in sys.argv:
        sys.meta_path.insert(0, NoArrow)
    print(json.dumps({name: reading(cells) for name, cells in columns().items()}))
