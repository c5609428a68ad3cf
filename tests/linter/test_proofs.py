import pytest

import normdsl
from normdsl.solver.implication import prune
from support.linting import found, linted, space


def test_the_vertigo_clinic():
    findings = normdsl.lint(normdsl.load("std.vertigo")).findings
    implied = [1, 4, 6, 10, 11, 14, 17, 18, 19, 21, 23, 25, 27, 28]
    assert [(one.code, one.norms) for one in findings] == [("implied", [f"C{n:02}", "N1"]) for n in implied]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("Role(a, Chief) and Role(a, Assistant) -> X", "never-applies"),
        ("t mod 4 = 1 and t mod 6 = 0 -> X", "never-applies"),
        ("prime(t) and t mod 31 = 0 and t > 31 -> X", "never-applies"),
        ("earlier[0, 28d] Y and not once Y -> X", "never-applies"),
        ("hour(t) > 23 -> X", "never-applies"),
        ('a.drug like "amox*" and not a.drug like "a*" -> X', "never-applies"),
        ("count[0, 30] (Y) > 31 -> X", "never-applies"),
        ("X -> eventually[0, 1h] X", "always-holds"),
        ("a.n >= min[0, 48h] (a.n)", "always-holds"),
        ("a.n = 0.1 + 0.2 -> a.n <= 0.3", "always-holds"),
        ("X -> Y; unless not Y", "always-holds"),
        ("let v = a.n (once (a.n = v))", "always-holds"),
        ("a.ill -> X and not X", "impossible"),
        ("X -> eventually[0, 1h] Y and always[0, 2h] not Y", "impossible"),
        ("previous X", "impossible"),
        ("later[1, 5] X", "impossible"),
    ],
)
def test_a_norm_that_cannot_matter(rule, expected):
    assert found(rule) == [f"{expected} A"]


@pytest.mark.parametrize(
    "rule",
    [
        "t = 123456789 -> X",
        "t < 0 -> X",
        "count[0, 30] (Y) > 30 -> X",
        "count[0, 24h] (X) <= 200",
        "count[0, 40] (X and previous not X) <= 9",
        "previous previous previous previous previous previous previous previous previous Y -> X",
        "earlier[0, 0] Y -> X",
        "not Role(a, Doctor) -> X",
        "X -> known(a.n)",
        "t > prior(t)",
        "a.n > 2 and a.n < 3 -> X",
    ],
)
def test_a_norm_that_matters_only_in_a_rare_or_long_history(rule):
    assert found(rule) == []


@pytest.mark.parametrize(
    ("weaker", "stronger"),
    [
        ("t mod 6 = 0 -> X", "t mod 3 = 0 -> X"),
        ("X -> eventually[0, 3001] Y", "X -> eventually[0, 3000] Y"),
        ("X -> eventually[0, 28d] Y", "X -> eventually[0, 1h] Y"),
        ("X -> eventually[0, 3 days] Y", "X -> eventually[0, 2 days] Y"),
        ("X -> once Y", "X -> previous Y"),
        ("X -> Y; otherwise Z", "X -> Y"),
        ("count[0, 30] (X) <= 8", "X -> not earlier[0, 3] X"),
        ("count[0, 24h] (X) <= 4", "X -> not earlier[0, 6h] X"),
        ("count[0, 1h] (X and Y) <= 3", "count[0, 2h] (X) <= 3"),
        ('a.drug like "amox*" -> X', 'a.drug like "a*" -> X'),
        ("X -> let v = a.n (not earlier[0, 1h] (a.n > v))", "X -> let v = a.n (not earlier (a.n >= v))"),
        ("X -> sum[0, 1h] (a.n where a.n > 0) <= 6", "X -> sum[0, 2h] (a.n where a.n > 0) <= 6"),
        ("mean[0, 60] (a.n) > 4 -> X", "max[0, 60] (a.n) > 4 -> X"),
        ("Role(a, Chief or Assistant) -> X", "Role(a, Doctor) -> X"),
    ],
)
def test_an_implication_is_proved_one_way(weaker, stronger):
    assert found(weaker, stronger) == ["implied A B"]


@pytest.mark.parametrize(
    "rules",
    [
        ["X", "first -> X", "previous X -> X"],
        ["X -> eventually[0, 3400] Z", "X -> eventually[0, 3000] Y", "Y -> eventually[0, 400] Z"],
        ["X -> eventually Z", "X -> eventually Y", "Y -> later Z"],
        ["a.ill -> X", "a.n > 2 -> X", "a.n <= 2 -> X"],
    ],
)
def test_a_smallest_set_implies(rules):
    assert "implied A B C" in found(*rules, "W -> X or Y")


@pytest.mark.parametrize(
    "rules",
    [
        ["X -> eventually[0, 3399] Z", "X -> eventually[0, 3000] Y", "Y -> eventually[0, 400] Z"],
        ["count[0, 30] (X) <= 7", "X -> not earlier[0, 3] X"],
        ["not earlier[0, 5] X -> X", "not earlier[0, 8] X -> X; unless a.ill"],
    ],
)
def test_a_near_miss_is_no_implication(rules):
    assert not any(line.startswith("implied A") for line in found(*rules))


def test_norms_that_share_no_action_are_compared_too():
    assert found("X and first", "Y -> not later Y") == ["implied B A"]


def test_a_search_that_runs_out_of_work_is_given_more_while_time_is_left(monkeypatch):
    rules = "X -> Y", "Y -> Z", "X -> Z"
    monkeypatch.setattr("normdsl.linter.rules.implied.SET_EFFORT", 1000)
    assert linted(*rules).summary == "3 norms: 1 implied (7 silenced)"
    monkeypatch.setattr("normdsl.linter.patience._GROWTH", 1)
    assert linted(*rules).summary == "3 norms: 1 unsettled (7 silenced)"


def test_equivalent_norms_point_to_the_earliest():
    rules = "X -> Y", "not Y -> not X", "Y or not X", "X and Z -> Y"
    assert found(*rules)[:2] == ["equivalent B A", "equivalent C A"]
    assert found("X -> not later[0, 5] Y", "Y -> not earlier[0, 5] X") == ["equivalent B A"]


def test_what_only_a_very_long_history_refutes_is_not_claimed():
    (note,) = (
        one for one in linted("first -> a.n = 0", "a.n = prior(a.n) + 1", "a.n < 100") if one.norms[0] == "C"
    )
    assert (note.code, note.severity) == ("unproved", "note")
    assert "no history of up to" in note.message


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        (["X -> exists b: Chief (Does(b, y))"], ["unproved A"]),
        (["a.n ^ a.m > 2 -> X"], ["unproved A"]),
        (["X; every 5 from first until false"], ["unproved A"]),
        (["X; every 5 from (first and previous Y) until false"], ["unproved A", "never-applies A"]),
        (["X; every 5 from Y until Z"] * 2, ["unproved A", "unproved B", "equivalent B A"]),
        (['a.ill -> X; per "ward"', "a.ill -> not X"], ["unproved B A"]),
        (['a.ill -> X; per "ward"', 'a.ill -> not X; per "ward"'], ["conflict A B"]),
        (["X and count b: Chief (true) > 1 -> Y", "X -> Y"], ["unproved A", "implied A B"]),
    ],
)
def test_what_is_out_of_reach_is_never_silently_clean(rules, expected):
    assert found(*rules) == expected


def test_a_time_out_is_unsettled_and_cannot_be_silenced():
    result = normdsl.lint(space("X -> Y; allow unsettled", "X -> Y or Z"), timeout=1e-9, allow=["unsettled"])
    assert result.status == 3
    assert not any(finding.code == "implied" for finding in result)


def test_pruning_keeps_enough_to_imply_what_it_drops():
    norms = space("X and Z -> Y", "X -> Y", "not Y -> not X", "Y -> W", "X -> W", "Z -> later X")
    assert prune(norms.norms, norms.vocabulary) == {"A": ("B",), "C": ("B",), "E": ("B", "D")}
    assert prune(norms.norms, norms.vocabulary, together=False) == {"A": ("B",), "C": ("B",)}
    assert prune(norms.norms, norms.vocabulary, seconds=1e-9) == {}


def test_a_count_is_searched_as_far_as_the_weekday_that_it_is_compared_with():
    rule = "A(a) and weekday(t) = 7 -> count(B(a)) <= weekday(t)"
    assert not normdsl.lint(normdsl.parse(f"action A action B norm N {{ forall a, t ({rule}) }}")).findings


@pytest.mark.parametrize("term", ["log(a.x)", "a.x ^ 0.5 - 1"])
def test_a_tighter_bound_on_a_function_that_the_solver_lacks_is_shown(term):
    old, new = (
        normdsl.parse(f"action A state x: number norm N {{ forall a (A(a) -> {term} < {bound}) }}")
        for bound in (3, 0)
    )
    assert "newly-forbidden" in [finding.code for finding in normdsl.lint_diff(old, new).findings]
