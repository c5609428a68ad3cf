"""The bundled scenarios, and the stage's tables and report, as users get them."""

import json

import numpy as np
import polars as pl
import pytest

import normdsl
from normdsl.field import stage
from normdsl.field.config import FieldConfig
from normdsl.field.simulation import simulate
from normdsl.language.loader import load
from normdsl.runner.bundled import find_scenario
from normdsl.runner.compiler import compile_scenario
from normdsl.runner.stage_kind import StageContext
from normdsl.stages import KINDS
from support.command import normdsl_command


def run_text(tmp_path, body):
    path = tmp_path / "own.scenario"
    path.write_text(f'scenario "Own" {{\n{body}\n}}\n')
    return normdsl.run(path, out=tmp_path / "out", jobs=1)


def test_experiment_1_reaches_the_papers_distance_and_reports_the_printed_rule(tmp_path):
    result = normdsl.run("field_experiment1", out=tmp_path / "out", jobs=1)
    metrics = result.metrics.row(0, named=True)
    assert result.status == 0
    assert metrics["field.paper_distance"] <= 0.2965 < 1 < metrics["field.published_distance"]
    assert f"{metrics['field.published_distance']:.4g}" in result.report.read_text()
    density = result.table("field.density")
    assert density.columns == ["run", "t", "x", "density"]
    assert density.filter(pl.col("t") == 700)["density"].sum() * 0.04 == pytest.approx(40)
    weights = result.table("field.perception").group_by("x").agg(pl.col("weight").sum())["weight"]
    assert weights.to_numpy() == pytest.approx(np.ones(1000))


def bundled(name, *overrides):
    """The solution alone, which spares the time of drawing a report."""
    scenario = compile_scenario(
        load(find_scenario(f"field_{name}")), KINDS, [f"field.{key}" for key in overrides]
    )
    return simulate(scenario.config(scenario.stages[0], scenario.plan()[0], {}))


@pytest.mark.parametrize(("name", "peaks", "distance"), [("experiment2", 1, 3.42), ("experiment3", 3, 8.94)])
def test_experiments_2_and_3_end_as_the_papers_do(name, peaks, distance):
    readings = bundled(name).readings
    last = readings[-1]
    assert max(each.peaks for each in readings if 700 < each.t < 900) >= 5
    assert last.peaks == peaks
    assert last.paper_distance == pytest.approx(distance, rel=0.05)


def test_without_the_effect_the_norm_does_not_break_up():
    late = [each for each in bundled("experiment2", "effect=0", "duration=900").readings if each.t > 700]
    assert {each.peaks for each in late} == {1}
    assert max(each.distance for each in late) < 0.3


def test_the_three_peaks_of_experiment_3_merge():
    assert bundled("experiment3", "duration=3000").readings[-1].peaks == 1


def test_the_guideline_does_not_place_the_peak_of_experiment_1():
    last = bundled("experiment1", "domain=[-15, 25]", "duration=500").readings[-1]
    assert (last.peaks, last.mean) == pytest.approx((1, 5), abs=0.05)


@pytest.mark.parametrize(
    ("name", "control", "peaks"),
    [("figure9", "diffusion=0.2", 7), ("figure11", "potential=0", 7), ("figure11", "migration=0", 1)],
)
def test_the_figures_controls(name, control, peaks):
    assert max(each.peaks for each in bundled(name, control).readings[-90:]) == peaks


def test_only_the_potential_compresses_figure_9_into_figure_10():
    assert bundled("figure9").final.max() < 1.01
    compressed = bundled("figure10")
    assert compressed.frames[1][500] == pytest.approx(np.exp(2 * 0.01), abs=2e-3)


@pytest.mark.parametrize(("name", "peaks"), [("figure11", 1), ("steering", 3)])
def test_final_clusters(name, peaks):
    assert bundled(name).readings[-1].peaks == peaks


def test_three_dimensions_in_a_sweep(tmp_path):
    body = """field {
      domain = [[-3, 3], [-3, 3], [-4, 4]]  cells = [12, 14, 16]  duration = 1  readings = 3  frames = 2
      initial = exp(-(x^2 + y^2 + (z - 1.25)^2) / 4)
    }
    sweep field.diffusion in [0.5, 1]"""
    result = run_text(tmp_path, body)
    assert result.status == 0
    assert result.table("field.density").columns == ["run", "t", "x", "y", "z", "density"]
    assert result.table("field.clusters")["z"].to_list() == [1.25, 1.25]


SURVEY = "mixture(weights = [0.3, 0.7], means = [-4, 3], sds = 1)"
SMALL = "domain = [-10, 10]  cells = 200  initial = exp(-x^2 / 8)  duration = 20  frames = 2  readings = 2"


def test_a_steered_run_says_so_everywhere_and_shows_the_settings_in_effect(tmp_path):
    path = tmp_path / "own.scenario"
    keys = f"target = {SURVEY}  observed = mixture(weights = [1], means = [9], sds = 0.1)  diffusion = 0.5"
    path.write_text(f'scenario "Own" {{ field {{ {SMALL} {keys} phases = [{{at: 5, migration: 2}}] }} }}')
    printed = normdsl_command("run", str(path), "--out", str(tmp_path / "out"))
    (run,) = json.loads((tmp_path / "out/results.json").read_text())["runs"]
    for text in (printed.err, (tmp_path / "out/report.html").read_text("utf-8"), run["notes"][0]["message"]):
        assert "was steered" in text
    assert "from t = 0 to 20" in run["notes"][0]["message"]
    assert run["metrics"]["field.steered"] == 1
    assert run["metrics"]["field.distance"] < 0.01
    assert run["metrics"]["field.observed_distance"] == pytest.approx(9 - 0.9, abs=0.01)
    settings = run["settings"]["field"]
    assert (settings["rule"], settings["cells"], settings["refine"]) == ("guidance", [200], 16)
    (phase,) = settings["phases"]
    assert (phase["rule"], phase["diffusion"], phase["migration"]) == ("guidance", 0.5, 2)
    assert "null" not in json.dumps(settings)


def test_an_observed_mixture_is_measured_against_and_moves_nothing():
    def run(**keys):
        config = FieldConfig(domain=[-10, 10], cells=200, initial="exp(-x^2 / 8)", duration=20, **keys)
        return stage.run(config, StageContext(1, None))

    survey = {"weights": [0.3, 0.7], "means": [-4, 3], "sds": 1}
    plain, observed, scored = run(), run(observed=survey), run(target=survey, rule="fixed")
    assert observed.tables["density"].equals(plain.tables["density"])
    assert observed.metrics["distance"] == observed.metrics["observed_distance"] > 1
    assert observed.metrics["paper_distance"] == scored.metrics["paper_distance"]
    assert [(each.metrics["steered"], each.notes) for each in (observed, scored)] == [(0, [])] * 2
    (note,) = run(target=survey, rule="published").notes
    assert "tuned the kernel" in note.message


def test_a_refusal_points_at_its_key(tmp_path):
    with pytest.raises(normdsl.InputError) as refusal:
        run_text(tmp_path, "field { phases = [{at: 1, potential: log(x)}] }")
    assert "log(x)" in refusal.value.diagnostics[0].place.text
