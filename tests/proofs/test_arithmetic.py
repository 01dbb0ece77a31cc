"""Proofs through formulas: faults, rounding, dates, and what cannot be decided."""

from pathlib import Path

import pytest

from kb.rules.proofs.checking import check
from kb.rules.proofs.diffing import diff

BMI = (
    "attribute weight: number from 2 to 400",
    "attribute height: number from 0.5 to 2.5",
    "let bmi = weight / height ^ 2",
)
AGE = "attribute born: date", "attribute applied: date", "let age = years(born, applied)"


def test_a_gap_between_computed_bands_has_a_round_witness_in_range(system):
    rules = system(*BMI, "if bmi < 25 then build = slim", "if bmi > 30 then build = heavy")
    [gap] = check(rules)
    assert gap.message == "No rule gives build a value when 25 <= bmi <= 30."
    assert gap.witness == {"weight": 100, "height": 2}
    assert check(system(*BMI, "if bmi < 25 then d = a", "if bmi >= 25 then d = b")).passed


def test_a_division_by_zero_is_found_unless_a_condition_guards_it(system):
    risky, other = "debt / (income - rent) > 0.4 then loan = no", "otherwise loan = yes"
    rules = system(f"ratio: if {risky}", other)
    [fault] = check(rules)
    assert (fault.kind, fault.attribute, fault.rules) == ("fault", "loan", ("ratio",))
    assert "division by zero" in fault.message
    assert fault.witness["income"] == fault.witness["rent"] > 0
    assert rules.classify(fault.witness).status == "invalid"
    assert check(system(f"if income - rent > 0 and {risky}", other)).passed


def test_a_result_that_its_attribute_cannot_hold_is_a_fault(system):
    [fault] = check(system("attribute n: integer", "attribute half: integer", "let half = n / 2"))
    assert fault.kind == "fault"
    assert fault.witness["n"] % 2 == 1


def test_a_witness_has_only_the_inputs_that_matter(system):
    others = [f"if on = yes and x{i} * 2 > {i} then d = a" for i in range(5)]
    [gap, *_] = check(system("attribute on: yes, no", "if on = yes then d = a", *others))
    assert gap.witness == {"on": "no"}


def test_computed_conclusions_conflict_where_their_values_differ(system):
    first = "attribute fee: number", "a: if n > 0 then fee = b * 2", "otherwise fee = 0"
    [conflict] = check(system(*first, "c: if n > 5 then fee = b + 10"))
    assert conflict.rules == ("a", "c")
    assert conflict.witness["b"] != 10
    same = check(system(*first, "c: if n > 5 then fee = b + b"))
    assert [(each.kind, each.rules) for each in same] == [("redundant", ("c",))]


def test_rules_that_agree_conflict_under_unique(system):
    rules = [f"r{i}: if n > {i} then d = a" for i in range(3)]
    found = check(system("policy d: unique", *rules, "otherwise d = b"))
    pairs = sorted(each.rules for each in found if each.kind == "conflict")
    assert pairs == [("r0", "r1"), ("r0", "r2"), ("r1", "r2")]


def test_a_missing_conclusion_is_a_gap(system):
    declared = "attribute fee: number", "optional attribute b: number"
    [gap] = check(system(*declared, "r: always fee = b * 2"))
    assert gap.message == "r gives fee no value where b * 2 is missing."
    assert gap.witness == {"b": None}


def test_ages_are_followed_through_the_calendar(system):
    rules = system(*AGE, "if age < 18 then g = child", "if age > 18 then g = adult")
    [gap] = check(rules, seconds=None)
    assert rules.classify(gap.witness, "age").value == 18
    assert "1990" < gap.witness["born"] < gap.witness["applied"] < "2030"
    assert check(system(*AGE, "assert older: age decreases with born"), seconds=None).passed


def test_the_clock_is_part_of_a_witness(system):
    rules = system("attribute due: date", "if days(due, today()) > 30 then late = true")
    [gap] = check(rules)
    assert gap.witness.keys() == {"due", "now()"}
    assert rules.classify(gap.witness).status == "no_match"


def test_two_texts_may_be_equal_though_no_rule_names_them(system):
    declared = "attribute billing: symbol", "attribute shipping: symbol"
    [gap] = check(system(*declared, "if billing != `shipping` then review = true"))
    assert gap.witness["billing"] == gap.witness["shipping"]


def test_a_score_of_sixty_terms_takes_few_questions(system, solver_calls):
    def score(edge):
        terms = [f"if x{i} >= {edge if i == 7 else 10} then p = {i % 9 + 1}" for i in range(60)]
        bands = ["if p < 150 then d = low", "if p > 150 then d = high", "if p > 291 then d = top"]
        return system("policy p: sum", *terms, *bands)

    found = check(score(10), seconds=None)
    assert found.complete
    assert [each.kind for each in found] == ["gap", "unreachable"]
    assert {c.witness["x7"] for c in diff(score(10), score(11), seconds=None).changes} == {10}
    assert len(solver_calls) < 20


@pytest.mark.parametrize(
    ("before", "after", "equivalent"),
    [
        ("a + b + c", "c + (b + a)", True),
        ("a * 1.5", "a * 3 / 2", True),
        ("a / 12 > 1000", "a + 0 > 12000", True),
        ("max(a + 0, 0)", "(a + abs(a)) / 2", True),
        ("log(a) + 1", "1 + log(a)", True),
        ("round(a * 1.5, 2)", "decimal(a * 1.5, 2)", False),
        # These are equal as real numbers.
        ("a / 3 * 3", "a + 0", False),
        ("a + 10 ^ 40 - 10 ^ 40", "a + 0", False),
        ("a * b * (1 - c)", "a * b - a * b * c", None),
        ("exp(a) > 0", "exp(a + 0.5) > 0", None),
    ],
)
def test_formulas_are_compared_as_decimals(system, before, after, equivalent):
    result = diff(system(f"let y = {before}"), system(f"let y = {after}"), seconds=None)
    assert result.equivalent is equivalent


def test_what_is_not_followed_is_undecided_and_named(system):
    found = check(system("let growth = 1.05 ^ n", "if growth > 0 then d = up"))
    assert not found.findings
    assert found and not found.passed
    assert found.cut_short["gap"] == "the prover cannot follow '^' in growth"


def test_a_gap_behind_what_is_not_followed_is_told_once(system):
    found = check(system("attribute x: number from 1 to 99", "if log(x) > 1 then d = up"))
    assert [each.kind for each in found] == ["gap"]


def test_a_small_range_is_listed_where_nothing_else_works(system):
    rules = ["let growth = 1.05 ^ n", "if growth > 2 then d = up", "if growth < 1.9 then d = flat"]
    found = check(system("attribute n: integer from 0 to 30", *rules))
    assert found.complete
    assert [each.witness for each in found] == [{"n": 14}]


def test_a_function_of_text_needs_no_proof_to_be_reached(system):
    rules = 'if starts with(code, "A") then d = first', "otherwise d = other"
    assert check(system("attribute code: symbol", *rules)).passed


def test_a_changed_amount_is_shown_once_for_each_direction(system):
    before, after = (system(f"let tax = {formula}") for formula in ("pay * 0.2", "pay * 0.3 - 100"))
    result = diff(before, after)
    assert result.complete
    assert result.formulas == (("tax", "pay * 0.2", "pay * 0.3 - 100"),)
    assert sorted(each.witness["pay"] > 1000 for each in result.changes) == [False, True]


def test_the_order_of_a_list_counts(system):
    rules = ["if a > 1 then tags = x", "if b > 1 then tags = y"]
    before, after = (system("policy tags: list", *some) for some in (rules, rules[::-1]))
    [change] = diff(before, after).changes
    assert (change.before.decisions, change.after.decisions) == (("x", "y"), ("y", "x"))


def test_an_alternative_that_fires_guards_a_fault(system):
    assert check(system("if x = 0 or 1 / x > 1 then d = a", "otherwise d = b")).passed


def test_a_blank_is_shown_rather_than_a_value_of_the_wrong_type(run):
    example = Path(__file__).parents[2] / "examples" / "ticket.dmn"
    [gap] = run("check", example, "--json", status=1)["findings"]
    assert gap["witness"]["zones"] is None
