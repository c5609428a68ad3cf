"""Concrete histories: found by the solver or drawn at random, and judged by the evaluator."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property

import numpy as np
import polars as pl

from normdsl.evaluate.batch import bits
from normdsl.evaluate.batch.evaluator import Evaluator
from normdsl.evaluate.batch.outside import OutsideLog
from normdsl.language import dates
from normdsl.language.core import MAX_WHOLE, Node, Type
from normdsl.language.model import Clock, Vocabulary, fold
from normdsl.language.printer import show_date
from normdsl.logs.histories import Histories, Labels

Reading = bool | int | float | str
Row = dict[str, Reading | None]


@dataclass(frozen=True)
class TraceStep:
    """One step. A state that is left out is missing."""

    time: int
    actions: frozenset[str] = frozenset()
    states: Mapping[str, Reading] = field(default_factory=dict)

    def is_bare(self, name: str) -> bool:
        """Whether a time state is a date with no time of day."""
        return bool(self.states.get(dates.bare_flag(name).name))


@dataclass(frozen=True)
class Trace:
    """One agent's concrete history."""

    role: str | None
    steps: tuple[TraceStep, ...]

    @property
    def fits_a_log(self) -> bool:
        """Whether every number is small enough for the evaluator's floats to hold it exactly."""
        numbers = (value for step in self.steps for value in (step.time, *step.states.values()))
        return all(isinstance(value, str) or abs(value) <= MAX_WHOLE for value in numbers)


@dataclass(frozen=True)
class Domain:
    """The names that histories are made of, and the kind of time that they have."""

    vocabulary: Vocabulary
    clock: Clock

    @property
    def whole(self) -> bool:
        return self.clock is Clock.WHOLE

    @property
    def roles(self) -> list[str]:
        """The declared roles, those with none below them first, and last a role that is not declared."""
        declared = self.vocabulary.roles
        other = "other"
        while other in map(fold, declared):
            other += "_"
        return [*sorted(declared, key=lambda name: len(declared[name])), other]

    @cached_property
    def id_states(self) -> frozenset[str]:
        """The states in whose values letter case counts."""
        states = self.vocabulary.states.items()
        return frozenset(name for name, state in states if state.sort and state.sort.kind == "id")

    def members(self, state: str) -> Mapping[str, str]:
        """For a state of a closed sort, each value that it may have, with its declared spelling. Else nothing."""
        sort = self.vocabulary.states[state].sort if state in self.vocabulary.states else None
        return {fold(member): member for member in sort.members} if sort else {}

    def rows(self, history: Trace, agent: str = "example") -> list[Row]:
        """A history as the rows of a log in long form.

        With timestamps each row is a step, so a step of several actions needs a `step` column to hold together.
        """
        merged = not self.whole and any(len(step.actions) > 1 for step in history.steps)
        # A log cannot mix times that have an offset with dates, which have none.
        zoned = not any(step.is_bare(name) for step in history.steps for name in self.vocabulary.states)
        rows: list[Row] = []
        for number, step in enumerate(history.steps, 1):
            states: Row = {}
            for name, state in self.vocabulary.states.items():
                value = step.states.get(name)
                value = self.members(name).get(value, value) if isinstance(value, str) else value
                timed = state.type is Type.TIME and value is not None
                states[state.column] = self.written(int(step.states[name]), zoned) if timed else value
                if timed and step.is_bare(name):
                    states[state.column] = show_date(int(step.states[name]))
            actions = [name for name in self.vocabulary.actions if name in step.actions]
            for action in actions or [""]:
                row: Row = {"agent": agent, "role": history.role, "t": self.written(step.time, zoned)}
                rows.append(row | {"action": action or None} | ({"step": number} if merged else {}) | states)
        return rows

    def written(self, time: int, zoned: bool = True) -> int | str:
        if self.whole:
            return time
        return (
            datetime(1970, 1, 1, tzinfo=UTC if zoned else None) + timedelta(microseconds=time)
        ).isoformat()

    def log(self, histories: Sequence[Trace], end: int | None = None) -> Histories:
        """Some histories as one log for the evaluator, with an agent for each."""
        steps = [step for history in histories for step in history.steps]
        lengths = [len(history.steps) for history in histories]
        indices = {name: index for index, name in enumerate(self.vocabulary.actions)}
        done = np.zeros((max(1, len(indices)), len(steps)), dtype=np.bool_)
        for number, step in enumerate(steps):
            for name in step.actions:
                done[indices[name], number] = True
        words: dict[str, int] = {}
        ids: dict[str, int] = {}

        def number_of(name: str, value: Reading) -> float:
            if not isinstance(value, str):
                return value
            if name in self.id_states:
                return len(words) + ids.setdefault(value, len(ids))
            return words.setdefault(value, len(words))

        # The codes of ids follow those of all the words.
        states = {
            name: np.array(
                [number_of(name, step.states.get(name, np.nan)) for step in steps], dtype=np.float64
            )
            for name in sorted(self.vocabulary.states, key=self.id_states.__contains__)
        }
        times = (name for name, state in self.vocabulary.states.items() if state.type is Type.TIME)
        bare = {name: np.array([step.is_bare(name) for step in steps]) for name in times}
        roles = self.roles
        codes = [roles.index(history.role) if history.role else -1 for history in histories]
        time = np.array([step.time for step in steps], dtype=np.int64)
        return Histories(
            agents=pl.Series("agent", range(len(histories))).cast(pl.String),
            starts=np.cumsum([0, *lengths], dtype=np.int64),
            time=time,
            clock=self.clock,
            end=int(time.max()) if end is None else end,
            actions=list(indices),
            action_bits=np.packbits(done, axis=0, bitorder="little"),
            roles=Labels(np.repeat(np.array(codes, dtype=np.int32), lengths), roles),
            states=states,
            state_bare={name: flags for name, flags in bare.items() if flags.any()},
            words=list(words),
            ids=list(ids),
        )

    def replay(
        self, histories: Sequence[Trace], formulas: Sequence[Node], end: int | None = None
    ) -> list[int]:
        """For each formula, the histories in which it is true at some step, as the bits of a number.

        With `end`, the histories are still going on at that time. Without it, they are over.
        """
        log = self.log(histories, end)
        evaluator = Evaluator(log, OutsideLog(closed=True) if end is None else OutsideLog(open=True))
        found = []
        for formula in formulas:
            true = bits.unpack(evaluator.truth(formula).true, len(log))
            somewhere = np.logical_or.reduceat(true, log.starts[:-1])
            found.append(int.from_bytes(np.packbits(somewhere, bitorder="little").tobytes(), "little"))
        return found
