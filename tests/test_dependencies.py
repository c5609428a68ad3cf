"""A base install has all that normdsl imports, and no more."""

import ast
import json
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import normdsl
from support import pandas_columns

ROOT = Path(__file__).parents[1]
# Each of these is pinned by a declared library whose interface it is part of.
BROUGHT_BY = {"pydantic-core": "pydantic", "lsprotocol": "pygls", "distributed": "dask"}


def normalised(requirement):
    return re.match(r"[\w-]+", requirement)[0].lower().replace("_", "-")


def imported_modules():
    for file in (ROOT / "normdsl").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module.partition(".")[0]


def test_the_declared_libraries_are_those_that_are_imported():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = [
        one
        for name, extra in project["optional-dependencies"].items()
        if name not in ("test", "dev")
        for one in extra
    ]
    homes = packages_distributions()
    modules = set(imported_modules()) - sys.stdlib_module_names - {"normdsl"}
    imported = {normalised(homes[module][0]) for module in modules}
    declared = set(map(normalised, [*project["dependencies"], *extras]))
    assert {BROUGHT_BY.get(name, name) for name in imported} == declared


def test_a_check_loads_neither_pydantic_nor_pyarrow(tmp_path):
    (log := tmp_path / "log.csv").write_text("agent,t,action\na,1,Go\n")
    code = (
        "import sys, normdsl;"
        "normdsl.check(normdsl.parse('action Go norm n { forall a (Go(a)) }'), sys.argv[1]).summary;"
        "print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", code, log], capture_output=True, text=True, check=True)
    assert "polars" in loaded.stdout.split() and {"pydantic", "pyarrow"}.isdisjoint(loaded.stdout.split())


def test_pandas_columns_are_read_alike_without_pyarrow():
    command = [sys.executable, "-P", pandas_columns.__file__, "blocked"]
    read = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert read == {name: pandas_columns.reading(cells) for name, cells in pandas_columns.columns().items()}
    assert read["Int64"] == ["text", [str(2**62 + 1), None, "-1"]]
    assert read["category"] == ["text", ["b", None, "a"]]
    _, instants, local = read["zoned"]
    assert [(clock - instant) // 3_600_000_000 for clock, instant in zip(local, instants, strict=True)] == [
        1,
        2,
    ]


def test_only_a_parquet_file_with_a_list_view_needs_pyarrow(tmp_path, monkeypatch):
    usual = {"agent": ["a"], "t": [1], "action": ["Go"]}
    pq.write_table(pa.table(usual | {"odd": [[1]]}), tmp_path / "list.parquet")
    pq.write_table(
        pa.table(usual | {"odd": pa.array([[1]], pa.list_view(pa.int8()))}), tmp_path / "view.parquet"
    )
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    norms = normdsl.parse("action Go\nnorm n { forall a (Go(a)) }")
    assert normdsl.check(norms, tmp_path / "list.parquet").steps == 1
    with pytest.raises(normdsl.InputError, match=r"pip install 'normdsl\[arrow\]'"):
        normdsl.check(norms, tmp_path / "view.parquet")
