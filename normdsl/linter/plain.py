"""The findings that need no solver, and are quick enough for every keystroke."""

from __future__ import annotations

from normdsl.language.model import NormSet
from normdsl.linter.finding import Finding, sift
from normdsl.linter.rules import duplicate, empty_window, unknown_code, unused


def plain_findings(norms: NormSet) -> list[Finding]:
    """The findings that need no solver, less the silenced ones."""
    return sift(find(norms))[0]


def find(norms: NormSet) -> list[Finding]:
    # A file that is only imported is a library: other files may use what these do not.
    sources = {norm.span.source.name for norm in (*norms, *(claim.ban for claim in norms.claims))}
    files = [file for file in norms.files if file is norms.files[-1] or file.source.name in sources]
    # Nobody wrote the text that a Declare model is converted to.
    files = [file for file in files if not file.source.name.endswith("(converted)")]
    return [
        *duplicate.find(files),
        *unused.find(norms, files),
        *empty_window.find(norms),
        *unknown_code.find(norms),
    ]
