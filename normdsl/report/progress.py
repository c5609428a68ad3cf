"""A progress bar over runs, on standard error."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(visible: bool) -> Iterator[Callable[[int, int], None]]:
    """Gives a function to call with the runs that are done and their total."""
    if not visible:
        yield lambda done, total: None
        return
    from rich import progress
    from rich.console import Console

    columns = (progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn())
    console = Console(stderr=True)
    with progress.Progress("runs", *columns, progress.TimeRemainingColumn(), console=console) as bar:
        task = bar.add_task("runs", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
