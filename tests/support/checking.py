"""Small logs and norms, written inline."""

import io
from types import SimpleNamespace

import polars as pl

import normdsl

VOCABULARY = """
role Doctor = {Chief, Assistant}
sort Step = {A, B, C}
action Does(Step)
state x: number
state unit: text
state ok: bool
"""


def frame(text):
    """A table of texts from CSV lines, which may be indented."""
    lines = "\n".join(line.strip() for line in text.strip().splitlines())
    return pl.read_csv(io.StringIO(lines), infer_schema=False)


def checked(formula, rows, clauses="", declarations="", as_of=None, read=(), **options):
    """`read` has further keywords for `read_log`."""
    norms = normdsl.parse(f"{VOCABULARY}{declarations}\nnorm n {{ forall a, t ({formula}) {clauses} }}")
    table = frame(rows) if isinstance(rows, str) else rows
    return normdsl.check(norms, normdsl.read_log(table, as_of=as_of, **dict(read)), **options)


def summary(*arguments, **options):
    """The one norm's row, with the exit `status` and the `codes` of the notes."""
    result = checked(*arguments, **options)
    codes = {note.code for note in result.notes if note.code}
    row = result.summary.row(0, named=True)
    return SimpleNamespace(**row, range=(row["rate_min"], row["rate_max"]), status=result.status, codes=codes)


def verdicts(*arguments, **options):
    return checked(*arguments, **options).verdicts["verdict"].to_list()
