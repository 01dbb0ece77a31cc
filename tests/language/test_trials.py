"""Cases with expected answers."""

import json

import pytest

from kb.documents import model_of
from kb.rules.inference.testing import Trial, run_trial
from kb.rules.language.parsing import parse_rules

RULES = """
attribute age: integer
old: if age >= 65 or age < 1 then risk = high
young: if 18 <= age < 65 then risk = low
go: if risk = high then advice = doctor
stay: if risk = low then advice in {rest, fluids}
odd: if age = 99 then advice = "a; b"
"""


@pytest.fixture
def trial(run, write):
    run("add", "b.kb", write("t.rules", RULES))
    return lambda text, *words, status=0: run(
        "test", "b.kb", write("c.csv", text), *words, status=status
    )


def test_passing_cases_list_the_rules_of_every_step_that_none_fired(trial):
    found = trial("age,advice\n70,doctor\n", "--json")
    assert (found["ok"], found["unfired"], found["rules"]) == (True, ["young", "stay", "odd"], 5)


def test_every_way_to_state_an_expectation(trial):
    rows = [
        "30,,rest;fluids,",
        "30,,fluids | rest,ambiguous",
        "5,,,",
        "5,,,no_match",
        "99,,,conflict",
        "99,none,a; b,",
        "30,high,doctor,decided",
        "old,,,invalid",
    ]
    output = trial("\n".join(["age,risk,advice,status", *rows])).stdout
    assert output == "8 of 8 cases passed; 5 of 5 rules fired.\n"


def test_each_difference_is_reported(trial):
    text = "age,advice\n70,doctor\n70,rest\n30,rest\n70,\nold,\n99,doctor|a\n"
    found = trial(text, "--json", status=1)
    model_of(Trial).model_validate_json(json.dumps(found))
    statuses = [(each["number"], each["status"]) for each in found["differences"]]
    assert statuses == [
        *[(2, "decided"), (3, "ambiguous"), (4, "decided"), (5, "invalid"), (6, "conflict")]
    ]
    output = trial(text, status=1).stdout
    assert "Case 2: expected rest, got doctor by go.\n  age=70\n" in output
    assert "line 6: age: expected a number" in output


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("age,result\n70,doctor\n", "need a column advice"),
        ("age,advice,status\n70,doctor,decidde\n", "did you mean 'decided'"),
        ("age,advice\n", "no cases"),
    ],
)
def test_cases_that_test_nothing_are_refused(trial, text, message):
    assert message in trial(text, status=2).stderr


def test_a_collected_list_and_an_input_named_status():
    text = b"policy d: collect\nif status = new then d = p\nif n > 1 then d = q"
    cases = [{"status": "new", "n": 2, "d": "q;p"}, {"status": "new", "n": 2, "d": "p"}]
    found = run_trial(parse_rules(text, "t.rules").system, cases)
    assert [each.number for each in found.differences] == [2]
