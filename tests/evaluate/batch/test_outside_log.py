import math

import polars as pl

import normdsl
from normdsl.evaluate.batch.evaluator import Evaluator
from normdsl.evaluate.batch.outside import OutsideLog


def test_closing_the_deadlines_leaves_the_time_before_an_extract_unknown():
    norms = normdsl.parse("action A  norm N { forall a (once[0, 5] A(a) -> eventually[0, 5] A(a)) }")
    log = normdsl.read_log(pl.DataFrame({"agent": ["x"], "time": [1], "A": [0]}))
    evaluator = Evaluator(log.histories(norms), OutsideLog(closed=True, start=0))
    assert math.isnan(evaluator.values(norms["N"].condition)[0])
    assert evaluator.values(norms["N"].requirement)[0] == 0
