"""The typing step: from the cells of a column, as written, to a coded column."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from kb.errors import TableError
from kb.runtime.bits import Codes
from kb.runtime.text import listed
from kb.tables.coding import (
    SHORT,
    column_from,
    column_of,
    factorise,
    number_column,
    plain_numbers,
    read_cells,
    read_distinct,
)
from kb.tables.guessing import CODE, Guesser, Notes
from kb.tables.raw import MAX_CELL_LENGTH, Raw, too_long
from kb.tables.table import Column
from kb.values.attribute import NUMERIC, Attribute, Value, write_value
from kb.values.spelling import folded, read_date, read_number

_EXACT = 2**53
_VARIED = 32


@dataclass(frozen=True)
class ColumnParser:
    """Types the columns of one source, and notes what it guesses."""

    raw: Raw
    guesser: Guesser

    def known(self, series: pl.Series, attribute: Attribute) -> Column:
        """Read a column of a known kind, finding only how its values are spelt."""
        if attribute.kind in NUMERIC and series.dtype.is_numeric():
            return self._numbers(series, attribute)
        if attribute.kind in NUMERIC and (many := self._many_numbers(series, attribute)):
            return many
        cells, codes = self._distinct(series)
        return self._column(self.guesser.spell(attribute, _texts(cells, attribute)), cells, codes)

    def guessed(self, series: pl.Series, base: Attribute) -> Column:
        """Read a column as its type in a frame says, or else as its texts suggest."""
        dtype = series.dtype
        if dtype.is_numeric() and _exact(series):
            return self._numbers(series, self.guesser.read_as(replace(base, kind="number")))
        if dtype in (pl.Date, pl.Datetime):
            return self.known(series, self.guesser.read_as(replace(base, kind="date")))
        if dtype == pl.Time:
            return self.known(series, self.guesser.read_as(replace(base, kind="time")))
        if isinstance(dtype, pl.Categorical | pl.Boolean) and not self.raw.grid:
            return self.known(series, replace(base, fold=True))
        if many := self._many_numbers(series, base):
            return many
        cells, codes = self._distinct(series)
        if dtype.is_nested():
            cells = [write_value(cell) for cell in cells]
        texts, first = _texts(cells, base), partial(self._first, cells, codes)
        attribute = self.guesser.guess(base, texts, first)
        if attribute.fold and (strays := _strays(texts)):
            kind, words = strays
            self.guesser.notes.add(
                f"{base.name}: read as symbols, since {first(words)} is not a {kind}; "
                "if it marks a missing cell, use --na"
            )
            self.guesser.notes.doubted.add(base.name)
        return self._column(attribute, cells, codes)

    def _first(self, cells: Sequence[object], codes: Codes, texts: Collection[str]) -> str:
        """Tell which of some texts comes first in a column, and where."""
        row = int(np.array([str(cell).strip() in texts for cell in cells])[codes].argmax())
        return f"{str(cells[codes[row]]).strip()[:40]!r} in {self.raw.place(row)}"

    def _many_numbers(self, series: pl.Series, base: Attribute) -> Column | None:
        """Read varied numbers in one pass, if the guess from the first rows holds for all."""
        head = series.head(SHORT).to_list() if series.dtype == pl.String else []
        sample = _texts(head, base)
        if len(sample) < _VARIED or all(str(cell)[:1].isalpha() for cell in head):
            return None
        trial = replace(self.guesser, notes=Notes())
        if base.kind in NUMERIC:
            number = trial.spell(base, sample)
        else:
            number = trial.guess(
                base, sample, partial(self._first, head, np.arange(len(head), dtype=np.int32))
            )
        if number.kind not in NUMERIC or any("ambiguous" in text for text in trial.notes.names):
            return None
        numbers = plain_numbers(series, number)
        others = series.filter(np.isnan(numbers)).drop_nulls().str.strip_chars()
        short = len(series) == len(head)
        if not others.is_in(number.na).all() or (
            not short and base.kind not in NUMERIC and series.str.contains(CODE).any()
        ):
            return None
        self.guesser.notes.extend(trial.notes)
        return number_column(number, numbers, head if short else None)

    def _numbers(self, series: pl.Series, attribute: Attribute) -> Column:
        cells, errors = read_cells(series, attribute)
        if errors:
            raise self._refusal(min(errors), errors[min(errors)])
        return column_from(attribute, cells)

    def _distinct(self, series: pl.Series) -> tuple[list[object], Codes]:
        cells, codes = factorise(series)
        for code, cell in enumerate(cells):
            if type(cell) is str and len(cell) > MAX_CELL_LENGTH:
                row = int((codes == code).argmax())
                raise too_long(f"{self.raw.source}, {self.raw.place(row)}")
        return cells, codes

    def _column(self, attribute: Attribute, cells: Sequence[object], codes: Codes) -> Column:
        values, _, errors = read_distinct(cells, codes, attribute)
        if errors:
            row = int(np.isin(codes, list(errors)).argmax())
            message = errors[int(codes[row])]
            if attribute.kind == "date" and not attribute.date_order:
                message += "; for a day or month that comes first, use --date-order"
            elif attribute.kind == "interval":
                message += f"; --type {attribute.name}=symbol reads the column as text"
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
        self.guesser.notes.add(
            f"{name}: merged spellings that differ only in case or spacing, reading {pairs}; "
            f"--type {name}=symbol keeps them apart"
        )
        return [merged.get(value, value) if isinstance(value, str) else value for value in values]

    def _refusal(self, row: int, message: str) -> TableError:
        return TableError(f"{self.raw.source}, {self.raw.place(row)}, column {message}")


def _texts(cells: Iterable[object], attribute: Attribute) -> set[str]:
    return {cell.strip() for cell in cells if type(cell) is str}.difference(attribute.na)


def _exact(series: pl.Series) -> bool:
    """Tell whether floats can hold the numbers of a series."""
    ends = (series.min(), series.max()) if series.dtype.is_integer() else ()
    return all(not isinstance(end, int) or abs(end) <= _EXACT for end in ends)


def _strays(texts: set[str]) -> tuple[str, set[str]] | None:
    """Return the few texts that keep a column from being numbers or dates."""
    if 2 * sum(text[0].isalpha() for text in texts) >= len(texts):
        return None
    for kind, fits in (
        ("number", lambda text: read_number(text, ",") is not None),
        ("date", lambda text: read_date(text, "dmy") or read_date(text, "mdy")),
    ):
        words = {text for text in texts if not fits(text)}
        if 0 < 2 * len(words) < len(texts):
            return kind, words
    return None
