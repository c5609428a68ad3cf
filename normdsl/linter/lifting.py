"""Findings about grounded norms, as findings about the norms that were written.

An example with a few values is a true example. A proof with a few values keeps its code only if they suffice.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from normdsl.diagnostics import counted
from normdsl.language.model import Norm
from normdsl.linter.finding import Finding, about, in_a_row, named
from normdsl.linter.tuples import NO_LOG, with_tuples
from normdsl.solver.data.grounding import Grounding
from normdsl.solver.prover import Prover

_FEW_VALUES = "it may turn on how many values there are, or on what they are"
_ONE_COLUMN = "a state or `per` reads an argument's column: use a variable for the argument in its place"


def lifted(grounding: Grounding, prover: Prover, findings: Iterable[Finding]) -> Iterator[Finding]:
    for finding in findings:
        norms = tuple(grounding.written[norm.name] for norm in finding.involved)
        ground = finding.witness
        finding = replace(finding, involved=norms, witness=with_tuples(grounding, ground, norms))
        if finding.code == "conflict" and ground and not finding.witness:
            claim = f"not proved whether {_conflict(norms)}: {NO_LOG}"
            finding = replace(finding, code="unproved", message=claim, help=_ONE_COLUMN)
        elif finding.code in ("unproved", "unsettled") and grounding.sizes(norms):
            finding = replace(finding, message=f"{finding.message} (with {extent(grounding, norms)})")
        elif question := _in_doubt(grounding, prover, finding.code, norms):
            claim = f"not proved whether {question}: that is so with {extent(grounding, norms)}"
            situation = finding.witness if finding.code == "conflict" else None
            finding = replace(finding, code="unproved", message=claim, help=_FEW_VALUES, witness=situation)
        yield finding


def _in_doubt(grounding: Grounding, prover: Prover, code: str, norms: Sequence[Norm]) -> str | None:
    """What a finding says, if more values might make it untrue."""
    first, others, suffices = norms[:1], norms[1:], grounding.suffices
    follows = partial(grounding.generalises, prover)
    match code:
        case "never-applies" if not suffices(applying=first):
            return f"{named(first)} never applies"
        case "always-holds" if not follows(norms[0]):
            return f"{named(first)} always holds"
        case "impossible" if not suffices(applying=first, kept=first):
            return f"{named(first)} is impossible"
        case "implied" if not follows(norms[0], others):
            return f"{named(first)} is implied by {named(others)}"
        case "equivalent" if not (follows(norms[0], others) and follows(norms[1], first)):
            return f"{named(first)} is equivalent to {named(others)}"
        case "conflict" if not suffices(kept=norms):
            return _conflict(norms)
    return None


def _conflict(norms: Sequence[Norm]) -> str:
    return f"{named(norms)} {'conflict' if len(norms) > 1 else 'conflicts with itself'}"


def limits(grounding: Grounding) -> Iterator[Finding]:
    """What was not searched, so that it never passes for clean."""
    for norm in grounding.left_out:
        claim = f"`{norm.name}` was not checked: it has too many combinations of values"
        yield about([norm], "unproved", claim, "each constant that its arguments may equal is one more value")
    if norms := [grounding.written[norm.name] for norm in grounding.norms if grounding.sizes([norm])]:
        claim = f"conflicts of {named(norms, 3)} were sought only with {extent(grounding, grounding.norms)}"
        yield about(
            norms,
            "unproved",
            claim,
            "the other findings hold for any number of values, unless they say otherwise",
        )


def extent(grounding: Grounding, norms: Sequence[Norm]) -> str:
    """The values that some norms were read with, as a phrase."""
    sizes = [f"{counted(size, 'value')} of `{sort}`" for sort, size in grounding.sizes(norms).items()]
    return f"{in_a_row(sizes)}, besides any that the norms name"
