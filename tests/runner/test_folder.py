"""A run folder loses no results, and mixes none."""

import errno
import json
import os
import shutil
import stat
import zipfile
from pathlib import Path

import pytest

import normdsl
from normdsl.diagnostics import InputError
from normdsl.runner import inputs
from normdsl.runner.folder import RunFolder
from support.command import normdsl_command
from support.scenarios import CHECK, LOG, tables_in, write_scenario

STUDY = "study.scenario"
EARLY = {"check.as_of": 6}


@pytest.fixture(autouse=True)
def _beside_a_study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_scenario(tmp_path, f"repeat = 2\n{CHECK}")


def run(out="out", **options):
    return normdsl.run(STUDY, out, **{"jobs": 1} | options)


def violations(result):
    return result.table("check.norms").filter(name="prompt")["violated"].to_list()


def contents(folder="out"):
    """The files by name, but for those in hidden folders."""
    files = (path for path in Path(folder).rglob("*") if path.is_file() and "/." not in path.as_posix())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def hidden(folder="out"):
    return list(Path(folder).rglob(".*"))


def raising(fault):
    def fail(*arguments):
        raise fault

    return fail


def test_a_folder_in_use_is_refused_even_by_force(started):
    def intrude():
        for options in ({}, {"set": EARLY}, {"force": True}):
            with pytest.raises(InputError, match="in use by another run"):
                run(**options)

    started.then[1] = intrude
    assert violations(run()) == [3, 3]
    assert (started, hidden()) == ([1, 2], [])


def test_two_commands_at_once_take_two_default_folders(started):
    others = []

    def intrude():
        started.then.clear()
        others.append(run(None, set=EARLY))

    started.then[1] = intrude
    first = run(None)
    found = [(result.folder.name, violations(result)) for result in (first, *others)]
    assert found == [("study", [3, 3]), ("study-2", [2, 2])]
    shutil.rmtree(first.folder)
    assert run(None, set=EARLY).reused == 2


def test_a_result_never_gives_a_later_commands_tables():
    first = run()
    run(set=EARLY, force=True)
    with pytest.raises(InputError, match="no longer holds these results"):
        violations(first)


@pytest.mark.parametrize("wrong", [{"set": {"check.agent": "client"}}, {"jobs": 0}, {"cluster": "a://b"}])
def test_a_wrong_command_with_force_costs_nothing(wrong):
    run()
    before = contents()
    with pytest.raises(InputError):
        run(force=True, **wrong)
    assert (contents(), hidden()) == (before, [])


@pytest.mark.parametrize(("fault", "status"), [(ZeroDivisionError, 3), (KeyboardInterrupt, 130)])
def test_force_replaces_nothing_until_every_run_has_finished(started, fault, status):
    run().report.chmod(0o600)
    before = contents()
    command = ("run", STUDY, "--out", "out", "--jobs", 1, "--set", "check.as_of=6", "--force")
    started.then[2] = raising(fault)
    assert normdsl_command(*command).status == status
    assert contents() == before
    started.then.clear()
    assert "1 of 2 runs were already in the folder" in normdsl_command(*command).out
    assert contents().keys() == before.keys() and not hidden()
    assert violations(run(set=EARLY)) == [2, 2]
    assert os.name != "posix" or stat.S_IMODE(Path("out/report.html").stat().st_mode) == 0o600


@pytest.mark.parametrize("step", ["_clear", "_record", "_move_in", "output"])
def test_a_replacement_that_is_cut_short_is_completed_by_the_next_command(monkeypatch, started, step):
    run()
    real = getattr(RunFolder, step)

    def cut_short(folder, *arguments, **options):
        result = real(folder, *arguments, **options)
        if folder.is_half_replaced():
            raise SystemExit
        return result

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(RunFolder, step, cut_short)
        run(set=EARLY, force=True)
    result = run(set=EARLY)
    assert (result.reused, violations(result), hidden()) == (2, [2, 2], [])


def test_results_whose_runs_were_deleted_are_still_kept():
    run()
    shutil.rmtree("out/runs")
    with pytest.raises(InputError, match="holds the results of other inputs"):
        run(set=EARLY)


def test_force_does_not_remove_its_own_input():
    run()
    shutil.copy("orders.csv", "out/runs/1")
    with pytest.raises(InputError, match="among the input"):
        run(set={"check.log": "out/runs/1/orders.csv"}, force=True)


def write_log(text):
    Path("orders.csv").write_text(text, encoding="utf-8")


def change_keeping_size_and_time():
    before = Path("orders.csv").stat()
    write_log(LOG.replace("a3,7", "a3,4"))
    os.utime("orders.csv", ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("change", [change_keeping_size_and_time, Path("orders.csv").unlink])
def test_an_input_that_changes_stops_the_sweep(started, change):
    started.then[2] = change
    with pytest.raises(InputError, match=r"this input (changed|can no longer be read)"):
        run()
    started.then.clear()
    write_log(LOG)
    result = run()
    assert (result.reused, violations(result)) == (1, [3, 3])


def test_a_run_is_done_again_if_its_input_changed_and_changed_back(monkeypatch, started):
    from normdsl.audit import stage

    real = stage.run

    def on_other_data(config, context):
        monkeypatch.setattr(stage, "run", real)
        write_log(LOG.replace("a3,7", "a3,4"))
        result = real(config, context)
        write_log(LOG)
        return result

    monkeypatch.setattr(stage, "run", on_other_data)
    assert (violations(run()), started) == ([3, 3], [1, 1, 2])


def test_results_may_be_kept_inside_a_folder_of_data():
    Path("data").mkdir()
    shutil.copy("orders.csv", "data")
    for force, reused in ((True, 0), (False, 2)):
        assert run("data/out", set={"check.log": "data"}, force=force).reused == reused


def test_runs_of_other_code_are_not_reused(tmp_path, monkeypatch, request):
    engine = tmp_path / "package/engine.py"
    engine.parent.mkdir()
    monkeypatch.setattr(inputs, "PACKAGE", engine.parent)
    request.addfinalizer(inputs.code_hash.cache_clear)
    for text, folder in (("rate = 1", "study"), ("rate = 2", "study-2")):
        engine.write_text(text)
        inputs.code_hash.cache_clear()
        result = run(None)
        assert (result.reused, result.folder.name) == (0, folder)
    with pytest.raises(InputError, match="made by other code"):
        run("results/study")
    with pytest.raises(InputError, match="a worker's code of normdsl differs"):
        inputs.on_same_inputs([], "another hash", abs, 1)


@pytest.fixture
def first_release():
    """A study with its folder `out`, as version 0.1.0 wrote it."""
    with zipfile.ZipFile(Path(__file__).with_name("format_1.zip")) as archive:
        archive.extractall()
    return contents()


def test_a_folder_of_the_first_release_opens_unchanged(first_release):
    result = run()
    assert (result.status, result.reused, violations(result)) == (0, 2, [3, 3])
    assert result.as_json() == json.loads(first_release["results.json"])
    assert "earlier release" in result._repr_html_()
    printed = normdsl_command("run", STUDY, "--out", "out")
    assert "passed: expect" in printed.out and "made by an earlier release" in printed.err
    assert contents() == first_release
    assert run(force=True).reused == 0


def rewrite_sources(change):
    manifest = json.loads(Path("out/manifest.json").read_text())
    sources = change(*((source["name"], source["text"]) for source in manifest["sources"]))
    manifest["sources"] = [{"name": n, "text": text, "sha256": inputs.sha256(text)} for n, text in sources]
    Path("out/manifest.json").write_text(json.dumps(manifest))


def test_it_opens_though_the_bundled_norms_that_it_imports_have_changed(first_release):
    text = f"import std.vertigo\n{Path(STUDY).read_text()}"
    Path(STUDY).write_text('import std.vertigo\nscenario { check { log = "orders.csv" } }')
    rewrite_sources(lambda own: [("std.vertigo", "# As it was."), (STUDY, text)])
    with pytest.raises(InputError, match="other inputs"):
        run()
    Path(STUDY).write_text(text)
    assert violations(run()) == [3, 3]


def test_it_opens_though_its_bundled_scenario_has_changed(first_release):
    log = json.dumps(Path("orders.csv").resolve().as_posix())
    name = "/old/normdsl/scenarios/ward_audit.scenario"
    rewrite_sources(lambda own: [(name, own[1].replace('"orders.csv"', log))])
    assert violations(normdsl.run("ward_audit", "out")) == [3, 3]
    with pytest.raises(InputError, match="other inputs"):
        normdsl.run("learn_ward", "out")


def test_an_unfinished_folder_of_the_first_release_is_not_added_to(first_release):
    Path("out/runs/2/check.norms.parquet").write_bytes(b"")
    before = contents()
    with pytest.raises(InputError, match="made by other code"):
        run()
    assert contents() == before


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 3] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("check.norms.parquet", lambda path: path.write_bytes(b"")),
        ("check.norms.parquet", flip_a_byte),
        ("check.groups.parquet", Path.unlink),
        ("run.json", Path.unlink),
        ("run.json", lambda path: path.write_text(path.read_text()[:50])),
        ("run.json", lambda path: path.write_text('{"check": []}')),
        ("run.json", lambda path: path.write_text(path.read_text().replace('"agents": 5', '"agents": 6'))),
        ("", lambda path: shutil.copytree(path.with_name("1"), path, dirs_exist_ok=True)),
    ],
)
def test_a_damaged_run_is_done_again(started, name, damage):
    expected = tables_in(run().folder)
    damage(Path("out/runs/2", name))
    result = run()
    assert (started, tables_in(result.folder)) == ([1, 2, 2], expected)
    assert result.notes[0].code == "damaged-run"


def test_a_run_of_another_study_is_done_again():
    run(), run("other", set=EARLY)
    shutil.copytree("other/runs/2", "out/runs/2", dirs_exist_ok=True)
    result = run()
    assert (result.reused, violations(result)) == (1, [3, 3])


def test_a_damaged_manifest_costs_no_run_and_is_no_licence_to_replace():
    run()
    Path("out/manifest.json").write_text('{"format": 1, "fingerprint": "", "written": 3}')
    with pytest.raises(InputError, match="holds other files"):
        run(set=EARLY)
    assert run().reused == 2


@pytest.mark.parametrize("lost", [[], ["manifest.json"], ["runs/1/run.json", "runs/2/run.json"]])
def test_force_removes_every_old_result_and_no_file_of_the_users(lost):
    fresh = contents(run("fresh").folder)
    run(set={"check.verdicts": True})
    Path("out/runs/1/notes.txt").write_text("mine")
    for name in lost:
        Path("out", name).unlink()
    run(force=True)
    assert contents().keys() == {*fresh, "runs/1/notes.txt"}


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_force_does_not_follow_a_link_to_a_run():
    run()
    Path("out/runs/2").rename("kept")
    Path("out/runs/2").symlink_to(Path("kept").resolve())
    before = contents("kept")
    assert violations(run(set=EARLY, force=True)) == [2, 2]
    assert (contents("kept"), hidden()) == (before, [])


def test_a_file_in_a_runs_place_is_named_before_anything_is_replaced():
    run()
    shutil.rmtree("out/runs/2")
    Path("out/runs/2").touch()
    before = contents()
    with pytest.raises(InputError, match=r"there is no folder `out.runs.2`"):
        run(set=EARLY, force=True)
    assert contents() == before


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    assert run("~/out").folder == tmp_path / "out"


@pytest.mark.parametrize("where", ["stage", "folder"])
def test_a_full_disk_is_named_and_costs_no_results(monkeypatch, started, where):
    run()
    before, full = contents(), raising(OSError(errno.ENOSPC, "No space left on device"))
    if where == "stage":
        started.then[1] = full
    else:
        monkeypatch.setattr(Path, "write_bytes", full)
    with pytest.raises(InputError, match="the disk is full"):
        run(force=True)
    assert contents() == before
