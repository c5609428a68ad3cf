import pickle

import pytest
from lark import Lark

import normdsl
from normdsl.language import core
from normdsl.language.printer import show
from normdsl.language.syntax.parser import grammar
from support.checking import VOCABULARY


def compiled(formula, declarations=""):
    norm = normdsl.parse(f"{VOCABULARY}{declarations}\nnorm n {{ forall a, t ({formula}) }}")["n"]
    return norm.condition, norm.requirement


def test_the_grammars_have_no_conflicts():
    parser = Lark(grammar(scenario=True), parser="lalr", start=["scenario_file", "value"], strict=True)
    assert parser.parse("scenario { seed = 1 }", start="scenario_file").children


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("a.ok or first and last", "a.ok or (first and last)"),
        ("a.ok -> first -> last", "a.ok -> (first -> last)"),
        ("a.ok -> first <-> last", "(a.ok -> first) <-> last"),
        ("not a.ok since first and last", "((not a.ok) since first) and last"),
        ("once a.x > 1 + 2 * t", "once (a.x > (1 + (2 * t)))"),
        ("-a.x^2 = 1", "-(a.x^2) = 1"),
        (
            "¬a.ok ∧ a.x ≤ 1 ∨ a.x ≠ 2 ⇒ ∃ s: Step (Does(a, s) ⇔ a.x ≥ 3)",
            "not a.ok and a.x <= 1 or a.x != 2 -> exists s: Step (Does(a, s) <-> a.x >= 3)",
        ),
        ("Does(a, {A, B}, t)", "Does(a, A) and Does(a, B)"),
        ("forall s: {A, B} (Does(a, s))", 'Does(a, " a ") and Does(a, “b”)'),
        ("a.x not in {1, 2}", "not (a.x = 1 or a.x = 2)"),
        ("once a.ok", "once[0, *] a.ok"),
        ("once[0, 1.5h] a.ok", "once[0, 3 * 30min] a.ok"),
    ],
)
def test_two_spellings_are_one_formula(written, meant):
    assert compiled(written) == compiled(meant)


def test_table_3_of_the_paper_can_be_pasted_in():
    norms = normdsl.parse(
        """import std.vertigo
        norm P1 { ∀a(Role(a,Doctor)⟹Uses(a,{Romberg,Hallpike,StepTest})) }
        norm P2 { ∀a,t(t mod 31=0∧Role(a,Chief∨Assistant)⟹Attends(a,TeachingActivity,t)) }"""
    )
    assert [norm.formulas for norm in norms] == [norms["N1"].formulas, norms["N2"].formulas]


def test_the_condition_is_found_through_definitions():
    assert compiled("rule(a.ok, last)", "def rule(p, q) = p -> q") == compiled("a.ok -> last")
    assert compiled("first and (a.ok -> last)")[0] is core.TRUE


def test_an_argument_is_not_captured():
    definition = "def seen(a, w) = let v = a.x (earlier (v < w))"
    assert compiled("let v = t (seen(a, v))", definition) == compiled(
        "let v = t (let v_ = a.x (earlier (v_ < v)))"
    )


def test_a_generated_space_has_a_norm_for_each_combination():
    space = "space s for r in Doctor, x in {A, B}, m in 2..3 { forall a, t (t mod m = 0 and Role(a, r) -> Does(a, x)) }"
    norms = normdsl.parse(VOCABULARY + space)
    assert len(norms) == 8
    assert norms["s_Chief_B_3"].formulas[:2] == compiled("t mod 3 = 0 and Role(a, Chief) -> Does(a, B)")


def test_imported_norms_count_only_when_a_space_lists_them():
    assert len(normdsl.parse("import std.vertigo")) == 0
    norms = normdsl.parse("import std.vertigo\nspace mine = {core, C05}\nnorm own { forall a (true) }")
    assert [norm.name for norm in norms] == ["own", "N1", "N2", "C05"]
    assert len(norms.select("controls")) == 30


def test_imports_are_relative_to_their_file_and_read_once(tmp_path):
    (tmp_path / "ward").mkdir()
    (tmp_path / "ward/words.norm").write_text("action Signs\nnorm base { forall a (Signs(a)) }")
    (tmp_path / "ward/more.norm").write_text('import "words.norm"')
    (tmp_path / "top.norm").write_text(
        'import "ward/more.norm"\nimport "ward\\words.norm"\nspace all = {base}'
    )
    assert [norm.name for norm in normdsl.load(tmp_path / "top.norm")] == ["base"]


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    text = VOCABULARY + "# a comment\nnorm n {\n\tforall a, t (a.ok\u00a0-> last)\n}\n"
    (tmp_path / "n.norm").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert normdsl.load(tmp_path / "n.norm")["n"].formulas[:2] == compiled("a.ok -> last")


def test_vertigo_is_the_papers_space():
    norms = normdsl.load("std.vertigo")
    assert [norm.name for norm in norms] == ["N1", "N2", *(f"C{number:02d}" for number in range(1, 31))]
    assert [(norm.reward, norm.penalty) for norm in norms.spaces["core"]] == [(1, 3), (1, 1)]
    assert pickle.loads(pickle.dumps(norms))["C29"].formulas == norms["C29"].formulas


@pytest.mark.parametrize(
    "formula",
    [
        "Does(a, {A, B}) or Role(a, Doctor) and not (first or last)",
        "(a.ok or first) until[1, 3] historically a.x - (1 - a.x) * 2 <= 0.5",
        'let u = a.unit (not earlier (a.unit = u and a.unit like {"a*", "b?"}))',
        "latest(a.ok) and count[0, 90min] (a.ok) > mean(a.x where first) / prior(a.x)",
        "let s = t (later[0, 2 workdays] (hour(t) = weekday(s) and t - s > 1h))",
        "count s: Step (Does(a, s)) >= 2 and exists b: Chief (b.x = a.x and next Does(b, A))",
    ],
)
def test_a_shown_formula_compiles_to_itself(formula):
    norms = normdsl.parse(f"{VOCABULARY}norm n {{ forall a, t ({formula}) }}")
    norm = norms["n"]
    assert compiled(show(norm.requirement, norms.vocabulary, norm.clock))[1] is norm.requirement


def test_a_keyword_may_be_a_key_or_a_value_in_a_block():
    text = 'log { time = "t" action = last role = 1 source = 2h table state { count = a.b from = [next] } }'
    [block] = normdsl.parse(text).log_blocks
    assert [entry.span.text.split()[0] for entry in block.entries] == [
        "time",
        "action",
        "role",
        "source",
        "table",
    ]


def test_a_time_operator_follows_an_agent_whose_mention_simplifies_away():
    _, requirement = compiled("later (let v = a.ok (exists b: Chief (b.ok)))")
    assert isinstance(requirement, core.Reach)
    assert isinstance(compiled("later exists b: Chief (b.ok)")[1], core.LogWide)


def test_an_allowance_may_name_another_norm():
    norms = normdsl.parse(
        "norm A { forall a (true) allow conflict with B, implied, conflict with with }"
        "norm B { forall a (true) }  norm with { forall a (true) }"
    )
    assert norms["A"].allow == {"implied"}
    assert norms["A"].allow_with == {("conflict", "B"), ("conflict", "with")}


@pytest.mark.parametrize(("other", "message"), [("signd", "did you mean `signed`"), ("all", "is a space")])
def test_an_allowance_needs_its_other_norm(other, message):
    with pytest.raises(normdsl.InputError, match=message):
        normdsl.parse(
            f"norm A {{ forall a (true) allow conflict with {other} }}"
            "norm signed { forall a (true) }  space all = {signed}"
        )


def test_with_is_still_a_name():
    norms = normdsl.parse(
        "sort S = {with} action Does(S) state with: bool def f(with) = with.with "
        "norm N { forall with (Does(with, X) or f(with)) allow with }".replace("X", '"with"')
    )
    assert norms["N"].allow == {"with"}


@pytest.mark.parametrize("unit", ["day", "workday"])
@pytest.mark.parametrize(
    ("window", "low", "high"),
    [
        ("[30 Us, 90 Us]", 30, 90),
        ("[1 Us, *]", 1, None),
        ("[1 U, 2 Us]", 1, 2),
        ("[1 U, 2]", 1, 2),
        ("[0h, 2 Us]", 0, 2),
    ],
)
def test_a_unit_of_days_may_follow_either_bound(unit, window, low, high):
    _, requirement = compiled(f"later{window.replace('U', unit)} true")
    assert requirement.window == core.Window(True, low, high, True, core.Days(unit == "workday"))


@pytest.mark.parametrize(
    ("window", "message"),
    [
        ("[1 day, 2 workdays]", "mixes calendar days and working days"),
        ("[12h, 2 days]", "mixes a duration with a count of days"),
        ("[1 days, 3d]", "mixes a duration with a count of days"),
        ("[1 hour, 2 hours]", "`hour` is not a unit"),
    ],
)
def test_a_window_has_one_unit(window, message):
    with pytest.raises(normdsl.InputError, match=message):
        compiled(f"later{window} true")


def test_a_constant_does_not_depend_on_what_was_parsed_before():
    held = compiled("later[0, 7.0 * 1h] true"), core.Const(11.0 * core.HOUR, core.Type.DURATION)
    assert compiled("later[0, 7h] true") == held[0]
    assert compiled("later[2h, 11h] true")


@pytest.mark.parametrize(
    ("given", "kind", "held"),
    [(7654321.0, "whole", "7654321"), (7654321, "number", "7654321.0"), (-0.0, "number", "0.0")],
)
def test_a_constant_has_one_form_for_its_type(given, kind, held):
    assert repr(core.Const(given, core.Type(kind)).value) == held
