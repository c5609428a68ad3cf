import json
import re
import tomllib
from importlib.metadata import EntryPoint
from importlib.resources import files
from pathlib import Path

import pytest
from pygments.token import Token

from normdsl.language.lowering.scope import CONSTANTS
from normdsl.language.operators import DRAWS, FUNCTIONS, RESERVED_FUNCTIONS
from normdsl.language.syntax.highlight import NormLexer
from normdsl.language.syntax.parser import lark_parser
from normdsl.language.syntax.scan import TOKEN

ROOT = Path(__file__).parents[2]
BUNDLED = [*ROOT.glob("stdlib_norms/*.norm"), *ROOT.glob("scenarios/*.scenario")]
SPELLINGS = {
    terminal.pattern.value for terminal in lark_parser(True).terminals if terminal.pattern.type == "str"
}
RULES = json.loads(files("normdsl.grammars").joinpath("normdsl.tmLanguage.json").read_text("utf-8"))[
    "patterns"
]

# Each class of word, as Pygments and TextMate name it.
CLASSES = {
    "comment": ([Token.Comment], ["comment"]),
    "text": ([Token.String], ["string"]),
    "number": ([Token.Number], ["constant.numeric"]),
    "keyword": (
        [Token.Keyword, Token.Operator, Token.Name.Builtin],
        ["keyword", "constant.language", "support.function"],
    ),
}


def by_pygments(text):
    return [
        (name, word)
        for kind, word in NormLexer().get_tokens(text)
        for name, (kinds, _) in CLASSES.items()
        if any(kind in parent for parent in kinds)
    ]


def by_textmate(text):
    """As TextMate reads a line: the leftmost match wins, and of two at one place the earlier rule."""
    scoped = []
    for line in text.split("\n"):
        position = 0
        while found := [
            (m, rule) for rule in RULES if (m := re.compile(rule["match"]).search(line, position))
        ]:
            match, rule = min(found, key=lambda pair: pair[0].start())
            scoped += [(part["name"], match[int(n)]) for n, part in rule.get("captures", {0: rule}).items()]
            position = match.end()
    return [
        (name, word)
        for scope, word in scoped
        for name, (_, scopes) in CLASSES.items()
        if scope.startswith(tuple(scopes))
    ]


both = pytest.mark.parametrize("coloured", [by_pygments, by_textmate])


@both
def test_the_keywords_are_those_of_the_grammar(coloured):
    language = {word for word in SPELLINGS if word.isalpha()} | {
        *RESERVED_FUNCTIONS,
        *DRAWS,
        *CONSTANTS,
        "linked",
    }
    candidates = set(
        re.findall(r"[A-Za-z]+", (ROOT / "normdsl/language/syntax/highlight.py").read_text() + str(RULES))
    )
    found = {word for word in {*language, *FUNCTIONS, *candidates} if coloured(f"{word} (")}
    assert language <= found <= language | set(FUNCTIONS)


def test_every_function_of_numbers_is_coloured_as_one():
    """TextMate's grammar is a fixed file, so it has a rule for the calls that it does not list."""
    for name in FUNCTIONS:
        assert next(NormLexer().get_tokens(f"{name}(x)")) == (Token.Name.Builtin, name)
    for name in [*FUNCTIONS, "newcomer"]:
        rule = next(rule for rule in RULES if re.match(rule["match"], f"{name}(x)"))
        assert ".function." in rule["name"]
    assert next(NormLexer().get_tokens("log { }")) == (Token.Keyword, "log")


@both
def test_every_operator_of_the_grammar(coloured):
    symbols = [word for word in SPELLINGS if not word.isalpha() and word not in "()[]{},:."]
    for symbol in [*symbols, "->", "<->", "<", "<=", ">", ">=", "!=", *"⇒⟹→⇔⟺↔≤≥≠"]:
        assert coloured(f"x {symbol} y") == [("keyword", symbol)]


@both
def test_keywords_that_serve_as_names_and_marks_inside_texts(coloured):
    assert coloured('target = a.source 1..x2 "a # \\" b" 15min “c” order # not') == [
        ("keyword", "="),
        ("number", "1"),
        ("keyword", ".."),
        ("text", '"a # \\" b"'),
        ("number", "15min"),
        ("text", "“c”"),
        ("comment", "# not"),
    ]


def test_the_two_agree_on_the_bundled_files_and_split_them_as_the_parser_does():
    text = "\n".join(path.read_text("utf-8") for path in BUNDLED)
    assert by_pygments(text) == by_textmate(text)
    assert Token.Text not in {kind for kind, _ in NormLexer().get_tokens(text)}
    tree = lark_parser(True, every_token=True).parse(text, start="scenario_file")
    scanned = [token[0] for token in TOKEN.finditer(text) if not token["comment"] and token[0] not in "<->!="]
    assert scanned == [token for token in tree.scan_values(bool) if token.strip("<->!=")]


def test_the_lexer_is_registered():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    (target,) = project["entry-points"]["pygments.lexers"].values()
    assert EntryPoint("normdsl", target, "pygments.lexers").load() is NormLexer
