"""What the compiler needs to know of a formula's variables: which may be pending, and which can key a slice."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, lru_cache

from normdsl.language import build, core
from normdsl.language.analysis.guards import guards, guards_of
from normdsl.language.analysis.needs import need_of
from normdsl.language.core import Node, Var

_CACHED = 1 << 14


class Bound(Var):
    """A variable whose value is never pending. `level` is more than that of any variable which its binder reads."""

    name: str
    type: core.Type
    level: int


def with_bound_variables(formula: Node) -> Node:
    """The formula with a `Bound` for each variable that can be one. Its free variables are those of a norm's head."""

    @cache
    def renamed(node: Node, names: frozenset[tuple[Var, Var]]) -> Node:
        outer = dict(names)

        def within(child: Node, known: dict[Var, Var] = outer) -> Node:
            return renamed(child, frozenset((variable, known[variable]) for variable in child.free))

        match node:
            case Var():
                return outer[node]
            case core.Let(variable, term, body):
                held = within(term)
                own = variable if may_pend(held) else _below(variable, outer)
                return core.Let(own, held, within(body, outer | {variable: own}))
            case core.DataQuantifier(function, variable, sort, places, body):
                own = _below(variable, outer)
                return core.DataQuantifier(function, own, sort, places, within(body, outer | {variable: own}))
        return node.map(within) if node.contains([Var]) else node

    return renamed(formula, frozenset((variable, in_head(variable)) for variable in formula.free))


def in_head(variable: Var) -> Bound:
    return Bound(variable.name, variable.type, 0)


def _below(variable: Var, outer: dict[Var, Var]) -> Bound:
    levels = [other.level for other in outer.values() if isinstance(other, Bound)]
    return Bound(variable.name, variable.type, 1 + max(levels, default=0))


def bound_in(node: Node) -> tuple[Bound, ...]:
    """A node's free `Bound` variables, in the order in which an index takes them.

    An index is quick to search if the known variables come first. Those are the outer ones, and those that every
    action under the node has.
    """
    events = [part for part in core.walk(node) if isinstance(part, core.Event)]

    def place(variable: Bound) -> tuple[int, int, str]:
        return variable.level, sum(variable not in event.free for event in events), variable.name

    return tuple(sorted((variable for variable in node.free if isinstance(variable, Bound)), key=place))


def looks_ahead(node: Node) -> bool:
    return isinstance(node, core.Neighbour | core.Reach | core.Matched) and node.window.forward


@lru_cache(maxsize=_CACHED)
def may_pend(node: Node) -> bool:
    """Whether a node's value may be pending."""
    match node:
        case Var():
            return not isinstance(node, Bound)
        case core.AgentId() | core.Agents() | core.LogWide():
            return True
        case core.DataQuantifier() if needs_all_values(node):
            return True
    return looks_ahead(node) or any(map(may_pend, node.children))


def conjuncts(formula: Node) -> tuple[Node, ...]:
    """The parts of a conjunction, with those of any `not (A or B)` among them."""
    if isinstance(moved := build.not_moved_in(formula), core.And):
        return tuple(part for operand in moved.operands for part in conjuncts(operand))
    return (formula,)


def for_unseen(quantifier: core.DataQuantifier) -> Node:
    """The conjuncts of a body that, if they are false of the unseen value, are false of all that they have not met.

    That holds by the monotony of Kleene's logic, except where `known` tests the value or another history is read.
    """
    variable, parts = quantifier.variable, conjuncts(quantifier.body)

    def is_monotone(part: Node) -> bool:
        nodes = list(core.walk(part))
        if any(isinstance(node, core.ACROSS_HISTORIES) and variable in node.free for node in nodes):
            return False
        is_term = any(variable in node.children and not isinstance(node, core.Event) for node in nodes)
        return not (is_term and any(isinstance(node, core.Known) and node.free for node in nodes))

    kept = list(filter(is_monotone, parts))
    return quantifier.body if len(kept) == len(parts) else build.all_of(kept)


def needs_all_values(quantifier: core.DataQuantifier) -> bool:
    """Whether a value may matter to a quantifier although no action of its body has it."""
    return guards_of(quantifier) is None or for_unseen(quantifier) is not quantifier.body


def equality(node: Node) -> tuple[Bound, Node] | None:
    """The two sides of an `=` between a `Bound` variable and a term that the step alone settles."""
    if isinstance(node, core.Compare) and node.operator == "=":
        for variable, term in ((node.left, node.right), (node.right, node.left)):
            if isinstance(variable, Bound) and not term.free and not may_pend(term):
                return variable, term
    return None


def readers_of(variable: Var, root: Node) -> Iterator[Node]:
    """The root and the nodes under it in which a variable is free."""
    return (node for node in core.walk(root) if variable in node.free and node is not variable)


def is_compared(variable: Var, root: Node) -> bool:
    """Whether a variable is read by `=` anywhere under a node."""
    return any(equality(node) for node in readers_of(variable, root))


def near_in(root: Node) -> frozenset[Var]:
    """The free variables that `=` compares with a tolerance, and that are no action's argument."""
    nodes = list(core.walk(root))
    loose = {sides[0] for node in nodes if (sides := equality(node)) and not _is_exact(node)}
    return root.free.intersection(loose).difference(
        *(node.free for node in nodes if isinstance(node, core.Event))
    )


def needed_by(formula: Node) -> list[Var]:
    """The free variables that must be known for a formula to be true."""
    compared = {sides[0] for part in conjuncts(formula) if (sides := equality(part))}
    return [variable for variable in bound_in(formula) if variable in compared or guards(formula, variable)]


def triggers_of(operator: core.Reach | core.Aggregate | core.Matched) -> list[Node]:
    """The formulas that are all false at a step which adds nothing to a time operator."""
    match operator:
        case core.Reach(_, through, goal):
            return [goal] if through is core.TRUE else [goal, build.negate(through)]
        case core.Aggregate(where=where):
            return [where]
    return [operator.trigger, operator.reply]


@lru_cache(maxsize=_CACHED)
def is_sliced(node: Node) -> bool:
    """Whether a node is a time operator that has a memory for each value of its variables."""
    if isinstance(node, core.Matched):
        suits = not any(map(may_pend, node.children))
    elif isinstance(node, core.Reach | core.Aggregate):
        suits = bool(node.free) and not node.window.forward
    else:
        return False
    if not suits or is_empty(node.window) or not _treats_others_alike(node):
        return False
    # An operand with a time operator of its own may differ for all values at each step, unless an action narrows it.
    if isinstance(node, core.Aggregate) and _looks_elsewhere(node.operand, node.free):
        return _is_guarded_here(node.where, node.free)
    return all(
        _is_guarded_here(trigger, node.free)
        for trigger in triggers_of(node)
        if _looks_elsewhere(trigger, node.free)
    )


def ignores_empty_steps(operator: core.Reach | core.Aggregate | core.Matched) -> bool:
    """Whether a step with no action can be put in without changing what a time operator finds at the others."""
    elsewhere = (*core.TEMPORAL, *core.ACROSS_HISTORIES, core.DataQuantifier)
    if isinstance(operator, core.Matched) or any(part.contains(elsewhere) for part in operator.children):
        return False
    return actions_needed(operator) is not None


def actions_needed(operator: core.Reach | core.Aggregate | core.Matched) -> frozenset[str] | None:
    """The actions without one of which a step adds nothing to a time operator. None if any step may."""
    found: frozenset[str] = frozenset()
    for trigger in triggers_of(operator):
        need = need_of(trigger)
        if need is None or need.actions is None or need.formula.contains(core.TEMPORAL):
            return None
        found |= need.actions
    return found


def is_empty(window: core.Window) -> bool:
    return window.high is not None and window.low > window.high


def _looks_elsewhere(node: Node, variables: frozenset[Var]) -> bool:
    return any(isinstance(part, core.Temporal) and part.free & variables for part in core.walk(node))


def _is_guarded_here(formula: Node, variables: frozenset[Var]) -> bool:
    found = filter(None, (guards(formula, variable) for variable in variables))
    return any(not any(guard.legs for guard in own) for own in found)


def _is_exact(node: Node) -> bool:
    return isinstance(node, core.Compare) and node.exact and equality(node) is not None


def _treats_others_alike(operator: core.Temporal) -> bool:
    """Whether a time operator's operands treat alike all the values that the history has not had so far.

    They do if each free variable is read only as an action's argument, or only by an exact `=`, and at no later step.
    """
    for variable in operator.free:
        inner = [node for node in readers_of(variable, operator) if node is not operator]
        if not isinstance(variable, Bound) or variable in operator.children:
            return False
        if any(looks_ahead(node) or isinstance(node, core.ACROSS_HISTORIES) for node in inner):
            return False
        direct = [node for node in inner if variable in node.children]
        if not (all(isinstance(node, core.Event) for node in direct) or all(map(_is_exact, direct))):
            return False
    return True
