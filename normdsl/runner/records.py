"""A stage's result as the files of a run, and back. Nothing is pickled."""

from __future__ import annotations

import io
import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl
from pydantic_core import to_jsonable_python

from normdsl.diagnostics import Diagnostic, error
from normdsl.logs.spreadsheets import is_formula
from normdsl.runner.config.base import Mixture
from normdsl.runner.held import RunFile
from normdsl.runner.stage_kind import StageResult

RECORD = "run.json"


@dataclass(frozen=True)
class SavedStage:
    metrics: Mapping[str, float | None]
    values: Mapping[str, Any]
    notes: list[Diagnostic]
    tables: Mapping[str, RunFile]
    files: Mapping[str, RunFile]
    settings: Mapping[str, Any]

    def offered(self, stage: str) -> dict[str, Any]:
        """What later stages may use, by dotted name."""
        files = {name.partition(".")[0]: path for name, path in self.files.items()}
        return {f"{stage}.{name}": value for name, value in {**files, **self.values, **self.metrics}.items()}


def encode(result: StageResult, stage: str, run: int) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The stage's entry in the run's record, and the contents of its files by name."""
    tables = {name: f"{stage}.{name}.parquet" for name in result.tables}
    files = {name: f"{stage}.{name}" for name in result.files}
    number = pl.lit(run, pl.Int64)
    contents = {
        tables[name]: _bytes(table.with_columns(run=number).select("run", *table.columns), tables[name])
        for name, table in result.tables.items()
    } | {files[name]: _bytes(content, name) for name, content in result.files.items()}
    entry = {
        "metrics": {name: _number(value) for name, value in result.metrics.items()},
        "values": json.loads(json.dumps(dict(result.values), default=_plain)),
        "notes": [diagnostic_json(note) for note in result.notes],
        "tables": tables,
        "files": files,
        "settings": to_jsonable_python(dict(result.settings), fallback=_plain),
    }
    return entry, contents


def decode(entry: Mapping[str, Any], locate: Callable[[str], RunFile]) -> SavedStage:
    """A stage's entry in a run's record. `locate` finds one of the run's files by its name."""
    return SavedStage(
        entry["metrics"],
        json.loads(json.dumps(entry["values"]), object_hook=_restored),
        [Diagnostic(**note) for note in entry["notes"]],
        {name: locate(file) for name, file in entry["tables"].items()},
        {name: locate(file) for name, file in entry["files"].items()},
        entry.get("settings", {}),
    )


def diagnostic_json(note: Diagnostic) -> dict[str, str | None]:
    """As it is saved, which is without its detail."""
    place = None if note.place is None else str(note.place)
    return {
        "severity": note.severity,
        "code": note.code,
        "message": note.message,
        "place": place,
        "column": note.column,
        "help": note.help,
    }


def _bytes(content: pl.DataFrame | str, name: str) -> bytes:
    if isinstance(content, str):
        return content.encode()
    buffer = io.BytesIO()
    if name.endswith(".csv"):
        # A later stage may read this file as a log, so a name cannot be altered to make it safe.
        texts = pl.col(pl.String, pl.Enum, pl.Categorical).cast(pl.String)
        if any(column.any() for column in content.select(is_formula(texts))):
            raise error(
                f"a name in {name} would run as a formula in a spreadsheet", help="save it as Parquet"
            )
        content.write_csv(buffer)
    else:
        content.write_parquet(buffer)
    return buffer.getvalue()


def _number(value: Any) -> float | None:
    value = value.item() if hasattr(value, "item") else value
    if value is None or math.isnan(value):
        return None
    return int(value) if isinstance(value, int) else float(value)


def _plain(value: Any) -> Any:
    return {"$mixture": value.model_dump()} if isinstance(value, Mixture) else value.tolist()


def _restored(value: dict[str, Any]) -> Any:
    return Mixture(**value["$mixture"]) if "$mixture" in value else value
