"""The only module that calls Z3. A `Script` is one incremental solver, and a `Session` the budget that all share.

There are two limits. *Effort* is counted in Z3's own units (`rlimit`), so that what is proved does not depend on the
machine or its load. Running out of it raises `NoAnswer`, and the caller tries another method. Running out of
*seconds* raises `OutOfTime`, and the question is left unsettled.
"""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from itertools import count
from typing import NamedTuple

import z3

from normdsl.solver import smt, smtlib
from normdsl.solver.numbers import is_no_proper_multiple, smallest_factor
from normdsl.solver.smt import FALSE, TRUE, Sort, Symbol, Term

LIGHT_EFFORT = 400_000
HEAVY_EFFORT = 4_000_000
_EFFORT_PER_LINE = 100
_LARGE_QUESTION = 1000
_MOST_DEFINITIONS = 400_000
_MOST_CORRECTIONS = 60
_QUESTION_SHARE = 0.1

_WRAPPERS = {"Bool": z3.BoolRef, "Int": z3.ArithRef, "Real": z3.ArithRef}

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

    @cached_property
    def sorts(self) -> Mapping[Sort, z3.SortRef]:
        context = self.context
        return {"Bool": z3.BoolSort(context), "Int": z3.IntSort(context), "Real": z3.RealSort(context)}


@dataclass
class Session:
    """Solver time: so many seconds in all, and a tenth of them for one question.

    `patience` multiplies that share, and every limit on effort. `lint` raises it where a pass left a question open.
    `stops` counts the searches that say how far they got, and that more patience would have taken further.
    """

    seconds: float
    patience: int = 1
    stops: int = 0
    workspace: _Workspace = field(default_factory=_Workspace)
    deadline: float = field(init=False)
    counted: int = 0
    lines: int = 0

    def __post_init__(self) -> None:
        self.deadline = time.monotonic() + self.seconds

    def end_within(self, seconds: float) -> None:
        self.deadline = min(self.deadline, time.monotonic() + seconds)

    @property
    def work(self) -> int:
        """The effort so far, in Z3's units, with an allowance for writing the questions."""
        return self.counted + _EFFORT_PER_LINE * self.lines

    def scaled(self, limit: int) -> int:
        """A limit on work, as patience has raised it."""
        return limit * self.patience

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def allowance(self) -> float:
        """The seconds that the next question may take. Raises `OutOfTime` if none are left."""
        left = self.seconds_left
        if left <= 0:
            raise OutOfTime
        return min(left, self.seconds * _QUESTION_SHARE * self.patience)


class _PrimeTest(NamedTuple):
    """Constants for a number, and for whether the model takes it to be prime."""

    number: Term
    claim: Term


class Script:
    """Declarations and assertions, which go to Z3 when it is first asked something that needs them."""

    def __init__(self, session: Session, options: Mapping[str, object] | None = None) -> None:
        self._session = session
        self._workspace = session.workspace
        self._options = options or {}
        self._pending: list[str] = []
        # Terms are looked up by their text, which is needed anyway, and is smaller and quicker to hash.
        self._shared: dict[str, Term] = {}
        self._constants: dict[str, Term] = {}
        self._primes: dict[Term, _PrimeTest] = {}
        self._wrapped: dict[str, z3.ExprRef] = {}
        self._numbers = count()
        self._contradictory = False
        self._solver: z3.Solver = None
        self._model: z3.ModelRef = None

    def function(self, sort: Sort, *parameters: Sort) -> Symbol:
        """A new uninterpreted function."""
        symbol = Symbol(f"v{next(self._numbers)}", sort)
        self._pending.append(smtlib.declaration(symbol, parameters))
        return symbol

    def fresh(self, sort: Sort) -> Term:
        """A new constant that may be anything."""
        name = self.function(sort).name
        constant = self._constants[name] = smt.variable(name, sort)
        return constant

    def define(self, parameters: Sequence[Term], body: Term) -> Symbol:
        """A new function, which Z3 expands wherever it is applied."""
        return Symbol(self._define(body.sort, smtlib.write(body), parameters), body.sort)

    def _define(self, sort: Sort, body: str, parameters: Sequence[Term] = ()) -> str:
        name = f"e{next(self._numbers)}"
        self._pending.append(smtlib.definition(name, sort, body, parameters))
        return name

    def share(self, term: Term) -> Term:
        """A name for a term, so that it is written out once however often it is used."""
        if not term.arguments:
            return term
        text = smtlib.write(term)
        if text not in self._shared:
            if len(self._shared) > _MOST_DEFINITIONS:
                raise OutOfTime
            self._shared[text] = smt.variable(self._define(term.sort, text), term.sort)
        return self._shared[text]

    def constant(self, term: Term) -> Term:
        """A constant that equals a term, so that it can be assumed, or read from a model."""
        text = smtlib.write(term)
        if text not in self._constants:
            self._constants[text] = self.fresh(term.sort)
            self.require(smt.eq(self._constants[text], term))
        return self._constants[text]

    def require(self, *formulas: Term) -> None:
        for formula in formulas:
            if formula is FALSE:
                self._contradictory = True
            if formula is not TRUE:
                self._pending.append(smtlib.assertion(formula))

    def watch_prime(self, number: Term, claim: Term) -> None:
        """No model is given in which `claim` differs from whether `number` is prime."""
        self._primes[number] = _PrimeTest(self.constant(number), self.constant(claim))

    def check(self, *assumptions: Term, effort: int = 0) -> bool:
        """Whether all that is required can hold with the assumptions. If it can, `value` reads how.

        An `effort` of 0 leaves only the clock as a limit.
        """
        if self._contradictory or any(formula is FALSE for formula in assumptions):
            return False
        flags = [self.constant(formula) for formula in assumptions if formula is not TRUE]
        if self._solver is None:
            self._start_solver()
        for _ in range(self._session.scaled(_MOST_CORRECTIONS)):
            if not self._is_satisfiable(flags, effort):
                return False
            model = self._solver.model()
            if not self._correct_primes(model):
                self._model = model
                return True
        raise NoAnswer

    def _start_solver(self) -> None:
        # A large question would slow down every later one in the same memory.
        if len(self._pending) > _LARGE_QUESTION:
            self._workspace = _Workspace()
        self._solver = z3.SimpleSolver(ctx=self._workspace.context)
        self._solver.set(**self._options)

    def _is_satisfiable(self, flags: Sequence[Term], effort: int) -> bool:
        """Send Z3 the pending commands, ask it once, and charge its work to the session."""
        seconds, started = self._session.allowance(), time.monotonic()
        limit = min(2**31, self._session.scaled(effort))
        self._solver.set(timeout=1 + int(min(2**31, 1000 * seconds)), rlimit=limit)
        self._solver.from_string("\n".join(self._pending))
        self._session.lines += len(self._pending)
        self._pending.clear()
        answer = self._solver.check(*map(self._in_z3, flags))
        counted = self._solver.statistics().get_key_value("rlimit count")
        self._session.counted += max(0, counted - self._workspace.counted)
        self._workspace.counted = counted
        if answer == z3.unknown:
            raise OutOfTime if time.monotonic() - started >= seconds else NoAnswer
        return bool(answer == z3.sat)

    def refutes(self, *assumptions: Term, effort: int) -> bool:
        """Whether this much work shows that not everything can hold."""
        try:
            return not self.check(*assumptions, effort=effort)
        except OutOfTime:
            raise
        except NoAnswer:
            return False

    def prefer(self, assumptions: Sequence[Term], wishes: Iterable[Term]) -> list[Term]:
        """After a check that held: move to a model that grants each wish in turn, if it is easily found.

        Gives the assumptions with the granted wishes.
        """
        granted = list(assumptions)
        # Once the solver has been told of them all, a model shows which wishes it grants already.
        flags = dict.fromkeys(
            [self.constant(wish) for wish in wishes if wish is not TRUE and wish is not FALSE]
        )
        for flag in flags:
            with suppress(NoAnswer):
                if self.value(flag) or self.check(*granted, flag, effort=LIGHT_EFFORT):
                    granted.append(flag)
        return granted

    def minimise(self, assumptions: Sequence[Term], term: Term, least: int, unit: int) -> list[Term]:
        """As `prefer`, to make a constant as small as it can be, in steps of `unit` from `least`."""
        low, high = 0, (int(self.value(term)) - least + unit - 1) // unit
        granted = list(assumptions)
        while low < high:
            # Small values are the likeliest, so the search gallops up before it halves.
            middle = min(2 * low, (low + high) // 2)
            bounded = self.prefer(assumptions, [smt.le(term, least + middle * unit)])
            if len(bounded) > len(assumptions):
                granted, high = bounded, middle
            else:
                low = middle + 1
        return granted

    def value(self, constant: Term) -> Plain:
        """What a constant is in the latest model."""
        if constant is TRUE or constant is FALSE:
            return constant is TRUE
        return self._read(self._model, constant)

    def _in_z3(self, constant: Term) -> z3.ExprRef:
        # Reading models is most of a proof's work in Python, and z3.Const would ask Z3 for the sort again.
        if constant.head not in self._wrapped:
            sort = self._workspace.sorts[constant.sort]
            name = z3.Z3_mk_string_symbol(sort.ctx_ref(), constant.head)
            made = z3.Z3_mk_const(sort.ctx_ref(), name, sort.ast)
            self._wrapped[constant.head] = _WRAPPERS[constant.sort](made, sort.ctx)
        return self._wrapped[constant.head]

    def _read(self, model: z3.ModelRef, constant: Term) -> Plain:
        found = model.eval(self._in_z3(constant), model_completion=True)
        match constant.sort:
            case "Bool":
                return bool(z3.is_true(found))
            case "Int":
                return int(found.as_long())
            case "Real":
                return Fraction((found.approx(20) if z3.is_algebraic_value(found) else found).as_fraction())

    def _correct_primes(self, model: z3.ModelRef) -> bool:
        """Whether a model is wrong about a prime. If so, a lemma is added that rules the mistake out."""
        for test in self._primes.values():
            value = int(self._read(model, test.number))
            factor = smallest_factor(value)
            if factor is None or (factor == value) == self._read(model, test.claim):
                continue
            for number, claim in self._primes.values():
                if factor == value:
                    self.require(smt.implies(smt.eq(number, value), claim))
                else:
                    self.require(smt.implies(claim, is_no_proper_multiple(number, factor)))
            return True
        return False
