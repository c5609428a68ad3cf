"""Small logs whose norms are known."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl


def formulas(result):
    return set(result.summary["formula"])


def titles(result):
    return set(result.summary["title"])


def events(seed=0, agents=30, hours=1500):
    """Pay follows Bill within 2 hours, and Ship is barred for 6 hours after a Hold. The rest is at random."""
    draw, rows = np.random.default_rng(seed), []
    for agent in range(agents):
        rates = {"Bill": 0.03, "Pay": 0.05, "Hold": 0.02, "Ship": 0.2, "Call": 0.1}
        times = {name: draw.uniform(0, hours, draw.poisson(rate * hours)) for name, rate in rates.items()}
        bills, holds = (times[name][draw.random(len(times[name])) < 0.85] for name in ("Bill", "Hold"))
        times["Pay"] = np.append(times["Pay"], bills + draw.uniform(0, 2, len(bills)))
        since = times["Ship"][:, None] - holds
        times["Ship"] = times["Ship"][~((since > 0) & (since <= 6)).any(axis=1)]
        rows += [(agent, int(time * 3.6e9), name) for name in times for time in times[name]]
    frame = pl.DataFrame(rows, ["agent", "time", "action"], orient="row")
    return frame.with_columns(pl.col("time").cast(pl.Datetime("us")))


def cases(course, count=600, seed=0, days=700, timed=False):
    """Cases that start on random dates, at midnight unless `timed`.

    `course(draw)` gives one case's actions, each with its days from the start.
    """
    draw, rows = np.random.default_rng(seed), []
    for case in range(count):
        start = datetime(2022, 1, 1) + timedelta(int(draw.integers(days)) + (draw.random() if timed else 0))
        rows += [(f"case{case}", start + timedelta(float(day)), action) for action, day in course(draw)]
    return pl.DataFrame(rows, ["case", "time", "action"], orient="row")


def notes(draw, days):
    """Events at random, which the others can be set against."""
    return [("Note", day) for day in draw.integers(1, days, 3)]


def fines(draw):
    """A fine is sent within 60 days, unless it is paid first. Half of those that are sent are paid later."""
    if draw.random() < 0.3:
        return [("Fine", 0), ("Pay", draw.integers(1, 20))]
    sent = draw.integers(5, 60)
    return [("Fine", 0), ("Send", sent), *[("Pay", sent + draw.integers(1, 60))] * (draw.random() < 0.5)]
