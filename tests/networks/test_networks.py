from collections import Counter

import numpy as np
import pytest
from pydantic import ValidationError

from normdsl.diagnostics import InputError
from normdsl.networks.build import build_network
from normdsl.networks.config import NetworkKeys
from normdsl.networks.network import draw_pairs
from normdsl.runner.config.base import Invalid

NAMES = ["Fisher 1", "Fisher 2", "Fisher 3", "Warden 1"]


def built(names=NAMES, **keys):
    return build_network(NetworkKeys(**keys), names, np.random.default_rng(0))


@pytest.fixture
def read(tmp_path):
    def neighbours_and_notes(rows, names=NAMES, **keys):
        path = tmp_path / "edges.csv"
        path.write_text(f"source,target\n{rows}\n", encoding="utf-8")
        network, notes = built(names, edges=path, **keys)
        return [network.of(agent).tolist() for agent in range(len(names))], notes

    return neighbours_and_notes


@pytest.mark.parametrize(("kind", "has_hubs"), [("small_world", False), ("scale_free", True)])
def test_generated_networks_have_the_asked_degree(kind, has_hubs):
    degrees = built(list(map(str, range(400))), network=kind, degree=6)[0].degrees
    assert degrees.mean() == pytest.approx(6, abs=0.1)
    assert (degrees.max() > 25) == has_hubs


def test_in_pairs_anyone_may_meet_anyone_whatever_the_degree():
    assert built(network="pairs", degree=100)[0].is_complete


def test_pairs_are_mutual_and_every_matching_is_as_likely():
    rng = np.random.default_rng(0)
    drawn = Counter(tuple(draw_pairs(5, rng).tolist()) for _ in range(6000))
    for partners in drawn:
        assert partners.count(-1) == 1
        assert all(other == -1 or partners[other] == agent != other for agent, other in enumerate(partners))
    assert list(drawn.values()) == pytest.approx([400] * 15, rel=0.15)


@pytest.mark.parametrize(
    "rows",
    [
        "Fisher 1,Fisher 2\nFisher 2, Warden 1\nFisher 3,Warden 1",
        "1,2\n2,4\n3,4",
        "0,1\n1,3\n2,3",
        "0.0,1.0\n1.0,3.0\n2.0,3.0",
    ],
)
def test_ids_are_names_or_numbers_from_either_start(read, rows):
    assert read(rows) == ([[1], [0, 3], [3], [1, 2]], [])


def test_names_come_before_numbers(read):
    assert read("3,1\n2,1", ["3", "1", "2"])[0] == [[1], [0, 2], [1]]


def test_the_target_sees_the_source_and_those_who_see_nobody_are_named(read):
    neighbours, (note,) = read("1,2\n1,3\n4,3", directed=True)
    assert neighbours == [[], [0], [0, 3], []]
    assert note.message.startswith("2 agents have no neighbour") and "`Warden 1`" in note.detail


def test_numbers_that_fit_either_start_are_pointed_out(read):
    neighbours, notes = read("1,2\n2,3")
    assert neighbours == [[1], [0, 2], [1], []]
    assert [note.code for note in notes] == ["numbering", "isolated"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("Fisher 1,Fisher 2\nFisher 1,Wardn 1", r"`Wardn 1`.*not the name.*line 3.*`Warden 1`"),
        ("Fisher 1,Fisher 2\nFisher 1,3", r"`3`.*not the name.*all by a number"),
        ("1,2\n2,5", r"`5`.*not the number.*line 3.*from 1 to 4"),
        ("0,1\n2,4", r"`4`.*not the number.*from 0 to 3, since the file has a 0"),
        ("1,2\n-1,2", r"`-1`.*not the number"),
    ],
)
def test_an_unknown_id_is_named_with_its_line(read, rows, message):
    with pytest.raises(InputError, match=f"(?s){message}"):
        read(rows)


@pytest.mark.parametrize(
    ("keys", "agents", "message"),
    [
        ({"network": "small_world"}, 10, "cannot each have 10 neighbours"),
        ({"network": "scale_free"}, 2_000_000, "over 5,000,000 links"),
        ({"network": "pairs"}, 1, "at least 2"),
    ],
)
def test_a_network_that_cannot_be_is_refused(keys, agents, message):
    with pytest.raises(Invalid, match=message):
        NetworkKeys(**keys).check_network(agents)


@pytest.mark.parametrize("keys", [{"weight": "calls"}, {"directed": False}, {"decimal": "comma"}])
def test_the_keys_of_a_file_need_one(keys):
    with pytest.raises(ValidationError, match="needs `edges`"):
        NetworkKeys(**keys)
