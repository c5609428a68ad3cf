"""The `cohort` stage, as the runner sees it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from normdsl.runner.stage_kind import StageContext, StageKind, StageResult

if TYPE_CHECKING:
    from normdsl.cohort.config import CohortConfig
    from normdsl.report.blocks import Block
    from normdsl.runner.stage_runs import StageRuns


class CohortKind(StageKind["CohortConfig"]):
    name = "cohort"

    def config_class(self) -> type[CohortConfig]:
        from normdsl.cohort.config import CohortConfig

        return CohortConfig

    def run(self, config: CohortConfig, context: StageContext) -> StageResult:
        from normdsl.cohort.stage import run

        return run(config, context)

    def report(self, runs: StageRuns[CohortConfig]) -> Iterable[Block]:
        from normdsl.cohort.report.section import report

        return report(runs)
