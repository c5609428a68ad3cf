"""Syntax errors in a user's words, with the likely fix."""

from __future__ import annotations

import re

from lark import Lark, UnexpectedInput, UnexpectedToken

from normdsl.diagnostics import Diagnostic, Source, Span, closest
from normdsl.language.syntax.scan import WORLD_LINES

_WORDS = {
    "NAME": "a name",
    "STRING": "a quoted text",
    "NUMBER": "a number",
    "DURATION": "a duration",
    "COMPARATOR": "a comparison",
    "IMPLIES": "`->`",
    "IFF": "`<->`",
}

_SORT = r'(?:^|\n)\s*sort +(?:\w+|"[^"]*") *'
_ACTION = r"(?:^|\n)\s*action +\w+ *\((?:[^(){]|\{[^{}]*\})*"
_QUANTIFIER = r"(?:\b(?:forall|exists|count) |[∀∃]) *"
_HEAD = r"\{\s*(?:(?:forall|exists) |[∀∃]) *"
_TYPED = r"\w+ *: *\w+ *"
_CLAIM = r"(?:^|\n)\s*(?:possible|never)\b"
_ORDER = "an order has `<` between all its members, from the lowest: `{Low < Medium < High}`"
_ARGUMENTS = 'an action lists the sorts of its arguments: `action Grants(User from "giver", File)`'
_EXCEPTION = "an exception is `unless F`, or `unless F then G` to ask for G instead"

# A pattern for the text up to the mistake, one for the text from it on, and the advice.
_HABITS = [
    (r"\bfrom +", r"\w+\s*($|[,)#]|as\b|carried\b)", 'a column goes in quotes: `from "COLUMN"`'),
    (
        _SORT + r"= *\{[^{}]*\} *",
        r"from\b",
        'give the column where the sort is used: `state x: S from "COLUMN"`',
    ),
    (
        _SORT + r"(as +\w+ *|= *)?",
        r"from\b|:",
        'an open sort is `sort S from "COLUMN" as text`, `id` or `number`',
    ),
    (_SORT + "= *", r'[\w"]', "the members go in braces: `{A, B}`, or `{A < B}` if they have an order"),
    (_SORT + r"= *\{[^{}]*", r"\d", 'a member that starts with a digit goes in quotes: "1"'),
    (_SORT + r"= *\{[^{}]*", "[,<]", _ORDER),
    (_ACTION + r"\) *", r"from\b", _ARGUMENTS),
    (_ACTION, r"as\b", "say how values match where the sort is declared: `sort S as id`"),
    (_ACTION, r":|\w+ *[,)]", _ARGUMENTS),
    (r"\bstate +\w+ *: *", r"\{", "declare the members as a sort, and name it here: `state risk: Risk`"),
    (_CLAIM + r"[^{}]*\{\s*", r"(?!(?i:exists))[\w∀(]", "a claim's formula goes inside `exists a (...)`"),
    (_CLAIM + r"[^{}]*\{[^{}]*\)\s*", r"\w", "a claim has no clauses: put all that it says in its formula"),
    (_CLAIM + r" *\w* *", "[{(]", "a claim is written `never NAME { exists a (F) }`, or with `possible`"),
    (_HEAD + r"[\w, ]+", r"\.", "the formula goes in round brackets: `forall a (...)`"),
    (_HEAD + r"\w+ *", ":", "the agent comes first, with no sort: `forall a, u: User (Role(a, R) and ...)`"),
    (
        _HEAD + r"\w+ *,[^(){}]*",
        r"[(,]|in\b|\w+( *,| +\()",
        "after the agent and the time, each variable has a sort: `forall a, t, u: User`",
    ),
    (
        rf"{_QUANTIFIER}({_TYPED}, *)*\w+ *",
        r"[(,.]|in\b",
        "each variable has its own sort: `exists u: User, f: File (...)`",
    ),
    (rf"{_QUANTIFIER}({_TYPED}, *)*{_TYPED}", r"[.:\w]", "a quantifier's formula goes in round brackets"),
    (r"\w\(([^()]*,)? *", r"[*?] *[,)]", "any value is written `_`"),
    (
        r"\bmatched +by +|(\(|->|\band|\bor|\bnot) *matched *",
        r"[\w\[]",
        "`matched` stands between two formulas: `F matched[0, 30d] G`",
    ),
    (r"(\(|->|\band|\bor) *never +", r"\w", "inside a formula, write `not once F` or `not eventually F`"),
    (r"\bunless\b((?!\bif\b)[^{}])*", r"else\b|\{|, *then\b", _EXCEPTION),
    ("=", "=", "equality is a single `=`"),
    ("=", ">", "implication is `->`, and at least is `>=`"),
    ("=", "<", "at most is `<=`"),
    ("<", ">", "inequality is `!=`"),
    ("", "&", "write `and`"),
    ("", r"\|", "write `or`"),
    ("", "[!~](?!=)", "write `not`"),
    ("", r"implies\b", "implication is `->`"),
    (r"\b(chance *\(|pay) *[\d.]+ *", r"%(?! *[\w(])", "a share is a fraction here: 30% is written `0.3`"),
    ("", "%", "the remainder is `mod`"),
    ("", ";", "leave the semicolon out"),
    ("/?", "/", "a comment starts with `#`"),
    ("", "[\"'“]$|[\"'“][^\"'”]*$", "close the quote on the same line"),
    (r"\d", r",\d", "a decimal is written with a point, as in `2.5`"),
    (
        r"\d ?",
        r"(?i:s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?)\b",
        "durations are written `30s`, `15min`, `1h`, `28d` or `2w`",
    ),
    (r"\[[^\],]*", r"\]", "a window has two bounds, as in `[0, 3]` or `[2h, *]`"),
    (r"[<>=] *[\w.]+ *", "[<>≤≥]", "comparisons do not chain: join two with `and`"),
    (r"\b(norm|space)\b[^{}]*\{\s*", r"(?!(?i:forall))\w", "a norm's formula goes inside `forall a (...)`"),
    (r"\bat +[\w.]+ +", r"[\d.]+(ms|s|min|h)\b", "a duration has one unit, as in `90min`"),
    (r"\bat +\d+", r"-\d|:\d", 'a date goes in quotes, as in "2024-03-01 14:30"'),
    (r"\bat +\d+:", r"\d", 'a time of day needs its date, as in "2024-03-01 14:30"'),
    (r'\n\s*at +([\w.]+|"[^"]*") +', r'[\w"]', "a colon follows a step's time: `at 3: ACTION`"),
    (
        r"\bat +[^:\n]+:[^\n{}]*\w\([^()]*",
        r"[\w.]",
        'an argument is one name, number or quoted text: `Open("a b")`',
    ),
    (r"\bexpect +\w+ [^{}]*", r":|at .*:|ends\b|agent\b", "the `expect` lines come last in an example"),
    (
        r"\bworld +",
        r"(?!for\b)[{\w\"]",
        "a world names its agent, and has no name of its own: `world for a {`",
    ),
    (r"\n\s*can +\w+", r"\(", "`can` takes an action's name alone: `can Fish when ...`"),
    (r"\n\s*(can|pay)\b[^\n]*", r"(if|unless)\b", "the condition of `can` or `pay` follows `when`"),
    (r"\n\s*(own|shared|next) +\w+", r"\.", "name the state alone here, as in `next stock = a.stock + 1`"),
    (r"\n\s*(own|shared) +\w+ *", ":", "a type is declared outside the world: `state NAME: number`"),
    (r"\n\s*(own|shared) +\w+ in *", r"[\[{]", "bounds are written `in 0..20`"),
    (
        r"\n\s*(own|shared) +\w+ *=[^\n]* in *-?\w+ *",
        r"\.\.",
        "the bounds come before the value: `own n in 0..20 = 5`",
    ),
    (r"\n\s*next +\w+ *", r"[-+*/]=", "write the whole new value, as in `next stock = a.stock + 1`"),
    (
        r"\n\s*next +\w+ *=[^\n]*",
        r"when\b",
        "`next` has no `when`: write `next S = if F then VALUE else a.S`",
    ),
    (r"\n\s*can +\w* *", r"[,{]", "each action has a `can` line of its own"),
    ("", r"cannot\b", "say when the action is open: `can Fish when not a.tired`"),
    (r"\bpick *\([^()]*", r"\.\.", "`pick` lists its values, as in `pick(1, 2, 3)`"),
    (
        r"\b(min|max) *\(([^()]|\([^()]*\))*",
        ",",
        "`min` and `max` look back over steps; the lesser of two values is `(if X < Y then X else Y)`",
    ),
    ("", r"el(se?)?if\b", "write `else if`"),
    ("", r"scenario\b", "a scenario belongs in a file that ends in `.scenario`"),
]


def explain_mistake(mistake: UnexpectedInput, source: Source, parser: Lark, start: int) -> Diagnostic:
    """The diagnostic for a parse that began at `start`."""
    text = source.text
    position = mistake.pos_in_stream or 0
    if isinstance(mistake, UnexpectedToken):
        found = str(mistake.token)
        terminals = mistake.accepts or mistake.expected
    else:
        found, terminals = text[position], set()
    if not found:
        position = max(0, len(text.rstrip()) - 1)
    spellings = {terminal.name: terminal.pattern.value for terminal in parser.terminals}
    expected = {spellings[name] for name in terminals if name in spellings and name not in _WORDS}
    wanted = _wanted(expected, {_WORDS[name] for name in terminals if name in _WORDS})
    message = f"unexpected `{found}`" if found else "the text ends too soon"
    if found and not found.isprintable():
        message = f"unexpected character U+{ord(found[0]):04X}"
    span = Span(source, position, position + max(1, len(found)))
    return Diagnostic(
        message + (f"; expected {wanted}" if wanted else ""), span, _advice(span, found, expected, start)
    )


def _wanted(symbols: set[str], words: set[str]) -> str:
    if "norm" in symbols:
        return "a declaration, such as `norm`, `def`, `sort` or `state`"
    if "previous" in symbols:
        return "a formula"
    if "own" in symbols:
        return (
            "an operator, or " * ("+" in symbols)
            + "a line that starts `own`, `shared`, `next`, `can` or `pay`"
        )
    if "a number" in words and "a name" in words:
        return "a value"
    choices = [*sorted(words), *(f"`{symbol}`" for symbol in sorted(symbols) if symbol.isascii())]
    if len(choices) > 5:
        closers = [
            f"`{symbol}`" for symbol in (")", "]", "}", ",", "then", "else", "..") if symbol in symbols
        ]
        choices = [*closers, "an operator"]
    return " or ".join(choices)


def _advice(span: Span, found: str, expected: set[str], start: int) -> str | None:
    text = span.source.text
    before, after = text[max(start, span.start - 200) : span.start], text[span.start :].partition("\n")[0]
    if found.isidentifier() and found.lower() in expected:
        return f"keywords are in lower case: `{found.lower()}`"
    for behind, ahead, advice in _HABITS if found else ():
        if re.match(ahead, after) and re.search(f"(?:{behind})\\Z", before):
            return advice
    if "previous" not in expected and (
        re.search(r"\bif\s+\Z", before) or (found == "then" and " if " in before)
    ):
        return "an `if` needs brackets inside another formula or term: `1 + (if F then 2 else 3)`"
    if "norm" in expected and found in WORLD_LINES:
        return "this line belongs inside `world for a { ... }`"
    if found.isidentifier():
        if keyword := closest(found, filter(str.isalpha, expected)):
            return f"did you mean `{keyword}`?"
        if (word := re.search(r"[,{] *(\w+) +\Z", before)) and expected & {",", "="}:
            return f'a name with spaces goes in quotes: "{word[1]} {found}"'
    if found == "unless" and ")" in expected:
        return "`unless` comes after the bracket that closes the norm's formula"
    if found == "then" and "then" not in expected:
        return f"{_EXCEPTION}; a condition is `F -> G`"
    if "else" in expected or ("then" in expected and "}" not in expected):
        return "write `if F then X else Y`; a condition with no `else` is `F -> G`"
    if "own" in expected and found.isidentifier() and re.match(r"\w+ *=", after):
        return f"write `own {found} = ...` for its first value, or `next {found} = ...` for its next"
    if "own" in expected and found == ",":
        return "the lines of a world have no commas between them"
    opened = _last_open_bracket(text, start, span.start if found else len(text))
    if opened is not None and expected & {")", "]", "}"}:
        bracket = Span(span.source, opened, opened + 1)
        return f"the `{bracket.text}` at line {bracket.line}, column {bracket.column} is still open"
    return None


def _last_open_bracket(text: str, start: int, stop: int) -> int | None:
    opened: list[int] = []
    for match in re.compile(r'#[^\n]*|"[^"\n]*"|[][(){}]').finditer(text, start, stop):
        if match[0] in "([{":
            opened.append(match.start())
        elif match[0] in ")]}" and opened:
            opened.pop()
    return opened[-1] if opened else None
