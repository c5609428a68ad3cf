"""The monitor against the batch evaluator and the definition, on random norms and logs."""

import copy
import pickle
from collections import Counter
from dataclasses import replace
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

import normdsl
from normdsl.evaluate.monitor import quantifiers, watch
from support import literal
from support.outcomes import checked, counted, logged, monitored
from support.strategies import cases, crowd_cases, duty_cases, walking_cases


@settings(max_examples=100)
@given(cases())
def test_the_monitor_ends_with_the_verdicts_of_check(case):
    assert monitored(case) == checked(case)


@settings(max_examples=50)
@given(cases({"agents", "future", "let"}))
def test_a_roster_changes_no_verdict(case):
    roster = {row.agent: row.role or "Chief" for row in logged(case)}
    rows = tuple(replace(row, role=roster[row.agent]) for row in logged(case))
    case = replace(case, rows=rows)
    assert monitored(case, agents=roster) == literal.verdicts(case)


@settings(max_examples=80)
@given(crowd_cases(), st.booleans())
def test_passing_over_idle_agents_and_freeing_them_changes_no_verdict(case, has_roster):
    roster = {row.agent: row.role or "Chief" for row in case.rows} if has_roster else None
    if roster:
        case = replace(case, rows=tuple(replace(row, role=roster[row.agent]) for row in case.rows))

    def try_first(monitor, row):
        monitor.would_violate(row.agent, case.rows[-1].time, set("ABC") - row.actions)

    with patch.object(quantifiers, "FEW_AGENTS", 0), patch.object(watch, "FEWEST_TO_FREE", 1):
        assert monitored(case, try_first, agents=roster) == literal.verdicts(case)


FORKS = [copy.copy, copy.deepcopy, lambda monitor: pickle.loads(pickle.dumps(monitor))]


@settings(max_examples=100)
@given(cases() | crowd_cases() | duty_cases() | walking_cases(), st.sampled_from(FORKS), st.data())
def test_a_fork_at_any_step_goes_on_as_the_original_would(case, fork, data):
    def feed(monitor, rows):
        return [monitor.step(**row.as_step()) for row in rows]

    place = data.draw(st.integers(0, len(case.rows)))
    with patch.object(quantifiers, "FEW_AGENTS", data.draw(st.sampled_from([0, 32]))):
        forked, unforked = (normdsl.Monitor(case.norms(), open=case.open, start=case.start) for _ in range(2))
        assert feed(forked, case.rows[:place]) == feed(unforked, case.rows[:place])
        # The fork runs to its end first, so anything that it shared would spoil the original.
        twin, original, expected = (
            [*feed(monitor, case.rows[place:]), monitor.close()]
            for monitor in (fork(forked), forked, unforked)
        )
    assert twin == original == expected


@settings(max_examples=60)
@given(cases(stamped=True))
def test_would_violate_foretells_a_timestamped_step_and_leaves_no_trace(case):
    asked, plain = (normdsl.Monitor(case.norms(), open=case.open, start=case.start) for _ in range(2))
    for row in case.rows:
        asked.would_violate(
            "stranger", case.rows[-1].time, set("ABC") - row.actions, "Chief", per={"team": "grey"}
        )
        foretold = asked.would_violate(**row.as_step())
        settled = asked.step(**row.as_step())
        assert counted(settled) == counted(plain.step(**row.as_step()))
        assert set(foretold) == {
            v.norm for v in settled if (v.agent, v.verdict) == (case.owner(row), "violated")
        }
    assert counted(asked.close()) == counted(plain.close())


@settings(max_examples=60)
@given(cases({"future", "let"}, stamped=False, agents=1))
def test_a_verdict_comes_as_soon_as_the_log_decides_it(case):
    monitor, settled = normdsl.Monitor(case.norms(), start=case.start), Counter()
    for row in case.rows:
        settled += counted(
            monitor.step(row.agent, row.time, row.actions, row.role) + monitor.advance(row.time + 1)
        )
        so_far = literal.verdicts(replace(case, open=True, as_of=row.time))
        assert {key for key in so_far if key[2] != "undecided"} <= set(settled)
