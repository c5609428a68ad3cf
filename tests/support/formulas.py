"""Random well-typed formulas, terms and rules, as the trees of `support.case`.

Operators, comparisons and functions come from the product's table, so a new entry there is drawn at once.
"""

from dataclasses import dataclass, replace

from normdsl.language.operators import CLOCK_FUNCTIONS, COMPARISONS, FUNCTIONS, OPERATORS
from support.case import AGGREGATES, BACKWARD, FORWARD, ROLES, Rule

ALL_FEATURES = frozenset(
    {"future", "states", "aggregates", "let", "agents", "clauses", "every", "per", "days"}
)
# No formula spells `div`. It comes of scaling a duration.
CALCULATIONS = (*(symbol for symbol in OPERATORS if symbol != "div"), *FUNCTIONS)


def calculation(name, operand):
    """An operator or a function of the table. `operand` gives the term for each place, from 0."""
    if name in OPERATORS:
        return name, operand(0), operand(1)
    return "call", name, *map(operand, range(len(FUNCTIONS[name].parameters)))


@dataclass(frozen=True)
class Writer:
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
            + ["clock"] * 2 * bool(self.unit)
            + ["same"] * 3 * bool(self.outer)
            + ["held"] * 8 * bool(self.held)
        )
        match self.among(any=kinds, states=["ok", "unit", "number", "number", "scaled", *["calculated"] * 4]):
            case "Does":
                return "Does", who, self.pick("A", "B", "C", *self.members, *self.members)
            case "Role":
                return "Role", who, self.pick(*ROLES)
            case "edge":
                return (self.among(any=["true", "false", "first"], future=["last"]),)
            case "clock" if self.unit:
                return self.calendar()
            case "clock":
                return self.pick(("=", ("mod", ("t",), ("const", 2)), ("const", 0)), ("prime", ("t",)))
            case "same":
                return "same", self.agent, self.pick(*self.outer)
            case "held":
                name, kind = self.pick(*self.held)
                if kind == "time":
                    return (
                        "<=",
                        ("call", "abs", ("-", ("t",), ("var", name))),
                        ("hours" if self.unit else "const", 2),
                    )
                return (
                    ("var", name)
                    if kind == "ok"
                    else (self.pick("=", "!="), ("state", who, kind), ("var", name))
                )
            case "calculated":
                operands = ("state", who, self.pick("x", "x", "y")), self.term(-1)
                term = calculation(self.pick(*CALCULATIONS), lambda place: operands[place % 2])
                return self.pick(*COMPARISONS), term, ("const", self.pick(1, 0, 0.5, 2))
            case "scaled" if self.unit:
                return self.scaled_duration()
            case "ok":
                return "state", who, "ok"
            case "unit":
                return self.pick(
                    ("=", ("state", who, "unit"), ("const", "icu")), ("like", ("state", who, "unit"), "?r*")
                )
        return self.pick("<", ">=", "="), ("state", who, self.pick("x", "y")), ("const", 1)

    def calendar(self):
        """A clock function of the step's time. Day numbers have no fixed origin, so only differences are compared."""
        name = self.pick(*CLOCK_FUNCTIONS)
        reading = name, ("t",)
        if name in ("day", "workday"):
            reading = "-", (name, ("+", ("t",), ("hours", self.pick(5, 24, 72)))), reading
        return self.pick(*COMPARISONS), reading, ("const", {"hour": 12, "weekday": 5}.get(name, 1))

    def scaled_duration(self):
        factor = self.pick(("state", self.agent, "x"), ("state", self.agent, "y"))
        return self.pick(*COMPARISONS), ("*", factor, ("hours", 1)), ("hours", self.pick(1, 0, 3))

    def formula(self, depth):
        if depth <= 0:
            return self.atom()
        inner, deeper = replace(self, outer=()), depth - 1
        kind = self.among(
            any=[
                "atom",
                "not",
                "and",
                "or",
                "->",
                "<->",
                "members",
                "compare",
                "if",
                "if formula",
                *BACKWARD,
            ],
            future=FORWARD * 2,
            states=["known", "recall"],
            aggregates=["compare"] * 2 + ["aggregate"] * 5,
            let=["let"] * 4,
            agents=["agents"] * 7 * (len(self.agent) < 3),
        )
        match kind:
            case "atom":
                return self.atom()
            case "not" | "known":
                return kind, self.formula(deeper)
            case "and" | "or" | "->" | "<->":
                return kind, self.formula(deeper), self.formula(self.pick(0, deeper))
            case "if formula":
                return kind, self.formula(self.pick(0, deeper)), self.formula(deeper), self.atom()
            case "if":
                return self.conditional(deeper)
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
                    self.pick(*COMPARISONS),
                    self.term(deeper),
                    self.pick(("const", 1), self.term(0)),
                )
            case "aggregate":
                term = self.aggregate(self.pick(*AGGREGATES, "count"), deeper)
                return self.pick(*COMPARISONS), term, ("const", self.pick(1, 0, 2))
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

    def conditional(self, depth):
        """A test of an `if` between numbers or between texts."""
        condition = self.formula(depth)
        if "states" in self.features and self.pick(True, False, False):
            texts = ("state", self.agent, "unit"), ("const", "icu"), ("const", "er")
            term = "if", condition, self.pick(*texts), self.pick(*texts)
            return self.pick(("=", term, self.pick(*texts)), ("like", term, "?r*"), ("known", term))
        term = "if", condition, self.term(depth - 1), self.term(0)
        return self.pick(*COMPARISONS), term, ("const", self.pick(1, 0, 2))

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
            any=[*CALCULATIONS, "prior", "if", "if"], aggregates=[*AGGREGATES, "count", "count"] * 2
        )
        if kind in (*AGGREGATES, "count"):
            return self.aggregate(kind, depth)
        if kind == "if":
            return kind, self.formula(depth - 1), self.term(depth - 1), self.term(-1)
        if kind == "prior":
            return kind, inner.term(depth - 1)
        return calculation(kind, lambda place: self.term(-1 if place else depth - 1))

    def aggregate(self, kind, depth):
        inner = replace(self, outer=())
        if kind == "count":
            return kind, self.window(), inner.formula(depth)
        return kind, self.window(), inner.term(depth - 1), self.pick(None, inner.formula(depth))

    def rule(self, depth):
        rule = Rule(self.pick(("true",), self.formula(self.pick(0, 1))), self.formula(depth), unit=self.unit)
        if "clauses" in self.features and self.pick(False, False, True):
            rule = replace(
                rule, unless=self.pick(None, self.formula(1)), otherwise=self.pick(None, self.formula(1))
            )
        if "every" in self.features and self.pick(False, False, False, False, True):
            spell = self.formula(self.pick(0, 0, 1)), self.formula(self.pick(0, 0, 1))
            rule = replace(rule, every=(self.pick(2, 1, 3, 7), *spell))
        if "per" in self.features and self.pick(False, False, False, False, True):
            rule = replace(rule, per_team=True)
        return rule
