"""Finding the table in a grid typed by people: its titles, its header, and a row of units."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from kb.errors import OptionError, TableError
from kb.runtime.options import option, option_text
from kb.runtime.text import counted
from kb.tables.formats.base import Format
from kb.tables.raw import column_names
from kb.values.spelling import read_date, read_interval, read_time

SAMPLE_ROWS = 200
_MAX_TITLE_ROWS = 20
_MISSING = frozenset({"", "?"})
_NO_UNIT = frozenset({"", "-", "–", "[-]", "(-)", "[]"})
_NUMERIC = re.compile(r"\W*\d")
# A word in brackets, but not an interval or an accountant's negative number.
_BRACKETED = re.compile(r"[\[(](?!\W*\d|\W*inf)[^,;]+[\])]", re.IGNORECASE)
_SIMPLE_UNIT = (
    r"(?:[kMGcdmµμun]?(?:g|m|s|l|L|t|mol|Pa|bar|W|Wh|J|N|A|V|Hz|B|cal|IU|U)"
    r"|h|min|sec|d|hours|minutes|seconds|days?|weeks?|months?|years?|yrs?|lbs?|oz|in|ft|mi|mph"
    r"|mmHg|bpm|rpm|ppm|dB|K|°[CF]?|℃|pcs|[%‰$€£¥₹]|zł|EUR|USD|GBP|CHF|PLN)(?:\^?[23²³])?"
)
_UNIT = re.compile(rf"(?:1/)?{_SIMPLE_UNIT}(?:[/·* ]{_SIMPLE_UNIT})*")

Row = Sequence[str]


@dataclass(frozen=True)
class Heading:
    """The names of the columns, and the first `line` below the header and its units."""

    names: list[str]
    line: int
    unnamed: tuple[str, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Grid(Format):
    """A format of bare rows, among which the header is to be found."""

    header: bool | None = option(None, "Whether the first row names the columns.")
    skip: int | None = option(None, "Lines to skip above the table.", "N")

    def __post_init__(self) -> None:
        if self.skip is not None and self.skip < 0:
            raise OptionError(f"{option_text('skip')}: expected 0 or more lines, found {self.skip}")

    def find_heading(
        self, source: str, sample: Sequence[tuple[int, int, Row]], unit: str = "line"
    ) -> Heading:
        """Find the header among the first rows, each given with its first and last line."""
        rows = [[cell.strip() for cell in row] for _, _, row in sample]
        filled = [index for index, row in enumerate(rows) if any(row)]
        if not filled:
            raise TableError(f"{source}: the table is empty")
        start = _after_titles(rows, filled, self.header) if self.skip is None else filled[0]
        first, last, _ = sample[start]
        top, body = rows[start], [rows[index] for index in filled if index > start]
        notes = []
        if titles := filled.index(start):
            notes.append(
                f"skipped {counted(titles, 'title row')} above {unit} {first}; "
                f"{option_text('skip')} overrides this"
            )
        header = not all(_fitting(top, body)) if self.header is None else self.header
        names = column_names(f"{source}, {unit} {first}", top if header else [""] * len(top))
        if self.header is None and not header:
            notes.append(
                f"{unit} {first} looks like data, so the columns are named c1 to {names[-1]}; "
                f"{option_text('header', True)} overrides this"
            )
        elif self.header is None and (
            any(map(_is_value, top)) or 2 * sum(islice(_fitting(top, body), 20)) > min(len(top), 20)
        ):
            remedy = option_text("header", False)
            notes.append(f"{unit} {first} is taken as the header; if it is data, use {remedy}")
        if header and body and self.skip != 0 and _are_units(body[0], body[1:]):
            line, last, _ = sample[filled[titles + 1]]
            notes.append(
                f"skipped {unit} {line}, which gives units; {option_text('skip', 0)} overrides this"
            )
        unnamed = tuple(name for name, cell in zip(names, top, strict=True) if not cell)
        return Heading(names, last + 1 if header else first, unnamed, tuple(notes))


def _after_titles(rows: Sequence[Row], filled: Sequence[int], header: bool | None) -> int:
    """Return the index of the first row of the table proper."""
    width = Counter(len(rows[index]) for index in reversed(filled)).most_common(1)[0][0]
    used = max(sum(map(bool, rows[index])) for index in filled)
    for count, index in enumerate(filled[:_MAX_TITLE_ROWS]):
        row, below = rows[index], [rows[data] for data in filled[count + 1 :]]
        if len(row) != width or sum(map(bool, row)) <= max(1, used // 2):
            continue
        if _is_caption(row, used) and not any(rows[min(index + 1, len(rows) - 1)]):
            continue
        above = [rows[title] for title in filled[:count]]
        apart = count > 0 and filled[count - 1] < index - 1
        if not (above and below):
            break
        titled = all(_is_title(title, width, used, apart) for title in above)
        if titled and (apart or (header is not False and not all(_fitting(row, below)))):
            return index
        # One row with gaps above the header names groups of columns.
        if count == 1 and len(above[0]) == width and _heads_values(row, below):
            return index
        break
    return filled[0]


def _is_caption(row: Row, used: int) -> bool:
    """Tell whether a row starts at the left, and stops short of the table's last column."""
    return bool(row[0]) and not any(row[used - 1 :])


def _is_title(row: Row, width: int, used: int, apart: bool) -> bool:
    cells = sum(map(bool, row))
    if row[0].startswith("#") and len(row) != width:
        return True
    return cells < used if apart else cells == 1 and bool(row[0])


def _are_units(row: Row, below: Sequence[Row]) -> bool:
    """Tell whether a row holds nothing but units, such as `kg` or `[mm]`, above numbers."""
    above_numbers = []
    for index, cell in enumerate(row):
        if cell in _NO_UNIT:
            continue
        column = {each[index] for each in below if len(each) == len(row)} - _MISSING
        numeric = 2 * sum(bool(_NUMERIC.match(each)) for each in column) > len(column)
        is_unit = _BRACKETED.fullmatch(cell) or (numeric and _UNIT.fullmatch(cell))
        if not is_unit or cell in column:
            return False
        above_numbers.append(numeric)
    return any(above_numbers)


def _fitting(top: Row, body: Sequence[Row]) -> Iterator[bool]:
    """Tell for each cell of a row whether it recurs in its column, or is of the column's kind."""
    others = [row for row in body if len(row) == len(top) and row != top]
    if len(top) < 2 or not others or list(top) == [str(index) for index in range(len(top))]:
        yield False
        return
    for index, cell in enumerate(top):
        column = {row[index] for row in others}
        yield cell in column or cell in _MISSING or (_is_value(cell) and _are_values(column))


def _heads_values(top: Row, body: Sequence[Row]) -> bool:
    """Tell whether a row is all words, and stands above a column of numbers or dates."""
    columns = zip(*(row for row in body if len(row) == len(top)), strict=True)
    words = all(cell not in _MISSING and not _is_value(cell) for cell in top)
    return words and not any(_fitting(top, body)) and any(_are_values(set(c)) for c in columns)


def _are_values(cells: set[str]) -> bool:
    return not cells <= _MISSING and all(map(_is_value, cells - _MISSING))


def _is_value(cell: str) -> bool:
    """Tell whether a cell is a number, an interval, a time or a date."""
    dates = (read_date(cell, order, first_year=2000) for order in ("dmy", "mdy"))
    return bool(read_interval(cell, ",") or read_time(cell) or any(dates))
