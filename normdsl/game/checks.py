"""What every game asks of its actions, norms, size, times and drawn states, before it is compiled. This loads no NumPy.

A check of a key raises what its caller's `refuse` makes, so that a scenario's error can point at the key.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Real

from normdsl.diagnostics import error, listed, suggest
from normdsl.game.setting import MOST_ACTIONS, Timetable
from normdsl.language.core import MAX_WHOLE, OVER_DATA, Matched, Type
from normdsl.language.model import Norm, NormSet, Sort, Vocabulary, fold

Refuse = Callable[[str, str | None, str | None], Exception]
"""Makes an error from its message, the key that is at fault, and some advice."""
Limit = tuple[str, str, int, int]
"""The key that is at fault, what is counted, how many there are, and how many there may be."""


def check_actions(vocabulary: Vocabulary, refuse: Refuse) -> None:
    if not 0 < len(vocabulary.actions) <= MOST_ACTIONS:
        message = f"the game takes 1 to {MOST_ACTIONS} actions, and {len(vocabulary.actions)} are declared"
        advice = "a move is any subset of the declared actions: declare only those that the game needs"
        raise refuse(message, None, advice)


def check_norms(norms: Iterable[Norm]) -> None:
    """Raises `InputError` at the first norm that reads data or matches one to one."""
    for norm in norms:
        if not norm.kinds.isdisjoint(OVER_DATA):
            advice = "a move has no arguments: list the objects, as in `action Opens({A, B})`"
            raise error(f"the game cannot play `{norm.name}`: it reads an action's data", norm.span, advice)
        if Matched in norm.kinds:
            advice = "use `eventually`, with which one reply can serve several triggers"
            raise error(f"the game cannot play `{norm.name}`: it uses `matched`", norm.span, advice)


def crowd_limits(agents: int, steps: int, key: str = "agents") -> list[Limit]:
    """The limits of every game. `key` is the one that gives the most agents."""
    return [
        (key, "the number of agents", agents, 1_000_000),
        ("steps", "agents x steps", agents * steps, 20_000_000),
    ]


def check_size(limits: Iterable[Limit], refuse: Refuse) -> None:
    for key, what, size, most in limits:
        if size > most:
            raise refuse(f"the game is too large: {what} is {size:,}, and the limit is {most:,}", key, None)


def check_years(timetable: Timetable, refuse: Refuse) -> None:
    """The time after the last step counts too, since the state that the game ends in has it."""
    if max(-timetable.start, timetable.time(timetable.steps + 1)) >= MAX_WHOLE:
        raise refuse("the game's times must lie between the years 1685 and 2255", "tick", None)


def check_drawn(scope: NormSet, states: Mapping[str, Sequence[object]], refuse: Refuse) -> None:
    """Each of these declared states needs values of its type, or a bool's chance, and no line in the world."""
    owned = {state.name for state in scope.world.states} if scope.world else set()
    for name, values in states.items():
        key, kind = f"states.{name}", scope.vocabulary.states[name].type
        if name in owned:
            raise refuse(f"the world has its own line for `{name}`", key, "remove it there or from `states`")
        numbers = [float(one) for one in values if isinstance(one, Real) and not isinstance(one, bool)]
        match kind:
            case Type.BOOL:
                is_chance = len(values) == len(numbers) == 1 and 0 <= numbers[0] <= 1
                fits = is_chance or all(isinstance(one, bool) for one in values)
                wanted = "a chance from 0 to 1"
            case Type.NUMBER:
                fits = sum(map(math.isfinite, numbers)) == len(values)
                wanted = "a list of numbers, such as `[1, 2, 2]`"
            case Type.TEXT:
                fits = all(isinstance(one, str) for one in values)
                wanted = 'a list of texts, such as `["day", "night"]`'
            case _:
                raise refuse(
                    f"`{name}` is a time, and the game draws only bools, numbers and texts", key, None
                )
        if not (values and fits):
            raise refuse(f"`{name}` is a {kind}, so in `states` it needs {wanted}", key, None)
        if sort := scope.vocabulary.states[name].sort:
            _check_members(sort, values, key, refuse)


def _check_members(sort: Sort, values: Sequence[object], key: str, refuse: Refuse) -> None:
    if sort.kind == "id":
        advice = "declare the state as `text`, or list the members of its sort"
        raise refuse(f"the values of `{sort.name}` are ids, which the game cannot draw", key, advice)
    for value in map(str, values) if sort.members else ():
        if fold(value) not in map(fold, sort.members):
            hint = suggest(value, sort.members, f"its members are {listed(sort.members)}")
            raise refuse(f"`{value}` is not a member of `{sort.name}`", key, hint)
