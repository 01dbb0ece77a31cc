"""Tables that are already in Python: frames of polars or pandas, columns, records and arrays."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from kb.errors import TableError
from kb.tables.raw import Raw, check_size, column_names, counting, ragged
from kb.values.attribute import Attribute, plain, write_value

_EXACT = 2**53


def read(data: object, source: str = "table", unit: str = "row") -> Raw:
    """Take cells from Python, sharing memory where that is possible."""
    columns = _columns(data, source, unit)
    names = column_names(source, [str(name) for name, _ in columns])
    try:
        series = [
            _series(source, name, cells) for name, (_, cells) in zip(names, columns, strict=True)
        ]
    except UnicodeError:
        raise TableError(f"{source}: a name or value is not valid Unicode text") from None
    for each in series:
        if len(each) != len(series[0]):
            raise TableError(
                f"{source}: expected {len(series[0]):,} values of {each.name}, found {len(each):,}"
            )
    cells = pl.DataFrame(series)
    rows = len(data) if isinstance(data, Sequence) else cells.height
    if not series and rows:
        cells = pl.DataFrame(height=rows)
    unnamed = [name for name, (given, _) in zip(names, columns, strict=True) if given == ""]
    declared = {
        each.name: Attribute(each.name, values=tuple(each.dtype.categories), declared=True)
        for each in series
        if isinstance(each.dtype, pl.Enum)
    }
    return Raw(source, cells, counting(rows), unit, declared, unnamed=tuple(unnamed))


def _columns(data: Any, source: str, unit: str) -> list[tuple[object, Any]]:
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    if isinstance(data, pl.DataFrame):
        return [(series.name, series) for series in data.get_columns()]
    if isinstance(data, Mapping) or (hasattr(data, "columns") and hasattr(data, "items")):
        return list(data.items())
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "schema"):
        return _columns(pl.DataFrame(data), source, unit)
    if isinstance(data, np.ndarray) and data.ndim == 2:
        return [(f"c{place}", column) for place, column in enumerate(data.T, 1)]
    if isinstance(data, Iterable) and not isinstance(data, bytes) and not hasattr(data, "read"):
        return _transposed(list(data), source, unit)
    raise TableError(f"expected a path, a frame, columns or records, found {type(data).__name__}")


def _transposed(rows: list[Any], source: str, unit: str) -> list[tuple[object, Any]]:
    shape = Mapping if not rows or isinstance(rows[0], Mapping) else list | tuple
    for number, row in enumerate(rows, 1):
        if not isinstance(row, shape):
            raise TableError(
                f"{source}, {unit} {number}: expected a record of names and values, "
                f"found {type(row).__name__}"
            )
        if shape is not Mapping and len(row) != len(rows[0]):
            raise ragged(f"{source}, {unit} {number}", len(rows[0]), len(row))
    if shape is not Mapping:
        return [(f"c{place}", cells) for place, cells in enumerate(zip(*rows, strict=True), 1)]
    # The fullest record sets the order, so that a gap in the first cannot change the last column.
    names = dict.fromkeys(name for row in (max(rows, key=len, default=()), *rows) for name in row)
    check_size(source, len(names), len(rows))
    return [(name, [row.get(name) for row in rows]) for name in names]


def _series(source: str, name: str, cells: Any) -> pl.Series:
    if isinstance(cells, pl.Series):
        return _objects(name, cells.to_list()) if cells.dtype == pl.Object else cells.alias(name)
    if isinstance(cells, str | Mapping) or not isinstance(cells, Iterable):
        raise TableError(f"{source}: expected a list of values for {name}, found {cells!r:.40}")
    dtype = getattr(cells, "dtype", None)
    if hasattr(cells, "cat"):
        values = _objects(name, [None, *map(write_value, map(plain, cells.cat.categories))])
        codes = np.asarray(cells.cat.codes, dtype=np.int32) + 1
        return values.cast(pl.Categorical(pl.Categories.random())).gather(codes)
    if isinstance(dtype, np.dtype) and dtype.kind in "biufU":
        return pl.Series(name, np.asarray(cells))
    if isinstance(dtype, np.dtype) and dtype.kind == "M":
        return pl.Series(name, np.asarray(cells).astype("datetime64[us]"))
    if getattr(dtype, "storage", None) == "pyarrow":
        return pl.Series(name, cells)
    return _objects(name, cells.tolist() if hasattr(cells, "tolist") else list(cells))


def _objects(name: str, cells: list[Any]) -> pl.Series:
    """Make a series of one type if the values have one, and otherwise of their text."""
    kinds = set(map(type, cells)) - {type(None)}
    if not (kinds <= {str} or kinds <= {int, float}):
        cells = [cell if type(cell) is str else plain(cell) for cell in cells]
        kinds = set(map(type, cells)) - {type(None)}
    if kinds == {bool}:
        return pl.Series(name, cells, pl.Boolean)
    numeric = kinds and kinds <= {int, float}
    if numeric and not any(type(cell) is int and abs(cell) > _EXACT for cell in cells):
        return pl.Series(name, cells, pl.Int64 if kinds == {int} else pl.Float64, strict=False)
    if not kinds <= {str}:
        cells = [None if cell is None else write_value(cell) for cell in cells]
    return pl.Series(name, cells, pl.String)
