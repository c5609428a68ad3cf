"""Feature construction: the smallest conditions that a log's own vocabulary offers, and the lengths of window to try.

Conditions are core formulas about states, time and the agent's recent history. A number is discretised at round values
near its quantiles (equal-frequency binning). Variants of one condition, such as the thresholds of one state, form a
`Family`. No condition names a text that only one agent has.
"""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np

from normdsl.evaluate.batch import bits
from normdsl.evaluate.batch.bits import Bits, Floats
from normdsl.language import build, core
from normdsl.language.core import Node, Type, Window
from normdsl.language.model import Clock, StateDecl, fold
from normdsl.learning.selection import thinned
from normdsl.learning.settings import FEWEST_OCCASIONS
from normdsl.learning.steps import Steps
from normdsl.logs.histories import Histories

MOST_TEXTS = 12
_MOSTLY_COMMON = 0.8

_MINUTE = 60_000_000
_DURATIONS = [
    *(1_000_000 * seconds for seconds in (1, 5, 15, 30)),
    *(_MINUTE * minutes for minutes in (1, 2, 5, 10, 15, 20, 30, 45, 60, 90)),
    *(60 * _MINUTE * hours for hours in (2, 3, 4, 6, 8, 12, 18)),
    *(core.DAY * days for days in (1, 2, 3, 4, 5, 6, 7, 10, 14, 21, 30, 45, 60, 90, 180, 365, 730)),
]
_WHOLE = [
    *range(1, 9),
    *(digits * 10**power for power in range(14) for digits in (10, 12, 15, 20, 30, 40, 50, 60, 80)),
]
# The multiples of a log's regular spacing that are tried as lengths of window.
_MULTIPLES = range(1, 9)
_MOST_LENGTHS, _MOST_GAPS = 28, 40
_OFTEN_TIED = 0.3
_IDENTIFIER = re.compile(r"(^|_)(id|index|key|code|no|nr|resource|variant)$")
_DIGITS = re.compile(r"[+-]?\d+(\.0*)?")


@dataclass(frozen=True, eq=False)
class Family:
    """Conditions that are variants of each other. The `finer` ones are tried only near a promising one."""

    members: Sequence[Node]
    finer: Sequence[Node] = ()

    def cost(self, member: Node) -> float:
        """The nats that it takes to name one member."""
        return math.log(len(self.members)) if member in self.members else math.log(4 * len(self.finer))


def lengths(steps: Steps) -> list[int | None]:
    """Round lengths of window, from the log's short gaps between steps to far beyond its usual one."""
    histories = steps.histories
    gaps = steps.gaps()
    gaps = gaps[gaps > 0]
    if not len(gaps):
        return [None]
    spans = histories.time[histories.starts[1:] - 1] - histories.time[histories.starts[:-1]]
    shortest = np.quantile(thinned(gaps), 0.1)
    longest = min(np.quantile(spans[spans > 0], 0.9), _MOST_GAPS * gaps.mean())
    round_lengths = _DURATIONS if histories.clock is Clock.TIMESTAMPS else _WHOLE
    # Where steps have a regular spacing, such as shifts of 8 hours, a window is a multiple of it, round or not.
    spacing = int(np.gcd.reduce(gaps))
    if shortest <= _MULTIPLES[-1] * spacing / 2:
        by_multiple = {length // spacing: length for length in reversed(round_lengths) if length >= spacing}
        round_lengths = sorted((by_multiple | {count: count * spacing for count in _MULTIPLES}).values())
    fitting: list[int | None] = [length for length in round_lengths if shortest / 1.5 <= length <= longest]
    return [*fitting[-_MOST_LENGTHS:], None]


def holds_ids(state: StateDecl) -> bool:
    return state.sort is not None and state.sort.kind == "id"


def is_identifier(state: StateDecl, histories: Histories) -> bool:
    """A number such as `staff_id` means nothing as a condition, whether it is read as a number or as text."""
    if not _IDENTIFIER.search(state.name):
        return False
    if state.type is not Type.TEXT:
        return state.type is Type.NUMBER
    codes = np.unique(histories.states[state.name])
    return all(_DIGITS.fullmatch(histories.words[int(code)]) for code in codes[~np.isnan(codes)])


def of_states(steps: Steps, states: Sequence[StateDecl]) -> Iterator[Family]:
    """A bool's two values, a number's thresholds and a text's commonest values, for the states that vary."""
    for state in states:
        node = core.State(state.name, state.type, state.carried, False)
        values = steps.evaluator.values(node)
        values = values[~np.isnan(values)]
        if len(values) < FEWEST_OCCASIONS or values.min() == values.max():
            continue
        if state.type is Type.BOOL:
            yield Family([node, build.negate(node)])
        elif state.type is Type.NUMBER:
            yield from _thresholds(node, np.sort(thinned(values)))
        elif state.type is Type.TEXT:
            words = sorted(_common_words(steps.histories, steps.evaluator.values(node)))
            yield Family([core.Compare("=", node, core.Const(word, Type.TEXT), True) for word in words])


def _common_words(histories: Histories, codes: Floats) -> list[str]:
    """A text state's commonest values, less those that would name an agent."""
    sizes = np.bincount(codes[~np.isnan(codes)].astype(np.int64))
    common = [code for code in np.argsort(-sizes, kind="stable")[:MOST_TEXTS] if sizes[code]]
    # A text of many values is more of a label than a state.
    if sizes[common].sum() <= _MOSTLY_COMMON * sizes.sum():
        return []
    words = {code: fold(histories.words[code]) for code in common}
    if set(words.values()) <= set(map(fold, histories.agents.cast(str))):
        return []
    return [word for code, word in words.items() if is_shared(bits.pack(codes == code), histories)]


def is_shared(steps: Bits, histories: Histories) -> bool:
    """Whether these steps do not single out one agent among others."""
    holders = int(bits.Segments(histories.starts).hit(steps).sum())
    return holders != 1 or len(histories.agents) == 1


def _thresholds(state: Node, values: Floats) -> Iterator[Family]:
    """Above and below round numbers. `values` are sorted."""
    low, high = np.quantile(values, [0.005, 0.995]).tolist()
    if low == high:
        low, high = values[0], values[-1]
    if not 0 < high - low < math.inf:
        return
    whole = bool((values == values.round()).all())
    digits = 1 - math.floor(math.log10(high - low))

    def cuts(count: int) -> list[float]:
        """The roundest number in each of so many bands of equal share."""
        edges = np.quantile(values, np.linspace(0.005, 0.995, count + 1)).tolist()
        bands = pairwise(edges)
        return sorted({_roundest(*band, 0 if whole else digits + 3) for band in bands})

    def tests(numbers: list[float], above: bool) -> list[Node]:
        found: list[Node] = []
        for number in numbers:
            value = (
                core.Const(int(number), Type.WHOLE) if number % 1 == 0 else core.Const(number, Type.NUMBER)
            )
            over, under = core.Compare("<", value, state, False), core.Compare("<", state, value, False)
            found.append(over if above else under)
            if number in values:
                found.append(build.negate(under if above else over))
        return found

    coarse, fine = cuts(8), cuts(60)
    for above in (True, False):
        yield Family(tests(coarse, above), tests(fine, above))


def _roundest(low: float, high: float, most_digits: int) -> float:
    middle = (low + high) / 2
    for digits in range(-math.floor(math.log10(max(abs(low), abs(high), 1))) - 1, most_digits + 1):
        for scale in (1, 2):
            if (
                low <= (number := round(middle * scale, digits) / scale) <= high
                and digits + scale <= most_digits + 1
            ):
                return float(number)
    return float(round(middle, most_digits))


def of_time(steps: Steps) -> Iterator[Family]:
    """Weekdays and hours for timestamps. For whole numbers, the remainders by each period, and the primes."""
    if steps.histories.clock is Clock.TIMESTAMPS:
        yield from _calendar()
        return
    now = core.Now(False)
    for period in (*range(2, 61), 90, 100):
        phase = core.Arithmetic("mod", now, build.whole(period))
        phases = range(period if period <= 12 else 2)
        yield Family([core.Compare("=", phase, build.whole(rest), True) for rest in phases])
    yield Family([core.Prime(now)])


def _calendar() -> Iterator[Family]:
    def before(term: Node, number: int) -> Node:
        return core.Compare("<", term, build.whole(number), True)

    hour, weekday = core.Hour(core.Now(True)), core.Weekday(core.Now(True))
    days = [core.Compare("=", weekday, build.whole(day), True) for day in range(1, 8)]
    yield Family([before(weekday, 6), build.negate(before(weekday, 6)), *days])
    shifts = [(6, 22), (7, 19), (8, 18), (9, 17)]
    by_day = [build.all_of([build.negate(before(hour, start)), before(hour, stop)]) for start, stop in shifts]
    by_night = [
        build.any_of([before(hour, start), build.negate(before(hour, stop))]) for start, stop in shifts
    ]
    yield Family([*by_day, *by_night, before(hour, 12), build.negate(before(hour, 12))])


def of_history(steps: Steps, actions: Sequence[Node], highs: Sequence[int | None]) -> Iterator[Family]:
    """What the agent has done lately: at the previous step, within a window, and how often."""
    back, recent = Window(False), [high for high in highs[1:11] if high is not None]
    for action in actions:
        yield Family([build.neighbour(back, action), build.neighbour(back, build.negate(action))])
        lately = [build.sometime(Window(False, 0, high, True), action) for high in recent]
        yield Family(lately)
        yield Family([build.negate(formula) for formula in lately])
        for high in recent[2::5]:
            yield from _counts(
                steps, core.Aggregate("sum", Window(False, 0, high), build.whole(1), action), 2
            )
    if len(actions) > 2:
        yield from _counts(steps, core.Tally(tuple(actions)), 1)


def _counts(steps: Steps, count: Node, least: int) -> Iterator[Family]:
    """That a count was at least, or was under, some number at the previous step."""
    most = int(np.nanmax(steps.evaluator.values(count)))
    numbers = range(least, most + 1, 1 + most // 10)
    under = [core.Compare("<", count, build.whole(number), True) for number in numbers]
    for tests in (under, map(build.negate, under)):
        yield Family([build.neighbour(Window(False), test) for test in tests])


def recency(part: Node, action: Node) -> int:
    """1 if a condition says that the action was done lately, -1 if that it was not, and 0 if it is about neither."""
    match part:
        case core.Not(operand) | core.Compare("<", operand):
            return -recency(operand, action)
        case core.Neighbour(_, inner) | core.Reach(_, _, inner) | core.Aggregate(_, _, _, inner):
            return recency(inner, action)
    return int(part is action)


def unordered_pairs(steps: Steps, actions: Sequence[Node], dated: Collection[Node]) -> set[frozenset[Node]]:
    """Actions that often have the same time, in either order; or the same date, where only one has a time of day."""
    if not steps.events:
        return set()
    done = [steps.true(action) for action in actions]
    tied = [steps.reach([Window(False, 0, 0, True)], None, row)[0] for row in done]
    same_day = {
        place: steps.reach([Window(False, 0, core.DAY - 1, True)], None, done[place])[0]
        for place, action in enumerate(actions)
        if action in dated
    }
    pairs = set()
    for one, other in combinations(range(len(actions)), 2):
        if (one in same_day) != (other in same_day):
            date, timed = (one, other) if one in same_day else (other, one)
            arbitrary = bits.count(done[timed] & same_day[date])
        else:
            orders = bits.count(done[one] & tied[other]), bits.count(done[other] & tied[one])
            arbitrary = 2 * min(orders)
        if arbitrary > _OFTEN_TIED * min(bits.count(done[one]), bits.count(done[other])):
            pairs.add(frozenset([actions[one], actions[other]]))
    return pairs


def usable(families: Iterable[Family], steps: Steps) -> list[Family]:
    """Less the members that hardly ever, or nearly always, hold."""

    def varies(member: Node) -> bool:
        return FEWEST_OCCASIONS <= bits.count(steps.true(member)) <= steps.evaluator.size - FEWEST_OCCASIONS

    kept = (Family(list(filter(varies, family.members)), family.finer) for family in families)
    return [family for family in kept if family.members]
