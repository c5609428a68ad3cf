"""The manual's page on worlds, written out on whole histories. It shares no code with the engine.

A history is a list of steps, and a step has a `Row` for each agent.
"""

import math
from dataclasses import replace
from datetime import timedelta
from itertools import pairwise, product

from support import literal
from support.case import AGGREGATES, FORWARD, Case, Rule
from support.games import ACTIONS, actions_of, formulas_of, parts_of

MOVES = range(1 << len(ACTIONS))


class _SoFar(literal.Literal):
    """A game that goes on: no step can come before the next tick, and one will come then."""

    def __init__(self, game, rule, history):
        self._next = game.time(len(history))
        as_of = self._next - timedelta(seconds=1) if game.tick else None
        super().__init__(Case(rule, tuple(row for step in history for row in step), True, as_of))

    def _value(self, tree, at):
        match tree:
            case ("last",) | ("next", None | (0, None, _), ("true",)):
                return tree[0] == "next"
        return super()._value(tree, at)

    def _is_open(self, forward, here, high, unit):
        if forward and high is not None:
            return literal.position(self._next, unit) <= here + high
        return super()._is_open(forward, here, high, unit)

    def periods(self, history, places, parts):
        """With timestamps, a period that ends at the next tick has had all its steps."""
        rule, step = self.case.rule, history[-1].time
        for begin, truths in super().periods(history, places, parts):
            if rule.unit and begin + timedelta(hours=rule.every[0]) == self._next:
                truths = self._whole(history, places, parts, begin)
            if begin <= step:
                yield begin, truths

    def _whole(self, history, places, parts, begin):
        steps = [at for row, at in zip(history, places, strict=True) if row.time >= begin]
        truths = next(found for start, found in super().periods(history, places, parts) if start == begin)
        return [
            truths[0],
            *(
                old or literal.some(self.value(part, at) for at in steps)
                for old, part in zip(truths[1:], parts[1:], strict=True)
            ),
        ]


def is_monotone(rule):
    """Whether a verdict on a history so far is sure to stand. One that asks if the future is known yet is not."""
    asking = (
        part
        for part in parts_of(*formulas_of(rule))
        if part[0] == "known" or (part[0] in AGGREGATES and part[3] is None)
    )
    return not any(inner[0] in (*FORWARD, "var") for inner in parts_of(*asking))


def lost(game, history, agent):
    """All that an agent has been fined, in a game that goes on."""
    total, share = 0, game.keys["repair_share"]
    for k, rule in enumerate(game.rules if history else ()):
        log = _SoFar(game, rule, history)
        own = log.histories[f"p{agent}"]
        places = [{"a": (own, i), "here": "a"} for i in range(len(own))]
        parts = [rule.condition, rule.requirement, rule.unless or ("false",), rule.otherwise or ("false",)]
        if rule.every:
            occasions = [truths for _, truths in log.periods(own, places, parts)]
        else:
            occasions = [[log.value(part, at) for part in parts] for at in places if log.value(parts[0], at)]
        for *truths, repair in occasions:
            if truths == [True, False, False]:
                total += game.keys["stakes"][f"N{k}"] * (1 if repair is False else share)
    return total


class Step:
    """The world's lines, read by one agent at the last step of a history. `held` has a number for each draw."""

    def __init__(self, game, history, agent, held=None):
        self._game, self._held_draws = game, held
        self._log = literal.Literal(
            Case(Rule(("true",), ("true",)), tuple(row for step in history for row in step))
        )
        self._at = {"a": (self._log.histories[f"p{agent}"], len(history) - 1), "here": "a"}
        self._row, self.draws = history[-1][agent], {}

    def outcomes(self, tree, site=()):
        """Each value that a tree may have, with its chance. `site` tells its draws from those of other lines."""
        return [(chance, self._log.value(one, self._at)) for chance, one in self._drawn(tree, site) if chance]

    def _drawn(self, tree, site):
        match tree:
            case ("call", "chance", probability):
                chance = self._log.value(probability, self._at)
                if self._held_draws is None:
                    true = min(1, max(0, chance or 0))
                    self.draws[site] = true
                else:
                    true = float(self._held_draws[site] < (chance or 0))
                return (
                    [(1, ("const", None))] if chance is None else [(true, ("true",)), (1 - true, ("false",))]
                )
            case ("call", "pick", *options):
                self.draws[site] = [(1 / len(options), place) for place in range(len(options))]
                options = options if self._held_draws is None else [options[self._held_draws[site]]]
                return [(1 / len(options), option) for option in options]
            case ("if" | "and" | "or" as kind, *parts):
                drawn = (self._drawn(part, (*site, place)) for place, part in enumerate(parts))
                return [(chance, (kind, *values)) for chance, values in jointly(drawn)]
        return [(1, tree)]

    def all_draws(self, other):
        """Each way in which the draws of the `next` lines may fall, for this step and another under the same luck."""
        self.draws, other.draws = {}, {}
        self.following(), other.following()
        ways = jointly(_stretches(draw, other.draws[site]) for site, draw in self.draws.items())
        return [(chance, dict(zip(self.draws, numbers, strict=True))) for chance, numbers in ways if chance]

    def open_actions(self):
        return {
            name
            for name in ACTIONS
            if all(self._log.value(test, self._at) for one, test in self._game.can if one == name)
        }

    def payoffs(self):
        """For each `pay` line, its outcomes."""
        return [
            [
                (chance, value or 0)
                for chance, value in self.outcomes(("if", condition, amount, ("const", 0)), (k,))
            ]
            for k, (amount, condition) in enumerate(self._game.pay)
        ]

    def _held(self, state, tree):
        for chance, value in self.outcomes(tree, (state.name,)):
            if value is None:
                yield chance, self._row.states[state.name]
            elif state.bounds:
                yield chance, float(min(max(math.floor(value + 0.5), state.bounds[0]), state.bounds[1]))
            else:
                yield chance, float(value) if state.name in "xy" else value

    def _afresh(self):
        return {
            name: self.outcomes(
                ("call", "chance", ("const", values))
                if name == "ok"
                else ("call", "pick", *(("const", v) for v in values)),
                (name,),
            )
            for name, values in self._game.drawn.items()
        }

    def initial(self):
        """For each state, the outcomes of its first value."""
        return {
            state.name: list(self._held(state, state.initial)) for state in self._game.states
        } | self._afresh()

    def following(self):
        """For each state, the outcomes of its next value."""
        return {
            state.name: list(self._held(state, state.next or ("const", None))) for state in self._game.states
        } | self._afresh()


def _stretches(draw, other):
    """A pick's options, or the stretches into which two probabilities cut the numbers from 0 to 1."""
    if isinstance(draw, list):
        return draw
    return [(high - low, (low + high) / 2) for low, high in pairwise([0, *sorted([draw, other]), 1])]


def jointly(draws):
    """The outcomes of independent draws together."""
    return [
        (math.prod(chance for chance, _ in outcome), [value for _, value in outcome])
        for outcome in product(*draws)
    ]


class Plan:
    """One agent's dynamic programme over all the norms and all the moves at once, with nothing remembered."""

    def __init__(self, game, agent, tail_length):
        self._game, self._agent, self._tail_length = game, agent, tail_length
        keys = game.keys
        self._gains = {name: keys["tip"] * 0.5 / len(ACTIONS) - keys["costs"][name] for name in ACTIONS}
        groups = []
        for place, actions in enumerate([*map(_taken_now, game.pay), *({name} for name in ACTIONS)]):
            joined = [group for group in groups if group[0] & actions]
            groups = [group for group in groups if group not in joined]
            groups.append(
                (actions.union(*(one for one, _ in joined)), [place, *(k for _, ks in joined for k in ks)])
            )
        self._netted = [lines for _, lines in groups]

    def values(self, history, coming):
        """By move, its worth less the best one's. `coming` is the next step, with its states and no actions."""
        repeated = history[-self._game.keys["lately"] :] if len(coming) > 1 else []
        plans = []
        for step in repeated or [coming]:
            expected = [replace(row, actions=old.actions) for row, old in zip(coming, step, strict=True)]
            plans.append(self._by_move(history, expected, 0))
        values = [sum(plan.get(move, -math.inf) for plan in plans) / len(plans) for move in MOVES]
        return [value - max(values) for value in values]

    def _with(self, step, **changes):
        return [replace(row, **changes) if k == self._agent else row for k, row in enumerate(step)]

    def _by_move(self, history, coming, level, idle=None):
        """Fines count as all that has been lost so far, less what had been by the step before.

        In the tail, `idle` is the history, with this step, of an agent who has done nothing since the tail began.
        """
        game, agent, depth = self._game, self._agent, self._game.keys["depth"]
        standing = [*history, self._with(coming, actions=frozenset())]
        idle = standing if level == depth else idle
        open_actions, values = Step(game, standing, agent).open_actions(), {}
        before = lost(game, history, agent)
        for move in (move for move in MOVES if actions_of(move) <= open_actions):
            longer = [*history, self._with(coming, actions=actions_of(move))]
            step = Step(game, longer, agent)
            pay = self._pay(step, actions_of(move))
            if idle:
                idle_pay = self._pay(Step(game, idle, agent), frozenset())
                pay = [min(0, sum(pay[k] - idle_pay[k] for k in lines)) for lines in self._netted]
            values[move] = sum(pay) - (lost(game, longer, agent) - before)
            if level + 1 < depth + self._tail_length:
                future = _mean(
                    (chance, max(self._by_move(longer, after, level + 1, still_idle).values()))
                    for chance, after, still_idle in self._futures(step, longer, idle)
                )
                values[move] += future * (1 if idle else game.keys["discount"])
        return values

    def _futures(self, step, history, idle):
        """Each next step with its chance, and in the tail the idle agent's history under the same draws."""
        if not idle:
            yield from ((chance, after, None) for chance, after in self._steps_after(step, history))
            return
        for chance, draws in step.all_draws(Step(self._game, idle, self._agent)):
            (_, after), (_, idle_after) = (
                next(self._steps_after(Step(self._game, one, self._agent, draws), one))
                for one in (history, idle)
            )
            yield chance, after, [*idle, self._with(idle_after, actions=frozenset())]

    def _pay(self, step, actions):
        """What each line pays on average, and then each action's own gain."""
        return [*map(_mean, step.payoffs()), *(self._gains[name] * (name in actions) for name in ACTIONS)]

    def _steps_after(self, step, history):
        """The others go on with the same moves, and their own states stay as they are."""
        following, time = step.following(), self._game.time(len(history))
        shared = {state.name for state in self._game.states if state.shared}
        chances = {}
        for chance, values in jointly(following.values()):
            chances[tuple(values)] = chances.get(tuple(values), 0) + chance
        for values, chance in chances.items():
            states = dict(zip(following, values, strict=True))
            common = {name: states[name] for name in shared}
            others = [replace(row, time=time, states=row.states | common) for row in history[-1]]
            yield chance, self._with(others, states=states)


def _taken_now(tree):
    """The actions that a tree reads at its own step."""
    if not isinstance(tree, tuple) or tree[0] in ("previous", "earlier"):
        return set()
    return set().union(
        *({part} if isinstance(part, str) and part in ACTIONS else _taken_now(part) for part in tree)
    )


def _mean(outcomes):
    return sum(chance * value for chance, value in outcomes)
