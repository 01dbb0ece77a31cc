import pytest

import kb
from kb.errors import KBError
from kb.rules.proofs.assertions import check_assertions
from kb.rules.proofs.checking import check
from kb.runtime.budget import watching

LOAN = (
    "attribute loan: decline < refer < approve",
    "attribute age: integer from 0 to 120",
    "if 3000 < income < 9000 then loan = approve",
    "otherwise loan = decline",
)
ADULTS = "assert adults: if age < 18 then loan != approve"


def test_a_violated_invariant_has_a_witness(system):
    [found] = check(system(*LOAN, ADULTS))
    assert (found.kind, found.attribute, found.rules) == ("violated", "loan", ("adults",))
    assert found.witness == {"age": 10, "income": 3001}
    assert "other" not in found.to_json()


def test_a_violated_direction_has_two_cases(system):
    [found] = check(system(*LOAN, "assert fair: loan increases with income"))
    assert (found.to_json()["witness"], found.to_json()["other"]) == (
        {"income": 3001},
        {"income": 9000},
    )
    assert "loan goes from approve to decline" in found.message


def test_a_direction_may_follow_a_step_or_an_order(system):
    rules = [
        "attribute grade: low < high",
        "let spare = income - rent",
        "policy points: sum",
        "if spare > 100 then points = 2",
        "if grade = low then points = 1",
        "assert a: points increases with spare",
        "assert b: points decreases with rent",
        "assert c: points increases with grade",
    ]
    results = check_assertions(system(*rules))
    assert not results.undecided
    [found] = results.violations
    assert (found.rules, found.witness["grade"], found.other["grade"]) == (("c",), "low", "high")


def test_a_direction_along_a_step_can_be_violated(system):
    rules = "let spare = income - rent", "let points = 0 - spare"
    [found] = check_assertions(system(*rules, "assert a: points increases with spare")).violations
    assert found.witness["spare"] < found.other["spare"]


@pytest.mark.parametrize(
    "rules",
    [
        ["always loan in {approve, decline}"],
        ["always loan = approve", "if age < 18 then loan = decline"],
        ["if age >= 18 then loan = approve"],
        ["always s in {x, y}", "if s = x then loan = approve", "otherwise loan = decline"],
    ],
    ids=["ambiguous", "conflict", "no match", "ambiguous step"],
)
def test_only_decided_answers_violate(system, rules):
    results = check_assertions(system(*rules, ADULTS))
    assert (results.violations, results.undecided) == ((), {})


def test_a_claim_about_what_no_rule_concludes_is_undecided(system):
    assert check_assertions(system(ADULTS)).undecided == {"adults": "no rule concludes loan"}


def test_an_assertion_that_is_stopped_is_undecided(system):
    with watching() as watch:
        watch.stop.set()
        results = check_assertions(system(*LOAN, ADULTS))
    assert (results.violations, list(results.undecided)) == ((), ["adults"])


def test_learned_and_written_rules_are_held_to_it_together(folder, write):
    base = kb.KnowledgeBase("b.kb")
    base.learn(kb.read_table(write("t.csv", "job,loan\nyes,approve\nno,decline\n")))
    with pytest.raises(KBError, match="job=yes"):
        base.add("law.rules", text=ADULTS)
    veto = "policy loan: priority\nif age < 18 then loan = decline priority 1"
    base.add("law.rules", text=f"{veto}\n{ADULTS}")
    assert base.check().passed
