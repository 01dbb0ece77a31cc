"""Joining the chunks of a source, without the rows and columns that hold no data."""

import math
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import polars as pl

from kb.errors import TableError
from kb.runtime.bits import Flags, Ints
from kb.runtime.text import counted, listed
from kb.tables.coding import LONG, SHORT, factorise, repeats
from kb.tables.raw import Raw, check_size
from kb.values.attribute import write_value
from kb.values.spelling import read_number

_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


def gather(chunks: Iterable[Raw]) -> Raw:
    """Return all the rows of a source, of which there must be some."""
    frames, lines = [], []
    compact: dict[str, pl.DataType] | None = None
    for raw in chunks:
        if compact is None:
            compact = _repetitive(raw.cells) if raw.grid else {}
        frames.append(raw.cells.cast(compact) if compact else raw.cells)  # type: ignore[arg-type]
        lines.append(raw.lines)
        check_size(raw.source, raw.cells.width, sum(map(len, lines)))
    cells = pl.concat(frames, rechunk=False) if len(frames) > 1 else frames[0]
    raw = replace(raw, cells=cells, lines=np.concatenate(lines))
    if raw.grid:
        raw = _without_rows(raw, _blank_rows(raw), "blank row")
        raw = _without_total(_without_repeated_header(raw))
    if 0 in raw.cells.shape:
        raise TableError(f"{raw.source}: the table is empty: it has no rows")
    return _without_empty_columns(raw)


def case_chunks(chunks: Iterator[Raw]) -> Iterator[Raw]:
    """Pass on the chunks of a source of cases, in which a blank row between others is a case.

    The start is read at once, so that a file which is no table fails here.
    """
    start = deque(islice(chunks, 2))
    if len(start) == 1:
        start = deque([_without_empty_columns(_without_total(start.pop()))])
    # Popping lets go of each chunk as it is passed on.
    first = (start.popleft() for _ in range(len(start)))
    return _without_blank_end(map(_without_repeated_header, chain(first, chunks)))


def _without_repeated_header(raw: Raw) -> Raw:
    # In one or two columns, a row may equal the names by chance.
    if raw.grid and raw.cells.width > 2:
        return _without_rows(raw, _rows_of(raw, lambda name: name), "repeated header")
    return raw


def _without_total(raw: Raw) -> Raw:
    """Skip a last row that is labelled as a total, if some column does add up to it."""
    last = raw.cells.height - 1
    if not raw.grid or last < 2:
        return raw
    labelled = any(_TOTAL.fullmatch(str(cell).strip()) for cell in raw.cells.row(last))
    if labelled and any(map(_ends_in_its_sum, raw.cells.get_columns())):
        return _without_rows(raw, np.array([last]), "row of totals")
    return raw


def _ends_in_its_sum(series: pl.Series) -> bool:
    cells, codes = factorise(series)
    texts = [write_value(cell).strip() for cell in cells]
    for decimal in ".,":
        numbers = np.array([read_number(text, decimal, True) or 0.0 for text in texts])[codes]
        if numbers[-1] and math.isclose(numbers[:-1].sum(), numbers[-1], rel_tol=1e-6):
            return True
    return False


def _without_blank_end(chunks: Iterable[Raw]) -> Iterator[Raw]:
    """Pass on the chunks of a grid, less the blank rows that a spreadsheet left below the last."""
    held: list[Raw] = []
    for raw in chunks:
        end = _end_of_data(raw)
        if end:
            yield from held
            held = []
        yield _part(raw, slice(end))
        if end < raw.cells.height:
            held.append(_part(raw, slice(end, None)))
    if held:
        rows = counted(sum(raw.cells.height for raw in held), "blank row")
        note = f"skipped {rows} at the end, starting at {held[0].place(0)}"
        yield replace(_part(held[0], slice(0)), notes=(note,))


def _end_of_data(raw: Raw) -> int:
    """Return the number of rows up to the last one that is not blank."""
    # In a single column, the reader has told empty lines from quoted empty cells.
    if not raw.grid or raw.cells.width < 2 or not len(_blank_rows(_part(raw, slice(-1, None)))):
        return raw.cells.height
    return int(np.delete(np.arange(raw.cells.height), _blank_rows(raw)).max(initial=-1)) + 1


def _blank_rows(raw: Raw) -> Ints:
    return _rows_of(raw, lambda name: "")


def _part(raw: Raw, rows: slice) -> Raw:
    if rows == slice(len(raw.lines)):
        return raw
    return replace(raw, cells=raw.cells[rows], lines=raw.lines[rows])


def _without_empty_columns(raw: Raw) -> Raw:
    """Drop the columns that have neither a name nor a value."""
    empty = [name for name in raw.unnamed if _empty(raw.cells[name])]
    if not empty:
        return raw
    note = f"dropped {counted(len(empty), 'empty column')} with no name ({listed(empty, most=5)})"
    dropped = set(empty)
    kept = [series for series in raw.cells.get_columns() if series.name not in dropped]
    return replace(raw, cells=pl.DataFrame(kept), notes=(*raw.notes, note))


def _repetitive(cells: pl.DataFrame) -> dict[str, pl.DataType]:
    """Choose the long columns that take a quarter of the memory as categories."""
    if cells.height <= LONG:
        return {}
    return {
        series.name: pl.Categorical(pl.Categories.random())
        for series in cells.get_columns()
        if series.dtype == pl.String and repeats(series)
    }


def _without_rows(raw: Raw, rows: Ints, what: str) -> Raw:
    """Skip some rows, with a note that says `what` they are."""
    if not len(rows):
        return raw
    kept = np.ones(raw.cells.height, dtype=bool)
    kept[rows] = False
    note = f"skipped {counted(len(rows), what)}, starting at {raw.place(rows[0])}"
    return replace(
        raw, cells=raw.cells.filter(kept), lines=raw.lines[kept], notes=(*raw.notes, note)
    )


def _rows_of(raw: Raw, cell: Callable[[str], str]) -> Ints:
    """Return the rows in which each column holds the `cell` for its name."""
    rows = np.arange(raw.cells.height)
    for series in reversed(raw.cells.get_columns()):
        if not len(rows):
            break
        some = series if len(rows) == len(series) else series.gather(rows)
        rows = rows[_holds(some, "" if series.name in raw.unnamed else cell(series.name))]
    return rows


def _holds(series: pl.Series, text: str) -> Flags:
    if series.dtype == pl.String and len(series) > SHORT:
        return (series.str.strip_chars().fill_null("") == text).to_numpy()
    cells, codes = factorise(series)
    return np.array([write_value(cell).strip() == text for cell in cells], dtype=bool)[codes]


def _empty(series: pl.Series) -> bool:
    return bool(_holds(series.head(1), "").all() and _holds(series, "").all())
