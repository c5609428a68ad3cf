"""Findings on small random spaces, against every short history."""

from functools import cache, lru_cache, reduce
from itertools import accumulate, combinations, permutations, product
from operator import or_

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import normdsl
from normdsl.evaluate.batch import bits
from normdsl.evaluate.batch.evaluator import Evaluator
from normdsl.evaluate.batch.outside import OutsideLog
from normdsl.language.model import Clock
from normdsl.solver.footprint import breach
from normdsl.solver.history import Domain, Trace, TraceStep
from normdsl.solver.session import Session
from normdsl.solver.space import prover_for
from normdsl.solver.triggers import all_triggers
from support.linting import formulas, space

CHOICES = [frozenset(actions) for actions in ("", "X", "Y", "XY")]
GAPS = (1, 2, 3, 4)  # with windows up to 2 and `t mod 2`, a longer gap is like 3 or 4
SETTING = Domain(space().vocabulary, Clock.WHOLE)
FORMULAS = formulas(["X", "Y", "not X", "not Y", "t mod 2 = 0"], ["[0, 1]", "[0, 2]", "[1, 2]", ""], depth=1)
CONDITIONS = st.sampled_from(["true", "X", "Y", "t mod 2 = 0", "t mod 2 = 1", "first"]) | FORMULAS
CLAUSES = (
    st.just("")
    | st.just("")
    | st.builds("; {} {}".format, st.sampled_from(["unless", "otherwise"]), FORMULAS)
)
# `t mod 1` asks for whole-number times.
RULES = st.builds("({}) and t mod 1 = 0 -> {}{}".format, CONDITIONS, FORMULAS, CLAUSES)


def ways_to_go_on(past, now, further, done=frozenset()):
    for more in range(further + 1):
        for gaps, actions in product(product(GAPS, repeat=more), product(CHOICES, repeat=more + 1)):
            if actions[0] >= done:
                yield Trace(None, (*past, *map(TraceStep, accumulate(gaps, initial=now), actions)))


class Table:
    def __init__(self, histories):
        self.histories = list(histories)
        self.log = SETTING.log(self.histories)
        self.evaluator = Evaluator(self.log, OutsideLog(closed=True))

    def somewhere(self, formula):
        true = bits.unpack(self.evaluator.truth(formula).true, len(self.log))
        return np.logical_or.reduceat(true, self.log.starts[:-1])

    def keeps(self, norms):
        return ~reduce(or_, (self.somewhere(breach(norm)) for norm in norms))


@cache
def short():
    """All histories of up to four steps."""
    return Table(history for start in (1, 2) for history in ways_to_go_on((), start, 3))


@cache
def situations():
    """Those with at most one earlier step and any actions done, and which of the short histories go on from each."""
    found = {}
    for number, history in enumerate(short().histories):
        for now, step in enumerate(history.steps[:2]):
            past = tuple((one.time, one.actions) for one in history.steps[:now])
            for done in (done for done in CHOICES if done <= step.actions):
                found.setdefault((past, step.time, done), []).append(number)
    return found


@lru_cache(maxsize=16)
def continuations(past, now, done, further):
    return Table(ways_to_go_on([TraceStep(*step) for step in past], now, further, done))


def situation_of(witness):
    steps = {}
    for row in witness:
        steps[row["t"]] = steps.get(row["t"], frozenset()) | {row["action"]} - {None}
    *past, (now, done) = steps.items()
    return tuple(past), now, done


def check_is_true(finding):
    norm, *others = finding.involved
    table = short()
    match finding.code:
        case "never-applies":
            assert not table.somewhere(norm.condition).any()
        case "always-holds":
            assert table.keeps([norm]).all()
        case "impossible":
            assert not (table.keeps([norm]) & table.somewhere(norm.condition)).any()
        case "implied":
            assert not (table.keeps(others) & ~table.keeps([norm])).any()
        case "equivalent":
            assert (table.keeps(others) == table.keeps([norm])).all()
        case "conflict":
            ways = continuations(*situation_of(finding.witness), 2)
            assert not ways.keeps(finding.involved).any()
            for rest in combinations(finding.involved, len(others)) if others else ():
                assert (
                    ways.keeps(rest).any()
                    or continuations(*situation_of(finding.witness), 3).keeps(rest).any()
                )


def has_long_example(norms, target, kept):
    example = (
        prover_for(norms.norms, norms.vocabulary, Session(60)).find(target, list(map(breach, kept))).example
    )
    if example is None:
        return False
    table = Table([example])
    return table.somewhere(target)[0] and (not kept or table.keeps(kept)[0])


@settings(max_examples=40)
@given(st.lists(RULES, min_size=2, max_size=3))
def test_findings_agree_with_all_short_histories(rules):
    norms, table = space(*rules), short()
    findings = normdsl.lint(norms, allow=["unused"], timeout=600).findings
    assert [one.message for one in findings if one.code in ("unproved", "unsettled")] == []
    for finding in findings:
        check_is_true(finding)

    def reported(codes, *involved):
        names = {norm.name for norm in involved}
        return any(one.code in codes and names <= set(one.norms) for one in findings)

    idle = ("never-applies", "always-holds")
    for norm in norms:
        if table.keeps([norm]).all():
            assert reported(idle, norm) or has_long_example(norms, breach(norm), [])
    faulty = {one.norms[0] for one in findings if one.code in (*idle, "impossible")}
    sensible = [norm for norm in norms if norm.name not in faulty and not table.keeps([norm]).all()]
    keeps = {norm.name: table.keeps([norm]) for norm in sensible}
    for premise, conclusion in permutations(sensible, 2):
        if not (keeps[premise.name] & ~keeps[conclusion.name]).any():
            twins = reported(["equivalent"], premise) and reported(["equivalent"], conclusion)
            assert (
                twins
                or reported(["implied"], premise, conclusion)
                or has_long_example(norms, breach(conclusion), [premise])
            )

    def stronger(norm):
        return [other for other in sensible if not (keeps[other.name] & ~keeps[norm.name]).any()]

    for first, second in combinations(sensible, 2):
        if any(reported(["conflict"], *pair) for pair in product(stronger(first), stronger(second))):
            continue
        for situation, ways in situations().items():
            one, other = keeps[first.name][ways], keeps[second.name][ways]
            triggered = situation[-1] <= all_triggers([first, second])
            if triggered and one.any() and other.any() and not (one & other).any():
                assert continuations(*situation, 3).keeps([first, second]).any()
