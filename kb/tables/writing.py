"""Writing frames of answers, and tables that read back as themselves."""

import gzip
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, cast

import polars as pl

from kb.errors import LimitError, OptionError
from kb.runtime.files import PathLike, replacing
from kb.runtime.text import listed
from kb.tables.coding import number_column
from kb.tables.decisions import split_decision
from kb.tables.formats.arff import quoted
from kb.tables.formats.declared import ROLES, roles_text
from kb.tables.formats.escaping import escape_formulas
from kb.tables.series import series_of
from kb.tables.table import Column, Table
from kb.values.attribute import NUMERIC, Attribute, write_value

Frames = Iterable[pl.DataFrame]
Inputs = Iterable[PathLike | None]

_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CELL = 1_048_576, 16_384, 32_767
# A spreadsheet keeps 15 digits of a number.
_SHEET_DIGITS = 10**15


def write_frames(frames: Frames | pl.DataFrame, path: PathLike, *, inputs: Inputs = ()) -> None:
    """Write frames with the same columns, one after another, in the format of the path's suffix.

    One frame at a time is in memory. The file appears whole or not at all, and never replaces
    one of `inputs`. Where the format has no lists, their items are joined by "; ".
    """
    write = _WRITERS[_suffix(path, _WRITERS)]
    with replacing(path, inputs=inputs) as draft, draft.open("wb") as stream:
        try:
            write([frames] if isinstance(frames, pl.DataFrame) else frames, stream)
        except _TooLarge as error:
            raise LimitError(f"{path}: {error}; write .csv or .parquet") from None


def write_table(table: Table, path: PathLike, *, inputs: Inputs = ()) -> None:
    """Write the ids, conditions, weights and decisions of a table, and never over its source.

    ARFF and Parquet record kinds and roles. The other formats hold only names and values, and so
    read back as the same table under the same reading options.

    Args:
        table: The table to write.
        path: The file. Its suffix chooses the format.
        inputs: Other files that must not be replaced.

    Raises:
        OptionError: The suffix is unknown, or its format cannot keep some value.
        LimitError: The table is too large for a workbook.
        StorageError: The file is an input, or cannot be written.
    """
    suffix, inputs = table_suffix(path), [*inputs, table.source]
    decisions = split_decision(table.decision) if table.decision else []
    columns = [*([table.ids] if table.ids else []), *table.conditions, *_weights(table), *decisions]
    if suffix not in (".arff", ".parquet"):
        _check_plain(columns, path)
        typed = suffix in (".xlsx", ".json", ".jsonl", ".ndjson")
        cells = [
            series_of(c) if typed and c.attribute.kind in NUMERIC else _texts(c) for c in columns
        ]
        frame = pl.DataFrame(cells)
        # Without a decision, a row of empty cells would be skipped as blank.
        write_frames(frame if decisions else frame.fill_null("?"), path, inputs=inputs)
        return
    roles = roles_text(table, columns, decisions)
    with replacing(path, inputs=inputs) as draft, draft.open("wb") as stream:
        if suffix == ".arff":
            _arff(columns, roles, Path(path).stem, stream)
        else:
            frame = pl.DataFrame([_parquet_series(column) for column in columns])
            frame.write_parquet(stream, metadata={ROLES: roles})


def _weights(table: Table) -> list[Column]:
    if table.weights is None:
        return []
    return [number_column(Attribute(table.weight_column, "number"), table.weights)]


def table_suffix(path: PathLike) -> str:
    """Return the suffix that chooses the format of a table, or raise OptionError."""
    return _suffix(path, [*_WRITERS, ".arff"])


def _suffix(path: PathLike, known: Iterable[str]) -> str:
    name, suffixes = Path(path).name.lower(), list(known)
    for suffix in suffixes:
        if name.endswith(suffix):
            return suffix
    raise OptionError(f"{path}: expected a name that ends in {listed(suffixes, last='or')}")


def _unwritable(column: Column) -> list[str]:
    """Return the symbols that would read back from bare text as missing, or without padding."""
    symbols = column.values if column.attribute.kind == "symbol" else ()
    return [text for text in map(str, symbols) if text in ("", "?") or text != text.strip()]


def _check_plain(columns: Iterable[Column], path: PathLike) -> None:
    for column in columns:
        if lost := _unwritable(column):
            raise OptionError(
                f"{path}: this format cannot keep the value {lost[0]!r} of {column.name}; "
                "write .arff or .parquet"
            )


def _parquet_series(column: Column) -> pl.Series:
    """Return the cells of a column; as an Enum if they are declared, or would read back changed."""
    series, attribute = series_of(column), column.attribute
    closed = (attribute.declared and attribute.values) or _unwritable(column)
    return series.cast(pl.Enum(attribute.values)) if closed else series


def _texts(column: Column, spell: Callable[[str], str] = str) -> pl.Series:
    values = tuple(spell(write_value(value)) for value in column.values)
    return series_of(Column(replace(column.attribute, kind="symbol"), values, column.codes))


def _arff(columns: list[Column], roles: str, name: str, stream: IO[bytes]) -> None:
    header = [f"% {ROLES} {roles}", f"@relation {quoted(name)}"]
    header += [f"@attribute {quoted(column.name)} {_arff_type(column)}" for column in columns]
    cells = pl.DataFrame([_texts(column, quoted) for column in columns])
    stream.write("\n".join([*header, "@data\n"]).encode())
    cells.write_csv(stream, include_header=False, quote_style="never", null_value="?")


def _arff_type(column: Column) -> str:
    attribute = column.attribute
    if attribute.kind in NUMERIC:
        return "numeric"
    if attribute.kind == "date":
        lengths = {len(str(value)) for value in column.values}
        if lengths <= {len("2024-01-31")}:
            return "date yyyy-MM-dd"
        return "date" if lengths == {len("2024-01-31T12:00:00")} else "string"
    return "{" + ",".join(map(quoted, attribute.values)) + "}" if attribute.values else "string"


def _flat(frames: Frames) -> Iterator[pl.DataFrame]:
    """Turn the cells that a grid has no type for into text."""
    for frame in frames:
        yield pl.DataFrame([_flat_series(series) for series in frame.get_columns()])


def _flat_series(series: pl.Series) -> pl.Series:
    dtype = series.dtype
    if isinstance(dtype, pl.List) and not dtype.inner.is_nested():
        joined = series.cast(pl.List(pl.String)).list.join("; ")
        return joined.set(joined == "", None)
    if dtype.is_nested() or dtype in (pl.Object, pl.Binary, pl.Duration):
        cells = [None if cell is None else write_value(cell) for cell in series.to_list()]
        return pl.Series(series.name, cells, pl.String)
    return series


def _delimited(frames: Frames, stream: IO[bytes], separator: str = ",") -> None:
    for index, frame in enumerate(_flat(frames)):
        # In a single column, an empty line at the end would be no row.
        empty = '""' if frame.width == 1 else ""
        text = escape_formulas(frame).write_csv(
            include_header=not index, separator=separator, null_value=empty
        )
        stream.write(text.encode())


def _gzipped(frames: Frames, stream: IO[bytes], separator: str = ",") -> None:
    with gzip.GzipFile("", "wb", 6, stream, mtime=0) as packed:
        _delimited(frames, cast(IO[bytes], packed), separator)


def _json_lines(frames: Frames, stream: IO[bytes]) -> None:
    for frame in frames:
        stream.write(frame.write_ndjson().encode())


def _json(frames: Frames, stream: IO[bytes]) -> None:
    stream.write(b"[")
    for index, frame in enumerate(frame for frame in frames if frame.height):
        records = frame.write_ndjson().encode().removesuffix(b"\n").replace(b"\n", b",\n")
        stream.write((b",\n" if index else b"\n") + records)
    stream.write(b"\n]\n")


def _parquet(frames: Frames, stream: IO[bytes]) -> None:
    # Each frame waits on disk, since a later one may widen the type of a column.
    with ExitStack() as files:
        parts = []
        for frame in frames:
            part = files.enter_context(TemporaryFile())
            frame.write_parquet(part, compression="lz4")
            part.seek(0)
            parts.append(pl.scan_parquet(part))
        pl.concat(parts or [pl.LazyFrame()], how="vertical_relaxed").sink_parquet(stream)


class _TooLarge(Exception):
    """The frames do not fit the format."""


def _workbook(frames: Frames, stream: IO[bytes]) -> None:
    from xlsxwriter import Workbook

    with Workbook(stream, {"constant_memory": True}) as book:
        # A fixed date, so that the same rows give the same bytes.
        book.set_properties({"created": datetime(2000, 1, 1)})
        sheet, row = book.add_worksheet(), 0
        sheet.freeze_panes(1, 0)
        for frame in _flat(frames):
            if max(row, 1) + frame.height > _SHEET_ROWS or frame.width > _SHEET_COLUMNS:
                raise _TooLarge(f"a sheet holds {_SHEET_ROWS:,} rows of {_SHEET_COLUMNS:,} columns")
            for cells in [*([] if row else [frame.columns]), *frame.iter_rows()]:
                for column, cell in enumerate(cells):
                    if isinstance(cell, bool):
                        sheet.write_boolean(row, column, cell)
                    elif _fits_a_sheet(cell):
                        sheet.write_number(row, column, cell)
                    elif cell is not None and not (isinstance(cell, float) and math.isnan(cell)):
                        if len(text := write_value(cell)) > _SHEET_CELL:
                            raise _TooLarge(f"a cell of a sheet holds {_SHEET_CELL:,} characters")
                        sheet.write_string(row, column, text)
                row += 1


def _fits_a_sheet(cell: object) -> bool:
    """Tell whether a cell is a number that survives as one; XlsxWriter writes 16 digits."""
    if isinstance(cell, float):
        return math.isfinite(cell) and float(f"{cell:.16G}") == cell
    return isinstance(cell, int) and abs(cell) < _SHEET_DIGITS


_WRITERS: dict[str, Callable[[Frames, IO[bytes]], None]] = {
    ".csv": _delimited,
    ".tsv": partial(_delimited, separator="\t"),
    ".csv.gz": _gzipped,
    ".tsv.gz": partial(_gzipped, separator="\t"),
    ".parquet": _parquet,
    ".xlsx": _workbook,
    ".json": _json,
    **dict.fromkeys((".jsonl", ".ndjson"), _json_lines),
}
