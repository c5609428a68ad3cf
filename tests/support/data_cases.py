"""Random norms over data, with logs whose steps hold several tuples."""

from dataclasses import dataclass, replace
from random import Random

import polars as pl
from hypothesis import strategies as st

import normdsl
from support.case import BACKWARD, FORWARD, VOCABULARY, Case, Rule
from support.formulas import Writer
from support.literal_data import EMPTY_LIST, SIGNATURES
from support.strategies import random_case

DATA_VOCABULARY = f"""{VOCABULARY}
sort User from "user"
sort File from "file"
sort Sum from "sum" as number
action In(User)
action Out(User)
action Open(File)
action Use(User, File)
action Give(User from "giver", User)
action Pay(User, Sum)
"""
_COLUMNS = {name: [sort.lower() for sort in sorts] for name, sorts in SIGNATURES.items()} | {
    "Give": ["giver", "user"]
}
# A user may be spelt like a unit, so that states and arguments meet.
_VALUES = {"User": ["icu", "ER", "ICU", "bo"], "File": ["f", "g", "er"], "Sum": [1.0, 0.3, 2.0]}


@dataclass(frozen=True)
class DataCase(Case):
    """Each of a row's `events` is an action's name and its arguments: None if missing, or `EMPTY_LIST`."""

    def norms(self):
        return normdsl.parse(DATA_VOCABULARY + self.rule.source())

    def frame(self):
        """The log in long form, with a row for each action and tuple."""
        records = []
        for step, row in enumerate(self.rows):
            time = row.time if isinstance(row.time, int) else row.time.isoformat()
            common = {"agent": row.agent, "time": time, "normdsl:step": step, "role": row.role, **row.states}
            for action, *values in [*zip(sorted(row.actions)), *row.events] or [("Idle",)]:
                records.append(
                    common | {"action": action} | dict(zip(_COLUMNS.get(action, ()), values, strict=True))
                )
        types = {
            "agent": pl.String,
            "time": None,
            "normdsl:step": None,
            "role": pl.String,
            "action": pl.String,
        }
        types |= {"x": pl.Float64, "y": pl.Float64, "ok": pl.Boolean, "unit": pl.String}
        types |= {"user": pl.String, "giver": pl.String, "file": pl.String, "sum": pl.Float64}
        return pl.DataFrame(
            _column(name, [one.get(name) for one in records], kind) for name, kind in types.items()
        )


def _column(name, cells, kind):
    if EMPTY_LIST not in cells:
        return pl.Series(name, cells, kind)
    return pl.Series(name, [[] if cell == EMPTY_LIST else cell and [cell] for cell in cells], pl.List(kind))


@dataclass(frozen=True)
class DataWriter:
    """`variables` are the names and sorts in scope, and `plain` writes the parts that read no data."""

    random: Random
    plain: Writer
    variables: tuple = ()

    def pick(self, *choices):
        return self.random.choice(choices)

    def term(self, sort):
        own = [("var", name) for name, other in self.variables if other == sort]
        state = "state", self.plain.agent, "x" if sort == "Sum" else "unit"
        return self.pick(*own * 6, ("const", self.pick(*_VALUES[sort])), state)

    def event(self, variable=None):
        """With a variable as one argument: the one given, or else mostly the newest."""
        name, sort = variable or self.pick(*self.variables, *self.variables[-1:] * 2, (None, "User"))
        action = self.pick(*(action for action, sorts in SIGNATURES.items() if sort in sorts))
        sorts = SIGNATURES[action]
        arguments = [self.pick(None, self.term(own), self.term(own)) for own in sorts]
        if name:
            arguments[self.pick(*(place for place, own in enumerate(sorts) if own == sort))] = "var", name
        return "event", self.plain.agent, action, tuple(arguments)

    def comparison(self):
        name, sort = self.pick(*self.variables)
        if sort == "Sum":
            return self.pick("=", "<", ">="), ("var", name), self.term(sort)
        state = "state", self.plain.agent, "unit"
        compared = self.pick("=", "=", "!="), self.pick(state, state, self.term(sort)), ("var", name)
        return self.pick(compared, compared, compared, ("like", ("var", name), "*r"))

    def atom(self):
        does = "Does", self.plain.agent, self.pick(*"ABC")
        state = "state", self.plain.agent, "ok"
        return self.pick(
            *[self.event()] * 4, does, state, *([self.comparison()] * 2 if self.variables else ())
        )

    def temporal(self, depth, kinds, goal=None):
        kind, window, goal = self.pick(*kinds), self.plain.window(), goal or self.formula(depth)
        if kind in ("since", "until"):
            return kind, window, self.pick(("not", self.event()), self.formula(depth)), goal
        return (
            (">", (kind, window, goal), ("const", self.pick(0, 1)))
            if kind == "count"
            else (kind, window, goal)
        )

    def guard(self, variable, kinds):
        """A formula that needs an action with the variable."""
        guard = self.pick(
            self.event(variable), self.event(variable), ("or", self.event(variable), self.event(variable))
        )
        for _ in range(self.pick(0, 0, 1, 1, 2)):
            guard = self.temporal(0, kinds, self.pick(guard, guard, ("and", guard, self.atom())))
        return guard

    def with_variable(self):
        variable = f"v{len(self.variables)}", self.pick("User", "User", "File", "Sum")
        return variable, replace(self, variables=(*self.variables, variable))

    def quantifier(self, depth):
        variable, inner = self.with_variable()
        keyword, body = self.pick("exists", "exists", "forall", "count"), inner.formula(depth)
        if self.random.random() < 0.8:
            guard = inner.guard(variable, (*BACKWARD, *FORWARD, "since", "once", "count"))
            body = self.pick(guard, ("and", guard, body), ("and", body, guard))
            body = ("not", body) if keyword == "forall" else body
        else:
            body = self.pick("and", "or"), body, ("not", inner.event(variable))
        tree = "over data", keyword, *variable, self.plain.agent, body
        return (self.pick("=", ">"), tree, ("const", 1)) if keyword == "count" else tree

    def let(self, depth):
        (name, sort), inner = self.with_variable()
        state = "state", self.plain.agent, "x" if sort == "Sum" else "unit"
        sought = self.pick(
            ("=", state, ("var", name)), ("and", inner.atom(), ("=", state, ("var", name))), None
        )
        return "let", name, state, inner.temporal(depth, (*BACKWARD, *FORWARD, "count"), sought)

    def aggregate(self, depth):
        term = self.pick(("state", self.plain.agent, "x"), self.term("Sum"))
        total = self.pick("sum", "max", "latest"), self.plain.window(), term, self.formula(depth)
        return self.pick("<", ">="), total, ("const", 1)

    def other_agent(self, depth):
        inner = replace(self, plain=replace(self.plain, agent="b"))
        body = inner.event()
        for _ in range(self.pick(1, 1, 2)):
            body = inner.temporal(
                0, ("once", "eventually", "since", "until", "later", "earlier", "count"), body
            )
        return (
            self.pick("exists", "forall"),
            "b",
            "Doctor",
            self.pick(body, ("and", body, inner.formula(depth))),
        )

    def matched(self, depth):
        return (
            "matched",
            self.plain.window(),
            self.pick(self.event(), self.formula(depth)),
            self.formula(depth),
        )

    def formula(self, depth):
        if depth <= 0:
            return self.atom()
        less = self.pick(depth - 1, depth - 1, 0)
        makers = [
            lambda less: ("not", self.formula(less)),
            *[lambda less: (self.pick("and", "and", "or", "->"), self.formula(less), self.formula(less))] * 2,
            *[lambda less: self.temporal(less, (*BACKWARD, *FORWARD, "count"))] * 5,
            *[self.quantifier] * 3,
            self.let,
            self.aggregate,
            self.matched,
            *[self.other_agent] * (self.plain.agent == "a" and self.random.random() < 0.5),
        ]
        return self.pick(*makers)(less)

    def rule(self, depth):
        writer, guards = self, []
        for _ in range(self.pick(0, 1, 1, 2)):
            _, writer = writer.with_variable()
        for variable in writer.variables:
            guards.append(writer.guard(variable, ("previous", "once", "earlier", "since", "count")))
        condition = self.pick(("true",), writer.atom())
        for guard in guards:
            condition = "and", guard, condition
        chain = [(writer.atom(), self.pick(None, writer.formula(1))) for _ in range(self.pick(0, 0, 0, 1, 3))]
        otherwise = self.pick(None, None, None, writer.formula(1))
        rule = Rule(condition, writer.formula(depth), otherwise=otherwise, unit=self.plain.unit)
        return replace(rule, head=writer.variables, chain=tuple(chain))


def _events(random, most, missing, empty):
    def value(sort):
        roll = random.random()
        return (
            None if roll < missing else EMPTY_LIST if roll < missing + empty else random.choice(_VALUES[sort])
        )

    actions = random.choices(list(SIGNATURES), k=random.randint(0, most))
    return tuple((action, *map(value, SIGNATURES[action])) for action in actions)


def random_data_case(random, steps=(1, 8), depth=3, empty=0):
    """Drawn again for as long as the compiler refuses the norm, as one that needs all pairs of values."""
    plain = random_case(random, {"future"}, steps=steps, agents=2)
    most, missing = random.choice([1, 3, 8]), random.choice([0, 0, 0.15])
    rows = tuple(replace(row, events=_events(random, most, missing, empty)) for row in plain.rows)
    writer = DataWriter(random, Writer(random, frozenset({"future", "days"}), plain.rule.unit, 5))
    while True:
        case = DataCase(writer.rule(random.randint(1, depth)), rows, plain.open, plain.as_of, plain.start)
        try:
            case.norms()
        except normdsl.InputError as refusal:
            assert all(
                any(cause in one.message for cause in ("paired with", "nothing binds", "another agent's"))
                for one in refusal.diagnostics
            ), refusal
        else:
            return case


def data_cases(**sizes):
    return st.randoms(use_true_random=True).map(lambda random: random_data_case(random, **sizes))
