"""Why-not against trying every case."""

import json
from decimal import Decimal
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kb
from kb.documents import model_of
from kb.errors import LimitError, OptionError
from kb.rules.dialogue import changes
from kb.rules.dialogue.counterfactuals import smallest_changes
from kb.rules.dialogue.explanation import Explanation
from kb.rules.dialogue.nearness import nearest_rows
from kb.rules.dialogue.why_not import why_not
from kb.rules.inference.system import RuleSystem
from kb.rules.language.parsing import parse_rules
from kb.rules.proofs import nearest
from kb.runtime.budget import Budget
from kb.values.typed import from_python
from tests.plain_rules import INPUTS, partial_cases, plain_systems


def ask(text, case, value, goal=None):
    return why_not(
        RuleSystem({"t": parse_rules(text.encode(), "t.rules")}).classify(case, goal), value
    )


def gives(answer, value):
    return answer.status == "decided" and value in answer.decisions


def all_changes(system, goal, case):
    """Yield each case with any inputs changed, and how many."""
    tests = [c for decision in system.plan(goal) for c in decision.rules.conditions]
    missing = {each.attribute for each in tests if each.op == "missing"}
    choices = [
        [{}] + [{n: v} for v in values if (v is not None or n in missing) and case.get(n, ...) != v]
        for n, values in INPUTS.items()
    ]
    for a, b, n in product(*choices):
        yield case | a | b | n, len(a | b | n)


@settings(max_examples=40)
@given(plain_systems(), partial_cases())
def test_changes_work_and_none_is_smaller(plain, case):
    system, goal = plain.system(), plain.goal
    answer = system.classify(case, goal)
    tried = [(system.classify(each, goal), n) for each, n in all_changes(system, goal, case)]
    for value in system.decisions[goal].values:
        found = why_not(answer, value)
        least = min((n for each, n in tried if gives(each, value)), default=None)
        assert found.smallest
        assert {len(each) for each in found.changes} == ({least} if least else set())
        assert all(gives(system.classify(case | each, goal), value) for each in found.changes)
        explanation = Explanation(answer, found)
        model_of(Explanation).model_validate_json(json.dumps(explanation.to_json()))
        assert bool(found.obstacles) == (least != 0)
        assert value in str(explanation)


def test_failed_conditions_are_followed_down_a_chain():
    text = """
        old: if age >= 65 then risk = high
        young: if age < 65 then risk = low
        go: if risk = high and flu = yes then advice = doctor"""
    found = ask(text, {"age": 40, "flu": "yes"}, "doctor")
    failed = [(o.rule.id, [f.condition for f in o.failed]) for o in found.obstacles if o.failed]
    assert failed == [("go", ["risk = high"]), ("old", ["age >= 65"])]
    assert (found.changes, found.smallest) == ([{"age": 65}], True)


@pytest.mark.parametrize(
    ("policy", "kind"), [("agree", "contradicted"), ("priority", "overruled"), ("vote", "outvoted")]
)
def test_the_rule_that_stands_against_a_value_is_named(policy, kind):
    text = f"policy d: {policy}\nif a > 0 then d = p\nno: if b > 0 then d = q score 2 priority 1"
    found = ask(text, {"a": 1, "b": 1}, "p")
    assert [(each.kind, each.rule.id) for each in found.obstacles] == [(kind, "no")]
    assert found.changes == [{"b": 0}]


@pytest.mark.parametrize(
    ("condition", "now", "then"),
    [
        ("18 < x < 65", 70, 64),
        ("18 < x < 65", 3, 19),
        ("0 < x < 0.4", 0.55, 0.39),
        ("x <= 0.4", 0.55, 0.4),
        ("2020-01-01 < x < 2024-03-01", "2025-01-01", "2024-02-29"),
        ("x is missing", "a", None),
        ("x ~ [2,6] at 0.9", "[7,9]", (2, 6)),
    ],
)
def test_a_change_goes_no_farther_than_it_must(condition, now, then):
    assert ask(f"if {condition} then d = p", {"x": now}, "p").changes == [{"x": then}]


def test_a_given_step_is_changed_like_an_input():
    text = "if a = 1 then r = high\nif r = high then d = p"
    assert ask(text, {"a": 0, "r": "low"}, "p").changes == [{"r": "high"}]


def test_a_long_chain_that_needs_a_change_at_every_step():
    lines = [f"if d{i} = yes and x{i} > 0 then d{i + 1} = yes" for i in range(1000)]
    found = ask("\n".join(lines), {"d0": "yes"} | {f"x{i}": 0 for i in range(1000)}, "yes")
    assert (len(found.changes[0]), found.smallest, len(found.obstacles)) == (1000, True, 1000)
    assert len(str(found).splitlines()) < 120


def test_many_rules_stand_between_a_case_and_the_default():
    lines = [f"if x{i} > 0 then risk = high" for i in range(30)]
    text = "\n".join([*lines, "if risk = high then d = no", "otherwise d = yes"])
    found = ask(text, {f"x{i}": i % 2 for i in range(30)}, "yes")
    assert (found.changes, found.smallest) == ([{f"x{i}": 0 for i in range(1, 30, 2)}], True)


def test_a_search_cut_short_claims_no_proof():
    lines = [f"if x{i} > 0 then d = p\nif x{i} <= 0 then d = q" for i in range(21)]
    system = RuleSystem(
        {"t": parse_rules("\n".join(["policy d: vote", *lines]).encode(), "t.rules")}
    )
    answer = system.classify({f"x{i}": 0 for i in range(21)})
    ways, proved = smallest_changes(answer, {"p"}, Budget(), steps=4000)
    assert (len(ways[0]), proved) == (11, False)


def test_a_rule_that_could_not_help_is_not_listed():
    text = """policy d: priority
        fires: if a = 1 then d = p
        useless: if a = 2 then d = p
        top: if b = 1 then d = q priority 1
        useful: if a = 3 then d = p priority 2"""
    assert [each.rule.id for each in ask(text, {"a": 1, "b": 1}, "p").obstacles] == [
        "top",
        "useful",
    ]


def test_changes_under_learned_rules_are_smallest_among_known_values(data):
    table = kb.read_table(data / "weather.csv", symbolic=True)
    system = RuleSystem({"t": kb.induce(table, method="minimal")})
    names = system.inputs()
    rows = product(*(system.attributes[name].values for name in names))
    answers = [system.classify(dict(zip(names, row, strict=True))) for row in rows]
    for answer, value in product(answers, system.plan()[-1].values):
        cases = (each.case for each in answers if gives(each, value))
        least = min(len(case.items() - answer.case.items()) for case in cases)
        assert {len(each) for each in why_not(answer, value).changes} == {least} - {0}
        rows = nearest_rows(answer, [value])
        distances = [len(row.items() - answer.case.items()) for row in rows]
        assert distances == sorted(distances)
        assert gives(system.classify(rows[0]), value)


def test_a_conflict_below_the_goal_is_named():
    text = """
        one: if a > 0 then r = high
        two: if b > 0 then r = low
        if r in {high, low} then s = yes
        if s = yes then d = p"""
    found = ask(text, {"a": 1, "b": 1}, "p")
    assert [(o.kind, o.rule.id) for o in found.obstacles] == [
        ("disputed", "one"),
        ("disputed", "two"),
    ]
    assert found.changes == [{"a": 0}, {"b": 0}]


def test_values_that_cannot_be_had():
    text = "attribute d: yes, no, maybe\nif a > 1 and a < 0 then d = yes"
    for value, kind in [("yes", "failed"), ("maybe", "absent")]:
        found = ask(text, {"a": 5}, value)
        assert (found.obstacles[0].kind, found.changes, found.smallest) == (kind, [], True)
    with pytest.raises(OptionError, match="did you mean 'maybe'"):
        ask(text, {"a": 5}, "mabye")


def test_the_command_adds_obstacles_and_changes_to_the_explanation(run, write):
    run("add", "b.kb", write("t.rules", "old: if age >= 65 then d = p"))
    found = model_of(Explanation).model_validate(
        run("explain", "b.kb", "age=40", "--why-not", "p", "--json")
    )
    assert ([each.rule for each in found.obstacles], found.changes) == (["old"], [{"age": 65}])


def test_a_scored_rule_counts_for_the_value_that_it_favours():
    text = """policy d: vote
        prior: always d in {bad, good} score 1.1, 0
        rich: if income > 5 then d in {bad, good} score 0, 2
        owns: if home = own then d = bad score -1
        even: if income > 1 then d in {bad, good} score 1, 1
        late: if late = yes then d = good score -3"""
    found = ask(text, {"income": 9, "home": "own", "late": "no"}, "bad")
    assert [(each.kind, each.rule.id) for each in found.obstacles] == [
        ("outvoted", "rich"),
        ("outvoted", "owns"),
        ("failed", "late"),
    ]
    assert "Rule prior fires and counts for it" in str(found)


def test_fixed_inputs_and_declared_ranges_are_respected():
    text = """attribute income: number from 0 to 900
        if age >= 65 then risk = high
        if risk = high or income > 500 then d = p
        if income > 1000 then d = q"""
    system = RuleSystem({"t": parse_rules(text.encode(), "t.rules")})
    answer = system.classify({"age": 40, "income": 100})
    assert why_not(answer, "p", fixed=["age"]).changes == [{"income": 501}]
    assert why_not(answer, "p", fixed="risk").changes == [{"income": 501}]
    for value, fixed in [("p", ["age", "income"]), ("q", [])]:
        found = why_not(answer, value, fixed=fixed)
        assert (found.changes, found.smallest) == ([], True)


SMALL = {"a": range(5), "b": range(4), "c": range(3)}
terms = st.sampled_from(["a + b", "a * b", "2 * a - c", "min(a, c) + b", "b", "round(a / 3, 0)"])
tests = st.builds("{} {} {}".format, terms, st.sampled_from([">=", "<", "="]), st.integers(0, 5))


@settings(max_examples=12)
@given(
    st.lists(st.tuples(tests, st.sampled_from(["1", "2", "c"])), min_size=1, max_size=3),
    st.fixed_dictionaries({name: st.sampled_from(values) for name, values in SMALL.items()}),
    st.sets(st.sampled_from(list(SMALL)), max_size=1),
    st.sampled_from([("d", "p"), ("d", "q"), ("points", 2)]),
)
def test_changes_through_formulas_work_and_none_is_smaller(points, case, fixed, target):
    lines = [f"attribute {name}: integer from 0 to {each[-1]}" for name, each in SMALL.items()]
    lines += ["attribute points: number", "policy points: sum"]
    lines += [f"if {test} then points = {value}" for test, value in points]
    lines += ["if points >= 2 then d = p", "otherwise d = q"]
    system = RuleSystem({"t": parse_rules("\n".join(lines).encode(), "t.rules")})
    goal, value = target
    cases = (dict(zip(SMALL, values, strict=True)) for values in product(*SMALL.values()))
    working = [each for each in cases if system.classify(each, goal).value == value]
    changed = [dict(each.items() - case.items()) for each in working]
    least = min((len(each) for each in changed if fixed.isdisjoint(each)), default=None)
    found = why_not(system.classify(case, goal), value, fixed=fixed)
    assert found.smallest
    assert {len(each) for each in found.changes} == ({least} if least else set())
    assert all(each in changed and fixed.isdisjoint(each) for each in found.changes)


def test_a_change_through_a_formula_is_near_and_round_and_shows_the_arithmetic():
    text = """attribute weight: number from 20 to 300
        attribute height: number from 1 to 2
        let bmi = weight / height ^ 2
        if bmi < 30 then d = p"""
    found = ask(text, {"weight": 130, "height": 1.9}, "p")
    assert found.changes == [{"weight": 108}]  # no height in range would do
    assert "bmi = weight / height ^ 2 = 130 / 1.9 ^ 2 = 36.0110…" in str(found)


def test_where_the_prover_cannot_follow_likely_values_are_tried_and_nothing_is_claimed():
    text = 'if matches(code, "^A") and string length(code) > n then d = p\notherwise d = q'
    assert ask(text, {"code": "Abc", "n": 6}, "p").changes == [{"n": 2.99}]
    answer = ask(text, {"code": "Abc", "n": 6}, "p").answer
    assert all("n" not in each for each in why_not(answer, "p", fixed=["n"]).changes)
    found = ask(text, {"code": "Xbc", "n": 6}, "p")
    assert (found.changes, found.smallest) == ([], False)


def test_an_input_of_any_kind_is_changed_within_the_kind_that_it_has():
    text = "attribute x: any\nattribute y: any\nlet y = if x >= 60 then x else [x]"
    assert ask(text, {"x": 30}, "> 50").changes == [{"x": from_python("any", Decimal(60))}]


def test_changes_that_were_found_are_kept_when_the_proof_of_fewest_runs_out(monkeypatch):
    text = "let total = min(a, 5) + min(b, 5)\nif total > 8 then ok = yes\notherwise ok = no"
    answer = RuleSystem({"r": parse_rules(text.encode(), "r")}).classify({"a": 0, "b": 0})
    assert "fewer may be enough" not in str(Explanation(answer, why_not(answer, "yes")))
    find, calls = nearest._Search._find, []

    def only_once(self, *arguments):
        if calls:
            raise LimitError("the proof did not finish in time")
        calls.append(arguments)
        return find(self, *arguments)

    monkeypatch.setattr(nearest._Search, "_find", only_once)
    monkeypatch.setattr(changes, "_tried", None)
    told = str(Explanation(answer, why_not(answer, "yes")))
    assert "change 2 inputs (fewer may be enough)" in told
