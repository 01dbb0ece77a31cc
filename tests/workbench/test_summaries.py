"""Searching rules and surveying tables, against plain versions."""

from hypothesis import given
from hypothesis import strategies as st

import kb
from kb.rules.dialogue.forms import form
from kb.rules.induction.survey import Survey, supporting_rows
from kb.rules.searching import search

cells = st.sampled_from(["x", "y", "z"])
tables = st.builds(
    lambda rows, missing: kb.read_table(
        [dict(zip("abcd", row, strict=True)) for row in rows], symbolic=True, missing=missing
    ),
    st.lists(st.tuples(cells, cells, cells | st.just("?"), cells), min_size=1, max_size=14),
    st.sampled_from(["value", "any"]),
)
KEYS = {
    "order": lambda rule: 0,
    "support": lambda rule: rule.support,
    "certainty": lambda rule: max(rule.certainty.values()),
    "length": lambda rule: len(rule.conditions),
}


@given(tables, st.sampled_from(["", "a = x", "B=Y d=z", "r2"]), st.sampled_from(list(KEYS)))
def test_search_finds_and_sorts_as_a_loop_would(table, text, sort):
    rules = kb.induce(table, method="minimal")
    terms = text.lower().replace(" = ", "=").split()
    found = [r for r in rules if all(t == r.id or t in r.text.replace(" = ", "=") for t in terms)]
    assert rules.pick(search(rules, text, sort=sort)) == sorted(found, key=KEYS[sort])
    unsure = [r for r in rules if "x" in r.conclusion.values and r.certainty != {"x": 1}]
    assert rules.pick(search(rules, conclusion="x", kind="uncertain")) == unsure


@given(tables)
def test_regions_are_the_approximations(table):
    survey, boundary = Survey(table), set()
    for region in survey.regions:
        plain = kb.approximate(table, region.value)
        assert (region.lower, region.upper) == (len(plain.lower), len(plain.upper))
        boundary.update(plain.boundary)
    assert sorted(table.objects(survey.inconsistent)) == sorted(boundary)
    assert all(0 <= share <= 1 for _, share in survey.importance)


def test_written_rules_are_found_by_reason_and_kind(loan):
    rules = loan.rules()
    assert [rule.id for rule in rules.pick(search(rules, "ADULT"))] == ["minor"]
    assert all(rule.evidence for rule in rules.pick(search(rules, kind="learned")))
    assert rules.pick(search(rules, sort="support", descending=True))[0].support == 100


def test_a_rule_has_as_many_rows_as_its_support(loan):
    for rule in loan.rules(goal="credit"):
        assert len(supporting_rows(loan.system(), rule.id)[1]) == rule.support


def test_a_form_has_the_inputs_and_steps_of_its_goal(loan):
    inputs = {each.name: each for each in form(loan.system(), "grade").inputs}
    assert {name for name, each in inputs.items() if each.derived} == {"credit", "burden"}
    assert "age" not in inputs
    assert inputs["late_payments"].span == (0, 5)
