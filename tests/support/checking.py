"""Small logs and norms, written inline."""

import io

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


def checked(formula, rows, clauses="", declarations="", as_of=None, **options):
    norms = normdsl.parse(f"{VOCABULARY}{declarations}\nnorm n {{ forall a, t ({formula}) {clauses} }}")
    return normdsl.check(norms, normdsl.read_log(frame(rows), as_of=as_of), **options)


def verdicts(*arguments, **options):
    return checked(*arguments, **options).verdicts["verdict"].to_list()
