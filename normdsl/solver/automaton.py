"""A formula as a deterministic finite automaton, built lazily by formula progression.

The automaton reads whole-number times one by one, each with a step or without, and follows whether the formula is
ever true. A state has two parts:

- A `Residual`: what the later steps must do for the formula never to have been true. It is a formula in disjunctive
  normal form over `Obligation`s, which are the forward operators whose windows are still open.
- A `Memory` for each backward operator: the earlier steps that it may still use. Their values are residuals too,
  for a backward operator may hold a forward one.

The states are finitely many because ages stop at a window's bounds, and a count remembers no more steps than its
comparison needs. Nothing is simplified that Kleene's rules leave unknown, so the state is `BROKEN` just when the
evaluator would see the formula true in a history that is still going on.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from functools import lru_cache, reduce
from typing import NamedTuple

from normdsl.language import core
from normdsl.language.core import Node, Window
from normdsl.solver.footprint import footprint, is_count, number_in
from normdsl.solver.session import NoAnswer


class Obligation(NamedTuple):
    """A forward operator that was read `age` units of time ago, and the truth value that is `wanted` of it."""

    node: core.Neighbour | core.Reach
    age: int
    wanted: bool


# What is left of a formula: it is true if all the obligations of any one term are met.
Residual = frozenset[frozenset[Obligation]]
# The earlier steps that a backward operator may still use, the latest first: the age and the value of each.
Memory = tuple[tuple[int, Residual], ...]
Timed = core.Neighbour | core.Reach | core.Aggregate


class AutomatonState(NamedTuple):
    residual: Residual
    memories: tuple[Memory, ...]


TRUE: Residual = frozenset({frozenset()})
FALSE: Residual = frozenset()
BROKEN, START = 0, 1
_MOST_TERMS = 64
_CACHED = 1 << 14


def _or(*parts: Iterable[frozenset[Obligation]]) -> Residual:
    terms = frozenset[frozenset[Obligation]]().union(*parts)
    if len(terms) > _MOST_TERMS:
        raise NoAnswer
    return frozenset(term for term in terms if not any(other < term for other in terms))


@lru_cache(maxsize=_CACHED)
def _and(left: Residual, right: Residual) -> Residual:
    return _or(_strictest(one | other) for one in left for other in right)


def _strictest(obligations: frozenset[Obligation]) -> frozenset[Obligation]:
    """Of an operator's windows that have opened, the oldest duty and the newest ban cover the others."""
    kept: dict[object, Obligation] = {}
    for obligation in sorted(
        obligations, key=lambda obligation: obligation.age if obligation.wanted else -obligation.age
    ):
        node, age, wanted = obligation
        kept[(node, wanted) if age + 1 >= node.window.low else obligation] = obligation
    return frozenset(kept.values())


@lru_cache(maxsize=_CACHED)
def _not(residual: Residual) -> Residual:
    flipped = (
        frozenset(frozenset({Obligation(node, age, not wanted)}) for node, age, wanted in term)
        for term in residual
    )
    return reduce(_and, flipped, TRUE)


def _older(window: Window, age: int) -> int:
    """Once an endless window has opened, age no longer matters."""
    return min(age + 1, window.low) if window.high is None else age + 1


def _obligation(node: core.Neighbour | core.Reach, age: int) -> Residual:
    high = node.window.high
    closed = high is not None and (age >= high or node.window.low > high)
    return FALSE if closed else frozenset({frozenset({Obligation(node, age, True)})})


def _is_fact(node: Node) -> bool:
    """Whether a formula is about one step's time, role and states alone."""
    return not footprint(node).windows and not footprint(node).actions


class Automaton:
    """States are numbered. Raises `NoAnswer` for a formula that it cannot follow.

    A step is given as its true `inputs`, which are actions and facts.
    """

    def __init__(self, formula: Node) -> None:
        reads = footprint(formula)
        if reads.partial or reads.optional or any(window.days for window in reads.windows):
            raise NoAnswer
        self.formula = formula
        self.inputs: dict[Node, None] = {}
        self._nodes: dict[Node, None] = {}
        self._enough: dict[Node, int] = {}
        self._collect(formula)
        self._remembering = [
            node for node in self._nodes if isinstance(node, Timed) and not node.window.forward
        ]
        self._states: list[AutomatonState] = [
            AutomatonState(FALSE, ()),
            AutomatonState(TRUE, ((),) * len(self._remembering)),
        ]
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
        return any(not any(one.wanted for one in term) for term in self._states[state].residual)

    def after(self, state: int, step: frozenset[Node] | None) -> int:
        """The state one time later."""
        if state == BROKEN:
            return BROKEN
        if (state, step) not in self._moves:
            following = self._advance(self._states[state], step)
            number = self._numbers.setdefault(following, len(self._states)) if following.residual else BROKEN
            if number == len(self._states):
                self._states.append(following)
            self._moves[state, step] = number
        return self._moves[state, step]

    def _advance(self, state: AutomatonState, step: frozenset[Node] | None) -> AutomatonState:
        duties, before = state
        memories = dict(zip(self._remembering, before, strict=True))
        if step is None:
            return AutomatonState(
                _progress(duties, None), tuple(_aged(node, memories[node], None) for node in memories)
            )
        values: dict[Node, Residual] = {}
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
        return AutomatonState(
            _and(_progress(duties, values), _not(values[self.formula])), tuple(memories.values())
        )


def _count_and_bound(node: core.Compare) -> tuple[core.Aggregate, float]:
    for count, other in ((node.left, node.right), (node.right, node.left)):
        bound = number_in(other)
        if not (isinstance(count, core.Aggregate) and is_count(count)) or bound is None:
            continue
        # One that looks ahead is unknown for a while.
        if not footprint(count).looks_ahead and not count.window.strict:
            return count, bound
    raise NoAnswer


def _compared(node: core.Compare, memory: Memory) -> Residual:
    count, bound = _count_and_bound(node)
    number = sum(age >= count.window.low for age, _ in memory)
    holds = (
        number == bound if node.operator == "=" else number < bound if node.left is count else bound < number
    )
    return TRUE if holds else FALSE


def _value(node: Node, values: Mapping[Node, Residual]) -> Residual:
    match node:
        case core.Not(operand):
            return _not(values[operand])
        case core.And(operands):
            return reduce(_and, (values[one] for one in operands))
        case core.Or(operands):
            return _or(*(values[one] for one in operands))
        case core.Neighbour():
            return _obligation(node, 0)
        case core.Reach(window, _, _):
            return _obligation(node, 0) if window.strict else _reaching(node, 0, values)
    raise NotImplementedError(type(node).__name__)


def _reaching(node: core.Reach, age: int, values: Mapping[Node, Residual]) -> Residual:
    """`until`, at a step so long after the one where it was read."""
    here = values[node.goal] if age >= node.window.low else FALSE
    return _or(here, _and(values[node.through], _obligation(node, age)))


def _progress(residual: Residual, values: Mapping[Node, Residual] | None) -> Residual:
    """What is left one time later, given the values at that time's step if it has one."""

    def moved(obligation: Obligation) -> Residual:
        node, age, wanted = obligation
        age = _older(node.window, age)
        if values is None:
            left = _obligation(node, age)
        elif isinstance(node, core.Reach):
            left = _reaching(node, age, values)
        else:
            left = values[node.operand] if age >= node.window.low else FALSE
        return left if wanted else _not(left)

    return (
        residual
        if residual in (TRUE, FALSE)
        else _or(*(reduce(_and, map(moved, term), TRUE) for term in residual))
    )


def _aged(node: Timed, memory: Memory, values: Mapping[Node, Residual] | None) -> Memory:
    window = node.window
    young = ((age, residual) for age, residual in memory if window.high is None or age < window.high)
    return _needed(node, ((_older(window, age), _progress(residual, values)) for age, residual in young))


def _needed(node: Timed, steps: Iterable[tuple[int, Residual]]) -> Memory:
    """Without the false steps, and those behind a sure goal, which leave the window before it does."""
    kept: list[tuple[int, Residual]] = []
    for age, residual in steps:
        if residual and (isinstance(node, core.Aggregate) or (age, residual) not in kept):
            kept.append((age, residual))
        if isinstance(node, core.Reach) and residual == TRUE and age >= node.window.low:
            break
    return tuple(kept)


def _looking_back(node: Timed, memory: Memory, values: Mapping[Node, Residual]) -> tuple[Residual, Memory]:
    """A backward operator's value at a step, and its memory with that step. A count is read from its memory."""
    if isinstance(node, core.Aggregate):
        return FALSE, _needed(node, [(0, values[node.where]), *memory])
    if isinstance(node, core.Neighbour):
        later = _needed(node, [(0, values[node.operand])])
    else:
        passed = ((age, _and(residual, values[node.through])) for age, residual in memory)
        later = _needed(node, [(0, values[node.goal]), *passed])
    used = memory if node.window.strict else later
    return _or(*(residual for age, residual in used if age >= node.window.low)), later
