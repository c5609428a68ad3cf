import subprocess
import sys

import polars as pl
import pytest

from support.checking import VOCABULARY
from support.command import normdsl_command

ROWS = "agent,t,action,x,ward\np,1,A,1,East\np,2,B,,East\nq,1,A,,West\nq,2,Dischrage,,West\nr,1,A,,West\nr,2,B,,West\n"
RESPONSE = "Does(a, A) -> later Does(a, B)"


@pytest.fixture
def check(tmp_path):
    def run(formula, *flags, clauses="", rows=ROWS, command="check"):
        text = f"{VOCABULARY}action Discharge\nnorm n {{ forall a ({formula}) {clauses} }}"
        (tmp_path / "n.norm").write_text(text)
        (tmp_path / "log.csv").write_text(rows)
        return normdsl_command(command, tmp_path / "n.norm", tmp_path / "log.csv", *flags)

    return run


def test_json_is_one_document_with_the_counts(check):
    finished = check(RESPONSE, "--format", "json")
    [row] = finished.json["norms"]
    assert (finished.status, finished.json["agents"], finished.json["steps"]) == (1, 3, 6)
    assert (row["satisfied"], row["violated"], row["applicable_agents"], row["violating_agents"]) == (
        2,
        1,
        3,
        1,
    )
    assert row["rate"] == pytest.approx(2 / 3)


def test_a_kept_norm_exits_with_0(check):
    finished = check("Does(a, B) -> once Does(a, A)")
    assert (finished.status, finished.err) == (0, "")
    assert "100.0%" in finished.out


@pytest.mark.parametrize(
    ("target", "status"),
    [("target 60%", 0), ("target 70%", 1), ("target 66% of agents", 0), ("target 67% of agents", 1)],
)
def test_a_target_sets_the_exit_status(check, target, status):
    assert check(RESPONSE, clauses=target).status == status


def test_a_target_of_agents_counts_each_agent_once(check):
    formula = "not Does(a, B)"
    assert (
        check(formula, clauses="target 50%").status,
        check(formula, clauses="target 50% of agents").status,
    ) == (0, 1)


def test_a_norm_that_never_applied_is_not_shown_as_compliant(check):
    finished = check("Does(a, C) -> false")
    assert "never applied" in finished.out
    assert "%" not in finished.out
    assert "`C` never occurs" in finished.err


def test_a_misspelt_activity_does_not_pass(check):
    finished = check("not Discharge(a)")
    assert finished.status == 3
    assert "100" not in finished.out
    assert "the log has `Dischrage`" in finished.err


def test_a_misspelt_attribute_does_not_pass(check):
    finished = check('a.unit != "ICU"')
    assert finished.status == 2
    assert "unit" in finished.err


def test_a_misspelt_text_does_not_pass(check):
    finished = check('a.unit != "Eastt"', rows=ROWS.replace("ward", "unit"))
    assert finished.status == 3
    assert "the log has `East`" in finished.err


def test_mostly_missing_values_are_not_settled(check):
    finished = check("a.x > 0")
    assert finished.status == 3
    assert all(word in finished.err for word in ("`x`", "carried", "known(a.x)"))


def test_pending_deadlines_are_not_missing_values(check):
    assert check("later[0, 9] Does(a, A)").status == 0


def test_no_norm_is_dropped_after_an_error(check):
    finished = check("true) } norm m { forall a (Does(a, D)")
    assert (finished.status, finished.out) == (2, "")
    assert "n.norm:9" in finished.err


def test_the_wrong_kind_of_window_is_an_error(check):
    finished = check("once[0, 1h] Does(a, A)")
    assert finished.status == 2
    assert "timestamps" in finished.err


def test_results_by_a_column_have_intervals(check):
    east, west = check(RESPONSE, "--by", "ward", "--format", "json").json["by"]["ward"]
    assert (east["group"], east["rate"], west["group"], west["rate"]) == ("East", 1, "West", 0.5)
    assert (west["low"], west["high"]) == pytest.approx((0.0945, 0.9055), abs=1e-4)


def test_verdicts_are_written_as_text_that_no_spreadsheet_runs(check, tmp_path):
    rows = "agent,t,action\n=1+1,1,A\n-7,1,A\n@x,1,A\n"
    check(RESPONSE, "--verdicts", tmp_path / "v.csv", rows=rows)
    check(RESPONSE, "--verdicts", tmp_path / "v.parquet", rows=rows)
    table = pl.read_csv(tmp_path / "v.csv")
    assert table.columns == ["norm", "agent", "time", "verdict"]
    assert set(table["agent"]) == {"'=1+1", "-7", "'@x"}
    assert set(pl.read_parquet(tmp_path / "v.parquet")["agent"]) == {"=1+1", "-7", "@x"}


def test_verdicts_never_replace_the_log(check, tmp_path):
    assert check(RESPONSE, "--verdicts", tmp_path / "log.csv").status == 2
    assert (tmp_path / "log.csv").read_text() == ROWS


def test_control_codes_in_a_log_do_not_reach_the_terminal(check):
    finished = check(RESPONSE, "--by", "ward", rows=ROWS.replace("East", "\x1b]0;East\x07"))
    assert "\\x1b]0;East\\x07" in finished.out


def test_explain_shows_the_timeline(check):
    finished = check(RESPONSE, "n", "q", command="explain")
    assert "violated: no step after it has `Does(a, B)`" in finished.out
    assert "Dischrage" in finished.out
    assert check(RESPONSE, "n", "nobody", command="explain").status == 2


def test_help_imports_no_numerical_library():
    imports = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "normdsl", "--help"],
        capture_output=True,
        text=True,
        check=True,
    ).stderr
    modules = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "typer" in modules
    assert modules.isdisjoint({"numpy", "polars", "scipy", "z3", "numba", "lark", "pydantic"})


def test_a_misspelt_norm_has_no_rate_anywhere(check):
    document = check("not Discharge(a)", "--format", "json", "--by", "ward").json
    assert [row["rate"] for row in (*document["norms"], *document["by"]["ward"])] == [None] * 3
    assert "`Dischrage`" in check("not Discharge(a)", "n", "q", command="explain").err


def test_a_name_that_is_nearly_declared_is_pointed_out(check):
    finished = check("Does(a, A)", rows="agent,action\na,A\na,A.\na,Rest\n")
    assert "'A.' is not read as the action `A`" in finished.err
    assert "Rest" not in finished.err


@pytest.mark.parametrize(
    ("patterns", "status", "said"),
    [
        ('"vancomicin*"', 3, "`vancomycin`"),
        ('{"vancomicin*", "hep*"}', 1, "`vancomycin`"),
        ('"warfarin*"', 0, "matches no text"),
        ('{"warfarin*", "hep*"}', 1, None),
    ],
)
def test_a_pattern_that_matches_nothing(check, patterns, status, said):
    finished = check(f"not a.unit like {patterns}", rows="agent,t,unit\np,1,Vancomycin 1g\np,2,Heparin\n")
    assert finished.status == status
    assert said in finished.err if said else not finished.err


def test_groups_follow_a_carried_state(check):
    rows = "agent,t,action,ward\np,1,B,East\np,2,A,\nq,1,A,\nr,1,B,West\nr,2,A,\n"
    assert "missing-group" in check("Does(a, A) -> once Does(a, B)", "--by", "ward", rows=rows).err
    for name in ("Ward", "place"):
        more = '} state place: text from "ward" carried norm m { forall a (false -> true)'
        finished = check(
            "Does(a, A) -> once Does(a, B)", "--by", name, "--format", "json", clauses=more, rows=rows
        )
        groups = [(row["group"], row["satisfied"]) for row in finished.json["by"][name]]
        assert groups == [("East", 1), ("West", 1), (None, 0)]
        assert "missing-group" not in finished.err


def test_a_duty_that_nothing_closes_is_pointed_out(check):
    rows = "agent,t,action\np,0,A\np,1,B\nq,0,A\nq,49,C\n"
    finished = check("Does(a, B)", clauses="every 10 from Does(a, A) until Does(a, C)", rows=rows)
    assert "4 violated periods after an agent's last step" in finished.err
    finished = check("Does(a, B)", clauses="every 10 from Does(a, A) until (Does(a, C) or last)", rows=rows)
    assert "unclosed-duty" not in finished.err


def test_a_spell_that_opens_at_a_last_step_can_end_with_its_history(check):
    clauses = "every 10 from Does(a, A) until (Does(a, C) or last)"
    finished = check(
        "Does(a, B)", "--format", "json", clauses=clauses, rows="agent,t,action\np,0,A\nq,49,C\n"
    )
    assert [finished.json["norms"][0][verdict] for verdict in ("violated", "excused")] == [0, 1]


def test_a_misspelt_role_does_not_pass_in_a_quantifier(check):
    rows = "agent,t,action,role\np,1,A,Assistant\nq,1,B,Cheif\n"
    finished = check("Does(a, A) -> not exists b: Chief (Does(b, B))", rows=rows)
    assert finished.status == 3
    assert "`Cheif`" in finished.err


def test_a_text_is_looked_for_in_its_own_column(check):
    more = '} state ward: text norm m { forall a (a.ward = "theatre")'
    finished = check('a.unit != "theatre"', clauses=more, rows="agent,t,unit,ward\np,1,Theater,Theatre\n")
    assert finished.status == 3
    assert "it is used by `n`\n" in finished.err


def test_a_target_is_not_called_met_on_a_few_known_values(check):
    finished = check("a.x > 0", clauses="target 90%")
    assert (finished.status, "meets" in finished.out) == (3, False)


def test_a_large_space_gives_few_notes(check):
    finished = check("true", clauses="} space s for k in 1..50 { forall a (a.x > k)")
    assert finished.err.count("missing-values") == 20
    assert "31 more norms" in finished.err


def test_a_log_in_the_norms_place():
    finished = normdsl_command("check", "visits.csv", "n.norm")
    assert (finished.status, "the norms come first" in finished.err) == (2, True)
