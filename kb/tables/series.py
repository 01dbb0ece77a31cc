"""Coded columns as polars series."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import polars as pl

from kb.values.attribute import NUMERIC, write_value

if TYPE_CHECKING:
    from kb.tables.table import Column


def series_of(column: "Column") -> pl.Series:
    """Return the cells of a column: text, numbers, or for intervals pairs of numbers.

    Where floats would lose digits, numbers are text too.
    """
    kind = column.attribute.kind
    if column.has_long_numbers:
        return pl.Series(column.name, [None, *map(write_value, column.values)]).gather(column.codes)
    if kind in NUMERIC:
        return pl.Series(column.name, column.numbers()[column.codes], nan_to_null=True)
    dtype = pl.Array(pl.Float64, 2) if kind == "interval" else pl.String()
    return pl.Series(column.name, [None, *column.values], dtype).gather(column.codes)


def frame_of(columns: Iterable["Column"]) -> pl.DataFrame:
    """Return the cells of several columns."""
    return pl.DataFrame([series_of(column) for column in columns])
