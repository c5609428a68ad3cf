"""A scenario given as text, and results that are kept in memory."""

import pickle
import tempfile
from pathlib import Path

import pytest
from polars.testing import assert_frame_equal

import normdsl
from normdsl.runner.report import page
from support.command import normdsl_command
from support.scenarios import CHECK, NORMS, SAMPLED, write_scenario

GAME = """
import std.vertigo
scenario "Game" {
  induction { agents = {Chief: 1, Assistant: 2}  enforced = [N1]  candidates = [N1, N2]  steps = 20  history = %s }
  check { log = induction.history  norms = [N1] }
  repeat = 2
}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path


def test_memory_gives_what_a_folder_does_and_leaves_nothing(folder, monkeypatch):
    path = write_scenario(folder, f"repeat = 2\n{SAMPLED}\nexpect max(check.steps) < 0")
    before = set(folder.rglob("*"))
    with monkeypatch.context() as patch:
        patch.delattr(page, "scenario_report")
        held = pickle.loads(pickle.dumps(normdsl.run(path, save=False, jobs=1)))
        assert "save_report" in held._repr_html_()
    assert (held.folder, held.report, set(folder.rglob("*"))) == (None, None, before)
    saved = normdsl.run(path, jobs=1)
    assert saved.folder == Path("results/study")
    assert (held.status, held.expectations, held.notes) == (1, saved.expectations, saved.notes)
    assert held.as_json() == saved.as_json()
    assert_frame_equal(held.metrics, saved.metrics)
    assert_frame_equal(held.table("check.norms"), saved.table("check.norms"))
    assert held.save_report("a.html").read_bytes() == saved.report.read_bytes()
    assert saved.save_report("b.html").read_bytes() == saved.report.read_bytes()


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_a_runs_files_are_read_as_frames(form):
    held, saved = (normdsl.run(GAME % form, out, jobs=1) for out in (None, "out"))
    assert held.as_json() == saved.as_json()
    second = held.file("induction.history", run=2)
    assert second["agent"].n_unique() == 3
    assert_frame_equal(second, saved.file("induction.history", run=2))
    assert_frame_equal(second, saved.table("induction.history").filter(run=2).drop("run"))
    for name, run, message in [
        ("induction.history", None, "say which run"),
        ("induction.history", 3, "run 3 has no"),
        ("induction.histroy", 1, "did you mean `induction.history`"),
    ]:
        with pytest.raises(normdsl.InputError, match=message):
            held.file(name, run)


def test_a_file_of_text_is_read_as_text(folder):
    write_scenario(folder)
    result = normdsl.run('scenario "Learn" { learn { log = "orders.csv" } }')
    assert result.file("learn.file").startswith("# Learnt from orders.csv")
    assert "<h1>Learn</h1>" in result.report_html()


def test_a_text_finds_its_imports_and_logs_in_the_working_folder(folder):
    write_scenario(folder)
    (folder / "own.norm").write_text(NORMS)
    text = f'import "own.norm" scenario "Text" {{ {CHECK} }}'
    assert repr(normdsl.run(text)) == "<RunResult 'Text': passed, in memory>"
    assert [normdsl.run(text, "out").reused for _ in range(2)] == [0, 1]
    with pytest.raises(normdsl.InputError, match="`save=False` says"):
        normdsl.run(text, "out", save=False)
    assert "there is no scenario" in normdsl_command("run", text).err


def test_a_mistake_in_a_text_shows_its_line():
    with pytest.raises(normdsl.InputError, match=r"(?s)<text>:2:3.* 2 \|   chek \{\}"):
        normdsl.run('scenario "Text" {\n  chek {}\n}' + " " * 5000)


@pytest.mark.parametrize(
    "name", ["stdy.scenario", "study.scenario\n", "{study}.scenario", "study {1}.scenario"]
)
def test_a_mistyped_path_is_not_taken_for_text(folder, name):
    write_scenario(folder)
    with pytest.raises(normdsl.InputError, match=r"(?s)there is no scenario.*did you mean `study.scenario`"):
        normdsl.run(name)


def test_a_file_whose_name_looks_like_text_is_a_file(folder):
    write_scenario(folder).rename("scenario { }.scenario")
    assert normdsl.run("scenario { }.scenario", save=False).scenario.title == "Orders"
