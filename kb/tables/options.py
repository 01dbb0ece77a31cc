"""The reading options, as the keywords that every way in takes. docs/formats.md explains each."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, cast

from typing_extensions import TypedDict

Names = str | Sequence[str]
Missing = Literal["value", "any", "drop"]
DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]


class ReadingOptions(TypedDict, total=False):
    """How to read any rows: a table, cases, tests or rows to append."""

    id: str | None
    ignore: Names
    na: Names
    decimal: DecimalMark | None
    date_order: DateOrder | None
    first_year: int | None
    format: str | None
    separator: str | None
    encoding: str
    sheet: str | int | None
    header: bool | None
    skip: int | None
    query: str | None


class TableOptions(ReadingOptions, total=False):
    """Also what the columns of a new table mean. For cases, the base says that."""

    decision: Names | None
    symbolic: bool
    missing: Missing
    types: Mapping[str, str] | None
    weight: str | None
    order: Mapping[str, Sequence[str]] | None
    increasing: Names
    decreasing: Names


def reading_options_of(options: Mapping[str, Any]) -> ReadingOptions:
    """Return those of a table's options that also apply to a file of cases."""
    kept = {key: value for key, value in options.items() if key in ReadingOptions.__annotations__}
    return cast(ReadingOptions, kept)


def each_name(names: object) -> list[str]:
    """Return one name, or any collection of names, as a list."""
    if names is None:
        return []
    if isinstance(names, str) or not hasattr(names, "__iter__"):
        return [str(names)]
    return [str(name) for name in names]
