"""Guessing the kind of a column, and how it spells its values, from its distinct texts."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

from kb.runtime.text import listed
from kb.values.attribute import Attribute
from kb.values.spelling import read_date, read_interval, read_number

# Digits that a number would lose: a leading zero, or more than a float holds.
CODE = r"^[+-]?(0[0-9]+|[0-9]{16,})$"
# What programs write for a number that they do not have.
_USUAL_NA = frozenset(
    spell(mark)
    for mark in ("NA", "N/A", "NaN", "Null", "<NA>", "\\N", "-", ".", "#N/A", "#DIV/0!", "#VALUE!")
    for spell in (str, str.lower, str.upper)
)
_UNIT = re.compile(r"^[-+−]?([$€£¥₹])|([%$€£¥₹]|zł)$")
_THOUSANDS = re.compile(r"[+-]?([1-9]\d{0,2}\.\d{3}|\d{1,3})")
_INTERVAL = re.compile(r"\[\s*[-+]?\.?\d[^\]]*[,;.]|[-+]?[\d.,]+\s*\.\.")
_CODE = re.compile(CODE, re.MULTILINE)
_PLAIN_LINES = re.compile(r"(?:[+-]?+(?:\d++\.?+\d*+|\.\d++)(?:[eE][+-]?+\d++)?+\n)*+", re.ASCII)
_DECIMAL_POINT = re.compile(r"[^.,]*\.(?!\d{3}(\D|$))[^.,]*|\D*0\.\d+\D*")
# With points and a short year, 1.2.10 is more likely a version than a date.
_VERSION = re.compile(r"\d\d?\.\d\.\d\d|\d\.\d\d\.\d\d")
# The decimal mark and whether digits are grouped, the likeliest first, by the mark of the file.
_WAYS = {
    ".": [(".", False), (".", True), (",", False), (",", True)],
    ",": [(",", True), (",", False), (".", False), (".", True)],
    "": [(".", False), (",", False), (".", True), (",", True)],
}


@dataclass
class Notes:
    """Guesses made in reading. Those that differ only in the column are reported as one."""

    names: dict[str, list[str]] = field(default_factory=dict)
    # Columns that are symbols only for a stray word, and so are no names of objects.
    doubted: set[str] = field(default_factory=set)

    def add(self, text: str, name: str | None = None) -> None:
        """Note a guess, about the named column if there is one."""
        self.names.setdefault(text, []).extend([] if name is None else [name])

    def forget(self, name: str) -> None:
        """Take back what was said of how a column is read."""
        for text, names in list(self.names.items()):
            if name in names and text.startswith("read "):
                names.remove(name)
                if not names:
                    del self.names[text]

    def extend(self, other: "Notes") -> None:
        """Take over the guesses of a trial."""
        for text, names in other.names.items():
            self.names.setdefault(text, []).extend(names)

    def worded(self) -> tuple[str, ...]:
        """Return the notes in the order in which they were first made."""
        return tuple(
            f"{listed(names, most=8)}: {text}" if names else text
            for text, names in self.names.items()
        )


@dataclass(frozen=True)
class Guesser:
    """Guesses for one file. `decimal` is the mark that it shows, or that the user `fixed`."""

    notes: Notes
    decimal: str = "."
    fixed: bool = False
    date_order: str = ""

    def guess(
        self, base: Attribute, texts: Collection[str], first: Callable[[Collection[str]], str]
    ) -> Attribute:
        """Return the attribute for a column that holds these texts, none of them missing.

        `first` tells which of some texts comes first, and where.
        """
        marks = _USUAL_NA.intersection(texts)
        rest = [text for text in texts if text not in marks] if marks else texts
        typed = self._typed(base, rest) if len(rest) > bool(marks) else None
        if typed is None:
            return replace(base, fold=True)
        if marks and typed.kind != "symbol":
            self.notes.add(
                f"{base.name}: {first(marks)} is read as missing, among {typed.kind}s; "
                f"--type {base.name}=symbol keeps it"
            )
            return replace(typed, na=(*typed.na, *sorted(marks)))
        return typed

    def spell(self, attribute: Attribute, texts: Collection[str]) -> Attribute:
        """Find how a column of a known kind is spelt. If no way fits, reading names the cell."""
        found = None
        if attribute.kind == "date":
            attribute = replace(attribute, date_order=self.date_order or attribute.date_order)
            fitting = [attribute] if attribute.date_order else self._dates(attribute, texts)
            found = fitting[0] if len(fitting) == 1 else None
        elif attribute.kind == "interval":
            found = self._intervals(attribute, texts)
        elif attribute.kind != "symbol":
            found = self._numbers(attribute, texts) or replace(
                attribute, decimal=self.decimal or "."
            )
        return found or attribute

    def read_as(self, attribute: Attribute) -> Attribute:
        """Note the kind of a column."""
        kind = "numeric" if attribute.kind == "number" else f"{attribute.kind}s"
        self.notes.add(f"read as {kind}; --type NAME=symbol overrides this", attribute.name)
        return attribute

    def _typed(self, base: Attribute, texts: Collection[str]) -> Attribute | None:
        if _CODE.search("\n".join(texts)) and _all_plain(texts):
            self.notes.add(
                "kept as symbols, for their leading zeros or many digits; "
                "--type NAME=number overrides this",
                base.name,
            )
            return base
        if numbers := self._numbers(replace(base, kind="number"), texts):
            return self.read_as(numbers)
        if self._are_intervals(texts):
            return self.read_as(self._intervals(replace(base, kind="interval"), texts))
        dates = (
            [] if any(map(str.isdigit, texts)) else self._dates(replace(base, kind="date"), texts)
        )
        if len(dates) > 1:
            self.notes.add(
                "kept as symbols, since the dates could have the day or the month first; "
                "use --date-order dmy or mdy",
                base.name,
            )
            return base
        return self.read_as(dates[0]) if dates else None

    def _numbers(self, base: Attribute, texts: Collection[str]) -> Attribute | None:
        if _all_plain(texts):
            unit = ""
            doubtful = self.decimal != "." and all(map(_THOUSANDS.fullmatch, texts))
            if not (doubtful and any("." in text for text in texts)):
                return replace(base, decimal=self.decimal or ".")
        elif any(text[0].isalpha() for text in texts):
            return None
        else:
            match = next(filter(None, map(_UNIT.search, texts)), None)
            unit = match[1] or match[2] if match else ""
        readings = self._readings(texts, unit)
        if not readings:
            return None
        (decimal, grouped), *_ = readings
        self._note_spelling(base.name, decimal, grouped, len(readings) > 1)
        if unit:
            self.notes.add(f"the sign {unit} is left off the numbers", base.name)
        return replace(base, decimal=decimal, grouped=grouped, unit=unit)

    def _readings(self, texts: Collection[str], unit: str) -> list[tuple[str, bool]]:
        """Return the spellings that read all texts as different numbers, the likeliest first."""
        found: dict[tuple[float | None, ...], tuple[str, bool]] = {}
        for way in _WAYS[self.decimal]:
            fits = all(read_number(text, *way, unit) is not None for text in texts)
            if fits and (way[0] == self.decimal or not self.fixed):
                numbers = tuple(read_number(text, *way, unit) for text in texts)
                if way == (",", True) and any(map(_DECIMAL_POINT.fullmatch, texts)):
                    continue
                # Thousands are allowed in cases only if the table has them.
                if found.setdefault(numbers, way) == (way[0], True):
                    found[numbers] = way
        return list(found.values())

    def _note_spelling(self, name: str, decimal: str, grouped: bool, doubtful: bool) -> None:
        if self.fixed or (decimal == "." and not grouped and not doubtful):
            return
        text = f"read with a decimal {'comma' if decimal == ',' else 'point'}"
        if grouped:
            text += " and digits grouped in thousands"
        if doubtful:
            text += ", though the mark is ambiguous"
        self.notes.add(f"{text}; --decimal overrides this", name)

    def _are_intervals(self, texts: Collection[str]) -> bool:
        """Tell whether a column is meant as intervals, even if a few of them are malformed."""
        if not any(map(_INTERVAL.match, texts)):
            return False
        others = [text for text in texts if read_number(text, ",") is None]
        # Ranges such as (2,6] and [6,inf) are the labels of bins.
        if sum(text[0] + text[-1] in ("(]", "[)") for text in others) > 1:
            return False
        bad = sum(read_interval(text, ",") is None for text in others)
        return bad < len(others) and bad <= max(2, len(others) // 2)

    def _intervals(self, base: Attribute, texts: Collection[str]) -> Attribute:
        points = all(read_interval(text) for text in texts if read_interval(text, ","))
        return replace(base, decimal="." if points and self.decimal != "," else ",")

    def _dates(self, base: Attribute, texts: Collection[str]) -> list[Attribute]:
        """Return an attribute for each order of day and month that reads all texts."""
        if all(map(read_date, texts)):
            return [replace(base, date_order=self.date_order)]
        if not self.date_order and any(map(_VERSION.fullmatch, texts)):
            return []
        orders = [self.date_order] if self.date_order else ["dmy", "mdy"]
        fitting = [order for order in orders if all(read_date(text, order) for text in texts)]
        if len(fitting) == 1 and not self.date_order:
            part = "day" if fitting == ["dmy"] else "month"
            self.notes.add(
                f"the dates have the {part} first; --date-order overrides this", base.name
            )
        return [replace(base, date_order=order) for order in fitting]


def _all_plain(texts: Collection[str]) -> bool:
    """Tell whether all texts are numbers as programs write them. One match is quicker than many."""
    lines = "\n".join([*texts, ""])
    return lines.count("\n") == len(texts) and _PLAIN_LINES.fullmatch(lines) is not None
