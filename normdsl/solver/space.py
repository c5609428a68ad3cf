"""A set of norms that are read in the same histories, with a cache of the histories seen so far.

The cache starts with random samples and grows by the solver's counterexamples. It is a bit matrix of which history
violates which norm, so one operation on two integers tells whether a known history refutes an implication.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property, reduce
from operator import or_

from normdsl.language.core import ACROSS_HISTORIES, Agents, Node, Now, Type, walk
from normdsl.language.model import Clock, Norm, Vocabulary
from normdsl.solver import smt
from normdsl.solver.bmc import BoundedEncoder
from normdsl.solver.footprint import breach, footprint
from normdsl.solver.history import Domain, Trace, TraceStep
from normdsl.solver.polarity import polarity
from normdsl.solver.prover import Answer, Prover
from normdsl.solver.samples import sample_histories
from normdsl.solver.session import NoAnswer, Script, Session
from normdsl.solver.signature import Signature

_FEWEST_SAMPLES, _SAMPLES_PER_NORM, _MOST_SAMPLES = 200, 24, 24_000
# A count over agents takes different values in logs of different sizes.
_LOG_SIZES = (16, 24, 32, 32, 48, 64, 64, 64)
_FEWEST_OPAQUE_PAIRS = 25


class Space:
    """Norms with one `per` column and one kind of time, and no periodic duty among them.

    Only the histories in which no `excluded` formula is ever true count. `broken[k]` has a bit for each history
    seen, which is set if that history violates `norms[k]`. It stays 0 for a norm that is `unjudged`.
    """

    def __init__(self, prover: Prover, norms: Sequence[Norm], excluded: Sequence[Node] = ()) -> None:
        self.prover = prover
        self.norms = norms
        self.excluded = excluded
        self.violations = [breach(norm) for norm in norms]
        self.opaque = {
            index for index, violation in enumerate(self.violations) if footprint(violation).opaque
        }
        # Other agents would be read in the wrong histories if all of them made one log.
        self.unjudged = {index for index in self.opaque if self.violations[index].contains(ACROSS_HISTORIES)}
        self._judged = [index for index in range(len(norms)) if index not in self.unjudged]
        self.broken = [0] * len(norms)
        self.seen: list[Trace] = []
        count = min(_MOST_SAMPLES, _FEWEST_SAMPLES + _SAMPLES_PER_NORM * len(norms))
        self._samples = sample_histories(prover.domain, self.violations, count)
        self.see(self._samples)

    def find(self, target: Node, kept: Iterable[int] = (), *, tidy: bool = False) -> Answer:
        """A history in which a formula is true at some step, and which keeps some of the norms."""
        avoided = [*(self.violations[index] for index in kept), *self.excluded]
        return self.prover.find(target, avoided, tidy=tidy, usual=self._usual)

    @cached_property
    def _usual(self) -> TraceStep | None:
        """A step that breaks few of the norms. An example made of such steps refutes more claims."""
        violations = [one for index, one in enumerate(self.violations) if index not in self.opaque]
        votes = Counter(sign for violation in violations for sign in polarity(violation).signs)
        signature = Signature(Script(self.prover.session), self.prover.domain, violations)
        favoured = {name: votes[name, True] > votes[name, False] for name in signature.actions}
        step = BoundedEncoder(signature, [signature.free_slot(smt.TRUE, favoured)])
        with suppress(NoAnswer):
            if signature.script.check():
                signature.script.prefer(
                    [], (smt.not_(step.true(one, 0)) for one in violations if footprint(one).states)
                )
                return signature.read_step(step.slots[0])
        return None

    def see(self, histories: Sequence[Trace]) -> None:
        for index, bits in self._replay(histories, self.violations).items():
            self.broken[index] |= bits << len(self.seen)
        self.seen += histories

    @cached_property
    def broken_together(self) -> list[int]:
        """As `broken`, for opaque norms too, where groups of samples are each read as the agents of one log.

        Such a history refutes an implication, but is no example by itself: its verdicts rest on the others.
        All are 0 where the solver is quicker: for few opaque norms, or for quantifiers inside one another.
        """
        broken, start = [0] * len(self.norms), 0
        nested = (node.body.contains([Agents]) for node in walk(*self.violations) if isinstance(node, Agents))
        if len(self.opaque) * len(self.norms) < _FEWEST_OPAQUE_PAIRS or any(nested):
            return broken
        for size in _LOG_SIZES:
            if histories := self._samples[start : start + size]:
                found = self.prover.domain.replay(histories, [*self.violations, *self.excluded])
                left_out = reduce(or_, found[len(broken) :], 0)
                broken = [old | (new & ~left_out) << start for old, new in zip(broken, found, strict=False)]
            start += size
        return broken

    def sampled(self, formulas: Sequence[Node]) -> set[int]:
        """Given a formula for each norm, the indices of those that are true somewhere in the samples."""
        return {index for index, bits in self._replay(self._samples, formulas).items() if bits}

    def _replay(self, histories: Sequence[Trace], formulas: Sequence[Node]) -> dict[int, int]:
        if not histories:
            return {}
        found = self.prover.domain.replay(histories, [*(formulas[at] for at in self._judged), *self.excluded])
        left_out = reduce(or_, found[len(self._judged) :], 0)
        return {index: bits & ~left_out for index, bits in zip(self._judged, found, strict=False)}


def clock_of(norms: Sequence[Norm]) -> Clock:
    """The kind of time that some norms need.

    Norms that suit either kind, but could notice tied steps or bare dates, get timestamps: what holds there holds
    for both.
    """
    parts = [part for norm in norms for part in norm.formulas]
    instant = any(window.high == 0 for part in parts for window in footprint(part).windows)
    dated = any(state.type is Type.TIME for part in parts for state in footprint(part).states)
    default = (
        Clock.TIMESTAMPS if instant or dated or any(part.contains([Now]) for part in parts) else Clock.WHOLE
    )
    return next((norm.clock for norm in norms if norm.clock), default)


def prover_for(norms: Sequence[Norm], vocabulary: Vocabulary, session: Session) -> Prover:
    return Prover(Domain(vocabulary, clock_of(norms)), session)


def comparable(norms: Sequence[Norm]) -> list[list[Norm]]:
    """Groups of norms that read the same histories. One that suits either kind of time may be in two."""
    groups = []
    for per in dict.fromkeys(norm.per for norm in norms):
        alike = [norm for norm in norms if norm.per == per]
        clocks = [clock for clock in Clock if any(norm.clock is clock for norm in alike)]
        groups += [[norm for norm in alike if norm.clock in (clock, None)] for clock in clocks] or [alike]
    return groups
