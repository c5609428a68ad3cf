"""The stage as users run it: from a scenario to a folder."""

import json

import polars as pl

import normdsl
from support.command import normdsl_command

SCENARIO = """
scenario "A ward" {
  cohort {
    table = "ward.csv"
    events = {"Alpha $x$": "2021-01-11"}
    period_starts = ["2020-05-13", "2020-12-10", "Alpha $x$"]
    effects = [2, 3]
    starts = 1
    forest = {trees: 4}
  }
  sweep cohort.method in [corrected, published]
}
"""


def everything_in(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    tables = [pl.read_parquet(path).write_json() for path in files if path.suffix == ".parquet"]
    return "".join([*tables, *(path.read_text("latin-1") for path in files)])


def test_a_run_folder_holds_no_id_unless_asked(small, tmp_path):
    small.rename({"AST_dinam_fact": "<b>$a^$_fact"}).write_csv(tmp_path / "ward.csv")
    (tmp_path / "ward.scenario").write_text(SCENARIO)
    normdsl.run(tmp_path / "ward.scenario", out=tmp_path / "plain")
    assert "synthetic-0" not in everything_in(tmp_path / "plain")
    page = (tmp_path / "plain/report.html").read_text("utf-8")
    assert "&lt;b&gt;$a^$" in page
    assert "is synthetic" not in page

    asking = SCENARIO.replace("effects = [2, 3]", "keep_cases = true").replace("corrected, ", "")
    (tmp_path / "ward.scenario").write_text(asking)
    normdsl.run(tmp_path / "ward.scenario", out=tmp_path / "asked")
    assert small["case"][0] in everything_in(tmp_path / "asked")


def test_errors_and_notes_that_quote_patients_are_not_saved(small, tmp_path):
    small.with_columns(process_stages="case").write_csv(tmp_path / "ward.csv")
    small.write_csv(tmp_path / "headless.csv", include_header=False)
    small.with_columns(AST_dinam_fact="case").write_csv(tmp_path / "shifted.csv")
    tables = 'cohort.table in ["ward.csv", "headless.csv", "shifted.csv"]'
    (tmp_path / "ward.scenario").write_text(
        SCENARIO.replace("cohort.method in [corrected, published]", tables)
    )
    result = normdsl_command("run", tmp_path / "ward.scenario", "--out", tmp_path / "out", "--jobs", 1)
    assert result.status == 3
    assert result.err.count("`synthetic-0") == 2
    assert "synthetic-0" not in everything_in(tmp_path / "out")
    assert "shifted.csv, line" in (tmp_path / "out/results.json").read_text()


def test_the_bundled_scenario_feeds_the_field(tmp_path):
    keys = ["cohort.starts=1", "cohort.max_components=2", "cohort.forest.trees=8", "field.cells=200"]
    arguments = ["run", "cohort_paper", "--out", str(tmp_path / "out"), *(f"--set={key}" for key in keys)]
    result = normdsl_command(*arguments)
    assert result.status == 0, result.err
    assert "cohort is synthetic" in (tmp_path / "out/report.html").read_text("utf-8")
    metrics = json.loads((tmp_path / "out/results.json").read_text())["runs"][0]["metrics"]
    assert metrics["cohort.net_effect"] > 0.005
    assert metrics["field.mu"] > 0  # the net effect has turned the kernel from repelling to attracting
    assert abs(metrics["field.mean"] - metrics["cohort.propensity.period4"]) < 0.05
