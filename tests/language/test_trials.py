"""Cases with expected answers."""

import json
from xml.etree import ElementTree

import pytest

from kb.documents import model_of
from kb.rules.inference.system import RuleSystem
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
    found = run_trial(RuleSystem({"t": parse_rules(text, "t.rules")}), cases)
    assert [each.number for each in found.differences] == [2]


def failures(text, cases, **options):
    system = RuleSystem({"t": parse_rules(text.encode(), "t.rules")})
    return [each.number for each in run_trial(system, cases, **options).differences]


@pytest.mark.parametrize(
    ("formula", "same", "other"),
    [
        ("x * 19.9", ["19.90", 19.9, "1.99e1"], ["19.91", "19.900000000000000001", "high", None]),
        ("x + 612345678901234566", [612345678901234567], [612345678901234568]),
        ("x > 0", ["TRUE", True, "true"], ["false", False]),
        ("date(2024, 1, 12 + x)", ["13/01/2024", "2024-01-13"], ["2024-01-14"]),
        ("{a: x, b: [1, 2]}", [{"b": [1, 2.0], "a": 1}], [{"a": 1, "b": [2, 1]}]),
    ],
)
def test_values_are_compared_in_their_own_type(formula, same, other):
    text = f"attribute x: number\nlet y = {formula}"
    for value in (*same, *other):
        assert failures(text, [{"x": 1, "y": value}]) == ([] if value in same else [1]), value


def test_expected_numbers_follow_the_marks_of_their_file(write):
    cases = write("c.csv", "x;y\n2,5;2.500\n0,0015;1,5\n1,5;1,5\n")
    assert failures("let y = x * 1000", cases) == [3]


def test_a_list_counts_its_order_and_repeats():
    text = "policy d: list\nif n > 0 then d = 8\nif n > 1 then d = -10\nif n > 2 then d = 8"
    expected = ["8;-10;8", "8.0 | -10 | 8", "-10;8;8", "8;-10"]
    assert failures(text, [{"n": 3, "d": each} for each in expected]) == [3, 4]
    assert failures(text, [{"n": 3, "d": [8, -10, 8]}, {"n": 0, "d": []}]) == []


def test_a_blank_input_passes_for_no_decision():
    text = "if assets > 3000 then aid = denied\notherwise aid = granted"
    cases = [{"assets": None, "aid": "granted"}]
    assert failures(text, cases) == [1]
    assert failures("optional attribute assets: number\n" + text, cases) == []


def test_a_fault_passes_only_where_it_is_expected():
    cases = [{"x": 0, "y": None, "status": status} for status in (None, "invalid")]
    assert failures("let y = 1 / x", cases) == [1]


def test_each_goal_with_a_column_is_tested_and_failures_come_first(run, write):
    unused = "".join(f"if n = {100 + each} then size = big\n" for each in range(8))
    write("t.rules", f"if n > 1 then size = big and odd = true\n{unused}always other = 1")
    write("c.csv", "name,n,size,odd\nfine,2,big,true\n<a>\x01,2,small,false\n")
    words = ("test", "t.rules", "c.csv", "--id", "name", "--junit", "out.xml")
    lines = run(*words, status=1).stdout.splitlines()
    assert sorted(each.partition(": expected")[0] for each in lines[:4:2]) == [
        "Case 2 (<a>\\u0001), odd",
        "Case 2 (<a>\\u0001), size",
    ]
    assert lines[-3:] == ["  and 3 more rules", "", "1 of 2 cases passed; 1 of 9 rules fired."]
    root = ElementTree.parse("out.xml").getroot()
    assert (root.get("tests"), root.get("failures")) == ("4", "2")
    tests = root.find("testsuite[@name='size']")
    assert [(each.get("name"), len(each)) for each in tests] == [("<a>\\x01", 1), ("fine", 0)]
    assert tests[0][0].get("message") == "expected small, got big by w1"
    assert "input" in run(*words[:-1], "c.csv", status=2).stderr
