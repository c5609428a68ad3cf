"""Work on many texts at once gives what Python gives for each."""

import polars as pl
from hypothesis import example, given
from hypothesis import strategies as st

from normdsl.language.model import fold
from normdsl.logs.cells.coded import first_equal
from normdsl.logs.cells.parsing import spelt_as
from normdsl.logs.texts import Texts

TEXTS = st.lists(st.text() | st.text(" \x1f\0naNAßΣς¨Ｎ　İ", max_size=4))


@given(TEXTS)
@example(["é\0A", "ß"])
def test_folding(texts):
    assert Texts.of(texts).folded.to_list() == list(map(fold, texts))
    spellings = {"", "na", "ss"}
    found = spelt_as(pl.Series(texts, dtype=pl.String), spellings)
    assert found.tolist() == [fold(text) in spellings for text in texts]


@given(st.lists(st.none() | st.text("ab", max_size=3)))
def test_equal_texts_are_found(texts):
    assert first_equal(pl.Series(texts, dtype=pl.String)).tolist() == list(map(texts.index, texts))


def test_texts_whose_hashes_collide_stay_apart(monkeypatch):
    monkeypatch.setattr(
        pl.Series, "hash", lambda texts: texts.str.len_bytes().fill_null(1).cast(pl.UInt64) * 2**40
    )
    texts = ["a", "b", "cc", None, "b", "dd", "a", "dd", None]
    assert first_equal(pl.Series(texts)).tolist() == list(map(texts.index, texts))
