"""`check` and `diff` against running every case through the engine."""

from dataclasses import replace
from itertools import combinations, product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kb.errors import CaseError
from kb.rules.inference.system import RuleSystem
from kb.rules.model.rule import Conclusion, Condition, Policy, Rule
from kb.rules.model.ruleset import RuleSet
from kb.rules.proofs import usage
from kb.rules.proofs.checking import check
from kb.rules.proofs.differences import Comparison
from kb.rules.proofs.diffing import diff
from kb.values.attribute import Attribute
from tests.plain_rules import VALUES, plain_systems

POLICIES = ("agree", "agree", "priority", "priority", "vote", "unite", "risk")
LOSSES = (0, 2, 6, 8, 3, 0)
ALL_VALUES = {
    "a": ["p", "q", "unseen", None],
    "b": ["p", "q", "unseen", None],
    "n": [0.0, 1.0, 1.5, 2.0, 3.0, None],
}
UNLIMITED = {"limit": None, "seconds": None}


@st.composite
def declarations(draw):
    symbols = [Attribute(name, values=("p", "q"), declared=draw(st.booleans())) for name in "ab"]
    return [*symbols, Attribute("n", draw(st.sampled_from(["number", "integer"])), declared=True)]


def built(plain, attributes):
    policies = {n: Policy(p, LOSSES * (p == "risk")) for n, p in plain.policies.items()}
    steps = [Attribute(name) for name in plain.policies]
    return RuleSystem({"plain": RuleSet.of(plain.rules, [*attributes, *steps], policies)})


def without(plain, name):
    """Keep a rule that never fires in its place, so that its decision stays one."""
    never = (Condition("n", "<", 1.0), Condition("n", ">", 2.0))
    rules = (
        replace(r, conditions=never, conclusion=r.conclusion._replace(otherwise=False))
        if r.id == name
        else r
        for r in plain.rules
    )
    return replace(plain, rules=tuple(rules))


def answer(system, case, goal):
    if goal not in system.decisions:
        return "no_match", ()
    try:
        found = system.classify({n: v for n, v in case.items() if n in system.attributes}, goal)
    except CaseError:
        return "invalid", ()
    return found.status, found.decisions


def listing(values):
    return [dict(zip(values, row, strict=True)) for row in product(*values.values())]


def inputs_of(*systems):
    tested = {name for each in systems for node in each.nodes.values() for name in node.inputs}
    return [name for name in ALL_VALUES if name in tested]


def checked_cases(plain, system):
    def counts(name, value):
        if value is None:
            return system.attributes[name].optional
        return answer(system, {name: value}, plain.goal)[0] != "invalid"

    return listing({n: [v for v in ALL_VALUES[n] if counts(n, v)] for n in inputs_of(system)})


def of_kind(findings, kind):
    assert findings.complete
    return [each for each in findings if each.kind == kind]


@given(plain_systems(policies=POLICIES), declarations())
def test_gaps_and_conflicts_are_found_if_and_only_if_some_case_has_them(plain, attributes):
    system = built(plain, attributes)
    findings = check(system, **UNLIMITED)
    cases = checked_cases(plain, system)
    statuses = {goal: {answer(system, case, goal)[0] for case in cases} for goal in system.goals}
    for goal in system.goals:
        gaps = [each for each in of_kind(findings, "gap") if each.goal == goal]
        assert bool(gaps) == ("no_match" in statuses[goal])
        assert all(answer(system, each.witness, goal)[0] == "no_match" for each in gaps)
    for each in of_kind(findings, "conflict"):
        assert answer(system, each.witness, each.goal)[0] == "conflict"
        assert set(each.rules) <= set(system.classify(each.witness, each.attribute).rules)
    if "risk" not in plain.policies.values():
        expected = any("conflict" in some for some in statuses.values())
        assert bool(of_kind(findings, "conflict")) == expected


@given(plain_systems(most_steps=1), declarations())
def test_every_pair_that_clashes_is_told_once(plain, attributes):
    system, expected = built(plain, attributes), set()
    values = {rule.id: set(rule.conclusion.values) for rule in plain.rules}
    for case in checked_cases(plain, system):
        found = system.classify(case)
        pairs = combinations(found.rules, 2) if found.status == "conflict" else ()
        expected |= {(a, b) for a, b in pairs if not values[a] & values[b]}
    told = [each.rules for each in of_kind(check(system, **UNLIMITED), "conflict")]
    assert sorted(rules for rules in told if len(rules) == 2) == sorted(expected)


@given(plain_systems(most_steps=3, policies=POLICIES), declarations(), st.booleans())
def test_useless_rules_are_exactly_those_that_listing_shows(plain, attributes, guess):
    optional = built(plain, attributes).attributes
    attributes = [replace(each, optional=optional[each.name].optional) for each in attributes]
    system = built(plain, attributes)
    questions = list(product(checked_cases(plain, system), system.decisions))
    answers = [system.classify(*each) for each in questions]
    ids = {rule.id for rule in plain.rules}
    unreachable = ids - {name for each in answers for name in each.rules}

    def is_redundant(name):
        other = built(without(plain, name), attributes)
        pairs = zip(questions, answers, strict=True)
        return all(answer(other, *asked) == (was.status, was.decisions) for asked, was in pairs)

    with pytest.MonkeyPatch.context() as patch:
        if not guess:
            patch.setattr(usage, "_RANDOM_CASES", 0)
            patch.setattr(usage, "_TRIES_PER_RULE", 0)
        findings = check(system, **UNLIMITED)
    assert {each.rules[0] for each in of_kind(findings, "unreachable")} == unreachable
    assert {each.rules[0] for each in of_kind(findings, "redundant")} == set(
        filter(is_redundant, ids - unreachable)
    )


@st.composite
def edits(draw, plain):
    """Change a little, so that many edits change no answer."""
    rule = draw(st.sampled_from(plain.rules))
    name, others = rule.conclusion.attribute, tuple(r for r in plain.rules if r.id != rule.id)
    how = draw(st.sampled_from(["remove", "remove", "repeat", "conclude", "policy", "ask"]))
    if how == "policy" and name != plain.goal:
        return replace(plain, policies=plain.policies | {name: draw(st.sampled_from(POLICIES))})
    if how == "ask" and name != plain.goal:
        return replace(plain, rules=tuple(r for r in plain.rules if r.conclusion[0] != name))
    if how == "repeat" and not rule.conclusion.otherwise:
        return replace(plain, rules=(*plain.rules, replace(rule, id="again")))
    if how == "conclude":
        conclusion = Conclusion(name, (draw(st.sampled_from(VALUES)),))
        return replace(plain, rules=(*others, Rule("new", rule.conditions, conclusion)))
    return without(plain, rule.id)


@given(plain_systems(policies=POLICIES), declarations(), st.booleans(), st.data())
def test_versions_are_equivalent_if_and_only_if_no_case_differs(plain, attributes, guess, data):
    before = built(plain, attributes)
    redeclared = data.draw(st.integers(0, 9)) == 9
    after = built(data.draw(edits(plain)), data.draw(declarations()) if redeclared else attributes)
    with pytest.MonkeyPatch.context() as patch:
        if not guess:
            patch.setattr(Comparison, "_likely", lambda *_: iter(()))
        result = diff(before, after, goal=plain.goal, **UNLIMITED)
    asked = {n: [*VALUES, "unseen", None] for n in after.inputs(plain.goal) if n in plain.policies}
    blanks = {
        name: {v.attributes[name].optional for v in (before, after) if name in v.inputs(plain.goal)}
        for name in [*ALL_VALUES, *asked]
    }
    # A step that only the new version asks for may be blank in a complete case of the old one.
    values = {
        name: [v for v in some if v is not None or True in blanks[name] or name in asked]
        for name, some in (ALL_VALUES | asked).items()
        if redeclared or name in [*asked, *inputs_of(before, after)]
    }
    expected = all(
        answer(before, case, plain.goal) == answer(after, case, plain.goal)
        for case in listing(values)
    )
    if result.equivalent is None:
        assert "missing in only one version" in result.cut_short
    else:
        assert result.equivalent is expected
    for change in result.changes:
        assert change.before != change.after
        assert change.before[:2] == answer(before, change.witness, plain.goal)
        assert change.after[:2] == answer(after, change.witness, plain.goal)
