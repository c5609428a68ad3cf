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
    "a deadline with a choice": [
        "a.ill -> later[0, 2h] (Y or Z)",
        "X -> always[0, 3h] not Y",
        "a.n > 1 -> always[0, 3h] not Z",
    ],
    "no room for a step": ["a.ill -> later[1, 1] X", "t mod 2 = 0 -> not X"],
    "later states": ["a.ill -> next (X and a.n > 5)", "X -> a.n < 3"],
    "a large prime": ["prime(t) and t > 1000 -> X", "t mod 100 = 21 -> not X"],
    "patterns": ['a.drug like "*cillin" -> X', 'a.drug like "amox*" -> not X'],
    "a weekend": ["X -> later[0, 1 workdays] Y", "Y -> weekday(t) = 3"],
    "a repair that is banned too": ["a.ill -> X; otherwise Y", "a.n > 1 -> not X and not Y"],
    "a trigger that could be left undone": ["X -> Y", "X -> not Y"],
    "a duty whose precondition fails": ["X -> Y", "Y -> a.ill"],
    "two triggers": ["X -> Y", "Z -> not Y"],
    "a trigger inside the requirement": ["a.ill -> (X -> Y)", "a.n > 1 -> not Y"],
    "a trigger in an exception": ["a.ill -> Y; unless not X", "a.n > 1 -> not Y"],
    "a trigger with a choice": ["X -> Y or Z", "X -> not Y", "X and a.ill -> not Z"],
    "a choice whose trigger must not recur": [
        "X -> (Y or Z) and not later[0, 4h] X",
        "X -> not Y",
        "X -> not Z",
    ],
    "an exception that asks for something else": [
        "X -> eventually[0, 5min] Y; unless a.ill then eventually[0, 10min] Z",
        "X and a.ill -> not eventually[0, 1h] Z",
    ],
    "a trigger that leads to a ban on itself": ["X -> Y", "Y -> not X"],
    "a ring": ["X -> Y", "Y -> Z", "Z -> W", "W -> not X"],
    "a ring whose trigger must not recur": ["X -> Y and not later[0, 4h] X", "Y -> Z", "Z -> not X"],
    "a ring that closes at a deadline": ["X -> eventually[0, 3] Y", "Y -> Z", "Z -> not X"],
    "duties that can only end in one step": [
        "X -> eventually[0, 1h] Y",
        "Y -> eventually[0, 1h] X",
        "X -> not Y",
    ],
    "a branch against another": ["X -> eventually[0, 5] Y; unless a.ill then not eventually[0, 9] Y"],
    "itself": ["a.ill -> (a.n > 1 -> X) and (a.n > 2 -> not X)"],
}


@pytest.mark.parametrize("rules", CLASHES.values(), ids=CLASHES)
def test_a_conflict_comes_with_a_log_that_check_replays(rules):
    result, norms = linted(*rules), space(*rules)
    (conflict,) = (finding for finding in result if finding.code == "conflict")
    assert conflict.norms == list("ABCD"[: len(rules)])
    assert result.status == 1

    def violations(rows, **options):
        log = normdsl.read_log(pl.DataFrame(rows), step="step")
        return (
            normdsl.check(norms, log, **options).verdicts.filter(agent="example", verdict="violated").height
        )

    def step_of(row):
        return row.get("step", row["t"] if isinstance(row["t"], int) else id(row))

    numbers = {step: number for number, step in enumerate(dict.fromkeys(map(step_of, conflict.witness)))}
    rows = [{**row, "step": numbers[step_of(row)]} for row in conflict.witness]
    past, now = [row for row in rows if row["step"] < rows[-1]["step"]], rows[-1]
    assert not past or violations(past, open=True) == 0
    # A later row of someone else's lets every deadline pass.
    later = {
        **now,
        "agent": "later",
        "t": 10**6 if isinstance(now["t"], int) else "2030-01-01T00:00:00+00:00",
    }
    for action in (None, "X", "Y", "Z"):
        assert violations([*rows, {**now, "action": action}, later])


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
    "preconditions beside a deadline": [
        "X and not earlier X -> once[0, 24h] Y",
        "Z and known(a.n) -> a.n - min[0, 48h] (a.n) < 0.3",
        "W -> eventually[0, 24h] X",
    ],
    "a prohibition": ["X -> not Y", "Z -> W"],
    "a prohibition of a trigger": ["a.ill -> not X", "X -> Y"],
    "a precondition": ["X -> once Y", "X -> Z"],
    "a precondition on a state": ["X -> a.ill", "X -> Y", "Y -> Z"],
    "a ban that the duty does not touch": ["X -> Y", "Y -> not Z"],
    "triggers in different states": ["X and a.ill -> Y", "X and not a.ill -> not Y"],
    "deadlines for different roles": [
        "X and Role(a, Chief) -> eventually[0, 5] Y",
        "X and Role(a, Assistant) -> not eventually[0, 5] Y",
    ],
    "a duty that can be met a moment later": ["X -> eventually[0, 1h] Y", "X -> not Y"],
    "an exception that gives way": ["X -> Y; unless a.ill then Z", "X and a.ill -> not Y"],
    "a chain of deadlines": ["X -> eventually[0, 1h] Y", "Y -> eventually[0, 1h] Z"],
    "later states are kind": ["X -> next (a.n > 5)", "a.n > 4 -> Y"],
}


@pytest.mark.parametrize("rules", PEACE.values(), ids=PEACE)
def test_it_is_proved_that_there_is_no_conflict(rules):
    assert found(*rules) == []


def test_each_smallest_set_is_listed_and_no_larger_one():
    rules = "a.n > 1 -> X", "a.m > 1 -> X", "a.ill -> not X", "a.ill -> Y"
    assert found(*rules) == ["conflict A C", "conflict B C"]


def test_a_conflict_names_its_trigger_and_shows_it():
    (conflict,) = linted("X -> Y", "X -> not Y")
    assert "conflict once `X` occurs" in conflict.message
    assert [row["action"] for row in conflict.witness] == ["X"]


def test_the_help_tells_a_clash_of_branches_from_a_duty_without_end():
    (conflict,) = linted(*CLASHES["a branch against another"])
    assert conflict.help.startswith("one of its branches")


def test_a_trigger_that_another_norm_requires_hides_no_conflict():
    assert found("a.ill -> X", "X -> Y", "X -> not Y") == ["conflict B C"]
    assert found("Z -> eventually[0, 1h] X", "X -> Y", "X -> not Y") == ["conflict B C"]


@pytest.mark.parametrize("clause", ["allow conflict", "allow conflict with A"])
def test_a_conflict_once_a_trigger_occurs_can_be_allowed(clause):
    assert found("X -> Y", f"X -> not Y; {clause}") == []


def conflicts(*rules):
    return [line for line in found(*rules) if line.startswith("conflict")]


def test_a_conflict_is_not_repeated_through_a_copy_or_a_weaker_norm():
    duties = "X and a.ill -> Y", "X -> Y", "not Y -> not X"
    assert conflicts(*duties, "X -> not Y", "X and a.n > 1 -> not Y") == ["conflict B D"]


def test_a_conflict_is_not_repeated_through_a_larger_set_of_weaker_norms():
    assert conflicts("X -> Y and Z", "X -> not (Y and Z)", "X -> Y", "X -> Z") == ["conflict A B"]


def test_a_conflict_that_is_allowed_hides_no_weaker_one():
    assert conflicts("X -> Y; allow conflict with C", "X and a.ill -> Y", "X -> not Y") == ["conflict B C"]


@pytest.mark.parametrize("within", ["", "eventually[0, 5min]", "later[1, 5]", "next"])
def test_a_long_chain_is_settled(within):
    lines = [f"action Does({{{', '.join(f'A{at}' for at in range(201))}}})"]
    lines += [
        f"norm R{at} {{ forall a (Does(a, A{at}) -> {within} Does(a, A{at + 1})) }}" for at in range(200)
    ]
    assert normdsl.lint(normdsl.parse("\n".join(lines))).summary == "200 norms: no findings"


def test_a_ring_that_is_not_searched_to_the_end_is_not_clean(monkeypatch):
    monkeypatch.setattr("normdsl.solver.cegis.search._MOST_NEW_PLANS", 0)
    assert found("X -> Y", "Y -> Z", "Z -> not X") == ["unsettled A B C"]


def test_searches_that_share_a_norm_leave_one_note(monkeypatch):
    monkeypatch.setattr("normdsl.solver.cegis.search._MOST_REFINEMENTS_IN_PROOF", 0)
    rules = "X -> later[5min, 30min] Y", "Y -> not later[0, 5min] Y", "Z -> later[6min, 40min] Y"
    assert found(*rules) == ["unproved A B C"]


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
    assert normdsl.lint(silenced, timeout=300).summary == "13 norms: no findings (42 silenced)"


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
