"""Core formulas, written back as `.norm` text."""

from __future__ import annotations

import math
from datetime import datetime, timedelta, timezone
from typing import assert_never

from normdsl.language import build, core
from normdsl.language.core import Node, Type
from normdsl.language.model import Clock, Vocabulary
from normdsl.language.operators import OPERATORS, Precedence
from normdsl.language.syntax.transformer import MICROSECONDS

MAX_SHOWN = 2_000

RESERVED = frozenset(
    """not and or since until in like mod where forall exists let count sum min max mean latest previous next
    once historically eventually always earlier later true false first last""".split()  # noqa: SIM905
)


def show(node: Node, vocabulary: Vocabulary, clock: Clock | None, agent: str = "a") -> str:
    return _Printer(vocabulary, clock, agent).text(node)


def show_text(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def show_name(text: str) -> str:
    """A member of a sort, or a role, in quotes where it needs them."""
    plain = text.isidentifier() and all(c.isalnum() or c == "_" for c in text) and text not in RESERVED
    return text if plain else show_text(text)


def show_duration(microseconds: int) -> str:
    """A duration as one literal, in the largest unit that is exact."""
    for unit, length in MICROSECONDS.items():
        if unit != "w" and microseconds % length == 0:
            return f"{microseconds // length}{unit}" if microseconds else "0"
    return f"{microseconds / 1000:.3f}ms"


def show_elapsed(length: int, clock: Clock | None) -> str:
    """A length of time for reading, such as `2h 14min`."""
    if clock is not Clock.TIMESTAMPS or length <= 0:
        return str(length) if length >= 0 else f"-{show_elapsed(-length, clock)}"
    parts = []
    for unit in ("d", "h", "min", "s", "ms"):
        amount, length = divmod(length, MICROSECONDS[unit])
        parts += [f"{amount}{unit}"] if amount else []
    return " ".join(parts) or "under 1ms"


def percent(share: float | None) -> str:
    """Rounded down, so that a norm with one breach never shows as 100%."""
    return "-" if share is None else f"{math.floor(share * 1000 + 1e-9) / 10:.1f}%"


def show_time(time: int, clock: Clock | None, offset: int = 0) -> str:
    """A time as it was written in the log."""
    if clock is not Clock.TIMESTAMPS:
        return str(time)
    moment = datetime(1970, 1, 1) + timedelta(seconds=offset, microseconds=time)
    return (moment.replace(tzinfo=timezone(timedelta(seconds=offset))) if offset else moment).isoformat(" ")


def show_date(local_time: int) -> str:
    return (datetime(1970, 1, 1) + timedelta(microseconds=local_time)).date().isoformat()


class _Printer:
    def __init__(self, vocabulary: Vocabulary, clock: Clock | None, agent: str) -> None:
        self.vocabulary = vocabulary
        self.clock = clock
        self.agent = agent
        self._depth = 0
        self._written = 0
        self._outer: dict[Node, str] = {}

    def text(self, node: Node, tightest: int = Precedence.OR) -> str:
        # Shared parts are written out each time, which could take for ever.
        self._written += 1
        if self._written > MAX_SHOWN:
            return "..."
        level, text = self._written_form(node)
        return text if level >= tightest else f"({text})"

    def _negation(self, node: Node) -> tuple[int, str]:
        if core.Not(node) in (build.FIRST, build.LAST):
            return Precedence.ATOM, "first" if core.Not(node) is build.FIRST else "last"
        match node:
            case core.Compare():
                return self._comparison(node, negated=True)
            case core.Reach(window, core.TRUE, core.Not(formula)) if not window.strict:
                keyword = "always" if window.forward else "historically"
                return (
                    Precedence.PREFIX,
                    f"{keyword}{self._window(window)} {self.text(formula, Precedence.PREFIX)}",
                )
        return Precedence.PREFIX, f"not {self.text(node, Precedence.PREFIX)}"

    def _written_form(self, node: Node) -> tuple[int, str]:
        """A node's text without outer brackets, after the precedence of its outermost operator."""
        match node:
            case core.Not(operand):
                return self._negation(operand)
            case core.And(operands) | core.Or(operands):
                return self._connective(operands, isinstance(node, core.And))
            case core.Compare():
                return self._comparison(node, negated=False)
            case core.Like(operand, patterns):
                choices = (
                    show_text(patterns[0])
                    if len(patterns) == 1
                    else f"{{{', '.join(map(show_text, patterns))}}}"
                )
                return Precedence.COMPARISON, f"{self.text(operand, Precedence.SUM)} like {choices}"
            case core.Neighbour(window, operand):
                keyword = "next" if window.forward else "previous"
                return (
                    Precedence.PREFIX,
                    f"{keyword}{self._window(window)} {self.text(operand, Precedence.PREFIX)}",
                )
            case core.Reach(window, core.TRUE, goal):
                keyword = (("once", "earlier"), ("eventually", "later"))[window.forward][window.strict]
                return (
                    Precedence.PREFIX,
                    f"{keyword}{self._window(window)} {self.text(goal, Precedence.PREFIX)}",
                )
            case core.Reach(window, through, goal):
                keyword = "until" if window.forward else "since"
                way = self.text(through, Precedence.PREFIX)
                return (
                    Precedence.SINCE,
                    f"{way} {keyword}{self._window(window)} {self.text(goal, Precedence.PREFIX)}",
                )
            case core.Let():
                return Precedence.ATOM, self._let(node)
            case core.LogWide(body):
                return self._written_form(body)
            case core.Arithmetic(symbol, left, right):
                operator = OPERATORS[symbol]
                level = operator.precedence
                on_left, on_right = (level + 1, level) if operator.groups_right else (level, level + 1)
                return level, f"{self.text(left, on_left)} {symbol} {self.text(right, on_right)}"
            case core.Const():
                text = self._constant(node)
            case core.Action(name):
                text = self._actions([name], "")
            case core.Role(names):
                text = f"Role({self.agent}, {' or '.join(map(show_name, top_roles(names, self.vocabulary)))})"
            case core.State(name):
                text = f"{self.agent}.{name}"
            case core.Now():
                text = "t"
            case core.AgentId():
                text = self.agent
            case core.Var(name):
                text = self._outer.get(node, name.removesuffix(".local"))
            case core.Known() | core.Prime() | core.Prior() | core.Hour() | core.Weekday() | core.DayNumber():
                text = f"{function_name(node)}({self.text(node.operand)})"
            case core.Apply(function, arguments):
                text = f"{function}({', '.join(map(self.text, arguments))})"
            case core.Tally(operands):
                text = self._tally(operands)
            case core.Aggregate():
                text = self._aggregate(node)
            case core.Agents():
                text = self._agents(node)
            case _:
                assert_never(node)
        return Precedence.ATOM, text

    def _agents(self, node: core.Agents) -> str:
        outer, self._depth = self.agent, self._depth + 1
        self.agent = ("bb" if outer == "b" else "b") + (str(self._depth) if self._depth > 1 else "")
        role = show_name(top_roles(node.roles, self.vocabulary)[0])
        text = f"{node.function} {self.agent}: {role} ({self.text(node.body)})"
        self.agent, self._depth = outer, self._depth - 1
        return text

    def _let(self, node: core.Let) -> str:
        name, held = node.variable.name.removesuffix(".local"), self.text(node.value)
        if name.startswith("@"):
            self._outer[node.variable] = self.text(node.value, Precedence.ATOM)
        # An outer agent's value, and a time's local form, were never written as a `let`.
        if name.startswith("@") or (isinstance(node.body, core.Let) and node.body.variable.name == name):
            return self.text(node.body, Precedence.ATOM)
        term = held if isinstance(node.value, core.State | core.Now) else f"({held})"
        return f"let {name} = {term} ({self.text(node.body)})"

    def _constant(self, constant: core.Const) -> str:
        match constant.value, constant.type:
            case str(text), _:
                return show_text(text)
            case int(length), Type.DURATION:
                return show_duration(length)
            case int(midnight), Type.DATE:
                return show_text(show_date(midnight))
            case int(time), Type.TIME:
                return show_text(show_time(time, Clock.TIMESTAMPS))
        return str(constant.value).lower()

    def _connective(self, operands: tuple[Node, ...], both: bool) -> tuple[int, str]:
        if names := self._one_verb(operands):
            return Precedence.ATOM, self._actions(names, ", " if both else " or ")
        level = Precedence.AND if both else Precedence.OR
        return level, (" and " if both else " or ").join(
            self.text(operand, level + 1) for operand in operands
        )

    def _one_verb(self, operands: tuple[Node, ...]) -> list[str] | None:
        """The names, if the operands are all objects of one action."""
        names = [operand.name for operand in operands if isinstance(operand, core.Action)]
        verbs = {self.vocabulary.actions[name].verb for name in names}
        return names if len(names) == len(operands) and len(verbs) == 1 and verbs.isdisjoint(names) else None

    def _actions(self, names: list[str], separator: str) -> str:
        verb, objects = self.vocabulary.actions[names[0]].verb, separator.join(map(show_name, names))
        if names == [verb]:
            return f"{verb}({self.agent})"
        return f"{verb}({self.agent}, {f'{{{objects}}}' if separator == ', ' else objects})"

    def _comparison(self, node: core.Compare, negated: bool) -> tuple[int, str]:
        if recalled_bool(node):
            return (
                (Precedence.PREFIX, f"not {self.text(node.left)}")
                if negated
                else (Precedence.ATOM, self.text(node.left))
            )
        left, symbol, right = oriented(node, negated)
        return (
            Precedence.COMPARISON,
            f"{self.text(left, Precedence.SUM)} {symbol} {self.text(right, Precedence.SUM)}",
        )

    def _tally(self, operands: tuple[Node, ...]) -> str:
        if len(operands) == 1:
            return self.text(operands[0], Precedence.ATOM)
        if (names := self._one_verb(operands)) is None:
            return f"count x: {{{', '.join(map(self.text, operands))}}} (x)"
        sorts = (sort for sort, members in self.vocabulary.sorts.items() if list(members) == names)
        domain = next(sorts, f"{{{', '.join(map(show_name, names))}}}")
        return f"count x: {domain} ({self.vocabulary.actions[names[0]].verb}({self.agent}, x))"

    def _aggregate(self, node: core.Aggregate) -> str:
        window = self._window(node.window)
        if node.function == "sum" and node.operand is build.whole(1):
            return f"count{window}({self.text(node.where)})"
        where = "" if has_default_filter(node) else f" where {self.text(node.where)}"
        return f"{node.function}{window}({self.text(node.operand)}{where})"

    def _window(self, window: core.Window) -> str:
        if (window.low, window.high) == (0, None):
            return ""
        bound = show_duration if self.clock is Clock.TIMESTAMPS and window.days is None else str
        unit = "" if window.days is None else " workdays" if window.days.working else " days"
        return f"[{bound(window.low)}, {'*' if window.high is None else bound(window.high)}{unit}]"


def top_roles(names: tuple[str, ...], vocabulary: Vocabulary) -> list[str]:
    """The roles that are not below another of them."""
    below = {lower for name in names for lower in vocabulary.roles.get(name, ()) if lower != name}
    return [name for name in names if name not in below]


def oriented(node: core.Compare, negated: bool) -> tuple[Node, str, Node]:
    """A comparison as people write it, with a constant on the right."""
    if node.operator == "=":
        return node.left, "!=" if negated else "=", node.right
    if isinstance(node.left, core.Const):
        return node.right, "<=" if negated else ">", node.left
    return node.left, ">=" if negated else "<", node.right


def recalled_bool(node: core.Compare) -> bool:
    """Whether a comparison is how `prior` or `latest` of a bool was lowered."""
    match node:
        case core.Compare(
            "=",
            core.Prior(core.Tally((_,))) | core.Aggregate("latest", _, core.Tally((_,))),
            core.Const(1, Type.WHOLE),
        ):
            return True
    return False


def has_default_filter(node: core.Aggregate) -> bool:
    return isinstance(node.where, core.Known) and node.operand in (
        node.where.operand,
        core.Tally((node.where.operand,)),
    )


def function_name(
    node: core.Known | core.Prime | core.Prior | core.Hour | core.Weekday | core.DayNumber,
) -> str:
    """The function that a node is written as a call of."""
    if isinstance(node, core.DayNumber):
        return "workday" if node.days.working else "day"
    return type(node).__name__.lower()
