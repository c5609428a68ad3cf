"""The bundled societies make their points, and a society's report says what was played."""

import functools
import runpy

import pytest

import normdsl
from normdsl.induction.report.section import report
from normdsl.report.blocks import Figure, Stats, Table, Text
from normdsl.runner.bundled import bundled_scenarios
from normdsl.scenarios import society_tipping

WARD = """
role Nurse
action Does({Mask, Gloves})
norm mask { forall a (Does(a, Mask)) }
norm gloves { forall a (Does(a, Gloves)) }
"""


@functools.cache
def study(name):
    return normdsl.run(name, save=False, jobs=1)


def blocks(result, kind):
    return [block for block in report(list(result.stages.values())[-1]) if isinstance(block, kind)]


def first_figure(result):
    shown = report(list(result.stages.values())[-1])
    return next(block.figure for block in shown if isinstance(block, Figure))


def ward(keys):
    keys += " agents = {Nurse: 8} candidates = [mask, gloves] steps = 90 temperature = 0.5"
    result = normdsl.run(f"{WARD} scenario {{ induction {{ {keys} }} }}", jobs=1)
    assert result.status == 0
    return result


@pytest.mark.parametrize("name", [name for name in bundled_scenarios() if name.startswith("society_")])
def test_a_bundled_society_meets_its_expectations(name):
    assert study(name).expectations and (study(name).status, study(name).notes) == (0, [])


def test_a_repeal_is_drawn_beside_its_control_with_both_norms_and_the_phase():
    control, repealed = first_figure(study("society_repeal")).axes
    lines = {line.get_label(): line for line in repealed.get_lines()}
    assert lines["a phase begins"].get_xdata()[0] == 1000
    assert lines["mask"].get_ydata()[-1] < 0.2 and lines["gloves"].get_ydata()[-1] > 0.9
    assert {line.get_label() for line in control.get_lines()} == {"mask", "not enforced"}
    [norms] = blocks(study("society_repeal"), Table)
    assert norms.frame["enforced"].to_list() == ["in some phases", "in some phases", "no"]


def test_equal_mean_fines_deter_alike_unless_they_are_too_rare_to_be_sure_of():
    _, by_fine = first_figure(study("society_deterrence")).axes
    points = [point for line in by_fine.get_lines() for point in line.get_xydata()]
    rates = [rate for fine, rate in points if fine == pytest.approx(0.4)]
    common, rarer, rarest = sorted(rates)
    assert rarer - common < 0.1 < rarest - rarer and rarest < 0.5
    for cell in study("society_deterrence").stages["induction"].cells:
        assert (min(cell.metric("belief.mask")) > 0.9) == (cell.config.detection >= 0.1)
        if (cell.config.detection, cell.config.stake) == (0.025, 16):
            assert sum(cell.metric("compliance.mask")) / 3 == pytest.approx(rarest)


def test_a_norm_that_peers_keep_up_is_no_false_belief():
    [stats] = blocks(study("society_generations"), Stats)
    founders, spread, strongest = stats.items.values()
    assert int(founders[:-1]) >= 80 and spread == "0" and int(strongest[:-1]) < 10
    assert not any("false" in label or "exact" in label for label in stats.items)


def test_enforced_norms_are_scored_apart_from_those_of_the_committed():
    [stats] = blocks(ward("enforced = [mask] committed = {gloves: 1}"), Stats)
    assert (stats.items["found the enforced norms"], stats.items["believe gloves"]) == ("yes", "100%")


def test_a_norm_that_spreads_in_one_run_of_three_is_in_the_headline():
    result = normdsl.run(
        f"""{WARD} scenario {{ repeat = 3
        induction {{ agents = {{Nurse: 4}} candidates = [mask, gloves] enforced = [mask]
        sanctions = {{}} steps = 30 }} }}""",
        jobs=1,
    )
    for run, share in zip(result.stages["induction"].cells[0].runs, (0, 1, 0), strict=True):
        run.metrics["believers.gloves"] = share
    [stats] = blocks(result, Stats)
    assert stats.items["other norms that most believe"] == "1, in 1 of 3 runs"
    assert stats.items["believe the commonest other norm (highest run)"] == "100%"


def test_believers_are_counted_among_those_whom_the_norm_concerns():
    result = normdsl.run(
        """role Chief role Aide action Does({Mask, Wash})
        norm mask { forall a (Role(a, Chief) -> Does(a, Mask)) penalty 4 }
        scenario { induction { agents = {Chief: 2, Aide: 8} candidates = [mask]
        committed = {mask: {Chief: 1}} steps = 30 } }"""
    )
    assert result.metrics["induction.believers.mask"][0] == 1
    assert result.metrics["induction.expected_fine.mask"][0] == 4
    assert blocks(result, Stats)[0].items["believe mask"] == "100%"


@pytest.mark.parametrize("network", ["complete", "small_world degree = 4"])
def test_experts_on_a_network_are_only_neighbours(network):
    result = ward(f"experts = {{Nurse: 4}} enforced = [mask] evidence = behaviour network = {network}")
    sees_all = network == "complete"
    gloves = result.stages["induction"].cells[0].table("norms").row(1, named=True)
    assert (gloves["occasions"], gloves["conclusion"]) == (
        (360, "rejected") if sees_all else (0, "not enough evidence")
    )
    assert ("the experts' moves" in blocks(result, Text)[0].text) == sees_all
    assert ("behaviour alone cannot" in str(result.notes)) != sees_all


def test_nothing_settles_while_learners_come_and_go():
    staying, leaving = ward("enforced = [mask]"), ward("enforced = [mask] lifetime = 100000")
    assert staying.metrics["induction.settled"][0] and "settled" in blocks(staying, Stats)[0].items
    assert (
        leaving.metrics["induction.settled"][0] is None and "settled" not in blocks(leaving, Stats)[0].items
    )


def test_a_phase_at_the_first_step_is_refused():
    with pytest.raises(normdsl.InputError, match="set the stage's own keys"):
        ward("phases = [{at: 1, enforced: [mask]}]")


def test_a_share_that_rounds_to_nobody_gets_a_warning():
    notes = str(
        ward("believers = {mask: 0.06, gloves: 0} committed = {mask: {Nurse: 0.01}, gloves: 0.0625}").notes
    )
    assert "`believers.mask` is 0.06 of 8 learners" in notes and "`committed.mask.Nurse`" in notes
    assert "gloves" not in notes


def test_the_settings_of_a_society_are_told():
    [text] = blocks(
        ward("""
        enforced = [mask] detection = {mask: 0.2} believers = {gloves: {Nurse: 0.5}} lifetime = 50
        sanctions = {fine: 4} network = small_world degree = 4
        phases = [{at: 30, enforced: [], sanctions: {seen: 0.6}}, {at: 60, sanctions: {seen: 0}, stakes: {mask: 7}}]
        """),
        Text,
    )
    for part in (
        "Enforced norms at first: 1.",
        "their own rewards and their neighbours' moves",
        "20% of the breaches of `mask`",
        "50% of the learners in the role Nurse are sure of `gloves`",
        "after 50 steps",
        "4 neighbours on average, in a small-world network with 10% of its links rewired",
        "From step 30, the world enforces nothing; an agent who is sure of a norm (over 0.9) sees 60% of its "
        "neighbours' breaches, and fines each 4 ",
        "From step 60, nobody gives sanctions; `stakes.mask` is 7.",
    ):
        assert part in text.text


def test_the_tipping_program_finds_the_point_and_writes_its_report(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(normdsl, "run", functools.partial(normdsl.run, set={"repeat": 1}))
    with pytest.raises(SystemExit, match=r"^0$"):
        runpy.run_path(society_tipping.__file__, run_name="__main__")
    *cells, _ = capsys.readouterr().out.splitlines()
    assert ["100% use" in cell for cell in cells] == [False] * 4 + [True] * 4
    assert "is the mean of a cell" in (tmp_path / "society_tipping.html").read_text("utf-8")
