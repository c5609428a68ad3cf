"""What the printer writes compiles to what it was given."""

import random

import pytest
from hypothesis import given, settings

import normdsl
from normdsl.language.core import Type
from normdsl.language.printer import declarations, forms, show
from normdsl.language.printer.declarations import Comment, show_file
from normdsl.language.printer.formulas import forms_of
from support.checking import VOCABULARY
from support.data_cases import DATA_VOCABULARY, data_cases
from support.strategies import random_case, random_crowd_case, random_walking_case

HOSTILE = ['say "hi"', "back\\", "# no comment", "not", "} norm x {", "1st", "a", "t", "Узи"]


def compiled(formula, declared=VOCABULARY):
    norms = normdsl.parse(f"{declared} norm n {{ forall a, t (true -> {formula}) }}")
    return norms["n"], norms.vocabulary


def assert_round_trip(formula, declared=VOCABULARY):
    norm, vocabulary = compiled(formula, declared)
    text = show(norm.requirement, vocabulary, norm.clock)
    assert compiled(text, declared)[0].requirement is norm.requirement, text


@pytest.mark.parametrize(
    "formula",
    [
        "(-2) ^ a.x > 0",
        "(a.x ^ 2) ^ a.x > a.x ^ 2 ^ a.x",
        "a.x - (a.x - 1) > a.x / (2 * a.x) - -1",
        "(a.ok until Does(a, A)) until not (a.ok since Does(a, B))",
        "(a.ok or Does(a, A)) and not (a.ok and Does(a, B))",
    ],
)
def test_brackets_are_kept_where_they_matter(formula):
    assert_round_trip(formula)


@pytest.mark.parametrize("formula", ["t - prior(t) < a.x * 1h / 3", "prior(count b: Chief (b.ok) >= 2)"])
def test_what_lowering_adds_is_not_written(formula):
    assert_round_trip(formula)


@pytest.mark.parametrize(
    "formula",
    ['Does(a, "a")', 'Does(a, "t" or "a")', 'Role(a, "t")', 'let u = a.x (later (Does(a, "u") and a.x > u))'],
)
def test_a_variable_hides_no_action_or_role_of_its_name(formula):
    assert_round_trip(formula, "action Does({a, t, u}) role t state x: number")


@pytest.mark.parametrize("draw", [random_case, random_walking_case, random_crowd_case])
def test_a_random_formula_is_written_the_same_once_it_is_compiled_again(draw):
    source = random.Random(1)
    for _ in range(60):
        norms = draw(source).norms()
        declared = norms.sources[0].text
        text = show(norms["N"].requirement, norms.vocabulary, norms["N"].clock)
        again, vocabulary = compiled(text, declared)
        assert show(again.requirement, vocabulary, again.clock) == text


@pytest.mark.parametrize("layout", declarations.MemberLayout)
def test_hostile_names_stay_text(layout):
    rule = forms.rule("a", forms.call("Does", forms.name("a"), forms.quoted(HOSTILE[0])), timed=False)
    text = show_file(
        [
            [Comment("one\nnorm smuggled { forall a (true) }\r\u2028two")],
            [declarations.Sort("Step", HOSTILE, layout), declarations.ActionDeclaration("Does", sort="Step")],
            [declarations.RoleDeclaration("all", HOSTILE)],
            [declarations.StateDeclaration("x", Type.TEXT, HOSTILE[4], comment="a\nb")],
            [declarations.NormDeclaration("n", HOSTILE[1], rule)],
        ]
    )
    norms = normdsl.parse(text)
    assert [(norm.name, norm.title) for norm in norms] == [("n", HOSTILE[1])]
    assert list(norms.vocabulary.actions) == HOSTILE
    assert set(norms.vocabulary.roles) == {"all", *HOSTILE}
    assert norms.vocabulary.states["x"].column == HOSTILE[4]


@pytest.mark.parametrize(
    "formula",
    [
        't >= "2024-01-01 12:00+05:00"',
        't >= "2024-01-01 12:00"',
        'a.due + 1h < "2024-01-01 12:00Z"',
        't - "2024-01-01 12:00+05:00" > prior(t) - "2024-01-01 12:00"',
        'let u = t (once (u = "2024-01-01 12:00-03:00"))',
        'exists b: Boss (b.ok and a.due > "2024-01-01 12:00+05:00")',
        "exists b: Boss (b.ok and latest(a.ok))",
        "exists b: Boss (b.ok and not prior(a.ok))",
        'exists o: Boss (Does(a, "b") and Does(o, A))',
        't > "2024-01-01 12:00+05:00" + (t - prior(t))',
        't - "2024-01-01 12:00+05:00" + "2024-01-01 12:00" < a.due',
        'let u = ("2024-01-01 12:00+05:00" + 1h + (t - prior(t))) (once (t > u))',
        "Does(a, Does)",
    ],
)
def test_offsets_outer_values_and_doubled_names_keep_their_meaning(formula):
    assert_round_trip(formula, "role Boss action Does({A, b, Does}) state ok: bool state due: time")


@pytest.mark.parametrize(
    ("rule", "shown"),
    [
        ("forall p (let a = p.x (once (p.x > a)))", "let a_ = a.x (once a_ < a.x)"),
        ("forall p, u (let t = p.x (once (u > t)))", "let t_ = a.x (once t_ < t)"),
        ("forall a (let b = a.x (exists c: Boss (c.x > b)))", "let b_ = a.x (exists b: Boss (b_ < b.x))"),
    ],
)
def test_a_held_variable_gives_way_to_the_names_that_the_printer_uses(rule, shown):
    norms = normdsl.parse(f"role Boss state x: number norm n {{ {rule} }}")
    assert show(norms["n"].requirement, norms.vocabulary, None) == shown


RISKS = """
sort Risk = {Low < Medium < High < "Very high"}  sort Order as id  sort File  sort Sum as number  role Boss
state risk: Risk  state limit: Risk  state ok: bool  state x: number  state order: Order
action Does({Create, Pay}, Order, Sum)  action Open(File)  action Rates({_, b} from "mark", Risk)
"""


def written(norm, vocabulary):
    head, condition, requirement, clauses = forms_of(norm, vocabulary)
    rule = forms.quantified("forall", head, forms.implies(condition or forms.truth(True), requirement))
    return " ".join([rule.text, *(f"{word} {form.text}" for one in clauses for word, form in one.items())])


@settings(max_examples=60)
@given(data_cases(steps=(1, 1)))
def test_a_random_norm_over_data_compiles_to_itself(case):
    norms = case.norms()
    norm, text = norms["N"], written(norms["N"], norms.vocabulary)
    again = normdsl.parse(f"{DATA_VOCABULARY} norm N {{ {text} }}")["N"]
    assert (again.formulas, again.variables, again.chain) == (norm.formulas, norm.variables, norm.chain), text


@pytest.mark.parametrize(
    "rule",
    [
        'forall a, o: Order (Does(a, Create or Pay, o, _) -> o != "Ab" and Does(a, {Create, Pay}, "Ab", a.x + 1))',
        "forall a (Open(a, _) -> Open(a, _) matched[0, 2] Does(a, Pay, a.order, 3))",
        "forall a (a.ok -> forall f: File, o: Order (Open(a, f) and Does(a, Pay, o, _) -> a.ok))",
        "forall a (a.ok -> not exists f: File (Open(a, f)) and count f: File (once Open(a, f)) < 2)",
        'forall a (Rates(a, "_", High) -> Rates(a, b, a.risk))',
        "forall a, x: Order (Does(a, Pay, x, _) -> count x_: {Create, Pay} (Does(a, x_, x, _)) = 1)",
        "forall a, b: File (Open(a, b) -> exists b_: Boss (Open(b_, b)))",
        "forall a, t_, t: File (Open(a, t) -> t_ > 3)",
        "forall a (a.ok -> exists t: File (Open(a, t)))",
        "forall a (a.risk >= Medium or a.ok -> not a.risk <= High)",
        'forall a (a.risk = "Very high" -> a.risk < a.limit or a.risk <= prior(a.risk))',
        "forall a (a.ok -> let r = a.risk (once r < a.risk) and exists b: Boss (a.risk >= High or b.ok))",
        "forall a (a.ok -> (if a.ok then a.risk else a.limit) >= High)",
        "forall a (a.ok -> a.x > 1) unless a.x > 2 then a.ok unless a.risk >= High otherwise a.x > 3",
    ],
)
def test_sorts_data_and_chains_are_shown_as_they_are_written(rule):
    norms = normdsl.parse(f"{RISKS} norm n {{ {rule} }}")
    assert written(norms["n"], norms.vocabulary) == rule


@pytest.mark.parametrize("symbol", ["<", "<=", ">", ">="])
@pytest.mark.parametrize("other", ["Low", "Medium", "High", '"Very high"', "a.limit", "a.risk"])
def test_every_ordered_comparison_keeps_its_meaning(symbol, other):
    assert_round_trip(f"a.risk {symbol} {other}", RISKS)
