"""Object-centric logs, as JSON and as SQLite."""

import copy
import gzip
import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

import normdsl
from normdsl.diagnostics import InputError
from normdsl.logs.log import Log
from support.logs import steps, tuples_of

VOCABULARY = """
sort Order from "order" as id
sort Item from "line item" as id
action Does({"Place Order", Ship}, Order, Item)
state price: number
state rush: bool
state note: text
state order_note: text from "order:note"
state slip: text from "event:order"
"""
ANY = 'exists o: Order, i: Item (Does(a, "Place Order", o, i) or Does(a, Ship, o, i))'


def event(name, kind, hour, objects, **values):
    return {
        "id": name,
        "type": kind,
        "time": f"2024-05-01T{hour}:00:00Z",
        "attributes": [{"name": key, "value": value} for key, value in values.items()],
        "relationships": [{"objectId": one, "qualifier": str(place)} for place, one in enumerate(objects)],
    }


def change(name, value, hour=None):
    return {
        "name": name,
        "value": value,
        "time": f"2024-05-01T{hour}:00:00Z" if hour else "1970-01-01T00:00:00Z",
    }


LOG = {
    "eventTypes": [{"name": "Place Order"}, {"name": "Ship"}],
    "objectTypes": [{"name": "order"}, {"name": "line item"}],
    "objects": [
        {
            "id": "o1",
            "type": "order",
            "attributes": [change("price", 7.5, 12), change("price", 5), change("note", "n")],
        },
        {"id": "o2", "type": "order", "attributes": [change("price", 9, 12), change("price", None, 13)]},
        {"id": "i1", "type": "line item", "attributes": [change("price", 1)]},
        {"id": "i2", "type": "line item"},
    ],
    "events": [
        event("e9", "Place Order", 10, ["o1", "i1", "i2", "i1"], rush=True, note="a", order="slip"),
        event("e2", "Place Order", 10, ["o2"], rush=False),
        event("e3", "Ship", 12, ["o1", "o2", "i2"]),
        event("e4", "Ship", 14, ["o2"]),
    ],
}
SCHEMA = """
create table event (ocel_id, ocel_type, primary key (ocel_id, ocel_type));
create table object (ocel_id, ocel_type);
create table event_object (ocel_event_id, ocel_object_id, ocel_qualifier);
create table event_map_type (ocel_type, ocel_type_map);
create table object_map_type (ocel_type, ocel_type_map);
insert into event_map_type values ('Place Order', 'Place "Order"; --'), ('Ship', 'Ship');
insert into object_map_type values ('order', 'Order'), ('line item', 'Item');
create table "event_Place ""Order""; --" (ocel_id, ocel_time, rush boolean, note, "order");
create table event_Ship (ocel_id, ocel_time);
create table object_Order (ocel_id, ocel_time, ocel_changed_field, price, note);
create table object_Item (ocel_id, price);
insert into object_Item values ('i1', 1);
insert into object_Order values
  ('o1', '2024-05-01 12:00:00Z', 'price', 7.5, 'stale'), ('o1', '1970-01-01 01:00:00', null, 5, 'n'),
  ('o2', '2024-05-01 12:00:00Z', 'price', 9, null), ('o2', '2024-05-01 13:00:00Z', 'price', null, null);
"""


def database(path, afterwards=""):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(SCHEMA)
        connection.executemany("insert into object values (:id, :type)", LOG["objects"])
        for one in LOG["events"]:
            connection.execute("insert into event values (:id, :type)", one)
            links = [(one["id"], *link.values()) for link in one["relationships"]]
            connection.executemany("insert into event_object values (?, ?, ?)", links)
            row = [one["id"], one["time"], *(entry["value"] for entry in one["attributes"]), None, None]
            if one["type"] == "Ship":
                connection.execute("insert into event_Ship values (?, ?)", row[:2])
            else:
                connection.execute('insert into "event_Place ""Order""; --" values (?, ?, ?, ?, ?)', row[:5])
        connection.executescript(afterwards)
    return path


@pytest.fixture(params=["json", "sqlite", "gzip"])
def path(request, saved, tmp_path):
    if request.param == "json":
        return saved(json.dumps(LOG, indent=1), "log.jsonocel")
    plain = database(tmp_path / "a log?#%.sqlite")
    return plain if request.param == "sqlite" else saved(gzip.compress(plain.read_bytes()), "log.sqlite.gz")


def read(path, formula=ANY, **flags):
    norms = normdsl.parse(f"{VOCABULARY}norm n {{ forall a ({formula}) }}")
    return normdsl.read_log(path, norms=norms, **flags).histories(norms), norms


def refusal(path, formula=ANY, agent="none"):
    with pytest.raises(InputError) as caught:
        read(path, formula, agent=agent)
    return str(caught.value)


def test_object_types_as_sorts(path):
    log, norms = read(path, f'{ANY} and a.rush and a.slip = "slip"', agent="none")
    assert tuples_of(log, norms, "Place Order") == [(0, "o1", "i1"), (0, "o1", "i2"), (1, "o2", [])]
    assert tuples_of(log, norms, "Ship") == [(2, "o1", "i2"), (2, "o2", "i2"), (3, "o2", [])]
    assert str(log.states["rush"].tolist()) == "[1.0, 0.0, nan, nan]"
    assert log.words == ["slip"]


def test_an_object_type_as_the_agent_has_its_attributes_at_each_time(path):
    log, _ = read(path, "a.price > 0 and a.note = a.order_note", agent="order")
    assert {agent: len(own) for agent, own in steps(log).items()} == {"o1": 2, "o2": 3}
    assert str(log.states["price"].tolist()) == "[5.0, 7.5, nan, 9.0, nan]"
    assert log.spellings(
        pl.Series([log.states["note"][0], *log.states["order_note"][:2]]).cast(int)
    ).to_list() == list("ann")
    assert str(read(path, "a.price > 0", agent="line item")[0].states["price"].tolist()) == "[1.0, nan, nan]"


@pytest.mark.parametrize("name", ["concept:name", "activity", "time:timestamp", "time"])
def test_no_attribute_stands_in_for_an_events_type_or_time(saved, name):
    other = copy.deepcopy(LOG)
    other["events"][0]["attributes"].append({"name": name, "value": "2030-01-01"})
    path = saved(json.dumps(other), "other.json")
    assert steps(read(path, agent="none")[0]) == steps(
        read(saved(json.dumps(LOG), "log.json"), agent="none")[0]
    )
    assert 'time = "ocel:timestamp"\n  action = "ocel:activity"' in Log(path, {}).proposal().text


@pytest.mark.parametrize("name", ["role", "lifecycle"])
def test_an_object_type_may_have_a_keys_usual_name(saved, name):
    other = copy.deepcopy(LOG)
    other["objects"].append({"id": "r", "type": name})
    other["events"][0]["relationships"].append({"objectId": "r"})
    path = saved(json.dumps(other), "log.json")
    assert len(read(path, agent="none")[0]) == 4
    assert f'from "{name}" as id' in Log(path, {}).proposal().text


def test_a_table_keeps_its_usual_columns_beside_an_ocels(saved):
    path = saved("agent,time,action,ocel:timestamp,ocel:activity\na,1,Ship,2,Place Order\n")
    log, _ = read(path, "Does(a, Ship, _, _)")
    assert (log.time.tolist(), list(log.activity.names)) == ([1], ["Ship"])


def test_a_folder_of_logs_whose_first_values_are_dated_0(saved):
    path = saved(json.dumps(LOG).replace("1970-01-01T00:00:00Z", "0"), "log.jsonocel")
    norms = normdsl.parse(
        f'{VOCABULARY}norm n {{ forall a (first -> a.price = 5) }} log {{ agent = "order" }}'
    )
    assert normdsl.check(norms, path.parent).summary["satisfied"].to_list() == [1]


def test_an_attribute_needs_its_object_as_the_agent(path):
    assert 'agent = "order"' in refusal(path, "a.price > 0")


def test_the_draft_checks_the_log(path):
    text = Log(path, {}).proposal().text
    assert 'sort LineItem from "line item" as id' in text
    assert 'Does(a, "Place Order", x, _)' in text
    assert "carried" not in text
    assert normdsl.check(normdsl.parse(text), path).summary["satisfied"].to_list() == [2]
    assert "state price: number" in Log(path, {"agent": "order"}).proposal().text


def test_a_database_is_left_as_it_was(tmp_path):
    path = database(tmp_path / "log.db", "pragma journal_mode = wal")
    before = path.read_bytes()
    read(path, agent="none")
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


def test_a_database_that_is_in_use_is_read_with_its_latest_rows(tmp_path):
    path = database(tmp_path / "log.db", "pragma journal_mode = wal")
    with closing(sqlite3.connect(path)) as writer:
        writer.executescript(
            "delete from event where ocel_id = 'e4'; delete from event_object where ocel_event_id = 'e4'"
        )
        assert len(read(path, agent="none")[0]) == 3


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda log: log["events"][1].pop("time"), "`time` is missing\n  --> .*event 2"),
        (lambda log: log["events"][1].update(time="noon"), "`noon`.*\n.*event `e2`"),
        (lambda log: log["events"][1].update(id="e9", attributes=[]), "two events have the id `e9`"),
        (
            lambda log: log["events"][0].update(relationships=["o1"]),
            "`relationships` is not an array of objects",
        ),
        (lambda log: log["events"][0]["attributes"].append({"name": "note", "value": "b"}), "two values"),
        (lambda log: log["objects"].pop(), "event `e9` is linked to object `i2`"),
        (lambda log: log["objects"][0].update(type=["order"]), "`type` is not a text\n  --> .*object 1"),
        (lambda log: log["objects"][0]["attributes"][0].update(value="dear"), "`dear`.*\n.*object `o1`"),
        (lambda log: log["objects"][0]["attributes"][0].update(time="soon"), "`soon`.*\n.*object `o1`"),
        (lambda log: log.update(events={"e1": {}}), "`events` is not an array"),
        (lambda log: log.update(events=[]), "no rows"),
    ],
)
def test_faults_in_json(saved, damage, words):
    log = copy.deepcopy(LOG)
    damage(log)
    with pytest.raises(InputError, match=words):
        read(saved(json.dumps(log), "log.json"), "a.price > 0", agent="order")


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        ("drop table event_Ship", "no table `event_Ship`"),
        ("alter table object rename to t; create view object as select * from t", "no table `object`"),
        ("alter table event_Ship drop ocel_time", "no column `ocel_time`"),
        ("delete from event_Ship where ocel_id = 'e4'", "event `e4` has no time"),
        ("insert into event_Ship values ('e4', '2025-01-01')", "two times"),
        ("insert into object values ('o1', 'line item')", "two objects have the id `o1`"),
        ("insert into object values ('o7', null)", "has no type"),
        ("insert into event_object values ('e7', 'o1', '')", "no such event"),
    ],
)
def test_faults_in_a_database(tmp_path, damage, words):
    assert words in refusal(database(tmp_path / "log.db", damage))


def test_files_that_cannot_be_read(saved, tmp_path):
    assert "cannot be read" in refusal(saved(database(tmp_path / "log.db").read_bytes()[:5000], "cut.db"))
    assert "JSON or SQLite" in refusal(
        saved("<?xml version='1.0'?>\n<log>\n <object-types/></log>", "log.xml")
    )


def test_both_forms_of_the_standards_example_agree():
    folder = Path(os.environ.get("NORMDSL_TEST_DATA", "")) / "ocel"
    if not folder.is_dir():
        pytest.skip("NORMDSL_TEST_DATA has no folder `ocel`")
    results = []
    for path in (folder / "ocel20_example.jsonocel", folder / "ocel20_example.sqlite"):
        # The database has Central European times with no offsets.
        options = {"agent": "Invoice", "timezone": "Europe/Berlin"}
        draft = Log(path, options).proposal().text
        norms = normdsl.parse(draft + "norm unblocked { forall a (not a.is_blocked) }")
        verdicts = normdsl.check(norms, path).verdicts
        results.append((draft, verdicts.rows()))
        assert verdicts.filter(norm="unblocked", verdict="violated")["agent"].to_list() == ["R3"]
    assert results[0] == results[1]
