import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kb.errors import OptionError
from kb.rules.induction import bins, boosting, weighted
from kb.rules.induction.evaluation import evaluate
from kb.rules.induction.methods import induce
from kb.runtime.bits import unpack
from kb.runtime.budget import watching
from kb.tables.discretize import cut_for
from kb.tables.reading import read_table
from tests.learning.tables import tables


def holds(condition, value):
    if value is None or condition.op == "missing":
        return value is None and condition.op == "missing"
    if condition.op in ("<", ">="):
        return (value < condition.value) == (condition.op == "<")
    return (value in condition.values) == (condition.op in ("=", "in"))


def ensemble_of(table, rounds):
    columns = [
        bins.Bins.of(c, np.arange(len(table))) for c in cut_for("weighted", table).conditions
    ]
    classes = table.decision.codes.astype(np.int64) - 1
    ensemble = boosting.Ensemble(
        columns, classes, len(table.decision.values), most=4, max_length=2, gaps=True
    )
    for _ in range(rounds):
        ensemble.boost()
    return ensemble


def noisy(n_rows, n_classes=3):
    random = np.random.default_rng(0)
    x, y = random.random((2, n_rows)).round(2)
    kind = random.choice(list("abcdef"), n_rows)
    classes = np.where(
        np.isin(kind, ["b", "e"]) & (y < 0.5), 0, (x * n_classes * 0.999).astype(int)
    )
    wrong = random.random(n_rows) < 0.1
    classes[wrong] = random.integers(n_classes, size=wrong.sum())
    return read_table({"x": x, "y": y, "kind": kind, "d": classes})


@settings(max_examples=25)
@given(table=tables(), most_bins=st.sampled_from([2, 64]))
def test_the_written_rules_are_the_fitted_model(both_ways, monkeypatch, table, most_bins):
    monkeypatch.setattr(bins, "MAX_BINS", most_bins)
    monkeypatch.setattr(boosting, "_PRICE", 0.0)
    ensemble = ensemble_of(table, rounds=5)
    sums = np.zeros(ensemble.shares.shape)
    for rule in weighted._rules(ensemble, table.decision):
        assert len({condition.attribute for condition in rule.conditions}) <= 2
        classes = [table.decision.values.index(value) for value in rule.conclusion.values]
        for row in range(len(table)):
            case = {column.name: column.value(row) for column in table.conditions}
            if all(holds(each, case[each.attribute]) for each in rule.conditions):
                sums[row, classes] += rule.conclusion.scores
    shares = np.exp(sums) / np.exp(sums).sum(axis=1, keepdims=True)
    assert shares == pytest.approx(ensemble.shares, abs=0.01)


def test_refitting_reaches_the_least_penalised_loss():
    ensemble = ensemble_of(noisy(300), rounds=4)
    for _ in range(300):
        ensemble.refit(ensemble.live)
    slots = ensemble.live[1:]
    errors = np.eye(3)[ensemble.classes] - ensemble.shares
    scores = ensemble.scores[slots]
    slopes = unpack(ensemble.matched[slots], 300) @ errors
    slopes -= scores * ensemble.ridge * ensemble.lengths[slots, None] / 3
    assert len(slots) == 3
    assert slopes[scores != 0] == pytest.approx(
        boosting._LASSO * np.sign(scores[scores != 0]), 1e-3
    )
    assert (np.abs(slopes[scores == 0]) <= boosting._LASSO + 1e-3).all()


def test_noise_is_looked_past():
    table = noisy(600)
    scored, exact = (evaluate(table, folds=3, method=method) for method in ("weighted", "cover"))
    assert scored.accuracy > max(0.87, exact.accuracy)
    assert any("kind in {b, e}" in rule.text for rule in induce(table, method="weighted"))


@pytest.mark.parametrize("most", [1, 2, 7])
def test_the_base_scores_count_among_the_rules(most):
    rules = induce(noisy(300), method="weighted", max_rules=most)
    assert len(rules) == most
    assert (rules[0].conditions, rules[0].conclusion.values) == ((), ("0", "1", "2"))
    assert str(induce(noisy(300), method="weighted", max_rules=most, jobs=1)) == str(rules)


def test_long_tables_and_many_classes_are_sampled(monkeypatch):
    monkeypatch.setattr(weighted, "_MAX_ROWS", 4000)
    table = noisy(6000, n_classes=40)
    assert evaluate(table, test=table, method="weighted", max_rules=40).accuracy > 0.7


@pytest.mark.parametrize(
    "columns",
    [{"d": "ppq"}, {"a": "xy", "d": "pp"}, {"a": "x", "d": "p"}, {"a": "xxx", "d": "pqp"}],
)
def test_with_nothing_to_learn_the_base_scores_answer(columns):
    table = read_table({name: list(cells) for name, cells in columns.items()})
    rules = induce(table, method="weighted")
    assert (len(rules), rules.classify({}).best) == (1, "p")


def test_two_rows_are_learned():
    rules = induce(read_table({"a": ["x", "y"], "d": ["p", "q"]}), method="weighted")
    assert [rules.classify({"a": value}).best for value in "xy"] == ["p", "q"]


def test_the_given_cuts_are_the_only_bounds(run, write):
    rows = "".join(f"{age}.5,{'old' if age > 60 else 'young'}\n" for age in range(20, 90))
    path = write("t.csv", "age,d\n" + rows)
    found = run("rules", path, "--method", "weighted", "--cuts", "age=40,65", "--json")
    bounds = {each["value"] for rule in found["rules"] for each in rule["conditions"]}
    assert {65} <= bounds <= {40, 65}


def test_a_stopped_fit_says_so():
    with watching(lambda what, done, _: done == 3 and watch.stop.set()) as watch:
        rules = induce(noisy(300), method="weighted")
    assert 1 < len(rules) <= 5
    assert not rules.complete


@pytest.mark.parametrize("most", [0, 1001])
def test_the_number_of_rules_is_limited(most):
    with pytest.raises(OptionError, match="expected 1 to 1,000"):
        induce(noisy(30), method="weighted", max_rules=most)


def test_a_textbook_table_needs_no_compiler():
    script = (
        "import sys, kb; table = kb.read_table({'x': [1.5, 2.5, 7, 8, 9], 'd': list('aabba')});"
        "kb.induce(table); kb.induce(table, method='weighted'); sys.exit('numba' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
