"""Random rules, each "when this event and these measures, then (not) that event within a time", with exceptions.

`Machine` says what they mean without any of normdsl's code, and finds their conflicts by visiting every state.
"""

import operator
from dataclasses import dataclass
from functools import cache
from itertools import chain, combinations, product
from typing import NamedTuple

LEVELS = ["Low", "Medium", "High"]
COMPARISONS = {"=": operator.eq, "<": operator.lt, ">": operator.gt, ">=": operator.ge}


class Measure(NamedTuple):
    state: str
    comparison: str
    value: object

    def __str__(self):
        if isinstance(self.value, bool):
            return f"{'' if self.value else 'not '}a.{self.state}"
        return f"a.{self.state} {self.comparison} {self.value}"

    def holds(self, states):
        rank = LEVELS.index if self.value in LEVELS else float
        return COMPARISONS[self.comparison](rank(states[self.state]), rank(self.value))


class Response(NamedTuple):
    """With no `window`, it is about the trigger's own step."""

    event: str
    wanted: bool
    window: int | None

    def text(self, unit):
        within = "" if self.window is None else f"eventually[0, {self.window}{unit}] "
        return f"{'' if self.wanted else 'not '}{within}Does(a, {self.event})"


class Rule(NamedTuple):
    name: str
    trigger: str
    measures: tuple[Measure, ...]
    response: Response
    exceptions: tuple[tuple[Measure, Response | None], ...]

    def text(self, unit):
        condition = " and ".join([f"Does(a, {self.trigger})", *map(str, self.measures)])
        exceptions = "".join(
            f" unless {measure}" + (f" then {instead.text(unit)}" if instead else "")
            for measure, instead in self.exceptions
        )
        return f"norm {self.name} {{ forall a ({condition} -> {self.response.text(unit)}){exceptions} }}"

    def asks(self, states):
        """What the rule asks for if its trigger occurs in some states."""
        if not all(measure.holds(states) for measure in self.measures):
            return None
        return [self.response, *(instead for measure, instead in self.exceptions if measure.holds(states))][
            -1
        ]


FLAGS = [Measure(f"b{number}", "=", value) for number in range(4) for value in (True, False)]
RISKS = [Measure("risk", *test.split()) for test in ("= Low", "= Medium", ">= Medium", "< High", "= High")]
NUMBERS = [
    Measure(f"n{number}", sign, bound) for number in range(2) for sign in "<>" for bound in range(10, 60, 10)
]


@dataclass(frozen=True)
class Kind:
    """How rules are drawn. Times are timestamps, in minutes, if the `unit` is `min`, and else whole numbers."""

    events: int
    bans: float
    instant: float
    unit: str
    windows: tuple[int, ...] = (1, 2, 5, 10, 60)
    measures: tuple[list[Measure], ...] = (FLAGS, FLAGS, RISKS, NUMBERS)

    def draw(self, draws, size):
        """Half of the rules have exceptions, of which most ask for something else."""
        events = [f"E{number}" for number in range(self.events)]

        def measure():
            return draws.choice(draws.choice(self.measures))

        def response(trigger):
            event = draws.choice([event for event in events if event != trigger])
            window = None if draws.random() < self.instant else draws.choice(self.windows)
            return Response(event, draws.random() >= self.bans, window)

        def rule(name, trigger):
            measures = tuple(measure() for _ in range(draws.randrange(3)))
            exceptions = tuple(
                (measure(), response(trigger) if draws.random() < 0.6 else None)
                for _ in range(draws.choice([0, 0, 1, 2]))
            )
            return Rule(name, trigger, measures, response(trigger), exceptions)

        return [rule(f"R{number}", draws.choice(events)) for number in range(size)]

    def text(self, rules):
        lines = [f"action Does({{{', '.join(f'E{number}' for number in range(self.events))}}})"]
        lines += [f"sort Risk = {{{' < '.join(LEVELS)}}}", "state risk: Risk"]
        lines += [f"state b{number}: bool" for number in range(4)]
        lines += [f"state n{number}: number" for number in range(2)]
        return "\n".join([*lines, *(rule.text(self.unit) for rule in rules)])


def small_kinds():
    """Few enough events, states and times for `Machine`."""
    for unit, (events, bans, instant) in product(("", "min"), [(4, 0.3, 0), (3, 0.3, 0.4), (4, 0.35, 0.7)]):
        yield Kind(events, bans, instant, unit, (1, 2), (FLAGS[:2], RISKS))


SMALL_STATES = [{"b0": flag, "risk": level} for flag in (False, True) for level in LEVELS]


def subsets(items):
    return map(
        frozenset, chain.from_iterable(combinations(sorted(items), size) for size in range(len(items) + 1))
    )


class Machine:
    """The histories that keep some rules. A state is the open responses, each with its rule and the time left.

    Time passes in ticks. With `ties`, as on timestamps, any number of steps may share one.
    """

    def __init__(self, rules, ties):
        self.rules, self.ties = rules, ties
        responses = [
            one for rule in rules for one in (rule.response, *(pair[1] for pair in rule.exceptions)) if one
        ]
        self.triggers = {rule.trigger for rule in rules}
        self.choices = list(subsets(self.triggers | {one.event for one in responses}))
        self.valuations = list(
            {tuple(rule.asks(one) for rule in rules): one for one in SMALL_STATES}.values()
        )
        self._finishes = {}

    def step(self, state, events, states):
        """The state after a step, or None if that violates a rule."""
        raised = [(rule.name, rule.asks(states)) for rule in self.rules if rule.trigger in events]
        after = {}
        for (name, event, wanted), left in [
            *state,
            *(((name, *one[:2]), one.window) for name, one in raised if one),
        ]:
            if (event in events) != wanted and (left is None or not wanted):
                return None
            if left is not None and event not in events:
                after[name, event, wanted] = (min if wanted else max)(
                    left, after.get((name, event, wanted), left)
                )
        return frozenset(after.items()) if self.ties else self.tick(after.items())

    def tick(self, state):
        if any(wanted and not left for (_, _, wanted), left in state):
            return None
        return frozenset((response, left - 1) for response, left in state if left)

    @cache  # noqa: B019
    def after(self, state):
        steps = {self.step(state, *step) for step in product(self.choices, self.valuations)}
        return (steps | {self.tick(state)}) - {None}

    def reachable(self, start):
        seen, todo = {start}, [start]
        for state in todo:
            yield state
            todo += self.after(state) - seen
            seen |= self.after(state)

    def finishes(self, state):
        """Whether some way to go on leaves no duty open."""
        if state not in self._finishes:
            self._finishes[state] = any(
                not any(wanted for (_, _, wanted), _ in one) for one in self.reachable(state)
            )
        return self._finishes[state]

    @cache  # noqa: B019
    def _can_keep(self, state, done, states):
        ways = (self.step(state, events, dict(states)) for events in self.choices if events >= done)
        return any(after is not None and self.finishes(after) for after in ways)

    def can_keep(self, state, done, states):
        names = {rule.name for rule in self.rules}
        own = frozenset(one for one in state if one[0][0] in names)
        return self._can_keep(own, done & self.choices[-1], tuple(states.items()))


class BruteForce:
    def __init__(self, rules, ties):
        self.rules = {rule.name: rule for rule in rules}
        self.machine = cache(lambda names: Machine([self.rules[name] for name in sorted(names)], ties))

    def is_conflict(self, names, state, done, states):
        """Whether just these rules cannot be kept at a step that has some of their triggers, though any fewer can."""
        whole = self.machine(names)
        return (
            done <= whole.triggers
            and not whole.can_keep(state, done, states)
            and all(self.machine(names - {name}).can_keep(state, done, states) for name in names)
        )

    def conflicts(self):
        """The sets that are a conflict in some situation, and hold no smaller such set."""
        found = []
        for names in subsets(self.rules):
            if names and not any(smaller < names for smaller in found):
                machine = self.machine(names)
                situations = product(
                    machine.reachable(frozenset()), subsets(machine.triggers), machine.valuations
                )
                found += [names] if any(self.is_conflict(names, *one) for one in situations) else []
        return found

    def confirms(self, names, steps):
        """Whether a history of times, events and states keeps some rules until a conflict at its last step."""
        machine, state, now = self.machine(names), frozenset(), steps[0][0]
        for at, (time, events, states) in enumerate(steps):
            for _ in range(time - now):
                state = state and machine.tick(state)
            if state is None or at == len(steps) - 1:
                return state is not None and self.is_conflict(names, state, events, states)
            state, now = machine.step(state, events, states), time + (not machine.ties)
        return False

    def implies(self, premise, conclusion):
        """Whether no history keeps one rule and violates another."""
        first, second = self.machine(frozenset([premise])), self.machine(frozenset([conclusion]))
        both = self.machine(frozenset([premise, conclusion]))
        seen, todo = set(), [(frozenset(), frozenset())]
        for one, other in todo:
            if other is None or any(wanted for (_, _, wanted), _ in other):
                if first.finishes(one) if other is None else not any(wanted for (_, _, wanted), _ in one):
                    return False
                if other is None:
                    continue
            steps = product(both.choices, both.valuations)
            moves = {(first.step(one, *step), second.step(other, *step)) for step in steps}
            new = {
                move for move in moves | {(first.tick(one), second.tick(other))} if move[0] is not None
            } - seen
            seen |= new
            todo += new
        return True
