"""The language's definition, written out as slowly and literally as can be.

It reads the trees of `support.case`, and shares no code with the compiler or the evaluators. The one exception is an
operator or a function that is not defined here: for that it takes the single-value function in the product's table.
True, False and None are the three truth values, and None is also a term that has no value.
"""

import math
import operator
from collections import Counter
from dataclasses import astuple, dataclass, replace
from datetime import UTC, date, datetime, timedelta
from fnmatch import fnmatchcase
from functools import cache
from zoneinfo import ZoneInfo

from normdsl.language.operators import FUNCTIONS, OPERATORS
from support.case import AGGREGATES, BACKWARD, FORWARD, HOLIDAY, ROLES, ZONE, Row

_ARITHMETIC = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "mod": operator.mod,
    "^": lambda base, exponent: float(base) ** exponent,
    "abs": abs,
    "exp": math.exp,
    "log": math.log,
    "sqrt": math.sqrt,
    "sin": math.sin,
    "cos": math.cos,
    "tanh": math.tanh,
}
_ORDERS = {"<": [-1], "<=": [-1, 0], "=": [0], "!=": [-1, 1], ">": [1], ">=": [0, 1]}
_FUNCTIONS = {
    "not": operator.not_,
    "hour": lambda time: time.hour,
    "weekday": lambda time: time.isoweekday(),
    "day": lambda time: _day(time.date(), "days"),
    "workday": lambda time: _day(time.date(), "workdays"),
    "prime": lambda n: n > 1 and all(n % k for k in range(2, n)),
}


@dataclass(frozen=True)
class Days:
    """A time or a duration that may involve a bare date: its `exact` value, and its range on the local clock."""

    exact: datetime | timedelta
    least: datetime | timedelta
    greatest: datetime | timedelta

    @staticmethod
    def of(value):
        if value is None or isinstance(value, Days):
            return value
        if isinstance(value, timedelta):
            return Days(value, value, value)
        if isinstance(value, datetime):
            return Days(value, value.replace(tzinfo=None), value.replace(tzinfo=None))
        first, last = (datetime.combine(value, edge.time()) for edge in (datetime.min, datetime.max))
        return Days(first.replace(tzinfo=ZoneInfo(ZONE)).astimezone(UTC), first, last)

    def __add__(self, other):
        other = Days.of(other)
        return Days(self.exact + other.exact, self.least + other.least, self.greatest + other.greatest)

    def __sub__(self, other):
        other = Days.of(other)
        return Days(self.exact - other.exact, self.least - other.greatest, self.greatest - other.least)

    def __mul__(self, factor):
        return Days(self.exact * factor, *sorted([self.least * factor, self.greatest * factor]))

    def __abs__(self):
        least = max(self.least, -self.greatest, timedelta())
        return Days(abs(self.exact), least, max(-self.least, self.greatest))


def some(truths):
    truths = list(truths)
    return True if True in truths else None if None in truths else False


def negated(truth):
    return None if truth is None else not truth


def every(truths):
    return negated(some(map(negated, truths)))


def verdict(condition, requirement, unless, otherwise):
    if condition is False:
        return None
    if condition is True and requirement is True:
        return "satisfied"
    if unless is True:
        return "excused"
    if (condition, requirement, unless) == (True, False, False) and otherwise is not None:
        return "repaired" if otherwise else "violated"
    return "undecided"


def verdicts(case, closed=False):
    """How often each `(agent, time, verdict)` comes up. With `closed`, every deadline has passed."""
    log, rule, found = Literal(case, closed), case.rule, Counter()
    parts = [rule.condition, rule.requirement, rule.unless or ("false",), rule.otherwise or ("false",)]
    for agent, history in log.histories.items():
        places = [{"a": (history, i), "here": "a"} for i in range(len(history))]
        if rule.every:
            occasions = log.periods(history, places, parts)
        else:
            occasions = [
                (row.time, [log.value(part, at) for part in parts])
                for row, at in zip(history, places, strict=True)
            ]
        found.update((agent, time, verdict(*truths)) for time, truths in occasions if verdict(*truths))
    return found


def values(term, case):
    """A term's value at each step."""
    log = Literal(case)
    return [
        log.value(term, {"a": (history, i), "here": "a"})
        for history in log.histories.values()
        for i in range(len(history))
    ]


@cache
def _day(day, unit):
    if unit == "days":
        return day.toordinal()
    dates = (date(2024, 1, 1) + timedelta(days=k) for k in range((day - date(2024, 1, 1)).days + 1))
    return sum(other.weekday() < 5 and other != HOLIDAY for other in dates)


def _calculated(name, operands):
    """None unless every operand is known and the result is a finite real number, a time or a duration."""
    if None in operands:
        return None
    function = _ARITHMETIC.get(name) or (OPERATORS | FUNCTIONS)[name].scalar
    try:
        result = function(*operands)
    except (ArithmeticError, ValueError):
        return None
    if isinstance(result, complex) or (isinstance(result, float) and not math.isfinite(result)):
        return None
    return result


def position(time, unit):
    if unit in ("days", "workdays"):
        return _day(time.date(), unit)
    return time.timestamp() / 3600 if isinstance(time, datetime) else time


def _order(left, right):
    if isinstance(left, Days) or isinstance(right, Days):
        left, right = Days.of(left), Days.of(right)
        if left.least < left.greatest or right.least < right.greatest:
            return (left.least > right.greatest) - (left.greatest < right.least)
        left, right = left.exact, right.exact
    if isinstance(left, float) or isinstance(right, float):
        if (left % 1 or right % 1) and math.isclose(left, right, rel_tol=1e-9, abs_tol=1e-12):
            return 0
    elif isinstance(left, str):
        left, right = left.lower(), right.lower()
    return (left > right) - (left < right)


def _named(tree):
    """The agent variables that are free in a tree, and "*" if it has a quantifier over agents."""
    match tree:
        case ("Does" | "Role" | "state", agent, _) | ("event", agent, _, _):
            return {agent}
        case ("same", left, right):
            return {left, right}
        case ("forall" | "exists" | "count of", name, domain, body) if domain in ROLES:
            return _named(body) - {name} | {"*"}
    return set().union(*map(_named, tree)) if isinstance(tree, tuple) else set()


def holding(at, name, value_at):
    opening = {"opening": holding(at["opening"], name, value_at)} if "opening" in at else {}
    return {**at, name: value_at(at), **opening}


class Literal:
    """A place `at` maps each agent variable to a history and a step in it, and other variables to values.

    `at["here"]` is the variable whose step is being read. In a periodic duty's condition, `at["period"]` is the
    step at which carried states are read, and `at["opening"]` the place without that.
    """

    def __init__(self, case, closed=False):
        self.case, self.closed = case, closed
        rows = [row for row in case.rows if case.as_of is None or row.time <= case.as_of]
        rows = [replace(row, agent=case.owner(row)) for row in rows]
        self.end = rows[-1].time if case.as_of is None else case.as_of
        self.histories = {row.agent: [r for r in rows if r.agent == row.agent] for row in rows}
        self.whole_log = [Row("", time) for time in dict.fromkeys(row.time for row in rows)]
        self._known = {}

    def value(self, tree, at):
        """Remembered, or long histories would take too long. Holding `at` keeps its histories' ids apart."""
        if "period" in at:
            return self._value(tree, at)
        key = id(tree), *((k, id(v[0]), v[1]) if isinstance(v, tuple) else (k, v) for k, v in at.items())
        if key not in self._known:
            self._known[key] = self._value(tree, at), tree, at
        return self._known[key][0]

    def _value(self, tree, at):
        kind = tree[0]
        history, i = at[at["here"]]
        if kind in (*BACKWARD, *FORWARD, *AGGREGATES, "count", "prior"):
            return self._temporal(tree, at.get("opening", at))
        match tree:
            case ("const", value):
                return value
            case ("hours", count):
                return timedelta(hours=count)
            case ("var", name):
                return at[name]
            case ("t",):
                return history[i].time
            case ("now",):
                return Days.of(history[i].time)
            case ("date", day):
                return Days.of(day)
            case ("true" | "false",):
                return kind == "true"
            case ("first" | "last",):
                return negated(self._value(("previous" if kind == "first" else "next", None, ("true",)), at))
            case ("Does", agent, name):
                return at.get(name, name) in self._row(at, agent).actions
            case ("Role", agent, name):
                role = self._row(at, agent).role
                return None if role is None else role in ROLES[name]
            case ("state", agent, "y" | "by" as name):
                own, j = at.get("period", at[agent])
                value = next((r.states[name] for r in own[j::-1] if r.states.get(name) is not None), None)
                return Days.of(value) if name == "by" else value
            case ("state", agent, "due"):
                return Days.of(self._row(at, agent).states.get("due"))
            case ("state", agent, name):
                return self._row(at, agent).states.get(name)
            case ("same", left, right):
                return self._row(at, left).agent == self._row(at, right).agent
            case ("like", term, pattern):
                subject = self.value(term, at)
                return None if subject is None else fnmatchcase(subject.lower(), pattern)
            case ("call", name, *arguments):
                return _calculated(name, [self.value(argument, at) for argument in arguments])
            case ("if", condition, then, otherwise):
                truth = self.value(condition, at)
                return None if truth is None else self.value(then if truth else otherwise, at)
            case ("if formula", *parts):
                truth, then, otherwise = (self.value(part, at) for part in parts)
                if truth is None:
                    return True if then and otherwise else None
                return then if truth else otherwise
            case ("let", name, term, body):
                return self.value(body, holding(at, name, lambda place: self.value(term, place)))
            case ("forall" | "exists" | "count of", name, domain, body):
                cases = self._cases(name, domain, body, at, every if kind == "forall" else some)
                if kind == "count of":
                    return None if None in cases else sum(cases)
                return some(cases) if kind == "exists" else every(cases)
        values = [self.value(part, at) for part in tree[1:]]
        match kind, *values:
            case "known", value:
                return value is not None
            case ("and" | "or", *_):
                return every(values) if kind == "and" else some(values)
            case "->", left, right:
                return some([negated(left), right])
            case _ if None in values:
                return None
            case "<->", left, right:
                return left == right
            case _, value:
                return _FUNCTIONS[kind](value)
        return _order(*values) in _ORDERS[kind] if kind in _ORDERS else _calculated(kind, values)

    @staticmethod
    def _row(at, agent):
        history, i = at[agent]
        return history[i]

    def _cases(self, name, domain, body, at, over_ties):
        if domain == "Act":
            return [self.value(body, holding(at, name, lambda _, member=member: member)) for member in "ABC"]
        at = at.get("opening", at)
        time, cases = self._row(at, at["here"]).time, []
        for history in self.histories.values():
            if any(row.role in ROLES[domain] for row in history):
                if all(row.time != time for row in history):
                    before = [row for row in history if row.time < time]
                    empty = replace(
                        (before or history[:1])[-1], time=time, actions=frozenset(), states={}, events=()
                    )
                    history = [*before, empty, *history[len(before) :]]
                steps = [j for j, row in enumerate(history) if row.time == time]
                cases.append(
                    over_ties(self.value(body, {**at, name: (history, j), "here": name}) for j in steps)
                )
        return cases

    def _temporal(self, tree, at):
        kind, named = tree[0], _named(tree)
        if named == {"*"}:
            now = self._row(at, at["here"]).time
            at = {**at, "*": (self.whole_log, [row.time for row in self.whole_log].index(now))}
        (follows,) = named - {"*"} or named or {at["here"]}
        history, i = at[follows]

        def read(part, j):
            return self.value(part, {**at, follows: (history, j), "here": follows})

        if kind == "prior":
            return read(tree[1], i - 1) if i else None
        _, window, *parts = tree
        low, high, unit = window or (0, None, "")
        side = range(i, len(history)) if kind in FORWARD else range(i, -1, -1)
        here = position(history[i].time, unit)
        away = {j: abs(position(history[j].time, unit) - here) for j in side}
        inside = [j for j in side if low <= away[j] and (high is None or away[j] <= high)]
        unlogged = None if self._is_open(kind in FORWARD, here, high, unit) else False
        match kind:
            case "previous" | "next":
                return unlogged if len(side) == 1 else side[1] in inside and read(parts[0], side[1])
            case "once" | "eventually":
                return some([unlogged, *(read(parts[0], j) for j in inside)])
            case "earlier" | "later":
                return some([unlogged, *(read(parts[0], j) for j in inside if j != i)])
            case "historically" | "always":
                return every([negated(unlogged), *(read(parts[0], j) for j in inside)])
            case "since" | "until":
                way = [read(parts[0], j) for j in side]
                reached = [every([read(parts[1], j), *way[: abs(j - i)]]) for j in inside]
                return some([*reached, every([unlogged, *way])])
            case "count":
                truths = [unlogged, *(read(parts[0], j) for j in inside)]
                return None if None in truths else sum(truths)
        term, where = parts
        wheres = [(j, read(where, j) if where else read(term, j) is not None) for j in inside]
        used = [read(term, j) if truth else None for j, truth in wheres if truth is not False]
        if kind == "latest":
            return used[0] if used else None
        if unlogged is None or None in used or not (used or kind == "sum"):
            return None
        if used and isinstance(used[0], Days):
            return Days(*map({"min": min, "max": max}[kind], zip(*map(astuple, used), strict=True)))
        return sum(used) / len(used) if kind == "mean" else {"sum": sum, "min": min, "max": max}[kind](used)

    def _is_open(self, forward, here, high, unit):
        """Whether the window may hold steps that the log does not have."""
        start, in_days = self.case.start, unit in ("days", "workdays")
        if self.closed if forward else start is None:
            return False
        if high is None:
            return self.case.open or not forward
        if forward:
            end = position(self.end, unit)
            return end <= here + high if in_days else end < here + high
        if in_days:
            return here - high <= position(start - timedelta(microseconds=1), unit)
        return here - high < position(start, unit)

    def periods(self, history, places, parts):
        """Each period's start, and the truth of the norm's four parts for it."""
        length, start, stop = self.case.rule.every
        length, last_unit = (timedelta(hours=length), timedelta()) if self.case.rule.unit else (length, 1)
        opening = 0
        while opening < len(history):
            if self.value(start, places[opening]) is not True:
                opening += 1
                continue
            at_once = self.value(("last",), places[opening]) is True
            later = range(opening + (not at_once), len(history))
            stops = [j for j in later if self.value(stop, places[j]) is True]
            spell = range(opening, stops[0] + 1 if stops else len(history))
            begin, end = history[opening].time, history[stops[0]].time if stops else self.end
            while begin <= end:
                steps = [places[j] for j in spell if begin <= history[j].time < begin + length]
                truths = [some(self.value(part, at) for at in steps) for part in parts[1:]]
                if end + last_unit < begin + length:
                    if stops:
                        truths[1] = True
                    elif not self.closed:
                        truths = [truth or None for truth in truths]
                standing = history, max(j for j in spell if history[j].time <= begin)
                at = {**places[opening], "period": standing, "opening": places[opening]}
                yield begin, [self.value(parts[0], at), *truths]
                begin += length
            opening = spell.stop
