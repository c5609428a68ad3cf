"""The public calls that belong to a feature. Each imports its feature when it is called, and no other."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from importlib.util import find_spec
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from normdsl.audit.options import CheckKeywords
from normdsl.diagnostics import Diagnostic, InputError, error
from normdsl.language.loader import load, parse
from normdsl.language.model import NormSet
from normdsl.learning.options import LearnKeywords
from normdsl.options import documented

if TYPE_CHECKING:
    from datetime import datetime, timedelta

    from normdsl.audit.examples import ExamplesResult
    from normdsl.audit.explain import Explanation
    from normdsl.audit.result import CheckResult
    from normdsl.environments.translation import Actions, Roles, States
    from normdsl.environments.world import WorldEnv
    from normdsl.environments.wrapper import NormsWrapper
    from normdsl.learning.result import LearnResult
    from normdsl.linter.finding import LintResult
    from normdsl.logs.log import Log
    from normdsl.logs.sources import LogSource
    from normdsl.runner.result import RunResult

Norms = NormSet | str | PathLike[str]
"""Norms that are loaded already, the path of a file, or a bundled name such as `std.vertigo`."""


@documented(CheckKeywords)
def check(
    norms: Norms,
    log: Log | LogSource,
    *,
    jobs: int | None = None,
    cluster: str | None = None,
    **options: Unpack[CheckKeywords],
) -> CheckResult:
    """Judge every step of a log by every norm.

    The norms and the log may also be whatever `load` and `read_log` take. A folder that is split by agent is
    checked on `jobs` cores, or on the Dask `cluster` at an address. The result has a `summary` with a row for each
    norm, and every one of the `verdicts`. Its method `by` takes the columns that the option `by` names.
    """
    from normdsl.audit.check import check
    from normdsl.logs.log import Log, read_log

    norms = _loaded(norms)
    return check(norms, log if isinstance(log, Log) else read_log(log, norms=norms), jobs, cluster, **options)


def explain(
    norms: Norms, log: Log | LogSource, norm: str, agent: str | None = None, **options: Unpack[CheckKeywords]
) -> Explanation:
    """One agent's steps, and the reason for each of a norm's verdicts. The keywords are those of `check`."""
    norms = _loaded(norms)
    return check(norms.with_norms([norms[norm]]), log, **options).explain(norm, agent)


def test(*norms: Norms) -> ExamplesResult:
    """Run the `example` blocks of files, bundled names or loaded norms. Each is read on its own."""
    from normdsl.audit.examples import run_examples

    scopes: list[NormSet] = []
    problems: list[Diagnostic] = []
    for one in norms:
        try:
            scopes.append(_loaded(one))
        except InputError as problem:
            problems += problem.diagnostics
    if problems:
        raise InputError(*dict.fromkeys(problems))
    return run_examples(scopes)


# Keeps pytest from collecting this in a module that imports it.
test.__test__ = False  # type: ignore[attr-defined]


def lint(*norms: Norms, timeout: float | None = None, allow: Collection[str] = ()) -> LintResult:
    """Find which norms clash, add nothing or can never matter. Each argument is studied on its own.

    The solver works on open questions for up to `timeout` seconds in all. Without one, it has up to 300 seconds for
    a first pass, and 15 more for what that leaves open. `allow` silences codes.
    """
    from normdsl.linter.lint import lint
    from normdsl.stages import KINDS

    return lint(map(_loaded, norms), KINDS, timeout, allow)


def lint_diff(
    old: Norms, new: Norms, *, timeout: float | None = None, allow: Collection[str] = ()
) -> LintResult:
    """What the new norms forbid that the old ones allowed, and the reverse, with an example of each."""
    from normdsl.linter.lint import lint_diff

    return lint_diff(_loaded(old), _loaded(new), timeout, allow)


@documented(LearnKeywords)
def learn(
    log: Log | LogSource,
    *,
    space: Norms | None = None,
    against: Norms | None = None,
    progress: bool = False,
    **options: Unpack[LearnKeywords],
) -> LearnResult:
    """Find the norms that a log follows. The log is what `read_log` gives, or a path or a frame.

    `space` holds the candidates, which by default are made from the log's vocabulary. `against` holds written
    norms to set beside what is found. The result's `text` is a `.norm` file, its `norms` are ready for `check`,
    and its `summary` has a row of figures for each.
    """
    from normdsl.learning import pipeline
    from normdsl.learning.settings import LearnOptions
    from normdsl.logs.log import Log
    from normdsl.report.progress import progress_bar

    settings = LearnOptions.of(options)
    with progress_bar(progress, "learning") as advance:
        return pipeline.learn(
            log if isinstance(log, Log) else Log(log, {}),
            settings,
            space=None if space is None else _loaded(space),
            against=None if against is None else _loaded(against),
            progress=advance,
        )


def run(
    scenario: str | Path,
    out: str | Path | None = None,
    *,
    set: Mapping[str, Any] | Sequence[str] = (),
    using: Mapping[str, Callable[[], object]] | None = None,
    save: bool | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    force: bool = False,
    progress: bool = False,
) -> RunResult:
    """Run a scenario: a file, a bundled name, or its own text. A failed run or `expect` shows in `status`.

    Results go to the folder `out`, and the runs that it already holds are not done again. Without `out`, those of
    a file or a bundled name go to `results/NAME`, and those of a text stay in memory. `save=False` keeps any
    results in memory, and `save=True` always writes a folder.

    `using` gives names to your own classes, or to any callables of no arguments, for the scenario's keys to
    mention: `using={"mine": functools.partial(MyLearner, rate=0.1)}` with `learner = mine`.

    The other keywords are the flags of `normdsl run`. `set` is `{"induction.steps": 500}`, where a string is read
    as on the command line, or a list of `KEY=VALUE`.
    """
    from normdsl.runner.bundled import find_scenario, is_text
    from normdsl.runner.compiler import compile_scenario
    from normdsl.runner.supplied import checked
    from normdsl.stages import KINDS

    if out is not None and save is not None and not save:
        raise error("`out` names a folder for the results, but `save=False` says to write none")
    factories = checked({} if using is None else using)
    if isinstance(set, Mapping):
        set = [f"{key}={_written(value)}" for key, value in set.items()]
    overrides = [*([set] if isinstance(set, str) else set), *([] if seed is None else [f"seed={seed}"])]
    path = None if is_text(scenario) else find_scenario(scenario)
    norms = load(path) if path else parse(str(scenario), scenario=True)
    compiled = compile_scenario(norms, KINDS, overrides, factories)

    # A mistake in the scenario is reported without waiting for these.
    from normdsl.report.progress import progress_bar
    from normdsl.runner.study import run_in_folder, run_in_memory
    from normdsl.runner.sweep import Sweep

    if save is None:
        save = out is not None or path is not None
    with progress_bar(progress) as advance:
        sweep = Sweep(compiled, factories, jobs, cluster, advance)
        if not save:
            return run_in_memory(sweep, _draw_report)
        folder = None if out is None else Path(out).expanduser()
        return run_in_folder(sweep, _draw_report, folder, path.stem if path else "scenario", force=force)


def _draw_report(result: RunResult) -> dict[str, bytes]:
    from normdsl.runner.report.page import scenario_report

    return scenario_report(result)


def _written(value: Any) -> str:
    if isinstance(value, str | Path):
        return str(value)
    return json.dumps(value, ensure_ascii=False, default=lambda item: getattr(item, "tolist", item.__str__)())


def environment(
    norms: Norms,
    agents: int | Mapping[str, int],
    *,
    steps: int = 1000,
    enforced: Collection[str] | str | None = None,
    states: Mapping[str, object] | None = None,
    stakes: Mapping[str, float] | float | None = None,
    repair_share: float = 0.5,
    tick: timedelta | str | None = None,
    start: datetime | None = None,
    mask: bool = True,
    verdicts: bool = True,
    duties: bool = True,
    render_mode: str | None = "ansi",
) -> WorldEnv:
    """A world and its norms as a PettingZoo `ParallelEnv`. This needs the `rl` extra.

    A reward is the world's pay less the fines, which fall at the step at which a breach becomes certain. Each agent's
    info has the step's `pay`, `fine` and `verdicts`, its open `duties`, and its `action_mask`.

    Args:
        norms: The norms with their world, what `load` takes, or the name of a bundled scenario.
        agents: How many agents there are: a dict by role, or a number if there is at most one role.
        steps: The length of an episode, after which all agents are truncated.
        enforced: The names of the norms and spaces that are fined and masked. By default, all the file's norms. The
            file's others are still judged.
        states: What each agent meets, drawn afresh at each step: a bool's chance, or a list of equally likely values.
        stakes: What a violation costs, by the norm's name or as one number for all. By default it is the norm's
            `reward` plus its `penalty`, or 2 if it has neither.
        repair_share: The share of the stake that a breach costs even if it is repaired.
        tick: How long a step takes, as a timedelta or a text such as "15min", for norms in durations.
        start: With `tick`, the time of an episode's first step. By default, midnight on Monday 1 January 2024.
        mask: Whether to work out the `action_mask`, which removes the moves that the world has closed, and those that
            make a breach certain at this step whatever the others do. If that would leave none, those with the least
            fine stay. With it, an observation is a dict of `observation` and `action_mask`, and without it an array.
        verdicts: Whether the infos have `verdicts`.
        duties: Whether the infos have `duties`. They are worked out only if they are read, copied or pickled.
        render_mode: "ansi" or None for `render` to give a text, or "human" to print it at each step.
    """
    _require_pettingzoo("environment")
    from normdsl.environments.game import Game, Keywords
    from normdsl.environments.world import WorldEnv
    from normdsl.runner.bundled import bundled_scenarios

    if isinstance(norms, str) and norms in (bundled := bundled_scenarios()) and not Path(norms).is_file():
        norms = bundled[norms]
    keywords = Keywords(agents, steps, enforced, states, stakes, repair_share, tick, start)
    return WorldEnv(Game(_loaded(norms), keywords), mask, verdicts, duties, render_mode)


def with_norms(
    env: Any,
    norms: Norms,
    *,
    actions: Actions,
    states: States | None = None,
    role: Roles | None = None,
    stakes: Mapping[str, float] | float | None = None,
    repair_share: float = 0.5,
    tick: timedelta | str | None = None,
    start: datetime | None = None,
    mask: bool = True,
) -> NormsWrapper:
    """Put norms on a PettingZoo `ParallelEnv`. This needs the `rl` extra.

    A fine is taken from an agent's reward at the step at which its breach becomes certain. Each agent's info gains
    the step's `verdicts` and `fine`, its open `duties`, and an `action_mask` if its action space is Discrete.

    Args:
        env: The environment, whose observations and spaces are left as they are.
        norms: The norms, or what `load` takes.
        actions: What an action is called in the norms: a name, several or None. It is a list or a dict by action, or
            a function of the agent, its action and the observation on which it acts.
        states: A function of the agent and that observation, which gives a dict of the states' values.
        role: Each agent's role: a function of the agent, a dict, or one name for all. By default, the only role.
        stakes: What a violation costs, by the norm's name or as one number for all. By default it is the norm's
            `reward` plus its `penalty`, or 2 if it has neither.
        repair_share: The share of the stake that a breach costs even if it is repaired.
        tick: How long a step takes, as a timedelta or a text such as "15min", for norms in durations.
        start: With `tick`, the time of an episode's first step. By default, midnight on Monday 1 January 2024.
        mask: Whether to work out the `action_mask`, which removes the actions that make a breach certain at this
            step whatever the others do. If that would leave none, those with the least fine stay.
    """
    _require_pettingzoo("with_norms")
    from normdsl.environments.fines import Fines
    from normdsl.environments.judge import Timeline
    from normdsl.environments.referee import Rules
    from normdsl.environments.translation import Translation
    from normdsl.environments.wrapper import NormsWrapper

    norms = _loaded(norms)
    rules = Rules(norms, Fines(norms, stakes, repair_share), Timeline.of(norms, tick, start))
    return NormsWrapper(env, rules, Translation(norms, actions, states, role), mask)


def _require_pettingzoo(call: str) -> None:
    if find_spec("pettingzoo") is None:
        raise error(f"`{call}` needs PettingZoo", help="install it with `pip install 'normdsl[rl]'`")


def _loaded(norms: Norms) -> NormSet:
    return norms if isinstance(norms, NormSet) else load(fspath(norms))
