"""Random well-typed norms and random logs.

A formula or term is a tuple: an operator as the language spells it, and then its parts. `text` prints it.
A window is None or `(low, high, unit)`, where the unit is "" (whole numbers), "h", "days" or "workdays".
Hypothesis supplies the random numbers, so it shrinks what they build.
"""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta, timezone

import polars as pl
from hypothesis import strategies as st

import normdsl

HOLIDAY = datetime(2024, 4, 1).date()
VOCABULARY = f"""
sort Act = {{A, B, C}}
action Does(Act)
role Doctor = {{Chief, Assistant}}
role Nurse
state x: number
state y: number carried
state ok: bool
state unit: text
holidays = {{"{HOLIDAY}"}}
"""
# The zone of the random timestamps, in which a dated case's bare dates are read.
ZONE = "Europe/Amsterdam"
_DATED = f'state due: time  state by: time carried  log {{ timezone = "{ZONE}" }}\n'
ROLES = {"Doctor": {"Chief", "Assistant"}, "Chief": {"Chief"}, "Nurse": {"Nurse"}}
BACKWARD = ("previous", "once", "historically", "earlier", "since")
FORWARD = ("next", "eventually", "always", "later", "until")
AGGREGATES = ("sum", "min", "max", "mean", "latest")
ALL_FEATURES = frozenset({"future", "states", "aggregates", "let", "agents", "clauses", "every", "days"})
_ORIGIN = datetime(2024, 3, 28, 20, tzinfo=UTC)


def text(tree):
    operator, *parts = tree
    match tree:
        case ("const", value):
            return f'"{value}"' if isinstance(value, str) else f"({value})"
        case ("hours", count):
            return f"{count}h"
        case ("now",):
            return "t"
        case ("date", day):
            return f'"{day}"'
        case ("var", name) | ("named", name, _):
            return name
        case ("true" | "false" | "first" | "last" | "t",):
            return operator
        case ("Does" | "Role", agent, name):
            return f"{operator}({agent}, {name})"
        case ("state", agent, name):
            return f"{agent}.{name}"
        case ("same", left, right):
            return f"({left} = {right})"
        case ("like", term, pattern):
            return f'({text(term)} like "{pattern}")'
        case ("let", name, value, body):
            return f"(let {name} = ({text(value)}) ({text(body)}))"
        case ("forall" | "exists" | "count of", name, domain, body):
            return f"({operator.split()[0]} {name}: {domain} ({text(body)}))"
        case ("since" | "until", window, left, right):
            return f"({text(left)} {operator}{_window(window)} {text(right)})"
        case (_, window, term, where) if operator in AGGREGATES:
            return f"{operator}{_window(window)} ({text(term)}{f' where {text(where)}' if where else ''})"
        case (_, window, formula) if operator in (*BACKWARD, *FORWARD, "count"):
            return f"({operator}{_window(window)} ({text(formula)}))"
        case (_, operand):
            return f"({operator}({text(operand)}))"
    return f"({text(parts[0])} {operator} {text(parts[1])})"


def _window(window):
    if window is None:
        return ""
    low, high, unit = window
    if unit == "h":
        return f"[{low}h, {'*' if high is None else f'{high}h'}]"
    return f"[{low}, {'*' if high is None else high} {unit}]"


@dataclass(frozen=True)
class Rule:
    """`every` is None or `(length, start, stop)`, with the length in whole numbers or in hours."""

    condition: tuple
    requirement: tuple
    unless: tuple | None = None
    otherwise: tuple | None = None
    every: tuple | None = None
    unit: str = ""

    def source(self, name="N"):
        lines = [f"forall a, t ({text(self.condition)} -> {text(self.requirement)})"]
        lines += [f"{key} {text(part)}" for key in ("unless", "otherwise") if (part := getattr(self, key))]
        if self.every:
            length, start, stop = self.every
            lines.append(f"every {length}{self.unit} from ({text(start)}) until ({text(stop)})")
        return f"norm {name} {{\n  " + "\n  ".join(lines) + "\n}\n"

    def __repr__(self):
        return self.source()


@dataclass(frozen=True)
class Row:
    agent: str
    time: int | datetime
    actions: frozenset = frozenset()
    role: str | None = None
    states: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Case:
    """A norm, a log's rows in time order, and the options of `check`."""

    rule: Rule
    rows: tuple
    open: bool = False
    as_of: int | datetime | None = None
    start: int | datetime | None = None
    dated: bool = False

    def norms(self):
        return normdsl.parse(VOCABULARY + _DATED * self.dated + self.rule.source())

    def frame(self):
        """The log in wide form."""
        times = [row.time if isinstance(row.time, int) else row.time.isoformat() for row in self.rows]
        types = {"x": pl.Float64, "y": pl.Float64, "ok": pl.Boolean, "unit": pl.String}
        return pl.DataFrame(
            [
                pl.Series("agent", [row.agent for row in self.rows]),
                pl.Series("time", times),
                pl.Series("role", [row.role for row in self.rows], pl.String),
                *(pl.Series(name, [int(name in row.actions) for row in self.rows]) for name in "ABC"),
                *(
                    pl.Series(name, [row.states.get(name) for row in self.rows], types[name])
                    for name in types
                ),
                *(
                    pl.Series(name, [str(row.states.get(name) or "") for row in self.rows])
                    for name in ("due", "by") * self.dated
                ),
            ]
        )


@dataclass(frozen=True)
class _Writer:
    """Writes formulas about `agent`. The `outer` agents may be named too, until a time operator comes."""

    random: object
    features: frozenset
    unit: str
    widest: int
    agent: str = "a"
    outer: tuple = ()
    held: tuple = ()
    members: tuple = ()

    def pick(self, *choices):
        return choices[self.random.randrange(len(choices))]

    def among(self, **by_feature):
        return self.pick(
            *(k for name, kinds in by_feature.items() if name in {"any", *self.features} for k in kinds)
        )

    def window(self):
        if self.pick(False, False, False, True):
            return None
        unit = self.pick("h", "h", "days", "workdays") if self.unit and "days" in self.features else self.unit
        widest = self.widest if unit == self.unit else 3
        low = self.pick(0, 0, 0, 1, self.random.randint(0, widest))
        return (
            low,
            self.pick(low + self.random.randint(0, widest), low + 1, low, low + 2, low + 500, None),
            unit,
        )

    def atom(self):
        who = self.pick(self.agent, self.agent, *self.outer)
        kinds = (
            ["Does"] * 6
            + ["Role", "edge", "clock"]
            + ["same"] * 3 * bool(self.outer)
            + ["held"] * 8 * bool(self.held)
        )
        match self.among(any=kinds, states=["ok", "unit", "number", "number"]):
            case "Does":
                return "Does", who, self.pick("A", "B", "C", *self.members, *self.members)
            case "Role":
                return "Role", who, self.pick(*ROLES)
            case "edge":
                return (self.among(any=["true", "false", "first"], future=["last"]),)
            case "clock" if self.unit:
                return self.pick(
                    ("<", ("hour", ("t",)), ("const", 12)), ("<", ("weekday", ("t",)), ("const", 6))
                )
            case "clock":
                return self.pick(("=", ("mod", ("t",), ("const", 2)), ("const", 0)), ("prime", ("t",)))
            case "same":
                return "same", self.agent, self.pick(*self.outer)
            case "held":
                name, kind = self.pick(*self.held)
                if kind == "time":
                    return "<=", ("abs", ("-", ("t",), ("var", name))), ("hours" if self.unit else "const", 2)
                return (
                    ("var", name)
                    if kind == "ok"
                    else (self.pick("=", "!="), ("state", who, kind), ("var", name))
                )
            case "ok":
                return "state", who, "ok"
            case "unit":
                return self.pick(
                    ("=", ("state", who, "unit"), ("const", "icu")), ("like", ("state", who, "unit"), "?r*")
                )
        return self.pick("<", ">=", "="), ("state", who, self.pick("x", "y")), ("const", 1)

    def formula(self, depth):
        if depth <= 0:
            return self.atom()
        inner, deeper = replace(self, outer=()), depth - 1
        kind = self.among(
            any=["atom", "not", "and", "or", "->", "<->", "members", "compare", *BACKWARD],
            future=FORWARD * 2,
            states=["known", "recall"],
            aggregates=["compare"] * 3,
            let=["let"] * 4,
            agents=["agents"] * 4 * (len(self.agent) < 3),
        )
        match kind:
            case "atom":
                return self.atom()
            case "not" | "known":
                return kind, self.formula(deeper)
            case "and" | "or" | "->" | "<->":
                return kind, self.formula(deeper), self.formula(self.pick(0, deeper))
            case "since" | "until":
                return (
                    kind,
                    self.window(),
                    inner.formula(self.pick(0, deeper)),
                    inner.formula(self.pick(0, deeper)),
                )
            case "recall":
                return self.pick(
                    ("prior", inner.formula(deeper)),
                    ("latest", self.window(), inner.atom(), inner.formula(deeper)),
                )
            case "compare":
                return (
                    self.pick("<", "<=", "=", "!=", ">", ">="),
                    self.term(deeper),
                    self.pick(("const", 1), self.term(0)),
                )
            case "let":
                name, kind = f"v{len(self.held)}", self.among(any=["time", "ok"], states=["x", "unit"])
                value = {"time": ("t",), "ok": self.formula(self.pick(0, deeper))}.get(
                    kind, ("state", self.agent, kind)
                )
                return (
                    "let",
                    name,
                    value,
                    replace(self, held=(*self.held, (name, kind))).formula(
                        depth - self.pick(0, 1) if len(self.held) < 1 else deeper
                    ),
                )
            case "members" | "agents":
                quantifier = self.pick("exists", "forall", "count of")
                if kind == "members":
                    name, domain = f"m{len(self.members)}", "Act"
                    body = replace(self, members=(*self.members, name)).formula(deeper)
                else:
                    name, domain = self.agent + "b", self.pick(*ROLES)
                    # An outer agent's history cannot read a value that is held inside the quantifier.
                    body = replace(self, agent=name, outer=(*self.outer, self.agent)).formula(deeper)
                quantified = quantifier, name, domain, body
                return (">=", quantified, ("const", 2)) if quantifier == "count of" else quantified
        return kind, self.window(), inner.formula(deeper)

    def term(self, depth):
        inner = replace(self, outer=())
        if depth < 0 or self.pick(True, False, False, depth == 0):
            number = ("const", self.pick(0, 1, 2, 0.3, -1))
            return (
                self.pick(number, ("state", self.agent, self.pick("x", "y")))
                if "states" in self.features
                else number
            )
        kind = self.among(
            any=["+", "-", "*", "/", "abs", "prior"], aggregates=[*AGGREGATES, "count", "count"] * 2
        )
        if kind == "count":
            return kind, self.window(), inner.formula(depth)
        if kind in AGGREGATES:
            return kind, self.window(), inner.term(depth - 1), self.pick(None, inner.formula(depth))
        if kind in ("abs", "prior"):
            return kind, inner.term(depth - 1)
        return kind, self.term(depth - 1), self.term(-1)

    def rule(self, depth):
        rule = Rule(self.pick(("true",), self.formula(self.pick(0, 1))), self.formula(depth), unit=self.unit)
        if "clauses" in self.features and self.pick(False, False, True):
            rule = replace(
                rule, unless=self.pick(None, self.formula(1)), otherwise=self.pick(None, self.formula(1))
            )
        if "every" in self.features and self.pick(False, False, False, False, True):
            spell = self.formula(self.pick(0, 0, 1)), self.formula(self.pick(0, 0, 1))
            rule = replace(rule, every=(self.pick(2, 1, 3, 7), *spell))
        return rule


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


def random_case(random, features=ALL_FEATURES, *, stamped=None, steps=(1, 8), agents=3, depth=3, widest=5):
    stamped = random.choice([False, True]) if stamped is None else stamped
    rule = _Writer(random, frozenset(features), "h" if stamped else "", widest).rule(random.randint(1, depth))
    counts, rows = zip(*_rows(random, stamped, steps, agents), strict=True)
    as_of = random.choice([None, None, counts[-1] + random.randint(0, 9), random.choice(counts)])
    start = random.choice([None, None, None, counts[0] - random.randint(0, 2)])
    ends = (None if count is None else _time(count, stamped) for count in (as_of, start))
    return Case(rule, rows, random.choice([False, False, True]), *ends)


def cases(features=ALL_FEATURES, **sizes):
    """Cases that use only these features. Long logs come from a seed, which Hypothesis cannot shrink."""
    from_seed = sizes.get("steps", (1, 8))[1] > 20
    return st.randoms(use_true_random=from_seed).map(lambda random: random_case(random, features, **sizes))


def long_cases():
    """Histories of several 64-step words, with windows on both sides of 16 steps."""
    return cases(ALL_FEATURES - {"agents"}, steps=(70, 200), agents=2, depth=2, widest=40)


def random_walking_case(random):
    """A time operator that reads a held value or another agent, which `random_case` seldom makes matter."""
    case = random_case(random, {"future"}, steps=(8, 16))
    writer = _Writer(random, frozenset({"future", "states", "days"}), case.rule.unit, 6, held=(("v", "x"),))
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
    writer = _Writer(random, ALL_FEATURES, case.rule.unit, 5)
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


def random_dated_case(random):
    """Comparisons of times, of which some are bare dates, across a change to summer time."""
    case = random_case(random, {"future"}, stamped=True, steps=(3, 8))
    writer = _Writer(random, frozenset({"future", "days"}), "h", 30)
    pick, orders = writer.pick, ("<", "<=", "=", "!=", ">", ">=")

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
            (pick("min", "max", "latest"), writer.window(), inner, pick(None, ("Does", agent, "A"))),
        )

    def comparison(agent, held=(), outer=()):
        left, right = time(agent, 2, held), pick(time(agent, 1, held), *outer)
        gap = "-", left, right
        gap = pick(gap, ("abs", gap), ("*", gap, ("const", -2)))
        sides = pick((left, right), (gap, ("hours", pick(0, 24, 48))), (left, ("date", some_time(1))))
        return pick(*orders), *pick(sides, sides[::-1])

    held = pick("once", "later", "previous"), writer.window(), comparison("a", [("var", "v")])
    other = comparison("b", outer=[("state", "a", "by")])
    formula = pick(comparison("a"), ("let", "v", time("a", 1), held), ("exists", "b", "Doctor", other))
    duty = Rule(formula, writer.atom(), every=(7, ("first",), ("false",)), unit="h")
    share = pick(0.5, 1, 0.5, 0)
    rows = (
        replace(row, states={name: some_time(share) for name in ("due", "by") if random.random() < 0.7})
        for row in case.rows
    )
    rule = Rule(("true",), formula, unit="h")
    return replace(case, rule=pick(rule, rule, duty), rows=tuple(rows), dated=True)


def dated_cases():
    return st.randoms(use_true_random=True).map(random_dated_case)


def random_crowd_case(random):
    """A quantifier over agents who come and go, whose body mostly needs an action near the time."""
    stamped = random.choice([False, True])
    writer = _Writer(random, frozenset({"future", "states", "days"}), "h" if stamped else "", 3, agent="b")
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
