"""From the cells of a column, as written, to values: for a known attribute, or for a new one."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from kb.errors import TableError
from kb.runtime.bits import Codes
from kb.runtime.text import listed
from kb.tables.coding import (
    MAX_EXACT,
    SHORT,
    column_from,
    column_of,
    factorise,
    number_column,
    plain_numbers,
    read_cells,
    read_coded,
)
from kb.tables.guessing import CODE, Guesser, Notes, type_option
from kb.tables.known_marks import KnownMarks
from kb.tables.marks import Marks
from kb.tables.options import ReadingOptions, each_name
from kb.tables.raw import MAX_CELL_LENGTH, Raw, too_long
from kb.tables.table import Cells, Column
from kb.values.attribute import NUMERIC, Attribute, Percentage, Value, plain, write_value
from kb.values.spelling import folded, match_names

_VARIED = 32


class ColumnParser:
    """Reads the columns of one chunk of a source.

    The chunks of a source share `shown`, the mark that each column has shown so far.

    Attributes:
        matched: The column of each of the known `attributes` that has one.
        notes: The guesses that were made.
    """

    def __init__(
        self,
        raw: Raw,
        options: ReadingOptions,
        attributes: Mapping[str, Attribute] | None = None,
        shown: dict[str, str] | None = None,
    ) -> None:
        self.raw, self.options = raw, options
        attributes = attributes or {}
        ignored = {raw.find(name) for name in each_name(options.get("ignore"))}
        self.matched = match_names((c for c in raw.cells.columns if c not in ignored), attributes)
        symbols = {c for name, c in self.matched.items() if attributes[name].kind == "symbol"}
        self.notes = Notes({text: [] for text in raw.notes})
        marks = Marks(raw, options, symbols)
        self._guesser = Guesser(self.notes, marks)
        self._known_marks = KnownMarks(marks, {} if shown is None else shown)
        self._series = {series.name: series for series in raw.cells.get_columns()}

    def cells(self, name: str, attribute: Attribute) -> tuple[Cells, dict[int, str]]:
        """Read a column for a known attribute. Also return the message for each refused row.

        Raises:
            TableError: The source leaves the meaning of a cell in doubt.
        """
        series = self._readable(name)
        cells, errors = read_cells(series, self._as_spelt_here(attribute, series))
        return cells._replace(unknown=self.raw.absent.get(name)), errors

    def known(self, name: str, attribute: Attribute) -> Column:
        """Read a column for a known attribute. Raises TableError for the first refused cell."""
        series = self._readable(name)
        column = self._column(series, self._as_spelt_here(attribute, series))
        values = attribute.values if attribute.declared else column.attribute.values
        return replace(column, attribute=replace(attribute, values=values))

    def of_kind(self, name: str, attribute: Attribute) -> Column:
        """Read a new column whose kind is given, finding only how its values are spelt."""
        series, attribute = self._readable(name), self._with_blanks(attribute)
        if attribute.kind in NUMERIC and series.dtype.is_numeric():
            return self._column(series, attribute)
        if attribute.kind in NUMERIC and (many := self._many_numbers(series, attribute)):
            return many
        cells, codes = self._distinct(series)
        return self._new(self._guesser.spell(attribute, _texts(cells, attribute)), cells, codes)

    def guessed(self, name: str) -> Column:
        """Read a new column as the type of its cells says, or else as its texts suggest."""
        series, base = self._readable(name), self._with_blanks(Attribute(name))
        if series.dtype.is_numeric() and _fits_floats(series):
            return self.of_kind(name, self._guesser.read_as(replace(base, kind="number")))
        if series.dtype in (pl.Date, pl.Datetime):
            return self.of_kind(name, self._guesser.read_as(replace(base, kind="date")))
        if series.dtype == pl.Duration:
            raise TableError(
                f"{self.raw.source}, column {name}: cannot learn from durations; give them as "
                f"numbers, or use {type_option('time', name)} if they are times of day"
            )
        if many := self._many_numbers(series, base):
            return many
        cells, codes = self._distinct(series)
        texts = _texts(cells, base) | _stand_ins(cells)
        attribute = self._guesser.guess(base, texts, partial(self.raw.locate, cells, codes))
        return self._new(attribute, cells, codes)

    def _with_blanks(self, attribute: Attribute) -> Attribute:
        """Add the marks for a blank that the source declares, or that the user gave."""
        given = [mark.strip() for mark in each_name(self.options.get("na"))]
        if not given and not self.raw.na:
            return attribute
        na = tuple(dict.fromkeys((*attribute.na, *self.raw.na, *given)))
        return replace(
            attribute, values=tuple(v for v in attribute.values if v not in given), na=na
        )

    def _readable(self, name: str) -> pl.Series:
        if name in self.raw.faults:
            raise TableError(self.raw.faults[name])
        return self._series[name]

    def _as_spelt_here(self, attribute: Attribute, series: pl.Series) -> Attribute:
        return self._known_marks.apply(self._with_blanks(attribute), series)

    def _many_numbers(self, series: pl.Series, base: Attribute) -> Column | None:
        """Read varied numbers in one pass, if the guess from the first rows holds for all."""
        head = series.head(SHORT).to_list() if series.dtype == pl.String else []
        sample = _texts(head, base)
        if len(sample) < _VARIED or all(str(cell)[:1].isalpha() for cell in head):
            return None
        trial = replace(self._guesser, notes=Notes())
        if base.kind in NUMERIC:
            number = trial.spell(base, sample)
        else:
            codes = np.arange(len(head), dtype=np.int32)
            number = trial.guess(base, sample, partial(self.raw.locate, head, codes))
        if number.kind not in NUMERIC or trial.notes.ambiguous:
            return None
        numbers, short = plain_numbers(series, number), len(series) == len(head)
        others = series.filter(np.isnan(numbers)).drop_nulls().str.strip_chars()
        if not others.is_in(number.na).all():
            return None
        if not short and base.kind not in NUMERIC and series.str.contains(CODE).any():
            return None
        self.notes.extend(trial.notes)
        return number_column(number, numbers, head if short else None)

    def _distinct(self, series: pl.Series) -> tuple[list[object], Codes]:
        cells, codes = factorise(series)
        for code, cell in enumerate(cells):
            if type(cell) is str and len(cell) > MAX_CELL_LENGTH:
                row = int((codes == code).argmax())
                raise too_long(f"{self.raw.source}, {self.raw.place(row)}")
        return cells, codes

    def _column(self, series: pl.Series, attribute: Attribute) -> Column:
        if attribute.kind not in NUMERIC or _are_few_integers(series):
            return self._coded(attribute, *self._distinct(series))
        cells, errors = read_cells(series, attribute)
        if errors:
            raise self._refusal(*min(errors.items()))
        return column_from(attribute, cells)

    def _new(self, attribute: Attribute, cells: Sequence[object], codes: Codes) -> Column:
        """Make the column of an attribute that has just been guessed or spelt."""
        if doubtful := self.notes.undecided.get(attribute.name):
            raise self._known_marks.doubt_on_decimal(self._series[attribute.name], doubtful)
        if attribute.kind == "symbol":
            cells = [cell if type(cell) is str else _symbol_text(cell) for cell in cells]
        elif attribute.unit != "%" and Percentage in map(type, cells):
            attribute = replace(attribute, fractions=True)
        return self._coded(attribute, cells, codes)

    def _coded(self, attribute: Attribute, cells: Sequence[object], codes: Codes) -> Column:
        values, errors = read_coded(cells, codes, attribute)
        if errors:
            row, message = min(errors.items())
            if attribute.kind == "interval":
                message += f"; {type_option('symbol', attribute.name)} reads the column as text"
            raise self._refusal(row, message)
        if attribute.fold:
            values = self._merged(attribute.name, values, codes)
        return column_of(attribute, values, codes, cells)

    def _merged(self, name: str, values: list[Value | None], codes: Codes) -> list[Value | None]:
        """Replace spellings that differ only in case or spacing by the commonest of them."""
        keys = {value: folded(value) for value in values if isinstance(value, str)}
        if len(set(keys.values())) == len(keys):
            return values
        counts: Counter[object] = Counter()
        for value, count in zip(values, np.bincount(codes).tolist(), strict=True):
            counts[value] += count
        ranked = sorted(keys, key=lambda text: (counts[text], text))
        usual = {keys[text]: text for text in ranked}
        merged = {text: usual[key] for text, key in sorted(keys.items()) if usual[key] != text}
        pairs = listed((f"{text!r} as {into!r}" for text, into in merged.items()), most=3)
        self.notes.add(
            f"merged spellings that differ only in case or spacing, reading {pairs}; "
            f"{type_option('symbol', name)} keeps them apart",
            name,
        )
        return [merged.get(value, value) if isinstance(value, str) else value for value in values]

    def _refusal(self, row: int, message: str) -> TableError:
        return TableError(f"{self.raw.source}, {self.raw.place(row)}, column {message}")


def _texts(cells: Iterable[object], attribute: Attribute) -> set[str]:
    """Return the cells that are text and not blank, without their padding."""
    return {cell.strip() for cell in cells if type(cell) is str}.difference(attribute.na)


def _stand_ins(cells: Iterable[object]) -> set[str]:
    """Return a text of the same kind for each typed cell. That of a number shows no mark."""
    texts = set()
    for index, cell in enumerate(plain(cell) for cell in cells if type(cell) is not str):
        if isinstance(cell, float) or (type(cell) is int and abs(cell) <= MAX_EXACT):
            texts.add(str(index))
        elif cell is not None:
            texts.add(write_value(cell).strip())
    return texts - {""}


def _symbol_text(cell: object) -> object:
    """Return a cell as a new column of symbols takes it: a list or the like as its text."""
    cell = plain(cell)
    return cell if cell is None or isinstance(cell, int | float) else write_value(cell)


def _are_few_integers(series: pl.Series) -> bool:
    """Tell whether a series holds whole numbers so close together that they need no sorting."""
    low, high = (series.min(), series.max()) if series.dtype.is_integer() else (None, None)
    return (
        isinstance(low, int)
        and isinstance(high, int)
        and high - low < min(SHORT, len(series) / 100)
    )


def _fits_floats(series: pl.Series) -> bool:
    """Tell whether floats can hold the whole numbers of a series; longer ones are codes."""
    ends = (series.min(), series.max()) if series.dtype.is_integer() else ()
    return all(not isinstance(end, int) or abs(end) <= MAX_EXACT for end in ends)
