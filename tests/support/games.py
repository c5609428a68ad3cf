"""Small random games, as the trees of `support.case`, and a way to play any game move by move.

A draw is the tree `("call", "chance", p)` or `("call", "pick", *options)`.
"""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

import numpy as np
from hypothesis import reject

import normdsl
from normdsl.game.planner.planner import Planner, Planning
from normdsl.game.population import Population
from normdsl.induction.config import InductionConfig
from normdsl.induction.game import build_game
from normdsl.language.core import Type
from normdsl.runner.config.base import ConfigContext
from support.case import AGGREGATES, BACKWARD, FORWARD, VOCABULARY, Row, Rule, text
from support.formulas import Writer

ACTIONS = "ABC"
VALUES = {"x": [1, 0, 2, 0.3, -1.5], "y": [1, 0, 3], "ok": [True, False], "unit": ["icu", "er"]}
# A Thursday evening before a long weekend.
START = datetime(2024, 3, 28, 20, tzinfo=UTC)
FEATURES = frozenset({"future", "states", "aggregates", "let", "agents", "clauses", "every", "days"})
_STATED_LIMITS = (
    "inside a window with no end",
    "spells depend on later steps",
    "no whole number of ticks",
    "over 256 values",
    "tells three agents apart",
    "unrolls to over",
    "a chance lies between 0 and 1",
)


@dataclass(frozen=True)
class State:
    name: str
    shared: bool
    initial: tuple
    bounds: tuple | None = None
    next: tuple | None = None

    def lines(self):
        bounds = " in {}..{}".format(*self.bounds) if self.bounds else ""
        yield f"{'shared' if self.shared else 'own'} {self.name}{bounds} = {text(self.initial)}"
        if self.next:
            yield f"next {self.name} = {text(self.next)}"


@dataclass(frozen=True)
class SmallGame:
    """`roles` has each agent's, with equal ones together. `drawn` is the stage's `states`, and `keys` has others."""

    rules: tuple
    roles: tuple
    states: tuple = ()
    can: tuple = ()
    pay: tuple = ()
    drawn: dict = field(default_factory=dict)
    tick: timedelta | None = None
    keys: dict = field(default_factory=dict)

    def source(self):
        lines = [line for state in self.states for line in state.lines()]
        lines += [f"can {action} when {text(condition)}" for action, condition in self.can]
        lines += [f"pay {text(amount)} when {text(condition)}" for amount, condition in self.pay]
        world = "world for a, t {\n  " + "\n  ".join(lines) + "\n}\n" if lines else ""
        return world + "".join(rule.source(f"N{k}") for k, rule in enumerate(self.rules))

    def stage_keys(self):
        time = {"tick": self.tick, "start": START.replace(tzinfo=None)} if self.tick else {}
        return {
            "experts": {role: self.roles.count(role) for role in self.roles},
            "enforced": [f"N{k}" for k in range(len(self.rules))],
            "states": self.drawn,
            **time,
            **self.keys,
        }

    def time(self, step):
        """The first step is step 0."""
        return START + step * self.tick if self.tick else step + 1

    def start(self, seed=0):
        """Its `Table`. A game that the manual leaves out is no example."""
        try:
            return Table(VOCABULARY + self.source(), seed, **self.stage_keys())
        except normdsl.InputError as refusal:
            if any(reason in str(refusal) for reason in _STATED_LIMITS):
                reject()
            raise

    def rows(self, table):
        """The steps that have been played, by step and agent."""
        record, model = table.population.record, table.game.model
        states = [(state, model.decoded(state, values)) for state, values in record.states(model)]
        return [
            [
                Row(
                    f"p{agent}",
                    self.time(step),
                    actions_of(record.moves[step, agent]),
                    role,
                    {
                        one.name: (cells[step] if one.shared else cells[step, agent]).item()
                        for one, cells in states
                    },
                )
                for agent, role in enumerate(self.roles)
            ]
            for step in range(table.population.step)
        ]

    def __repr__(self):
        return f"{self.source()}{self.stage_keys()}"


def actions_of(move):
    return frozenset(name for place, name in enumerate(ACTIONS) if move >> place & 1)


def configured(source, **keys):
    """The stage's keys, and the norms of a text."""
    norms = normdsl.parse(source)
    return InductionConfig.model_validate(keys, context=ConfigContext(norms)), norms


class Table:
    """A game whose moves are the test's to make. The keys are the stage's."""

    def __init__(self, source, seed=0, **keys):
        self.config, self.norms = config, norms = configured(source, **{"experts": 1} | keys)
        self.game = game = build_game(config, norms)
        self.population = Population(
            game.model,
            game.role_of,
            game.stakes * game.enforced,
            np.random.default_rng(seed),
            lately=config.lately,
            ahead=config.depth + game.problems.longest_tail,
        )

    def play(self, moves):
        """One step, with a move for each agent as the bits of its actions."""
        population = self.population
        population.record.moves[population.step] = moves
        population.play(population.uniforms(1)[0], np.empty((0, 0)))

    def play_at_random(self, random, steps):
        densities = [random.choice([0.5, 0.5, 0.2, 0.85]) for _ in self.game.actions]
        for _ in range(steps):
            self.play(
                [
                    sum((random.random() < density) << place for place, density in enumerate(densities))
                    for _ in self.game.role_of
                ]
            )

    def seen(self, agent):
        """The states that an agent sees at the coming step."""
        model = self.game.model
        values = {state: model.decoded(state, self.population.read(state.gate)) for state in model.states}
        return {
            state.name: bool(cells[agent]) if state.type is Type.BOOL else cells[agent].item()
            for state, cells in values.items()
        }

    def planner(self, problems=None):
        config = self.config
        planning = Planning(config.depth, config.discount, config.temperature, config.effort)
        return Planner(problems or self.game.problems, self.population, planning)

    def values(self, agent=0):
        """By move, what it is worth to an agent who follows the enforced norms, less the best one's worth."""
        return self.planner().values(agent, np.flatnonzero(self.game.enforced).tolist())


def rewritten(tree, change):
    """The tree with `change` applied to each part, from the leaves up."""
    if not isinstance(tree, tuple) or not tree or not isinstance(tree[0], str):
        return tree
    return change(tuple(rewritten(part, change) for part in tree))


def parts_of(*trees):
    found = []
    for tree in trees:
        rewritten(tree, lambda part: found.append(part) or part)
    return found


def formulas_of(rule):
    parts = rule.condition, rule.requirement, rule.unless, rule.otherwise, *(rule.every or ())[1:]
    return [part for part in parts if part]


def rewritten_rule(rule, change):
    parts = {
        name: rewritten(getattr(rule, name), change)
        for name in ("condition", "requirement", "unless", "otherwise")
    }
    every = rule.every and (rule.every[0], *(rewritten(part, change) for part in rule.every[1:]))
    return replace(rule, **parts, every=every)


class Designer:
    """Draws the parts of one game. No window is over twice as wide as `widest`, unless it looks back with no end."""

    def __init__(self, random, features=FEATURES, widest=4, ticks=(None, None, None, 1, 0.5, 1.5, 2, 9)):
        hours = random.choice(ticks)
        self.random, self.widest, self.tick = random, widest, hours and timedelta(hours=hours)
        features = features - {"days"} if hours and hours < 2 else features
        self.writer = Writer(random, frozenset(features), "h" if hours else "", widest)
        self.past = replace(self.writer, features=self.writer.features - {"future"})
        self.pick = self.writer.pick

    def bounded(self, tree):
        if tree[0] not in (*BACKWARD, *FORWARD, *AGGREGATES, "count"):
            return tree
        low, high, unit = tree[1] or (0, None, self.writer.unit)
        may_be_endless = (tree[0] == "next" or tree[0] not in FORWARD) and "days" not in unit
        if (high is None and may_be_endless) or (high is not None and high <= 2 * self.widest):
            return tree
        return tree[0], (low, low + self.random.randint(0, self.widest), unit), *tree[2:]

    def rule(self, depth):
        rule = rewritten_rule(self.writer.rule(self.random.randint(1, depth)), self.bounded)
        if rule.every and self.tick and self.tick != timedelta(hours=0.5):
            hours = self.tick / timedelta(hours=1) * (1 + (self.tick == timedelta(hours=1.5)))
            rule = replace(rule, every=(int(hours * min(rule.every[0], 3)), *rule.every[1:]))
        return rule

    def duty(self):
        """A norm that ties a move to a later one, which a random formula seldom does."""
        cause, cure, other = (("Does", "a", self.pick(*ACTIONS)) for _ in range(3))
        window = (low := self.pick(0, 1, 1, 2)), low + self.pick(0, 1, 2), self.writer.unit
        cure = self.pick(
            cure, cure, cure, ("not", cure), ("and", cure, self.writer.atom()), self.writer.atom()
        )
        sides = self.pick(
            (cause, (self.pick("later", "eventually", "always"), window, cure)),
            (cause, ("until", window, ("not", other), cure)),
            ((self.pick("earlier", "once"), window, cause), cure),
            (cure, (self.pick("earlier", "historically"), window, cause)),
        )
        rule = Rule(*sides, self.pick(None, None, other), unit=self.writer.unit)
        rule = replace(rule, otherwise=self.pick(None, None, other, ("later", window, other)))
        return rewritten_rule(rule, self.bounded)

    def constant(self, name):
        value = self.pick(*VALUES[name])
        return (str(value).lower(),) if name == "ok" else ("const", value)

    def chance(self):
        computed = self.pick(
            ("/", ("state", "a", "x"), ("const", 3)), ("/", ("const", 1), ("state", "a", "y"))
        )
        chosen = "if", ("Does", "a", self.pick(*ACTIONS)), ("const", 0.8), ("const", 0.1)
        return "call", "chance", self.pick(("const", self.pick(0.3, 0.5, 0.75)), computed, chosen)

    def term(self, name, draws, depth):
        """Something of the state's type, with a draw in it if `draws`."""
        own, condition = ("state", "a", name), self.past.formula(self.pick(0, depth))
        if name == "ok":
            return (self.pick("and", "or"), condition, self.chance()) if draws else condition
        then, otherwise = self.constant(name), self.pick(own, self.constant(name))
        if name != "unit":
            then = self.pick(
                ("+", own, ("const", self.pick(1, -1, 0.5))), self.past.term(self.pick(0, depth)), then
            )
        if draws and self.pick(True, False):
            return "call", "pick", then, otherwise, *self.pick((), (self.constant(name),))
        return (
            "if",
            self.chance() if draws else self.pick(condition, ("Does", "a", self.pick(*ACTIONS))),
            then,
            otherwise,
        )

    def world(self, draws, depth):
        """The keywords of a `SmallGame`, with at most so many draws at a step."""
        kinds = {name: self.pick("own", "own", "shared") for name in VALUES}
        lucky = self.random.sample([*VALUES, "pay"], draws)
        drawn = {
            name: 0.3 if name == "ok" else self.random.choices(VALUES[name], k=self.pick(2, 3))
            for name in lucky
            if name != "pay" and self.pick(True, False, False)
        }

        def for_everyone(tree):
            match tree:
                case ("Does" | "Role" as kind, "a", name):
                    return self.pick("exists", "forall"), "z", "Doctor", (kind, "z", name)
                case ("state", "a", name) if kinds[name] == "own" or name in drawn:
                    return self.constant(name)
                case ("same", *_):
                    return ("false",)
            return tree

        def before_moves(tree):
            return ("previous", None, tree) if tree[0] == "Does" else tree

        states = []
        for name in (name for name in VALUES if name not in drawn):
            shared, bounds = (
                kinds[name] == "shared",
                self.pick(None, (-2, 3), (-2, 4)) if name in "xy" else None,
            )
            initial, other = (self.constant("y" if bounds else name) for _ in range(2))
            if name != "ok":
                by_role = "if", ("Role", "a", "Chief"), other, initial
                initial = self.pick(initial, ("call", "pick", initial, other), *[by_role] * (not shared))
            following = rewritten(self.term(name, name in lucky, depth), self.bounded)
            following = rewritten(following, for_everyone) if shared else following
            states.append(State(name, shared, initial, bounds, self.pick(*[following] * 4, None)))
        can = [
            (
                self.pick(*ACTIONS),
                rewritten(rewritten(self.past.formula(self.pick(0, depth)), self.bounded), before_moves),
            )
            for _ in range(self.pick(0, 1, 1, 2))
        ]
        pay = []
        for place in range(self.pick(1, 2, 3)):
            act = "Does", "a", self.pick(*ACTIONS)
            amount = self.pick(
                ("const", self.pick(1, -0.7, 2.5)), self.term("x", place == 0 and "pay" in lucky, depth)
            )
            condition = self.pick(act, act, ("and", act, self.past.atom()), self.past.formula(depth))
            pay.append((rewritten(amount, self.bounded), rewritten(condition, self.bounded)))
        return {"states": tuple(states), "can": tuple(can), "pay": tuple(pay), "drawn": drawn}

    def game(self, rules, agents, world, **keys):
        roles = sorted(["Chief", *(self.pick("Chief", "Assistant", "Nurse") for _ in range(agents - 1))])
        keys = {
            "stakes": {f"N{k}": self.pick(2, 5, 0.6) for k in range(len(rules))},
            "repair_share": self.pick(0.5, 0.25, 0, 1),
            "costs": {name: self.pick(0, 0.4, -1, 1.3) for name in ACTIONS},
            "tip": self.pick(0, 0.9),
        } | keys
        return SmallGame(tuple(rules), tuple(roles), **world, tick=self.tick, keys=keys)
