"""Real processes: joblib's workers, and `dask scheduler` with `dask worker` on loopback."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress

import pytest

import normdsl
from normdsl.runner.workers import Lost, map_tasks
from support.scenarios import SAMPLED, tables_in, write_scenario

pytestmark = pytest.mark.skipif(os.name != "posix", reason="kills process groups")


def doubler(folder, *, dies_once=None, dies_always=None):
    """Doubles a number and leaves a mark of each try. It is a closure, so that workers need not import it."""

    def double(task):
        with (folder / f"tries-{task}").open("a") as marks:
            marks.write("x")
        if task == dies_always or (task == dies_once and (folder / f"tries-{task}").read_text() == "x"):
            os._exit(1)
        return 2 * task

    return double


@contextmanager
def started(*arguments):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(
        [sys.executable, "-m", *map(str, arguments)], start_new_session=True, **quiet
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_until(ready):
    deadline = time.monotonic() + 120
    while not ready():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A sweep of 24 runs, and its tables from one job."""
    folder = tmp_path_factory.mktemp("study")
    path = write_scenario(folder, f"repeat = 12\n{SAMPLED}")
    return path, tables_in(normdsl.run(path, folder / "out", jobs=1).folder)


def test_one_task_starts_no_worker():
    assert list(map_tasks(lambda task: os.getpid(), ["only"], jobs=2)) == [("only", os.getpid())]


def test_a_dead_worker_loses_only_the_task_that_always_kills_it(tmp_path):
    results = list(map_tasks(doubler(tmp_path, dies_once=2, dies_always=5), range(8), jobs=2))
    assert sorted(results) == [(task, Lost() if task == 5 else 2 * task) for task in range(8)]


def test_a_panic_in_a_worker_comes_back_as_an_exception():
    def panic(task):
        raise type("PanicException", (BaseException,), {})("out of bounds")

    with pytest.raises(RuntimeError, match="PanicException: out of bounds"):
        list(map_tasks(panic, range(2), jobs=2))


def test_a_killed_sweep_goes_on_to_the_tables_of_one_job(study, tmp_path):
    psutil = pytest.importorskip("psutil")

    def has_ended(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() == psutil.STATUS_ZOMBIE
        return True

    path, expected = study
    with started("normdsl", "run", path, "--out", tmp_path, "--jobs", 2) as sweep:
        wait_until(lambda: len(list(tmp_path.glob("runs/[0-9]*/run.json"))) >= 3)
        children = psutil.Process(sweep.pid).children()
        sweep.send_signal(signal.SIGSTOP)
        with pytest.raises(normdsl.InputError, match="in use by another run"):
            normdsl.run(path, tmp_path)
        sweep.kill()
        sweep.wait()
        assert len(children) >= 2
        wait_until(lambda: all(map(has_ended, children)))
    saved = {record: record.stat().st_mtime_ns for record in tmp_path.glob("runs/[0-9]*/run.json")}
    assert json.loads((tmp_path / "manifest.json").read_text())["status"] == "running"
    result = normdsl.run(path, tmp_path, jobs=2)
    assert (result.status, result.reused) == (0, len(saved))
    assert {record: record.stat().st_mtime_ns for record in saved} == saved
    assert tables_in(tmp_path) == expected


def test_a_cluster_gives_the_same_tables_and_outlives_a_worker(study, tmp_path):
    distributed = pytest.importorskip("distributed")
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    contact = tmp_path / "scheduler.json"
    with ExitStack() as processes:
        scheduler = processes.enter_context(
            started("dask", "scheduler", *local, "--port", 0, "--scheduler-file", contact)
        )
        wait_until(lambda: contact.exists() and contact.read_text().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        for _ in range(2):
            options = ["--nthreads", 1, "--no-nanny", "--local-directory", tmp_path]
            processes.enter_context(started("dask", "worker", address, *local, *options))
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)

        path, expected = study
        assert tables_in(normdsl.run(path, tmp_path / "out", cluster=address).folder) == expected

        results = list(map_tasks(doubler(tmp_path, dies_once=6), range(12), cluster=address))
        assert sorted(results) == [(task, 2 * task) for task in range(12)]
        assert (tmp_path / "tries-6").read_text() == "xx"

        results = map_tasks(doubler(tmp_path), range(20, 40), cluster=address)
        next(results)
        scheduler.kill()
        with pytest.raises(normdsl.InputError, match="was lost"):
            list(results)


def test_workers_leave_ctrl_c_to_their_parent():
    found = map_tasks(lambda task: signal.getsignal(signal.SIGINT), [1, 2], jobs=2)
    assert {handler for _, handler in found} == {signal.SIG_IGN}
