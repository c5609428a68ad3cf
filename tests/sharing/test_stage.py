"""The stage on files, and its messages."""

import math

import numpy as np
import pytest
from pydantic import ValidationError

from normdsl.diagnostics import InputError
from normdsl.runner.config.base import Invalid, Mixture
from normdsl.sharing.grouping import k_means_mixture
from normdsl.sharing.mixtures import SD

NORM = Mixture(weights=[0.5, 0.5], means=[0, 1], sds=0.1)
RATES = "agent,year,n,d\n" + "".join(
    f"{agent},{year},{n + 10 * (year - 2016)},100\n"
    for year in (2018, 2016, 2017)
    for agent, n in zip(["NA", "007", "7", "EU", "AS", "z"], [10, 11, 12, 50, 51, 52], strict=True)
)
BY_YEAR = {"value": "n", "per": "d", "time": "year", "period": "year"}


def messages(result):
    return "\n".join(note.message for note in result.notes)


def details(result):
    return "\n".join(note.detail or "" for note in result.notes)


def test_diversity_counts_completed_actions_and_says_what_it_left_out(stage):
    rows = ["a,X,complete", "a, x ,COMPLETE", "a,Y,complete", "a,Z,complete", "a,Z,start", "b,X,complete"]
    data = "\n".join(["org:resource,activity,lifecycle", *rows, ",X,complete", "b,,complete"])
    result = stage(data=data)
    assert result.tables["tendencies"].rows() == [
        ("a", "all", pytest.approx(1.5 * math.log(2)), 4),
        ("b", "all", 0, 1),
    ]
    for left_out in ("is not `complete`: 1", "no `org:resource`: 1", "no `activity`: 1"):
        assert left_out in messages(result)
    assert stage(data=data, lifecycle="all").tables["tendencies"]["rows"].to_list() == [5, 1]


def test_a_ratio_is_of_sums_and_a_value_is_a_mean(stage):
    data = "agent,n,d\na,1,10\na,9,10\na,0,80\nb,3,4\nc,0,0\n"
    result = stage(data=data, value="n", per="d")
    assert result.tables["tendencies"]["tendency"].to_list() == [0.1, 0.75]
    assert "`d` sums to 0: 1" in messages(result)
    assert stage(data=data, value="n").tables["tendencies"]["tendency"].to_list() == [10 / 3, 3, 0]


def test_agents_learn_each_period_from_the_one_before(stage):
    result = stage(data=RATES, steps=2000, **BY_YEAR)
    periods, trace = result.tables["periods"], result.tables["trace"]
    assert periods["period"].to_list() == ["2017", "2018"]
    np.testing.assert_allclose(periods["observed_mean"], [0.41, 0.51])
    np.testing.assert_allclose(periods["perceived_mean"], [0.41, 0.51], atol=0.01)
    np.testing.assert_allclose(trace.filter(step=0)["perceived_mean"], [0.31, 0.41])
    assert result.metrics["groups"] == 2
    assert set(result.tables["mixtures"]["agent"]) == {"NA", "007", "7", "EU", "AS", "z"}


def test_a_prior_and_a_norm_come_from_named_periods(stage):
    result = stage(data=RATES, prior_period=2016, objective_period="2018", agents=11, **BY_YEAR)
    assert result.values["objective"].means == pytest.approx((0.31, 0.71))
    assert result.tables["trace"]["perceived_mean"][0] == pytest.approx(0.31)
    assert result.metrics["agents"] == 11


@pytest.mark.parametrize(
    ("period", "times", "expected"),
    [
        ("quarter", ["2020-04-01", "2020-03-31"], ["2020-Q1", "2020-Q2"]),
        ("month", ["2020-03-01T00:30:00+02:00", "2020-02-10T12:00:00+02:00"], ["2020-02", "2020-03"]),
        ("week", ["2021-01-04", "2021-01-03"], ["2020-W53", "2021-W01"]),
        ("label", ["10", "9"], ["9", "10"]),
        ("label", ["wave 10", "wave 9"], ["wave 9", "wave 10"]),
        ("label", ["13/01/2021", "14/12/2020"], ["2020-12-14", "2021-01-13"]),
        ("label", ["Jan", "Feb"], ["Jan", "Feb"]),
    ],
)
def test_periods_come_in_order_of_time(stage, period, times, expected):
    data = "agent,time,v\n" + "".join(f"a,{time},1\nb,{time},2\n" for time in times)
    tendencies = stage(data=data, value="v", period=period).tables["tendencies"]
    assert tendencies["period"].unique(maintain_order=True).to_list() == expected


def test_a_file_as_a_spreadsheet_saves_it_gives_the_same_result(stage):
    clean = stage(data="agent,v\na,0.5\nb,1.25\nc,3\n", value="v")
    saved = stage(data="Scores\n\nAgent;V\nc;3\n;\nb;1,25\na ;0,5\n", value="v")
    assert saved.metrics == clean.metrics


def test_identical_tendencies_need_a_spread(stage):
    keys = {"data": "agent,v\na,0.3\nb,0.3\nc,0.3\n", "value": "v"}
    with pytest.raises(Invalid, match=r"all with the tendency 0\.3, so the norm has no spread"):
        stage(**keys)
    with pytest.raises(Invalid, match="too few for 2 groups"):
        stage(groups=2, **keys)
    assert stage(group_sd=0.1, individual_sd=0.1, steps=400, **keys).metrics["converged_share"] == 1


def test_an_isolated_agent_hears_itself_and_is_counted(stage):
    result = stage(objective=NORM, edges="source,target\na,b\nb,c\nd,\n")
    agents = result.tables["agents"]
    assert agents["agent"].to_list() == ["a", "b", "c", "d"]
    alone = result.tables["mixtures"].filter(agent="d")
    assert alone["weight"].dot(alone["mean"]) == pytest.approx(agents["tendency"][3], abs=0.03)
    assert "1 agent has no neighbour" in messages(result)
    assert np.isfinite(list(result.metrics.values())).all()


def test_edges_link_the_agents_of_the_data(stage):
    keys = {"data": "agent,v\nann,0\nbob,1\ncy,5\n", "value": "v", "individual_sd": 0.01, "steps": 2000}
    mixtures = stage(edges="To,From\nann,cy\n", **keys).tables["mixtures"]
    assert mixtures["mean"].to_list() == pytest.approx([2.5, 1, 2.5], abs=0.3)
    assert "3 agents have no neighbour" in messages(stage(edges="from,to\n", **keys))
    with pytest.raises(InputError, match=r"(?s)`anne`.*is not an agent.*line 2.*did you mean `ann`"):
        stage(edges="source,target\nanne,cy\n", **keys)


def test_a_high_floor_is_said_and_the_run_is_censored(stage):
    result = stage(objective=NORM, agents=7, individual_sd=0.3)
    assert "floor is above the threshold" in messages(result)
    assert (result.metrics["converged"], result.metrics["convergence_step"]) == (0, 101)
    assert result.tables["agents"]["converged_at"].null_count() == 7
    assert "censored" in messages(result)
    assert not stage(objective=NORM, agents=20, steps=400).notes


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "exactly one source"),
        ({"objective": NORM}, "`objective` needs `agents`"),
        ({"objective": Mixture(weights=[0.25] * 4, means=range(4), sds=1), "agents": 3}, "cannot fill 4"),
        ({"objective": Mixture(weights=[1, 0], means=[0, 1], sds=1), "agents": 3}, "weight of 0"),
        ({"objective": NORM, "agents": 4, "groups": 2}, "`groups` needs `data`"),
        ({"objective": NORM, "agents": 4, "network": "scale_free"}, "cannot each have 10 neighbours"),
        ({"objective": NORM, "agents": 4, "capacity": 0}, "`unlimited` or a whole number"),
        ({"objective": NORM, "agents": 4, "prior": Mixture(weights=[1], means=[0], sds=1)}, "prior has 1"),
        ({"objective": NORM, "agents": 10**5, "learner": "published", "steps": 1500}, "would hold over"),
        ({"objective": NORM, "agents": 4, "individual_sd": 1e200}, "too small beside"),
        ({"objective": NORM, "edges": "0,1\n1,2\n"}, "no columns `source` and `target`"),
        ({"objective": NORM, "agents": 5, "edges": "from,to\na,b\n"}, "names 2 agents, not 5"),
        ({"objective": NORM, "edges": "from,to\n"}, "takes from 2 to"),
        ({"objective": NORM, "agents": 10**6, "network": "small_world", "degree": 100}, "links"),
        (
            {"data": "agent,time,v\na,01/02/2020,1\n", "value": "v", "period": "day"},
            'date_format = "day-first"',
        ),
        ({"data": RATES}, "which column of .* is the action"),
        ({"data": RATES, "value": "m"}, "no column `m`"),
        ({"data": RATES, "value": "agent"}, "is not a number"),
        ({"data": RATES, "value": "n", "least_rows": 9}, "gives no agent a tendency"),
        ({"data": RATES, "groups": 7, **BY_YEAR}, "period 2017 has 6 agents, too few for 7"),
        ({"data": RATES, "prior_period": "2015", **BY_YEAR}, "no period `2015`"),
        ({"data": "agent,year,n,d\na,2016,1,2\nb,2016,1,3\n", **BY_YEAR}, "one period, 2016"),
    ],
)
def test_bad_input_is_named(stage, keys, message):
    with pytest.raises((Invalid, InputError, ValidationError), match=message):
        stage(**keys)


def table_of(values):
    return "agent,v\n" + "".join(f"a{number},{value}\n" for number, value in enumerate(values))


def test_groups_that_overlap_are_learnt(stage):
    keys = {"data": table_of(np.random.default_rng(0).gamma(4, size=150)), "value": "v", "groups": 5}
    fitted, cut = stage(steps=1000, **keys), stage(fit="k_means", **keys)
    assert fitted.metrics["converged_share"] > 0.98
    assert fitted.metrics["floor"] < 0.02 < 0.05 < cut.metrics["floor"]


def test_agents_and_the_floor_find_two_small_groups_beside_a_large_one(stage):
    """K-means halves the large group, and EM from there never parts the small ones."""
    rng = np.random.default_rng(0)
    values = np.concatenate([rng.normal(mean, 0.17, n) for mean, n in ((0.5, 6), (1.1, 9), (2.4, 135))])
    keys = {"data": table_of(values), "value": "v", "groups": 3, "individual_sd": 0.05, "steps": 2000}
    result = stage(fit="k_means", **keys)
    assert result.values["objective"].means[1] > 2
    assert (result.tables["mixtures"]["mean"].to_numpy().reshape(-1, 3)[:, 1] < 1.5).mean() > 0.95
    assert result.metrics["floor"] == pytest.approx(result.metrics["kl"], rel=0.3)


@pytest.mark.parametrize(
    "keys", [{}, {"groups": 2}, {"individual_sd": 0.02}, {"group_sd": 0.2}, {"agents": 40}]
)
def test_two_camps_are_two_groups_and_are_learnt(stage, keys):
    result = stage(data=table_of([0.0] * 30 + [1.0] * 30), value="v", steps=600, **keys)
    assert result.values["objective"].means == (0, 1)
    assert result.values["perception"].means == pytest.approx((0, 1), abs=0.05)
    assert result.metrics["converged_share"] == 1
    assert not result.notes


@pytest.mark.parametrize("strays", [[1.01], [0.02, 0.97, 1.1], [0.6]])
def test_a_few_strays_leave_camps_as_easy_to_learn(stage, strays):
    result = stage(data=table_of([0.0] * 60 + [1.0] * 39 + strays), value="v", steps=600)
    assert result.values["objective"].sds == pytest.approx((0.1, 0.1), abs=0.01)
    assert result.metrics["converged_share"] > 0.97


@pytest.mark.parametrize(
    "values", [[0] * 15 + [1, -1] * 3 + [20] * 15 + [19, 21] * 3, [0] * 20 + [10] * 20 + [4, 6, 14, -4]]
)
def test_strays_that_are_common_or_far_are_the_groups_own_spread(stage, values):
    keys = {"data": table_of(values), "value": "v", "groups": 2}
    result = stage(fit="k_means", **keys)
    own = k_means_mixture(np.array(values, float), 2)[SD, 0]
    assert (result.values["objective"].sds[0], result.settings["individual_sd"]) == (own, own / 2)


def test_the_spread_in_effect_is_given_for_each_period_where_they_differ(stage):
    assert stage(objective=NORM, agents=4).settings == {"individual_sd": 0.05, "measure_every": 10}
    data = "agent,time,v\n" + "".join(f"a,{year},0\nb,{year},{year - 2000}\n" for year in (2001, 2002, 2004))
    assert stage(data=data, value="v", period="year").settings["individual_sd"] == [0.5, 1]


def actions_of(*names):
    return "agent,action\nother,X\n" + "".join(f'a,"{name}"\n' for name in ["Y", *names])


@pytest.mark.parametrize(
    "stray", ["Step test.", "step  test;", "Step_test", "Step-Test", "'Step test'", "Steptest"]
)
def test_stray_punctuation_makes_no_new_action(stage, stray):
    clean, data = stage(data=actions_of(*["Step test"] * 3)), actions_of(stray, *["Step test"] * 2)
    result = stage(data=data)
    assert result.tables["tendencies"].equals(clean.tables["tendencies"])
    assert f"`{stray}` as `Step test`" in details(result)
    assert not stage(data=data, spellings="keep").tables["tendencies"].equals(clean.tables["tendencies"])


def test_signs_and_numbers_keep_actions_apart(stage):
    names = ["HIV", "HIV-", "HIV+", "1.5 mg", "15 mg", ".15 mg", "-15 mg", "I10.1", "I1.01", "-", "..."]
    assert stage(data=actions_of(*names)).tables["tendencies"]["tendency"][0] == pytest.approx(math.log(12))


def test_a_rare_name_that_is_nearly_a_common_one_is_pointed_out(stage):
    assert "`Rombreg` for `Romberg`" in details(stage(data=actions_of("Rombreg", *["Romberg"] * 10)))
    assert "slips" not in messages(stage(data=actions_of("Rombreg", *["Romberg"] * 3)))
    assert "slips" not in messages(stage(data=actions_of("Release A", *["Release B"] * 10)))


@pytest.mark.parametrize("stray", ["Ann", "ann.", "\uff41nn"])
def test_an_agent_in_two_spellings_is_refused(stage, stray):
    for keys in (
        {"data": f"agent,v\nann,1\nbob,2\n{stray},4\n", "value": "v"},
        {"objective": NORM, "edges": f"from,to\nann,bob\nbob,\nbob,{stray}\n"},
    ):
        with pytest.raises(InputError, match=r"(?s)is nearly the agent `ann`.*line 4.*spellings = keep"):
            stage(**keys)
        assert stage(spellings="keep", **keys).metrics["agents"] == 3


def test_ids_are_read_as_in_a_log(stage):
    """pandas writes whole numbers as floats beside a blank, and R writes a blank as `NA`."""
    keys = {"data": "agent,v\n1,0\n1.0,2\n2,5\nNULL,9\n3,7\n", "value": "v"}
    result = stage(edges="source,target\n1,2.0\n3,NA\n", **keys)
    assert result.tables["agents"].select("agent", "tendency").rows() == [("1", 1), ("2", 5), ("3", 7)]
    assert "1 agent has no neighbour" in messages(result) and "`NULL`" in details(result)
    assert stage(spellings="keep", **keys).metrics["agents"] == 5
    with pytest.raises(InputError, match=r"(?s)has rounded.*line 3"):
        stage(data="agent,v\n1,0\n1.23457E+15,2\n", value="v")


def test_a_null_action_is_none(stage):
    assert stage(data=actions_of("NULL", "X")).tables["tendencies"]["tendency"][0] == pytest.approx(
        math.log(2)
    )
