"""The `learn` stage, as the runner sees it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from normdsl.runner.stage_kind import StageContext, StageKind, StageResult

if TYPE_CHECKING:
    from normdsl.learning.config import LearnConfig
    from normdsl.report.blocks import Block
    from normdsl.runner.stage_runs import StageRuns


class LearnKind(StageKind["LearnConfig"]):
    name = "learn"

    def config_class(self) -> type[LearnConfig]:
        from normdsl.learning.config import LearnConfig

        return LearnConfig

    def run(self, config: LearnConfig, context: StageContext) -> StageResult:
        from normdsl.learning.stage import run

        return run(config, context)

    def report(self, runs: StageRuns[LearnConfig]) -> Iterable[Block]:
        from normdsl.learning.report.section import report

        return report(runs)
