"""Consultations, from Python and from the command."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kb.documents import model_of
from kb.errors import CaseError, OptionError
from kb.rules.dialogue.consultation import Consultation
from kb.rules.inference.system import RuleSystem
from kb.rules.language.parsing import parse_rules
from tests.plain_rules import INPUTS, completions, plain_systems

RULES = """
attribute age: integer
attribute flu: yes, no
old: if age >= 65 then risk = high because "guideline 1"
if age < 65 then risk = low
go: if flu = yes and risk = high then advice = doctor
otherwise advice = rest
"""


def start(text, **case):
    return Consultation(RuleSystem({"t": parse_rules(text.encode(), "t.rules")}), None, case)


def extensions(case, names):
    """Yield a case with any of some inputs added."""
    cases = [case]
    for name in names:
        cases += [each | {name: value} for each in cases for value in INPUTS[name]]
    return cases


@given(plain_systems(), st.sampled_from(completions({})), st.sets(st.sampled_from(list(INPUTS))))
def test_each_question_matters_and_none_is_left_out(plain, truth, unknown):
    system, goal = plain.system(), plain.goal
    talk = Consultation(system, goal)

    def outcome(case):
        answer = system.classify(case, goal)
        return (answer.status, answer.decisions) if answer.decisions or not talk.skipped else None

    while not talk.done:
        name = talk.question.attribute
        others = INPUTS.keys() - {name, *talk.case, *talk.skipped}
        assert any(
            outcome(case) != outcome(case | {name: value})
            for case in extensions(talk.case, others)
            for value in INPUTS[name]
        )
        document = talk.to_json()
        model_of(Consultation).model_validate_json(json.dumps(document))
        again = Consultation(system, goal, document["case"], document["skipped"])
        assert again.to_json() == document
        talk.skip() if name in unknown else talk.answer(truth[name])
    if talk.result.status == "needs_input":
        rest = INPUTS.keys() - {*talk.case, *talk.skipped}
        assert talk.skipped
        assert {outcome(case) for case in extensions(talk.case, rest)} == {None}


def test_a_redundant_condition_is_not_asked_for():
    talk = start(
        "if a = 1 and z = 1 then d = p\nif z = 1 then d = p\nif a = 2 and z = 1 then d = p"
    )
    assert talk.question.attribute == "z"


def test_a_skip_ends_the_questions_of_a_rule_that_can_no_longer_fire():
    talk = start("if a = 1 and b = 1 then d = p")
    talk.skip()
    assert (talk.done, talk.result.status) == (True, "needs_input")


def test_steps_can_be_taken_back_and_bad_replies_change_nothing():
    talk = start(RULES, flu="yes")
    assert talk.question == ("age", "integer", (), True)
    assert [line.split()[0] for line in talk.why().splitlines()] == [
        *("age", "if", "Reason:", "risk", "if")
    ]
    with pytest.raises(CaseError, match="a whole number"):
        talk.answer("2.5")
    with pytest.raises(OptionError, match="no earlier"):
        talk.back()
    talk.answer(70)
    assert (talk.done, talk.result.decisions) == (True, ("doctor",))
    with pytest.raises(OptionError, match="is done"):
        talk.answer(1)
    talk.back()
    assert talk.question.attribute == "age"


def test_a_blank_is_missing_only_where_the_base_says_so(run, write):
    talk = start(RULES, flu="yes", age="")
    assert (talk.question.attribute, talk.prompt.optional) == ("age", False)
    talk.answer(None)
    assert (talk.done, talk.result.status, talk.skipped) == (True, "needs_input", ("age",))
    talk = start(RULES.replace("attribute age", "optional attribute age"), flu="yes")
    assert talk.prompt.optional
    talk.answer(None)
    assert talk.result.decisions == ("rest",)
    run("add", "b.kb", write("t.rules", RULES))
    output = run("consult", "b.kb", "flu=yes", stdin="missing\n").output
    assert "stays unknown" in output
    assert output.endswith("advice needs input: age.\n")


def test_a_rule_that_could_still_contradict_is_asked_about():
    text = "if income = high then loan = approve\nif fraud = yes then loan = decline"
    talk = start(text, income="high")
    assert (talk.result.status, talk.question.attribute) == ("needs_input", "fraud")
    talk.answer("no")
    assert (talk.done, talk.result.value) == (True, "approve")


SCORE = """
attribute weight: number from 40 to 200
attribute height: number from 1.5 to 2
let bmi = weight / height ^ 2
policy points: sum
r1: if bmi >= 30 then points = 1
if smoker = true then points = 3
if age >= 75 then points = 2
high: if points >= 3 then risk = high
otherwise risk = low
"""


def test_a_score_is_settled_as_soon_as_ranges_and_points_leave_one_answer():
    assert start(SCORE, smoker=True).result.value == "high"
    assert start(SCORE, smoker=False, age=40).result.value == "low"
    assert start(SCORE, smoker=False, age=80, weight=130).result.value == "high"
    assert start(SCORE, smoker=False, age=80, weight=60).result.value == "low"
    talk = start(SCORE, smoker=False, age=80, weight=100)
    assert talk.question.attribute == "height"
    assert talk.why().splitlines()[:3] == [
        "height bears on bmi, by its formula:",
        "  let bmi = weight / height ^ 2",
        "bmi bears on points, by rule r1:",
    ]


def test_what_only_feeds_a_formula_that_lacks_a_skipped_input_is_not_asked():
    talk = start("r1: if a * b > c then d = p\nif e = true then d = p\notherwise d = q", e=False)
    assert "bears on d, by rule r1" in talk.why()
    talk.skip()
    assert (talk.done, talk.result.status) == (True, "needs_input")


def test_a_learned_decision_asks_first_for_the_greatest_gain(run, data):
    run("learn", "b.kb", data / "weather.csv", "--symbolic")
    assert run("consult", "b.kb", "--json", stdin="")["question"]["attribute"] == "outlook"


def test_the_command_takes_its_words_and_asks_again(run, write):
    run("add", "b.kb", write("t.rules", RULES))
    replies = "back\nold\n\nwhy\nunknown\nback\n70\nmaybe\nYES\n"
    output = run("consult", "b.kb", stdin=replies).stdout
    for part in ["no earlier question", "found 'old'", "guideline 1", "expected yes or no"]:
        assert part in output
    assert output.endswith("advice is doctor.\n")
    assert run("consult", "b.kb", "flu=no").stdout == "advice is rest.\n"
    assert run("consult", "b.kb", stdin="70\n").stdout.endswith("\nadvice needs input: flu.\n")


def test_a_value_may_be_spelt_like_a_command(run, write):
    run("add", "b.kb", write("t.rules", "if job = unknown then d = p"))
    assert run("consult", "b.kb", "--json", stdin="unknown\n")["answer"]["decisions"] == ["p"]
    assert run("consult", "b.kb", "--json", stdin="/unknown\n")["skipped"] == ["job"]


def test_a_question_at_the_foot_of_a_long_chain():
    talk = start("\n".join(f"if d{i} = yes then d{i + 1} = yes" for i in range(1000)))
    assert talk.question.attribute == "d0"
    assert "(992 more steps)" in talk.why()
    talk.answer("yes")
    assert (talk.done, talk.result.decisions) == (True, ("yes",))


def test_a_question_among_many_open_scores_takes_few_runs(monkeypatch):
    scores = (f"if x{i} = {v} then d = p score 1" for i in range(30) for v in ("a", "b"))
    rules = "\n".join(["policy d: vote", "always d = q score 20", *scores])
    runs, answer = [], RuleSystem.answer
    monkeypatch.setattr(RuleSystem, "answer", lambda *given: runs.append(1) or answer(*given))
    assert not start(rules).done
    assert len(runs) < 10
