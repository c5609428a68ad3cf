"""A random case's verdicts from `check` and from the monitor, in the form that `support.literal` gives."""

from collections import Counter
from datetime import UTC, datetime

import polars as pl

import normdsl


def checked(case, norms=None):
    norms = norms or case.norms()
    as_of, start = (t.isoformat() if isinstance(t, datetime) else t for t in (case.as_of, case.start))
    log = normdsl.read_log(case.frame(), as_of=as_of)
    verdicts = normdsl.check(norms, log, open=case.open, start=start).verdicts
    return Counter(
        (agent, time.replace(tzinfo=time.tzinfo or UTC) if isinstance(time, datetime) else time, *rest)
        for _, agent, time, *rest in verdicts.with_columns(
            (pl.selectors.starts_with("binding.") & pl.selectors.string()).str.to_lowercase()
        ).rows()
    )


def logged(case):
    return [row for row in case.rows if case.as_of is None or row.time <= case.as_of]


def counted(settled):
    return Counter(
        (each.agent, each.time, each.verdict.value, *(_lowered(value) for value in each.binding.values()))
        for each in settled
    )


def _lowered(value):
    return value.lower() if isinstance(value, str) else value


def monitored(case, before_step=lambda monitor, row: None, **options):
    monitor = normdsl.Monitor(case.norms(), open=case.open, start=case.start, **options)
    settled = []
    for row in logged(case):
        before_step(monitor, row)
        settled += monitor.step(**row.as_step())
    if case.as_of is not None:
        settled += monitor.advance(case.as_of)
    return counted(settled + monitor.close())
