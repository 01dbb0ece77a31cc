"""Values and names as people write them. Each reader returns None for other text."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from datetime import UTC, date, datetime, time
from unicodedata import normalize

from kb.runtime.numbers import exact_number

NUMBER = re.compile(r"[+-]?(\d+(?:\.\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)
DATE_ORDERS = ("dmy", "mdy", "ymd")
# What a spreadsheet shows where a formula failed. It is missing in a column of any kind.
SHEET_ERRORS = frozenset(
    {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"}
)
# What programs write for a number or a date that they do not have. Among words it is a word.
USUAL_NA = SHEET_ERRORS | {
    spell(mark)
    for mark in ("NA", "N/A", "NaN", "NaT", "Null", "None", "<NA>", "\\N", "-", ".")
    for spell in (str, str.lower, str.upper)
}

_UNIT = re.compile(r"^[-+−(]?([$€£¥₹])|([%$€£¥₹]|zł)$")
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}([,'’\s])(?:\d{2,3}\1)*\d{3}(?:\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}([.'’\s])(?:\d{3}\1)*\d{3}(?:,\d*)?"),
}
# The wide forms of East Asian keyboards.
_NARROW = {code: code - 0xFEE0 for code in range(ord("！"), ord("～") + 1)}
_ASCII = {**_NARROW, ord("−"): ord("-")}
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
_ISO = re.compile(r"\d{4}-\d\d-\d\d|\d{8}(T\d.*)?", re.ASCII)
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/.] ?| +)(\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?"
    r"[-/., ] ?(\d{1,4})(?:(?:,? +|T)(\d.*))?",
    re.ASCII | re.IGNORECASE,
)
_TIME = re.compile(
    r"(\d\d?)(?::(\d\d)(?::(\d\d)(?:[.,:](\d{1,9}))?)?|(?=\s?[ap]))\s?(?:([ap])\.?m\.?)?"
    r" ?(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?",
    re.IGNORECASE,
)
_TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1"), "true"),
    **dict.fromkeys(("false", "f", "no", "n", "0"), "false"),
}


def composed(text: str) -> str:
    """Return text in Unicode's normal form, in which a letter and its accent are one character."""
    return text if text.isascii() else normalize("NFC", text)


def folded(text: str) -> str:
    """Return what spellings have in common if they differ only in case, spacing or width.

    So do 2 and 2.0, since programs write a whole number either way.

    >>> folded("Very  High"), folded("2.0"), folded("2.10")
    ('very high', '2', '2.10')
    """
    narrow = text if text.isascii() else normalize("NFC", text).translate(_NARROW)
    key = " ".join(narrow.casefold().split())
    return key[:-2] if key.endswith(".0") and key[:-2].removeprefix("-").isdecimal() else key


def read_boolean(text: str) -> str | None:
    """Read a truth value as "true" or "false".

    >>> read_boolean("TRUE"), read_boolean("no"), read_boolean("maybe")
    ('true', 'false', None)
    """
    return _TRUTHS.get(text.lower())


def read_number(
    text: str, decimal: str = ".", grouped: bool = False, unit: str = ""
) -> float | None:
    """Read a number exactly. Where the decimal mark is a comma, a point is understood too.

    >>> read_number("9,5", ","), read_number("$1,200.50", ".", True, "$"), read_number("9,5")
    (9.5, 1200.5, None)
    """
    if not text.isascii():
        text = text.translate(_ASCII)
    if text.endswith((")", "-")):
        text = _NEGATIVE.sub(r"-\1\2", text)
    if unit:
        before, _, after = text.partition(unit)
        if before in ("", "-", "+") or not after:
            text = before.strip() + after.strip()
    if grouped and (match := _GROUPED[decimal].fullmatch(text)):
        text = text.replace(match[1], "")
    if decimal == ",":
        text = text.replace(",", ".")
    return exact_number(text) if NUMBER.fullmatch(text) else None


def unit_of(text: str) -> str:
    """Return the currency or percent sign beside a number, or "" if there is none.

    >>> unit_of("-$5"), unit_of("5 %"), unit_of("5")
    ('$', '%', '')
    """
    sign = _UNIT.search(text)
    return (sign[1] or sign[2]) if sign else ""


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


def read_date(text: str, order: str = "", first_year: int = 0) -> str | None:
    """Read a date, perhaps with a time, as ISO text.

    Without an `order`, only spellings that cannot be misread are understood. A year of two digits
    lies in the century that starts with `first_year`, and is not read without one.

    >>> read_date("01/02/2024", "dmy"), read_date("Feb 1, 2024 3:30 pm"), read_date("01/02/2024")
    ('2024-02-01', '2024-02-01T15:30:00', None)
    >>> read_date("13 Jan 55", first_year=1930), read_date("13 Jan 55")
    ('1955-01-13', None)
    """
    try:
        if _ISO.fullmatch(text):
            return write_date(datetime.fromisoformat(text))
        if match := _DATE.fullmatch(text):
            first, second, third, clock = match.groups()
            day = _day((first, second, third), order, first_year)
            return write_date(datetime.combine(day, _clock(clock)) if clock else day)
    except (ValueError, OverflowError):
        pass
    return None


def read_time(text: str) -> str | None:
    """Read a time of day as ISO text.

    >>> read_time("8:30"), read_time("9 pm"), read_time("08:30:00+02:00"), read_time("25:00")
    ('08:30:00', '21:00:00', '06:30:00', None)
    """
    try:
        return write_time(_clock(text))
    except ValueError:
        return None


def write_date(moment: date) -> str:
    """Write a date as ISO text; a time with a zone as UTC, and midnight as the day alone."""
    if isinstance(moment, datetime) and moment.tzinfo:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
    return moment.isoformat().removesuffix("T00:00:00")


def write_time(clock: time) -> str:
    """Write a time of day as ISO text; one with a zone as UTC."""
    if clock.tzinfo:
        clock = datetime.combine(date(2000, 1, 2), clock).astimezone(UTC).time()
    return clock.isoformat()


def _day(written: tuple[str, str, str], order: str, first_year: int) -> date:
    """Make a date of its three parts as written, or raise ValueError."""
    first, second, _ = written
    if first.isalpha():
        order = "mdy"
    elif len(first) == 4:
        order = "ymd"
    elif second.isalpha() and order != "ymd":
        order = "dmy"
    # Where no order is known, this raises ValueError too.
    parts = dict(zip(order, written, strict=True))
    year = int(parts["y"])
    if len(parts["y"]) == 2 and first_year:
        year = first_year + (year - first_year) % 100
    elif len(parts["y"]) != 4:
        raise ValueError("the century is not known")
    return date(year, _MONTHS.get(parts["m"].lower()) or int(parts["m"]), int(parts["d"]))


def _clock(text: str) -> time:
    match = _TIME.fullmatch(text)
    if not match:
        raise ValueError("not a time of day")
    hour, minute, second, fraction, half, zone = match.groups("")
    hours = int(hour)
    if half and hours <= 12:
        hours = hours % 12 + (12 if half.lower() == "p" else 0)
    zone = "Z" if zone.isalpha() else zone
    return time.fromisoformat(f"{hours:02}:{minute:0>2}:{second:0>2}.{fraction or 0}{zone}")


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


def spare_name(name: str, taken: Collection[str], mark: str = "#") -> str:
    """Return a name for one more column, with as many marks at its end as make it new.

    >>> spare_name("n", ["n", "n#"]), spare_name("n", [])
    ('n##', 'n')
    """
    while name in taken:
        name += mark
    return name


def _name_key(name: str) -> str:
    return folded(name.replace("_", " "))
