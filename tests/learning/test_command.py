"""The command, the file that it writes, and the stage."""

import polars as pl
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import normdsl
from normdsl.learning.pipeline import learn
from normdsl.learning.settings import LearnOptions
from support.command import normdsl_command

WRITTEN = """
action Does({Order, Scan, Wash, Teach})
norm at_once { forall a (Does(a, Order) -> later[0, 1] Does(a, Scan)) }
norm clean { forall a (Does(a, Wash)) target 85% }
norm never { forall a, t (t < 0 -> Does(a, Teach)) }
"""


def learn_and_check(log, out, *flags):
    """What `learn` says, after making sure that `check` with no flags, `lint` and `fmt` agree with it."""
    learnt = normdsl_command("learn", log, "--out", out, "--format", "json", *flags).json["norms"]
    checked = normdsl_command("check", out, log, "--format", "json").json["norms"]
    assert learnt
    for ours, theirs in zip(learnt, checked, strict=True):
        assert all(ours[key] == theirs[key] for key in ("name", "rate", "too_recent"))
        assert (ours["occasions"], ours["satisfied"]) == (
            theirs["rated"],
            round(theirs["rated"] * theirs["rate"]),
        )
    assert normdsl_command("lint", out).status == 0
    assert normdsl_command("fmt", "--check", out).status == 0
    return learnt


def test_the_file_stands_on_its_own_with_the_flags_written_in(make_clinic, tmp_path):
    log, out = tmp_path / "log.csv", tmp_path / "found.norm"
    make_clinic().rename({"agent": "who", "t": "tick", "fever": "Fever (°C)"}).write_csv(log)
    learnt = learn_and_check(log, out, "--agent", "who", "--time", "tick", "--as-of", "250")
    assert len(learnt) == 3
    assert normdsl.lint(normdsl.load(out)).findings == []


def test_awkward_names_stay_text(make_clinic, tmp_path):
    log, out, report = tmp_path / "log.csv", tmp_path / "found.norm", tmp_path / "report.html"
    names = {"Order": '1 "x" \\ $a$ } #', "Scan": "<script>Узи", "Teach": "not"}
    make_clinic().rename(names).write_csv(log)
    assert len(learn_and_check(log, out, "--report", report)) == 3
    assert "<script>Узи" not in report.read_text(encoding="utf-8")
    assert "&lt;script&gt;Узи" in report.read_text(encoding="utf-8")


def test_norms_that_can_clash_are_marked_and_allowed(make_clinic, tmp_path):
    log, out = tmp_path / "log.csv", tmp_path / "found.norm"
    rows = make_clinic().select("agent", "t", "fever", "Discharge")
    rows.with_columns(pl.col("Discharge") | (pl.col("t") % 5 == 0)).write_csv(log)
    learnt = learn_and_check(log, out)
    assert [row["clashes"] for row in learnt if row["kind"] == "prohibition"] == [["discharge_when_every_5"]]
    assert normdsl.lint(out).silenced == 1
    mine = "norm mine { forall a, t (t mod 7 = 0 -> Does(a, Discharge)) }"
    (clash,) = normdsl.lint(normdsl.parse(out.read_text(encoding="utf-8") + mine))
    assert (clash.code, clash.norms) == ("conflict", ["no_discharge_when_fever", "mine"])


def test_a_state_that_is_often_missing_is_asked_for(make_clinic, tmp_path):
    log = tmp_path / "log.csv"
    make_clinic(agents=40).with_columns(fever=pl.when(pl.col("t") % 11 < 4).then("fever")).write_csv(log)
    learnt = learn_and_check(log, tmp_path / "found.norm")
    assert "forall a (known(a.fever) and a.fever > 39 -> not Does(a, Discharge))" in [
        row["formula"] for row in learnt
    ]


def test_a_text_state_in_any_letter_case_is_a_condition(make_clinic, tmp_path):
    log, state = (
        tmp_path / "log.csv",
        pl.when(pl.col("fever") > 39).then(pl.lit("Hot")).otherwise(pl.lit("Well")),
    )
    make_clinic().select("agent", "t", "Discharge", feels=state).write_csv(log)
    (learnt,) = learn_and_check(log, tmp_path / "found.norm")
    assert learnt["formula"] == 'forall a (a.feels = "hot" -> not Does(a, Discharge))'


def test_a_file_is_replaced_only_by_force(clinic_csv, tmp_path):
    out = tmp_path / "mine.norm"
    out.write_text("# mine")
    refused = normdsl_command("learn", clinic_csv, "--out", out)
    assert (refused.status, out.read_text()) == (2, "# mine")
    assert "--force" in refused.err
    assert normdsl_command("learn", clinic_csv, "--out", out, "--force", "--against", out).status == 2
    assert normdsl_command("learn", clinic_csv, "--out", out, "--force").status == 0
    assert len(normdsl.load(out)) == 3


def test_a_small_log_says_so_and_writes_nothing(make_clinic, tmp_path):
    log, out = tmp_path / "log.csv", tmp_path / "found.norm"
    make_clinic(agents=3, steps=20).write_csv(log)
    done = normdsl_command("learn", log, "--out", out, "--report", tmp_path / "report.html")
    assert (done.status, out.exists()) == (3, False)
    assert "too small to learn from: it has 60 steps" in done.err


def test_practice_is_set_against_protocol(clinic_csv, tmp_path):
    written = tmp_path / "written.norm"
    written.write_text(WRITTEN)
    done = normdsl_command("learn", clinic_csv, "--against", written, "--format", "json")
    assert done.status == 1
    assert [(row["name"], row["status"], row["practice"]) for row in done.json["written"]] == [
        ("at_once", "not followed", ["scan_after_order"]),
        ("clean", "followed", ["always_wash"]),
        ("never", "never judged", []),
    ]
    unwritten = normdsl_command("learn", clinic_csv, "--against", written).out.partition("but not written")[2]
    assert "No Discharge when fever > 39" in unwritten
    assert "Scan" not in unwritten


IN_DOUBT = {
    "some values missing": ("forall a (a.fever < 39) target 90%", 0),
    "all values missing": ("forall a, t (t mod 2 = 1 -> a.fever < 39)", 0),
    "no window closed": ("forall a (first -> not later[0, 1000] Does(a, Wash))", 5),
}


@pytest.mark.parametrize(("body", "too_recent"), IN_DOUBT.values(), ids=IN_DOUBT)
def test_a_written_norm_in_doubt_does_not_pass(make_clinic, tmp_path, body, too_recent):
    log = make_clinic(agents=5).select("agent", "t", "Wash", fever=pl.when(pl.col("t") % 2 == 0).then(37.5))
    log.write_csv(tmp_path / "log.csv")
    written = f"action Does({{Wash}})  state fever: number  norm well {{ {body} }}"
    result = normdsl.learn(log, against=normdsl.parse(written))
    assert (result.written["status", "too_recent"].rows(), result.status) == ([("in doubt", too_recent)], 3)
    stage = 'scenario "s" { learn { log = "log.csv"  against = [well] }  expect max(learn.not_followed) = 0 }'
    (tmp_path / "s.scenario").write_text(f"{written}\n{stage}")
    assert normdsl.run(tmp_path / "s.scenario", tmp_path / "out", jobs=1).status != 0


def test_the_written_log_block_says_how_to_read(make_clinic, tmp_path):
    log, written = tmp_path / "log.csv", tmp_path / "written.norm"
    make_clinic().rename({"agent": "who", "t": "tick"}).write_csv(log)
    written.write_text(f'log {{ agent = "who"  time = "tick"  where (tick <= 200) }}{WRITTEN}')
    learnt = learn_and_check(log, tmp_path / "found.norm", "--against", written)
    assert [row["occasions"] for row in learnt if "Teach" in row["title"]] == [10 * (200 // 7)]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--ignore", "fevr"], "did you mean `fever`?"),
        (["--min-compliance", "80"], "must be from 0.5 to 1"),
        (["--split", "900"], "all its steps lie on one side"),
        (["--split", "100", "--periods", "2"], "not both"),
        (["--space", "core"], "--candidates"),
        (["--out", "found.txt"], ".norm"),
    ],
)
def test_mistakes_are_explained(clinic_csv, flags, message):
    done = normdsl_command("learn", clinic_csv, *flags)
    assert done.status == 2
    assert message in done.err


def test_progress_reaches_its_total(make_clinic, capsys):
    normdsl.learn(make_clinic(agents=5), progress=True)
    assert "5/5" in capsys.readouterr().err


def test_the_search_uses_one_blas_thread(make_clinic):
    threads = set()

    def look(done, total):
        threads.update(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")

    with threadpool_limits(2):
        learn(normdsl.read_log(make_clinic(agents=5)), LearnOptions.of({}), progress=look)
    assert threads == {1}


def test_the_stage_reads_an_induction_history(tmp_path):
    result = normdsl.run("learn_clinic", tmp_path, jobs=1)
    assert result.status == 0
    assert result.table("learn.habits")["written"].to_list() == [["N1"]]
    (file,) = result.stages["learn"].runs[0].files.values()
    assert len(normdsl.load(file)) == 3


def test_the_stage_reports_periods_and_protocol(tmp_path):
    result = normdsl.run("learn_ward", tmp_path, jobs=1)
    assert result.status == 0
    page = result.report.read_text(encoding="utf-8")
    assert all(
        text in page for text in ("Practice against protocol", "Over time", "not followed (target 85%)")
    )
