"""One version of an open file, and what is known of it. Each part is worked out when it is first asked for."""

from __future__ import annotations

import re
from functools import cached_property
from pathlib import Path

from pygls.workspace import PositionCodec, TextDocument

from normdsl.diagnostics import Diagnostic, InputError, Source
from normdsl.language.loader import parse
from normdsl.language.model import NormSet
from normdsl.linter.plain import plain_findings
from normdsl.lsp.outline import Outline
from normdsl.lsp.positions import Positions
from normdsl.stages import KINDS


class Document:
    def __init__(self, opened: TextDocument, codec: PositionCodec) -> None:
        self.uri = opened.uri
        self.path = Path(opened.path)
        self.is_scenario = self.path.suffix.lower() == ".scenario"
        line_end = re.search(r"\r\n?|\n", opened.source)
        self.line_end = line_end[0] if line_end else "\n"
        # Neither change moves a line or a column.
        self.text = re.sub(r"\r\n?", "\n", re.sub("^\ufeff", " ", opened.source))
        self.source = Source(str(self.path), self.text)
        self.positions = Positions(self.text, codec)

    @cached_property
    def outline(self) -> Outline:
        return Outline(self.source, self.path, self.is_scenario)

    @cached_property
    def compiled(self) -> NormSet | InputError:
        try:
            return parse(self.text, self.source.name, scenario=self.is_scenario)
        except InputError as problem:
            return problem

    def problems(self) -> list[Diagnostic]:
        """The compiler's errors, or else the scenario's and the findings that need no solver."""
        if isinstance(self.compiled, InputError):
            return list(self.compiled.diagnostics)
        findings = [
            finding for finding in plain_findings(self.compiled) if finding.place.source == self.source
        ]
        problems = [finding.diagnostic for finding in findings]
        if self.is_scenario:
            from normdsl.runner.compiler import scenario_problems

            problems += scenario_problems(self.compiled, KINDS)
        return problems
