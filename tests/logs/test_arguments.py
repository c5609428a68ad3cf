"""Actions' data arguments, as a log gives them."""

from random import Random

import numpy as np

import normdsl
from normdsl.language.model import fold
from normdsl.logs.histories import NO_ITEM
from support.data_cases import random_data_case
from support.literal_data import EMPTY_LIST


def tuples_of(histories, norms, action):
    """Each tuple as its step and its values, with None for a missing one and `[]` for an empty list."""

    def shown(value, parameter):
        if np.isnan(value) or value == NO_ITEM:
            return None if np.isnan(value) else []
        return float(value) if parameter.sort.kind == "number" else histories.spelling(value)

    tuples, parameters = histories.tuples[action], norms.vocabulary.actions[action].parameters
    return [
        (step, *map(shown, values, parameters))
        for step, *values in zip(tuples.steps.tolist(), *tuples.values, strict=True)
    ]


def test_random_logs_give_each_step_the_tuples_of_its_rows():
    def plain(value):
        return [] if value == EMPTY_LIST else fold(value) if isinstance(value, str) else value

    random, seen = Random(0), 0
    for _ in range(40):
        case = random_data_case(random, depth=1, empty=0.1)
        norms = case.norms()
        histories = normdsl.read_log(case.frame(), norms=norms).histories(norms)
        agents = histories.agents.to_list()
        rows = sorted(case.rows, key=lambda row: (agents.index(row.agent), row.time))
        for action in histories.tuples:
            written = [
                (step, *event[1:])
                for step, row in enumerate(rows)
                for event in row.events
                if event[0] == action
            ]
            read = tuples_of(histories, norms, action)
            assert [list(map(plain, one)) for one in read] == [list(map(plain, one)) for one in written]
            seen += len(read)
    assert seen > 100
