"""Learning beside norms that have data arguments, sorts and chains."""

import numpy as np
import polars as pl
import pytest

import normdsl
from support.learning import events

WORDS = """
sort Order from "order"  sort Clerk as id  sort Risk = {Low < Medium < High}
state risk: Risk  state clerk: Clerk
action Does({Bill, Pay}, Order)  action Hold  action Ship  action Call
"""
OVER_DATA = 'norm own { forall a, o: Order (Does(a, Bill, o) and o != "x" -> later[0, 2h] Does(a, Pay, o)) }'
MATCHED = "norm each { forall a (Does(a, Bill, _) -> Does(a, Bill, _) matched[0, 2h] Does(a, Pay, _)) }"
CHAIN = """
norm paid {
  forall a (Does(a, Bill, _) -> later[0, 2h] Does(a, Pay, _))
  unless a.risk >= Medium then later[0, 3h] Does(a, Pay, _)
  unless a.clerk = "Ab"
}
"""


@pytest.fixture(scope="module")
def log():
    frame, draw = events(agents=10), np.random.default_rng(0)
    values = {"order": ["o"], "risk": ["Low", "Medium", "High"], "clerk": ["Ab", "ab", "AB", "cd"]}
    return frame.with_columns(pl.Series(name, draw.choice(own, len(frame))) for name, own in values.items())


def test_a_chain_is_a_candidate_and_is_written_with_its_sorts(log):
    learnt = normdsl.learn(log, space=normdsl.parse(WORDS + OVER_DATA + MATCHED + CHAIN))
    assert 'unless a.risk >= Medium then later[0, 3h] Does(a, Pay)\n  unless a.clerk = "Ab"\n' in learnt.text
    assert any(
        "data arguments or `matched` are not candidates: `own`, `each`" in n.message for n in learnt.notes
    )
    given, written = (normdsl.check(norms, log) for norms in (normdsl.parse(WORDS + CHAIN), learnt.norms))
    assert written.verdicts.equals(given.verdicts)


def test_candidates_that_all_read_data_are_refused_at_the_first(log):
    with pytest.raises(normdsl.InputError, match="cannot be candidates") as caught:
        normdsl.learn(log, space=normdsl.parse(WORDS + OVER_DATA + MATCHED))
    assert caught.value.diagnostics[0].place.text == "own"


@pytest.mark.parametrize("block", ["", 'log { states = {risk: "risk"} }'])
def test_written_norms_over_data_are_set_beside_what_the_bare_actions_show(log, block):
    learnt = normdsl.learn(log, against=normdsl.parse(block + WORDS + OVER_DATA + MATCHED))
    assert learnt.written["status"].to_list() == ["followed", "followed"]
    (name,), (same,) = learnt.written["practice"]
    assert name == same and "Pay follows Bill" in learnt.norms[name].title
    assert normdsl.check(learnt.norms, log).summary["rate"].to_list() == learnt.summary["rate"].to_list()
