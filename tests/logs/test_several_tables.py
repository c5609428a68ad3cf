"""Logs of several tables: row filters, lookups, fixed actions and blank agents."""

import numpy as np
import polars as pl
import pytest

from support.logs import histories, instant, refusal, said, steps

ROWS = pl.DataFrame(
    {
        "agent": list("abcd"),
        "action": "Order",
        "t": 1,
        "drug": ["Amoxicillin", " CEFAZOLIN", "Aspirin [oral]", None],
        "size": ["0.3", "2", "NA", "10"],
        "org:ok": ["yes", "no", "1", None],
        "from": ["2024-01-01 08:00", "2024-01-02 08:00", "2024-01-03 08:00", None],
        "to": ["2024-01-01 08:30", "2024-01-02 10:00", None, None],
    }
)


@pytest.mark.parametrize(
    ("formula", "kept"),
    [
        ('drug = "cefazolin"', "b"),
        ('drug != "cefazolin"', "ac"),
        ('drug like {"*cillin", "cef*"}', "ab"),
        ('drug like "*[oral]"', "c"),
        ('drug in {"Amoxicillin", "Cefazolin"} or size > 5', "abd"),
        ("size not in {2, 10}", "a"),
        ("size >= 1.2 - 0.9 and size * 2 < 5", "ab"),
        ("not known(size)", "c"),
        ("known(drug) and drug != action", "abc"),
        ('column("org:ok")', "ac"),
        ('column("org:ok") = false', "b"),
        ("to - from > 1h", "b"),
        ('from >= "2024-01-02"', "bc"),
    ],
)
def test_row_filters(formula, kept):
    log = histories(ROWS, before=f"log {{ where ({formula}) }}")
    assert "".join(log.agents) == kept
    assert f"leaves out {4 - len(kept)} of 4 rows" in said(log)


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ('durg = "x"', "did you mean `drug`"),
        ("drug > 1", "`Amoxicillin` in column `drug` is not a number"),
        ("from > 1", "a time or a duration with a number"),
        ("once size > 1", "cannot stand in a row filter"),
        ("size > 100", "the log has no rows"),
    ],
)
def test_bad_row_filters(formula, words):
    assert words in refusal(ROWS, before=f"log {{ where ({formula}) }}")


def test_a_filter_value_that_never_occurs_is_pointed_out():
    assert "did you mean `Amoxicillin`" in said(
        histories(ROWS, before='log { where (drug != "Amoxicilin") }')
    )


STAYS = "stay,patient,start,end\ns1,p,2024-01-01,2024-01-05\ns2,p,2024-01-20,2024-01-22\ns3,q,2024-01-09,2024-01-11\n"
BLOCK = """log {{
  agent = "stay"  {}
  table stays {{ does = Order  time = "start" }}
  table labs {{
    lookup items {{ on = {{item: "code"}} }}
    where (label = "dose")
    time = ["at", "day"]  action = "what"  states = {{dose: "value"}}
  }}
  table "stays.csv" {{ does = Give  time = "end" }}
}}"""


@pytest.fixture
def folder(saved):
    saved(STAYS, "stays.csv")
    saved("code\tlabel\n1\tDose\n2\tColour\n", "items.tsv")
    rows = ["s1,p,2024-01-05,,1,7", "s1,p,2024-01-02,,2,red", "s2,p,,2024-01-21,1,8", "s3,q,2024-01-10,,3,9"]
    return saved("stay,patient,at,day,item,value,what\n" + ",Test\n".join([*rows, ""]), "Labs.csv").parent


def test_tables_make_one_log(folder):
    log = histories(folder, "a.dose > 0", BLOCK.format(""))
    day = instant("2024-01-05")
    assert steps(log)["s1"] == [(instant("2024-01-01"), "Order"), (day, ""), (day, "Give")]
    assert steps(log)["s2"][1] == (instant("2024-01-21"), "")
    np.testing.assert_array_equal(log.states["dose"][:6], [np.nan, 7, np.nan, np.nan, 8, np.nan])
    assert "1 row matches no row of" in said(log)


def test_frames_may_stand_for_a_folder(folder):
    frames = {
        file.name: pl.read_csv(file, separator="\t" if "tsv" in file.name else ",")
        for file in folder.iterdir()
    }
    assert steps(histories(frames, before=BLOCK.format(""))) == steps(
        histories(folder, before=BLOCK.format(""))
    )


def test_one_row_may_give_two_steps(saved):
    block = (
        'log { agent = "stay"  table { does = Order  time = "start" }  table { does = Give  time = "end" } }'
    )
    assert [action for _, action in steps(histories(saved(STAYS), before=block))["s3"]] == ["Order", "Give"]


def test_faults_of_folders(folder, saved):
    assert "normdsl init" in refusal(folder)
    assert "did you mean `stays`" in refusal(folder, before="log { table stay { } }")
    saved("code,label\n1,Dose\n1,Again\n", "items.tsv")
    assert "a lookup needs one row for each key" in refusal(folder, before=BLOCK.format(""))
    saved("code,label\n", "items.csv")
    assert "may be any of" in refusal(folder, before=BLOCK.format(""))


def test_blank_agents(folder, saved):
    days = {"p": ["01-03", "01-06", "01-10", "01-19"], "q": ["01-03"], "r": ["01-03"], "": ["01-03"]}
    rows = [f",{patient},2024-{day},,1,{day[-2:]},Test\n" for patient in days for day in days[patient]]
    saved("stay,patient,at,day,item,value,what\n" + "".join(rows), "Labs.csv")

    def doses(policy):
        log = histories(folder, "a.dose > 0", BLOCK.format(f"blank_agent = {policy}"))
        parts = np.split(log.states["dose"], log.starts[1:-1])
        return [part[~np.isnan(part)].tolist() for part in parts], said(log)

    assert "7 in all" in refusal(folder, before=BLOCK.format(""))
    assert doses("skip")[0] == [[], [], []]
    assert "found 7 rows with no `stay`: left them out" in doses("skip")[1]
    values, notes = doses('nearest("patient", 24h)')
    assert values == [[3, 6], [19], []]
    assert "gave 3 to the nearest history of their `patient`, and left out 4" in notes
    assert doses('nearest("patient")')[0] == [[3, 6, 10], [19], [3]]
    assert "does not fit the log" in refusal(
        folder, before=BLOCK.format('blank_agent = nearest("patient", 3)')
    )


@pytest.mark.parametrize(("time", "kept"), [("2024-01-01 10:00", 2), ("2024-01-01 10:00Z", 1)])
def test_a_filters_time_with_no_offset_is_on_the_logs_clock(saved, time, kept):
    rows = "".join(f"p,2024-01-01 {hour}:30+02:00,Order\n" for hour in ("09", "10", "12"))
    before = f'log {{ where (column("time") >= "{time}") }}'
    assert len(histories(saved(f"agent,time,action\n{rows}"), before=before)) == kept


def test_a_filters_pattern_that_matches_nothing_is_pointed_out(saved):
    before = 'log { where (action like "odrer*" or t > 0) }'
    assert "no text in column `action`" in said(
        histories(saved("agent,t,action\np,1,Order\n"), before=before)
    )
