"""The `check` stage, as the runner sees it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from normdsl.runner.stage_kind import StageContext, StageKind, StageResult

if TYPE_CHECKING:
    from normdsl.audit.config import CheckConfig
    from normdsl.report.blocks import Block
    from normdsl.runner.stage_runs import StageRuns


class CheckKind(StageKind["CheckConfig"]):
    name = "check"
    uses_matplotlib = False

    def config_class(self) -> type[CheckConfig]:
        from normdsl.audit.config import CheckConfig

        return CheckConfig

    def run(self, config: CheckConfig, context: StageContext) -> StageResult:
        from normdsl.audit.stage import run

        return run(config, context)

    def report(self, runs: StageRuns[CheckConfig]) -> Iterable[Block]:
        from normdsl.audit.report.section import report

        return report(runs)
