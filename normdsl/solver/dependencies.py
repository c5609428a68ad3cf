"""How the `demands` of some norms bear on one another, and so which of them could be in a conflict.

Where the policy of meeting each demand keeps a set of norms, and hurts no norm outside it, the set is an *autarky*, as
in SAT solving: no smallest conflict has a member in it. What is left when the largest autarky is taken away is the
*kernel*. Finding it takes no search over histories, whatever the windows' widths.

The policy fails only where a duty meets a ban on its action, where further steps never end, or where a ban falls on a
trigger that is done already. The first two make the kernel. The last is a *ring*.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import product

from normdsl.language import build, core
from normdsl.language.core import Node
from normdsl.language.model import Norm
from normdsl.solver import smt
from normdsl.solver.bmc import BoundedEncoder
from normdsl.solver.demands import Demand, Timing, demands
from normdsl.solver.footprint import breach, footprint, joint
from normdsl.solver.polarity import hurt_by_idle_steps, polarity
from normdsl.solver.prover import Prover
from normdsl.solver.session import LIGHT_EFFORT, NoAnswer, Script
from normdsl.solver.signature import Signature
from normdsl.solver.triggers import all_triggers, hurts

Pair = tuple[int, int]


def pair_of(one: int, other: int) -> Pair:
    return min(one, other), max(one, other)


class Dependencies:
    """Norms are given by their indices. The sets that hold a pair which has been put `apart` are of no interest."""

    def __init__(self, prover: Prover, norms: Sequence[Norm]) -> None:
        self.prover, self.norms = prover, norms
        self.violations = [breach(norm) for norm in norms]
        optional = joint(map(footprint, self.violations)).optional
        self.demands = [demands(norm, optional) for norm in norms]
        self._apart: set[Pair] = set()
        self._is_never: dict[Node, bool] = {}
        # For each action, the norms that doing it can help, under True, and those that it can hurt.
        self._signed: dict[tuple[str, bool], list[int]] = defaultdict(list)
        self._duties: dict[str, list[tuple[int, Demand]]] = defaultdict(list)
        self._bans: dict[str, list[tuple[int, Demand]]] = defaultdict(list)
        for index, violation in enumerate(self.violations):
            for sign in sorted(polarity(violation).signs):
                self._signed[sign].append(index)
            for demand in self.demands[index] or ():
                (self._duties if demand.wanted else self._bans)[demand.action].append((index, demand))
        # The pairs with a duty and a ban on one action, each with those. A norm may oppose itself.
        self.opposed: dict[Pair, list[tuple[Demand, Demand]]] = defaultdict(list)
        for action, duties in self._duties.items():
            for (one, duty), (other, ban) in product(duties, self._bans[action]):
                self.opposed[pair_of(one, other)].append((duty, ban))

    def put_apart(self, pair: Pair) -> None:
        self._apart.add(pair)

    def together(self, one: int, other: int) -> bool:
        return pair_of(one, other) not in self._apart

    @property
    def apart(self) -> list[Pair]:
        return sorted(self._apart)

    def meetings(self, pair: Pair) -> Iterator[tuple[Demand, Demand]]:
        """A pair's duties and bans on one action that the policy may have to meet at one step."""
        for duty, ban in self.opposed.get(pair, ()):
            guards = duty.guards + ban.guards
            if duty.timing is not Timing.INSTANT or ban.timing is not Timing.INSTANT:
                # They may arise at different steps, which share only the agent's role.
                guards = tuple(guard for guard in guards if _is_about_roles(guard))
            dodged = ban.timing is Timing.INSTANT and self._can_wait(duty)
            if not (dodged or any(map(self._exclude, (guards, duty.guards, ban.guards)))):
                yield duty, ban

    def _exclude(self, guards: Iterable[Node]) -> bool:
        """Whether it is proved that some guards are never all true at one step."""
        facts = build.all_of(guard for guard in guards if not footprint(guard).actions)
        if facts not in self._is_never:
            self._is_never[facts] = facts is not core.TRUE and self.prover.find(facts).never
        return self._is_never[facts]

    def _can_wait(self, duty: Demand) -> bool:
        return duty.timing is Timing.ANY_STEP and duty.action in self._free

    def reconsider(self) -> None:
        """Work out again which duties can wait, now that more pairs are apart."""
        self.__dict__.pop("_free", None)

    @cached_property
    def _free(self) -> set[str]:
        """The actions that can be given a step of their own, tied with the last, which no instant ban reaches.

        That step's states are chosen to suit. It meets the duties that it raises, but for those on actions that are
        known to be free already, so that such steps come to an end.
        """
        free: set[str] = set()
        if self.prover.domain.whole or any(map(hurt_by_idle_steps, self.violations)):
            return free
        with suppress(NoAnswer):
            step = _OwnStep(self.prover, self.violations, self._duties, self._bans, self.together)
            while more := [
                action for action in step.waiting if action not in free and step.serves(action, free)
            ]:
                free.update(more)
        return free

    def kernel(self, among: Collection[int]) -> list[int]:
        """Of some norms, those that can be in a smallest conflict in which no ban falls on a trigger."""
        left = set(among)
        pairs = (pair for pair in self.opposed if left.issuperset(pair) and self.together(*pair))
        kernel = {one for pair in pairs if any(self.meetings(pair)) for one in pair}
        kernel |= {one for one in left if self.demands[one] is None}
        late = {one for one in left if any(duty.timing is Timing.LATE for duty in self._duties_of(one))}
        kernel |= {one for one in late if one in self._closure(self._hurt_by(one), self._hurt_by, left)}
        kernel = self._closure(kernel, self._hurting, left)
        # A step that is put in for a late duty must hurt no norm in the kernel, and raise no duty by itself.
        unprompted = {one for one in left if not all(duty.triggers for duty in self._duties_of(one))}
        if any(hurt_by_idle_steps(self.violations[one]) for one in kernel | unprompted):
            kernel = self._closure(kernel | late | (unprompted if late else set()), self._hurting, left)
        return sorted(kernel)

    def _duties_of(self, index: int) -> list[Demand]:
        return [demand for demand in self.demands[index] or () if demand.wanted]

    def _hurt_by(self, index: int) -> Iterator[int]:
        """The norms that this one's duties can hurt."""
        hurt = (other for duty in self._duties_of(index) for other in self._signed[duty.action, False])
        return (other for other in hurt if self.together(index, other))

    def _hurting(self, index: int) -> Iterator[int]:
        """The norms whose demands can hurt this one."""
        for action, helps in polarity(self.violations[index]).signs:
            demanding = (self._bans if helps else self._duties)[action]
            yield from (other for other, _ in demanding if self.together(index, other))

    @staticmethod
    def _closure(start: Iterable[int], links: Callable[[int], Iterable[int]], among: set[int]) -> set[int]:
        reached = among.intersection(start)
        todo = list(reached)
        for index in todo:
            new = among.intersection(links(index)) - reached
            reached |= new
            todo += new
        return reached

    def pairs_that_forbid_a_trigger(self, among: Collection[int]) -> Iterator[Pair]:
        """The pairs that could conflict once a trigger has occurred which one of the two forbids."""
        rivals = {
            pair_of(one, other)
            for one in among
            for action, helps in polarity(self.violations[one]).signs
            for other in self._signed[action, not helps]
            if other != one and other in among
        }
        for pair in sorted(rivals - self._apart):
            norms = [self.norms[one] for one in pair]
            triggers = all_triggers(norms)
            if any(triggers & hurts(norm).forbidden for norm in norms) and (
                self._may_ban(pair, triggers) or self.kernel(pair)
            ):
                yield pair

    def _may_ban(self, pair: Pair, triggers: Collection[str]) -> bool:
        """Whether the policy may ban a trigger at the present step, where each norm alone could be kept."""
        prompt = {duty.action for one in pair for duty in self._duties_of(one) if not self._can_wait(duty)}
        bans = (ban for one in pair for ban in self.demands[one] or () if not ban.wanted)
        return any(ban.action in triggers and (not ban.exact or prompt & ban.triggers) for ban in bans)

    def rings(self, among: Collection[int]) -> Iterator[list[int]]:
        """Sets of three or more in which a trigger leads, by duties that fall due at one step, to a ban on itself."""
        for action, bans in list(self._bans.items()):
            for index, ban in bans:
                if index in among:
                    yield from self._rings_through(action, index, ban, among)

    def _rings_through(
        self, action: str, index: int, ban: Demand, among: Collection[int]
    ) -> Iterator[list[int]]:
        # Paths are followed backwards from the ban, and only through the actions that the trigger can lead to.
        def prompted_by(cause: str) -> set[str]:
            duties = (duty for one in self._signed[cause, False] for duty in self._duties_of(one))
            return {duty.action for duty in duties if cause in duty.triggers and not self._can_wait(duty)}

        led_to = [action]
        for cause in led_to:
            led_to += sorted(prompted_by(cause).difference(led_to))
        paths = [([index], ban, {action})]
        while paths:
            self.prover.session.allowance()
            members, last, passed = paths.pop()
            for cause in sorted(last.triggers.intersection(led_to) - passed):
                for one, duty in self._duties[cause]:
                    fits = one in among and all(self.together(one, other) for other in members)
                    if not fits or self._can_wait(duty):
                        continue
                    ring = sorted({*members, one})
                    if action in duty.triggers and len(ring) > 2:
                        yield ring
                    elif duty.timing is Timing.INSTANT:
                        paths.append((ring, duty, passed | {cause}))


class _OwnStep:
    """One step that is put in to meet a duty. It meets those that it raises too, unless they are `waiting`."""

    def __init__(
        self,
        prover: Prover,
        violations: Sequence[Node],
        duties: dict[str, list[tuple[int, Demand]]],
        bans: dict[str, list[tuple[int, Demand]]],
        together: Callable[[int, int], bool],
    ) -> None:
        self._script = script = Script(prover.session)
        signature = Signature(script, prover.domain, violations)
        self._step = BoundedEncoder(signature, [signature.free_slot(smt.TRUE)])
        self.waiting = {action: script.fresh("Bool") for action in sorted(duties) if duties[action]}
        self._banned: dict[str, smt.Term] = {}
        for action, waits in self.waiting.items():
            instant = [(one, self._raised(ban)) for one, ban in bans[action] if ban.timing is Timing.INSTANT]
            self._banned[action] = smt.or_(*(raised for _, raised in instant))
            for one, duty in duties[action]:
                if duty.timing is not Timing.LATE:
                    due = smt.not_(waits) if duty.timing is Timing.ANY_STEP else smt.TRUE
                    banned = smt.or_(*(raised for other, raised in instant if together(one, other)))
                    met = smt.and_(self._step.action(action, 0), smt.not_(banned))
                    script.require(smt.implies(smt.and_(self._raised(duty), due), met))

    def _raised(self, demand: Demand) -> smt.Term:
        """The time, the role and the past cannot be chosen, so the guards that read them are taken to be true."""
        fixed = (core.Now, core.Role, core.AgentId)
        chosen = (one for one in demand.guards if not (one.contains(fixed) or footprint(one).windows))
        return self._step.true(build.all_of(chosen), 0)

    def serves(self, action: str, free: Collection[str]) -> bool:
        """Whether such a step can have an action, if only the duties on `free` actions wait."""
        due = smt.and_(*(smt.not_(waits) for name, waits in self.waiting.items() if name not in free))
        done = smt.and_(self._step.action(action, 0), smt.not_(self._banned[action]))
        return self._script.check(due, done, effort=LIGHT_EFFORT)


def _is_about_roles(guard: Node) -> bool:
    return all(isinstance(node, core.Role | core.Not | core.And | core.Or) for node in core.walk(guard))
