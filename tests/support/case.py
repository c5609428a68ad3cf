"""A norm and a log as plain data, which the product and `support.literal` can both be given.

A formula or term is a tuple: an operator as the language spells it, and then its parts. `text` prints it.
A window is None or `(low, high, unit)`, where the unit is "" (whole numbers), "h", "days" or "workdays".
"""

from dataclasses import dataclass, field
from datetime import datetime

import polars as pl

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
        case ("event", agent, name, arguments):
            return f"{name}({', '.join([agent, *(text(one) if one else '_' for one in arguments)])})"
        case ("over data", keyword, name, sort, _, body):
            return f"({keyword} {name}: {sort} ({text(body)}))"
        case ("same", left, right):
            return f"({left} = {right})"
        case ("like", term, pattern):
            return f'({text(term)} like "{pattern}")'
        case ("call", name, *arguments):
            return f"{name}({', '.join(map(text, arguments))})"
        case ("if" | "if formula", condition, then, otherwise):
            return f"(if {text(condition)} then {text(then)} else {text(otherwise)})"
        case ("let", name, value, body):
            return f"(let {name} = ({text(value)}) ({text(body)}))"
        case ("forall" | "exists" | "count of", name, domain, body):
            return f"({operator.split()[0]} {name}: {domain} ({text(body)}))"
        case ("since" | "until" | "matched", window, left, right):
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
    """`every` is None or `(length, start, stop)`, with the length in whole numbers or in hours.

    A rule that is `per_team` follows the histories of the rows' teams, and not those of their agents. `head` has the
    name and sort of each typed variable, and `chain` the condition and any `then` of each further `unless`.
    """

    condition: tuple
    requirement: tuple
    unless: tuple | None = None
    otherwise: tuple | None = None
    every: tuple | None = None
    unit: str = ""
    per_team: bool = False
    head: tuple = ()
    chain: tuple = ()

    def source(self, name="N"):
        head = "".join(f", {name}: {sort}" for name, sort in self.head)
        lines = [f"forall a, t{head} ({text(self.condition)} -> {text(self.requirement)})"]
        lines += [f"{key} {text(part)}" for key in ("unless", "otherwise") if (part := getattr(self, key))]
        lines += [f"unless {' then '.join(map(text, filter(None, clause)))}" for clause in self.chain]
        if self.every:
            length, start, stop = self.every
            lines.append(f"every {length}{self.unit} from ({text(start)}) until ({text(stop)})")
        if self.per_team:
            lines.append('per "team"')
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
    team: str = "red"
    events: tuple = ()

    def as_step(self):
        """The keywords of `Monitor.step`."""
        actions = [*self.actions, *self.events] if self.events else self.actions
        names = ("agent", "time", "role", "states")
        return {name: getattr(self, name) for name in names} | {
            "actions": actions,
            "per": {"team": self.team},
        }


@dataclass(frozen=True)
class Case:
    """A norm, a log's rows in time order, and the options of `check`."""

    rule: Rule
    rows: tuple
    open: bool = False
    as_of: int | datetime | None = None
    start: int | datetime | None = None
    dated: bool = False

    def owner(self, row):
        """Whose history the row is in."""
        return row.team if self.rule.per_team else row.agent

    def norms(self):
        return normdsl.parse(VOCABULARY + _DATED * self.dated + self.rule.source())

    def frame(self):
        """The log in wide form."""
        times = [row.time if isinstance(row.time, int) else row.time.isoformat() for row in self.rows]
        types = {"x": pl.Float64, "y": pl.Float64, "ok": pl.Boolean, "unit": pl.String}
        return pl.DataFrame(
            [
                pl.Series("agent", [row.agent for row in self.rows]),
                pl.Series("team", [row.team for row in self.rows]),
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
