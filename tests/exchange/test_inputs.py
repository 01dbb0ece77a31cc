"""Exports never decide otherwise than `kb`, whatever form a value comes in."""

import pytest

import kb
from kb.errors import OptionError
from kb.rules.inference.system import RuleSystem
from kb.rules.language.parsing import parse_rules
from tests.exchange import engines
from tests.exchange.systems import answers, every, written

databases = pytest.mark.parametrize("engine", ["sqlite", "postgres"], indirect=True)


def over_column(engine, rules, column_type, values):
    """Return the status or decision of each value, stored in a column `x` of some type."""
    engine.export(written(rules))
    cases, create = every(x=values), f"CREATE TABLE cases (x {column_type})"
    if engine.name == "sqlite":
        found = engines.in_sqlite(engine.path, cases, create)
    else:
        found = engines.in_postgres(engine.server, engine.path, cases, create)
    return [each["decision"] or each["status"] for each in found]


UP_TO = "if x <= {} then d = low\notherwise d = high"
COLUMNS = {
    "timestamps": (
        UP_TO.format("2024-01-31"),
        "TIMESTAMP",
        {"2024-01-31 00:00:00": "low", "2024-01-31 00:00:00.5": "high", "2024-01-30 23:59": "low"},
    ),
    "timestamps in UTC": (
        UP_TO.format('"2024-01-31T12:00:00"'),
        "TIMESTAMPTZ",
        {"2024-01-31 12:00:00+00:00": "low", "2024-01-31T12:00:01Z": "high", None: "needs_input"},
    ),
    "dates": ("if x = 2024-02-29 then d = leap", "DATE", {"2024-02-29": "leap"}),
    "dates as text": (
        UP_TO.format("2024-01-31"),
        "TEXT",
        {"2000-02-29": "low", " 2024-12-31 ": "high", "n/a": "needs_input"}
        | dict.fromkeys(["1900-02-29", "2023-02-29", "2024-04-31", "2024-13-01"], "invalid")
        | dict.fromkeys(["2024-00-01", "2024-01-00", "2024-01-32", "2024-01-3x"], "invalid")
        | dict.fromkeys(["31/01/2024", "2024", "2024-01-31 24:00", "2024-01-31 10:60"], "invalid")
        | dict.fromkeys(["2024-01-31 10:00:60", "2024-01-31 00:30+02:00", "2-24-01-31"], "invalid"),
    ),
    "times": (
        UP_TO.format("08:30"),
        "TIME",
        {"08:30:00": "low", "08:30": "low", "08:30:00.25": "high", "21:00:00": "high"},
    ),
    "single precision": (
        UP_TO.format("0.1"),
        "REAL",
        {0.1: "low", 0.10000001: "high", float("nan"): "needs_input", float("inf"): "invalid"},
    ),
    "double precision": (
        UP_TO.format("0.3"),
        "DOUBLE PRECISION",
        {0.3: "low", 0.30000000000000004: "high", -1e-300: "low", 1e308: "high"},
    ),
    "numbers as text": (
        UP_TO.format("9"),
        "TEXT",
        {"10": "high", " 9.0 ": "low", "+.9E1": "low", "-1e+2": "low", "9.": "low", "1e1": "high"}
        | dict.fromkeys(["", "?", "NA", "#DIV/0!"], "needs_input")
        | dict.fromkeys(
            ["abc", "1.2.3", "--1", "1e", "e1", "1e999", "1x", "+", "1e1234"], "invalid"
        ),
    ),
    "long numbers": (
        "if x = 612345678901234567 then d = block\notherwise d = allow",
        "BIGINT",
        {612345678901234567: "block", 612345678901234568: "allow"},
    ),
    "a number midway between two doubles": (
        f"if x = {2**53 + 1} then d = block\notherwise d = allow",
        "BIGINT",
        {2**53: "allow", 2**53 + 1: "block"},
    ),
    "booleans": (
        "if x = true then d = member\notherwise d = guest",
        "BOOLEAN",
        {True: "member", False: "guest", None: "needs_input"},
    ),
    "booleans as text": (
        "if x = true then d = member\notherwise d = guest",
        "TEXT",
        {"True": "member", "1": "member", "NO": "guest", "f": "guest", "maybe": "invalid"},
    ),
    "yes and no": (
        "if x = yes then d = member\notherwise d = guest",
        "BOOLEAN",
        {True: "invalid", False: "invalid"},
    ),
    "dates that are only compared for equality": (
        "if x = 2024-01-31 then d = due\notherwise d = other",
        "TIMESTAMP",
        {"2024-01-31 00:00:00": "due", "2024-01-31 00:00:01": "other"},
    ),
    "other spellings": (
        'if x = Gold then d = free\nif x = "by rail" then d = half\notherwise d = full',
        "TEXT",
        {"gold": "free", " GOLD\t": "free", "By Rail": "half", "tin": "full", " ": "needs_input"},
    ),
    "exact spellings": (
        "attribute x: symbol\nif x = Gold then d = free\notherwise d = full",
        "TEXT",
        {"gold": "full", " Gold ": "free"},
    ),
    "codes": (
        "attribute x: symbol\nif x = 10 then d = ten\notherwise d = other",
        "TEXT",
        {"10": "ten", "100": "other", "10.0": "invalid", "10.5": "other"},
    ),
    "intervals": (
        "attribute x: interval\nif x = [1,2.5] then d = same\notherwise d = other",
        "TEXT",
        {"[1, 2.5]": "same", "[1,3]": "other", "1 to 2.5": "invalid"},
    ),
}


@databases
@pytest.mark.parametrize("name", COLUMNS)
def test_a_column_of_any_type(engine, name):
    rules, column_type, wanted = COLUMNS[name]
    if engine.name == "postgres":
        engine.server.execute("SET TIME ZONE 'UTC'")
    assert over_column(engine, rules, column_type, [*wanted]) == [*wanted.values()]


@databases
@pytest.mark.parametrize("name", ["case_number", "status", "column1"])
def test_a_column_of_any_name(engine, name):
    cases = [{name: 7, "x": "q"}, {name: 7, "x": "p"}]
    assert engine.check(written(f"attribute {name}: number\nif x = p then d = y"), "d", cases)
    assert engine.check(written(f"if x = p and {name} = 7 then d = y"), "d", cases)
    unused = engine.run(written("if x = p then d in {y, z}\nif d != w then e = v"), "e", cases)
    assert unused == [("no_match", None), ("decided", "v")]


def test_a_blank_is_missing_only_where_the_rules_say_so(engine):
    system = written(
        "optional attribute b: number\n"
        "if a > 3000 or b > 1 or c is missing then d = denied\n"
        "otherwise d = granted"
    )
    cases = [{"a": None, "b": 0.0, "c": "p"}, {"a": 0.0, "b": None, "c": "p"}]
    cases.append({"a": 0.0, "b": 0.0, "c": None})
    found = [("needs_input", None), ("decided", "granted"), ("decided", "denied")]
    assert engine.run(system, "d", cases) == answers(system, "d", cases) == found


def test_a_value_that_its_declaration_forbids_is_invalid(engine):
    system = written(
        "attribute n: integer from 2 to 400\nattribute day: date from 2024-01-01 to 2024-12-31\n"
        "attribute size: small, large\n"
        "if n > 5 and day > 2024-06-01 and size != small then d = x\notherwise d = y"
    )
    fine = {"n": 2.0, "day": "2024-12-31", "size": "large"}
    others = {"n": [400.0, 1.0, 401.0, 2.5], "size": ["huge"]}
    others["day"] = ["2024-01-01", "2023-12-31", "2025-01-01"]
    cases = [fine, *(fine | {name: each} for name in others for each in others[name])]
    assert engine.check(system, "d", cases) == {"decided", "invalid"}


def test_booleans_and_times(engine):
    system = written(
        "optional attribute member: boolean\noptional attribute start: time\npolicy d: priority\n"
        "if member = true and start < 08:30 then early = true\n"
        "if member != true then early = false\n"
        "if early = true then d = 21:00 priority 1\n"
        "if early = false or start = 09:00 then d = 08:00"
    )
    cases = every(member=[True, False, None], start=["08:29:59", "08:30:00", "09:00:00"])
    assert engine.check(system, "d", cases) == {"decided", "no_match"}
    assert engine.check(system, "early", cases[:4]) == {"decided", "no_match"}


@pytest.mark.parametrize("engine", ["clips"], indirect=True)
def test_clips_takes_a_boolean_as_text_too(engine):
    system = written("attribute member: boolean\nif member = true then d = x")
    found = engine.run(system, "d", every(member=["True", "false", "maybe"]))
    assert [status for status, _ in found] == ["decided", "no_match", "invalid"]


@pytest.mark.parametrize("engine", ["sqlite", "clips"], indirect=True)
def test_of_a_tables_symbols_a_file_has_only_those_that_could_be_confused(engine):
    table = kb.read_table({"a": ["Gold", "secret"], "grade": ["x", "y"]})
    system = RuleSystem({"t": kb.induce(table), "w": parse_rules(b"if a = Gold then d = x", "w")})
    assert engine.check(system, "d", every(a=["Gold", "secret"])) == {"decided", "no_match"}
    assert b"secret" not in engine.path.read_bytes()


@pytest.mark.parametrize("engine", ["sqlite", "postgres", "clips", "pmml"], indirect=True)
def test_parts_of_a_second_count(engine):
    system = written('if t > "2024-01-31T00:00:00.25" and c <= "08:30:00.5" then d = x')
    days = ["2024-01-31", "2024-01-31T00:00:00.250000", "2024-01-31T00:00:00.250001", "2024-02-01"]
    cases = every(t=days, c=["08:30:00", "08:30:00.500000", "08:30:00.500001"])
    assert engine.check(system, "d", cases) == {"decided", "no_match"}


def test_a_long_number_keeps_its_digits_or_is_refused(engine):
    system = written("if account = 612345678901234567 then d = block\notherwise d = allow")
    cases = every(account=[612345678901234567, 612345678901234568])
    if engine.name == "pmml":
        with pytest.raises(OptionError, match="too few digits for 612345678901234567"):
            engine.run(system, "d", cases)
    else:
        assert engine.run(system, "d", cases) == [("decided", "block"), ("decided", "allow")]


@pytest.mark.parametrize("engine", ["clips", "pmml", "dmn"], indirect=True)
def test_text_that_kb_would_read_first_is_invalid(engine):
    system = written("if a = Gold and day < 2024-02-01 then d = x\notherwise d = y")
    cases = every(a=["gold", " Gold", "?", "", "tin"], day=["2024-01-31"])
    # Drools reads a date itself.
    days = ["31/01/2024", "2024-01-31T00:00:00", "2024-01-31T10:00:00.000000"]
    cases += every(a=["Gold"], day=days if engine.name != "dmn" else [])
    wanted = [("invalid", None)] * 4 + [("decided", "y")] + [("invalid", None)] * 3
    assert engine.run(system, "d", cases) == wanted[: len(cases)]
