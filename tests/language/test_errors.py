import pytest

import normdsl
from normdsl import InputError
from support.checking import VOCABULARY


def problems(text):
    with pytest.raises(InputError) as caught:
        normdsl.parse(VOCABULARY + text)
    return caught.value.diagnostics


def norm(formula):
    return f"norm n {{ forall a, t ({formula}) }}"


@pytest.mark.parametrize(
    ("text", "message", "underlined", "advice"),
    [
        (norm("a.x == 1"), "unexpected `=`", "=", "a single `=`"),
        (norm("a.ok && a.ok"), "unexpected `&`", "&", "write `and`"),
        (norm("a.ok AND a.ok"), "unexpected `AND`", "AND", "lower case"),
        (norm("a.x > 2,5"), "unexpected `,`", ",", "with a point"),
        (norm("1 < a.x < 3"), "unexpected `<`", "<", "do not chain"),
        (norm("once[3] a.ok"), "unexpected `]`", "]", "two bounds"),
        (norm("Does(a, Step test)"), "unexpected `test`", "test", '"Step test"'),
        (norm("a.ok order"), "unexpected `order`", "order", "still open"),
        ("norm n { forall a (a.ok }", "unexpected `}`; expected `)`", "}", "still open"),
        ("norm n { a.ok }", "unexpected `a`", "a", "forall a"),
        ("nrom n { forall a (a.ok) }", "expected a declaration", "nrom", "`norm`"),
        ('scenario "s" { }', "unexpected `scenario`", "scenario", ".scenario"),
        (norm("Dose(a, A)"), "no action, definition or function", "Dose", "`Does`"),
        (norm("Does(a, D)"), "not something that `Does` takes", "D", "`A`, `B`, `C`"),
        (norm("Does(a, Step)"), "not something that `Does` takes", "Step", "exists x: Step"),
        (norm("Does(a, A, B)"), "only the norm's time variable", "B", "X or Y"),
        (norm("Does(b, A)"), "`b` is not an agent", "b", "`a`"),
        (norm("Role(a, Cheif)"), "no role `Cheif`", "Cheif", "`Chief`"),
        (norm("a.unti = 1"), "no state `unti`", "unti", "`unit`"),
        (norm("x > 1"), "unknown name `x`", "x", "`a.x`"),
        (norm("a.x"), "expected something true or false", "a.x", "compare it"),
        (norm("a.unit > 1"), "cannot compare a text with a number", "a.unit > 1", None),
        (norm('a.unit < "b"'), "does not apply to a text", 'a.unit < "b"', "`=`"),
        (norm("sum(a.ok) > 1"), "expected a number", "a.ok", "`count (F)`"),
        (norm("once[0, -1] a.ok"), "cannot be negative", "-1", "look back"),
        (norm("once[0, 1.5] a.ok"), "fixed whole number", "1.5", None),
        (norm("once[0, a.x] a.ok"), "fixed whole number", "a.x", None),
        (norm("once[0, 2 hours] a.ok"), "not a unit", "hours", "`1h`"),
        (norm("once[1, 2h] a.ok"), "needs timestamps", "2h", "one kind of time"),
        (norm("t mod 2 = 0 and hour(t) > 1"), "needs timestamps", "hour(t)", "one kind of time"),
        (norm("a.x > 1h"), "do not mix", "a.x > 1h", "a unit"),
        (norm("exists b: Chief (once (b.ok and a.ok))"), "two are named", "once (b.ok and a.ok)", "let"),
        ("def f(a) = a.ok\n" + norm("f(a, t)"), "takes 1 argument, not 2", "f(a, t)", "`f(a)`"),
        ("def f(a) = g(a)\ndef g(a) = f(a)\n" + norm("f(a)"), "in terms of itself", "f(a)", "f -> g -> f"),
        ("def unused(a) = a.y", "no state `y`", "y", "declare it"),
        ("def f(a) = t > 1\n" + norm("f(a)"), "unknown name `t`", "t", "as a parameter"),
        ("action Orders(Step)", "already belongs to the action `Does`", "Orders", "rename"),
        ("state x: text", "declared twice", "x", "the first is at"),
        ("state y: numbr", "no type `numbr`", "numbr", "`number`"),
        ("role Chief = {Doctor}", "below itself", "Doctor", None),
        ("space s = {m}", "no norm or space `m`", "m", None),
        ("space s = {s}", "contains itself", "s", None),
        (norm("true") + norm("false"), "declared twice", "n", "the first is at"),
        ("norm n { forall a (true) reward 1 reward 2 }", "two `reward` clauses", "reward 2", "keep one"),
        ("norm n { forall a (true) target 120% }", "not a target", "target 120%", "target 90%"),
        ("import std.vertgo", "no bundled norms", "std.vertgo", "`std.vertigo`"),
    ],
)
def test_an_error_has_its_place_and_a_likely_fix(text, message, underlined, advice):
    [problem] = problems(text)
    assert message in problem.message
    assert problem.place.text == underlined
    assert advice is None or advice in problem.help


def test_an_error_shows_the_line_and_a_caret():
    with pytest.raises(InputError) as caught:
        normdsl.parse("import std.vertigo\nnorm n { forall a (Uses(a, Rombreg)) }", "ward.norm")
    assert str(caught.value).splitlines() == [
        "error: `Rombreg` is not something that `Uses` takes",
        "  --> ward.norm:2:28",
        " 2 | norm n { forall a (Uses(a, Rombreg)) }",
        "   |                            ^^^^^^^",
        "  help: did you mean `Romberg`?",
    ]


def test_one_pass_reports_several_syntax_errors():
    text = (
        "norm p { forall a (a.x == 1) }\nnorm q { forall a (a.ok)\nnorm r { forall a (a.ok and) }\nnorm s {"
    )
    assert [problem.place.text for problem in problems(text)] == ["=", "norm", ")", "{"]


def test_one_pass_reports_several_errors_of_meaning_in_file_order():
    text = norm("Does(a, D) and a.y -> Role(a, Nurse)") + "\nstate z: float"
    assert [problem.place.text for problem in problems(text)] == ["D", "y", "Nurse", "float"]


DOUBLING = "def d0(a) = a.ok\n" + "".join(f"def d{i + 1}(a) = d{i}(a) and d{i}(a)\n" for i in range(40))
CHAIN = "def d0(a) = a.ok\n" + "".join(f"def d{i + 1}(a) = once d{i}(a)\n" for i in range(500))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (norm("not " * 5000 + "true"), "nested more than 100 deep"),
        (CHAIN + norm("d500(a)"), "nested more than 100 deep"),
        (DOUBLING + norm("d40(a)"), "more than 100,000 parts"),
        ("space s for i in 1..1000, j in 1..1000 { forall a (true) }", "1,000,000 norms"),
        ("space s for i in 1..999999999999 { forall a (true) }", "a range holds"),
        (norm("a.x > 1e999"), "too large"),
    ],
    ids=["nesting", "definitions", "doubling", "space", "range", "number"],
)
def test_a_limit_is_refused_at_its_place(text, message):
    [problem] = problems(text)
    assert message in problem.message
    assert problem.place.line > 1


def test_an_import_cycle_is_named(tmp_path):
    (tmp_path / "a.norm").write_text('import "b.norm"')
    (tmp_path / "b.norm").write_text('\nimport "a.norm"')
    with pytest.raises(InputError) as caught:
        normdsl.load(tmp_path / "a.norm")
    [problem] = caught.value.diagnostics
    assert (problem.message, problem.place.line) == ("these imports form a cycle", 2)
    assert problem.help.count("a.norm") == 2
