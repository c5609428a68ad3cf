"""Between offsets in a text and the protocol's lines and characters."""

from __future__ import annotations

import re
from bisect import bisect_right

from lsprotocol import types
from pygls.workspace import PositionCodec


class Positions:
    """Characters are counted as agreed with the editor: in UTF-16 units, unless it asked for others.

    pygls's own documents also end a line at a form feed or U+2028, which the protocol does not.
    """

    def __init__(self, text: str, codec: PositionCodec) -> None:
        self.text = text
        self.units = codec.client_num_units
        self.starts = [0, *(end.end() for end in re.finditer("\n", text))]

    def position(self, offset: int) -> types.Position:
        line = bisect_right(self.starts, offset) - 1
        before = self.text[self.starts[line] : offset]
        return types.Position(line, len(before) if before.isascii() else self.units(before))

    def range(self, start: int, end: int) -> types.Range:
        return types.Range(self.position(start), self.position(end))

    def offset(self, position: types.Position) -> int:
        """A position past the end of its line, or of the text, means that end."""
        if position.line >= len(self.starts):
            return len(self.text)
        offset, left = self.starts[position.line], position.character
        while left > 0 and self.text[offset : offset + 1] not in ("", "\n"):
            left -= self.units(self.text[offset])
            offset += 1
        return offset
