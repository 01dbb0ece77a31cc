import itertools

import numpy as np
import polars as pl
import pytest

import kb
from kb.rules.induction import auto
from kb.rules.induction.figures import count_terms
from kb.rules.induction.held_out import HeldOut, choice_text
from kb.rules.induction.learning import learn
from kb.rules.induction.metrics import Predictions
from tests.generated import ROOT
from tests.learning.tables import noisy, patients


def exactly_two(share):
    """A share of all combinations of six attributes. No short rule tells the class."""
    rows = np.array(list(itertools.product(*map(range, (3, 3, 2, 3, 4, 2)))))
    rows = rows[np.random.default_rng(0).random(len(rows)) < share]
    columns = {f"a{index}": cells for index, cells in enumerate(rows.T)}
    return columns | {"d": np.where((rows == 0).sum(axis=1) == 2, "yes", "no")}


def clean(n_rows):
    columns = patients(n_rows)[0]
    ill = (columns["age"] >= 65) & (columns["smoker"] == "yes")
    return columns | {"ill": np.where(ill, "yes", "no")}


@pytest.mark.parametrize(
    ("table", "method", "why"),
    [
        (lambda: noisy(99), "cover", "under 100 rows"),
        (lambda: noisy(100), "weighted", "noisy"),
        (lambda: exactly_two(1), "cover", "every combination"),
        (lambda: exactly_two(0.9), "cover", "do as well"),
        (lambda: ROOT / "examples/triage/visits.csv", "cover", "do as well"),
        (lambda: clean(600), "cover", "do as well"),
        (lambda: {k: v for k, v in patients(400)[0].items() if k != "age"}, "weighted", "noisy"),
        (lambda: {"x": np.arange(200) / 7, "d": patients(200)[0]["ill"]}, "weighted", "noisy"),
    ],
)
def test_exact_rules_are_chosen_where_they_are_the_right_tool(table, method, why):
    rules = kb.induce(table())
    options = rules.origin.options
    assert (options["method"], why in options["why"]) == (method, True)
    assert str(rules) == str(kb.induce(table(), method=method))
    assert f"a baseline of {options['held_out']['baseline']:.1%}" in choice_text(options)


@pytest.mark.parametrize(
    ("accuracy", "auc", "log_loss", "as_well"),
    [
        (0.966, 0.976, 0.104, True),
        (0.964, 0.98, 0.1, False),
        (0.97, 0.974, 0.1, False),
        (0.97, 0.98, 0.106, False),
        (0.9901, 0.5, 9, True),
    ],
)
def test_exact_rules_must_do_as_well_in_every_figure_or_clearly_better(
    accuracy, auc, log_loss, as_well
):
    exact, scored = (
        HeldOut(100, accuracy, 0.5, auc, log_loss, "p"),
        HeldOut(100, 0.97, 0.5, 0.98, 0.1, "p"),
    )
    assert auto._does_as_well(exact, scored) == as_well


def test_missing_a_rare_class_is_not_nearly_perfect():
    classes = (np.arange(100) == 0).astype(int)
    assert auto._is_nearly_perfect(Predictions(np.eye(2)[classes], classes, np.ones(100)))
    assert not auto._is_nearly_perfect(Predictions(np.eye(2)[0 * classes], classes, np.ones(100)))


def test_flawless_exact_rules_end_the_trials_of_scored_ones():
    table = {"noise": np.random.default_rng(0).random(600), **clean(600)}

    def largest_size(**options):
        reports = []
        with kb.watching(lambda *report: reports.append(report)):
            kb.induce(table, **options)
        return max(done for what, done, _ in reports if "sizes" in what)

    assert largest_size() <= 2 < largest_size(method="weighted") < 12


def test_exact_rules_are_tested_with_the_given_cuts():
    table = {"age": np.arange(20, 80), "old": np.where(np.arange(20, 80) >= 60, "yes", "no")}
    free, given = (
        kb.induce(table, cutting=cutting).origin.options["held_out"]["accuracy"]
        for cutting in ({}, {"cuts": {"age": [40]}})
    )
    assert given < 0.75 < 0.95 < free


def test_a_table_to_look_up_gets_exact_rules():
    codes = np.arange(240)
    table = {"a": codes % 20 * 1.5, "b": codes // 20 * 2.5, "d": [f"c{n // 3}" for n in codes]}
    rules = kb.induce({name: cells[:-1] for name, cells in table.items()})
    assert "too many" in rules.origin.options["why"]


def test_held_out_figures_foretell_those_of_new_rows():
    table, test = (kb.read_table(patients(2000, seed)[0]) for seed in (0, 1))
    told, found = kb.induce(table).origin.options["held_out"], kb.evaluate(table, test=test)
    for figure in ("accuracy", "baseline", "auc", "log_loss"):
        assert told[figure] == pytest.approx(getattr(found, figure), abs=0.04)


@pytest.mark.parametrize(
    ("options", "method"),
    [
        ({"precision": 0.8}, "cover"),
        ({"conclusion": "1"}, "cover"),
        ({"method": "auto", "max_terms": 4}, "weighted"),
        ({"losses": "0,2,6,8,3,0"}, "risk"),
        ({"losses": "0,2,6,8,3,0", "max_terms": 4}, "weighted"),
    ],
)
def test_an_option_of_one_method_selects_it(options, method):
    assert kb.induce(noisy(20), **options).origin.options["method"] == method


def test_a_version_keeps_the_choice_and_appending_keeps_the_method(run, folder):
    for name, size in (("few.csv", 60), ("many.csv", 300)):
        pl.DataFrame(patients(size, seed=size)[0]).write_csv(name)
    first = run("learn", "b.kb", "many.csv", "--json")
    assert (first["method"], first["held_out"]["objects"]) == ("weighted", 300)
    assert run("learn", "b.kb", "few.csv", "--json")["method"] == "cover"
    assert run("learn", "b.kb", "many.csv", "--append", "--json")["method"] == "cover"


@pytest.mark.parametrize("method", ["weighted", "scorecard"])
def test_learning_again_keeps_the_rules_that_the_data_allow(method):
    def texts(rules):
        return {rule.text for rule in rules}

    columns = patients(1500)[0]
    part = kb.read_table({name: cells[:1300] for name, cells in columns.items()})
    whole, before = kb.read_table(columns), kb.induce(part, method=method)
    assert texts(kb.induce(part, method=method, before=before)) == texts(before)
    again = learn(whole, before, {}, {}, append=True)
    assert len(texts(before) - texts(again)) <= 1 < len(texts(before) - texts(kb.induce(whole)))

    swapped = np.where(columns["smoker"] == "yes", "no", "yes")
    changed = kb.induce(columns | {"smoker": swapped}, method=method, before=before)
    risks = [changed.classify({"age": 50, "ward": "a", "smoker": s}) for s in ("no", "yes")]
    assert risks[0].probabilities["yes"] > risks[1].probabilities["yes"] + 0.12
    assert count_terms(changed) <= 24
