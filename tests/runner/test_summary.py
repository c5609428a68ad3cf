"""The metrics that `normdsl run` prints."""

import pytest

from support.command import normdsl_command
from support.scenarios import CHECK, write_scenario


@pytest.fixture
def printed(tmp_path):
    def words(body):
        result = normdsl_command("run", write_scenario(tmp_path, body), "--out", tmp_path / "out", "-j", 1)
        assert result.status == 0, result.err
        return [line.split() for line in result.out.splitlines()]

    return words


def test_each_norm_has_a_row(printed):
    lines = printed(CHECK)
    assert ["violations", "3"] in lines
    at = next(place for place, line in enumerate(lines) if line[:1] == ["norm"])
    assert [line[:4] for line in lines[at : at + 3]] == [
        ["norm", "rate", "satisfied", "violated"],
        ["prompt", "0.4", "2", "3"],
        ["ordered", "1", "4", "0"],
    ]
    assert "excused" not in lines[at]


def test_a_few_cells_each_have_their_table(printed):
    lines = printed(f"{CHECK}\nsweep check.as_of in [6, 9]")
    assert [line[:4] for line in lines if "rate" in line] == [["as_of", "=", t, "rate"] for t in "69"]


def test_many_cells_each_have_a_row(printed):
    lines = printed(f"{CHECK}\nsweep check.as_of in [6, 7, 8, 9]")
    assert ["as_of", "=", "9", "5", "9", "3", "0.4"] in lines
