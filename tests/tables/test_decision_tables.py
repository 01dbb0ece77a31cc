import io
import re
from contextlib import suppress
from datetime import date, time
from decimal import Decimal

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kb
from kb.errors import KBError, RuleError
from kb.exchange.sheet_rules import read_decision_tables
from kb.exchange.sheet_writing import decision_sheets
from kb.rules.feel import compile_expression, parse_tests
from kb.rules.inference.system import RuleSystem
from kb.rules.language.parsing import parse_rules
from kb.rules.model.expression import Name
from kb.rules.model.ids import with_lasting_ids

FARES = """age,member,then fare,because
< 16,-,free,children ride free
[16..65),yes,half,
[16..65),no,full,
>= 65,-,half,
"""


def system_of(content, name="t.csv"):
    content = content.encode() if isinstance(content, str) else content
    return RuleSystem({name: read_decision_tables(content, name)})


def workbook(merged=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    for cells in merged:
        sheet.merge_cells(cells)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def quoted(cell):
    return '"' + cell.replace('"', '""') + '"'


@pytest.mark.parametrize(
    "text",
    [
        FARES,
        "\ufeff" + FARES.replace("\n", "\r\n"),
        "sep=;\n" + FARES.replace(",", ";"),
        FARES.replace(",", "\t"),
        FARES.replace(",", " , ").replace("then fare", "THEN fare"),
        "Fares of 2024,,,\n\npolicy: unique,,,\n" + FARES.replace("\n>=", "\n,,,\n≥") + ",,,\n",
    ],
)
def test_a_table_as_people_save_it(text):
    fares = system_of(text)
    cases = [(15, "no"), (16, "yes"), (64.9, "no"), (65, "no")]
    values = [fares.classify({"age": age, "member": member}).value for age, member in cases]
    assert values == ["free", "half", "full", "half"]
    assert fares.rules[0].because == "children ride free"
    assert fares.classify({"age": 30}).needs == ("member",)


NUMBERS = st.integers(-3, 3).map(str)
TESTS = st.one_of(
    NUMBERS,
    st.tuples(st.sampled_from(["<", "<= ", ">", ">=", "!= "]), NUMBERS).map("".join),
    st.tuples(
        st.sampled_from("[(]"), st.integers(-3, 0), st.integers(0, 3), st.sampled_from("])[")
    ).map(lambda parts: "{}{}..{}{}".format(*parts)),
)


@given(st.lists(TESTS, min_size=1, max_size=3), st.booleans())
def test_a_cell_means_what_feel_says(tests, negated):
    cell = f"not({', '.join(tests)})" if negated else ", ".join(tests)
    system = system_of(f"x,then d\n{quoted(cell)},hit\n")
    holds = compile_expression(parse_tests(cell, Name("x")))
    for x in (Decimal(half) / 2 for half in range(-8, 9)):
        assert (system.classify({"x": x}).status == "decided") == holds({"x": x}), x


@pytest.mark.parametrize(
    ("cell", "meets", "fails"),
    [
        ("New York", "New York", "York"),
        ('"a, b", c', "a, b", "a"),
        ("not(red, dark blue)", "green", "dark blue"),
        ("“red”", "red", "blue"),
        ("n/a or-else", "n/a or-else", "n"),
        ("18-25", "18-25", "18"),
        ("1,2", 2, 1.2),
        ("1..3", 3, 3.5),
        ("TRUE", True, False),
        ("null", None, "a"),
        ("not(null)", "a", None),
        ('< date("2024-01-31")', date(2024, 1, 30), date(2024, 1, 31)),
        ("[2024-01-01..2024-02-01)", "2024-01-31", "2024-02-01"),
        (">= 08:30", "8:30", "8:29"),
        ("> y", 11, 10),
        ("< y * 2", 19, 20),
        ("y + 1", 11, 10),
        ("? > y and ? < 20", 11, 20),
        ('starts with(?, "A")', "Ab", "bA"),
    ],
)
def test_a_cell_is_a_test_or_a_bare_value(cell, meets, fails):
    system = system_of(f"x,y,then d\n{quoted(cell)},> 0,hit\n")
    assert system.classify({"x": meets, "y": 10}).value == "hit"
    assert system.classify({"x": fails, "y": 10}).status == "no_match"


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("see a doctor (urgent)", "see a doctor (urgent)"),
        ("yes, please", "yes, please"),
        ("A+", "A+"),
        ("1\xa0250,5", Decimal("1250.5")),
        ("０", 0),
        ("19.90", Decimal("19.9")),
        ("net price * 0.1", Decimal("0.3")),
        ("max(net price, 5)", 5),
        ("net price", 3),
        ("true", True),
    ],
)
def test_an_output_is_a_value_or_a_formula(cell, value):
    system = system_of(f"net price,then d\n> 0,{quoted(cell)}\n")
    assert system.classify({"net price": 3}).value == value


def test_decimal_commas_between_semicolons():
    system = system_of("x;then d\n< 2,5;0,5\n[2,5..3,5];1,25\n")
    assert [system.classify({"x": x}).value for x in (2.4, 3.5)] == [0.5, 1.25]


@pytest.mark.parametrize(
    ("policy", "value"),
    [
        ("first", 8),
        ("F", 8),
        ("COLLECT", [8, -10, 8]),
        ("RULE_ORDER", [8, -10, 8]),
        ("C+", 6),
        ("collect (min)", -10),
        ("max", 8),
        ("C#", 3),
    ],
)
def test_hit_policies(policy, value):
    system = system_of(f"policy: {policy}\nx,then d\n> 9,1\n> 0,8\n> 1,-10\n> 0,8\n")
    assert system.classify({"x": 5}).value == value


def test_priorities_defaults_and_several_outputs():
    ranked = system_of("id,x,then d,priority\nlow,> 0,a,1\nhigh,> 5,b,2\nrest,otherwise,c,\n")
    assert [ranked.classify({"x": x}).rules for x in (1, 6, 0)] == [("low",), ("high",), ("rest",)]
    first = system_of("policy: first\nx,then d,then e\n> 5,a,\n-,b,c\n")
    assert [first.classify({"x": x}, "e").value for x in (6, 1)] == [None, "c"]


def test_a_workbook_has_a_table_on_each_sheet():
    content = workbook(
        ["A3:A4"],
        Notes=[["Read me"]],
        Risk=[["id", "day", "start", "then risk"], [1, date(2024, 1, 31), time(8, 30), "high"]],
        Fee=[
            ["let gross = net * 2"],
            ["risk", "gross", "id", "then fee"],
            ["high", "< 5", 1, 0.1],
            [None, ">= 5", 2, 1.025],
        ],
    )
    system = system_of(content, "t.xlsx")
    case = {"day": "2024-01-31", "start": "08:30", "net": 3}
    assert system.classify(case).value == Decimal("1.025")
    assert system.classify(case | {"day": "2024-02-01"}).status == "no_match"


def test_a_table_without_an_output_holds_no_rules():
    assert read_decision_tables(b"age,fare\n5,free\n", "tests.csv") is None
    assert read_decision_tables("age,fare\n5,café\n".encode("cp1252"), "tests.csv") is None
    assert read_decision_tables(workbook(Tests=[["age", "fare"]]), "tests.xlsx") is None


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([["x", "then d"], ["[1..", "a"]], "cell A2: expected a test such as"),
        ([["x", "then d"], ["[5..1]", "a"]], "cell A2: the range"),
        ([["x", "then d"], ["18 - 25", "a"]], "cell A2: expected a test such as"),
        ([["x", "then d"], ["*", "a"]], "cell A2: write - for any value"),
        ([["x", "then d"], [">= 18 and < 65", "a"]], "cell A2: write two bounds as a range"),
        ([["x", "then d"], ["> 1,000", "a"]], "cell A2: 1,000 may have thousands"),
        ([["x", "then d"], ["< 2,5", "a"]], "cell A2: 2,5 may have decimals or a list"),
        ([["x", "then d"], ["< 01/02/2024", "a"]], "cell A2: 01/02/2024 may have the day"),
        ([["x", "then d"], ["#REF!", "a"]], "cell A2: it holds the error value"),
        ([["x", "then d"], ["< 5", "a"], ["> 5", None]], "cell B3: expected a value"),
        ([["x", "then d"], ["< 5", "=1+1"]], "cell B2: the formula has no stored result"),
        ([["y", "x", "then d"], [1, "< 5", "a"], [1, "< 2024-01-31", "b"]], "cell B3: "),
        ([["x", "then d"], ["< 5", 1], ["Total", 1]], "cell A3: "),
        ([["x", None, "then d"], [1, 2, "a"]], "cell B2: its column has no name"),
        ([["x", "then d", "priority"], [1, "a", "top"]], "cell C2: expected a number"),
        ([["id", "x", "then d"], ["r", 1, "a"], ["r", 2, "b"]], "cell A3: row 2 has a rule"),
        ([["policy: frist"], ["x", "then d"], [1, "a"]], "cell A1: unknown policy 'frist'; did"),
        ([["policy: P"], ["x", "then d"], [1, "a"]], "cell A1: this policy needs a column"),
        ([["x", "then d"]], "cell A2: expected a rule"),
    ],
)
def test_an_error_names_the_sheet_and_the_cell(rows, message):
    with pytest.raises(RuleError, match=f"^t.xlsx, sheet Fares, {re.escape(message)}"):
        read_decision_tables(workbook(Fares=rows), "t.xlsx")


@pytest.mark.parametrize("row", ["a, b,yes,half,", "< 16,free,children ride free"])
def test_a_row_whose_cells_may_have_slipped_is_refused(row):
    with pytest.raises(RuleError, match=r"^t.csv, cell .2: expected 4 cells"):
        system_of(f"age,member,then fare,because\n{row}\n")


@given(st.lists(st.text('a1 .,<>=[]()"`?-*\\{}#\n', max_size=8), min_size=3, max_size=3))
def test_any_cells_give_rules_or_an_error(cells):
    with suppress(KBError):
        assert len(system_of(f"x,if,then d\n{','.join(map(quoted, cells))}\n").rules) > 0


WRITTEN = """
attribute age: integer from 0 to 120
optional attribute id: symbol
attribute loan: decline < refer < approve
let "net pay" = pay * 0.8
policy points: sum
policy "a/b": vote
policy tag: collect
policy loan: priority
if 18 <= age < 65 and id not in {"007", "a, b", "null", "-"} then points = 1 because "adult"
if id is missing or `net pay` / 2 > rent then points = age * 2
if day > 2024-01-31 and start <= 08:30 and ok = true then points = 0.10000000000000000001
if points >= 3 and age != 30 and age > 1 then loan = refer and tag = "age" priority 2
otherwise loan = approve
if span ~ [2,6] at 0.5 and id is not missing then "a/b" in {x, "=y"} score 2, -0.5
always tag = "{t}" priority 1
"""


def test_written_sheets_read_back(data):
    learned = kb.induce(kb.read_table(data / "flu.csv"))
    for rules in (parse_rules(WRITTEN.encode(), "all.rules"), learned):
        before = RuleSystem(with_lasting_ids({}, {"rules": rules}, {}))
        sheets = dict(decision_sheets(before))
        # openpyxl takes text that starts with = for a formula.
        book = openpyxl.load_workbook(io.BytesIO(workbook(**sheets)))
        for cell in (cell for sheet in book for row in sheet for cell in row):
            cell.data_type = "s" if cell.data_type == "f" else cell.data_type
        book.save(stream := io.BytesIO())
        after = system_of(stream.getvalue(), "t.xlsx")
        meanings = [
            [(set(rule.conditions), rule.conclusion, rule.because) for rule in system.rules]
            for system in (before, after)
        ]
        assert meanings[0] == meanings[1]
        assert set(before.formulas) == set(after.formulas)
        assert [d.policy for d in before.decisions.values()] == [
            d.policy for d in after.decisions.values()
        ]


def test_the_sheets_for_a_goal_hold_only_what_it_needs():
    system = RuleSystem(
        with_lasting_ids({}, {"rules": parse_rules(WRITTEN.encode(), "all.rules")}, {})
    )
    sheets = dict(decision_sheets(system, goal="points"))
    assert list(sheets) == ["points", "Declarations"]
    assert "net pay" in str(sheets) and "loan" not in str(sheets)


def test_a_table_is_added_to_a_base(write, run):
    run("add", "b.kb", write("fares.csv", FARES))
    assert run("classify", "b.kb", "age=30", "member=YES", "--json")["value"] == "half"
