"""A log that is split by agent over a folder gives the same results as one file."""

import numpy as np
import polars as pl
import pytest

import normdsl
from support.checking import VOCABULARY
from support.command import normdsl_command

NORMS = f"""{VOCABULARY}
norm answered {{ forall a (Does(a, A) -> eventually[0, 40] Does(a, B)) }}
norm regular {{ forall a (Does(a, B)) every 50 from first until false }}
"""


@pytest.fixture
def split(tmp_path):
    """The files end at different times, so each needs the whole log's end."""
    generator = np.random.default_rng(0)
    agents = generator.integers(12, size=400)
    log = pl.DataFrame(
        {
            "agent": agents,
            "t": generator.integers(100 * (1 + agents % 3)),
            "action": generator.choice(list("ABC"), 400),
            "ward": np.array(["East", "EAST", "West"])[agents % 3],
        }
    )
    (tmp_path / "n.norm").write_text(NORMS)
    (tmp_path / "log/more").mkdir(parents=True)
    log.sort(pl.col("agent") % 3, maintain_order=True).write_csv(tmp_path / "whole.csv")
    log.filter(pl.col("agent") % 3 == 0).write_csv(tmp_path / "log/0.csv")
    log.filter(pl.col("agent") % 3 == 1).write_parquet(tmp_path / "log/1.parquet")
    log.filter(pl.col("agent") % 3 == 2).write_parquet(tmp_path / "log/more/2.parquet")
    log.clear().write_parquet(tmp_path / "log/empty.parquet")
    (tmp_path / "log/_SUCCESS").touch()
    return tmp_path


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_folder_gives_the_counts_of_one_file(split, jobs):
    def check(log, *flags):
        verdicts = split / "verdicts.parquet"
        flags = (*flags, "--format", "json", "--by", "ward", "--verdicts", verdicts)
        finished = normdsl_command("check", split / "n.norm", split / log, *flags)
        return finished.json, sorted(pl.read_parquet(verdicts).rows())

    assert check("log", "--jobs", jobs) == check("whole.csv")


def test_a_folder_has_trends_samples_and_explanations(split):
    norms = normdsl.parse(NORMS)
    whole, folder = (
        normdsl.check(norms, normdsl.read_log(split / log), jobs=1) for log in ("whole.csv", "log")
    )
    assert folder.over_time().equals(whole.over_time())
    assert folder.explain("answered", "5") == whole.explain("answered", "5")
    assert len(folder.samples(["answered"], 2)["answered"]) == 2


def test_an_agent_in_two_files_is_refused(split):
    (split / "log/late.csv").write_text("agent,t,action\n4,999,A\n")
    finished = normdsl_command("check", split / "n.norm", split / "log", "--jobs", 1)
    assert finished.status == 2
    assert all(part in finished.err for part in ("`4`", "1.parquet", "late.csv"))


def test_a_norm_across_agents_is_refused(split):
    (split / "n.norm").write_text(f"{VOCABULARY}norm n {{ forall a (exists b: Chief (Does(b, A))) }}")
    finished = normdsl_command("check", split / "n.norm", split / "log")
    assert finished.status == 2
    assert "reads other agents" in finished.err


def check_files(folder, *flags, **files):
    (folder / "n.norm").write_text(f"{VOCABULARY}norm n {{ forall a (Does(a, A)) }}")
    (folder / "log").mkdir(exist_ok=True)
    for name, rows in files.items():
        (folder / "log" / name.replace("_", ".")).write_text(f"agent,time,action,lifecycle\n{rows}\n")
    return normdsl_command("check", folder / "n.norm", folder / "log", "--jobs", 1, *flags)


def test_files_cannot_each_take_their_own_lifecycle(tmp_path):
    files = {"a_csv": "p,1,B,start\np,2,A,complete", "b_csv": "q,1,B,start"}
    assert "the `start` rows of" in check_files(tmp_path, **files).err
    finished = check_files(tmp_path, "--lifecycle", "complete", **files)
    assert finished.status == 0
    assert "left out this file: no row has `complete`" in finished.err


def test_files_cannot_mix_times_with_and_without_offsets(tmp_path):
    files = {"a_csv": "p,2024-01-01 10:00Z,A,", "b_csv": "q,2024-01-01 10:00,A,"}
    assert "--timezone" in check_files(tmp_path, **files).err
    assert check_files(tmp_path, "--timezone", "UTC", **files).status == 0


def test_no_file_is_left_out_silently(tmp_path):
    finished = check_files(tmp_path, "--as-of", 5, a_csv="p,1,A,", b_csv="q,9,B,", c_txt="r,1,B,")
    assert all(part in finished.err for part in ("left out 1 row after 5", "b.csv", "c.txt"))


def test_a_period_and_an_extracts_start_hold_in_every_file(split):
    norms = normdsl.parse(f"{NORMS}norm asked {{ forall a (Does(a, B) -> once[0, 30] Does(a, A)) }}")
    whole, folder = (
        normdsl.check(norms, split / log, jobs=1, since=10, before=250, start=0)
        for log in ("whole.csv", "log")
    )
    assert folder.summary.equals(whole.summary)
    assert folder.summary["undecided"][2] > 0


def test_a_cluster_gives_the_counts_of_one_file(split):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0", "processes": False}
    with distributed.LocalCluster(n_workers=1, local_directory=split, **local) as cluster:
        result = normdsl.check(split / "n.norm", split / "log", cluster=cluster.scheduler_address)
        assert result.summary.equals(
            normdsl.check(split / "n.norm", pl.read_csv(split / "whole.csv")).summary
        )


def test_no_output_replaces_a_file_of_a_subfolder(split):
    target = split / "log/more/2.parquet"
    before = target.read_bytes()
    assert normdsl_command("check", split / "n.norm", split / "log", "--verdicts", target).status == 2
    assert target.read_bytes() == before


def test_daily_files_of_midnights_are_dates(tmp_path):
    for day in "123":
        rows = "".join(f"p{day},2024-01-0{day} 00:00:00,{action}\n" for action in "AB")
        (tmp_path / f"{day}.csv").write_text(f"agent,time,action\n{rows}")
    norms = normdsl.parse(f"{VOCABULARY}norm n {{ forall a (Does(a, A) -> eventually[0, 1h] Does(a, B)) }}")
    summary = normdsl.check(norms, normdsl.read_log(tmp_path, ties="file"), jobs=1).summary
    assert summary["rate_min", "rate_max"].rows() == [(0, 1)]


@pytest.mark.parametrize("placeholder", ["9999-12-31", "2099-12-31"])
def test_as_of_keeps_a_placeholder_only_in_a_history_that_had_begun(tmp_path, placeholder):
    for name, admitted in (("early", "2024-01-05"), ("late", "2024-06-05")):
        rows = f"{name},{admitted} 08:00,A\n{name},{placeholder},B\n{name}2,{admitted} 09:00,A\n"
        (tmp_path / f"{name}.csv").write_text(f"agent,time,action\n{rows}")
    norms = normdsl.parse(f"{VOCABULARY}norm n {{ forall a (Does(a, B) -> once Does(a, A)) }}")
    for source in (tmp_path, pl.read_csv(tmp_path / "*.csv")):
        result = normdsl.check(norms, normdsl.read_log(source, as_of="2024-03-31"), jobs=1)
        assert (result.agents, result.steps, result.summary["violated"][0]) == (2, 3, 0)
