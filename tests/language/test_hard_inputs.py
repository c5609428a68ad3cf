"""Texts that once took quadratic time, or never ended."""

import os

import pytest

from normdsl import diagnostics
from normdsl.diagnostics import MAX_ERRORS, InputError, Source, Span
from normdsl.language.declare.convert import Conversion
from normdsl.language.loader import parse


def many(line, count=200, between="\n"):
    return between.join(line.replace("@", str(n)).replace("$", str(n + 1)) for n in range(count)) + "\n"


NORM = "action P\nnorm n { forall a (P(a)) }\n"
MISTAKES = {
    "norms": many("norm n@ { forall a (Q@(a)) }"),
    "one norm": "norm n { forall a (" + many("Q@(a)", between=" and ") + ") }",
    "definitions": many("def f@(a) = Q@(a)"),
    "one definition": "def f(a) = " + many("a.x@", between=" and "),
    "sorts": many("action A@(S@)"),
    "members": "space s = {" + many("n@,") + "}",
    "imports": many('import "gone@.norm"'),
    "examples": NORM + many("example { at 0 expect other@ satisfied }"),
    "one example": NORM + "example {" + many("at @: Q@") + "expect n none }",
}


@pytest.mark.parametrize("kind", MISTAKES)
def test_the_search_for_errors_stops_when_there_are_enough(kind, monkeypatch):
    searches = []
    monkeypatch.setattr(diagnostics, "closest", lambda name, known: searches.append(name))
    with pytest.raises(InputError) as refusal:
        parse(MISTAKES[kind])
    assert len(refusal.value.diagnostics) == len(searches) == MAX_ERRORS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (many("role R@ = {R$}"), "nested more than 100 deep"),
        (many("space s@ = {s$}") + "space s200 = {}", "nested more than 100 deep"),
        ("space s for " + many("v@ in 1..1000", between=",") + "{ forall a (true) }", "norms or more"),
    ],
    ids=["roles", "spaces", "ranges"],
)
def test_long_chains_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse(text)


def test_the_limit_on_parts_holds_for_norms_outside_spaces(monkeypatch):
    monkeypatch.setattr("normdsl.language.lowering.norms.MAX_SPACE_PARTS", 50)
    with pytest.raises(InputError, match="more than 50 parts"):
        parse(many("norm n@ { forall a (true) }"))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_an_import_does_not_wait_on_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe.norm")
    with pytest.raises(InputError, match="not an ordinary file"):
        parse('import "pipe.norm"', str(tmp_path / "main.norm"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a" + " " * 100_000 + "b", "cannot read this line"),
        ("a: " * 100_000 + "|", "cannot read this line"),
        ("Response[" + "a," * 100_000 + "]", "more than 1,000 activities"),
    ],
    ids=["spaces", "colons", "commas"],
)
def test_long_lines_of_a_declare_model(line, message):
    with pytest.raises(InputError, match=message):
        Conversion(Source("model.decl", line))


def test_lines_are_found_at_their_ends():
    source = Source("text", "ab\n\ncd")
    assert [Span(source, offset, offset).line for offset in range(7)] == [1, 1, 1, 2, 3, 3, 3]
    assert [Span(source, offset, offset).underlined()[0] for offset in (2, 3, 6)] == [
        " 1 | ab",
        " 2 | ",
        " 3 | cd",
    ]
