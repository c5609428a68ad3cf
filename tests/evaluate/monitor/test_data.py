"""Norms over data in the monitor: what a caller gives and gets, and what that costs."""

import copy
import pickle
import re
from collections import deque
from unittest.mock import patch

import numpy as np
import pytest

import normdsl
from normdsl.evaluate.monitor import events
from normdsl.evaluate.monitor.history import History

WORDS = """
sort User  sort File  sort Key as id  sort Sum as number  sort Risk = {Low < High}
action Login(User)  action Logout(User)  action Open(File)  action Close(File)  action Access(User, File)
action Lock(Key)  action Unlock(Key)  action Bill(Sum)  action Pay(Sum)  action Tick
state file: text  state order: number  state key: Key  state risk: Risk
"""
CLOSING = "Close(a, f) -> previous (not Close(a, f) since Open(a, f))"
ACCESS = "Access(a, u, f) -> (not Logout(a, u) since Login(a, u)) and (not Close(a, f) since Open(a, f))"


def monitor(formula, head="f: File", before="", **options):
    head = f"a, {head}" if head else "a"
    return normdsl.Monitor(normdsl.parse(f"{before}{WORDS}norm N {{ forall {head} ({formula}) }}"), **options)


def shown(settled):
    return [(one.time, one.verdict, *one.binding.values()) for one in settled]


def verdicts(m, *steps):
    return shown([one for time, step in enumerate(steps) for one in m.step("x", time, step)] + m.close())


def test_each_tuple_of_a_step_gets_a_verdict_with_its_value_as_it_was_spelt():
    steps = (
        [("Open", "a.txt"), "Tick"],
        [("close", " A.TXT"), ("Close", 7), ("Close", "7.txt"), ("Close", 7.0)],
    )
    expected = [(1, "satisfied", " A.TXT"), (1, "violated", 7), (1, "violated", "7.txt")]
    assert verdicts(monitor(CLOSING), *steps) == expected


@pytest.mark.parametrize(
    "given",
    [
        ("Open", ["a", "b"]),
        [("Open", {"a", "b"})],
        [("Open", {"a": 1, "b": 2}.keys()), ("Tick",)],
        [("Open", deque("ab"))],
        [("Open", map(str.lower, "AB"))],
        [("Open", np.array(["a", "b"]))],
        [["Open", "a"], ["Open", "b"], ("Undeclared", 1, 2)],
        (("Open", "a"), ("Open", "b")),
        {("Open", "a"), ("Open", "b"), "Tick"},
    ],
)
def test_the_forms_of_several_tuples(given):
    assert sorted(verdicts(monitor("Open(a, f) -> true"), given)) == [
        (0, "satisfied", "a"),
        (0, "satisfied", "b"),
    ]


@pytest.mark.parametrize(
    "given", [("Rename", 7), ("Rename", "open", [7]), [("Rename", "open")], ("Rename", [])]
)
def test_an_undeclared_action_with_data_is_let_through(given):
    assert verdicts(monitor("Open(a, f) -> true"), given) == []


def test_a_missing_value_is_bound_as_none_and_an_empty_list_binds_nothing():
    steps = ("Open", "a"), ("Close", []), ("Close", float("nan")), ("Close", "NULL")
    assert verdicts(monitor(CLOSING), *steps) == [(2, "undecided", None), (3, "undecided", None)]


def test_ids_keep_their_letter_case_and_numbers_match_by_value():
    locks = monitor('Unlock(a, k) -> once Lock(a, k) or k = "Master" or k like "z*"', "k: Key")
    found = verdicts(
        locks, ("Lock", ["aB", 7]), ("Unlock", ["aB", "ab", "7.0", "007", "Master", "master", "Z1"])
    )
    assert [key for _, verdict, key in found if verdict == "satisfied"] == ["aB", "7.0", "Master", "Z1"]
    bills = monitor("Pay(a, s) -> once Bill(a, s)", "s: Sum")
    steps = ("Bill", [5, np.float32(1.3)]), ("Pay", ["5.0", 1.3, 1.31])
    assert verdicts(bills, *steps) == [(1, "satisfied", 5), (1, "satisfied", 1.3), (1, "violated", 1.31)]


def test_a_state_of_a_sort_matches_as_its_sort_does():
    m = monitor("Lock(a, a.key) and a.risk >= High", "")
    given = [{"key": "aB", "risk": "HIGH"}, {"key": "ab", "risk": "High"}, {"key": "aB", "risk": "low"}]
    found = [m.step("x", time, ("Lock", "aB"), states=states) for time, states in enumerate(given)]
    assert [one.verdict for (one,) in found] == ["satisfied", "violated", "violated"]


@pytest.mark.parametrize(
    ("actions", "states", "message"),
    [
        ("Open", {}, "`Open` takes 1 argument, not 0"),
        (["Open", "a"], {}, 'give `("Open", file)`'),
        (("Access", "u"), {}, "`Access` takes 2 arguments, not 1"),
        ([("Open",)], {}, "`Open` takes 1 argument, not 0"),
        (("Open", {"a": 1}), {}, "is a `File`, but it was given `{'a': 1}`"),
        ((), {"key": range(2)}, "the state `key` is a `Key`, but it was given `range(0, 2)`"),
        ([("Tick", 1)], {}, "`Tick` takes 0 arguments, not 1"),
        (("Pay", "much"), {}, "an argument of `Pay` is a finite number, but it was given `'much'`"),
        (("Open", b"a"), {}, "an argument of `Open` is a `File`, but it was given `b'a'`"),
        (("Open", [["a"]]), {}, "is a `File`, but it was given `['a']`"),
        (("Open", np.ones((2, 2))), {}, "an argument of `Open` has one value"),
        (("Access", list(range(1001)), list(range(1000))), {}, "more than 1,000,000 tuples"),
        ((), {"risk": "Hihg"}, "the state `risk` was given `Hihg`, which is not a member of `Risk`"),
    ],
)
def test_bad_data_is_refused_and_changes_nothing(actions, states, message):
    m = monitor(CLOSING)
    m.step("x", 0, ("Open", "a"))
    with pytest.raises(normdsl.InputError, match=re.escape(message)):
        m.step("x", 1, actions, states=states)
    assert shown(m.step("x", 1, ("Close", "a"))) == [(1, "satisfied", "a")]


def test_without_agents_all_steps_are_one_history():
    m = monitor(CLOSING, before="log { agent = none }")
    m.step("ann", 0, ("Open", "a"))
    assert m.would_violate(None, 1, ("Close", ["a", "b"]))[0].binding == {"f": "b"}
    assert m.step(None, 1, ("Close", "a")) == [("N", None, 1, "satisfied")]
    with pytest.raises(normdsl.InputError, match="the log already has a step at 1"):
        m.step("bo", 1)
    due = monitor("Open(a, f) -> eventually[0, 3] Close(a, f)", before="log { agent = none }")
    due.step("ann", 0, ("Open", "a"))
    assert due.duties("bo") == due.duties() == [("N", "ann", 0, 3, "obligation", False)]


def test_a_binding_tells_verdicts_apart_and_is_no_item_of_the_tuple():
    first, second = monitor(CLOSING).step("x", 0, ("Close", ["a", "b"]))
    assert first == second[:] == ("N", "x", 0, "violated")
    assert first != second
    assert len({first, second}) == 2
    assert repr(first).endswith("binding={'f': 'a'})")
    assert pickle.loads(pickle.dumps(first)).binding == {"f": "a"}
    (plain,) = monitor("Tick(a)", "").step("x", 0)
    assert plain.binding == {}


@pytest.mark.parametrize(
    "duty",
    [
        "eventually[0, 3] Close(a, f)",
        "Open(a, f) matched[0, 3] Close(a, f)",
        'Open(a, f) matched[0, 3] (Close(a, f) and f != "z")',
        "exists g: File (eventually[0, 3] (Close(a, g) and Close(a, f)))",
    ],
)
def test_duties_and_last_chances_have_their_bindings(duty):
    m = monitor(f"Open(a, f) -> {duty}")
    m.step("x", 0, ("Open", ["A", "B"]))
    assert [(one.deadline, one.kind, one.binding) for one in m.duties("x")] == [
        (3, "obligation", {"f": "A"}),
        (3, "obligation", {"f": "B"}),
    ]
    assert m.would_violate("x", 2) == []
    assert [(name, name.binding) for name in m.would_violate("x", 3, ("Close", "a"))] == [("N", {"f": "B"})]
    assert shown(m.step("x", 3, ("Close", "b"))) == [(0, "satisfied", "B")]
    assert shown(m.advance(4)) == [(0, "violated", "A")]


def test_each_bill_needs_a_payment_of_its_own():
    m = monitor("Bill(a, s) -> Bill(a, s) matched Pay(a, s)", "s: Sum")
    steps = ("Bill", 5), ("Bill", [5, 6]), ("Pay", 5), ("Pay", 6)
    assert verdicts(m, *steps) == [(0, "satisfied", 5), (1, "satisfied", 6), (1, "violated", 5)]


def test_a_value_that_comes_later_is_in_the_range_of_a_quantifier():
    m = monitor("Tick(a) -> exists f: File (f = a.file and not Open(a, f))", "")
    assert m.step("x", 0, "Tick", states={"file": "a"}) + m.step("x", 1, "Tick", states={"file": "b"}) == []
    assert shown(m.step("x", 2, ("Close", "a"))) == [(0, "satisfied")]
    assert shown(m.close()) == [(1, "violated")]


def test_an_unknown_case_of_the_unseen_value_does_not_end_the_search_for_a_witness():
    m = monitor("Tick(a) -> exists f: File (eventually once Open(a, f))", "", start=0)
    assert verdicts(m, "Tick", ("Open", "a")) == [(0, "satisfied")]


@pytest.mark.parametrize(
    ("held", "other", "equal"),
    [
        (0.3, 0.1 + 0.2, True),
        (1, 1 + 1e-10, True),
        (0, -1e-13, True),
        (1e12, 1e12 + 2.5, True),
        (1e12, 1e12 + 1, False),
        (1, 1 + 1e-8, False),
        *((number * (1 + 9.9e-10), number, True) for number in 0.7 + 1e-9 * np.arange(8)),
    ],
)
@pytest.mark.parametrize("operator", ["earlier", "later"])
def test_an_index_of_numbers_finds_those_that_are_equal_within_the_tolerance(operator, held, other, equal):
    for first, second in ((held, other), (other, held)):
        m = monitor(f"Tick(a) -> let n = a.order ({operator} (a.order = n))", "")
        settled = m.step("x", 0, "Tick", states={"order": first}) + m.step("x", 1, states={"order": -5})
        settled += m.step("x", 2, "Tick", states={"order": second}) + m.close()
        assert [one.verdict for one in settled].count("satisfied") == equal


def stream(m, files, open_files=10):
    """Each file is opened, used, and closed once so many later ones are open."""
    for number in range(files):
        old = max(number - open_files, 0)
        steps = [("Open", number), ("Login", number % 3), ("Access", number % 3, number), ("Close", old)]
        for place, action in enumerate(steps):
            m.step("x", 4 * number + place, action, states={"file": action[-1], "order": action[-1]})
    return m


BOUNDED = [
    (CLOSING, "f: File"),
    (ACCESS, "u: User, f: File"),
    (
        "Close(a, _) -> let f = a.file (previous (not (Close(a, _) and a.file = f) since (Open(a, _) and a.file = f)))",
        "",
    ),
    ("Open(a, f) -> eventually Close(a, f)", "f: File"),
    ("Open(a, f) -> Open(a, f) matched Close(a, f)", "f: File"),
    ("Close(a, f) -> count[0, 50] (Open(a, f) or Login(a, _)) > 1", "f: File"),
    ('Close(a, f) -> exists u: User (u != "0" and once[0, 50] Access(a, u, f))', "f: File"),
    ('Open(a, f) -> exists u: User (u != "0" and eventually[0, 50] Access(a, u, f))', "f: File"),
    ("Close(a, _) -> let n = a.order (earlier[0, 50] (a.order = n))", ""),
]


@pytest.mark.parametrize(("formula", "head"), BOUNDED)
def test_memory_does_not_grow_with_the_files_that_are_closed(formula, head):
    few, many = (
        len(pickle.dumps(stream(monitor(formula, head), files).__getstate__().memory)) for files in (60, 600)
    )
    assert many < 3 * few


@pytest.mark.parametrize(("start", "never_opened"), [(None, "violated"), (0, "undecided")])
def test_previous_around_since_reads_no_earlier_step(start, never_opened):
    m, found = monitor(CLOSING, start=start), []
    steps = [("Close", "a"), ("Open", "a")], ("Close", ["a", "b"]), ("Close", "a")
    assert step_reads(lambda: found.extend(verdicts(m, *steps))) == 0
    assert [verdict for _, verdict, _ in found] == [never_opened, "satisfied", never_opened, "violated"]


def readings(work):
    """How often a tuple is tested against an event."""
    with patch.object(events, "fit", wraps=events.fit) as fit:
        work()
    return fit.call_count


@pytest.mark.parametrize(
    "formula",
    [
        "Open(a, f) -> eventually (Access(a, _, f) and Close(a, f))",
        'Close(a, f) -> once (Access(a, _, f) and f != "z")',
        "Close(a, f) -> previous (not Close(a, f) since Access(a, _, f))",
        "Open(a, f) -> exists u: User (eventually (Close(a, f) and once Access(a, u, f)))",
    ],
)
def test_a_step_costs_no_more_when_more_files_are_open(formula):
    few, many = (readings(lambda: stream(monitor(formula), 200, open_files)) for open_files in (2, 100))  # noqa: B023
    assert 0 < many < 2 * few


def step_reads(work):
    """How often a step is fetched from a history."""
    with patch.object(History, "at", autospec=True, side_effect=History.at) as at:
        work()
    return at.call_count


@pytest.mark.parametrize(
    "formula",
    [
        'Open(a, f) -> Open(a, f) matched (Close(a, f) and f != "z")',
        "Open(a, f) -> Open(a, f) matched[0, 20] (Close(a, f) and eventually[0, 4] Login(a, _))",
        "Open(a, f) -> Open(a, f) matched[0, 20] exists b: Clerk (Close(b, f))",
        "Close(a, f) -> exists b: Clerk (not Close(b, f) since Open(b, f))",
        "Close(a, f) -> exists b: Clerk (count[0, 9999] (Open(b, f)) > 0)",
        "Open(a, f) -> exists b: Clerk (eventually Close(b, f))",
    ],
)
def test_a_step_costs_no_more_in_a_longer_history(formula):
    def run(files):
        m = monitor(formula, before="role Clerk", agents={"x": "Clerk", "y": "Clerk"})
        for number in range(files):
            m.step("xy"[number % 2], 2 * number, ("Open", number))
            m.step("xy"[number % 2], 2 * number + 1, ("Close", number))

    few, many = (step_reads(lambda: run(files)) / files for files in (30, 120))  # noqa: B023
    assert 0 < many < 1.5 * few


@pytest.mark.parametrize(
    "duty",
    [
        'Open(a, f) matched (Close(a, f) and f != "z")',
        "forall u: User (eventually Access(a, u, f) -> once Login(a, u))",
    ],
)
def test_a_step_wakes_no_duty_about_another_file(duty):
    m = monitor(f"Open(a, f) -> {duty}")
    m.step("x", 0, ("Open", range(50)))
    assert step_reads(lambda: m.step("x", 1, [("Login", "u"), ("Access", "u", 7), ("Close", 7)])) < 25


def test_a_trigger_from_before_the_window_still_decides_who_gets_a_reply():
    m = monitor("Bill(a, s) -> Bill(a, s) matched[0, 3] (Pay(a, s) and s > 0)", "s: Sum")
    bill, pay = ("Bill", 5), ("Pay", 5)
    found = verdicts(m, bill, (), bill, pay, bill, pay, (), ())
    assert found == [(0, "satisfied", 5), (2, "satisfied", 5), (4, "violated", 5)]


def test_a_quantifier_passes_over_the_agents_who_lack_an_action_with_data():
    def run(agents):
        m = monitor("Open(a, f) -> exists b: Clerk (once[0, 3] Close(b, f))", before="role Clerk")
        for time in range(400):
            m.step(time % agents, time, ("Open", time), "Clerk")

    few, many = (step_reads(lambda: run(agents)) for agents in (40, 200))  # noqa: B023
    assert 0 < many < 2 * few


def test_the_tuples_of_one_step_are_not_compared_in_pairs():
    m, files = monitor("Close(a, f) -> Open(a, f)"), list(range(300))
    assert readings(lambda: m.step("x", 0, [("Open", files), ("Close", files)])) < 3 * len(files)


def test_long_queues_of_slices_are_copied():
    m = monitor("Bill(a, s) -> Bill(a, s) matched Pay(a, s) and count[0, 9999] (Bill(a, s)) > 0", "s: Sum")
    for time in range(1500):
        m.step("x", time, ("Bill", 5))
    assert shown(copy.deepcopy(m).step("x", 1500, ("Pay", 5))) == [(0, "satisfied", 5)]
