"""How one source spells numbers and dates: its decimal mark, and its order of day and month.

Most texts can be read in one way only. The marks matter for the others, such as `1.500` and
`01/02/2024`. They are taken from the options, else from the column's other cells, else from the
other columns.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from kb.errors import OptionError, check_choice
from kb.runtime.options import option_text
from kb.tables.options import ReadingOptions
from kb.tables.raw import Raw
from kb.values.attribute import NUMERIC, Kind
from kb.values.spelling import DATE_ORDERS

_SAMPLE_ROWS, _SAMPLE_COLUMNS = 1000, 200
# Signs, brackets and units may stand around the digits.
_AROUND = r"(?:[^\w.,\n]|zł)*+"
_THOUSANDS = r"[1-9]\d{0,2}[.,]\d{3}"
_DOUBTFUL_NUMBER = re.compile(rf"^{_AROUND}{_THOUSANDS}{_AROUND}$", re.MULTILINE)
_SHOWING = {
    mark: re.compile(
        rf"^{_AROUND}(?!{_THOUSANDS}{_AROUND}$)"
        rf"(?:[\d{other}'’ \xa0\u202f]*+[{mark}]\d++(?:[eE][+-]?\d++)?"
        rf"|\d{{1,3}}(?:[{other}]\d{{3}}){{2,}})"
        rf"{_AROUND}$",
        re.MULTILINE,
    )
    for mark, other in (".,", ",.")
}
_DAY_AND_MONTH = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(?:\d{4}|\d\d)(?![\d./-])")


@dataclass(frozen=True)
class Marks:
    """The marks of the source that `raw` is a chunk of. Its columns of `symbols` show none."""

    raw: Raw
    options: ReadingOptions
    symbols: Collection[str] = ()

    def __post_init__(self) -> None:
        decimal, first_year = self.options.get("decimal"), self.options.get("first_year")
        if decimal not in (None, ".", ","):
            raise OptionError(f"{option_text('decimal')}: expected . or , found {decimal!r}")
        if date_order := self.options.get("date_order"):
            check_choice("date order", date_order, DATE_ORDERS)
        if first_year is not None and first_year not in range(1000, 9901):
            raise OptionError(
                f"{option_text('first_year')}: expected a year such as 1930, found {first_year!r}"
            )

    def decimal(self, texts: Collection[str]) -> str:
        """Return the decimal mark of a column, or "" if nothing shows it."""
        if given := self.options.get("decimal"):
            return given
        if shown := decimal_marks(texts):
            return _only(shown)
        # Between commas, a quoted "1,2" elsewhere may as well be a list.
        others = _only(self._decimal_marks) if doubtful_numbers(texts) else ""
        return "" if others == "," == self.raw.separator else others

    def date_order(self, texts: Collection[str]) -> str:
        """Return the order of day and month in a column, or "" if nothing shows it."""
        if given := self.options.get("date_order"):
            return given
        if shown := date_orders(texts):
            return _only(shown)
        return _only(self._date_orders) if any(map(_DAY_AND_MONTH.match, texts)) else ""

    def are_mixed(self, texts: Collection[str]) -> bool:
        """Tell whether the decimal marks of a column, or else of the source, contradict custom."""
        if shown := decimal_marks(texts):
            return len(shown) > 1
        return "," in self._decimal_marks

    @cached_property
    def _samples(self) -> list[set[str]]:
        columns = self.raw.cells.head(_SAMPLE_ROWS).get_columns()[:_SAMPLE_COLUMNS]
        return [texts_of(series) for series in columns if series.name not in self.symbols]

    @cached_property
    def _decimal_marks(self) -> set[str]:
        # A column of words may hold a stray "1,2".
        numeric = (
            texts for texts in self._samples if 2 * sum(t[0].isalpha() for t in texts) < len(texts)
        )
        return {mark for texts in numeric for mark in decimal_marks(texts)}

    @cached_property
    def _date_orders(self) -> set[str]:
        return {order for texts in self._samples for order in date_orders(texts)}


def texts_of(series: pl.Series) -> set[str]:
    """Return the distinct cells that are text, without padding. Typed cells show no marks."""
    if series.dtype not in (pl.String, pl.Categorical, pl.Enum, pl.Object):
        return set()
    cells = (series if series.dtype == pl.Object else series.unique()).to_list()
    return {cell.strip() for cell in cells if type(cell) is str} - {""}


def need_marks(kind: Kind, cells: Iterable[object]) -> bool:
    """Tell whether the meaning of some cells may depend on the marks of their source."""
    if kind == "date":
        return any(type(cell) is str and _DAY_AND_MONTH.match(cell.strip()) for cell in cells)
    return (kind in NUMERIC or kind == "interval") and str in map(type, cells)


def decimal_marks(texts: Collection[str]) -> set[str]:
    """Return the decimal marks that some of the texts show beyond doubt.

    >>> decimal_marks(["1.500", "2,5"]), decimal_marks(["1,500,000"]), decimal_marks(["1.500"])
    ({','}, {'.'}, set())
    """
    lines = "\n".join(texts)
    if "," not in lines and "." not in lines:
        return set()
    return {mark for mark, pattern in _SHOWING.items() if pattern.search(lines)}


def doubtful_numbers(texts: Collection[str]) -> list[str]:
    """Return the texts whose one mark may stand for decimals or for thousands."""
    return _DOUBTFUL_NUMBER.findall("\n".join(texts))


def date_orders(texts: Collection[str]) -> set[str]:
    """Return the orders of day and month that some of the texts show beyond doubt."""
    orders = set()
    for match in filter(None, map(_DAY_AND_MONTH.match, texts)):
        low, high = sorted((int(match[1]), int(match[3])))
        if 1 <= low <= 12 < high <= 31:
            orders.add("dmy" if int(match[1]) == high else "mdy")
    return orders


def doubtful_dates(texts: Collection[str]) -> list[str]:
    """Return the texts that are other dates with the day first than with the month first."""
    matches = filter(None, map(_DAY_AND_MONTH.match, texts))
    numbers = ((match.string, int(match[1]), int(match[3])) for match in matches)
    return [text for text, a, b in numbers if a != b and 1 <= a <= 12 and 1 <= b <= 12]


def either(option: str, one: str, other: str) -> str:
    """Write the two settings of an option that would settle a doubt."""
    return f"{option_text(option, one)} or {option_text(option, other)}"


def _only(found: set[str]) -> str:
    return next(iter(found)) if len(found) == 1 else ""
