"""The `sharing` stage, as the runner sees it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from normdsl.runner.stage_kind import StageContext, StageKind, StageResult

if TYPE_CHECKING:
    from normdsl.report.blocks import Block
    from normdsl.runner.stage_runs import StageRuns
    from normdsl.sharing.config import SharingConfig


class SharingKind(StageKind["SharingConfig"]):
    name = "sharing"

    def config_class(self) -> type[SharingConfig]:
        from normdsl.sharing.config import SharingConfig

        return SharingConfig

    def run(self, config: SharingConfig, context: StageContext) -> StageResult:
        from normdsl.sharing.stage import run

        return run(config, context)

    def report(self, runs: StageRuns[SharingConfig]) -> Iterable[Block]:
        from normdsl.sharing.report.section import report

        return report(runs)
