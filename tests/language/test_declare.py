import re

import pytest

import normdsl
from support.checking import frame
from support.command import normdsl_command


def violating(tmp_path, constraint, *traces):
    """Whether each trace violates. An event is an activity, then optionally its x, and they are a minute apart."""
    (tmp_path / "m.decl").write_text(constraint)
    rows = [
        f"{case},2024-01-01 10:{minute:02d},{event[0]},{event[1:]}"
        for case, trace in enumerate(traces)
        for minute, event in enumerate(trace.split())
    ]
    log = normdsl.read_log(frame("\n".join(["case,time,activity,x", *rows])), as_of="2025-01-01")
    result = normdsl.check(normdsl.load(tmp_path / "m.decl"), log)
    assert result.summary["undecided"].to_list() == [0]
    violators = result.verdicts.filter(verdict="violated")["agent"]
    return [str(case) in violators for case in range(len(traces))]


@pytest.mark.parametrize(
    ("constraint", "kept", "broken"),
    [
        ("Init[A] | |", "A B", "B A"),
        ("End[A]", "B A", "A B"),
        ("Init[A] | |1,2,h", "A B", "B A"),
        ("End[A] |A.x > 1 |0,1,s", "B B A2", "B B A1"),
        ("Response[A, B] | | |.5,1.,m", "A B", "A C B"),
        ("Response[A, B] | | |-1, 6e1, S", "A B", "A C B"),
        ("Response[A, B] | |T.x = 2*A.x |", "A2 B4", "A2 B2"),
        ("Response[A, B] | |(T.x - A.x) % 2 = 0 |", "A3 B1", "A3 B2"),
        ("Existence2[A] | |", "A B A", "A B"),
        ("Existence[A] | |0,1,m", "B A", "B B A"),
        ("Absence[A] |A.x > 1 |", "A1 A", "A2"),
        ("Absence2[A] | |", "A B", "A A"),
        ("Exactly2[A] | |", "A A", "A A A"),
        ("Participation[A]", "B A", "B"),
        ("AtMostOne[A]", "A", "A A"),
        ("Choice[A, B] | | |", "B", "C"),
        ("Exclusive Choice[A, B] | |", "B C", "A B"),
        ("Responded Existence[A, B] | | |", "B A", "A C"),
        ("Co-Existence[A, B] | | |", "C", "B"),
        ("Response[A, B] | | |1,2,m", "A C B", "A C C B"),
        ("Alternate Response[A, B] | | |", "A B A B", "A A B"),
        ("Alternate Response[A, B] | | |0,60,s", "A B", "A C B"),
        ("Alternate Response[A, B] | | |2,3,m", "A B B", "A B C C B"),
        ("Chain Response[A, B] | | |", "A B", "A C B"),
        ("Precedence[A, B] |A.x > 1 | |", "B1 A B2", "B2 A"),
        ("Alternate Precedence[A, B] | | |", "A B A B", "A B B"),
        ("Chain Precedence[A, B] | | |", "A B", "A C B"),
        ("Succession[A, B] | | |", "A A B B", "B A B"),
        ("Alternate Succession[A, B] | | |", "A C B", "A B B"),
        ("Chain Succession[A, B] | | |", "A B C", "A B C B"),
        ("Not Responded Existence[A, B] | | |", "A C", "B A"),
        ("not coexistence[A, B]", "B", "B A"),
        ("Not Response[A, B] | | |", "B A", "A C B"),
        ("Not Precedence[A, B] | | |", "B A", "A C B"),
        ("Not Succession[A, B] | | |", "B A", "A C B"),
        ("Not Chain Response[A, B] | | |", "A C B", "A B"),
        ("Not Chain Precedence[A, B] | | |", "A C B", "A B"),
        ("Response[A, B] | |same x |", "A1 B2 B1", "A1 B2 B"),
        ("Response[A, B] | |different x |", "A1 B2", "A1 B1 B"),
        ("Response[A, B] | |T.x > A.x + 1 |", "A1 B3", "A1 B2"),
        ("Precedence[A, B] | |T.x <= A.x |", "A1 B1", "A1 B"),
        ("Response[A, B] |A.x in (hi, lo) AND NOT A.x is lo | |", "Alo Ano A", "Ahi"),
        ("Response[A, B] |A.x is not lo | |", "Alo A", "Ahi"),
        ("Response[A, B] |(A.x is true) or false | |", "Afalse", "ATrue"),
        ("Response[A, {B, C}] | | |", "A B A C", "A B A D"),
        ("Precedence[{A, B}, {C, D}] | | |", "B D", "D A"),
        ("Existence2[{A, B}] | |", "A B", "A C"),
        ("Response[c, t] | | |0,1,m # a comment", "c t", "c a t"),
        ("bind A: x\nx: 1, 2, 3  # grades\nResponse[A, B] |A.x > 1 |B.x >= 2 |", "A1 A2 B2", "A2 B1"),
        ("x: 1, 2\nResponse[A, B] |A.x is 1 | |", "Anone", "A1"),
        ("x: integer between 0 and 9\nResponse[A, B] | |same x |", "A1 B1.0", "A1 B2"),
    ],
)
def test_each_template_tells_two_traces_apart(tmp_path, constraint, kept, broken):
    assert violating(tmp_path, constraint, kept, broken) == [False, True]


@pytest.mark.parametrize(
    ("condition", "met", "unmet"),
    [
        *((f"A.x = {half}", "0.5", "5") for half in (".5", "+.5", "5E-1", ".05e1", "1/2", "2**-1", "1 -.5")),
        *((f"A.x == {ten}", "10", "1") for ten in ("10.", "1.e1", "1_0", "0xA", "--10", "2*(2+3)", "2+2*4")),
        ("A.x is .5", "0.50", "5"),
        ("A.x in (-.5, 1)", "-0.5", "0.5"),
        ("A.x % 3 = 2", "-1", "-2"),
        ("A.x %2 = .5", "2.5", "2"),
        ("A.x // 2 = -2", "-3", "-2"),
        ("3 * A.x // 2 * 2 = 4", "1.5", "2"),
        ("-A.x ** 2 = -9", "3", "2"),
        ("((A.x + 1) * 2 > 5)", "2", "1"),
        ("A.x % 2", "3", "4"),
        ("(A.x)", "true", "false"),
        ("A.x and A.x < 3", "2", "0"),
        *((f"A.x = {word}", word, "1") for word in ("50%", "+ve", "5mg", "2-year", "2024-01-31", "A+")),
        ("A.x is 1e3", "1e3", "1000"),
    ],
)
def test_numbers_and_operators_are_read_as_python_reads_them(tmp_path, condition, met, unmet):
    constraint = f"Existence[A] |{condition} |"
    assert violating(tmp_path, constraint, f"A{met}", f"A{unmet}", "A") == [False, True, True]


@pytest.mark.parametrize(
    ("model", "names"),
    [
        (
            "activity a\nactivity A\nExistence[a]",
            "activities `A` and `a` (line 1) differ only in letter case",
        ),
        ("activity a\nExistence[A]", "`A` and `a` (line 1)"),
        ("Init[b]\nResponse[a, {b, A}]", "`A` and `a` (line 2)"),
        ("Init[m2]\nEnd[m²]", "differ only in the form of a character"),
        ("Init[A] |A.x is ms |\nEnd[A] |A.x in (MS, other) |", "values `MS` and `ms` (line 1)"),
        ("x: ms, MS\nResponse[A, B] | |same x |", "values `MS` and `ms` (line 1)"),
    ],
)
def test_names_that_would_be_merged_are_refused(tmp_path, model, names):
    (tmp_path / "m.decl").write_text(model, encoding="utf-8")
    with pytest.raises(normdsl.InputError, match=re.escape(names)):
        normdsl.load(tmp_path / "m.decl")


def test_inner_spaces_and_the_case_of_columns_keep_names_apart(tmp_path):
    model = """activity Pay in\nactivity Pay  in\nactivity Payin\nunread: a, A
        Existence[Pay\u00a0in] |A.cost = 1 and A.Cost = 2 |\nAbsence[Pay  in]\nAbsence[Payin]"""
    (tmp_path / "m.decl").write_text(model, encoding="utf-8")
    log = normdsl.read_log(frame("case,time,activity,cost,Cost\n1,2024-01-01,Pay in,1,2"))
    assert normdsl.check(normdsl.load(tmp_path / "m.decl"), log).summary["satisfied"].to_list() == [1, 1, 1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("Respnse[A, B] | | |", "did you mean `Response`?"),
        ("Response[A] | | |", "takes two activities"),
        ("Response[A, B] |A.x >> 1 | |", "cannot read this condition"),
        ("Response[A, B] |T.x > 1 | |", "only a correlation condition"),
        ("Response[A, B] | | |1,2,years", "cannot read this time condition"),
        ("Response[A, B] | | |0,60*60,s", "cannot read this time condition"),
        ("Init[A] | |2,1,h", "no time meets"),
        ("Response[A, B] | | |0,1e999,d", "longer than 285 years"),
        ("Init[A] |A.x ^ 2 = 4 |", "cannot read this condition"),
        ("Init[A] |A.x > 50% |", "cannot tell what this compares"),
        ("Init[A] |A.x // 2 // 2 // 2 // 2 // 2 // 2 > 0 |", "at most 5 times"),
        pytest.param(f"Init[A] |A.x > {'(' * 2000}1{')' * 2000} |", "nested too deeply", id="brackets"),
        ("Response[A, B] |A.cost > 1 | |", "cost"),
        ("Response(A, B): always", "cannot read this line"),
        ("Response[A, {B, C] | | |", "takes two activities"),
        ("Absence[Antibiotcs]\nactivity Antibiotics", "did you mean `Antibiotics`?"),
        ("Response(A, B)", "cannot read this line"),
    ],
)
def test_a_bad_constraint_is_an_error_at_its_line(tmp_path, line, message):
    (tmp_path / "m.decl").write_text(f"Init[A] | |\n{line}\n")
    (tmp_path / "log.csv").write_text("case,time,activity,x\n1,2024-01-01,A,1\n")
    finished = normdsl_command("check", tmp_path / "m.decl", tmp_path / "log.csv")
    assert (finished.status, finished.out) == (2, "")
    assert message in finished.err
    assert "m.decl:2" in finished.err


def test_an_attribute_named_time_is_not_the_time_of_the_activation(tmp_path):
    (tmp_path / "m.decl").write_text("Alternate Response[A, B] | |T.time > A.time |1,2,m")
    rows = "case,at,activity,time\n1,2024-01-01 10:00,A,1\n1,2024-01-01 10:01,B,2"
    log = normdsl.read_log(frame(rows), time="at")
    assert normdsl.check(normdsl.load(tmp_path / "m.decl"), log).summary["satisfied"].to_list() == [1]


def test_a_converted_model_is_the_same_norms(tmp_path):
    model = 'activity Pay, "now"\nResponse[Pay, "now", next] |A.org:group is Ward 2 |same org:group |0,2,h\n'
    (tmp_path / "m.decl").write_text("activity next\n" + model)
    converted = normdsl.parse(normdsl_command("convert", tmp_path / "m.decl").out)
    assert list(converted.vocabulary.actions) == ["next", 'Pay, "now"']
    assert [norm.formulas for norm in converted] == [
        norm.formulas for norm in normdsl.load(tmp_path / "m.decl")
    ]


@pytest.mark.parametrize(
    ("constraint", "trace"), [("Existence[a]", "a A"), ("Response[A, B] | |same x |", "Ams BMS")]
)
def test_a_log_with_two_spellings_of_what_a_model_reads_is_refused(tmp_path, constraint, trace):
    with pytest.raises(normdsl.InputError, match="differs only in letter case"):
        violating(tmp_path, constraint, trace)
    assert violating(tmp_path, "Existence[C]", f"{trace} c") == [False]
