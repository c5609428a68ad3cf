"""What a game leaves out is refused with the reason, at the line that is the cause."""

from datetime import timedelta

import pytest

import normdsl
from support.games import Table

HEAD = """role P  action Does({A, B, C})
state x: number  state y: number  state due: time
norm Harmless { forall a (Does(a, A) -> later[0, 0] Does(a, B)) }
"""
A, B = "Does(a, A)", "Does(a, B)"
HOURLY = {"tick": timedelta(hours=1)}


def norm(formula, clauses=""):
    return f"norm Culprit {{ forall a, t ({formula}) {clauses} }}"


def world(culprit, *lines):
    return "\n".join(["world for a, t {", "pay 1 when Does(a, C)", *lines, f"{culprit} # Culprit", "}"])


def table(source, agents=3, **keys):
    names = [one.name for one in normdsl.parse(HEAD + source)]
    return Table(HEAD + source, **{"experts": {"P": agents}, "enforced": names, "steps": 10} | keys)


def refusal(source, **keys):
    with pytest.raises(normdsl.InputError) as caught:
        table(source, **keys).values()
    return str(caught.value)


@pytest.mark.parametrize(
    ("reason", "source", "keys"),
    [
        ("no deadline", norm(f"{A} -> eventually {B}"), {}),
        ("no deadline", norm(f"{A} -> {B}", f"otherwise always {B}"), {}),
        ("`per`", norm(A, 'per "ward"'), {}),
        ("`let` variable", norm("let v = (t) (once (t < v - 3))"), {}),
        ("in days with no end", norm(f"once[1, * days] {A}"), HOURLY),
        ("depend on later steps", norm(A, f"every 3 from (next {B}) until (false)"), {}),
        ("depend on later steps", norm(f"next {B} -> {A}", "every 3 from (first) until (false)"), {}),
        ("whole number of ticks", norm(A, "every 90min from (first) until (false)"), HOURLY),
        ("period of 5,001", norm(A, "every 5001 from (first) until (false)"), {}),
        ("needs timestamps", norm(f"later[0, 1h] {A}"), {}),
        ("`tick` is set", norm(f"later[0, 2] {A}"), HOURLY),
        ("neither in the world nor in `states`", norm("a.x > 0"), {}),
        ("over 256 values", world("pay count b: P (b.x > a.x)", "own x in 0..256 = 0", "next x = t"), {}),
        ("over 256 values", world("pay count b: P (b.x > a.x)", "own x = 0", "next x = t"), {}),
        ("three agents", norm("exists b: P (exists c: P (c != a and c != b and b != a and Does(c, A)))"), {}),
        ("a time", world("own due = t"), HOURLY),
        ("5,001 steps away", norm(f"{A} -> later[0, 5001] {B}"), {}),
        ("400,000 steps away", norm(f"once[0, 200000] historically[0, 200000] {B}"), {}),
        ("1,000,000,000 steps away", world(f"can A when earlier[0, 1000000000] {B}"), {}),
        ("steps away", norm(f"later[0, 1000000 workdays] {B}"), {"tick": timedelta(seconds=1)}),
        ("over 20,000 operations", norm(f"{A} -> always[1, 4000] {B}"), {}),
        ("over 20,000 operations", norm(f"{A} -> later[0, 2000] always[0, 2000] {B}"), {}),
        ("over 20,000 operations", world(f"pay sum[0, 4000] (t where {A})"), {}),
        ("the limit for 1,000,000 agents is 50", norm(f"{A} -> always[1, 20] {B}"), {"agents": 10**6}),
    ],
)
def test_a_refusal_has_the_reason_and_the_line(reason, source, keys):
    message = refusal(source, **keys)
    assert reason in message and "Culprit" in message


def test_what_is_just_within_the_limits_is_played():
    table(norm(f"{A} -> later[0, 5000] {B}"))
    table(norm(A, "every 5000 from (first) until (false)"))
    table(world("pay count b: P (b.x > a.x)", "own x in 1..256 = 1", "next x = t"))
    table(norm(f"{A} -> next (last or once {B})"))


def test_the_range_of_a_state_costs_nothing():
    def values(top):
        lines = f"own x in 0..{top} = 5", f"next x = a.x + (if {A} then 7 else 0)"
        return table(world(f"pay a.x when {B}", *lines)).values().tolist()

    assert values(10**15) == values(100)


def test_many_large_norms_are_refused_at_the_largest(monkeypatch):
    monkeypatch.setattr("normdsl.game.model.MOST_GATES", 20_000)
    others = [f"norm N{k} {{ forall a (sum[0, 1000] (1.5 + {k} where {A}) > 0) }}" for k in range(4)]
    message = refusal("\n".join([others[0], norm(f"sum[0, 1200] (0.5 where {A}) > 0"), *others[1:]]))
    assert "the limit for 3 agents is 20,000" in message and "Culprit" in message


def test_too_many_states_to_record_are_refused():
    names = [f"s{k}" for k in range(11)]
    source = "".join(f"state {name}: bool " for name in names) + world(
        "", *(f"own {name} = true" for name in names)
    )
    assert "220,000,000, and the limit is 200,000,000" in refusal(source, agents=1000, steps=20_000)


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"agents": 10**6 + 1}, "the number of agents is 1,000,001"),
        ({"agents": 1000, "steps": 20_001}, "agents x steps is 20,001,000"),
    ],
)
def test_too_many_agents_or_steps_are_refused(keys, reason):
    with pytest.raises(ValueError, match=reason):
        table("", **keys)


def test_a_seventeenth_action_is_refused():
    with pytest.raises(ValueError, match="1 to 16 actions"):
        table("".join(f"action X{k} " for k in range(14)))


def test_a_step_with_too_many_moves_and_outcomes_is_refused_at_the_line_that_ties_them():
    actions = "".join(f"action X{k} " for k in range(13))
    acts = [B, *(f"X{k}(a)" for k in range(13))]
    terms = " + ".join(f"(if {act} and chance(0.5) then 1 else 0)" for act in acts)
    message = refusal(actions + world(f"next x = a.x + {terms}", "own x = 0", f"pay a.x when {A}"))
    assert "2,097,152 moves and outcomes" in message and "| next x =" in message
