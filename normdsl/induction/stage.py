"""The `induction` stage: one game, as metrics, tidy tables and a log."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from normdsl.diagnostics import Diagnostic, listed
from normdsl.induction import scores
from normdsl.induction.config import NO_ROLE, InductionConfig
from normdsl.induction.game import Game
from normdsl.induction.planning import subsets
from normdsl.induction.simulation import PlayedGame, simulate
from normdsl.induction.tables import VERDICT_BY_CODE
from normdsl.runner.stage_kind import StageContext, StageResult


def run(config: InductionConfig, context: StageContext) -> StageResult:
    outcome = simulate(config, context.norms.vocabulary, context.seed)
    return StageResult(
        metrics=scores.metrics(outcome),
        tables={"beliefs": _beliefs(outcome), "compliance": _compliance(outcome), "norms": _norms(outcome)},
        notes=list(_notes(config)),
        files={} if config.history == "none" else {f"history.{config.history}": history(outcome)},
        settings={
            "prior": config.first_belief,
            "services": sorted(config.services_in(context.norms.vocabulary)),
            "record_every": config.record_gap,
        },
    )


def history(outcome: PlayedGame) -> pl.DataFrame:
    """The game as a long-form log: a row for each action taken, and one with no action for an empty move."""
    game = outcome.game
    taken = subsets(len(game.actions)).astype(np.bool_)
    rows = np.column_stack([taken, ~taken.any(axis=1)])[outcome.moves.T]
    agents, steps, actions = np.unravel_index(np.flatnonzero(rows), rows.shape)
    people = _people(game)[agents]
    return people.select(
        "agent", "role", t=steps + 1, action=_texts([*game.actions, None])[actions], expert="expert"
    ).with_columns(
        pl.Series(state.column, state.values)[outcome.states[state.name][steps, agents]]
        for state in game.states
    )


def _texts(names: Sequence[str | None]) -> pl.Series:
    return pl.Series([None if name == NO_ROLE else name for name in names], dtype=pl.String)


def _people(game: Game) -> pl.DataFrame:
    """Agents are named by role and number, such as `Chief 2` and `expert Chief 1`."""
    roles = [game.roles[role] for role in game.role_of]
    experts = [agent >= game.learners for agent in range(len(roles))]
    counts: Counter[str] = Counter()
    names = []
    for role, expert in zip(roles, experts, strict=True):
        kind = ("expert " if expert else "") + (role or "agent")
        counts[kind] += 1
        names.append(f"{kind} {counts[kind]}")
    return pl.DataFrame({"agent": names, "role": _texts(roles), "expert": experts})


def _tidy(axes: Sequence[pl.DataFrame], values: Mapping[str, ArrayLike]) -> pl.DataFrame:
    """A row for each entry of some arrays, whose axes are labelled by the rows of `axes`."""
    frame = axes[0]
    for axis in axes[1:]:
        frame = frame.join(axis, how="cross", maintain_order="left_right")
    return frame.with_columns(
        pl.Series(name, np.ravel(array), nan_to_null=True) for name, array in values.items()
    )


def _beliefs(outcome: PlayedGame) -> pl.DataFrame:
    game = outcome.game
    axes = (
        pl.DataFrame({"step": outcome.recorded}),
        _people(game).head(game.learners).drop("expert"),
        pl.DataFrame({"norm": [norm.name for norm in game.config.candidates]}),
    )
    return _tidy(axes, {"belief": outcome.beliefs})


def _compliance(outcome: PlayedGame) -> pl.DataFrame:
    game, counts = outcome.game, outcome.verdicts[1:]
    axes = (
        pl.DataFrame({"step": outcome.recorded[1:]}),
        pl.DataFrame({"expert": [False, True]}),
        pl.DataFrame({"role": _texts(game.roles)}),
        pl.DataFrame({"norm": [norm.name for norm in game.config.norms]}),
    )
    verdicts = {verdict.value: counts[..., place] for place, verdict in enumerate(VERDICT_BY_CODE) if verdict}
    frame = _tidy(axes, {**verdicts, "rate": scores.rates(counts)})
    return frame.filter(counts.any(axis=-1).ravel()).select("step", "role", pl.exclude("step", "role"))


def _norms(outcome: PlayedGame) -> pl.DataFrame:
    game, config = outcome.game, outcome.game.config
    seen, beliefs = scores.occasions(outcome).tolist(), scores.concerned_belief(outcome)[-1].tolist()
    conclusions = [scores.conclusion(b, config.first_belief, n) for b, n in zip(beliefs, seen, strict=False)]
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


def _notes(config: InductionConfig) -> Iterator[Diagnostic]:
    if missing := config.norms[len(config.candidates) :]:
        yield Diagnostic(
            f"enforced, but not among the candidates: {listed(norm.name for norm in missing)}",
            help="learners cannot find these, and may believe in candidates that resemble them",
            severity="warning",
        )
    watched = config.watches and (config.learner == "published" or any(config.experts.values()))
    if not watched and not config.practises:
        message = (
            "in runs where learners use neither their rewards nor anyone's moves, beliefs stay at the prior"
        )
        advice = "the joint learner watches only `experts`" if config.watches else None
        yield Diagnostic(message, None, advice, "warning")
