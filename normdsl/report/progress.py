"""A progress bar, on standard error."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(visible: bool, label: str = "runs") -> Iterator[Callable[[int, int], None]]:
    """Gives a function to call with how many are done and their total."""
    if not visible:
        yield lambda done, total: None
        return
    from rich import progress
    from rich.console import Console

    columns = (progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn())
    console = Console(stderr=True)
    with progress.Progress(label, *columns, progress.TimeRemainingColumn(), console=console) as bar:
        task = bar.add_task(label, total=None)
        try:
            yield lambda done, total: bar.update(task, completed=done, total=total)
        finally:
            # Work that never began leaves no bar.
            bar.update(task, visible=bar.tasks[0].total is not None)
