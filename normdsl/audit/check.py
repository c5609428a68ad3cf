"""Checking a log against norms: whole in memory, or a file at a time where a folder is split by agent."""

from __future__ import annotations

from typing import Unpack

from normdsl.audit import in_memory
from normdsl.audit.options import CheckKeywords
from normdsl.audit.result import CheckResult
from normdsl.diagnostics import error
from normdsl.language.model import NormSet
from normdsl.logs.log import Log


def check(
    norms: NormSet,
    log: Log,
    jobs: int | None = None,
    cluster: str | None = None,
    **options: Unpack[CheckKeywords],
) -> CheckResult:
    """Judge a log. `jobs` and `cluster` say where the files of a folder are judged."""
    if files := log.partitions(norms):
        from normdsl.audit.partitions import check_partitions

        return check_partitions(norms, log, files, options, jobs, cluster)
    if cluster is not None:
        raise error("`--cluster` needs a log that is a folder of files, split by agent", log.name)
    return in_memory.check(norms, log, **options)
