"""Life after the first fit: measuring a stored version, drift, and plots."""

import math
import shutil
from collections import Counter
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chi2_contingency
from sklearn.metrics import log_loss, roc_auc_score

import kb
from kb.documents import model_of
from kb.render.plots import plot
from kb.rules.induction.drifting import Drift, Shift, drift
from kb.rules.induction.metrics import Predictions, softmax
from tests.learning.tables import patients


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("learned")
    pl.DataFrame(patients(600)[0]).write_csv(folder / "t.csv")
    pl.DataFrame(patients(400, seed=1)[0]).write_csv(folder / "new.csv")
    with kb.KnowledgeBase(folder / "b.kb") as base:
        base.learn(kb.read_table(folder / "t.csv"))
    return folder


@pytest.fixture
def base(learned, folder):
    shutil.copytree(learned, folder, dirs_exist_ok=True)
    return kb.KnowledgeBase("b.kb")


@settings(max_examples=20)
@given(seed=st.integers(0, 999), n_classes=st.integers(2, 4))
def test_auc_and_log_loss_are_those_of_scikit_learn(seed, n_classes):
    random = np.random.default_rng(seed)
    shares = softmax(random.integers(0, 3, (30, n_classes)) * 1.0).round(12)
    classes, weights = np.arange(30) % n_classes, random.integers(1, 4, 30) * 1.0
    found, scores = (
        Predictions(shares, classes, weights),
        shares[:, 1] if n_classes == 2 else shares,
    )
    assert found.auc == pytest.approx(
        roc_auc_score(classes, scores, sample_weight=weights, multi_class="ovr")
    )
    assert found.log_loss == pytest.approx(log_loss(classes, shares, sample_weight=weights))
    assert sum(band.objects for band in found.calibration()) == weights.sum()


def test_the_brier_score_and_the_bands_of_calibration():
    rare = np.array([0.04, 0.06, 0.85, 0.9, 1])
    found = Predictions(np.column_stack([1 - rare, rare]), np.array([0, 0, 0, 1, 1]), np.ones(5))
    assert found.squared_errors == pytest.approx(2 * (rare - found.classes) ** 2)
    bands = [[2, 0.05, 0], [1, 0.85, 0], [2, 0.95, 1]]
    assert np.array(found.calibration()) == pytest.approx(np.array(bands))


@pytest.mark.parametrize("n_groups", [2, 5])
def test_a_large_shift_is_drift_once_chance_cannot_explain_it(n_groups):
    before, after = [1] * n_groups, [4] + [1] * (n_groups - 1)
    tallies = [Counter(dict(zip("abcde", each, strict=False))) for each in (before, after)]
    verdicts = set()
    for n in range(20, 200, 4):
        counts = [np.multiply(before, 2 * n / sum(before)), np.multiply(after, n / sum(after))]
        chance = chi2_contingency(counts, correction=False).pvalue
        if not 0.0007 < chance < 0.0012:
            verdicts.add(drifted := Shift.of("x", *tallies, 2 * n, n).drifted)
            assert drifted == (chance < 0.001)
    assert verdicts == {False, True}


def test_numbers_are_compared_in_ten_ranges_of_equal_frequency():
    table = {"d": list("pq" * 20), "x": [0] * 4 + list(range(1, 33)) + [99] * 4}
    rules = kb.induce(kb.read_table(table, decision="d"))
    groups = drift(rules.system, table).attributes[0].groups
    assert [each[1:] for each in groups] == [(0.1, 0.1)] * 10
    assert [groups[at].group for at in (0, 1, 9)] == ["below 1", "1 to below 5", "99 or more"]


def test_a_stored_version_is_measured_with_its_edits(run, base):
    stored = run("evaluate", "b.kb", "--test", "new.csv", "--json")
    assert stored == run("evaluate", "t.csv", "--test", "new.csv", "--json") | {
        "version": 1,
        "notes": [],
    }
    cases = pl.read_csv("new.csv")
    chances = [base.classify(row).probabilities["yes"] for row in cases.drop("ill").to_dicts()]
    assert stored["auc"] == pytest.approx(roc_auc_score(cases["ill"], chances))
    assert stored["log_loss"] == pytest.approx(log_loss(cases["ill"], chances))
    run("remove", "b.kb", "r2")
    assert run("evaluate", "b.kb", "--test", "new.csv", "--json")["auc"] < stored["auc"] - 0.02
    assert run("evaluate", "b.kb", "--test", "new.csv", "--version", 1, "--json") == stored
    assert "--test FILE" in run("evaluate", "b.kb", status=2).stderr


def test_written_rules_are_measured(run, write):
    write("r.rules", "if age >= 65 then ill = yes\nif age < 30 then ill = no\n")
    write("u.csv", "age,ill\n70,yes\n80,no\n20,no\n50,no\n")
    found = run("evaluate", "r.rules", "--test", "u.csv", "--json")
    assert (found["method"], found["accuracy"], found["answered"]) == ("written", 0.5, 0.75)


def test_like_cases_have_not_drifted(run, base):
    found = model_of(Drift).model_validate(run("drift", "b.kb", "new.csv", "--json"))
    assert {each.attribute for each in found.attributes} == {"age", "smoker", "ward"}
    assert max(each.psi for each in found.attributes) < 0.1
    assert not drift(base.system(), pl.read_csv("new.csv").head(8)).drifted


def test_drift_is_found_in_the_attribute_and_in_the_answers(run, base):
    cases = pl.read_csv("new.csv").drop("ill", "ward")
    cases.with_columns(pl.col("age") + 30).write_csv("older.csv")
    found = run("drift", "b.kb", "older.csv", "--json", status=1)
    assert [(a["attribute"], a["drifted"]) for a in found["attributes"]] == [
        ("age", True),
        ("smoker", False),
    ]
    assert (found["answers"]["drifted"], found["absent"]) == (True, ["ward"])
    old, new = (pl.read_csv(name)["smoker"].eq("yes").mean() for name in ("t.csv", "new.csv"))
    psi = (new - old) * (math.log(new / old) - math.log((1 - new) / (1 - old)))
    assert found["attributes"][1]["psi"] == pytest.approx(psi)
    assert "Drift in age and the answers" in run("drift", "b.kb", "older.csv", status=1).stdout


@pytest.mark.parametrize(("ward", "group"), [("z", "(other)"), (None, "(missing)")])
def test_new_symbols_and_new_gaps_are_drift(base, ward, group):
    cases = pl.read_csv("new.csv").with_columns(ward=pl.lit(ward, pl.String))
    shift = drift(base.system(), cases).attributes[0]
    assert (shift.attribute, shift.drifted, shift.largest) == ("ward", True, (group, 0, 1))


def test_plots_are_svg_in_which_names_stay_text(run, base):
    columns = patients(300)[0]
    rules = kb.induce({"<b>&age": columns.pop("age"), **columns})
    texts = set(ElementTree.fromstring(plot(rules)._repr_svg_()).itertext())
    assert {"<b>&age", "Points by attribute", "ROC curve of yes", "Quality against size"} <= texts
    run("evaluate", "b.kb", "--test", "new.csv", "--plot", "p.svg")
    assert "Calibration for yes" in set(ElementTree.parse("p.svg").getroot().itertext())


def test_a_notebook_shows_the_figures(base):
    assert "| class | objects | precision |" in kb.evaluate("t.csv", folds=2)._repr_markdown_()
    assert "| attribute | PSI |" in drift(base.system(), "new.csv")._repr_markdown_()
