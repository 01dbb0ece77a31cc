"""Guessing the kind of a new column, and how it spells its values, from its distinct texts."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

from kb.runtime.options import option_text
from kb.runtime.text import listed
from kb.tables.marks import (
    Marks,
    date_orders,
    decimal_marks,
    doubtful_dates,
    doubtful_numbers,
    either,
)
from kb.values.attribute import NUMERIC, Attribute
from kb.values.spelling import USUAL_NA, read_date, read_interval, read_number, read_time, unit_of

# Digits that are a code rather than an amount: with a leading zero, or very many.
CODE = r"^[+-]?(0[0-9]+|[0-9]{16,})$"
_CODE = re.compile(CODE, re.MULTILINE)
_INTERVAL = re.compile(r"\[\s*[-+]?\.?\d[^\]]*[,;.]|[-+]?[\d.,]+\s*\.\.")
_PLAIN_LINES = re.compile(r"(?:[+-]?+(?:\d++\.?+\d*+|\.\d++)(?:[eE][+-]?+\d++)?+\n)*+", re.ASCII)
# With points and a short year, 1.2.10 is more likely a version than a date.
_VERSION = re.compile(r"\d\d?\.\d\.\d\d|\d\.\d\d\.\d\d")
_ANY_CENTURY = 2000
_MAX_STRAY_WORDS = 5

# Tells which of some texts comes first in the column, and where.
Locate = Callable[[Collection[str]], str]


def type_option(kind: str, name: str = "NAME") -> str:
    """Write the option that gives a column a kind."""
    return option_text("types", {name: kind})


@dataclass
class Notes:
    """Guesses made in reading. Those that differ only in the column are reported as one."""

    names: dict[str, list[str]] = field(default_factory=dict)
    # Columns that are symbols only for a stray word, and so are no names of objects.
    nearly_typed: set[str] = field(default_factory=set)
    # Columns whose decimal mark was chosen by custom alone.
    ambiguous: set[str] = field(default_factory=set)
    # Columns for whose mark not even custom speaks, with the texts that are in doubt.
    undecided: dict[str, list[str]] = field(default_factory=dict)
    _lasting: set[str] = field(default_factory=set)

    def add(self, text: str, name: str | None = None, *, lasting: bool = False) -> None:
        """Note a guess, about the named column if there is one. `forget` spares a lasting note."""
        names = self.names.setdefault(text, [])
        if name is not None:
            names.append(name)
        if lasting:
            self._lasting.add(text)

    def forget(self, name: str) -> None:
        """Take back what was said of a column that is left out, which may quote its cells."""
        for text, names in list(self.names.items()):
            if name in names and text not in self._lasting:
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
    """Guesses for the columns of one source."""

    notes: Notes
    marks: Marks

    def guess(self, base: Attribute, texts: Collection[str], locate: Locate) -> Attribute:
        """Return the attribute for a column that holds these texts, none of them blank."""
        gaps = USUAL_NA.intersection(texts)
        rest = [text for text in texts if text not in gaps] if gaps else texts
        # One number beside `NA` or `-` may as well be one word of two.
        typed = self._typed(base, rest) if len(rest) >= (2 if gaps else 1) else None
        if typed is None:
            self._note_strays(base.name, texts, locate)
            return replace(base, fold=True)
        if gaps and typed.kind != "symbol":
            self.notes.add(
                f"{locate(gaps)} is read as missing, among {typed.kind}s; "
                f"{type_option('symbol', base.name)} keeps it",
                base.name,
            )
            return replace(typed, na=(*typed.na, *sorted(gaps)))
        return typed

    def spell(self, attribute: Attribute, texts: Collection[str]) -> Attribute:
        """Find how a column of a given kind is spelt. If no way fits, reading names the cell."""
        texts = set(texts) - USUAL_NA
        if attribute.kind == "date":
            return self._with_date_marks(attribute, texts)
        if attribute.kind == "interval":
            return self._intervals(attribute, texts)
        if attribute.kind in NUMERIC:
            unread = replace(attribute, decimal=self.marks.decimal(texts) or ".")
            return self._numbers(attribute, texts) or unread
        return attribute

    def read_as(self, attribute: Attribute) -> Attribute:
        """Note the kind of a column."""
        kind = "numeric" if attribute.kind == "number" else f"{attribute.kind}s"
        self.notes.add(f"read as {kind}; {type_option('symbol')} overrides this", attribute.name)
        return attribute

    def _typed(self, base: Attribute, texts: Collection[str]) -> Attribute | None:
        """Return the attribute for codes, numbers, intervals, times or dates; None for words."""
        if _CODE.search("\n".join(texts)) and _all_plain(texts):
            self.notes.add(
                "kept as symbols, for their leading zeros or many digits; "
                f"{type_option('number')} overrides this",
                base.name,
            )
            return base
        if numbers := self._numbers(replace(base, kind="number"), texts):
            return self.read_as(numbers)
        if _are_intervals(texts):
            return self.read_as(self._intervals(replace(base, kind="interval"), texts))
        if all(map(read_time, texts)):
            return self.read_as(replace(base, kind="time"))
        return self._dates(base, texts)

    def _numbers(self, base: Attribute, texts: Collection[str]) -> Attribute | None:
        """Return the attribute with the marks by which every text is a number, if there are any."""
        plain = _all_plain(texts)
        if not plain and any(text[0].isalpha() for text in texts):
            return None
        decimal, ambiguous = self._decimal(texts)
        if plain and decimal == "." and not ambiguous:
            return base
        unit = next(filter(None, map(unit_of, texts)), "")
        numbers = [read_number(text, decimal, True, unit) for text in texts]
        if None in numbers:
            return None
        if ambiguous and decimal == "." and self.marks.raw.separator == ";":
            self.notes.undecided[base.name] = doubtful_numbers(texts)
        grouped = numbers != [read_number(text, decimal, False, unit) for text in texts]
        self._note_spelling(base.name, decimal, grouped, ambiguous)
        if unit:
            self.notes.add(f"the sign {unit} is left off the numbers", base.name)
        return replace(base, decimal=decimal, grouped=grouped, unit=unit)

    def _decimal(self, texts: Collection[str]) -> tuple[str, bool]:
        """Return the decimal mark of a column, and whether only custom speaks for it."""
        if decimal := self.marks.decimal(texts):
            return decimal, False
        commas = ["," in text for text in doubtful_numbers(texts)]
        if decimal_marks(texts):
            # A column with both marks is read by the comma, which understands the point too.
            return ",", bool(commas)
        if self.marks.raw.separator == ";":
            return "," if any(commas) else ".", bool(commas)
        return ".", any(commas) or (bool(commas) and self.marks.are_mixed(texts))

    def _note_spelling(self, name: str, decimal: str, grouped: bool, ambiguous: bool) -> None:
        if self.marks.options.get("decimal") or (decimal == "." and not grouped and not ambiguous):
            return
        text = f"read with a decimal {'comma' if decimal == ',' else 'point'}"
        if grouped:
            text += " and digits grouped in thousands"
        if ambiguous:
            text += ", though the mark is ambiguous"
            self.notes.ambiguous.add(name)
        self.notes.add(f"{text}; {option_text('decimal')} overrides this", name)

    def _intervals(self, base: Attribute, texts: Collection[str]) -> Attribute:
        points = all(read_interval(text) for text in texts if read_interval(text, ","))
        return replace(base, decimal="." if points and self.marks.decimal(texts) != "," else ",")

    def _with_date_marks(self, base: Attribute, texts: Collection[str]) -> Attribute:
        options = self.marks.options
        order = options.get("date_order") or base.date_order or self.marks.date_order(texts)
        return replace(base, date_order=order, first_year=options.get("first_year") or 0)

    def _dates(self, base: Attribute, texts: Collection[str]) -> Attribute | None:
        """Return an attribute of dates; of symbols if the dates are in doubt; else None."""
        given = self.marks.options.get("date_order")

        def fit(order: str, first_year: int = _ANY_CENTURY) -> bool:
            return all(not text.isdigit() and read_date(text, order, first_year) for text in texts)

        if not any(map(fit, [given] if given else ["dmy", "mdy"])):
            return None
        if not given and any(map(_VERSION.fullmatch, texts)):
            return None
        dates = self._with_date_marks(replace(base, kind="date"), texts)
        doubts = []
        if not dates.date_order and doubtful_dates(texts):
            orders = either("date_order", "dmy", "mdy")
            doubts.append(("could have the day or the month first", orders))
        if not fit(dates.date_order or "dmy", dates.first_year):
            doubts.append(("do not tell their century", option_text("first_year", 1930)))
        for cause, remedy in doubts:
            text = f"kept as symbols, since the dates {cause}; use {remedy}"
            self.notes.add(text, base.name, lasting=True)
        if doubts:
            return base
        if not given and (date_orders(texts) or doubtful_dates(texts)):
            part = "day" if dates.date_order == "dmy" else "month"
            text = f"the dates have the {part} first; {option_text('date_order')} overrides this"
            self.notes.add(text, base.name)
        return self.read_as(dates)

    def _note_strays(self, name: str, texts: Collection[str], locate: Locate) -> None:
        """Point out the few words that keep a column from being numbers or dates."""
        if 2 * sum(text[0].isalpha() for text in texts) >= len(texts):
            return
        not_numbers = [text for text in texts if read_number(text, ",") is None]
        not_dates = [t for t in texts if not (read_date(t, "dmy") or read_date(t, "mdy"))]
        for kind, words in (("number", not_numbers), ("date", not_dates)):
            if 0 < 2 * len(words) < len(texts):
                self.notes.add(
                    f"read as symbols, since {locate(set(words))} is not a {kind}; "
                    f"if it marks a missing cell, use {option_text('na')}",
                    name,
                )
                if len(words) <= _MAX_STRAY_WORDS:
                    self.notes.nearly_typed.add(name)
                return


def _are_intervals(texts: Collection[str]) -> bool:
    """Tell whether a column is meant as intervals, even if a few of them are malformed."""
    if not any(map(_INTERVAL.match, texts)):
        return False
    others = [text for text in texts if read_number(text, ",") is None]
    # Ranges such as (2,6] and [6,inf) are the labels of bins.
    if sum(text[0] + text[-1] in ("(]", "[)") for text in others) > 1:
        return False
    bad = sum(read_interval(text, ",") is None for text in others)
    return bad < len(others) and bad <= max(2, len(others) // 2)


def _all_plain(texts: Collection[str]) -> bool:
    """Tell whether all texts are numbers as programs write them. One match is quicker than many."""
    lines = "\n".join([*texts, ""])
    return lines.count("\n") == len(texts) and _PLAIN_LINES.fullmatch(lines) is not None
