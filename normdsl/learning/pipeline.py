"""From a log to its findings."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import filterfalse

import polars as pl

from normdsl.audit.in_memory import check
from normdsl.diagnostics import Advice, Diagnostic, Mention, counted, error, listed
from normdsl.evaluate.batch import bits
from normdsl.evaluate.batch.evaluator import Evaluator
from normdsl.language import core
from normdsl.language.model import Norm, NormSet
from normdsl.learning import against as protocol
from normdsl.learning import figures
from normdsl.learning.atoms import is_shared
from normdsl.learning.canonical import canonical
from normdsl.learning.dates import date_only_actions
from normdsl.learning.draft import Draft
from normdsl.learning.options import MOST_PERIODS
from normdsl.learning.reading import read
from normdsl.learning.result import LearnResult
from normdsl.learning.settings import FEWEST_OCCASIONS, LearnOptions
from normdsl.learning.steps import Steps
from normdsl.learning.study import Found, from_space, from_vocabulary
from normdsl.logs.doubts import Cause
from normdsl.logs.histories import Histories
from normdsl.logs.log import Log

MOST_ACTIONS = 60
FEWEST_STEPS = 200
# Under this, only a norm that applies at a large share of the steps can be told from chance.
FEW_STEPS = 2_000
_NO_CANDIDATES: dict[str, Callable[[Norm], object]] = {
    "`per` or `every`": lambda norm: norm.per or norm.every,
    "data arguments or `matched`": lambda norm: norm.kinds & {*core.OVER_DATA, core.Matched},
}


def learn(
    log: Log,
    settings: LearnOptions,
    *,
    space: NormSet | None = None,
    against: NormSet | None = None,
    guide: NormSet | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> LearnResult:
    """The `log` block of the `guide`, which is `against` by default, says how to read the log."""
    for norms in (space, against):
        if norms is not None and not norms.norms:
            raise error(
                "this file defines no norms", norms.sources[-1].name, "list imported ones in a `space`"
            )
    space, skipped = _plain(space)
    reading = read(log, space, against if guide is None else guide, settings.ignore)
    histories, notes = reading.histories, [*reading.notes, *skipped]
    vocabulary = reading.scope.vocabulary
    steps = Steps.of(histories, vocabulary)
    cuts = _cuts(log, histories, settings)
    actions, too_small = _actions(steps, log.name, notes, learnt=space is None)
    keep_ties = log.settings(reading.scope).settles(Cause.TIES)
    searched = Steps.of(canonical(histories, vocabulary, actions, keep_ties), vocabulary)
    dated = date_only_actions(searched)
    if too_small:
        found = Found()
    elif space is None:
        found = from_vocabulary(searched, actions, reading.states, dated, cuts, settings, progress)
    else:
        found = from_space(searched, space.norms, reading.states, dated, cuts, settings, progress)
    if (names := sorted(action.name for action in actions if action in dated)) and not too_small:
        whose = "the log" if len(names) == len(actions) else listed(names)
        message = f"the times of {whose} are dates alone, so nothing finer than a day was learnt there"
        notes.append(Diagnostic(message, severity="note"))
    if found.unordered:
        message = f"some of {listed(found.unordered)} often share a time, so no order was learnt there"
        advice = Advice(Mention("step", "time"), " makes such rows one step")
        if not keep_ties:
            advice = Advice(advice, ", and ", Mention("ties", "file"), " trusts their order")
        notes.append(Diagnostic(message, help=advice, severity="note"))

    held_out = searched.held_out(settings.held_out, settings.seed)
    periods = figures.periods_of(histories, cuts)
    draft = Draft(found.findings, found.habits, steps, searched, reading, settings)
    written = pl.DataFrame(schema=protocol.COLUMNS)
    if against is not None:
        written = _compare(replace(against, log_blocks=reading.scope.log_blocks), log, draft, settings, notes)
    tables = draft.tables(steps.of_agents(held_out), periods, written)
    text, norms = draft.finish(tables, log.name)
    return LearnResult(
        text=text,
        norms=norms,
        summary=tables.summary,
        habits=tables.habits,
        periods=tables.periods,
        written=written,
        agents=len(histories.agents),
        steps=len(histories),
        held_out_agents=len(held_out),
        candidates=found.counted,
        too_small=too_small,
        notes=tuple(dict.fromkeys([*notes, *draft.notes])),
    )


def _plain(space: NormSet | None) -> tuple[NormSet | None, list[Diagnostic]]:
    """The candidates that are judged at the log's own steps, by its bare actions."""
    if space is None:
        return None, []
    notes = []
    for what, has_it in _NO_CANDIDATES.items():
        if others := list(filter(has_it, space)):
            if len(others) == len(space):
                raise error(f"norms with {what} cannot be candidates, and no other is given", others[0].span)
            names = listed(norm.name for norm in others)
            notes.append(Diagnostic(f"norms with {what} are not candidates: {names}", severity="warning"))
            space = space.with_norms(filterfalse(has_it, space))
    return space, notes


def _cuts(log: Log, histories: Histories, settings: LearnOptions) -> list[int]:
    """The times at which the log is cut into periods."""
    split = settings.split
    if split and settings.periods > 1:
        raise error("give `periods` or `split`, not both")
    if not split and settings.periods == 1:
        return []
    if not histories.timed:
        raise error(
            "periods need times, and the log has none",
            log.name,
            Advice("name their column with ", Mention("time")),
        )
    if len(split) >= MOST_PERIODS:
        raise error(f"a log can be split into at most {MOST_PERIODS} periods")
    first, last = figures.time_range(histories)
    for time in split:
        if not first < log.instant(time) <= last:
            raise error(f"cannot split the log at {time}: all its steps lie on one side", log.name)
    cuts = map(log.instant, split) if split else figures.even_cuts(histories, settings.periods)
    return sorted({cut for cut in cuts if cut > first})


def _actions(
    steps: Steps, name: str, notes: list[Diagnostic], learnt: bool
) -> tuple[list[core.Action], bool]:
    """The actions that are common enough to learn about, and whether the log is too small."""
    size = len(steps.histories)
    sizes = {action: bits.count(steps.true(core.Action(action))) for action in steps.histories.actions}
    if not sizes and learnt:
        raise error("found no actions in the log", name, Advice("name their column with ", Mention("action")))
    common = sorted(
        (one for one in sizes if sizes[one] >= FEWEST_OCCASIONS), key=lambda one: (-sizes[one], one)
    )
    too_small = size < FEWEST_STEPS or (learnt and not common)
    if too_small:
        has = (
            f"it has {counted(size, 'step')}"
            if size < FEWEST_STEPS
            else f"no action occurs {FEWEST_OCCASIONS} times"
        )
        advice = f"it takes {FEWEST_STEPS} steps, and {FEWEST_OCCASIONS} occasions of a norm; thousands serve better"
        notes.append(
            Diagnostic(f"the log is too small to learn from: {has}", name, advice, "warning", "too-small")
        )
    elif size < FEW_STEPS:
        message = f"the log is small: in {size:,} steps, only norms that apply often can be told from chance"
        notes.append(Diagnostic(message, name, severity="warning"))
    if learnt and not too_small and (rest := [one for one in sizes if one not in common[:MOST_ACTIONS]]):
        why = (
            f"not among the {MOST_ACTIONS} commonest"
            if len(common) > MOST_ACTIONS
            else "too rare to learn about"
        )
        notes.append(
            Diagnostic(f"left out actions that are {why}: {_listed_safely(rest, steps)}", severity="note")
        )
    return [core.Action(one) for one in common[:MOST_ACTIONS]], too_small


def _listed_safely(actions: Sequence[str], steps: Steps) -> str:
    """Notes go into reports, and an action that only one agent has may be free text about that agent."""
    shared = [name for name in actions if is_shared(steps.true(core.Action(name)), steps.histories)]
    parts = [listed(shared)] if shared else []
    if own := len(actions) - len(shared):
        parts.append(f"{counted(own, 'action')} that only one agent has")
    return " and ".join(parts)


def _compare(
    written: NormSet, log: Log, draft: Draft, settings: LearnOptions, notes: list[Diagnostic]
) -> pl.DataFrame:
    checked = check(written, log)
    notes += checked.notes
    comparable: list[Norm] = [protocol.without_data(norm) for norm in written if not (norm.per or norm.every)]
    theirs = Evaluator(log.histories(written.with_norms(comparable)))
    practice = protocol.counterparts(comparable, theirs, [*draft.norms, *draft.habits], draft.steps.evaluator)
    return protocol.statuses(checked, practice, settings)
