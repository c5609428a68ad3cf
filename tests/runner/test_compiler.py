import math
from pathlib import Path

import pytest

from normdsl.cli.key_reference import scenario_keys
from normdsl.diagnostics import InputError
from normdsl.language.loader import load
from normdsl.runner.bundled import bundled_scenarios
from normdsl.runner.compiler import compile_scenario, scenario_problems
from normdsl.runner.config.base import Mixture
from normdsl.runner.expect import compare
from normdsl.stages import KINDS
from support.scenarios import CHECK, SAMPLED, write_scenario

MISTAKES = [
    ('check { lg = "orders.csv" }', "lg", "there is no key `lg`", "did you mean `log`?"),
    ("check { }", "check", "`log` is missing", "add `log = ...`"),
    ('check { log = "order.csv" }', '"order.csv"', "there is no file", "did you mean `orders.csv`?"),
    ("check { log = orders.csv }", "orders", "there is no stage `orders`", "put it in quotes"),
    ('check { log = "orders.csv" norms = [promt] }', "promt", "no space or norm", "did you mean `prompt`?"),
    ('check { log = "orders.csv" norms = sample(waits, 7) }', "sample(waits, 7)", "7 norms from 6", ""),
    ('check { log = "orders.csv" samples = 1.5 }', "1.5", "`samples` must be a whole number", ""),
    ('check { log = "orders.csv" samples = true }', "true", "`samples` must be a number", ""),
    ('check { log = "orders.csv" open = true open = false }', "open", "`open` is set twice", "also on line"),
    ('check { log = "orders.csv" decimal = coma }', "coma", "`point` or `comma`", "did you mean `comma`?"),
    ("chek { }\nexpect max(check.steps) = 1", "chek", "no kind of stage", "did you mean `check`?"),
    (f"{CHECK}\n{CHECK}", "check", "already a stage `check`", "its own name"),
    (f"{CHECK}\nrepeat = 0", "0", "`repeat` must be greater than 0", ""),
    (f"{CHECK}\nsweep check.samples in [1, -1]", "-1", "`samples` must be greater than or equal to 0", ""),
    (f"{CHECK}\nsweep samples in [1]", "samples", "names no key", "did you mean `check.samples`?"),
    (f"{CHECK}\nsweep check.samples in 3", "3", "a sweep takes a list", ""),
    (f"{CHECK}\nexpect check.steps = 9", "check.steps", "which statistic", "median(check.steps)"),
    (f"{CHECK}\nexpect max(check.rate.promt) = 1", "check.rate.promt", "no metric", "`rate.prompt`?"),
    (f"{SAMPLED} expect max(check.rate.ordered) = 1", "check.rate.ordered", "no metric", "NORM is one of"),
    ("field { initial = 1 + sinn(x) }", "sinn", "no function", "did you mean `sin`?"),
    ("field { initial = 1 + __import__ }", "__import__", "a formula has no", "`x`"),
    ("field { diffusion = 9^9^9 }", "9^9^9", "no finite result", ""),
    ("field { kernel = {sigmma: 1} }", "sigmma", "no key", "did you mean `sigma`?"),
    ("field { target = mixture(weights = [0.5, 0.6], means = [0, 1], sds = 1) }", "[0.5, 0.6]", "sum to 1.1", ""),
    (f"field {{ diffusion = check.steps }}\n{CHECK}", "check.steps", "stages before it", ""),
    (f"{CHECK}\nfield {{ difusion = check.steps }}", "difusion", "no key", "did you mean `diffusion`?"),
]  # fmt: skip


@pytest.mark.parametrize(("body", "underlined", "message", "advice"), MISTAKES)
def test_a_mistake_is_shown_at_its_place(tmp_path, body, underlined, message, advice):
    (problem,) = scenario_problems(load(write_scenario(tmp_path, body)), KINDS)
    assert problem.place.text == underlined
    assert message in problem.message
    assert advice in (problem.help or "")


def test_one_pass_finds_every_mistake_in_order(tmp_path):
    body = """sede = 1
    check { log = "orders.csv"  norms = [nothing]  open = 3 }
    field { diffusion = 1/0  cells = "many" }
    expect avg(check.steps) = 1"""
    problems = scenario_problems(load(write_scenario(tmp_path, body)), KINDS)
    assert [problem.place.text for problem in problems] == ["sede", "nothing", "3", "1/0", '"many"', "avg"]


def test_too_many_runs_are_refused(tmp_path):
    (problem,) = scenario_problems(load(write_scenario(tmp_path, f"repeat = 60000 {SAMPLED}")), KINDS)
    assert "120,000 runs" in problem.message


def first_config(path, *overrides, results=None):
    scenario = compile_scenario(load(path), KINDS, overrides)
    return scenario.config(scenario.stages[-1], scenario.plan()[0], results or {})


def test_a_set_path_is_relative_to_the_working_folder(tmp_path, monkeypatch):
    path = write_scenario(tmp_path / "study")
    monkeypatch.chdir(tmp_path)
    assert first_config(path).log == tmp_path / "study/orders.csv"
    for name in ("check.csv", "my log (2).csv", "2024-01", "study/orders.csv"):
        Path(name).touch()
        assert first_config(path, f"check.log={name}").log == tmp_path / name


@pytest.mark.parametrize(
    ("key", "typed", "value"),
    [
        ("as_of", "2024-03-01", "2024-03-01"),
        ("as_of", "2024-03-01 12:30", "2024-03-01 12:30"),
        ("as_of", "12", 12),
        ("agent", "Case ID", "Case ID"),
        ("agent", "7", "7"),
        ("date_format", "day-first", "day-first"),
        ("by", "org:group", ("org:group",)),
        ("by", '[desk, "a b"]', ("desk", "a b")),
        ("missing", "1900-01-01", ("1900-01-01",)),
        ("missing", "N/A", ("N/A",)),
        ("missing", "not-a-number", ("not-a-number",)),
        ("missing", "-999", (-999,)),
        ("open", "true", True),
        ("samples", "2 * 3", 6),
    ],
)
def test_set_reads_a_value_as_a_shell_leaves_it(tmp_path, key, typed, value):
    assert getattr(first_config(write_scenario(tmp_path), f"check.{key}={typed}"), key) == value


def test_set_reaches_inside_maps_and_mixtures(tmp_path):
    body = "field { kernel = {sigma: 2, mu: 1}  target = mixture(weights = [1/4, 3/4], means = [0, pi], sds = 1) }"
    config = first_config(write_scenario(tmp_path, body), "field.kernel.mu=-1", "field.target.sds=2")
    assert (config.kernel.sigma, config.kernel.mu) == (2, -1)
    assert config.target == Mixture(weights=(0.25, 0.75), means=(0, math.pi), sds=(2, 2))


def test_sweeps_multiply_and_a_set_key_is_no_longer_swept(tmp_path):
    norms = load(write_scenario(tmp_path, f"{SAMPLED}\nsweep check.open in [false, true]"))
    assert [cell.label for cell in compile_scenario(norms, KINDS).cells][1:3] == [
        "as_of = 6, open = true",
        "as_of = 9, open = false",
    ]
    cells = compile_scenario(norms, KINDS, ["check.as_of=7"]).cells
    assert [cell.parameters for cell in cells] == [{"check.open": False}, {"check.open": True}]


def test_samples_differ_between_repeats_and_are_paired_across_cells(tmp_path):
    scenario = compile_scenario(load(write_scenario(tmp_path, f"repeat = 8\n{SAMPLED}")), KINDS)
    drawn = [scenario.config(scenario.stages[0], run, {}).norms for run in scenario.plan()]
    assert drawn[:8] == drawn[8:]
    assert len(set(drawn)) > 3
    assert {len(norms) for norms in drawn} == {2}


def test_a_sample_adds_to_the_norms_before_it(tmp_path):
    body = 'check { log = "orders.csv"  norms = [prompt] + sample(waits, 3) + sample(waits, 3) + [prompt] }'
    assert len(first_config(write_scenario(tmp_path, body)).norms) == 7


def test_earlier_results_enter_arithmetic_and_formulas(tmp_path):
    body = f"{CHECK}\nfield {{ diffusion = check.steps / 10  potential = check.rate.prompt * x }}"
    config = first_config(
        write_scenario(tmp_path, body), results={"check.steps": 9, "check.rate.prompt": 0.4}
    )
    assert config.diffusion == 0.9
    assert config.potential.tree.operands[0].value == 0.4
    assert config.potential.variables == {"x"}
    with pytest.raises(InputError, match=r"gave no `check\.rate\.prompt`"):
        first_config(write_scenario(tmp_path, body), results={"check.steps": 9, "check.rate.prompt": None})


@pytest.mark.parametrize(
    ("expect", "holds"),
    [
        ("median(check.steps) = 2", True),
        ("mean(check.steps) > 3", False),
        ("mean(check.steps) >= 3", True),
        ("min(check.steps) < 1", False),
        ("max(check.steps) <= 5", False),
        ("max(check.steps) != 6", False),
        ("max(check.steps) != 7", True),
        ("max(check.steps) = 7", False),
        ("abs(min(check.steps) - max(check.steps)) = 5", True),
        ("min(check.steps) * 1.2 - 0.9 >= 0.3", True),
        ("max(check.agents) >= 0", False),
        ("max(check.agents) != 0", False),
        ("1 / (min(check.steps) - 1) > 0", False),
    ],
)
def test_expect(tmp_path, expect, holds):
    (compiled,) = compile_scenario(load(write_scenario(tmp_path, f"{CHECK}\nexpect {expect}")), KINDS).expects
    repeats = [
        {"check.steps": 1, "check.agents": 1},
        {"check.steps": 6, "check.agents": None},
        {"check.steps": 2},
    ]
    assert compare(compiled, repeats).holds is holds


@pytest.mark.parametrize("name", bundled_scenarios())
def test_bundled_scenarios_compile(name):
    assert scenario_problems(load(bundled_scenarios()[name]), KINDS) == []


def test_the_page_of_keys_is_current():
    page = Path(__file__).parents[2] / "docs/scenario-keys.md"
    advice = "run: python -m normdsl.cli.key_reference docs/scenario-keys.md"
    assert page.read_text(encoding="utf-8") == scenario_keys(), advice
