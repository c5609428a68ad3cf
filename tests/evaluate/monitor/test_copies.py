"""Copying and pickling a monitor. `properties/test_monitor_agrees.py` forks random ones."""

import copy
import pickle
import subprocess
import sys

import pytest

import normdsl

WORDS = "action Does({Order, Sign})  role Chief  state dose: number  state unit: text\n"
SIGNED = "Does(a, Order) -> eventually[0, 3] Does(a, Sign)"


def compiled(formula):
    return normdsl.parse(f"{WORDS}norm N {{ forall a ({formula}) }}")


class Doctor:
    pass


class Ward(normdsl.Monitor):
    def __init__(self, name):
        self.name = name
        super().__init__(compiled(SIGNED))


def test_a_pickle_goes_on_in_a_fresh_process(tmp_path):
    monitor = normdsl.Monitor(
        compiled(
            "Does(a, Order) -> exists b: Chief (b.unit = a.unit and b != a and later[0, 3] Does(b, Sign))"
        )
    )
    monitor.step("x", 1, "Order", states={"unit": "ICU"})
    monitor.step("y", 1, "Order", "Chief", states={"unit": "ICU"})
    monitor.advance(2)
    (tmp_path / "saved").write_bytes(pickle.dumps(monitor))
    program = """if True:
        import pickle, sys
        monitor = pickle.load(open(sys.argv[1], "rb"))
        print(*(f"{v.agent} {v.verdict}" for v in monitor.step("y", 3, "Sign") + monitor.advance(5)), sep=", ")
    """
    done = subprocess.run([sys.executable, "-c", program, tmp_path / "saved"], capture_output=True, text=True)
    assert done.stdout == "x satisfied, y violated\n", done.stderr


@pytest.mark.parametrize(
    "formula",
    [
        "eventually Does(a, Sign)",
        "sum[0, 9999] (a.dose) > 0",
        "once (Does(a, Order) and eventually Does(a, Sign))",
    ],
)
def test_long_queues_and_chains_of_pending_values_are_copied(formula):
    monitor = normdsl.Monitor(compiled(formula))
    for time in range(1500):
        monitor.step("x", time, "Order", states={"dose": 1})
    twin = copy.deepcopy(monitor)
    settled = twin.step("x", 1500, "Sign")
    assert settled == monitor.step("x", 1500, "Sign")
    assert settled[-1].verdict == "satisfied"


def test_agents_that_are_objects_keep_their_identity():
    monitor, doctor = normdsl.Monitor(compiled(SIGNED)), Doctor()
    monitor.step(doctor, 1, "Order")
    pair = monitor, doctor
    for twin, agent in [(copy.copy(monitor), doctor), copy.deepcopy(pair), pickle.loads(pickle.dumps(pair))]:
        assert twin.step(agent, 2, "Sign") == [("N", agent, 1, "satisfied")]


def test_a_subclass_keeps_its_attributes():
    ward = Ward("ICU")
    ward.step("x", 1, "Order")
    twin = copy.deepcopy(copy.copy(ward))
    assert (twin.name, twin.advance(5)) == ("ICU", [("N", "x", 1, "violated")])


def test_another_version_s_pickle_is_refused(monkeypatch):
    saved = pickle.dumps(normdsl.Monitor(compiled(SIGNED)))
    monkeypatch.setattr("normdsl.evaluate.monitor.monitor._version", lambda: "99")
    with pytest.raises(normdsl.InputError, match="and this is 99"):
        pickle.loads(saved)
