"""The stage's report, for each kind of game."""

import polars as pl
import pytest

import normdsl
from normdsl.induction.report.section import report
from normdsl.report.blocks import Figure

LAKE = """
role Fisher
action Does({Fish, Restock})
state stock: number
state tired: bool
state mood: text

world for a {
  shared stock in 0..20 = 20
  own tired = false
  own mood = "calm"
  next stock = a.stock + 1 - count b: Fisher (Does(b, Fish)) + 2 * count b: Fisher (Does(b, Restock))
  next tired = Does(a, Fish)
  next mood = if a.stock < 3 then "<b>$glum$" else "calm"
  can Fish when a.stock > 0
  pay 1 when Does(a, Fish)
  pay -0.7 when Does(a, Restock)
}

norm give_back { forall a (Does(a, Fish) -> later[0, 1] Does(a, Restock)) penalty 5 }
"""


class Greedy(normdsl.Policy):
    def act(self, view):
        return {"Fish": True}


class Stubborn(normdsl.Learner):
    def learn(self, batch):
        pass


def run(keys, sweeps="", norms=LAKE):
    text = f"{norms}\nscenario {{ induction {{ steps = 30 temperature = 0.1 {keys} }}\n{sweeps} }}"
    result = normdsl.run(text, using={"greedy": Greedy, "stubborn": Stubborn}, jobs=1)
    assert result.status == 0
    return result


def figures(result):
    """The last stage's figures of the game over time."""
    blocks = report(list(result.stages.values())[-1])
    return [block.figure for block in blocks if isinstance(block, Figure) and "over_time" in block.name]


def test_a_world_with_no_learners_and_no_norms_is_told_in_english():
    page = run("experts = {Fisher: 2}").report_html()
    assert "An agent can choose Fish only if" in page and "2 experts" in page
    assert "&lt;b&gt;$glum$" in page and "<b>$glum" not in page
    assert "found the exact set" not in page


def test_a_game_with_no_world_and_no_learners_shows_compliance():
    page = run(
        "experts = 2 enforced = [n]", norms="action Waves norm n { forall a (Waves(a)) }"
    ).report_html()
    assert "Over time" in page and ">100%<" in page and "The world" not in page


def test_a_sweep_may_have_cells_with_and_without_learners():
    page = run(
        "policies = {greedy: {Fisher: 2}} enforced = [give_back] candidates = [give_back] learner = stubborn",
        "sweep induction.agents in [{Fisher: 0}, {Fisher: 1}]",
    ).report_html()
    assert page.count("was supplied from Python") == 1 and "learn from" not in page
    assert page.count("2 agents with the policy") == 2 and "What was learnt" in page


def test_cells_stand_side_by_side_on_one_scale_and_show_the_tables():
    result = run("experts = {Fisher: 6}", "sweep induction.enforced in [[], [give_back]]")
    [figure] = figures(result)
    stock, tired, _, welfare, compliance = zip(figure.axes[::2], figure.axes[1::2], strict=True)
    assert [plot.get_title("left") for plot in stock] == ["enforced = []", "enforced = [give_back]"]
    assert [plot.get_title("right") for plot in compliance] == ["not measured", "enforced"]
    assert welfare[0].get_ylim() == welfare[1].get_ylim() and tired[0].get_ylabel() == "tired"
    for number, plot in enumerate(stock, 1):
        table = result.table("induction.states").filter(run=number, state="stock")
        assert plot.get_lines()[0].get_ydata().tolist() == table["mean"].to_list()


def test_each_team_has_its_line_of_welfare_after_fines():
    result = run("experts = {Fisher: 1} policies = {greedy: {Fisher: 1}} enforced = [give_back]")
    [figure] = figures(result)
    lines = {line.get_label(): line.get_ydata() for line in figure.axes[3].get_lines()}
    greedy = result.table("induction.welfare").filter(policy="greedy")
    assert lines["greedy Fisher"].tolist() == greedy["reward"].to_list() != greedy["pay"].to_list()
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["expert Fisher", "greedy Fisher"]


def test_a_texts_shares_add_up_though_a_run_never_meets_a_value():
    world = 'action Waves state sky: text world for a { shared sky = pick("wet", "dry") }'
    result = run("experts = 1", "repeat = 10", world)
    wet = result.table("induction.states").filter(value="wet").select(pl.col("run").n_unique()).item()
    assert 0 < wet < 10
    [figure] = figures(result)
    tops = [area.get_paths()[0].vertices[:, 1].max() for area in figure.axes[0].collections]
    assert tops == pytest.approx([max(wet, 10 - wet) / 10, 1, 1])


def test_a_long_sweep_goes_on_in_a_second_figure():
    result = run("", "sweep induction.experts in [1, 2, 3, 4, 5]", "action Waves world for a { pay 1 }")
    assert [sum(plot.get_visible() for plot in figure.axes) for figure in figures(result)] == [3, 2]


def test_a_game_is_drawn_beside_those_of_earlier_stages():
    result = run("experts = {Fisher: 2}", "induction again { experts = {Fisher: 3} steps = 9 }")
    [figure] = figures(result)
    assert [plot.get_title("left") for plot in figure.axes[:2]] == ["induction", "again"]
    assert result.report_html().count("An agent can choose Fish only if") == 1
