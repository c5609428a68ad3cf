import polars as pl
import pytest

import normdsl
from support.linting import found, linted, space

CLASHES = {
    "late": ["t mod 31 = 0 -> X", "t mod 97 = 0 -> not X"],
    "deadline and ban": ["X -> eventually[0, 1h] Y", "X -> not eventually[0, 2h] Y"],
    "a ban that can be renewed": ["X -> eventually[0, 2h] Y", "X -> not eventually[0, 1h] Y"],
    "three norms": ["a.ill -> X or Y", "t mod 2 = 0 -> not X", "t mod 3 = 0 -> not Y"],
    "four norms": ["a.ill -> X or Y or Z", "a.n > 1 -> not X", "a.m > 1 -> not Y", "t mod 3 = 0 -> not Z"],
    "ranges": ["a.n > 2.5 -> X", "a.n < 2.75 -> not X"],
    "ranges that touch": ["a.n >= 2 -> X", "a.n <= 2 -> not X"],
    "a role and its member": ["Role(a, Doctor) -> X", "Role(a, Chief) -> not X"],
    "an undeclared role": ["not Role(a, Doctor) -> X", "a.ill -> not X"],
    "a missing state": ["not known(a.n) -> X", "a.ill -> not X"],
    "a wide window": ["X -> later[1, 3000] Y", "Z -> always[0, 5000] not Y"],
    "a long history": ["count[0, 40] (Y) > 11 -> X", "previous Y -> not X"],
    "a large quota": ["t mod 2 = 0 -> X", "count[0, 60] (X) <= 20"],
    "through a chain": ["a.ill -> later[0, 2h] Y", "Y -> Z", "a.n > 1 -> always[0, 3h] not Z"],
    "no room for a step": ["a.ill -> later[1, 1] X", "t mod 2 = 0 -> not X"],
    "later states": ["a.ill -> next (X and a.n > 5)", "X -> a.n < 3"],
    "a large prime": ["prime(t) and t > 1000 -> X", "t mod 100 = 21 -> not X"],
    "patterns": ['a.drug like "*cillin" -> X', 'a.drug like "amox*" -> not X'],
    "a weekend": ["X -> later[0, 1 workdays] Y", "Y -> weekday(t) = 3"],
    "a repair that is banned too": ["a.ill -> X; otherwise Y", "a.n > 1 -> not X and not Y"],
    "itself": ["a.ill -> (a.n > 1 -> X) and (a.n > 2 -> not X)"],
}


@pytest.mark.parametrize("rules", CLASHES.values(), ids=CLASHES)
def test_a_conflict_comes_with_a_log_that_check_replays(rules):
    result, norms = linted(*rules), space(*rules)
    (conflict,) = (finding for finding in result if finding.code == "conflict")
    assert conflict.norms == list("ABCD"[: len(rules)])
    assert result.status == 1

    def violations(rows, **options):
        return normdsl.check(norms, normdsl.read_log(pl.DataFrame(rows)), **options).summary["violated"].sum()

    *past, now = conflict.witness
    assert not past or violations(past, open=True) == 0
    # A later row of someone else's lets every deadline pass.
    later = {
        **now,
        "agent": "later",
        "t": 10**6 if isinstance(now["t"], int) else "2030-01-01T00:00:00+00:00",
    }
    for action in (None, "X", "Y", "Z"):
        rows = pl.DataFrame([*past, {**now, "action": action}, later])
        verdicts = normdsl.check(norms, normdsl.read_log(rows)).verdicts
        assert verdicts.filter(agent="example", verdict="violated").height


def test_the_example_is_the_earliest():
    (conflict,) = linted(*CLASHES["late"])
    assert [row["t"] for row in conflict.witness] == [3007]


PEACE = {
    "roles": ["Role(a, Chief) -> X", "Role(a, Assistant) -> not X"],
    "ranges": ["a.n > 2 -> X", "a.n <= 2 -> not X"],
    "times": ["t mod 4 = 0 -> X", "t mod 6 = 1 -> not X"],
    "primes": ["prime(t) -> X", "t mod 143 = 0 -> not X"],
    "patterns": ['a.drug like "amox*" -> X', 'a.drug like "pen*" -> not X'],
    "an exception": ["a.ill -> X; unless a.n > 1", "a.n > 1 -> not X"],
    "a repair": ["a.ill -> X; otherwise later[0, 3] Y", "a.n > 1 -> not X"],
    "a ban that ends in time": ["X -> eventually[0, 2h] Y", "first -> not eventually[0, 1h] Y"],
    "a choice": ["a.ill -> X or Y", "a.n > 1 -> not X"],
    "a trigger that can be left undone": ["X -> Y", "X -> not Y"],
    "a chain of deadlines": ["X -> eventually[0, 1h] Y", "Y -> eventually[0, 1h] Z"],
    "later states are kind": ["X -> next (a.n > 5)", "a.n > 4 -> Y"],
}


@pytest.mark.parametrize("rules", PEACE.values(), ids=PEACE)
def test_it_is_proved_that_there_is_no_conflict(rules):
    assert found(*rules) == []


def test_each_smallest_set_is_listed_and_no_larger_one():
    rules = "a.n > 1 -> X", "a.m > 1 -> X", "a.ill -> not X", "a.ill -> Y"
    assert found(*rules) == ["conflict A C", "conflict B C"]


def test_a_norm_past_saving_on_its_own_is_not_blamed_on_another():
    assert not any("conflict" in line for line in found("a.ill -> earlier X", "X -> Y", "Y -> X or Z"))


def test_a_conflict_does_not_make_the_other_norms_implied():
    assert found("a.ill -> X", "a.ill -> not X", "a.ill and Y -> X or Z") == ["conflict A B", "implied C A"]
    assert found("a.ill -> X", "a.ill -> not X", "a.ill and Y -> previous X") == ["conflict A B"]


def test_a_list_that_is_cut_short_says_so():
    text = """
        action Signs
        space must for m in {2, 3, 5, 7, 11, 13, 17} { forall a, t (t mod m = 0 -> Signs(a)) }
        space never for m in {19, 23, 29, 31, 37, 41} { forall a, t (t mod m = 0 -> not Signs(a)) }
    """
    assert normdsl.lint(normdsl.parse(text)).summary == "13 norms: 40 conflict, 1 unproved"
    silenced = normdsl.parse(text.replace("not Signs(a))", "not Signs(a)) allow conflict"))
    assert normdsl.lint(silenced).summary == "13 norms: 1 unsettled (40 silenced)"


def test_conflicts_that_are_allowed_by_name_do_not_use_up_the_list():
    allowed = ", ".join(f"conflict with must_{m}" for m in (2, 3, 5, 7, 11, 13, 17))
    norms = normdsl.parse(f"""
        action Signs
        space must for m in {{2, 3, 5, 7, 11, 13, 17}} {{ forall a, t (t mod m = 0 -> Signs(a)) }}
        space never for m in {{19, 23, 29, 31, 37, 41}} {{
          forall a, t (t mod m = 0 -> not Signs(a)) allow {allowed}
        }}
        norm mine {{ forall a, t (t mod 43 = 0 -> Signs(a)) }}
    """)
    assert normdsl.lint(norms).summary == "14 norms: 6 conflict (42 silenced)"
