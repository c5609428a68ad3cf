"""Where practice and protocol part."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import polars as pl

from normdsl.evaluate import bits
from normdsl.evaluate.batch import Evaluator
from normdsl.evaluate.result import CheckResult
from normdsl.learning.rules import rule_of
from normdsl.learning.settings import Settings
from normdsl.semantics import core
from normdsl.semantics.model import Norm, fold

FOLLOWED, NOT_FOLLOWED, IN_DOUBT = "followed", "not followed", "in doubt"

COLUMNS: dict[str, pl.DataType | type[pl.DataType]] = {
    **dict.fromkeys(["name", "title", "status"], pl.String),
    "occasions": pl.Int64,
    **dict.fromkeys(["rate", "target"], pl.Float64),
    "practice": pl.List(pl.String),
}


def counterparts(
    written: Sequence[Norm], theirs: Evaluator, found: Sequence[Norm], ours: Evaluator
) -> dict[str, list[str]]:
    """For each written norm, the found ones that ask the same of the same action, mostly on its occasions.

    Their deadlines may differ: that is one of the ways in which practice parts from protocol.
    """

    def match(one: Norm, other: Norm) -> bool:
        if rule_of(one).kind is not rule_of(other).kind or _asked(one).isdisjoint(_asked(other)):
            return False
        occasions = ours.truth(other.condition).true
        return 2 * bits.count(occasions & theirs.truth(one.condition).true) > bits.count(occasions)

    return {one.name: [other.name for other in found if match(one, other)] for one in written}


def _asked(norm: Norm) -> set[str]:
    nodes = list(core.walk(norm.requirement))
    roles = (name for node in nodes if isinstance(node, core.Role) for name in node.names)
    return set(
        map(fold, [*(node.name for node in nodes if isinstance(node, core.Action | core.State)), *roles])
    )


def standing(checked: CheckResult, practice: Mapping[str, list[str]], settings: Settings) -> pl.DataFrame:
    """A written norm is followed if it meets its own target or, having none, the least compliance."""
    rows = []
    for norm in checked.norms:
        compliance, rate = checked.compliance[norm.name], None
        if norm.name in checked.misspelt:
            status = "misspelt?"
        elif (rate := compliance.of_occasions.rate) is None:
            status = "never judged"
        else:
            kept = compliance.attained.reaches(norm.target.share if norm.target else settings.min_compliance)
            status = {True: FOLLOWED, False: NOT_FOLLOWED, None: IN_DOUBT}[kept]
        occasions = compliance.counts.occasions.kept + compliance.counts.occasions.broken
        target = norm.target and norm.target.share
        rows.append((norm.name, norm.title, status, occasions, rate, target, practice.get(norm.name, [])))
    return pl.DataFrame(rows, COLUMNS, orient="row")
