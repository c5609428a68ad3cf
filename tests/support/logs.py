"""Small logs written inline, and their histories as plain values."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import normdsl
from normdsl.diagnostics import InputError
from normdsl.logs.histories import NO_ITEM

VOCABULARY = """
role Staff = {Nurse, Chief}
action Does({Order, Give})
state dose: number
state ok: bool
state ward: text
state due: time
"""


def norms(formula="Does(a, Order)", before=""):
    return normdsl.parse(f"{VOCABULARY}{before}\nnorm n {{ forall a, t ({formula}) }}")


def histories(source, formula="Does(a, Order)", before="", **flags):
    rules = norms(formula, before)
    return normdsl.read_log(source, norms=rules, **flags).histories(rules)


def refusal(source, formula="Does(a, Order)", before="", **flags):
    with pytest.raises(InputError) as caught:
        histories(source, formula, before, **flags)
    return str(caught.value)


def steps(log):
    """Each agent's steps, as (time, actions)."""
    holds = dict(zip(log.actions, np.unpackbits(log.action_bits, axis=0, bitorder="little"), strict=False))
    return {
        agent: [
            (int(log.time[step]), "+".join(action for action in log.actions if holds[action][step]))
            for step in range(log.starts[place], log.starts[place + 1])
        ]
        for place, agent in enumerate(log.agents)
    }


def tuples_of(log, norms, action):
    """Each tuple as its step and its values, with None for a missing one and `[]` for an empty list."""

    def shown(value, parameter):
        if np.isnan(value) or value == NO_ITEM:
            return None if np.isnan(value) else []
        return (
            float(value) if parameter.sort.kind == "number" else log.spellings(pl.Series([int(value)])).item()
        )

    tuples, parameters = log.tuples[action], norms.vocabulary.actions[action].parameters
    return [
        (step, *map(shown, values, parameters))
        for step, *values in zip(tuples.steps.tolist(), *tuples.values, strict=True)
    ]


def instant(text):
    """Microseconds since 1970, by the standard library. A time with no offset is taken as UTC."""
    moment = datetime.fromisoformat(text)
    moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return (moment - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)


def said(log):
    return "\n".join(map(str, log.notes))
