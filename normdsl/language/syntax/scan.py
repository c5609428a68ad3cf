"""The words of a text, found without parsing it, for tools that must cope with any text."""

from __future__ import annotations

import re

DECLARATIONS = (
    "import",
    "sort",
    "role",
    "action",
    "state",
    "log",
    "def",
    "norm",
    "possible",
    "never",
    "space",
    "world",
    "example",
    "scenario",
)
WORLD_LINES = ("own", "shared", "next", "can", "pay")

COMMENT = r"#[^\n]*"
# A quote that is never closed runs to the end of its line.
STRING = r""""(?:\\.|[^"\\\n])*"?|'[^'\n]*'?|“[^”\n]*”?"""
NAME = r"[^\W\d]\w*"
NUMBER = r"(?:[0-9]+(?:\.[0-9]+)?|(?<!\.)\.[0-9]+)(?:[eE][+-]?[0-9]+|(?:min|ms|s|h|d|w)(?!\w))?"

TOKEN = re.compile(rf"(?P<comment>{COMMENT})|(?P<string>{STRING})|(?P<name>{NAME})|{NUMBER}|\.\.|\S")


def comments(text: str) -> list[str]:
    return [token[0].rstrip() for token in TOKEN.finditer(text) if token["comment"]]
