"""Where a log's tables come from: a file, a frame, a folder, a workbook's sheets, or a dict of frames."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from normdsl.diagnostics import error, listed, suggest
from normdsl.language.model import fold
from normdsl.logs.opening import File, reading
from normdsl.logs.readers.formats import SUFFIXES, WORKBOOKS, TableSource, open_sheet, suffix
from normdsl.logs.readers.sheets import Sheet, TableFormat
from normdsl.logs.settings import Given, LogSettings

LogSource = TableSource | Mapping[str, TableSource]
"""The path of a file or a folder, a Polars or pandas frame, or a dict of tables that serves as a folder."""


class Sources:
    """Each table is opened once, however many times the log uses it."""

    def __init__(self, source: LogSource, one_of_many: bool = False) -> None:
        self._one_of_many = one_of_many
        self.source = source
        self.path = Path(source) if isinstance(source, str | os.PathLike) else None
        self.name = str(self.path or "the frame")
        self._files: dict[Path, File] = {}
        self._sheets: dict[tuple[str, TableFormat], Sheet] = {}

    @property
    def paths(self) -> list[Path]:
        """The files that have been opened."""
        return list(self._files)

    @property
    def is_folder(self) -> bool:
        return isinstance(self.source, Mapping) or (self.path is not None and os.path.isdir(self.path))  # noqa: PTH112

    @property
    def is_workbook(self) -> bool:
        return self.path is not None and suffix(self.path) in WORKBOOKS

    def tables(self) -> Mapping[str, TableSource]:
        """A folder's tables, by their file names."""
        if isinstance(self.source, Mapping):
            return {str(name): table for name, table in self.source.items()}
        assert self.path is not None
        with reading(self.path):
            files = sorted(self.path.iterdir())
        return {file.name: file for file in files if suffix(file) in SUFFIXES and file.name[0] not in ".~"}

    def files(self) -> list[Path]:
        """The files of a folder and its subfolders, by paths that hold on any worker."""
        assert self.path is not None
        with reading(self.path):
            found = sorted(file.relative_to(self.path) for file in self.path.rglob("*") if file.is_file())
        visible = (file for file in found if all(part[0] not in "._~" for part in file.parts))
        return [self.path.absolute() / file for file in visible]

    def open(self, settings: LogSettings, expected: Collection[str]) -> Sheet:
        table, form = settings.name, replace(settings.form, one_of_many=self._one_of_many)
        name = self.name
        if self.is_folder:
            name = self._find(table)
        elif table is not None and self.is_workbook:
            form = replace(form, sheet=form.sheet or table.text)
        elif table is not None:
            message = f"this names a table of a folder, but {self.name} is a single table"
            raise error(message, table.span, "give the folder that holds the tables as the log")
        if (name, form) not in self._sheets:
            self._sheets[name, form] = open_sheet(self._table(name), form, expected, name)
        return self._sheets[name, form]

    def _table(self, name: str) -> TableSource | File:
        source = self.tables()[name] if isinstance(self.source, Mapping) or self.is_folder else self.source
        if not isinstance(source, str | os.PathLike):
            return source
        path = Path(source)
        if path not in self._files:
            self._files[path] = File.at(path)
        return self._files[path]

    def _find(self, table: Given | None) -> str:
        names = list(self.tables())
        if table is None:
            advice: str | None = (
                "say in the `log` block which tables to read; `normdsl init` on the folder drafts one"
            )
            raise error(
                f"this is a folder of tables ({listed(names) or 'none'}), not one table", self.name, advice
            )
        matches = [name for name in names if fold(table.text) in (fold(name), fold(stem(name)))]
        if not matches:
            advice = suggest(table.text, map(stem, names), f"it has {listed(names) or 'no tables'}")
            raise error(f"{self.name} has no table `{table.text}`", table.span, advice)
        if len(matches) > 1:
            advice = f'name the file, as in `table "{matches[0]}"`'
            raise error(f"`{table.text}` may be any of {listed(matches)}", table.span, advice)
        return matches[0]


def stem(name: str) -> str:
    """A file's name without its format: `emar` for `emar.csv.gz`."""
    kind = suffix(Path(name))
    return name[: name.lower().rindex(kind)] if kind in SUFFIXES else name
