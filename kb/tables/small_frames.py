"""A quick way to read a few cases from Python, where calls to polars cost more than the cells.

It gives the values that `ColumnParser` gives, and leaves anything unusual to it.
"""

from collections.abc import Mapping, Sequence
from datetime import date, datetime
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from kb.errors import CaseError
from kb.runtime.numbers import LongNumber
from kb.tables.marks import need_marks
from kb.tables.raw import column_names
from kb.tables.table import Cells
from kb.values.attribute import NUMERIC, Attribute

MAX_ROWS = 32
_PLAIN_TYPES = frozenset({str, int, float, bool, date, datetime, type(None)})

Columns = Sequence[Sequence[object]]


def plain_columns(source: Any, names: Sequence[str] | None) -> dict[str, Sequence[object]] | None:
    """Return the columns of a small frame, array or list of dicts, under `names` if given.

    Return None for any other source, for cells that Python's plain types do not hold, and for
    names that need tidying.

    >>> plain_columns(pl.DataFrame({"age": [70, 30]}), None)
    {'age': (70, 30)}
    """
    if not (found := _names_and_columns(source)):
        return None
    own_names, columns = found
    if not _PLAIN_TYPES.issuperset(map(type, chain.from_iterable(columns))):
        return None
    names = tuple(own_names if names is None else names)
    if len(names) != len(columns) or not _are_tidy(names):
        return None
    return dict(zip(names, columns, strict=True))


def read_plain(
    columns: Mapping[str, Sequence[object]], attributes: Mapping[str, Attribute]
) -> dict[str, Cells] | None:
    """Read the column of each attribute; None if a cell is refused, or depends on other cells."""
    rows = np.arange(max(map(len, columns.values())))
    read = {}
    for name, cells in columns.items():
        attribute = attributes[name]
        if need_marks(attribute.kind, cells):
            return None
        try:
            values = list(map(attribute.read, cells))
        except CaseError:
            return None
        are_floats = attribute.kind in NUMERIC and LongNumber not in map(type, values)
        read[name] = Cells(np.array(values, np.float64) if are_floats else values, rows)
    return read


def _names_and_columns(source: Any) -> tuple[Sequence[Any], Columns] | None:
    if isinstance(source, pl.DataFrame) and _is_small(source):
        columns = list(zip(*source.rows(), strict=True))
        has_floats = float in map(type, chain.from_iterable(columns))
        if has_floats and not {pl.Float16, pl.Float32}.isdisjoint(map(type, source.dtypes)):
            return None
        return source.columns, columns
    # The public ways of pandas to its columns take longer than all the rest of reading.
    if hasattr(type(source), "_iter_column_arrays") and _is_small(source):
        return _listed(source.columns.array), list(map(_listed, source._iter_column_arrays()))
    if type(source) is np.ndarray and source.ndim == 2 and _is_small(source):
        return [f"c{index + 1}" for index in range(source.shape[1])], list(map(_listed, source.T))
    if type(source) is list and _is_small(source):
        first = source[0]
        if all(type(record) is dict and record.keys() == first.keys() for record in source):
            return list(first), [[record[key] for record in source] for key in first]
    return None


@lru_cache(64)
def _are_tidy(names: tuple[object, ...]) -> bool:
    return list(names) == column_names("table", list(map(str, names)))


def _is_small(source: Any) -> bool:
    return 0 < len(source) <= MAX_ROWS


def _listed(array: Any) -> list[Any]:
    """Return the cells of an array; or, if a list might change them, the array as one odd cell."""
    dtype, cells = array.dtype, [array]
    if dtype.type is str and getattr(dtype, "storage", None) == "pyarrow":
        cells = array.__arrow_array__().to_pylist()
    elif dtype.type is str or dtype.kind in "biuU" or dtype.type in (np.float64, np.object_):
        cells = array.tolist()
    return cells
