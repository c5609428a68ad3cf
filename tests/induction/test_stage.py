from importlib.resources import files

import polars as pl
import pytest

import normdsl
from normdsl.diagnostics import InputError
from normdsl.induction.stage import run
from normdsl.runner.stage_kind import StageContext
from support.command import normdsl_command

BUNDLED = sorted(
    path.name.removesuffix(".scenario")
    for path in files("normdsl.scenarios").iterdir()
    if path.name.startswith("induction_")
)
WORLD = (
    "role Staff = {Old, New} action Does({A, B}) state load: number state urgent: bool state expert: bool\n"
)
PLAIN = "forall a (Does(a, A))"


def refusal(tmp_path, norm=PLAIN, keys="agents = {New: 2}", world=WORLD):
    path = tmp_path / "game.scenario"
    path.write_text(f'{world}norm X {{ {norm} }} scenario "s" {{ induction {{ candidates = [X] {keys} }} }}')
    with pytest.raises(InputError) as raised:
        normdsl.run(path, tmp_path / "out", jobs=1)
    return raised.value.diagnostics[0]


@pytest.mark.parametrize(
    ("norm", "reason"),
    [
        ("forall a (Does(a, A) -> later Does(a, B))", "looks ahead with no deadline"),
        ("forall a (a.load > 1 -> Does(a, B))", "the state `load`"),
        ("forall a, t (let v = t (once (t < v and Does(a, A))))", "`let` variable"),
        ('forall a (Does(a, A)) per "ward"', "`per` clause"),
        ("forall a (Does(a, A) -> later[0, 9000] Does(a, B))", "9,000 steps away"),
    ],
)
def test_a_norm_that_the_game_cannot_play_is_refused(tmp_path, norm, reason):
    problem = refusal(tmp_path, norm)
    assert problem.message.startswith("the game cannot play `X`") and reason in problem.message
    assert problem.place.text == "X"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("agents = {Knew: 2}", "there is no role `Knew`"),
        ("agents = 3", "`agents` needs a number for each role"),
        ("agents = {New: 0}", "at least one agent"),
        ("agents = {New: 2} costs = {Z: 1}", "there is no action `Z`"),
        ("agents = {New: 2} services = Z", "there is no action `Z`"),
        ("agents = {New: 2} stakes = {Y: 1}", "there is no norm `Y`"),
        ("agents = {New: 2} states = {laod: [1]}", "there is no state `laod`"),
        ("agents = {New: 2} states = {load: [1, high]}", "needs a list of numbers"),
        ("agents = {New: 2} states = {urgent: 30}", "needs a chance from 0 to 1"),
        ("agents = {New: 2} states = {expert: 0.5}", "has its own column `expert`"),
        ("agents = {New: 100} steps = 10000000", "the game is too large"),
    ],
)
def test_bad_keys_are_named(tmp_path, keys, message):
    assert message in refusal(tmp_path, keys=keys).message


def test_names_are_checked_in_a_scenario_whose_norms_are_all_imported(tmp_path):
    with pytest.raises(InputError, match="did you mean `Chief`"):
        normdsl.run("induction_quickstart", tmp_path, set={"induction.agents.Cheif": 3}, jobs=1)


def test_too_many_actions_are_refused(tmp_path):
    def world(count):
        return f"sort S = {{A, {', '.join(f'A{n}' for n in range(1, count))}}} action Does(S)\n"

    assert "1 to 16 actions, and 40" in refusal(tmp_path, keys="agents = 2", world=world(40)).message


def test_tables_hold_the_last_step_and_say_what_is_not_known(world):
    game = world(
        Real="Does(a, A)", Idle="Does(a, B)", Rare="t = 999 -> Does(a, C)", Hidden="t = 5 -> Does(a, C)"
    )
    config = game.config(candidates=["Real", "Idle", "Rare"], enforced=["Real", "Hidden"], record_every=60)
    result = run(config, StageContext(1, game.norms))
    beliefs = result.tables["beliefs"]
    assert beliefs.columns == ["step", "agent", "role", "norm", "belief"]
    assert beliefs["step"].unique().sort().to_list() == [0, 60, 120, 180, 200]
    assert beliefs.filter(step=200, norm="Idle")["belief"].mean() == pytest.approx(
        result.metrics["belief.Idle"]
    )
    conclusions = ["believed", "rejected", "not enough evidence", "not a candidate"]
    assert result.tables["norms"]["conclusion"].to_list() == conclusions
    assert result.metrics["compliance.Rare"] is None and result.metrics["recall"] == 0.5
    assert "`Hidden`" in result.notes[0].message


@pytest.mark.parametrize("name", ["induction_quickstart", "induction_software_team", "induction_figure7"])
def test_bundled_scenarios_meet_their_expectations(tmp_path, name):
    result = normdsl.run(name, tmp_path, jobs=1)
    assert result.status == 0
    assert ("Beside the paper" in result.report.read_text()) == (name == "induction_figure7")
    assert normdsl.read_log(tmp_path / "runs/1/induction.history.parquet")


@pytest.mark.parametrize("name", BUNDLED)
def test_bundled_scenarios_compile(name):
    assert normdsl.load(files("normdsl.scenarios") / f"{name}.scenario").known


def test_the_published_learner_learns_by_watching_those_who_keep_a_norm(tmp_path):
    beliefs = normdsl.run("induction_experts", tmp_path, set={"repeat": 1}, jobs=1).metrics[
        "induction.belief.N1"
    ]
    watching, not_watching, nothing_kept, _ = beliefs
    assert watching > 0.95
    assert not_watching == 0.125 > nothing_kept


def test_watching_slows_practice_among_learners_and_speeds_it_among_experts(clinic):
    def belief(**keys):
        small = {"learner": "published", "candidates": ["core"], "steps": 700}
        return clinic.play(**small, **keys).beliefs.mean[-1, 0]

    crowd = {"Chief": 3, "Assistant": 13}
    assert belief(agents=crowd) < belief(observation=False) < belief(experts=crowd)
    assert belief(agents=crowd, temperature=1) < 0.1 < 0.5 < belief(observation=False, temperature=1)


def test_a_game_with_experts_is_not_set_beside_the_paper(tmp_path):
    keys = {"repeat": 1, "induction.steps": 50, "induction.experts.Chief": 2}
    assert (
        "Beside the paper"
        not in normdsl.run("induction_figure7", tmp_path, set=keys, jobs=1).report.read_text()
    )


def test_a_sweep_is_reported_by_cell(tmp_path):
    path = tmp_path / "sweep.scenario"
    path.write_text(
        'action Waves norm X "Costs $5 or <b>$6" { forall a (Waves(a)) }\n'
        'scenario "s" { induction { agents = 2 candidates = [X] steps = 1 history = csv }\n'
        "sweep induction.learner in [joint, published] }"
    )
    result = normdsl.run(path, tmp_path / "out", jobs=1)
    page = result.report.read_text()
    assert result.status == 0 and "learner = published" in page and "<b>$6" not in page
    assert pl.read_csv(tmp_path / "out/runs/2/induction.history.csv")["t"].to_list() == [1, 1]


def test_a_name_that_a_spreadsheet_would_run_is_not_written_as_csv(tmp_path):
    (tmp_path / "s.scenario").write_text("""
        role Rider  action Does({"=1+1", Stop})
        norm n { forall a (Does(a, Stop)) }
        scenario { induction { agents = {Rider: 2} enforced = [n] candidates = [n] steps = 9 history = csv } }""")
    finished = normdsl_command("run", tmp_path / "s.scenario", "--out", tmp_path / "out")
    assert finished.status == 2
    assert "formula in a spreadsheet" in finished.err
    assert not list(tmp_path.rglob("*.csv"))


def test_the_defaults_that_the_stage_works_out_are_given(world):
    game = world(X="Does(a, A)")
    settings = run(game.config(steps=201), StageContext(1, game.norms)).settings
    assert settings == {"prior": 0.05, "services": ["A", "B", "C"], "record_every": 2}
