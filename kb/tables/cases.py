"""Files and frames of cases: their cells as written, to be read by a base's attributes."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

import polars as pl

from kb.tables.coding import Encoded, encode
from kb.tables.formats import open_source
from kb.tables.gathering import without_blank_end, without_empty_columns
from kb.tables.raw import Layout, Raw
from kb.values.spelling import match_names

__all__ = ["Encoded", "case_chunks", "encode", "match_names", "read_cases"]


def case_chunks(
    source: object,
    *,
    na: str | Iterable[str] = (),
    format: str | None = None,
    separator: str | None = None,
    encoding: str = "utf-8",
    sheet: str | int | None = None,
    header: bool | None = None,
    skip: int | None = None,
) -> Iterator[Raw]:
    """Return cases in chunks: at least one, and all with the same columns.

    A chunk has `cells` (a frame), `place(row)` (such as "line 7"), `source` and `notes`. CSV and
    Parquet files are streamed, and a frame is one chunk. Cells that are one of `na` become null.
    The start of the source is read at once, so that a file which is no table fails here.
    """
    chunks, _ = open_source(source, Layout(format, separator, encoding, sheet, header, skip))
    marks = [na] if isinstance(na, str) else [str(mark) for mark in na]
    first = list(islice(chunks, 2))
    if len(first) == 1:
        first = [without_empty_columns(first[0])]
    filled = without_blank_end(chain(_drained(first), chunks))
    return (_blanked(raw, [*raw.na, *marks]) for raw in filled)


def read_cases(source: object, **options: object) -> Iterator[pl.DataFrame]:
    """Return the `cells` of `case_chunks`, which has the same options.

    >>> [frame.rows() for frame in read_cases([{"age": 70}, {"age": None}])]
    [[(70,), (None,)]]
    """
    return (raw.cells for raw in case_chunks(source, **options))  # type: ignore[arg-type]


def _drained(chunks: list[Raw]) -> Iterator[Raw]:
    while chunks:
        yield chunks.pop(0)


def _blanked(raw: Raw, marks: list[str]) -> Raw:
    if not marks:
        return raw
    columns = [
        series if series.dtype.is_nested() else series.set(_marked(series, marks), None)
        for series in raw.cells.get_columns()
    ]
    return replace(raw, cells=pl.DataFrame(columns))


def _marked(series: pl.Series, marks: list[str]) -> pl.Series:
    if series.dtype.is_numeric():
        numbers = pl.Series(marks).cast(pl.Float64, strict=False).drop_nulls().to_list()
        return series.cast(pl.Float64).is_in(numbers).fill_null(False)
    return series.cast(pl.String).str.strip_chars().is_in(marks).fill_null(False)
