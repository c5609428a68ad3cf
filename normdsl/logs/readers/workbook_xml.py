"""What the XML of a zipped workbook shows, and calamine does not tell."""

from __future__ import annotations

import io
import re
import zipfile
from collections.abc import Iterator
from functools import reduce

from lxml import etree

# A row and a column, counted from 0.
Cell = tuple[int, int]

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_RELATION = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}id"
# The built-in number formats that show a time of day.
_CLOCK_FORMATS = {"18", "19", "20", "21", "22"}


class WorkbookXml:
    """Of an `.xlsx` or `.ods` file. A binary workbook has no such parts, and tells nothing here."""

    def __init__(self, data: bytes) -> None:
        self._archive = zipfile.ZipFile(io.BytesIO(data)) if data.startswith(b"PK") else None
        self._names = set(self._archive.namelist() if self._archive else ())
        self._book = self._tree("xl/workbook.xml")
        # Only one sheet's text is kept, since it is many times the size of the file.
        self._latest: tuple[str, bytes] | None = None
        self._may_merge: dict[str, bool] = {}

    def _read(self, name: str) -> bytes:
        return self._archive.read(name) if self._archive and name in self._names else b""

    def _tree(self, name: str) -> etree._Element:
        return etree.fromstring(self._read(name) or b"<none/>", etree.XMLParser(resolve_entities=False))

    def _sheet(self, title: str) -> bytes:
        if self._latest is None or self._latest[0] != title:
            ids = {sheet.get("name"): sheet.get(_RELATION) for sheet in self._book.iter("{*}sheet")}
            links = {link.get("Id"): link.get("Target") for link in self._tree("xl/_rels/workbook.xml.rels")}
            name = "xl/" + links.get(ids.get(title), "").removeprefix("/").removeprefix("xl/")
            self._latest = title, self._read(name)
        return self._latest[1]

    @property
    def counts_from_1904(self) -> bool:
        return any(one.get("date1904") in ("1", "true") for one in self._book.iter("{*}workbookPr"))

    def may_have_merges(self, title: str) -> bool:
        """Whether to ask calamine for a sheet's merged cells, which are slow to find."""
        if title not in self._may_merge:
            xml = self._sheet(title)
            is_binary = not xml and "content.xml" not in self._names
            self._may_merge[title] = is_binary or b"mergeCell" in xml
        return self._may_merge[title]

    def midnights(self, title: str) -> Iterator[Cell]:
        """The cells that hold a whole number of days, in a format that shows the time of day."""
        styles = self._tree("xl/styles.xml")
        with_clock = _CLOCK_FORMATS | {
            form.get("numFmtId")
            for form in styles.iter("{*}numFmt")
            if "h" in re.sub(r'"[^"]*"|\[[^\]]*\]|\\.', "", form.get("formatCode", "")).lower()
        }
        formats = [style.get("numFmtId") for style in styles.iterfind("{*}cellXfs/{*}xf")]
        if places := "|".join(str(place) for place, form in enumerate(formats) if form in with_clock):
            # A search for the style is many times as fast as a parser that visits every cell.
            formula = r"(?:<(?:\w+:)?f\b[^>]*>(?:[^<]*</(?:\w+:)?f>)?)?"
            pattern = rf' s="(?:{places})"[^>]*>\s*{formula}\s*<(?:\w+:)?v>\d+(?:\.0+)?<'
            xml = self._sheet(title)
            for found in re.finditer(pattern.encode(), xml):
                tag = xml[xml.rindex(b"<", 0, found.start()) : found.end()]
                if name := re.search(rb' r="([A-Z]+)(\d+)"', tag):
                    yield (
                        int(name[2]) - 1,
                        reduce(lambda place, letter: 26 * place + letter - 64, name[1], 0) - 1,
                    )

    def ods_merges(self, title: str) -> Iterator[tuple[Cell, Cell]]:
        """The first and last cell of each range that is merged over several rows."""
        content, row = self._read("content.xml"), 0
        if b"number-rows-spanned" not in content:
            return
        for _, element in etree.iterparse(
            io.BytesIO(content), tag=f"{_TABLE}table-row", resolve_entities=False
        ):
            if next(element.iterancestors(f"{_TABLE}table")).get(f"{_TABLE}name") == title:
                place = 0
                for cell in element.iterchildren(f"{_TABLE}table-cell", f"{_TABLE}covered-table-cell"):
                    if (span := int(cell.get(f"{_TABLE}number-rows-spanned", 1))) > 1:
                        yield (row, place), (row + span - 1, place)
                    place += int(cell.get(f"{_TABLE}number-columns-repeated", 1))
                row += int(element.get(f"{_TABLE}number-rows-repeated", 1))
            element.clear()
