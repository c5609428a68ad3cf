"""The two-key access policy in hand-written Polars and DuckDB. They trust the file to be sorted and clean.

As a script: python -m benchmarks.data_peers LOG.csv "Polars, windows"
"""

import sys
from pathlib import Path

KEYS = {"user": ("Login", "Logout"), "file": ("Open", "Close")}


def polars_joins(path: Path) -> tuple[int, int]:
    """The satisfied and violated accesses, by an as-of join on each key."""
    import polars as pl

    events = pl.scan_csv(path, schema=_schema()).with_row_index()
    accesses = events.filter(action="Access").select("index", *KEYS)
    for key, (opens, closes) in KEYS.items():
        changes = events.filter(pl.col("action").is_in([opens, closes]))
        changes = changes.select("index", key, (pl.col("action") == opens).alias(f"{key} is in"))
        accesses = accesses.join_asof(changes, on="index", by=key, check_sortedness=False)
    kept = pl.all_horizontal(pl.col(f"{key} is in").fill_null(False) for key in KEYS)
    return accesses.select(kept.sum().alias("kept"), (~kept).sum().alias("broken")).collect().row(0)


def polars_windows(path: Path) -> tuple[int, int]:
    """The same, by carrying each key's state forward."""
    import polars as pl

    action = pl.col("action")
    kept = pl.all_horizontal(
        pl.when(action == opens).then(True).when(action == closes).then(False).forward_fill().over(key)
        for key, (opens, closes) in KEYS.items()
    ).fill_null(False)
    verdicts = pl.scan_csv(path, schema=_schema()).select(action, kept=kept).filter(action == "Access")
    return verdicts.select(pl.sum("kept"), broken=(~pl.col("kept")).sum()).collect().row(0)


def _schema() -> dict:
    import polars as pl

    actions = pl.Enum(["Access", *(action for pair in KEYS.values() for action in pair)])
    return {"time": pl.Int64, "action": actions, "user": pl.String, "file": pl.String}


def duckdb_windows(path: Path) -> tuple[int, int]:
    """The same in SQL. A running maximum is far faster here than `last_value(... IGNORE NULLS)`."""
    import duckdb

    states = " AND ".join(
        f"""coalesce(max(CASE action WHEN '{opens}' THEN 2 * time + 1 WHEN '{closes}' THEN 2 * time END)
            OVER (PARTITION BY "{key}" ORDER BY time ROWS UNBOUNDED PRECEDING) % 2 = 1, false)"""
        for key, (opens, closes) in KEYS.items()
    )
    columns = "{'time': 'BIGINT', 'action': 'VARCHAR', 'user': 'VARCHAR', 'file': 'VARCHAR'}"
    query = f"""SELECT count(*) FILTER (kept), count(*) FILTER (NOT kept) FROM (
        SELECT action, {states} AS kept FROM read_csv(?, header = true, auto_detect = false, columns = {columns})
    ) WHERE action = 'Access'"""
    return duckdb.execute(query, [str(path)]).fetchone()


def duckdb_joins(path: Path) -> tuple[int, int]:
    import duckdb

    columns = "{'time': 'BIGINT', 'action': 'VARCHAR', 'user': 'VARCHAR', 'file': 'VARCHAR'}"
    joins = " ".join(
        f"""ASOF LEFT JOIN (SELECT time, "{key}", action = '{opens}' AS is_in FROM events
            WHERE action IN ('{opens}', '{closes}')) {key}s ON a."{key}" = {key}s."{key}" AND a.time >= {key}s.time"""
        for key, (opens, closes) in KEYS.items()
    )
    # DuckDB cannot tell how long a CSV file is, and would else choose a nested loop.
    duckdb.execute("SET asof_loop_join_threshold = 0")
    query = f"""WITH events AS MATERIALIZED (FROM read_csv(?, header = true, auto_detect = false, columns = {columns}))
        SELECT count(*) FILTER (kept), count(*) FILTER (NOT kept) FROM (
        SELECT coalesce(users.is_in AND files.is_in, false) AS kept
        FROM (FROM events WHERE action = 'Access') a {joins})"""
    return duckdb.execute(query, [str(path)]).fetchone()


PEERS = {
    "Polars, as-of joins": polars_joins,
    "Polars, windows": polars_windows,
    "DuckDB, as-of joins": duckdb_joins,
    "DuckDB, windows": duckdb_windows,
}

if __name__ == "__main__":
    print(*PEERS[sys.argv[2]](Path(sys.argv[1])))
