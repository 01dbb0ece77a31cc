"""FEEL: its values and functions as DMN 1.5 defines them, its two modes, and its limits."""

import operator
import random
from contextlib import suppress
from datetime import datetime
from decimal import Decimal, localcontext
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kb.errors import KBError, LimitError
from kb.rules.feel import (
    ExpressionError,
    Fault,
    compile_expression,
    infer_kinds,
    limits,
    parse_expression,
)
from kb.rules.feel.functions import FUNCTIONS
from kb.rules.model.expression import CLOCK, free_names
from kb.rules.model.expression_text import expression_text
from kb.values.structured import feel_text, to_feel_value

# Each line is an expression, and its value as `feel_text` writes it.
# ruff: noqa: E501
EXAMPLES = r"""
0.1 + 0.2 → 0.3
1 / 3 → 0.3333333333333333333333333333333333
2 + 3 * 4 ** 2 → 50
-2 ** 2 → 4
2 ** 3 ** 2 → 64
10 ** -2 → 0.01
1 / 0 → null
1 + "a" → null
"a" + "b" /* joined */ // twice → "ab"
"\u00e9\n\"" → "é\n\""
true and null → null
false and null → false
true or 1 → true
not(null) → null
if null then 1 else 2 → 2
1 + if true then 1 else 2 + 3 → 2
null = null → true
1 != null → true
1 = "1" → null
true = 1 → null
[1, [2]] = [1.0, [2]] → true
{a: 1, b: 2} = {b: 2, a: 1} → true
"a" < "b" → true
5 between 1 and 5 → true
5 in [1..5) → false
1 in ]1..5[ → false
5 in (< 3, > 4) → true
5 in [1, [4..6]] → true
null in [1..5] → null
(< 10).end → 10
[(< 10).start, (< 10).end included, (<= 10).end included, (>= 1).start included] → [null, false, true, true]
[[5] in [1..9], [5, 6] in [1..9]] → [true, null]
[{a: 1} = {a: 2}, {a: 1} = {a: 1, b: 2}, -null, -"a"] → [false, false, null, null]
[some x in [1, 2] satisfies x > 2, every x in [1, 2] satisfies x > 0] → [false, true]
[every x in [1, 2] satisfies x > 1, some x in [1, null] satisfies x > 1] → [false, null]
[(function(a: list<number>) a)(1), (function(a: number) a)([1])] → [[1], 1]
[(function(a: date and time) a)(@"2024-01-31"), (function(a: time) a)(@"2024-01-31")] → [@"2024-01-31T00:00:00Z", null]
[[1] instance of list, [1] instance of list<string>, [1, null] instance of list<Any>] → [true, false, true]
{a: 1, b: "x"} instance of context<a: number, b: string> → true
[1, 2, 3][-1] → 3
[1, 2, 3][4] → null
[1, 2, 3][item > 1] → [2, 3]
[{x: 1, y: 2}, {x: 3}][x > 2] → [{"x": 3}]
[{x: 1}, {y: 2}].x → [1, null]
7[1] → 7
{net pay: 2, tax-free: net pay * 2, r: tax-free - 1}.r → 3
{a: 1, a: 2} → null
for i in 3..1, j in [1, 10] return i * j → [3, 30, 2, 20, 1, 10]
for i in 1..4 return if i = 1 then 1 else i * partial[-1] → [1, 2, 6, 24]
for d in @"2024-02-28"..@"2024-03-01" return d.day → [28, 29, 1]
some x in [1, 2] satisfies x > 1 → true
every x in [] satisfies false → true
(function(a, b) a - b)(b: 1, a: 3) → 2
(function(a: number) a)("x") → null
(for i in 1..2 return function() i)[1]() → 1
{f: function(n) if n < 2 then 1 else n * f(n - 1)}.f(5) → 120
[1] instance of list<number> → true
{a: "x"} instance of context<a: number> → false
null instance of Any → false
@"2024-01-31" + @"P1M" → @"2024-02-29"
@"2024-03-01" - @"2024-02-01" → @"P29D"
@"2024-03-31T00:00:00@Europe/Paris" + @"PT3H" → @"2024-03-31T04:00:00@Europe/Paris"
@"2024-01-01T12:00:00+02:00" = @"2024-01-01T10:00:00Z" → true
@"2024-01-01T12:00:00" < @"2024-01-01T10:00:00Z" → null
@"23:00:00" + @"PT2H" → @"01:00:00"
@"P1Y" / @"P4M" → 3
-@"P1DT2H" * 2 → @"-P2DT4H"
[@"-P1Y2M".years, @"-P1Y2M".months, @"P13M".years] → [-1, -2, 1]
for d in [@"PT2H3M4S", @"-P1DT2H59M59S"] return [d.days, d.hours, d.minutes, d.seconds] → [[0, 2, 3, 4], [-1, -2, -59, -59]]
[@"2024-01-02" > @"2024-01-01T23:00:00Z", @"2024-01-02" > 1] → [true, null]
@"2024-02-29".weekday → 4
@"10:00:00+01:00".time offset → @"PT1H"
date(2024, 2, 30) → null
date(@"2024-01-31T23:00:00") → @"2024-01-31"
time(8, 30, 1.5, @"PT1H") → @"08:30:01.5+01:00"
date and time(@"2024-01-31", @"08:30:00Z") → @"2024-01-31T08:30:00Z"
duration("PT36H") → @"P1DT12H"
years and months duration(@"2011-12-22", @"2013-08-24") → @"P1Y8M"
[years(@"2000-03-01", @"2018-02-28"), years(@"2000-03-01", @"2018-03-01")] → [17, 18]
[months(@"2024-01-31", @"2024-02-29"), months(@"2024-03-15", @"2024-01-15")] → [0, -2]
[days(@"2024-01-01", @"2024-01-03T23:00:00"), days(@"2024-01-02T01:00:00", @"2024-01-01")] → [2, -1]
[day of year(@"2024-03-01"), week of year(@"2021-01-03")] → [61, 53]
[day of week(@"2024-03-01"), month of year(@"2024-03-01")] → ["Friday", "March"]
[is(@"10:00:00Z", @"11:00:00+01:00"), is(1, 1.0)] → [false, true]
[now().year, today()] → [2024, @"2024-05-06"]
[round(2.5), round(-2.5), round(1.005, 2), round(1250, -2)] → [3, -3, 1.01, 1300]
[decimal(2.5, 0), decimal(3.5, 0), floor(-1.5), ceiling(1.21, 1)] → [2, 4, -2, 1.3]
[round up(-1.1, 0), round down(-1.9, 0)] → [-2, -1]
[round half up(-5.5, 0), round half down(-5.5, 0)] → [-6, -5]
[modulo(-12, 5), modulo(12, -5), modulo(10.1, 4.5), modulo(1, 0)] → [3, -3, 1.1, null]
[abs(-1), abs(@"-P1M"), sqrt(16), sqrt(-1), exp(0), log(1)] → [1, @"P1M", 4, null, 1, 0]
[odd(-3), even(2), even(2.5)] → [true, true, false]
number("1.000,5", ".", ",") → 1000.5
[string(1.50), string([1, "a"]), string(null)] → ["1.5", "[1, \"a\"]", null]
[substring("foobar", -2, 1), substring(string: "foobar", start position: 4)] → ["a", "bar"]
[string length("🐎a"), upper case("a"), lower case("A")] → [2, "A", "a"]
[substring before("a-b", "-"), substring after("a-b", "-"), substring after("a", "x")] → ["a", "b", ""]
[contains("ab", "b"), starts with("ab", "b"), ends with("ab", "b")] → [true, false, true]
[matches("AB", "^a[a-z-[c]]$", "i"), matches("a\n", "a$"), matches("a", "(")] → [true, false, null]
replace("abcd", "(ab)|(a)", "[1=$1][2=$2]") → "[1=ab][2=]cd"
split("a;b;;c", "(;)") → ["a", "b", "", "c"]
string join(["a", null, "b"], "+") → "a+b"
[count([1, [2]]), sum(1, 2), sum([]), sum([1, null]), product([2, 3])] → [2, 3, null, null, 6]
[min([2, 1]), max("a", "b"), min(1, "a"), mean(1, 2), median(6, 1, 2, 3)] → [1, "b", null, 1.5, 2.5]
[stddev(1, 3, 5), mode(6, 1, 9, 6, 1)] → [2, [1, 6]]
[all([true, null]), all(false, null), any([]), any(1)] → [null, false, false, null]
[list contains([1, null], null), index of([1, 2, 1], 1)] → [true, [1, 3]]
[sublist([1, 2, 3], -2), append([1], 2, [3]), concatenate([1], [2])] → [[2, 3], [1, 2, [3]], [1, 2]]
[insert before([1], 1, 0), remove([1, 2], 2), reverse([1, 2])] → [[0, 1], [1], [2, 1]]
[list replace([1, 2], 2, 5), list replace([1, 9], function(a, b) a < b, 5)] → [[1, 5], [5, 9]]
[union([1, 2], [2, true]), distinct values([1, 1.0]), flatten([[1, [2]]])] → [[1, 2, true], [1], [1, 2]]
sort([1, 3, 2], function(a, b) a > b) → [3, 2, 1]
[get value({a: 1}, "a"), get entries({a: 1})] → [1, [{"key": "a", "value": 1}]]
context([{key: "a", value: 1}]) → {"a": 1}
context put({a: {b: 1}}, ["a", "c"], 2) → {"a": {"b": 1, "c": 2}}
context merge([{a: 1}, {a: 2, b: 3}]) → {"a": 2, "b": 3}
[range("[1..3)") = [1..3), range("[a..b]")] → [true, null]
[before(1, (1..5]), before(1, [1..5]), after([5..9], [1..5))] → [true, false, true]
[meets([1..5], [5..9]), meets([1..5), [5..9]), met by([5..9], [1..5])] → [true, false, true]
[overlaps([1..5], [5..8]), overlaps([1..5], (5..8])] → [true, false]
[overlaps before([1..5], (1..5]), overlaps after([1..5], [1..5))] → [true, false]
[finishes(9, [1..9]), finishes(9, [1..9)), finished by([1..9), [5..9))] → [true, false, true]
[includes([1..9], 9), during((1..5], (1..9]), during([1..5], (1..9])] → [true, true, false]
[starts([1..5], [1..9]), started by((1..9], 1), coincides([1..5], [1..5))] → [true, false, false]
"""
CASES = [line.split(" → ") for line in EXAMPLES.strip().splitlines()]


def value_of(text, *, lenient=False, **case):
    tree = parse_expression(text, case, standard=lenient)
    scope = to_feel_value(case) | {CLOCK: datetime(2024, 5, 6, 7)}
    return compile_expression(tree, lenient=lenient)(scope)


@pytest.mark.parametrize(("text", "expected"), CASES, ids=[text[:30] for text, _ in CASES])
def test_an_expression_has_its_value_and_its_text_reads_back(text, expected):
    assert feel_text(value_of(text, lenient=True)) == expected
    tree = parse_expression(text, standard=True)
    assert set(free_names(tree)) <= {CLOCK}
    assert parse_expression(expression_text(tree)) == tree


def test_every_function_has_an_example():
    assert [name for name in FUNCTIONS if f"{name}(" not in EXAMPLES] == []


def test_the_longest_name_in_scope_wins():
    case = {"Pre-bureau risk": 5, "Pre": 1, "profit and loss": 7, "Client": {"net pay": 2}}
    assert (
        value_of("Pre-bureau  risk-Pre+profit and loss*Client.net pay", lenient=True, **case) == 18
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 / zero", "division by zero"),
        ("zero / zero", "division by zero"),
        ("modulo(1, zero)", "division by zero"),
        ("zero ^ -1", "division by zero"),
        ("sqrt(zero - 1)", "square root of a negative number"),
        ("(zero - 8) ^ 0.5", "not a real number"),
        ("9 ^ (zero + 99999)", "too large"),
        ('zero + "a"', "does not take a number and a string"),
        ("if zero then 1 else 2", "expected true or false"),
        ("2024-01-31T12:00:00 + zero", "does not take a date and time and a number"),
        ("-[zero]", "does not take a list"),
        ("zero in (< 2024-01-31)", "cannot compare"),
        ("upper case(zero)", "does not take a number"),
        ("[1 / 0][1]", "division by zero"),
        ("{age: zero}.aeg < 18", "no field 'aeg'"),
        ("sum([{price: 1}, {cost: zero}].price)", "no field 'price'"),
        ("[{cost: zero}][price > 5]", "no field 'price'"),
    ],
)
def test_a_fault_has_its_cause_in_rules(text, cause):
    with pytest.raises(Fault, match=cause):
        value_of(text, zero=0)


@pytest.mark.parametrize(
    ("text", "strict", "lenient"),
    [
        ("x + 1", None, None),
        ("x / 0", None, None),
        ("round(x, 2)", None, None),
        ("x != 1", None, True),
        ("x in (1, 2)", None, False),
        ("if x > 1 then 1 else 2", None, 2),
        ("if x = null then 0 else x", 0, 0),
        ("zero in (< x, 0)", True, True),
        ("x < zero", None, None),
        ("x > 1 and false", False, False),
        ("zero != 0 and 1 / zero > 1", False, False),
        ("if zero = 0 then 1 else 1 / 0", 1, 1),
        ("for i in x return i", None, None),
    ],
)
def test_a_missing_value_spreads_and_is_no_fault(text, strict, lenient):
    assert value_of(text, x=None, zero=0) == strict
    assert value_of(text, lenient=True, x=None, zero=0) == lenient


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('@"PT12H" + 2024-01-31', '@"2024-01-31T12:00:00"'),
        ('2024-01-31 + @"P1D"', '@"2024-02-01"'),
        ("2024-01-31T12:00:00 - 2024-01-31", '@"PT12H"'),
        ("2024-01-31T12:00:00 < 2024-01-31T12:30:00Z", "true"),
        ("2024-01-31.hour", "0"),
        ('@"PT12H" * 2', '@"P1D"'),
    ],
)
def test_in_rules_a_date_is_also_its_midnight(text, expected):
    assert feel_text(value_of(text)) == expected


def test_each_evaluation_has_the_whole_limit_of_steps(monkeypatch):
    monkeypatch.setattr(limits, "MAX_STEPS", 100)
    run = compile_expression(parse_expression("sum(for i in 1..n return i) + 1"))
    assert [run({"n": Decimal(10)}) for _ in range(3)] == [56] * 3
    with pytest.raises(LimitError):
        run({"n": Decimal(30)})


@pytest.mark.parametrize("text", ['split("a b", " ")', '["a", "b"]'])
def test_a_list_that_a_caller_changes_is_not_given_again(text):
    run = compile_expression(parse_expression(text))
    run({}).append("c")
    assert run({}) == ["a", "b"]


OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "min": min, "max": max}
amounts = st.decimals(-99, 99, places=2)
terms = st.recursive(
    st.sampled_from("xy") | amounts,
    lambda inner: st.tuples(st.sampled_from([*OPERATIONS, "if"]), inner, inner),
    max_leaves=8,
)


def written(term):
    if not isinstance(term, tuple):
        return f"({term})"
    op, left, right = term[0], written(term[1]), written(term[2])
    if op == "if":
        return f"(if {left} < {right} then {left} else 1)"
    return f"{op}({left}, {right})" if op.isalpha() else f"({left} {op} {right})"


def exact(term, case):
    if not isinstance(term, tuple):
        return Fraction(case.get(term, term))
    op, left, right = term[0], exact(term[1], case), exact(term[2], case)
    return (left if left < right else 1) if op == "if" else OPERATIONS[op](left, right)


@given(terms, amounts, amounts)
def test_arithmetic_agrees_with_fractions(term, x, y):
    assert Fraction(value_of(written(term), x=x, y=y)) == exact(term, {"x": x, "y": y})


def test_arithmetic_does_not_depend_on_the_callers_decimal_context():
    with localcontext(prec=2):
        assert value_of("-x * 1.01 + sum(x, 1) - abs(x)", x=1234) == Decimal("-1245.34")
        assert value_of('@"-PT1.234S".seconds') == Decimal("-1.234")


@pytest.mark.parametrize(
    ("text", "known", "kind", "shown"),
    [
        ("weight / height ^ 2", {}, "number", {"weight": "number", "height": "number"}),
        ("end - start", {"start": "date"}, "any", {"end": "date"}),
        ('first + " " + last', {}, "symbol", {"first": "symbol", "last": "symbol"}),
        ("if ok then due else 2024-01-31", {}, "date", {"ok": "boolean", "due": "date"}),
        ("max(a, n) in [1..b]", {"n": "integer"}, "boolean", {"a": "number", "b": "number"}),
        ("list contains(xs, n)", {}, "boolean", {"xs": "any", "n": "any"}),
        ("a = b", {}, "boolean", {}),
        ("sum(for x in xs return x * k)", {}, "number", {"xs": "any", "k": "any"}),
    ],
)
def test_kinds_are_inferred(text, known, kind, shown):
    kinds = dict(known)
    assert infer_kinds(parse_expression(text), kinds) == kind
    assert kinds == known | shown


def doubling(first, step):
    entries = (f"a{n}: {step.replace('@', f'a{n - 1}')}" for n in range(1, 60))
    return f"{{a0: {first}, {', '.join(entries)}}}"


@pytest.mark.parametrize(
    "text",
    [
        "for i in 1..1e30 return i",
        "count(for i in 1..999, j in 1..999, k in 1..999 return 1)",
        "{f: function(n) f(n + 1)}.f(1)",
        "{f: function(n) if n = 0 then 1 else f(n - 1) + f(n - 1)}.f(50)",
        doubling('"ab"', "@ + @"),
        doubling("[1]", "concatenate(@, @)"),
        doubling("[1]", "[@, @]"),
        f"string({doubling('[1]', '[@, @]')})",
        f"flatten({doubling('[1]', '[@, @]')}.a59)",
        f"{doubling('[1]', '[@, @]')}.a59 = {doubling('[1]', '[@, @]')}.a59",
        doubling('"ab"', 'replace(@, ".+", "$0$0")'),
        "(for i in 1..200 return [partial[-1]])[-1]",
        'matches("a", "((a{999}){999}){999}")',
        'date("10000-01-01")',
        '@"9999-12-31" + @"P1D"',
        'time("10:00:00.123456789")',
    ],
    ids=lambda text: text[:40],
)
def test_what_would_run_or_grow_without_bound_is_refused_in_both_modes(text, monkeypatch):
    monkeypatch.setattr(limits, "MAX_STEPS", 20_000)
    for lenient in (False, True):
        with pytest.raises(LimitError):
            value_of(text, lenient=lenient)


def test_a_pattern_that_backtracks_without_end_is_stopped(monkeypatch):
    monkeypatch.setattr("kb.rules.feel.functions.text.MAX_MATCH_SECONDS", 0.01)
    with pytest.raises(LimitError, match="pattern"):
        value_of('matches(word, "^(a|aa|a?a)+\\1b$")', word="a" * 200 + "c b")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("1" + " + 1" * 150, "150 deep"),
        ("[" * 2000 + "]" * 2000, "150 deep"),
        ("x instance of " + "list<" * 99 + "Any" + ">" * 99, "30 deep"),
        (f'"{"a" * 100_000}"', "100,000 characters"),
        ("1e99999", "too large"),
    ],
    ids=lambda text: text[:20],
)
def test_text_past_a_limit_is_refused(text, words):
    with pytest.raises(ExpressionError, match=words):
        parse_expression(text)


def test_an_expression_at_the_limit_of_depth_works_throughout():
    tree = parse_expression("x" + " + 1" * 149)
    assert compile_expression(tree)({"x": Decimal(1)}) == 150
    assert parse_expression(expression_text(tree)) == tree
    assert infer_kinds(tree, {}) == "number"


PIECES = [
    *'()[]{},.:+-*/<="`@?',
    "..",
    " in ",
    "null",
    "1e6000",
    "-1",
    "0.5",
    '""',
    "[]",
    "x",
    "{}",
]


def damaged(rng):
    text = rng.choice(CASES)[0]
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(text) + 1)
        other = rng.choice(CASES)[0]
        piece = rng.choice([rng.choice(PIECES), other[rng.randrange(len(other)) :][:12], ""])
        text = text[:start] + piece + text[start + rng.randint(0, 3) :]
    return text


VALUES = [
    *("null", "true", "0", "-1", "2.5", "1e6000", "-1e-6000", '""', '"a"', '"P1D"', "[]", "[1]"),
    *('["a", null]', "[[1], {}]", "{a: 1}", "[1..2]", "(< 1)", "[null..1]", "function(a, b) true"),
    *('@"0001-01-01"', '@"9999-12-31T23:59:59-18:00"', '@"0001-01-01T00:00:00@Asia/Tokyo"'),
    *('@"10:00:00@Europe/Paris"', '@"10:00:00"', '@"P999999999D"', '@"-P1M"', '@"PT0S"'),
]


def misused(rng):
    first, second = (f"({each})" for each in rng.choices(VALUES, k=2))
    if rng.random() < 0.3:
        form = rng.choice(["+", "-", "*", "/", "**", "<", "=", "in", "and"])
        return rng.choice([f"{first} {form} {second}", f"{first}[{second}]", f"-{first}"])
    return f"{rng.choice([*FUNCTIONS])}({', '.join(rng.choices(VALUES, k=rng.randint(1, 3)))})"


def attempt(text, lenient):
    tree = parse_expression(text, standard=lenient)
    with suppress(ExpressionError):
        infer_kinds(tree, {})
    return feel_text(compile_expression(tree, lenient=lenient)({}))


@pytest.mark.parametrize("make", [damaged, misused])
def test_any_text_gives_a_value_or_a_clear_error(make, monkeypatch):
    monkeypatch.setattr(limits, "MAX_STEPS", 5_000)
    rng, n_values = random.Random(0), 0
    for _ in range(1_500):
        with suppress(KBError):
            n_values += bool(attempt(make(rng), rng.random() < 0.5))
    assert 100 < n_values < 1_400
