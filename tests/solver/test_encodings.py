"""Each encoding against the evaluator. A proof is only as good as the promise that real histories fit it."""

from fnmatch import fnmatchcase
from itertools import accumulate, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from normdsl.evaluate.batch.evaluator import Evaluator
from normdsl.evaluate.batch.outside import OutsideLog
from normdsl.language import build, core, dates
from normdsl.language.arrays import day_number
from normdsl.language.model import Clock
from normdsl.solver import numbers, smt
from normdsl.solver.axiomatic import AxiomaticEncoder, SymbolicHistory, proof_script, same_step
from normdsl.solver.bmc import BoundedEncoder
from normdsl.solver.history import Domain, Trace, TraceStep
from normdsl.solver.patterns import covers, overlap, spell
from normdsl.solver.session import LIGHT_EFFORT, Script, Session
from normdsl.solver.signature import Signature
from support.linting import formulas, space

HOUR = core.DAY // 24
ATOMS = ["X", "Y", "first", "last", "a.ill", "a.n > a.m", "known(a.n)", "Role(a, Chief)", 'a.drug like "a*"']
ATOMS += [
    "prior(a.n) < a.n",
    "a.n / a.m > 1",
    "a.n mod a.m = -1",
    "abs(a.m) ^ 2 > 3",
    "prime(a.m)",
    'a.drug = "b"',
]
TERMS = [f"({name}{{w}} (a.m where {{f}}) > 1)" for name in ("sum", "min", "max", "mean", "latest")]
TERMS += ["(max{w} (a.n) = a.n or {f})", "(let v = a.n (later{w} (a.n > v and {f})))"]
TERMS += ["(let v = a.m (count{w} (a.m = v or {f}) > 1))"]
TERMS += ["((if {f} then a.n else 1.5) > 1)", "known(if {f} then 2 else prior(a.n))"]
TERMS += ['((if {f} then a.drug else "x") = "x")']
CLOCKS = {
    Clock.WHOLE: (
        ["t mod 3 = 1", "prime(t)"],
        ["", "[0, 0]", "[0, 2]", "[1, 3]", "[2, *]", "[2, 1]"],
        [1, 2, 3],
    ),
    Clock.TIMESTAMPS: (
        ["hour(t) < 12", "weekday(t) = 5", "t <= a.due", "abs(t - prior(a.due)) < 6h", 't = "1970-01-02"'],
        ["", "[0, 0]", "[0, 12h]", "[12h, 24h]", "[0, 1 days]", "[1, 2 workdays]"],
        [0, 12 * HOUR, 36 * HOUR],
    ),
}
STATES = st.fixed_dictionaries(
    {
        "m": st.integers(-2, 3),
        "ill": st.booleans(),
        "drug": st.sampled_from(["ab", "b", "c"]),
        "due": st.sampled_from([0, core.DAY]),
        dates.bare_flag("due").name: st.booleans(),
    },
    optional={"n": st.sampled_from([-1, 0, 1.5, 3])},
)


@st.composite
def cases(draw):
    clock = draw(st.sampled_from(list(CLOCKS)))
    atoms, windows, gaps = CLOCKS[clock]
    norms = space(f"known(a.n) -> {draw(formulas(ATOMS + atoms, windows, TERMS))}")
    times = accumulate(draw(st.lists(st.sampled_from(gaps), min_size=1, max_size=5)))
    steps = tuple(TraceStep(time, draw(st.frozensets(st.sampled_from("XY"))), draw(STATES)) for time in times)
    end = draw(
        st.none()
        | st.sampled_from([steps[-1].time + gap for gap in gaps if gap and clock is Clock.WHOLE] or [None])
    )
    history = Trace(draw(st.sampled_from(["Chief", "Doctor", "other"])), steps)
    return Domain(norms.vocabulary, clock), norms["A"], history, end


def prepared(case, script):
    """A signature for the case, and the evaluator's reading of its formula at each step."""
    domain, norm, history, end = case
    signature = Signature(script, domain, norm.formulas)
    script.require(signature.is_role(history.role))
    outside = OutsideLog(closed=True) if end is None else OutsideLog(open=True)
    return signature, Evaluator(domain.log([history], end and end - 1), outside).values(norm.requirement)


def agrees(value, expected):
    return (
        smt.not_(value.known) if np.isnan(expected) else value.true if expected else smt.not_(value.possible)
    )


@pytest.fixture(scope="module")
def session():
    return Session(3600)


@settings(max_examples=60)
@given(cases())
def test_a_closed_unrolling_reads_a_history_as_the_evaluator_does(session, case):
    _, norm, history, end = case
    signature, expected = prepared(case, Script(session))
    encoder = BoundedEncoder(
        signature, list(map(signature.fixed_slot, history.steps)), end=end and smt.integer(end)
    )
    readings = [agrees(encoder.read(norm.requirement, at, {}), value) for at, value in enumerate(expected)]
    assert signature.script.check()
    assert not signature.script.check(smt.not_(smt.and_(*readings)))


@settings(max_examples=60)
@given(cases(), st.data())
def test_any_stretch_of_a_history_fits_an_open_unrolling(session, case, data):
    _, norm, history, end = case
    signature, expected = prepared(case, Script(session))
    first = data.draw(st.integers(0, len(expected) - 1))
    stop = len(expected) if end else data.draw(st.integers(first + 1, len(expected)))
    before, after = (smt.TRUE if more else smt.FALSE for more in (first, stop < len(expected)))
    slots = list(map(signature.fixed_slot, history.steps[first:stop]))
    encoder = BoundedEncoder(signature, slots, before=before, after=after, end=end and smt.integer(end))
    readings = (
        agrees(encoder.read(norm.requirement, at, {}), value) for at, value in enumerate(expected[first:stop])
    )
    assert signature.script.check(*readings)


@settings(max_examples=50)
@given(cases())
def test_the_axioms_never_rule_out_a_real_history(session, case):
    _, norm, history, end = case
    signature, expected = prepared(case, proof_script(session))
    listed = {
        node: 2 for node in core.walk(norm.requirement) if getattr(node, "operand", 0) is build.whole(1)
    }
    encoder = AxiomaticEncoder(
        signature, SymbolicHistory.free(signature), listed=listed, end=end and smt.integer(end)
    )
    signature.script.require(smt.eq(encoder.history.length, len(expected)))
    for at, (step, value) in enumerate(zip(history.steps, expected, strict=True)):
        same = same_step(encoder.history.slot(at), signature.fixed_slot(step))
        signature.script.require(
            encoder.has_step(at), same, agrees(encoder.read(norm.requirement, smt.integer(at), {}), value)
        )
    encoder.name_extremes()
    assert not signature.script.refutes(effort=LIGHT_EFFORT)


def test_working_days_are_numbered_as_the_calendar_does(session):
    days, script = core.Days(True, (19_720, 19_723, 19_724)), Script(session)
    times = [day * core.DAY + HOUR for day in (-400, *range(19_715, 19_731))]
    names = [script.constant(numbers.day_number(smt.integer(time), days)) for time in times]
    assert script.check()
    assert [script.value(name) for name in names] == day_number(times, days).tolist()


def test_patterns_relate_as_their_texts_do():
    patterns = ["".join(letters) for size in (1, 2, 3) for letters in product("ab*?", repeat=size)]
    texts = ["".join(letters) for size in range(7) for letters in product("abx", repeat=size)]
    matched = {pattern: {text for text in texts if fnmatchcase(text, pattern)} for pattern in patterns}
    for left, right in product(patterns, repeat=2):
        assert not covers(left, right) or matched[left] >= matched[right]
        assert (overlap(left, right) is not None) == bool(matched[left] & matched[right])
        if overlap(left, right):
            assert all(fnmatchcase(spell([left, right], patterns, 0), one) for one in (left, right))
