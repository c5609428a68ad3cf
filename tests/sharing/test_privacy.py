"""A run folder names no agent of a user's files, unless it is asked to."""

import polars as pl
import pytest

import normdsl

STAFF = {"Quimby": 4, "Rumpole": 1, "Stobart": 3, "Tulkinghorn": 2}
DATA = "agent,time,v,action\n" + "".join(
    f"{name},{wave},{value + shift},{name}{'.' * shift}\n"
    for shift, wave in enumerate(["spring", "autumn"])
    for name, value in STAFF.items()
)
EDGES = "source,target\nQuimby,Rumpole\nStobart,Tulkinghorn\n"


def everything_in(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    tables = [pl.read_parquet(path).write_json() for path in files if path.suffix == ".parquet"]
    return "".join([*tables, *(path.read_text("latin-1") for path in files)])


def test_no_name_is_saved(tmp_path):
    (tmp_path / "staff.csv").write_text(DATA)
    (tmp_path / "links.csv").write_text(EDGES)
    (tmp_path / "s.scenario").write_text("""scenario {
      sharing { data = "staff.csv"  edges = "links.csv"  value = "v"  period = label  steps = 10 }
      sharing made { data = "staff.csv"  agents = 5  group_sd = 1  steps = 10 }
      sharing linked { objective = made.objective  edges = "links.csv"  steps = 10 }
    }""")
    normdsl.run(tmp_path / "s.scenario", tmp_path / "out")
    saved = everything_in(tmp_path / "out")
    assert "agent 4" in saved and not any(name in saved for name in STAFF)


def test_agents_are_numbered_by_tendency_in_every_table_and_period(stage):
    keys = {"data": DATA, "edges": EDGES, "value": "v", "period": "label"}
    named, numbered = stage(**keys), stage(identify=False, **keys)
    assert numbered.metrics == named.metrics
    for name in ("tendencies", "agents", "mixtures"):
        table = named.tables[name].with_columns(agent=pl.format("agent {}", pl.col("agent").replace(STAFF)))
        assert sorted(numbered.tables[name].rows()) == sorted(table.rows())
    assert numbered.tables["tendencies"]["tendency"].to_list() == pytest.approx([1, 2, 3, 4, 2, 3, 4, 5])
