"""The prover's value of an expression against the evaluator's, one case at a time."""

from dataclasses import replace
from itertools import product

import pytest

from kb.rules.inference.system import RuleSystem
from kb.rules.language.parsing import parse_rules
from kb.rules.proofs.checking import check
from tests.proofs.by_proof import answer_by_proof

DECLARATIONS = """
optional attribute a: number
attribute b: number
attribute start: date
attribute end: date
optional attribute word: symbol
"""
VALUES = {
    "a": ["-2.5", "0.125", None, "1.5"],
    "b": ["0", "-2", "0.5"],
    "start": ["2020-02-29", "1900-01-31T12:00:00"],
    "end": ["2021-02-28", "2000-03-01", "1900-02-28"],
    "word": ["yes", "other", None],
}
MODES = ("round", "decimal", "floor", "ceiling", "round up", "round down", "round half down")
COMPARISONS = ("<", "<=", ">", ">=", "=", "!=")


def as_bits(tests):
    """Join tests into one number, so that one proof shows the outcome of each."""
    return " + ".join(f"(if {test} then {2**bit} else 0)" for bit, test in enumerate(tests))


# The values of b put these at a tie, below it and above it.
TIES = [
    as_bits(f"b * 2 {op} b * b" for op in COMPARISONS),
    as_bits(f"b * 2 in ({op} 0)" for op in COMPARISONS),
    as_bits(f"b * 2 in {low}0..1{high}" for low in "[(" for high in "])"),
    as_bits(["[{p: b}, 1] = [{p: b * b}, 1]", "[{p: b}] = [{q: b}]", "odd(b - b + 1)"]),
    "b ^ 0 + round(b - b + 2.5) + min(b, 0) + max(b, 0) + sqrt(b * b)",
]
EXPRESSIONS = [
    *TIES,
    *(f"{mode}(a * 2 + 0.5, 0) + {mode}(a, 2)" for mode in MODES),
    "modulo(a, b)",
    "b ^ -2",
    "count([1 / b, 2]) + sum([b]) + max([b])",
    '(duration("P1D") * floor(b)).days',
    "-a ^ 3 + abs(a)",
    "mean(a, b) + product([a, b, 2]) + min(a, b, 0)",
    "sqrt(b * b * b * 2)",
    "odd(b + 1) or even(a)",
    "b != 0 and a / b > 1",
    "a = null",
    "a in [1.5, b]",
    'list contains(["no", word], "yes")',
    "{twice: a * 2, more: twice + b}.more",
    "(function(x, y) x - y)(a, b)",
    "years(start, end)",
    "months(start, end)",
    "days(start, end)",
    "(end - start).days",
    "start.year * 100 + start.month + end.day / 100 + end.weekday * 1000000",
    'start + duration("P1Y1M")',
    "date(start) <= end",
]
# These mean something else in DMN.
NULL_DIFFERS = [
    "a / b",
    "a / b > 1 or b = 0",
    "if a > b then 1 else 2",
    "not(a = b)",
    "a in (< -1, [b..1.5))",
    'word != "yes"',
    'end - duration("PT36H") = date("2000-02-28")',
]


@pytest.mark.parametrize(
    ("expression", "lenient"),
    [
        *((each, False) for each in [*EXPRESSIONS, *NULL_DIFFERS]),
        *((e, True) for e in NULL_DIFFERS),
    ],
)
def test_the_prover_computes_what_the_engine_does(expression, lenient):
    rules = parse_rules(f"{DECLARATIONS}let result = {expression}".encode(), "r.rules")
    kind = RuleSystem({"r": rules}).attributes["result"]
    formulas = tuple(each._replace(lenient=lenient) for each in rules.formulas)
    attributes = (*rules.attributes, kind)
    system = RuleSystem({"r": replace(rules, formulas=formulas, attributes=attributes)})
    names = system.inputs("result")
    cases = list(product(*map(VALUES.get, names)))
    for values in cases[:: 2 if len(cases) > 6 else 1]:
        case = dict(zip(names, values, strict=True))
        answer = system.classify(case, "result")
        assert answer_by_proof(system, case, "result")[:2] == answer.result.verdict[:2], case


@pytest.mark.parametrize("b", VALUES["b"])
def test_conditions_on_a_computed_number_hold_at_ties(system, b):
    tests = (f"if twice {op} 0 then n = {2**bit}" for bit, op in enumerate(COMPARISONS))
    rules = system("attribute b: number", "let twice = b * 2", "policy n: sum", *tests)
    assert answer_by_proof(rules, {"b": b})[:2] == rules.classify({"b": b}).result.verdict[:2]


def test_conditions_on_a_computed_text_cover_those_that_no_rule_names(system):
    rules = "attribute word: symbol", "let copy = word", "if copy != yes then d = p"
    assert [each.witness for each in check(system(*rules))] == [{"word": "yes"}]
    assert check(system(*rules, "if copy = yes then d = q")).passed


def test_today_is_the_start_of_now(system):
    assert check(system("if today() <= now() then d = p")).passed
