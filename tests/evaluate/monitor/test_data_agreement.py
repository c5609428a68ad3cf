"""The monitor against the definition, on random norms over data."""

import copy
import pickle
from collections import Counter
from dataclasses import replace
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

import normdsl
from normdsl.evaluate.monitor import events, slices, watch
from support import literal_data
from support.data_cases import data_cases
from support.outcomes import counted, logged


@settings(max_examples=50)
@given(data_cases(steps=(6, 16), depth=2), st.randoms(use_true_random=True))
def test_trials_copies_indexes_and_dropping_slices_change_no_verdict(case, random):
    monitor, rows, settled = normdsl.Monitor(case.norms(), open=case.open, start=case.start), logged(case), []
    with (
        patch.object(slices, "LEAST_WORK", 0),
        patch.object(events, "FEW_TUPLES", 0),
        patch.object(watch, "FEWEST_TO_FREE", 1),
    ):
        for row in rows:
            monitor.would_violate(**replace(random.choice(rows), agent=row.agent, time=row.time).as_step())
            monitor.duties()
            if random.random() < 0.1:
                monitor = random.choice([copy.copy, lambda one: pickle.loads(pickle.dumps(one))])(monitor)
            settled += monitor.step(**row.as_step())
        settled += monitor.advance(case.as_of or rows[-1].time) + monitor.close()
    assert counted(settled) == literal_data.verdicts(case)


@settings(max_examples=40)
@given(data_cases(depth=2))
def test_would_violate_foretells_the_bindings_that_a_step_violates(case):
    monitor = normdsl.Monitor(case.norms(), open=case.open, start=case.start)
    for row in case.rows:
        foretold = Counter(tuple(name.binding.items()) for name in monitor.would_violate(**row.as_step()))
        settled = monitor.step(**row.as_step())
        own = [one for one in settled if (one.agent, one.verdict) == (row.agent, "violated")]
        if isinstance(row.time, int):  # A last chance is named before its verdict comes.
            assert {tuple(one.binding.items()) for one in own if one.time == row.time} <= set(foretold)
        else:
            assert foretold == Counter({tuple(one.binding.items()) for one in own})
