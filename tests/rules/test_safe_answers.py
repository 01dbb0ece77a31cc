"""Answers that must not be "decided" without the facts, and values that must keep their meaning."""

import pickle
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

import kb
from kb.errors import CaseError
from kb.rules.inference.batch import FEW_CASES
from kb.rules.inference.system import RuleSystem
from kb.rules.language.parsing import parse_rules
from kb.values.attribute import Percentage

AID = "if assets > 3000 then aid = denied\notherwise aid = granted"
GAPPY = {"x": ["p", "q", None], "y": ["u", "u", "u"], "d": ["one", "two", "three"]}


def system_of(text, learned=None):
    known = learned.attributes if learned else ()
    sources = {"written": parse_rules(text.encode(), "written", known)}
    return RuleSystem({"table": learned, **sources} if learned else sources)


def both_ways(system, case, goal=None):
    """Return the status and decisions of a case, which a batch must give too."""
    answer = system.classify(case, goal)
    row = system.classify_many([case] * (FEW_CASES + 1), goal).row(0, named=True)
    assert (row["status"], tuple(row["decisions"])) == (answer.status, answer.decisions)
    assert (row["best"], tuple(row["needs"])) == (answer.best, answer.needs)
    return answer.status, *answer.decisions


@pytest.mark.parametrize("blank", [None, "", float("nan")])
@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ("", ("needs_input",)),
        ("optional attribute assets: number", ("decided", "granted")),
        ("if assets is missing then aid = referred", ("decided", "referred")),
        ("if assets is not missing then checked = yes", ("decided", "granted")),
    ],
)
def test_a_blank_is_missing_only_where_the_base_says_what_that_means(blank, more, expected):
    assert both_ways(system_of(f"{AID}\n{more}"), {"assets": blank}, "aid") == expected


def test_a_blank_leaves_a_formula_unknown_and_a_missing_value_leaves_it_missing():
    text = "let twice = 2 * x\nif twice > 1 then d = high\notherwise d = low"
    assert both_ways(system_of(text), {"x": None}) == ("needs_input",)
    optional = system_of(f"optional attribute x: number\n{text}")
    assert both_ways(optional, {"x": None}) == ("decided", "low")


def test_the_gaps_of_a_table_count_for_its_own_rules_alone():
    system = system_of("if x = p then e = yes\notherwise e = no", kb.induce(GAPPY))
    assert both_ways(system, {"x": None, "y": "u"}, "d") == ("decided", "three")
    assert both_ways(system, {"x": None, "y": "u"}, "e") == ("needs_input",)


def test_learned_rules_that_need_input_keep_a_best_guess_and_probabilities():
    random = np.random.default_rng(0)
    x, z = random.integers(0, 2, (2, 200))
    table = {"x": x, "z": z, "d": np.where(3 * x + z + random.normal(0, 1, 200) > 2, "bad", "good")}
    system = kb.induce(table, method="weighted").system
    answer = system.classify({"x": None, "z": 1})
    assert (both_ways(system, {"x": None, "z": 1}), answer.needs) == (("needs_input",), ("x",))
    assert answer.best == max(answer.probabilities, key=answer.probabilities.get)
    assert sum(answer.probabilities.values()) == pytest.approx(1)

    sure = system.classify({"x": 1, "z": 1})
    row = system.classify_many([{"x": 1, "z": 1}] * (FEW_CASES + 1)).row(0, named=True)
    assert 0.5 < row["probability"] == sure.probabilities["bad"] < 1
    assert row["reasons"] == list(sure.reasons)
    assert any("odds of d" in rule.line and not rule.deterministic for rule in system.rules)


def test_a_partial_case_waits_for_a_written_rule_that_could_contradict():
    text = "if income = high then loan = approve\nif fraud = yes then loan = decline"
    assert both_ways(system_of(text), {"income": "high"}) == ("needs_input",)
    assert system_of(text).classify({"income": "high"}).needs == ("fraud",)
    agreeing = text.replace("decline", "approve")
    assert both_ways(system_of(agreeing), {"income": "high"}) == ("decided", "approve")


def test_learned_rules_settle_a_partial_case_among_themselves_only():
    learned = kb.induce({"a": ["p", "q"], "b": ["u", "v"], "d": ["yes", "no"]}, method="minimal")
    assert both_ways(learned.system, {"a": "p"}) == ("decided", "yes")
    vetoed = system_of("if fraud = yes then d = no", learned)
    assert both_ways(vetoed, {"a": "p"}) == ("needs_input",)


def test_numbers_agree_whatever_their_spelling():
    system = system_of("if a = 1 then price = 19.9\nif b = 1 then price = 19.90")
    assert both_ways(system, {"a": 1, "b": 1}) == ("decided", "19.9")
    assert system.classify({"a": 1, "b": 1}).value == Decimal("19.9")


@pytest.mark.parametrize("op", ["=", "<="])
def test_long_numbers_keep_all_their_digits(op):
    system = system_of(f"if account {op} 612345678901234567 then d = block\notherwise d = allow")
    accounts = [612345678901234567, 612345678901234568]
    assert [system.classify({"account": each}).value for each in accounts] == ["block", "allow"]
    found = system.classify_many(pl.DataFrame({"account": accounts * FEW_CASES}))
    assert found["decision"].to_list() == ["block", "allow"] * FEW_CASES


def test_symbols_match_in_any_letter_case_unless_rules_tell_them_apart():
    lenient = system_of("if state = Blocked then d = no\notherwise d = yes")
    assert both_ways(lenient, {"state": "BLOCKED"}) == ("decided", "no")
    exact = system_of("if gene = A then d = strong\nif gene = a then d = weak")
    assert both_ways(exact, {"gene": "a"}) == ("decided", "weak")


def test_rules_learned_from_percentages_keep_that_unit_when_printed():
    learned = kb.induce({"share": ["5%", "10%", "60%", "80%"], "d": ["lo", "lo", "hi", "hi"]})
    again = system_of(str(learned))
    assert [again.classify({"share": each}).value for each in ("80%", Percentage(0.8))] == [
        "hi"
    ] * 2


def test_a_case_that_no_rule_fits_is_not_given_the_only_class_with_rules():
    table = {"a": ["p", "q", "r"], "d": ["sick", "well", "well"]}
    system = kb.induce(table, conclusion="sick").system
    assert both_ways(system, {"a": "q"}) == ("no_match",)
    assert system.classify({"a": "q"}).best == "well"


def test_the_hint_for_a_veto_beside_scores_works():
    table = {"age": [18, 19, 30, 40] * 10, "class": ["good", "good", "good", "bad"] * 10}
    learned = kb.induce(table, method="weighted")
    (hint,) = system_of("if age < 21 then class = bad priority 10", learned).remarks()
    score = hint.split("'")[1]
    mended = system_of(f"if age < 21 then class = bad {score}", learned)
    assert [mended.classify({"age": age}).value for age in (18, 30, 40)] == ["bad", "good", "bad"]


def test_rules_survive_pickling_with_their_evidence_and_table():
    rules = kb.induce(GAPPY)
    again = pickle.loads(pickle.dumps(rules))
    assert str(again) == str(rules) and again.classify({"x": "q"}).value == "two"
    assert len(again.origin.table()) == 3


@dataclass
class Address:
    city: str


def test_a_case_may_have_parts_and_keys_that_no_rule_uses():
    system = system_of('if "address.city" = Oslo then zone = north\nif age < 18 then fare = half')
    case = {"address": Address("Oslo"), "age": 9, "order": 17}
    answers = system.decide(case, extra="ignore")
    assert {goal: each.value for goal, each in answers.items()} == {"zone": "north", "fare": "half"}
    with pytest.raises(CaseError, match="order"):
        system.decide(case)
    with pytest.raises(CaseError, match="did you mean 'age'"):
        system.classify({"Age": 9}, "fare", extra="ignore")


def test_changing_the_json_of_an_answer_does_not_change_the_next():
    system = system_of("if a = p then d = x")
    system.classify({"a": "p"}).to_json()["decisions"].append("y")
    assert system.classify({"a": "p"}).to_json()["decisions"] == ["x"]
