"""Steps, the histories that hold them, and the scope in which a formula is read."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Hashable, Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import datetime
from operator import attrgetter
from typing import Any, Protocol, TypeAlias

from normdsl.evaluate.monitor.pending import Agenda, Pending, Scalar, Value
from normdsl.language.core import Var

# A state's name. A time state also has its local time, under `(name, "local")`.
StateKey: TypeAlias = str | tuple[str, str]
# What the time operators remember. Each has its own slots, and alone knows the type of what is in them.
Memory: TypeAlias = list[Any]
# The tuples of each of a step's actions that take data, by its name. `events` keeps its indexes of them here too.
Tuples: TypeAlias = dict[Any, Any]
NO_TUPLES: Tuples = {}


class Step:
    """One step of one history. `time + offset` is its local time, and `given` is its time as verdicts give it.

    `follow` sets the rest. `index` counts from the history's first step. `memory` is what the time operators remember
    after this step, and `values` has what they gave at it, by slot. Each entry of `memory` is immutable, or logs its
    changes, so a step that is tried and dropped leaves no trace.
    """

    __slots__ = (
        "actions",
        "given",
        "index",
        "memory",
        "offset",
        "role",
        "states",
        "time",
        "tuples",
        "values",
    )
    index: int
    memory: Memory
    values: dict[int, Value]

    def __init__(
        self,
        time: int,
        offset: int,
        actions: Set[str],
        role: str | None,
        states: Mapping[StateKey, Scalar],
        given: int | datetime | None = None,
        tuples: Tuples = NO_TUPLES,
    ) -> None:
        self.time = time
        self.offset = offset
        self.actions = actions
        self.role = role
        self.states = states
        self.given = given
        self.tuples = tuples

    def follow(self, index: int, memory: Memory, updates: Sequence[Update], scope: Environment) -> Step:
        """Take a place in a history, after the step that left `memory`, and run the time operators' updates."""
        self.index = index
        self.memory = memory.copy()
        self.values = {}
        for update in updates:
            update(self, scope)
        return self

    def copy(self) -> Step:
        """The same step, for another history."""
        return Step(self.time, self.offset, self.actions, self.role, self.states, self.given, self.tuples)


@dataclass(slots=True, eq=False)
class Environment:
    """The history in which a formula is read, and what its variables hold. It is never changed."""

    history: History | Fork
    variables: Mapping[Var, Value]


# A compiled formula or term: it gives the value at a step.
Reader: TypeAlias = Callable[[Step, Environment], Value]
# A time operator's work at each new step: it writes its own slots of the step's `memory` and `values`.
Update: TypeAlias = Callable[[Step, Environment], None]


class History:
    """The latest steps of one agent, and all that waits on its next ones.

    Attributes:
        agent: The agent's key. It is None in the log's own history, and pending for an agent who may yet arrive.
        first_role: The role that the agent has when it is read before its first step.
        steps: The steps that are kept. `dropped` earlier ones are forgotten.
        room: How many steps there may be before it is worth looking for some to forget.
        waiters: For each reading that has reached the latest step, the call that resumes it.
        sleepers: The readings that wait for a step with certain values. See `indexes.Sleepers`.
        pins: For what waits and may still read an earlier step, the time of that step.
        memberships: For a quantifier, whether the agent will yet take up its role.
        spells: For a periodic duty, its `periods.Spell` in this history.
    """

    __slots__ = (
        "agenda",
        "agent",
        "dropped",
        "first_role",
        "memberships",
        "pins",
        "room",
        "scope",
        "sleepers",
        "spells",
        "steps",
        "waiters",
    )

    def __init__(self, agenda: Agenda, agent: Hashable, first_role: str | None = None) -> None:
        self.agenda = agenda
        self.agent = agent
        self.first_role = first_role
        self.steps: list[Step] = []
        self.dropped = 0
        self.room = 1
        self.scope = Environment(self, {})
        self.waiters: dict[Any, Any] = {}
        self.sleepers: dict[Any, Any] = {}
        self.pins: dict[Any, int] = {}
        self.memberships: dict[object, Pending] = {}
        self.spells: dict[object, Any] = {}

    @property
    def whole(self) -> History:
        """The history to which new steps are added: for a `Fork`, the one that it was made from."""
        return self

    def at(self, index: int) -> Step | None:
        """The step with this index, or None if it is forgotten or has not come."""
        place = index - self.dropped
        return self.steps[place] if 0 <= place < len(self.steps) else None

    def index_in_whole(self, index: int) -> int:
        """The index in `whole` of the step with this index, or for a fork's empty step of the next one."""
        return index

    def index_of(self, time: float) -> int:
        """The index of the first step at or after a time."""
        return self.dropped + bisect_left(self.steps, time, key=attrgetter("time"))

    def wake(self) -> None:
        """Let the readings that wait for a next step go on."""
        self.agenda.ready.extend((resume, None) for resume in self.waiters.values())

    def keep_only(self, latest: Step) -> None:
        self.steps, self.dropped = [latest], latest.index

    def forget_before(self, index: int) -> None:
        if index > self.dropped:
            del self.steps[: index - self.dropped]
            self.dropped = index
        self.room = 2 * len(self.steps)


class PastProgram(Protocol):
    """What a fork needs of a `Program`. It keeps the program itself, since the updates alone could not be pickled."""

    memory: Memory
    past_updates: list[Update]


class Fork:
    """A history with one `empty` step put in, for a reading of an agent that has no step at that time.

    The steps after the empty one are updated afresh, since what the time operators remember differs there.
    """

    def __init__(self, history: History, time: int, offset: int, program: PastProgram) -> None:
        self.agenda = history.agenda
        self.agent = history.agent
        self.waiters = history.waiters
        self.whole = history
        self._program = program
        self._index = history.index_of(time)
        before = history.at(self._index - 1)
        self.empty = Step(time, offset, frozenset(), before.role if before else history.first_role, {})
        self.empty.follow(
            self._index, before.memory if before else program.memory, program.past_updates, history.scope
        )
        self._steps = [self.empty]

    def index_in_whole(self, index: int) -> int:
        return index - (index > self._index)

    def at(self, index: int) -> Step | None:
        if index < self._index:
            return self.whole.at(index)
        steps = self._steps
        while index >= (end := self._index + len(steps)):
            original = self.whole.at(end - 1)
            if original is None:
                return None
            updates = self._program.past_updates
            steps.append(original.copy().follow(end, steps[-1].memory, updates, self.whole.scope))
            self.agenda.on_undo(steps.pop)
        return steps[index - self._index]
