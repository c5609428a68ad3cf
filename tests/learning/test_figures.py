"""What `learn` reports of a norm, against plain counts of the log."""

import math
import re

import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest

import normdsl

WRITTEN = "action Does({Order, Scan, Wash})\n"
RULE = "forall a (Does(a, Order) -> Does(a, Scan))"


def orders(kept=0.9, elsewhere=0.2, agents=10, steps=300):
    """A fifth of the steps have an Order. Scan is done at the rate `kept` there, which may vary by agent and time."""
    draw, shape = np.random.default_rng(0), (agents, steps)
    order = draw.random(shape) < 0.2
    columns = {
        "agent": np.arange(agents)[:, None],
        "t": np.arange(steps),
        "Order": order,
        "Scan": draw.random(shape) < np.where(order, kept, elsewhere),
    }
    return pl.DataFrame({name: np.broadcast_to(values, shape).ravel() for name, values in columns.items()})


def counts(steps):
    return steps["Scan"].sum(), len(steps)


def interval(steps):
    return tuple(binomtest(*counts(steps)).proportion_ci(method="wilson"))


def test_a_norms_row_has_the_counts_of_the_log():
    log = orders()
    result = normdsl.learn(log)
    [row] = result.summary.to_dicts()
    applies, others = log.filter("Order"), log.filter(~pl.col("Order"))
    assert (row["name"], row["kind"], row["formula"], row["given"]) == (
        "scan_when_order",
        "duty",
        RULE,
        False,
    )
    assert (row["satisfied"], row["occasions"], row["too_recent"]) == (*counts(applies), 0)
    assert (row["rate"], row["elsewhere"]) == pytest.approx((applies["Scan"].mean(), others["Scan"].mean()))
    assert (row["low"], row["high"]) == pytest.approx(interval(applies))
    assert (row["rivals"], row["clashes"], row["written"], row["change"]) == ([], [], [], None)
    assert (result.agents, result.steps, result.held_out_agents, result.status) == (10, 3000, 2, 0)
    assert (len(result.periods), len(result.written), result.notes) == (0, 0, ())
    comment = re.search(r"# Kept on (\d+) of (\d+) occasions: (.+)% \((.+)% to (.+)%\)", result.text)
    percents = [100 * share for share in (applies["Scan"].mean(), *interval(applies))]
    assert list(map(float, comment.groups())) == pytest.approx([*counts(applies), *percents], abs=0.1)


def test_counts_that_pass_16_bits_give_the_same_norm():
    [row] = normdsl.learn(orders(agents=10, steps=10_000), held_out=0).summary.to_dicts()
    assert (row["formula"], row["lift"]) == (RULE, pytest.approx(0.7, abs=0.02))


@pytest.mark.parametrize(("kept", "elsewhere"), [(0.9, 0.2), (0.8, 0.5)])
def test_with_nothing_to_adjust_for_lift_and_z_are_those_of_the_two_by_two_table(kept, elsewhere):
    log = orders(kept, elsewhere)
    row = normdsl.learn(log, held_out=0).summary.row(0, named=True)
    [a, b], [c, d] = (
        [len(log.filter(Order=order, Scan=scan)) for scan in (True, False)] for order in (True, False)
    )
    assert row["lift"] == pytest.approx(abs(a / (a + b) - c / (c + d)), abs=0.015)
    assert row["z"] == pytest.approx(
        abs(math.log(a * d / (b * c))) / math.sqrt(1 / a + 1 / b + 1 / c + 1 / d), 0.03
    )


def test_the_lift_of_a_deadline_is_over_the_chance_that_its_window_has_the_action_anyway():
    log, draw = orders(0.1, 0.1, steps=600), np.random.default_rng(1)
    order, scan = draw.random((10, 600)) < 0.05, log["Scan"].to_numpy().reshape(10, 600).copy()
    who, when = np.nonzero(order[:, :-3])
    scan[who, when + draw.integers(1, 4, len(who))] = True
    [row] = normdsl.learn(log.with_columns(Order=order.ravel(), Scan=scan.ravel())).summary.to_dicts()
    assert (row["title"], row["rate"]) == ("Scan follows Order within 3 steps", 1)
    # A steady rate within the window cannot give every window a Scan, so the lift errs on the low side.
    assert 0.75 * 0.9**3 < row["lift"] < 0.9**3


def test_the_held_out_rate_is_that_of_a_share_of_each_roles_agents():
    """Every agent of a role has the same steps, so it does not matter which of them are held out."""
    chief, intern = orders(0.95, agents=1), orders(0.8, agents=1, steps=200)
    log = pl.concat(
        steps.with_columns(agent=pl.lit(f"{number}{role}"), role=pl.lit(role))
        for role, steps, size in (("Chief", chief, 4), ("Intern", intern, 8))
        for number in range(size)
    )
    apart = pl.concat([chief, intern, intern]).filter("Order")
    for seed in range(2):
        result = normdsl.learn(log, held_out=0.25, seed=seed)
        [row] = result.summary.filter(formula=RULE).to_dicts()
        assert (result.held_out_agents, row["held_out_occasions"]) == (3, len(apart))
        assert row["held_out"] == pytest.approx(apart["Scan"].mean())


@pytest.mark.parametrize(("agents", "held_out"), [(4, 0), (5, 1)])
def test_nobody_is_held_out_of_fewer_than_five(agents, held_out):
    assert normdsl.learn(orders(agents=agents)).held_out_agents == held_out


def test_only_a_held_out_agent_who_keeps_a_norm_less_gets_a_warning():
    warned = []
    for lax in range(5):
        result = normdsl.learn(orders(np.where(np.arange(5) == lax, 0.4, 0.95)[:, None], agents=5, steps=500))
        warned.append(
            any("keep these clearly less: `scan_when_order`" in note.message for note in result.notes)
        )
        assert warned[-1] == (result.summary["held_out"][0] < 0.6)
    assert sum(warned) == 1


@pytest.mark.parametrize(
    ("options", "found"),
    [
        ({"min_compliance": 0.75}, 1),
        ({"min_compliance": 0.85}, 0),
        ({"min_lift": 0.25}, 1),
        ({"min_lift": 0.35}, 0),
    ],
)
def test_a_norm_must_reach_the_least_compliance_and_lift(options, found):
    assert len(normdsl.learn(orders(0.8, 0.5), **options).summary.filter(formula=RULE)) == found


@pytest.mark.parametrize(
    ("most", "names"), [(2, ["scan_when_order", "wash_when_order"]), (1, ["scan_when_order"])]
)
def test_the_norms_with_most_evidence_are_kept(most, names):
    log = orders(0.98, 0.2)
    wash = np.random.default_rng(1).random(len(log)) < np.where(log["Order"], 0.8, 0.4)
    result = normdsl.learn(log.with_columns(Wash=wash), most=most)
    assert result.summary["name"].to_list() == [norm.name for norm in result.norms] == names
    assert [note.message for note in result.notes] == ["left out 1 more norm with less evidence"] * (2 - most)


@pytest.mark.parametrize(
    ("steps", "actions", "status", "warned"),
    [(199, 50, 3, True), (200, 19, 3, True), (200, 20, 0, True), (1999, 50, 0, True), (2000, 50, 0, False)],
)
def test_a_small_log_is_refused_or_warned_of(steps, actions, status, warned):
    result = normdsl.learn(
        pl.DataFrame({"agent": "p", "t": range(steps), "Order": np.arange(steps) < actions})
    )
    assert (result.status, result.too_small) == (status, status == 3)
    assert any(note.severity == "warning" for note in result.notes) == warned


@pytest.mark.parametrize(
    ("name", "least", "most", "beyond"),
    [
        ("min_compliance", 0.5, 1, 0.01),
        ("min_lift", 0, 1, 0.01),
        ("most", 1, 1000, 1),
        ("held_out", 0, 0.5, 0.01),
        ("periods", 1, 24, 1),
        ("seed", 0, 2**32, 1),
    ],
)
def test_an_option_may_be_at_either_end_of_its_range_and_not_beyond(name, least, most, beyond):
    log = orders(agents=1, steps=50)
    for end, outside in ((least, least - beyond), (most, most + beyond)):
        assert normdsl.learn(log, **{name: end}).too_small
        with pytest.raises(normdsl.InputError, match=f"`{name}` must be from"):
            normdsl.learn(log, **{name: outside})


def test_of_two_actions_that_go_together_only_the_weaker_claim_is_dropped():
    log, draw = orders(), np.random.default_rng(1)
    order = draw.random(len(log)) < np.where(log["t"] % 7 == 0, 0.9, 0.15)
    scan = draw.random(len(log)) < np.where(order, 0.97, 0.08)
    titles = normdsl.learn(log.with_columns(Order=order, Scan=scan)).summary["title"]
    assert set(titles) == {"Scan when there is Order", "Order when t is a multiple of 7"}


# Periods


@pytest.mark.parametrize("options", [{"periods": 3}, {"split": [200, 100]}])
def test_each_period_has_its_own_counts_and_a_norm_can_fade_and_return(options):
    log = orders(np.where(np.arange(300) // 100 == 1, 0.2, 0.95))
    result = normdsl.learn(log, **options)
    assert result.summary["formula", "change"].rows() == [(RULE, "faded from 100, appeared from 200")]
    assert "# It faded from 100, appeared from 200." in result.text
    assert result.periods["period", "followed"].rows() == [("0", True), ("100", False), ("200", True)]
    for number, row in enumerate(result.periods.to_dicts()):
        steps = log.filter(pl.col("t") // 100 == number)
        applies, others = steps.filter("Order"), steps.filter(~pl.col("Order"))
        assert [row[name] for name in ("occasions", "rate", "low", "high", "elsewhere")] == pytest.approx(
            [len(applies), applies["Scan"].mean(), *interval(applies), others["Scan"].mean()]
        )


@pytest.mark.parametrize(
    ("occasions", "kept", "elsewhere", "followed"),
    [
        (19, 19, 0, None),
        (20, 20, 0, True),
        (20, 12, 0, True),
        (20, 11, 0, None),
        (20, 6, 0, False),
        (40, 32, 1, False),
    ],
)
def test_a_period_tells_only_if_it_has_enough_occasions_and_a_clear_rate(
    occasions, kept, elsewhere, followed
):
    late = pl.DataFrame(
        {
            "agent": 0,
            "t": range(300, 400),
            "Order": [step < occasions for step in range(100)],
            "Scan": [step < kept or (step >= occasions and bool(elsewhere)) for step in range(100)],
        }
    )
    result = normdsl.learn(pl.concat([orders(), late], how="vertical_relaxed"), split=[300])
    assert result.periods.filter(norm="scan_when_order")["followed"].to_list() == [True, followed]


@pytest.mark.parametrize(
    ("hours", "periods"),
    [(24, ["2024-01-01", "2024-05-29"]), (1, ["2024-01-01 09:00:00", "2024-01-07 14:30:00"])],
)
def test_long_periods_start_at_midnight_and_short_ones_at_the_middle(hours, periods):
    log = orders().with_columns(t=pl.datetime(2024, 1, 1, 9) + pl.duration(hours=hours * pl.col("t")))
    assert normdsl.learn(log, periods=2).periods["period"].to_list() == periods


@pytest.mark.parametrize(("time", "is_inside"), [(0, False), (1, True), (49, True), (50, False)])
def test_a_split_must_have_steps_on_both_sides(time, is_inside):
    log = orders(agents=1, steps=50)
    if is_inside:
        assert normdsl.learn(log, split=[time]).too_small
    else:
        with pytest.raises(normdsl.InputError, match="all its steps lie on one side"):
            normdsl.learn(log, split=[time])


def test_a_norm_of_one_period_is_found_beside_one_that_always_holds():
    log = orders(0.95)
    early = (log["t"] % 5 == 0) & (log["t"] < 100)
    result = normdsl.learn(log.with_columns(Scan=log["Scan"] | early), split=[100])
    assert result.summary["title", "change"].rows() == [
        ("Scan when there is Order", None),
        ("Scan when t is a multiple of 5", "faded from 100"),
    ]


def test_periods_need_times():
    with pytest.raises(normdsl.InputError, match="periods need times"):
        normdsl.learn(orders().drop("t"), periods=2)


# Practice against protocol


@pytest.mark.parametrize(
    ("body", "options", "status", "exit_status", "practice"),
    [
        (RULE, {}, "followed", 0, ["scan_when_order"]),
        (RULE, {"min_compliance": 0.95}, "not followed", 1, []),
        (f"{RULE} target 95%", {}, "not followed", 1, ["scan_when_order"]),
        (f"{RULE} target 80%", {"min_compliance": 0.95}, "followed", 0, []),
        (f"{RULE} target 50% of agents", {}, "not followed", 1, ["scan_when_order"]),
        ("forall a (Does(a, Order) -> not Does(a, Scan))", {}, "not followed", 1, []),
        ("forall a (Does(a, Order) -> Does(a, Order))", {}, "followed", 0, []),
        ("forall a, t (Does(a, Order) and t < 130 -> Does(a, Scan))", {}, "followed", 0, []),
        ("forall a, t (Does(a, Order) and t < 170 -> Does(a, Scan))", {}, "followed", 0, ["scan_when_order"]),
        ("forall a, t (t > 300 -> Does(a, Scan))", {}, "never judged", 0, []),
    ],
)
def test_a_written_norm_has_a_status_and_the_found_norms_that_ask_the_same(
    body, options, status, exit_status, practice
):
    result = normdsl.learn(orders(), against=normdsl.parse(f"{WRITTEN}norm w {{ {body} }}"), **options)
    assert result.written["name", "status", "practice"].rows() == [("w", status, practice)]
    assert result.summary.filter(pl.col("written").list.contains("w"))["name"].to_list() == practice
    assert result.status == exit_status


def test_a_written_norm_has_its_title_counts_and_target():
    log = orders()
    result = normdsl.learn(log, against=normdsl.parse(f'{WRITTEN}norm w "Scan it" {{ {RULE} target 80% }}'))
    kept, occasions = counts(log.filter("Order"))
    assert result.written["title", "occasions", "too_recent", "rate", "target"].rows() == [
        ("Scan it", occasions, 0, kept / occasions, 0.8)
    ]


def test_a_written_norm_with_a_misspelt_action_has_no_rate():
    written = normdsl.parse(
        "action Does({Order, Scann})\nnorm w { forall a (Does(a, Order) -> Does(a, Scann)) }"
    )
    log = orders().select(
        "agent", "t", action=pl.when("Order").then(pl.lit("Order")).otherwise(pl.lit("Scan"))
    )
    assert normdsl.learn(log, against=written).written["status", "rate"].rows() == [("misspelt?", None)]
