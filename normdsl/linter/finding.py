"""The one record that the text, the JSON, SARIF, the report and the editor are all made from."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from normdsl.diagnostics import Diagnostic, Severity, Span, counted
from normdsl.display import Displayed
from normdsl.language.model import Claim, Norm

if TYPE_CHECKING:
    from normdsl.solver.history import Reading, Row


class LintRule(NamedTuple):
    """What all the findings with one code have in common."""

    severity: Severity
    summary: str


RULES = {
    "conflict": LintRule("error", "In some situation, no choice of actions keeps all of these norms."),
    "impossible": LintRule("error", "The norm applies, and then nothing can satisfy it."),
    "claim-refuted": LintRule(
        "error", "The norms rule out what is claimed possible, or allow what should never happen."
    ),
    "claim-unproved": LintRule("warning", "A `possible` or `never` claim was neither proved nor refuted."),
    "claim-proved": LintRule("note", "A `possible` or `never` claim is true of the norms."),
    "dead-end": LintRule("warning", "In some situation, the world leaves no way to keep the norm."),
    "never-applies": LintRule("warning", "The norm's condition is true in no history."),
    "always-holds": LintRule("warning", "No history violates the norm."),
    "implied": LintRule("warning", "Every history that keeps some other norms keeps this one."),
    "equivalent": LintRule("warning", "The same histories keep this norm and another."),
    "dead-exception": LintRule("warning", "An `unless` clause in a chain never decides."),
    "empty-window": LintRule("warning", "A window can hold no step."),
    "duplicate": LintRule("warning", "A file says the same thing twice."),
    "unused": LintRule("note", "No norm uses a declaration."),
    "unknown-code": LintRule("warning", "An `allow` clause names no finding."),
    "indistinguishable": LintRule(
        "warning", "No behaviour could tell a candidate from another, or from no norm."
    ),
    "newly-forbidden": LintRule("warning", "The new norms forbid a history that the old ones allowed."),
    "newly-allowed": LintRule("warning", "The new norms allow a history that the old ones forbade."),
    "unproved": LintRule("note", "A question was checked only so far, or lies outside what can be proved."),
    "unsettled": LintRule("warning", "The solver ran out of time or room, or gave up on a question."),
}

# Any of the norms in one of these findings may silence it. Otherwise only the first may.
_MUTUAL = ("conflict", "equivalent", "indistinguishable", "unproved")
_ALLOWING_COMMENT = re.compile(r"#\s*allow\s+([\w\s,-]+)$")
_ALLOWANCE = re.compile(r"([\w-]+)(?:\s+with\s+(\w+))?")


class Witness(list["Row"]):
    """An example history, as a list of the rows of a log in long form, which `check` can replay.

    Each row is a dictionary with `agent`, `role`, `t`, `action` and a key for each state's column. `columns` names
    those of the role and the states that the finding's norms read. In a world, the rows of any other agents follow
    those of the first, which the finding is about. Where actions take data, the rows also have the arguments' columns,
    and `labels` has each row's action with its arguments, as in `Open(file1)`.
    """

    columns: Sequence[str] = ()
    labels: Sequence[Reading | None] = ()


@dataclass(frozen=True)
class Finding:
    """One thing that the linter has to say.

    - `code`: the kind of finding, such as `conflict` or `implied`. It is a key of `RULES`.
    - `message`: what was found, in a sentence.
    - `place`: the text that it is about, with its `source.name`, `line` and `column`.
    - `involved`: the norms that it names. The one that it is about comes first.
    - `help`: what to do about it, or None.
    - `witness`: a history that shows it, or None.
    - `world_lines`: the lines of the `world` block that are its cause, if any.
    - `claim`: the `possible` or `never` block that it is about, or None. Its `ban` is the first of `involved`.
    """

    code: str
    message: str
    place: Span
    involved: tuple[Norm, ...] = ()
    help: str | None = None
    witness: Witness | None = None
    world_lines: tuple[Span, ...] = ()
    claim: Claim | None = None

    @property
    def severity(self) -> Severity:
        """`"error"`, `"warning"` or `"note"`, which follows from the code."""
        return RULES[self.code].severity

    @property
    def norms(self) -> list[str]:
        """The names of the norms involved. For `implied`, the first follows from the others."""
        return [norm.name for norm in self.involved]

    @property
    def diagnostic(self) -> Diagnostic:
        """The finding as a compiler's message. Printing it shows the line of source."""
        return Diagnostic(self.message, self.place, self.help, self.severity, self.code)

    @property
    def is_silenced(self) -> bool:
        """Whether an `allow` clause of a norm, or an `# allow` comment on the finding's line, covers it."""
        return self._allowed_by_comment() or self._allowed_by_clause()

    def _allowed_by_comment(self) -> bool:
        text = self.place.source.text
        end = text.find("\n", self.place.start)
        comment = _ALLOWING_COMMENT.search(text, self.place.start, len(text) if end < 0 else end)
        items = _ALLOWANCE.findall(comment[1]) if comment else []
        return (self.code, "") in items or names_all(items, self.code, self.involved[1:])

    def _allowed_by_clause(self) -> bool:
        return any(
            self.code in norm.allow
            or names_all(norm.allow_with, self.code, [one for one in self.involved if one is not norm])
            for norm in (self.involved if self.code in _MUTUAL else self.involved[:1])
        )


def names_all(allowances: Collection[tuple[str, str]], code: str, others: Sequence[Norm]) -> bool:
    """Whether `allow CODE with NAME` is said of each of the other norms in a finding."""
    return bool(others) and all((code, other.name) in allowances for other in others)


def about(
    norms: Sequence[Norm],
    code: str,
    message: str,
    help: str | None = None,
    witness: Witness | None = None,
) -> Finding:
    """A finding at the first of some norms."""
    return Finding(code, message, norms[0].span, tuple(norms), help, witness)


def named(norms: Sequence[Norm], most: int = 6) -> str:
    """Some norms' names as a phrase, in which those beyond the first `most` are only counted."""
    names = [f"`{norm.name}`" for norm in norms[:most]]
    names += [f"{len(norms) - most:,} more"] if len(norms) > most else []
    return in_a_row(names)


def in_a_row(phrases: Sequence[str]) -> str:
    """`a, b and c`."""
    return " and ".join([", ".join(phrases[:-1]), phrases[-1]]) if len(phrases) > 1 else phrases[0]


def sift(findings: Iterable[Finding], allowed: Collection[str] = ()) -> tuple[list[Finding], int]:
    """The distinct findings that are not silenced, in file order, and the number that are.

    `allowed` are codes to silence everywhere. An `unsettled` finding cannot be silenced.
    """
    distinct = {(finding.code, finding.place, finding.message): finding for finding in findings}
    kept = [
        finding
        for finding in distinct.values()
        if finding.code == "unsettled" or not (finding.code in allowed or finding.is_silenced)
    ]
    kept.sort(key=lambda finding: (finding.place.source.name, finding.place.start))
    return kept, len(distinct) - len(kept)


@dataclass(frozen=True, repr=False)
class LintResult(Displayed):
    """What `lint` and `lint_diff` return. Iterate over it for the findings, or print it to read them.

    - `norms`: the norms that were linted. For `lint_diff` they are the new ones.
    - `findings`: each `Finding` that was not silenced, in the order of the files' names and then of their text.
    - `silenced`: how many findings an `allow` left out.
    - `scenarios`: how many of the files were scenarios.
    """

    norms: tuple[Norm, ...]
    findings: list[Finding]
    silenced: int = 0
    scenarios: int = 0

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.findings)

    @property
    def status(self) -> int:
        """The exit status: 3 if a question is unsettled, or else 1 for any error or warning, or else 0."""
        if any(finding.code == "unsettled" for finding in self.findings):
            return 3
        return int(any(finding.severity != "note" for finding in self.findings))

    @property
    def summary(self) -> str:
        """One line that counts the findings by code, such as `32 norms: 14 implied`."""
        counts = Counter(finding.code for finding in self.findings)
        found = ", ".join(f"{counts[code]:,} {code}" for code in RULES if code in counts)
        linted = {"norm": len(self.norms), "scenario": self.scenarios}
        parts = [counted(number, noun) for noun, number in linted.items() if number]
        silenced = f" ({self.silenced:,} silenced)" if self.silenced else ""
        return f"{' and '.join(parts) or '0 norms'}: {found or 'no findings'}{silenced}"

    def __repr__(self) -> str:
        return "\n\n".join([*(str(finding.diagnostic) for finding in self.findings), self.summary])
