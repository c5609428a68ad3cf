"""The tables that `normdsl run` prints."""

import normdsl
from normdsl.runner.report.terminal import print_outcome

GAME = """
action Does({Fish, Rest})
state stock: number
world for a { shared stock = 7  pay 1 when Does(a, Fish) }
space closed for m in 2..3 { forall a, t (t mod m = 0 -> not Does(a, Fish)) }
scenario {
  induction { agents = 2  experts = 3  enforced = [closed_3]  candidates = closed  tip = 0.3  steps = 300 }
}
"""


def test_a_state_is_no_norm_and_a_dismissed_belief_is_0(capsys):
    # Learners allow that a norm may change, so only a low prior lets a belief get too small to print.
    result = normdsl.run(GAME, set={"induction.prior": 1e-7})
    assert 0 < result.metrics["induction.belief.closed_2"][0] < 1e-5
    print_outcome(result)
    tables = [
        [line.split() for line in table.splitlines()] for table in capsys.readouterr().out.split("\n\n")
    ]
    plain, by_norm = tables[1:3]
    assert ["state.stock", "7"] in plain
    assert ["best_other", "0"] in plain
    assert [row[:2] for row in by_norm] == [["norm", "belief"], ["closed_2", "0"], ["closed_3", "1"]]
