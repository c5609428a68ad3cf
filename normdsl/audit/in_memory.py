"""Checking a log against norms."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Unpack

from normdsl.audit.options import CheckKeywords
from normdsl.audit.parts import Audit, Audits
from normdsl.audit.result import CheckResult
from normdsl.diagnostics import InputError, error, listed
from normdsl.evaluate.batch.outside import OutsideLog
from normdsl.language.model import NormSet
from normdsl.logs.doubts import Reading
from normdsl.logs.histories import Histories
from normdsl.logs.log import Log
from normdsl.options import check_keywords


def check(norms: NormSet, log: Log, **options: Unpack[CheckKeywords]) -> CheckResult:
    """Judge every step of a log that fits in memory."""
    audits = prepare(norms, log, options)
    return CheckResult(norms, lambda work: [work(audits)])


def prepare(norms: NormSet, log: Log, options: CheckKeywords) -> Audits:
    """The log grouped in each way that the norms ask for."""
    check_keywords("check", CheckKeywords, options, "`read_log` takes the columns and formats")
    if not norms.norms:
        advice = f"choose among the imported ones with `--space`: {listed(norms.spaces or norms.known)}"
        if norms.sources[-1].name.endswith(".scenario"):
            advice = f"run a scenario with `normdsl run`, or {advice}"
        raise error("there are no norms to check", norms.sources[-1].name, advice if norms.known else None)
    by = options.get("by", ())
    columns = [column for column in ([by] if isinstance(by, str) else by) if column not in ("role", "agent")]
    groups = {
        per: norms.with_norms(norm for norm in norms if norm.per == per)
        for per in dict.fromkeys(norm.per for norm in norms)
    }
    histories = {per: log.histories(own, per=per, columns=columns) for per, own in groups.items()}
    written = options.get("since"), options.get("before"), options.get("start")
    since, before, start = (None if time is None else log.instant(time) for time in written)
    if since is not None and before is not None and since >= before:
        raise error(f"the reporting period is empty: {written[0]} is not before {written[1]}")
    outside = OutsideLog(open=options.get("open", False), start=start)
    return {
        per: Audit(
            histories[per],
            outside,
            since,
            before,
            log.doubts(own, per=per),
            partial(_reread, log, own, per, columns),
        )
        for per, own in groups.items()
    }


def _reread(
    log: Log, norms: NormSet, per: str | None, columns: Sequence[str], reading: Reading
) -> Histories | None:
    """None if the reading leaves no rows."""
    try:
        return log.histories(norms, per=per, columns=columns, reading=reading)
    except InputError as problem:
        if problem.diagnostics[0].code == "empty-log":
            return None
        raise
