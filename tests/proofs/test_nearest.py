from contextlib import suppress
from itertools import islice

from kb.errors import LimitError
from kb.rules.model.rule import Condition
from kb.rules.proofs.nearest import nearest_cases
from kb.runtime.budget import Budget


def nearest(rules, case, value, **options):
    wanted = [Condition("d", "=", value)]
    return list(nearest_cases(rules, rules.read(case), "d", wanted, budget=Budget(), **options))


def test_each_least_set_of_changes_is_solved_to_a_near_round_value(system):
    rules = system("if income * 0.3 < rent or age < 18 then d = no", "otherwise d = yes")
    found = nearest(rules, {"income": 2000, "rent": 800, "age": 16}, "yes")
    assert sorted(found, key=sorted) == [{"age": 18, "income": 2667}, {"age": 18, "rent": 600}]


def test_fewer_changes_come_first(system):
    rules = system("if a + b > 100 and a <= 60 and b <= 60 or c * 2 > 9 then d = yes")
    assert [sorted(each) for each in nearest(rules, dict.fromkeys("abc", 1), "yes")] == [
        ["c"],
        ["a", "b"],
    ]


def test_changes_stay_in_range_and_leave_fixed_attributes(system):
    rules = system("attribute a: number from 0 to 10", "if a + b > 50 then d = yes")
    assert nearest(rules, {"a": 1, "b": 1}, "yes", fixed=["b"]) == []


def test_a_date_moves_by_days(system):
    dates = "attribute born: date", "attribute applied: date"
    rules = system(*dates, "if years(born, applied) >= 18 then d = adult")
    case = {"born": "2010-05-17", "applied": "2024-01-01"}
    assert nearest(rules, case, "adult", fixed=["born"]) == [{"applied": "2028-05-17"}]


def test_the_clock_stays_as_it_is(system):
    rules = system("attribute born: date", "if years(born, today()) >= 18 then d = adult")
    case = {"born": "2015-01-01", "now()": "2026-03-04T10:20:30.123456"}
    assert nearest(rules, case, "adult") == [{"born": "2008-03-04"}]


def test_no_set_of_changes_comes_twice_where_a_function_is_not_followed(system):
    rules = system(
        'if matches(code, "^A") and string length(code) > n then d = p', "otherwise d = q"
    )
    case, wanted = rules.read({"code": "Abc", "n": 6}), [Condition("d", "=", "p")]
    found = []
    with suppress(LimitError):
        for change in islice(nearest_cases(rules, case, "d", wanted, budget=Budget(5)), 4):
            found.append(tuple(change))
    assert ("n",) in found and len(set(found)) == len(found)
