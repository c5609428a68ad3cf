"""Small norm files for the linter's tests, written out or drawn at random."""

import re

import polars as pl
from hypothesis import strategies as st

import normdsl

VOCABULARY = """
role Doctor = {Chief, Assistant}
action Does({X, Y, Z, W})
state n: number
state m: number
state ill: bool
state drug: text
state due: time
"""


def source(*rules):
    """Norms A, B, C and so on. In a rule, `X` stands for `Does(a, X)`, and clauses follow a `;`."""
    lines = [VOCABULARY]
    for name, rule in zip("ABCDEFGHIJ", rules, strict=False):
        formula, _, clauses = re.sub(r"\b[XYZW]\b", r"Does(a, \g<0>)", rule).partition(";")
        lines.append(f"norm {name} {{ forall a, t ({formula}) {clauses} }}")
    return "\n".join(lines)


def space(*rules):
    return normdsl.parse(source(*rules))


def linted(*rules, timeout=300):
    """With a time-out given, a second pass does not depend on the machine's load."""
    return normdsl.lint(space(*rules), allow=["unused"], timeout=timeout)


def found(*rules):
    """Each finding as its code and its norms: `implied B A`."""
    return [" ".join([finding.code, *finding.norms]) for finding in linted(*rules)]


def violated_in(norms, witness):
    """The names of the norms that `check` finds violated in a witness, once its deadlines have passed."""
    log = normdsl.read_log(pl.DataFrame(list(witness), infer_schema_length=None), norms=norms, as_of=1000)
    return set(normdsl.check(norms, log).summary.filter(pl.col("violated") > 0)["name"])


def formulas(atoms, windows, terms=None, depth=2):
    window = st.sampled_from(windows)
    unary = st.sampled_from(
        ["previous", "next", "once", "eventually", "earlier", "later", "always", "historically"]
    )

    def wider(inner):
        return st.one_of(
            st.builds("(not {})".format, inner),
            st.builds("({} {} {})".format, inner, st.sampled_from(["and", "or"]), inner),
            st.builds("({}{} {})".format, unary, window, inner),
            st.builds("({} {}{} {})".format, inner, st.sampled_from(["since", "until"]), window, inner),
            st.builds("(count{} ({}) {})".format, window, inner, st.sampled_from(["< 2", "= 1", "> 1"])),
            *([st.builds(str.format, st.sampled_from(terms), w=window, f=inner)] if terms else []),
        )

    drawn = st.sampled_from(atoms)
    for _ in range(depth):
        drawn |= wider(drawn)
    return drawn
