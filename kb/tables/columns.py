"""The typing step: from the cells of a column, as written, to a coded column."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from kb.bits import Codes
from kb.errors import TableError
from kb.tables.coding import (
    SHORT,
    column_of,
    encode_numbers,
    factorise,
    number_column,
    read_distinct,
)
from kb.tables.guessing import CODE, Guesser, Notes
from kb.tables.raw import MAX_CELL_LENGTH, Raw, too_long
from kb.tables.spelling import folded, read_date, read_number
from kb.tables.table import Column
from kb.tables.values import NUMERIC, Attribute, Value, write_value
from kb.text import listed

_EXACT = 2**53


@dataclass(frozen=True)
class Typist:
    """Types the columns of one source, and notes what it guesses."""

    raw: Raw
    guesser: Guesser

    def known(self, series: pl.Series, attribute: Attribute, *, spelt: bool = False) -> Column:
        """Read a column of a known kind. Unless it is `spelt`, find how its values are written."""
        if attribute.kind in NUMERIC and series.dtype.is_numeric():
            return self._numbers(series, attribute)
        if attribute.kind in NUMERIC and (many := self._many_numbers(series, attribute, spelt)):
            return many
        cells, codes = self._distinct(series)
        if not spelt:
            attribute = self.guesser.spell(attribute, _texts(cells, attribute))
        return self._column(attribute, cells, codes)

    def guessed(self, series: pl.Series, base: Attribute) -> Column:
        """Read a column as its type in a frame says, or else as its texts suggest."""
        dtype = series.dtype
        number = replace(base, kind="number")
        if dtype.is_numeric() and _exact(series):
            return self._numbers(series, self.guesser.read_as(number))
        if dtype in (pl.Date, pl.Datetime):
            return self.known(series, self.guesser.read_as(replace(base, kind="date")))
        if isinstance(dtype, pl.Enum | pl.Categorical | pl.Boolean) and not self.raw.grid:
            return self.known(series, replace(base, fold=True))
        if (many := self._many_numbers(series, number)) and not series.str.contains(CODE).any():
            self.guesser.read_as(number)
            return many
        cells, codes = self._distinct(series)
        if dtype.is_nested():
            cells = [write_value(cell) for cell in cells]
        texts = _texts(cells, base)

        def first(some: Iterable[str]) -> str:
            wanted = set(some)
            found = np.array([isinstance(c, str) and c.strip() in wanted for c in cells])[codes]
            row = int(found.argmax())
            return f"{str(cells[codes[row]]).strip()!r:.40} in {self.raw.place(row)}"

        attribute = self.guesser.guess(base, texts, first)
        if attribute.fold and (strays := _strays(texts)):
            kind, words = strays
            self.guesser.notes.add(
                f"{base.name}: read as symbols, since {first(words)} is not a {kind}; "
                "if it marks a missing cell, use --na"
            )
            self.guesser.notes.doubted.add(base.name)
        return self._column(attribute, cells, codes)

    def _many_numbers(
        self, series: pl.Series, number: Attribute, spelt: bool = False
    ) -> Column | None:
        """Read a long column of varied, plain numbers without visiting its texts in Python."""
        if len(series) <= SHORT or series.dtype != pl.String:
            return None
        sample = _texts(list(set(series.head(SHORT).to_list())), number)
        if len(sample) < SHORT // 4 or any(read_number(text, ",") is None for text in sample):
            return None
        notes = Notes()
        if not spelt:
            number = replace(self.guesser, notes=notes).spell(number, sample)
        if number.grouped or any("ambiguous" in text for text in notes.names):
            return None
        numbers, errors = encode_numbers(series, number)
        if errors:
            return None
        for text in notes.names:
            self.guesser.notes.add(text, number.name)
        return number_column(number, numbers)

    def _numbers(self, series: pl.Series, attribute: Attribute) -> Column:
        numbers, errors = encode_numbers(series, attribute)
        if errors:
            raise self._refusal(min(errors), errors[min(errors)])
        return number_column(attribute, numbers)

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
