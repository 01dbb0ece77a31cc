"""Between polars series and coded columns. A value is read once, however many cells hold it."""

import signal
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from kb.errors import CaseError
from kb.runtime.bits import Codes, Floats
from kb.tables.table import MISSING, Column
from kb.values.attribute import NUMERIC, Attribute, Value, plain, write_value

# Below this many cells, a call to polars costs more than the loop that it saves.
SHORT = 1000
_DENSE = 1 << 16

# Importing polars makes reads and waits sleep on through Ctrl-C. Every table passes through this
# module, so here is the place to give Python's usual behaviour back.
if hasattr(signal, "siginterrupt"):
    signal.siginterrupt(signal.SIGINT, True)


class Encoded(NamedTuple):
    """Cells as read: cell i means `values[codes[i]]`, unless `errors` has a message for its code.

    None stands for a missing value, and for a refused one. `values` are in no order, and repeat
    where two spellings mean the same.
    """

    values: list[Value | None]
    codes: Codes
    errors: dict[int, str]


def factorise(series: pl.Series) -> tuple[list[object], Codes]:
    """Return the distinct cells, in no fixed order, and the place of each cell among them."""
    dtype = series.dtype
    if dtype == pl.Float32:
        series = widened(series)
    if len(series) <= SHORT or dtype.is_nested() or dtype in (pl.Object, pl.Null):
        return _factorise_objects(series)
    if dtype == pl.String:
        series = series.cast(pl.Categorical(pl.Categories.random()))
    if isinstance(series.dtype, pl.Categorical | pl.Enum | pl.Boolean) or dtype.is_integer():
        keys = series.to_physical().cast(pl.Int64, strict=False)
        low, high = keys.min(), keys.max()
        if isinstance(low, int) and isinstance(high, int) and high - low < len(keys) + _DENSE:
            places = (keys - low).fill_null(high - low + 1).to_numpy()
            if keys.null_count() == series.null_count():
                return _factorise_dense(series, places, high - low + 2)
    ranks = series.rank("dense").fill_null(0).to_numpy()
    return _factorise_dense(series, ranks, len(series) + 1)


def _factorise_objects(series: pl.Series) -> tuple[list[object], Codes]:
    cells = series.to_list()
    if isinstance(series.dtype, pl.List | pl.Array) and series.dtype.inner.is_numeric():
        cells = [cell if cell is None else tuple(cell) for cell in cells]
    elif series.dtype.is_nested() or series.dtype == pl.Object:
        cells = [write_value(plain(cell)) for cell in cells]
    places = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
    return list(places), np.fromiter(map(places.__getitem__, cells), np.int32, len(cells))


def _factorise_dense(series: pl.Series, keys: Codes, size: int) -> tuple[list[object], Codes]:
    holder = np.full(size, -1, np.int32)
    holder[keys] = np.arange(len(keys), dtype=np.int32)
    used = holder >= 0
    places = np.cumsum(used, dtype=np.int32) - np.int32(1)
    return series.gather(holder[used]).to_list(), places[keys]


def widened(series: pl.Series) -> pl.Series:
    """Cast numbers to 64 bits; narrow floats and decimals by way of text, so that 0.1 stays 0.1."""
    if series.dtype == pl.Float64 or series.dtype.is_integer():
        return series.cast(pl.Float64)
    return series.cast(pl.String).cast(pl.Float64)


def read_distinct(cells: Iterable[object], codes: Codes, attribute: Attribute) -> Encoded:
    """Read the result of `factorise`."""
    values: list[Value | None] = []
    errors = {}
    for code, cell in enumerate(cells):
        try:
            values.append(attribute.read(cell))
        except CaseError as error:
            values.append(None)
            errors[code] = str(error)
    return Encoded(values, codes, errors)


def encode(series: pl.Series, attribute: Attribute) -> Encoded:
    """Read every cell as `attribute.read` would. For numbers, `encode_numbers` is quicker."""
    return read_distinct(*factorise(series), attribute)


def encode_numbers(series: pl.Series, attribute: Attribute) -> tuple[Floats, dict[int, str]]:
    """Read every cell of a number or integer attribute as `attribute.read` would.

    Returns a number for each row, NaN where it is missing or refused, and the message for each
    refused row. The array may share memory with `series`, and is then read-only.
    """
    numbers = _plain_numbers(series, attribute)
    odd = ~np.isfinite(numbers)
    if attribute.kind == "integer":
        odd |= numbers != np.floor(numbers)
    if attribute.na_numbers:
        odd |= np.isin(numbers, list(attribute.na_numbers))
    if not odd.any():
        return numbers, {}
    rows = np.flatnonzero(odd)
    values, codes, errors = encode(series if odd.all() else series.gather(rows), attribute)
    numbers = numbers.copy()
    numbers[rows] = np.array(values, dtype=np.float64)[codes]
    refused = np.flatnonzero(np.isin(codes, list(errors)))
    return numbers, {int(rows[i]): errors[int(codes[i])] for i in refused}


def _plain_numbers(series: pl.Series, attribute: Attribute) -> Floats:
    """Convert the cells that polars reads as `Attribute.read` does; NaN for the others."""
    if series.dtype.is_numeric():
        return widened(series).to_numpy()
    if series.dtype != pl.String or (attribute.grouped and attribute.decimal == ","):
        return np.full(len(series), np.nan)
    if attribute.decimal == ",":
        series = series.str.replace(",", ".", literal=True)
    return series.cast(pl.Float64, strict=False).to_numpy()


def column_of(
    attribute: Attribute,
    values: Sequence[Value | None],
    codes: Codes,
    written: Sequence[object] | None = None,
) -> Column:
    """Make the column whose cell i is `values[codes[i]]`, spelt `written[codes[i]]`."""
    distinct = tuple(sorted({value for value in values if value is not None}))
    places: dict[Value | None, int] = {value: code for code, value in enumerate(distinct, 1)}
    places[None] = MISSING
    if attribute.kind == "symbol" and not attribute.declared:
        attribute = replace(attribute, values=tuple(map(str, distinct)))
    spellings = None
    if written is not None and attribute.kind != "symbol" and str in map(type, written):
        spelt = dict(zip(values, written, strict=True))
        spellings = tuple(str(spelt[value]) for value in distinct)
    recoded = np.fromiter(map(places.__getitem__, values), np.int32, len(values))
    return Column(attribute, distinct, recoded[codes], spellings=spellings)


def number_column(
    attribute: Attribute, numbers: Floats, written: Sequence[str] | None = None
) -> Column:
    """Make a column of numbers, given NaN for the missing ones, and perhaps each row's text."""
    values, places = np.unique(numbers, return_inverse=True)
    count = len(values) - int(np.isnan(values[-1:]).sum())
    codes = places.astype(np.int32) + np.int32(1)
    codes[places == count] = MISSING
    spellings = None
    if written is not None:
        spelt = np.empty(count + 1, object)
        spelt[codes] = written
        spellings = tuple(spelt[1:])
    return Column(
        attribute, array("d", (values[:count] + 0.0).tobytes()), codes, spellings=spellings
    )


def series_of(column: Column) -> pl.Series:
    """Return the cells of a column: text, numbers, or for intervals pairs of numbers."""
    kind = column.attribute.kind
    if kind in NUMERIC:
        return pl.Series(column.name, column.numbers()[column.codes], nan_to_null=True)
    dtype = pl.Array(pl.Float64, 2) if kind == "interval" else pl.String()
    return pl.Series(column.name, [None, *column.values], dtype).gather(column.codes)


def frame_of(columns: Iterable[Column]) -> pl.DataFrame:
    """Return the cells of several columns."""
    return pl.DataFrame([series_of(column) for column in columns])
