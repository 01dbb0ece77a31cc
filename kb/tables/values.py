"""Attributes, and what a cell or the value of a case means for one."""

import math
import re
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from numbers import Real
from typing import Literal

from kb.errors import CaseError
from kb.text import listed

Kind = Literal["symbol", "number", "integer", "date", "interval"]
Interval = tuple[float, float]
# A symbol is its text, a date its ISO text (which sorts by time), a missing value None.
Value = str | float | Interval

ORDERED: frozenset[Kind] = frozenset({"number", "integer", "date"})
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)


@dataclass(frozen=True)
class Attribute:
    """What is known of one attribute, with all that is needed to read its values again.

    `values` are the symbols that a table or rule names. When `declared`, no other is allowed.
    """

    name: str
    kind: Kind = "symbol"
    values: tuple[str, ...] = ()
    declared: bool = False
    na: tuple[str, ...] = ("", "?")

    @cached_property
    def known(self) -> frozenset[str]:
        """The symbols of `values`, for quick look-up."""
        return frozenset(self.values)

    def read(self, raw: object) -> Value | None:
        """Return what a typed text or a Python object means here; None if it is missing.

        >>> Attribute("age", "number").read(" 5.0"), Attribute("code").read(7)
        (5.0, '7')
        """
        if raw is None or (isinstance(raw, float) and math.isnan(raw)):
            return None
        text = raw.strip() if isinstance(raw, str) else write_value(raw)
        if text in self.known:
            return text
        if text in self.na:
            return None
        if self.kind == "symbol":
            if self.declared:
                raise self._refusal(text, listed(self.values, last="or", most=12))
            return text
        if self.kind == "date":
            return text
        if not NUMBER.fullmatch(text):
            raise self._refusal(text, "a number")
        if self.kind == "integer" and not float(text).is_integer():
            raise self._refusal(text, "a whole number")
        return float(text)

    def _refusal(self, text: str, expected: str) -> CaseError:
        return CaseError(f"{self.name}: expected {expected}, found {text!r}")


def write_value(value: object) -> str:
    """Write a value as the shortest text that reads back as the same value.

    >>> write_value(5.0), write_value(0.1), write_value((2.0, 6.5)), write_value(None)
    ('5', '0.1', '[2,6.5]', '')
    """
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Real) and not isinstance(value, int):
        return repr(float(value) + 0.0).removesuffix(".0")
    if isinstance(value, tuple | list):
        return f"[{','.join(map(write_value, value))}]"
    if isinstance(value, date | datetime):
        return value.isoformat().removesuffix("T00:00:00")
    return str(value)
