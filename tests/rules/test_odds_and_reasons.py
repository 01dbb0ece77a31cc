"""What an answer and a scored rule say of their odds."""

import kb
from kb.rules.inference.batch import FEW_CASES

TABLE = {"x": [*"pqr"] * 20, "d": [*"012"] * 20}


def test_a_class_that_is_a_number_does_not_run_into_its_factor():
    lines = [rule.line for rule in kb.induce(TABLE, method="weighted")]
    assert any("multiplies the odds of d = " in line for line in lines)
    assert not any("times" in line for line in lines)


def test_probabilities_come_with_reasons_even_when_there_are_none(folder):
    with kb.KnowledgeBase("b.kb") as base:
        base.learn(kb.read_table(TABLE), max_terms=0)
        cases = [{"x": "p"}] * (FEW_CASES + 1)
        batch = next(next(iter(base.answer_cases(cases))).documents())
        assert base.classify(cases[0]).to_json()["reasons"] == batch["reasons"] == []
