"""`possible` and `never`, closed sorts, and chains of exceptions."""

import json
from collections import Counter
from itertools import pairwise

import pytest

import normdsl
from support.command import normdsl_command
from support.linting import violated_in

VOCABULARY = """
sort Risk = {Low < Medium < High}
sort File from "file"
state risk: Risk
state refuses: bool
action Does({Fall, Call, Inform})
action Open(File)
action Close(File)
"""
FALL, CALL, INFORM = (f"Does(a, {name})" for name in ("Fall", "Call", "Inform"))
ALERT = f"""
norm alert {{
  forall a ({FALL} -> eventually[0, 5] {CALL})
  unless a.refuses then eventually[0, 10] {INFORM}
  unless a.risk >= High then eventually[0, 1] {CALL}
}}
norm told {{ forall a ({CALL} -> next[1, 1] {INFORM}) }}
"""
UNCALLED = f"{FALL} and not eventually[0, 60] {CALL}"


def linted(text, **options):
    return normdsl.lint(normdsl.parse(VOCABULARY + text), allow=["unused"], **options)


def found(text):
    return [" ".join([finding.code, *finding.norms]) for finding in linted(text)]


def claimed(keyword, formula, norms=ALERT, head="a", **options):
    findings = linted(f"{norms} {keyword} C {{ exists {head} ({formula}) }}", **options)
    (finding,) = (one for one in findings if one.claim)
    return finding


def violated(norms, witness):
    return violated_in(normdsl.parse(VOCABULARY + norms), witness)


@pytest.mark.parametrize(("keyword", "code"), [("possible", "claim-proved"), ("never", "claim-refuted")])
@pytest.mark.parametrize("formula", [UNCALLED, f"{FALL} and not a.refuses"])
def test_an_example_meets_every_duty_that_it_sets_off(keyword, code, formula):
    finding = claimed(keyword, formula)
    assert finding.code == code
    assert violated(f"{ALERT} norm ban {{ forall a (not ({formula})) }}", finding.witness) == {"ban"}


@pytest.mark.parametrize(("keyword", "code"), [("possible", "claim-refuted"), ("never", "claim-proved")])
@pytest.mark.parametrize(
    ("formula", "norms"),
    [
        (f"{UNCALLED} and a.risk > Medium", ["alert"]),
        (f"{FALL} and not eventually[0, 10] {INFORM}", ["alert", "told"]),
        (f"{CALL} and last", ["told"]),
        ("a.risk < Low", []),
    ],
)
def test_the_norms_that_rule_a_step_out_are_named(keyword, code, formula, norms):
    finding = claimed(keyword, formula)
    assert (finding.code, finding.norms, finding.witness) == (code, ["C", *norms], None)


def test_a_step_that_is_bound_to_lead_to_a_violation_is_not_possible():
    norms = f"{ALERT} norm quiet {{ forall a (once {FALL} -> not {INFORM}) }}"
    assert claimed("possible", FALL, norms).norms == ["C", "alert", "told", "quiet"]


def test_an_example_keeps_periodic_duties_and_norms_of_other_histories():
    norms = f"""
    norm rounds {{ forall a ({CALL}) every 5 from a.refuses until false }}
    norm cases {{ forall a ({FALL} -> {INFORM}) per "case" }}
    """
    assert violated(norms, claimed("possible", FALL, norms).witness) == set()
    for formula in (f"{FALL} and not {INFORM}", f"a.refuses and not eventually {CALL} and later[9, 9] true"):
        assert claimed("possible", formula, norms).code == "claim-unproved"


def test_an_example_leaves_no_periodic_duty_running():
    duty = f"norm rounds {{{{ forall a ({CALL}) every 5 from {FALL} until {{}} }}}}".format
    assert claimed("possible", f"{FALL} and {CALL}", duty("false")).code == "claim-unproved"
    assert violated(duty(INFORM), claimed("possible", FALL, duty(INFORM)).witness) == set()


def test_an_example_that_rests_on_matching_has_no_needless_action():
    norms = "norm closes { forall a, f: File (Open(a, f) -> Open(a, f) matched[0, 3] Close(a, f)) }"
    witness = claimed("possible", "Open(a, f) and next Open(a, f)", norms, "a, f: File").witness
    assert Counter(row["action"] for row in witness if row["action"]) == {"Open": 2, "Close": 2}
    assert violated(norms, witness) == set()


def test_claims_over_data():
    norms = "norm closes { forall a, f: File (Open(a, f) -> eventually[1, 3] Close(a, f)) }"
    assert (
        claimed("never", "Open(a, f) and not later Close(a, f)", norms, "a, f: File").code == "claim-proved"
    )
    assert claimed("never", "count f: File (Open(a, f)) > 3", norms).code == "claim-unproved"
    assert claimed("possible", "count f: File (Open(a, f)) > 3", norms).code == "claim-unproved"
    witness = claimed("possible", "count f: File (Open(a, f)) > 2", norms).witness
    assert Counter(row["action"] for row in witness) == {"Open": 3, "Close": 3}
    assert violated(norms, witness) == set()


@pytest.mark.parametrize(
    ("formula", "code"),
    [
        ("Open(a, f) and a.path != f", "claim-refuted"),
        ('Open(a, f) and a.path = "plan"', "claim-proved"),
        ("Close(a, f) and let g = a.path (earlier Open(a, g) and not once Open(a, f))", "claim-refuted"),
    ],
)
def test_a_state_agrees_with_an_argument_in_its_column(formula, code):
    state = 'state path: File from "FILE" '
    finding = claimed("possible", formula, state, "a, f: File")
    assert (finding.code, finding.norms) == (code, ["C"])
    if finding.witness:
        ban = f"norm ban {{ forall a, f: File ({formula} -> false) }}"
        assert violated(state + ban, finding.witness) == {"ban"}


@pytest.mark.parametrize(
    ("column", "formula", "code"),
    [
        ("file", "Close(a, f) and not earlier Open(a, f)", "claim-unproved"),
        ("file", f"Close(a, f) and previous {FALL}", "claim-proved"),
        ("risk", "Close(a, f) and a.risk = Low and not earlier a.risk = Low", "claim-unproved"),
        ("risk", "Close(a, f) and a.risk = High", "claim-proved"),
    ],
)
def test_an_example_is_one_history_for_a_norm_with_per(column, formula, code):
    norms = f'norm opened {{ forall a (Close(a, _) -> earlier Open(a, _)) per "{column}" }}'
    finding = claimed("possible", formula, norms, "a, f: File")
    assert finding.code == code
    if finding.witness:
        ban = f"norm ban {{ forall a, f: File ({formula} -> false) }}"
        assert violated(norms + ban, finding.witness) == {"ban"}


@pytest.mark.parametrize(
    "test",
    ["x > 5000000000.5", "x < -5000000000.5", "x > 1e30", "x > 1e20 and x < 2e20", "x > 0.1 and x < 0.3"],
)
def test_an_example_has_numbers_that_check_tells_apart(test):
    declared, formula = 'sort Sum from "sum" as number action Pay(Sum) ', f"Pay(a, x) and {test}"
    witness = claimed("possible", formula, declared, "a, x: Sum").witness
    assert violated(f"{declared} norm ban {{ forall a, x: Sum ({formula} -> false) }}", witness) == {"ban"}


def test_a_claim_that_a_long_chain_of_norms_rules_out():
    names = [f"S{number}" for number in range(31)]
    norms = f"action Steps({{{', '.join(names)}}})" + "".join(
        f"norm N{one} {{ forall a (Steps(a, {one}) -> Steps(a, {other})) }}" for one, other in pairwise(names)
    )
    finding = claimed("never", "Steps(a, S0) and not Steps(a, S28)", norms)
    assert finding.norms == ["C", *(f"N{name}" for name in names[:28])]


def test_an_example_says_that_it_ignores_the_world():
    assert (
        "the world may not allow it"
        in claimed("possible", CALL, "world for a { can Call when false }").message
    )


def test_a_claim_is_unsettled_when_time_runs_out():
    assert claimed("never", f"{UNCALLED} and a.risk = High", timeout=1e-9).code == "unsettled"


def test_claims_in_each_format(tmp_path):
    path, page = tmp_path / "alert.norm", tmp_path / "alert.html"
    path.write_text(f"{VOCABULARY}{ALERT} never uncalled {{ exists a ({UNCALLED}) }}")
    text = normdsl_command("lint", str(path), "--report", str(page))
    assert text.status == 1
    assert "error[claim-refuted]: `uncalled` can happen" in text.out
    assert "No history" in page.read_text("utf-8")
    for option, results in (
        ("json", lambda one: one["findings"]),
        ("sarif", lambda one: one["runs"][0]["results"]),
    ):
        last = results(json.loads(normdsl_command("lint", str(path), "--format", option).out))[-1]
        assert last.get("properties", last)["witness"][0]["risk"] in ("Low", "Medium")


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("a.risk >= Low", ["always-holds A"]),
        ("a.risk = Low or a.risk = Medium or a.risk = High", ["always-holds A"]),
        ("historically a.risk <= High", ["always-holds A"]),
        (f"a.risk != Low and a.risk < Medium -> {CALL}", ["never-applies A"]),
        ('a.risk like "*i*" or a.risk = Low', ["always-holds A"]),
        ("a.risk >= Medium", []),
    ],
)
def test_a_state_of_a_closed_sort_has_only_its_members(formula, expected):
    assert found(f"norm A {{ forall a ({formula}) }}") == expected


def test_a_diff_reads_only_the_members_that_both_files_have():
    old = normdsl.parse("sort Risk = {Low < High} state risk: Risk norm A { forall a (a.risk != Low) }")
    new = normdsl.parse(
        "sort Risk = {Low < High < Dire} state risk: Risk norm A { forall a (a.risk = High) }"
    )
    assert normdsl.lint_diff(old, new).findings == []


@pytest.mark.parametrize(
    ("clauses", "dead"),
    [
        (
            f"unless a.risk = High then {INFORM} unless a.risk > Low",
            ["clause 1 of `A` never decides: wherever"],
        ),
        (f"unless a.risk > Low unless a.risk = High then {INFORM}", []),
        (
            f"unless a.refuses unless not {FALL} then {INFORM}",
            ["clause 2 of `A` never decides: its condition"],
        ),
        (f"unless first then {INFORM} unless prior (a.risk) = Low", []),
    ],
)
def test_an_exception_that_never_decides(clauses, dead):
    findings = [
        one
        for one in linted(f"norm A {{ forall a ({FALL} -> {CALL}) {clauses} }}")
        if one.code == "dead-exception"
    ]
    assert len(findings) == len(dead)
    assert all(part in finding.message for part, finding in zip(dead, findings, strict=True))


def test_a_repeated_exception_is_a_duplicate():
    text = f"norm A {{ forall a ({FALL} -> {CALL}) unless a.refuses unless  a.refuses }}"
    assert found(text) == ["dead-exception A", "duplicate"]


def test_what_only_a_claim_uses_is_used():
    text = 'sort Ward from "ward" sort Bed action Enters(Ward) action Leaves(Ward)'
    text += " possible C { exists a (Enters(a, _)) }"
    unused = [one.message for one in normdsl.lint(normdsl.parse(text)) if one.code == "unused"]
    assert unused == ["no norm uses the sort `Bed`", "no norm uses the action `Leaves`"]
