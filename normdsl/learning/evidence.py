"""Evidence about rates, by the beta-binomial model.

A rate has a uniform prior and is integrated out, so a sequence of n steps of which k have the action has the marginal
likelihood k! (n - k)! / (n + 1)!. Counts are integer arrays that broadcast, and results are natural logarithms.
"""

from __future__ import annotations

from functools import cache

import numpy as np

from normdsl.evaluate.batch.bits import Floats, Indices


def log_marginal(done: Indices, steps: Indices) -> Floats:
    """The log probability of a sequence in which so many steps have the action, at an unknown rate."""
    log_factorial = _log_factorials((int(steps.max()) + 1).bit_length())
    return np.asarray(log_factorial[done] + log_factorial[steps - done] - log_factorial[steps + 1])


def log_bayes_factor(done: Indices, steps: Indices, other_done: Indices, others: Indices) -> Floats:
    """The log Bayes factor for two rates against one."""
    return (
        log_marginal(done, steps)
        + log_marginal(other_done, others)
        - log_marginal(done + other_done, steps + others)
    )


@cache
def _log_factorials(bit_length: int) -> Floats:
    return np.asarray(np.log(np.arange(2**bit_length).clip(1)).cumsum())
