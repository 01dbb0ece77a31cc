"""A value keeps its meaning, whatever file or object it comes in."""

import json
import sqlite3
import zipfile
from collections import namedtuple
from contextlib import closing
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from unittest import mock

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pydantic
import pytest
import scipy.sparse
import xlsxwriter

import kb
from kb.errors import CaseError, OptionError, TableError
from kb.rules.inference.system import RuleSystem
from kb.rules.language.parsing import parse_rules
from kb.tables.appending import append, read_like
from kb.tables.cases import read_cases
from kb.tables.formats import delimited
from kb.tables.frames import from_frame, layout, to_frame
from kb.tables.reading import read_table
from kb.tables.records import as_case
from kb.tables.writing import write_frames
from kb.values.attribute import Attribute

NUMBER, DATE = Attribute("a", "number"), Attribute("a", "date")
GERMAN = Attribute("a", "number", decimal=",", grouped=True)


def system_of(text):
    return RuleSystem({"t": parse_rules(text.encode(), "t.rules")})


def decisions(text, cases, **options):
    answers = system_of(text).classify_many(cases, **options)
    return [
        d if s == "decided" else s
        for s, d in zip(answers["status"], answers["decision"], strict=True)
    ]


def values(source, attribute, **options):
    found = []
    for cases in read_cases(source, {"a": attribute}, **options):
        cells = cases.columns["a"]
        assert not cases.errors
        found += [cells.values[code] for code in cells.codes]
    return [value if value == value else None for value in found]


def first_column(table):
    return [table.conditions[0].value(row) for row in range(len(table))]


def sheet(rows, formats=(), merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cell, code in dict(formats).items():
        book.active[cell].number_format = code
    for cells in merged:
        book.active.merge_cells(cells)
    book.save("t.xlsx")
    return "t.xlsx"


def test_a_truth_value_in_any_spelling(write):
    rules = "if member = true then fee = low\notherwise fee = high"
    cases = write("c.csv", "member\nTrue\nTRUE\nfalse\nmaybe\n")
    assert decisions(rules, cases) == ["low", "low", "high", "invalid"]


def test_no_answer_is_not_taken_for_no(write):
    rules = "if smoker = yes then fee = high\notherwise fee = low"
    cases = write("c.csv", "smoker\nyes\nno\nN/A\nnull\n")
    assert decisions(rules, cases) == ["high", "low", "needs_input", "needs_input"]
    assert decisions('if smoker = "N/A" then fee = high\n' + rules, cases)[2] == "high"


@pytest.mark.parametrize("value", [True, ["red"], {"a": 1}, object(), 1j])
def test_a_python_value_that_does_not_fit_never_falls_to_otherwise(value):
    rules = "if colour = red then d = stop\notherwise d = go"
    with pytest.raises(CaseError):
        system_of(rules).classify({"colour": value})
    assert decisions(rules, [{"colour": value}, {"colour": "red"}])[0] in ("invalid", "needs_input")


def test_accents_match_however_they_are_composed(write):
    table = read_table(write("t.csv", "cite\u0301,d\nZu\u0308rich,p\nZ\u00fcrich,p\nBern,q\n"))
    assert table.names == ("cit\u00e9",) and table.conditions[0].values == ("Bern", "Z\u00fcrich")
    assert decisions("if city = Z\u00fcrich then d = p", {"city": ["Zu\u0308rich"]}) == ["p"]
    assert system_of("if cit\u00e9 = a then d = p").classify({"cite\u0301": "a"}).value == "p"


TENTHS = {
    **{
        name: lambda dtype=name: pd.DataFrame({"a": pd.array([0.1, None], dtype=dtype)})
        for name in ("float32", "Float32", "Float64", "float32[pyarrow]", "Sparse[float32]")
    },
    "category": lambda: pd.DataFrame({"a": np.float32([0.1, np.nan])}).astype("category"),
    "objects": lambda: {"a": [np.float32(0.1), pd.NA]},
    "decimals": lambda: pd.DataFrame({"a": [Decimal("0.10"), None]}),
    "polars": lambda: pl.DataFrame({"a": [0.1, None]}, {"a": pl.Float32}),
    "polars decimals": lambda: pl.DataFrame({"a": [Decimal("0.10"), None]}),
    "half": lambda: {"a": np.float16([0.1, np.nan])},
    "long": lambda: {"a": np.array(["0.1", "nan"], np.longdouble)},
    "big-endian": lambda: {"a": np.array([0.1, np.nan], ">f4")},
    "masked": lambda: {"a": np.ma.array(np.float32([0.1, 7]), mask=[False, True])},
    "structured": lambda: np.array([(0.1,), (np.nan,)], [("a", "f4")]),
    "bytes": lambda: {"a": np.array([b"0.1", b"?"])},
}


@pytest.mark.parametrize("name", TENTHS)
def test_a_tenth_is_a_tenth_in_every_dtype(name):
    assert values(TENTHS[name](), NUMBER) == [0.1, None]


def test_other_dtypes_are_read_right_or_refused_by_name():
    for make in (scipy.sparse.csr_matrix, scipy.sparse.dok_array, scipy.sparse.coo_array):
        assert first_column(read_table(make(np.float32([[0.1, 1], [0, 2]])))) == [0.1, 0]
    frame = pd.DataFrame(
        {
            "zoned": pd.to_datetime(["2024-01-31 01:00+02:00"]),
            "month": pd.period_range("2024-01", periods=1, freq="M"),
            "whole": pd.array([7], "UInt8"),
            "truth": pd.array([True], "boolean"),
            "band": pd.cut([1], [0, 2]),
        }
    )
    rows = read_table(frame, decision=None).to_frame().rows()
    assert rows == [("2024-01-30T23:00:00", "2024-01", 7, "true", "(0, 2]")]
    with pytest.raises(TableError, match="column a: cannot learn from durations"):
        read_table(pd.DataFrame({"a": pd.to_timedelta(["1h"]), "d": ["p"]}))
    with pytest.raises(TableError, match=r"column a: cannot read complex numbers \(complex128"):
        read_table({"a": np.array([1j]), "d": ["p"]})


@pytest.mark.parametrize(
    ("text", "attribute", "wanted"),
    [
        ("a;n\n1.500;x\n2,5;x\n12.000;x\n", NUMBER, [1500, 2.5, 12000]),
        ("a;n\n1.500;2,5\n", NUMBER, [1500]),
        ("a;n\n1.500;2.5\n", NUMBER, [1.5]),
        ("a;n\n1.500;x\n2.25;x\n", GERMAN, [1.5, 2.25]),
        ("a;n\n1.500;x\n", GERMAN, [1500]),
        ('a,n\n"1,500",x\n1.5e3,x\n', NUMBER, [1500, 1500]),
        ('a,n\n"1,500",x\n', NUMBER, [1500]),
        ("a,n\n1.025,x\n", NUMBER, [1.025]),
        ("a;n\n43.000,5;x\nn/a;x\n#DIV/0!;x\n1.000 €;x\n", NUMBER, [43000.5, None, None, 1000]),
        ("a,n\n22/03/2024,x\n01/02/2024,x\n", DATE, ["2024-03-22", "2024-02-01"]),
        ("a,n\n01.02.2024,22.03.2024\n", DATE, ["2024-02-01"]),
        (
            "a\n03/22/2024\n01/02/2024\n",
            Attribute("a", "date", date_order="dmy"),
            ["2024-03-22", "2024-01-02"],
        ),
        ("a\n01/02/2024\n", Attribute("a", "date", date_order="dmy"), ["2024-02-01"]),
    ],
)
def test_each_file_is_read_by_its_own_marks(write, text, attribute, wanted):
    assert values(write("c.csv", text), attribute) == wanted


@pytest.mark.parametrize(
    ("text", "attribute", "options", "wanted"),
    [
        ("a;n\n12;x\n1.500;x\n", NUMBER, {"decimal": ","}, [12, 1500]),
        ("a;n\n12;x\n1,500;x\n", NUMBER, {"decimal": "."}, [12, 1500]),
        ("a,n\n12,x\n1.500,x\n", GERMAN, {"decimal": "."}, [12, 1.5]),
        ('a,n\n12,"1,2"\n1.025,"3,4"\n', NUMBER, {"decimal": "."}, [12, 1.025]),
        ("a;n\n2.5;x\n1.500;x\n2,5;x\n", NUMBER, {"decimal": "."}, [2.5, 1.5, 2.5]),
        ("a\n01/01/2024\n01/02/2024\n", DATE, {"date_order": "mdy"}, ["2024-01-01", "2024-01-02"]),
    ],
)
def test_a_file_in_doubt_is_refused_until_an_option_settles_it(
    write, text, attribute, options, wanted
):
    with pytest.raises(TableError, match=f"^c.csv, column a: .* in line 3 may.*{min(options)}="):
        values(write("c.csv", text), attribute)
    assert values("c.csv", attribute, **options) == wanted


def test_marks_last_through_a_long_file(write):
    text = "a;n\n2,5;x\n" + "7;x\n" * 1500 + "1.500;x\n"
    assert values(write("c.csv", text), NUMBER)[-1] == 1500
    with mock.patch.object(delimited, "BLOCK", 1000):
        assert values("c.csv", NUMBER)[-1] == 1500
        dates = write("d.csv", "a;n\n22/03/2024;x\n" + "01/02/2024;x\n" * 200)
        assert values(dates, DATE)[-1] == "2024-02-01"


def test_records_share_no_marks_and_a_lacking_key_is_unknown():
    [cases] = read_cases([{"a": "22/03/2024"}, {"a": "01/02/2024"}, {"a": None}, {}], {"a": DATE})
    assert list(cases.errors) == [1]
    assert cases.columns["a"].unknown.tolist() == [False, False, False, True]
    rules = "optional attribute s: symbol\nif s = yes then loan = decline\notherwise loan = approve"
    records = [{"s": "no"}, {"s": None}, {}]
    assert decisions(rules, records) == ["approve", "approve", "needs_input"]


def test_a_typed_cell_is_never_guessed_at(write):
    path = sheet([["a", "b", "d"], [1.025, "1,2", "p"], [1.125, "3,4", "q"], ["2,5", "5,6", "q"]])
    records = write("t.json", json.dumps([{"a": a, "d": "p"} for a in (1.025, 1.125, "2,5")]))
    for source in (path, records):
        assert first_column(read_table(source)) == [1.025, 1.125, 2.5]
        assert values(source, GERMAN, decimal=",") == [1.025, 1.125, 2.5]


def test_long_numbers_keep_their_digits(write):
    rules = "if a = 612345678901234567 then d = block\n"
    rules += "if a > 0.1 and a < 1 then d = over\notherwise d = allow"
    cells = ["612345678901234567", "612345678901234568", "0.1", "0.10000000000000000001"]
    lines = write("c.jsonl", "".join(f'{{"a": {cell}}}\n' for cell in cells))
    for cases in ({"a": cells}, {"a": list(map(Decimal, cells))}, lines):
        assert decisions(rules, cases) == ["block", "allow", "allow", "over"]
    table = kb.discretize(
        read_table({"a": ["0.09999999999999999999", "0.1"], "d": ["p", "q"]}), cuts={"a": [0.1]}
    )
    assert table.conditions[0].levels.tolist() == [1, 2]
    assert from_frame(to_frame(table), layout(table)).conditions[0].levels.tolist() == [1, 2]


def test_a_percentage_in_a_sheet_means_what_the_table_meant(write):
    learned = read_table(write("t.csv", "a,d\n5%,lo\n80%,hi\n")).conditions[0].attribute
    path = sheet(
        [["a", "d"], [0.8, "p"], [0.07, "q"], [3, "q"]], {"A2": "0%", "A3": "0.0 %", "A4": '0"%"'}
    )
    assert values(path, learned) == [80, 7, 3]
    assert values(path, NUMBER) == [0.8, 0.07, 3]
    assert values({"a": ["80%"]}, read_table(path).conditions[0].attribute) == [0.8]


def test_an_open_document_sheet(folder):
    def cell(kind, value, more=""):
        return f'<table:table-cell office:value-type="{kind}" office:value="{value}" {more}/>'

    rows = [
        "".join(
            f'<table:table-cell office:value-type="string"><text:p>{n}</text:p></table:table-cell>'
            for n in "ba"
        ),
        cell("float", 1, 'table:number-rows-spanned="2"') + cell("percentage", 0.8),
        "<table:covered-table-cell/>" + cell("float", 5),
    ]
    spaces = " ".join(
        f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"'
        for n in ("office", "table", "text")
    )
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile("t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="S">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    assert values("t.ods", Attribute("a", "number", unit="%")) == [80, 5]
    assert first_column(read_table("t.ods")) == [1, 1]


def test_times_of_day(write):
    rows = [[time(8, 30), "day"], [time(9), "day"], [time(21), "night"], [time(22), "night"]]
    text = write("t.csv", "start,d\n8:30,day\n09:00:00,day\n9 pm,night\n22:00,night\n")
    for path in (sheet([["start", "d"], *rows]), text):
        table = read_table(path)
        assert first_column(table) == ["08:30:00", "09:00:00", "21:00:00", "22:00:00"]
        assert RuleSystem({"t": kb.induce(table)}).classify({"start": "08:45"}).value == "day"


def test_merged_cells_formulas_and_error_values(folder):
    path = sheet([["Sales"], ["a", "d"], ["north", "p"], [None, "q"]], merged=["A1:B1", "A3:A4"])
    assert first_column(read_table(path)) == ["north", "north"]
    path = sheet([["a", "b", "d"], [1, "=A2*2", "p"]])
    with pytest.raises(TableError, match="cell B2: the formula has no stored result"):
        read_table(path)
    assert read_table(path, ignore="b").names == ("a",) and values(path, NUMBER) == [1]

    def calculated(*results):
        with xlsxwriter.Workbook("t.xlsx") as book:
            page = book.add_worksheet()
            page.write_row(0, 0, ["a", "d"])
            for row, result in enumerate(results, 1):
                page.write_formula(row, 0, "=1+1", None, result)
                page.write(row, 1, "p")
        return "t.xlsx"

    with pytest.raises(TableError, match="cell A2: the formula has no stored result"):
        read_table(calculated(0, 0))
    with zipfile.ZipFile(calculated(2, 0, "#NUM!")) as old, zipfile.ZipFile("s.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"#NUM!", b"#SPILL!"))
    assert first_column(read_table("s.xlsx")) == [2, 0, None]


def test_the_index_of_pandas_in_parquet_is_no_attribute(folder):
    frame = pd.DataFrame({"who": ["x", "y"], "n": [1, 2], "a": [3, 4], "d": ["p", "q"]})
    for index in (["who"], ["who", "n"]):
        frame.set_index(index).to_parquet("t.parquet")
        table = read_table("t.parquet")
        assert (table.decision.name, table.names[-1], table.objects([1])) == ("d", "a", ["y"])


def test_no_century_is_chosen_in_silence(write, run):
    path = write("t.csv", "born,d\n13/01/55,p\n20/06/75,q\n22/06/01,q\n")
    table = read_table(path)
    assert first_column(table)[0] == "13/01/55"
    assert any(note.startswith("born:") and "first_year=" in note for note in table.notes)
    dated = read_table(path, first_year=1930)
    assert first_column(dated) == ["1955-01-13", "1975-06-20", "2001-06-22"]
    with pytest.raises(TableError, match=r"column born: .*first_year="):
        read_table(path, types={"born": "date"})
    assert "--first-year" in run("describe", path).stderr


@pytest.mark.parametrize(
    ("pattern", "cell", "value"),
    [
        ("yyyy-MM", "2024-03", "2024-03-01"),
        ("yyyy", "2024", "2024-01-01"),
        ("HH:mm:ss", "08:30:00", "08:30:00"),
        ("\"d MMM yyyy 'at' h a\"", "'5 Mar 2024 at 9 PM'", "2024-03-05T21:00:00"),
        ("yyyyMMdd", "20240305", "2024-03-05"),
        ("", "2024-03-05T10:00:00", "2024-03-05T10:00:00"),
    ],
)
def test_arff_dates_follow_their_pattern(write, pattern, cell, value):
    text = f"@relation t\n@attribute a date {pattern}\n@attribute d {{p}}\n@data\n{cell},p\n"
    table = read_table(write("t.arff", text))
    attribute = table.conditions[0].attribute
    assert first_column(table) == values("t.arff", attribute) == [value]
    assert attribute.read(cell.strip("'")) == value


@pytest.mark.parametrize(
    "content",
    [
        b"\x89PNG\r\n\x1a\n",
        b"\xff\xd8\xff\xe0\0\x10JFIF",
        b"%PDF-1.7\n",
        b'<?xml version="1.0"?>\n<a>1,2</a>',
        b"<table>\n<tr></tr>",
        b"ARROW1\0\0\x10\0",
    ],
)
def test_what_is_no_table_is_called_so(folder, content):
    Path("t.csv").write_bytes(content)
    with pytest.raises(TableError, match="this is not a table"):
        read_table("t.csv")


def test_a_table_with_no_condition_is_not_learned(write, run):
    for text in ("d\np\nq\n", "email,d\na@b.org,p\nc@d.org,q\n"):
        assert "no condition" in run("learn", "b.kb", write("t.csv", text), status=2).stderr


def test_names_are_kept_only_when_asked_for(write):
    rows = [
        f"{name},{name}@example.org,{'yes' if len(name) > 3 else 'no'},p"
        for name in ("Ann", "ann", "Bert", "Cleo")
    ]
    path = write("t.csv", "\n".join(["name,email,smoker,ill", *rows[1:]]))
    for options in ({}, {"ignore": "name"}):
        table = read_table(path, **options)
        assert table.names == ("smoker",) and table.ids
        assert "Bert" not in f"{to_frame(table).rows()} {layout(table)}"
    assert "Bert" in to_frame(read_table(path, id="name"))["name"]
    many = read_table(
        {"who": ["Ann", "ann", *(f"n{n}x" for n in range(30))], "a": ["x"] * 32, "d": ["p"] * 32}
    )
    assert many.names == ("a",) and "nn'" not in str(many.notes)


@pytest.mark.parametrize(
    ("cells", "left_out"),
    [
        ([f"person {n // 2}" for n in range(60)], True),
        ([f"A/{n}" if n % 3 == 0 else str(1000 + n // 2) for n in range(90)], True),
        ([f"common{n % 10}" for n in range(400)] + [f"rare{n}" for n in range(200)], True),
        ([None] * 300 + [f"C{n}" for n in range(40)], True),
        (["US"] * 180 + [f"land{n}" for n in range(20)], False),
        ([f"kind{n % 20}" for n in range(60)], False),
        ([f"kind{n // 2}" for n in range(14)], False),
    ],
)
def test_text_whose_values_mostly_occur_once_or_twice_is_left_out(cells, left_out):
    table = read_table({"b": ["x"] * len(cells), "a": cells, "d": ["p"] * len(cells)})
    assert ("a" not in table.names) == any("a: left out" in n for n in table.notes) == left_out


def test_text_stays_text_in_a_spreadsheet(folder):
    cells = ['=HYPERLINK("x")', "+1+1", "-2+3", "@A1", "'=x", "''@y", "-5", "-1e-3", "-", "it's"]
    write_frames(pl.DataFrame({"=a": cells, "*": cells}), "t.csv")
    lines = Path("t.csv").read_text().splitlines()
    assert [line.lstrip('"')[0] for line in lines] == [*"'''''''", *"---i"]
    [cases] = read_cases("t.csv", {})
    assert cases.cells.to_dict(as_series=False) == {"=a": cells, "*": cells}
    write_frames(pl.DataFrame({"a": ["<r>x</r>"], "d": ["p"]}), "t.xlsx")
    assert first_column(read_table("t.xlsx")) == ["<r>x</r>"]


def test_weights_orders_and_directions(write, run):
    path = write("t.csv", "size,n,pay,d\nS,2,1,lo\nL,0,2,lo\nm,0.5,3,hi\n")
    options = {"order": {"size": ["S", "M", "L"], "d": ["lo", "hi"]}, "increasing": "size"}
    table = read_table(path, weight="n", decreasing=["pay"], **options)
    more = append(table, write("more.csv", "d,size,pay,n\nhi,L,4,3\n"))
    for each in (more, from_frame(to_frame(more), layout(more)), more.take([0, 1, 2])):
        assert each.weights.tolist() == [2, 0.5, 3] and each.names == ("size", "pay")
        assert each.directions == {"size": 1, "pay": -1}
        for column, ranks in ((each.conditions[0], [1, 2, 3]), (each.decision, [1, 2, 2])):
            assert column.ranks[column.codes].tolist() == ranks
    assert "set aside 1 row of weight 0: line 3" in table.notes
    with pytest.raises(TableError, match="the order of size lacks XL"):
        append(table, {"size": ["XL"], "pay": [1], "n": [1], "d": ["hi"]})
    assert "--order size=" in run("describe", path, "--increasing", "size", status=2).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weight": "a"}, "column a: expected at least 0"),
        ({"weight": "b"}, "row 2, column b: expected a weight"),
        ({"weight": "d", "decision": "d"}, "cannot hold the weights"),
        ({"order": {"d": ["p"]}}, "the order of d lacks q"),
        ({"order": {"d": ["p", "q", "p"]}}, "each value once"),
        ({"increasing": "a"}, "needs the order of d .*LOWEST"),
        ({"increasing": "d"}, "d is no condition"),
        ({"increasing": "a", "decreasing": "a"}, "both increasing and decreasing"),
        ({"types": {"a": "any"}}, "unknown type"),
    ],
)
def test_weights_and_orders_that_make_no_sense(options, message):
    with pytest.raises((TableError, OptionError), match=message):
        read_table({"a": [-1, 2], "b": [1, None], "d": ["p", "q"]}, **options)


def test_files_declare_weights_and_preferences(write):
    arff = "@relation t\n@attribute a real\n@attribute d {p}\n@data\n1,p,{2.5}\n2,p\n"
    assert read_table(write("t.arff", arff)).weights.tolist() == [2.5, 1]
    isf = (
        "**ATTRIBUTES\n+ a: (continuous)\n+ b: [lo, hi]\n+ c: [x]\n+ d: (integer)\ndecision: d\n"
        "**PREFERENCES\na: cost\nb: gain\nc: none\nd: cost\n**EXAMPLES\n1 lo x 10\n2 hi x 9\n**END"
    )
    table = read_table(write("t.isf", isf))
    assert table.directions == {"a": -1, "b": 1} and not table.requested_directions
    assert (table.conditions[1].attribute.order, table.decision.attribute.order) == (
        ("lo", "hi"),
        ("10", "9"),
    )


def test_rows_to_test_or_append_are_read_as_cases_are(write):
    table = read_table({"a": [1.5, 2.5], "zip": ["007", "12"], "d": ["p", "q"]})
    more = write("more.csv", "D;a;zip\nq;1.500;2.50\nnew;2,5;12\n;1;1\n")
    wanted = [(1500, "2.50", "q"), (2.5, "12", "new")]
    assert read_like(table, more).to_frame().rows() == wanted
    assert append(table, more).to_frame().rows()[2:] == wanted
    assert values(more, table.conditions[0].attribute) == [1500, 2.5, 1]


def test_a_query_gives_a_table_or_cases(folder, run):
    with closing(sqlite3.connect("shop.db")) as database, database:
        database.execute("create table t (a, day, d)")
        database.execute(
            "insert into t values (1.025, '2024-01-31 08:30:00', '5%'), ('2,5', null, 'q')"
        )
    query = "select * from t where d like '%' and d != ':x'"
    for source in ("shop.db", "sqlite:///shop.db"):
        rows = read_table(source, query=query).to_frame().rows()
        assert rows == [(1.025, "2024-01-31T08:30:00", "5%"), (2.5, None, "q")]
    assert values("shop.db", NUMBER, query=query) == [1.025, 2.5]
    for bad, message in [
        ("delete from t returning *", "readonly"),
        ("select x from t", "no such column"),
    ]:
        assert message in run("describe", "shop.db", "--query", bad, status=2).stderr
    with pytest.raises(TableError, match="no such file"):
        read_table("absent.db", query=query)
    with pytest.raises(TableError) as refusal:
        read_table("nosuchdriver://ann:secret@127.0.0.1/shop?key=secret", query=query)
    assert "secret" not in str(refusal.value) and not Path("absent.db").exists()


@dataclass
class Home:
    city: str


class Person(pydantic.BaseModel):
    age: float
    home: Home | None


@pytest.mark.parametrize(
    "case",
    [
        {"age": 0.1, "home": {"city": "Oslo"}},
        Person(age=0.1, home=Home("Oslo")),
        namedtuple("Row", "age home")(0.1, Home("Oslo")),
        pd.Series({"age": np.float32(0.1), "home.city": "Oslo"}),
    ],
)
def test_a_case_may_be_any_record(case):
    rules = "if age <= 0.1 and home.city = Oslo then d = yes\nif home.city is missing then d = no"
    assert system_of(rules).classify(case).value == "yes"
    others = [Person(age=1, home=None), {"age": 0.1}]
    assert decisions(rules, [case, *others]) == ["yes", "no", "needs_input"]
    assert decisions(rules, others[:1]) == [system_of(rules).classify(others[0]).value] == ["no"]


def test_one_row_of_a_frame_is_a_case():
    for frame in (pl.DataFrame({"a": np.float32([0.1])}), pd.DataFrame({"a": np.float32([0.1])})):
        assert NUMBER.read(as_case(frame, ["a"])["a"]) == 0.1
    for bad in (5, "a=1", pl.DataFrame({"a": [1, 2]}), {"a.b": 1, "a": {"b": 2}}):
        with pytest.raises(CaseError):
            as_case(bad, ["a.b"])


def test_a_structure_stays_whole_for_a_formula(write):
    structure = Attribute("a", "any")
    wanted = [structure.read({"b": [1, 2.5]})]
    sources = [[{"a": {"b": [1, 2.5]}}], write("c.jsonl", '{"a": {"b": [1, 2.5]}}')]
    sources += [pl.DataFrame({"a": [{"b": [1.0, 2.5]}]}), {"a": ['{"b": [1, 2.50]}']}]
    assert [values(source, structure) for source in sources] == [wanted] * 4


def test_structures_that_print_alike_stay_apart():
    cases = [{"a": {"b": np.array([number])}} for number in (0.1, 0.10000000001)]
    assert len(set(values(cases, Attribute("a", "any")))) == 2


def test_the_callers_keys(write):
    [cases] = read_cases(write("c.csv", "Key,a\n007,1\n,2\n"), {"a": NUMBER}, id="key")
    assert cases.ids == ["007", None]
    [cases] = read_cases({"key": [7.0], "a": [1]}, {"a": NUMBER}, id="key", ignore="a")
    assert (cases.ids, cases.columns) == (["7"], {})


def test_a_typed_day_or_time_finds_the_symbol_that_spells_it():
    days = Attribute("a", values=("2024-02-01", "2024-12-25", "8:30"))
    cells = [date(2024, 12, 25), datetime(2024, 12, 25), "25.12.2024", time(8, 30), "3/4/2024"]
    assert values({"a": cells}, days) == ["2024-12-25"] * 3 + ["8:30", "3/4/2024"]
    with pytest.raises(CaseError, match="such as 2024-02-01"):
        days.read("01/02/2024")
