"""The `learn` stage."""

from __future__ import annotations

from normdsl.learning.against import IN_DOUBT, NOT_FOLLOWED
from normdsl.learning.config import LearnConfig
from normdsl.learning.options import LearnKeywords
from normdsl.learning.pipeline import learn
from normdsl.learning.result import LearnResult
from normdsl.learning.settings import LearnOptions
from normdsl.logs.log import Log
from normdsl.logs.options import LogKeywords
from normdsl.runner.config.option_keys import keywords_of
from normdsl.runner.stage_kind import StageContext, StageResult


def run(config: LearnConfig, context: StageContext) -> StageResult:
    scope = context.norms
    settings = LearnOptions.of(keywords_of(config, LearnKeywords) | {"seed": context.seed})
    result = learn(
        Log(config.log, keywords_of(config, LogKeywords)),
        settings,
        space=None if config.space is None else scope.with_norms(config.space),
        against=None if config.against is None else scope.with_norms(config.against),
        guide=scope,
    )
    files = {"file.norm": result.text}
    return StageResult(_metrics(config, settings, result), result.tables, result.totals, result.notes, files)


def _metrics(config: LearnConfig, settings: LearnOptions, result: LearnResult) -> dict[str, float | None]:
    metrics: dict[str, int | None] = {
        "norms": len(result.summary),
        "habits": len(result.habits),
        "candidates": result.candidates,
    }
    if config.against is not None:
        metrics["unwritten"] = int((result.summary["written"].list.len() == 0).sum())
        statuses = result.written["status"].to_list()
        # While a norm is in doubt, a count of 0 would say that all are followed.
        metrics["not_followed"] = statuses.count(NOT_FOLLOWED) or (None if IN_DOUBT in statuses else 0)
    if settings.periods > 1 or settings.split:
        metrics["changed"] = result.summary["change"].count()
    for word, table in (("found", result.summary), ("habit", result.habits)):
        present = {name for names in table["written"].to_list() for name in names}
        present |= set(table["name"]) if config.space is not None else set()
        asked = (*(config.space or ()), *(config.against or ()))
        metrics |= {f"{word}.{norm.name}": int(norm.name in present) for norm in asked}
    # Finding nothing in too little must not let an `expect` pass.
    return {name: None if result.too_small else value for name, value in metrics.items()}
