"""The engine against the plain interpreter, and batches against single cases."""

import json

import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kb.documents import model_of
from kb.errors import CaseError
from kb.rules.dialogue.explanation import Explanation
from kb.rules.inference.batch import FEW_CASES, answer_records
from kb.rules.inference.batch_json import notes
from kb.rules.inference.system import RuleSystem
from kb.rules.language.parsing import parse_rules
from tests.plain_rules import INPUTS, PlainSystem, completions, partial_cases, plain_systems


@given(plain_systems())
def test_complete_cases_get_the_answer_of_all_their_branches(plain):
    system = plain.system()
    for case in completions({}):
        answer = system.classify(case, plain.goal)
        assert (answer.status, answer.decisions, set(answer.rules)) == plain.answer(case), case
        assert answer.best in answer.decisions or not answer.decisions


@given(plain_systems(), st.sampled_from(["x", "y", "other"]))
def test_a_given_value_takes_the_place_of_a_step(plain, value):
    system = plain.system()
    for case in completions({"b": "p"}) if plain.goal != "d0" else ():
        answer = system.classify({**case, "d0": value}, plain.goal)
        assert (answer.status, answer.decisions) == plain.answer({**case, "d0": value})[:2]


@given(plain_systems(most_steps=1), partial_cases())
def test_a_partial_case_is_answered_just_when_its_completions_agree(plain, case):
    answer = plain.system().classify(case)
    ends = {plain.answer(whole)[:2] for whole in completions(case)}
    if len(ends) == 1:
        assert {(answer.status, answer.decisions)} == ends
    elif answer.status != "needs_input":
        # Further rules may narrow an ambiguous answer, or join a conflict.
        assert plain.policies["d0"] == "agree" and answer.status in ("ambiguous", "conflict")
        assert (answer.status, answer.decisions) == plain.step("d0", case)[:2]
    assert set(answer.needs) <= INPUTS.keys() - case.keys()
    assert answer.needs or answer.status != "needs_input"


@given(plain_systems(), partial_cases())
def test_a_chain_decides_a_partial_case_only_if_every_completion_agrees(plain, case):
    answer = plain.system().classify(case, plain.goal)
    ends = {plain.answer(whole)[:2] for whole in completions(case)}
    if answer.status in ("decided", "no_match"):
        assert ends == {(answer.status, answer.decisions)}
    assert answer.needs or answer.status != "needs_input"


@given(plain_systems(), st.randoms(use_true_random=True), partial_cases())
def test_the_order_of_rules_never_matters(plain, rng, case):
    order = {rule.id: rng.random() for rule in plain.rules}
    shuffled = PlainSystem(tuple(sorted(plain.rules, key=lambda r: order[r.id])), plain.policies)
    one, other = (each.system().classify(case, plain.goal) for each in (plain, shuffled))
    assert one.to_json() | {"rules": set(one.rules)} == other.to_json() | {
        "rules": set(other.rules)
    }


@pytest.mark.usefixtures("both_ways")
@given(plain_systems(), st.sampled_from([(), (), ("a",), ("n",)]), st.booleans())
def test_a_batch_gives_the_answers_of_single_cases(plain, unknown, with_step):
    system, cases = plain.system(), completions({})
    cases = [{k: v for k, v in case.items() if k not in unknown} for case in cases]
    if with_step:
        cases = [{**case, "d0": [None, "x", None][place % 3]} for place, case in enumerate(cases)]
    if set(system.inputs(plain.goal)) == set(unknown) != set():
        return
    (part,) = system.answer_cases(pl.DataFrame(cases), plain.goal)
    for case, found in zip(cases, part.answers.documents(), strict=True):
        single = system.classify(case, plain.goal).to_json()
        single.pop("notes", None)
        assert found == single, case


@given(plain_systems(), st.lists(partial_cases(), max_size=5), st.sampled_from([1, 20]))
def test_records_are_read_and_answered_as_single_cases(plain, some, times):
    system = plain.system()
    odd = [{"a": "unheard of"}, {"n": "many"}, {"nonsense": 1}, {"d0": "x"}, {"a": None}]
    cases = [*some, *odd, *completions({"b": "p"})[:4]] * times
    answers = answer_records(system, plain.goal, cases, {})
    noted = notes(answers)
    for row, (case, found) in enumerate(zip(cases, answers.documents(), strict=True)):
        try:
            single = system.classify(case, plain.goal).to_json()
        except CaseError as error:
            assert (found["status"], found["error"]) == ("invalid", str(error))
        else:
            assert sorted(noted.get(row, [])) == sorted(single.pop("notes", []))
            assert found == single, case


@given(plain_systems(), st.randoms(use_true_random=False))
def test_a_batch_tells_which_rules_fire_in_any_case(plain, rng):
    system, whole = plain.system(), completions({})
    few = [*rng.sample(whole, 3), rng.choice(whole) | {"d0": "x"}, {"a": None}]
    few = [{k: v for k, v in case.items() if k in system.attributes} for case in few]
    expected = {node.name: 0 for node in system.plan(plain.goal)}
    for case in few:
        for name, result in system.classify(case, plain.goal).results.items():
            expected[name] |= result.fired
    assert answer_records(system, plain.goal, few * FEW_CASES, {}).fired_in_any() == expected


@given(plain_systems(), partial_cases())
def test_every_answer_has_a_derivation_and_words(plain, case):
    explanation = Explanation(plain.system().classify(case, plain.goal))
    document = model_of(Explanation).model_validate_json(json.dumps(explanation.to_json()))
    assert document.derivation.values == document.decisions
    assert {r.id for r in document.derivation.rules if not r.overruled} == set(document.rules)
    assert str(explanation).startswith(plain.goal)


@pytest.mark.parametrize("library", [pl, pd])
@pytest.mark.parametrize(
    "text",
    [
        "let total = n / 3",
        "attribute total: integer\nif n > 1 then total = 2",
        "if n > 1 then total = true\nif n > 2 then total = false",
        'policy total: list\nif n > 0 then total = "a\\"\\n"\nif n > 1 then total = é',
        "policy total: risk 0, 2, 6, 8, 3, 0\nif n > 1 then total in {a, b} score 7, 3",
    ],
)
def test_a_short_frame_of_answers_is_the_start_of_a_long_one(library, text):
    system = RuleSystem({"r": parse_rules(text.encode(), "r")})
    short, long = (
        system.classify_many(library.DataFrame({"n": [0.1, 2.0, 7.0, None] * times}))
        for times in (1, 50)
    )
    assert short.equals(long.head(4)) and list(short.dtypes) == list(long.dtypes)
