"""One case gets one answer: alone, in any batch, from every format, and over HTTP."""

import csv
import json
from datetime import date, datetime, time
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from fastapi.testclient import TestClient
from hypothesis import given, settings
from hypothesis import strategies as st

import kb
from kb.errors import CaseError
from kb.workbench import create_app

# Each value that is misread changes the sum.
RULES = """
attribute n: integer from -9 to 9
optional attribute word: symbol
policy points: sum
if x <= 0.1 then points = 1
if x = 1.025 then points = 2
if x > 1000 then points = 4
if key = 612345678901234567 then points = 8
if n >= 0 then points = 16
if word in {"007", Zürich, "=1+1", "a,\\"b", NA} then points = 32
if word is missing then points = 64
if ok = true then points = 128
if day > 2024-02-01 then points = 256
if start < 08:30 then points = 512
"""
VALUES = {
    "x": [0.1, 0.30000000000000004, 1.025, 1.125, -0.0, 1e-7, 1500.0, 1e22],
    "key": [612345678901234567, 612345678901234568, 7],
    "n": [-1, 0, 9, 10],
    "word": ["007", "7", "Zu\u0308rich", "=1+1", 'a,"b', "NA", " NA ", "True", "1,2", "?", ""],
    "ok": [True, False],
    "day": [datetime(2024, 2, 1), datetime(2024, 2, 1, 0, 0, 1), datetime(2024, 1, 2)],
    "start": [time(8, 29, 59), time(8, 30), time(23)],
}
# Most cases have no blank, so that most answers are decided.
CASES = st.builds(
    lambda case, blanks: {name: None if name in blanks else case[name] for name in VALUES},
    st.fixed_dictionaries({name: st.sampled_from(values) for name, values in VALUES.items()}),
    st.just(()) | st.lists(st.sampled_from(list(VALUES)), max_size=2),
)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ways")
    base = kb.KnowledgeBase(folder / "b.kb")
    base.add("t.rules", text=RULES)
    with TestClient(create_app(base.path), base_url="http://127.0.0.1:8000") as client:
        yield folder, base, client


def alone(base, case):
    try:
        answer = base.classify(case)
    except CaseError:
        return "invalid", []
    return answer.status, list(answer.decisions)


def in_batch(base, cases, **options):
    frame = base.classify_many(cases, **options)
    return [
        (status, list(some))
        for status, some in zip(frame["status"], frame["decisions"], strict=True)
    ]


def as_json(cases):
    return json.loads(json.dumps(cases, default=lambda moment: moment.isoformat()))


def write_sheet(path, cases):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, list(VALUES))
        for row, case in enumerate(cases, 1):
            for column, (name, cell) in enumerate(case.items()):
                if isinstance(cell, date | time):
                    shown = "hh:mm" if name == "start" else "dd/mm/yyyy"
                    sheet.write_datetime(row, column, cell, book.add_format({"num_format": shown}))
                elif isinstance(cell, str) or (name == "key" and cell):
                    sheet.write_string(row, column, str(cell))
                elif cell is not None:
                    sheet.write(row, column, cell)


@settings(max_examples=10)
@given(st.lists(CASES, min_size=1, max_size=16))
def test_a_complete_case_gets_one_answer(served, cases):
    folder, base, client = served
    columns = {name: [case[name] for case in cases] for name in VALUES}
    frame = pl.DataFrame(columns)
    frame.write_parquet(folder / "c.parquet")
    write_sheet(folder / "c.xlsx", cases)
    (folder / "c.jsonl").write_text("\n".join(map(json.dumps, as_json(cases))))
    with open(folder / "c.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(VALUES), *(case.values() for case in cases)])
    objects = pd.DataFrame(columns, dtype=object)
    decimals = [None if x is None else Decimal(repr(x)) for x in columns["x"]]
    ways = {
        "records": cases,
        "decimals": columns | {"x": decimals},
        "polars": frame,
        "pandas objects": objects,
        "pandas": objects.infer_objects().assign(key=pd.array(columns["key"], "Int64")),
        "pandas with arrow": frame.to_pandas(use_pyarrow_extension_array=True),
        **{suffix: folder / f"c.{suffix}" for suffix in ("csv", "jsonl", "xlsx", "parquet")},
    }
    wanted = [alone(base, case) for case in cases]
    for way, source in ways.items():
        assert in_batch(base, source) == wanted, way
    # Under an option, a few cases are read as many are.
    for way in ("records", "polars", "pandas objects", "pandas"):
        assert in_batch(base, ways[way], na="none") == wanted, way
    assert [alone(base, row) for _, row in objects.iterrows()] == wanted
    answers = client.post("/api/batch", json={"cases": as_json(cases)}).json()["answers"]
    assert [(each["status"], each["decisions"]) for each in answers] == wanted
    reply = client.post("/api/classify", json={"case": as_json(cases)[0]})
    answer = reply.json() if reply.is_success else {"status": "invalid", "decisions": []}
    assert (answer["status"], answer["decisions"]) == wanted[0]


@settings(max_examples=15)
@given(
    st.lists(
        st.tuples(CASES, st.sets(st.sampled_from(list(VALUES)), max_size=1)),
        min_size=1,
        max_size=10,
    )
)
def test_a_partial_case_gets_one_answer_in_any_batch(served, drawn):
    folder, base, _ = served
    cases = [{name: case[name] for name in case if name not in lacking} for case, lacking in drawn]
    (folder / "c.jsonl").write_text("\n".join(map(json.dumps, as_json(cases))))
    wanted = [alone(base, case) for case in cases]
    assert in_batch(base, cases) == in_batch(base, folder / "c.jsonl") == wanted
