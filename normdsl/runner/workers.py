"""One function over many tasks: in this process, on this machine's cores, or on a Dask cluster."""

from __future__ import annotations

import itertools
import os
import signal
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import metadata
from typing import TYPE_CHECKING, TypeVar

from normdsl.diagnostics import error

if TYPE_CHECKING:
    from distributed import Client

T = TypeVar("T")
R = TypeVar("R")

CLUSTER_PATIENCE = 30
"""Seconds to wait for a cluster's first worker."""

_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS", "POLARS_MAX_THREADS")


@dataclass(frozen=True)
class Lost:
    """In place of the result of a task that took its worker down with it, each time that it was tried."""

    reason: str = "the process that ran it died, perhaps for lack of memory"


def map_tasks(
    function: Callable[[T], R], tasks: Sequence[T], *, jobs: int | None = None, cluster: str | None = None
) -> Generator[tuple[T, R | Lost]]:
    """Each task with its result, as they finish. The function and the tasks must pickle.

    `jobs` defaults to all cores. The tasks of a worker that dies are tried again, and no others are. An
    exception from the function is raised here. Closing the generator stops the workers.
    """
    if jobs is not None and jobs < 1:
        raise error(f"`--jobs` must be at least 1, not {jobs}")
    if cluster is not None and tasks:
        yield from _on_cluster(function, tasks, cluster)
    elif len(tasks) > 1 and jobs != 1:
        yield from _on_cores(function, tasks, jobs)
    else:
        yield from ((task, function(task)) for task in tasks)


def _on_cores(
    function: Callable[[T], R], tasks: Sequence[T], jobs: int | None
) -> Iterator[tuple[T, R | Lost]]:
    from joblib import cpu_count

    workers = min(jobs or cpu_count(), len(tasks))
    if workers == 1:
        yield from ((task, function(task)) for task in tasks)
        return
    threads = {name: os.environ.get(name, str(max(1, cpu_count() // workers))) for name in _THREAD_LIMITS}

    queue = deque(tasks)
    while queue:
        # One death breaks the whole pool, so each suspect is tried alone to find the one at fault.
        for suspect in (yield from _until_broken(function, queue, workers, threads)):
            if (yield from _until_broken(function, deque([suspect]), 1, threads)):
                yield suspect, Lost()


def _until_broken(
    function: Callable[[T], R], queue: deque[T], workers: int, environment: dict[str, str]
) -> Generator[tuple[T, R], None, list[T]]:
    """Work through the queue in one pool. If a worker dies, return the tasks that were under way."""
    # joblib's own pool, without `Parallel` around it, which drops finished results when a worker dies.
    from joblib.externals.loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(
        workers, env=environment, initializer=_end_with_parent, initargs=(os.getpid(),)
    )
    running: dict[Future[R], T] = {}
    broken: list[T] = []
    try:
        while running or (queue and not broken):
            try:
                while queue and not broken and len(running) < workers:
                    future = pool.submit(_Call(function, queue[0]))
                    running[future] = queue.popleft()
            except BrokenExecutor:
                broken.append(queue.popleft())
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                task = running.pop(future)
                if isinstance(future.exception(), BrokenExecutor):
                    broken.append(task)
                else:
                    yield task, future.result()
    finally:
        pool.shutdown(kill_workers=True)
    return broken


def _end_with_parent(parent: int) -> None:
    """Keeps the workers of a killed sweep from holding cores and memory."""
    # Ctrl-C reaches the workers too, but it is for the parent to stop them.
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if os.name == "posix":  # Elsewhere, an orphan keeps its parent's id.
        threading.Thread(target=watch, daemon=True).start()


def _on_cluster(function: Callable[[T], R], tasks: Sequence[T], address: str) -> Iterator[tuple[T, R | Lost]]:
    # Not through joblib's Dask back end: it scatters arguments, which are then lost with their worker.
    with _connected(address) as client:
        from distributed import KilledWorker, as_completed

        waiting = iter(tasks)
        running: dict[object, T] = {}
        finished = as_completed(loop=client.loop)
        while True:
            # Only so many are handed over at a time, so that results do not pile up on the workers.
            room = 2 * max(1, sum(client.nthreads().values())) - len(running)
            for task in itertools.islice(waiting, max(0, room)):
                future = client.submit(_Call(function, task), key=f"normdsl-{uuid.uuid4().hex}")
                running[future] = task
                finished.add(future)
            if not running:
                return
            future = next(finished)
            try:
                result = future.result()
            except KilledWorker:
                result = Lost()
            # Dask would work the result out again if the worker that holds it died.
            future.release()
            yield running.pop(future), result


@contextmanager
def _connected(address: str) -> Iterator[Client]:
    """A Dask client of a cluster that has workers, with this version of normdsl on each."""
    try:
        from distributed import Client
        from distributed.client import ClosedClientError, FutureCancelledError
        from distributed.comm.addressing import get_address_host_port
        from distributed.comm.core import CommClosedError
    except ImportError:
        raise error("`--cluster` needs Dask", help="pip install 'normdsl[cluster]'") from None
    try:
        get_address_host_port(address)
    except (ValueError, NotImplementedError):
        raise error(f"`{address}` is not a scheduler's address", help="such as tcp://10.0.0.1:8786") from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError):
        raise error(
            f"no Dask scheduler answers at `{address}`", help="start one with `dask scheduler`"
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=CLUSTER_PATIENCE)
        except TimeoutError:
            advice = f"start some with `dask worker {address}`"
            raise error(f"the cluster at `{address}` has no workers", help=advice) from None
        ours = metadata.version("normdsl")
        for worker, theirs in client.run(metadata.version, "normdsl", on_error="return").items():
            # An OSError is that of a worker that has just died, which the scheduler deals with.
            if theirs != ours and not isinstance(theirs, OSError):
                raise error(
                    f"the worker `{worker}` does not have normdsl {ours}", help="install it on every machine"
                )
        try:
            yield client
        except (CommClosedError, ClosedClientError, FutureCancelledError):
            raise error(f"the connection to the Dask scheduler at `{address}` was lost") from None


class _Call:
    """A task for a worker. Dask would look inside a bare task's lists and dataclasses for more tasks."""

    def __init__(self, function: Callable[[T], object], task: T) -> None:
        self.function = function
        self.task = task

    def __call__(self) -> object:
        try:
            return self.function(self.task)
        except (Exception, KeyboardInterrupt, SystemExit):
            raise
        except BaseException as panic:
            # A Rust library's panic has a class that cannot be imported, and so could not be sent back.
            raise RuntimeError(f"{type(panic).__name__}: {panic}") from panic
