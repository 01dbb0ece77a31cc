"""What an explanation says of arithmetic, of points, of odds and of rules that did not fire."""

import math
import re

import pytest

import kb
from kb.documents import model_of
from kb.rules.dialogue.explanation import Explanation
from tests.generated import ROOT

FALLS = {"born": "1944-02-10", "seen": "2026-03-01", "weight": 50, "height": 1.7}
FALLS |= {"falls": 1, "medicines": 3, "walking_aid": False}


@pytest.fixture
def explain(write):
    def explain(text, case, **options):
        found = kb.load(write("t.rules", text)).explain(case, **options)
        model_of(Explanation).model_validate(found.to_json())
        return found

    return explain


def test_a_score_shows_its_arithmetic_and_the_points_that_add_up():
    found = kb.load(ROOT / "examples/falls").explain(FALLS)
    for line in [
        "  It gives 2 * min(falls, 2) = 2 * min(1, 2) = 2",
        "points adds up: 2 (oldest) + 1 (thin) + 2 (fell) = 5.",
        "In turn, bmi = weight / height ^ 2 = 50 / 1.7 ^ 2 = 17.3010…",
    ]:
        assert line in str(found).splitlines()
    [points] = found.derivation["rules"][0]["premises"]
    [age] = points["rules"][0]["premises"]
    assert (age["formula"], age["values"]) == ("let age = years(born, seen)", ["82"])
    assert [each["values"] for each in age["steps"]] == [["1944-02-10"], ["2026-03-01"]]


def test_an_expression_in_a_rule_is_told_by_its_sides(explain):
    found = explain("if income * 0.3 < rent then d = p", {"income": 2000, "rent": 700})
    assert "It fires because income * 0.3 is 600 (2000 * 0.3) and rent is 700." in str(found)
    premises = found.derivation["rules"][0]["premises"]
    assert [(each["attribute"], each["values"]) for each in premises] == [
        ("income", [2000]),
        ("rent", [700]),
    ]


def test_a_long_fraction_is_cut_and_never_rounded_across_a_threshold(explain):
    found = explain("let y = 30 - 1 / x\nif y < 30 then d = p", {"x": 3e12})
    assert "y is 29.9999… (derived)" in str(found)


def test_a_negative_value_keeps_its_meaning_in_the_arithmetic(explain):
    found = explain("let a = x - 5\nlet y = 1 - a ^ 2", {"x": 2})
    assert "y = 1 - a ^ 2 = 1 - (-3) ^ 2 = -8" in str(found)


def test_an_otherwise_says_what_the_nearest_rules_lacked(explain):
    text = """
        far: if a > 9 and b > 9 and c > 9 then aid = granted
        near: if a > 0 and b > 5 then aid = granted
        same: if c < 0 then aid = denied
        otherwise aid = denied"""
    found = explain(text, {"a": 1, "b": 2, "c": 3})
    assert [each["id"] for each in found.derivation["nearest"]] == ["near", "far"]
    assert "then aid = granted\n  It needs b > 5, but b is 2.\n\nRule far" in str(found)


def test_a_fault_and_an_unknown_input_are_shown_where_they_arise(explain):
    text = "let ratio = debt / income\nif ratio > 1 then d = p\notherwise d = q"
    faulty = str(explain(text, {"debt": 5, "income": 0}))
    assert faulty.startswith("d cannot be worked out: ")
    assert "ratio = debt / income = 5 / 0" in faulty
    assert "ratio = debt / income = 5 / income" in str(explain(text, {"debt": 5}))


@pytest.fixture(scope="module")
def credit(tmp_path_factory):
    base = kb.KnowledgeBase(tmp_path_factory.mktemp("credit") / "b.kb")
    groups = [("no", "no", 2), ("no", "yes", 6), ("yes", "no", 9), ("yes", "yes", 25)]
    rows = [
        {"smoker": smoker, "old": old, "stroke": "yes" if n < ill else "no"}
        for smoker, old, ill in groups
        for n in range(40)
    ]
    base.learn(kb.read_table(rows), method="weighted")
    return base


def test_the_odds_in_words_multiply_to_the_probability(credit):
    found = credit.explain({"smoker": "yes", "old": "yes"})
    text, odds = str(found), 1.0
    for ill, well in re.findall(r"starts the odds of stroke at ([\d.]+) to ([\d.]*\d)", text):
        odds *= float(ill) / float(well)
    odds *= math.prod(map(float, re.findall(r"raises the odds of stroke ([\d.]+) times", text)))
    odds /= math.prod(map(float, re.findall(r"divides the odds of stroke by ([\d.]*\d)", text)))
    assert odds / (1 + odds) == pytest.approx(found.answer.probabilities["yes"], abs=0.03)
    assert f"What weighs most for yes: {found.answer.reasons[0]} is yes" in text


def test_the_command_gives_probabilities_and_reasons(credit, run, write):
    one = run("classify", credit.path, "smoker=yes", "old=yes").stdout
    share = re.search(r"probability of (\d+%)", one)[1]
    reasons = " and ".join(credit.classify({"smoker": "yes", "old": "yes"}).reasons)
    many = run("classify", credit.path, "--cases", write("c.csv", "smoker,old\nyes,yes\n")).stdout
    assert many == f"1: stroke is yes. Probability: {share}. Reasons: {reasons}.\n"


def test_a_record_that_holds_another_answer_is_remarked_on(folder):
    base = kb.KnowledgeBase("b.kb")
    base.add("t.rules", text="if a > 1 then d = p")
    base.classify({"a": 2}, record=True)
    base.add("t.rules", text="if a > 1 then d = q")
    assert "recorded" not in base.explain(record=1).to_json()
    found = base.explain(record=1, version=2)
    assert found.to_json()["recorded"]["decisions"] == ["p"]
    assert "The record holds another: d is p." in str(found)
