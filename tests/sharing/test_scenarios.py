"""Whole scenarios, from their text to their reports."""

import gzip
import html
from collections import Counter
from importlib.resources import files

import polars as pl
import pytest
from lxml import etree
from scipy import stats

import normdsl

NORM = "objective = mixture(weights = [0.5, 0.5], means = [0, 1], sds = 0.1)"


@pytest.fixture
def run(tmp_path):
    """The result of a scenario's text, and the text of its report."""

    def run_text(text):
        path = tmp_path / "study.scenario"
        path.write_text(text if text.startswith("scenario") else f'scenario "Study" {{ seed = 1 {text} }}')
        result = normdsl.run(path, out=tmp_path / "out", jobs=1)
        assert result.status == 0
        return result, html.unescape(result.report.read_text(encoding="utf-8"))

    return run_text


def bundled(name, *changes):
    folder = files("normdsl.scenarios")
    text = (folder / f"{name}.scenario").read_text().replace('"data/', f'"{folder}/data/')
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    return text


def test_figure_2(run):
    result, page = run(bundled("sharing_figure2", ("steps = 1500", "steps = 600")))
    mixtures = result.table("sharing.mixtures")
    assert set(mixtures.columns) == {"run", "agent", "weight", "mean", "sd"}
    assert len(mixtures) == 2 * 20 * 5
    assert "after 1,104 steps" in page
    assert "floor is above" not in page


def test_figure_3_counts_censored_runs(run):
    smaller = [
        ("14, 20, 36, 50", "14"),
        ("stepwise, published", "stepwise"),
        ("1500", "300"),
        ("= 50", "= 30"),
    ]
    result, page = run(bundled("sharing_figure3", *smaller))
    censored = result.metrics["sharing.converged"].eq(0).sum()
    assert 0 < censored < 20
    assert f"{censored} of 30 runs are censored" in page
    assert "fits lognormal" in page


def test_figure_5_falls_only_when_messages_are_divided(run):
    sizes = ", ".join(map(str, range(82, 110, 2)))
    smaller = (f"{sizes}, ", ""), ("repeat = 10", "repeat = 4"), ("stepwise, published", "stepwise")
    _, page = run(bundled("sharing_figure5", *smaller))
    assert page.index("It does not fall") < page.index("The fitted line falls")


def test_figure_6_is_labelled_synthetic(run):
    result, page = run(bundled("sharing_figure6", ("repeat = 50", "repeat = 2")))
    assert result.table("sharing.periods")["period"].to_list() == ["2017", "2018", "2019", "2020"] * 4
    assert "The clinic is synthetic" in page
    assert page.count("is greatest in 2018") == 1


def test_the_doctors_draw_together_only_if_they_adapt(run):
    result, page = run(bundled("sharing_meetings"))
    ratios = result.metrics["sharing.spread_ratio"]
    assert ratios[:10].to_list() == [1] * 10 and ratios[10:].max() < 0.5
    moves = result.table("sharing.agents").filter(pl.col("run") > 10).group_by("agent")
    moves = dict(moves.agg((pl.col("tendency") - pl.col("first_tendency")).mean()).rows())
    assert -0.2 < moves["chief 1"] < 0 and min(moves[f"assistant {n}"] for n in range(1, 9)) > 0.1
    assert "Tendencies over time" in page and "the highest changes by -0.1" in page


def test_the_report_says_when_the_floor_is_above_the_threshold(run):
    _, page = run(f"sharing {{ {NORM} agents = 7 individual_sd = 0.3 steps = 50 compare = figure_5 }}")
    assert "The floor is above the threshold: it reaches" in page
    assert "not by 50" in page
    assert "nothing to compare" in page


def test_real_prescribing_from_year_to_year(run, test_data):
    path = test_data / "logs" / "ccg_high_dose_opioid_share.csv"
    keys = 'agent = "code" time = "month" value = "numerator" per = "denominator" period = year steps = 400'
    result, _ = run(f'sharing {{ data = "{path}" {keys} }}')
    areas = pl.read_csv(path).group_by("code", year=pl.col("month").str.head(4))
    shares = areas.agg(share=pl.sum("numerator") / pl.sum("denominator"))
    expected = shares.group_by("year").agg(pl.mean("share")).sort("year")["share"].to_list()[1:]
    periods = result.table("sharing.periods")
    assert periods["observed_mean"].to_list() == pytest.approx(expected)
    assert periods["perceived_mean"].to_list() == pytest.approx(expected, abs=1e-3)


def test_diversity_by_member_of_staff_and_month(run, test_data):
    path = test_data / "logs" / "bpic2012.xes.gz"
    result, _ = run(f'sharing {{ data = "{path}" period = month steps = 20 identify = true }}')
    found = result.table("sharing.tendencies")
    assert (found["agent"].n_unique(), found["period"].n_unique()) == (68, 6)

    # The log is in order of its cases' starts, so October's events all lie near the beginning.
    counts = Counter()
    with gzip.open(path) as file:
        for _, element in etree.iterparse(file, tag="{*}trace"):
            events = [{a.get("key"): a.get("value") for a in event} for event in element.iter("{*}event")]
            october = [event for event in events if event["time:timestamp"].startswith("2011-10")]
            if not october:
                break
            done = [event for event in october if event["lifecycle:transition"] == "COMPLETE"]
            counts.update(event["concept:name"] for event in done if event.get("org:resource") == "10862")
            element.clear()
    row = found.filter(agent="10862", period="2011-10").row(0, named=True)
    assert (row["rows"], row["tendency"]) == (
        counts.total(),
        pytest.approx(stats.entropy([*counts.values()])),
    )
