"""Silencing findings, and counting them."""

import pytest

import normdsl
from support.command import normdsl_command
from support.linting import found, source

CHOICE = ["a.ill -> X or Y", "a.n > 1 -> not X"]
CHAINS = ["X -> Y", "Y -> Z", "X -> W", "W -> Z"]
CASES = {
    "the implied norm": (["X -> Y", "X and Z -> Y; allow implied", "X and W -> Y"], ["implied C A"]),
    "not the one that implies": (["X -> Y; allow implied", "X and Z -> Y"], ["implied B A"]),
    "any conflict": (["a.ill -> X", "a.ill -> not X; allow conflict", "a.n > 1 -> X"], []),
    "one conflict": (
        ["a.ill -> X", "a.ill -> not X; allow conflict with A", "a.n > 1 -> X"],
        ["conflict B C"],
    ),
    "from either side": (["a.ill -> X; allow conflict with B", "a.ill -> not X"], []),
    "another code": (["a.ill -> X; allow implied with B", "a.ill -> not X"], ["conflict A B"]),
    "one of two others": ([*CHOICE, "a.m > 1 -> not Y; allow conflict with A"], ["conflict A B C"]),
    "both others": ([*CHOICE, "a.m > 1 -> not Y; allow conflict with A, conflict with B"], []),
    "no other at all": (["a.ill -> X and not X; allow impossible with B", "Y -> Z"], ["impossible A"]),
    "one premise": (["X -> Y", "Z -> Y", "X and Z -> Y; allow implied with A"], ["implied C B"]),
    "a set behind one premise": (
        ["X -> Y", "Y -> Z", "a.ill -> Z", "X and a.ill -> Z; allow implied with C"],
        ["implied D A B"],
    ),
    "a set behind a set": ([*CHAINS, "X -> Z; allow implied with A, implied with B"], ["implied E C D"]),
    "the same, turned round": ([*CHAINS, "X -> Z; allow implied with C, implied with D"], ["implied E A B"]),
    "an equivalent": (["X -> Y; allow equivalent with B", "not Y -> not X"], []),
}


@pytest.mark.parametrize(("rules", "left"), CASES.values(), ids=CASES)
def test_what_an_allow_clause_leaves(rules, left):
    assert found(*rules) == left


def test_a_comment_may_name_the_other_norm():
    text = source("a.ill -> not X", "a.ill -> X", "a.n > 1 -> X")
    text = text.replace("\nnorm B", "  # allow conflict with B\nnorm B")
    assert [finding.norms for finding in normdsl.lint(normdsl.parse(text), allow="unused")] == [["A", "C"]]


def test_what_was_silenced_is_counted(tmp_path):
    path = tmp_path / "n.norm"
    path.write_text("""
        action Signs
        state spare: number  # allow unused
        norm even { forall a, t (t mod 2 = 0 -> Signs(a)) }
        norm third { forall a, t (t mod 3 = 0 -> not Signs(a)) allow conflict with even }
        norm fifth { forall a, t (t mod 5 = 0 -> Signs(a)) }
    """)
    assert normdsl.lint(path).silenced == 2
    assert "3 norms: 1 conflict (2 silenced)" in normdsl_command("lint", path).out
    quiet = normdsl_command("lint", path, "--allow", "conflict", "--format", "json")
    assert (quiet.status, quiet.json) == (0, {"findings": [], "silenced": 3})
