"""Run folders of the first release, whose manifest has no `code` and whose runs have no checksum.

There is no telling whether today's code would give the same runs. So a finished folder is opened as it stands,
and no run is ever added to one.
"""

from __future__ import annotations

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import cast

import polars as pl

from normdsl.diagnostics import Diagnostic, InputError, Source
from normdsl.language.loader import bundled_norms
from normdsl.language.lowering.norms import compile_files
from normdsl.language.syntax.parser import parse_norms, parse_scenario
from normdsl.runner.bundled import bundled_scenarios
from normdsl.runner.compiler import compile_scenario
from normdsl.runner.folder import DAMAGE, RESULTS, RunFolder
from normdsl.runner.frames import scan
from normdsl.runner.inputs import Input
from normdsl.runner.manifest import manifest_of, study_of
from normdsl.runner.result import FolderResult, Invocation, ResultsJson, RunResult
from normdsl.runner.scenario import Scenario

_BUNDLED_SCENARIO = re.compile(r"\bnormdsl[\\/]scenarios[\\/](\w+)\.scenario$")


class _FirstReleaseResult(FolderResult):
    def as_json(self) -> ResultsJson:
        """The saved file, since the defaults of keys that came later were not in effect."""
        with suppress(*DAMAGE):
            return cast(ResultsJson, dict(json.loads((self._resolved / RESULTS).read_bytes())))
        return super().as_json()


def opened(scenario: Scenario, folder: RunFolder) -> RunResult | None:
    """The folder's results, if it is of the first release, of this scenario, and finished."""
    if not folder.manifest or "code" in folder.manifest:
        return None
    try:
        scenario = _as_it_was(scenario, [Source(s["name"], s["text"]) for s in folder.manifest["sources"]])
    except (InputError, LookupError):
        return None
    plan = scenario.plan()
    if study_of(manifest_of(scenario, list(map(Input.of, scenario.inputs)), {})) != study_of(folder.manifest):
        return None
    if not all(_is_readable(folder, run.number, scenario) for run in plan):
        return None
    message = "these results were made by an earlier release of normdsl, and this one's may differ"
    advice = (
        "that release's folders may name agents; to work the results out again, choose another folder "
        "with `--out`, or replace them with `--force`"
    )
    remark = Diagnostic(message, str(folder.path), advice, "warning", "earlier-release")
    return _FirstReleaseResult(scenario, folder, Invocation(reused=len(plan), remarks=[remark]))


def _as_it_was(scenario: Scenario, saved: list[Source]) -> Scenario:
    """With the saved text of the bundled norms and scenarios, if the user's own files have not changed."""
    sources = scenario.norms.sources
    if _chosen(saved) != _chosen(list(sources)):
        return scenario
    # The last file's present name says where its paths start from.
    files = [
        (parse_scenario if source.name.lower().endswith(".scenario") else parse_norms)(source)
        for source in (*saved[:-1], Source(sources[-1].name, saved[-1].text))
    ]
    return compile_scenario(compile_files(files, files[-1:]), scenario.kinds, scenario.overrides)


def _chosen(sources: list[Source]) -> list[str]:
    """What a user chose: the text of each file of their own, and the name of each bundled scenario."""
    norms, scenarios = bundled_norms(), bundled_scenarios()
    return [
        found[1]
        if (found := _BUNDLED_SCENARIO.search(source.name)) and found[1] in scenarios
        else source.text
        for source in sources
        if source.name not in norms
    ]


def _is_readable(folder: RunFolder, number: int, scenario: Scenario) -> bool:
    with suppress(*DAMAGE, pl.exceptions.PolarsError):
        saved = folder.load(number)
        stages = [saved[stage.name] for stage in scenario.stages]
        for path in (path for stage in stages for path in stage.tables.values()):
            scan(path).collect()
        return all(
            isinstance(path, Path) and path.is_file() for stage in stages for path in stage.files.values()
        )
    return False
