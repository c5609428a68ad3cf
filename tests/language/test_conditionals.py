"""`if F then X else Y`, in the cases that the random norms seldom or never reach."""

import pytest

import normdsl
from normdsl import InputError
from normdsl.audit.anonymous import AnonymousReasons
from normdsl.evaluate.batch.evaluator import Evaluator
from normdsl.semantics.english import english
from normdsl.semantics.latex import latex
from support.checking import VOCABULARY, checked, frame, summary, verdicts
from support.linting import found

ROWS = "agent,time,action,x,ok\np,1,A,,true\np,2,A,,false\np,3,A,5,"


def norms_of(formula):
    return normdsl.parse(f"{VOCABULARY} state due: time norm n {{ forall a, t ({formula}) }}")


def test_only_the_condition_and_the_chosen_branch_matter():
    assert verdicts("(if a.ok then 5 else a.x) = 5", ROWS) == ["satisfied", "undecided", "undecided"]


def test_each_time_is_read_on_its_own_clock():
    rows = """agent,time,action,due
        p,2024-03-01T10:00+00:00,A,2024-03-01T11:00+02:00
        p,2024-03-01T12:30+02:00,A,"""
    for formula in ("t > {}", "t - {} > 0"):
        limit = formula.format('(if known(a.due) then a.due else "2024-03-01 12:00")')
        assert verdicts(limit, rows, declarations="state due: time") == ["satisfied"] * 2


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ('(if a.ok then 1 else "b") = 1', "one is a number and another is a text"),
        ("if a.ok then a.ok else 1", "one is true or false and another is a number"),
        ("(if a.ok then 1h else 2) > 0", "do not mix"),
        ("if a.x then a.ok else a.ok", "expected something true or false"),
        ('prior(if a.ok then a.due else "2024-01-01") < t', "different clocks"),
        ('let v = (if a.ok then a.due else "2024-01-01") (v < t)', "different clocks"),
    ],
)
def test_what_is_refused(formula, message):
    with pytest.raises(InputError, match=message):
        norms_of(formula)


def test_too_many_times_are_refused():
    doubled = "".join(f"def d{n + 1}(a) = if a.x = {n} then d{n}(a) else d{n}(a)\n" for n in range(7))
    with pytest.raises(InputError, match="more than 100 times"):
        normdsl.parse(f"""{VOCABULARY} state due: time def d0(a) = if a.ok then a.due else "2024-01-01"
            {doubled} norm n {{ forall a, t (t < d7(a)) }}""")


def test_the_monitor_waits_only_for_the_condition_and_the_chosen_branch():
    norms = norms_of("Does(a, A) -> (if next Does(a, B) then 1 else count x: Step (later Does(a, x))) > 1")
    monitor = normdsl.Monitor(norms)
    assert not monitor.step(agent="p", time=1, actions=["A"])
    assert [found.verdict for found in monitor.step(agent="p", time=2, actions=["B"])] == ["violated"]


def test_the_prover_sees_into_it():
    assert "implied B A" in found("a.n <= (if X then 1 else 2)", "a.n <= 2")


def test_a_text_that_only_a_branch_gives_is_not_missed_in_the_log():
    assert "absent-name" not in summary('(if a.ok then "high" else "low") = "high"', ROWS).codes


def test_it_is_explained_by_its_condition_and_its_branch():
    result = checked("(if a.ok then 5 else a.x) > 5", ROWS)
    reasons = str(result.explain("n", "p"))
    assert "`if a.ok then 5 else a.x` is 5; `a.ok` is true" in reasons
    assert "`a.x` is missing; `a.ok` is false" in reasons


def test_an_anonymous_reason_hides_an_id_in_a_condition_and_a_date_in_a_branch():
    rows = "agent,time,action,x,ok\np,2024-03-01 10:00,A,4711,true"

    def reason(formula):
        norms = norms_of(formula)
        evaluator = Evaluator(normdsl.read_log(frame(rows)).histories(norms))
        return AnonymousReasons(evaluator, norms.vocabulary, norms["n"], 0).why(norms["n"].requirement, 0)

    assert "`a.x` is #1" in reason("(if a.x = 7 then 1 else 2) < 2")
    assert "is not shown" in reason("1 + (if a.ok then day(t) else 0) < 2")


def test_it_is_put_into_words_and_signs():
    norms = norms_of("a.x < (if a.ok then 1 else if Does(a, A) then 2 else 3)")
    assert english(norms["n"], norms.vocabulary) == (
        "At every step, x must be less than (1 if ok is true, or else 2 if A is recorded, and otherwise 3)."
    )
    assert r"\textsf{else} \; \textsf{if}" in latex(norms["n"], norms.vocabulary)
