"""A rate counts only the occasions whose window has closed."""

from datetime import datetime, timedelta

import pytest
from hypothesis import given, settings

import normdsl
from support import literal
from support.checking import VOCABULARY, checked, summary
from support.command import normdsl_command
from support.strategies import cases

SEEN = "Does(a, A) -> eventually[0, 90d] Does(a, B)"


def referrals():
    """Ten a day for 120 days. Every other one is seen after three days, and the rest never are."""
    rows = ["agent,time,action,unit"]
    for number in range(1200):
        day = datetime(2024, 1, 1, 9) + timedelta(days=number // 10)
        rows.append(f"p{number},{day},A,{'xy'[number // 2 % 2]}")
        if number % 2 and number < 1170:
            rows.append(f"p{number},{day + timedelta(days=3)},B,")
    return "\n".join(rows)


def test_early_successes_do_not_flatter_the_rate_the_target_the_trend_or_a_group():
    result = checked(SEEN, referrals(), "target 75%", by="unit")
    row = result.summary.row(0, named=True)
    assert (row["satisfied"], row["violated"], row["undecided"]) == (585, 150, 465)
    assert (row["rate"], row["rate_min"], row["rate_max"]) == (0.5, 0.5, 0.5)
    assert (row["rated"], row["too_recent"], row["target_met"], result.status) == (300, 900, False, 1)
    assert set(result.over_time()["rate"]) == {0.5, None}
    assert result.by("unit").select("rate", "too_recent").rows() == [(0.5, 450), (0.5, 450)]


def test_a_target_of_agents_counts_only_closed_windows():
    assert summary(SEEN, referrals(), "target 51% of agents").target_met is False
    assert summary(SEEN, referrals(), "target 50% of agents").target_met is True


@pytest.mark.parametrize(
    ("formula", "clauses", "last_closed"),
    [
        ("eventually[0, 3] Does(a, A)", "", 17),
        ("eventually[0, 3] (Does(a, A) or always[0, 4] Does(a, A))", "", 13),
        ("eventually[0, 3] Does(a, A) and later[0, 6] Does(a, A)", "", 14),
        ("eventually[0, 2] Does(a, A) -> Does(a, A)", "", 18),
        ("Does(a, A)", "unless eventually[0, 5] Does(a, B)", 15),
        ("eventually[0, 1] Does(a, A)", "otherwise eventually[0, 9] Does(a, A)", 11),
        ("next[0, 2] Does(a, A)", "", 18),
        ("once[4, 6] eventually[0, 5] Does(a, A)", "", 19),
        ("once[0, 6] Does(a, A)", "", 20),
        ("eventually Does(a, A)", "", 20),
        ("Does(a, A)", "every 3 from first until false", 6),
    ],
)
def test_the_longest_forward_reach_decides(formula, clauses, last_closed):
    rows = "agent,t,action\n" + "".join(f"p,{t},A\n" for t in range(1, 21))
    assert summary(formula, rows, clauses).rated == last_closed


@pytest.mark.parametrize(("bound", "rated"), [("2d", 8), ("2 days", 7), ("2 workdays", 7), ("4 workdays", 3)])
def test_a_window_of_calendar_days_closes_when_its_last_date_is_over(bound, rated):
    # The 10th is a Wednesday.
    rows = "agent,time,action\n" + "".join(f"p,2024-01-{day:02} 12:00,A\n" for day in range(1, 11))
    assert summary(f"eventually[0, {bound}] Does(a, A)", rows).rated == rated


def test_an_endless_window_is_closed_unless_histories_are_open():
    rule, rows = "Does(a, A) -> eventually Does(a, B)", "agent,t,action\np,1,A\np,2,B\nq,1,A"
    assert summary(rule, rows).rate == 0.5
    running = summary(rule, rows, "target 90%", open=True)
    assert (running.satisfied, running.too_recent, running.rate, running.range) == (1, 2, None, (None, None))
    assert (running.target_met, running.status) == (None, 3)


def test_a_deadline_inside_an_endless_window_is_too_recent_and_no_doubt():
    rule = "first -> always (Does(a, A) -> eventually[0, 3] Does(a, B))"
    row = summary(rule, "agent,t,action\np,1,A\np,2,B\nq,1,C\nq,9,A")
    assert (row.undecided, row.too_recent, row.range) == (1, 1, (1, 1))


def test_a_recent_breach_is_shown_and_fails_a_norm_that_has_no_target(tmp_path):
    rule, rows = "Does(a, A) -> not later[0, 30] Does(a, A)", "agent,t,action\np,1,A\nq,50,A\nq,51,A"
    row = summary(rule, rows)
    assert (row.rate, row.violated, row.recent_breaches, row.status) == (1, 1, 1, 1)
    assert summary(rule, rows, "target 90%").status == 0
    (tmp_path / "n.norm").write_text(f"{VOCABULARY}norm n {{ forall a ({rule}) }}")
    (tmp_path / "log.csv").write_text(rows + "\n")
    report = tmp_path / "report.html"
    finished = normdsl_command("check", tmp_path / "n.norm", tmp_path / "log.csv", "--report", report)
    assert "2 (1 breached)" in finished.out
    assert "1 breached too recently to count" in report.read_text("utf-8")


def test_a_log_with_no_times_has_nothing_too_recent():
    rows = "agent,action\np,A\np,B\nq,A"
    assert summary("Does(a, A) -> eventually[0, 5] Does(a, B)", rows).rate == 0.5


def test_the_ward_audit_passes(tmp_path):
    assert normdsl.run("ward_audit", tmp_path).status == 0


@settings(max_examples=60)
@given(cases())
def test_no_occasion_that_waits_for_a_deadline_is_counted_as_a_doubt(case):
    def undecided(closed):
        return sum(count for (_, _, v), count in literal.verdicts(case, closed).items() if v == "undecided")

    log = normdsl.read_log(case.frame(), as_of=case.as_of)
    [compliance] = normdsl.check(case.norms(), log, open=case.open, start=case.start).compliance.values()
    counts = compliance.counts
    if case.start is None and not case.rule.every:
        assert counts.doubtful["missing-values"] <= undecided(closed=True)
    rated = counts.occasions.kept + counts.occasions.broken
    lacking = counts.doubtful["missing-values"] + counts.doubtful["before-extract"]
    assert 0 <= counts.total - rated - lacking - counts.too_recent <= counts.excused
