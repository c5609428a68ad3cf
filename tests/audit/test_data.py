"""What a check tells of norms over data: bindings, reasons, doubts and warnings."""

import polars as pl
import pytest

import normdsl
from support.command import normdsl_command

WORDS = """
import std.patterns
sort User from "user"  sort File from "file"  sort Badge from "badge" as id  sort Sum from "sum" as number
sort Risk = {Low < Medium < High}  state risk: Risk  state refuses: bool
action Login(User)  action Open(File)  action Close(File)  action Shows(Badge)  action Pays(Sum)
action Grants(User from "giver", User)  action Does({Fall, Call, Inform, Invoice, Pay})
"""
CLOSES = "forall a, f: File (Close(a, f) -> earlier Open(a, f))"
ALERT = """forall a (Does(a, Fall) -> next Does(a, Call))
    unless a.refuses then next Does(a, Inform)  unless a.risk = Low  unless a.risk >= High then Does(a, Call)"""


@pytest.fixture
def checked(tmp_path):
    def check(rule, rows, **options):
        (tmp_path / "log.csv").write_text(rows)
        (tmp_path / "rules.norm").write_text(f"{WORDS} norm n {{ {rule} }}")
        return normdsl.check(normdsl.load(tmp_path / "rules.norm"), tmp_path / "log.csv", **options)

    return check


def reasons(result):
    return [f"{step.verdict}: {step.reason}" for step in result.explain("n").steps if step.verdict]


def test_each_binding_of_a_step_has_its_own_verdict_and_reason(checked):
    result = checked(CLOSES, "agent,t,action,file\np,1,Open,x\np,2,Close,x\np,2,Close,y\np,3,Close,")
    assert result.verdicts.select("time", "verdict", "binding.f").rows() == [
        (2, "satisfied", "x"),
        (2, "violated", "y"),
        (3, "undecided", None),
    ]
    steps = result.explain("n").steps
    assert [step.binding for step in steps] == [{}, {"f": '"x"'}, {"f": '"y"'}, {"f": "missing"}]
    assert steps[1].actions == ('Close("x")', 'Close("y")')
    assert steps[1].reason == 'for f = "x": `Open(a, f)` holds 1 earlier, at 1'
    assert "values are missing in `file`" in result.notes[0].message


def test_a_quantifier_is_explained_by_its_witness_or_by_the_action_that_is_lacking(checked):
    rule = "forall a, u: User (Login(a, u) -> exists g: User (g != u and once Grants(a, g, u)))"
    rows = "agent,t,action,user,giver\np,1,Grants,al,cy\np,2,Grants,bo,bo\np,3,Login,al,\np,4,Login,bo,\np,5,Login,cy,"
    assert reasons(checked(rule, rows)) == [
        'satisfied: for u = "al": for g = "cy", `g = u` does not hold and `Grants(a, g, u)` holds 2 earlier, at 1',
        'violated: for u = "bo": for g = "bo", `g = u` holds',
        'violated: for u = "cy": no step up to then has `Grants(a, _, u)`',
    ]


@pytest.mark.parametrize(
    ("risk", "refuses", "reason"),
    [
        ("Medium", "no", "satisfied: Call is done at 2"),
        ("Medium", "yes", "violated: `unless a.refuses` decides: Inform is not done at 2"),
        ("Low", "yes", 'excused: the exception holds: `a.risk` is "Low"'),
        ("High", "yes", "violated: `unless a.risk = High` decides: Call is not done"),
        ("Medium", "", "undecided: `a.refuses` is missing"),
    ],
)
def test_a_chain_is_explained_by_the_clause_that_decides(checked, risk, refuses, reason):
    rows = f"agent,t,action,risk,refuses\np,1,Fall,{risk},{refuses}\np,2,Call,Low,no"
    assert reasons(checked(ALERT, rows)) == [reason]


def test_the_chain_of_a_periodic_duty_is_explained_as_it_is_written(checked):
    rule = "forall a (Does(a, Call)) unless a.refuses then Does(a, Inform) every 5 from Does(a, Fall) until false"
    rows = "agent,t,action,refuses\np,0,Fall,no\np,1,Inform,yes\np,6,Call,yes\np,9,Pay,no"
    assert reasons(checked(rule, rows)) == [
        "satisfied: `unless a.refuses` decides: `Does(a, Inform)` holds at 1",
        "violated: no step in this period has `Does(a, Call)` "
        "(or instead `Does(a, Inform)` where `unless a.refuses` decides)",
    ]


def test_one_payment_settles_one_of_three_invoices(checked):
    rule = "forall a (response_one_to_one_within(Does(a, Invoice), Does(a, Pay), 30d))"
    days = ["01-01,Invoice", "01-02,Invoice", "01-03,Invoice", "01-10,Pay", "06-01,Pay"]
    found = reasons(checked(rule, "agent,time,action\n" + "".join(f"p,2024-{day}\n" for day in days)))
    assert [reason.split(":")[0] for reason in found] == ["satisfied", "violated", "violated"]
    assert "is taken by an earlier `Does(a, Invoice)`" in found[1]


def test_an_invoice_whose_window_is_open_is_too_recent_for_the_rate(checked):
    rows = "agent,t,action\np,1,Invoice\np,20,Invoice\np,21,Pay"
    result = checked("forall a (response_one_to_one_within(Does(a, Invoice), Does(a, Pay), 5))", rows)
    assert result.summary.select("rate", "too_recent").row(0) == (0.0, 1)


def test_a_binding_that_tied_rows_may_keep_does_not_cancel_one_that_they_may_break(checked):
    rows = ["Open,x", "Close,x", "Close,y", "Open,y"]
    result = checked(
        CLOSES, "agent,time,action,file\n" + "".join(f"p,2024-01-01 08:00,{row}\n" for row in rows)
    )
    assert result.summary.select("rate", "rate_min", "rate_max", "tie_dependent").row(0) == (0.5, 0, 1, 2)


def test_bindings_are_counted_by_group_and_by_period(checked):
    rows = "agent,t,action,file,ward\np,1,Open,x,A\np,2,Close,x,A\np,2,Close,y,A\nq,9,Close,x,B"
    result = checked(CLOSES, rows, by=["ward"])
    assert result.by("ward").select("group", "satisfied", "violated").rows() == [("A", 1, 1), ("B", 0, 1)]
    assert result.over_time()["violated"].sum() == 2
    assert checked(CLOSES, rows, since=3).summary.select("satisfied", "violated").row(0) == (0, 1)


def test_the_tuples_of_one_step_are_grouped_by_their_own_values(checked):
    rows = "agent,t,action,file,sum\np,1,Open,x,\np,2,Close,x,\np,2,Close,y,\np,2,Pays,,3\np,2,Pays,,20.5"
    columns = "group", "satisfied", "violated"
    assert checked(CLOSES, rows, by="file").by("file").select(columns).rows() == [("x", 1, 0), ("y", 0, 1)]
    pays = checked("forall a, s: Sum (Pays(a, s) -> s < 10)", rows, by="sum")
    assert pays.by("sum").select(columns).rows() == [("20.5", 0, 1), ("3", 1, 0)]


def test_the_doubt_of_one_item_of_a_list_stays_in_its_group(checked):
    rows = ["08:00,Open,y", '09:00,Close,"[""x"", ""y""]"', "09:00,Open,x"]
    result = checked(
        CLOSES, "agent,time,action,file\n" + "".join(f"p,2024-01-01 {row}\n" for row in rows), by="file"
    )
    assert result.by("file").select("group", "rate_min", "rate_max").rows() == [("x", 0, 1), ("y", 1, 1)]


def test_a_reason_names_the_step_that_a_window_is_seen_from(checked):
    sought = "once Open(a, f) or eventually Open(a, f) or earlier Open(a, f)"
    rule = f"forall a, f: File (Close(a, f) -> previous ({sought}))"
    [reason] = reasons(checked(rule, "agent,t,action,file\np,7,Open,x\np,8,Close,y"))
    assert all(f"no step {where} has" in reason for where in ("up to 7", "from 7 on", "before 7"))


def test_long_whole_numbers_are_shown_in_full(checked):
    result = checked("forall a, s: Sum (Pays(a, s) -> false)", "agent,t,action,sum\np,1,Pays,123456789012")
    assert result.explain("n").steps[0].binding == {"s": "123456789012"}


def test_explain_shows_only_the_reporting_period(checked, tmp_path):
    result = checked(
        CLOSES, "agent,t,action,file\np,1,Open,x\np,2,Close,x\np,3,Open,y\np,4,Close,z", since=2, before=4
    )
    assert ([step.time for step in result.explain("n").steps], result.explain("n").omitted) == (
        ["2", "3"],
        (1, 1),
    )
    files = str(tmp_path / "rules.norm"), str(tmp_path / "log.csv")
    shown = normdsl_command("explain", *files, "n", "--since", "3", "--before", "4").out
    assert 'Open("y")' in shown
    assert "never applied to this agent in this period" in shown


@pytest.mark.parametrize(
    "parts",
    [
        ("exists n: Sum (Pays(a, n) and n < 10)", "exists n: Card (Swipes(a, n) and earlier Swipes(a, n))"),
        ("let n = a.sum (once n < a.sum)", "let n = a.card (earlier a.card = n)"),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_samples_hide_an_id_whose_variable_is_a_size_elsewhere(parts, order):
    norms = normdsl.parse(f"""{WORDS} sort Card from "card" as number  action Swipes(Card)
        state sum: number  state card: number  norm n {{ forall a ({" or ".join(parts[::order])}) }}""")
    log = pl.DataFrame({"agent": "p", "t": 1, "action": ["Pays", "Swipes"], "sum": 20, "card": 4711})
    [sample] = normdsl.check(norms, log).samples(["n"], identify=False)["n"]
    assert "4711" not in str(sample)


def test_a_norm_that_no_tuple_binds_never_applied(checked):
    result = checked(CLOSES, "agent,t,action,file\np,1,Open,x")
    assert {"absent-name", "never-applied"} <= {note.code for note in result.notes}
    assert result.verdicts.is_empty()
    assert result.by("agent").is_empty()


@pytest.mark.parametrize(
    ("rule", "shown", "hidden"),
    [
        (CLOSES, "for f = #", "diary"),
        ("forall a, s: Sum (Pays(a, s) -> earlier Pays(a, s))", "for s = #", "4711"),
        ("forall a, s: Sum (Pays(a, s) -> s < 10)", "for s = 4711", "diary"),
        ("forall a (Close(a, _) -> forall f: File (Close(a, f) -> once Open(a, f)))", "for f = #", "diary"),
        ("forall a, b: Badge (Shows(a, b) -> earlier Shows(a, b))", "for b = #", "Xy9"),
    ],
)
def test_samples_number_the_values_of_arguments(checked, rule, shown, hidden):
    rows = "agent,t,action,file,sum,badge\np,1,Close,diary,,\np,2,Pays,,4711,\np,3,Shows,,,Xy9"
    [sample] = checked(rule, rows).samples(["n"], identify=False)["n"]
    assert shown in str(sample)
    assert hidden not in str(sample)


def test_a_misspelt_argument_withholds_the_rate_but_an_absent_member_of_a_sort_does_not(checked):
    rows = "agent,t,action,file,risk\np,1,Open,secrets.txt,Low"
    assert checked('forall a (not Open(a, "secret.txt"))', rows).misspelt == {"n": "secret.txt"}
    assert checked("forall a (a.risk < Medium or a.risk = High)", rows).notes == ()


def test_letter_case_counts_in_an_id_and_not_in_a_text(checked):
    rows = "agent,t,action,file,badge\np,1,Shows,,ab\np,2,Shows,,AB\np,3,Open,ab,\np,4,Open,AB,"
    assert checked('forall a (not Shows(a, "AB"))', rows).summary["violated"].item() == 1
    assert checked('forall a (not Open(a, "AB"))', rows).summary["violated"].item() == 2


def test_the_file_of_verdicts_keeps_a_binding_as_text_and_can_be_written_again(checked, tmp_path):
    checked(CLOSES, "agent,t,action,file\np,1,Close,=cmd()")
    for _ in range(2):
        arguments = tmp_path / "rules.norm", tmp_path / "log.csv", "--verdicts", tmp_path / "out.csv"
        assert normdsl_command("check", *map(str, arguments)).status == 1
    assert pl.read_csv(tmp_path / "out.csv")["binding.f"].to_list() == ["'=cmd()"]


def test_explain_needs_the_agent_only_where_there_are_several(checked):
    with pytest.raises(normdsl.InputError, match="name the agent"):
        checked(CLOSES, "agent,t,action,file\np,1,Close,x\nq,1,Close,x").explain("n")


def test_examples_take_tuples_with_ids_numbers_and_missing_values():
    result = normdsl.test(
        normdsl.parse(f"""{WORDS}
        norm closes {{ {CLOSES} }}
        norm badge {{ forall a, b: Badge (Shows(a, b) -> b = "Ab" or exists s: Sum (Pays(a, s) and s > 2)) }}
        example "e" {{
          at 1: Open(x), Shows(Ab)  at 2: Close(X), Close(y), Shows(ab)  at 3: Close(_), Shows(ab), Pays(2.5)
          expect closes satisfied at 2 and violated at 2 and undecided at 3
          expect badge satisfied at 1, 3 and violated at 2
        }}""")
    )
    assert (result.summary, result.failures) == ("1 of 1 examples passed", [])
