"""Every time operator, with every kind of operand and in every setting, against the language's definition.

Random formulas seldom let a deep part decide a verdict. Here the operator is the whole requirement, so each of
its values shows.
"""

import random
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone

import pytest

import normdsl
from normdsl.evaluate.batch import readings
from support import literal
from support.case import VOCABULARY, Case, Row, Rule

TRUE, ONE = ("true",), ("const", 1)
WINDOWS = [(0, 2, ""), (3, 5, ""), (2, None, "")]


def rows(steps=12):
    """Three agents with uneven gaps and missing values. `r` comes late and changes role."""
    draw, found = random.Random(0), []
    for agent, time, roles in (("p", 1, ["Chief"]), ("q", 2, ["Nurse"]), ("r", 7, ["Nurse", "Chief", None])):
        for step in range(steps):
            states = {
                "x": draw.choice([0.0, 1.0, 1.0, 2.0, None]),
                "ok": draw.choice([True] * 4 + [False, None]),
            }
            actions = frozenset(
                name for name, rate in zip("ABC", (0.75, 0.4, 0.4), strict=True) if draw.random() < rate
            )
            known = {name: value for name, value in states.items() if value is not None}
            found.append(Row(agent, time, actions, roles[step * len(roles) // steps], known))
            time += draw.choice([1, 1, 1, 2])
    return tuple(sorted(found, key=lambda row: row.time))


def assert_agreement(rules, rows, **options):
    """The rules are judged in one pass, as the norms of one file are."""
    norms = normdsl.parse(VOCABULARY + "".join(rule.source(f"N{n}") for n, rule in enumerate(rules)))
    case = Case(rules[0], rows, **options)
    monitor = normdsl.Monitor(norms, open=case.open, start=case.start)
    steps = [monitor.step(row.agent, row.time, row.actions, row.role, states=row.states) for row in rows]
    found = {
        "monitor": [verdict for settled in (*steps, monitor.close()) for verdict in settled],
        "check": normdsl.check(norms, case.frame(), open=case.open, start=case.start).verdicts.rows(),
    }
    for number, rule in enumerate(rules):
        expected = literal.verdicts(replace(case, rule=rule))
        for engine, verdicts in found.items():
            own = Counter(
                (agent, time, str(verdict)) for norm, agent, time, verdict in verdicts if norm == f"N{number}"
            )
            assert own == expected, f"{engine}: {rule}"


def operands(kind, agent):
    """A formula that mostly holds, one that seldom does, and a term."""
    does = {name: ("Does", agent, name) for name in "ABC"}
    x = "state", agent, "x"
    if kind == "missing":
        return ("state", agent, "ok"), ("=", x, ("const", 2)), x
    if kind == "pending":
        often, seldom = (
            ("next", None, does["A"]),
            ("always", (1, 2, ""), ("and", does["A"], ("state", agent, "ok"))),
        )
        return often, seldom, ("count", (0, 1, ""), seldom)
    held = "var", "v"
    return ("or", does["A"], ("<", x, held)), ("=", x, held), ("+", x, held)


def requirements(kind, agent):
    often, seldom, term = operands(kind, agent)
    yield from (("prior", seldom), ("previous", None, seldom), ("next", (2, 2, ""), often))
    for window in WINDOWS:
        yield from ((operator, window, often, seldom) for operator in ("since", "until"))
        yield from ((operator, window, seldom) for operator in ("earlier", "later"))
    for window, function in zip(WINDOWS * 2, ("latest", "sum", "max", "mean", "latest"), strict=False):
        yield ">", (function, window, term, often), ONE


@pytest.mark.parametrize("start", [None, 0])
@pytest.mark.parametrize("kind", ["missing", "pending", "held"])
@pytest.mark.parametrize("agent", ["a", "b"])
def test_time_operators_over_unknown_pending_and_held_values(agent, kind, start):
    formulas = requirements(kind, agent)
    if agent == "b":
        formulas = (("exists", "b", "Chief", ("and", ("not", ("same", "a", "b")), one)) for one in formulas)
    if kind == "held":
        formulas = (("let", "v", ("state", "a", "x"), one) for one in formulas)
    assert_agreement([Rule(TRUE, one) for one in formulas], rows(12 if agent == "a" else 8), start=start)


@pytest.mark.parametrize("start", [None, 0])
def test_quantifiers_over_roles_other_quantifiers_and_the_whole_log(start):
    chief_acts = "exists", "bb", "Chief", ("Does", "bb", "B")
    bodies = [
        ("Role", "b", "Nurse"),
        ("and", ("Role", "b", "Nurse"), ("not", ("once", None, ("Does", "b", "C")))),
        ("and", ("Role", "b", "Chief"), ("not", ("once", None, ("Does", "b", "C")))),
        ("and", ("Does", "b", "C"), ("once", (1, 2, ""), ("and", ("Does", "b", "A"), chief_acts))),
        ("and", ("Does", "b", "C"), ("previous", None, chief_acts)),
        ("later", (0, 3, ""), ("Does", "b", "B")),
    ]
    formulas = [("exists", "b", "Chief", body) for body in bodies]
    formulas += [(">=", ("count of", "b", "Doctor", body), ("const", 2)) for body in bodies]
    formulas += [(operator, (1, 3, ""), chief_acts) for operator in ("historically", "always", "previous")]
    assert_agreement([Rule(TRUE, one) for one in formulas], rows(8), start=start)


def test_conditions_that_test_a_role_beside_something_else():
    chief, nurse, does = ("Role", "a", "Chief"), ("Role", "a", "Nurse"), ("Does", "a", "B")
    conditions = [chief, ("and", chief, does), ("and", ("or", chief, nurse), does), ("or", nurse, does), does]
    clauses = {
        "otherwise": (
            "let",
            "v",
            ("state", "a", "x"),
            ("later", (0, 2, ""), ("=", ("state", "a", "x"), ("var", "v"))),
        )
    }
    assert_agreement(
        [
            Rule(one, ("Does", "a", "C"), **more)
            for one in conditions
            for more in ({}, clauses, {"unless": does})
        ],
        rows(),
    )


@pytest.mark.parametrize("open", [False, True])
def test_spells_that_open_and_close_at_one_step_or_wait_to(open):
    a, b, c = (("Does", "a", name) for name in "ABC")
    ends = [
        (a, a),
        (a, b),
        (b, a),
        (a, ("last",)),
        (("last",), TRUE),
        (("last",), c),
        (b, ("next", None, c)),
        (("last",), ("not", ("next", None, c))),
    ]
    assert_agreement(
        [Rule(TRUE, c, every=(length, *spell)) for spell in ends for length in (1, 3)], rows(), open=open
    )


def test_windows_of_about_as_many_steps_as_are_searched_by_words():
    steps = tuple(Row("p", time, frozenset("B" if time % 23 == 20 else "A")) for time in range(48))
    goal, way = ("Does", "a", "B"), ("Does", "a", "A")
    rules = [
        Rule(TRUE, formula)
        for high in (15, 16, 17, 18)
        for formula in (("once", (0, high, ""), goal), ("until", (1, high, ""), way, goal))
    ]
    assert_agreement(rules, steps)


@pytest.mark.parametrize("first", [-(2**31), 2**15 - 4, 2**30 - 4])
def test_whole_times_of_any_size_and_sign(first):
    """The second agent is on the other side of zero, so that a difference of times needs a bit more than a time."""
    steps = [replace(row, time=row.time + (first if row.agent == "p" else -first)) for row in rows(5)]
    goal = "Does", "a", "B"
    formulas = [
        ("later", (0, 2, ""), goal),
        ("earlier", (2, None, ""), goal),
        (">", ("count", (0, 3, ""), goal), ONE),
    ]
    assert_agreement([Rule(TRUE, one) for one in formulas], tuple(sorted(steps, key=lambda row: row.time)))


@pytest.mark.parametrize("hours", [10, -8])
def test_days_on_a_clock_far_from_utc(hours):
    """The first agent's history ends over a year after the next one's starts."""
    zone, origin = timezone(timedelta(hours=hours)), datetime(2024, 3, 27, 3, tzinfo=UTC)
    late = timedelta(days=7 * 60)
    steps = [
        replace(
            row,
            time=(
                origin + timedelta(hours=11 * row.time) + late * (row.agent == "p" and row.time > 4)
            ).astimezone(zone),
        )
        for row in rows(8)
    ]
    goal = "Does", "a", "B"
    formulas = [
        *(
            (operator, (0, 1, unit), goal)
            for operator in ("later", "earlier")
            for unit in ("days", "workdays")
        ),
        ("later", (1, 1, "days"), ("false",)),
        (">", ("count", (0, 1, "days"), goal), ONE),
        (
            "exists",
            "b",
            "Chief",
            ("and", ("not", ("same", "a", "b")), ("once", (0, 0, "days"), ("Does", "b", "B"))),
        ),
    ]
    assert_agreement(
        [Rule(TRUE, one, unit="h") for one in formulas], tuple(sorted(steps, key=lambda row: row.time))
    )


def test_days_before_an_extract_that_starts_at_midnight():
    start = datetime(2024, 3, 27, tzinfo=timezone(timedelta(hours=10)))
    steps = tuple(replace(row, time=start + timedelta(hours=7 * row.time)) for row in rows(6))
    rules = [Rule(TRUE, ("once", (0, high, "days"), ("false",)), unit="h") for high in (0, 1)]
    assert_agreement(rules, steps, start=start)


def test_an_agent_with_no_step_at_a_time_is_read_on_the_clock_of_that_time():
    noon = datetime(2024, 3, 27, 12, tzinfo=UTC)
    steps = (
        Row("p", noon, role="Chief"),
        Row("q", (noon + timedelta(hours=1)).astimezone(timezone(timedelta(hours=-8)))),
    )
    assert_agreement(
        [Rule(TRUE, ("exists", "b", "Chief", ("<", ("hour", ("t",)), ("const", 12))), unit="h")], steps
    )


def test_held_values_over_many_windows_and_a_few_steps_at_a_time(monkeypatch):
    monkeypatch.setattr(readings, "PAIRS_AT_ONCE", 20)
    same = "=", ("state", "a", "x"), ("var", "v")
    formulas = [("let", "v", ("state", "a", "x"), ("earlier", (0, high, ""), same)) for high in range(11)]
    assert_agreement([Rule(TRUE, one) for one in formulas], rows(8))


@pytest.mark.parametrize("times", [(-30_000, -29_999, 30_000), (-40_000, -39_999, 1)])
def test_a_history_whose_span_needs_more_bits_than_its_last_time(times):
    steps = tuple(Row("p", time, frozenset("B")) for time in times)
    goal = "Does", "a", "B"
    formulas = [("earlier", (0, 10_000, ""), goal), (">", ("count", (0, 10_000, ""), goal), ONE)]
    assert_agreement([Rule(TRUE, one) for one in formulas], steps)


def test_a_pending_operand_that_no_other_norm_has_read_first():
    soon, seldom = ("later", (0, 2, ""), ("Does", "a", "A")), ("Does", "a", "B")
    for formula in (("until", (0, 3, ""), soon, seldom), (">", ("count", (0, 3, ""), soon), ONE)):
        assert_agreement([Rule(TRUE, formula)], rows(6))
