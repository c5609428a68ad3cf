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
