"""Actions with data arguments: matching a step's tuples against an event's arguments."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any, TypeAlias

from normdsl.evaluate.monitor.history import Environment, Reader, Step
from normdsl.evaluate.monitor.pending import Mark, Pending, Value, when_settled
from normdsl.evaluate.monitor.variables import may_pend
from normdsl.language import core
from normdsl.language.core import Const, Var

# One tuple of an action. None is a missing value.
Arguments: TypeAlias = tuple[Any, ...]
# The values that some positions of a tuple must have.
Asked: TypeAlias = Sequence[tuple[int, Any]]
# Values for some variables. It stands for all the bindings that agree with it, and None is a value like any other.
Pattern: TypeAlias = dict[Var, Any]

NO_ITEM = Mark.NO_ITEM
# Up to this many tuples of an action in a step, going through them is quicker than making an index.
FEW_TUPLES = 8


class Binds(core.Event):
    """A tuple may be this event, and gives the `new` variables just the values that they have, known or not.

    It is never unknown. A norm's head is bound by it.
    """

    name: str
    arguments: tuple[Var | Const | None, ...]
    new: tuple[Var, ...]


def asked_of(event: core.Event, variables: Mapping[Var, Value]) -> Asked:
    """What an event asks of a tuple, where the variables that are not given may be anything."""
    return [
        (position, argument.value if type(argument) is Const else variables[argument])  # type: ignore[index]
        for position, argument in enumerate(event.arguments)
        if type(argument) is Const or argument in variables
    ]


def fit(arguments: Arguments, asked: Iterable[tuple[int, Any]]) -> bool | None:
    """Whether a tuple has these values. A pending one counts as unknown."""
    truth: bool | None = True
    for position, wanted in asked:
        value = arguments[position]
        if value is NO_ITEM:
            return False
        if value is None or wanted is None or type(wanted) is Pending:
            truth = None
        elif value != wanted:
            return False
    return truth


def candidates(step: Step, name: str, asked: Asked) -> Sequence[Arguments]:
    """A step's tuples of an action, less some that do not fit. A step with many gets a hash index."""
    tuples: Sequence[Arguments] = step.tuples.get(name, ())
    if len(tuples) <= FEW_TUPLES:
        return tuples
    known = {position: value for position, value in asked if value is not None and type(value) is not Pending}
    if (name, *known) not in step.tuples:
        index: dict[Arguments | None, list[Arguments]] = {}
        for arguments in tuples:
            key = tuple([arguments[position] for position in known])
            index.setdefault(None if None in key else key, []).append(arguments)
        step.tuples[name, *known] = index
    groups: dict[Arguments | None, list[Arguments]] = step.tuples[name, *known]
    whole, lacking = groups.get(tuple(known.values()), []), groups.get(None)
    return whole + lacking if lacking else whole


def occurs(step: Step, name: str, asked: Asked) -> bool | None:
    """Whether one of a step's tuples of an action has these values."""
    truth: bool | None = False
    for arguments in candidates(step, name, asked):
        if own := fit(arguments, asked):
            return True
        if own is None:
            truth = None
    return truth


def bindings(event: Binds, step: Step, variables: Mapping[Var, Value]) -> list[Pattern]:
    """What each tuple that may be the event gives its new variables. One that is given only narrows the search."""
    if not variables and has_only_variables(event):
        names: Any = event.arguments
        tuples = step.tuples.get(event.name, ())
        return [dict(zip(names, one, strict=True)) for one in tuples if NO_ITEM not in one]
    found = []
    for arguments in candidates(step, event.name, asked_of(event, variables)):
        binding: Pattern = {}
        for argument, value in zip(event.arguments, arguments, strict=True):
            if argument in event.new and binding.get(argument) is None:
                binding[argument] = value
        if fit(arguments, asked_of(event, {**variables, **binding})) is not False:
            found.append(binding)
    return found


def has_only_variables(event: core.Event) -> bool:
    """Whether its arguments are all variables, and all differ. That is the usual case, and has shorter ways."""
    return len(event.free) == len(event.arguments)


def event_reader(event: core.Event) -> Reader:
    name = event.name
    values_in = itemgetter(*event.arguments) if has_only_variables(event) else None
    is_single = len(event.arguments) == 1

    def read(step: Step, scope: Environment) -> Value:
        return name in step.tuples and occurs(step, name, asked_of(event, scope.variables))

    def read_whole(step: Step, scope: Environment) -> Value:
        tuples = step.tuples.get(name)
        if tuples is None:
            return False
        assert values_in is not None
        wanted = (values_in(scope.variables),) if is_single else values_in(scope.variables)
        if tuples[0] == wanted and None not in wanted:
            return True
        if len(tuples) == 1:
            return fit(tuples[0], enumerate(wanted))
        return occurs(step, name, [*enumerate(wanted)])

    def read_pending(step: Step, scope: Environment) -> Value:
        if (truth := read(step, scope)) is not None:
            return truth
        positions, values = zip(*asked_of(event, scope.variables), strict=True)
        return when_settled(_occurs_with, step, name, positions, *values)  # type: ignore[arg-type]

    if isinstance(event, Binds):
        return lambda step, scope: any(
            binding.items() <= scope.variables.items() for binding in bindings(event, step, scope.variables)
        )
    return read_pending if may_pend(event) else read_whole if values_in else read


def _occurs_with(step: Step, name: str, positions: Sequence[int], *values: Value) -> Value:
    return occurs(step, name, list(zip(positions, values, strict=True)))
