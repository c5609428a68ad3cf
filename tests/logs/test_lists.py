"""Cells that hold lists, as arguments and as agents."""

import json
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import normdsl
from normdsl.diagnostics import InputError
from normdsl.logs.doubts import Cause, Reading
from support.logs import said, steps, tuples_of

VOCABULARY = """
sort Item from "item" as id
sort Box from "box"
sort Size from "size" as number
action Pick(Item)
action Pack(Item, Box)
action Weigh(Size)
state item: text
"""
FORMULAS = {
    "Pick": "exists i: Item (Pick(a, i))",
    "Pack": "exists i: Item, b: Box (Pack(a, i, b))",
    "Weigh": "Weigh(a, 1)",
}
LISTS = [["x", "y, z"], [], None, ["it's", None]]
TUPLES = [(0, "x"), (0, "y, z"), (1, []), (2, None), (3, "it's"), (3, None)]


def frame(action="Pick", **columns):
    return pl.DataFrame({"agent": "a", "action": action, **columns})


def read(source, formula="Pick(a, _)", before="", after="", **flags):
    norms = normdsl.parse(f"{VOCABULARY}{before}\nnorm n {{ forall a ({formula}) {after} }}")
    return normdsl.read_log(source, norms=norms, **flags), norms


def tuples(source, action="Pick", before="", **flags):
    log, norms = read(source, FORMULAS[action], before, **flags)
    return tuples_of(log.histories(norms), norms, action)


def refusal(source, action="Pick", **flags):
    with pytest.raises(InputError) as caught:
        tuples(source, action, **flags)
    return str(caught.value)


def test_lists_in_every_format(tmp_path):
    lists = frame(item=LISTS)
    objects = pd.DataFrame(lists.to_dicts())
    lists.write_parquet(tmp_path / "log.parquet")
    lists.write_ndjson(tmp_path / "log.jsonl")
    objects.to_csv(tmp_path / "log.csv", index=False)
    objects.to_excel(tmp_path / "log.xlsx", index=False)
    arrays = pd.read_parquet(tmp_path / "log.parquet")
    arrays.to_csv(tmp_path / "arrays.csv", index=False)
    for source in (lists, lists.lazy(), objects, arrays, *tmp_path.iterdir()):
        assert tuples(source) == TUPLES


def test_single_values_may_stand_among_lists(saved):
    rows = [json.dumps({"agent": "a", "action": "Pick", "item": item}) for item in ("x", ["y", 2], 3.0)]
    expected = [(0, "x"), (1, "y"), (1, "2"), (2, "3")]
    assert tuples(saved("\n".join(rows), "log.jsonl")) == expected
    assert tuples(frame(item=["x", "['y', 2]", "3"])) == expected


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("{'x', 'y'}", ["x", "y"]),
        ("('x',)", ["x"]),
        ("set()", [[]]),
        ("frozenset({'x', 'y'})", ["x", "y"]),
        ('c("x", "NA y", NA)', ["x", "NA y", None]),
        ("character(0)", [[]]),
        ("c(1)", ["c(1)"]),
        (" [1  2\n 3.] ", ["1", "2", "3"]),
        ("[np.int64(1), np.str_('x'), nan]", ["1", "x", None]),
        (r'["C:\dir"]', [r"C:\dir"]),
        ("('x', 2, None)", ["x", "2", None]),
        ("(1, 2)", ["(1, 2)"]),
        ("[draft] plan [2]", ["[draft] plan [2]"]),
        ("[draft]", ["[draft]"]),
        ("x;y", ["x;y"]),
    ],
)
def test_notations(text, items):
    assert [item for _, item in tuples(frame(item=[text]))] == items


@settings(max_examples=40)
@given(st.lists(st.text("a,'\"\\[] \né😀\x7f", max_size=5).map("<{}>".format), min_size=1, max_size=3))
def test_what_python_writes_is_read_back(items):
    texts = [json.dumps(items), repr(items), str(np.array(items)), repr(tuple(items))]
    assert tuples(frame(item=texts)) == list(product(range(len(texts)), items))


@pytest.mark.parametrize(
    "text", ["[x, y]", "{x,y}", "['x', 'y", "[1 2 ... 9]", "[['x']]", "[u'x']", 'c("x", "y']
)
def test_a_list_that_is_unclear_is_refused(text):
    source = frame(item=["w", text])
    assert all(words in refusal(source) for words in ("row 2", "looks like a list", "item=none"))
    assert tuples(source, lists="item=none") == tuples(source, ids="exact") == [(0, "w"), (1, text)]


@pytest.mark.parametrize(
    "how", [{"before": 'log { lists = {item: ";"} }'}, {"lists": "Item=;"}, {"lists": {"item": ";"}}]
)
def test_a_separator_is_taken_only_where_it_is_named(how):
    source = frame("Pack", item=["x; y;", None, "[z;w]", "NULL", "['u;v']"], box="b;c")
    items = [(0, "x"), (0, "y"), (1, []), (2, "z"), (2, "w"), (3, None), (4, "u;v")]
    assert tuples(source, "Pack", **how) == [(*item, "b;c") for item in items]


@pytest.mark.parametrize(
    ("separator", "texts", "items"),
    [
        (";", ["{x};{y}", "{z}"], ["{x}", "{y}", "{z}"]),
        (";", ["[1] x;y [2]"], ["[1] x", "y [2]"]),
        (";", ["[x[0];y]", "['u]', 'v']"], ["x[0]", "y", "u]", "v"]),
        (",", [r'{"x, y",z, "a \"b\""}', '5" pipe,3" nail'], ["x, y", "z", 'a "b"', '5" pipe', '3" nail']),
        (" ", ['x "y z"  w'], ["x", "y z", "w"]),
        ("|", ['"x" y|"z"|'], ['"x" y', "z"]),
        (r"\n", ["x y\r\nz"], ["x y", "z"]),
        (r"\t", ["x\ty"], ["x", "y"]),
        ("None", ["[xNoney]"], ["[xNoney]"]),
    ],
)
def test_items_between_separators(separator, texts, items):
    found = tuples(frame(item=texts), before=f'log {{ lists = {{item: "{separator}"}} }}')
    assert [item for _, item in found] == items


@pytest.mark.parametrize(
    ("agents", "flags"), [("[101, 101.0]", {}), ("['p', ' p']", {}), ("['p', 'P']", {"ids": "caseless"})]
)
def test_a_row_that_spells_an_agent_twice_is_one_step(agents, flags):
    assert tuples(frame(agent=[agents], item=["x"]), **flags) == [(0, "x")]


def test_among_lists_no_list_is_taken_for_a_single_value():
    assert tuples(frame(item=["(1,)", "(2, 3)", "(4)"])) == [(0, "1"), (1, "2"), (1, "3"), (2, "(4)")]
    assert "row 2" in refusal(frame(item=["[1]", "[2, 3"]))


@pytest.mark.parametrize(
    ("value", "words"), [("items=;", "no column `items`"), (";", "a column and a separator")]
)
def test_a_separator_needs_its_column(value, words):
    assert words in refusal(frame(item=["x"]), lists=value)


def test_lists_of_numbers(saved):
    text = "agent;action;size\na;Weigh;[1.125, 2]\n"
    assert tuples(saved(text), "Weigh", decimal="comma") == [(0, 1.125), (0, 2)]
    assert tuples(frame("Weigh", size=[[1.5, 2]]), "Weigh") == [(0, 1.5), (0, 2)]
    message = refusal(saved(text + "a;Weigh;[1.125, 2]\na;Weigh;[3, 'big']\n"), "Weigh")
    assert "`big`" in message
    assert "line 4" in message


def test_lists_of_records_are_refused():
    assert "row 2" in refusal(frame(item=[[], [{"id": 1}]]))


def test_a_state_is_never_a_list():
    with pytest.raises(InputError, match="holds lists"):
        read(frame(item=LISTS), 'a.item = "x"')


def test_several_lists_give_their_product():
    source = frame("Pack", item=[["x", "y"], []], box=[["b", "c"], ["d", "e"]])
    assert tuples(source, "Pack") == [*product([0], "xy", "bc"), (1, [], "d"), (1, [], "e")]


def test_too_large_a_product_is_refused_unless_no_norm_needs_it():
    many = [["x"], list(map(str, range(8000)))]
    source = frame("Pack", item=many, box=many)
    assert all(words in refusal(source, "Pack") for words in ("row 2", "64,000,000"))
    log, norms = read(source, "exists b: Box (Pack(a, _, b))")
    assert len(log.histories(norms).tuples["Pack"].steps) == 8001


@pytest.mark.parametrize("written", [list, json.dumps])
def test_a_row_is_in_the_history_of_each_agent_that_it_lists(written):
    orders = [["o1", "o2", "o1"], ["o2"], []]
    source = pl.DataFrame(
        {"order": map(written, orders), "t": [1, 2, 3], "action": "Pick", "item": list("xyz")}
    )
    by_agent = read(source, FORMULAS["Pick"], agent="order")
    by_column = read(source, FORMULAS["Pick"], after='per "order"', agent="none")
    for log, norms in (by_agent, by_column):
        found = log.histories(norms, per=norms["n"].per)
        assert steps(found) == {"o1": [(1, "Pick")], "o2": [(1, "Pick"), (2, "Pick")]}
        assert tuples_of(found, norms, "Pick") == [(0, "x"), (1, "x"), (2, "y")]
        assert "left out 1 row with an empty list in `order`" in said(found)
        assert found.end == 3


def test_faults_in_a_list_of_agents():
    assert "empty list" in refusal(frame(agent=["[]"], item="x"))
    assert "row 2" in refusal(frame(agent=[["a", "b"], ["c", None]], item="x"))
    assert "letter case" in refusal(frame(agent=[["a", "A"]], item="x"))


def test_a_row_in_several_histories_is_no_duplicate_of_itself():
    def doubts(*items):
        log, norms = read(frame(agent=[["a", "b"]] * len(items), item=items, time="2024-01-01 10:00"))
        return log.doubts(norms), len(log.histories(norms, reading=Reading.DUPLICATES_DROPPED))

    found, size = doubts(["x"], ["y"])
    assert (Cause.DUPLICATES in found, size) == (False, 4)
    found, size = doubts(["x"], ["y"], ["x"])
    assert (Cause.DUPLICATES in found, size) == (True, 4)


def test_rows_of_a_step_repeat_each_other_if_their_lists_are_equal():
    log, norms = read(frame(item=[["x", "y"], ["x"], ["x", "y"]], t=1))
    assert log.doubts(norms)[Cause.MERGES].locate().endswith("row 3")
