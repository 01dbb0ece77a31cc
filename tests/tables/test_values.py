import json
import math
from dataclasses import asdict
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kb.errors import CaseError
from kb.tables.coding import SHORT, read_cells
from kb.values.attribute import COLUMN_KINDS, Attribute, Percentage, write_value
from kb.values.spelling import folded, match_names, read_number
from kb.values.typed import to_python

NUMBER = Attribute("a", "number")
COMMA = Attribute("a", "number", decimal=",")
DATE = Attribute("a", "date")
INTERVAL = Attribute("a", "interval")
SYMBOL = Attribute("a", values=("1.50", "5", "True", "very high"))
TRUTH = Attribute("a", values=("TRUE",))
BOOLEAN = Attribute("a", "boolean")
TIME = Attribute("a", "time")
RANGED = Attribute("a", "number", low=2, high=400)
PERCENT = Attribute("a", "number", unit="%")
GERMAN = Attribute("a", "number", decimal=",", grouped=True)
DAY_FIRST = Attribute("a", "date", date_order="dmy", first_year=1930)
MOMENTS = Attribute("a", values=("2024-02-01", "2024-12-25", "8:30", "80%"))
YES = Attribute("a", values=("Yes",))
LONG = 612345678901234567


@pytest.mark.parametrize(
    ("attribute", "raw", "value"),
    [
        *((NUMBER, raw, 5.0) for raw in (5, 5.0, "5", " 5", "5.0", np.int8(5), Decimal(5), "５")),
        *((NUMBER, raw, None) for raw in (None, "", " ? ", math.nan, pd.NA, np.float32("nan"))),
        *((NUMBER, raw, -4.5) for raw in ("−4.5", "(4.5)", "4.5-")),
        (NUMBER, np.float32(0.1), 0.1),
        (COMMA, "9,5", 9.5),
        (COMMA, "9.5", 9.5),
        (Attribute("a", "number", decimal=",", grouped=True), "1.234", 1234),
        (Attribute("a", "number", decimal=",", grouped=True), 1.234, 1.234),
        (Attribute("a", "number", grouped=True, unit="$"), "-$1,200.50", -1200.5),
        *((Attribute("a", "number", na=("-9",)), raw, None) for raw in (-9, -9.0, "-9.0")),
        *(
            (DATE, raw, "2024-02-01")
            for raw in (
                "2024/2/1",
                "1 Feb 2024",
                date(2024, 2, 1),
                np.datetime64("2024-02-01", "ns"),
            )
        ),
        (DATE, pd.Timestamp("2024-02-01 08:30"), "2024-02-01T08:30:00"),
        (DATE, "2024-02-01T08:30+02:00", "2024-02-01T06:30:00"),
        (DATE, pd.NaT, None),
        (Attribute("a", "date", date_order="mdy"), "02/01/2024 12:05 am", "2024-02-01T00:05:00"),
        *((INTERVAL, raw, (2, 6)) for raw in ("[2,6]", "[2; 6]", "2..6", (2, 6), np.array([2, 6]))),
        (INTERVAL, "[2,5; 6]", (2.5, 6)),
        (INTERVAL, 3, (3, 3)),
        *((SYMBOL, raw, "5") for raw in (5, 5.0, " 5")),
        (SYMBOL, 1.5, "1.50"),
        (SYMBOL, "5.0", "5.0"),
        (SYMBOL, np.True_, "True"),
        *((TRUTH, raw, "TRUE") for raw in (True, "True", "true", "yes", 1)),
        (TRUTH, False, "false"),
        *((BOOLEAN, raw, "true") for raw in (True, np.True_, "True", " TRUE", "yes", 1, 1.0)),
        *((TIME, raw, "20:30:00") for raw in ("20:30", "8:30 PM", time(20, 30), "22:30:00+02")),
        (TIME, timedelta(hours=8), "08:00:00"),
        *((NUMBER, raw, None) for raw in ("n/a", "#DIV/0!", "#SPILL!", Decimal("NaN"))),
        *((NUMBER, raw, 43000.5) for raw in ("43.000,5", "43,000.5", "43 000,50", "$43000.5")),
        *((NUMBER, raw, LONG) for raw in (LONG, str(LONG), Decimal(LONG), np.int64(LONG))),
        (Attribute("a", "number", unit="%"), Percentage(0.07), 7),
        (Attribute("a", "number", fractions=True), "7%", 0.07),
        (NUMBER, Percentage(0.8), 0.8),
        *((RANGED, raw, raw) for raw in (2, 2.0, 400)),
        *(
            (DATE, raw, "2024-03-22T08:30:00")
            for raw in (
                "22/03/2024 8:30",
                "2024-03-22 08:30:00 UTC",
                "2024-03-22 09:30:00.0000000 +01:00",
                "Mar 22 2024  8:30AM",
            )
        ),
        (Attribute("a", values=("Z\u00fcrich",)), "Zu\u0308rich", "Z\u00fcrich"),
        (Attribute("a", values=("Zu\u0308rich",)), "Z\u00fcrich", "Zu\u0308rich"),
        (SYMBOL, "Very High", "Very High"),
        (Attribute("a", values=("very high",), fold=True), "Very  High", "very high"),
        (Attribute("a", values=("?", "x"), declared=True), "?", "?"),
        (Attribute("a", values=("?", "x"), declared=True), " ? ", "?"),
        (Attribute("a", "integer"), "2.0", 2),
        (NUMBER, 2**53 + 1, Decimal(2**53 + 1)),
        (NUMBER, Decimal("0.10000000000000000001"), Decimal("0.10000000000000000001")),
        *((NUMBER, raw, 0.25) for raw in (Fraction(1, 4), b"0.25", Enum("E", {"x": 0.25}).x)),
        *((Attribute("a", "number", na=("0",)), raw, None) for raw in (0, 0.0)),
        (Attribute("a", "number", na=()), None, None),
        *((PERCENT, raw, 0.5) for raw in (0.5, Decimal("0.5"), "0,5%")),
        *((Attribute("a", "number", fractions=True), raw, 0) for raw in ("0%", "0")),
        (Attribute("a", "number", fractions=True), "7", 7),
        (NUMBER, "2,5 €", 2.5),
        (GERMAN, "1.000 €", 1000),
        (GERMAN, "1,234.5", 1234.5),
        (DAY_FIRST, "1/1/29", "2029-01-01"),
        (DAY_FIRST, "1/1/30", "1930-01-01"),
        (DAY_FIRST, "1/1/1850", "1850-01-01"),
        *((DATE, raw, "2024-09-01") for raw in ("20240901", "1 Sept 2024", "September 1, 2024")),
        (Attribute("a", "date", date_order="ymd", first_year=2000), "24 Feb 01", "2024-02-01"),
        (Attribute("a", "date", date_pattern="%Y-%m"), "2024-03", "2024-03-01"),
        (Attribute("a", "time", date_pattern="%H%M"), "0830", "08:30:00"),
        *((TIME, raw, "12:30:00") for raw in ("12:30", "12:30 pm")),
        (TIME, "13:30 am", "13:30:00"),
        (TIME, "8:30:00.25", "08:30:00.250000"),
        (TIME, pd.Timedelta(hours=8), "08:00:00"),
        (INTERVAL, np.float32([0.1, 2]), (0.1, 2)),
        *((SYMBOL, raw, None) for raw in (pd.NA, math.nan, Decimal("NaN"), "#N/A")),
        (SYMBOL, "NA", "NA"),
        (SYMBOL, "Zu\u0308rich", "Z\u00fcrich"),
        (SYMBOL, pd.Period("2024-01"), "2024-01"),
        (Attribute("a"), True, "true"),
        (Attribute("a"), "y", "y"),
        (Attribute("a", values=("no", "yes", "unsure")), "1", "1"),
        *((Attribute("a", values=("No", "Yes")), raw, "Yes") for raw in ("yes", "YES")),
        (YES, "NO", "no"),
        (Attribute("a", values=("High",), fold=True), "high", "High"),
        *((Attribute("a", values=("2", "h~"), fold=True), raw, "2") for raw in ("2.0", "２")),
        (Attribute("a", values=("2", "h~"), fold=True), "Ｈ～", "h~"),
        (MOMENTS, Percentage(0.8), "80%"),
        (MOMENTS, Percentage(0.5), "0.5"),
        (MOMENTS, time(8, 30), "8:30"),
        (MOMENTS, "25.12.2024", "2024-12-25"),
        (MOMENTS, "3/4/2024", "3/4/2024"),
        (MOMENTS, "Dec 25, 2024", "2024-12-25"),
        (Attribute("a", "number", na=("0.5",)), 0.5, None),
        *((YES, raw, None) for raw in ("N/A", "-")),
        (Attribute("a", values=("No", "Yes", "no", "unsure")), "N/A", "N/A"),
    ],
)
def test_a_value_is_read(attribute, raw, value):
    assert attribute.read(raw) == value


@pytest.mark.parametrize(
    ("attribute", "raw"),
    [
        *(
            (NUMBER, raw)
            for raw in (math.inf, "inf", "1e999", "9,500", "1_0", True, (1, 2), 10**400)
        ),
        (Attribute("a", "integer"), 2.5),
        (NUMBER, "5%"),
        (NUMBER, -math.inf),
        (Attribute("a", values=("yes", "no"), declared=True), "N/A"),
        *((RANGED, raw) for raw in (1, 400.5, "401", "400.00000000000000000001")),
        *((BOOLEAN, raw) for raw in ("maybe", 2, [True])),
        *((TIME, raw) for raw in ("25:00", "8", 0.5)),
        *((Attribute("a", values=("yes",)), raw) for raw in (True, "True", 1)),
        *((Attribute("a", values=("red",)), raw) for raw in (True, ["red"], {"a": 1})),
        *((DATE, raw) for raw in ("01/02/2024", "2024-02-30", "soon", "13/01/55")),
        *((INTERVAL, raw) for raw in ("[6,2]", (6, 2), "[2,", "[1,2,3]", "1...2", (1, math.nan))),
        (Attribute("a", values=("x",), declared=True), "y"),
        (Attribute("a", values=("true",), declared=True), False),
        (MOMENTS, "01/02/2024"),
        (DAY_FIRST, "03/22/2024"),
        (TIME, timedelta(hours=25)),
        (NUMBER, Decimal("Infinity")),
        (Attribute("a", "number", fractions=True), "x%"),
        *((INTERVAL, raw) for raw in ("[1,22", "11,2]", "[x,2]", "0...2")),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_value_is_refused(attribute, raw):
    with pytest.raises(CaseError, match=r"^a: expected"):
        attribute.read(raw)


@pytest.mark.parametrize(
    ("attribute", "raw", "ending"),
    [
        (DATE, "01/02/2024", "comes first, use date_order="),
        (DATE, "13/01/55", "two digits, use first_year="),
        (DAY_FIRST, "03/22/2024", "found '03/22/2024'"),
        (NUMBER, "13/01/2024", "found '13/01/2024'"),
        (NUMBER, "1,500", "for decimals or for thousands"),
        (NUMBER, "80%", "as 80 or as 0.8"),
        (DATE, "15", "found '15'"),
        (NUMBER, "x" * 60, "x" * 60 + "'"),
        (NUMBER, "x" * 61, "'" + "x" * 60 + "...'"),
        (Attribute("a"), [1], "expected text such as a, found '[1]'"),
        (
            Attribute("a", values=tuple("abcdefghijklmn"), declared=True),
            "z",
            "l or 2 more, found 'z'",
        ),
        (YES, [1], "expected text such as Yes, found '[1]'"),
        (Attribute("a", values=("x", "y"), declared=True), "z", "expected x or y, found 'z'"),
    ],
)
def test_a_refusal_names_the_cause(attribute, raw, ending):
    with pytest.raises(CaseError) as refusal:
        attribute.read(raw)
    assert str(refusal.value).endswith(ending)


@pytest.mark.parametrize(
    ("raw", "value"),
    [
        *((raw, {"b": [Decimal("0.1")]}) for raw in ('{"b": [0.1]}', {"b": [0.1]})),
        *((raw, timedelta(days=1)) for raw in ("P1D", timedelta(days=1), pd.Timedelta(days=1))),
        *((raw, None) for raw in (None, "", "null", pd.NA)),
        ("True", True),
        ("FALSE", False),
        ("007", "007"),
    ],
)
def test_any_value_is_read_for_a_formula(raw, value):
    structure = Attribute("a", "any")
    assert to_python("any", structure.read(raw)) == value
    assert structure.read(structure.read(raw)) == structure.read(raw)
    assert "any" not in COLUMN_KINDS


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (-0.0, "0"),
        (1e16, "10000000000000000"),
        (1e21, "1e+21"),
        (np.int64(LONG), str(LONG)),
        (Decimal("19.90"), "19.9"),
        (Decimal("1e999"), "1E+999"),
        (datetime(2024, 1, 31), "2024-01-31"),
        (time(8, 30, tzinfo=UTC), "08:30:00"),
    ],
)
def test_a_value_is_written(value, text):
    assert write_value(value) == text


def test_what_is_nearly_the_same_stays_apart():
    assert [folded(text) for text in ("200", "v2.0", "｟")] == ["200", "v2.0", "｟"]
    assert read_number("1,000") is None
    assert math.copysign(1, NUMBER.read(-0.0)) == 1
    assert len(write_value(10**5000)) == 5001
    assert (Attribute("a").optional, Attribute("a").direction) == (False, 0)


def test_an_attribute_survives_json():
    attribute = Attribute("a+b", values=("x+y",), na=("", "NA"), parts=("a", "b"), fold=True)
    assert Attribute(**json.loads(json.dumps(asdict(attribute)))) in {attribute}


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_a_written_number_reads_back(number):
    assert NUMBER.read(write_value(number)) == number


ATTRIBUTES = [
    *(NUMBER, COMMA, DATE, INTERVAL, SYMBOL, RANGED, BOOLEAN),
    Attribute("a", "integer", na=("", "1")),
    Attribute(
        "a",
        "number",
        low=read_number("2.00000000000000000001"),
        high=read_number("399.99999999999999999999"),
    ),
    Attribute("a", "number", decimal=",", grouped=True),
    Attribute("a", "number", grouped=True, unit="%"),
    Attribute("a", values=("1", "true"), declared=True, fold=True),
]
TEXTS = st.text("01.,-+e ?%_", max_size=6) | st.sampled_from(
    [
        "nan",
        "inf",
        "TRUE",
        "1.000",
        "1,000",
        "[0,1]",
        "2024-01-31",
        "0x1",
        "1f",
        "1e-400",
        "0.10000000000000000001",
        "0.30000000000000004",
        str(LONG),
    ]
)
CELLS = [
    *((dtype, TEXTS) for dtype in (pl.String, pl.Categorical)),
    (pl.Float64, st.floats()),
    (pl.Float32, st.floats(width=32)),
    (pl.Int8, st.integers(-128, 127)),
    (pl.Int64, st.integers(-(2**63), 2**63 - 1)),
    (pl.UInt64, st.integers(0, 2**64 - 1)),
    (pl.Boolean, st.booleans()),
    (pl.Date, st.dates()),
    (pl.Datetime("us", "UTC"), st.datetimes(datetime(1900, 1, 1), timezones=st.just(UTC))),
    (pl.List(pl.Float64), st.lists(st.floats(0, 9), max_size=3)),
]


def meaning(attribute, cell):
    try:
        return attribute.read(cell), False
    except CaseError:
        return None, True


@pytest.mark.parametrize(("dtype", "cell"), CELLS, ids=[str(dtype) for dtype, _ in CELLS])
@settings(max_examples=30)
@given(data=st.data(), attribute=st.sampled_from(ATTRIBUTES), long=st.booleans())
def test_encoding_agrees_with_reading(dtype, cell, data, attribute, long):
    check_encoding(
        dtype, data.draw(st.lists(st.none() | cell, min_size=1, max_size=8)), attribute, long
    )


@pytest.mark.parametrize(
    ("dtype", "cells"),
    [
        (
            pl.String,
            ["0", "1", "2", "2.5", "2,5", "400", "401", "1.000", "1e-400", "inf", "x", None],
        ),
        (pl.String, ["9007199254740993", "2.00000000000000000001", "0.5", "?"]),
        (pl.String, ["3", "4"]),
        (pl.Int64, [1, 2, 3, 400, 401, None]),
        (pl.Int64, [3, 2**31 + 3, 2**53 + 1, None]),
        (pl.Int32, [-(2**31), 2**31 - 1, None]),
        (pl.Float16, [0.1, 3.0]),
        (pl.List(pl.List(pl.Int8)), [[[1]], None]),
        (pl.Float32, [0.1, 3.0, math.nan]),
        (pl.Decimal(30, 20), [Decimal("0.1"), Decimal("2.00000000000000000001")]),
        (pl.List(pl.Float64), [[1.0, 2.0], None]),
        (pl.List(pl.String), [["a"], ["a"], None]),
        (pl.Object, [1, True, 1.0, "1", None]),
    ],
)
def test_encoding_agrees_with_reading_at_the_edges(dtype, cells):
    for attribute in ATTRIBUTES:
        check_encoding(dtype, cells, attribute, long=False)
        check_encoding(dtype, cells, attribute, long=True)


def check_encoding(dtype, cells, attribute, long):
    narrow = {pl.Float16: np.float16, pl.Float32: np.float32}.get(dtype)
    objects = [narrow(cell) if narrow and cell is not None else cell for cell in cells]
    meanings = [meaning(attribute, each) for each in objects]
    # In a long column, the first cell occurs only once.
    repeated = min(1, len(cells) - 1)
    repeats = SHORT // (len(cells) - repeated) if long else 0
    wanted = meanings + meanings[repeated:] * repeats
    series = pl.Series(cells + cells[repeated:] * repeats, dtype=dtype)
    (values, codes, _), refused = read_cells(series, attribute)
    if isinstance(values, np.ndarray):
        values = [None if math.isnan(value) else value for value in values.tolist()]
    assert [(values[code], row in refused) for row, code in enumerate(codes.tolist())] == wanted


def test_names_match_loosely_only_where_that_is_safe():
    assert match_names(["AGE", "age"], ["age"]) == {"age": "age"}
    assert match_names(["AGE", "Age"], ["age"]) == {}
    assert match_names(["x"], ["x", "X"]) == {"x": "x"}
