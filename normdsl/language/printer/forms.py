"""Formulas and terms as tokens, built from the inside out.

A `Form` is a row of tokens and the precedence of its outermost operator. Each function here builds one construct of
the grammar, and brackets an operand that binds too loosely for its place. So a form always parses as the tree that
it was built as, up to the grouping of `and` and of `or`, and a caller needs to know no spelling or precedence.

A form's text is its tokens' texts, joined. `semantics.latex` sets the same tokens as signs.
"""

from __future__ import annotations

import enum
from collections.abc import Sequence
from dataclasses import dataclass

from normdsl.language.operators import COMPARISONS, OPERATORS, Precedence
from normdsl.language.printer.literals import in_units, is_plain_name, show_text


class Kind(enum.Enum):
    KEYWORD = enum.auto()
    INFIX = enum.auto()
    PUNCTUATION = enum.auto()
    NAME = enum.auto()
    FIELD = enum.auto()  # the `.x` of `a.x`
    QUOTED = enum.auto()
    NUMBER = enum.auto()
    UNIT = enum.auto()  # the `h` of `2h`
    WINDOW = enum.auto()
    SPACE = enum.auto()


@dataclass(slots=True)
class Token:
    """`text` is as it is written. A quoted token has its `content`, and a window the tokens `inside` its brackets."""

    kind: Kind
    text: str
    content: str = ""
    inside: Tokens = ()


Tokens = tuple[Token, ...]


@dataclass(slots=True)
class Form:
    tokens: Tokens
    precedence: Precedence = Precedence.ATOM

    @property
    def text(self) -> str:
        return "".join([token.text for token in self.tokens])

    def at_least(self, precedence: Precedence) -> Form:
        """The form, in brackets if it binds less tightly than this."""
        return self if self.precedence >= precedence else bracketed(self)

    @property
    def reads_time(self) -> bool:
        return any(token.text == "t" and token.kind is Kind.NAME for token in self.tokens)


def _mark(text: str) -> Token:
    return Token(Kind.PUNCTUATION, text)


_SPACE = Token(Kind.SPACE, " ")
# It goes on with a formula that stands one level deep, as a norm's does.
_NEW_LINE = Token(Kind.SPACE, "\n    ")
_OPEN, _CLOSE, _COLON, _MINUS = map(_mark, "():-")
_COMMA = (_mark(","), _SPACE)

# An infix operator's own precedence, and the least that its left and its right operand may have.
_INFIX = {
    "<->": (Precedence.IFF, Precedence.IMPLIES, Precedence.IFF),
    **dict.fromkeys(("since", "until", "matched"), (Precedence.SINCE, Precedence.PREFIX, Precedence.PREFIX)),
    **dict.fromkeys(
        (*COMPARISONS, "in", "not in", "like"), (Precedence.COMPARISON, Precedence.SUM, Precedence.SUM)
    ),
}

ELLIPSIS = Form((_mark("..."),))
FIRST = Form((Token(Kind.KEYWORD, "first"),))
LAST = Form((Token(Kind.KEYWORD, "last"),))
ANY = Form((_mark("_"),))
TIME = Form((Token(Kind.NAME, "t"),))


def name(text: str) -> Form:
    """A variable, or another name that the caller knows to be an identifier."""
    return Form((Token(Kind.NAME, text),))


def quoted(text: str) -> Form:
    return Form((Token(Kind.QUOTED, show_text(text), text),))


def label(text: str) -> Form:
    """Any text as the name of a sort, a member or a role: in quotes where it needs them."""
    return name(text) if is_plain_name(text) else quoted(text)


def truth(value: bool) -> Form:
    return Form((Token(Kind.KEYWORD, "true" if value else "false"),))


def number(value: float | str) -> Form:
    """A number, or a decimal numeral whose spelling is to be kept."""
    return _numeral(str(value))


def duration(microseconds: int) -> Form:
    amount, unit = in_units(microseconds)
    return in_unit(amount, unit) if unit else number(amount)


def in_unit(amount: int | str, unit: str) -> Form:
    """A duration in a unit of the caller's choice."""
    return _numeral(str(amount), Token(Kind.UNIT, unit))


def _numeral(digits: str, *unit: Token) -> Form:
    size = Form((Token(Kind.NUMBER, digits.removeprefix("-")), *unit))
    return negative(size) if digits.startswith("-") else size


def negative(operand: Form) -> Form:
    """A leading minus binds as `^` does: `-2 ^ 2` is -4."""
    return Form((_MINUS, *operand.at_least(Precedence.POWER).tokens), Precedence.POWER)


def field(agent: str, state: str) -> Form:
    return Form((Token(Kind.NAME, agent), Token(Kind.FIELD, f".{state}")))


def bracketed(form: Form) -> Form:
    """In round brackets, whether or not it needs them."""
    return Form((_OPEN, *form.tokens, _CLOSE))


def _joined(parts: Sequence[Form], between: Tokens) -> Tokens:
    tokens: list[Token] = []
    for part in parts:
        if tokens:
            tokens += between
        tokens += part.tokens
    return tuple(tokens)


def set_of(items: Sequence[Form]) -> Form:
    return Form((_mark("{"), *_joined(items, _COMMA), _mark("}")))


def list_of(items: Sequence[Form]) -> Form:
    return Form((_mark("["), *_joined(items, _COMMA), _mark("]")))


def call(function: str, *arguments: Form) -> Form:
    return Form((Token(Kind.NAME, function), _OPEN, *_joined(arguments, _COMMA), _CLOSE))


def window(low: Form, high: Form | None, unit: str | None = None) -> Tokens:
    """What follows a time operator's keyword. A `high` of None is no bound, and a `unit` is `days` or `workdays`."""
    inside = (*low.tokens, *_COMMA, *(high.tokens if high else (_mark("*"),)))
    if unit:
        inside += (_SPACE, Token(Kind.NAME, unit))
    return (Token(Kind.WINDOW, f"[{Form(inside).text}]", inside=inside),)


def prefix(keyword: str, operand: Form, window: Tokens = ()) -> Form:
    """`not`, or a time operator of one operand."""
    head = (Token(Kind.KEYWORD, keyword), *window, _SPACE)
    return Form(head + operand.at_least(Precedence.PREFIX).tokens, Precedence.PREFIX)


def infix(left: Form, operator: str, right: Form, window: Tokens = ()) -> Form:
    """Arithmetic, a comparison, `since`, `until`, `matched` or `<->`."""
    if arithmetic := OPERATORS.get(operator):
        level, tighter = arithmetic.precedence, Precedence(arithmetic.precedence + 1)
        on_left, on_right = (tighter, level) if arithmetic.groups_right else (level, tighter)
    else:
        level, on_left, on_right = _INFIX[operator]
    middle = (_SPACE, Token(Kind.INFIX, operator), *window, _SPACE)
    return Form(left.at_least(on_left).tokens + middle + right.at_least(on_right).tokens, level)


def implies(condition: Form, requirement: Form, *, broken: bool = False) -> Form:
    """If it is `broken`, the requirement starts a new line."""
    arrow = (_SPACE, Token(Kind.INFIX, "->"), _NEW_LINE if broken else _SPACE)
    left, right = condition.at_least(Precedence.OR), requirement.at_least(Precedence.IMPLIES)
    return Form(left.tokens + arrow + right.tokens, Precedence.IMPLIES)


def conditional(condition: Form, then: Form, otherwise: Form) -> Form:
    """`if`. One in the `else` branch needs no brackets, and reads as the next case."""
    parts = {
        "if": condition.at_least(Precedence.IFF),
        "then": then.at_least(Precedence.IFF),
        "else": otherwise,
    }
    cases = [Form((Token(Kind.KEYWORD, word), _SPACE, *part.tokens)) for word, part in parts.items()]
    return Form(_joined(cases, (_SPACE,)), Precedence.IF)


def all_of(parts: Sequence[Form], *, broken: bool = False) -> Form:
    """One or more formulas. If it is `broken`, each `and` starts a new line."""
    return _chain(parts, "and", Precedence.AND, _NEW_LINE if broken else _SPACE)


def any_of(parts: Sequence[Form]) -> Form:
    """One or more formulas, or alternative objects or roles."""
    return _chain(parts, "or", Precedence.OR, _SPACE)


def _chain(parts: Sequence[Form], word: str, level: Precedence, gap: Token) -> Form:
    if len(parts) == 1:
        return parts[0]
    between = (gap, Token(Kind.INFIX, word), _SPACE)
    return Form(_joined([part.at_least(level) for part in parts], between), level)


def aggregate(
    function: str, operand: Form, window: Tokens = (), where: Form | None = None, *, spaced: bool = False
) -> Form:
    """If it is `spaced`, a space comes before the bracket, as in `count (F)`."""
    head = (Token(Kind.KEYWORD, function), *window, *([_SPACE] if spaced else []))
    condition = (_SPACE, Token(Kind.KEYWORD, "where"), _SPACE, *where.tokens) if where else ()
    return Form((*head, _OPEN, *operand.tokens, *condition, _CLOSE))


def typed(variable: str, domain: Form) -> Form:
    """A variable with the sort, role or set that it ranges over."""
    return Form((Token(Kind.NAME, variable), _COLON, _SPACE, *domain.tokens))


def opening(keyword: str, variables: Sequence[Form]) -> Tokens:
    """`forall`, `exists` or `count`, and its variables."""
    return (Token(Kind.KEYWORD, keyword), _SPACE, *_joined(variables, _COMMA))


def quantified(keyword: str, variables: Sequence[Form], body: Form) -> Form:
    return Form((*opening(keyword, variables), _SPACE, *bracketed(body).tokens))


def let(variable: str, value: Form, body: Form) -> Form:
    """The `value` must be a name, a literal, a state or a form in brackets."""
    binding = infix(name(variable), "=", value)
    return Form((Token(Kind.KEYWORD, "let"), _SPACE, *binding.tokens, _SPACE, *bracketed(body).tokens))


def rule(agent: str, formula: Form, timed: bool) -> Form:
    """A norm's formula, under its `forall`, which names the time if the norm is `timed`, that is, reads `t`."""
    return quantified("forall", [name(agent), TIME] if timed else [name(agent)], formula)
