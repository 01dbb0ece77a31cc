"""The building blocks of a report: tables, notes and bars."""

from collections.abc import Iterable, Iterator, Sequence
from xml.etree.ElementTree import Element

from kb.render.elements import Child, tag
from kb.runtime.text import counted

Blocks = Iterator[Element]
Row = Sequence[Child | int]

MAX_ROWS = 40


class Numbers(str):
    """The title of a column of numbers."""


def table(columns: Sequence[str], rows: Iterable[Row]) -> Element:
    looks = [{"class_": "number"} if isinstance(each, Numbers) else {} for each in columns]

    def line(name: str, cells: Row) -> Element:
        texts = (f"{cell:,}" if isinstance(cell, int) else cell for cell in cells)
        return tag("tr", *(tag(name, t, **look) for t, look in zip(texts, looks, strict=True)))

    head = tag("thead", line("th", columns))
    body = tag("tbody", *(line("td", row) for row in rows))
    return tag("div", tag("table", head, body), class_="scroll")


def bar(sure: float, maybe: float = 0) -> Element:
    """Draw a share, over a paler one."""
    parts = (("maybe", maybe), ("sure", sure))
    boxes = (tag("rect", width=f"{share:.1%}", height="100%", class_=look) for look, share in parts)
    return tag("svg", *boxes, class_="bar", aria_hidden="true")


def percent(share: float | None) -> str:
    """Write a share so that only all or nothing reads as 100% or 0%."""
    if share is None:
        return ""
    if 0.995 <= share < 1:
        return ">99%"
    return "<1%" if 0 < share <= 0.005 else f"{share:.0%}"


def note(text: str) -> Element:
    return tag("p", text, class_="note")


def left_out(number: int, noun: str, hint: str = "", plural: str | None = None) -> Blocks:
    """Tell how many items of a list were cut, if any."""
    if number > 0:
        yield note(f"And {counted(number, f'more {noun}', plural and f'more {plural}')}{hint}.")
