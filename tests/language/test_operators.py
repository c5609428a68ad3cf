"""One entry in the table of operators and functions serves every back end."""

import itertools
import math
import runpy

import numpy as np
import polars as pl
import pytest
from pygls.workspace import PositionCodec, TextDocument
from pygments.token import Token

import normdsl
from normdsl.diagnostics import InputError, Source
from normdsl.field.formulas import evaluate
from normdsl.language import arrays, core
from normdsl.language.operators import FUNCTIONS, OPERATORS, Function, Precedence, finite
from normdsl.language.printer import show
from normdsl.language.syntax import ast, highlight
from normdsl.language.syntax.parser import parse_norms, parse_value
from normdsl.language.syntax.scan import TOKEN
from normdsl.lsp.completion import completions
from normdsl.lsp.document import Document
from normdsl.lsp.meanings import hover_text
from normdsl.runner.config.formula import Formula
from normdsl.runner.config.values import ValueReader
from normdsl.runner.expect import check_form
from normdsl.semantics.english import english
from normdsl.semantics.latex import latex
from support.linting import found, linted

ADDED = [
    Function("artanh", "the inverse hyperbolic tangent of {x}", math.atanh),
    Function("hypot", "the hypotenuse of {x} and {y}", math.hypot, "hypot", ("x", "y")),
    Function(
        "larger",
        "the larger of {x} and {y}",
        max,
        "fmax",
        ("x", "y"),
        smt="(ite (< {x} {y}) {y} {x})",
        total=True,
        keeps_type=True,
    ),
]


@pytest.fixture
def added(monkeypatch):
    for function in ADDED:
        monkeypatch.setitem(FUNCTIONS, function.name, function)


def compiled(formula, before=""):
    return normdsl.parse(
        f"action Ship  state x: number  state y: number\n{before}\nnorm N {{ forall c, t ({formula}) }}"
    )


def truths(formula, x, y=None):
    """A formula's truth by `check`, by the monitor and by a row filter, as a set."""
    meanings = {"satisfied": True, "violated": False, "undecided": None}
    rows = pl.DataFrame({"case": ["p", "q"], "time": 1, "activity": "Ship", "x": [x, 1.5], "y": [y, 1.5]})
    norms = compiled(formula)
    checked = normdsl.check(norms, normdsl.read_log(rows)).verdicts["verdict"][0]
    (monitored,) = normdsl.Monitor(norms).step("p", 1, states={"x": x, "y": y})

    def is_kept(test):
        filtered = compiled("true", f'log {{ where (case = "q" or ({test.replace("c.", "")})) }}')
        return "p" in normdsl.read_log(rows, norms=filtered).histories(filtered).agents

    filtered = True if is_kept(formula) else False if is_kept(f"not ({formula})") else None
    return {meanings[checked], meanings[monitored.verdict], filtered}


@pytest.mark.parametrize(
    ("formula", "x", "y", "truth"),
    [
        ("artanh(c.x) > 0.54", 0.5, None, True),
        ("artanh(c.x) > 0.55", 0.5, None, False),
        ("artanh(c.x) > 0", 1.0, None, None),
        ("hypot(c.x, c.y) = 5", 3.0, 4.0, True),
        ("hypot(c.x, 4) = 6", 3.0, None, False),
        ("hypot(c.x, c.y) > 0", 1.7e308, 1.7e308, None),
        ("larger(c.x, c.y) = 4", 3.0, 4.0, True),
        ("larger(c.x, c.y) = 3", 3.0, None, None),
        ("larger(1, 2) = 2", 3.0, None, True),
        ("log(exp(c.x)) = 2 and sqrt(c.y) = 3", 2.0, 9.0, True),
        ("sin(c.x) ^ 2 + cos(c.x) ^ 2 = 1 and tanh(c.x) < 1", 2.0, None, True),
        ("log(c.x) < 1", 0.0, None, None),
        ("sqrt(c.x) < 1", -1.0, None, None),
        ("exp(c.x) > 1", 1000.0, None, None),
        ("known(sqrt(c.x))", -1.0, None, False),
    ],
)
def test_a_function_means_the_same_in_every_evaluator(added, formula, x, y, truth):
    assert truths(formula, x, y) == {truth}


def test_a_new_function_is_typed(added):
    assert compiled("let u = t (once larger(u - t, 1h) > 2h)")["N"].clock == "timestamps"
    with pytest.raises(InputError, match="`hypot` takes 2 arguments, not 1"):
        compiled("hypot(c.x) > 1")
    with pytest.raises(InputError, match="a duration and a plain number do not mix"):
        compiled("hypot(1h, 2h) > 1")


def test_a_new_function_works_in_scenarios(added, tmp_path):
    def tree(text):
        return parse_value(Source("<value>", text))

    assert ValueReader(tmp_path).value(tree("hypot(3, 4) + artanh(0.5)")) == 5 + math.atanh(0.5)
    check_form(tree("hypot(mean(check.rate), 1)"))
    values = evaluate(Formula.of("hypot(x, 4) + artanh(t)"), "key", [np.array([0.0, 3.0])], t=0.5)
    assert values.tolist() == [4 + math.atanh(0.5), 5 + math.atanh(0.5)]


def test_a_new_function_is_printed(added):
    norms = compiled("hypot(c.x, c.y + 1) > artanh(c.x)")
    norm, vocabulary = norms["N"], norms.vocabulary
    assert show(norm.requirement, vocabulary, None, "c") == "artanh(c.x) < hypot(c.x, c.y + 1)"
    words = english(norm, vocabulary)
    assert "the inverse hyperbolic tangent of x" in words and "the hypotenuse of x and (y plus 1)" in words
    assert r"\text{hypot}(" in latex(norm, vocabulary)
    lexer = runpy.run_path(highlight.__file__)["NormLexer"]()
    assert next(lexer.get_tokens("hypot(3, 4)")) == (Token.Name.Builtin, "hypot")


def test_an_editor_knows_a_new_function(added, tmp_path):
    text = "state x: number\ndef log(v) = v\nnorm N { forall c (hypot(c.x, 1) > log(2)) }"
    document = Document(TextDocument((tmp_path / "a.norm").as_uri(), text), PositionCodec())
    words = {word[0]: word for word in TOKEN.finditer(text)}
    assert hover_text(document, words["hypot"]) == "`hypot(x, y)`: the hypotenuse of x and y."
    assert "def log(v)" in hover_text(document, words["log"])
    labels = [choice.text for choice in completions(document, words["hypot"].start())[1]]
    assert [labels.count(name) for name in ("hypot", "artanh", "log")] == [1, 1, 1]


def test_lint_assumes_nothing_about_a_function_that_it_cannot_encode(added):
    # Each would be a finding if the function were taken for its first argument, or always had a value.
    assert found("hypot(a.n, a.m) > a.n -> X") == ["unproved A"]
    assert found("a.n = 4 -> sqrt(a.n) = 4") == ["unproved A"]
    assert found("X -> known(artanh(a.n)) or not known(a.n)") == ["unproved A"]
    assert "uses `hypot`" in next(iter(linted("hypot(a.n, a.m) > 1 -> X"))).message
    assert "implied B A" in found("X -> Y", "X and sqrt(a.n) > 2 -> Y")


def test_lint_reasons_about_a_function_that_has_an_smt_term(added):
    assert found("X -> larger(a.n, 2) >= 2") == ["always-holds A"]
    assert found("X -> larger(a.n, 2) > 2") == []
    with pytest.raises(ValueError, match="a value everywhere"):
        Function("inverse", "one over {x}", lambda x: 1 / x, smt="(/ 1.0 {x})")


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if name != "abs"] + ["hypot"])
def test_a_declaration_hides_a_function(added, name):
    def requirement(formula, before):
        return compiled(formula, before)["N"].requirement

    assert requirement(f"{name}(c.x) > 1", f"def {name}(v) = v + 1") is requirement("c.x + 1 > 1", "")
    assert requirement(f"c.x > {name}", f"def {name} = 3") is requirement("c.x > 3", "")
    assert requirement(f"{name}(c)", f"action {name}") is core.Action(name)
    assert requirement(f"c.{name}", f"state {name}: bool") is core.State(name, core.Type.BOOL, False, False)


def test_log_is_a_keyword_and_a_function():
    norms = compiled("big(c)", 'def big(a) =\nlog(a.x) > 1\nlog { where (log(x) > 1) agent = "case" }')
    assert core.Apply in norms["N"].kinds and len(norms.log_blocks) == 1


@pytest.mark.parametrize("name", [*OPERATORS, *FUNCTIONS])
def test_single_values_and_arrays_agree(name):
    entry = OPERATORS.get(name) or FUNCTIONS[name]
    count = 2 if name in OPERATORS else len(entry.parameters)
    cases = list(itertools.product([-1e308, -7.0, -0.5, 0.0, 1.0, 2.5, 3.0, 1e308], repeat=count))
    unread = (core.Now(False),) * count
    node = core.Arithmetic(name, *unread) if name in OPERATORS else core.Apply(name, unread)
    expected = np.array([finite(entry.scalar, *case) for case in cases], dtype=float)
    np.testing.assert_allclose(arrays.calculate(node, list(np.array(cases).T)), expected, rtol=1e-12)
    assert name in OPERATORS or not (entry.total and np.isnan(expected).any())


LEVELS = {symbol: operator.precedence for symbol, operator in OPERATORS.items() if symbol != "div"}
LEVELS |= {"or": Precedence.OR, "and": Precedence.AND, "since": Precedence.SINCE, "<": Precedence.COMPARISON}


def outermost(formula):
    (definition,) = parse_norms(Source("<formula>", f"def f = {formula}")).declarations
    return definition.body


def test_the_precedence_is_the_grammars():
    for first, second in itertools.product(LEVELS, repeat=2):
        if LEVELS[first] != LEVELS[second]:
            groups_right = LEVELS[first] < LEVELS[second]
        elif first in OPERATORS:
            groups_right = OPERATORS[first].groups_right
        else:
            continue
        assert isinstance(outermost(f"a {first} b {second} c").operands[0], ast.Name) is groups_right
    for symbol, level in LEVELS.items():
        assert (outermost(f"not a {symbol} b").operator == "not") is (level > Precedence.PREFIX)


@pytest.mark.parametrize(
    "use", ["log { where (log(x) > 1) }", "scenario { expect log(mean(check.steps)) > 1 }"]
)
def test_only_a_norm_may_call_a_function_that_the_file_hides(use):
    with pytest.raises(normdsl.InputError, match="only a norm can use a declaration"):
        normdsl.parse(f"def log(v) = v / 10\n{use}", scenario=True)
