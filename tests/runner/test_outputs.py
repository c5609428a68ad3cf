"""The files that commands write: whole or not at all, and never over someone's own."""

import os
import stat
from pathlib import Path

import polars as pl
import pytest

from normdsl.diagnostics import InputError
from normdsl.files import replacing, write_whole
from support.command import normdsl_command
from support.scenarios import LOG, NORMS

CHECK = ("check", "n.norm", "orders.csv")
posix = pytest.mark.skipif(os.name != "posix", reason="needs modes and links")


@pytest.fixture(autouse=True)
def _beside_a_log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("n.norm").write_text(NORMS)
    Path("orders.csv").write_text(LOG)


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


@pytest.mark.parametrize("fault", [ZeroDivisionError, KeyboardInterrupt])
def test_a_failed_write_leaves_the_old_file_and_no_draft(fault):
    with pytest.raises(fault), replacing("orders.csv") as draft:
        draft.write_text("half")
        raise fault
    assert Path("orders.csv").read_text() == LOG
    assert sorted(path.name for path in Path().iterdir()) == ["n.norm", "orders.csv"]


@posix
def test_a_link_and_a_mode_are_kept_and_the_draft_is_private():
    Path("orders.csv").chmod(0o640)
    Path("link.csv").symlink_to("orders.csv")
    with replacing("link.csv") as draft:
        draft.write_text("new")
        assert mode(draft.parent) == 0o700
    assert Path("link.csv").is_symlink()
    assert (Path("orders.csv").read_text(), mode("orders.csv")) == ("new", 0o640)
    write_whole("fresh.csv", "new")
    assert mode("fresh.csv") == mode("n.norm")


@posix
def test_only_a_regular_file_is_replaced():
    os.mkfifo("pipe.csv")
    Path("loop.csv").symlink_to("loop.csv")
    for name in ("pipe.csv", "loop.csv"):
        assert "not a regular file" in normdsl_command(*CHECK, "--verdicts", name, "--force").err


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("write", [pl.LazyFrame.sink_csv, pl.LazyFrame.sink_parquet])
def test_a_full_disk_is_named(write):
    with pytest.raises(InputError, match=r"`out\.csv`: the disk is full"), replacing("out.csv"):
        write(pl.LazyFrame({"a": [1]}), "/dev/full")


@posix
@pytest.mark.parametrize(
    "command",
    [
        (*CHECK, "--verdicts", "jan.csv"),
        (*CHECK, "--verdicts", "jan.parquet"),
        (*CHECK, "--report", "jan.html"),
        ("lint", "n.norm", "--space", "prompt", "--report", "jan.html"),
        ("learn", "orders.csv", "--report", "jan.html"),
    ],
    ids=" ".join,
)
def test_without_force_only_a_file_of_our_kind_is_replaced(command):
    target = Path(command[-1])
    target.write_text(LOG)
    target.chmod(0o600)
    refused = normdsl_command(*command)
    assert (refused.status, refused.out, target.read_text()) == (2, "", LOG)
    assert "--force" in refused.err
    for extra in (["--force"], []):
        before = target.stat().st_ino
        assert normdsl_command(*command, *extra).status != 2
        assert target.stat().st_ino != before
        assert mode(target) == 0o600


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_verdicts_with_a_column_added_are_the_users(suffix):
    name = f"verdicts.{suffix}"
    normdsl_command(*CHECK, "--verdicts", name)
    reviewed = getattr(pl, f"read_{suffix}")(name).with_columns(comment=pl.lit("seen"))
    getattr(reviewed, f"write_{suffix}")(name)
    assert normdsl_command(*CHECK, "--verdicts", name).status == 2


def test_not_even_force_replaces_an_input():
    assert normdsl_command(*CHECK, "--verdicts", "orders.csv", "--force").status == 2
    assert Path("orders.csv").read_text() == LOG


@posix
def test_nor_does_it_replace_the_norms_through_a_link():
    Path("link.html").symlink_to("n.norm")
    for command in (CHECK, ("learn", "orders.csv", "--against", "n.norm")):
        assert "over or among the input" in normdsl_command(*command, "--report", "link.html", "--force").err
