"""Formulas over a fixed number of consecutive steps: a whole short history, or a stretch of any history."""

from __future__ import annotations

from collections.abc import Iterable

from normdsl.language import core
from normdsl.language.core import Node, Window
from normdsl.solver import smt
from normdsl.solver.encoder import Encoder, Held
from normdsl.solver.footprint import footprint, is_count
from normdsl.solver.signature import Signature, Slot
from normdsl.solver.smt import NO, YES, Sort, Value


def optional_slots(signature: Signature, number: int, fixed: dict[str, bool] | None = None) -> list[Slot]:
    """Free slots, each present only if the one before it in the list is."""
    slots: list[Slot] = []
    for _ in range(number):
        present = signature.script.fresh("Bool")
        signature.script.require(smt.implies(present, slots[-1].present if slots else YES))
        slots.append(signature.free_slot(present, fixed))
    return slots


def open_end(signature: Signature, last: Slot) -> str:
    """Whether the history goes on beyond a slot."""
    more = signature.script.fresh("Bool")
    signature.script.require(smt.implies(more, last.present))
    return more


class Segment(Encoder[int]):
    """The present slots are consecutive steps. `before` and `after` say whether there are more.

    With both false, the reading is exact. Otherwise whatever depends on the unseen steps may be anything,
    so what cannot hold here can hold in no history at all, however long.

    A segment may branch from a `trunk`, whose slots are its own first ones.
    """

    def __init__(
        self,
        signature: Signature,
        slots: list[Slot],
        *,
        before: str = NO,
        after: str = NO,
        end: str | None = None,
        trunk: Segment | None = None,
    ) -> None:
        super().__init__(signature, end)
        self.slots = slots
        self.before = before
        self.after = after
        self._trunk = trunk
        self._read: dict[tuple[Node, int, frozenset[tuple[core.Var, Value]]], Value] = {}

    def somewhere(self, formula: Node, places: Iterable[int] | None = None) -> str:
        """The formula is true at one of these steps, or at any step."""
        places = range(len(self.slots)) if places is None else places
        return smt.either(*(smt.both(self.slots[at].present, self.true(formula, at)) for at in places))

    def read(self, node: Node, at: int, held: Held) -> Value:
        if self._trunk and at < len(self._trunk.slots) and not footprint(node).looks_ahead:
            return self._trunk.read(node, at, held)
        key = node, at, frozenset((variable, held[variable]) for variable in node.free)
        if key not in self._read:
            text, sort, known = self.meaning(node, at, held)
            self._read[key] = Value(self.script.share(text, sort), sort, self.script.share(known))
        return self._read[key]

    def time(self, at: int) -> str:
        return self.slots[at].time

    def action(self, name: str, at: int) -> str:
        return self.slots[at].actions[name]

    def state(self, name: str, at: int) -> Value:
        return self.slots[at].states[name]

    def anything(self, sort: Sort, at: int, held: Held) -> Value:
        return Value(self.script.fresh(sort), sort, self.script.fresh("Bool"))

    def is_prime(self, number: str) -> str:
        claim = super().is_prime(number)
        self.script.watch_prime(number, claim)
        return claim

    def neighbour(self, node: core.Neighbour, at: int, held: Held) -> Value:
        window = node.window
        other = at + 1 if window.forward else at - 1
        if 0 <= other < len(self.slots):
            exists = self.slots[other].present
            inside = smt.both(exists, self.within(window, at, other))
            value = self.read(node.operand, other, held)
        else:
            exists = inside = self._spills(window, at)
            certain = node.operand is core.TRUE and window.high is None and not window.low
            value = Value(YES) if certain or inside == NO else self._unseen(node, "Bool", held)
        to_come = smt.both(smt.negate(exists), self.pending(window, at))
        return smt.kleene(smt.both(inside, value.true), smt.either(smt.both(inside, value.possible), to_come))

    def reach(self, node: core.Reach, at: int, held: Held) -> Value:
        sure, maybe = [], []
        sure_way = maybe_way = YES
        for other in self._side(node.window, at):
            present = self.slots[other].present
            inside = smt.both(present, self.within(node.window, at, other))
            goal, through = self.read(node.goal, other, held), self.read(node.through, other, held)
            sure.append(smt.both(inside, sure_way, goal.true))
            maybe.append(smt.both(inside, maybe_way, goal.possible))
            sure_way = self.script.share(smt.both(sure_way, smt.implies(present, through.true)))
            maybe_way = self.script.share(smt.both(maybe_way, smt.implies(present, through.possible)))
        if (spills := self._spills(node.window, at)) != NO:
            rest = self._unseen(node, "Bool", held)
            sure.append(smt.both(spills, sure_way, rest.true))
            maybe.append(smt.both(spills, maybe_way, rest.possible))
        maybe.append(smt.both(self.pending(node.window, at), maybe_way))
        return smt.kleene(smt.either(*sure), smt.either(*maybe))

    def prior(self, node: core.Prior, at: int, held: Held) -> Value:
        if at:
            value = self.read(node.operand, at - 1, held)
            return value._replace(known=smt.both(self.slots[at - 1].present, value.known))
        value = self._unseen(node.operand, self.read(node.operand, at, held).sort, held)
        return value._replace(known=smt.both(self.before, value.known))

    def aggregate(self, node: core.Aggregate, at: int, held: Held) -> Value:
        cases = []
        for other in self._side(node.window, at):
            where, value = self.read(node.where, other, held), self.read(node.operand, other, held)
            used = smt.both(self.slots[other].present, self.within(node.window, at, other), where.possible)
            cases.append((self.script.share(used), value._replace(known=smt.both(where.known, value.known))))
        seen = self._combined(node.function, cases, self.read(node.operand, at, held).sort)
        spills = self._spills(node.window, at)
        if node.function == "latest":
            spills = smt.both(spills, *(smt.negate(used) for used, _ in cases))
        if spills == NO:
            return seen
        rest = self._unseen(node, seen.sort, held)
        text = rest.text
        if is_count(node):
            self.script.require(f"(>= {rest.text} 0)")
            text = f"(+ {seen.text} {rest.text})"
        return Value(
            smt.choose(spills, text, seen.text), seen.sort, smt.choose(spills, rest.known, seen.known)
        )

    def _combined(self, function: str, cases: list[tuple[str, Value]], sort: Sort) -> Value:
        """An aggregate of some values, the latest first, each with whether it is used."""
        complete = smt.both(*(smt.implies(used, value.known) for used, value in cases))
        if function in ("sum", "mean"):
            zero = "0" if sort == "Int" else "0.0"
            total = Value(
                smt.total((smt.choose(used, value.text, zero) for used, value in cases), zero), sort
            )
            if function == "sum":
                return total._replace(known=complete)
            number = self.script.share(smt.total(smt.choose(used, "1", "0") for used, _ in cases), "Int")
            # A case for each divisor keeps the arithmetic linear.
            mean = dividend = self.script.share(total.real().text, "Real")
            for divisor in range(2, len(cases) + 1):
                mean = smt.choose(f"(= {number} {divisor})", f"(/ {dividend} {divisor}.0)", mean)
            return Value(mean, "Real", smt.both(f"(> {number} 0)", complete))
        best, found, latest_known = self.script.fresh(sort), NO, NO
        for used, value in reversed(cases):
            beats = {"latest": YES, "min": f"(< {value.text} {best})", "max": f"(> {value.text} {best})"}[
                function
            ]
            best = self.script.share(
                smt.choose(smt.both(used, smt.implies(found, beats)), value.text, best), sort
            )
            found = self.script.share(smt.either(found, used))
            latest_known = self.script.share(smt.choose(used, value.known, latest_known))
        return Value(best, sort, latest_known if function == "latest" else smt.both(found, complete))

    def _side(self, window: Window, at: int) -> range:
        """The slots that a window may hold or pass through, the nearest first."""
        farthest = min(self._room(window, at), self._most_steps(window))
        direction = 1 if window.forward else -1
        return range(at + direction * window.strict, at + direction * (farthest + 1), direction)

    def _room(self, window: Window, at: int) -> int:
        return len(self.slots) - 1 - at if window.forward else at

    def _most_steps(self, window: Window) -> int:
        return window.high if self.whole and window.high is not None and not window.days else len(self.slots)

    def _spills(self, window: Window, at: int) -> str:
        """Whether there are unseen steps, near enough that the window may hold some."""
        more, edge = (self.after, self.slots[-1]) if window.forward else (self.before, self.slots[0])
        if window.high is None:
            return more
        if window.low > window.high or self._room(window, at) >= self._most_steps(window):
            return NO
        distance = self.distance(window, self.time(at), edge.time)
        return smt.both(more, f"({'<' if self.whole and not window.days else '<='} {distance} {window.high})")

    def _unseen(self, node: Node, sort: Sort, held: Held) -> Value:
        """What a node comes to where unseen steps decide it: anything, but known if it always is."""
        outline = footprint(node)
        missing = any(state.name in self.signature.shape.optional for state in outline.states)
        doubtful = outline.partial or missing or any(held[variable].known != YES for variable in node.free)
        doubtful |= self.end is not None and outline.looks_ahead
        return Value(self.script.fresh(sort), sort, self.script.fresh("Bool") if doubtful else YES)
