"""`linked` as a word of the language, and in all that has no network."""

import polars as pl
import pytest

import normdsl
from normdsl.language import core
from normdsl.language.printer import show
from normdsl.semantics.english import english
from support.command import normdsl_command

HEAD = "role P\naction A\naction B\n"
NEAR = "exists b: P (linked(a, b) and A(b))"
SOURCE = HEAD + f"norm near {{ forall a ({NEAR} -> B(a)) }}\nnorm plain {{ forall a (A(a) -> B(a)) }}\n"
LOG = pl.DataFrame({"agent": ["x", "y"], "role": "P", "t": [1, 1], "action": ["A", "B"]})


@pytest.mark.parametrize(
    ("declared", "used"), [("action linked", "linked(a)"), ("def linked(x, y) = x != y", NEAR)]
)
def test_a_files_own_declaration_wins(declared, used):
    norms = normdsl.parse(f"{HEAD}{declared}\nnorm N {{ forall a ({used} -> B(a)) }}")
    assert core.Linked not in norms["N"].kinds


@pytest.mark.parametrize(
    ("formula", "message"), [("linked(a)", "takes 2 arguments"), ("linked(a, 3)", "`3` is not an agent")]
)
def test_it_takes_two_agents(formula, message):
    with pytest.raises(normdsl.InputError, match=message):
        normdsl.parse(f"{HEAD}norm N {{ forall a ({formula}) }}")


def test_it_is_printed_and_said_in_its_own_direction():
    norms = normdsl.parse(SOURCE.replace("linked(a, b)", "linked(b, a)"))
    assert "linked(b, a)" in show(norms["near"].condition, norms.vocabulary, None)
    assert "the agent is a neighbour of that P" in english(norms["near"], norms.vocabulary)


def test_a_shared_state_cannot_read_one_agents_neighbours():
    with pytest.raises(normdsl.InputError, match="cannot depend on one agent"):
        normdsl.parse(f"{HEAD}state s: bool\nworld for a {{ shared s = false next s = {NEAR} }}")


@pytest.mark.parametrize("use", [lambda norms: normdsl.check(norms, LOG), normdsl.Monitor])
def test_what_reads_a_log_refuses_only_the_norm_that_uses_it(use):
    norms = normdsl.parse(SOURCE)
    with pytest.raises(normdsl.InputError, match="`near` uses `linked`, and a log has no network"):
        use(norms)
    use(norms.select("plain"))


@pytest.mark.parametrize(
    ("stage", "key", "refused"),
    [
        ("check", "", True),
        ("check", "norms = [near]", True),
        ("check", "norms = [plain]", False),
        ("learn", "space = [near]", True),
        ("learn", "against = [near]", True),
        ("learn", "", False),
    ],
)
def test_a_later_stage_refuses_it_before_the_game_is_played(stage, key, refused, tmp_path):
    stages = f"induction {{ experts = {{P: 2}} }}\n{stage} {{ log = induction.history\n{key} }}"
    (tmp_path / "a.scenario").write_text(f'{SOURCE}scenario "s" {{\n{stages}\n}}')
    linted = normdsl_command("lint", str(tmp_path / "a.scenario"))
    assert ("`near` uses `linked`, and a log has no network" in linted.out + linted.err) == refused


def test_an_environment_refuses_it():
    with pytest.raises(normdsl.InputError, match="`near`: it uses `linked`, and there is no network"):
        normdsl.environment(normdsl.parse(SOURCE), agents={"P": 2}, steps=3)


def test_an_example_refuses_it(tmp_path):
    (tmp_path / "a.norm").write_text(SOURCE + "example { role P at 1: A expect near satisfied }")
    assert "a log has no network" in normdsl_command("test", str(tmp_path / "a.norm")).err


@pytest.mark.parametrize(
    "world", ["", f"state s: bool\nworld for a {{ own s = false next s = {NEAR} can B when not a.s }}"]
)
def test_lint_does_not_take_the_network_for_a_complete_one(world):
    norm = "norm N { forall a (exists b: P (b != a and A(b)) -> exists b: P (linked(a, b) and A(b))) }\n"
    assert "always-holds" not in {
        finding.code for finding in normdsl.lint(normdsl.parse(SOURCE + norm + world)).findings
    }
