"""The promise of a formula's horizon: no step beyond it can change the formula's value."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import normdsl
from normdsl.audit.censoring import cutoff
from normdsl.evaluate.batch import bits
from normdsl.evaluate.batch.evaluator import Evaluator
from normdsl.language import core
from normdsl.language.analysis.horizon import in_steps, looks
from normdsl.language.model import Clock
from support.case import VOCABULARY
from support.formulas import ALL_FEATURES
from support.strategies import random_case

# Quantifiers over agents read the whole log, a periodic duty's occasions are not steps, and `per` regroups the rows.
FEATURES = ALL_FEATURES - {"agents", "every", "per"}
INF = math.inf


def formula(text):
    return normdsl.parse(f"{VOCABULARY} norm N {{ forall a (true -> {text}) }}")["N"].requirement


def random_history(random):
    """One history, and each part of a random norm that can be read alone and looks at other steps."""
    case = random_case(random, FEATURES, steps=(14, 20), agents=1, widest=2)
    norms = case.norms()
    parts = [
        node
        for node in norms["N"].nodes
        if node.contains(core.TEMPORAL)
        and not node.free
        and not any(isinstance(part, core.State) and part.carried for part in core.walk(node))
    ]
    return normdsl.read_log(case.frame(), ties="file", duplicates="keep").histories(norms), parts


def steps_between(log, first, stop):
    return log.take(np.arange(first, stop), np.array([0, stop - first]), log.agents)


def values(log, node):
    """Rounded, since the order in which a sum is taken depends on where the log starts."""
    return np.round(Evaluator(log).values(node), 9)


@pytest.mark.parametrize(
    ("text", "without_ties", "with_ties"),
    [
        ("Does(a, A)", (0, 0), (0, 0)),
        ("eventually[0, 3] (Does(a, A) and always[1, 4] Does(a, B))", (0, 7), (0, INF)),
        ("previous next next Does(a, A)", (1, 2), (1, 2)),
        ("prior(prior(a.x)) > 0", (2, 0), (2, 0)),
        ("(next Does(a, A)) since[2, 5] (once[0, 1] Does(a, B))", (6, 1), (INF, 1)),
        ("sum[0, 4] (a.x where previous Does(a, A)) > 1", (5, 0), (INF, 0)),
        ("exists b: Chief (once[0, 2] Does(b, A))", (2, 0), (INF, 0)),
        ("later Does(a, A)", (0, INF), (0, INF)),
        ("once[0, 2 days] Does(a, A)", (INF, 0), (INF, 0)),
    ],
)
def test_looks_add_up_as_operators_nest(text, without_ties, with_ties):
    assert in_steps(formula(text), ties=False) == without_ties
    assert in_steps(formula(text), ties=True) == with_ties


def test_the_time_operators_are_the_nodes_that_have_looks():
    nodes = core.walk(
        formula(
            "prior(a.x) < count (previous Does(a, A)) or exists b: Chief (Does(b, A) matched once Does(b, A))"
        )
    )
    assert {type(node) for node in nodes if looks(node)} == set(core.TEMPORAL)


@settings(max_examples=120)
@given(st.randoms(use_true_random=True))
def test_steps_beyond_the_horizon_cannot_change_a_value(random):
    log, parts = random_history(random)
    for node in parts:
        past, future = in_steps(node, ties=log.clock is Clock.TIMESTAMPS)
        for here, expected in enumerate(values(log, node)):
            first, stop = int(max(0, here - past)), int(min(len(log), here + future + 1))
            found = values(steps_between(log, first, stop), node)[here - first]
            np.testing.assert_equal(found, expected, err_msg=f"{node} at step {here}")


@settings(max_examples=120)
@given(st.randoms(use_true_random=True))
def test_steps_after_the_end_cannot_change_a_value_before_the_cutoff(random):
    log, parts = random_history(random)
    for last in np.flatnonzero(np.diff(log.time)).tolist():
        offset = 0 if log.offset is None else int(log.offset[last])
        sooner = replace(steps_between(log, 0, last + 1), end=int(log.time[last]), end_offset=offset)
        for node in parts:
            closed = cutoff([node], sooner, open=True).closed(sooner.time, sooner.offset)
            steps = np.arange(last + 1) if closed is None else bits.steps_of(closed)
            found, expected = values(sooner, node)[steps], values(log, node)[steps]
            np.testing.assert_equal(found, expected, err_msg=f"{node} up to step {last}")
