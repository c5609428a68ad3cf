"""The `field` stage, as the runner sees it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from normdsl.runner.stage_kind import StageContext, StageKind, StageResult

if TYPE_CHECKING:
    from normdsl.field.config import FieldConfig
    from normdsl.report.blocks import Block
    from normdsl.runner.stage_runs import StageRuns


class FieldKind(StageKind["FieldConfig"]):
    name = "field"

    def config_class(self) -> type[FieldConfig]:
        from normdsl.field.config import FieldConfig

        return FieldConfig

    def run(self, config: FieldConfig, context: StageContext) -> StageResult:
        from normdsl.field.stage import run

        return run(config, context)

    def report(self, runs: StageRuns[FieldConfig]) -> Iterable[Block]:
        from normdsl.field.report.section import report

        return report(runs)
