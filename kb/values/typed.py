"""Values as the engine holds them, and as Python and formulas see them.

The engine holds only text, floats and intervals, which sort and hash quickly. Callers and formulas
get each value in its own type.
"""

from collections.abc import Callable
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any, Self

from kb.errors import LimitError
from kb.runtime.numbers import exact_number, to_decimal
from kb.values.structured import plain_text


class AnyValue(str):
    """A value of the kind `any` that is no text, such as a list: its text, with the `value`.

    It never equals a plain text, so the number 1 stays apart from "1".
    """

    value: object

    def __new__(cls, value: object) -> Self:
        text = super().__new__(cls, plain_text(value))
        text.value = value
        return text

    def __reduce__(self) -> tuple[type[Self], tuple[object]]:
        return type(self), (self.value,)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AnyValue) and str.__eq__(self, other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__


# Stands for a missing value among the texts of a list.
MISSING_ITEM = AnyValue(None)


def from_text(kind: str, text: str) -> Any:
    """Return the engine's value, given the text that `write_value` makes of it."""
    if isinstance(text, AnyValue):
        return text
    if kind == "interval":
        return tuple(map(exact_number, text.strip("[]").split(",")))
    return exact_number(text) if kind in ("number", "integer") else text


def to_python(kind: str, value: Any) -> Any:
    """Return the engine's value of an attribute of this kind in its own type.

    >>> to_python("number", 19.9), to_python("boolean", "true"), to_python("date", "2024-01-31")
    (Decimal('19.9'), True, datetime.date(2024, 1, 31))
    """
    return None if value is None else TO_PYTHON[kind](value)


def from_python(kind: str, value: object) -> Any:
    """Return a formula's result as the engine holds a value of this kind.

    Raises:
        ValueError: The result is of another kind.
        LimitError: It is a number beyond the range of floats.
    """
    if value is None:
        return None
    if kind == "any":
        return value if type(value) is str else AnyValue(value)
    if not isinstance(value, _TYPES[kind]):
        raise ValueError(f"expected {_EXPECTED[kind]}, found {plain_text(value)}")
    if not isinstance(value, Decimal):
        return _text(value)
    if (number := exact_number(value)) is None:
        raise LimitError(f"a number's size must be from 1e-323 to 1e308, found {value:.3g}")
    if kind == "integer" and not number.is_integer():
        raise ValueError(f"expected a whole number, found {plain_text(value)}")
    return number


def _text(value: object) -> str:
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return value.isoformat() if isinstance(value, date | time) else plain_text(value)


def _date(text: str) -> date:
    return datetime.fromisoformat(text) if "T" in text else date.fromisoformat(text)


def _unwrapped(value: object) -> object:
    return value.value if isinstance(value, AnyValue) else value


# For each kind, the function behind `to_python`. None of them takes a missing value.
TO_PYTHON: dict[str, Callable[[Any], object]] = {
    "symbol": str,
    "boolean": "true".__eq__,
    "number": to_decimal,
    "integer": to_decimal,
    "date": _date,
    "time": time.fromisoformat,
    "interval": lambda ends: [to_decimal(end) for end in ends],
    "any": _unwrapped,
}
_TYPES: dict[str, type | tuple[()]] = {
    "symbol": str,
    "boolean": bool,
    "number": Decimal,
    "integer": Decimal,
    "date": date,
    "time": time,
    "interval": (),
}
_EXPECTED = {
    "symbol": "text",
    "boolean": "true or false",
    "number": "a number",
    "integer": "a whole number",
    "date": "a date",
    "time": "a time of day",
    "interval": "an interval",
}
