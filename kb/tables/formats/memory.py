"""Tables that are already in Python: frames of polars or pandas, columns, records and arrays."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date, time
from typing import Any

import numpy as np
import polars as pl

from kb.errors import TableError
from kb.runtime.bits import Ints
from kb.runtime.budget import Budget
from kb.tables.coding import LONG, MAX_EXACT, SHORT, as_categories, repeats
from kb.tables.raw import Raw, check_size, column_names, counting, ragged
from kb.tables.records import as_record
from kb.values.attribute import Attribute, plain, write_value

Columns = list[tuple[object, Any]]

# Python's types that a series holds as they are.
_DTYPES: dict[frozenset[type], Any] = {
    frozenset(): pl.String,
    frozenset({str}): pl.String,
    frozenset({bool}): pl.Boolean,
    frozenset({int}): pl.Int64,
    frozenset({float}): pl.Float64,
    frozenset({int, float}): pl.Float64,
    frozenset({date}): pl.Date,
}


def read(data: Any, source: str = "table", unit: str = "row", jobs: int | None = 1) -> Raw:
    """Take cells from Python, sharing memory where that is possible."""
    if (columns := _columns(data, source)) is not None:
        return from_columns(columns, source, unit, jobs)
    if not isinstance(data, Iterable) or isinstance(data, bytes) or hasattr(data, "read"):
        raise TableError(
            f"expected a path, a frame, columns or records, found {type(data).__name__}"
        )
    rows = list(data)
    if rows and isinstance(rows[0], list | tuple | np.ndarray) and as_record(rows[0]) is None:
        return from_columns(_transposed(rows, source, unit), source, unit)
    records = [row if type(row) is dict else as_record(row) for row in rows]
    for number, (row, record) in enumerate(zip(rows, records, strict=True), 1):
        if record is None:
            raise _no_record(f"{source}, {unit} {number}", row)
    return replace(from_records(records, source, unit), independent=True)  # type: ignore[arg-type]


def from_records(records: Sequence[Mapping[Any, Any]], source: str, unit: str) -> Raw:
    """Take cells from records, and note which of them lack a name."""
    # The fullest record sets the order, so that a gap in the first cannot change the last column.
    fullest = max(records, key=len, default=())
    keys = list(dict.fromkeys(key for record in (fullest, *records) for key in record))
    check_size(source, len(keys), len(records))
    raw = from_columns([(key, [each.get(key) for each in records]) for key in keys], source, unit)
    absent = {}
    if any(len(record) < len(keys) for record in records):
        for key, name in zip(keys, raw.cells.columns, strict=True):
            absent[name] = np.array([key not in record for record in records])
    cells = raw.cells if keys else pl.DataFrame(height=len(records))
    return replace(raw, cells=cells, lines=counting(len(records)), absent=absent)


def from_columns(columns: Columns, source: str, unit: str = "row", jobs: int | None = 1) -> Raw:
    """Take cells from pairs of a name and a column."""
    try:
        names = column_names(source, [str(name) for name, _ in columns])
        given = {name: cells for name, (_, cells) in zip(names, columns, strict=True)}
        # Only Arrow works without Python's lock, so only its cells are worth threads.
        steps = 20 * sum(len(cells) for cells in given.values() if _is_arrow(cells))
        series = Budget(jobs=jobs).map(
            lambda name: _series(source, name, given[name]), names, steps=steps
        )
    except UnicodeError:
        raise TableError(f"{source}: a name or value is not valid Unicode text") from None
    declared = {}
    for each in series:
        if len(each) != len(series[0]):
            raise TableError(
                f"{source}: expected {len(series[0]):,} values of {each.name}, found {len(each):,}"
            )
        name = each.name
        if isinstance(each.dtype, pl.Enum):
            declared[name] = Attribute(name, values=tuple(each.dtype.categories), declared=True)
        elif _is_categorical(given[name]):
            declared[name] = Attribute(name, fold=True)
    frame = pl.DataFrame(series)
    unnamed = [name for name, (label, _) in zip(names, columns, strict=True) if label == ""]
    return Raw(source, frame, counting(frame.height), unit, declared, unnamed=tuple(unnamed))


def _columns(data: Any, source: str) -> Columns | None:
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    if isinstance(data, pl.DataFrame):
        return [(series.name, series) for series in data.get_columns()]
    if isinstance(data, Mapping) or (hasattr(data, "columns") and hasattr(data, "items")):
        # One of SciPy's sparse arrays is a dict.
        return _columns(data.tocsr(), source) if hasattr(data, "tocsr") else list(data.items())
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "schema"):
        return _columns(pl.DataFrame(data), source)
    if hasattr(data, "toarray"):
        check_size(source, data.shape[-1], data.shape[0])
        data = data.toarray()
    if isinstance(data, np.ndarray) and data.dtype.names:
        return [(name, data[name]) for name in data.dtype.names]
    if isinstance(data, np.ndarray) and data.ndim == 2:
        array = np.asarray(data) if isinstance(data, np.matrix) else data
        return [(f"c{number}", column) for number, column in enumerate(array.T, 1)]
    return None


def _transposed(rows: list[Any], source: str, unit: str) -> Columns:
    for number, row in enumerate(rows, 1):
        if not isinstance(row, list | tuple | np.ndarray):
            raise _no_record(f"{source}, {unit} {number}", row)
        if len(row) != len(rows[0]):
            raise ragged(f"{source}, {unit} {number}", len(rows[0]), len(row))
    return [(f"c{number}", cells) for number, cells in enumerate(zip(*rows, strict=True), 1)]


def _no_record(where: str, row: object) -> TableError:
    return TableError(f"{where}: expected a record of names and values, found {type(row).__name__}")


def _series(source: str, name: str, cells: Any) -> pl.Series:
    if isinstance(cells, pl.Series):
        if cells.dtype in (pl.Object, pl.Binary):
            return _series_of_objects(name, cells.to_list())
        return cells.alias(name)
    if isinstance(cells, str | bytes | Mapping) or not isinstance(cells, Iterable):
        raise TableError(f"{source}: expected a list of values for {name}, found {cells!r:.40}")
    dtype: Any = getattr(cells, "dtype", None)
    if getattr(dtype, "kind", None) == "c":
        raise TableError(f"{source}, column {name}: cannot read complex numbers ({dtype})")
    if _is_categorical(cells) and hasattr(cells, "cat"):
        return _decoded(_series(source, name, cells.cat.categories), np.asarray(cells.cat.codes))
    if isinstance(cells, np.ma.MaskedArray):
        values = _series(source, name, cells.data)
        return _decoded(values, np.where(np.ma.getmaskarray(cells), -1, np.arange(len(values))))
    if isinstance(dtype, np.dtype) and getattr(cells, "ndim", 1) == 1:
        if dtype.kind in "biufU" and dtype != np.longdouble:
            return pl.Series(name, np.asarray(cells, dtype.newbyteorder("=")))
        if dtype.kind in "Mm":
            return pl.Series(name, np.asarray(cells).astype(f"{dtype.kind}8[us]"))
    if _is_arrow(cells):
        return _series_of_arrow(source, name, cells)
    if getattr(dtype, "type", None) in (str, np.object_) and getattr(cells, "ndim", 0) == 1:
        # Iterating over pandas calls Python for each cell.
        return _series_of_objects(name, np.asarray(cells, object).tolist())
    if getattr(dtype, "kind", None) == "f" and hasattr(cells, "to_numpy"):
        # A nullable or sparse column of pandas. As a list, its narrow floats would be widened.
        width = getattr(dtype, "numpy_dtype", None) or dtype.subtype
        return pl.Series(name, cells.to_numpy(width, na_value=np.nan))
    return _series_of_objects(name, list(cells))


def _series_of_arrow(source: str, name: str, cells: Any) -> pl.Series:
    is_long_text = cells.dtype.type is str and len(cells) > LONG
    if is_long_text and repeats(pl.Series(cells.array[:SHORT].__arrow_array__())):
        # Coding the text at once spares polars a copy of every cell.
        codes, texts = cells.array.factorize()
        return _decoded(pl.Series(name, texts.__arrow_array__()), codes)
    return _series(source, name, pl.Series(name, cells))


def _is_arrow(cells: Any) -> bool:
    """Tell whether a column is one of pandas whose cells Arrow holds."""
    return hasattr(cells, "array") and getattr(cells.dtype, "storage", None) == "pyarrow"


def _is_categorical(cells: Any) -> bool:
    return str(getattr(cells, "dtype", "")).lower().startswith("categor")


def _decoded(values: pl.Series, codes: Ints) -> pl.Series:
    """Return the series whose cell i is `values[codes[i]]`, or blank if that code is -1."""
    indices = pl.Series(codes).cast(pl.get_index_type(), strict=False)
    return (as_categories(values) if values.dtype == pl.String else values).gather(indices)


def _series_of_objects(name: str, cells: list[Any]) -> pl.Series:
    """Make a series of one type if the values have one, and else of the objects themselves."""
    types = _types(cells)
    if types not in _DTYPES:
        cells = [cell if type(cell) in (str, dict, list) else _plain_cell(cell) for cell in cells]
        types = _types(cells)
    if int in types and any(type(cell) is int and abs(cell) > MAX_EXACT for cell in cells):
        return pl.Series(name, cells, pl.Object)
    if types == {time} and not any(cell and cell.tzinfo for cell in cells):
        return pl.Series(name, cells, pl.Time)
    if str in types and types not in _DTYPES:
        # polars refuses broken Unicode in a series of text, but not in one of objects.
        "".join(cell for cell in cells if type(cell) is str).encode()
    return pl.Series(name, cells, _DTYPES.get(types, pl.Object), strict=types != {int, float})


def _plain_cell(cell: object) -> object:
    return plain(cell) if as_record(cell) is None else cell


def _types(cells: list[Any]) -> frozenset[type]:
    return frozenset(map(type, cells)) - {type(None)}


def as_text(series: pl.Series) -> pl.Series:
    """Return the cells of a series of any type as text."""
    cells = (plain(cell) for cell in series.to_list())
    texts = [None if cell is None else write_value(cell) for cell in cells]
    return pl.Series(series.name, texts, pl.String)
