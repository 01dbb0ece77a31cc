"""Compare kb's learners with a random forest and with other small models, on the same folds.

    python -m benchmarks.accuracy [FOLDER] [--peers PYTHON] [--keep results.json]

FOLDER holds CSV tables whose last column is the decision; without it, tables are generated. Every
learner has its default settings but for size, and one core. The peers get symbols one-hot encoded.
FIGS and FastRiskScoreClassifier run in the Python of --peers, which needs imodels, six and numba.
Figures are means over the folds. The defaults were tuned on the tables in TUNED, so means are also
given for the others.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import fmean, geometric_mean, median
from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from kb.rules.induction.evaluation import stratified_folds
from kb.rules.induction.figures import count_terms
from kb.rules.induction.methods import induce
from kb.rules.induction.metrics import Predictions
from kb.rules.induction.predicting import predict
from kb.runtime.bits import Floats, Ints
from kb.tables.reading import read_table
from kb.tables.table import Table

TUNED = {
    *("adult", "audiology", "balance-scale", "breast-w", "cmc", "credit-g", "glass", "heart-c"),
    *("hepatitis", "pendigits", "sick", "sonar", "soybean", "tic-tac-toe", "vehicle"),
}
# Probabilities are kept this far from 0, so that one sure mistake does not decide the log loss.
LEAST_PROBABILITY = 1e-3


class Fold(NamedTuple):
    """The probabilities for the rows held out, the model's terms, and the seconds of fitting."""

    probabilities: Floats
    terms: int
    seconds: float


class Result(NamedTuple):
    accuracy: float
    auc: float
    log_loss: float
    terms: float
    seconds: float


Learner = Callable[[Table, Ints], list[Fold]]
Row = dict[str, Result]


def generated() -> Iterator[tuple[str, Table]]:
    """Yield noisy tables: of bounds, of an additive score, of symbols, and of many classes."""
    random = np.random.default_rng(0)
    numbers, symbols = random.random((8, 1000)).round(2), random.choice(list("abcd"), (8, 1000))
    for name, columns, classes in (
        ("bounds", numbers, (numbers[0] > 0.6) | (numbers[1] < 0.5) & (numbers[2] > 0.3)),
        ("additive", numbers, numbers[:4].sum(axis=0) > 2),
        ("symbols", symbols, (symbols[0] == symbols[1]) | (symbols[2] == "a")),
        ("classes", numbers, numbers[:6].argmax(axis=0)),
    ):
        noisy = np.where(random.random(1000) < 0.1, random.permutation(classes), classes)
        cells = {f"a{index}": column for index, column in enumerate(columns)}
        yield f"generated {name}", read_table(cells | {"d": noisy})


def tables(folder: Path | None) -> Iterator[tuple[str, Table]]:
    if folder is None:
        return generated()
    return ((p.name.partition(".")[0], read_table(p)) for p in sorted(folder.glob("*.csv*")))


def by_rules(table: Table, of_row: Ints, **options: Any) -> list[Fold]:
    labels, folds = tuple(map(str, table.require_decision().values)), []
    for fold in range(of_row.max() + 1):
        learning = table.take(of_row != fold)
        start = time.perf_counter()
        rules = induce(learning, jobs=1, **options)
        seconds = time.perf_counter() - start
        tested = predict(rules, table.take(of_row == fold), labels)
        shares = tested.predictions.probabilities
        shares[np.arange(len(shares)), tested.best] += 1e-9  # `best` breaks ties
        folds.append(Fold(shares, count_terms(rules), seconds))
    return folds


def by_forest(table: Table, of_row: Ints) -> list[Fold]:
    X, y, folds = one_hot(table), table.require_decision().codes - 1, []
    for fold in range(of_row.max() + 1):
        start = time.perf_counter()
        model = RandomForestClassifier(random_state=0).fit(X[of_row != fold], y[of_row != fold])
        seconds = time.perf_counter() - start
        shares = np.zeros(((of_row == fold).sum(), y.max() + 1))
        shares[:, model.classes_] = model.predict_proba(X[of_row == fold])
        splits = sum(int(tree.get_n_leaves()) - 1 for tree in model.estimators_)
        folds.append(Fold(shares, splits, seconds))
    return folds


def by_peer(python: str, name: str, table: Table, of_row: Ints) -> list[Fold]:
    X = one_hot(table)
    X = np.where(np.isnan(X), np.nanmedian(X, axis=0), X)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "folds.npz")
        np.savez(path, X=X, y=table.require_decision().codes - 1, folds=of_row)
        script = Path(__file__).with_name("imodels_folds.py")
        output = subprocess.check_output([python, "-I", str(script), name, str(path)], text=True)
    return [Fold(np.array(p), n, s) for p, n, s in json.loads(output.splitlines()[-1])]


def one_hot(table: Table) -> Floats:
    columns: list[Any] = []
    for column in table.conditions:
        if column.attribute.kind in ("number", "integer"):
            columns.append(column.numbers()[column.codes])
        else:
            columns += [column.codes == code for code in np.unique(column.codes)]
    return np.array(columns, float).T


def measured(learner: Learner, table: Table, n_folds: int) -> Result:
    of_row, classes = stratified_folds(table, n_folds), table.require_decision().codes - 1
    folds, figures = learner(table, of_row), []
    for number, fold in enumerate(folds):
        own = classes[of_row == number].astype(np.int64)
        found = Predictions(fold.probabilities, own, np.ones(len(own)))
        floored = Predictions(fold.probabilities.clip(LEAST_PROBABILITY), own, found.weights)
        figures.append((100 * found.accuracy(), 100 * (found.auc or np.nan), floored.log_loss))
    accuracy, auc, log_loss = np.nanmean(figures, axis=0).tolist()
    # The median leaves out the first fit's loading and compiling.
    seconds = median(fold.seconds for fold in folds)
    return Result(accuracy, auc, log_loss, fmean(fold.terms for fold in folds), seconds)


def report(rows: dict[str, Row], figure: str) -> Iterator[str]:
    """Yield a Markdown table of one figure with terms in brackets, and then one of means."""
    learners = list(next(iter(rows.values())))
    yield f"| {figure} (terms) | {' | '.join(learners)} |"
    yield "|---" + "|--:" * len(learners) + "|"
    for name, row in rows.items():
        cells = (f"{getattr(each, figure):.1f} ({each.terms:,.0f})" for each in row.values())
        yield f"| {name} | {' | '.join(cells)} |"
    yield "\n| Tables | Model | Median terms | AUC | Accuracy | Log loss | Fit / forest's |"
    yield "|---|---" + "|--:" * 5 + "|"
    untuned = [row for name, row in rows.items() if name not in TUNED]
    for title, some in (("all", list(rows.values())), ("not tuned to", untuned)):
        for learner in learners if some else ():
            accuracy, auc, log_loss, terms, _ = zip(*(row[learner] for row in some), strict=True)
            ratios = [r[learner].seconds / r["forest"].seconds for r in some if "forest" in r]
            ratio = f"{geometric_mean(ratios):.2f}" if ratios else "–"
            means = f"{fmean(auc):.1f} | {fmean(accuracy):.1f} | {fmean(log_loss):.3f}"
            group = f"{title} ({len(some)})"
            yield f"| {group} | {learner} | {median(terms):,.0f} | {means} | {ratio} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--only", nargs="+", metavar="LEARNER", help="run only these learners")
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--peers", default=sys.executable, help="a Python that has imodels")
    parser.add_argument("--keep", type=Path, help="save results here, and reuse those it has")
    options = parser.parse_args()
    for_all: dict[str, Learner] = {
        "auto": by_rules,
        "cover": partial(by_rules, method="cover"),
        "forest": by_forest,
    }
    for_two: dict[str, Learner] = {
        "terms-10": partial(by_rules, max_terms=10),
        "scorecard-10": partial(by_rules, method="scorecard", max_terms=10),
    }
    trial = subprocess.run(
        [options.peers, "-c", "import imodels"], capture_output=True, check=False
    )
    if trial.returncode:
        print("FIGS and FastRisk are skipped: `pip install imodels six numba` for --peers.\n")
    else:
        for_two |= {name: partial(by_peer, options.peers, name) for name in ("FIGS", "FastRisk")}
    keep = options.keep
    kept = json.loads(keep.read_text(encoding="utf-8")) if keep and keep.exists() else {}
    two_classes: dict[str, Row] = {}
    any_classes: dict[str, Row] = {}
    for name, table in tables(options.folder):
        print(name, file=sys.stderr, flush=True)
        binary, row = len(table.require_decision().values) == 2, kept.setdefault(name, {})
        learners = for_all | for_two if binary else for_all
        chosen = [each for each in learners if each in (options.only or learners)]
        row |= {n: measured(learners[n], table, options.folds) for n in chosen if n not in row}
        any_classes[name] = {each: Result(*row[each]) for each in chosen if each in for_all}
        if binary:
            two_classes[name] = {each: Result(*row[each]) for each in chosen}
        if keep:
            keep.write_text(json.dumps(kept), encoding="utf-8")
    for rows, figure in ((two_classes, "auc"), (any_classes, "accuracy")):
        if rows:
            print("\n".join(report(rows, figure)), end="\n\n")


if __name__ == "__main__":
    main()
