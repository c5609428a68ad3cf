"""Edge lists with weights and directions."""

import pytest
from pydantic import ValidationError

from normdsl.diagnostics import InputError
from normdsl.runner.config.base import Invalid, Mixture

NORM = Mixture(weights=[0.5, 0.5], means=[0, 1], sds=0.1)
DATA = {"data": "agent,v\na,0\nb,12\nc,30\n", "value": "v", "groups": 1, "individual_sd": 0.1}
BY_YEAR = "agent,time,v\na,2020,0\nb,2020,1\nc,2020,3\nd,2020,7\na,2021,1\nb,2021,2\nc,2021,5\n"


@pytest.mark.parametrize(
    ("edges", "keys", "means"),
    [
        ("source,target,weight\na,b,1\na,c,0\n", {}, [6, 6, 30]),
        ("source,target,weight\na,b,3\nb,a,3\na,c,1\n", {}, [11, 6, 15]),
        ("from;to;Calls\na;b;1,5\na;c;0,5\nc;;\n", {"weight": "calls"}, [11, 6, 15]),
        ("from;to;weight\na;b;3,000\na;c;1,000\n", {"decimal": "comma"}, [11, 6, 15]),
        ("source,target,weight\na,b,3\na,c,-1\n", {"weight": "none"}, [14, 6, 15]),
        ("source,target,weight,type\na,b,,friend\na,c,,kin\n", {}, [14, 6, 15]),
        ("source,target,weight\na,b,1\nb,b,3\nc,c,1\n", {}, [6, 9, 30]),
        ("source,target\na,b\nb,c\n", {"directed": True}, [0, 6, 21]),
        ("source,target,weight\na,b,1\nb,a,3\nc,a,1\n", {"directed": True}, [11, 6, 30]),
        ("Source,Target,Type\na,b,Directed\nb,c,Undirected\n", {}, [0, 14, 21]),
        ("source,target,directed\na,b,true\nb,c,false\n", {}, [0, 14, 21]),
        ("Source,Target,Type\na,b,Directed\nb,c,Directed\n", {"directed": False}, [6, 14, 21]),
    ],
)
def test_agents_come_to_the_weighted_mean_of_those_whom_they_hear(stage, edges, keys, means):
    result = stage(edges=edges, steps=2000, measure_every=2000, messages=10, **DATA, **keys)
    assert result.tables["mixtures"]["mean"].to_list() == pytest.approx(means, abs=0.5)


@pytest.mark.parametrize("keys", [{"objective": NORM}, DATA, DATA | {"data": BY_YEAR, "period": "year"}])
def test_a_weight_of_zero_is_no_link_and_equal_weights_are_none(stage, keys):
    weighted = stage(edges="source,target,weight\na,b,2.5\na,c,0\nb,c,0.0\n", **keys)
    plain = stage(edges="source,target\na,b\nc,\n", **keys)
    assert (weighted.metrics, weighted.notes) == (plain.metrics, plain.notes)


def test_the_floor_follows_the_weights(stage):
    edges = "source,target,weight\na,b,50\na,c,1\nb,c,1\nc,c,50\n"
    weighted, plain = (stage(edges=edges, steps=9000, weight=key, **DATA) for key in ("weight", "none"))
    assert weighted.metrics["floor"] == pytest.approx(weighted.tables["agents"]["kl"].median(), rel=0.2)
    assert weighted.metrics["floor"] > 0.2 > 0.01 > plain.metrics["floor"]


def test_a_column_that_may_hold_weights_is_pointed_out(stage):
    note = stage(edges="source,target,calls\na,b,2\n", **DATA).notes[0]
    assert "no column is called `weight`" in note.message and "`calls`" in note.help


@pytest.mark.parametrize(
    ("rows", "keys", "message"),
    [
        ("a,b,1\nb,c,-2", {}, r"`-2` in column `weight` is negative.*line 3"),
        ("c,,\na,b,1\nb,c,", {}, r"no weight.*line 4"),
        ("a,b,1\nb,c,strong", {}, r"`strong`.*is not a number.*line 3"),
        ("a,b,1\nb,c,1e999", {}, r"not a finite number.*line 3"),
        ("a,b,1e200\nb,c,1e-200", {}, r"too small.*line 3"),
        ("a,b,1\nb,a,0", {}, r"`0`.*differs from `1`.*line 2.*line 3.*directed = true"),
        ("a,b,1\na,b,2", {"directed": True}, "one row"),
        ("a,b,1", {"weight": "wieght"}, "no column `wieght`"),
    ],
)
def test_a_bad_weight_is_named_with_its_line(stage, rows, keys, message):
    with pytest.raises((Invalid, InputError), match=f"(?s){message}"):
        stage(edges=f"source,target,weight\n{rows}\n", objective=NORM, **keys)


def test_a_direction_must_be_clear(stage):
    with pytest.raises(InputError, match=r"`Mutual`.*does not say whether"):
        stage(edges="source,target,type\na,b,Directed\nb,c,Mutual\n", objective=NORM)
    with pytest.raises(ValidationError, match="`directed` needs `edges`"):
        stage(objective=NORM, agents=20, network="small_world", directed=True)
