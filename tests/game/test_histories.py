"""Random games, played with random moves: the history obeys the world, and is fined as `check` would judge it."""

from dataclasses import replace
from random import Random

import polars as pl
import pytest
from hypothesis import assume, given, note, settings
from hypothesis import strategies as st

import normdsl
from normdsl.induction.stage import run
from normdsl.language.model import Verdict
from normdsl.runner.stage_kind import StageContext
from support import literal_game
from support.case import FORWARD, VOCABULARY, Rule
from support.games import FEATURES, VALUES, Designer, actions_of, formulas_of, parts_of

seeds = st.randoms(use_true_random=True)
VERDICTS = [verdict.value for verdict in Verdict]
# Only a game with a world has its fines in the history.
PAID = {"pay": ((("const", 1), ("true",)),)}


def is_among(value, outcomes):
    return any(value in (other, pytest.approx(other)) for _, other in outcomes)


@settings(max_examples=80)
@given(seeds)
def test_the_history_obeys_the_world(random):
    designer, steps = Designer(random), 8
    game = designer.game([], random.randint(1, 3), designer.world(random.randint(0, 3), 2), steps=steps)
    note(game)
    table = game.start(random.randrange(1000))
    wanted = [[random.randrange(8) for _ in game.roles] for _ in range(steps)]
    for moves in wanted:
        table.play(moves)
    history = game.rows(table)
    for agent in range(len(game.roles)):
        expected = literal_game.Step(game, history[:1], agent).initial()
        for at, rows in enumerate(history):
            for name, value in rows[agent].states.items():
                assert is_among(value, expected[name]), (name, at, agent)
            step = literal_game.Step(game, history[: at + 1], agent)
            assert rows[agent].actions == actions_of(wanted[at][agent]) & step.open_actions()
            totals = [(chance, sum(lines)) for chance, lines in literal_game.jointly(step.payoffs())]
            assert is_among(table.population.record.pay[at, agent], totals), (at, agent)
            expected = step.following()


def random_norms(random, count, steps, features=FEATURES, **options):
    designer = Designer(random, features, **options)
    rules = [
        designer.pick(designer.rule(3), designer.rule(3), designer.rule(2), designer.duty())
        for _ in range(count)
    ]
    world = designer.pick(PAID | {"drawn": VALUES | {"ok": 0.5}}, designer.world(3, 0))
    game = designer.game(rules, random.randint(1, 3), world, steps=steps, depth=1, effort=1, temperature=20)
    note(game)
    return game


def stakes_lost(game, log, **options):
    """By agent. A breach that is undecided only for its repair shows as one when the repair is left out."""
    share = game.keys["repair_share"]
    plain = replace(game, rules=tuple(replace(rule, otherwise=None) for rule in game.rules))
    totals = {}
    for source, weight in ((game, 1 - share), (plain, share)):
        verdicts = normdsl.check(normdsl.parse(VOCABULARY + source.source()), log, **options).verdicts
        for agent, norm in verdicts.filter(verdict="violated").select("agent", "norm").rows():
            totals[agent] = totals.get(agent, 0) + weight * game.keys["stakes"][norm]
    return totals


def played(game):
    table = game.start()
    return table, run(table.config, StageContext(1, table.norms))


@settings(max_examples=50)
@given(seeds)
def test_check_gives_the_verdicts_that_were_counted_and_fined(random):
    assert_check_agrees(random_norms(random, random.randint(1, 2), random.choice([1, 2, 5, 12, 30, 70])))


SOON = "eventually", (0, 2, ""), ("Does", "a", "A")


@pytest.mark.parametrize("formula", [("known", SOON), ("let", "v", SOON, ("known", ("var", "v")))])
def test_what_is_still_to_come_at_the_last_step_is_not_known(formula):
    designer = Designer(Random(1), ticks=[None])
    game = designer.game([Rule(("true",), formula)], 3, PAID, steps=4, costs={"A": 99})
    assert assert_check_agrees(game)["violated"].to_list() == [2 * 3]


def test_windows_longer_than_one_register_holds():
    a, b = ("Does", "a", "A"), ("Does", "a", "B")
    rules = [Rule(a, ("later", (k, k, ""), b)) for k in (47, 48, 49, 97, 150)]
    rules += [Rule(("true",), (">", ("count", (30, 130, ""), a), ("const", 50)))]
    keys = {"costs": {}, "steps": 300, "temperature": 1000, "depth": 1, "effort": 1}
    counted = assert_check_agrees(Designer(Random(1), ticks=[None]).game(rules, 1, PAID, **keys))
    assert counted["violated"].min() > 0


def assert_check_agrees(game):
    table, result = played(game)
    history = result.files["history.parquet"]
    log = normdsl.read_log(history, step="t")
    counted = result.tables["compliance"].group_by("norm", maintain_order=True).agg(pl.col(VERDICTS).sum())
    assert counted.rows() == normdsl.check(table.norms, log).summary.select("name", *VERDICTS).rows()
    fined = dict(history.unique(["agent", "t"]).group_by("agent").agg(pl.col("fine").sum()).rows())
    assert fined == pytest.approx(dict.fromkeys(fined, 0) | stakes_lost(game, log))
    return counted


@settings(max_examples=150)
@given(seeds)
def test_a_fine_falls_when_the_breach_is_certain(random):
    steps = 10
    game = random_norms(random, 1, steps + 1, widest=3)
    assume(literal_game.is_monotone(game.rules[0]))
    table = game.start(random.randrange(1000))
    table.play_at_random(random, steps)
    history, fines = game.rows(table), table.population.record.fines
    agent = random.randrange(len(game.roles))
    certain = [literal_game.lost(game, history[: at + 1], agent) for at in range(steps)]
    assert fines[:steps, agent].cumsum().tolist() == pytest.approx(certain), (
        fines[:steps, agent].cumsum().tolist(),
        certain,
    )


@settings(max_examples=6)
@given(seeds)
def test_a_fine_falls_when_check_on_the_open_log_finds_the_breach(random):
    game = random_norms(random, 1, 7, ticks=[None], widest=2)
    kinds = {part[0] for part in parts_of(*formulas_of(game.rules[0]))}
    # A game knows that it goes on, which an open log does not.
    assume(literal_game.is_monotone(game.rules[0]) and "last" not in kinds and kinds & set(FORWARD))
    history = played(game)[1].files["history.parquet"]
    for time in range(1, 7):
        so_far = history.filter(pl.col("t") <= time)
        fined = dict(so_far.unique(["agent", "t"]).group_by("agent").agg(pl.col("fine").sum()).rows())
        certain = stakes_lost(game, normdsl.read_log(so_far), open=True)
        assert fined == pytest.approx(dict.fromkeys(fined, 0) | certain), time
