"""The `induction` stage, as the runner sees it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from normdsl.runner.stage_kind import StageContext, StageKind, StageResult

if TYPE_CHECKING:
    from normdsl.induction.config import InductionConfig
    from normdsl.report.blocks import Block
    from normdsl.runner.stage_runs import StageRuns


class InductionKind(StageKind["InductionConfig"]):
    name = "induction"
    lists_norms = True

    def config_class(self) -> type[InductionConfig]:
        from normdsl.induction.config import InductionConfig

        return InductionConfig

    def run(self, config: InductionConfig, context: StageContext) -> StageResult:
        from normdsl.induction.stage import run

        return run(config, context)

    def report(self, runs: StageRuns[InductionConfig]) -> Iterable[Block]:
        from normdsl.induction.report.section import report

        return report(runs)
