"""Empty steps at random moments, which show the search the time that passes between events.

Without them an action can only be set against the other events, so a ban on a common one hardly shows, and whatever
makes another action likelier looks like a ban. Where events come in bursts they are left out: against idle time,
everything there would seem to follow everything.

Ticks are the dummy points with which logistic regression fits a point process. They are drawn uniformly over the time
within histories. Each is a copy of the step before it, with no action, and is not among the `real` steps.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from normdsl.evaluate.batch import bits
from normdsl.evaluate.batch.evaluator import Evaluator
from normdsl.learning.steps import Steps, strata_of

# The standard deviation of the gaps over their mean, which is 1 for events at a steady rate.
_LEAST_UNEVEN, _MOST_UNEVEN = 0.5, 2.0
_PER_EVENT, _MOST = 2, 1_000_000


def with_ticks(steps: Steps, seed: int) -> Steps:
    """The same log, with ticks if it is one of events at a fairly steady rate."""
    histories = steps.histories
    inner = steps.gaps()
    # Where steps are evenly spaced already, they are the clock.
    if not (steps.events and inner.any() and _LEAST_UNEVEN < inner.std() / inner.mean() < _MOST_UNEVEN):
        return steps
    gaps = np.diff(histories.time, append=0).astype(np.float64)
    gaps[histories.starts[1:] - 1] = 0
    ends = gaps.cumsum()
    moments = np.sort(np.random.default_rng(seed).uniform(0, ends[-1], min(_PER_EVENT * len(gaps), _MOST)))
    after = np.searchsorted(ends, moments, side="right")
    copied = np.insert(np.arange(len(gaps)), after + 1, after)
    is_event = np.diff(copied, prepend=-1) > 0
    ticked = histories.take(copied, np.searchsorted(copied, histories.starts), histories.agents)
    ticked.time[~is_event] += (moments - (ends - gaps)[after]).astype(np.int64)
    evaluator = Evaluator(replace(ticked, action_bits=ticked.action_bits * is_event, activity=None))
    strata = strata_of(evaluator, steps.roles if len(steps.strata) > 1 else ())
    return Steps(evaluator, evaluator.everywhere, steps.events, steps.roles, strata, bits.pack(is_event))
