import csv
import io
import math
import re
from contextlib import suppress
from datetime import date
from pathlib import Path
from unittest import mock

import openpyxl
import pandas as pd
import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from kb.errors import KBError, LimitError, OptionError, TableError
from kb.tables.cases import read_cases
from kb.tables.formats import delimited
from kb.tables.reading import read_table
from kb.values.attribute import Attribute
from tests.tables.helpers import written

# Each holds one table: a number with a gap, digits that are symbols, and a decision.
SAMPLES = {
    "t.arff": "% note\n@RELATION t\n@attribute 'n' REAL % cm\n@attribute a{1, 2}\n"
    "@attribute d {yes,\"no\"}\n@data\n1.5 , '1',yes % first\n\n{0 ?, 1 2, 2 no}\n",
    "keel.dat": "@relation t\r\n@attribute d {yes, no}\r\n@attribute n real[0.0, 2.0]\r\n"
    "@attribute x real\r\n@attribute a {1,2}\r\n@inputs n, a\r\n@outputs d\r\n@data\r\n"
    "yes, 1.5, 0, 1\r\nno, <null>, 0, 2\r\n",
    "t.isf": "**ATTRIBUTES\n+ d: [yes, no]\n+ n: (continuous)\n- x: (nominal)\n+ a: [1, 2]\n"
    "decision: d\n\n**PREFERENCES\nn: gain\n**EXAMPLES\nyes\t1.5\tu\t1\nno ? v 2\n**END\n",
    "rseslib.dat": "\\beginheader\n# note\nmissing_value -\nd\tdecision, nominal\n"
    'n conditional, numeric\na c, nom {"1" "2"}\n\\endheader\nyes 1.5 1\nno,-,2\n',
    "rses.tab": 'TABLE "t"\nATTRIBUTES 3\n n numeric 1\n a symbolic\n d symbolic\nOBJECTS 2\n'
    "1.5 1 yes\nMISSING 2 no\n",
    "t.tab": "x\td\tn\ta\nstring\tyes no\tc\td\nmeta\tclass\nu\tyes\t1.5\t1\nv\tno\t~\t2\n",
    "flags.tab": "cD#d\tC#n\tD#a\nyes\t1.5\t1\nno\t?\t2\n",
    "t.1.data": "1.5, u, 1, yes. | first\n?,v,2,no\n",
}
NAMES = "| classes\nyes,\n no.\nn: continuous. x: ignore.\na: 1, 2\n"
OTHERS = {
    "t.csv": 'Title\n\na;n;d\n"x;y";1,5;yes\n[1;2];01/02/2024;no\n',
    "t.txt": 'a n d\n"x y" 1.5 yes\nz  2 no\n',
    "t.json": '[{"a": {"b": 1}, "c": [1, 2], "d": "\\u00e9"}, {"a": null, "d": true}]',
    "t.jsonl": '{"a": 1.5, "d": "p"}\n{"a": "x", "d": "q"}\n',
    "t.dta": "2 3\n1 0 1\n0 0 2\n",
    "t.1.names": NAMES,
}
ARFF = "@relation t\n@attribute a {}\n@attribute d {{yes,no}}\n@data\n{}"


def rows(path, **options):
    return read_table(path, **options).to_frame().rows()


@pytest.mark.parametrize("name", SAMPLES)
def test_declarations_win(write, name):
    write("t.1.names", NAMES)
    table = read_table(write(name, SAMPLES[name]))
    assert table.to_frame().rows() == [(1.5, "1", "yes"), (None, "2", "no")]
    assert table.names == ("n", "a")
    assert rows(name, symbolic=True)[0] == ("1.5", "1", "yes")
    [cases] = read_cases(name, {"n": Attribute("n", "number")})
    assert math.isnan(cases.columns["n"].values[1]) and not cases.errors


@pytest.mark.parametrize(
    ("kind", "data", "cells"),
    [
        ("{'?',x}", "'?',yes\n?,no\nx,no\n", ["?", None, "x"]),
        ("string", "'?',yes\n?,no\n'5%, it\\'s',no\n", ["?", None, "5%, it's"]),
        ("numeric", "{0 4, 1 no}\n{}\n1 yes\n2,no,{3}\n", [4, 0, 1, 2]),
        ("{p,q}", "{1 no}\n{0 q}\n", ["p", "q"]),
        ('date "dd/MM/yyyy HH:mm"', '"01/02/2024 08:30",yes\n', ["2024-02-01T08:30:00"]),
    ],
)
def test_arff_cells(write, kind, data, cells):
    assert [row[0] for row in rows(write("t.arff", ARFF.format(kind, data)))] == cells


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "t.arff",
            ARFF.format("{s,m}", "s,yes\nl,no\n"),
            "line 6, column a: expected s or m, found 'l'",
        ),
        ("t.arff", ARFF.format("real", "1,yes,no\n"), "line 5: expected 2 cells, found 3"),
        ("t.arff", ARFF.format("real", "{2 1}\n"), "line 5: expected values"),
        ("t.arff", ARFF.format("string", "'x,yes\n"), "line 5: expected values"),
        ("t.arff", ARFF.format("relational", ""), "line 2: expected a name"),
        ("t.isf", "**ATTRIBUTES\na: [1]\ndecision: z\n", "unknown attribute 'z'"),
        ("t.dta", "3 2\n1 1\n0 0\n", "promises 3 rows, found 2"),
        ("t.json", '[{"a": 1},\n{"a": }]', "line 2: not valid JSON"),
        ("t.json", '[{"a": 1, "a": 2}]', "duplicate name 'a'"),
        ("t.json", '[{"\\ud800": 1}]', "not valid Unicode"),
        ("t.json", '[{"a": "\\ud800"}]', "not valid Unicode"),
        ("t.json", "[" * 100_000, "nested too deeply"),
        ("t.xlsx", "a,d\n", "not a readable workbook"),
        ("t.parquet", "a,d\n", "not a readable Parquet file"),
        ("t.kb", "SQLite format 3\0", "knowledge base"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_with_its_place(write, name, text, message):
    with pytest.raises(TableError, match=f"^{name}.*{re.escape(message)}"):
        read_table(write(name, text))


def test_files_without_declarations(write):
    assert rows(write("t.dta", OTHERS["t.dta"])) == [("1", "0", "1"), ("0", "0", "2")]
    assert rows(write("t.txt", OTHERS["t.txt"])) == [("x y", 1.5, "yes"), ("z", 2, "no")]
    assert rows(write("t.tab", "a\td\nx\tp\ny\tq\n")) == [("x", "p"), ("y", "q")]
    write("prose.names", "1. Title: some data\nIt has two columns\n")
    assert rows(write("prose.data", "1,p\n2,p\n")) == [(1, "p"), (2, "p")]


@pytest.mark.parametrize(
    "text",
    [
        '[{"d": "p"}, {"a": 2, "d": "q"}]',
        '{"a": null, "d": "p"}\n\n{"a": 2, "d": "q"}\n',
        '{"count": 2, "rows": [{"a": null, "d": "p"}, {"a": "2", "d": "q"}]}',
        '{"a": [null, 2], "d": ["p", "q"]}',
        '{"a": {"0": NaN, "1": 2}, "d": {"0": "p", "1": "q"}}',
    ],
)
def test_json_layouts(write, text):
    assert rows(write("t.json", text)) == rows(write("unnamed", text)) == [(None, "p"), (2, "q")]


def test_a_workbook(folder):
    book = openpyxl.Workbook()
    book.active["A1"] = "Read me"
    sheet = book.create_sheet("survey")
    for row in [
        [],
        [None, "Survey"],
        [],
        [None, "n", "code", "day", "ok", "d"],
        [None, 1.23456789012345e-7, "007", date(2024, 1, 31), True, 1],
        [],
        [None, "?", 12, None, False, None],
        [None, 2, "NA", date(2024, 2, 1), False, 2],
    ]:
        sheet.append(row)
    book.save("t.xlsx")
    table = read_table("t.xlsx")
    assert table.to_frame().rows() == [
        (1.23456789012345e-7, "007", "2024-01-31", "true", "1"),
        (2, "NA", "2024-02-01", "false", "2"),
    ]
    assert "set aside 1 row with no decision: row 7" in table.notes
    assert rows("t.xlsx", sheet="2") == rows("t.xlsx", sheet="survey") == rows("t.xlsx")
    with pytest.raises(OptionError, match="did you mean 'survey'"):
        read_table("t.xlsx", sheet="survy")
    sheet["ZZ100000"] = "stray"
    book.save("t.xlsx")
    with pytest.raises(LimitError, match="spans"):
        read_table("t.xlsx")


def test_parquet_streams(folder):
    pd.DataFrame({"a": [1.5, 2, 3], "d": list("pqp")}, index=list("xyz")).to_parquet("[t].parquet")
    with mock.patch("kb.tables.formats.parquet.CHUNK_ROWS", 2):
        assert [frame.height for frame in written("[t].parquet")] == [2, 1]
        assert rows("[t].parquet") == [("x", 1.5, "p"), ("y", 2, "q"), ("z", 3, "p")]


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("formats")


def outcome(path):
    try:
        frame = pl.concat(written(path, separator=",", header=True, skip=0))
    except TableError as error:
        return str(error)
    return [[(cell or "").strip() for cell in row] for row in frame.rows()]


@given(
    st.integers(1, 3),
    st.lists(st.sampled_from(["x", "x,y\n", '"', '""', ",", "\n", "\r\n", "\r", " ", "é"])),
    st.sampled_from([1, 7, 1000]),
)
def test_blocks_agree_with_the_csv_module(scratch, width, pieces, block):
    path = scratch / "blocks.csv"
    path.write_bytes((",".join("abc"[:width]) + "\n" + "".join(pieces)).encode())
    with mock.patch.object(delimited, "_regular", return_value=None):
        plain = outcome(path)
    with mock.patch.object(delimited, "BLOCK", block):
        assert outcome(path) == plain


@given(st.lists(st.tuples(*[st.text('x",\n é', max_size=4)] * 2)), st.sampled_from([0, 1]))
def test_what_the_csv_module_writes_is_read(scratch, cells, quoting):
    text = io.StringIO()
    csv.writer(text, quoting=quoting).writerows([("a", "b"), *cells])
    (path := scratch / "written.csv").write_bytes(text.getvalue().encode())
    rows = [[cell.strip() for cell in row] for row in cells]
    while rows[-1:] == [["", ""]]:
        rows.pop()
    assert outcome(path) == rows


EDITS = st.lists(
    st.tuples(
        st.integers(0, 300),
        st.integers(0, 12),
        st.text("\n\r\t ,;:.'\"\\{}[]%|#@?-019ad\0²", max_size=3),
    ),
    min_size=1,
    max_size=4,
)


@pytest.mark.parametrize("name", [*SAMPLES, *OTHERS])
@given(EDITS)
def test_damaged_text_gives_a_table_or_an_error(scratch, name, edits):
    text = (SAMPLES | OTHERS)[name]
    for place, length, insert in edits:
        place %= len(text) + 1
        text = text[:place] + insert + text[place + length :]
    for each, content in [("t.1.names", NAMES), ("t.1.data", SAMPLES["t.1.data"]), (name, text)]:
        Path(scratch, each).write_bytes(content.encode())
    with suppress(KBError):
        table = read_table(scratch / name)
        assert table.to_frame().height == len(table) > 0


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet"])
@given(st.floats(0, 1), st.binary(max_size=4))
@example(0.9993, b"\x18")
def test_damaged_bytes_give_a_table_or_an_error(scratch, name, share, insert):
    frame, stream = pl.DataFrame({"a": [1.5, 2], "d": ["p", "q"]}), io.BytesIO()
    (frame.write_excel if name == "t.xlsx" else frame.write_parquet)(stream)
    data = stream.getvalue()
    place = int(share * len(data))
    (scratch / name).write_bytes(data[:place] + insert + data[place + len(insert) :])
    with suppress(KBError):
        assert len(read_table(scratch / name)) > 0


@given(st.lists(st.text("[]();,. -+e0123456789infa", max_size=10), min_size=1, max_size=3))
@example(["[1e999,2]"])
@example(["[-inf,nan]"])
def test_any_text_is_an_ordered_interval_or_an_error_that_names_its_column(cells):
    try:
        table = read_table({"load": cells, "d": ["x"] * len(cells)}, types={"load": "interval"})
    except KBError as error:
        assert "load" in str(error)
    else:
        ends = [table.conditions[0].value(row) for row in range(len(table))]
        assert all(each is None or -math.inf < each[0] <= each[1] < math.inf for each in ends)
