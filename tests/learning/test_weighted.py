import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kb.errors import OptionError
from kb.rules.induction import _boosting, bins, premises, sizing, weighted
from kb.rules.induction.boosting import Ensemble, Limits
from kb.rules.induction.evaluation import evaluate
from kb.rules.induction.figures import count_terms
from kb.rules.induction.folds import Objects
from kb.rules.induction.methods import induce
from kb.rules.induction.metrics import softmax
from kb.rules.induction.predicting import probabilities
from kb.runtime.budget import Budget, watching
from kb.tables.discretize import discretize
from kb.tables.reading import read_table
from tests.learning.tables import noisy, noisy_columns, patients, tables

SETTINGS = premises.Settings(
    power=0.5, price=0, softness=1, least_ridge=0.5, ridge=0, lasso=0.1, max_length=2
)


def holds(condition, value):
    if value is None or condition.op == "missing":
        return value is None and condition.op == "missing"
    if condition.op in ("<", ">="):
        return (value < condition.value) == (condition.op == "<")
    return (value in condition.values) == (condition.op in ("=", "in"))


def ensemble_of(table, terms):
    cut = discretize(table, method="fine")
    ensemble = Ensemble(bins.Sample.of(cut, np.ones(len(cut)), cut.decision.values), SETTINGS)
    ensemble.grow(terms, Limits(terms, 100), Budget(), least_merit=0)
    return ensemble


def shares_of(rules, table):
    return probabilities(rules.system.answer_table(table), table.decision.values)


@settings(max_examples=25)
@given(table=tables(), most_bins=st.sampled_from([2, 64]))
def test_the_written_rules_are_the_fitted_model(both_ways, monkeypatch, table, most_bins):
    monkeypatch.setattr(bins, "MAX_BINS", most_bins)
    ensemble = ensemble_of(table, terms=6)
    sums = np.zeros(ensemble.shares.shape)
    rules = weighted._as_rules(ensemble.model, ensemble.sample, "d")
    for rule in rules:
        assert len({condition.attribute for condition in rule.conditions}) <= 2
        classes = [table.decision.values.index(value) for value in rule.conclusion.values]
        for row in range(len(table)):
            case = {column.name: column.value(row) for column in table.conditions}
            if all(holds(each, case[each.attribute]) for each in rule.conditions):
                sums[row, classes] += rule.conclusion.scores
    assert softmax(sums) == pytest.approx(ensemble.shares)
    assert sum(max(1, len(c.values)) for rule in rules for c in rule.conditions) == ensemble.terms


@settings(max_examples=25)
@given(table=tables())
def test_each_test_is_rated_by_the_rows_that_pass_it(both_ways, table):
    ensemble = ensemble_of(table, terms=1)
    sample, gradient, tests = ensemble.sample, ensemble._gradient(), ensemble._tests
    search = premises.Search(sample, tests, SETTINGS, gradient, 9, ())
    start = premises.Candidate({}, gradient.rows)
    gains = search._gains(start, np.arange(len(sample.columns)))[1]
    for at, test in np.argwhere(np.isfinite(tests.luck)).tolist():
        attribute = tests.owners[at]
        allowed = premises._passing(
            sample.columns[attribute], at - int(tests.starts[attribute]), test
        )
        totals = gradient.stats[sample.rows({attribute: allowed})].sum(axis=0)
        plain = gradient.gain(totals) - gradient.noise * tests.luck[at, test]
        assert gains[at, test] == pytest.approx(plain, abs=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_gradient_is_that_of_the_loss_with_the_base_scores_free(both_ways, n_classes):
    ensemble = ensemble_of(noisy(60, n_classes), terms=2)
    ensemble.rescore(ensemble.base, np.arange(n_classes) / 2)
    rows, factors = np.arange(0, 60, 2), np.linspace(1, 3, 30)
    ensemble._sampled_rows = lambda size: (rows, factors)
    gradient = ensemble._gradient()
    shares = ensemble.shares[rows][:, gradient.classes]
    errors = (ensemble.sample.classes[rows, None] == gradient.classes) - shares
    slopes, curves = errors * factors[:, None], shares * (1 - shares) * factors[:, None]
    left = slopes - curves * slopes.sum(axis=0) / curves.sum(axis=0)
    assert gradient.stats[rows] == pytest.approx(np.hstack([left, curves]))
    assert gradient.noise == pytest.approx(0.6 * (slopes**2).sum() / curves.sum())
    rated = _boosting.rate_rows.sized(1)(
        gradient.stats, rows[:9], gradient.curves, np.zeros(gradient.stats.shape[1])
    )
    assert rated == pytest.approx(gradient.gain(gradient.stats[rows[:9]].sum(axis=0)))


def test_tests_are_taken_best_first_and_a_bound_in_the_middle_of_those_near_the_best(both_ways):
    gains, starts = np.zeros((9, 4)), np.array([0, 2, 9])
    gains[2:, _boosting.ABOVE] = [0, 3, 3, 10, 9.9, 9.9, 0]
    gains[1, _boosting.EQUAL] = 11

    def take(*attributes):
        return _boosting.take_best_test.sized(1)(gains, np.array(attributes), starts, 100.0)

    assert take(1) == (1, 4, _boosting.ABOVE)
    assert take(0, 1) == (0, 1, _boosting.EQUAL)
    assert take(0)[2] == _boosting.NO_TEST
    assert take(0, 1) == (1, 3, _boosting.ABOVE)


def test_refitting_reaches_the_least_penalised_loss():
    ensemble = ensemble_of(noisy(300), terms=5)
    ensemble.refit(times=300)
    errors = np.eye(3)[ensemble.sample.classes] - ensemble.shares
    assert len(ensemble.rules) >= 3
    for rule in ensemble.rules:
        scores, ridge = rule.scores, 0.5 * rule.terms**0.5 + 0.01
        slopes = errors[rule.rows].sum(axis=0) - scores * ridge
        assert slopes[scores != 0] == pytest.approx(0.1 * np.sign(scores[scores != 0]), 1e-3)
        assert (np.abs(slopes[scores == 0]) <= 0.1 + 1e-3).all()


@pytest.mark.parametrize("n_classes", [2, 3])
def test_rounding_errors_do_not_choose_the_rules(monkeypatch, n_classes):
    table, gradient, random = noisy(200, n_classes), Ensemble._gradient, np.random.default_rng(0)
    exact = str(induce(table, method="weighted"))

    def blurred(ensemble):
        ensemble.shares *= random.normal(1, 1e-15, ensemble.shares.shape)
        return gradient(ensemble)

    monkeypatch.setattr(Ensemble, "_gradient", blurred)
    assert str(induce(table, method="weighted")) == exact


def test_the_sharpness_has_the_least_log_loss_under_its_prior():
    random, factors = np.random.default_rng(0), np.arange(0.5, 1.5, 0.001)
    mean, scores = np.array([0.3, 0, 0]), random.normal(size=(60, 3))
    classes = (0.6 * scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    losses = [-np.log(softmax(mean + f * scores)[np.arange(60), classes]).sum() for f in factors]
    best = factors[np.argmin(losses + ((factors - 1) / 0.3) ** 2 / 2)]
    assert sizing._sharpness(mean, scores, classes, np.ones(60)) == pytest.approx(best, abs=0.002)


def test_a_sample_of_a_long_table_spares_small_classes_and_keeps_their_shares():
    table = read_table({"x": np.arange(2000) / 7, "d": ["rare"] * 40 + ["usual"] * 1960})
    objects = Objects.of(table, max_rows=600)
    rare = objects.table.decision.codes == 1
    assert (rare.sum(), len(rare)) == (40, pytest.approx(340, rel=0.1))
    assert np.average(rare, weights=objects.weights) == pytest.approx(0.02, rel=0.1)
    assert objects.weights[rare].tolist() == [1] * 40
    assert Objects.of(read_table({"a": [*"xy"], "b": [*"zz"], "d": [*"pq"]})).density == 0


def test_noise_is_looked_past():
    table = noisy(600)
    scored, exact = (evaluate(table, folds=3, method=method) for method in ("weighted", "cover"))
    assert scored.accuracy > max(0.87, exact.accuracy)
    assert scored.terms < exact.terms / 4


@pytest.mark.parametrize("method", ["weighted", "scorecard"])
def test_probabilities_are_near_the_true_ones(method):
    rules = induce(patients(3000)[0], method=method)
    columns, chance = patients(500, seed=1)
    assert np.abs(shares_of(rules, read_table(columns))[:, 1] - chance).mean() < 0.04
    assert count_terms(rules) <= 24


@pytest.mark.parametrize("most", [1, 2, 4])
def test_the_base_scores_count_among_the_rules(most):
    rules = induce(noisy(300), max_rules=most)
    assert len(rules) == most
    assert (rules[0].conditions, rules[0].conclusion.values) == ((), ("0", "1", "2"))
    assert str(induce(noisy(300), max_rules=np.int64(most), jobs=1)) == str(rules)


@pytest.mark.parametrize("method", ["auto", "weighted", "scorecard"])
@pytest.mark.parametrize("most", [0, 1, 3, 6])
def test_terms_are_limited(method, most):
    assert most - 2 <= count_terms(induce(noisy(400), method=method, max_terms=most)) <= most


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_scorecard_has_one_attribute_and_small_whole_points_in_a_rule(n_classes):
    rules = induce(noisy(500, n_classes), method="scorecard", max_terms=10)
    assert len(rules) > 3
    assert all(len({each.attribute for each in rule.conditions}) == 1 for rule in rules[1:])
    assert all(score.is_integer() for rule in rules for score in rule.conclusion.scores)
    assert all(abs(score) <= 9 for rule in rules[1:] for score in rule.conclusion.scores)


def test_rare_values_and_noise_get_into_no_rule():
    random, (columns, _) = np.random.default_rng(0), patients(1000)
    towns = [f"t{n}" if n < 60 else f"big{n % 2}" for n in random.integers(0, 300, 1000)]
    rules = induce({"town": towns, **columns})
    assert not {v for c in rules.conditions for v in c.values if str(v).startswith("t")}
    shuffled = induce(columns | {"ill": random.permutation(columns["ill"])})
    assert len(shuffled) == 1


@pytest.mark.parametrize("method", ["cover", "minimal", "weighted"])
def test_a_code_prints_as_its_value(method):
    deck = np.tile([1, 2, 3], 20)
    rules = induce({"deck": deck, "d": np.where(deck == 2, "lost", "saved")}, method=method)
    assert any(rule.text.startswith("if deck = 2 then d = lost") for rule in rules)


def test_a_rule_matches_the_least_support():
    rules = induce(noisy(400), method="weighted", min_support=120)
    assert len(rules) > 2
    assert rules.counts.matched.min() >= 120


@settings(max_examples=12)
@given(
    seed=st.integers(0, 999),
    n_rows=st.sampled_from([8, 40, 150]),
    options=st.sampled_from(
        [{}, {"method": "weighted"}, {"method": "scorecard"}, {"precision": 0.8}]
    ),
)
def test_whole_weights_equal_repeated_rows(seed, n_rows, options):
    columns = noisy_columns(n_rows, 2, seed)
    counts = np.random.default_rng(seed).integers(1, 5, n_rows)
    kinds = {"x": "number", "y": "number", "kind": "symbol"}
    weighed = induce(read_table({"n": counts, **columns}, weight="n", types=kinds), **options)
    repeated = {name: np.repeat(cells, counts) for name, cells in columns.items()}
    expected = induce(read_table(repeated, types=kinds), **options)
    assert [rule.text for rule in weighed] == [rule.text for rule in expected]
    assert weighed.origin.options == expected.origin.options


def test_survey_weights_are_not_taken_for_evidence():
    columns = noisy_columns(400, 2) | {"d": np.random.default_rng(1).integers(2, size=400)}
    weights = np.random.default_rng(2).integers(10_000, 30_000, 400)
    rules = induce(read_table({"n": weights, **columns}, weight="n"))
    assert rules.origin.options["held_out"]["auc"] < 0.6
    assert count_terms(rules) < 25


def test_counts_in_a_small_table_are_evidence():
    counts = {"a": list("xxyy"), "n": [900, 100, 300, 700], "d": list("pqpq")}
    table = read_table(counts, weight="n")
    assert induce(table).classify({"a": "x"}).probabilities["p"] == pytest.approx(0.9, abs=0.01)
    found = evaluate(table, folds=4)
    assert (found.objects, found.accuracy) == (2000, pytest.approx(0.8))


@settings(max_examples=15)
@given(
    seed=st.integers(0, 999),
    n_classes=st.sampled_from([2, 4]),
    method=st.sampled_from(["auto", "scorecard"]),
    way=st.sampled_from(["increasing", "decreasing"]),
)
def test_directions_always_hold(seed, n_classes, method, way):
    order = {"kind": list("abcdef"), "d": list("2031" if n_classes == 4 else "10")}
    table = noisy(150, n_classes, seed, order=order, **{way: ["x", "kind"]})
    rules = induce(table, method=method)
    xs, kinds, ys = np.meshgrid(np.linspace(-0.1, 1.1, 25), order["kind"], [0.1, 0.4, 0.7, 0.9])
    cases = {"x": xs.ravel(), "kind": kinds.ravel(), "y": ys.ravel()}
    (part,) = rules.system.answer_cases(cases)
    shares = probabilities(part.answers, order["d"]).reshape(*xs.shape, n_classes)
    at_most = shares.cumsum(axis=-1) * (1 if way == "increasing" else -1)
    assert (np.diff(at_most, axis=0) <= 1e-9).all()
    assert (np.diff(at_most, axis=1) <= 1e-9).all()


def test_a_direction_is_used_where_the_data_agree_and_refused_by_exact_rules():
    table = read_table(patients(600)[0], increasing=["age", "smoker"])
    assert induce(table).origin.options["held_out"]["auc"] > 0.68
    with pytest.raises(OptionError, match="cover cannot keep to directions"):
        induce(table, method="cover")


@pytest.mark.parametrize(
    ("options", "least", "most"),
    [
        ({}, 0, 0.1),
        ({"class_weight": "balanced"}, 0.4, 1),
        ({"class_weight": {"yes": 15}}, 0.4, 1),
        ({"threshold": {"yes": 0.07}}, 0.4, 1),
    ],
)
def test_a_rare_class_can_be_found(options, least, most):
    table, test = (read_table(patients(2000, seed, base=-4)[0]) for seed in (0, 1))
    assert least <= evaluate(table, test=test, **options).classes["yes"].recall <= most


def test_losses_accept_or_defer_by_the_probability():
    table = read_table(patients(800)[0])
    rules = induce(table, method="weighted", losses="0,2,6,8,3,0")
    sure = shares_of(rules, table).max(axis=1) >= 5 / 7
    statuses = np.array(rules.system.answer_table(table).statuses)
    assert 0.1 < sure.mean() < 0.9
    assert (statuses == np.where(sure, "decided", "ambiguous")).all()


def test_long_tables_and_many_classes_are_sampled():
    table = noisy(4500, n_classes=40)
    assert evaluate(table, test=table, max_rules=45).accuracy > 0.7


@pytest.mark.parametrize("method", ["weighted", "scorecard"])
@pytest.mark.parametrize(
    "columns", [{"a": "xy", "d": "pp"}, {"a": "x", "d": "p"}, {"a": "xxx", "d": "pqp"}]
)
def test_with_nothing_to_learn_the_base_scores_answer(columns, method):
    rules = induce({name: list(cells) for name, cells in columns.items()}, method=method)
    assert (len(rules), rules.classify({}).best) == (1, "p")


def test_two_rows_are_learned():
    rules = induce({"a": ["x", "y"], "d": ["p", "q"]}, method="weighted")
    rules = pickle.loads(pickle.dumps(rules))
    assert [rules.classify({"a": value}).best for value in "xy"] == ["p", "q"]


def test_the_given_cuts_are_the_only_bounds(run, write):
    rows = "".join(f"{age}.5,{'old' if age > 60 else 'young'}\n" for age in range(20, 90))
    path = write("t.csv", "age,d\n" + rows)
    found = run("rules", path, "--method", "weighted", "--cuts", "age=40,65", "--json")
    bounds = {each["value"] for rule in found["rules"] for each in rule["conditions"]}
    assert {65} <= bounds <= {40, 65}


def test_a_stopped_fit_says_so():
    with watching(lambda what, done, _: "sizes" in what and done and watch.stop.set()) as watch:
        rules = induce(noisy(300), method="weighted")
    assert 1 < len(rules) <= 5
    assert not rules.complete


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_rules": 0}, "max_rules=: expected 1 to 1,000"),
        ({"max_terms": -1}, "expected 0 or more"),
        ({"max_terms": 5, "conclusion": "1"}, "no method takes all these options"),
        ({"method": "cover", "losses": "0,2,6,8,3,0"}, "losses= goes with the method"),
        ({"threshold": {"1": 0.2}, "losses": "0,2,6,8,3,0"}, "not both"),
        ({"threshold": {"1": 20}}, "a probability between 0 and 1"),
        ({"threshold": {"1": 0.2, "2": 0.2}}, "expected one class"),
        ({"threshold": "0.2"}, "a class and a number"),
        ({"threshold": {"7": 0.2}}, "unknown class '7'"),
        ({"class_weight": {1: 0}}, "a weight above 0"),
        ({"class_weight": "even"}, "a class and a number"),
        ({"method": "scorecard", "max_length": 2}, "test one attribute"),
    ],
)
def test_options_that_are_bad_or_clash_are_refused(options, message):
    with pytest.raises(OptionError, match=message):
        induce(noisy(30), **options)


def test_a_textbook_table_needs_no_compiler():
    script = (
        "import sys, kb; table = kb.read_table({'x': [1.5, 2.5, 7, 8, 9], 'd': list('aabba')});"
        "kb.induce(table); kb.induce(table, method='weighted'); sys.exit('numba' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_a_rule_names_the_value_that_raises_a_risk():
    columns = patients(1000, base=-2)[0]
    common = np.where(np.arange(1000) % 3, "yes", columns["smoker"])
    ill = np.where((common == "yes") & (np.arange(1000) % 2 == 0), "yes", "no")
    rules = induce({"smoker": common, "ill": ill})
    assert rules.classify({"smoker": "yes"}).probabilities["yes"] == pytest.approx(0.5, abs=0.02)
    assert rules[1].text.startswith("if smoker = yes then ill = y")
