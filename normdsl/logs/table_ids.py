"""The ids in a stage's tables, read as `check` reads a log's."""

from collections.abc import Sequence

import polars as pl

from normdsl.diagnostics import InputError
from normdsl.logs import ids
from normdsl.logs.columns import Column
from normdsl.logs.missing import NO_TEXT


def read_ids(columns: Sequence[Column]) -> tuple[list[pl.Series], list[str]]:
    """Each column's ids, in which `101.0` is `101`, and the spellings of "nobody" that have become null."""
    texts = [column.texts() for column in columns]
    written = distinct_ids(texts)
    meant = ids.canonical(written)
    if len(rounded := written.filter(ids.rounded(meant))):
        raise id_error(columns, texts, rounded[0], ids.ROUNDED, ids.EXPORT_AGAIN)
    is_nobody = meant.str.to_lowercase().is_in(NO_TEXT) | pl.Series(ids.pooled(meant))
    if meant is not written or is_nobody.any():
        texts = [text.replace(written, meant.set(is_nobody, None)) for text in texts]
    return texts, written.filter(is_nobody).to_list()


def distinct_ids(texts: Sequence[pl.Series]) -> pl.Series:
    return pl.concat([text.rename("id") for text in texts]).drop_nulls().unique(maintain_order=True)


def id_error(
    columns: Sequence[Column], texts: Sequence[pl.Series], name: str, problem: str, advice: str
) -> InputError:
    """An error at the first cell whose text is `name`."""
    column, text = next(pair for pair in zip(columns, texts, strict=True) if name in pair[1])
    return column.error((text == name).arg_true()[0], problem, advice)
