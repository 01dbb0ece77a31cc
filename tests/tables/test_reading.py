import gzip
import hashlib
import io
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import click
import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner

from kb.cli.reading import case_file_options, load_table, reading_options
from kb.errors import LimitError, OptionError, TableError
from kb.tables import raw
from kb.tables.cases import read_cases
from kb.tables.formats import delimited
from kb.tables.reading import read_table
from tests.tables.helpers import written


@pytest.fixture
def read(write):
    return lambda text, **options: read_table(write("t.csv", text), **options)


def rows(table):
    return table.to_frame().rows()


def noted(table, *words):
    return any(all(word in note for word in words) for note in table.notes)


def column(*cells, separator=","):
    return "".join(
        f"{cell}{separator}{d}\n" for cell, d in zip(("a", *cells), "d" + "pq" * 9999, strict=False)
    )


@pytest.mark.parametrize(
    "text",
    [
        "a,b,d\nx,1.5,yes\ny,2,no\n",
        "\ufeffa,b,d\r\nx,1.5,yes\r\ny,2,no",
        "a,b,d\rx,1.5,yes\ry,2,no\r",
        "a;b;d\nx;1,5;yes\ny;2;no\n",
        "sep=;\na;b;d\nx;1,5;yes\ny;2;no\n",
        "a\tb\td\nx\t1.5\tyes\ny\t2\tno\n",
        'a , "b" , d\n x ,  1.5, "yes" \n"y", 2 , no \n',
        "\n\na,b,d\n\nx,1.5,yes\n,,\n  \ny,2,no\n\n\n",
        "Survey\na,b,d\nx,1.5,yes\ny,2,no\n",
        "Survey,,\nmade on,Monday,\n,,\na,b,d\nx,1.5,yes\ny,2,no\n",
        "# one, two\na,b,d\nx,1.5,yes\ny,2,no\n",
        "a,b,d,,\nx,1.5,yes,,\ny,2,no,,\n",
        ",a,b,d\n0,x,1.5,yes\n1,y,2,no\n",
        "a,b,d\nx,1.5,yes\na,b,d\ny,2,no\n",
        "a,b,d\n,kg,\nx,1.5,yes\ny,2,no\n",
        "Survey\na,b,d\n\n-,mg/dL,-\nx,1.5,yes\ny,2,no\n",
        "a,b,d\n[name],[furlongs],[-]\nx,1.5,yes\ny,2,no\n",
        "a,b,d\nx,1.5,yes\ny,2,no\nTotal,3.5,2\n",
        "a;b;d\nx;1,5;yes\ny;2;no\n\nsum:;3,5;\n",
    ],
)
def test_csv_as_really_saved(read, text):
    table = read(text)
    assert (table.names, table.decision.name) == (("a", "b"), "d")
    assert [row[-3:] for row in rows(table)] == [("x", 1.5, "yes"), ("y", 2, "no")]
    assert table.numbers.tolist() == [1, 2]


def test_guesses_of_layout_are_noted(read):
    table = read("temp;d\n9,5;cold\n10,25;cold\n28,7;warm\n30,1;warm\n")
    assert tuple(table.conditions[0].values) == (9.5, 10.25, 28.7, 30.1)
    assert noted(table, "separator", ";") and noted(table, "temp", "numeric")
    assert noted(read("a,d,,\nx,yes,,\ny,no,,\n"), "2 empty columns")
    assert noted(read("Survey\na,d\nx,yes\n"), "title")
    assert read("Who,,What,\na,b,c,d\nx,1,u,p\ny,2,v,q\n").names == ("a", "b", "c")


def test_units_and_totals_are_no_cases(write):
    path = write("c.csv", "who,a\n,kg\nann,1\nbob,2\nTotal,3\n")
    [cases] = read_cases(path, {})
    assert cases.cells["who"].to_list() == ["ann", "bob"]
    assert [note.split(",")[0] for note in cases.notes] == [
        "skipped line 2",
        "skipped 1 row of totals",
    ]
    assert next(written(path, skip=0))["a"][0] == "kg"


@pytest.mark.parametrize(
    "text",
    [
        "a,b\nkg,x\n1,y\n2,y\n",
        "a,b\nsoon,\n1,y\n2,y\n",
        "a,b\nm,\nf,y\nf,y\n",
        "a,b\nm,\nm,y\n1,y\n2,y\n3,y\n",
        "a,b\n-,\n1,y\n2,y\n",
        "a,b\n(4.5),\n1,y\n2,y\n",
        "a,b\n[x],\np,y\nq,y\n",
        "a,b\nShell,1\nBP,2\nTotal,4\n",
        "a,b\nShell,1\nBP,2\nEni,3\n",
        "a,b\nShell,0\nBP,0\nTotal,0\n",
        "a,b\nShell,1\nTotal,1\n",
    ],
)
def test_a_row_that_may_be_data_is_kept(write, text):
    assert next(written(write("c.csv", text))).height == text.count("\n") - 1


def test_a_header_is_guessed_and_overridden(read):
    text = "x,1.5,yes\nx,2,no\ny,3,yes\n"
    assert (len(read(text)), read(text).names) == (3, ("c1", "c2"))
    assert read(text, header=True).names == ("x", "1.5")
    assert len(read("a,d\nx,y\n", header=False)) == 2
    assert read(text, decision="1").decision.name == "c1"
    assert noted(read("ann,1.5,yes\nbob,2,no\n"), "header=False")
    assert read("p,q\na,d\nx,y\n", skip=1).names == ("a",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("a,d\n", "no rows"),
        ("a,b,d\nx,p,yes\ny,no\n", "line 3: expected 3 cells, found 2"),
        ("a,d\nx,yes\n\ny,q,no\n", "line 4: expected 2 cells, found 3"),
        ("a,d\nx,yes,\ny\nz,no\n", "line 2: expected 2 cells, found 3"),
        ("a,d\nx\ny,q,no\nz,no\n", "line 2: expected 2 cells, found 1"),
        ("a,d\nx,p,yes\ny,q,no\n", "line 2: expected 2 cells, found 3"),
        ('a,d\n"x\ny",yes\nz\n', "line 4: expected 2 cells, found 1"),
        ('a,d\nx,yes\ny,"no\nz,no\n', "line 3: a quote is not closed"),
        ('a,d\n"x,yes\n"y,no\n', "line 2: a quote is not closed"),
        ("a,b,a\nx,y,z\n", "line 1: duplicate column name 'a', in columns 1 and 3"),
        ("^a$,d\nx,y\n", "line 1: a name cannot start with ^"),
        ("a,d\nx,\n", "each lacks a value of d"),
        ('a,d\n"[1,2]",p\n"[6,2]",q\n', "line 3, column a: expected an interval with its lower"),
        ('a,d\n"[1,2]",p\n"[3,",q\n', "line 3, column a: expected an interval"),
    ],
)
def test_a_bad_table_is_refused_with_its_place(read, text, message):
    with pytest.raises(TableError, match=f"^t.csv.*{re.escape(message)}"):
        read(text)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"decision": "dd"}, "unknown column 'dd'"),
        ({"decision": "d", "ignore": "d"}, "both the decision and left out"),
        ({"types": {"a": "text"}}, "unknown type"),
        ({"types": {"d": "number"}}, "always a symbol"),
        ({"missing": "none"}, "unknown meaning of missing"),
        ({"encoding": "klingon"}, "unknown encoding"),
        ({"separator": "::"}, "one character"),
        ({"sheet": "x"}, "for workbooks"),
    ],
)
def test_a_bad_option_is_refused(read, options, message):
    with pytest.raises(OptionError, match=message):
        read("a,d\nx,y\n", **options)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_must_be_named(folder, encoding):
    Path("t.csv").write_bytes("a,d\ncafé,yes\n".encode(encoding))
    with pytest.raises(TableError, match=r"t.csv, line \d.*encoding="):
        read_table("t.csv")
    assert rows(read_table("t.csv", encoding=encoding)) == [("café", "yes")]


def test_packed_files_and_standard_input(folder, monkeypatch):
    text = b"a,d\nx,yes\n"
    Path("t.csv.gz").write_bytes(packed := gzip.compress(text))
    with zipfile.ZipFile("t.zip", "w") as archive:
        archive.writestr("t.csv", text)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text)))
    assert [rows(read_table(name)) for name in ("t.csv.gz", "t.zip", "-")] == [[("x", "yes")]] * 3
    assert read_table("t.csv.gz").digest == hashlib.sha256(packed).hexdigest()
    Path("t.csv.gz").write_bytes(packed[:-9])
    for name, message in [("t.csv.gz", "cannot read"), (".", "cannot read"), ("no", "no such")]:
        with pytest.raises(TableError, match=message):
            read_table(name)


def test_limits(read, monkeypatch):
    for length in (raw.MAX_CELL_LENGTH + 1, 2 * raw.MAX_CELL_LENGTH):
        with pytest.raises(LimitError, match="line 3: a cell is longer"):
            read(column("x", "y" * length))
    with pytest.raises(LimitError, match="columns"):
        read("a," * raw.MAX_COLUMNS + "d\n")
    monkeypatch.setattr(raw, "MAX_UNPACKED_BYTES", 1000)
    Path("t.csv.gz").write_bytes(gzip.compress(b"a,d\n" * 1000))
    with pytest.raises(LimitError, match="unpacks"):
        read_table("t.csv.gz")


@pytest.mark.parametrize(
    ("cells", "separator", "values", "note"),
    [
        (["NA", "007", "no", "1e3"], ",", ("007", "1e3", "NA", "no"), None),
        (["007", "12"], ",", ("007", "12"), "leading zeros"),
        (["9007199254740993", "1"], ",", ("1", "9007199254740993"), "many digits"),
        (["5", "5.0", " 5", "1e3"], ",", (5, 1000), "numeric"),
        (["0.3", "0.30000000000000004"], ",", (0.3, 0.30000000000000004), "numeric"),
        (["1", "2", "NA"], ",", (1, 2), "'NA' in line 4 is read as missing"),
        (["1", "2", "tall", "3"], ",", ("1", "2", "3", "tall"), "'tall' in line 4 is not a number"),
        (['"1,234"', "12"], ",", (12, 1234), "ambiguous"),
        (["1,234", "12"], ";", (1.234, 12), "ambiguous"),
        (["1.234,5", "1.000"], ";", (1000, 1234.5), "thousands"),
        (["5%", "12.5 %"], ",", (5, 12.5), "%"),
        (["13/02/2024", "01/02/2024"], ",", ("2024-02-01", "2024-02-13"), "day first"),
        (["03/02/2024", "01/02/2024"], ",", ("01/02/2024", "03/02/2024"), "date_order="),
        (["3-", "4+"], ",", ("3-", "4+"), None),
        (["1.2.10", "1.3.10"], ",", ("1.2.10", "1.3.10"), None),
        (["2..6", "3", "[2.5; 6]"], ",", ((2, 6), (2.5, 6), (3, 3)), "intervals"),
        (["[0;1]", "(1;2]", "(2;3]"], ",", ("(1;2]", "(2;3]", "[0;1]"), None),
        (["high", "High", "high", "low"], ",", ("high", "low"), "'High' as 'high'"),
    ],
)
def test_values_are_guessed_aloud(read, cells, separator, values, note):
    text = column(*cells, separator=separator)
    table = read(text)
    assert tuple(table.conditions[0].values) == values
    assert noted(table, note) if note else not table.notes
    spelt = tuple(sorted({cell.strip('" ') for cell in cells}))
    assert read(text, symbolic=True).conditions[0].values == spelt
    assert read(text, types={"a": "symbol"}).conditions[0].values == spelt
    [cases] = written("t.csv")
    assert [table.conditions[0].attribute.read(c) for c in cases["a"]] == [
        table.conditions[0].value(row) for row in range(len(table))
    ]


def test_options_settle_doubtful_values(read):
    assert rows(read(column("01/02/2024"), date_order="mdy"))[0][0] == "2024-01-02"
    assert rows(read(column("1.234"), decimal=","))[0][0] == 1234
    assert rows(read(column('"1,234"'), decimal=","))[0][0] == 1.234
    with pytest.raises(TableError, match=r"column a: '1.500' in line 3 may have decimals or"):
        read(column("800", "1.500", separator=";"))
    assert rows(read(column("007"), types={"a": "number"}))[0][0] == 7
    with pytest.raises(TableError, match=r"line 2, column a.*date_order="):
        read(column("01/02/2024"), types={"a": "date"})
    with pytest.raises(TableError, match="line 3, column a: expected a number"):
        read(column("1", "x"), types={"a": "number"})


@pytest.mark.parametrize("last", ["7.25", "NA", "007", "tall", " 8 ", "1,5", "?"])
@pytest.mark.parametrize("count", [50, 1500])
def test_many_numbers_read_as_few_do(read, monkeypatch, count, last):
    text = column(*(f"{n / 4}" for n in range(count)), last, separator=";")
    quick = read(text)
    monkeypatch.setattr("kb.tables.columns._VARIED", 10**9)
    plain = read(text)
    assert (rows(quick), quick.notes) == (rows(plain), plain.notes)
    assert quick.conditions[0].attribute == plain.conditions[0].attribute


def test_a_long_file_in_many_blocks(read, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 100_000)
    wanted = [(f"v{n % 7}", n % 5, "pq"[n % 2]) for n in range(24_000)] + [("new", None, "r")]
    table = read("a,b,d\n" + "".join(f"{a},{'' if b is None else b},{d}\n" for a, b, d in wanted))
    assert rows(table) == wanted


@pytest.mark.parametrize("low", [-3, 2**31 - 2, 2**40])
def test_long_columns_of_close_integers(low):
    cells = [low, low + 3, None, low + 1] * 300
    table = read_table({"a": cells, "d": ["p"] * len(cells)})
    assert list(table.conditions[0].values) == [low, low + 1, low + 3]
    assert table.to_frame()["a"].to_list() == cells


def test_missing_cells_and_decisions(read):
    text = "region,d\nNA,yes\nEU,\nEU,no\n,no\n"
    table = read(text)
    assert rows(table) == [("NA", "yes"), ("EU", "no"), (None, "no")]
    assert table.numbers.tolist() == [1, 3, 4] and noted(table, "1 row with no decision: line 3")
    dropped = read(text, na="NA", missing="drop")
    assert dropped.numbers.tolist() == [3] and noted(dropped, "dropped 2 rows", "lines 2 and 5")
    assert read(text, missing="any").tolerant
    assert (read(text, decision=None).names, len(read(text, decision=None))) == (("region", "d"), 4)
    assert read("a,d\nx,2\ny,2.0\nz,2\nx,2.10\ny,2.1\n").decision.values == ("2", "2.1", "2.10")


@pytest.mark.parametrize(
    ("name", "cells", "left_out"),
    [
        ("patient", range(1, 7), True),
        ("customer_id", [17, 4, 99], True),
        ("day", [f"D{n}" for n in range(8)], True),
        ("who", [f"{'ab' * n}c" for n in range(30)], True),
        ("size", range(1, 4), False),
        ("age", range(20, 60), False),
        ("year", range(1990, 2020), False),
        ("weight", [n * 7.5 for n in range(40)], False),
        ("income", [n * n + 1000 for n in range(40)], False),
        ("colour", ["red", "green", "blue", "pink", "grey", "black"], False),
    ],
)
def test_only_columns_that_name_objects_are_left_out(read, name, cells, left_out):
    text = f"{name},b,d\n" + "".join(f"{cell},x,yes\n" for cell in cells)
    table = read(text)
    assert (name not in table.names) == noted(table, name, "left out") == left_out
    assert table.objects([0]) == [str(cells[0]) if left_out else 1]
    assert name in read(text, types={name: "symbol"}).names
    assert name in read(text, symbolic=True).names
    assert read(text, ignore="b").names == (name,)


def test_worked_tables_keep_their_columns(data):
    for path in data.glob("*.csv"):
        assert read_table(path).unused == (("Pacjent",) if path.stem == "flu-pl" else ())


def test_python_sources_agree():
    columns = {"a": ["x", None], "n": [1.5, None], "b": [True, False], "d": [1, 2]}
    frame = pl.DataFrame(columns)
    pandas = pd.DataFrame(columns)
    sources = [columns, frame, frame.lazy(), frame.to_dicts(), pandas, pandas.convert_dtypes()]
    sources += [pandas.astype(object), pandas.astype({"a": "category", "d": float})]
    for source in sources:
        assert rows(read_table(source)) == [("x", 1.5, "true", "1"), (None, None, "false", "2")]
    assert read_table(np.array([[1, 2], [3, 4]])).names == ("c1",)
    coded = read_table(pandas.astype({"d": "category"}), decision="b")
    assert coded.conditions[2].values == ("1", "2")
    days = pd.DataFrame({"day": pd.to_datetime(["2024-01-31", None]), "d": ["p", "q"]})
    assert rows(read_table(days)) == [("2024-01-31", "p"), (None, "q")]


@pytest.mark.parametrize(
    "source",
    [5, [], [1], pd.Series([1]), {"a": [1], "d": [1, 2]}, {"a": 1}, {"a": [np.inf], "d": ["p"]}],
)
def test_bad_python_sources_are_refused(source):
    with pytest.raises(TableError):
        read_table(source)


def test_cases_are_as_written(write, monkeypatch):
    assert next(written(write("c.csv", "a\n007\n\n5.0\n\n")))["a"].to_list() == [
        "007",
        None,
        "5.0",
    ]
    assert next(written(write("c.csv", "t\n9,5\n10\n")))["t"].to_list() == ["9,5", "10"]
    assert next(written(write("c.csv", "a,b\n")), None).shape == (0, 2)
    assert next(written(write("c.csv", "a,b\nNA,x\n,\n1,\n,\n"))).rows() == [
        ("NA", "x"),
        (None, None),
        ("1", None),
    ]
    monkeypatch.setattr(delimited, "BLOCK", 1)
    chunks = [c.raw for c in read_cases(write("c.csv", 'a,b\nx,"1\n2"\n\ny,3\nz,4\n'), {})]
    places = [chunk.place(row) for chunk in chunks for row in range(chunk.cells.height)]
    assert len(chunks) > 1 and places == ["line 2", "line 5", "line 6"]


def test_the_options_of_a_command(write):
    @click.command()
    @click.argument("path")
    @reading_options
    def show(path, reading):
        click.echo(f"{reading} {load_table(path, reading).names}")

    @click.command()
    @case_file_options
    def cases(reading):
        click.echo(reading)

    path, invoke = write("t.csv", "a,d\n1,p\n"), CliRunner().invoke
    result = invoke(show, [path])
    assert result.stdout == "{} ('a',)\n" and result.stderr.startswith("note: a: read as numeric")
    result = invoke(show, [path, "--no-decision", "--type", "a=symbol"])
    assert result.stdout == "{'types': {'a': 'symbol'}, 'decision': None} ('a', 'd')\n"
    assert invoke(show, [path, "--no-decision", "--decision", "d"]).exit_code == 2
    assert invoke(cases, ["--no-header"]).stdout == "{'header': False}\n"


def test_one_case_needs_no_heavy_library():
    code = (
        "import sys, kb.cli.reading, kb.tables.table; print({'polars', 'numba'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
