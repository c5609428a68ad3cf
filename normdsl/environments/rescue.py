"""Whether a move breaches a norm about other agents whatever the others do.

It does not if some joint move of the others *rescues* the agent, so this is a search for one, in which the monitor
judges each joint move that is tried. There are exponentially many, and two sound reductions leave few:

- *Dominance.* By the polarity of each action inside the quantifiers, one move of another agent may be at least as good
  for the judged agent as another. Where each action can only help or only hurt, one move is often left.
- *Symmetry.* If the quantifiers read nothing of an agent but its role and its present actions, then agents with the
  same role and moves are interchangeable, and only how many take each move matters.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain, combinations_with_replacement, islice, product

from normdsl.diagnostics import error, listed
from normdsl.environments.judge import Judge, Move
from normdsl.language import core
from normdsl.language.model import Norm
from normdsl.solver.footprint import breach
from normdsl.solver.polarity import polarity

# The most joint moves that are tried for one move of one agent.
MAX_TRIED = 2000

# Some interchangeable agents, and the sets of actions among which each of them chooses.
Group = tuple[list[Hashable], tuple[frozenset[str], ...]]


class Influence:
    """How the others' actions bear on an agent's verdicts under some norms: which can help it, and which can hurt."""

    def __init__(self, norms: Sequence[Norm]) -> None:
        self.names = [norm.name for norm in norms]
        signs = {sign for norm in norms for sign in _signs(norm)}
        self._helps = frozenset(name for name, helps in signs if helps)
        self._hurts = frozenset(name for name, helps in signs if not helps)
        quantifiers = [node for norm in norms for node in norm.nodes if isinstance(node, core.Agents)]
        self.reads = {node.name for norm in norms for node in norm.nodes if isinstance(node, core.Action)}
        self._roles = {role for node in quantifiers for role in node.roles}
        self._is_symmetric = not any(node.body.contains((*core.TEMPORAL, core.State)) for node in quantifiers)

    def groups(
        self, choices: Mapping[Hashable, Sequence[Move]], roles: Mapping[Hashable, str | None]
    ) -> list[Group]:
        """The agents, with the moves that are worth trying for each. `roles` has their declared spellings."""
        groups: dict[Hashable, Group] = {}
        for agent, moves in choices.items():
            best = (
                self._best([move.actions for move in moves])
                if roles[agent] in self._roles
                else (frozenset(),)
            )
            key = (roles[agent], best) if self._is_symmetric else agent
            groups.setdefault(key, ([], best))[0].append(agent)
        return list(groups.values())

    def _best(self, moves: Sequence[frozenset[str]]) -> tuple[frozenset[str], ...]:
        """What the quantifiers see of each move that no other dominates."""
        seen = dict.fromkeys(move & (self._helps | self._hurts) for move in moves)

        def dominates(one: frozenset[str], other: frozenset[str]) -> bool:
            return (
                one != other and self._hurts.isdisjoint(one - other) and self._helps.isdisjoint(other - one)
            )

        return tuple(move for move in seen if not any(dominates(other, move) for other in seen))


def _signs(norm: Norm) -> set[tuple[str, bool]]:
    """Each action that a quantifier may read at the present step, with True if it can help and False if it can hurt."""

    @cache
    def others_only(node: core.Node, inside: bool) -> core.Node:
        if isinstance(node, core.Action) and not inside:
            return core.FALSE
        if isinstance(node, core.Agents | core.LogWide):  # Like an `or`, these rise with their body.
            return core.Or((others_only(node.body, inside or isinstance(node, core.Agents)),))
        return node.map(lambda child: others_only(child, inside))

    formulas = [breach(norm)]
    if norm.every:
        formulas += [core.Known(norm.every.start), core.Known(norm.every.stop)]  # Either may help or hurt.
    return {sign for formula in formulas for sign in polarity(others_only(formula, False)).signs_now}


class Rescues:
    """The searches of one step, which share the joint moves that they try.

    `choices` has the moves that are open to each agent, which differ only in their actions.
    """

    def __init__(
        self, judge: Judge, choices: Mapping[Hashable, Sequence[Move]], roles: Mapping[Hashable, str | None]
    ) -> None:
        self._judge, self._choices, self._roles = judge, choices, roles
        self._tried: dict[tuple[frozenset[str], ...], dict[Hashable, list[str]]] = {}
        self._groups: dict[Influence, list[Group]] = {}

    def unavoidable(
        self,
        agent: Hashable,
        actions: frozenset[str],
        influence: Influence,
        cost: Callable[[list[str]], float] = len,
        floor: float = 0,
    ) -> list[str]:
        """The violations of these norms in the joint move where they `cost` least. Empty if one rescues the agent.

        No joint move costs less than the `floor`, so the search ends at one that costs that much.
        """
        if influence not in self._groups:
            self._groups[influence] = influence.groups(self._choices, self._roles)
        others = [([one for one in group if one != agent], best) for group, best in self._groups[influence]]
        actions &= influence.reads  # Moves that look alike to these norms share their trials.
        cheapest: list[str] = []
        for count, joint in enumerate(_joint_moves(others)):
            if count == MAX_TRIED:
                message = (
                    f"the action mask of `{agent}` needs more than {MAX_TRIED:,} joint moves of the other agents"
                    f" to be tried, because of {listed(influence.names)}"
                )
                raise error(
                    message, help="give `mask=False`; fines, verdicts and duties do not need the search"
                )
            violated = [
                name
                for name in self._breaches(joint | {agent: actions}).get(agent, ())
                if name in influence.names
            ]
            if cost(violated) <= floor:
                return violated
            cheapest = min(cheapest or violated, violated, key=cost)
        return cheapest

    def _breaches(self, joint: Mapping[Hashable, frozenset[str]]) -> dict[Hashable, list[str]]:
        key = tuple(joint[agent] for agent in self._choices)
        if key not in self._tried:
            moves = {agent: own[0]._replace(actions=joint[agent]) for agent, own in self._choices.items()}
            self._tried[key] = self._judge.breaches(moves)
        return self._tried[key]


def _joint_moves(groups: Sequence[Group]) -> Iterator[dict[Hashable, frozenset[str]]]:
    """Each way for the groups to move. Those in which all take the same of their moves come first."""
    widest = max((len(best) for _, best in groups), default=1)
    for place in range(widest):
        yield {agent: best[place % len(best)] for agents, best in groups for agent in agents}
    if widest > 1:
        # More than the limit are never asked for, and `product` would make them all at once.
        ways = (
            islice(combinations_with_replacement(best, len(agents)), MAX_TRIED) for agents, best in groups
        )
        everyone = [agent for agents, _ in groups for agent in agents]
        for way in product(*ways):
            yield dict(zip(everyone, chain.from_iterable(way), strict=True))
