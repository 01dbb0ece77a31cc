import io
import json
from dataclasses import replace
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kb.errors import LimitError, OptionError, StorageError, TableError
from kb.tables.appending import append
from kb.tables.decisions import split_decision
from kb.tables.frames import from_frame, layout, to_frame
from kb.tables.reading import read_table
from kb.tables.writing import write_frames, write_table
from tests.tables.helpers import written

TEXT = """#;n;day;span;word;d;e
k1;1,5;31/01/2024;[1,2];=1+1;a+b;c
k2;2;01/02/2024;3..4;"it's, ""so"" 5%";;c
k3;;02/02/2024;;NA;a;b+c
k4;0,30000000000000004;;5;007;a;c
"""
OPTIONS = {"id": "#", "decision": ["d", "e"]}


@pytest.fixture
def table(write):
    return read_table(write("t.csv", TEXT), **OPTIONS)


def contents(table):
    return [(c.name, c.attribute.kind, c.values, c.codes.tolist()) for c in table.columns]


def test_several_decisions_act_as_one(table):
    assert table.decision.name == "d+e" and len(table.decision.values) == 3
    assert [[part.value(row) for row in range(3)] for part in split_decision(table.decision)] == [
        ["a+b", "a", "a"],
        ["c", "b+c", "c"],
    ]


@given(
    st.lists(st.tuples(st.sampled_from(["x", "y", "z", None]), st.integers(0, 3)), min_size=1),
    st.data(),
)
def test_taking_rows_is_reading_only_them(cells, data):
    places = data.draw(st.lists(st.integers(0, len(cells) - 1), min_size=1))
    taken = read_table(cells).take(places)
    read = read_table([cells[place] for place in places])
    assert contents(taken) == contents(read)
    assert taken.conditions[0].attribute.values == read.conditions[0].attribute.values
    assert taken.numbers.tolist() == [place + 1 for place in places]


def test_selecting_and_showing(table):
    assert table.select(["word", "n"]).names == ("n", "word")
    page = read_table({"<b>": ["<script>"], "d": ["p"]})._repr_html_()
    assert "&lt;script&gt;" in page and "<b>" not in page


def test_a_stored_table_comes_back_exactly(table):
    table = replace(
        table, conditions=(replace(table.conditions[0], cuts=(1.0,)), *table.conditions[1:])
    )
    stream = io.BytesIO()
    to_frame(table).write_parquet(stream)
    back = from_frame(pl.read_parquet(stream.getvalue()), json.loads(json.dumps(layout(table))))
    assert contents(back) == contents(table) and back.numbers.tolist() == [1, 3, 4]
    assert [(c.attribute, c.cuts) for c in back.columns] == [
        (c.attribute, c.cuts) for c in table.columns
    ]
    assert (back.notes, back.source, back.digest) == (table.notes, table.source, table.digest)


def test_added_rows_are_read_as_the_first_were(table, write):
    text = "e,d,Word,span,day,n\nc,z,1.50,7,03/04/2024,8\n"
    both = append(table, read_table(write("more.csv", text), decision=["d", "e"]))
    assert both.to_frame().rows() == [
        *table.to_frame().rows(),
        (None, 8, "2024-04-03", [7, 7], "1.50", "z+c"),
    ]
    assert both.numbers.tolist() == [1, 3, 4, 5]
    with pytest.raises(TableError, match="object 1, column n: expected a number"):
        append(table, read_table(write("more.csv", text.replace(",8", ",x")), decision="d"))
    with pytest.raises(TableError, match=r"lacks n; it also has m"):
        append(table, read_table(write("more.csv", text.replace(",n\n", ",m\n"))))


def test_added_rows_keep_a_column_that_looked_like_ids():
    first = read_table({"a": [5, 9], "b": ["x", "y"], "d": ["p", "q"]})
    more = read_table({"a": range(1, 7), "b": ["x"] * 6, "d": ["p"] * 6})
    assert more.names == ("b",)
    assert append(first, more).to_frame()["a"].to_list() == [5, 9, 1, 2, 3, 4, 5, 6]
    assert append(more, first).names == ("b",)


@pytest.mark.parametrize("suffix", ["csv", "tsv.gz", "xlsx", "json", "jsonl", "arff", "parquet"])
def test_a_written_table_reads_back(table, suffix):
    write_table(table, path := Path(f"out.{suffix}"))
    first = path.read_bytes()
    options = {} if suffix in ("arff", "parquet") else OPTIONS
    assert contents(read_table(path, **options)) == contents(table)
    write_table(table, path)
    assert path.read_bytes() == first


def test_a_declared_question_mark_stays_apart_from_a_gap(write):
    text = "@relation t\n@attribute a {'?',x}\n@attribute d {1,2}\n@data\n'?',1\n?,2\n"
    table = read_table(write("t.arff", text))
    for name in ("out.arff", "out.parquet"):
        write_table(table, name)
        assert read_table(name).to_frame().rows() == [("?", "1"), (None, "2")]
        assert read_table(name).conditions[0].attribute == table.conditions[0].attribute
    with pytest.raises(OptionError, match=r"cannot keep the value '\?' of a"):
        write_table(table, "out.csv")
    with pytest.raises(StorageError, match="is an input"):
        write_table(table, "t.arff")


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "json", "parquet"])
def test_frames_are_written_in_order(folder, suffix):
    frames = [pl.DataFrame({"a": [a], "rules": [["r1", "r2"]]}) for a in ("=1+1", 'x,"\ny')]
    write_frames(iter(frames), f"out.{suffix}")
    back = pl.concat(written(f"out.{suffix}"))
    assert back["a"].to_list() == ["=1+1", 'x,"\ny']
    if suffix in ("csv", "xlsx"):
        assert back["rules"][0] == "r1; r2"
    if suffix == "xlsx":
        assert openpyxl.load_workbook("out.xlsx").active["A2"].data_type == "s"


def test_a_last_missing_case_is_kept(folder):
    write_frames(pl.DataFrame({"a": ["x", None]}), "out.csv")
    assert next(written("out.csv")).height == 2


def test_a_refused_write_leaves_nothing(folder):
    with pytest.raises(LimitError, match="32,767"):
        write_frames(pl.DataFrame({"a": ["x" * 40_000]}), "out.xlsx")
    with pytest.raises(OptionError, match=r"ends in \.csv"):
        write_frames([], "out.doc")
    assert not list(folder.iterdir())


@pytest.mark.parametrize("name", ["out.arff", "out.parquet", "out.csv"])
def test_weights_are_written(folder, name):
    write_table(read_table({"n": [2, 0.5], "a": ["x", "y"], "d": ["p", "q"]}, weight="n"), name)
    back = read_table(name, weight="n" if name == "out.csv" else None)
    assert (back.names, back.weights.tolist()) == (("a",), [2, 0.5])
