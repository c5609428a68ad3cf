"""What the word at a place stands for, and the words in which a hover tells it."""

from __future__ import annotations

import re
from collections.abc import Callable

from normdsl.diagnostics import InputError
from normdsl.language.operators import FUNCTIONS
from normdsl.language.syntax import ast
from normdsl.lsp.context import context_at
from normdsl.lsp.document import Document
from normdsl.lsp.keys import keys_at
from normdsl.lsp.outline import Declared, Kind
from normdsl.semantics.english import english
from normdsl.semantics.world_english import sentences

_MOST_LINES = 20
_IF = "`if F then X else Y`: X where F is true, and Y where it is false."

BUILT_IN = {
    "previous": "`previous[w] F`: F at the step before this one, which must exist and lie within w.",
    "next": "`next[w] F`: F at the step after this one, which must exist and lie within w.",
    "once": "`once[w] F`: F at some step within w back, **this step included**.",
    "earlier": "`earlier[w] F`: F at some step within w back, **this step left out**.",
    "historically": "`historically[w] F`: F at every step within w back, this step included.",
    "eventually": "`eventually[w] F`: F at some step within w ahead, **this step included**.",
    "later": "`later[w] F`: F at some step within w ahead, **this step left out**.",
    "always": "`always[w] F`: F at every step within w ahead, this step included.",
    "since": "`F since[w] G`: G at this or an earlier step within w, and F at every step after that one.",
    "until": "`F until[w] G`: G at this or a later step within w, and F at every step before that one. "
    "After `every`, what closes the spell.",
    "matched": "`F matched[w] G`: F at this step, and G at a step within w ahead that no earlier F has taken.",
    "unless": "`unless F`: an exception. Where F is true, a breach is excused. "
    "`unless F then G` asks for G instead. The last exception that holds decides.",
    "possible": "`possible NAME { exists a (F) }`: `lint` proves that some history keeps all norms and has F.",
    "never": "`never NAME { exists a (F) }`: `lint` proves that no history keeps all norms and has F.",
    "as": "`sort S as KIND`: how the sort's values match. Letter case counts in an `id`, and not in a `text`.",
    "_": "Any value, as an action's argument. In an example, a missing value.",
    "otherwise": "`otherwise F`: a repair. Where F is true, a breach counts as repaired.",
    "every": "`every LENGTH from F until G`: one verdict for each period of a spell that F opens and G closes.",
    "let": "`let v = TERM (F)`: F, with v held at TERM's value at this step.",
    "like": '`a.drug like "cef*"`: the whole text matches. `*` is any run of characters, and `?` any one.',
    "count": "`count[w] (F)`: how many steps within w back have F. `count x: SORT (F)`: how many of its values do.",
    "latest": "`latest[w] (TERM where F)`: TERM at the last step within w back where F is not false.",
    **dict.fromkeys(("if", "else"), _IF),
    "then": f"{_IF} `unless F then G`: where F is true, G is asked for instead.",
    "world": "`world for a { ... }`: how states change, which actions are open, and what is paid.",
    "own": "`own STATE = V`: a state of each agent, and its value at step 1. `in 0..9` keeps it whole and in range.",
    "shared": "`shared STATE = V`: one state for all agents, and its value at step 1.",
    "can": "`can ACTION when F`: the action is open only where F holds. F cannot read this step's actions.",
    "pay": "`pay TERM when F`: a payoff. All lines that apply are added, and `when F` may be left out.",
    "when": "`when F`: the condition of a `can` or a `pay` line.",
    "chance": "`chance(p)`: true with probability p, drawn afresh at each step. Only in a world.",
    "pick": "`pick(V, ...)`: one of the values, each as likely, drawn afresh at each step. Only in a world.",
    "linked": "`linked(a, b)`: b is a's neighbour in the stage's network at this step, so a sees b. A log has none.",
    "first": "True at the first step of a history.",
    "last": "True at the last step of a history.",
    "Role": "`Role(a, R)`: the agent has the role, or one below it.",
    "known": "`known(a.x)`: whether there is a value.",
    "prior": "`prior(TERM)`: TERM at the previous step; unknown at the first.",
    "weekday": "`weekday(t)`: from 1, Monday, to 7.",
}
# In a world, `next` starts a line and is no time operator.
IN_WORLD = BUILT_IN | {"next": "`next STATE = TERM`: the state's value at the next step, read at this one."}


def function_meaning(name: str) -> str | None:
    """What a word means where it is called, unless the file declares it."""
    if name not in FUNCTIONS:
        return BUILT_IN.get(name)
    function = FUNCTIONS[name]
    parameters = list(function.parameters)
    return f"`{name}({', '.join(parameters)})`: {function.filled(function.english, parameters)}."


def symbol_at(document: Document, word: re.Match[str]) -> Declared | None:
    outline, start = document.outline, word.start()
    for symbol in outline.symbols:
        if symbol.name.span.start == start and symbol.name.span.source is document.source:
            return symbol
    around = outline.around(start)
    if not around and document.text.endswith(".", 0, start):
        return outline.find(word[0], "state")
    if not around:
        kinds: tuple[Kind, ...] = ("action", "definition", "member", "role", "sort", "state", "norm", "space")
        return outline.find(word[0].strip("\"'“”"), *kinds)
    name = around[-1]
    if not isinstance(name, ast.Name | ast.Text):
        return None
    match around[-2]:
        case ast.Call(name=callee) if callee is name:
            return outline.find(name.text, "action", "definition")
        case ast.Dotted(parts=parts) if parts[0] is not name:
            return outline.find(name.text, "norm" if isinstance(around[0], ast.Scenario) else "state")
        case ast.Setting(key=key) if key is name:
            return outline.find(name.text, "state") if isinstance(around[0], ast.Example) else None
        case ast.ListedSpace() | ast.Expectation():
            return outline.find(name.text, "norm", "space")
        case ast.Allowance(other=other):
            return outline.find(name.text, "norm") if other is name else None
        case ast.Initial(state=state) | ast.Update(state=state) if state is name:
            return outline.find(name.text, "state")
        case ast.Can(action=action) if action is name:
            return outline.find(name.text, "member", "action")
        case ast.World(keyword=keyword) if keyword is name:
            return None
        case ast.Parameter(domain=sort) | ast.State(type=sort) | ast.Variable(domain=sort) if sort is name:
            return outline.find(name.text, "sort")
        case ast.Event(action=action):
            return (
                outline.find(name.text, "member", "action")
                if action is name
                else outline.find(name.text, "member")
            )
        case (
            ast.Norm()
            | ast.Group()
            | ast.Parameter()
            | ast.State()
            | ast.Block()
            | ast.Scenario()
            | ast.Example()
            | ast.Agent()
            | ast.ExpectedVerdict()
        ):
            return None
    if isinstance(name, ast.Text):
        return outline.find(name.text, "member", "role")
    if isinstance(around[0], ast.Scenario):
        return outline.find(name.text, "norm", "space", "role", "member", "action", "state")
    return _variable(name, around) or outline.find(
        name.text, "definition", "sort", "member", "role", "action"
    )


def _variable(name: ast.Name, around: list[ast.Node]) -> Declared | None:
    """The innermost one in scope."""
    for node, inside in zip(around[-2::-1], around[::-1], strict=False):
        bound: list[ast.Name | None] = []
        match node:
            case ast.Binder() if inside is not node.domain:
                bound = [node.variable]
            case ast.Rule():
                for typed in node.variables:
                    if typed.name.text == name.text:
                        return Declared("variable", typed.name, typed)
                bound = [node.agent, node.time]
            case ast.World():
                bound = [node.agent, node.time]
            case ast.Definition():
                bound = [*node.parameters]
            case ast.GeneratedSpace():
                bound = [variable for variable, _ in node.ranges]
        for variable in bound:
            if variable and variable.text == name.text:
                return Declared("variable", variable, node)
    return None


def hover_text(document: Document, word: re.Match[str]) -> str | None:
    """In Markdown, in which nothing that a user wrote is markup."""
    symbol = symbol_at(document, word)
    if symbol is None:
        match document.outline.around(word.start()):
            case [ast.World(span=span), *_] if span.start == word.start():
                return _with_world(document, IN_WORLD[word[0]], lambda _: True)
            case [ast.World(), line] if line.span.start == word.start():
                return _with_world(
                    document, IN_WORLD[word[0]], lambda other: other.span.start == word.start()
                )
        following = document.text[word.end() : word.end() + 80]
        if re.match(r"[ \t]*\(", following):
            return function_meaning(word[0])
        if not re.match(r"[ \t]*[=:{]", following):
            return BUILT_IN.get(word[0])
        key = keys_at(context_at(document.text, word.start())).get(word[0])
        return " ".join(key.meaning.split()) if key else None
    if symbol.kind == "variable":
        return _range_of(document, symbol)
    parts = [_fenced(symbol.declaration.span.text), _escaped(_comment_above(symbol.declaration))]
    norms = document.compiled
    if symbol.kind in ("norm", "claim") and not isinstance(norms, InputError):
        claims = {claim.ban.name: claim for claim in norms.claims}
        if meant := claims.get(symbol.name.text) or norms.known.get(symbol.name.text):
            parts.insert(0, _escaped(english(meant, norms.vocabulary)).replace("\n", "  \n"))
    text = "\n\n".join(filter(None, parts))
    if symbol.kind == "state":
        return _with_world(
            document,
            text,
            lambda line: isinstance(line, ast.Initial | ast.Update) and line.state.text == symbol.name.text,
        )
    return text


def _range_of(document: Document, variable: Declared) -> str | None:
    """The sort that a variable ranges over, if it does."""
    match variable.declaration:
        case ast.Variable(domain=domain) | ast.Binder(keyword="forall" | "exists" | "count", domain=domain):
            if isinstance(domain, ast.Name | ast.Text) and (
                sort := document.outline.find(domain.text, "sort")
            ):
                return _fenced(f"{variable.name.text}: {domain.span.text}\n{sort.declaration.span.text}")
    return None


def _with_world(document: Document, text: str, wanted: Callable[[ast.WorldLine], bool]) -> str:
    """A hover's text, under the English of the wanted lines of the world, if there is one and it compiles."""
    norms = document.compiled
    if isinstance(norms, InputError) or norms.world is None:
        return text
    said = sentences(norms.world, norms.vocabulary)
    (block,) = (node for file in norms.files for node in file.declarations if isinstance(node, ast.World))
    lines = [_escaped(said[line.span]) for line in block.lines if wanted(line)]
    return "\n\n".join([*lines[:_MOST_LINES], *["..."] * (len(lines) > _MOST_LINES), text])


def _fenced(code: str) -> str:
    lines = code.split("\n")
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", code)))
    return "\n".join([f"{fence}normdsl", *lines[:_MOST_LINES], *["..."] * (len(lines) > _MOST_LINES), fence])


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&#|~$]", r"\\\g<0>", text)


def _comment_above(declaration: ast.Node) -> str:
    span = declaration.span
    lines = span.source.text[: span.start].rsplit("\n", _MOST_LINES)[:-1]
    comment: list[str] = []
    while lines and lines[-1].lstrip().startswith("#"):
        comment.insert(0, lines.pop().lstrip().lstrip("#").strip())
    return " ".join(comment)
