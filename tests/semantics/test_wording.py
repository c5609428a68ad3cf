import itertools
import random
from pathlib import Path

import pytest
from hypothesis import given, settings

import normdsl
from normdsl.semantics.english import english
from normdsl.semantics.latex import latex
from normdsl.semantics.world_english import world_english
from support.checking import VOCABULARY, frame
from support.data_cases import DATA_VOCABULARY, data_cases

EXAMPLES = Path(__file__).parents[1] / "examples"


def worded(wording, formula, clauses="", declarations=""):
    norms = normdsl.parse(f"{VOCABULARY}{declarations} norm n {{ forall a, t ({formula}) {clauses} }}")
    return wording(norms["n"], norms.vocabulary)


@pytest.mark.parametrize(
    ("formula", "text"),
    [
        (
            "Does(a, A) -> eventually[0, 1h] Does(a, B)",
            "Whenever A is recorded, B must be recorded at this or a later step within 1 hour.",
        ),
        (
            "t mod 31 = 0 and Role(a, Chief or Assistant) -> Orders(a, Scan)",
            "Whenever the time is a multiple of 31 and the agent is either a Chief or an Assistant, "
            "the agent must order Scan.",
        ),
        (
            "last -> not earlier[0, 2 workdays] Orders(a, Scan)",
            "At the last step of a history, the agent must not order Scan at any earlier step within 2 working days.",
        ),
        ("not later a.x > 2", "At every step, x must be at most 2 at every later step."),
        ("later not Does(a, A)", "At every step, at a later step, A must not be recorded."),
        (
            "a.ok and (Does(a, A) or a.x <= 2) -> once Does(a, B) or next Does(a, C)",
            "Whenever both of these hold:\n- ok is true\n- A is recorded or x is at most 2\n\n"
            "then at least one of these must hold:\n"
            "- B is recorded at this or an earlier step\n- C is recorded at the very next step",
        ),
        (
            "let u = a.unit (not earlier a.unit = u)",
            "At every step, there must be no earlier step at which unit is the same as unit at the step being judged.",
        ),
        (
            "forall b: Chief (b.x < a.x)",
            "At every step, for every Chief at that time, that Chief's x must be less than the agent's x.",
        ),
    ],
)
def test_english(formula, text):
    assert worded(english, formula, declarations="action Orders({Scan})") == text


def test_english_has_every_clause_that_bears_on_the_verdicts():
    clauses = 'every 2 from Does(a, B) until last  unless a.ok  otherwise Does(a, C)  per "stay"  target 90% of agents'
    assert worded(english, "a.x > 1 -> Does(a, A)", clauses).splitlines() == [
        "A spell starts when B is recorded.",
        "It ends at the next step at which this step is the last of its history.",
        "It counts only if, at its start, x is more than 1.",
        "Each period of 2 time units from its start must have a step at which A is recorded.",
        "An unmet period is excused if the spell's end cuts it short.",
        "An unmet period is excused if it has a step at which ok is true.",
        "An unmet period counts as repaired if it has a step at which C is recorded.",
        "A history is all the steps with one value of “stay”.",
        "The target is 90% of agents.",
    ]


def assert_alike_wordings_judge_alike(norms, log, fewest_meanings):
    verdicts = normdsl.check(norms, log).verdicts.partition_by("norm", as_dict=True)
    for wording in (english, latex):
        meanings = {}
        for norm in norms:
            meaning = verdicts[norm.name,]["verdict"].to_list()
            assert meanings.setdefault(wording(norm, norms.vocabulary), meaning) == meaning, norm.text
        assert len(set(map(tuple, meanings.values()))) > fewest_meanings


def test_formulas_that_read_alike_judge_alike():
    """A lost bracket or negation would give two meanings one wording."""
    atoms = ["Does(a, A)", "a.ok", "a.x > 0"]
    prefixes = ["not", "later", "once[0, 1]", "next", "previous[0, 1]", "always"]
    infixes = ["and", "or", "until"]

    def grown(parts):
        return [f"{prefix} ({part})" for prefix in prefixes for part in parts]

    pairs = [f"({atoms[0]}) {infix} ({atoms[1]})" for infix in infixes]
    formulas = [*grown(grown(grown(atoms[:1]))), *grown(grown([*atoms, *pairs]))]
    for infix, part in itertools.product(infixes, [*grown([atoms[0], *pairs]), *pairs]):
        formulas += [f"({part}) {infix} ({atoms[2]})", f"({atoms[2]}) {infix} ({part})"]
    formulas += grown(
        [f"({a}) {infix} ({b})" for infix in infixes for a, b in itertools.permutations(atoms, 2)]
    )
    norms = normdsl.parse(
        VOCABULARY + "".join(f"norm n{k} {{ forall a ({f}) }}" for k, f in enumerate(formulas))
    )
    draw = random.Random(1).choice
    rows = [
        f"{p},{2 * t + draw([0, 1])},{draw('AB')},{draw('01')},{draw('01')}"
        for p in range(40)
        for t in range(5)
    ]
    log = normdsl.read_log(frame("\n".join(["agent,t,action,ok,x", *rows])), as_of=99)
    assert_alike_wordings_judge_alike(norms, log, 200)


def test_latex():
    assert worded(latex, "Does(a, A) -> not later[0, 90min] a.x >= 2", "unless first") == (
        "\\begin{aligned}\n"
        r"& \forall a: \text{Does}(a, \text{A}) \rightarrow \lnot \lozenge'_{[0, 90 \; \text{min}]} a \text{.x} \geq 2"
        " \\\\\n"
        r"& \quad \textsf{unless } \textsf{first}"
        "\n\\end{aligned}"
    )


def test_a_window_of_days_with_no_end_in_latex():
    assert r"_{[1, \infty \; \text{days}]}" in worded(latex, "later[1, * days] a.ok")


def test_always_over_everyones_steps():
    formula = "always[0, 2] exists b: Chief (b.ok)"
    assert r"\square_{[0, 2]} \exists b" in worded(latex, formula)
    assert "all agents together, at this and every later step within 2" in worded(english, formula)


def test_users_text_is_no_command_in_latex():
    assert worded(latex, r'a.unit = "\input{x} 5% $y_1 and"').endswith(
        r"= \text{“}\backslash\text{input}\{\text{x}\}\text{ 5}\%\text{ }\$\text{y}\_\text{1 and”}"
    )


def test_a_formula_that_doubles_at_each_level_is_cut_short():
    formula = " <-> ".join(f"a.x > {k}" for k in range(28))
    assert "…" in worded(english, formula)
    assert r"\dots" in worded(latex, formula)


@pytest.mark.parametrize(
    "source",
    ["std.vertigo", "std.hospital_audit", EXAMPLES / "sepsis.norm", EXAMPLES / "sepsis_declare.decl"],
)
def test_real_norms_are_worded_in_full(source):
    norms = normdsl.load(source)
    for norm in norms:
        text, formula = english(norm, norms.vocabulary), latex(norm, norms.vocabulary)
        assert "must" in text
        assert "…" not in text
        assert formula.count("{") == formula.count("}")


CARE = """
sort User  sort File  sort Risk = {Low < Medium < High}
state risk: Risk  state limit: Risk  state refuses: bool  state owner: User
action Login(User)  action Open(File)  action Close(File)  action Grants(User from "giver", User from "taker")
action Does({Fall, Call, Inform})  action Orders({Scan, Xray}, User)
"""


def care(wording, block):
    norms = normdsl.parse(CARE + block)
    return wording([*norms, *norms.claims][0], norms.vocabulary)


@pytest.mark.parametrize(
    ("rule", "text"),
    [
        (
            "forall a, f: File (Open(a, f) -> later Close(a, f))",
            "For each File f, whenever Open is recorded with File f, "
            "then Close must be recorded with File f at a later step.",
        ),
        (
            'forall a (Grants(a, "root", _) -> Orders(a, Scan or Xray, a.owner))',
            "Whenever Grants is recorded with “root” as the giver, "
            "the agent must order Scan or Xray with owner as the User.",
        ),
        (
            "forall a (Login(a, _) -> forall u: User (Login(a, u) -> once Grants(a, _, u)))",
            "Whenever Login is recorded, then for every User u, if Login is recorded with User u, "
            "then Grants must be recorded with User u as the taker at this or an earlier step.",
        ),
        (
            "forall a (last -> exists f: File (not once Close(a, f)))",
            "At the last step of a history, there must be some File f in this history "
            "for which Close is not recorded with File f at this or any earlier step.",
        ),
        (
            "forall a (count f: File (Open(a, f)) < 3)",
            "At every step, the number of different values of File f "
            "for which Open is recorded with File f must be less than 3.",
        ),
        (
            "forall a (a.risk > Low -> not a.limit <= Medium)",
            "Whenever risk is at least Medium, limit must be above Medium.",
        ),
        (
            "forall a (a.risk = High -> a.risk <= a.limit)",
            "Whenever risk is High, risk must be no higher than limit.",
        ),
        (
            "forall a (Does(a, Fall) -> Does(a, Fall) matched[0, 1h] Does(a, Call))",
            "Whenever Fall is recorded, Call must be recorded at this or a later step within 1 hour "
            "(one not already matched to an earlier step at which Fall is recorded).",
        ),
        (
            "forall a (Does(a, Fall) matched Does(a, Call))",
            "At every step, both of these must hold:\n- Fall is recorded\n- Call is recorded at this or a later step "
            "(one not already matched to an earlier step at which Fall is recorded)",
        ),
        (
            "forall a (Does(a, Fall) -> Does(a, Call)) unless a.refuses then Does(a, Inform) unless a.risk < Medium",
            "Whenever Fall is recorded, Call must be recorded.\n"
            "But if refuses is true, then instead Inform must be recorded.\n"
            "A breach is excused if risk is Low.\n"
            "Where several of these exceptions apply, the last one decides.",
        ),
    ],
)
def test_english_of_data_sorts_and_chains(rule, text):
    assert care(english, f"norm n {{ {rule} }}") == text


def test_a_world_spells_members_as_they_are_declared():
    norms = normdsl.parse(CARE + "world for a { own risk = low  next risk = pick(Medium, High) }")
    assert world_english(norms.world, norms.vocabulary) == [
        "Each agent has its own state risk, which starts as Low.",
        "After each step, the agent's risk becomes a random pick from Medium and High.",
    ]


def test_formulas_over_data_that_read_alike_judge_alike():
    atoms = [
        "Out(a, u)",
        "Give(a, u, _)",
        "Give(a, _, u)",
        "Out(a, u) matched[0, 3] In(a, u)",
        "In(a, u) matched a.ok",
    ]
    inner = ["Open(a, f)", "Use(a, u, f)", "once Use(a, u, f)", "not Use(a, u, f)"]
    for one, other in itertools.permutations(inner, 2):
        if not one.startswith("not"):
            atoms += [f"exists f: File ({one} and {other})", f"forall f: File ({one} -> {other})"]
    formulas = [f"{prefix} ({atom})" for prefix in ("", "not", "later", "not next") for atom in atoms]
    text = "".join(f"norm n{k} {{ forall a, u: User (In(a, u) -> {f}) }}" for k, f in enumerate(formulas))
    norms, draw = normdsl.parse(DATA_VOCABULARY + text), random.Random(1).choice
    rows = [
        f"{p},{t},{draw(['In', 'Out', 'Open', 'Use', 'Give'])},{draw('uv')},{draw('uv')},{draw('fg')},{p % 2}"
        for p in range(40)
        for t in sorted(list(range(5)) * 4)
    ]
    log = frame("\n".join(["agent,t,action,user,giver,file,ok", *rows]))
    assert_alike_wordings_judge_alike(norms, log, 50)


def test_claims_are_worded():
    assert care(english, "possible c { exists a (Does(a, Fall) and a.refuses) }") == (
        "Some history that keeps all the norms must have a step at which Fall is recorded and refuses is true."
    )
    claim = "never c { exists a, f: File (Open(a, f)) }"
    assert care(english, claim) == (
        "No history that keeps all the norms may have a step at which, for some File f, Open is recorded with File f."
    )
    assert care(latex, claim) == r"\textsf{never } \exists a, f: \text{File}: \text{Open}(a, f)"


def test_a_chain_in_latex_has_a_line_for_each_exception():
    rule = "forall a (Open(a, _) matched[0, 2] Close(a, _)) unless a.risk > Low then first unless last"
    assert care(latex, f"norm n {{ {rule} }}").splitlines()[1:-1] == [
        r"& \forall a: \text{Open}(a, \_) \mathbin{\mathsf{M}}_{[0, 2]} \text{Close}(a, \_) \\",
        r"& \quad \textsf{unless } a \text{.risk} \geq \text{Medium} \textsf{ then } \textsf{first} \\",
        r"& \quad \textsf{unless } \textsf{last}",
    ]


@settings(max_examples=40)
@given(data_cases(steps=(1, 1)))
def test_a_random_norm_over_data_is_worded_in_full(case):
    norms = case.norms()
    text, formula = (wording(norms["N"], norms.vocabulary) for wording in (english, latex))
    assert "@" not in text + formula
    assert all(f"{sort.name} {variable.name}" in text for variable, sort in norms["N"].variables)
    assert formula.count("{") == formula.count("}")
