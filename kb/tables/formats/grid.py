"""Finding the table in a grid typed by people: its title rows, and whether it has a header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from kb.errors import TableError
from kb.tables.raw import Layout, column_names
from kb.tables.spelling import read_number
from kb.text import counted

SAMPLE_ROWS = 200
_MOST_TITLE_ROWS = 20
_COMMA = re.compile(r"[-+]?(0,\d+|[\d. ]+,(\d\d?|\d{4,})|\d+\.\d{3},\d+)")
_POINT = re.compile(r"[-+]?(0\.\d+|[\d, ]+\.(\d\d?|\d{4,}))")

Row = Sequence[str]


@dataclass(frozen=True)
class Heading:
    """The names of the columns, and the first `line` below the header."""

    names: list[str]
    line: int
    unnamed: tuple[str, ...]
    notes: tuple[str, ...]


def find_heading(
    source: str, sample: Sequence[tuple[int, int, Row]], layout: Layout, unit: str = "line"
) -> Heading:
    """Find the header among the first rows, each given with its first and last line."""
    rows = [[cell.strip() for cell in row] for _, _, row in sample]
    filled = [place for place, row in enumerate(rows) if any(row)]
    if not filled:
        raise TableError(f"{source}: the table is empty")
    start = _after_titles(rows, filled, layout.header) if layout.skip is None else filled[0]
    first, last, _ = sample[start]
    top, body = rows[start], [rows[place] for place in filled if place > start]
    notes = []
    if titles := filled.index(start):
        notes.append(
            f"skipped {counted(titles, 'title row')} above {unit} {first}; --skip overrides this"
        )
    header = not _is_data(top, body) if layout.header is None else layout.header
    names = column_names(f"{source}, {unit} {first}", top if header else [""] * len(top))
    if layout.header is None and not header:
        notes.append(
            f"{unit} {first} looks like data, so the columns are named c1 to {names[-1]}; "
            "--header overrides this"
        )
    elif layout.header is None and any(map(_is_number, top)):
        notes.append(f"{unit} {first} is taken as the header; if it is data, use --no-header")
    unnamed = tuple(name for name, cell in zip(names, top, strict=True) if not cell)
    return Heading(names, last + 1 if header else first, unnamed, tuple(notes))


def decimal_mark(rows: Sequence[Row]) -> str:
    """Return the decimal mark of the cells that leave no doubt, or "" if they do not agree."""
    cells = {cell.strip(" %€") for row in rows for cell in row[:SAMPLE_ROWS]}
    comma, point = (any(map(mark.fullmatch, cells)) for mark in (_COMMA, _POINT))
    return "" if comma == point else "," if comma else "."


def _after_titles(rows: Sequence[Row], filled: Sequence[int], header: bool | None) -> int:
    """Return the place of the first row of the table proper."""
    width = Counter(len(rows[place]) for place in reversed(filled)).most_common(1)[0][0]
    used = max(sum(map(bool, rows[place])) for place in filled)
    start = filled[0]
    for count, place in enumerate(filled[:_MOST_TITLE_ROWS]):
        row = rows[place]
        if len(row) == width and sum(map(bool, row)) > max(1, used // 2):
            above = [rows[title] for title in filled[:count]]
            below = [rows[data] for data in filled[count + 1 :]]
            apart = count > 0 and filled[count - 1] < place - 1
            if below and all(_is_title(title, width, used, apart) for title in above):
                headed = header is not False and not _is_data(row, below)
                start = place if apart or headed else start
            break
    return start


def _is_title(row: Row, width: int, used: int, apart: bool) -> bool:
    cells = sum(map(bool, row))
    if row[0].startswith("#") and len(row) != width:
        return True
    return cells < used if apart else cells == 1 and bool(row[0])


def _is_data(top: Row, body: Sequence[Row]) -> bool:
    """Tell whether each cell of a row recurs in its column, or is a number among numbers."""
    others = [row for row in body if len(row) == len(top) and row != top]
    if len(top) < 2 or not others or list(top) == [str(place) for place in range(len(top))]:
        return False
    for place, cell in enumerate(top):
        column = {row[place] for row in others}
        numbers = _is_number(cell) and all(map(_is_number, column - {"", "?"}))
        if not (numbers or cell in column or cell in ("", "?")):
            return False
    return True


def _is_number(cell: str) -> bool:
    return read_number(cell, ",") is not None
