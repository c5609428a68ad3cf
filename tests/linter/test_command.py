import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from normdsl.linter.finding import RULES
from support.command import normdsl_command
from support.linting import source


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, text):
        Path(name).write_text(text, encoding="utf-8")
        return name

    return write


def findings(*arguments):
    return normdsl_command("lint", *arguments, "--allow", "unused", "--format", "json").json["findings"]


def test_text_shows_the_place_and_an_example(write):
    finished = normdsl_command("lint", write("a.norm", source("t mod 31 = 0 -> X", "t mod 97 = 0 -> not X")))
    assert finished.status == 1
    assert "error[conflict]: `A` and `B` conflict: at t = 3007" in finished.out
    assert "--> a.norm:10:6" in finished.out
    assert "3007  (any)" in finished.out


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ([], 1),
        (["--space", "A"], 0),
        (["--allow", "implied"], 0),
        (["--timeout", "1e-9"], 3),
        (["--timeout", "0"], 2),
        (["--allow", "implyed"], 2),
        (["--diff"], 2),
        (["--report", "a.norm"], 2),
        (["missing.norm"], 2),
    ],
)
def test_exit_status(write, arguments, status):
    assert (
        normdsl_command("lint", write("a.norm", source("X -> Y", "X -> Y or Z")), *arguments).status == status
    )


def test_json_and_sarif_say_the_same(write):
    path = write("my norms.norm", source("X -> Y", "X -> Y or Z"))
    (finding,) = findings(path)
    del finding["help"], finding["message"]
    place = {"file": path, "line": 11, "column": 6}
    assert finding == {
        "code": "implied",
        "severity": "warning",
        "norms": ["B", "A"],
        **place,
        "witness": None,
    }
    (run,) = normdsl_command("lint", path, "--allow", "unused", "--format", "sarif").json["runs"]
    (result,) = run["results"]
    assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"] == "implied"
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "my%20norms.norm"},
        "region": {"startLine": 11, "startColumn": 6, "endLine": 11, "endColumn": 7},
    }


def test_files_are_linted_together_unless_their_names_collide(write):
    first = write("a.norm", "action Signs  norm A { forall a (Signs(a)) }")
    second = write("b.norm", "action Signs  norm B { forall a (not Signs(a)) }")
    assert [one["norms"] for one in findings(first, second)] == [["A", "B"]]
    finished = normdsl_command(
        "lint", first, write("c.norm", "action Signs  norm A { forall a (not Signs(a)) }")
    )
    assert finished.status == 0
    assert "linted one by one" in finished.err


def test_a_declare_model(write):
    model = write("m.decl", "activity A\nactivity B\nChain Response[A, B] | | |\nResponse[A, B] | | |\n")
    (finding,) = normdsl_command("lint", model, "--format", "json").json["findings"]
    assert (finding["code"], finding["file"], finding["line"]) == ("implied", "m.decl", 4)


@pytest.mark.parametrize(
    ("first", "second", "clash"),
    [
        ("Init[A] | |", "Init[B] | |", True),
        ("End[A] | |", "End[B] | |", True),
        ("Chain Response[A, B] | | |", "Chain Response[A, C] | | |", True),
        ("Init[A] | |", "End[B] | |", False),
        ("Chain Response[A, B] |A.n > 2 | |", "Chain Response[A, C] |A.n < 2 | |", False),
    ],
)
def test_a_declare_event_has_one_activity(write, first, second, clash):
    model = write("m.decl", f"activity A\nactivity B\nactivity C\n{first}\n{second}\n")
    assert [(one["code"], len(one["norms"])) for one in findings(model)] == [("conflict", 2)] * clash


def test_a_bundled_scenario_is_linted_by_name():
    assert normdsl_command("lint", "induction_quickstart").out.strip() == "1 scenario: no findings"


@pytest.mark.parametrize(
    ("old", "new", "codes"),
    [
        (["X -> eventually[0, 2h] Y"], ["X -> eventually[0, 1h] Y"], ["newly-forbidden"]),
        (["a.ill -> X"], ["a.ill -> X; unless Role(a, Chief)"], ["newly-allowed"]),
        (["t mod 2 = 0 -> X"], ["t mod 3 = 0 -> X"], ["newly-allowed", "newly-forbidden"]),
        (["a.ill -> X and Y"], ["a.ill -> Y", "a.ill -> X"], []),
    ],
)
def test_a_difference_comes_with_a_log_that_only_one_side_keeps(write, old, new, codes):
    paths = write("1.norm", source(*old)), write("2.norm", source(*new))
    differences = findings("--diff", *paths)
    assert [one["code"] for one in differences] == codes
    for difference in differences:
        pl.DataFrame(difference["witness"]).write_csv("witness.csv")
        end = "1000" if isinstance(difference["witness"][0]["t"], int) else "2030-01-01T00:00:00+00:00"
        statuses = [normdsl_command("check", path, "witness.csv", "--as-of", end).status for path in paths]
        assert statuses == ([0, 1] if difference["code"] == "newly-forbidden" else [1, 0])


def test_respelling_is_no_difference(write):
    old = write(
        "1.norm", 'action Signs  state x: number from "Age"  norm A { forall a (a.x > 1 -> Signs(a)) }'
    )
    new = write("2.norm", "action signs  state age: number  norm B { forall a (a.age > 1 -> signs(a)) }")
    assert findings("--diff", old, new) == []
    flag = write("3.norm", "action signs  state age: bool  norm B { forall a (a.age -> signs(a)) }")
    assert "changed its kind" in normdsl_command("lint", "--diff", new, flag).err


def test_candidates_that_the_game_cannot_tell_apart(write):
    library = source(
        "previous X -> Y", "earlier[1, 1] X -> Y", "Role(a, Assistant) -> Z", "t mod 2 = 0 -> W", "not W"
    )
    write("library.norm", library)
    stage = "agents = {Chief: 2}  candidates = [A, B, C, D]  enforced = [D, E]"
    path = write("game.scenario", f'import "library.norm"\nscenario {{ induction {{ {stage} }} }}')
    assert [(one["code"], *one["norms"]) for one in findings(path)] == [
        ("indistinguishable", "C"),
        ("indistinguishable", "B", "A"),
        ("conflict", "D", "E"),
    ]
    assert "1 scenario: 1 conflict, 2 indistinguishable" in normdsl_command("lint", path).out
    broken = write("bad.scenario", 'import "library.norm"\nscenario { induction { agnets = 2 } }')
    assert normdsl_command("lint", broken).status == 2


def test_the_report_draws_each_norm_and_escapes_titles(write):
    text = source("X -> Y", "X and Z -> Y", "not Y -> not X", "Y -> W", "X -> W")
    path = write("a.norm", text.replace("norm B", 'norm B "<script>"'))
    assert normdsl_command("lint", path, "--report", "a.html").status == 1
    page = Path("a.html").read_text(encoding="utf-8")
    assert all(f">{label}</text>" in page for label in ("A = C", "B", "D", "E", "and"))
    assert "<script>" not in page
    assert "&lt;script&gt;" in page


def test_lint_does_not_import_numba():
    code = "import normdsl, sys; normdsl.lint('std.vertigo'); sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_each_code_is_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs" / "lint.md").read_text(encoding="utf-8")
    assert [code for code in RULES if f"### `{code}`" not in manual] == []
