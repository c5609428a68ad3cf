"""What a run's errors, notes and settings leave in its folder, and what only the terminal gets."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

import normdsl
from normdsl.audit import stage as check_stage
from normdsl.diagnostics import Diagnostic, error
from support.command import normdsl_command
from support.scenarios import CHECK, LOG, write_scenario

SECRET = "Quimby"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(path, *flags):
    return normdsl_command("run", path, "--out", "out", "--jobs", 1, *flags)


def saved_runs():
    for path in Path("out").rglob("*.*"):
        assert SECRET.encode() not in path.read_bytes(), path
    return json.loads(Path("out/results.json").read_text())["runs"]


@pytest.mark.parametrize("kind", ["check", "learn"])
def test_a_saved_error_gives_the_place_and_no_cell(tmp_path, kind):
    Path("bad.csv").write_text(f"{LOG}a6,,Order,Boss,{SECRET}\n")
    body = f'{kind} {{ log = "orders.csv" }}\nsweep {kind}.log in ["orders.csv", "bad.csv"]'
    finished = run(write_scenario(tmp_path, body), "--format", "json")
    assert finished.status == 3
    assert SECRET in finished.err and SECRET not in finished.out
    assert saved_runs()[1]["errors"][0]["place"].endswith("bad.csv, line 11")
    assert "bad.csv, line 11" in Path("out/report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("stage", "table"),
    [
        ('sharing { data = "bad.csv"  value = "dose" }', f"agent,dose\na,1\nb,{SECRET}\nc,3\n"),
        (
            'cohort { table = "bad.csv"  period_starts = ["2020-01-01"] }',
            f"case,admission_date,a_control\n1,2020-02-01,1\n2,{SECRET},0\n3,2020-02-03,0\n",
        ),
    ],
    ids=["sharing", "cohort"],
)
def test_the_engines_that_read_a_table_save_no_cell_either(tmp_path, started, stage, table):
    Path("bad.csv").write_text(table)
    # Where every run is refused, nothing is saved at all.
    started.then[2] = lambda: 1 / 0
    finished = run(write_scenario(tmp_path, f"repeat = 2\n{CHECK}\n{stage}"))
    assert finished.status == 3 and SECRET in finished.err
    assert saved_runs()[0]["errors"][0]["place"].endswith("bad.csv, line 3")


class Panic(BaseException):
    """As pyo3's is, this is no `Exception`."""


@pytest.mark.parametrize(
    ("fault", "kept"),
    [
        (error(f"{SECRET} is wrong", "a.csv, line 2", f"ask {SECRET}", column="desk"), "line 2, column desk"),
        (KeyError(SECRET), "failed with KeyError"),
        (Panic(SECRET), "failed with Panic"),
    ],
)
def test_no_message_of_a_stage_that_reads_data_is_saved(tmp_path, started, fault, kept):
    def fail():
        raise fault from ValueError(SECRET)

    started.then[2] = fail
    finished = run(write_scenario(tmp_path, f"repeat = 2\n{CHECK}"))
    assert finished.status == 3 and SECRET in finished.err
    assert saved_runs()[1]["status"] == "failed"
    assert kept in Path("out/report.html").read_text("utf-8")


def test_a_stage_that_reads_no_data_saves_its_whole_error(tmp_path, monkeypatch):
    monkeypatch.setattr("normdsl.field.stage.run", lambda config, context: 1 / 0)
    assert run(write_scenario(tmp_path, "field { duration = 1 }")).status == 3
    assert "division by zero" in saved_runs()[0]["errors"][0]["message"]


def test_notes_and_settings_in_effect_reach_every_output_and_details_only_the_terminal(tmp_path, monkeypatch):
    real = check_stage.run

    def noting(config, context):
        many = [Diagnostic(f"trifle {n}", severity="warning", code="trifle") for n in range(12)]
        rare = Diagnostic("mind the gap", severity="note", code="gap", detail=SECRET)
        notes = [*many, rare] if config.as_of == 6 else many
        return replace(real(config, context), notes=notes, settings={"agent": f"clerk{config.as_of}"})

    monkeypatch.setattr(check_stage, "run", noting)
    path = write_scenario(tmp_path, f"{CHECK}\nsweep check.as_of in [6, 9]")
    for fresh in (True, False):
        printed, runs = run(path).err, saved_runs()
        assert "mind the gap (where as_of = 6)" in printed
        assert (SECRET in printed) == fresh
        assert runs[0]["notes"][-1]["message"] == "mind the gap"
        assert [entry["settings"]["check"]["agent"] for entry in runs] == ["clerk6", "clerk9"]
        assert None not in runs[0]["settings"]["check"].values()
        report = Path("out/report.html").read_text("utf-8")
        assert "Mind the gap (where as_of = 6)" in report and "clerk6 | clerk9" in report
    assert normdsl.run(path, "out").reused == 2
