"""How many verdicts are in doubt, and when that leaves a norm or its target unsettled."""

import pytest

from support.checking import checked, summary

PROMPT = "Does(a, A) -> eventually[0, 1h] Does(a, B)"


def log(*rows, header="agent,time,action"):
    return "\n".join([header, *rows])


def test_the_summary_counts_agents_and_recent_breaches():
    rule = "Does(a, A) -> not later[0, 5] Does(a, B)"
    rows = log(
        *("p,1,A", "p,2,A", "p,3,B", "q,1,A", "q,2,B", "q,3,C", "r,1,A", "s,18,A", "s,19,B", "z,20,C"),
        header="agent,t,action",
    )
    row = summary(rule, rows, "otherwise later[0, 5] Does(a, C)")
    assert (row.satisfied, row.violated, row.repaired, row.undecided) == (1, 2, 1, 1)
    assert (row.applicable_agents, row.violating_agents, row.rate) == (4, 1, 0.25)
    row = summary(rule, rows)
    assert (row.violating_agents, row.too_recent, row.recent_breaches) == (3, 1, 1)


@pytest.mark.parametrize(("missing", "recent", "status"), [(5, 0, 0), (6, 0, 3), (5, 4, 0), (6, 4, 3)])
def test_a_norm_is_unsettled_if_over_half_of_its_closed_occasions_are_in_doubt(missing, recent, status):
    closed = [f"p{n},1,A,{'' if n < missing else 5}" for n in range(10)]
    rows = log(*closed, *(f"q{n},9,A,5" for n in range(recent)), "z,9,B,5", header="agent,t,action,x")
    assert summary("Does(a, A) -> always[0, 2] (a.x < 10)", rows).status == status


def test_repaired_verdicts_count_among_those_that_are_not_in_doubt():
    rows = log("p,1,A,", "q,1,A,20", "r,1,A,5", header="agent,t,action,x")
    row = summary("a.x < 10", rows, "otherwise Does(a, A)")
    assert (row.repaired, row.doubtful, row.status) == (1, 1, 0)


@pytest.mark.parametrize(("action", "status"), [("A", 3), ("C", 0)])
def test_a_target_with_no_rate_is_unsettled_only_if_the_norm_applied(action, status):
    row = summary(PROMPT, log(f"p,2024-01-01 09:00,{action}", "p,2024-01-01 09:10,B"), "target 90%")
    assert (row.rate, row.target_met, row.status) == (None, None, status)


def test_doubts_of_two_causes_add_up():
    rows = log("p,1,A,5", "q,9,A,", "r,9,A,5", "s,9,A,20", header="agent,t,action,x")
    row = summary("historically[0, 3] (a.x < 10)", rows, start=0)
    assert (row.rate, row.range, row.doubtful) == (0.5, (0.25, 0.75), 2)
    assert row.codes == {"before-extract", "missing-values"}


@pytest.mark.parametrize(
    ("rule", "doubtful"),
    [
        # Without its copy, each of the three agents loses an occasion, gains one, or has one verdict changed.
        ("Does(a, A) -> a.x < 10", 3),
        ("Does(a, B) and count[0, 2h] (Does(a, A)) = 1 -> a.x < 10", 3),
        ("Does(a, B) -> count[0, 2h] (Does(a, A)) = 1", 3),
    ],
)
def test_duplicates_put_in_doubt_as_many_verdicts_as_they_change(rule, doubtful):
    doubled = [
        f"{agent},2024-01-01 {step},20" for agent in "pqr" for step in ("08:00,A", "08:00,A", "09:00,B")
    ]
    rows = log(*doubled, "z,2024-01-01 08:00,A,1", "z,2024-01-01 09:00,B,1", header="agent,time,action,x")
    assert summary(rule, rows, read={"ties": "file"}).doubtful == doubtful


@pytest.mark.parametrize(("target", "met"), [(25, True), (26, None), (75, None), (76, False)])
def test_a_target_of_agents_spans_the_orders_of_tied_rows(target, met):
    rows = log(
        *("tied1,2024-01-01 09:00,A", "tied1,2024-01-01 09:00,B"),
        *("keeps,2024-01-01 09:00,A", "keeps,2024-01-01 09:10,B"),
        *("tied2,2024-01-01 09:00,B", "tied2,2024-01-01 09:00,A"),
        *("breaks,2024-01-01 09:00,A", "breaks,2024-01-01 09:00,B", "breaks,2024-01-02 09:00,A"),
        "z,2024-03-01 12:00,C",
    )
    assert summary(PROMPT, rows, f"target {target}% of agents").target_met is met


@pytest.mark.parametrize("offset", ["", "+10:00"])
def test_a_recent_tie_is_counted_but_widens_no_range(offset):
    steps = ["p,2024-01-01 09:00,A", "p,2024-01-01 09:10,B", "q,2024-01-09 07:00,A", "q,2024-01-09 07:00,B"]
    rows = log(*(step.replace(",A", f"{offset},A").replace(",B", f"{offset},B") for step in steps))
    row = summary("Does(a, A) -> eventually[0, 0 days] Does(a, B)", rows)
    assert (row.too_recent, row.tie_dependent, row.range) == (1, 1, (1, 1))


def test_a_recent_bare_date_is_no_doubt():
    rows = log("p,2024-01-01 09:00,A", "p,2024-01-01 09:10,B", "q,2024-01-09,A", "q,2024-01-09 00:30,B")
    row = summary(PROMPT, rows)
    assert (row.too_recent, row.doubtful, row.range) == (1, 0, (1, 1))


def test_a_tie_outside_the_reporting_period_is_no_doubt():
    rows = log("q,2024-01-01 09:00,A", "q,2024-01-01 09:00,B", "p,2024-02-01 09:00,A", "p,2024-02-01 09:10,B")
    row = summary(PROMPT, rows, since="2024-02-01", as_of="2024-03-01")
    assert (row.tie_dependent, row.range) == (0, (1, 1))


def test_a_duplicate_that_changes_one_verdict_is_one_doubt():
    rows = log("p,2024-01-01 08:00,A", "p,2024-01-01 08:00,A", "q,2024-01-01 08:00,B")
    assert summary("Does(a, A)", rows).doubtful == 1


def test_a_norm_that_is_always_kept_has_no_violating_agent():
    row = summary("Does(a, A)", log("p,2024-01-01 08:00,A"))
    assert (row.applicable_agents, row.violating_agents) == (1, 0)


def test_arithmetic_with_no_result_is_named_beside_missing_values():
    result = checked("sqrt(a.x) > 1", "agent,time,action,x\np,1,A,-4\np,2,A,\np,3,A,4")
    assert any("or some arithmetic has no finite result" in note.message for note in result.notes)
