"""A formula as a finite automaton that reads whole-number times one by one, each with a step or without.

Its state is what it remembers of earlier steps, and what the later ones must do for the formula never to be
true. Nothing is simplified that Kleene's rules leave unknown, so it is `BROKEN` just when the evaluator would
see the formula true in a history that is still going on.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from functools import lru_cache, reduce

from normdsl.language import core
from normdsl.language.core import Node, Window
from normdsl.solver.footprint import footprint, is_count, number_in
from normdsl.solver.session import NoAnswer

# A forward operator that was read so long ago and is still open, and whether it has to come out true.
Wait = tuple[core.Neighbour | core.Reach, int, bool]
# What is left of a formula: it is true if all the waits of any one alternative come out right.
Rest = frozenset[frozenset[Wait]]
# The earlier steps that a backward operator may still use, the latest first: the age and the value of each.
Memory = tuple[tuple[int, Rest], ...]
Timed = core.Neighbour | core.Reach | core.Aggregate
State = tuple[Rest, tuple[Memory, ...]]

TRUE: Rest = frozenset({frozenset()})
FALSE: Rest = frozenset()
BROKEN, START = 0, 1
_MOST_ALTERNATIVES = 64
_CACHED = 1 << 14


def _either(*parts: Iterable[frozenset[Wait]]) -> Rest:
    ways = frozenset[frozenset[Wait]]().union(*parts)
    if len(ways) > _MOST_ALTERNATIVES:
        raise NoAnswer
    return frozenset(way for way in ways if not any(other < way for other in ways))


@lru_cache(maxsize=_CACHED)
def _both(left: Rest, right: Rest) -> Rest:
    return _either(_strictest(one | other) for one in left for other in right)


def _strictest(waits: frozenset[Wait]) -> frozenset[Wait]:
    """Of an operator's windows that have opened, the oldest duty and the newest ban cover the others."""
    kept: dict[object, Wait] = {}
    for wait in sorted(waits, key=lambda wait: wait[1] if wait[2] else -wait[1]):
        node, age, wanted = wait
        kept[(node, wanted) if age + 1 >= node.window.low else wait] = wait
    return frozenset(kept.values())


@lru_cache(maxsize=_CACHED)
def _negate(rest: Rest) -> Rest:
    flipped = (frozenset(frozenset({(node, age, not wanted)}) for node, age, wanted in way) for way in rest)
    return reduce(_both, flipped, TRUE)


def _older(window: Window, age: int) -> int:
    """Once an endless window has opened, age no longer matters."""
    return min(age + 1, window.low) if window.high is None else age + 1


def _wait(node: core.Neighbour | core.Reach, age: int) -> Rest:
    high = node.window.high
    closed = high is not None and (age >= high or node.window.low > high)
    return FALSE if closed else frozenset({frozenset({(node, age, True)})})


def _is_fact(node: Node) -> bool:
    """Whether a formula is about one step's time, role and states alone."""
    return not footprint(node).windows and not footprint(node).actions


class Automaton:
    """States are numbered. Raises `NoAnswer` for a formula that it cannot follow.

    A step is given as its true `inputs`, which are actions and facts.
    """

    def __init__(self, formula: Node) -> None:
        outline = footprint(formula)
        if outline.partial or outline.optional or any(window.days for window in outline.windows):
            raise NoAnswer
        self.formula = formula
        self.inputs: dict[Node, None] = {}
        self._nodes: dict[Node, None] = {}
        self._enough: dict[Node, int] = {}
        self._collect(formula)
        self._remembering = [
            node for node in self._nodes if isinstance(node, Timed) and not node.window.forward
        ]
        self._states: list[State] = [(FALSE, ()), (TRUE, ((),) * len(self._remembering))]
        self._numbers = {state: number for number, state in enumerate(self._states)}
        self._moves: dict[tuple[int, frozenset[Node] | None], int] = {}

    def __len__(self) -> int:
        """How many moves have been worked out."""
        return len(self._moves)

    def _collect(self, node: Node) -> None:
        if node in self._nodes:
            return
        if isinstance(node, core.Action) or _is_fact(node):
            self.inputs[node] = None
        elif isinstance(node, core.Not | core.And | core.Or | core.Neighbour | core.Reach):
            for child in node.children:
                self._collect(child)
        elif isinstance(node, core.Compare):
            count, bound = _count_and_bound(node)
            self._enough[count] = max(self._enough.get(count, 0), math.floor(bound) + 1)
            self._collect(count.where)
            self._nodes[count] = None
        else:
            raise NoAnswer
        self._nodes[node] = None

    def may_end(self, state: int) -> bool:
        """Whether the formula has never been true, if no step follows."""
        return any(not any(wanted for _, _, wanted in way) for way in self._states[state][0])

    def after(self, state: int, step: frozenset[Node] | None) -> int:
        """The state one time later."""
        if state == BROKEN:
            return BROKEN
        if (state, step) not in self._moves:
            following = self._advance(self._states[state], step)
            number = self._numbers.setdefault(following, len(self._states)) if following[0] else BROKEN
            if number == len(self._states):
                self._states.append(following)
            self._moves[state, step] = number
        return self._moves[state, step]

    def _advance(self, state: State, step: frozenset[Node] | None) -> State:
        duties, before = state
        memories = dict(zip(self._remembering, before, strict=True))
        if step is None:
            return _progress(duties, None), tuple(_aged(node, memories[node], None) for node in memories)
        values: dict[Node, Rest] = {}
        for node in self._nodes:
            if node in self.inputs:
                values[node] = TRUE if node in step else FALSE
            elif isinstance(node, Timed) and node in memories:
                values[node], memories[node] = _looking_back(
                    node, _aged(node, memories[node], values), values
                )
                if node in self._enough:
                    # Older cases cannot change a comparison before they leave the window.
                    waiting = sum(age < node.window.low for age, _ in memories[node])
                    memories[node] = memories[node][: waiting + self._enough[node]]
            elif isinstance(node, core.Compare):
                values[node] = _compared(node, memories[_count_and_bound(node)[0]])
            else:
                values[node] = _value(node, values)
        return _both(_progress(duties, values), _negate(values[self.formula])), tuple(memories.values())


def _count_and_bound(node: core.Compare) -> tuple[core.Aggregate, float]:
    for count, other in ((node.left, node.right), (node.right, node.left)):
        bound = number_in(other)
        if not (isinstance(count, core.Aggregate) and is_count(count)) or bound is None:
            continue
        # One that looks ahead is unknown for a while.
        if not footprint(count).looks_ahead and not count.window.strict:
            return count, bound
    raise NoAnswer


def _compared(node: core.Compare, memory: Memory) -> Rest:
    count, bound = _count_and_bound(node)
    number = sum(age >= count.window.low for age, _ in memory)
    holds = (
        number == bound if node.operator == "=" else number < bound if node.left is count else bound < number
    )
    return TRUE if holds else FALSE


def _value(node: Node, values: Mapping[Node, Rest]) -> Rest:
    match node:
        case core.Not(operand):
            return _negate(values[operand])
        case core.And(operands):
            return reduce(_both, (values[one] for one in operands))
        case core.Or(operands):
            return _either(*(values[one] for one in operands))
        case core.Neighbour():
            return _wait(node, 0)
        case core.Reach(window, _, _):
            return _wait(node, 0) if window.strict else _reaching(node, 0, values)
    raise NotImplementedError(type(node).__name__)


def _reaching(node: core.Reach, age: int, values: Mapping[Node, Rest]) -> Rest:
    """`until`, at a step so long after the one where it was read."""
    here = values[node.goal] if age >= node.window.low else FALSE
    return _either(here, _both(values[node.through], _wait(node, age)))


def _progress(rest: Rest, values: Mapping[Node, Rest] | None) -> Rest:
    """What is left one time later, given the values at that time's step if it has one."""

    def moved(wait: Wait) -> Rest:
        node, age, wanted = wait
        age = _older(node.window, age)
        if values is None:
            left = _wait(node, age)
        elif isinstance(node, core.Reach):
            left = _reaching(node, age, values)
        else:
            left = values[node.operand] if age >= node.window.low else FALSE
        return left if wanted else _negate(left)

    return rest if rest in (TRUE, FALSE) else _either(*(reduce(_both, map(moved, way), TRUE) for way in rest))


def _aged(node: Timed, memory: Memory, values: Mapping[Node, Rest] | None) -> Memory:
    window = node.window
    young = ((age, rest) for age, rest in memory if window.high is None or age < window.high)
    return _needed(node, ((_older(window, age), _progress(rest, values)) for age, rest in young))


def _needed(node: Timed, steps: Iterable[tuple[int, Rest]]) -> Memory:
    """Without the false steps, and those behind a sure goal, which leave the window before it does."""
    kept: list[tuple[int, Rest]] = []
    for age, rest in steps:
        if rest and (isinstance(node, core.Aggregate) or (age, rest) not in kept):
            kept.append((age, rest))
        if isinstance(node, core.Reach) and rest == TRUE and age >= node.window.low:
            break
    return tuple(kept)


def _looking_back(node: Timed, memory: Memory, values: Mapping[Node, Rest]) -> tuple[Rest, Memory]:
    """A backward operator's value at a step, and its memory with that step. A count is read from its memory."""
    if isinstance(node, core.Aggregate):
        return FALSE, _needed(node, [(0, values[node.where]), *memory])
    if isinstance(node, core.Neighbour):
        later = _needed(node, [(0, values[node.operand])])
    else:
        passed = ((age, _both(rest, values[node.through])) for age, rest in memory)
        later = _needed(node, [(0, values[node.goal]), *passed])
    used = memory if node.window.strict else later
    return _either(*(rest for age, rest in used if age >= node.window.low)), later
