"""Terms, their folding and their text."""

from fractions import Fraction
from itertools import product

import pytest

from normdsl.solver import smt
from normdsl.solver.session import Script, Session
from normdsl.solver.smt import FALSE, TRUE
from normdsl.solver.smtlib import from_template, write
from support.linting import found

P, Q = smt.variable("p", "Bool"), smt.variable("q", "Bool")
N, X = smt.variable("n", "Int"), smt.variable("x", "Real")
F = smt.Symbol("f", "Bool")


@pytest.mark.parametrize(
    ("term", "text", "sort"),
    [
        (smt.not_(smt.not_(smt.and_(P, TRUE, Q))), "(and p q)", "Bool"),
        (smt.or_(FALSE, smt.not_(P)), "(not p)", "Bool"),
        (smt.implies(smt.lt(N, 1), smt.lt(N, 1)), "true", "Bool"),
        (smt.count([P, FALSE, TRUE]), "(+ (ite p 1 0) 1)", "Int"),
        (smt.total([], "Real"), "0.0", "Real"),
        (smt.ite(P, 0, X), "(ite p 0 x)", "Real"),
        (smt.add(-2, X), "(+ (- 2) x)", "Real"),
        (smt.floor(smt.rational(Fraction(-1, 3))), "(to_int (- (/ 1.0 3.0)))", "Int"),
        (smt.not_(smt.at_most(1, [P, Q])), "(not ((_ at-most 1) p q))", "Bool"),
        (
            smt.for_all([N], F(N), [F(N)], 2),
            "(forall ((n Int)) (! (f n) :pattern ((f n)) :weight 2))",
            "Bool",
        ),
        (from_template("(ite (< {a} 0) (- {a}) {a})", {"a": X}, "Real"), "(ite (< x 0) (- x) x)", "Real"),
    ],
)
def test_a_term_is_folded_and_written(term, text, sort):
    assert (write(term), term.sort) == (text, sort)


def test_the_connectives_fold_constants_as_python_does():
    for a, b in product((False, True), repeat=2):
        p, q = smt.boolean(a), smt.boolean(b)
        assert smt.and_(p, q) is smt.boolean(a and b)
        assert smt.or_(p, q) is smt.boolean(a or b)
        assert smt.implies(p, q) is smt.boolean(not a or b)
        assert smt.ite(p, q, smt.not_(q)) is smt.boolean(b if a else not b)


def test_a_term_may_be_deeper_than_python_can_recurse():
    script, term = Script(Session(600)), smt.integer(0)
    for _ in range(3000):
        term = smt.add(term, 1)
    total = script.constant(term)
    assert script.check()
    assert script.value(total) == 3000


def test_text_that_looks_like_smt_is_only_a_text():
    text = '"b)) (assert false) (not {x} )"'
    assert found(f"a.drug = {text} -> X") == []
    assert found(f'a.drug = {text} and a.drug = "b" -> X') == ["never-applies A"]
