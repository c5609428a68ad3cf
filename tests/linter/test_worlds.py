"""What `lint` says of norms in a world."""

import json

import pytest

import normdsl
from normdsl.linter.report.formats import as_json, as_sarif, witness_table
from normdsl.linter.report.page import write_report
from normdsl.linter.study import Study
from normdsl.solver.session import Session
from normdsl.solver.space import Space, prover_for
from support.linting import space
from support.small_worlds import spelt

COMMONS = (
    "shared n in 0..20 = 20",
    "own ill = false",
    "next n = a.n + 1 - count b: P (Does(b, X)) + 2 * count b: P (Does(b, Y))",
    "next ill = Does(a, X) and chance(0.3)",
    "can X when not a.ill and a.n > 0",
    "pay 1 when Does(a, X)",
)
COOLDOWN = ("own ill = false", "next ill = Does(a, X)", "can X when not a.ill")


def text(world, *rules):
    """Norms A, B and so on. In a rule, `X` stands for `Does(a, X)`, and clauses follow a `;`."""
    lines = [
        "role P",
        "role Q",
        "action Does({X, Y, Z})",
        "state n: number",
        "state ill: bool",
        "state w: text",
    ]
    lines += ["world for a {", *world, "}"]
    for name, rule in zip("ABC", rules, strict=False):
        formula, _, clauses = spelt(rule).partition(";")
        lines.append(f"norm {name} {{ forall a, t ({formula}) {clauses} }}")
    return "\n".join(lines)


def linted(world, *rules):
    return normdsl.lint(normdsl.parse(text(world, *rules)), allow=["unused"])


def found(world, *rules):
    return [" ".join([finding.code, *finding.norms]) for finding in linted(world, *rules)]


def blamed(finding):
    return [line.text for line in finding.world_lines]


def test_the_commons_is_clean():
    assert found(COMMONS, "X -> later[0, 3] Y", "a.n < 5 -> not X") == []


@pytest.mark.parametrize(
    ("world", "rule", "cause"),
    [
        (("can X when false", "can Y when a.n > 0"), "Y -> eventually X", [0]),
        (("can X when false",), "Y -> later[0, 1h] X", [0]),
        (("can X when false",), "X; every 5 from first until false", [0]),
        (COOLDOWN, "a.ill -> X", [2]),
        (COOLDOWN, "X -> next X", [1, 2]),
        (COOLDOWN, "Y -> always[0, 2] X", [1, 2]),
        (COOLDOWN, "X", [1, 2]),
        (COMMONS, "Y -> eventually a.n > 20", [0]),
        (("own n in 0..9 = 0", "next n = (a.n + 2) mod 10"), "Y -> eventually a.n = 7", [0, 1]),
        (("own n = 0", "next n = a.n + 1"), "Y -> a.n < 0", [0, 1]),
        (('own w = "up"', 'next w = pick("up", "down")'), 'Y -> next a.w = "out"', [1]),
        (("own ill = false", "next ill = chance(0)"), "Y -> next a.ill", [1]),
    ],
)
def test_a_norm_that_can_never_be_kept_is_impossible(world, rule, cause):
    (finding,) = [one for one in linted(world, rule) if one.severity != "note"]
    assert finding.code == "impossible"
    assert blamed(finding) == [world[line] for line in cause]


def test_an_inevitable_violation_has_its_step_and_its_role():
    (finding,) = linted(("own n in 0..40 = 40", "next n = a.n - 1"), "Role(a, Q) -> a.n > 0")
    assert "every Q violates it by t = 41" in finding.message
    assert [row["n"] for row in finding.witness][:41] == list(range(40, -1, -1))


def test_a_condition_that_the_world_never_lets_arise():
    world = (
        "own n in 0..3 = 0",
        "own ill = false",
        "next n = if a.ill then 3 else 1",
        "next ill = Does(a, X)",
    )
    assert found(world, "a.n = 2 -> Y", "a.n = 3 -> X") == ["never-applies A"]


def test_bad_luck_is_a_dead_end_that_the_agent_need_not_risk():
    (finding,) = linted(COMMONS, "X -> next X")
    assert (finding.code, finding.severity) == ("dead-end", "warning")
    assert "an agent that does nothing never violates it" in finding.message
    assert "chance" in finding.help
    assert blamed(finding) == [COMMONS[3], COMMONS[4]]
    assert witness_table(finding)[1] == [["1", "X", "20", "false"], ["2", "(any)", "20", "true"]]


def test_a_dead_end_that_takes_other_agents_shows_them():
    (finding,) = linted(COMMONS, "not a.ill -> X")
    assert "does nothing" not in finding.message
    assert "depends on the others" in finding.help
    fishers = {row["agent"] for row in finding.witness if row["t"] == 1 and row["action"] == "X"}
    assert len(fishers) >= 21
    assert witness_table(finding)[1][-1][:3] == ["2", "(any)", "0"]


def test_other_agents_obey_the_world_in_an_example():
    world = ("shared n in 0..1 = 1", "next n = 1 - count b: P (Does(b, Y))", "can X when a.n > 0")
    assert found(world, "X") == ["dead-end A"]
    assert found((*world, "can Y when false"), "X") == ["unproved A"]


def test_a_deadline_that_only_putting_it_off_makes_hopeless_is_clean():
    assert found(COOLDOWN, "Y -> later[1, 2] X") == []
    assert found(COOLDOWN, "Y -> later[2, 2] X") == ["dead-end A"]


def test_help_and_luck_count_in_the_agents_favour():
    assert (
        found(("own ill = true", "next ill = chance(0.9)", "can X when not a.ill"), "Y -> later[1, 2] X")
        == []
    )
    assert found(COMMONS, "a.n = 0 -> later[1, 2] a.n > 10") == []


@pytest.mark.parametrize("rules", [("X or Y", "a.ill -> not Y"), ("t mod 2 = 0 -> X", "t mod 3 = 0 -> X")])
def test_norms_that_conflict_only_in_the_world(rules):
    assert "conflict A B" in found(COOLDOWN, *rules)
    assert not [finding for finding in normdsl.lint(space(*rules)) if finding.code == "conflict"]


def test_three_norms_that_conflict_only_together():
    rules = "X or Y or Does(a, Z)", "a.n > 0 -> not Y", "a.n > 1 -> not Does(a, Z)"
    assert found(["can X when not a.ill"], *rules) == ["conflict A B C"]


def test_a_finding_that_holds_in_any_world_is_given_once():
    assert found(COOLDOWN, "X and not X", "a.n > 0 -> Y", "a.n > 1 -> not Y") == [
        "impossible A",
        "conflict B C",
    ]


def test_what_is_not_decided_is_a_note():
    result = linted(("own n = 0", "next n = a.n + 1", "can X when a.n < 500"), "X")
    assert [finding.code for finding in result] == ["unproved"]
    assert result.status == 0
    assert found(COOLDOWN, "Y -> later[0, 1h] X") == ["unproved A"]
    assert found(COOLDOWN, "X -> later[0, 1h] Y") == []


def test_a_dead_end_can_be_allowed():
    result = linted(COMMONS, "X -> next X; allow dead-end")
    assert (result.findings, result.status) == ([], 0)


def test_every_format_has_the_worlds_lines(tmp_path):
    result = linted(COOLDOWN, "a.ill -> X")
    (finding,) = json.loads(json.dumps(as_json(result)))["findings"]
    assert finding["world"] == [{"file": "<text>", "line": 10, "column": 1, "text": COOLDOWN[2]}]
    (related,) = as_sarif(result)["runs"][0]["results"][0]["relatedLocations"]
    assert related["physicalLocation"]["region"]["startLine"] == 10
    write_report(result, tmp_path / "report.html", ["a.norm"])
    assert COOLDOWN[2] in (tmp_path / "report.html").read_text()


def test_what_only_the_world_uses_is_used():
    result = normdsl.lint(normdsl.parse(text(COMMONS, "X -> later[0, 3] Y")))
    assert [finding.place.text for finding in result] == ["Q", "Does", "w"]


def test_a_games_norms_are_read_in_its_world(tmp_path):
    library = text(COOLDOWN, "a.ill -> not X", "X -> next X", "Y -> next Does(a, Z)")
    result = in_a_game(tmp_path, library, "agents = {P: 2}  candidates = [A, B, C]  enforced = [B]")
    assert sorted((one.code, *one.norms) for one in result) == [
        ("impossible", "B"),
        ("indistinguishable", "A"),
    ]


@pytest.mark.parametrize(
    ("stock", "findings"), [("shared n in 0..20 = 2", ["dead-end A"]), ("shared n = 2", ["unproved A"])]
)
def test_logistic_growth(stock, findings):
    growth = "next n = a.n + 0.3 * a.n * (1 - a.n / 20) - count b: P (Does(b, X))"
    assert found((stock, growth, "can X when a.n >= 1"), "X") == findings


def test_a_text_is_the_same_in_the_situation_and_in_the_way_on():
    world = ('own w = "Up"', 'next w = if Does(a, X) then "Down" else a.w', 'can Y when a.w like "u*"')
    (finding,) = linted(world, "Y")
    assert [row["w"] for row in finding.witness if row["action"] != "Y"] == ["up", "down"]


def in_a_game(tmp_path, library, stage):
    (tmp_path / "library.norm").write_text(library)
    (tmp_path / "game.scenario").write_text(f'import "library.norm"\nscenario {{ induction {{ {stage} }} }}')
    return normdsl.lint(tmp_path / "game.scenario").findings


def test_the_tick_decides_whether_a_deadline_outlasts_a_cooldown(tmp_path):
    library = text(COOLDOWN, "X -> later[0, 1h] X")
    assert in_a_game(tmp_path, library, "experts = {P: 2}  enforced = [A]  tick = 30min") == []
    (finding,) = in_a_game(tmp_path, library, "experts = {P: 2}  enforced = [A]  tick = 40min")
    assert finding.code == "impossible"
    assert [row["t"][11:16] for row in finding.witness] == ["00:00", "00:40"]


def test_a_role_that_nobody_plays_is_left_out(tmp_path):
    library = text(["can X when Role(a, P)"], "X")
    assert in_a_game(tmp_path, library, "experts = {P: 2}  enforced = [A]") == []
    (finding,) = in_a_game(tmp_path, library, "experts = {P: 2, Q: 1}  enforced = [A]")
    assert "every Q violates it" in finding.message


def test_a_norm_in_durations_is_unproved_only_if_no_stage_enforces_it(tmp_path):
    def notes(rule, stage):
        scenario = f"scenario {{ induction {{ experts = {{P: 2}}  tick = 30min  {stage} }} }}"
        (tmp_path / "game.scenario").write_text(f"{text(COOLDOWN, rule)}\n{scenario}")
        return [finding.message for finding in normdsl.lint(tmp_path / "game.scenario")]

    assert notes("X -> later[0, 1h] X", "enforced = [A]") == []
    (note,) = notes("X -> later[0, 1h] X", "judged = [A]")
    assert "depends on the times" in note
    (note,) = notes("hour(t) = 9 -> X", "enforced = [A]")
    assert "cannot read the clock" in note


def test_samples_tell_most_candidates_about_other_agents_apart(tmp_path, monkeypatch):
    library = """role P
    action Does({X, Y})
    space crowded for n in 2..4 { forall a (count b: P (Does(b, Y)) >= n -> not Does(a, X)) }
    space closed for m in 2..5 { forall a, t (t mod m = 0 -> not Does(a, X)) }
    norm twin { forall a (Does(a, X) -> count b: P (Does(b, Y)) < 3) }
    """
    asked, find = [], Space.find

    def counted(self, target, kept=(), **options):
        asked.extend(kept if target in self.violations else ())
        return find(self, target, kept, **options)

    monkeypatch.setattr(Space, "find", counted)
    (finding,) = in_a_game(tmp_path, library, "agents = {P: 5}  candidates = [crowded, closed, twin]")
    assert (finding.code, set(finding.norms)) == ("indistinguishable", {"crowded_3", "twin"})
    assert len(asked) == 2

    norms = normdsl.parse(library)
    study = Study(prover_for(norms.norms, norms.vocabulary, Session(60)), norms.norms)
    # Without the samples, the solver is asked in vain about 21 pairs.
    assert sum(not claim.answer.never for claim in study.implications) < 10

    # A log is slow to judge with one quantifier inside another, and not worth it for a few norms.
    nested = "norm nested { forall a (forall b: P (exists c: P (c != b and Does(c, X)))) }"
    for group in (normdsl.parse(library + nested).norms, norms.norms[-2:]):
        assert not any(Study(study.prover, group).broken_together)
