"""Numbers, dates, intervals and names as people write them. Readers return None for other text."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, date, datetime
from unicodedata import normalize

NUMBER = re.compile(r"[+-]?(\d+(?:\.\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)
DATE_ORDERS = ("dmy", "mdy", "ymd")

_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}([,'’\s])(?:\d{2,3}\1)*\d{3}(?:\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}([.'’\s])(?:\d{3}\1)*\d{3}(?:,\d*)?"),
}
# The minus sign, and the wide forms of East Asian keyboards.
_ASCII = str.maketrans("−０１２３４５６７８９．，＋－", "-0123456789.,+-")
# As accountants write them. With bare digits, (1) and 3- are more likely labels.
_NEGATIVE = re.compile(r"^(?:\((?!\d+\))([^-+()]+)\)|(?!\d+-)([^-+()]+)-)$")
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, None)
}
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d.*)?|\d{8}", re.ASCII)
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?[-/. ] ?(\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ] ?"
    r"(\d{1,4})(?:,?[ T](\d\d?):(\d\d)(?::(\d\d)(?:\.(\d{1,6}))?)? ?([ap]m)?)?",
    re.ASCII | re.IGNORECASE,
)
# As in POSIX, the years 69 to 99 are of the twentieth century.
_CENTURY_PIVOT = 69


def folded(text: str) -> str:
    """Return what spellings have in common if they differ only in case or spacing.

    >>> folded("Very  High") == folded("very high")
    True
    """
    return " ".join(normalize("NFC", text).casefold().split())


def read_number(
    text: str, decimal: str = ".", grouped: bool = False, unit: str = ""
) -> float | None:
    """Read a finite number. Where the decimal mark is a comma, a point is understood too.

    >>> read_number("9,5", ","), read_number("$1,200.50", ".", True, "$"), read_number("9,5")
    (9.5, 1200.5, None)
    """
    if not text.isascii():
        text = text.translate(_ASCII)
    if text.endswith((")", "-")):
        text = _NEGATIVE.sub(r"-\1\2", text, count=1)
    if unit:
        before, _, after = text.partition(unit)
        if before in ("", "-", "+") or not after:
            text = before.strip() + after.strip()
    if grouped and (match := _GROUPED[decimal].fullmatch(text)):
        text = text.replace(match[1], "")
    if decimal == ",":
        text = text.replace(",", ".")
    if NUMBER.fullmatch(text) and math.isfinite(number := float(text)):
        return number + 0.0
    return None


def read_interval(text: str, decimal: str = ".") -> tuple[float, float] | None:
    """Read the two ends of an interval, in the order written. A plain number is a point.

    >>> read_interval("[2,6]"), read_interval("[2,5; 6]"), read_interval("2..6"), read_interval("3")
    ((2.0, 6.0), (2.5, 6.0), (2.0, 6.0), (3.0, 3.0))
    """
    if "..." in text:
        return None
    if text.startswith("[") and text.endswith("]"):
        mark = next((mark for mark in (";", "..", ", ") if mark in text), ",")
        ends, decimal = text[1:-1].split(mark), "," if mark == ";" else decimal
    else:
        ends = text.split("..") if ".." in text else [text, text]
    if len(ends) != 2:
        return None
    low, high = (read_number(end.strip(), decimal) for end in ends)
    return None if low is None or high is None else (low, high)


def read_date(text: str, order: str = "") -> str | None:
    """Read a date, perhaps with a time, as ISO text.

    Without an `order`, only spellings that cannot be misread are understood.

    >>> read_date("01/02/2024", "dmy"), read_date("Feb 1, 2024 3:30 pm"), read_date("01/02/2024")
    ('2024-02-01', '2024-02-01T15:30:00', None)
    """
    try:
        if _ISO.fullmatch(text):
            return write_date(datetime.fromisoformat(text))
        match = _DATE.fullmatch(text)
        return write_date(_moment(match, order)) if match else None
    except (ValueError, OverflowError):
        return None


def write_date(moment: date) -> str:
    """Write a date as ISO text; a time with a zone as UTC, and midnight as the day alone."""
    if isinstance(moment, datetime) and moment.tzinfo:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
    return moment.isoformat().removesuffix("T00:00:00")


def _moment(match: re.Match[str], order: str) -> datetime:
    first, second, third, hour, minute, seconds, fraction, half = match.groups("")
    if first.isalpha():
        order = "mdy"
    elif len(first) == 4:
        order = "ymd"
    elif second.isalpha() and order != "ymd":
        order = "dmy"
    parts = dict(zip(order, (first, second, third), strict=True))
    year = int(parts["y"])
    if len(parts["y"]) == 2:
        year += 1900 if year >= _CENTURY_PIVOT else 2000
    elif len(parts["y"]) != 4:
        raise ValueError("a year has two digits or four")
    hours = int(hour or 0)
    if half:
        hours = hours % 12 + (12 if half.lower() == "pm" else 0)
    month = _MONTHS.get(parts["m"].lower()) or int(parts["m"])
    clock = hours, int(minute or 0), int(seconds or 0), int(fraction.ljust(6, "0"))
    return datetime(year, month, int(parts["d"]), *clock)


def match_names(columns: Iterable[str], wanted: Iterable[str]) -> dict[str, str]:
    """Map each wanted name to its column: the same name, else the only one spelt nearly so.

    Names that no column has are left out.

    >>> match_names([" Age", "Debt Ratio", "note"], ["age", "debt_ratio", "weight"])
    {'age': ' Age', 'debt_ratio': 'Debt Ratio'}
    """
    present, names = dict.fromkeys(columns), dict.fromkeys(wanted)
    near: dict[str, list[str]] = {}
    for column in present:
        if column not in names:
            near.setdefault(_name_key(column), []).append(column)
    rivals = Counter(_name_key(name) for name in names if name not in present)
    found = {}
    for name in names:
        if name in present:
            found[name] = name
        elif len(near.get(key := _name_key(name), ())) == 1 == rivals[key]:
            found[name] = near[key][0]
    return found


def _name_key(name: str) -> str:
    return folded(name.replace("_", " "))
