"""Choosing the marks by which a source spells the values of an attribute that is already known.

The options come first, then what the source shows, then the table that the attribute was learned
from, and custom last. If none of them tells, the source is refused.
"""

from collections.abc import Collection
from dataclasses import replace

import polars as pl

from kb.errors import TableError
from kb.tables.coding import SHORT, factorise
from kb.tables.marks import (
    Marks,
    date_orders,
    decimal_marks,
    doubtful_dates,
    doubtful_numbers,
    either,
    texts_of,
)
from kb.values.attribute import NUMERIC, Attribute


class KnownMarks:
    """Chooses the marks for the columns of one chunk.

    Attributes:
        shown: The mark that each column has shown. The chunks of a source share it.
    """

    def __init__(self, marks: Marks, shown: dict[str, str]) -> None:
        self.marks, self.shown = marks, shown
        self.raw, self.options = marks.raw, marks.options

    def apply(self, attribute: Attribute, series: pl.Series) -> Attribute:
        """Return an attribute with the marks of a column in place of its own.

        Raises:
            TableError: The source leaves the meaning of a cell in doubt.
        """
        if attribute.kind in NUMERIC:
            if attribute.unit == "%" and self.raw.hides_percentages and series.dtype != pl.String:
                raise TableError(
                    f"{self.raw.source}, column {series.name}: cannot tell whether its numbers "
                    "are shown as percentages; save the workbook as .xlsx"
                )
            decimal = self.options.get("decimal") or self._decimal(attribute, series)
            return replace(attribute, decimal=decimal, grouped=True) if decimal else attribute
        if attribute.kind == "interval":
            commas = not self.raw.independent and self.marks.decimal(texts_of(series)) == ","
            return replace(attribute, decimal=",") if commas else attribute
        if attribute.kind != "date":
            return attribute
        declared = self.raw.declared.get(series.name, Attribute(series.name))
        order = self.options.get("date_order") or declared.date_order
        return replace(
            attribute,
            date_order=order or self._date_order(attribute, series),
            date_pattern=declared.date_pattern or attribute.date_pattern,
            first_year=self.options.get("first_year") or attribute.first_year,
        )

    def _decimal(self, attribute: Attribute, series: pl.Series) -> str:
        """Return the decimal mark of a column, or "" if its cells need none."""
        if self.raw.independent:
            return ""
        if series.name not in self.shown and len(series) > SHORT:
            # A long column nearly always shows its mark at once, or has none.
            if len(shown := decimal_marks(texts_of(series.head(SHORT)))) == 1:
                self.shown[series.name] = shown.pop()
            elif series.dtype == pl.String and not series.str.contains("[.,]").any():
                return ""
        if series.name in self.shown:
            return self.shown[series.name]
        texts = texts_of(series)
        if decimal := self.marks.decimal(texts):
            return self.shown.setdefault(series.name, decimal)
        doubtful = doubtful_numbers(texts)
        if doubtful and not (decimal := self._customary_decimal(attribute, texts, doubtful)):
            raise self.doubt_on_decimal(series, doubtful)
        return decimal

    def _customary_decimal(
        self, attribute: Attribute, texts: Collection[str], doubtful: Collection[str]
    ) -> str:
        """Return the mark that the learned table and the separator agree on, if there is one."""
        separator, commas = self.raw.separator, ["," in text for text in doubtful]
        if self.marks.are_mixed(texts) or any(commas) != all(commas):
            return ""
        if attribute.decimal == ",":
            return "," if separator != "," and (attribute.grouped or all(commas)) else ""
        if attribute.grouped or separator == "," or (separator != ";" and not any(commas)):
            return "."
        return ""

    def _date_order(self, attribute: Attribute, series: pl.Series) -> str:
        """Return the order of day and month in a column, or "" if its cells need none."""
        if self.raw.independent:
            return attribute.date_order
        texts = texts_of(series)
        shown = date_orders(texts) | set(self.shown.get(series.name, "").split())
        if len(shown) == 1:
            return self.shown.setdefault(series.name, shown.pop())
        order = "" if shown else self.marks.date_order(texts) or attribute.date_order
        if not order and (doubtful := doubtful_dates(texts)):
            choices = either("date_order", "dmy", "mdy")
            raise self._doubt(series, doubtful, "may have the day or the month first", choices)
        return order

    def doubt_on_decimal(self, series: pl.Series, texts: Collection[str]) -> TableError:
        """Return the error for texts whose one mark may stand for decimals or for thousands."""
        choices = either("decimal", ".", ",")
        return self._doubt(series, texts, "may have decimals or thousands", choices)

    def _doubt(
        self, series: pl.Series, texts: Collection[str], cause: str, choices: str
    ) -> TableError:
        first = self.raw.locate(*factorise(series), set(texts))
        return TableError(
            f"{self.raw.source}, column {series.name}: {first} {cause}; use {choices}"
        )
