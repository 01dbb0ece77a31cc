"""Attributes, and what a cell or the value of a case means for one."""

import json
import math
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Literal, get_args
from uuid import UUID

from kb.errors import CaseError, LimitError
from kb.runtime.numbers import LongNumber, exact_number, to_decimal
from kb.runtime.options import option_text
from kb.runtime.text import listed
from kb.values.spelling import (
    SHEET_ERRORS,
    USUAL_NA,
    composed,
    folded,
    read_boolean,
    read_date,
    read_interval,
    read_number,
    read_time,
    unit_of,
    write_date,
    write_time,
)

# `any` is what only formulas make and read: a duration, a list or a record.
Kind = Literal["symbol", "boolean", "number", "integer", "date", "time", "interval", "any"]
Interval = tuple[float, float]
# A symbol is its text, a boolean "true" or "false", a date or a time its ISO text (which sorts by
# time), a number a float (see `kb.runtime.numbers`), and a missing value None.
Value = str | float | Interval

COLUMN_KINDS: tuple[Kind, ...] = tuple(kind for kind in get_args(Kind) if kind != "any")
ORDERED: frozenset[Kind] = frozenset({"number", "integer", "date", "time"})
NUMERIC: frozenset[Kind] = frozenset({"number", "integer"})
_MAX_SHOWN = 60
_MOMENT = re.compile(r"\d+[-/.: ]")
_SYMBOL_TYPES = (str, int, float, date, time, timedelta, UUID)
_EXPECTED = {
    "boolean": "true or false",
    "date": "a date such as 2024-01-31",
    "time": "a time such as 08:30",
    "interval": "an interval such as [2,6]",
}


class Percentage(float):
    """The number in a sheet's cell that is shown as a percentage: 0.8 for 80%."""


@dataclass(frozen=True)
class Attribute:
    """What is known of one attribute, with all that is needed to read its values again.

    Attributes:
        values: The symbols that a table or rule names. When `declared`, no other is allowed.
        na: The texts that stand for a blank.
        fold: Whether a symbol may be spelt in another letter case or spacing.
        decimal: The decimal mark of its numbers, whose digits may be `grouped` in thousands.
        unit: The sign beside its numbers. With "%", 80% is 80; with `fractions`, it is 0.8.
        date_order: Such as "dmy". A year of two digits lies in the century from `first_year`.
        date_pattern: How a file declares its dates or times to be spelt, as `strptime` takes it.
        parts: The columns of a decision that joins several.
        optional: Whether a blank is a missing value, rather than an unknown one.
        low: The least number, date or time that it may have; `high` is the greatest.
        order: Its symbols, from the lowest up.
        direction: 1 if more of it never lowers the decision, -1 if it never raises it, else 0.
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
    direction: int = 0
    first_year: int = 0
    date_pattern: str = ""
    fractions: bool = False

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
        """Return what a typed text or a Python object means here; None if it is blank.

        Text is read by this attribute's marks, or else by any others if they all agree.

        >>> age = Attribute("age", "number", high=120)
        >>> age.read(" 5.0"), age.read("2,5"), age.read("n/a"), Attribute("code").read(7)
        (5.0, 2.5, None, '7')

        Raises:
            CaseError: The value is of another kind, or outside the declared list or range.
        """
        # The usual values return at once.
        if type(raw) is str:
            if raw in self.known:
                return raw
        elif type(raw) is float:
            if self.kind == "number" and self._ends[0] < raw < self._ends[1]:
                return raw + 0.0
        elif type(raw) is int and raw.bit_length() < 53:
            low, high = self._ends
            if self.kind in NUMERIC and low < raw < high:
                return float(raw)
        value: Value | None = self._read(raw)
        return value

    def _read(self, raw: object) -> Any:
        if self.kind == "any":
            from kb.values.typed import AnyValue, from_python

            return raw if isinstance(raw, AnyValue) else from_python("any", self._structured(raw))
        if type(raw) is not str:
            raw = plain(raw)
        if raw is None:
            return None
        text = write_value(raw).strip()
        if text in self.known:
            return text
        if text in self._blanks:
            return None
        if self.kind == "symbol":
            return self._symbol(raw, text)
        value = self._parse(text) if isinstance(raw, str) else self._convert(raw, text)
        if value is None:
            value = self._only_reading(text)
        return self._checked(value, text)

    def _structured(self, raw: object) -> object:
        """Read a value for a formula. Text may be JSON, or a number, date or duration."""
        from kb.values.structured import read_temporal, to_feel_value

        try:
            if not isinstance(raw, str):
                return to_feel_value(raw if isinstance(raw, list | Decimal) else plain(raw))
            text = raw.strip()
            if text in self.na:
                return None
            try:
                document = json.loads(text, parse_float=Decimal, parse_int=Decimal)
            except (ValueError, ArithmeticError, RecursionError):
                document = read_temporal(text)
                if document is None:
                    document = {"true": True, "false": False}.get(text.lower(), raw)
            return to_feel_value(document)
        except (CaseError, LimitError) as error:
            raise CaseError(f"{self.name}: {error}") from None

    def _parse(self, text: str) -> Value | None:
        if self.date_pattern:
            with suppress(ValueError, OverflowError, re.error):
                moment = datetime.strptime(text, self.date_pattern)
                return write_time(moment.timetz()) if self.kind == "time" else write_date(moment)
        match self.kind:
            case "boolean":
                return read_boolean(text)
            case "date":
                return read_date(text, self.date_order, self.first_year)
            case "time":
                return read_time(text)
            case "interval":
                return read_interval(text, self.decimal)
        return self._parse_number(text, self.decimal, self.grouped, self.unit)

    def _parse_number(self, text: str, decimal: str, grouped: bool, unit: str) -> float | None:
        if self.fractions and text.endswith("%"):
            number = read_number(text, decimal, grouped, "%")
            return None if number is None else exact_number(to_decimal(number).scaleb(-2))
        return read_number(text, decimal, grouped, unit)

    def _convert(self, raw: object, text: str) -> Value | None:
        """Read a Python object, whose `text` has none of a table's marks."""
        if self.kind in NUMERIC:
            if isinstance(raw, Percentage) and self.unit == "%":
                return exact_number(to_decimal(raw).scaleb(2))
            return read_number(text)
        return self._parse(text)

    def _only_reading(self, text: str) -> Value | None:
        """Return the meaning of a text that has only one, whatever the marks."""
        readings: set[Value | None] = set()
        if self.kind == "date" and not self.date_order:
            readings = {read_date(text, order, self.first_year) for order in ("dmy", "mdy")}
        elif self.kind in NUMERIC:
            # A bare rule does not tell whether its numbers are percentages or fractions.
            unit = self.unit or unit_of(text).replace("%", "")
            by_mark = {mark: self._parse_number(text, mark, True, unit) for mark in ".,"}
            if self.grouped and by_mark[self.decimal] is not None:
                return by_mark[self.decimal]
            readings = set(by_mark.values())
        readings.discard(None)
        return readings.pop() if len(readings) == 1 else None

    def _checked(self, value: Any, text: str) -> Any:
        """Return what was read from a text, unless that failed or lies outside the range."""
        if value is None:
            raise self._refusal(text, _EXPECTED.get(self.kind, "a number"), self._advice(text))
        if value in self.na_numbers:
            return None
        if self.kind == "integer" and not value.is_integer():
            raise self._refusal(text, "a whole number")
        if self.kind == "interval" and value[0] > value[1]:
            raise self._refusal(text, "an interval with its lower end first")
        if self.low is not None and value < self.low:
            raise self._refusal(text, f"at least {write_value(self.low)}")
        if self.high is not None and value > self.high:
            raise self._refusal(text, f"at most {write_value(self.high)}")
        return value

    def _advice(self, text: str) -> str:
        """Say what keeps a text that is nearly right from being read."""
        orders = [self.date_order] if self.date_order else ["dmy", "mdy"]
        if self.kind == "date" and any(read_date(text, order, self.first_year) for order in orders):
            return f"; for a day or month that comes first, use {option_text('date_order')}"
        if self.kind == "date" and any(read_date(text, order, 2000) for order in orders):
            return f"; for a year of two digits, use {option_text('first_year')}"
        if self.kind in NUMERIC and read_number(text, ",") is not None:
            return "; its comma may stand for decimals or for thousands"
        if self.kind in NUMERIC and read_number(text, ",", unit="%") is not None:
            return "; write 80% as the rules do, as 80 or as 0.8"
        return ""

    def _symbol(self, raw: object, text: str) -> str:
        """Return the known symbol that a value spells in another way, or else a new symbol."""
        symbol = composed(text)
        if found := self._spelt.get(folded(text) if self.fold else symbol):
            return found
        if self._truths and (truth := read_boolean(text)):
            if folded(text) in self._truths:
                return self._truths[folded(text)]
            if truth in self._truths:
                return self._truths[truth]
            raise self._refusal(text, listed(self._truths, last="or"))
        if found := self._symbol_meant(raw, text):
            return found
        # Beside words, True is a mistake rather than one more word.
        misplaced_truth = isinstance(raw, bool) and self.values
        if isinstance(raw, _SYMBOL_TYPES) and not self.declared and not misplaced_truth:
            return symbol
        expected = listed(self.values, last="or", most=12)
        raise self._refusal(text, expected if self.declared else f"text such as {expected or 'a'}")

    def _symbol_meant(self, raw: object, text: str) -> str | None:
        """Return the symbol that spells the same truth value, number, date or time."""
        if isinstance(raw, bool):
            return next((each for each in self.values if each.lower() == text), None)
        if isinstance(raw, Percentage):
            shown = write_value(to_decimal(raw).scaleb(2)) + "%"
            if shown in self.known:
                return shown
        if isinstance(raw, int | float):
            return self._by_number.get(read_number(text))
        if not self._by_moment:
            return None
        moments = {read_time(text), read_date(text, "dmy"), read_date(text, "mdy")} - {None}
        found = next(filter(None, map(self._by_moment.get, moments)), None)
        if found and len(moments) > 1:
            raise self._refusal(text, f"a date such as {found}")
        return found

    @cached_property
    def _ends(self) -> tuple[Any, Any]:
        """The numbers strictly between these two need no further check."""
        if self.na_numbers:
            return 0, 0
        return (
            -math.inf if self.low is None else self.low,
            math.inf if self.high is None else self.high,
        )

    @cached_property
    def _blanks(self) -> frozenset[str]:
        """The texts that mean no value. `N/A` may be a word, but not beside only yes and no."""
        among_words = self.kind == "symbol" and (self.declared or not self._truths)
        usual = SHEET_ERRORS if among_words else USUAL_NA
        return usual.union(self.na) if self.na else frozenset()

    @cached_property
    def _spelt(self) -> dict[str, str]:
        """The symbols by the form that their other spellings share."""
        key = folded if self.fold else composed
        return {key(symbol): symbol for symbol in reversed(self.values)}

    @cached_property
    def _truths(self) -> dict[str, str]:
        """Both symbols, if they are true and false or yes and no, under their usual spelling."""
        named = {symbol.lower(): symbol for symbol in self.values}
        for pair in (("true", "false"), ("yes", "no")):
            if named and named.keys() <= set(pair):
                return named if self.declared else {word: named.get(word, word) for word in pair}
        return {}

    @cached_property
    def _by_number(self) -> dict[float | None, str]:
        """The symbols that Python's numbers stand for."""
        numbers = ((read_number(symbol), symbol) for symbol in reversed(self.values))
        return {number: symbol for number, symbol in numbers if number is not None}

    @cached_property
    def _by_moment(self) -> dict[str | None, str]:
        """The symbols that are dates or times, by their ISO text."""
        symbols = filter(_MOMENT.match, reversed(self.values))
        moments = ((read_time(symbol) or read_date(symbol), symbol) for symbol in symbols)
        return {moment: symbol for moment, symbol in moments if moment}

    def _refusal(self, text: str, expected: str, advice: str = "") -> CaseError:
        shown = text if len(text) <= _MAX_SHOWN else text[:_MAX_SHOWN] + "..."
        return CaseError(f"{self.name}: expected {expected}, found {shown!r}{advice}")


def plain(raw: Any) -> object:
    """Turn a value of numpy or pandas into one of Python; None if it stands for no value."""
    kind = type(raw).__name__
    if kind in ("NAType", "NaTType", "MaskedConstant"):
        return None
    if kind in ("float32", "float16", "longdouble"):
        # By way of text, so that a narrow 0.1 is 0.1.
        raw = float(str(raw))
    elif kind in ("Period", "Interval"):
        raw = str(raw)
    elif kind == "Timedelta":
        raw = raw.to_pytimedelta()
    elif kind in ("datetime64", "timedelta64"):
        raw = raw.astype(f"{kind}[us]").item()
    elif isinstance(raw, Decimal):
        raw = None if raw.is_nan() else exact_number(raw) or float(raw)
    elif isinstance(raw, bytes):
        raw = raw.decode(errors="backslashreplace")
    elif isinstance(raw, Enum):
        raw = raw.value
    elif hasattr(raw, "tolist"):
        raw = list(raw) if getattr(raw, "ndim", 0) else raw.tolist()
    elif isinstance(raw, Real) and not isinstance(raw, Integral | float):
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
    if isinstance(value, LongNumber):
        return repr(value)
    if isinstance(value, int):
        # `str` refuses an integer of thousands of digits.
        return str(Decimal(value))
    if isinstance(value, Decimal) and (number := exact_number(value)) is not None:
        return write_value(number)
    if isinstance(value, float | Real) and not isinstance(value, Integral):
        text = repr(float(value) + 0.0).removesuffix(".0")
        # An account number is written in full.
        return format(Decimal(text), "f") if 1e16 <= abs(float(value)) < 1e21 else text
    if isinstance(value, tuple | list):
        return f"[{','.join(map(write_value, value))}]"
    if isinstance(value, date):
        return write_date(value)
    return write_time(value) if isinstance(value, time) else str(value)
