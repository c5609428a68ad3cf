"""From a scenario's syntax to a checked `Scenario`, with all that is wrong found before anything runs.

Each stage's settings stay a syntax tree, which overrides and sweeps edit. The tree of every cell of the sweep
is validated here, and again for each run, when its seed and the results of earlier stages are known. Problems
are gathered, and raised together in the order of their places.
"""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from normdsl.diagnostics import Diagnostic, InputError, Span, error, listed, suggest
from normdsl.language.model import NormSet
from normdsl.language.syntax import ast
from normdsl.runner.config.annotations import keys_of, types_at
from normdsl.runner.config.base import ConfigContext
from normdsl.runner.config.settings import as_map, edited, override_value, split_override, without_repeats
from normdsl.runner.config.validate import validate
from normdsl.runner.config.values import ValueReader, dotted_name, references
from normdsl.runner.expect import check_form
from normdsl.runner.scenario import Scenario, ScenarioKeys, Stage, SweepCell, run_seed
from normdsl.runner.stage_kind import StageKinds

MAX_RUNS = 100_000


def compile_scenario(
    norms: NormSet,
    kinds: StageKinds,
    overrides: Sequence[str] = (),
    supplied: Collection[str] | None = None,
) -> Scenario:
    """The scenario of the last file of `norms`, after each `KEY=VALUE` of `overrides`. Nothing is run.

    `supplied` has the names of its Python objects. With None they are not known, and no such name is refused.
    """
    file = norms.files[-1]
    found = [node for node in file.declarations if isinstance(node, ast.Scenario)]
    if not found:
        advice = 'add `scenario "Title" { ... }` to a .scenario file, or use `normdsl check` for plain norms'
        raise error("there is no scenario in this file", file.source.name, advice)
    if len(found) > 1:
        raise error("a file may hold only one scenario", found[1].span)
    return _Compiler(norms, kinds, found[0]).compile(overrides, supplied)


def scenario_problems(norms: NormSet, kinds: StageKinds) -> list[Diagnostic]:
    """What is wrong with the scenario of the last file, if it has one."""
    try:
        if any(isinstance(node, ast.Scenario) for node in norms.files[-1].declarations):
            compile_scenario(norms, kinds)
    except InputError as problem:
        return list(problem.diagnostics)
    return []


class _Compiler:
    def __init__(self, norms: NormSet, kinds: StageKinds, scenario: ast.Scenario) -> None:
        self.kinds = kinds
        self.norms = norms
        self.scenario = scenario
        self.reader = ValueReader(Path.cwd())
        self.problems: list[Diagnostic] = []
        self.stages: dict[str, Stage] = {}
        self.unreadable: set[str] = set()
        self.sweeps: dict[str, list[tuple[ast.Dotted, ast.Expr]]] = {}
        self.metric_norms: dict[str, dict[str, None]] = {}
        own = [(entry.key, entry.value) for entry in scenario.entries if isinstance(entry, ast.Setting)]
        self.own: ast.Expr = ast.MapOf(scenario.span, without_repeats(own, self.problems))

    @contextmanager
    def gathering(self) -> Iterator[None]:
        """Add an `InputError` of the block to `problems`, and carry on after the block."""
        try:
            yield
        except InputError as problem:
            self.problems += problem.diagnostics

    def compile(self, overrides: Sequence[str], supplied: Collection[str] | None) -> Scenario:
        self.read_entries(overrides)
        keys = self.own_keys()
        cells = self.cells(keys.repeat)
        scope = ConfigContext(self.norms, run_seed(keys.seed, 1), supplied=supplied)
        for stage, cell in itertools.product(self.stages.values(), cells):
            self.check_stage(stage, cell, scope)
        expects = [entry for entry in self.scenario.entries if isinstance(entry, ast.Expect)]
        for expect in expects:
            self.check_expect(expect)
        if not self.stages and not self.problems:
            advice = f"the kinds of stage are {listed(self.kinds)}"
            self.problems.append(Diagnostic("the scenario has no stage", self.scenario.span, advice))
        if self.problems:
            raise InputError(*sorted(dict.fromkeys(self.problems), key=_order))
        title = self.scenario.title.text if self.scenario.title else Path(self.scenario.span.source.name).stem
        return Scenario(
            title=title,
            keys=keys,
            norms=self.norms,
            stages=list(self.stages.values()),
            cells=cells,
            expects=expects,
            overrides=tuple(overrides),
            inputs=sorted(scope.inputs),
            folder=self.reader.folder,
            kinds=self.kinds,
            supplied=None if supplied is None else tuple(supplied),
        )

    def read_entries(self, overrides: Sequence[str]) -> None:
        """The stages, then the sweeps, which name stages, and then the overrides, which may change both."""
        entries = self.scenario.entries
        for block in (entry for entry in entries if isinstance(entry, ast.Block)):
            with self.gathering():
                self.add_stage(block)
        for sweep in (entry for entry in entries if isinstance(entry, ast.Sweep)):
            with self.gathering():
                self.add_sweep(sweep)
        for override in overrides:
            with self.gathering():
                self.apply(override)

    def own_keys(self) -> ScenarioKeys:
        """If they are wrong, the defaults stand in, so that the rest can still be checked."""
        keys = None
        with self.gathering():
            keys = validate(ScenarioKeys, self.own, ValueReader(Path(), {}), ConfigContext(self.norms))
        return keys or ScenarioKeys()

    def stages_before(self, stage: Stage) -> list[str]:
        names = list(self.stages)
        return names[: names.index(stage.name)]

    def check_expect(self, expect: ast.Expect) -> None:
        for side in (expect.left, expect.right):
            with self.gathering():
                check_form(side)
                for metric in references(side):
                    self.check_result(metric, self.stages, metrics_only=True)

    def add_stage(self, block: ast.Block) -> None:
        kind, name = block.kind.text, block.name or block.kind
        if kind not in self.kinds:
            advice = suggest(kind, self.kinds, f"the kinds are {listed(self.kinds)}")
            self.unreadable.update([name.text, *self.kinds])
            raise error(f"there is no kind of stage `{kind}`", block.kind.span, advice)
        if not name.text.isidentifier():
            raise error("a stage's name must be one word", name.span, "it names files and metrics")
        # Its tables' files must differ where file names ignore letter case.
        if name.text.casefold() in map(str.casefold, self.stages):
            advice = f"give each its own name: `{kind} second {{ ... }}`"
            raise error(f"there is already a stage `{name.text}`", name.span, advice)
        settings = as_map(block, self.kinds[kind].config_class(), self.problems)
        self.stages[name.text] = Stage(name.text, self.kinds[kind], settings)

    def stage(self, name: ast.Name) -> Stage:
        if name.text in self.stages:
            return self.stages[name.text]
        if name.text in self.unreadable:
            raise InputError
        named = [stage.name for stage in self.stages.values() if stage.kind.name == name.text]
        advice = suggest(name.text, self.stages, f"the stages are {listed(self.stages)}")
        advice = f"a named stage goes by its name: {listed(named)}" if named else advice
        raise error(f"there is no stage `{name.text}`", name.span, advice)

    def unqualified(self, key: ast.Name) -> InputError:
        fits = [
            stage.name for stage in self.stages.values() if key.text in keys_of(stage.kind.config_class())
        ]
        advice = f"did you mean `{fits[0]}.{key.text}`?" if fits else "write STAGE.KEY"
        return error(f"`{key.text}` names no key of a stage", key.span, advice)

    def add_sweep(self, sweep: ast.Sweep) -> None:
        if len(sweep.key.parts) < 2:
            raise self.unqualified(sweep.key.parts[0])
        self.stage(sweep.key.parts[0])
        if not isinstance(sweep.values, ast.ListOf) or not sweep.values.items:
            raise error("a sweep takes a list of values, such as `[1, 2, 5]`", sweep.values.span)
        if dotted_name(sweep.key) in self.sweeps:
            raise error(f"`{dotted_name(sweep.key)}` is swept twice", sweep.key.span)
        self.sweeps[dotted_name(sweep.key)] = [(sweep.key, value) for value in sweep.values.items]

    def apply(self, override: str) -> None:
        path, source = split_override(override)
        if len(path) == 1:
            if path[0].text not in keys_of(ScenarioKeys):
                raise self.unqualified(path[0])
            value = override_value(source, types_at(ScenarioKeys, [path[0].text]), ())
            self.own = edited(self.own, path, value)
            return
        stage = self.stage(path[0])
        allowed = types_at(stage.kind.config_class(), [part.text for part in path[1:]])
        value = override_value(source, allowed, self.stages_before(stage))
        self.stages[stage.name] = replace(stage, settings=edited(stage.settings, path[1:], value))
        # A value that is set is no longer swept, and one inside a swept value is set in every cell.
        name = ".".join(part.text for part in path)
        for swept, choices in list(self.sweeps.items()):
            if f"{swept}.".startswith(f"{name}."):
                del self.sweeps[swept]
            elif name.startswith(f"{swept}."):
                self.sweeps[swept] = [
                    (key, edited(old, path[len(key.parts) :], value)) for key, old in choices
                ]

    def cells(self, repeat: int) -> list[SweepCell]:
        runs = repeat * math.prod(map(len, self.sweeps.values()))
        if runs > MAX_RUNS:
            message = f"the scenario has {runs:,} runs, and the limit is {MAX_RUNS:,}"
            raise InputError(
                *self.problems, Diagnostic(message, self.scenario.span, "lower `repeat`, or sweep less")
            )
        return [
            SweepCell(choices, len(self.stages) == 1) for choices in itertools.product(*self.sweeps.values())
        ]

    def check_stage(self, stage: Stage, cell: SweepCell, scope: ConfigContext) -> None:
        config = None
        earlier = self.stages_before(stage)
        with self.gathering():
            settings = cell.settings(stage)
            for reference in references(settings):
                with self.gathering():
                    self.check_result(reference, earlier, metrics_only=False)
            config = validate(stage.kind.config_class(), settings, self.reader, scope)
        norms = config.metric_norms(self.norms) if config else self.norms.known.values()
        self.metric_norms.setdefault(stage.name, {}).update(dict.fromkeys(norm.name for norm in norms))

    def check_result(self, reference: ast.Dotted, visible: Iterable[str], *, metrics_only: bool) -> None:
        if not metrics_only and reference.parts[0].text not in (*self.stages, *self.unreadable):
            advice = suggest(reference.parts[0].text, visible, "if this is a file's name, put it in quotes")
            raise error(f"there is no stage `{reference.parts[0].text}`", reference.parts[0].span, advice)
        stage = self.stage(reference.parts[0])
        if stage.name not in visible:
            raise error("a stage can use only the results of the stages before it", reference.span)
        model = stage.kind.config_class()
        patterns = [*model.METRICS, *(() if metrics_only else model.VALUES)]
        norms = self.metric_norms[stage.name]
        names = [
            re.sub(r"\bNORM\b", norm.replace("\\", r"\\"), pattern)
            for pattern in patterns
            for norm in (norms if "NORM" in pattern.split(".") else [""])
        ]
        name = dotted_name(reference).partition(".")[2]
        if not any(re.fullmatch(re.escape(known).replace(r"\*", ".+"), name) for known in names):
            noun = "metric" if metrics_only else "result"
            choices = f"it has {listed(patterns, most=40)}"
            if any("NORM" in pattern for pattern in patterns):
                choices += f", where NORM is one of {listed(norms)}"
            left_out = reference.parts[-1].text in self.norms.known and reference.parts[-1].text not in norms
            advice = choices if left_out else suggest(name, names, choices)
            raise error(f"the stage `{stage.name}` has no {noun} `{name}`", reference.span, advice)


def _order(problem: Diagnostic) -> tuple[str, int]:
    return (problem.place.source.name, problem.place.start) if isinstance(problem.place, Span) else ("", 0)
