"""The circuit's arithmetic is the language's."""

from itertools import product

import numpy as np
import pytest

from normdsl.game.compiler.formulas import Formulas, Inputs
from normdsl.game.compiler.windows import Windows
from normdsl.game.gates import LARGEST, Bounds, Circuit, Op
from normdsl.game.program import evaluate
from normdsl.game.setting import Setting, Timetable
from normdsl.language import arrays, core
from normdsl.language.core import DAY, Days, Type
from normdsl.language.operators import FUNCTIONS, OPERATORS
from support.games import Table

NUMBERS = [np.nan, 0, 1, -1, 2, -3, 7, 0.3, 0.1 + 0.2, -1.5, 1e-13, 5e-324, 800, 1e10, 1e10 + 1, 1e10 + 0.5]
NUMBERS += [2.0**53, 1e200, -1e200, LARGEST, -LARGEST]
SPELT = [symbol for symbol in OPERATORS if symbol != "div"]
X, Y = (core.State(name, Type.NUMBER, False, False) for name in "xy")


def worked_out(node, *columns, bounds=None):
    """The node's values where `x` and `y` have those of the columns. They must lie within its gate's bounds."""
    circuit, timetable = Circuit(), Timetable(1)
    inputs = Inputs(circuit, Setting((), (), 1, timetable), Windows(circuit, timetable), {}, frozenset())
    inputs.states = {name: circuit.register(circuit.false, bounds or Bounds()) for name in "xy"}
    gate, given = Formulas(inputs).value(node, 0), dict(zip(inputs.states.values(), columns, strict=False))
    (values,) = evaluate([gate], len(columns[0]), given.get)
    known = values[~np.isnan(values)]
    assert ((gate.bounds.low <= known) & (known <= gate.bounds.high)).all()
    assert not gate.bounds.certain or len(known) == len(values)
    assert not gate.bounds.whole or (known % 1 == 0).all()
    return values


def pairs(numbers):
    return np.array(list(product(numbers, numbers)), np.float64).T


def assert_same(found, expected):
    np.testing.assert_allclose(found, np.asarray(expected, np.float64), rtol=1e-14, equal_nan=True)


@pytest.mark.parametrize("symbol", SPELT)
def test_operators(symbol):
    for numbers, bounds in ((NUMBERS, None), (range(-3, 6), Bounds(-3, 5, True, True))):
        x, y = pairs(numbers)
        assert_same(
            worked_out(core.Arithmetic(symbol, X, Y), x, y, bounds=bounds), arrays.arithmetic(symbol, x, y)
        )


@pytest.mark.parametrize("symbol", SPELT)
def test_operators_with_a_constant(symbol):
    x = np.array([*NUMBERS, -1e-20])
    for value in (0, 1, 3, -2, 0.5):
        constant = core.Const(value, Type.WHOLE if isinstance(value, int) else Type.NUMBER)
        y = np.full_like(x, value)
        assert_same(worked_out(core.Arithmetic(symbol, X, constant), x), arrays.arithmetic(symbol, x, y))
        assert_same(worked_out(core.Arithmetic(symbol, constant, X), x), arrays.arithmetic(symbol, y, x))


@pytest.mark.parametrize("divisor", [1, core.HOUR, DAY])
def test_the_divisions_that_round_durations_and_read_the_clock(divisor):
    x = np.array(
        [*NUMBERS[:-4], *(k * divisor + nudge for k in (-3, 19_800, 100_000) for nudge in (-1, 0, 1))]
    )
    node = core.Arithmetic("div", X, core.Const(divisor, Type.WHOLE))
    assert_same(worked_out(node, x), arrays.arithmetic("div", x, np.asarray(divisor)))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions(name):
    columns = pairs(NUMBERS)[: len(FUNCTIONS[name].parameters)]
    node = core.Apply(name, (X, Y)[: len(columns)])
    assert_same(worked_out(node, *columns), arrays.calculate(node, list(columns)))


@pytest.mark.parametrize("operator", ["=", "<"])
def test_comparisons(operator):
    x, y = pairs(NUMBERS)
    node = core.Compare(operator, X, Y, False)
    expected = np.where(np.isnan(x) | np.isnan(y), np.nan, arrays.compare(operator, x, y, node.exact))
    assert_same(worked_out(node, x, y), expected)


def test_primes():
    x = np.array([*NUMBERS, *range(200), 1_000_003, 1_000_003**2, 2**31 - 1])
    assert_same(worked_out(core.Prime(X), x), np.where(np.isnan(x), np.nan, arrays.prime(x)))


def test_the_calendar():
    times = np.array(
        [np.nan, *(np.arange(-40, 40) * 0.4 * DAY), *((19_800 + np.arange(0, 30, 0.7)) * DAY // 1)]
    )
    off = Days(True, (3, 4, 19_811, 19_814))
    for node in (
        core.Hour(X),
        core.Weekday(X),
        *(core.DayNumber(X, days) for days in (Days(), Days(True), off)),
    ):
        assert_same(worked_out(node, times), arrays.calculate(node, [times]))


def test_a_count_over_agents_is_worked_out_once_however_often_it_is_written():
    source = """role P action A action B state x: number
    world for a {
      shared x = 0
      next x = count b: P (A(b))
      pay 1 / count c: P (A(c)) when A(a)
      pay 1 when exists b: P (A(b))
      pay 2 when exists b: P (b != a and A(b))
    }
    norm Crowd { forall a (count b: P (A(b)) > 3 -> B(a)) }
    norm After { forall a (previous count b: P (A(b)) > 2 -> later[0, 3] B(a)) }"""
    model = Table(source, experts={"P": 5}, enforced=["Crowd", "After"]).game.model
    assert [gate.op for gate in model.program.gates].count(Op.OTHERS) == 1


def test_large_primes_and_the_composites_that_pass_for_them():
    pseudoprimes = [2047, 1373653, 25326001, 3215031751, 2152302898747, 3474749660383, 341550071728321]
    x = np.array([*range(2000), *pseudoprimes, *range(2**53 - 2000, 2**53 + 1)], np.float64)
    assert_same(worked_out(core.Prime(X), x), arrays.prime(x))
