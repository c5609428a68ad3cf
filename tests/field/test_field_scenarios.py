"""The bundled scenarios, and the stage's tables and report, as users get them."""

import numpy as np
import polars as pl
import pytest

import normdsl
from normdsl.configs.bundled import find_scenario
from normdsl.configs.compiler import compile_scenario
from normdsl.engines.field.simulation import simulate
from normdsl.semantics.loader import load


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


def bundled(name):
    """The solution alone, which spares the time of drawing a report."""
    scenario = compile_scenario(load(find_scenario(f"field_{name}")), [])
    return simulate(scenario.config(scenario.stages[0], scenario.plan()[0], {}))


@pytest.mark.parametrize(("name", "peaks", "distance"), [("experiment2", 1, 3.42), ("experiment3", 3, 8.94)])
def test_experiments_2_and_3_end_as_the_papers_do(name, peaks, distance):
    last = bundled(name).readings[-1]
    assert last.peaks == peaks
    assert last.paper_distance == pytest.approx(distance, rel=0.05)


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


def test_a_refusal_points_at_its_key(tmp_path):
    with pytest.raises(normdsl.InputError) as refusal:
        run_text(tmp_path, "field { phases = [{at: 1, potential: log(x)}] }")
    assert "log(x)" in refusal.value.diagnostics[0].place.text
