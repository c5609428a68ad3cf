"""Small logs on which one of the learner's tuned constants decides. `benchmarks.learn_constants` turns each off."""

from datetime import timedelta
from importlib.resources import files
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import normdsl
from support.learning import cases, events, formulas, notes, titles

SHAPE = (20, 300)
AGENT, TIME = np.indices(SHAPE)
WARD = files("normdsl.scenarios") / "data" / "ward_log.csv"
# These seeds were picked because each is learnt wrongly once some constant of the search is turned off.
PLANTED = [
    ("permits", 1254, 15_000, True),
    ("tickets", 454, 15_000, True),
    ("factory", 204, 15_000, False),
    ("school", 654, 15_000, True),
    ("school", 73_002, 30_000, True),
    ("factory", 257, 40_000, True),
]


def grid(**columns):
    """A log of steps, from an array for each column."""
    columns = {"agent": AGENT, "t": TIME, **columns}
    return pl.DataFrame({name: np.broadcast_to(values, SHAPE).ravel() for name, values in columns.items()})


def chance(seed=0):
    """Gives a function from a rate, or an array of rates, to whether an action is done at each step."""
    draw = np.random.default_rng(seed)
    return lambda rate: draw.random(SHAPE) < rate


def level(high):
    return np.where(high, "high", "low")


def orders(rate, by_chance, heeded, delays):
    """A scan follows a share of the orders, after 1, 2 or more steps with the chances in `delays`."""
    done, longest = chance(), len(delays)
    order, scan = done(rate), done(by_chance)
    who, when = np.nonzero(order[:, :-longest] & done(heeded)[:, :-longest])
    scan[who, when + 1 + np.random.default_rng(1).choice(longest, len(who), p=delays)] = True
    return grid(Order=order, Scan=scan, Note=done(0.3))


def test_a_role_shuns_only_what_it_never_does_and_others_often_do():
    done, chief = chance(), AGENT % 2 == 0
    rates = {"Never": (0.003, 0.3), "Seldom": (0.05, 0.3), "Rare": (0, 0.04)}
    actions = {name: done(np.where(chief, *both)) for name, both in rates.items()}
    result = normdsl.learn(grid(role=np.where(chief, "Chief", "Intern"), **actions))
    assert result.habits["title"].to_list() == ["No Never when the role is Chief"]


def test_a_habit_of_cases_is_in_nine_of_ten_and_not_many_times():
    def course(draw):
        shares = {"Nearly": 0.95, "Mostly": 0.8}
        some = [(name, draw.uniform(0, 9)) for name, share in shares.items() if draw.random() < share]
        return [*some, *notes(draw, 9), *notes(draw, 9)]

    assert normdsl.learn(cases(course, 200, timed=True)).habits["title"].to_list() == ["Nearly at least once"]


def test_a_text_of_many_values_is_a_label():
    code = np.random.default_rng(1).integers(40, size=SHAPE).clip(4)
    log = grid(
        remark=np.char.add("r", code.astype(str)),
        Sign=chance()(np.where(code == 4, 0.9, 0.2)),
        Note=chance(2)(0.3),
    )
    assert not any("remark" in formula for formula in formulas(normdsl.learn(log)))


def test_a_text_state_that_moves_two_actions_links_neither():
    done = chance()
    high = done(0.3)
    log = grid(level=level(high), **{name: done(np.where(high, 0.85, 0.05)) for name in "AB"}, C=done(0.3))
    space = normdsl.parse("""
        action Does({A, B, C})
        state level: text
        norm linked { forall a (Does(a, A) -> Does(a, B)) }
        norm other { forall a (a.level = "high" -> Does(a, C)) }
    """)
    assert normdsl.learn(log, space=space).summary.is_empty()
    assert normdsl.learn(log, space=space, ignore="level").summary["name"].to_list() == ["linked"]


def test_two_actions_that_came_in_together_are_no_norm():
    done, rate = chance(), np.where(TIME < 200, 0.03, 0.75)
    assert formulas(normdsl.learn(grid(A=done(rate), B=done(rate)))) == set()


def test_what_nearly_always_applies_is_no_norm():
    done = chance()
    usual = done(0.93)
    log = grid(level=level(usual), Work=done(np.where(usual, 0.75, 0.5)), Note=done(0.3))
    assert formulas(normdsl.learn(log)) == set()


def test_a_few_long_runs_are_too_few_observations():
    done, spell = chance(), (AGENT < 6) & (TIME // 40 == AGENT + 1)
    log = grid(level=level(spell), Call=done(np.where(spell, 0.9, 0.2)), Note=done(0.3))
    assert 'Call when level = "high"' not in titles(normdsl.learn(log, held_out=0))


def test_what_goes_with_a_habit_is_no_norm():
    done = chance()
    wash = done(0.7)
    assert (
        titles(normdsl.learn(grid(Wash=wash, Dry=done(np.where(wash, 0.8, 0.45)), Note=done(0.3)))) == set()
    )


def test_triggers_that_fit_alike_are_rivals_and_share_the_score():
    log = orders(0.05, 0.05, 0.85, [0.5, 0.5])
    missed = pl.col("Order") & pl.col("Scan").shift(-1)
    log = log.with_columns(Twin=pl.col("Order"), Worse=pl.col("Order") & ~(missed & (missed.cum_sum() <= 3)))
    space = normdsl.parse("""
        action Does({Order, Twin, Worse, Scan})
        space by for x in {Order, Twin, Worse} { forall a (Does(a, x) -> later[0, 2] Does(a, Scan)) }
    """)
    (row,) = normdsl.learn(log, space=space, held_out=0).summary.to_dicts()
    assert 0.45 < row["posterior"] < 0.5
    assert len(row["rivals"]) == 1


def test_windows_of_a_few_shifts_are_tried():
    shifts = pl.datetime(2024, 1, 1, 6) + pl.col("t") * timedelta(hours=8)
    log = orders(0.04, 0.04, 0.9, [0.2] * 5).with_columns(t=shifts)
    assert titles(normdsl.learn(log)) == {"Scan follows Order within 1d 16h"}


def test_five_hundred_is_a_round_length():
    log = events(agents=12).with_columns((pl.col("time").dt.epoch("s") * 500 / (6 * 3600)).cast(int))
    assert "No Ship within 500 time units after Hold" in titles(normdsl.learn(log))


def test_a_deadline_that_is_met_late_is_not_read_backwards():
    log = orders(0.08, 0.02, 0.75, [0, 0.05, 0.15, 0.3, 0.5])
    assert titles(normdsl.learn(log)) == {"Scan follows Order within 5 steps"}


def test_a_deadline_leaves_out_the_few_stragglers():
    log = orders(0.03, 0.003, 0.95, [0.49, 0.48, 0.01, 0.01, 0.01])
    assert titles(normdsl.learn(log)) == {"Scan follows Order within 2 steps"}


@pytest.mark.parametrize(
    ("share", "rates", "norm"),
    [
        (0.5, (0.9, 0.33), 'Call when level = "high"'),
        (0.5, (0.67, 0.1), 'No Call when level = "low"'),
        (0.3, (0.7, 0.1), 'Call when level = "high"'),
    ],
)
def test_of_a_duty_and_its_mirror_the_norm_is_the_exception_or_else_the_better_kept(share, rates, norm):
    done = chance()
    high = done(share)
    log = grid(level=level(high), Call=done(np.where(high, *rates)), Note=done(0.3))
    assert titles(normdsl.learn(log)) == {norm}


def test_agents_who_differ_in_two_actions_make_no_alternatives_of_them():
    done, keen = chance(1), AGENT % 4 > 0
    log = orders(0.08, 0.02, np.where(keen, 0.95, 0.3), [1 / 3] * 3)
    log = log.with_columns(Call=done(np.where(keen, 0.08, 0.25)).ravel())
    assert titles(normdsl.learn(log)) == {"Scan follows Order within 3 steps"}


def test_a_rare_ban_that_is_never_broken_is_sure():
    done = chance()
    high = done(0.01)
    log = grid(level=level(high), Call=done(np.where(high, 0, 0.5)), Note=done(0.3))
    assert titles(normdsl.learn(log)) == {'No Call when level = "high"'}


def test_a_role_that_changes_with_the_event_says_who_may_do_it():
    clerical = pl.col("action").is_in(["Pay", "Bill"]) ^ (pl.col("time").dt.second() < 3)
    log = events(agents=10).with_columns(
        role=pl.when(clerical).then(pl.lit("Clerk")).otherwise(pl.lit("Driver"))
    )
    assert "Pay only when the role is Clerk" in titles(normdsl.learn(log))


def test_the_ward_has_bursts_of_events_and_a_deadline_that_reads_like_a_precondition():
    wanted = {"Lactate follows Screening within 45min", "No further Lactate within 1h 30min after Lactate"}
    assert wanted <= titles(normdsl.learn(normdsl.read_log(WARD)))


def test_steps_with_no_times_get_no_ticks_between_them():
    log = pl.read_csv(WARD).sort("case", "time").select("case", "activity")
    assert "Antibiotics is preceded by Cultures" in titles(normdsl.learn(log))


def test_hopeless_conditions_and_windows_are_not_counted(make_clinic):
    assert normdsl.learn(make_clinic()).candidates < 86_000


@pytest.mark.parametrize(("world", "seed", "rows", "noisy"), PLANTED)
def test_a_planted_world_is_learnt_without_fault(world, seed, rows, noisy, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    from benchmarks.learn_logs import WORLDS
    from benchmarks.learn_score import score

    counts, _ = score(WORLDS[world], seed, rows=rows, noisy=noisy)
    assert (counts["found"], counts["false"]) == (counts["planted"], 0)


def test_the_benchmark_turns_off_constants_that_exist(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    from benchmarks.learn_constants import OFF, located

    assert all(getattr(*located(name)) != off for name, off in OFF.items())


def test_much_comes_before_an_action_by_chance():
    done = chance()
    order = done(0.08)
    lately = sum(np.roll(order, lag, axis=1) for lag in range(1, 9)) > 0
    log = grid(Order=order, Scan=done(np.where(lately, 0.45, 0.15) / 4), Note=done(0.3))
    assert not any("preceded" in title for title in titles(normdsl.learn(log)))
