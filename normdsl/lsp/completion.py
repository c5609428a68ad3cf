"""What may be typed at a place. The text up to there decides, so the file need not parse."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count, takewhile

from lsprotocol.types import CompletionItemKind as Icon

from normdsl.language.loader import bundled_norms
from normdsl.language.lowering.scope import CONSTANTS, SORT_KINDS, STATE_TYPES
from normdsl.language.model import Norm, Verdict
from normdsl.language.operators import DRAWS, function_names
from normdsl.language.printer import show_name, show_text
from normdsl.language.syntax import ast
from normdsl.language.syntax.parser import next_words
from normdsl.linter.finding import RULES
from normdsl.lsp.context import Context, context_at, token_at
from normdsl.lsp.document import Document
from normdsl.lsp.keys import Key, keys_at, keys_under, results_of
from normdsl.lsp.meanings import BUILT_IN, IN_WORLD, function_meaning
from normdsl.lsp.outline import Declared, Kind, Outline
from normdsl.stages import KINDS

_ICONS: dict[Kind, Icon] = {
    "sort": Icon.Enum,
    "member": Icon.EnumMember,
    "role": Icon.Class,
    "action": Icon.Method,
    "state": Icon.Field,
    "definition": Icon.Function,
    "norm": Icon.Struct,
    "claim": Icon.Struct,
    "space": Icon.Module,
}
# In a declaration's tokens, with a space between each two.
_BINDING = re.compile(
    r"(?:\b(?:forall|exists|count|let|world for)|[∀∃]) (\w+)(?: , (\w+))?|(?:\bfor|,) (\w+) (?:in\b|:)"
)
# A world cannot look forward.
_FORWARD = {"eventually", "later", "always", "until", "matched"}
_SIGNS = set("<>=!≤≥≠")
_PARAMETERS = re.compile(r"def \w+ \(([^)]*)\)")


@dataclass(frozen=True)
class Suggestion:
    text: str
    icon: Icon
    meaning: str = ""


def completions(document: Document, offset: int) -> tuple[tuple[int, int], list[Suggestion]]:
    """The part of the text that a choice replaces, and the choices, likeliest first."""
    word = token_at(document.text, offset)
    if word and word["comment"] and word.start() < offset:
        return (offset, offset), []
    start = word.start() if word else offset
    context = context_at(document.text, start)
    # After a mistake in the declaration, guess: a new one starts at the margin, and elsewhere a formula goes on.
    guess = "" if document.text.endswith("\n", 0, start) else "def f = "
    keywords, takes_name = (
        next_words(document.text[context.start : start], document.is_scenario)
        or next_words(guess, document.is_scenario)
        or (set(), False)
    )
    choices = _names(document.outline, context, "sum" in keywords) if takes_name else []
    if _action_call(document.outline, context):
        keywords &= {"or"}
    meanings = BUILT_IN
    if context.declaration == "world":
        meanings = IN_WORLD
        keywords -= {*_FORWARD, "next"} if "previous" in keywords else _FORWARD
    choices += [Suggestion(keyword, Icon.Keyword, meanings.get(keyword, "")) for keyword in sorted(keywords)]
    if context.back(1) == "import":
        choices += _words(bundled_norms(), Icon.Module)
    end = offset
    if word and word["string"] and start < offset:
        choices = [
            Suggestion(show_text(choice.text) if choice.text.isidentifier() else choice.text, choice.icon)
            for choice in choices
            if choice.icon in (_ICONS["member"], _ICONS["role"])
        ]
        # Editors close a quote as soon as it is opened.
        end += document.text[offset : offset + 1] in ('"', "'")
    return (start, end), list({choice.text: choice for choice in choices}.values())


def _names(outline: Outline, context: Context, starts_term: bool) -> list[Suggestion]:
    last, declaration = context.back(1), context.declaration
    if declaration == "import":
        return _words(name.removeprefix("std.") for name in bundled_norms()) if last == "." else []
    if declaration in ("scenario", "log"):
        return _in_block(outline, context)
    if declaration == "example":
        return _in_example(outline, context)
    if declaration == "world" and not starts_term and last in ("own", "shared", "next", "can"):
        return _declared(_actions(outline) if last == "can" else outline.of("state"))
    if declaration == "world" and last == "in" and context.back(3) in ("own", "shared"):
        return _declared(outline.of("definition"))
    if declaration == "state":
        return [*_words(STATE_TYPES), *_declared(outline.of("sort"))] if last == ":" else []
    if declaration == "sort":
        return _words(SORT_KINDS) if last == "as" else []
    if declaration == "action":
        return _declared(outline.of("sort")) if last in ("(", ",") and len(context.brackets) == 1 else []
    if declaration == "space" and context.tokens[2:3] and context.tokens[2][0] == "=":
        return _declared(outline.of("norm", "space"))
    if last in ("allow", ",") and declaration != "def" and [b.symbol for b in context.brackets] == ["{"]:
        allows = any(token[0] == "allow" for token in context.tokens)
        return [Suggestion(code, Icon.Value, rule.summary) for code, rule in RULES.items() if allows]
    if last == "with":
        return _declared(outline.of("norm"))
    if last == ".":
        return _declared(outline.of("state"))
    if last in (":", "in"):
        return _declared(outline.of("sort", "role"))
    # Where no term can start, a name is a new one.
    return _in_formula(outline, context) if starts_term else []


def _action_call(outline: Outline, context: Context) -> bool:
    """Whether the place is among the arguments of an action or of `Role`, where no formula stands."""
    callee = context.call.callee or ""
    return callee == "Role" or outline.find(callee, "action") is not None


def _in_formula(outline: Outline, context: Context) -> list[Suggestion]:
    variables, call = _words(_variables(context), Icon.Variable), context.call
    if _action_call(outline, context):
        verb = outline.find(call.callee or "", "action")
        if verb is None:
            return [*_declared(outline.of("role") if call.commas == 1 else []), *variables]
        domains = [None, *(parameter.domain for parameter in _action(verb).parameters)]
        if call.commas >= len(domains) or not call.commas:
            return variables
        anything = Suggestion("_", Icon.Value, BUILT_IN["_"])
        return [*_declared(outline.members(domains[call.commas])), *variables, anything]
    built_in = [
        Suggestion(name, Icon.Function, function_meaning(name) or "")
        for name in (*function_names(), *CONSTANTS)
        if not outline.find(name, "action", "definition")
        and (name not in DRAWS or context.declaration in ("world", "def"))
    ]
    takes_labels = outline.find(call.callee or "", "definition")
    labels = outline.of("member", "role") if takes_labels else []
    known = _declared([*outline.of("action", "definition"), *labels])
    return [*_declared(_compared_members(outline, context)), *variables, *known, *built_in]


def _compared_members(outline: Outline, context: Context) -> list[Declared]:
    """The members of a state's sort, where that state has just been given a comparison or a `=`."""
    signs = list(takewhile(_SIGNS.__contains__, map(context.back, count(1))))
    state = outline.find(context.back(len(signs) + 1), "state") if signs else None
    return (
        outline.members(state.declaration.type) if state and isinstance(state.declaration, ast.State) else []
    )


def _variables(context: Context) -> Iterator[str]:
    written = " ".join(token[0] for token in context.tokens if not token["string"])
    if parameters := _PARAMETERS.match(written):
        yield from re.findall(r"\w+", parameters[1])
    yield from (name for names in _BINDING.findall(written) for name in names if name)


def _action(verb: Declared) -> ast.Action:
    assert isinstance(verb.declaration, ast.Action)
    return verb.declaration


def _actions(outline: Outline) -> list[Declared]:
    """What a step may have: the objects of each verb, or the verb itself if it takes none."""
    return [
        action for verb in outline.of("action") for action in outline.members(_action(verb).objects) or [verb]
    ]


def _in_example(outline: Outline, context: Context) -> list[Suggestion]:
    last = context.back(1)
    if last == "role":
        return _declared(outline.of("role"))
    if last == "expect":
        return _declared(outline.of("norm"))
    if last == "and" or context.back(2) == "expect":
        return _words([*Verdict, "none"])
    if last not in (":", ",") or context.call.callee:
        return _declared(_compared_members(outline, context))
    return _declared([*_actions(outline), *outline.of("state")])


def _in_block(outline: Outline, context: Context) -> list[Suggestion]:
    last, keys = context.back(1), keys_at(context)
    if last == ".":
        path = [context.back(2)]
        while context.back(2 * len(path) + 1) == ".":
            path.insert(0, context.back(2 * len(path) + 2))
        if context.back(2 * len(path) + 1) == "sweep":
            return _keys(keys_under(path))
        if len(path) == 1 and path[0] in KINDS:
            return [Suggestion(name, Icon.Field, meaning) for name, meaning in results_of(path[0]).items()]
        return _declared(outline.of("norm"))
    if last in ("sweep", "expect"):
        return _words(KINDS, Icon.Module)
    bracket = context.brackets[-1] if context.brackets else None
    if bracket and bracket.symbol == "[":
        key = keys_at(Context(context.start, context.tokens, context.brackets[:-1])).get(bracket.key or "")
    elif last in ("=", ":"):
        key = keys.get(context.back(2))
    else:
        return _keys(keys)
    if context.back(2) == "does":
        return _declared(outline.of("member"))
    key = key or Key()
    return [*_words(key.choices), *_declared(outline.of("norm", "space") if Norm in key.types else [])]


def _keys(keys: dict[str, Key]) -> list[Suggestion]:
    return [Suggestion(name, Icon.Property, " ".join(key.meaning.split())) for name, key in keys.items()]


def _words(words: Iterable[str], icon: Icon = Icon.Value) -> list[Suggestion]:
    return [Suggestion(str(word), icon) for word in words]


def _declared(symbols: Iterable[Declared]) -> list[Suggestion]:
    return [Suggestion(show_name(symbol.name.text), _ICONS[symbol.kind]) for symbol in symbols]
