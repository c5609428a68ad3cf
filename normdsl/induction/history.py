"""A played game as a log, which `check` and `learn` read."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from normdsl.game.interpreter import Ints
from normdsl.game.planner.planner import subsets
from normdsl.game.setting import NO_ROLE
from normdsl.induction.game import Game
from normdsl.induction.simulation import PlayedGame
from normdsl.language.core import Type
from normdsl.language.model import Clock
from normdsl.logs.histories import STEP_COLUMN


def history(outcome: PlayedGame) -> pl.DataFrame:
    """A row for each action taken, and one with no action for an empty move. A step's rows all have its pay."""
    game, record = outcome.game, outcome.record
    taken, timetable = subsets(len(game.actions)).astype(np.bool_), game.model.setting.timetable
    rows = np.column_stack([taken, ~taken.any(axis=1)])[record.moves.T]
    agents, steps, actions = np.unravel_index(np.flatnonzero(rows), rows.shape)
    times = pl.Series(timetable.start + steps * timetable.tick)
    columns = []
    for state, values in record.states(game.model):
        cells = pl.Series(game.columns[state.name], values[steps] if state.shared else values[steps, agents])
        if state.type is Type.TEXT:
            cells = pl.Series(cells.name, game.model.words).gather(cells.cast(pl.UInt32))
        columns.append(cells.cast(pl.Boolean) if state.type is Type.BOOL else cells)
    if game.has_world:
        columns += [
            pl.Series("pay", record.pay[steps, agents]),
            pl.Series("fine", record.fines[steps, agents]),
        ]
    if timetable.clock is Clock.TIMESTAMPS:  # Each row would else be read as a step.
        columns.append(pl.Series(STEP_COLUMN, steps + 1))
    return people(outcome, steps, agents).select(
        "agent",
        "role",
        times.cast(pl.Int64 if timetable.clock is Clock.WHOLE else pl.Datetime("us")).alias("t"),
        _texts([*game.actions, None])[actions].alias("action"),
        pl.exclude("agent", "role"),
        *columns,
    )


def _texts(names: Sequence[str | None]) -> pl.Series:
    return pl.Series([None if name == NO_ROLE else name for name in names], dtype=pl.String)


def teams(game: Game) -> pl.DataFrame:
    """A row for each team: its `role`, whether it is `expert` and, in a game that has any, its `policy`."""
    frame = pl.DataFrame(
        {"role": _texts([team.role for team in game.teams]), "expert": [team.expert for team in game.teams]}
    )
    return (
        frame.with_columns(policy=_texts([team.policy for team in game.teams]))
        if game.config.policies
        else frame
    )


def people(outcome: PlayedGame, steps: Ints, agents: Ints) -> pl.DataFrame:
    """A row for each of some agents' places at some steps, from 0, with the name and team of who was there.

    A newcomer has the next number that its team has not used.
    """
    game = outcome.game
    sizes = [team.size for team in game.teams]
    team_of = np.repeat(np.arange(len(sizes)), sizes)
    turnover = outcome.learners.turnover if outcome.learners else []
    places = np.concatenate([np.arange(game.agents), *(who for _, who in turnover)])
    if turnover:
        arrivals = np.concatenate(
            [np.zeros(game.agents, np.int64), *(np.full(len(who), at) for at, who in turnover)]
        )
        keys = places * (game.config.steps + 1) + arrivals
        order = keys.argsort()
        agents = order[keys[order].searchsorted(agents * (game.config.steps + 1) + steps, side="right") - 1]
    everyone = teams(game).with_columns(agent=pl.Series([team.name for team in game.teams]))[team_of[places]]
    number = pl.int_range(1, pl.len() + 1).over("agent")
    named: pl.DataFrame = everyone.select(
        pl.format("{} {}", "agent", number).alias("agent"), pl.exclude("agent")
    )
    return named[agents]
