"""What a world never lets happen, and a smallest set of its lines that is the cause."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import cached_property

from normdsl.diagnostics import Span
from normdsl.language import build, core
from normdsl.language.core import Node
from normdsl.solver.footprint import footprint
from normdsl.solver.prover import Answer, ProofStatus, Prover
from normdsl.solver.session import HEAVY_EFFORT, NoAnswer, Session
from normdsl.solver.world.invariants import invariants
from normdsl.solver.world.laws import Law, Laws
from normdsl.solver.world.runs import Branch, Situation

OPENING_STEPS = 48
_FIRST_LOOK = 8


def fewest_lines(laws: Sequence[Law], suffice: Callable[[list[Law]], bool]) -> list[Span]:
    """A minimal set of the lines whose laws `suffice`, found by deleting one at a time."""
    needed = sorted({law.line for law in laws if law.line}, key=lambda line: line.start)
    for line in list(needed):
        rest = [other for other in needed if other != line]
        if suffice([law for law in laws if law.line is None or law.line in rest]):
            needed = rest
    return needed


def _reads_time(formula: Node) -> bool:
    """Whether it matters to a formula how far apart steps are."""
    windows = footprint(formula).windows
    return formula.contains([core.Now]) or any(one.low or one.high is not None for one in windows)


class WorldProver:
    """Answers questions about `formulas`, which are lowered, with draws and other agents left free."""

    def __init__(self, laws: Laws, formulas: Sequence[Node], session: Session) -> None:
        self.laws, self._formulas, self._session = laws, formulas, session
        self._prover = Prover(laws.domain, session)
        self._invariants: dict[tuple[Law, ...], list[Law]] = {}

    def invariants(self, used: Sequence[Law] | None = None) -> list[Law]:
        """Laws that follow from the `used` ones, or from all. With timestamps they hold for any tick."""
        key = tuple(self.laws.own if used is None else used)
        if key not in self._invariants:
            stepwise = [law for law in key if self.laws.domain.whole or not _reads_time(law.broken)]
            self._invariants[key] = invariants(self.laws, stepwise, self._formulas, self._session)
        return self._invariants[key]

    def find(self, target: Node, avoided: Collection[Node] = ()) -> Answer:
        """Whether `target` is true at some step of a history in which no `avoided` formula ever is.

        `NEVER` is a proof. `EXAMPLE` only says that there can be none, and has no history.
        """
        if self.laws.domain.whole and self._happens_soon(target, avoided):
            return Answer(ProofStatus.EXAMPLE)
        answer = self._find(target, self.laws.own, avoided)
        return Answer(answer.status, steps=answer.steps)

    def cause(self, target: Node) -> list[Span]:
        """The lines that keep a formula from ever being true, once `find` has proved that it never is."""
        return fewest_lines(self.laws.own, lambda used: self._find(target, used, ()).never)

    def _find(self, target: Node, used: Sequence[Law], avoided: Collection[Node]) -> Answer:
        broken = (law.broken for law in (*used, *self.invariants(used)))
        return self._prover.find(target, [build.any_of([*broken, *avoided])])

    def _from_the_start(self, steps: int) -> Branch:
        situation = Situation(self.laws, self._session, self._formulas, 0)
        return Branch(situation, steps - 1)

    @cached_property
    def _glance(self) -> Branch:
        return self._lawful(self._from_the_start(_FIRST_LOOK))

    @cached_property
    def _opening(self) -> Branch:
        return self._lawful(self._from_the_start(OPENING_STEPS))

    def _lawful(self, run: Branch) -> Branch:
        run.situation.script.require(run.obeys(self.laws.own))
        return run

    def _happens_soon(self, target: Node, avoided: Collection[Node]) -> bool:
        """One unrolling serves all the questions, and most end here."""

        def happens(run: Branch) -> bool:
            clear = map(run.encoder.nowhere, avoided)
            return run.situation.script.check(run.encoder.somewhere(target), *clear, effort=HEAVY_EFFORT)

        with suppress(NoAnswer):
            return happens(self._glance) or happens(self._opening)
        return False

    def is_inevitable(self, formula: Node, given: Node) -> bool:
        """Whether a formula comes true in the first `OPENING_STEPS` of every history that starts with `given`."""
        run = self._opening
        start = run.encoder.true(given, run.positions[0])
        return run.situation.script.refutes(start, run.encoder.nowhere(formula), effort=HEAVY_EFFORT)

    def latest(self, formula: Node, given: Node) -> tuple[int, list[Span]]:
        """The step by which a formula that `is_inevitable` is certain to be true, and the lines that make it so."""
        run = self._from_the_start(OPENING_STEPS)
        script = run.situation.script
        script.require(run.encoder.true(given, run.positions[0]))

        def is_certain(further: int, used: Sequence[Law]) -> bool:
            return script.refutes(run.obeys(used), run.through(further).nowhere(formula), effort=HEAVY_EFFORT)

        further = bisect_left(range(OPENING_STEPS - 1), True, key=lambda one: is_certain(one, self.laws.own))
        return further + 1, fewest_lines(self.laws.own, lambda used: is_certain(further, used))
