"""Results as HTML for a notebook, made of the same parts as the reports."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from normdsl.diagnostics import counted, listed
from normdsl.report.blocks import Block, Callout, Code, Folded, Fragment, Heading, Table, Text
from normdsl.report.html import Page, fill, note_blocks
from normdsl.semantics.latex import latex

if TYPE_CHECKING:
    from normdsl.audit.examples import ExamplesResult
    from normdsl.audit.explain import Explanation
    from normdsl.audit.result import CheckResult
    from normdsl.language.model import Norm, NormSet
    from normdsl.learning.result import LearnResult
    from normdsl.linter.finding import LintResult
    from normdsl.runner.result import RunResult

MOST_NORMS = 50
MOST_FINDINGS = 50
MOST_STEPS = 200
MOST_RUNS = 20


def as_html(result: object) -> str:
    """A norm or a result as a piece of HTML that carries its own style."""
    page = Page("")
    view = next(_VIEWS[kind.__name__] for kind in type(result).__mro__ if kind.__name__ in _VIEWS)
    page.add("", view(result))
    # The reports' rules are nested in one class, so that they leave the rest of the notebook alone.
    style = re.sub(r"(:root|\bbody) \{", "& {", fill("page.css"))
    return str(fill("notebook.html", style=Markup(style), body=page.sections[0][1]))


def as_latex(norm: Norm) -> str | None:
    return f"$${latex(norm, norm.vocabulary)}$$" if norm.vocabulary else None


def _left_out(total: int, most: int, noun: str) -> Iterator[Block]:
    if total > most:
        yield Text(f"The first {most:,} of {counted(total, noun)} are shown.")


def _norm(norm: Norm) -> Iterator[Block]:
    yield Fragment("named.html", {"norm": norm})


def _norms(norms: NormSet) -> Iterator[Block]:
    if len(norms):
        yield Fragment("norms.html", {"norms": norms.norms[:MOST_NORMS]})
    yield from _left_out(len(norms), MOST_NORMS, "norm")
    for claim in norms.claims[:MOST_NORMS]:
        yield Fragment("named.html", {"norm": claim.ban, "claim": claim})
    yield from _left_out(len(norms.claims), MOST_NORMS, "claim")
    if norms.world:
        from normdsl.semantics.world_english import world_english

        yield Heading("The world")
        yield from map(Text, world_english(norms.world, norms.vocabulary))
    spaces = f"; the spaces are {listed(norms.spaces)}" if norms.spaces else ""
    yield Text(f"{counted(len(norms), 'norm')} of the {len(norms.known):,} in scope{spaces}.")


def _check(result: CheckResult) -> Iterator[Block]:
    from normdsl.audit.report.page import overview
    from normdsl.audit.stage import norms_table

    yield from note_blocks(result.notes)
    yield from overview(norms_table(result), result.norms.known, result.agents, result.steps)
    yield Text(result.coverage)


def _explanation(explanation: Explanation) -> Iterator[Block]:
    yield from _norm(explanation.norm)
    yield from _timeline(explanation)


def _timeline(explanation: Explanation) -> Iterator[Block]:
    from normdsl.audit.stage import timeline_rows

    yield Heading(f"{explanation.norm.per or 'Agent'} {explanation.agent}")
    yield Fragment(
        "audit/report/templates/timeline.html",
        {"steps": list(islice(timeline_rows(explanation), MOST_STEPS))},
    )


def _examples(result: ExamplesResult) -> Iterator[Block]:
    yield Callout(f"{result.summary.capitalize()}.", "bad" if result.status else "good")
    for lack, names in result.gaps.items():
        yield Callout(f"{lack} {listed(names, MOST_NORMS)}.")
    for outcome in result.outcomes:
        for failure in outcome.failures:
            yield from (Heading(outcome.example.title), Code(str(failure.diagnostic)))
            for timeline in failure.timelines:
                yield from _timeline(timeline)


def _learn(result: LearnResult) -> Iterator[Block]:
    from normdsl.learning.report.page import findings
    from normdsl.report.style import styled

    with styled():
        yield from findings(result.tables, result.totals, result.text)
    yield from note_blocks(result.notes)


def _lint(result: LintResult) -> Iterator[Block]:
    from normdsl.linter.report.page import finding_blocks

    yield Callout(f"{result.summary}.", "warning" if result.status else "good")
    yield from finding_blocks(result.findings[:MOST_FINDINGS])
    yield from _left_out(len(result.findings), MOST_FINDINGS, "finding")


def _run(result: RunResult) -> Iterator[Block]:
    from normdsl.runner.report.page import outcome_blocks

    yield Heading(result.scenario.title)
    yield from outcome_blocks(result)
    yield from note_blocks(result.notes)
    tracebacks = (failure.traceback for failure in result.failures.values())
    if traceback := next(filter(None, tracebacks), None):
        yield Folded("The first traceback", [Code(traceback)])
    where = f"`{result.report}`" if result.report else "the report, which `save_report(path)` writes"
    caption = f"The figures are in {where}."
    yield Table(result.metrics.drop("repeat", "seed", "finished"), caption, most=MOST_RUNS)


# By the class's name, so that showing a norm imports neither the solver nor Polars.
_VIEWS: Mapping[str, Callable[[Any], Iterable[Block]]] = {
    "Norm": _norm,
    "NormSet": _norms,
    "CheckResult": _check,
    "Explanation": _explanation,
    "ExamplesResult": _examples,
    "LearnResult": _learn,
    "LintResult": _lint,
    "RunResult": _run,
}
