import json
import math
from dataclasses import asdict
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kb.errors import CaseError
from kb.tables.cases import encode, encode_numbers, match_names
from kb.tables.coding import SHORT
from kb.values.attribute import Attribute, write_value

NUMBER = Attribute("a", "number")
COMMA = Attribute("a", "number", decimal=",")
DATE = Attribute("a", "date")
INTERVAL = Attribute("a", "interval")
SYMBOL = Attribute("a", values=("1.50", "5", "True", "very high"))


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
        (Attribute("a", "date", date_order="mdy"), "02/01/24 12:05 am", "2024-02-01T00:05:00"),
        *((INTERVAL, raw, (2, 6)) for raw in ("[2,6]", "[2; 6]", "2..6", (2, 6), np.array([2, 6]))),
        (INTERVAL, "[2,5; 6]", (2.5, 6)),
        (INTERVAL, 3, (3, 3)),
        *((SYMBOL, raw, "5") for raw in (5, 5.0, " 5")),
        (SYMBOL, 1.5, "1.50"),
        (SYMBOL, "5.0", "5.0"),
        (SYMBOL, np.True_, "True"),
        (Attribute("a", values=("0", "1")), True, "true"),
        (SYMBOL, "Very High", "Very High"),
        (Attribute("a", values=("very high",), fold=True), "Very  High", "very high"),
        (Attribute("a", values=("?", "x"), declared=True), "?", "?"),
    ],
)
def test_a_value_is_read(attribute, raw, value):
    assert attribute.read(raw) == value


@pytest.mark.parametrize(
    ("attribute", "raw"),
    [
        *((NUMBER, raw) for raw in (math.inf, "inf", "1e999", "9,5", "1_0", True, (1, 2), 10**400)),
        (Attribute("a", "integer"), 2.5),
        *((DATE, raw) for raw in ("01/02/2024", "2024-02-30", "soon")),
        *((INTERVAL, raw) for raw in ("[6,2]", (6, 2), "[2,", "[1,2,3]", "1...2", (1, math.nan))),
        (Attribute("a", values=("x",), declared=True), "y"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_value_is_refused(attribute, raw):
    with pytest.raises(CaseError, match=r"^a: expected"):
        attribute.read(raw)


def test_an_attribute_survives_json():
    attribute = Attribute("a+b", values=("x+y",), na=("", "NA"), parts=("a", "b"), fold=True)
    assert Attribute(**json.loads(json.dumps(asdict(attribute)))) == attribute


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_a_written_number_reads_back(number):
    assert NUMBER.read(write_value(number)) == number


ATTRIBUTES = [
    *(NUMBER, COMMA, DATE, INTERVAL, SYMBOL),
    Attribute("a", "integer", na=("", "1")),
    Attribute("a", "number", decimal=",", grouped=True),
    Attribute("a", "number", grouped=True, unit="%"),
    Attribute("a", values=("1", "true"), declared=True, fold=True),
]
TEXTS = st.text("01.,-+e ?%_", max_size=6) | st.sampled_from(
    ["nan", "inf", "TRUE", "1.000", "1,000", "[0,1]", "2024-01-31", "0x1", "1f"]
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
@given(data=st.data(), attribute=st.sampled_from(ATTRIBUTES), long=st.booleans())
def test_encoding_agrees_with_reading(dtype, cell, data, attribute, long):
    cells = data.draw(st.lists(st.none() | cell, min_size=1, max_size=8))
    objects = [np.float32(c) if dtype == pl.Float32 and c is not None else c for c in cells]
    repeats = SHORT // len(cells) + 1 if long else 1
    wanted = [meaning(attribute, each) for each in objects] * repeats
    series = pl.Series(cells * repeats, dtype=dtype)
    values, codes, errors = encode(series, attribute)
    assert [(values[code], code in errors) for code in codes] == wanted
    if attribute.kind in ("number", "integer"):
        numbers, refused = encode_numbers(series, attribute)
        found = [(None if math.isnan(n) else n, row in refused) for row, n in enumerate(numbers)]
        assert found == wanted


def test_names_match_loosely_only_where_that_is_safe():
    assert match_names(["AGE", "age"], ["age"]) == {"age": "age"}
    assert match_names(["AGE", "Age"], ["age"]) == {}
    assert match_names(["x"], ["x", "X"]) == {"x": "x"}
