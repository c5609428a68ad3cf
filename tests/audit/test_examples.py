from pathlib import Path

import pytest

import normdsl
from normdsl.language.loader import bundled_norms
from normdsl.language.syntax import ast
from support.checking import VOCABULARY
from support.command import normdsl_command

ROOT = Path(__file__).parents[2]
NORMS = f"""{VOCABULARY}
state due: time
norm prompt {{ forall a (Does(a, A) -> eventually[0, 1h] Does(a, B)) }}
norm chiefs {{ forall a (Role(a, Chief) -> Does(a, A)) }}
norm even {{ forall a, t (t mod 2 = 0 -> a.x > -1 and a.ok and a.unit = "ICU") }}
norm signed {{ forall a (Does(a, A) -> exists b: Chief (Does(b, B))) }}
norm daytime {{ forall a, t (hour(t) >= 9 and hour(a.due) = 23) }}
norm daily {{ forall a (Does(a, B)) every 1d from Does(a, A) until Does(a, C) }}
"""


def outcome(example):
    return normdsl.test(normdsl.parse(f"{NORMS}example {{\n{example}\n}}"))


@pytest.mark.parametrize("source", [*bundled_norms(), *(ROOT / "scenarios").glob("*.*[mo]")], ids=str)
def test_every_bundled_norm_has_examples_that_satisfy_and_violate_it(source):
    result = normdsl.test(source)
    assert (result.failures, result.gaps) == ([], {})


def test_each_pattern_is_in_the_table_of_meanings():
    table = (ROOT / "tests/evaluate/batch/test_meaning.py").read_text("utf-8")
    declarations = normdsl.load("std.patterns").files[0].declarations
    names = [node.name.text for node in declarations if isinstance(node, ast.Definition)]
    assert names
    assert [name for name in names if f'("{name}(' not in table] == []


@pytest.mark.parametrize(
    "example",
    [
        "at 0: A  at 60min: B  expect prompt satisfied at 0",
        "at 0: A  expect prompt undecided",
        "at 0: A  ends at 2h  expect prompt violated at 0",
        'at "2024-03-01 08:00": A  at 2h: B  expect prompt violated at "2024-03-01T08:00"',
        "at 1h: B  at 1h: A  ends at 3h  expect prompt violated at 60min",
        "at 1: A  role chief  at 2: a  at 3  role Assistant  at 4  "
        "expect chiefs undecided at 1 and satisfied at 2 and violated at 3",
        'at -2: x = -0.5, ok = true, unit = icu  at 0: x = -1  at 2: unit = " Icu"  at 3  '
        "expect even satisfied at -2 and violated at 0 and undecided at 2",
        "agent P { at 1: A  at 2: A  expect signed satisfied at 1 and violated at 2 }"
        "agent Q { role Chief  at 1: B  expect signed none }  expect signed satisfied and violated",
        'at "2024-03-01 09:00+09:00": due = "2024-03-01 23:00-05:00"  expect daytime satisfied',
        "at 0: A  at 1h: B  at 50h: C  expect daily satisfied at 0 and violated at 1d and excused at 2d",
    ],
)
def test_a_true_example_passes(example):
    result = outcome(example)
    assert (result.status, result.failures) == (0, [])


@pytest.mark.parametrize(
    ("example", "found"),
    [
        ("role Chief  at 1: A  at 2  expect chiefs satisfied", "satisfied at 1 and violated at 2"),
        ("role Chief  at 1  at 2  expect chiefs violated at 1", "violated at 1, 2"),
        ("role Chief  at 1  expect chiefs violated at 1, 2", "violated at 1"),
        ("role Chief  at 1  expect chiefs none", "violated at 1"),
        ("role Assistant  at 1  expect chiefs satisfied", "none"),
        ("role Chief  at 1  expect chiefs violated and satisfied", "violated at 1"),
        (
            "agent P { role Chief  at 1  expect chiefs satisfied }  agent Q { role Chief  at 1: A }",
            "violated at 1",
        ),
        ("at 0: A  at 30h: B  expect daily none", "violated at 0 and satisfied at 1d"),
    ],
)
def test_an_expectation_lists_all_of_a_norms_verdicts(example, found):
    result = outcome(example)
    assert (result.status, [failure.found for failure in result.failures]) == (1, [found])


def test_ends_at_is_offered_only_where_a_deadline_is_to_blame():
    assert "`ends at TIME`" in outcome("at 0: A  expect prompt violated").failures[0].help
    assert outcome("at 0  expect even violated").failures[0].help is None


@pytest.mark.parametrize(
    ("example", "underlined", "words"),
    [
        ("at 1: D  expect chiefs none", "D", "there is no action `D`"),
        ("at 1: Chief  expect chiefs none", "Chief", "`role Chief`"),
        ("at 1: role = Chief  expect chiefs none", "role = Chief", "`role Chief`"),
        ("role Cheif  at 1  expect chiefs none", "Cheif", "did you mean `Chief`"),
        ("at 1: units = a  expect chiefs none", "units", "did you mean `unit`"),
        ('at 1: x = "high"  expect chiefs none', '"high"', "`x` is a number"),
        ("at 1: ok = 1  expect chiefs none", "1", "`ok` is true or false"),
        ("at 1: x = 1, x = 2  expect chiefs none", "x = 2", "two values"),
        ("at 1  expect chief none", "chief", "did you mean `chiefs`"),
        ("at 1  expect chiefs violates", "violates", "did you mean `violated`"),
        ("at 1  expect chiefs none at 1", "none at 1", "stands alone"),
        ("at 1  expect chiefs violated at 1 and violated at 2", "violated at 2", "listed twice"),
        ("at 5: A  expect prompt none", "5", "`prompt` needs timestamps"),
        ("at 1h  expect even none", "1h", "`even` needs whole-number times"),
        ("at 1  at 1h  expect chiefs none", "1h", "one kind of time"),
        ("at 1.5  expect chiefs none", "1.5", "not a time"),
        ('at "1 March"  expect chiefs none', '"1 March"', "not a date"),
        ('at "9999-01-01"  expect chiefs none', '"9999-01-01"', "285 years"),
        ('at "2024-03-01"  at "2024-03-02 00:00Z"  expect chiefs none', '"2024-03-02 00:00Z"', "offset"),
        ("at 2  at 1  expect chiefs none", "1", "earlier than the step before"),
        ("at 1: A  at 1: B  expect chiefs none", "1", "on one line"),
        ("at 2  ends at 1  expect chiefs none", "1", "ends before"),
        ("at 1", "example", "expects nothing"),
        ("expect chiefs none", "example", "needs a step"),
        ("at 1  agent P { at 1 }  expect chiefs none", "at 1", "belongs to no agent"),
        ("agent P { at 1 }  agent P { at 2 }  expect chiefs none", "P", "declared twice"),
        ("at 1 A\nexpect chiefs none", "A", "a colon follows"),
        ("at 1h 30min: A", "30min", "one unit"),
        ("at 2024-03-01: A", "-", "goes in quotes"),
        ("at 08:30: A", "30", "needs its date"),
        ("at 1: Does(a, A)", "Does", "the object alone"),
        ("at 1\nexpect chiefs violated at 1\nat 2: A", "at", "come last"),
    ],
)
def test_a_mistake_is_placed_and_explained(example, underlined, words):
    with pytest.raises(normdsl.InputError) as raised:
        outcome(example)
    [diagnostic] = raised.value.diagnostics
    assert diagnostic.place.text == underlined
    assert words in str(diagnostic)


def test_an_example_does_not_make_a_declaration_used():
    text = "action Signs  state x: number  norm n { forall a (Signs(a)) }  example { at 1: x = 1  expect n violated }"
    assert "x" not in {span.text for span in normdsl.parse(text).used}


def test_the_command(tmp_path):
    rules, cases = tmp_path / "rules.norm", tmp_path / "cases.norm"
    rules.write_text(NORMS)
    cases.write_text('import "rules.norm"\nexample "Late" { at 0: A  at 2h: B  expect prompt satisfied }')
    finished = normdsl_command("test", rules, cases)
    assert finished.status == 1
    assert "expected `prompt` satisfied, but found violated at 0" in finished.out
    assert "violated: no step within 1h after" in finished.out
    assert "No example violates `prompt`." in finished.out
    document = normdsl_command("test", rules, cases, "--format", "json").json
    assert document["examples"][0]["failures"][0]["timelines"]["a"][0]["verdict"] == "violated"
    assert ("prompt" in document["never_satisfied"], "prompt" in document["never_violated"]) == (False, True)
    assert normdsl_command("test", rules).status == 3
    assert normdsl_command("test", "std.vertigo").status == 0
    assert normdsl_command("test", tmp_path / "absent.norm").status == 2
