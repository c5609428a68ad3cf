"""A rate's range under the plausible readings of a file, and the keys that settle each doubt."""

import io
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import groupby, permutations, product

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings

import normdsl
from support import literal
from support.checking import VOCABULARY, checked, frame, summary
from support.command import normdsl_command
from support.strategies import ALL_FEATURES, cases

PROMPT = "Does(a, A) -> eventually[0, 1h] Does(a, B)"
LATER = "z,2024-03-01 12:00,C"


def log(*rows, header="agent,time,action"):
    return "\n".join([header, *rows])


def doses(missing):
    return log(*(f"p{n},1,A,{'' if n < missing else 5}" for n in range(100)), header="agent,t,action,x")


@pytest.mark.parametrize(("target", "met", "status"), [(90, None, 3), (51, True, 0), (100, None, 3)])
def test_missing_values_count_against_and_for(target, met, status):
    row = summary("a.x < 10", doses(49), f"target {target}%")
    assert (row.rate, row.range, row.doubtful) == (1, (0.51, 1), 49)
    assert (row.target_met, row.status) == (met, status)


def test_a_target_is_missed_only_if_none_of_the_range_meets_it():
    assert summary("a.x > 10", doses(49), "target 50%").target_met is False
    assert summary("a.x > 10", doses(49), "target 49%").target_met is None
    assert summary("a.x < 10", doses(49), "target 90% of agents").target_met is None
    assert summary("a.x < 10", doses(49), "target 51% of agents").target_met is True


def test_without_a_target_only_a_norm_that_is_mostly_in_doubt_is_unsettled():
    assert [summary("a.x < 10", doses(missing)).status for missing in (49, 51)] == [0, 3]


def test_incomplete_occasions_can_be_skipped():
    row = summary("a.x < 10", doses(49), "target 90%", "log { incomplete = skip }")
    assert (row.range, row.target_met, row.codes) == ((1, 1), True, set())


def test_the_time_before_an_extract_is_a_doubt():
    rows = "agent,t,action\np,1,A\np,2,B\nq,2,B"
    row = summary("Does(a, B) -> once[0, 5] Does(a, A)", rows, start=0)
    assert (row.rate, row.range, row.codes) == (1, (0.5, 1), {"before-extract"})


@pytest.mark.parametrize(("size", "shown"), [(199, True), (200, False)])
def test_a_range_is_shown_with_its_cause_and_key_where_it_is_over_half_a_point(tmp_path, size, shown):
    rows = log(*(f"p{n},1,A,{5 if n else ''}" for n in range(size)), header="agent,t,action,x")
    (tmp_path / "log.csv").write_text(rows + "\n")
    (tmp_path / "n.norm").write_text(f"{VOCABULARY}norm n {{ forall a (a.x < 10) }}")
    report = tmp_path / "r.html"
    out = normdsl_command("check", tmp_path / "n.norm", tmp_path / "log.csv", "--report", report).out
    assert all(
        (words in out) is shown for words in ("99.4% to 100.0%", "missing values", "incomplete = skip")
    )
    assert ("could be 99.4% to 100.0% (missing values)" in report.read_text("utf-8")) is shown


# Tied rows

TIED = log(
    "p,2024-01-01 09:00,A", "p,2024-01-01 09:00,B", "q,2024-01-01 09:00,B", "q,2024-01-01 09:00,A", LATER
)


def test_orders_that_help_do_not_hide_orders_that_harm():
    row = summary(PROMPT, TIED)
    assert (row.rate, row.range, row.tie_dependent, row.codes) == (0.5, (0, 1), 2, {"tied-rows"})


def test_the_files_order_can_be_declared_true():
    row = summary(PROMPT, TIED, read={"ties": "file"})
    assert (row.range, row.tie_dependent, row.codes) == ((0.5, 0.5), 0, set())


def test_groups_and_trends_have_ranges_too():
    result = checked(PROMPT, TIED + "\nr,2024-02-01 09:00,A\nr,2024-02-01 09:10,B")
    assert result.by("agent").select("group", "rate", "rate_min", "rate_max").rows() == [
        ("p", 1, 0, 1),
        ("q", 0, 0, 1),
        ("r", 1, 1, 1),
    ]
    assert result.over_time().select("rate_min", "rate_max").rows() == [(0, 1), (1, 1)]


def test_a_verdict_that_passes_to_a_tied_row_of_another_group_is_a_doubt_for_the_groups():
    rows = log(
        "p,2024-01-01 09:00,A,x", "p,2024-01-01 09:00,A,y", LATER + ",", header="agent,time,action,unit"
    )
    result = checked("Does(a, A) -> later[0, 1h] Does(a, A)", rows, by="unit")
    assert result.by("unit")["rate_min", "rate_max"].rows() == [(0, 1), (0, 1)]


def test_a_day_case_is_not_taken_for_a_stay_that_never_ends():
    stay = ["p,2024-01-01 09:00,A", "p,2024-01-01 10:00,B", "p,2024-01-01 11:00,C"]
    day_case = ["q,2024-01-01 09:00,A", "q,2024-01-01 09:00,C"]
    duty = "every 24h from Does(a, A) until Does(a, C)"
    assert summary("Does(a, B)", log(*stay, *day_case, LATER), duty).range == (1, 1)
    assert summary("Does(a, B)", log(*stay, *day_case[::-1], LATER), duty).range == (1 / 61, 1)


def test_a_verdict_that_only_passes_to_another_tied_row_is_no_doubt():
    rows = log("p,2024-01-01 09:00,A,1", "p,2024-01-01 09:00,A,2", LATER + ",", header="agent,time,action,x")
    assert summary("Does(a, A) -> later[0, 1h] Does(a, A)", rows).range == (0.5, 0.5)


@pytest.mark.parametrize(
    "rule",
    [
        PROMPT,
        "Does(a, B) -> earlier Does(a, A)",
        "Does(a, A) -> next Does(a, B)",
        "Does(a, A) -> (not Does(a, C) until Does(a, B))",
        "first -> Does(a, A)",
    ],
)
def test_the_range_is_that_of_all_orders_of_three_tied_rows(rule):
    """Each agent is one order of one run, so the orders of a run are its fellow agents."""
    runs = ["".join(run) for run in product("ABC", repeat=3)]
    rows = log(
        *(f"{run},2024-01-01 09:00,{action},{n}" for run in runs for n, action in enumerate(run)),
        "z,2024-03-01 12:00,,0",
        header="agent,time,action,row",
    )
    groups = {row["group"]: row for row in checked(rule, rows).by("agent").to_dicts()}
    for run in groups.keys() - {"z"}:
        rates = [groups["".join(order)]["rate"] for order in permutations(run)]
        assert (groups[run]["rate_min"], groups[run]["rate_max"]) == (min(rates), max(rates)), run


def test_an_order_can_decide_whether_a_spell_opens_and_what_another_agent_did():
    rows = log("p,2024-01-01 09:00,A", "p,2024-01-01 09:00,B", "p,2024-01-02 09:00,C", LATER)
    assert summary("Does(a, B)", rows, "every 24h from Does(a, A) until Does(a, C)").range == (0, 1)
    rows = log(
        "k,2024-01-01 09:00,A,Chief",
        "k,2024-01-01 09:00,B,Chief",
        *(f"p{n},2024-01-01 10:00,C,Assistant" for n in range(9)),
        header="agent,time,action,role",
    )
    signed = "Does(a, C) -> exists b: Chief (once (Does(b, B) and earlier Does(b, A)))"
    assert summary(signed, rows).range == (0, 1)


# Duplicates

RETEST = "Does(a, A) and a.x > 2 -> later[0, 6h] Does(a, A)"
TWICE = log(*["p,2024-01-01 08:00,A,4.1"] * 2, "z,2024-02-01 08:00,A,1", header="agent,time,action,x")


@pytest.mark.parametrize(
    ("ruling", "rate", "range_"), [(None, 0.5, (0, 0.5)), ("drop", 0, (0, 0)), ("keep", 0.5, (0.5, 0.5))]
)
def test_duplicate_rows_may_be_copies(ruling, rate, range_):
    row = summary(RETEST, TWICE, read={"duplicates": ruling})
    assert (row.rate, row.range, "duplicate-rows" in row.codes) == (rate, range_, ruling is None)


@pytest.mark.parametrize("ending", ["csv", "parquet", "jsonl"])
@pytest.mark.parametrize(("samples", "least"), [("abc", 0.5), ("aac", 0)])
def test_a_duplicate_is_equal_in_the_columns_that_no_norm_reads_too(tmp_path, ending, samples, least):
    table, path = frame(TWICE).with_columns(sample=pl.Series(list(samples))), tmp_path / f"log.{ending}"
    {"csv": table.write_csv, "parquet": table.write_parquet, "jsonl": table.write_ndjson}[ending](path)
    norms = normdsl.parse(f"{VOCABULARY}norm n {{ forall a ({RETEST}) }}")
    assert normdsl.check(norms, path).summary["rate_min"][0] == least


def test_duplicates_are_found_far_apart_in_a_file_and_among_many_tied_rows():
    others = [f"p,2024-01-01 08:00,other{n}," for n in range(12)]
    header, first, second, last = TWICE.splitlines()
    assert summary(RETEST, log(first, *others, last, second, header=header)).rate_min == 0


def test_a_file_exported_twice_has_no_doubt_where_the_rate_is_the_same():
    rows = ["p,2024-01-01 08:00,A,1", "q,2024-01-01 08:00,A,11"] * 2
    row = summary("a.x < 10", log(*rows, header="agent,time,action,x"))
    assert (row.range, row.codes) == ((0.5, 0.5), set())


def test_one_row_that_gives_two_steps_is_no_duplicate():
    tables = 'log { table { does = A  time = "time" }  table { does = A  time = "time" } }'
    rows = "agent,time,x\np,2024-01-01 08:00,4\nz,2024-02-01 08:00,1"
    assert summary(RETEST, rows, declarations=tables).range == (0.5, 0.5)


LIMIT = "Does(a, A) -> sum[0, 30] (a.x) < 500"


@pytest.mark.parametrize(
    "rows",
    [
        "agent,t,action,x\np,5,A,300\np,5,A,300",
        "agent,t,action,x,receipt\np,5,A,300,r1\np,5,B,,r2\np,5,A,300,r3",
        "agent,t,A,x\np,5,1,300\np,5,1,300",
    ],
)
def test_a_merge_may_have_lost_a_payment(rows):
    row = summary(LIMIT, rows)
    assert (row.satisfied, row.range, row.status, row.codes) == (1, (0.5, 1), 3, {"merged-rows"})
    assert summary(LIMIT, rows, read={"duplicates": "keep"}).violated == 1
    assert summary(LIMIT, rows, read={"duplicates": "drop"}).range == (1, 1)


def test_a_merge_may_have_lost_an_occasion():
    rows = "agent,t,action\np,1,A\np,2,B\nq,1,A\nq,1,A\nq,1,A\nq,9,C"
    assert summary("Does(a, A) -> eventually[0, 3] Does(a, B)", rows).range == (0.25, 0.5)


def test_a_merge_is_no_doubt_where_nothing_repeats_or_nothing_is_counted():
    assert summary(LIMIT, "agent,t,action,x\np,5,A,300\np,5,B,300").codes == set()
    assert summary(LIMIT, "agent,t,action,x,ok\np,5,A,,\np,5,,300,\np,5,,,yes").codes == set()
    assert summary("Does(a, A) -> Does(a, B)", "agent,t,action\np,5,A\np,5,A\np,5,B").codes == set()


def test_repeats_that_differ_are_steps_of_their_own_when_they_are_kept():
    rows = "agent,t,action,x\np,5,A,300\np,5,A,250\nq,5,A,1"
    with pytest.raises(normdsl.InputError, match="--duplicates keep"):
        summary(LIMIT, rows)
    result = checked(LIMIT, rows, read={"duplicates": "keep"})
    assert result.verdicts["agent", "verdict"].rows() == [
        ("p", "satisfied"),
        ("p", "violated"),
        ("q", "satisfied"),
    ]


# Bare dates


def within(window):
    return f"Does(a, A) -> eventually{window} Does(a, B)"


@pytest.mark.parametrize("step", [None, "time"])
@pytest.mark.parametrize(
    ("window", "day", "range_"),
    [
        ("[0, 1h]", 1, (0, 1)),
        ("[0, 1h]", 2, (0, 1)),
        ("[0, 1h]", 3, (0, 0)),
        ("[2h, 4h]", 1, (0, 1)),
        ("[2h, 4h]", 2, (0, 1)),
        ("[0, 36h]", 1, (1, 1)),
        ("[0, 36h]", 2, (0, 1)),
        ("[0, 36h]", 3, (0, 1)),
        ("[0, 36h]", 4, (0, 0)),
        ("[0, 2d]", 1, (1, 1)),
        ("[0, 48h]", 3, (1, 1)),
        ("[0, 2d]", 4, (0, 0)),
        ("[0, 2 days]", 3, (1, 1)),
    ],
)
def test_two_dates_tell_only_about_whole_days(window, day, range_, step):
    rows = log("p,2024-01-01,A", f"p,2024-01-0{day},B", "z,2024-01-09,C")
    assert summary(within(window), rows, read={"step": step, "ties": "file"}).range == range_


@pytest.mark.parametrize(
    ("rule", "first", "second", "range_"),
    [
        ("Does(a, B) -> once[0, 72h] Does(a, A)", "2024-02-03 09:00", "2024-02-03", (0, 1)),
        ("Does(a, B) -> once[0, 72h] Does(a, A)", "2024-02-02 09:00", "2024-02-03", (1, 1)),
        ("Does(a, B) -> once[0, 72h] Does(a, A)", "2024-01-31 09:00", "2024-02-03", (0, 1)),
        (within("[0, 5min]"), "2024-02-03 09:17", "2024-02-03", (0, 1)),
        (within("[10min, 15min]"), "2024-02-03", "2024-02-03 09:17", (0, 1)),
        (within("[0, 5min]"), "2024-02-03 09:17", "2024-02-04", (0, 0)),
        (within("[0, 30d]"), "2024-01-01", "2024-01-31", (1, 1)),
        ("Does(a, A) -> hour(t) = 10", "2024-02-03", "2024-02-04 09:00", (0, 1)),
        ("Does(a, A) -> weekday(t) = 6", "2024-02-03", "2024-02-04 09:00", (1, 1)),
        (
            'Does(a, A) -> t > "2024-02-03 09:00" and t < "2024-02-03 17:00"',
            "2024-02-03",
            "2024-02-04",
            (0, 1),
        ),
        ('Does(a, A) -> t < "2024-02-03 23:00"', "2024-02-03", "2024-02-04 09:00", (0, 1)),
    ],
)
def test_a_bare_date_may_be_anywhere_in_its_day(rule, first, second, range_):
    rows = log(f"p,{first},A", f"p,{second},B", "p,2024-01-01 10:00,C", LATER)
    assert summary(rule, rows).range == range_
    settled = summary(rule, rows, read={"dates": "midnight"})
    assert settled.range == (settled.rate, settled.rate)


@pytest.mark.parametrize(("ties", "range_"), [(None, (0, 1)), ("file", (0, 0))])
def test_two_rows_of_one_date_may_be_in_either_order_and_hours_apart(ties, range_):
    rows = log("p,2024-01-01,B", "p,2024-01-01,A", LATER)
    assert summary(within("[2h, 6h]"), rows, read={"ties": ties}).range == range_


def test_two_rows_of_one_date_and_action_may_be_nearly_a_day_apart():
    rows = log("p,2024-01-01,A,1", "p,2024-01-01,A,2", LATER + ",", header="agent,time,action,x")
    assert summary("Does(a, A) -> not later[0, 20h] Does(a, A)", rows).range == (0.5, 1)


def test_a_day_between_two_dates_is_24_hours_though_the_clocks_change():
    rows = log("p,2024-10-01,A", "p,2024-10-31,B", "z,2024-12-01,C")
    row = summary(within("[0, 30d]"), rows, as_of="2024-10-31", read={"timezone": "Europe/Amsterdam"})
    assert (row.satisfied, row.range) == (1, (1, 1))


@pytest.mark.parametrize(
    "rule",
    [
        within("[0, 4h]"),
        within("[1h, 30h]"),
        "Does(a, B) -> once[0, 2h] Does(a, A)",
        "Does(a, A) -> not later[0, 6h] Does(a, A)",
        "Does(a, B) -> earlier Does(a, A)",
    ],
)
@pytest.mark.parametrize("share_bare", [0.3, 1])
def test_the_range_holds_the_rate_of_the_times_that_were_cut_off(rule, share_bare):
    generator = np.random.default_rng(1)
    minutes = generator.integers(3 * 24 * 60, size=(300, 3))
    rows = [
        (
            f"p{agent}",
            datetime(2024, 1, 1) + timedelta(minutes=int(minute)),
            "AB"[generator.integers(2)],
            f"{n}",
        )
        for agent, own in enumerate(np.sort(minutes))
        for n, minute in enumerate(own)
    ]
    exact = pl.DataFrame(rows, ["agent", "time", "action", "row"], orient="row")
    bare = pl.Series(generator.random(len(rows)) < share_bare)
    cut = exact.with_columns(pl.col("time").dt.strftime("%F %R"))
    cut = cut.with_columns(time=pl.when(bare).then(pl.col("time").str.head(10)).otherwise("time"))
    truth, seen = (checked(rule, table, as_of="2024-02-01").by("agent") for table in (exact, cut))
    outside = (truth["rate"] < seen["rate_min"]) | (truth["rate"] > seen["rate_max"])
    assert (truth["rate"] != seen["rate"]).any() or share_bare == 1
    assert seen.filter(outside)["group"].to_list() == []


# Pooled ids, and codes that may mean missing


def pooled(name, others):
    rows = [
        f"{agent},2024-01-01 10:{minute},{action}"
        for agent in (name, *others)
        for minute, action in ((10, "A"), (20, "B"))
    ]
    return log(*rows, f"{others[0]},2024-03-01 12:00,C")


@pytest.mark.parametrize(
    ("name", "others"),
    [("NULL", ["101"]), ("NA", ["P1"]), ("None", ["ann"]), ("#N/A", ["A"]), ("NULL", ["ABC"]), ("?", ["7"])],
)
def test_rows_pooled_under_an_id_unlike_the_others_are_in_doubt(name, others):
    row = summary(PROMPT, pooled(name, others))
    assert (row.rate, row.range, row.codes) == (1, (0.5, 1), {"pooled-id"})
    kept, dropped = (summary(PROMPT, pooled(name, others), read={"pooled": key}) for key in ("keep", "drop"))
    assert [(one.satisfied, one.range) for one in (kept, dropped)] == [(2, (1, 1)), (1, (1, 1))]


@pytest.mark.parametrize(("name", "others"), [("NA", ["A", "ZZ", "ABC"]), ("NA", ["B"]), ("Nan", ["Bob"])])
def test_an_id_like_the_others_is_an_agent(name, others):
    assert summary(PROMPT, pooled(name, others)).codes == set()


def test_one_odd_id_does_not_vouch_for_null():
    assert summary(PROMPT, pooled("NULL", ["1", "2", "3", "4", "TEST"])).codes == {"pooled-id"}


def test_a_log_of_pooled_rows_alone_has_a_range():
    result = checked(PROMPT, log("NULL,2024-01-01 10:10,A", "NULL,2024-01-01 10:20,B"), as_of="2024-02-01")
    assert result.by("agent")["rate_min", "rate_max"].rows() == [(0, 1)]


SIGNERS = "agent,t,action,unit\np,1,B,NULL\nq,1,B,NA\nr,1,B,#N/A\ns,1,B,ann"


@pytest.mark.parametrize(
    ("block", "violated", "range_"),
    [("", 2, (0.25, 0.5)), ('missing = ["NA"]', 3, (0.25, 0.25)), ("missing = []", 2, (0.5, 0.5))],
)
def test_null_is_missing_in_a_text_and_na_may_be(block, violated, range_):
    row = summary("known(a.unit)", SIGNERS, declarations=f"log {{ {block} }}")
    assert (row.violated, row.range, "missing-code" in row.codes) == (violated, range_, not block)


def test_a_code_that_a_norm_names_is_real():
    row = summary('known(a.unit) -> a.unit = "NA"', SIGNERS)
    assert (row.range, row.codes) == ((0.5, 0.5), set())


def test_nobody_passes_for_a_second_pair_of_eyes():
    rows = "agent,t,action,unit\n" + "".join(
        f"{n},1,A,ann\n{n},2,B,{who}\n" for n, who in enumerate(["NULL", "NA"])
    )
    row = summary("four_eyes(Does(a, A), Does(a, B), a.unit)", rows, declarations="import std.patterns")
    assert (row.undecided, row.range, row.status) == (1, (0, 1), 3)


def test_null_is_no_role_and_no_group():
    rows = "agent,t,action,role,unit\np,1,A,NULL,null\nq,1,A,Chief,x"
    result = checked("Role(a, Chief)", rows, by="unit")
    assert result.by("unit")["group", "undecided"].rows() == [("x", 0), (None, 1)]


def test_missing_texts_are_a_flag_and_a_key_of_a_scenario(tmp_path):
    (tmp_path / "log.csv").write_text(SIGNERS + "\n")
    stage = 'scenario "s" { check { log = "log.csv"  missing = ["NA", "ann"] } }'
    path = tmp_path / "s.scenario"
    path.write_text(f"{VOCABULARY}norm n {{ forall a (known(a.unit)) }}\n{stage}")
    flags = "--missing", "NA", "--missing", "ann", "--format", "json"
    assert normdsl_command("check", path, tmp_path / "log.csv", *flags).json["norms"][0]["violated"] == 4
    assert normdsl.run(path, tmp_path / "out").table("check.norms")["violated"][0] == 4


def test_files_of_a_folder_add_up_under_readings_that_only_some_have(tmp_path):
    whole = pl.read_csv(
        io.StringIO(TWICE + "\nNULL,2024-01-01 08:00,A,3\nNULL,2024-01-01 09:00,A,1\n7,2024-01-02 08:00,A,3")
    )
    whole = whole.with_columns(pl.col("agent").replace({"p": "1", "z": "2"}))
    (tmp_path / "log").mkdir()
    for name, rows in groupby(whole.rows(), lambda row: row[0] in ("1", "2")):
        pl.DataFrame(list(rows), whole.schema, orient="row").write_csv(tmp_path / "log" / f"{name}.csv")
    norms = normdsl.parse(f"{VOCABULARY}norm n {{ forall a ({RETEST}) }}")
    one, folder = normdsl.check(norms, whole), normdsl.check(norms, tmp_path / "log", jobs=1)
    assert one.summary["rate", "rate_min", "rate_max"].row(0) == (0.5, 0, 0.5)
    assert folder.summary.equals(one.summary)
    assert folder.over_time().equals(one.over_time())


@settings(max_examples=60)
@given(cases(ALL_FEATURES - {"every"}))
def test_whatever_reversing_the_ties_changes_is_counted(case):
    """On random norms, so that no short cut passes over a tie that matters."""
    moments = groupby(
        sorted(case.rows, key=lambda row: (row.time, row.agent)), lambda row: (row.time, row.agent)
    )
    turned = replace(case, rows=tuple(row for _, tied in moments for row in reversed(list(tied))))
    ours, theirs = literal.verdicts(case), literal.verdicts(turned)
    log = normdsl.read_log(case.frame(), as_of=case.as_of)
    found = normdsl.check(case.norms(), log, open=case.open, start=case.start).summary["tie_dependent"][0]
    assert found >= max((ours - theirs).total(), (theirs - ours).total())


def test_bare_dates_may_follow_an_exact_row_in_another_order():
    rows = "agent,time,action\np,2024-01-01,A\np,2024-01-01,B\np,2024-01-01 16:10,B\nz,2024-02-01 09:00,B"
    assert summary("Does(a, A) -> eventually[0, 1 days] Does(a, B)", rows).range == (0, 1)


def test_rows_under_a_formulas_error_are_pooled():
    rows = "agent,time,action\np1,1,A\np1,2,B\n#REF!,1,A\n#REF!,2,B"
    assert summary("Does(a, A) -> eventually Does(a, B)", rows).range == (0.5, 1)
