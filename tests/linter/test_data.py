"""Norms over data: what is found, how far it is a proof, and that `check` agrees with the examples."""

import re
from collections import Counter
from functools import cache
from random import Random

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import normdsl
from normdsl.linter.report.formats import witness_table
from normdsl.solver.data.grounding import Grounding
from normdsl.solver.data.merging import mergeable
from normdsl.solver.dependencies import Dependencies
from normdsl.solver.session import Session
from normdsl.solver.space import prover_for
from support.linting import violated_in

VOCABULARY = """
sort User from "user"
sort File from "file"
sort Sum from "sum" as number
sort Key from "key" as id
action In(User)
action Open(File)
action Close(File)
action Lock(File)
action Use(User, File)
action Give(User from "giver", User)
action Pay(Sum)
action Turn(Key)
action Paint(File, {Red, Green} from "colour")
action Alarm
state owner: User
state spare: Key
state file: File
"""
_HEADS = {"u": "User", "v": "User", "w": "User", "z": "User", "f": "File", "x": "Sum", "k": "Key"}


def parsed(*rules):
    """Norms A, B, C and so on. The agent is left out of actions, and the variables of `_HEADS` need no head."""
    lines = [VOCABULARY]
    for name, rule in zip("ABCDE", rules, strict=False):
        head = "".join(f", {one}: {sort}" for one, sort in _HEADS.items() if re.search(rf"\b{one}\b", rule))
        formula, _, clauses = (
            re.sub(r"\b([A-Z]\w+)\(", r"\1(a, ", rule).replace("Alarm", "Alarm(a)").partition(";")
        )
        lines.append(f"norm {name} {{ forall a, t{head} ({formula}) {clauses} }}")
    return normdsl.parse("\n".join(lines))


def linted(*rules):
    """The findings, but for the note on how far conflicts were sought."""
    return [one for one in normdsl.lint(parsed(*rules), allow=["unused"]) if "were sought" not in one.message]


def found(*rules):
    return [" ".join([finding.code, *finding.norms]) for finding in linted(*rules)]


CLOSES = "Open(f) -> eventually[0, 3] Close(f)"


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ([CLOSES, "Open(f) -> eventually[0, 5] Close(f)"], ["implied B A"]),
        ([CLOSES, "Open(f) -> eventually[0, 3] Close(_)"], ["implied B A"]),
        ([CLOSES, 'Open("plan") -> eventually[0, 3] Close("Plan")'], ["implied B A"]),
        ([CLOSES, "forall g: File (Open(g) -> eventually[0, 3] Close(g))"], ["equivalent B A"]),
        ([CLOSES, "Lock(f) -> not eventually[0, 5] Close(f)"], ["conflict A B"]),
        (["Use(u, f) -> once Open(f)", "Open(f) -> Lock(f)", "Use(_, f) -> once Lock(f)"], ["implied C A B"]),
        (
            [
                "Lock(f) -> once[0, 2] Open(f)",
                "Open(f) -> Close(_) or Close(f)",
                "Lock(f) -> once Close(_)",
            ],
            ["implied C A B"],
        ),
        (
            [f"In(u) -> exists g: User (g != u and once[0, {days}] Give(g, u))" for days in (2, 5)],
            ["implied B A"],
        ),
        (["count g: File (Open(g)) < 2", "count g: File (Open(g)) <= 2"], ["implied B A"]),
        (["Open(f) and not Open(_) -> Alarm"], ["never-applies A"]),
        (["Use(u, f) -> exists g: File (once Use(u, g))"], ["always-holds A"]),
        (["Open(f) -> Close(f) and not Close(_)"], ["impossible A"]),
        (["Pay(x) and x > 10 -> Alarm", "Pay(x) and x >= 10.5 -> Alarm"], ["implied B A"]),
        (["Pay(x) and x > 10 and x < 10.001 -> Alarm"], []),
        (['Turn(k) and k = "Ab" and k != "ab" -> a.spare = k'], []),
        (['Turn(k) and a.spare = k and a.spare = "Ab" -> k != "ab"'], ["always-holds A"]),
        (['In(u) and a.owner = u -> a.owner != "root"'], []),
        (["Paint(f, _) -> Paint(f, Red) or Paint(f, Green)"], ["always-holds A"]),
        (["Paint(f, _) -> Paint(f, Red)"], []),
        (["In(u) -> once Give(_, u)", "In(u) -> exists g: User (once[0, 2] Give(g, u))"], ["implied A B"]),
        (["Give(u, v) and Give(v, w) and u != v and v != w -> u = w"], []),
        (
            [
                "In(u) -> exists g: User (g != u and Give(g, u))",
                "In(v) -> exists h: User (h != v and Give(h, v))",
            ],
            ["equivalent B A"],
        ),
    ],
)
def test_findings_that_hold_for_any_number_of_values(rules, expected):
    assert found(*rules) == expected


@pytest.mark.parametrize(
    ("rules", "doubt"),
    [
        (["count g: File (Open(g)) <= 3"], "`A` always holds"),
        (["Alarm -> count g: File (Open(g)) > 3"], "`A` is impossible"),
        (
            ["Give(u, v) and Give(w, z) and u != v and w != z -> u = w or u = z or v = w or v = z"],
            "`A` always holds",
        ),
        (
            ["Alarm -> Open(_)", "Open(f) -> not earlier Open(f)", "count (Alarm) <= 2"],
            "`C` is implied by `A` and `B`",
        ),
        (["Pay(x) and x * x = 49 -> Alarm"], "`A` never applies"),
        (['Open(f) and f like "*a*" and f like "*b*" -> Alarm'], "`A` never applies"),
        (
            ["Alarm -> exists g: File (Open(g) and not earlier Open(g))", "count (Alarm) <= 3"],
            "`B` is implied by `A`",
        ),
    ],
)
def test_what_holds_only_for_a_few_values_is_no_finding(rules, doubt):
    findings = linted(*rules)
    assert {finding.code for finding in findings} == {"unproved"}
    assert any(
        finding.message.startswith(f"not proved whether {doubt}: that is so with") for finding in findings
    )


def test_a_conflict_that_a_further_value_would_end_is_no_error():
    rules = "t mod 2 = 0 -> exists g: File (Open(g) and not Lock(g))", "earlier Open(f) -> Lock(f)"
    (finding,) = linted(*rules)
    assert finding.code == "unproved"
    assert finding.message.startswith("not proved whether `A` and `B` conflict")


def test_a_conflict_may_need_two_values_and_shows_its_tuples():
    rules = "earlier[1, 1] Open(f) -> Close(f)", "count g: File (Close(g)) < 2"
    (finding,) = linted(*rules)
    assert (finding.code, finding.involved) == ("conflict", parsed(*rules).norms)
    assert witness_table(finding)[1][0][1] == "Open(file1), Open(file2)"
    assert [(row["action"], row["file"]) for row in finding.witness[:2]] == [
        ("Open", "file1"),
        ("Open", "file2"),
    ]
    assert violated_in(parsed(*rules), finding.witness) == {"A"}


@pytest.mark.parametrize("file", ["f", '"plan"'])
def test_the_branches_of_a_norm_over_data_may_conflict(file):
    close = f"Close({file})"
    rule = f"Open({file}) -> eventually[0, 5] {close}; unless Alarm then not eventually[0, 9] {close}"
    (finding,) = linted(rule)
    assert finding.message.startswith("`A` conflicts with itself once")


def test_a_chain_of_duties_over_data_needs_no_search_for_conflicts():
    rules = "Pay(x) and x > 5 -> eventually[0, 5] Open(_)", CLOSES, "Close(f) -> eventually[0, 3] Lock(f)"
    norms = parsed(*rules)
    grounding = Grounding(list(norms), norms.vocabulary)
    prover = prover_for(grounding.norms, grounding.vocabulary, Session(60))
    assert Dependencies(prover, grounding.norms).kernel(range(3)) == []


@pytest.mark.parametrize("clauses", ["unless false then Lock(f)", 'unless f = "p" then Alarm unless true'])
def test_a_clause_that_folding_drops_is_not_grounded(clauses):
    assert "dead-exception A" in found(f"Open(f) -> Alarm; {clauses}")


def test_a_note_says_how_far_conflicts_were_sought():
    (note,) = normdsl.lint(parsed("Use(u, f) -> In(u) and Open(f)", "Alarm -> Pay(_)"), allow=["unused"])
    assert note.norms == ["A"]
    assert "only with 2 values of `User` and 2 values of `File`" in note.message


def test_a_norm_with_too_many_values_is_left_out_and_the_others_are_checked():
    named = " and ".join(f'u != "p{number}"' for number in range(60))
    findings = linted(f"Give(u, v) and {named} -> In(v)", CLOSES, "Open(f) -> eventually[0, 5] Close(f)")
    assert [finding.code for finding in findings] == ["unproved", "implied"]
    assert "`A` was not checked" in findings[0].message


def test_a_periodic_duty_over_data_may_never_apply():
    rule = 'true -> Alarm; every 5 from (Open("plan") and not Open(_)) until false'
    assert found(rule) == ["unproved A", "never-applies A"]


def test_matched_implies_a_reply_but_not_the_other_way_round():
    rules = "Open(f) -> Open(f) matched[0, 3] Close(f)", CLOSES
    assert found(*rules) == ["unproved A", "implied B A"]


def test_a_value_that_must_be_in_two_tuples_is_not_merged():
    norms = parsed(
        "Alarm -> exists g: File (Open(g) and Lock(g))", 'Alarm -> exists g: File (g != "p" and Open(g))'
    )
    assert [list(mergeable([norm])) != [] for norm in norms] == [False, True]


def test_a_world_is_not_applied_to_a_norm_over_data():
    world = "world for a { can Alarm when false }"
    norms = normdsl.parse(f"{VOCABULARY} {world} norm A {{ forall a, f: File (Open(a, f) -> Close(a, f)) }}")
    assert "the world was not applied to `A`: its moves have no data" in [
        one.message for one in normdsl.lint(norms)
    ]


def test_a_diff_shows_tuples():
    old, new = parsed("Open(f) -> eventually[0, 3] Close(_)"), parsed(CLOSES)
    (finding,) = normdsl.lint_diff(old, new)
    assert finding.code == "newly-forbidden"
    assert (violated_in(old, finding.witness), violated_in(new, finding.witness)) == (set(), {"A"})


def test_a_diff_knows_that_a_state_agrees_with_an_argument_in_its_column():
    old, new = parsed('Close(_) and a.file = "plan" -> Alarm'), parsed('Close("plan") -> Alarm')
    assert normdsl.lint_diff(old, new).findings == []


def test_a_conflict_in_a_situation_that_no_log_has_is_no_error():
    (finding,) = linted('Open(_) and a.file = "plan" -> Alarm', 'Open("notes") -> not Alarm')
    assert (finding.code, finding.witness) == ("unproved", None)
    assert "two values in one cell" in finding.message


def test_a_diff_says_if_it_tried_only_a_few_values():
    findings = normdsl.lint_diff(
        parsed("count g: File (Open(g)) <= 7"), parsed("count g: File (Open(g)) <= 8")
    )
    assert [finding.code for finding in findings] == ["unproved", "unproved"]


def test_a_diff_refuses_an_action_whose_arguments_changed():
    new = normdsl.parse('sort File from "path" action Open(File) norm A { forall a (Open(a, _)) }')
    with pytest.raises(normdsl.InputError, match="`Open` changed its arguments"):
        normdsl.lint_diff(parsed(CLOSES), new)


ATOMS = st.sampled_from(
    [
        *("Open(f)", "Close(f)", "Open(_)", "Close(_)", 'Close("f0")', 'f = "f0"'),
        "exists g: File (g != f and Open(g))",
        "exists g: File (g != f and Open(g) and not Close(g))",
        "forall g: File (Open(g) -> Close(g))",
        "count g: File (Open(g)) > 3",
    ]
)
PARTS = st.builds(
    "({} {} ({}))".format,
    st.sampled_from(["", "not"]),
    st.sampled_from(["", "once[0, 1]", "next[1, 1]"]),
    ATOMS,
)
RULES = st.builds(
    "{}(f) and {} -> {}".format, st.sampled_from(["Open", "Close"]), PARTS | st.just("true"), PARTS
)


@cache
def random_log():
    """Many short histories over five files."""
    events = [(action, f"f{number}") for action in ("Open", "Close") for number in range(5)]
    random = Random(0)
    frame = pl.DataFrame(
        {"agent": f"p{agent}", "t": time, "action": action, "file": file, "user": "", "colour": ""}
        for agent in range(300)
        for time in range(1, 2 + agent % 3)
        for action, file in random.sample(events, random.choice([1, 2, 5, 8, 10]))
    )
    return normdsl.read_log(frame, as_of=1000)


@settings(max_examples=20)
@given(st.lists(RULES, min_size=2, max_size=2))
def test_no_history_with_more_files_refutes_a_finding(rules):
    norms = parsed(*rules)
    verdicts = normdsl.check(norms, random_log()).verdicts
    applying = Counter(verdicts["norm"])
    breaches = verdicts.filter(pl.col("verdict") == "violated")
    breaking = {norm.name: set(breaches.filter(pl.col("norm") == norm.name)["agent"]) for norm in norms}
    for finding in normdsl.lint(norms, allow=["unused"]):
        own, *others = (breaking[name] for name in finding.norms)
        if finding.code in ("always-holds", "implied", "equivalent"):
            assert own <= set().union(*others), finding.message
        if finding.code == "equivalent":
            assert own == others[0], finding.message
        if finding.code == "never-applies":
            assert not applying[finding.norms[0]], finding.message
