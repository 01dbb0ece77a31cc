import importlib
import pickle
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import kb
from kb.errors import CaseError


@parametrize_with_checks(
    [
        kb.RuleClassifier(),
        kb.RuleClassifier("weighted", max_rules=8),
        kb.ReductSelector(),
        kb.Discretizer(),
    ]
)
def test_scikit_learn_accepts(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def patients():
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": random.integers(18, 90, 150).astype(float),
            "smokes": random.choice(["no", "yes", None], 150),
            "ward": pd.Categorical(random.choice(["east", "west"], 150)),
        }
    )
    X.loc[::15, "age"] = np.nan
    return X, pd.Series(np.where((X.age >= 65) | (X.smokes == "yes"), "high", "low"), name="risk")


@pytest.mark.parametrize(
    "y",
    [
        ["oak", "oak", "elm"],
        ["one", "two", "three"],
        [10, 2, 2],
        [True, False, True],
        ["?", "", "A"],
    ],
)
def test_labels_come_back_as_given(y):
    X = [["x"], ["y"], ["z"]]
    model = kb.RuleClassifier(method="cover").fit(X, y)
    assert model.predict(X).tolist() == y
    assert model.score(X, y) == 1


@pytest.mark.parametrize("options", [{}, {"method": "weighted"}, {"precision": 0.9}])
def test_frames_with_strings_and_gaps(patients, options):
    X, y = patients
    model = kb.RuleClassifier(**options).fit(X, y)
    assert model.score(X, y) > 0.95
    new = pd.concat([X, pd.DataFrame({"age": [None], "smokes": ["pipe"], "ward": ["north"]})])
    shares = model.predict_proba(new)
    assert shares.sum(axis=1) == pytest.approx(1)
    assert (model.classes_[shares.argmax(axis=1)] == model.predict(new)).all()
    assert np.median(shares.max(axis=1)) > (0.7 if "precision" in options else 0.9)
    assert (model.predict(pl.from_pandas(X)) == model.predict(X)).all()
    assert str(pickle.loads(pickle.dumps(model)).rules_) == str(model.rules_)


def test_a_word_among_numbers_is_refused(patients):
    X, y = patients
    bad = X.head(2).assign(age=[40, "old"])
    for call in (kb.RuleClassifier().fit(X, y).predict, kb.Discretizer().fit(X, y).transform):
        with pytest.raises(CaseError, match="age: expected a number, found 'old'"):
            call(bad)
    with pytest.raises(ValueError, match="no class in row 2"):
        kb.RuleClassifier().fit(X.head(2), ["low", None])


def test_a_pipeline_in_a_grid_search(patients):
    pipeline = make_pipeline(kb.Discretizer(), kb.ReductSelector(), kb.RuleClassifier())
    grid = {"ruleclassifier__method": ["cover", "weighted"]}
    search = GridSearchCV(pipeline.set_output(transform="pandas"), grid, cv=3, error_score="raise")
    assert search.fit(*patients).best_score_ > 0.95
    assert search.best_estimator_[1].get_feature_names_out().tolist() == ["age", "smokes"]


def test_ranges_feed_other_estimators():
    X, y = [[1.5], [2.5], [7.5], [9.5]], list("aabb")
    assert make_pipeline(kb.Discretizer(), LogisticRegression()).fit(X, y).score(X, y) == 1
    ranges = kb.Discretizer().fit(X, y).transform([[4.9], [5], [np.nan]])
    np.testing.assert_array_equal(ranges, [[0], [1], [np.nan]])


@pytest.mark.parametrize("method", ["cover", "weighted"])
def test_a_fitted_classifier_goes_into_a_base(patients, folder, method):
    X, y = patients
    model = kb.RuleClassifier(method).fit(X, y)
    with kb.KnowledgeBase("clinic.kb") as base:
        base.keep(model.rules_, message="from scikit-learn")
    with kb.KnowledgeBase("clinic.kb") as base:
        assert base.classify_many(X)["best"].tolist() == model.predict(X).tolist()


def test_the_missing_library_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.base", None)
    monkeypatch.delitem(sys.modules, "kb.estimators")
    with pytest.raises(ImportError, match=r'pip install "\.\[sklearn\]"'):
        importlib.import_module("kb.estimators")


def test_probabilities_are_the_softmax_of_the_scores(patients):
    X, y = patients
    model = kb.RuleClassifier("weighted", max_terms=3).fit(X, y.where(y.index % 6 > 0, "low"))
    scores = {rule.id: dict(zip(*rule.conclusion[1:3], strict=True)) for rule in model.rules_}
    fired = model.rules_.system.classify_many(X)["rules"]
    sums = [[sum(scores[r].get(c, 0) for r in ids) for c in model.classes_] for ids in fired]
    expected = np.exp(sums) / np.exp(sums).sum(axis=1, keepdims=True)
    assert ((expected > 0.1) & (expected < 0.9)).any()
    assert model.predict_proba(X) == pytest.approx(expected)


def test_numbers_of_numpy_and_negative_jobs_are_options(patients, folder):
    model = kb.RuleClassifier(max_length=np.int64(2), n_jobs=-2).fit(*patients)
    assert kb.KnowledgeBase("b.kb").keep(model.rules_).options["max_length"] == 2


def test_directions_thresholds_and_weights_take_the_labels_as_given():
    x = np.random.default_rng(0).random((300, 2))
    y = np.where(np.abs(x[:, 0] - 0.4) + 0.2 * x[:, 1] > 0.35, 10, 2)
    line = np.column_stack([np.linspace(0, 1, 50), np.full(50, 0.5)])
    free = kb.RuleClassifier("weighted").fit(x, y).predict_proba(line)[:, 1]
    bound = kb.RuleClassifier(monotonic_cst=[1, 0]).fit(x, y).predict_proba(line)[:, 1]
    assert np.diff(free).min() < -0.1
    assert np.diff(bound).min() > -1e-9
    assert np.ptp(bound) > 0.3
    wary = kb.RuleClassifier(threshold={10: 0.05}, class_weight={2: 2}).fit(x, y)
    assert (wary.predict(x) == np.where(wary.predict_proba(x)[:, 1] >= 0.05, 10, 2)).all()
