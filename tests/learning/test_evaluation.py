from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from kb.documents import model_of
from kb.errors import OptionError
from kb.rules.induction import figures
from kb.rules.induction.evaluation import evaluate, stratified_folds
from kb.rules.induction.methods import induce
from kb.tables.discretize import discretize
from kb.tables.reading import read_table

Evaluation = model_of(figures.Evaluation)
SIX = "a,d\n" + "x,yes\n" * 3 + "y,no\n" * 3


def noisy(n_rows):
    random = np.random.default_rng(0)
    x, y = random.random((2, n_rows)).round(3)
    classes = (3 * x + random.normal(0, 0.3, n_rows)).clip(0, 2).astype(int)
    return read_table({"x": x, "y": y, "d": classes})


def test_a_seed_fixes_the_output(run, write):
    words = ["evaluate", write("t.csv", SIX), "--folds", 6]
    assert run(*words).stdout == run(*words).stdout
    for seed in range(10):
        found = Evaluation.model_validate(run(*words, "--seed", seed, "--json"))
        assert (found.accuracy, found.answered, found.rules, found.seed) == (1, 1, 2, seed)
        assert found.confusion == {"no": {"no": 3, "yes": 0}, "yes": {"no": 0, "yes": 3}}


def test_folds_are_even_in_every_class():
    table = noisy(103)
    folds = stratified_folds(table, 7, seed=3)
    assert np.ptp(np.bincount(folds)) == 1
    for code in (1, 2, 3):
        assert np.ptp(np.bincount(folds[table.decision.codes == code], minlength=7)) <= 1
    assert (folds != stratified_folds(table, 7, seed=4)).any()


@pytest.mark.parametrize(
    "options", [{}, {"method": "weighted", "max_rules": 5}, {"precision": 0.8}]
)
def test_figures_equal_those_of_single_cases_with_cuts_from_each_fold(options):
    table, pairs = noisy(90), Counter()
    folds = stratified_folds(table, 3)
    for fold in range(3):
        rules = induce(table.take(folds != fold), **options)
        for row in np.flatnonzero(folds == fold):
            case = {column.name: column.value(row) for column in table.conditions}
            pairs[table.decision.value(row), rules.classify(case).best] += 1
    found = evaluate(discretize(table), folds=3, **options)
    assert found.confusion == {a: {b: pairs[a, b] for b in "012"} for a in "012"}
    assert found.accuracy == sum(pairs[a, a] for a in "012") / 90
    assert found.classes["1"].precision == pairs["1", "1"] / sum(pairs[a, "1"] for a in "012")
    assert found.classes["1"].recall == pairs["1", "1"] / sum(pairs["1", b] for b in "012")


@pytest.mark.parametrize("option", ["folds", "seed"])
def test_folds_and_seeds_are_whole_numbers(option):
    with pytest.raises(OptionError, match=rf"{option}=: expected .*, found 2\.5"):
        evaluate(noisy(9), **{option: 2.5})


def test_the_text_names_the_methods_and_the_calibrated_class():
    found = evaluate({"a": list("xxxy" * 25), "d": list("pppq" * 25)}, folds=3)
    assert list(found.summary())[-1].startswith("Method cover: 2.0 rules with 2.0 terms")
    _, (_, (header, _)), (caption, _) = found.tables()
    assert (header, caption) == (["class \\ answer", "p", "q"], "Calibration, for q:")
    mixed = replace(found, rounds=[*found.rounds[1:], found.rounds[0]._replace(method="weighted")])
    assert list(mixed.summary())[-1].startswith("Method auto (cover in 2 and weighted in 1):")


def test_no_answer_is_wrong(run, write):
    found = run("evaluate", write("t.csv", SIX), "--min-support", 9, "--json")
    assert (found["accuracy"], found["answered"], found["folds"]) == (0, 0, 6)
    assert "(none)" in run("evaluate", "t.csv", "--min-support", 9).stdout


def test_a_file_of_tests_is_read_as_the_table_was(run, write):
    write("t.csv", "code,d\n007,yes\nx,no\n")
    write("u.csv", "d,extra,code\nYes,1,007\nno,2,x\nmaybe,3,x\n,4,x\n")
    found = Evaluation.model_validate(run("evaluate", "t.csv", "--test", "u.csv", "--json"))
    assert (found.objects, found.accuracy, found.folds) == (3, 2 / 3, None)
    assert found.confusion["maybe"]["no"] == 1
    assert found.notes[-1] == "u.csv: set aside 1 row with no decision"


def test_several_decisions_act_as_one(write):
    table = read_table(write("t.csv", "a,p,q\nx,1,u\ny,1,v\n"), decision=["p", "q"])
    assert evaluate(table, test="t.csv").accuracy == evaluate(table, test=table).accuracy == 1


def test_many_classes_show_their_mistakes(run, write):
    rows = "".join(f"v{i // 2},c{i}\n" for i in range(12))
    output = run("evaluate", write("t.csv", "a,d\n" + rows), "--test", "t.csv", "--symbolic").stdout
    assert "Accuracy 50.0% on 12 objects of t.csv" in output
    assert "most frequent mistakes" in output


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--folds", 1], "expected 2 to 2"),
        (["--seed", -1], "found -1"),
        (["--folds", 2, "--test", "t.csv"], "not both"),
        (["--test", "none.csv"], "none.csv"),
        (["--test", "bare.csv"], "bare.csv: expected the decision d"),
        (["--test", "word.csv"], "word.csv, line 2: x: expected a number"),
        (["--cuts", "x"], "expected NAME=CUTS"),
        (["--cuts", "y=1"], "unknown attribute 'y'"),
        (["--method", "cover", "--max-rules", 5], "goes with the method weighted"),
        (["--precision", 0.9, "--max-rules", 5], "no method takes all these options"),
        (["--method", "minimal", "--losses", "0,2,6,8,3,0"], "--losses goes with the method"),
    ],
)
def test_bad_input_is_named(run, write, words, message):
    write("bare.csv", "x,e\n1.5,a\n")
    write("word.csv", "x,d\nlarge,a\n")
    assert (
        message in run("evaluate", write("t.csv", "x,d\n1.5,a\n2.5,b\n"), *words, status=2).stderr
    )
