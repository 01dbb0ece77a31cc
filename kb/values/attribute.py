"""Attributes, and what a cell or the value of a case means for one."""

import math
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from numbers import Integral, Real
from typing import Literal

from kb.errors import CaseError
from kb.runtime.text import listed
from kb.values.spelling import NUMBER as NUMBER
from kb.values.spelling import folded, read_date, read_interval, read_number, write_date

# `any` is what only formulas make and read: a duration, a list or a record.
Kind = Literal["symbol", "boolean", "number", "integer", "date", "time", "interval", "any"]
Interval = tuple[float, float]
# A symbol is its text, a boolean "true" or "false", a date or a time its ISO text (which sorts by
# time), a number a float (see `kb.runtime.numbers`), and a missing value None.
Value = str | float | Interval

ORDERED: frozenset[Kind] = frozenset({"number", "integer", "date", "time"})
NUMERIC: frozenset[Kind] = frozenset({"number", "integer"})
_MAX_SHOWN = 60


@dataclass(frozen=True)
class Attribute:
    """What is known of one attribute, with all that is needed to read its values again.

    `values` are the symbols that a table or rule names. When `declared`, no other is allowed.
    With `fold`, a symbol may be spelt in another case or spacing. `decimal`, `grouped` (in
    thousands) and `unit` tell how numbers are written, and `date_order` how dates are. `parts`
    names the columns of a decision that joins several. A blank is a missing value where the
    attribute is `optional`. `low` and `high` bound a number, date or time, and `order` lists
    symbols from the lowest up.
    """

    name: str
    kind: Kind = "symbol"
    values: tuple[str, ...] = ()
    declared: bool = False
    na: tuple[str, ...] = ("", "?")
    fold: bool = False
    decimal: str = "."
    grouped: bool = False
    unit: str = ""
    date_order: str = ""
    parts: tuple[str, ...] = ()
    optional: bool = False
    low: float | str | None = None
    high: float | str | None = None
    order: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        # JSON gives lists, and `Attribute(**stored)` must equal what was stored.
        for name in ("values", "na", "parts", "order"):
            object.__setattr__(self, name, tuple(getattr(self, name)))

    @cached_property
    def known(self) -> frozenset[str]:
        """The symbols of `values`, for quick look-up."""
        return frozenset(self.values)

    @cached_property
    def na_numbers(self) -> frozenset[float]:
        """The marks of `na` that are numbers, such as -999. Any spelling of them is missing."""
        numbers = (read_number(mark, self.decimal) for mark in self.na)
        return frozenset(number for number in numbers if number is not None)

    def read(self, raw: object) -> Value | None:
        """Return what a typed text or a Python object means here; None if it is missing.

        >>> Attribute("age", "number").read(" 5.0"), Attribute("code").read(7)
        (5.0, '7')
        """
        if type(raw) is str:
            return raw if raw in self.known else self._read_text(raw.strip())
        if type(raw) is float:
            # The difference is not 0 for NaN and the infinities.
            if self.kind == "number" and raw - raw == 0 and raw not in self.na_numbers:
                return raw + 0.0
        elif type(raw) is int and self.kind in NUMERIC and raw.bit_length() < 64:
            return None if raw in self.na_numbers else float(raw)
        return self._read_object(plain(raw))

    def _read_text(self, text: str) -> Value | None:
        if text in self.known:
            return text
        if text in self.na:
            return None
        if self.kind == "symbol":
            return self._symbol(text)
        if self.kind == "date":
            if day := read_date(text, self.date_order):
                return day
            raise self._refusal(text, "a date such as 2024-01-31")
        if self.kind == "interval":
            return self._interval(read_interval(text, self.decimal), text)
        return self._number(read_number(text, self.decimal, self.grouped, self.unit), text)

    def _read_object(self, raw: object) -> Value | None:
        if raw is None:
            return None
        text = write_value(raw).strip()
        if isinstance(raw, bool | int | float) and self.kind == "symbol":
            key = text if isinstance(raw, bool) else raw
            return self._read_text(text if text in self.known else self._meant.get(key, text))
        if isinstance(raw, int | float | tuple) and self.kind != "symbol":
            # Python's numbers are not spelt as the table's were.
            if self.kind == "interval":
                return self._interval(read_interval(text), text)
            if self.kind in NUMERIC:
                return self._number(read_number(text), text)
        return self._read_text(text)

    def _symbol(self, text: str) -> str:
        if self.fold and (symbol := self._spelt.get(folded(text))):
            return symbol
        if self.declared:
            raise self._refusal(text, listed(self.values, last="or", most=12))
        return text

    def _number(self, number: float | None, text: str) -> float | None:
        if number is None:
            raise self._refusal(text, "a number")
        if number in self.na_numbers:
            return None
        if self.kind == "integer" and not number.is_integer():
            raise self._refusal(text, "a whole number")
        return number

    def _interval(self, ends: Interval | None, text: str) -> Interval:
        if ends is None:
            raise self._refusal(text, "an interval such as [2,6]")
        if ends[0] > ends[1]:
            raise self._refusal(text, "an interval with its lower end first")
        return ends

    @cached_property
    def _spelt(self) -> dict[str, str]:
        return {folded(symbol): symbol for symbol in reversed(self.values)}

    @cached_property
    def _meant(self) -> dict[object, str]:
        """The symbols that Python's numbers and truth values stand for."""
        meant: dict[object, str] = {}
        for symbol in reversed(self.values):
            number = read_number(symbol)
            meant[symbol.lower() if number is None else number] = symbol
        return meant

    def _refusal(self, text: str, expected: str) -> CaseError:
        shown = text if len(text) <= _MAX_SHOWN else text[:_MAX_SHOWN] + "..."
        return CaseError(f"{self.name}: expected {expected}, found {shown!r}")


def plain(raw: object) -> object:
    """Turn a value of numpy or pandas into one of Python; None if it stands for no value."""
    kind = type(raw).__name__
    if kind in ("NAType", "NaTType"):
        return None
    if kind in ("float32", "float16", "Decimal"):
        # By way of text, so that a narrow 0.1 is 0.1.
        raw = float(str(raw))
    elif kind == "datetime64" and hasattr(raw, "astype"):
        raw = raw.astype("datetime64[us]").item()
    elif hasattr(raw, "tolist"):
        raw = raw.tolist()
    elif isinstance(raw, Real) and not isinstance(raw, Integral):
        raw = float(raw)
    if isinstance(raw, tuple | list):
        return tuple(map(plain, raw))
    return None if isinstance(raw, float) and math.isnan(raw) else raw


def write_value(value: object) -> str:
    """Write a value as the shortest text that reads back as the same value.

    >>> write_value(5.0), write_value(0.1), write_value((2.0, 6.5)), write_value(None)
    ('5', '0.1', '[2,6.5]', '')
    """
    if type(value) is str:
        return value
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float | Real) and not isinstance(value, int):
        return repr(float(value) + 0.0).removesuffix(".0")
    if isinstance(value, tuple | list):
        return f"[{','.join(map(write_value, value))}]"
    if isinstance(value, date):
        return write_date(value)
    return str(value)
