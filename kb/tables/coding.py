"""Between polars series and coded columns. A value is read once, however many cells hold it."""

import signal
import sys
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from kb.errors import CaseError
from kb.runtime.bits import Codes, Floats
from kb.runtime.numbers import LongNumber, nan_as_none
from kb.tables.table import MISSING, Cells, Column
from kb.values.attribute import NUMERIC, Attribute, Value

# Below this many cells, a call to polars costs more than the loop that it saves.
SHORT = 1000
# Above this many, text that repeats is worth holding as categories.
LONG = 10 * SHORT
# Floats hold every whole number up to this one.
MAX_EXACT = 2**53
_DENSE = 1 << 16
_SAFE_DIGITS = 15

# Importing polars makes reads and waits sleep on through Ctrl-C. Every table passes through this
# module, so here is the place to give Python's usual behaviour back.
if hasattr(signal, "siginterrupt"):
    signal.siginterrupt(signal.SIGINT, True)


def factorise(series: pl.Series) -> tuple[list[object], Codes]:
    """Return the distinct cells, in no fixed order, and the index of each cell among them."""
    dtype = series.dtype
    if dtype in (pl.Float16, pl.Float32):
        series = _widened(series)
    if len(series) <= SHORT or dtype.is_nested() or dtype in (pl.Object, pl.Null):
        return _factorise_objects(series)
    if dtype == pl.String:
        series = as_categories(series)
    keys = _small_keys(series)
    if keys is None:
        keys = series.rank("dense").fill_null(0).cast(pl.Int32).to_numpy()
    # For each key, some row that holds it.
    holder = np.full(keys.max() + 1, -1, np.int32)
    holder[keys] = np.arange(len(keys), dtype=np.int32)
    used = holder >= 0
    codes = keys if used.all() else (np.cumsum(used, dtype=np.int32) - np.int32(1))[keys]
    return series.gather(holder[used]).to_list(), codes


def as_categories(texts: pl.Series) -> pl.Series:
    """Return text as categories of its own, which polars frees with the series."""
    return texts.cast(pl.Categorical(pl.Categories.random()))


def repeats(series: pl.Series) -> bool:
    """Tell whether the first cells of a series take few values."""
    return series.head(SHORT).n_unique() < SHORT // 4


def _small_keys(series: pl.Series) -> Codes | None:
    """Return a small number from 0 for each cell, equal for equal cells, if its type has one."""
    dtype = series.dtype
    if not (isinstance(dtype, pl.Categorical | pl.Enum | pl.Boolean) or dtype.is_integer()):
        return None
    keys = series.to_physical().cast(pl.Int32, strict=False)
    low, high = keys.min(), keys.max()
    if not isinstance(low, int) or not isinstance(high, int) or high - low > len(keys) + _DENSE:
        return None
    if keys.null_count() > series.null_count():
        return None
    return (keys - low if low else keys).fill_null(high - low + 1).to_numpy()


def _factorise_objects(series: pl.Series) -> tuple[list[object], Codes]:
    cells = series.to_list()
    if isinstance(series.dtype, pl.List | pl.Array) and series.dtype.inner.is_numeric():
        cells = [cell if cell is None else tuple(cell) for cell in cells]
    elif series.dtype.is_nested() or series.dtype == pl.Object:
        return _factorise_mixed(cells)
    indices = {cell: index for index, cell in enumerate(dict.fromkeys(cells))}
    return list(indices), np.fromiter(map(indices.__getitem__, cells), np.int32, len(cells))


def _factorise_mixed(cells: list[object]) -> tuple[list[object], Codes]:
    """Keep apart what Python holds equal, such as 1 and True, and take lists and dicts too."""
    # An array within a record would else be told from another by its rounded ends alone.
    with np.printoptions(threshold=sys.maxsize, floatmode="unique"):
        keys = [(type(cell), repr(cell)) for cell in cells]
    distinct = dict(zip(keys, cells, strict=True))
    codes = {key: code for code, key in enumerate(distinct)}
    return list(distinct.values()), np.fromiter(map(codes.__getitem__, keys), np.int32, len(keys))


def _widened(series: pl.Series) -> pl.Series:
    """Cast numbers to 64 bits; narrow floats and decimals by way of text, so that 0.1 stays 0.1."""
    if series.dtype == pl.Float64 or series.dtype.is_integer():
        return series.cast(pl.Float64)
    if series.dtype == pl.Float16:
        return pl.Series(series.name, series.to_numpy().astype(str).astype(np.float64))
    return series.cast(pl.String).cast(pl.Float64)


def read_coded(
    cells: Iterable[object], codes: Codes, attribute: Attribute
) -> tuple[list[Value | None], dict[int, str]]:
    """Read the result of `factorise`: the value of each code, and the message for each refused row.

    None stands for a missing value, and for a refused one. Two spellings may give the same value.
    """
    values: list[Value | None] = []
    errors = {}
    for code, cell in enumerate(cells):
        try:
            values.append(attribute.read(cell))
        except CaseError as error:
            values.append(None)
            errors[code] = str(error)
    refused = np.flatnonzero(np.isin(codes, list(errors))).tolist() if errors else []
    return values, {row: errors[codes[row]] for row in refused}


def read_cells(series: pl.Series, attribute: Attribute) -> tuple[Cells, dict[int, str]]:
    """Read every cell as `attribute.read` would. Also return the message for each refused row.

    An array of numbers has one for each row. It may share memory with `series`, and is then
    read-only.
    """
    if attribute.kind not in NUMERIC:
        cells, codes = factorise(series)
        values, errors = read_coded(cells, codes, attribute)
        return Cells(values, codes), errors
    numbers, indices = plain_numbers(series, attribute), np.arange(len(series))
    others = np.flatnonzero(np.isnan(numbers))
    if not len(others):
        return Cells(numbers, indices), {}
    cells, codes = factorise(series.gather(others))
    values, errors = read_coded(cells, codes, attribute)
    errors = {int(others[index]): message for index, message in errors.items()}
    if LongNumber in map(type, values):
        indices[others] = len(numbers) + codes
        return Cells([*nan_as_none(numbers.tolist()), *values], indices), errors
    numbers = numbers.copy()
    numbers[others] = np.array(values, dtype=np.float64)[codes]
    return Cells(numbers, indices), errors


def plain_numbers(series: pl.Series, attribute: Attribute) -> Floats:
    """Convert the cells that polars reads just as `Attribute.read` does; NaN for the others."""
    if series.dtype == pl.String:
        numbers = _parsed(series, attribute)
    elif series.dtype.is_decimal():
        numbers = _parsed(series.cast(pl.String), Attribute(attribute.name, "number"))
    elif series.dtype.is_numeric():
        numbers = _widened(series).to_numpy()
    else:
        return np.full(len(series), np.nan)
    plain = np.isfinite(numbers)
    if series.dtype.is_integer():
        plain &= np.abs(numbers) < MAX_EXACT
    if attribute.kind == "integer":
        plain &= numbers == np.floor(numbers)
    if attribute.na_numbers:
        plain &= ~np.isin(numbers, list(attribute.na_numbers))
    if attribute.low is not None:
        plain &= numbers > float(attribute.low)
    if attribute.high is not None:
        plain &= numbers < float(attribute.high)
    return numbers if plain.all() else np.where(plain, numbers, np.nan)


def _parsed(texts: pl.Series, attribute: Attribute) -> Floats:
    if attribute.decimal == ",":
        if attribute.grouped:
            texts = texts.set(texts.str.contains(".", literal=True).fill_null(False), None)
        texts = texts.str.replace(",", ".", literal=True)
    numbers = texts.cast(pl.Float64, strict=False)
    # Only a long text, or an exponent that rounds it to 0, can hold more than its float does.
    lengths = texts.str.len_bytes()
    suspect = ((lengths > _SAFE_DIGITS) | ((numbers.abs() < 1e-300) & (lengths > 4))).arg_true()
    if len(suspect):
        rounded = numbers.gather(suspect).cast(pl.String) != texts.gather(suspect)
        numbers = numbers.scatter(suspect.filter(rounded), None)
    return numbers.to_numpy()


def column_of(
    attribute: Attribute,
    values: Sequence[Value | None],
    codes: Codes,
    written: Sequence[object] | None = None,
) -> Column:
    """Make the column whose cell i is `values[codes[i]]`, spelt `written[codes[i]]`."""
    distinct = tuple(sorted({value for value in values if value is not None}))
    indices: dict[Value | None, int] = {value: code for code, value in enumerate(distinct, 1)}
    indices[None] = MISSING
    if attribute.kind == "symbol" and not attribute.declared:
        attribute = replace(attribute, values=tuple(map(str, distinct)))
    spellings = None
    if written is not None and attribute.kind != "symbol" and str in map(type, written):
        spelt = dict(zip(values, written, strict=True))
        spellings = tuple(str(spelt[value]) for value in distinct)
    recoded = np.fromiter(map(indices.__getitem__, values), np.int32, len(values))
    return Column(attribute, distinct, recoded[codes], spellings=spellings)


def column_from(attribute: Attribute, cells: Cells) -> Column:
    """Make the column of the cells that `read_cells` gives."""
    if isinstance(cells.values, np.ndarray):
        return number_column(attribute, cells.values)
    return column_of(attribute, cells.values, cells.codes.astype(np.int32))


def number_column(
    attribute: Attribute, numbers: Floats, written: Sequence[str] | None = None
) -> Column:
    """Make a column of numbers, given NaN for the missing ones, and perhaps each row's text."""
    values, indices = np.unique(numbers, return_inverse=True)
    count = len(values) - int(np.isnan(values[-1:]).sum())
    codes = indices.astype(np.int32) + np.int32(1)
    codes[indices == count] = MISSING
    spellings = None
    if written is not None:
        spelt = np.empty(count + 1, object)
        spelt[codes] = written
        spellings = tuple(spelt[1:])
    return Column(
        attribute, array("d", (values[:count] + 0.0).tobytes()), codes, spellings=spellings
    )
