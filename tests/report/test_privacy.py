"""What is made to be sent on names no patient and gives no patient's dates, unless it is asked to."""

import re

import polars as pl
import pytest

import normdsl
from support.checking import checked
from support.command import normdsl_command

NORMS = """import std.patterns
action Does({Order, Sign})
state staff: text
state signer: text from "countersigner"
state badge: number
state due: time
state born: time
norm prompt { forall c (Does(c, Order) -> eventually[0, 1h] Does(c, Sign)) }
norm eyes { forall c (four_eyes(Does(c, Order), Does(c, Sign), c.staff)) }
norm badges { forall c (four_eyes(Does(c, Order), Does(c, Sign), c.badge)) }
norm in_time { forall c, t (Does(c, Sign) -> t <= c.due) }
norm same_day { forall c, t (Does(c, Order) -> let d = (day(t)) (next (Does(c, Sign) and day(t) = d))) }
norm early { forall c, t (Does(c, Order) -> t < "2024-02-01") }
norm chief { forall c (Does(c, Sign) -> c.signer = "Smith" or c.signer like "Okonkwu*") }
norm real { forall c (not c.staff like "ZZ*" and known(c.badge) and c.staff != "SYSTEM" -> Does(c, Sign)) }
norm formed { forall c (c.staff like "Oko????" -> Does(c, Sign)) }
norm of_age { forall c, t (Does(c, Order) -> t - c.born < 1000d) }
norm spring { forall c, t (Does(c, Order) -> t - "2024-01-01 00:00" < 1d) }
norm daily { forall c (Does(c, Order)) every 24h from Does(c, Order) until last }
"""
LOG = """case,time,activity,staff,badge,due,countersigner,born
other,2024-01-01 00:37,Sign,,,2024-01-05,
MRN4711,2024-03-17 23:41,Order,Okonkwo,889977,,Okonkwo,1961-05-04
MRN4711,2024-03-20 02:11,Sign,Okonkwo,889977,2024-03-18,
other,2024-06-01 00:30,Other,,,,
"""
SECRETS = (
    "MRN4711",
    "Okonkwo",
    "889977",
    "23:41",
    "02:11",
    "2024-03-17",
    "2024-03-20",
    "19799",
    "22963d",
    "76d",
)


@pytest.fixture
def files(tmp_path):
    (tmp_path / "n.norm").write_text(NORMS)
    (tmp_path / "log.csv").write_text(LOG)
    return tmp_path


@pytest.mark.parametrize("identify", [False, True])
def test_a_report_names_nobody_unless_asked(files, identify):
    report = files / "report.html"
    normdsl_command(
        "check", files / "n.norm", files / "log.csv", "--report", report, *["--identify"] * identify
    )
    page = report.read_text("utf-8")
    assert [secret for secret in SECRETS if secret in page] == (list(SECRETS) if identify else [])
    assert "2024-01-01 00:37" not in page or identify
    assert ("case 1" in page and "+2d 2h 30min" in page) is not identify


@pytest.mark.parametrize("identify", [False, True])
def test_nor_does_a_run_folder(files, identify):
    keys = 'log = "log.csv"' + "  identify = true" * identify
    (files / "s.scenario").write_text(f'{NORMS}scenario "s" {{ check {{ {keys} }} }}')
    normdsl.run(files / "s.scenario", files / "out")
    saved = "".join(
        pl.read_parquet(path).write_json() if path.suffix == ".parquet" else path.read_text("utf-8")
        for path in (files / "out").rglob("*")
        if path.is_file()
    )
    # A checksum may hold a short secret by chance.
    saved = re.sub(r"\b[0-9a-f]{32,}\b", "", saved)
    assert [secret for secret in SECRETS if secret in saved] == (list(SECRETS) if identify else [])


def test_a_sample_still_shows_the_values_that_the_norm_tests():
    rows = "agent,t,action,x,unit\np,40,A,3.5,ICU\np,47,A,4,Ward"
    [sample] = checked('a.unit = "ICU" or a.unit like "W*" and a.x < 2', rows).samples(["n"], identify=False)[
        "n"
    ]
    assert sample.agent == "case 1"
    assert [(step.time, step.states) for step in sample.steps] == [
        ("+0", {"unit": '"ICU"', "x": "3.5"}),
        ("+7", {"unit": '#1 (like "w*")', "x": "4"}),
    ]


def test_a_report_does_not_name_the_files_of_a_folder(files):
    (files / "log").mkdir()
    (files / "log/MRN4711.csv").write_text("Export\n" + LOG)
    (files / "log/MRN4712.txt").write_text(LOG)
    finished = normdsl_command(
        "check", files / "n.norm", files / "log", "--jobs", 1, "--report", files / "r.html"
    )
    assert "MRN4711.csv" in finished.err and "MRN4712.txt" in finished.err
    assert "MRN471" not in (files / "r.html").read_text("utf-8")
