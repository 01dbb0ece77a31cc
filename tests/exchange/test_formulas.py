"""Formulas in real engines: the answer of `kb` on the boundaries too, or a refusal by name."""

import random
from contextlib import nullcontext

import pytest

from kb.errors import OptionError
from kb.exchange.exporting import export
from tests.exchange.systems import every, written

binary_engines = pytest.mark.parametrize(
    "engine", ["sqlite", "postgres", "clips", "pmml"], indirect=True
)
only_dmn = pytest.mark.parametrize("engine", ["dmn"], indirect=True)

NUMBERS = "optional attribute a: number\noptional attribute b: number\n"
DATES = "optional attribute a: date\noptional attribute b: date\n"
BANDS = "if {0} < {1} then d = under\nif {0} = {1} then d = at\nif {0} > {1} then d = over"


def pairs(*some):
    return [{"a": a, "b": b} for a, b in some]


def in_cents(engine):
    return {} if engine.name == "dmn" else {"decimals": 2}


# Written naively for an engine, each of these is wrong for a case here.
BOUNDARIES = {
    "sum": (BANDS.format("a + b", "0.3"), [(0.1, 0.2), (0.1, 0.21), (0.3, -0.01), (None, 1.0)]),
    "difference": (BANDS.format("a - b", "0.1"), [(1000.1, 1000.0), (0.3, 0.2), (0.3, 0.21)]),
    "product": (BANDS.format("a * 0.07", "b"), [(100.0, 7.0), (100.0, 7.01), (100.01, 7.0)]),
    "power": (
        BANDS.format("a / b ^ 2", "25"),
        [(64.0, 1.6), (72.25, 1.7), (64.01, 1.6), (1.0, 0.0)],
    ),
    "quotient": (BANDS.format("a / b", "3"), [(0.3, 0.1), (0.69, 0.23), (-0.3, -0.1), (1.0, 0.33)]),
    "named quotient": (
        "let q = a / b\nif q >= 7 then d = high\nif q is missing then d = none",
        [(0.7, 0.1), (0.69, 0.1), (None, 0.0), (1.0, 0.0)],
    ),
    "round": ("let d = round(a * b, 2)", [(1.01, 0.5), (-1.01, 0.5), (2.01, 0.5), (0.29, 0.5)]),
    "round to even": ("let d = decimal(a / b, 0)", [(0.25, 0.1), (0.35, 0.1), (-0.25, 0.1)]),
    "round to tens": ("let d = round(a + b, -1)", [(14.9, 0.1), (14.9, 0.09), (-15.0, 0.0)]),
    "floor": ("let d = floor(a / b)", [(0.3, 0.1), (-0.3, 0.1), (-0.31, 0.1), (0.29, 0.1)]),
    "floor to tenths": ("let d = floor(a + b, 1)", [(0.1, 0.7), (0.1, 0.69), (-0.1, -0.21)]),
    "past 32 bits": ("let d = max(if a > b then 100000 else 1, 2) * 100000", [(1.0, 0.0)]),
    "ceiling": ("let d = ceiling(a * b)", [(0.07, 100.0), (-0.07, 100.0), (0.07, 100.01)]),
    "directed": (
        "let d = round up(a, 1) * 1000 + round down(a, 1) * 10 + round half down(b, 1)",
        [(0.11, 0.15), (-0.11, -0.15), (0.1, 0.16), (0.0, -0.16)],
    ),
    "modulo": ("let d = modulo(a, b)", [(0.3, 0.1), (-5.0, 3.0), (5.5, -2.0), (1.0, 0.0)]),
    "functions": (
        "let d = max(a, b, 0.2) - abs(min([a, b])) + mean(a, b) + -sum(a, 0.1)",
        [(0.1, -0.7), (0.3, 0.3), (None, 1.0)],
    ),
    "ranges": (
        'let d = if a + b in (0.1..0.3] then "in" else if a + b in (> 1, 0.5) then "up" else "out"',
        [(0.1, 0.2), (0.05, 0.05), (0.25, 0.25), (0.7, 0.3), (0.7, 0.31), (None, 0.1)],
    ),
    "a guard": (
        "let d = b != 0 and a / b > 1",
        [(1.0, 0.0), (2.0, 1.0), (1.0, 1.0), (None, 0.0), (None, 1.0), (1.0, None)],
    ),
    "a guard that comes late": (
        "let d = a / b > 1 or b = 0",
        [(1.0, 0.0), (None, 0.0), (2.0, 1.0)],
    ),
    "a default": (
        "let d = (if a = null then 0.1 else a) + b",
        [(None, 0.2), (0.2, 0.2), (0.2, None)],
    ),
    "a branch not taken": ("let d = if b = 0 then 0 else floor(a / b)", [(1.0, 0.0), (1.0, 0.5)]),
    "a fault in a branch": (
        "let d = if a > 1 then floor(a / b) else if b > 0 then floor(b / 0) + floor(1 / 0) else b",
        [(2.0, 0.0), (1.0, 0.0), (1.0, 1.0), (1.0, None), (None, 0.0)],
    ),
    "null in a branch": (
        "let d = (if a > 5 then null else a) + (if b < 5 then b else null)",
        [(0.1, 0.2), (6.0, 0.2), (0.1, 6.0)],
    ),
    "a formula that never has a value": (
        "let q = floor(1 / 0)\nif a > 0 and b <= q then d = x\notherwise d = y",
        [(1.0, 1.0), (0.0, 1.0)],
    ),
    "a formula that is always missing": (
        "let q = if 1 > 2 then 1 else null\nlet r = q + a\n"
        "if b <= q or r > 1 then d = (r)\nif a > 0 then d = (a)",
        [(1.0, 1.0), (0.0, 1.0)],
    ),
    "a fault before a false test": ("let d = a / b > 1 and a > 5", [(1.0, 0.0), (1.0, 0.5)]),
    "a range that is open above": ("let d = a + b in [0.1..0.3)", [(0.1, 0.2), (0.1, 0.0)]),
    "a fault passed on": (
        "let q = floor(a / b)\nlet r = q + 1\nif a > 5 and r > 1 then d = x\notherwise d = y",
        [(6.0, 0.0), (1.0, 0.0), (6.0, 1.0)],
    ),
    "a declared integer": ("attribute d: integer\nlet d = a * b", [(0.07, 100.0), (0.5, 1.0)]),
    "after an ambiguous step": (
        "attribute k: number\nif a > 0 then k in {0.1, 0.2}\notherwise k = 0.1\n"
        "if k + b > 0.3 then d = high\nif k + b <= 0.3 then d = low",
        [(1.0, 0.1), (1.0, 0.2), (1.0, 0.21), (0.0, 0.2)],
    ),
}


@pytest.mark.parametrize("name", BOUNDARIES)
def test_arithmetic_on_the_boundaries(engine, name):
    text, cases = BOUNDARIES[name]
    engine.check(written(NUMBERS + text), "d", pairs(*cases), **in_cents(engine))


def test_whole_numbers_need_no_option(engine):
    text = """
    attribute household: integer from 1 to 30
    attribute income: number
    let limit = 1632 + 583.1 * (household - 1)
    attribute d: number
    if income <= limit then d = round(limit / 3, 2)
    if income > limit and odd(household) then d = income
    """
    cases = every(household=[1, 4, 9], income=[3381.3, 3381.300001, 6296.8, 6296.800001])
    assert engine.check(written(text), "d", cases) == {"decided", "no_match"}


@pytest.mark.parametrize("unit", ["years", "months", "days"])
def test_whole_units_between_dates(engine, unit):
    days = pairs(
        *(("2000-02-29", end) for end in ("2018-02-28", "2018-03-01", "2020-02-29", "1999-03-01")),
        *(("1899-01-31", "2100-03-30"), ("2024-01-31", "2023-01-31"), ("2024-01-31", None)),
    )
    if engine.name != "dmn":
        days += pairs(
            *(("2023-01-31T12:00:00", f"2024-01-31T{at}") for at in ("11:59:59", "12:00:00"))
        )
        days += pairs(("2023-01-30T12:00:00", "2024-01-31"))
    system = written(f"{DATES}let d = {unit}(a, b)")
    engine.check(system, "d", days)
    if engine.name != "dmn":
        too_fine = pairs(("2023-01-31T12:00:00.500000", "2024-01-31T12:00:00"))
        assert engine.run(system, "d", too_fine) == [("invalid", None)]


def test_dates_and_texts_in_formulas(engine):
    text = 'attribute c: symbol\nlet d = if c = "end" and a < b then b '
    text += "else if a.month = 2 then a else 2020-01-01"
    cases = every(a=["2024-01-31", "2024-02-01"], b=["2024-02-01"], c=["end", "other"])
    engine.check(written(DATES + text), "d", cases)


@only_dmn
def test_dmn_carries_what_only_feel_has(engine):
    text = """
    attribute a: number
    attribute day: date
    attribute word: symbol
    policy parts: list
    attribute parts: number
    if a > 0 then parts = a / 3
    if starts with(upper case(word), "X") then parts = 1.05 ^ 30
    if (day + duration("P1D")).day = 1 then parts = 1
    if day + duration("P1M") >= 2024-02-29 then parts = string length(word + "!")
    let d = round(sum(parts) * count(parts), 15)
    """
    cases = every(a=[0.0, 1.0], day=["2024-01-28", "2024-01-31"], word=["xy", "z"])
    assert engine.check(written(text), "d", cases) == {"decided", "no_match"}


@only_dmn
def test_dmn_has_powers_with_whole_exponents(engine):
    system = written(
        "attribute a: number\nattribute b: integer\nlet d = a ^ b + (a + 1) ^ -1 + a ^ 0"
    )
    cases = pairs((0.0, -1), (0.0, 0), (4.0, -2), (-1.0, 2))
    assert engine.check(system, "d", cases) == {"decided", "invalid"}


def random_formula(rng, depth):
    if not depth:
        return rng.choice(["a", "b", "a", "b", "0.1", "3", "-2.5"])
    x, y, z = (random_formula(rng, rng.randrange(depth)) for _ in range(3))
    return rng.choice(
        [
            *(f"({x} {op} {y})" for op in "+-*"),
            f"{rng.choice(['round', 'decimal', 'floor'])}({x} / {y}, {rng.randint(0, 2)})",
            f"{rng.choice(['min', 'max', 'modulo'])}({x}, {y})",
            f"(if {x} {rng.choice(['<', '=', '>='])} {y} {rng.choice(['and', 'or'])} b > 0 "
            f"then {z} else a)",
        ]
    )


@pytest.mark.parametrize("seed", range(3))
def test_random_formulas(engine, seed):
    rng = random.Random(seed)
    system = written(f"{NUMBERS}let d = a * 0 + b * 0 + {random_formula(rng, 3)}")
    values = [0.0, 0.1, 0.3, -0.7, 2.5, 1.15, None]
    engine.check(system, "d", every(a=values, b=values), **in_cents(engine))


@binary_engines
def test_a_case_beyond_exact_arithmetic_is_invalid(engine):
    system = written(f"{NUMBERS}if a * b > 1 then d = x\nif a / b > 1.000001 then d = x")
    wide = "attribute a: integer from -1000000000 to 1\nattribute b: integer\n"
    large = written(f"{wide}let d = (if b > 0 then a else 1) * a")
    assert engine.run(large, "d", pairs((-999999999, 1))) == [("invalid", None)]
    cases = pairs((2.01, 1.0), (2.001, 1.0), (1e9, 1e9), (1e7, 1.0), (1e5, 1.0))
    statuses = [status for status, _ in engine.run(system, "d", cases, decimals=2)]
    assert statuses == ["decided", "invalid", "invalid", "invalid", "decided"]


@binary_engines
def test_whole_numbers_are_exact_up_to_a_limit_even_where_terms_cancel(engine):
    system = written(f"attribute a: integer from 0 to {2**51 - 1}\nlet d = a + 1 > 0")
    found = engine.run(system, "d", every(a=[2**51 - 2, 2**51 - 1]))
    assert found == [("decided", "true"), ("invalid", None)]
    system = written("attribute a: integer\nattribute b: integer\nlet d = a + b")
    assert engine.run(system, "d", pairs((2**52, 1 - 2**52))) == [("invalid", None)]


@pytest.mark.parametrize(
    ("number", "refused"),
    [(2**53 - 1, []), (1234567890123450000, []), (2**53, ["pmml"]), (2**63, ["clips", "pmml"])],
)
def test_the_longest_numbers_that_an_engine_tells_apart(tmp_path, number, refused):
    for to in ("clips", "pmml"):
        with pytest.raises(OptionError, match="too few digits") if to in refused else nullcontext():
            export(written(f"if n = {number} then d = x"), tmp_path / "out", to=to)


def test_a_refusal_names_an_expression_within_a_rule_by_its_text(tmp_path):
    with pytest.raises(OptionError, match=r"in a \* 0.3 > 1, it calculates in binary"):
        export(written("if a * 0.3 > 1 then d = x"), tmp_path / "out.sql")


@pytest.mark.parametrize(
    ("formula", "to", "reason"),
    [
        ("a * 0.3", "sql", "in d, it calculates in binary.*decimals="),
        ("n / 3", "clips", "in d, it cannot give all the digits of a quotient"),
        ("n / 1000000", "sql", "all the digits of a quotient"),
        ("n / 3 * 3", "pmml", "compare a quotient with a number or round it"),
        ("n / 3 > 1 / n", "sql", "compare a quotient"),
        ("min(n / 3, 1) > 0", "sql", "compare a quotient"),
        ("n > 0.12345678901234567890123", "sql", "too few digits"),
        ("2 ^ n", "sql", "exponents"),
        ("n + 0.12345678901234567890123", "sql", "too few digits"),
        ("upper case(word)", "sql", r"no exact form for upper case\(word\)"),
        ("years(day, today())", "clips", "does not read the clock"),
        ('word < "m"', "dmn", "no exact form"),
        ("sqrt(a)", "dmn", r"in d, it has no exact form for sqrt\(a\)"),
        ("a ^ 0.5", "dmn", "no exact form"),
        ("sum(for i in 1..n return i)", "dmn", "no exact form"),
    ],
)
def test_what_would_differ_is_refused_by_name(tmp_path, formula, to, reason):
    kinds = {"a": "number", "n": "integer", "word": "symbol", "day": "date"}
    text = "".join(f"attribute {name}: {kind}\n" for name, kind in kinds.items())
    with pytest.raises(OptionError, match=f"cannot export to {to}: .*{reason}"):
        export(written(f"{text}let d = {formula}"), tmp_path / "out", to=to)
