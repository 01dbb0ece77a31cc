"""Probabilities and reasons: the same for one case, in a batch, and in every export."""

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kb
from kb.errors import OptionError
from kb.exchange.exporting import export
from kb.rules.inference.system import RuleSystem
from tests.exchange import engines, systems
from tests.exchange.systems import written


def check_estimates(system, cases, outputs):
    n_decided = 0
    for case, found in zip(cases, outputs, strict=True):
        answer = system.classify(case, "grade")
        assert found["status"] == answer.status
        if answer.status == "decided":
            n_decided += 1
            wanted = answer.probabilities[answer.decisions[0]]
            assert float(found["probability"]) == pytest.approx(wanted, abs=1e-9)
            assert engines.as_text(found["reasons"]) == "; ".join(answer.reasons)
        else:
            assert (found["probability"], found["reasons"]) == (None, None)
    assert n_decided


@pytest.mark.parametrize("method", systems.LEARNING)
def test_every_export_gives_the_probability_and_the_reasons(engine, method):
    system = systems.learned(method)
    cases = [each for each in systems.LEARNED_CASES if each["n"] is not None]
    check_estimates(system, cases, engine.outputs(system, None, cases, probabilities=True))


@pytest.mark.parametrize("engine", ["clips"], indirect=True)
def test_one_object_is_reason_enough(engine):
    system = RuleSystem({"table": kb.induce(kb.read_table({"a": ["p", "q"], "grade": ["x", "y"]}))})
    (found,) = engine.outputs(system, None, [{"a": "p"}], probabilities=True)
    assert (found["probability"], found["reasons"]) == (0.75, "a")


def test_only_rules_that_score_odds_tell_their_effect():
    effects = {
        method: any(rule.effect for rule in systems.learned(method).decisions["grade"].rules)
        for method in ("weighted", "risk")
    }
    assert effects == {"weighted": True, "risk": False}


def random_rows(rng, classes):
    rows = []
    for _ in range(rng.randint(60, 120)):
        row = {name: rng.choice("pqr") for name in "abcef"} | {"n": rng.randint(0, 9) / 10}
        signal = sum(row[name] == "p" for name in "abcef") + (row["n"] > 0.4) + rng.random()
        rows.append(row | {"grade": classes[int(signal) % len(classes)]})
    return rows


@settings(max_examples=5)
@given(st.randoms(use_true_random=True), st.sampled_from(["xy", "xyz"]))
def test_one_case_a_batch_and_sql_agree_on_probabilities(tmp_path_factory, rng, classes):
    rows = random_rows(rng, classes)
    learned = kb.induce(kb.read_table(pl.DataFrame(rows)), method="weighted", max_rules=12)
    system = RuleSystem({"table": learned})
    cases = [{name: row[name] for name in row if name != "grade"} for row in rows]
    export(system, path := tmp_path_factory.mktemp("sql") / "rules.sql")
    outputs = engines.in_sqlite(path, cases)
    check_estimates(system, cases, outputs)
    batch = system.classify_many(cases)
    for row, found in zip(batch.iter_rows(named=True), outputs, strict=True):
        if row["status"] == "decided":
            assert found["probability"] == pytest.approx(row["probability"], abs=1e-9)


def test_only_scored_rules_have_them_unasked(tmp_path):
    path, case = tmp_path / "rules.sql", {"a": "p", "b": "p", "n": 1.7}
    for method, columns in (("cover", []), ("weighted", ["probability", "reasons"])):
        export(systems.learned(method), path)
        (found,) = engines.in_sqlite(path, [case])
        assert [*found] == ["case_number", *case, *columns, "status", "decision"]
    with pytest.raises(OptionError, match="has a probability"):
        export(written("if a = p then d = x"), path, probabilities=True)
