"""Numbers at their edges, in `check` and in the monitor."""

import math
from datetime import datetime, timedelta

import polars as pl
import pytest

import normdsl

WORDS = "state x: number  action Does({A, B})\n"
TRUTHS = {"satisfied": True, "violated": False, "undecided": None}


def truths(formula, times=None, **states):
    """A formula at each step of one agent, who does A throughout. The two engines must agree."""
    norms = normdsl.parse(f"{WORDS}norm n {{ forall a, t ({formula}) }}")
    size = len(times or next(iter(states.values())))
    log = pl.DataFrame({"agent": "p", "time": times or range(size), "A": 1, "B": 0, **states})
    checked = normdsl.check(norms, log).verdicts["verdict"].to_list()
    monitor, settled = normdsl.Monitor(norms), []
    for row in log.to_dicts():
        settled += monitor.step("p", row["time"], "A", states={name: row[name] for name in states})
    assert [one.verdict for one in sorted(settled + monitor.close(), key=lambda one: one.time)] == checked
    return [TRUTHS[verdict] for verdict in checked]


def is_prime(number):
    return number >= 2 and all(number % factor for factor in range(2, math.isqrt(number) + 1))


@pytest.mark.parametrize("large", [[], [10_000_019, 25_326_001, 3_215_031_751, 4_294_967_311]])
def test_only_whole_numbers_are_prime(large):
    """25,326,001 and 3,215,031,751 pass Miller and Rabin's test for the first three and four bases."""
    wholes = [*range(-3, 130), *large]
    expected = [*map(is_prime, wholes), False, False, None]
    assert truths("prime(a.x)", x=[*map(float, wholes), 2.5, 7.01, None]) == expected


def test_a_time_below_zero_is_not_prime():
    assert truths("prime(t)", range(-8, 8)) == list(map(is_prime, range(-8, 8)))


@pytest.mark.parametrize(
    ("formula", "values", "expected"),
    [
        ("a.x = 0", [1e-13, -1e-13, 1e-11], [True, True, False]),
        ("a.x = 1000.5", [1000.5000001, 1000.50001], [True, False]),
        ("a.x = 100000000000", [100000000001.0, 100000000000.5], [False, True]),
        ("a.x = 100000000001", [100000000003.0, 100000000001.0], [False, True]),
        ("a.x < 100000000001", [100000000001.0, 100000000000.0], [False, True]),
        ("a.x ^ 0 = 1", [None, 3.0], [None, True]),
        ("1 ^ a.x = 1", [None, 3.0], [None, True]),
        ("sum[0, 1] (10 ^ a.x) > 0", [308.0, 308.0, 1.0], [True, None, True]),
        ("sum[0, 1] (2 where known(a.x)) = 4", [1.0, 1.0, None], [False, True, False]),
        ("count n: {A, B} (Does(a, n) or a.x > 0) = 2", [1.0, 0.0, None], [True, False, None]),
    ],
)
def test_tolerances_overflow_and_unknown_values(formula, values, expected):
    assert truths(formula, x=values) == expected


def test_a_count_of_over_127_cases():
    members = ", ".join(f"M{number}" for number in range(130))
    norms = normdsl.parse(
        f"sort S = {{{members}}}  action Does(S)  norm n {{ forall a (count m: S (Does(a, m)) = 130) }}"
    )
    log = pl.DataFrame({"agent": "p", "time": 1, "action": members.split(", ")})
    assert normdsl.check(norms, log).verdicts["verdict"].to_list() == ["satisfied"]


def test_counts_stay_apart_in_a_log_of_many_agents_and_centuries():
    """Agents times microseconds no longer fit in 64 bits here."""
    starts = [datetime(1850, 1, 1) + timedelta(days=30 * number) for number in range(2000)]
    rows = [
        (number, start + timedelta(hours=hour), "A")
        for number, start in enumerate(starts)
        for hour in (1, 2, 4)
    ]
    norms = normdsl.parse(f"{WORDS}norm n {{ forall a (count[0, 2h] (Does(a, A)) = 2) }}")
    verdicts = normdsl.check(norms, pl.DataFrame(rows, ["agent", "time", "action"], orient="row")).verdicts
    assert verdicts["verdict"].to_list() == ["violated", "satisfied", "satisfied"] * 2000


def test_a_duty_with_too_many_periods_is_refused():
    with pytest.raises(normdsl.InputError, match="more than 20,000,000 periods"):
        normdsl.check(
            normdsl.parse(f"{WORDS}norm n {{ forall a (Does(a, A)) every 1 from first until false }}"),
            pl.DataFrame({"agent": "p", "time": [0, 20_000_000], "action": "A"}),
        )
