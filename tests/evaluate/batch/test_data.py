"""Norms over data in `check`: their meaning, and that their cost is that of the matching rows."""

from random import Random
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings

import normdsl
from normdsl.evaluate.batch import domains, nearest, offers, readings
from support import literal_data
from support.data_cases import data_cases, random_data_case
from support.outcomes import checked

WORDS = """
sort User from "user"  sort File from "file"  state file: text  state sum: number
action Login(User)  action Logout(User)  action Open(File)  action Close(File)  action Access(User, File)
"""


def check(rule, log, **options):
    return normdsl.check(normdsl.parse(f"{WORDS} norm n {{ {rule} }}"), log, **options)


def counts(rule, log):
    return check(rule, log).summary.select("satisfied", "violated", "undecided").row(0)


def steps(*rows, columns=("action", "file")):
    frame = pl.DataFrame(list(rows), schema=columns, orient="row", infer_schema_length=None)
    return frame.with_row_index("time").with_columns(agent=pl.lit("a"))


@settings(max_examples=60)
@given(data_cases(steps=(4, 14), empty=0.05))
def test_longer_histories_with_empty_lists_agree_with_the_definition(case):
    with patch.object(nearest, "FEW_STEPS", 0):
        assert checked(case) == literal_data.verdicts(case)


def test_short_windows_are_read_whole_with_no_index(monkeypatch):
    monkeypatch.setattr(nearest, "_with_default", None)
    rule = "forall a (Close(a, _) -> let f = a.file (earlier[0, 2] a.file != f))"
    assert counts(rule, many_files(10)) == (10, 0, 0)


def test_work_that_is_split_into_parts_gives_the_same_verdicts(monkeypatch):
    monkeypatch.setattr(readings, "PAIRS_AT_ONCE", 1)
    for seed in range(25):
        case = random_data_case(Random(seed), steps=(8, 14))
        assert checked(case) == literal_data.verdicts(case)


def many_files(count=2_000, missing=0):
    """One user opens each file, accesses it and closes it, with three open at a time."""
    rows = [("Login", "u", None)]
    for file in range(count):
        rows += [("Open", None, f"f{file}"), ("Access", "u", f"f{file}"), ("Close", None, f"f{file - 2}")]
    rows = [(a, u, None if missing and place % missing == 5 else f) for place, (a, u, f) in enumerate(rows)]
    return steps(*rows, columns=("action", "user", "file")).with_columns(sum=pl.col("time") // 3 * 0.1)


@pytest.fixture
def few_pairs(monkeypatch):
    """Any operator that needs more than a few readings for each step is an error."""

    def refuse(self, count):
        raise readings.TooManyPairs(normdsl.language.core.TRUE)

    monkeypatch.setattr(readings, "PAIRS_AT_ONCE", 40_000)
    monkeypatch.setattr(readings._OverBudget, "__init__", refuse)
    monkeypatch.setattr(domains, "MOST_PAIRS", 400_000)


IS_OPEN = "(not Close(a, f) since Open(a, f))"


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (f"forall a, f: File (Close(a, f) -> previous {IS_OPEN})", (1998, 2, 0)),
        (
            "forall a, u: User, f: File (Access(a, u, f) -> (not Logout(a, u) since Access(a, u, f)))",
            (2000, 0, 0),
        ),
        (f"forall a (Open(a, _) -> count f: File {IS_OPEN} <= 2)", (2, 1998, 0)),
        (f"forall a, f: File (Close(a, _) and {IS_OPEN} -> once Access(a, _, f))", (3999, 0, 0)),
        ("forall a (Close(a, _) -> exists f: File (once Open(a, f)))", (2000, 0, 0)),
        ("forall a (exists f: File (not Open(a, f)))", (6001, 0, 0)),
        (
            "forall a, f: File (Open(a, f) -> always (Access(a, _, f) -> eventually Close(a, f)))",
            (1998, 2, 0),
        ),
        ("forall a, f: File (Close(a, f) -> historically (Open(a, f) or not Login(a, _)))", (0, 2000, 0)),
        ("forall a, f: File (Close(a, f) -> count (Open(a, f) or Close(a, f)) = 2)", (1998, 2, 0)),
        ("forall a, f: File (Open(a, f) -> Open(a, f) matched Close(a, f))", (1998, 2, 0)),
        ("forall a (Close(a, _) -> let f = a.file (earlier Open(a, f)))", (1998, 2, 0)),
        ("forall a (Close(a, _) -> let f = a.file (earlier (Open(a, _) and a.file = f)))", (1998, 2, 0)),
        ("forall a (Open(a, _) -> let x = a.sum (later a.sum = x + 0.2))", (1999, 1, 0)),
    ],
)
def test_no_file_is_paired_with_the_steps_of_all_others(few_pairs, rule, expected):
    assert counts(rule, many_files()) == expected


@pytest.mark.parametrize(
    "rule",
    [
        f"forall a, f: File (Close(a, f) -> previous {IS_OPEN})",
        "forall a (Close(a, _) -> exists f: File (Close(a, f) and earlier Open(a, f)))",
        "forall a, f: File (Close(a, f) -> count (Open(a, f)) = 1)",
        "forall a, f: File (Close(a, f) -> earlier (Open(a, f) and eventually[0, 1] Access(a, _, f)))",
    ],
)
def test_nor_is_a_missing_file_paired_with_all_files(few_pairs, rule):
    satisfied, _, undecided = counts(rule, many_files(missing=10))
    assert undecided >= 200
    assert satisfied + undecided >= 1998


def test_closed_files_are_not_tried_again_in_an_extract_or_after_a_close_that_lacks_its_file(few_pairs):
    rule = f"forall a, f: File (Access(a, _, _) and {IS_OPEN} -> once Access(a, _, f))"
    assert check(rule, many_files(), start=0).summary["satisfied"].item() == 5997
    lacking = many_files().with_columns(file=pl.when(pl.col("time") != 3).then("file"))
    assert counts(rule, lacking) == (5995, 0, 2)


def test_a_norm_with_more_occasions_than_memory_allows_is_refused(monkeypatch):
    monkeypatch.setattr(offers, "MOST_OCCASIONS", 100)
    log = many_files(200)
    with pytest.raises(normdsl.InputError, match="`n` has over 100 occasions"):
        check("forall a, f: File (once Open(a, f) -> eventually Close(a, f))", log)
    assert counts("forall a, f: File (last and once Open(a, f) -> once Close(a, f))", log) == (198, 2, 0)


def test_a_formula_that_needs_too_many_pairs_in_a_log_is_refused_at_its_norm(monkeypatch):
    monkeypatch.setattr(readings, "PAIRS_AT_ONCE", 1)
    monkeypatch.setattr(readings, "MOST_PAIRS", 100_000)
    with pytest.raises(normdsl.InputError, match=r"`once previous Open\(a, f\)` needs over") as raised:
        check("forall a, f: File (Close(a, f) -> once previous Open(a, f))", many_files())
    assert raised.value.diagnostics[0].place.text == "n"


@pytest.mark.parametrize(
    ("sums", "expected"),
    [
        ([0.1 + 0.2, 0.4, 0.3], [False, False, True]),
        ([0.3, 0.3 + 2e-10, 0.3 + 4e-10, 0.3 + 9e-10], [False, True, True, False]),
        ([1e12, 1e12 + 1, 1e12 + 2, 1e12 + 3, 1e12 + 1], [False, False, False, False, True]),
        ([1e12 + 9.5, 1e12 + 8, 1e12 + 7, 1e12 + 6, 1e12 + 5], [False, True, True, True, True]),
        ([0.0, -0.0], [False, True]),
    ],
)
def test_a_let_that_is_looked_up_still_compares_within_the_tolerances(sums, expected):
    log = steps(*(("Open", "f", one) for one in sums), columns=("action", "file", "sum"))
    verdicts = check("forall a (let x = a.sum (earlier a.sum = x))", log).verdicts
    assert (verdicts["verdict"] == "satisfied").to_list() == expected


def test_a_forall_that_opens_a_norm_gives_a_verdict_for_each_binding_and_none_for_other_steps():
    log = steps(("Open", "x"), ("Open", "y"), ("Close", "x"), ("Idle", None), ("Idle", None))
    log = log.with_columns(user=pl.lit(None, pl.String))
    result = check("forall a (forall f: File (Open(a, f) -> eventually Close(a, f)))", log)
    assert result.verdicts.select("verdict", "binding.f").rows() == [("satisfied", "x"), ("violated", "y")]
    defined = "def closed(c, S) = forall f: S (Open(c, f) -> eventually Close(c, f))"
    defined += "  norm n { forall a (closed(a, File)) }"
    assert normdsl.check(normdsl.parse(WORDS + defined), log).verdicts.equals(result.verdicts)
    # With no condition to bind it, it stays a quantifier.
    assert counts("forall a (forall f: File (once Open(a, f)))", log) == (4, 1, 0)


def test_matching_is_a_largest_one_on_long_histories():
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_bipartite_matching

    opens = np.random.default_rng(0).random(1_500) < 0.52
    log = steps(*(("Open" if one else "Close", "f") for one in opens))
    gaps = np.flatnonzero(~opens) - np.flatnonzero(opens)[:, None]
    largest = (maximum_bipartite_matching(csr_array((gaps >= 2) & (gaps <= 40))) >= 0).sum()
    assert counts("forall a (Open(a, _) -> Open(a, _) matched[2, 40] Close(a, _))", log)[0] == largest
