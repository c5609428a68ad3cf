"""A command's streams and exit status, wherever it runs."""

import io
import os
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

import numba
import pytest

import normdsl
from normdsl.cli.main import main
from normdsl.jit import njit
from support.command import normdsl_command
from support.scenarios import LOG, NORMS


@pytest.fixture(autouse=True)
def _beside_a_log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(normdsl.__file__).parents[1]))
    Path("n.norm").write_text(NORMS)
    Path("orders.csv").write_text(LOG.replace("Boss", "Главврач"), "utf-8")
    Path("m.decl").write_text("activity Приём\nExistence[Приём] | |\n", "utf-8")


def process(*arguments, stdout):
    command = [sys.executable, "-m", "normdsl", *arguments]
    return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True, check=False)


@pytest.mark.parametrize(
    ("command", "word"),
    [
        ("convert m.decl", "Приём"),
        ("init orders.csv", "Главврач"),
        ("check n.norm orders.csv --by role", "Главврач"),
    ],
)
def test_redirected_text_is_utf8_whatever_the_code_page(command, word):
    out = io.TextIOWrapper(io.BytesIO(), "cp1252")
    with redirect_stdout(out), pytest.raises(SystemExit):
        main(command.split())
    assert word in out.buffer.getvalue().decode("utf-8")


def test_a_closed_pipe_changes_neither_the_work_nor_the_status():
    for name in ("a.norm", "b.norm"):
        Path(name).write_text("action   Pay")
    reader, writer = os.pipe()
    os.close(reader)
    finished = process("fmt", "a.norm", "b.norm", stdout=writer)
    os.close(writer)
    assert (finished.returncode, finished.stderr) == (0, "")
    assert Path("b.norm").read_text() == "action Pay\n"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_output_that_a_full_disk_loses_is_an_error():
    with Path("/dev/full").open("w") as full:
        finished = process("convert", "m.decl", stdout=full)
    assert finished.returncode == 2 and finished.stderr.count("\n") == 1
    assert "the disk is full" in finished.stderr


@pytest.mark.parametrize("fault", [type("PanicException", (BaseException,), {}), EOFError, BrokenPipeError])
def test_a_librarys_fault_is_never_taken_for_findings(monkeypatch, fault):
    def fail(*arguments, **options):
        raise fault

    monkeypatch.setattr("normdsl.logs.log.read_log", fail)
    finished = normdsl_command("check", "n.norm", "orders.csv")
    assert finished.status == 3 and "a fault in normdsl" in finished.err


def test_an_engine_compiles_where_no_cache_can_be_written(monkeypatch):
    def double(number):
        return 2 * number

    def refuse(locator):
        raise PermissionError

    monkeypatch.setattr("numba.core.caching._CacheLocator.ensure_cache_path", refuse)
    with pytest.raises(RuntimeError, match="cannot cache"):
        numba.jit(cache=True)(double)
    assert njit(cache=True)(double)(2) == 4
