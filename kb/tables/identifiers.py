"""Telling the columns that name objects from those that describe them."""

import re

import numpy as np

from kb.tables.table import Column
from kb.values.attribute import NUMERIC

# In fewer rows than these, chance alone makes columns unique, or makes them count from 1.
_LONG = 20
_TINY = 5
_NEARLY_ALL = 0.9
# The share of the rows that rare values must fill; a smaller one will do if they are many.
_RARE_SHARE, _RARE_SHARE_OF_MANY, _MANY = 0.5, 0.1, 50
_YEARS = range(1000, 2200)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|#")
_KEYS = frozenset({"id", "uuid", "guid", "key", "nr", "no", "#", "lp", "rowid", "serial"})
_COUNTERS = frozenset({"index", "idx", "row", "number", "num", "unnamed", "record", "code"})
_LABELS = frozenset(
    {"name", "surname", "firstname", "lastname", "fullname", "username"}
    | {"email", "mail", "phone", "address"}
)
_EMAIL = re.compile(r"[^@\s]+@[^@\s.]+\.[^@\s]+")
_SERIAL = re.compile(r"(\D{1,30})\d+")


def names_objects(column: Column, *, first: bool, unnamed: bool) -> bool:
    """Tell whether a column holds row numbers, codes or names. Being unique is not enough."""
    attribute, rows = column.attribute, int(np.count_nonzero(column.codes))
    is_text = attribute.kind == "symbol" and not attribute.declared
    if is_text and _mostly_rare(column, rows):
        return True
    if len(column.values) < max(2, _NEARLY_ALL * rows):
        return False
    if is_text and is_personal(column):
        return True
    if 2 * rows < len(column.codes):
        return False
    words = _words(column.name)
    keyed = unnamed or words[-1] in _KEYS or words[0] in ("id", "unnamed")
    if attribute.kind in NUMERIC:
        return _are_keys(column, keyed, first, words[-1] in _COUNTERS)
    if not is_text:
        return False
    if keyed or rows < _TINY:
        return keyed
    stems = {match and match[1] for match in map(_SERIAL.fullmatch, attribute.values)}
    return words[-1] in _COUNTERS or (first and len(stems) == 1 and None not in stems)


def is_personal(column: Column) -> bool:
    """Tell whether a column's name, or its cells, say that it holds names or addresses."""
    emails = all(_EMAIL.fullmatch(str(value)) for value in column.values[:_LONG])
    return emails or _words(column.name)[-1] in _LABELS


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)] or [""]


def _mostly_rare(column: Column, rows: int) -> bool:
    """Tell whether most values occur once or twice, and are no mere tail beside common ones."""
    counts = np.bincount(column.codes)[1:]
    rare = counts[counts <= 2]
    if rows < _LONG or 2 * len(rare) <= len(counts):
        return False
    share = _RARE_SHARE_OF_MANY if len(rare) >= _MANY else _RARE_SHARE
    return bool(rare.sum() > share * rows)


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
