"""Hypothesis strategies for cases: a random well-typed norm with a random log.

Hypothesis supplies the random numbers, so it shrinks what they build, unless they come from a seed.
"""

from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone
from functools import partial
from itertools import groupby

from hypothesis import strategies as st

from normdsl.language.operators import COMPARISONS
from support import literal
from support.case import BACKWARD, FORWARD, Case, Row, Rule
from support.formulas import ALL_FEATURES, Writer, calculation

_ORIGIN = datetime(2024, 3, 28, 20, tzinfo=UTC)
_TEAMS = ("red", "green", "blue")


def _time(count, stamped):
    """Timestamps run across a weekend, a holiday and a change to summer time."""
    if not stamped:
        return count
    instant = _ORIGIN + timedelta(hours=count)
    return instant.astimezone(timezone(timedelta(hours=1 if count < 53 else 2)))


def _rows(random, stamped, steps, agents):
    rows = []
    for agent in ("p", "q", "r")[: random.randint(1, agents)]:
        count, role = random.randint(0, 6), random.choice(["Chief", "Assistant", "Nurse"])
        gaps = random.choice([[1], [1, 1, 2, 3], [1, 2, 9, 25]]) + [0] * stamped
        density, missing = random.choice([0.4, 0.05, 0.95]), random.choice([0, 0.3])
        for _ in range(random.randint(*steps)):
            states = {
                "x": [1.0, 0.0, 2.0, 0.3, -1.5],
                "y": [None, 1.0, 3.0],
                "ok": [True, False],
                "unit": ["icu", "ER"],
            }
            values = {
                name: random.choice(choices) for name, choices in states.items() if random.random() >= missing
            }
            actions = frozenset(name for name in "ABC" if random.random() < density)
            own_role = role if random.random() >= missing / 2 else random.choice([None, "Chief"])
            rows.append((count, Row(agent, _time(count, stamped), actions, own_role, values)))
            count += random.choice(gaps)
    return sorted(rows, key=lambda row: row[0])


def _in_teams(random, rows):
    """Each row joins any team, but a team has one step at a whole-number time."""
    for time, tied in groupby(rows, lambda row: row.time):
        free = list(_TEAMS)
        for row in tied:
            team = random.choice(free)
            if isinstance(time, int):
                free.remove(team)
            yield replace(row, team=team)


def random_case(random, features=ALL_FEATURES, *, stamped=None, steps=(1, 8), agents=3, depth=3, widest=5):
    stamped = random.choice([False, True]) if stamped is None else stamped
    rule = Writer(random, frozenset(features), "h" if stamped else "", widest).rule(random.randint(1, depth))
    counts, rows = zip(*_rows(random, stamped, steps, agents), strict=True)
    if rule.per_team:
        rows = tuple(_in_teams(random, rows))
    as_of = random.choice([None, None, counts[-1] + random.randint(0, 9), random.choice(counts)])
    start = random.choice([None, None, None, counts[0] - random.randint(0, 2)])
    ends = (None if count is None else _time(count, stamped) for count in (as_of, start))
    return Case(rule, rows, random.choice([False, False, True]), *ends)


def cases(features=ALL_FEATURES, **sizes):
    """Cases that use only these features. Long logs come from a seed, which Hypothesis cannot shrink."""
    from_seed = sizes.get("steps", (1, 8))[1] > 20
    return st.randoms(use_true_random=from_seed).map(lambda random: random_case(random, features, **sizes))


def varied_cases():
    """Like `cases()`, but from a seed. Hypothesis's own draws lean to small formulas, and miss the rarer parts."""
    return st.randoms(use_true_random=True).map(random_case)


def long_cases():
    """Histories of several 64-step words, with windows on both sides of 16 steps."""
    return cases(ALL_FEATURES - {"agents"}, steps=(70, 200), agents=2, depth=2, widest=40)


def random_calculation_case(name, random):
    """One operator or function, compared with the value that it has by definition at one of the steps.

    So a small error changes a verdict. Among all else that `random_case` draws, even a large one seldom does.
    """
    numbers = (None, 0.0, 1.0, -1.0, 2.0, -3.0, 7.0, 0.3, -1.5, 2.75, 800.0)
    states = [{"x": random.choice(numbers), "y": random.choice(numbers)} for _ in range(24)]
    rows = tuple(Row("p", time, states=own) for time, own in enumerate(states))
    # Arrays of whole numbers and constants have paths of their own.
    operands = random.choice(
        [
            [("state", "a", "x"), ("state", "a", "y")],
            [("state", "a", "y"), ("const", random.choice(numbers[1:]))],
            [("t",), ("const", random.choice([2, 3, -2]))],
        ]
    )
    term = calculation(name, lambda place: operands[place % 2])
    values = literal.values(term, Case(Rule(("true",), ("true",)), rows))
    value = random.choice([value for value in values if value is not None and abs(value) < 1e9] or [1])
    return Case(Rule(("true",), (random.choice(COMPARISONS), term, ("const", value))), rows)


def calculation_cases(name):
    return st.randoms(use_true_random=True).map(partial(random_calculation_case, name))


def random_timestamp_case(random):
    """A clock function, or a duration that is scaled and so rounded, as the whole of a norm."""
    case = random_case(random, {"future"}, stamped=True, steps=(8, 16))
    writer = Writer(random, ALL_FEATURES, "h", 5)
    formula = writer.pick(writer.calendar(), writer.calendar(), writer.scaled_duration())
    return replace(case, rule=Rule(("true",), formula, unit="h"), as_of=None)


def timestamp_cases():
    return st.randoms(use_true_random=True).map(random_timestamp_case)


def random_walking_case(random):
    """A time operator that reads a held value or another agent, which `random_case` seldom makes matter."""
    case = random_case(random, {"future"}, steps=(8, 16))
    writer = Writer(random, frozenset({"future", "states", "days"}), case.rule.unit, 6, held=(("v", "x"),))
    agent = writer.pick("a", "a", "b")
    writer = replace(writer, agent=agent)
    body = writer.pick("=", "<"), ("state", agent, "x"), ("var", "v")
    for _ in range(writer.pick(1, 2, 2, 3)):
        kind, window = writer.pick(*BACKWARD, *BACKWARD, *FORWARD, "count"), writer.window()
        body = (kind, window, writer.atom(), body) if kind in ("since", "until") else (kind, window, body)
        body = (">", body, ("const", 1)) if kind == "count" else writer.pick(body, ("not", body))
    if agent == "b":
        body = writer.pick("exists", "forall"), "b", "Doctor", body
        body = writer.pick(body, (writer.pick("once", "previous", "later"), writer.window(), body))
    return replace(case, rule=Rule(("true",), ("let", "v", ("state", "a", "x"), body), unit=case.rule.unit))


def walking_cases():
    return st.randoms(use_true_random=True).map(random_walking_case)


def random_duty_case(random):
    """A periodic duty whose condition reads a carried state, beside what is read at the opening step."""
    case = random_case(random, {"future"}, steps=(4, 12))
    writer = Writer(random, ALL_FEATURES, case.rule.unit, 5)
    carried = "state", "a", "y"
    other = writer.formula(writer.pick(0, 1, 2))
    condition = writer.pick(("<", carried, writer.term(1)), ("=", carried, ("const", 1)), ("known", carried))
    held = replace(writer, held=(("v", "y"),)).formula(2)
    condition = writer.pick(
        condition, (writer.pick("and", "or"), condition, other), ("let", "v", carried, held)
    )
    every = writer.pick(1, 2, 3), writer.formula(writer.pick(0, 0, 1)), writer.formula(writer.pick(0, 0, 1))
    every = writer.pick(every, (every[0], ("first",), ("false",)))
    return replace(case, rule=Rule(condition, writer.atom(), every=every, unit=case.rule.unit))


def duty_cases():
    return st.randoms(use_true_random=True).map(random_duty_case)


def _off_midnight(rows, name):
    """`check` reads a column that is nearly all midnights as bare dates, so there each is moved by an hour."""
    cells = [row.states[name] for row in rows if name in row.states]
    midnights = [cell for cell in cells if not isinstance(cell, datetime) or cell.hour == 0]
    for row in rows:
        cell = row.states.get(name)
        if isinstance(cell, datetime) and cell.hour == 0 and len(midnights) >= 0.9 * len(cells):
            row = replace(row, states=row.states | {name: cell + timedelta(hours=1)})
        yield row


def random_dated_case(random):
    """Comparisons of times, of which some are bare dates, across a change to summer time."""
    case = random_case(random, {"future"}, stamped=True, steps=(3, 8))
    writer = Writer(random, frozenset({"future", "days"}), "h", 30)
    pick = writer.pick

    def some_time(share_bare):
        time = _time(pick(3, 27, 51, 74, 75, random.randint(0, 100)), True)
        return time.date() if random.random() < share_bare else time

    def time(agent, depth, held=()):
        plain = pick(("now",), ("state", agent, "due"), ("state", agent, "by"), *held, *held)
        if depth <= 0 or pick(True, False):
            return plain
        inner = time(agent, depth - 1, held)
        return pick(
            (pick("+", "-"), inner, ("hours", pick(1, 24, 48))),
            ("prior", inner),
            ("if", pick(("Does", agent, "A"), ("<", ("now",), plain)), inner, plain),
            (pick("min", "max", "latest"), writer.window(), inner, pick(None, ("Does", agent, "A"))),
        )

    def comparison(agent, held=(), outer=()):
        left, right = time(agent, 2, held), pick(time(agent, 1, held), *outer)
        gap = "-", left, right
        gap = pick(gap, ("call", "abs", gap), ("*", gap, ("const", -2)))
        sides = pick((left, right), (gap, ("hours", pick(0, 24, 48))), (left, ("date", some_time(1))))
        # A comparison goes into the branches of an `if` with a quoted date, which only an unknown condition shows.
        quoted = "if", ("Does", agent, "B"), ("date", some_time(1)), pick(right, ("date", some_time(1)))
        sides = pick(sides, sides, sides, (left, pick(quoted, ("+", quoted, ("hours", 24)))))
        return pick(*COMPARISONS), *pick(sides, sides[::-1])

    held = pick("once", "later", "previous"), writer.window(), comparison("a", [("var", "v")])
    other = comparison("b", outer=[("state", "a", "by")])
    formula = pick(comparison("a"), ("let", "v", time("a", 1), held), ("exists", "b", "Doctor", other))
    duty = Rule(formula, writer.atom(), every=(7, ("first",), ("false",)), unit="h")
    share = pick(0.5, 1, 0.5, 0)
    rows = (
        replace(row, states={name: some_time(share) for name in ("due", "by") if random.random() < 0.7})
        for row in case.rows
    )
    for name in ("due", "by"):
        rows = _off_midnight(list(rows), name)
    rule = Rule(("true",), formula, unit="h")
    return replace(case, rule=pick(rule, rule, duty), rows=tuple(rows), dated=True)


def dated_cases():
    return st.randoms(use_true_random=True).map(random_dated_case)


def random_crowd_case(random):
    """A quantifier over agents who come and go, whose body mostly needs an action near the time."""
    stamped = random.choice([False, True])
    writer = Writer(random, frozenset({"future", "states", "days"}), "h" if stamped else "", 3, agent="b")
    pick = writer.pick
    body = pick(("Does", "b", "A"), ("or", ("Does", "b", "A"), ("Does", "b", "B")), writer.atom())
    for _ in range(pick(0, 1, 1, 1, 2)):
        kind, window = pick(*BACKWARD, *FORWARD, "once", "eventually", "count"), writer.window()
        body = (kind, window, writer.atom(), body) if kind in ("since", "until") else (kind, window, body)
        body = (pick(">", ">=", "<"), body, ("const", pick(0, 1, 2))) if kind == "count" else body
    other = replace(writer, outer=("a",)).formula(pick(0, 0, 1))
    nested = "exists", "bb", "Doctor", ("once", writer.window(), ("Does", "bb", "C"))
    body = pick(body, ("and", body, other), ("and", ("not", ("same", "a", "b")), body), ("and", body, nested))
    role = pick("Chief", "Doctor")
    formula = pick(
        ("exists", "b", role, body),
        ("forall", "b", role, ("not", body)),
        (pick(">=", "="), ("count of", "b", role, body), ("const", pick(1, 2))),
    )
    formula = pick(formula, formula, (pick("once", "later"), writer.window(), formula))
    rows, count, usual = [], 0, {}
    for place in range(random.randint(8, 24)):
        agent = f"p{pick(place // 2, place // 2, random.randint(0, place // 2))}"
        own = usual.setdefault(agent, pick("Chief", "Nurse", "Nurse", "Assistant"))
        count += pick(1, 1, 2, 9, int(not stamped))
        actions = frozenset(name for name in "ABC" if random.random() < 0.3)
        states = pick({}, {"x": 1.0, "ok": True}, {"x": 0.0, "y": 1.0})
        rows.append(Row(agent, _time(count, stamped), actions, pick(own, own, own, "Chief", None), states))
    as_of, start = pick(None, _time(count + 4, stamped)), pick(None, None, _time(0, stamped))
    return Case(Rule(("true",), formula, unit=writer.unit), tuple(rows), pick(False, True), as_of, start)


def crowd_cases():
    return st.randoms(use_true_random=True).map(random_crowd_case)
