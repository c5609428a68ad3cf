"""Actions' data arguments, as a log gives them."""

from random import Random

import numpy as np
import polars as pl
import pytest

import normdsl
from normdsl.diagnostics import InputError
from normdsl.language.model import fold
from normdsl.logs.doubts import Cause, Reading
from normdsl.logs.needs import Needs
from support.data_cases import random_data_case
from support.literal_data import EMPTY_LIST
from support.logs import tuples_of

VOCABULARY = """
sort File from "file"
sort Key from "key" as id
sort Sum from "sum" as number
sort Risk = {Low < High}
sort Grade = {"1", "2", NA}
action Open(File)
action Turn(Key)
action Pay(Sum)
action Rate(Risk from "risk")
action Mark(Grade from "grade")
state last_file: text
state own_key: Key
state risk: Risk
"""
OPEN = "exists f: File (Open(a, f))"
TURN = "exists k: Key (Turn(a, k))"


def read(source, formula=OPEN, before="", after="", **flags):
    norms = normdsl.parse(f"{VOCABULARY}{before}\nnorm n {{ forall a ({formula}) {after} }}")
    return normdsl.read_log(source, norms=norms, **flags), norms


def tuples(source, formula=OPEN, before="", action="Open", **flags):
    log, norms = read(source, formula, before, **flags)
    return tuples_of(log.histories(norms), norms, action)


def refusal(*arguments, **flags):
    with pytest.raises(InputError) as caught:
        read(*arguments, **flags)
    return str(caught.value)


def test_random_logs_give_each_step_the_tuples_of_its_rows():
    def plain(value):
        return [] if value == EMPTY_LIST else fold(value) if isinstance(value, str) else value

    random, seen = Random(0), 0
    for _ in range(20):
        case = random_data_case(random, depth=1, empty=0.1)
        norms = case.norms()
        histories = normdsl.read_log(case.frame(), norms=norms).histories(norms)
        agents = histories.agents.to_list()
        rows = sorted(case.rows, key=lambda row: (agents.index(row.agent), row.time))
        places = Needs.of(norms).places
        for action in histories.tuples:
            written = [
                (
                    step,
                    *(value if (action, place) in places else None for place, value in enumerate(event[1:])),
                )
                for step, row in enumerate(rows)
                for event in row.events
                if event[0] == action
            ]
            read = tuples_of(histories, norms, action)
            assert [list(map(plain, one)) for one in read] == [list(map(plain, one)) for one in written]
            seen += len(read)
    assert seen > 50


def test_arguments_and_states_share_their_codes(saved):
    path = saved("agent,action,file,last_file,key,own_key\na,Open,Maß ,MASS,,k\na,Turn,,x,k,K\n")
    log, norms = read(path, "Open(a, a.last_file) or Turn(a, a.own_key)")
    found = log.histories(norms)
    assert (found.words, found.ids) == (["MASS", "x"], ["K", "k"])
    assert found.tuples["Open"].values[0].tolist() == [found.states["last_file"][0]] == [0]
    assert found.tuples["Turn"].values[0].tolist() == [found.states["own_key"][0]] == [3]


def test_ids_match_as_agents_do(saved):
    path = saved(
        "agent,action,key\n" + "".join(f"a,Turn,{key}\n" for key in ["7", " 7.0", "007", "k", "K", "NULL"])
    )
    assert [key for _, key in tuples(path, TURN, action="Turn")] == ["7", "7", "007", "k", "K", None]
    assert tuples(path, 'Turn(a, "k")', action="Turn", ids="caseless")[3:5] == [(3, "k"), (4, "k")]


def test_a_rounded_id_is_refused_unless_accepted(saved):
    path = saved("agent,action,key\na,Turn,5\na,Turn,1.23457E+11\n")
    assert "line 3" in refusal(path, TURN)
    assert tuples(path, TURN, action="Turn", ids="exact")[1] == (1, "1.23457E+11")


def test_only_the_rows_of_an_action_are_read_for_its_arguments(saved):
    text = "agent;action;sum\na;Note;see above\na;Pay;1,5\na;Pay;n/a\n"
    assert tuples(saved(text), "Pay(a, 1.5)", action="Pay") == [(1, 1.5), (2, None)]
    assert "line 5" in refusal(saved(text + "a;Pay;much\n"), "Pay(a, 1.5)")


def test_a_missing_column_is_reported_at_its_argument(saved):
    path = saved("agent,action,files\na,Open,f\n")
    message = refusal(path)
    assert all(words in message for words in ("no column `file`", "action Open(File)", "`files`"))
    read(path, "a.last_file = a.last_file", 'log { states = {last_file: "files"} }')


@pytest.mark.parametrize("formula", ["a.risk = High", "Rate(a, High)"])
def test_a_value_outside_a_closed_sort_is_refused(saved, formula):
    text = "agent,action,risk\na,Rate, low\na,Rate,\n"
    read(saved(text), formula)
    message = refusal(saved(text + "a,Rate,Hihg\n"), formula)
    assert all(words in message for words in ("log.csv, line 4", "`Hihg`", "`Risk`", "`Low`", "`High`"))
    assert "--missing" in refusal(saved(text + "a,Rate,NA\n"), formula)
    read(saved(text + "a,Rate,NA\n"), formula, missing="NA")


def test_a_member_may_be_stored_as_a_float_or_look_missing(saved):
    log, norms = read(saved("agent,action,grade\na,Mark,2.0\na,Mark,NA\n"), 'Mark(a, "1")')
    assert tuples_of(log.histories(norms), norms, "Mark") == [(0, "2"), (1, "NA")]
    assert Cause.CODES not in log.doubts(norms)


def test_tuples_follow_a_filter_and_a_regrouping(saved):
    path = saved("agent,t,action,file,site\na,2,Open,f,x\nb,1,Open,g,x\na,1,Open,h,y\nb,2,Open,i,x\n")
    assert tuples(path) == [(0, "h"), (1, "f"), (2, "g"), (3, "i")]
    log, norms = read(path, before='log { where (file != "h") }', after='per "site"')
    assert tuples_of(log.histories(norms, per="site"), norms, "Open") == [(0, "g"), (1, "f"), (1, "i")]


def test_tuples_of_a_wide_log(saved):
    assert tuples(saved("agent,Open,file\na,0,f\na,1,g\n")) == [(1, "g")]


def test_only_a_table_that_has_the_action_needs_its_columns():
    tables = {
        "notes": pl.DataFrame({"agent": ["a"], "t": [1], "action": ["Note"]}),
        "opens": pl.DataFrame({"agent": ["a", "a"], "t": [2, 3], "no": [7, 8]}),
        "names": pl.DataFrame({"no": [7], "file": ["f"]}),
    }
    block = "log { table notes { } table opens { does = Open  %s } }"
    assert tuples(tables, before=block % 'lookup names { on = "no" }') == [(1, "f"), (2, None)]
    assert "opens has no column `file`" in refusal(tables, before=block % "")


@pytest.mark.parametrize(
    ("times", "cause"), [("1", Cause.MERGES), ("2024-01-01 10:00", Cause.DUPLICATES)], ids=["merged", "tied"]
)
def test_rows_that_differ_in_an_argument_repeat_nothing(saved, times, cause):
    def doubted(*files):
        rows = "".join(f"a,{times},Open,{file}\n" for file in files)
        log, norms = read(saved(f"agent,time,action,file\n{rows}"), "Open(a, _)")
        return log.doubts(norms)[cause].count if cause in log.doubts(norms) else 0

    assert (doubted("f", "g"), doubted("f", "g", "f", "g", "h")) == (0, 2)


def test_a_repeated_tuple_gets_a_step_of_its_own_on_request(saved):
    path = saved("agent,t,action,file\na,1,Open,f\na,1,Open,g\na,1,Open,F\n")
    assert tuples(path, duplicates="keep") == [(0, "F"), (0, "g"), (1, "F")]


def test_an_argument_that_may_mean_missing_raises_a_doubt(saved):
    path = saved('agent,action,file\na,Note,NA\na,Open,f\na,Open,"[""g"", ""N/A""]"\n')
    log, norms = read(path)
    assert log.doubts(norms)[Cause.CODES].locate().endswith("line 4")
    other = log.histories(norms, reading=Reading.CODES_MISSING)
    assert tuples_of(other, norms, "Open") == [(1, "f"), (2, "g"), (2, None)]
    log, norms = read(path, 'Open(a, "n/a")')
    assert Cause.CODES not in log.doubts(norms)


@pytest.mark.parametrize(("block", "flags"), [("log { agent = none }", {}), ("", {"agent": "none"})])
def test_a_log_may_be_one_history(saved, block, flags):
    path = saved("case,t,action,file\nx,2,Open,f\ny,1,Open,g\n")
    log, norms = read(path, before=block, **flags)
    assert log.histories(norms).agents.to_list() == ["log"]
    assert tuples_of(log.histories(norms), norms, "Open") == [(0, "g"), (1, "f")]
    assert "one at a time" in refusal(path.parent, before=block, **flags)


def test_tables_are_all_one_history_or_none_is():
    tables = dict.fromkeys("xy", pl.DataFrame({"agent": ["a"], "action": ["Open"], "file": ["f"]}))
    assert len(tuples(tables, before="log { agent = none  table x { }  table y { } }")) == 2
    assert "`agent = none`" in refusal(tables, before="log { table x { agent = none }  table y { } }")


@pytest.mark.parametrize("form", ["frame", "csv"])
def test_many_distinct_values(tmp_path, form):
    numbers = np.random.default_rng(0).integers(0, 200_000, 70_000).tolist()
    files = [None if n % 50 == 0 else f"{'fF'[row % 2]}{n}" for row, n in enumerate(numbers)]
    frame = pl.DataFrame({"agent": "a", "action": "Open", "file": files})
    frame.write_csv(tmp_path / "log.csv")
    log, norms = read(frame if form == "frame" else tmp_path / "log.csv")
    found, folded = log.histories(norms), [file and fold(file) for file in files]
    assert list(map(fold, found.words)) == list(filter(None, dict.fromkeys(folded)))
    codes = pl.Series(found.tuples["Open"].values[0]).fill_nan(None).cast(pl.Int64)
    assert found.spellings(codes).str.to_lowercase().to_list() == folded
