"""Telling the columns that name objects from those that describe them."""

import re

import numpy as np

from kb.tables.table import Column
from kb.values.attribute import NUMERIC

# In fewer rows than these, chance alone makes columns unique, or makes them count from 1.
_LONG = 20
_TINY = 5
_NEARLY_ALL = 0.9
_YEARS = range(1000, 2200)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|#")
_KEYS = frozenset({"id", "uuid", "guid", "key", "nr", "no", "#", "lp", "rowid", "serial"})
_COUNTERS = frozenset({"index", "idx", "row", "number", "num", "unnamed", "record", "code"})
_LABELS = frozenset({"name", "surname", "email"})
_SERIAL = re.compile(r"(\D{1,30})\d+")


def names_objects(column: Column, *, first: bool, unnamed: bool) -> bool:
    """Tell whether a column holds row numbers, codes or names. Being unique is not enough."""
    attribute, rows = column.attribute, int(np.count_nonzero(column.codes))
    if len(column.values) < max(2, _NEARLY_ALL * rows) or 2 * rows < len(column.codes):
        return False
    words = [word.lower() for word in _WORD.findall(column.name)] or [""]
    keyed = unnamed or words[-1] in _KEYS or words[0] in ("id", "unnamed")
    if attribute.kind in NUMERIC:
        return _are_keys(column, keyed, first, words[-1] in _COUNTERS)
    if attribute.kind != "symbol" or attribute.declared:
        return False
    if keyed or rows >= _LONG:
        return True
    if rows < _TINY:
        return False
    stems = {match and match[1] for match in map(_SERIAL.fullmatch, attribute.values)}
    return words[-1] in _LABELS | _COUNTERS or (first and len(stems) == 1 and None not in stems)


def _are_keys(column: Column, keyed: bool, first: bool, counter: bool) -> bool:
    if not (keyed or first or counter):
        return False
    numbers = np.array(column.values)
    if (numbers != np.floor(numbers)).any():
        return False
    if keyed or (counter and first and len(numbers) >= _LONG):
        return True
    start, rows = int(numbers[0]), len(column.codes)
    if len(numbers) != rows or numbers[-1] - start != rows - 1 or rows < _TINY:
        return False
    ascending = bool((np.diff(column.codes) == 1).all())
    if counter or (start in (0, 1) and (ascending or rows >= _LONG)):
        return True
    return rows >= _LONG and start >= _YEARS.stop
