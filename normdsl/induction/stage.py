"""The `induction` stage: one game, as metrics, tidy tables and a log."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from normdsl.diagnostics import Diagnostic, counted, listed
from normdsl.game.interpreter import Floats
from normdsl.game.planner.outcomes import SAMPLED_OUTCOMES
from normdsl.game.planner.planner import places
from normdsl.game.planner.tables import Shortcut
from normdsl.game.population import VERDICTS
from normdsl.induction import scores
from normdsl.induction.config import LEARNERS, InductionConfig
from normdsl.induction.game import Game
from normdsl.induction.history import history, people, teams
from normdsl.induction.simulation import PlayedGame, simulate
from normdsl.language.core import Type
from normdsl.runner.stage_kind import StageContext, StageResult


def run(config: InductionConfig, context: StageContext) -> StageResult:
    outcome = simulate(config, context.norms, context.seed, context.using)
    game = outcome.game
    tables = {"welfare": _welfare(outcome)}
    if game.learners:
        tables |= {"beliefs": _beliefs(outcome), "norms": _norms(outcome)}
    if config.norms:
        tables["compliance"] = _compliance(outcome)
    if game.model.states:
        tables["states"] = _states(outcome)
    return StageResult(
        metrics=scores.metrics(outcome),
        tables=tables,
        notes=[
            *outcome.notes,
            *(_learning_notes(outcome) if game.learners else ()),
            *_share_notes(game),
            *_planning_notes(outcome),
        ],
        files={} if config.history == "none" else {f"history.{config.history}": history(outcome)},
        settings={
            "prior": config.first_belief,
            "services": sorted(config.services_in(context.norms.vocabulary)),
            "record_every": config.record_gap,
        },
    )


def _tidy(axes: Sequence[pl.DataFrame], values: Mapping[str, ArrayLike]) -> pl.DataFrame:
    """A row for each entry of some arrays, whose axes are labelled by the rows of `axes`."""
    frame = axes[0]
    for axis in axes[1:]:
        frame = frame.join(axis, how="cross", maintain_order="left_right")
    return frame.with_columns(
        pl.Series(name, np.ravel(array), nan_to_null=True) for name, array in values.items()
    )


def _steps(outcome: PlayedGame) -> pl.DataFrame:
    return pl.DataFrame({"step": outcome.recorded[1:]})


def _by_record(outcome: PlayedGame, by_step: Floats) -> Floats:
    """The means, along the first axis, over the steps since the previous recorded one."""
    means: Floats = (np.add.reduceat(by_step, outcome.recorded[:-1]).T / np.diff(outcome.recorded)).T
    return means


def _beliefs(outcome: PlayedGame) -> pl.DataFrame:
    game = outcome.game
    steps, learners = (
        outcome.recorded.repeat(game.learners),
        np.tile(np.arange(game.learners), len(outcome.recorded)),
    )
    axes = (
        people(outcome, np.maximum(steps - 1, 0), learners).select(pl.Series("step", steps), "agent", "role"),
        pl.DataFrame({"norm": [norm.name for norm in game.config.candidates]}),
    )
    return _tidy(axes, {"belief": outcome.beliefs.by_learner})


def _compliance(outcome: PlayedGame) -> pl.DataFrame:
    game, counts = outcome.game, outcome.verdicts
    axes = (_steps(outcome), teams(game), pl.DataFrame({"norm": [norm.name for norm in game.config.norms]}))
    verdicts = {verdict.value: counts[..., place] for place, verdict in enumerate(VERDICTS)}
    return _tidy(axes, {**verdicts, "rate": scores.rates(counts)})


def _welfare(outcome: PlayedGame) -> pl.DataFrame:
    sizes = np.array([team.size for team in outcome.game.teams])
    pay, fines = (_by_record(outcome, totals) / sizes for totals in outcome.team_totals)
    axes = (_steps(outcome), teams(outcome.game).with_columns(agents=sizes))
    return _tidy(axes, {"pay": pay, "fines": fines, "reward": pay - fines})


def _states(outcome: PlayedGame) -> pl.DataFrame:
    model = outcome.game.model
    series: list[tuple[str, str | None, Floats]] = []
    for state, values in outcome.record.states(model):
        by_agent = values.reshape(len(values), -1)
        if state.type is Type.TEXT:
            codes = np.flatnonzero(np.bincount(by_agent.astype(np.intp).ravel())).tolist()
            series += [(state.name, model.words[code], (by_agent == code).mean(axis=1)) for code in codes]
        else:
            series.append((state.name, None, by_agent.mean(axis=1)))
    names, texts, means = zip(*series, strict=True)
    labels = pl.DataFrame({"state": names, "value": pl.Series(texts, dtype=pl.String)})
    return _tidy((_steps(outcome), labels), {"mean": _by_record(outcome, np.column_stack(means))})


def _norms(outcome: PlayedGame) -> pl.DataFrame:
    game, config = outcome.game, outcome.game.config
    seen, beliefs = scores.occasions(outcome).tolist(), scores.concerned_belief(outcome)[-1].tolist()
    conclusions = [scores.conclusion(b, config.first_belief, n) for b, n in zip(beliefs, seen, strict=False)]
    if scores.is_unexplained(outcome):
        conclusions = ["may be a look-alike" if one == "believed" else one for one in conclusions]
    others = len(config.norms) - game.candidates
    return pl.DataFrame(
        {
            "norm": [norm.name for norm in config.norms],
            "enforced": game.enforced,
            "belief": beliefs + [None] * others,
            "occasions": seen,
            "conclusion": conclusions + ["not a candidate"] * others,
        }
    )


def _learning_notes(outcome: PlayedGame) -> Iterator[Diagnostic]:
    config, candidates = outcome.game.config, outcome.game.candidates
    if scores.is_unexplained(outcome):
        yield Diagnostic(
            "no set of the candidates explains the learners' fines",
            help="a candidate that they believe may only look like the real norm: widen `candidates`",
            severity="warning",
            code="unexplained",
        )
    ever_enforced = np.any([game.enforced for game in outcome.phases.values()], axis=0)
    if missing := [config.norms[norm].name for norm in np.flatnonzero(ever_enforced) if norm >= candidates]:
        yield Diagnostic(
            f"enforced, but not among the candidates: {listed(missing)}",
            help="learners cannot find these, and may believe in candidates that resemble them",
            severity="warning",
        )
    watched = config.watches and (outcome.game.watches_neighbours or any(config.experts.values()))
    if not watched and not config.practises and config.learner in LEARNERS:
        message = (
            "in runs where learners use neither their rewards nor anyone's moves, beliefs stay at the prior"
        )
        advice = "the joint learner watches only `experts`" if config.watches else None
        yield Diagnostic(message, None, advice, "warning")
    if config.learner == "joint" and config.watches and not config.practises and not config.sees_everyone:
        yield Diagnostic(
            "on a network, behaviour alone cannot make a learner sure of a norm",
            help="experts are only neighbours there, whose moves are a hint: let `evidence` include rewards",
            severity="note",
            code="neighbours-only",
        )


def _share_notes(game: Game) -> Iterator[Diagnostic]:
    for key, by_norm in (("believers", game.config.believers), ("committed", game.config.committed)):
        for name, shares in by_norm.items():
            for role, share in shares.items() if isinstance(shares, dict) else [(None, shares)]:
                roles = [role is None or one in game.below[role] for one in game.roles]
                members = int(game.learner_roles[roles].sum())
                if share > 0 and share * members < 0.5:
                    place = f"{key}.{name}" if role is None else f"{key}.{name}.{role}"
                    yield Diagnostic(
                        f"`{place}` is {share:g} of {counted(members, 'learner')}, which rounds to nobody",
                        help="raise the share, or the number of `agents`",
                        severity="warning",
                        code="empty-share",
                    )


_MORE_EFFORT = "raise `effort` or lower `depth`, or use fewer draws and shorter windows"
_SHORTCUTS = {
    Shortcut.OUTCOMES: (
        f"the outcomes of a step of {{}} could not all be listed, so plans used a sample of {SAMPLED_OUTCOMES}",
        "use fewer draws and values, and no `chance` that reads a `let` variable in a window",
    ),
    Shortcut.TRIALS: (
        "some plans for {} were too large to work out in full, so they were sampled (RTDP)",
        _MORE_EFFORT,
    ),
    Shortcut.LAST_CHANCE: (
        "some plans for {} had too many ways to meet the duties past `depth`, so those were "
        "charged as if each were left to its last chance",
        _MORE_EFFORT,
    ),
    Shortcut.SHALLOW: (
        "some plans for {} covered fewer steps than `depth`, so that they could charge the latest duties",
        "raise `effort`, or use shorter windows",
    ),
    Shortcut.SHORT_TAIL: (
        "some plans for {} could not look as far as the norms' windows, so the latest duties were not charged",
        _MORE_EFFORT,
    ),
}


def _planning_notes(outcome: PlayedGame) -> Iterator[Diagnostic]:
    for shortcut, (message, advice) in _SHORTCUTS.items():
        problems = [problem for problem, taken in outcome.shortcuts if taken is shortcut]
        if actions := sorted({place for problem in problems for place in places(problem.actions)}):
            names = listed(outcome.game.actions[place] for place in actions)
            yield Diagnostic(message.format(names), None, advice, "note", "approximate-plans")
