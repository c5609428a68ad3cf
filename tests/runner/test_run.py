import hashlib
import json
import shutil
from dataclasses import astuple

import polars as pl
import pytest

import normdsl
from normdsl.audit import stage as check_stage
from normdsl.diagnostics import Diagnostic, InputError
from normdsl.runner.config.base import Invalid, Mixture
from normdsl.runner.records import decode, encode
from normdsl.runner.result import ExpectResult
from normdsl.runner.stage_kind import StageResult
from support.command import normdsl_command
from support.scenarios import CHECK, LOG, NORMS, SAMPLED, tables_in, write_scenario


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(*arguments):
    return astuple(normdsl_command("run", *arguments))


def test_the_run_folder(tmp_path):
    path = write_scenario(tmp_path, f"{CHECK}\nexpect max(check.violated.prompt) = 3")
    status, printed, troubles = command(path, "--out", "out", "--seed", 5, "--format", "json")
    assert status == 0 and "1/1" not in troubles  # No progress bar, as this is no terminal.
    results = json.loads((tmp_path / "out/results.json").read_text())
    assert json.loads(printed) == results | {"folder": "out", "report": "out/report.html"}
    assert [(outcome["left"], outcome["passed"]) for outcome in results["expect"]] == [(3, True)]
    assert results["runs"][0]["metrics"]["check.rate.prompt"] == 0.4
    manifest = json.loads((tmp_path / "out/manifest.json").read_text())
    assert (manifest["format"], manifest["status"], manifest["seed"]) == (1, "passed", 5)
    assert (
        manifest["inputs"][0]["sha256"] == hashlib.sha256((tmp_path / "orders.csv").read_bytes()).hexdigest()
    )
    norms = pl.read_parquet(tmp_path / "out/tables/check.norms.parquet")
    assert norms.select("run", "name", "satisfied", "violated").rows() == [
        (1, "prompt", 2, 3),
        (1, "ordered", 4, 0),
    ]
    assert list((tmp_path / "out/figures").iterdir())


def test_an_expect_must_hold_in_every_cell(tmp_path):
    body = f"{CHECK}\nsweep check.as_of in [6, 9]\nexpect max(check.violated.prompt) <= 2"
    status, printed, _ = command(write_scenario(tmp_path, body), "--jobs", 1)
    assert status == 1
    assert "passed: expect max(check.violated.prompt) <= 2 (found 2, where as_of = 6)" in printed
    assert "failed: expect max(check.violated.prompt) <= 2 (found 3, where as_of = 9)" in printed


@pytest.mark.parametrize(
    ("left", "right", "found"),
    [
        (109 / 120, 0.85, "0.9083"),
        (0.849996, 0.85, "0.849996"),
        (123456, 9, "123,456"),
        (None, 1, "no value"),
    ],
)
def test_an_expect_shows_just_the_digits_that_decide_it(left, right, found):
    assert ExpectResult("", "", {}, left, right, right_is_literal=True, passed=None).found == found


def test_a_misspelt_action_does_not_pass_an_expect(tmp_path):
    norms = (
        "action Does({Order, Servee})\nnorm never { forall a (Does(a, Order) -> not later Does(a, Servee)) }"
    )
    body = (
        'check { log = "orders.csv" }\nexpect max(check.violated.never) = 0\nexpect max(check.violations) = 0'
    )
    result = normdsl.run(write_scenario(tmp_path, body, norms))
    assert [outcome.passed for outcome in result.expectations] == [False, False]
    assert "100.0%" not in result.report.read_text()


def test_input_that_only_the_data_shows_to_be_bad_leaves_no_folder(tmp_path):
    status, printed, errors = command(write_scenario(tmp_path), "--set", "check.agent=client", "--out", "out")
    assert (status, printed) == (2, "")
    assert "client" in errors
    assert not (tmp_path / "out").exists()


def test_a_stage_can_point_at_one_of_its_keys(tmp_path, monkeypatch):
    def refuse(config, context):
        raise Invalid("too short", "log")

    monkeypatch.setattr(check_stage, "run", refuse)
    with pytest.raises(InputError) as raised:
        normdsl.run(write_scenario(tmp_path))
    assert raised.value.diagnostics[0].place.text == '"orders.csv"'


def test_a_failed_run_is_recorded_and_alone_tried_again(tmp_path, started):
    path = write_scenario(tmp_path, f"repeat = 3\n{CHECK}\nexpect min(check.steps) = 9")
    started.then[2] = lambda: 1 / 0
    result = normdsl.run(path, jobs=1)
    runs = json.loads((result.folder / "results.json").read_text())["runs"]
    assert (result.status, result.expectations[0].passed) == (3, None)
    assert [run["status"] for run in runs] == ["finished", "failed", "finished"]
    assert "ZeroDivisionError" in runs[1]["traceback"]
    assert result.table("check.norms")["run"].unique().to_list() == [1, 3]
    assert "1 of 3 runs failed" in result.report.read_text()
    started.then.clear()
    assert normdsl.run(path, jobs=1).status == 0
    assert started == [1, 2, 3, 2]


def test_a_refused_cell_does_not_stop_the_others(tmp_path):
    path = write_scenario(tmp_path, f"{CHECK}\nsweep check.agent in [client, agent]")
    status, printed, errors = command(path, "--jobs", 1)
    assert status == 3
    assert "Run 1 failed" in errors
    assert "1 of 2 runs failed" in printed


def test_a_moved_study_goes_on_from_its_runs(tmp_path, started):
    normdsl.run(write_scenario(tmp_path / "here"), "here/out")
    shutil.move(tmp_path / "here", tmp_path / "there")
    assert normdsl.run("there/study.scenario", "there/out").reused == 1
    assert started == [1]


@pytest.mark.parametrize("change", ["seed", "set", "log", "norms"])
def test_other_inputs_results_are_kept_unless_forced(tmp_path, change):
    before = normdsl.run(write_scenario(tmp_path), "out").report.read_bytes()
    log, norms = (
        LOG + "a6,1,Order,Boss,north\n" * (change == "log"),
        NORMS.replace("[0, 2]", "[0, 3]", change == "norms"),
    )
    path = write_scenario(tmp_path, CHECK, norms, log)
    options = {"seed": {"seed": 9}, "set": {"set": {"check.open": True}}}.get(change, {})
    with pytest.raises(InputError, match="holds the results of other inputs"):
        normdsl.run(path, "out", **options)
    assert (tmp_path / "out/report.html").read_bytes() == before
    assert normdsl.run(path, "out", force=True, **options).reused == 0


def test_force_removes_old_results_and_none_of_the_users_files(tmp_path):
    mine = tmp_path / "out/tables/mine.parquet"
    mine.parent.mkdir(parents=True)
    mine.write_text("kept")
    path = write_scenario(tmp_path)
    with pytest.raises(InputError, match="holds other files"):
        normdsl.run(path, "out")
    normdsl.run(path, "out", set={"repeat": 2, "check.verdicts": True}, jobs=1, force=True)
    assert (tmp_path / "out/tables/check.verdicts.parquet").exists()
    normdsl.run(path, "out", force=True)
    assert mine.read_text() == "kept"
    assert not (tmp_path / "out/tables/check.verdicts.parquet").exists()
    assert not (tmp_path / "out/runs/2").exists()


def test_a_refused_flag_costs_no_results(tmp_path):
    normdsl.run(write_scenario(tmp_path), "out")
    with pytest.raises(InputError, match="at least 1"):
        normdsl.run(write_scenario(tmp_path), "out", jobs=0)
    assert tables_in(tmp_path / "out")


def test_the_default_folder_is_never_anothers(tmp_path):
    path = write_scenario(tmp_path)
    folders = [normdsl.run(path, seed=seed).folder.as_posix() for seed in (1, 2, 1)]
    assert folders == ["results/study", "results/study-2", "results/study"]


def test_a_later_stage_reads_an_earlier_ones_metric(tmp_path):
    body = f'{CHECK}\ncheck early {{ log = "orders.csv"  norms = [prompt]  as_of = check.steps - 3 }}'
    result = normdsl.run(write_scenario(tmp_path, body))
    assert result.metrics.select("check.violated.prompt", "early.violated.prompt").row(0) == (3, 2)
    assert (result.folder / "tables/early.norms.parquet").exists()


def test_the_seed_decides_the_samples(tmp_path):
    path = write_scenario(tmp_path, f"repeat = 2\n{SAMPLED}")
    one, again, other = (
        tables_in(normdsl.run(path, f"out{n}", seed=n // 2, jobs=1).folder) for n in range(3)
    )
    assert one == again
    assert one["check.norms.parquet"] != other["check.norms.parquet"]


def test_a_result_survives_being_saved(tmp_path):
    mixture = Mixture(weights=(0.1, 0.9), means=(1 / 3, 2), sds=1)
    result = StageResult(
        {"time": float("inf"), "rate": float("nan")},
        values={"mixture.period1": mixture},
        notes=[Diagnostic("mind", "a.csv", severity="note")],
        files={"history.csv": pl.DataFrame({"t": [1]})},
    )
    entry, contents = encode(result, "game", 1)
    saved = decode(json.loads(json.dumps(entry)), tmp_path.joinpath)
    assert contents == {"game.history.csv": b"t\n1\n"}
    assert saved.notes == result.notes
    assert saved.offered("game") == {
        "game.time": float("inf"),
        "game.rate": None,
        "game.mixture.period1": mixture,
        "game.history": tmp_path / "game.history.csv",
    }


def test_bundled_scenarios_are_listed_and_run_by_name():
    status, printed, _ = command("--format", "json")
    assert status == 0
    assert (
        "synthetic"
        in {entry["name"]: entry for entry in json.loads(printed)["scenarios"]}["ward_audit"]["about"]
    )
    assert command("ward_audit")[0] == 0
    status, _, errors = command("ward_audt")
    assert status == 2
    assert "did you mean `ward_audit`?" in errors
