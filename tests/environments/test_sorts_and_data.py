"""Games with chains and ordered sorts, and the refusal of what a game cannot judge."""

import pytest

import normdsl
from normdsl.induction.simulation import simulate
from support.games import configured

WARD = """
sort Risk = {Low < Medium < High}  sort File  sort Order as id
state risk: Risk  state order: Order
action Does({Call, Inform})  action Open(File)
"""
RISING = """
world for a {
  own risk = Low
  next risk = if a.risk < Medium then Medium else if a.risk = High then Low else High
  pay -1 when Does(a, Call)
  pay -1 when Does(a, Inform)
  pay -1 when Open(a, _)
}
"""
CHAIN = """
norm alert {
  forall a (Does(a, Call))
  unless a.risk >= Medium then Does(a, Inform)
  unless a.risk >= High
  penalty 10
}
"""
IDLE, CALL, INFORM = range(3)
UNPLAYABLE = [
    ("forall a, f: File (Open(a, f) -> later[0, 2] Open(a, f))", "reads an action's data"),
    ("forall a (count f: File (Open(a, f)) < 2)", "reads an action's data"),
    ('forall a (Does(a, Call)) unless Open(a, "x") then true', "reads an action's data"),
    ("forall a (Does(a, Call) -> Does(a, Call) matched[0, 2] Does(a, Inform))", "uses `matched`"),
]


@pytest.mark.parametrize(("move", "fines"), [(IDLE, [10, 10, 0]), (CALL, [0, 10, 0]), (INFORM, [10, 0, 0])])
def test_the_last_exception_that_holds_decides_the_fine(move, fines):
    env = normdsl.environment(normdsl.parse(WARD + RISING + CHAIN), 1, steps=3)
    env.reset(seed=0)
    assert [env.step({"agent_0": move})[-1]["agent_0"]["fine"] for _ in fines] == fines


def test_an_expert_does_just_what_a_chain_asks():
    keys = {"experts": 1, "enforced": ["alert"], "steps": 6, "temperature": 0.001}
    outcome = simulate(*configured(WARD + RISING + CHAIN, **keys), 1)
    assert outcome.record.moves[:, 0].tolist() == [CALL, INFORM, IDLE] * 2


@pytest.mark.parametrize(("rule", "reason"), UNPLAYABLE)
@pytest.mark.parametrize(
    "play",
    [
        lambda text: normdsl.environment(normdsl.parse(text), 1),
        lambda text: normdsl.with_norms(None, normdsl.parse(text), actions=["Call"]),
        lambda text: simulate(*configured(text, experts=1, enforced=["n"]), 1),
        lambda text: simulate(*configured(text, agents=1, candidates=["n"]), 1),
    ],
    ids=["environment", "with_norms", "enforced", "candidate"],
)
def test_data_and_matching_are_refused_at_the_norm(play, rule, reason):
    with pytest.raises(normdsl.InputError, match=reason) as caught:
        play(f"{WARD} norm n {{ {rule} }}")
    assert caught.value.diagnostics[0].place.text == "n"


@pytest.mark.parametrize(
    ("states", "message"),
    [({"risk": ["low", "Hgih"]}, "`Hgih` is not a member of `Risk`"), ({"order": "A1"}, "are ids")],
)
def test_a_drawn_state_keeps_to_its_sort(states, message):
    with pytest.raises(normdsl.InputError, match=message):
        normdsl.environment(normdsl.parse(WARD + CHAIN), 1, states=states)


def test_lint_refuses_a_scenario_that_enforces_a_norm_over_data():
    text = f'{WARD} norm n {{ {UNPLAYABLE[0][0]} }} scenario "s" {{ induction {{ experts = 1 enforced = [n] }} }}'
    with pytest.raises(normdsl.InputError, match="reads an action's data"):
        normdsl.lint(normdsl.parse(text, scenario=True))
