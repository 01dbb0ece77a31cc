"""Rules that compute: against an interpreter on fractions, in batches, and in partial cases."""

import math
import random
from datetime import date
from decimal import Decimal
from fractions import Fraction
from itertools import product

import polars as pl
import pytest

from kb.errors import RuleError
from kb.rules.inference.system import RuleSystem
from kb.rules.language.parsing import parse_rules

DOMAINS = {"a": [0, 1, 2, 3], "b": [-1, 0, 1, 2], "c": [0.1, 0.2, 0.5, 1.5]}
DECLARATIONS = """
attribute a: integer from 0 to 3
attribute b: integer from -1 to 2
attribute c: number from 0.1 to 1.5
"""
FAULT = "fault"


def system_of(text):
    return RuleSystem({"test": parse_rules(text.encode(), "test")})


def _half_away(number):
    return (1 if number > 0 else -1) * Fraction(math.floor(abs(number) * 10 + Fraction(1, 2)), 10)


def _strict(operation, *parts):
    """Return a function of a case that applies an operation, unless a part is faulty or missing."""

    def value(case):
        values = [part(case) for part in parts]
        if FAULT in values or None in values:
            return FAULT if FAULT in values else None
        try:
            return operation(*values)
        except ZeroDivisionError:
            return FAULT

    return value


def expression(rng, names, depth):
    """Return the text of a random expression, and its value as a function of a case."""
    if depth == 0 or rng.random() < 0.2:
        if rng.random() < 0.7:
            name = rng.choice(names)
            return name, lambda case: case[name]
        text = rng.choice(["0.1", "0.3", "1", "2", "2.5"])
        return text, lambda case: Fraction(text)
    (x, left), (y, right) = (expression(rng, names, depth - 1) for _ in range(2))
    # A quotient is rounded at once, so that fractions and 34 digits agree.
    text, operation = rng.choice(
        [
            (f"({x} + {y})", lambda p, q: p + q),
            (f"({x} - {y})", lambda p, q: p - q),
            (f"({x} * {y})", lambda p, q: p * q),
            (f"round({x} / {y}, 1)", lambda p, q: _half_away(p / q)),
            (f"({x} / 4 + {y} ^ 2)", lambda p, q: p / 4 + q**2),
            (f"(floor({x}) + abs({y}))", lambda p, q: math.floor(p) + abs(q)),
            (f"min({x}, {y})", min),
            (f"max({x}, {y})", max),
        ]
    )
    return text, _strict(operation, left, right)


def comparison(rng, names):
    (x, left), (y, right) = expression(rng, names, 1), expression(rng, names, 1)
    op, holds = rng.choice(
        [("<", Fraction.__lt__), (">=", Fraction.__ge__), ("=", Fraction.__eq__)]
    )
    test = _strict(lambda p, q: holds(Fraction(p), Fraction(q)), left, right)
    return f"{rng.choice(names)} * 0 + {x} {op} {y}", test


def decision(rng, name, names):
    policy = rng.choice(["sum", "count", "min", "max", "priority"])
    lines, rules = [f"attribute {name}: number", f"policy {name}: {policy}"], []
    for number in range(rng.randint(1, 4)):
        (when, holds), (what, value) = comparison(rng, names[:3]), expression(rng, names, 1)
        if rng.random() < 0.5:
            tested, bound = rng.choice(names), rng.choice([0, 1, 2])
            when, holds = f"{tested} > {bound}", _strict(lambda p, q=bound: p > q, _get(tested))
        lines.append(f"if {when} then {name} = {what} priority {-number}")
        rules.append((holds, value))

    def value_of(case):
        found = []
        for holds, value in rules:
            if holds(case) == FAULT:
                return FAULT
            if holds(case):
                found.append(value(case))
                if policy == "priority":
                    break
        if FAULT in found:
            return FAULT
        if policy == "count":
            return len(found)
        if None in found or not (found or policy == "sum"):
            return None
        return {"sum": sum, "min": min, "max": max, "priority": min}[policy](found)

    return lines, value_of


def _get(name):
    return lambda case: case[name]


def model(seed):
    """Return a random system, and a function that gives its goal's value by the definitions."""
    rng, names, lines, steps = random.Random(seed), list(DOMAINS), [DECLARATIONS], {}
    for name in ("s", "t", "u", "goal")[rng.randint(0, 2) :]:
        if rng.random() < 0.5:
            text, steps[name] = expression(rng, names, 2)
            lines.append(f"let {name} = {text}")
        else:
            more, steps[name] = decision(rng, name, list(names))
            lines += more
        names.append(name)

    def plain(case):
        values = {name: Fraction(str(value)) for name, value in case.items()}
        for name, step in steps.items():
            values[name] = step(values)
        return values["goal"]

    return system_of("\n".join(lines)), plain


CASES = [dict(zip(DOMAINS, values, strict=True)) for values in product(*DOMAINS.values())]


def outcome(answer):
    assert answer.status in ("decided", "no_match", "invalid")
    return FAULT if answer.status == "invalid" else answer.value


@pytest.mark.parametrize("seed", range(24))
def test_the_engine_agrees_with_an_interpreter_on_fractions(seed):
    system, plain = model(seed)
    for case in CASES:
        answer = system.classify(case, "goal")
        assert outcome(answer) == plain(case), case
        assert answer.results["goal"].verdict == answer.result.verdict


@pytest.mark.parametrize("seed", range(24))
def test_a_batch_computes_what_single_cases_do(seed):
    system, _ = model(seed)
    cases = [*CASES, *({**case, name: None} for case in CASES[:4] for name in DOMAINS)]
    (part,) = system.answer_cases(pl.DataFrame(cases), "goal")
    for case, found in zip(cases, part.answers.documents(), strict=True):
        assert found == system.classify(case, "goal").to_json(), case


@pytest.mark.parametrize("seed", range(24))
def test_a_partial_case_gets_no_answer_that_a_completion_would_change(seed):
    system, plain = model(seed)
    for given in ("", "a", "c", "ab", "bc"):
        for case in {tuple((name, each[name]) for name in given) for each in CASES}:
            answer = system.classify(dict(case), "goal")
            if answer.status == "needs_input":
                assert answer.needs and set(answer.needs).isdisjoint(given)
            else:
                ends = {plain(each) for each in CASES if dict(case).items() <= each.items()}
                assert ends == {outcome(answer)}, case


SCORE = """
attribute pulse: integer from 20 to 250
attribute age: integer from 0 to 120
attribute smoker: boolean
policy points: sum
if pulse < 50 then points = 2
if pulse > 130 then points = 2
if age >= 75 then points = 5
if smoker = true then points = 1
if points >= 4 then risk = high
otherwise risk = low
"""


@pytest.mark.parametrize(
    ("case", "status", "value"),
    [
        ({"age": 80}, "decided", "high"),
        # The two bands of the pulse exclude each other, so at most 3 points are left.
        ({"age": 40}, "decided", "low"),
        ({"pulse": 40, "smoker": True}, "needs_input", None),
    ],
)
def test_the_possible_points_settle_a_partial_case(case, status, value):
    answer = system_of(SCORE).classify(case)
    assert (answer.status, answer.value) == (status, value)


def test_declared_ranges_settle_a_partial_case_through_a_formula():
    system = system_of(
        "attribute weight: number from 2 to 400\nattribute height: number from 0.5 to 2.5\n"
        "let bmi = weight / height ^ 2\nif bmi >= 30 then obese = yes\notherwise obese = no"
    )
    assert system.classify({"weight": 190}).value == "yes"
    assert system.classify({"weight": 7}).value == "no"
    assert system.classify({"weight": 90}).needs == ("height",)


def test_values_have_their_own_types():
    system = system_of(
        "attribute born: date\nattribute n: integer\nlet n = years(born, 2020-06-01)\n"
        'let due = born + duration("P1D")\nlet total = 0.1 + 0.2\npolicy tags: list\n'
        "if n >= 18 then tags = adult\nif total = 0.3 then tags = adult\n"
        "if count(tags) = 2 and due > born then fine = true"
    )
    answer = system.classify({"born": "2000-06-01"})
    assert answer.values == {
        "n": 20,
        "due": date(2000, 6, 2),
        "total": Decimal("0.3"),
        "tags": ["adult", "adult"],
        "fine": True,
    }
    assert (type(answer.values["n"]), answer.to_json()["value"]) == (int, True)


def test_a_fault_makes_invalid_only_what_rests_on_it():
    system = system_of(
        "let mean = total / n\nif n > 0 and mean > 5 then d = high\notherwise d = low"
    )
    assert system.classify({"total": 1, "n": 0}).value == "low"
    answer = system.classify({"total": 1, "n": 0}, "mean")
    assert answer.status == "invalid" and "zero" in answer.error


@pytest.mark.parametrize("test", ["x = 0 or 1 / x > 1", "1 / x > 1 or x = 0"])
def test_an_alternative_that_fires_spares_a_rule_the_fault_of_another(test):
    system = system_of(f"if {test} then d = yes\notherwise d = no")
    assert [system.classify({"x": x}).value for x in (0, 0.5, 2)] == ["yes", "yes", "no"]


def test_the_decisions_of_any_kind_are_plain_text():
    system = system_of("attribute a: date\nattribute b: date\nlet d = b - a")
    answer = system.classify({"a": "2024-01-01", "b": "2024-01-03"})
    assert (answer.decisions, answer.best, answer.value.days) == (("P2D",), "P2D", 2)


@pytest.mark.parametrize(
    ("text", "case"),
    [
        ("attribute plan: symbol\nif plan = gold then d = 1\notherwise d = 2", {"plan": "Gold"}),
        ("attribute d: symbol\nif n = 1 then d = 1.0", {"n": 1}),
        ('let d = if plan = "gold" then 1 else 2', {"plan": "Gold"}),
    ],
)
def test_printed_rules_answer_as_before(text, case):
    system = system_of(text)
    assert system_of(str(system.rules)).classify(case).value == system.classify(case).value


def test_text_in_a_formula_matches_in_any_letter_case():
    assert system_of('let d = if plan = "gold" then 1 else 2').classify({"plan": "Gold"}).value == 1


def test_formulas_follow_each_branch_of_an_ambiguous_step():
    system = system_of(
        "attribute size: number\nalways size in {2, 4}\nlet half = size / 2\n"
        "let same = half * 2 - size\n"
        "always price = half + same"
    )
    assert system.classify({}, "same").value == 0
    assert system.classify({}, "price").decisions == ("1", "2")


def test_a_batch_is_exact_where_floats_are_not():
    system = system_of("if a + b = 0.3 or a / 3 * 3 < a then d = yes\notherwise d = no")
    cases = [{"a": 0.1, "b": 0.2}, {"a": 1.0, "b": 0.0}, {"a": 3.0, "b": 0.0}]
    assert system.classify_many(cases * 10)["decision"].to_list() == ["yes", "yes", "no"] * 10
    assert [system.classify(case).value for case in cases] == ["yes", "yes", "no"]


def test_the_clock_is_kept_with_the_case():
    system = system_of("attribute born: date\nlet age = years(born, today())")
    answer = system.classify({"born": "2000-01-01"})
    assert answer.value == date.fromisoformat(answer.case["now()"][:10]).year - 2000
    assert system.classify({"born": "2000-01-01", "now()": "2010-05-05T10:00:00"}).value == 10


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('policy d: sum\nalways d = "high"', "number"),
        ("policy d: max\nalways d = high", "no order"),
        ("let a = b + 1\nlet b = a + 1", "cycle"),
        ("policy d: vote\nattribute d: number\nalways d = x + 1", "cannot be computed"),
    ],
)
def test_rules_that_cannot_be_combined_are_refused(text, cause):
    with pytest.raises(RuleError, match=cause):
        system_of(text)
