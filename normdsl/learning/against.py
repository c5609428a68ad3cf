"""Compares the found norms with written ones: which written norms are followed, and which found ones are like each."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

import polars as pl

from normdsl.audit.compliance import Compliance
from normdsl.audit.result import CheckResult
from normdsl.evaluate.batch import bits
from normdsl.evaluate.batch.evaluator import Evaluator
from normdsl.language import build, core
from normdsl.language.model import Norm, fold
from normdsl.learning.rules import rule_of
from normdsl.learning.settings import LearnOptions

FOLLOWED, NOT_FOLLOWED, IN_DOUBT = "followed", "not followed", "in doubt"

COLUMNS: dict[str, pl.DataType | type[pl.DataType]] = {
    **dict.fromkeys(["name", "title", "status"], pl.String),
    **dict.fromkeys(["occasions", "too_recent"], pl.Int64),
    **dict.fromkeys(["rate", "target"], pl.Float64),
    "practice": pl.List(pl.String),
}


def counterparts(
    written: Sequence[Norm], theirs: Evaluator, found: Sequence[Norm], ours: Evaluator
) -> dict[str, list[str]]:
    """For each written norm, the found ones that ask the same of the same action, mostly on its occasions.

    Their deadlines may differ: that is one of the differences that the comparison is to show.
    """

    def match(one: Norm, other: Norm) -> bool:
        if rule_of(one).kind is not rule_of(other).kind or _asked(one).isdisjoint(_asked(other)):
            return False
        occasions = ours.truth(other.condition).true
        return 2 * bits.count(occasions & theirs.truth(one.condition).true) > bits.count(occasions)

    return {one.name: [other.name for other in found if match(one, other)] for one in written}


def without_data(norm: Norm) -> Norm:
    """What a norm asks of the bare actions, roughly. Nothing that is found has arguments, or matches one to one."""

    @cache
    def bare(node: core.Node) -> core.Node:
        match node:
            case core.Event(name):
                return core.Action(name)
            case core.Matched(window, _, reply):
                return build.sometime(window, bare(reply))
            case core.DataQuantifier("exists", body=body):
                return bare(body)
            case core.Let(variable, body=body) if variable not in bare(body).free:
                return bare(body)
        return node.map(bare)

    if norm.kinds.isdisjoint((*core.OVER_DATA, core.Matched)):
        return norm
    condition = build.all_of(part for part in build.conjuncts(bare(norm.condition)) if not part.free)
    return replace(norm, condition=condition, requirement=bare(norm.requirement), variables=())


def _asked(norm: Norm) -> set[str]:
    nodes = list(core.walk(norm.requirement))
    roles = (name for node in nodes if isinstance(node, core.Role) for name in node.names)
    return set(
        map(fold, [*(node.name for node in nodes if isinstance(node, core.Action | core.State)), *roles])
    )


def statuses(checked: CheckResult, practice: Mapping[str, list[str]], settings: LearnOptions) -> pl.DataFrame:
    """A written norm is followed if it meets its own target or, having none, the least compliance."""
    rows = []
    for norm in checked.norms:
        compliance = checked.compliance[norm.name]
        counts, target = compliance.counts, norm.target and norm.target.share
        if norm.name in checked.misspelt:
            status, rate = "misspelt?", None
        else:
            status, rate = _status(compliance, settings), compliance.of_occasions.rate
        occasions = counts.occasions.kept + counts.occasions.broken
        alike = practice.get(norm.name, [])
        rows.append((norm.name, norm.title, status, occasions, counts.too_recent, rate, target, alike))
    return pl.DataFrame(rows, COLUMNS, orient="row")


def _status(compliance: Compliance, settings: LearnOptions) -> str:
    """A norm that applied, though only too recently or where a value is missing, does not pass for followed."""
    if compliance.attained.least is None and not compliance.counts.too_recent:
        return "never judged"
    target = compliance.norm.target
    kept = compliance.attained.reaches(target.share if target else settings.min_compliance)
    return {True: FOLLOWED, False: NOT_FOLLOWED, None: IN_DOUBT}[kept]
