"""One conversation with Z3, and the time that all of them share."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import count

import z3

from normdsl.solver import smt
from normdsl.solver.numbers import smallest_factor
from normdsl.solver.smt import NO, YES, Sort

# Work is counted in Z3's own units, so that what is proved does not depend on the machine or its load.
LIGHT_EFFORT = 400_000
HEAVY_EFFORT = 4_000_000
_EFFORT_PER_LINE = 100
_LARGE_QUESTION = 1000
_MOST_DEFINITIONS = 400_000
_MOST_CORRECTIONS = 60
_QUESTION_SHARE = 0.1
_USUAL_SECONDS, _MOST_PATIENCE = 300, 30

Plain = bool | int | Fraction


class NoAnswer(Exception):
    """The solver gave up, or did all the work that it was allowed."""


class OutOfTime(NoAnswer):
    """The solver ran out of time, or the question is too large to put to it."""


@dataclass
class _Workspace:
    """Z3's memory, and the work that it has counted there."""

    context: z3.Context = field(default_factory=z3.Context)
    counted: int = 0


@dataclass
class Session:
    """Solver time: so many seconds in all, and a tenth of them for one question."""

    seconds: float
    workspace: _Workspace = field(default_factory=_Workspace)
    started: float = field(default_factory=time.monotonic)
    counted: int = 0
    lines: int = 0

    @property
    def work(self) -> int:
        """The effort so far, in Z3's units, with an allowance for writing the questions."""
        return self.counted + _EFFORT_PER_LINE * self.lines

    def scaled(self, limit: int) -> int:
        """A limit on work, which a longer time-out than usual raises."""
        return int(limit * min(max(1, self.seconds / _USUAL_SECONDS), _MOST_PATIENCE))

    def allowance(self) -> float:
        left = self.started + self.seconds - time.monotonic()
        if left <= 0:
            raise OutOfTime
        return min(left, self.seconds * _QUESTION_SHARE)


class Script:
    """Declarations and assertions, which go to Z3 when it is first asked something that needs them."""

    def __init__(self, session: Session, options: Mapping[str, object] | None = None) -> None:
        self._session = session
        self._workspace = session.workspace
        self._options = options or {}
        self._pending: list[str] = []
        self._shared: dict[str, str] = {}
        self._flags: dict[str, str] = {}
        self._sorts: dict[str, Sort] = {}
        self._primes: dict[str, tuple[str, str]] = {}
        self._numbers = count()
        self._contradictory = False
        self._solver: z3.Solver = None
        self._model: z3.ModelRef = None

    def fresh(self, sort: Sort, *arguments: Sort) -> str:
        """A new constant, or a new function that may be anything."""
        name = f"v{next(self._numbers)}"
        self._sorts[name] = sort
        self._pending.append(f"(declare-fun {name} ({' '.join(arguments)}) {sort})")
        return name

    def define(self, text: str, sort: Sort, parameters: str = "") -> str:
        name = f"e{next(self._numbers)}"
        self._pending.append(f"(define-fun {name} ({parameters}) {sort} {text})")
        return name

    def share(self, text: str, sort: Sort = "Bool") -> str:
        """A short name for an expression."""
        if not text.startswith("("):
            return text
        if text not in self._shared:
            if len(self._shared) > _MOST_DEFINITIONS:
                raise OutOfTime
            self._shared[text] = self.define(text, sort)
        return self._shared[text]

    def constant(self, text: str, sort: Sort = "Bool") -> str:
        """A constant that equals an expression, so that it can be assumed, or read from a model."""
        if text in self._sorts:
            return text
        if text not in self._flags:
            self._flags[text] = self.fresh(sort)
            self.require(f"(= {self._flags[text]} {text})")
        return self._flags[text]

    def require(self, *formulas: str) -> None:
        self._contradictory |= NO in formulas
        self._pending += (f"(assert {formula})" for formula in formulas if formula != YES)

    def watch_prime(self, number: str, claim: str) -> None:
        """No model is given in which `claim` differs from whether `number` is prime."""
        self._primes[number] = self.constant(number, "Int"), self.constant(claim)

    def check(self, *assumptions: str, effort: int = 0) -> bool:
        """Whether everything can hold together. If it can, `value` reads how."""
        if self._contradictory or NO in assumptions:
            return False
        names = [self.constant(formula) for formula in assumptions if formula != YES]
        if self._solver is None:
            # A large question would slow down every later one in the same memory.
            if len(self._pending) > _LARGE_QUESTION:
                self._workspace = _Workspace()
            self._solver = z3.SimpleSolver(ctx=self._workspace.context)
            self._solver.set(**self._options)
        for _ in range(_MOST_CORRECTIONS):
            seconds, started = self._session.allowance(), time.monotonic()
            self._solver.set(timeout=1 + int(min(2**31, 1000 * seconds)), rlimit=effort)
            self._solver.from_string("\n".join(self._pending))
            self._session.lines += len(self._pending)
            self._pending.clear()
            answer = self._solver.check(*map(self._term, names))
            counted = self._solver.statistics().get_key_value("rlimit count")
            self._session.counted += max(0, counted - self._workspace.counted)
            self._workspace.counted = counted
            if answer == z3.unsat:
                return False
            if answer != z3.sat:
                raise OutOfTime if time.monotonic() - started >= seconds else NoAnswer
            model = self._solver.model()
            if self._knows_primes(model):
                self._model = model
                return True
        raise NoAnswer

    def refutes(self, *assumptions: str, effort: int) -> bool:
        """Whether this much work shows that not everything can hold."""
        try:
            return not self.check(*assumptions, effort=effort)
        except OutOfTime:
            raise
        except NoAnswer:
            return False

    def prefer(self, assumptions: Sequence[str], wishes: Iterable[str]) -> list[str]:
        """After a check that held: move to a model that grants each wish in turn, if it is easily found.

        Gives the assumptions with the granted wishes.
        """
        granted = list(assumptions)
        # Once the solver has been told of them all, a model shows which wishes it grants already.
        flags = {wish: self.constant(wish) for wish in wishes if wish not in (YES, NO)}
        for wish, flag in flags.items():
            with suppress(NoAnswer):
                if self.value(flag) or self.check(*granted, wish, effort=LIGHT_EFFORT):
                    granted.append(wish)
        return granted

    def lower(self, assumptions: Sequence[str], term: str, least: int, unit: int) -> list[str]:
        """As `prefer`, to make a constant as small as it can be, in steps of `unit` from `least`."""
        low, high = 0, (int(self.value(term)) - least + unit - 1) // unit
        granted = list(assumptions)
        while low < high:
            # Small values are the likeliest, so the search gallops up before it halves.
            middle = min(2 * low, (low + high) // 2)
            bounded = self.prefer(assumptions, [f"(<= {term} {smt.integer(least + middle * unit)})"])
            if len(bounded) > len(assumptions):
                granted, high = bounded, middle
            else:
                low = middle + 1
        return granted

    def value(self, name: str) -> Plain:
        """What a constant is in the latest model."""
        return name == YES if name in (YES, NO) else self._read(self._model, name)

    def _term(self, name: str) -> z3.ExprRef:
        make = {"Bool": z3.Bool, "Int": z3.Int, "Real": z3.Real}[self._sorts[name]]
        return make(name, self._workspace.context)

    def _read(self, model: z3.ModelRef, name: str) -> Plain:
        found = model.eval(self._term(name), model_completion=True)
        match self._sorts[name]:
            case "Bool":
                return bool(z3.is_true(found))
            case "Int":
                return int(found.as_long())
            case "Real":
                return Fraction((found.approx(20) if z3.is_algebraic_value(found) else found).as_fraction())

    def _knows_primes(self, model: z3.ModelRef) -> bool:
        """Whether a model is right about primes. Where it is wrong, the solver is told the fact."""
        for number, claim in self._primes.values():
            value = int(self._read(model, number))
            factor = smallest_factor(value)
            if (factor == value) == self._read(model, claim):
                continue
            for other, prime in self._primes.values():
                if factor == value:
                    self.require(smt.implies(f"(= {other} {value})", prime))
                else:
                    self.require(
                        smt.implies(prime, f"(or (= {other} {factor}) (> (mod {other} {factor}) 0))")
                    )
            return False
        return True
