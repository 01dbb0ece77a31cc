"""The quick reader of small frames agrees with the general one, or leaves the frame to it."""

from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kb.tables import cases
from kb.tables.cases import read_cases
from kb.tables.small_frames import MAX_ROWS
from kb.values.attribute import Attribute

ATTRIBUTES = {
    each.name: each
    for each in (
        Attribute("word", values=("High", "1.50"), fold=True),
        Attribute("x", "number", high=2000),
        Attribute("day", "date", date_order="dmy"),
        Attribute("ok", "boolean"),
        Attribute("home.city"),
    )
}
# For each name, the columns that it may have: a type, and some cells of that type.
COLUMNS = {
    "Word": [(pl.String, ["high ", "?", "new"]), (pl.Categorical, ["High"]), (pl.Float64, [1.5])],
    "x": [(pl.Float64, [0.1, 3e3]), (pl.Float32, [0.1]), (pl.String, ["1.500", "2,5"])],
    "day": [(pl.Date, [date(2024, 2, 1)]), (pl.String, ["2024-02-01", "01/02/2024", " 1/13/2024"])],
    "ok": [(pl.Boolean, [True]), (pl.Int8, [0, 1])],
    "home": [(pl.String, ["far"]), (pl.Struct({"city": pl.String}), [{"city": "Oslo"}])],
    "two  words": [(pl.Int64, [1])],
}


@st.composite
def frames(draw):
    series = []
    for name in draw(st.lists(st.sampled_from(list(COLUMNS)), min_size=1, max_size=3, unique=True)):
        dtype, cells = draw(st.sampled_from(COLUMNS[name]))
        series.append(
            pl.Series(name, draw(st.tuples(*[st.sampled_from([*cells, None])] * 2)), dtype)
        )
    return pl.DataFrame(series)


def contents(source, **options):
    [read] = read_cases(source, ATTRIBUTES, **options)
    columns = {
        name: [values[code] if values[code] == values[code] else None for code in codes]
        for name, (values, codes, _) in read.columns.items()
    }
    return columns, len(read), read.extra, read.matched, read.errors


@given(frames())
def test_a_small_frame_is_read_as_any_other(frame):
    arrow = frame.to_pandas(use_pyarrow_extension_array=True)
    for source in (frame, frame.to_pandas(), arrow, frame.to_dicts()):
        # Any option, even one that says nothing, turns the quick way off.
        assert contents(source) == contents(source, na=())


@pytest.mark.parametrize("make", [pl.DataFrame, pd.DataFrame, list])
def test_usual_frames_need_no_parser(make, monkeypatch):
    first = {"Word": "high", "x": 0.1, "day": "2024-02-01", "who": 1}
    records = [first, first | {"Word": None, "x": 2.0}]
    assert next(read_cases(make(records), ATTRIBUTES)).cells["who"].to_list() == [1, 1]
    monkeypatch.setattr(cases, "ColumnParser", None)
    columns = {"word": ["High", None], "x": [0.1, 2], "day": ["2024-02-01"] * 2}
    assert contents(make(records))[:3] == (columns, 2, ("who",))


@pytest.mark.parametrize("dtype", ["float32", "Float32", "category", "Sparse[float32]"])
def test_narrow_floats_are_not_widened(dtype):
    assert contents(pd.DataFrame({"x": np.float32([0.1])}).astype(dtype))[0] == {"x": [0.1]}


@pytest.mark.parametrize("rows", [1, MAX_ROWS + 1])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, object])
def test_columns_take_new_names(rows, dtype):
    array = np.array([[0.1, 1]] * rows, dtype)
    for source in (array, pd.DataFrame(array)):
        assert contents(source, names=["x", "ok"])[0] == {"x": [0.1] * rows, "ok": ["true"] * rows}


@pytest.mark.parametrize("dtype", ["str", "string[python]", "large_string[pyarrow]", object])
@pytest.mark.parametrize("rows", [1, 3000])
def test_text_of_pandas_is_read_however_it_is_held(dtype, rows):
    frame = pd.DataFrame({"word": ["high", None, "a\0b", "a"] * rows, "x": "2,5"}, dtype=dtype)
    wanted = {"word": ["High", None, "a\0b", "a"] * rows, "x": [2.5] * 4 * rows}
    assert contents(frame, jobs=2)[0] == wanted
