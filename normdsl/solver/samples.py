"""Random testing: histories that refute most claims without a solver.

The draws are aimed at boundary values: gaps at the edges of the formulas' windows, and times and states near their
constants. The seed is fixed. Samples can only show that a history exists, so their quality affects speed alone,
except where they find a long example that the solver would miss.
"""

from __future__ import annotations

import random
from collections.abc import Sequence
from itertools import cycle, islice, product

from normdsl.language.core import DAY, Node, Type
from normdsl.solver.footprint import Footprint, footprint, joint, number_in
from normdsl.solver.history import Domain, Reading, Trace, TraceStep
from normdsl.solver.tidy import MINUTE, MORNING

_LENGTHS = (1, 1, 1, 2, 2, 3, 4, 6)
_LARGEST = 2**40
_MOST_STEPS_IN_RUNS = 20_000


def sample_histories(domain: Domain, formulas: Sequence[Node], count: int) -> list[Trace]:
    """Each is aimed at one formula. It has all the actions that this does not mention, or none, or some."""
    draws = random.Random(0)
    mentioned = joint(map(footprint, formulas))
    declared = (state for state in mentioned.states if state.name in domain.vocabulary.states)
    actions, states = sorted(mentioned.actions), sorted(declared, key=lambda state: state.name)
    members = {state: list(domain.members(state.name)) for state in states}
    aims = [_Aim(footprint(formula), domain.whole, draws) for formula in formulas]
    everywhere = _Aim(mentioned, domain.whole, draws)
    roles = domain.roles if domain.vocabulary.roles else [None]

    def history(aim: _Aim, times: Sequence[int], own_share: float) -> Trace:
        share = draws.choice((0.0, 0.5, 1.0))
        others = frozenset(name for name in actions if name not in aim.actions and draws.random() < share)
        steps = []
        for time in times:
            done = others.union(name for name in aim.actions if draws.random() < own_share)
            readings = {
                one.name: draws.choice(members[one])
                if members[one]
                else (aim if one in aim.states else everywhere).reading(one.type, time)
                for one in states
            }
            steps.append(TraceStep(time, done, readings))
        return Trace(draws.choice(roles), tuple(steps))

    lengths = _LENGTHS if mentioned.windows else (1,)
    histories = [history(aim, aim.times(draws.choice(lengths)), 0.5) for aim in islice(cycle(aims), count)]
    # The solver is slow to find the long, dense runs that a large count needs.
    room = _MOST_STEPS_IN_RUNS
    for aim, own_share in product(aims, (1.0, 0.0, 0.9, 1.0)):
        if max(_LENGTHS) < aim.steps < room:
            room -= aim.steps
            start = 1 if domain.whole else MORNING
            histories.append(history(aim, range(start, start + aim.steps + 1), own_share))
    return histories


class _Aim:
    """Draws times and states near the constants and window bounds of one footprint."""

    def __init__(self, reads: Footprint, whole: bool, draws: random.Random) -> None:
        self.whole, self.draws, self.steps = whole, draws, reads.steps
        self.actions, self.states = sorted(reads.actions), reads.states
        self.numbers = sorted({number_in(node) or 0 for node in reads.constants} | {1})
        self.words = sorted({node.value for node in reads.constants if isinstance(node.value, str)} | {"x"})
        self.words += sorted(pattern.replace("*", "x").replace("?", "x") for pattern in reads.patterns)
        bounds = [
            (bound or 0) * (DAY if one.days else 1) for one in reads.windows for bound in (one.low, one.high)
        ]
        gaps = {1 if whole else MINUTE, *bounds, *(bound + 1 for bound in bounds)}
        self.gaps = sorted(gap for gap in gaps if int(whole) <= gap < _LARGEST * 1000)

    def times(self, count: int) -> list[int]:
        """Times at the windows' edges from one another. One of them is, or is near, a multiple of a constant."""
        draws = self.draws
        times = [0]
        for _ in range(count - 1):
            times.append(times[-1] + draws.choice(self.gaps))
        pivot = MORNING + draws.randrange(7 * 1440) * MINUTE
        if self.whole:
            near = min(int(abs(draws.choice(self.numbers[-2:] + self.numbers))), _LARGEST)
            pivot = near * draws.choice((1, 1, 1, 2, 3, 5, 7)) + draws.choice((0, 0, 0, 0, 1, -1))
        shift = pivot - draws.choice(times)
        return [time + shift for time in times]

    def reading(self, kind: Type, time: int) -> Reading:
        if kind is Type.BOOL:
            return self.draws.random() < 0.5
        if kind is Type.TEXT:
            return self.draws.choice(self.words)
        if kind is Type.TIME:
            return time + self.draws.choice((-1, 0, 1)) * self.draws.choice(self.gaps)
        return self.draws.choice(self.numbers) + self.draws.choice((-1, -0.25, 0, 0.25, 1))
