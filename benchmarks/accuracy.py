"""Compare `weighted` and `cover` with a random forest, CART and RuleKit, on the same ten folds.

    python -m benchmarks.accuracy [FOLDER] [--rulekit PYTHON] [--keep results.json]

FOLDER holds CSV tables whose last column is the decision; without it, tables are generated. Every
learner has its default settings; all but RuleKit are held to one core. The forest and CART get
symbols one-hot encoded. The defaults of `weighted` were tuned on the first, third, … of the UCI
tables that docs/learning.md lists, so the means are also given for each half.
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
from statistics import fmean, geometric_mean
from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from kb.rules.induction.evaluation import stratified_folds
from kb.rules.induction.methods import induce
from kb.runtime.bits import Flags, Floats
from kb.tables.reading import read_table
from kb.tables.table import Table

# The rows answered right, the rules (or leaves), and the seconds of fitting.
Fold = tuple[int, int, float]


class Result(NamedTuple):
    accuracy: float
    rules: float
    seconds: float


Results = dict[str, dict[str, Result | None]]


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
        cells = {f"a{place}": column for place, column in enumerate(columns)}
        yield f"generated {name}", read_table(cells | {"d": noisy})


def tables(folder: Path | None) -> Iterator[tuple[str, Table]]:
    if folder is None:
        return generated()
    return ((p.name.partition(".")[0], read_table(p)) for p in sorted(folder.glob("*.csv*")))


def by_rules(method: str, table: Table, train: Flags) -> Fold:
    learning, held_out = table.take(train), table.take(~train)
    start = time.perf_counter()
    rules = induce(learning, method=method, jobs=1)
    seconds = time.perf_counter() - start
    truth, best = held_out.require_decision(), rules.system.answer_table(held_out).best
    return sum(truth.value(row) == answer for row, answer in enumerate(best)), len(rules), seconds


def by_trees(learner: Any, table: Table, train: Flags) -> Fold:
    X, y = one_hot(table), table.require_decision().codes
    start = time.perf_counter()
    model = learner(random_state=0).fit(X[train], y[train])
    seconds = time.perf_counter() - start
    leaves = sum(int(tree.get_n_leaves()) for tree in getattr(model, "estimators_", [model]))
    return int((model.predict(X[~train]) == y[~train]).sum()), leaves, seconds


def one_hot(table: Table) -> Floats:
    columns: list[Any] = []
    for column in table.conditions:
        if column.attribute.kind in ("number", "integer"):
            columns.append(np.array([np.nan, *column.values])[column.codes])
        else:
            columns += [column.codes == code for code in np.unique(column.codes)]
    return np.array(columns, float).T


def cross_validated(learn: Callable[[Table, Flags], Fold], table: Table) -> Result:
    of_row = stratified_folds(table)
    learn(table, of_row != 0)  # loads the code, which is no part of fitting
    return summed([learn(table, of_row != fold) for fold in range(of_row.max() + 1)], table)


def summed(folds: list[Fold], table: Table) -> Result:
    right, rules, seconds = zip(*folds, strict=True)
    return Result(100 * sum(right) / len(table), fmean(rules), fmean(seconds))


def by_rulekit(python: str, seconds: float, table: Table) -> Result | None:
    """Return None if RuleKit does not finish its folds in time."""
    X = {}
    for place, column in enumerate(table.conditions):
        numeric = column.attribute.kind in ("number", "integer")
        values = [None, *column.values] if numeric else [f"v{n}" for n in range(column.n_levels)]
        X[f"a{place}"] = [values[code] for code in column.codes.tolist()]
    y = [f"c{code}" for code in table.require_decision().codes.tolist()]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "folds.json")
        given = {"X": X, "y": y, "folds": stratified_folds(table).tolist()}
        path.write_text(json.dumps(given), encoding="utf-8")
        command = [python, "-I", str(Path(__file__).with_name("rulekit_folds.py")), str(path)]
        try:
            output = subprocess.check_output(command, timeout=seconds, text=True)
        except subprocess.TimeoutExpired:
            return None
    return summed([json.loads(line) for line in output.splitlines() if line[:1] == "["], table)


def has_rulekit(python: str) -> bool:
    trial = "from rulekit.classification import RuleClassifier; RuleClassifier()"
    return not subprocess.run([python, "-c", trial], capture_output=True, check=False).returncode


def report(results: Results, learners: list[str]) -> Iterator[str]:
    """Yield the lines of a Markdown table. Counts of rules are in brackets."""
    yield f"| Table | {' | '.join(learners)} | Fit time, weighted / forest |"
    yield "|---" + "|--:" * (len(learners) + 1) + "|"
    for name, row in results.items():
        cells = [
            f"{each.accuracy:.1f} ({each.rules:,.0f})" if (each := row[learner]) else "–"
            for learner in learners
        ]
        yield f"| {name} | {' | '.join(cells)} | {time_ratio([row])} |"
    rows = list(results.values())
    groups = {"all": rows, "tuned half": rows[::2], "held-out half": rows[1::2]}
    finished = [row for row in rows if all(row[learner] for learner in learners)]
    if len(finished) < len(rows):
        groups["where all finished"] = finished
    for title, some in groups.items():
        if some:
            means = " | ".join(mean_accuracy([row[each] for row in some]) for each in learners)
            yield f"| **Mean, {title}** ({len(some)}) | {means} | {time_ratio(some)} |"


def mean_accuracy(results: list[Result | None]) -> str:
    return f"**{fmean(each.accuracy for each in results if each):.2f}**" if all(results) else "–"


def time_ratio(rows: list[dict[str, Result | None]]) -> str:
    pairs = ((row.get("weighted"), row.get("forest")) for row in rows)
    ratios = [ours.seconds / theirs.seconds for ours, theirs in pairs if ours and theirs]
    return f"{geometric_mean(ratios):.2f}" if ratios else "–"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--only", nargs="+", metavar="LEARNER", help="run only these learners")
    parser.add_argument("--rulekit", default=sys.executable, help="a Python that has RuleKit")
    parser.add_argument("--rulekit-seconds", type=float, default=300, help="for each table")
    parser.add_argument("--keep", type=Path, help="save results here, and reuse those it has")
    options = parser.parse_args()
    learners: dict[str, Callable[[Table], Result | None]] = {
        "weighted": partial(cross_validated, partial(by_rules, "weighted")),
        "cover": partial(cross_validated, partial(by_rules, "cover")),
        "forest": partial(cross_validated, partial(by_trees, RandomForestClassifier)),
        "CART": partial(cross_validated, partial(by_trees, DecisionTreeClassifier)),
        "RuleKit": partial(by_rulekit, options.rulekit, options.rulekit_seconds),
    }
    chosen = [name for name in learners if name in (options.only or learners)]
    if "RuleKit" in chosen and not has_rulekit(options.rulekit):
        chosen.remove("RuleKit")
        print("RuleKit is skipped: it needs Java, and `pip install rulekit` for --rulekit.\n")
    keep = options.keep
    kept = json.loads(keep.read_text(encoding="utf-8")) if keep and keep.exists() else {}
    results: Results = {}
    for name, table in tables(options.folder):
        print(name, file=sys.stderr, flush=True)
        row = kept.setdefault(name, {})
        row |= {each: learners[each](table) for each in chosen if each not in row}
        results[name] = {each: row[each] and Result(*row[each]) for each in chosen}
        if keep:
            keep.write_text(json.dumps(kept), encoding="utf-8")
    print("\n".join(report(results, chosen)))
    if not all(each for row in results.values() for each in row.values()):
        print(f"\n– RuleKit did not finish ten folds in {options.rulekit_seconds:g} seconds.")


if __name__ == "__main__":
    main()
