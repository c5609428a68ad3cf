"""Small random worlds, each as text and as Python, and every short history that one allows."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, product

import numpy as np

import normdsl
from normdsl.evaluate.batch import bits
from normdsl.evaluate.batch.evaluator import Evaluator
from normdsl.evaluate.batch.outside import OutsideLog
from normdsl.language.model import Clock
from normdsl.solver.footprint import breach
from normdsl.solver.history import Domain, Trace, TraceStep

LENGTH = 5

# The Python side reads the states `ill` and `n`, the actions `X` and `Y`, a `coin`, and how many `others` do Z.
NEXT_ILL = {
    None: "ill",
    "X": "X",
    "X and chance(0.5)": "X and coin",
    "a.ill or Y": "ill or Y",
    "(a.ill or X) and not Y": "(ill or X) and not Y",
    "not a.ill": "not ill",
    "a.n = 0": "n == 0",
}
NEXT_N = {
    None: "n",
    "a.n + 1": "n + 1",
    "a.n - 1": "n - 1",
    "a.n / 2 - 0.25": "n / 2 - 0.25",
    "if X then a.n - 1 else a.n": "n - 1 if X else n",
    "if Y then 2 else a.n - 0.5": "2 if Y else n - 0.5",
    "if X then 0 else a.n + 1": "0 if X else n + 1",
    "2 / a.n": "2 / n if n else n",
    "a.n + 1 - count b: P (b != a and Z)": "n + 1 - others",
}
CAN = {
    "true": "True",
    "false": "False",
    "not a.ill": "not ill",
    "a.ill": "ill",
    "a.n > 0": "n > 0",
    "a.n = 2": "n == 2",
    "a.n < 2 or a.ill": "n < 2 or ill",
}
CONDITIONS = [
    "true",
    "X",
    "Y",
    "a.ill",
    "not a.ill",
    "a.n = 0",
    "a.n = 1",
    "a.n = 2",
    "previous X",
    "t mod 2 = 0",
]
DUTIES = ["X", "Y", "not X", "not Y", "(X or Y)"]
GOALS = ["a.ill", "not a.ill", "a.n > 0", "a.n = 1"]
TIMINGS = ["{}", "{}", "next {}", "eventually[0, 1] {}", "later[1, 2] {}", "always[0, 1] {}"]


def spelt(text):
    return re.sub(r"\b[XY]\b", r"Does(a, \g<0>)", text).replace("and Z", "and Does(b, Z)")


@dataclass(frozen=True)
class SmallWorld:
    ill: bool
    n: int
    next_ill: str | None
    next_n: str | None
    can_x: str
    can_y: str
    rules: tuple[str, ...]

    @classmethod
    def drawn(cls, choose):
        """`choose` picks one of a list."""
        rules = (
            f"{choose(CONDITIONS)} -> {choose(TIMINGS).format(choose(DUTIES * 2 + GOALS))}" for _ in range(2)
        )
        parts = ([False, True], [0, 1, 2], NEXT_ILL, NEXT_N, CAN, CAN)
        return cls(*(choose(list(part)) for part in parts), tuple(rules))

    def text(self, with_world=True):
        lines = [
            f"own ill = {str(self.ill).lower()}",
            f"own n in 0..2 = {self.n}",
            *(f"next {name} = {term}" for name, term in (("ill", self.next_ill), ("n", self.next_n)) if term),
            f"can X when {self.can_x}",
            f"can Y when {self.can_y}",
        ]
        body = "\n".join(line if line.startswith("can") else spelt(line) for line in lines)
        # `t mod 1` asks for whole-number times.
        norms = (
            f"norm {name} {{ forall a, t (t mod 1 = 0 and {spelt(rule)}) }}"
            for name, rule in zip("AB", self.rules, strict=True)
        )
        world = [f"world for a {{\n{body}\n}}"] if with_world else []
        return "\n".join(
            ["role P", "action Does({X, Y, Z})", "state ill: bool", "state n: number", *world, *norms]
        )

    @cached_property
    def norms(self):
        return normdsl.parse(self.text())

    def moves(self, states):
        closed = {
            name for name, can in (("X", self.can_x), ("Y", self.can_y)) if not eval(CAN[can], dict(states))
        }
        return [frozenset(move) for move in ("", "X", "Y", "XY") if closed.isdisjoint(move)]

    def following(self, step, others=(0, 1, 2, 3)):
        """The states that may come after a step."""
        found = set()
        for coin, count in product((False, True), others):
            names = {
                **step.states,
                "X": "X" in step.actions,
                "Y": "Y" in step.actions,
                "coin": coin,
                "others": count,
            }
            n = int(np.clip(np.floor(eval(NEXT_N[self.next_n], names) + 0.5), 0, 2))
            found.add((bool(eval(NEXT_ILL[self.next_ill], names)), n))
        return [{"ill": ill, "n": n} for ill, n in sorted(found)]

    def ways_on(self, past, states, length):
        """Every history of so many steps that goes on from some steps and the states of one more."""
        known = {}

        def extended(steps, now):
            for move in self.moves(now):
                step = TraceStep(len(steps) + 1, move, now)
                if step.time == length:
                    yield Trace("P", (*steps, step))
                    continue
                key = move, *now.values()
                for following in known.get(key) or known.setdefault(key, self.following(step)):
                    yield from extended((*steps, step), following)

        return Table(self.norms.vocabulary, list(extended(tuple(past), states)))

    @cached_property
    def short(self):
        return self.ways_on((), {"ill": self.ill, "n": self.n}, LENGTH)

    def steps_of(self, witness):
        """A witness's steps, once it is checked that they and those of its other agents obey the world."""
        histories = {}
        for (agent, time), group in groupby(witness, lambda row: (row["agent"], row["t"])):
            rows = list(group)
            actions = frozenset(row["action"] for row in rows) - {None}
            states = {"ill": rows[0]["ill"], "n": rows[0]["n"]}
            histories.setdefault(agent, []).append(TraceStep(time, actions, states))
        for steps in histories.values():
            assert [step.time for step in steps] == list(range(1, len(steps) + 1))
            assert steps[0].states == {"ill": self.ill, "n": self.n}
            for at, step in enumerate(steps):
                assert step.actions - {"Z"} in self.moves(step.states)
                others = sum("Z" in other[at].actions for other in histories.values() if other is not steps)
                assert step is steps[-1] or steps[at + 1].states in self.following(step, [others])
        return histories["example"]


class Table:
    """Histories of one length, which go on afterwards."""

    def __init__(self, vocabulary, histories):
        self.histories = histories
        self.log = Domain(vocabulary, Clock.WHOLE).log(histories)
        self.evaluator = Evaluator(self.log, OutsideLog(open=True))

    def true(self, formula):
        """Where a formula is certain, by history and step."""
        return bits.unpack(self.evaluator.truth(formula).true, len(self.log)).reshape(len(self.histories), -1)

    def broken(self, norms):
        return np.any([self.true(breach(norm)).any(axis=1) for norm in norms], axis=0)


def world_findings(world):
    result = normdsl.lint(world.norms)
    assert result.status != 3
    return [finding for finding in result if re.search(r"\b(this|the) world\b", finding.message)]


def check_is_true(world, finding):
    norm, short = finding.involved[0], world.short
    steps = world.steps_of(finding.witness) if finding.witness else None
    by_time = re.search(r"violates it by t = (\d+)", finding.message)
    if finding.code == "never-applies":
        assert not short.true(norm.condition).any()
    elif by_time:
        assert world.ways_on((), short.histories[0].steps[0].states, int(by_time[1])).broken([norm]).all()
    elif finding.code == "impossible":
        assert not (short.true(norm.condition) & short.true(norm.requirement)).any()
    elif finding.code in ("dead-end", "conflict"):
        *past, now = steps
        assert not past or not Table(world.norms.vocabulary, [Trace("P", tuple(past))]).broken(
            finding.involved
        )
        ways = world.ways_on(past, now.states, len(steps) + (3 if finding.code == "conflict" else 2))
        assert ways.broken(finding.involved).all()
        if "does nothing" in finding.message:
            idle = [not any(step.actions for step in history.steps) for history in short.histories]
            assert not short.broken([norm])[idle].any()
    else:
        assert finding.code == "unproved"
    if finding.code == "impossible" and steps:
        assert Table(world.norms.vocabulary, [Trace("P", tuple(steps))]).broken([norm])
