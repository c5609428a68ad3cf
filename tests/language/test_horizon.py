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
from support.case import VOCABULARY
from support.formulas import ALL_FEATURES
from support.strategies import random_case

# Quantifiers over agents read the whole log, a periodic duty's occasions are not steps, and `per` regroups the rows.
FEATURES = ALL_FEATURES - {"agents", "every", "per"}
INF = math.inf


def formula(text):
    return normdsl.parse(f"{VOCABULARY} norm N {{ forall a (true -> {text}) }}")["N"].requirement


def evaluator(case, rows, end):
    norms = case.norms()
    log = normdsl.read_log(replace(case, rows=rows).frame(), as_of=end, ties="file", duplicates="keep")
    return Evaluator(log.histories(norms))


def temporal_parts(case):
    """Each part that can be read alone and looks at other steps. Inner ones are more often bounded."""
    return [
        node
        for node in case.norms()["N"].nodes
        if node.contains(core.TEMPORAL)
        and not node.free
        and not any(isinstance(part, core.State) and part.carried for part in core.walk(node))
    ]


def one_history(random):
    return random_case(random, FEATURES, steps=(14, 20), agents=1, widest=2)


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
        formula("prior(a.x) < count (previous Does(a, A)) or exists b: Chief (once Does(b, A))")
    )
    assert {type(node) for node in nodes if looks(node)} == set(core.TEMPORAL)


@settings(max_examples=60)
@given(st.randoms(use_true_random=True))
def test_steps_beyond_the_horizon_cannot_change_a_value(random):
    case = one_history(random)
    rows, end = case.rows, case.rows[-1].time
    whole, here = evaluator(case, rows, end), random.randrange(len(rows))
    for node in temporal_parts(case):
        horizon = in_steps(node, ties=not isinstance(end, int))
        first, stop = int(max(0, here - horizon.past)), int(min(len(rows), here + horizon.future + 1))
        if stop - first < len(rows):
            within = evaluator(case, rows[first:stop], end)
            np.testing.assert_equal(
                shown(within, node, here - first), shown(whole, node, here), err_msg=f"{node} at step {here}"
            )


@settings(max_examples=50)
@given(st.randoms(use_true_random=True))
def test_steps_after_the_end_cannot_change_a_value_before_the_cutoff(random):
    case = one_history(random)
    end = random.choice(case.rows[8:]).time
    whole = evaluator(case, case.rows, case.rows[-1].time)
    sooner = evaluator(case, [row for row in case.rows if row.time <= end], end)
    log = sooner.histories
    for node in temporal_parts(case):
        closed = cutoff([node], log, open=True).closed(log.time, log.offset)
        for step in range(len(log)) if closed is None else bits.steps_of(closed):
            np.testing.assert_equal(
                shown(sooner, node, step), shown(whole, node, step), err_msg=f"{node} at step {step}"
            )


def shown(evaluator, node, step):
    """A value, rounded since a sum's order depends on where the log starts."""
    return np.round(evaluator.values(node)[step], 9)
