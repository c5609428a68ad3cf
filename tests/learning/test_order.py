"""The order of a log's rows does not change what is found."""

import polars as pl
import pytest

import normdsl
from support.learning import cases, events, formulas, titles


def visits(draw):
    """Triage often has the time of the arrival. Two tests always share theirs, and either may be listed first."""
    triage, tests = draw.choice([0, 0.01, 0.02], p=[0.4, 0.3, 0.3]), draw.uniform(0.03, 0.08)
    both = [(name, tests) for name in draw.permutation(["Blood", "Urine"]).tolist()]
    return [("Arrive", 0), ("Triage", triage), *both, ("Leave", draw.uniform(0.1, 3))]


def test_events_in_any_order_give_the_same_result():
    log = events(agents=12).with_columns(kind=pl.format("k{}", pl.col("time").dt.second() % 15))
    ours, theirs = (normdsl.learn(rows) for rows in (log, log.reverse()))
    assert len(ours.norms) == 2
    assert ours.summary.equals(theirs.summary)
    assert (ours.text, ours.candidates) == (theirs.text, theirs.candidates)


def test_steps_in_any_order_give_the_same_result(make_clinic):
    log = make_clinic()
    ours, theirs = (normdsl.learn(rows) for rows in (log, log.sample(fraction=1, shuffle=True, seed=1)))
    assert ours.summary.equals(theirs.summary)


def test_tied_rows_in_any_order_give_the_same_norms():
    log = cases(visits, timed=True)
    ours, *others = map(normdsl.learn, (log, log.reverse(), log.sample(fraction=1, shuffle=True, seed=1)))
    assert {"Arrive comes first", "Triage follows Arrive within 30min"} <= titles(ours)
    assert not any("Blood" in title and "Urine" in title for title in titles(ours))
    for theirs in others:
        assert ours.summary["formula", "lift", "z"].equals(theirs.summary["formula", "lift", "z"])
    warned = [
        any("not in their usual order" in note.message for note in one.notes) for one in (ours, *others)
    ]
    assert warned == [False, True, True]


@pytest.mark.parametrize(("before", "after"), [(0.1, 0), (0.35, 0.3)], ids=["mostly tied", "either way"])
def test_no_order_is_made_up_for_tied_rows(before, after):
    def course(draw):
        opened, gap = (
            draw.uniform(0.1, 9),
            draw.choice([1e-5, -1e-5, 0], p=[before, after, 1 - before - after]),
        )
        pair = [("Approve", opened), ("Register", opened + gap)]
        return [("Open", 0), *pair[:: draw.choice([1, -1])]]

    found = formulas(normdsl.learn(cases(course, timed=True)))
    assert found
    assert not any("Approve" in formula and "Register" in formula for formula in found)


@pytest.mark.parametrize(("ties", "learnt"), [(None, False), ("file", True)])
def test_the_order_of_tied_rows_is_learnt_if_it_is_vouched_for(ties, learnt):
    log = cases(lambda draw: [("Open", 0), ("Assign", 0), ("Close", draw.uniform(0.1, 9))], timed=True)
    assert ("Open comes first" in titles(normdsl.learn(normdsl.read_log(log, ties=ties)))) is learnt


def test_a_state_that_gives_the_event_away_does_not_say_which_comes_first():
    log = cases(lambda draw: [("Open", 0), ("Assign", 0), ("Close", draw.uniform(0.1, 9))], timed=True)
    weight = pl.when(pl.col("action") == "Open").then(pl.int_range(pl.len()) % 47)
    assert not any("weight" in title for title in titles(normdsl.learn(log.with_columns(weight=weight))))


def test_a_few_tied_rows_out_of_order_get_no_warning():
    def course(draw):
        return [("Open", 0), ("Assign", 0 if draw.random() < 0.05 else 0.01), ("Close", draw.uniform(0.1, 9))]

    result = normdsl.learn(cases(course, timed=True).reverse())
    assert 0.9 < result.summary.filter(title="Open comes first")["rate"].item() < 0.98
    assert not any("usual order" in note.message for note in result.notes)
