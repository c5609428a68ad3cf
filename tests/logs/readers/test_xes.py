"""XES logs, and the files that other tools write."""

import gzip
import json
import re

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import normdsl
from normdsl.logs.readers.xes_elements import parsed_elements, scanned_elements
from normdsl.logs.tables import read_table
from support.logs import histories, instant, refusal, said, steps

PLAIN = """<?xml version="1.0" encoding="UTF-8" ?>
<!-- Made by hand -->
<log xes.version="1.0" xmlns="http://www.xes-standard.org/">
  <global scope="event"><string key="concept:name" value="Give"/></global>
  <trace>
    <string key="concept:name" value="R&amp;D"/>
    <event>
      <string key="concept:name" value="Order"><float key="dose" value="99"/></string>
      <date key="time:timestamp" value="2024-03-30T23:30:00.000+01:00"/>
      <list key="items"><values><float key="dose" value="98"/></values></list>
    </event>
    <event>
      <float key="dose" value="2.5" />
      <date key="time:timestamp" value="2024-03-31T23:30:00+02:00"/>
      <string key="ward" value="South"/>
    </event>
    <string key="ward" value="North"/>
  </trace>
  <trace><string key="concept:name" value="idle"/></trace>
</log>
"""
IRREGULAR = {
    "single quotes": PLAIN.replace('"', "'"),
    "value first": PLAIN.replace('key="dose" value="2.5"', 'value="2.5" key="dose"'),
    "comment": PLAIN.replace("</trace>", '<!-- <event><string key="a" value="b"/></event> --></trace>'),
    "comment before the traces": PLAIN.replace("Made by hand", "<trace>"),
    "utf-16": PLAIN.replace("UTF-8", "UTF-16").encode("utf-16"),
    "prefixes": PLAIN.replace("xmlns=", "xmlns:x=")
    .replace("<event", "<x:event")
    .replace("</event", "</x:event"),
}


@pytest.mark.parametrize("form", ["plain", *IRREGULAR])
def test_events_with_their_offsets_and_their_traces_attributes(saved, form):
    log = histories(saved(IRREGULAR.get(form, PLAIN), "log.xes"), 'a.dose > 0 and a.ward = "x"')
    assert steps(log) == {"R&D": [(instant("2024-03-30 22:30"), "Order"), (instant("2024-03-31 21:30"), "")]}
    assert log.offset.tolist() == [3600, 7200]
    np.testing.assert_array_equal(log.states["dose"], [np.nan, 2.5])
    assert [log.words[int(code)] for code in log.states["ward"]] == ["North", "South"]
    assert "left out 1 trace with no events" in said(log)


def assert_scan_agrees(data):
    scanned, parsed = scanned_elements(data), parsed_elements(data, "log")
    first = (parsed["kind"] < 3).arg_max()
    assert scanned.filter(scanned["kind"] > 0).rows() == parsed.rows()[first:]


def test_the_fast_scan_agrees_with_the_xml_parser():
    assert_scan_agrees(PLAIN.replace("South", "a > b&#10;c\nd é").encode())


TAGS = re.findall(r"<[^<]*", PLAIN)
PIECES = [
    *"<>\"'/&= \t\r\n\f\0x1é\ufffe",
    '""',
    "&amp;",
    "&#0;",
    "&no;",
    "]]>",
    "<!---->",
    "<1/>",
    "<log>",
    "</log>",
]
PIECES += [
    '<string key="" value=""/>',
    '<a key="b"/>',
    ' key="c"',
    "<a><b></a></b>",
    "<event/>",
    "<trace/>",
    *TAGS[3:],
]
# Where one piece of a tag meets the next, and some other places.
SEAMS = [match.start() + side for match in re.finditer(r'[<>"]|ven', PLAIN) for side in (0, 1)]


@st.composite
def damaged(draw):
    text = PLAIN
    for place in sorted(draw(st.lists(st.sampled_from(SEAMS), min_size=1, max_size=2)), reverse=True):
        stop = draw(
            st.sampled_from([place, place, place + 1, *(text.find(mark, place + 1) for mark in '<"')])
        )
        text = text[:place] + draw(st.sampled_from(["", *PIECES])) + text[stop:]
    return text.encode()


@settings(max_examples=400)
@given(damaged())
@example(PLAIN.replace("South", "").encode())
@example(PLAIN.replace("South", "a\r").encode())
@example(PLAIN.replace("South", "a\0").encode())
@example(PLAIN.replace("<event>", '<event>"').encode())
@example(PLAIN.replace("<event>", "<event><a><b></a></b>").encode())
@example(PLAIN.replace("<event>", "<event>" + "<a>" * 300 + "</a>" * 300).encode())
@example(PLAIN.replace("<global", "<event/><global").encode())
@example(PLAIN.encode() + b"<")
def test_the_scan_takes_no_file_that_lxml_refuses_or_reads_otherwise(data):
    if scanned_elements(data) is not None:
        assert_scan_agrees(data)


@pytest.mark.parametrize("end", ["", "<!-- note -->"])
def test_an_empty_value_hides_that_of_the_trace(saved, end):
    text = PLAIN.replace("South", "").replace("</log>", f"{end}</log>")
    assert np.isnan(histories(saved(text, "log.xes"), "known(a.ward)").states["ward"]).tolist() == [
        False,
        True,
    ]


def test_duplicates_agree_in_nested_attributes_too(saved):
    events = [f'<event><list key="items"><int key="n" value="{n}"/></list></event>' for n in (1, 2, 1)]
    table = read_table(saved(f"<log><trace>{''.join(events)}<event/></trace></log>", "log.xes"))
    assert table.duplicates(np.arange(4)).tolist() == [False, False, True, False]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (PLAIN[: PLAIN.index("</trace>")], "XML cannot be read"),
        (PLAIN.replace("</event>", "</trace>", 1), "line 11"),
        (PLAIN.replace("&amp;", "&"), "line 6"),
        (PLAIN.replace("2024-03-31T", "soon "), "trace 1, event 2"),
        (PLAIN.replace("</log>", "<event/></log>"), "outside its traces"),
        (PLAIN.replace("log", "html"), "not an XES log"),
        ("<log/>", "no rows"),
        ("<log><trace/></log>", "no rows"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_xes(saved, content, words):
    assert words in refusal(saved(content, "log.xes"))


def test_traces_that_share_a_name_are_pointed_out(saved):
    name = '<string key="concept:name" value="Order"/>'
    trace = f"<trace>{name}<event>{name}</event></trace>"
    assert "share a name" in said(histories(saved(f"<log>{trace * 2}</log>", "log.xes")))


ANY = normdsl.parse("norm n { forall a (true) }")
FORMS = {
    "bupar_patients.csv": (500, 2721, {"agent": "patient", "lifecycle_column": "registration_type"}),
    "opyenxes_semicolon.csv": (10, 71, {"time": "dd-MM-yyyy:HH.mm"}),
    "pm4js_running-example.xes": (6, 42, {}),
    "pm4py_a32f0n00.xes.gz": (1000, 25757, {}),
    "pm4py_nested_list_container.xes": (1, 1, {}),
    "pm4py_notebook_running_example.csv": (6, 42, {}),
    "pm4py_partial_order.xes": (5, 25, {}),
    "pm4py_reviewing.xes.gz": (100, 2278, {}),
    "pm4py_running-example.csv": (6, 42, {}),
    "pm4py_running-example.xes": (6, 42, {}),
}


@pytest.mark.parametrize("name", FORMS)
def test_files_of_other_tools(test_data, name):
    agents, count, flags = FORMS[name]
    log = normdsl.read_log(test_data / "forms" / name, norms=ANY, **flags).histories(ANY)
    assert (len(log.agents), len(log)) == (agents, count)


def test_four_copies_of_one_log_agree(test_data):
    rules = normdsl.parse('action Does({decide, "check ticket"}) norm n { forall a (Does(a, decide)) }')
    copies = sorted((test_data / "forms").glob("*running?example*"))
    read = [normdsl.read_log(path, norms=rules).histories(rules) for path in copies]
    assert len(read) == 4
    assert len({json.dumps([steps(log), log.offset.tolist()]) for log in read}) == 1


def test_the_fast_scan_on_a_real_log(test_data):
    assert_scan_agrees(gzip.decompress((test_data / "forms" / "pm4py_reviewing.xes.gz").read_bytes()))
