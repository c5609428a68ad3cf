"""The learnt file reads the log as `learn` did, and says what was counted."""

import polars as pl
import pytest

import normdsl
from support.learning import cases, fines, notes, titles

HOLIDAYS = [f"2022-{month:02d}-{day:02d}" for month in range(3, 9) for day in range(1, 29)]
# With these holidays, the filter keeps some six months more of the log.
FILTERED = f"""
holidays = {{{", ".join(f'"{day}"' for day in HOLIDAYS)}}}
log {{ where (workday(time) - workday("2022-03-01") < 200) }}
action Does({{Fine, Send, Pay}})
norm sent {{ forall a (Does(a, Fine) -> later[0, 60d] Does(a, Send or Pay)) }}
"""


@pytest.fixture(scope="module")
def log():
    return cases(lambda draw: fines(draw) + notes(draw, 120))


@pytest.mark.parametrize("role", ["against", "space"])
def test_a_filter_by_working_days_keeps_its_holidays(log, role):
    given = normdsl.parse(FILTERED)
    learnt = normdsl.learn(log, **{role: given})
    assert learnt.steps == normdsl.check(given, log).steps
    checked = normdsl.check(normdsl.parse(learnt.text), log)
    assert checked.steps == learnt.steps
    assert checked.summary["rate"].to_list() == learnt.summary["rate"].to_list()


def test_two_calendars_cannot_go_into_one_file(log):
    candidates = normdsl.parse(
        'holidays = {"2022-01-03"} action Does({Fine, Send, Pay})'
        "norm soon { forall a (Does(a, Fine) -> later[0, 45 workdays] Does(a, Send or Pay)) }"
    )
    with pytest.raises(normdsl.InputError, match="different holidays"):
        normdsl.learn(log, space=candidates, against=normdsl.parse(FILTERED))


def test_an_action_may_be_named_like_a_variable(make_clinic):
    learnt = normdsl.learn(make_clinic().rename({"Scan": "a"}))
    assert any('Does(a, "a")' in formula for formula in learnt.summary["formula"])


def test_a_title_keeps_a_text_that_looks_like_a_state(make_clinic):
    ward = pl.when(pl.col("fever") > 39).then(pl.lit("a.m.")).otherwise(pl.lit("a.n."))
    learnt = normdsl.learn(make_clinic().with_columns(fever=ward))
    assert any('"a.m."' in title or '"a.n."' in title for title in titles(learnt))
