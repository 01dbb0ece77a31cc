"""The cuts of one ordered column, each as short to write as its gap allows."""

from bisect import bisect_left
from dataclasses import replace
from datetime import datetime
from typing import Any, Final

import numpy as np

from kb.runtime.bits import Codes, Floats, Ints
from kb.tables.table import MISSING, Column
from kb.values.attribute import Value
from kb.values.spelling import write_date

# Up to this power, ten is exact as a float, and so a rounded number is the one that is written.
_EXACT_POWER = 22
# Times of day are measured as moments of this day.
SOME_DAY = "2000-01-02"
_DATE_UNITS: Final = ("Y", "M", "D", "h", "m", "s")


class Cuts:
    """Cuts that are being chosen for `column`."""

    def __init__(self, column: Column) -> None:
        self.column = column
        self._by_code: dict[int, Value] = {}  # each cut, under the first code that reaches it
        self._starts = np.array([MISSING + 1], np.int64)

    @property
    def n_levels(self) -> int:
        return len(self._starts) + 1

    def add(self, lows: Ints | Codes, highs: Ints | Codes) -> None:
        """Put a cut between each low code and the high code beside it."""
        if not len(lows):
            return
        values = self.column.values
        below, above = ([values[c - 1] for c in codes.tolist()] for codes in (lows, highs))
        cuts = _between(self.column, below, above)
        for cut, low, high in zip(cuts, lows.tolist(), highs.tolist(), strict=True):
            self._by_code[bisect_left(values, cut, low, high) + 1] = cut
        self._starts = np.array([MISSING + 1, *sorted(self._by_code)], np.int64)

    def levels(self, codes: Codes) -> Codes:
        """Return the range of each code, from 1; 0 for a missing cell."""
        if len(codes) * 8 < len(self.column.values):
            return np.searchsorted(self._starts, codes, side="right").astype(np.int32)
        lengths = np.diff(self._starts, prepend=0, append=len(self.column.values) + 1)
        return np.repeat(np.arange(self.n_levels, dtype=np.int32), lengths)[codes]

    def done(self) -> Column:
        """Return the column with its cuts."""
        return with_cuts(self.column, tuple(cut for _, cut in sorted(self._by_code.items())))


def _between(column: Column, lows: list[Any], highs: list[Any]) -> list[Value]:
    """Return a short value in each range (low, high]."""
    if column.attribute.kind == "date":
        return list(map(short_date, lows, highs))
    if column.attribute.kind == "time":
        return list(map(short_time, lows, highs))
    cuts = short_numbers(np.array(lows, np.float64), np.array(highs, np.float64)).tolist()
    # Floats may not tell long numbers apart.
    triples = zip(lows, cuts, highs, strict=True)
    return [cut if low < cut <= high else high for low, cut, high in triples]


def with_cuts(column: Column, cuts: tuple[Value, ...]) -> Column:
    """Cut a column. One with gaps gets at least one cut, so that a bound can say "not missing"."""
    return replace(column, cuts=cuts if cuts or column.codes.all() else tuple(column.values[:1]))


def short_numbers(lows: Floats, highs: Floats) -> Floats:
    """Return for each range (low, high] its number of fewest digits that is nearest the middle.

    >>> short_numbers(np.array([61, 1.9, 0.3]), np.array([68, 3.3, 0.30000000000000004])).tolist()
    [65.0, 3.0, 0.30000000000000004]
    """
    cuts, middles = highs.copy(), lows / 2 + highs / 2
    powers = np.floor(np.log10(np.maximum(np.abs(middles), 1))).astype(np.int64)
    left = np.flatnonzero(powers <= _EXACT_POWER)
    while len(left):
        middle, power = middles[left], powers[left]
        up, down = 10.0 ** np.maximum(power, 0), 10.0 ** np.maximum(-power, 0)
        steps = middle * down / up
        nearest = np.floor(steps + 0.5)
        found = np.zeros(len(left), np.bool_)
        for multiple in (nearest + 1, nearest):
            rounded = multiple * up / down + 0.0
            inside = (lows[left] < rounded) & (rounded <= highs[left])
            cuts[left[inside]] = rounded[inside]
            found |= inside
        powers[left] -= 1
        left = left[~found & (power > -_EXACT_POWER) & (np.abs(steps) < 2**53 / 10)]
    return cuts


def short_date(low: str, high: str) -> str:
    """Return the start of a year, else of a month, a day and so on, within (low, high].

    >>> short_date("2023-11-20", "2024-06-09"), short_date("2024-03-02", "2024-03-08T12:00:00")
    ('2024-01-01', '2024-03-05')
    """
    first, last = np.datetime64(low, "us"), np.datetime64(high, "us")
    middle = first + (last - first) // 2
    for unit in _DATE_UNITS:
        before = middle.astype(f"datetime64[{unit}]")
        after = before + np.timedelta64(1, unit)
        if inside := [each for each in (before, after) if first < each <= last]:
            nearest = min(inside, key=lambda each: abs(each - middle))
            moment: datetime = nearest.astype("datetime64[us]").item()
            return write_date(moment)
    return high


def short_time(low: str, high: str) -> str:
    """Return a full hour, else a full minute and so on, within (low, high].

    >>> short_time("09:00:00", "21:00:00"), short_time("08:30:00", "08:50:00")
    ('15:00:00', '08:40:00')
    """
    moment = short_date(f"{SOME_DAY}T{low}", f"{SOME_DAY}T{high}")
    return moment.partition("T")[2]
