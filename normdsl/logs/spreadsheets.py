"""Texts that a spreadsheet would run if it met them in a CSV file."""

import polars as pl


def is_formula(text: pl.Expr) -> pl.Expr:
    return text.str.contains(r"^\s*[=+\-@]|^[\t\r]") & ~text.str.contains(r"^[+-]?\d+(\.\d+)?$")
