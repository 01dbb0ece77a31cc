from itertools import groupby

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kb.documents import model_of
from kb.tables.reading import read_table
from kb.tables.windows import Windows, windows

READINGS = """time,pump,mode,load,state
2024-01-01T10:00:00,1,eco,0.3,ok
2024-01-01T10:01:00,2,eco,7,ok
2024-01-01T10:02:00,1,eco,0.1,ok
2024-01-01T10:03:00,2,max,9,ok
2024-01-01T10:04:00,1,eco,5,worn
"""
ROW = st.tuples(st.sampled_from("xy"), st.none() | st.integers(-9, 9), st.sampled_from("ppq"))


@given(st.lists(ROW, min_size=1, max_size=30), st.integers(1, 5))
def test_windows_agree_with_a_plain_loop(rows, size):
    right = []
    for pump in dict.fromkeys(row[0] for row in rows):
        for state, run in groupby((row for row in rows if row[0] == pump), lambda row: row[2]):
            loads = [row[1] for row in run]
            for start in range(0, len(loads), size):
                known = [load for load in loads[start : start + size] if load is not None]
                right.append((pump, [min(known), max(known)] if known else None, state))
    columns = dict(zip(("pump", "load", "state"), map(list, zip(*rows, strict=True)), strict=True))
    table = read_table(columns, types={"pump": "symbol", "load": "number"})
    assert windows(table, size=size, by="pump").to_frame().rows() == right


def test_the_command_writes_a_table_that_reads_back(run, write, folder):
    words = ("windows", write("r.csv", READINGS), "--size", 2, "--by", "pump", "--output", "w.csv")
    made = model_of(Windows)(**run(*words, "--json"))
    assert (made.readings, made.windows, made.intervals) == (5, 3, ["load"])
    assert (folder / "w.csv").read_text() == (
        'pump,mode,load,state\n1,eco,"[0.1,0.3]",ok\n1,eco,"[5,5]",worn\n2,,"[7,9]",ok\n'
    )
    notes = run(*words).stderr
    assert all(text in notes for text in ("time: left out", "mode: missing", "kept 1 window"))
    assert run(*words, "--full", "--json")["windows"] == 2


def test_windows_of_windows_are_their_hulls():
    table = read_table({"load": ["[2,6]", "[1,3]", "7"]}, decision=None)
    assert windows(table, size=10**30).to_frame().rows() == [([1, 7],)]


def test_a_column_of_ids_can_name_the_groups():
    table = read_table({"tag": list("aab"), "load": [4, 2, 9], "state": list("ppp")}, id="tag")
    made = windows(table, size=5, by="tag")
    assert made.to_frame().rows() == [("a", [2, 4], "p"), ("b", [9, 9], "p")]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--size", 0, "--output", "w.csv"), "1 or more"),
        (("--size", 2, "--by", "pumps", "--output", "w.csv"), "did you mean 'pump'"),
        (("--size", 9, "--full", "--output", "w.csv"), "the longest has 4 of 9"),
        (("--size", 2, "--symbolic", "--output", "w.csv"), "a column of numbers"),
        (("--size", 2, "--output", "r.csv"), "is an input"),
    ],
)
def test_bad_input_writes_nothing(run, write, folder, words, message):
    assert message in run("windows", write("r.csv", READINGS), *words, status=2).stderr
    assert [path.read_text() for path in folder.iterdir()] == [READINGS]
