"""Grounding and its cutoff, against the literal evaluator."""

from dataclasses import replace
from itertools import combinations
from math import isfinite

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import normdsl
from normdsl.evaluate.batch import bits
from normdsl.evaluate.batch.evaluator import Evaluator
from normdsl.evaluate.batch.outside import OutsideLog
from normdsl.language.model import Clock
from normdsl.solver.data.cutoff import Cutoff
from normdsl.solver.data.grounding import Grounding
from normdsl.solver.data.projection import projected
from normdsl.solver.data.usage import Usage
from normdsl.solver.footprint import breach
from normdsl.solver.history import Domain, Trace, TraceStep
from support.case import Row
from support.data_cases import DataCase, DataWriter
from support.formulas import Writer
from support.literal_data import SIGNATURES, verdicts

SEEDS = st.randoms(use_true_random=True)
VALUES = {"User": ["icu", "bo", "u", "v", "w"], "File": ["f", "x", "y", "z"], "Sum": [1.0, 2.0, 5.0, 7.0]}


def random_norm(random):
    writer = DataWriter(random, Writer(random, frozenset({"future"}), "", 3))
    while True:
        rule = writer.rule(random.randint(1, 2))
        try:
            norms = DataCase(rule, ()).norms()
        except normdsl.InputError:
            continue
        return rule, norms["N"], norms.vocabulary


def random_rows(random, tuples, units):
    rows = []
    for time in sorted(random.sample(range(1, 8), random.randint(1, 4))):
        states = {
            "x": random.choice(VALUES["Sum"]),
            "y": 1.0,
            "ok": random.random() < 0.5,
            "unit": random.choice(units),
        }
        events = tuple(random.sample(tuples, random.randint(0, min(len(tuples), 8))))
        rows.append(Row("p", time, frozenset(random.sample("ABC", 1)), "Chief", states, events=events))
    return tuple(rows)


def violations(rule, rows):
    """The times of the violations, once every deadline has passed."""
    return {
        time for _, time, verdict, *_ in verdicts(DataCase(rule, rows, as_of=1000)) if verdict == "violated"
    }


@settings(max_examples=150)
@given(SEEDS)
def test_a_grounded_norm_is_violated_just_where_the_norm_is(random):
    rule, norm, vocabulary = random_norm(random)
    grounding = Grounding([norm], vocabulary)
    names = {(action.name, *action.cells.values()): name for name, action in grounding.actions.items()}
    for ground in grounding.norms * 4:
        rows = random_rows(random, list(names), ["icu", "er", "user1", "file1", "other"])
        steps = [
            TraceStep(row.time, row.actions.union(map(names.get, row.events)), row.states) for row in rows
        ]
        log = Domain(grounding.vocabulary, Clock.WHOLE).log([Trace("Chief", tuple(steps))])
        true = bits.unpack(Evaluator(log, OutsideLog(closed=True)).truth(breach(ground)).true, len(log))
        assert set(log.time[np.flatnonzero(true)]) == violations(rule, rows), rule


def restricted(rows, usage, pool, values):
    kept = {*values, *(constant.value for constant in pool.constants)}
    places = {place for place in usage.varying if usage.sort_at(place) in pool.sorts}

    def stays(action, *arguments):
        return all(value in kept or (action, at) not in places for at, value in enumerate(arguments))

    return tuple(replace(row, events=tuple(one for one in row.events if stays(*one))) for row in rows)


@settings(max_examples=150)
@given(SEEDS)
def test_a_few_values_show_a_violation_and_a_universal_norm_gains_none(random):
    rule, norm, vocabulary = random_norm(random)
    norm = projected(norm)
    usage = Usage([norm], vocabulary)
    actions = sorted({action for action, _ in usage.given})
    for pool in usage.open_pools * 2:
        tuples = [
            (action, *(random.choice(VALUES[sort]) for sort in SIGNATURES[action])) for action in actions * 6
        ]
        rows, cutoff = random_rows(random, tuples, ["icu", "u", "v", "x"]), Cutoff(usage, pool)
        values = [value for sort in pool.sorts for value in VALUES[sort.name]]
        needed, violated = cutoff.somewhere(norm, breach(norm)), violations(rule, rows)
        if violated and isfinite(needed):
            sets = combinations(values, min(len(values), needed))
            assert any(violations(rule, restricted(rows, usage, pool, some)) for some in sets), rule
        if cutoff.is_universal(norm):
            assert violations(rule, restricted(rows, usage, pool, random.sample(values, 2))) <= violated, rule
