"""Rows to steps, and the faults that users of other checkers report."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import normdsl
from normdsl.diagnostics import InputError
from normdsl.logs.layout import stable_order
from support.logs import histories, instant, norms, refusal, said, steps

WITHIN_AN_HOUR = "Does(a, Order) -> eventually[0, 1h] Does(a, Give)"


def counts(path, formula, **flags):
    rules = norms(formula)
    row = normdsl.check(rules, normdsl.read_log(path, **flags)).summary.row(0, named=True)
    return row["satisfied"], row["violated"], row["undecided"]


def test_offsets_are_converted_not_relabelled(saved):
    path = saved("agent,time,action\na,2024-01-01T08:00+01:00,Order\na,2024-01-01T02:30-05:00,Give\n")
    assert counts(path, WITHIN_AN_HOUR) == (1, 0, 0)
    assert counts(path, "Does(a, Give) -> hour(t) = 2") == (1, 0, 0)


def test_a_window_across_a_daylight_saving_change(saved):
    path = saved("agent,time,action\na,2024-03-31 01:45,Order\na,2024-03-31 03:15,Give\n")
    assert counts(path, WITHIN_AN_HOUR) == (0, 1, 0)
    assert counts(path, WITHIN_AN_HOUR, timezone="Europe/Amsterdam") == (1, 0, 0)


def test_a_misspelt_attribute_is_an_error(saved):
    path = saved("agent,t,action,dosis\na,1,Order,2\n")
    message = refusal(path, "a.dose > 1 and a.ok")
    assert "no column `dose`" in message
    assert "no column `ok`" in message
    assert len(histories(path)) == 1


def test_a_missing_role_column_matters_only_if_it_is_read(saved):
    path = saved("agent,t,action,grade\na,1,Order,Nurse\n")
    assert "--role" in refusal(path, "Role(a, Nurse)")
    assert histories(path, "Role(a, Nurse)", role="Grade").roles.names == ["Nurse"]


ROWS = st.lists(
    st.tuples(st.sampled_from("abcd"), st.integers(0, 4), st.sampled_from(["Order", "Give", "Rest", None])),
    min_size=1,
    max_size=14,
)


@settings(max_examples=80)
@given(ROWS, st.sampled_from(["whole", "timestamps", "merged ties", "none"]))
def test_no_row_is_lost_and_ties_keep_their_order(rows, clock):
    stamp = {day: f"2024-01-1{day}" for day in range(5)}
    expected = {}
    for agent in dict.fromkeys(agent for agent, _, _ in rows):
        own = [
            (time, action if action in ("Order", "Give") else "")
            for who, time, action in rows
            if who == agent
        ]
        if clock == "none":
            own = [(number, action) for number, (_, action) in enumerate(own, 1)]
        elif clock != "timestamps":
            own = [(t, "+".join(a for a in ("Order", "Give") if (t, a) in own)) for t in dict(own)]
        own = sorted(own, key=lambda step: step[0])
        expected[agent] = own if clock in ("whole", "none") else [(instant(stamp[t]), a) for t, a in own]
    frame = pl.DataFrame(rows, {"agent": pl.String, "t": pl.Int64, "action": pl.String}, orient="row")
    if clock != "whole":
        frame = frame.drop("t") if clock == "none" else frame.with_columns(pl.col("t").replace_strict(stamp))
    log = histories(frame, step="time" if clock == "merged ties" else None)
    assert list(steps(log).items()) == list(expected.items())
    assert log.timed == (clock != "none")


@pytest.mark.parametrize("spread", [5, 2**62])
def test_the_packed_sort_is_stable(spread):
    keys = np.random.default_rng(0).choice([-spread, 0, 1, spread], 500)
    np.testing.assert_array_equal(stable_order(keys), np.argsort(keys, kind="stable"))


def test_merged_rows_share_their_states_and_must_agree(saved):
    text = "agent,t,action,dose,role\na,1,Order,,\nb,1,Order,5,Chief\na,1,Give,2,Nurse\na,1,Give,2.0,\n"
    log = histories(saved(text), "a.dose > 0 and Role(a, Nurse)")
    assert log.states["dose"].tolist() == [2, 5]
    assert [log.roles.names[code] for code in log.roles.codes] == ["Nurse", "Chief"]
    message = refusal(saved(text + "a,1,,,\na,1,,3,\n"), "a.dose > 0")
    assert all(words in message for words in ("`3` in column `dose` differs from `2.0`", "line 5", "line 7"))
    assert "`Chief` in column `role` differs" in refusal(saved(text + "a,1,,,Chief\n"), "Role(a, Nurse)")


def test_a_visit_is_one_step_at_its_first_time(saved):
    rows = [
        ("a", 3, "Give", "v1"),
        ("a", 2, "Give", ""),
        ("a", 1, "Order", "v1"),
        ("a", 4, "Order", ""),
        ("b", 5, "Give", "v1"),
    ]
    path = saved("agent,time,action,visit\n" + "".join("{},2024-01-0{},{},{}\n".format(*row) for row in rows))
    day = {number: instant(f"2024-01-0{number}") for number in range(1, 6)}
    assert steps(histories(path, step="visit")) == {
        "a": [(day[1], "Order+Give"), (day[2], "Give"), (day[4], "Order")],
        "b": [(day[5], "Give")],
    }


def test_wide_form(saved):
    path = saved("agent,t,order,GIVE\na,1,1,0\na,2,1,yes\na,3,0,\n")
    assert steps(histories(path)) == {"a": [(1, "Order"), (2, "Order+Give"), (3, "")]}
    assert "`2` in column `Order` is not a bool" in refusal(saved("agent,t,Order\na,1,1\na,2,2\n"))
    path = saved("agent,t,Order,Given\na,1,1,0\n")
    assert "none for `Give`" in refusal(path, "Does(a, Give)")
    assert len(histories(path)) == 1
    assert "--action" in refusal(saved("agent,t,what\na,1,Order\n"))


def test_more_actions_than_a_byte_holds():
    names = [f"A{number}" for number in range(20)]
    rules = normdsl.parse(f"action Does({{{', '.join(names)}}}) norm n {{ forall a (Does(a, A19)) }}")
    long = pl.DataFrame({"agent": "a", "t": range(20), "action": names})
    wide = long.select("agent", "t", *((pl.col("action") == name).alias(name) for name in names))
    for frame in (long, wide):
        assert steps(normdsl.read_log(frame).histories(rules)) == {"a": list(enumerate(names))}


def test_lifecycle(saved):
    path = saved("agent,action,lifecycle\na,Order,start\na,Order,COMPLETE\na,Give,\n")
    log = histories(path)
    assert steps(log) == {"a": [(1, "Order"), (2, "Give")]}
    assert "leaves out 1 of 3 rows" in said(log)
    assert len(histories(path, before="log { lifecycle = all }")) == 3
    assert len(histories(path, lifecycle="start")) == 1
    assert len(histories(saved("agent,action,lifecycle\na,Order,start\na,Give,start\n"))) == 2
    assert "--lifecycle" in refusal(saved("agent,action,lifecycle\na,Order,start\na,Order,end\n"))


def test_dates_under_another_name_are_not_ignored(saved):
    path = saved("agent,action,seen\na,Give,2024-01-02\na,Order,2024-01-01\n")
    assert "--time 'seen'" in refusal(path)
    assert steps(histories(path, time="none")) == {"a": [(1, "Give"), (2, "Order")]}


def test_as_of_ends_the_log(saved):
    path = saved("agent,time,action\na,2024-07-01T08:00+02:00,Order\na,2024-07-01T08:50+02:00,Give\n")
    log = histories(path, as_of="2024-07-01 08:30")
    assert (len(log), log.end, log.end_offset) == (1, instant("2024-07-01 06:30"), 7200)
    assert "left out 1 row after" in said(log)
    assert counts(path, WITHIN_AN_HOUR, as_of=datetime(2024, 7, 1, 8, 30)) == (0, 0, 1)
    assert "no rows are left" in refusal(path, as_of="2020-01-01")
    assert "not a time of this log" in refusal(path, as_of=5)


def test_time_states(saved):
    path = saved(
        "agent,time,action,due\na,2024-01-01T08:00+01:00,Give,2024-01-01T07:30Z\nb,2024-01-01T09:00+01:00,Give,2024-01-01T07:30Z\nc,2024-01-01T09:00Z,Give,\n"
    )
    assert counts(path, "t <= a.due") == (1, 1, 1)
    assert "--timezone" in refusal(
        saved("agent,time,due\na,2024-01-01T08:00Z,2024-01-02 09:00\n"), "t <= a.due"
    )
    assert "mix whole-number times" in refusal(saved("agent,time,due\na,3,2024-01-02\n"), "t <= a.due")


@pytest.mark.parametrize(
    ("text", "formula", "words"),
    [
        ("who,t,action\na,1,Order\n", "true", ["`who`, `t`, `action`", "--agent"]),
        ("agent,t,action\na,1,Order\n ,2,Give\n", "true", ["no agent", "line 3", "--blank-agent"]),
        ("agent,t,note\na,1,\n,,seen\n", "true", ["line 3", "`seen`"]),
        ("agent,t\na,1\na,NA\n", "true", ["`NA`", "no time", "line 3"]),
        ("agent,t\na,99999999999999999\n", "true", ["out of range"]),
        ("agent,t,action\na,1,Order\n", WITHIN_AN_HOUR, ["needs timestamps", "whole-number times"]),
    ],
)
def test_refusals(saved, text, formula, words):
    message = refusal(saved(text), formula)
    assert all(word in message for word in words)


def test_epoch_seconds_are_not_silently_whole_numbers(saved):
    assert "epoch-s" in said(histories(saved("agent,time,action\na,1706774400,Order\n")))


def test_flags_override_the_block_and_the_block_may_come_later(saved):
    log = normdsl.read_log(saved("stay,patient,what\ns1,p,Order\ns2,p,Give\n"), agent="patient")
    rules = norms(before='log { agent = "stay"  action = "what" }')
    assert steps(log.histories(rules)) == {"p": [(1, "Order"), (2, "Give")]}
    assert log.histories(rules) is log.histories(rules)
    by_stay = log.histories(rules, per="stay", columns=["What"])
    assert by_stay.agents.to_list() == ["s1", "s2"]
    assert by_stay.columns["What"].names == ["Give", "Order"]
    with pytest.raises(InputError, match="did you mean `patient`"):
        log.histories(rules, columns=["patiemt"])


@pytest.mark.parametrize(
    ("block", "words"),
    [
        ('agnet = "x"', "did you mean `agent`"),
        ('agent = "x"  agent = "y"', "set twice"),
        ('agent = "agnet"', "has no column `agnet`"),
        ('timezone = "Europe/Amsterdan"', "no time zone"),
        ('encoding = "klingon"', "no encoding"),
        ("date_format = backwards", "`day-first`"),
        ("blank_agent = nearest()", "nearest(COLUMN, LIMIT)"),
        ("does = Ordre", "did you mean `Order`"),
        ('states = {dos: "t"}', "did you mean `dose`"),
        ("lookup codes { }", "a column to match"),
        ("table other { }", "is a single table"),
    ],
)
def test_mistakes_in_the_block_are_underlined(saved, block, words):
    message = refusal(saved("agent,t,action\na,1,Order\n"), before=f"log {{ {block} }}")
    assert words in message
    assert "^" in message


def test_dates_without_separators_are_pointed_out(saved):
    assert "read as whole numbers" in said(histories(saved("agent,time,action\np,20240131,Order\n")))
