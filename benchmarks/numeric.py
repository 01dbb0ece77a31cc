"""Reducts of numbers: speed beside fuzzy-rough-learn, memory, and the columns that are selected.

    python -m benchmarks.numeric [TABLE...] [--peers PYTHON] [--rows 50000] [--only PART]

A TABLE is a CSV file of numbers with no missing cell, whose last column is the decision; without
one, a table is generated. PYTHON is an interpreter that has fuzzy-rough-learn and pandas. Its FRFS
has another measure (OWA weights, Łukasiewicz's t-norm) and selects other columns, so the table
gives how many each side keeps.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import fmean, geometric_mean

import numpy as np

from benchmarks.measuring import duration, measure, print_table, serve, timed

TOLERANCE = 0.05
CRITERIA = ("dominance", "neighbourhood", "fuzzy")
# FRFS holds a float for each attribute of each pair of rows.
MAX_ROWS_FOR_PEER = 2_500


def generated(n_rows, n_attributes=20):
    """Return a frame whose three ordered classes follow five of its columns, with some noise."""
    import pandas as pd

    random = np.random.default_rng(0)
    cells = random.random((n_rows, n_attributes)).round(4)
    scores = cells[:, :5].sum(axis=1) + random.normal(0, 0.1, n_rows)
    frame = pd.DataFrame(cells, columns=[f"a{index}" for index in range(n_attributes)])
    return frame.assign(grade=np.digitize(scores, [2.2, 2.8]))


def _frame(path, most_rows=None):
    import pandas as pd

    frame = pd.read_csv(path, sep=None, engine="python")
    return frame.sample(most_rows, random_state=0) if len(frame) > (most_rows or np.inf) else frame


def ours(path):
    import kb

    table = kb.read_table(_frame(path, MAX_ROWS_FOR_PEER))
    return timed(lambda: len(kb.reduct(table, criterion="fuzzy", tolerance=TOLERANCE)))


def frfs(path):
    from frlearn.feature_preprocessors import FRFS

    frame = _frame(path, MAX_ROWS_FOR_PEER)
    x, y = frame.iloc[:, :-1].to_numpy(float), frame.iloc[:, -1].factorize()[0]
    return timed(lambda: int(FRFS()(x[:, np.ptp(x, axis=0) > 0], y).selection.sum()))


def large(criterion, n_rows):
    import time

    import kb

    frame = generated(int(n_rows))
    increasing = list(frame.columns[:-1]) if criterion == "dominance" else ()
    table = kb.read_table(frame, increasing=increasing)
    start = time.perf_counter()
    found = kb.reduct(table, criterion=criterion, tolerance=TOLERANCE)
    return time.perf_counter() - start, len(found)


JOBS = {"ours": ours, "frfs": frfs, "large": large}


def speed_rows(paths, peers):
    ratios = []
    for path in paths:
        own = measure(sys.executable, "numeric", "ours", path)
        peer = measure(peers, "numeric", "frfs", path)
        ratios.append(peer.seconds / own.seconds)
        sides = (f"{duration(each.seconds)}, {each.answer} columns" for each in (own, peer))
        yield path.stem, *sides, f"{ratios[-1]:.1f}"
    yield "geometric mean", "", "", f"{geometric_mean(ratios):.1f}"


def memory_rows(n_rows):
    for criterion in CRITERIA:
        found = measure(sys.executable, "numeric", "large", criterion, n_rows)
        yield criterion, duration(found.seconds), f"{found.megabytes:.0f} MB", found.answer


def selection_rows(paths):
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.model_selection import StratifiedKFold, cross_validate
    from sklearn.pipeline import make_pipeline

    from kb import ReductSelector

    figures, folds = [], StratifiedKFold(5, shuffle=True, random_state=0)
    for path in paths:
        frame, forest = _frame(path), RandomForestClassifier(random_state=0)
        x, y = frame.iloc[:, :-1], frame.iloc[:, -1]
        whole, selected = (
            cross_validate(model, x, y, cv=folds, return_estimator=True)
            for model in (forest, make_pipeline(ReductSelector(), forest))
        )
        share = fmean(each[0].get_support().mean() for each in selected["estimator"])
        figures.append([share, whole["test_score"].mean(), selected["test_score"].mean()])
        yield path.stem, x.shape[1], *(f"{100 * each:.1f}" for each in figures[-1])
    yield "mean", "", *(f"{100 * each:.1f}" for each in np.mean(figures, axis=0))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", type=Path)
    parser.add_argument("--peers")
    parser.add_argument("--rows", type=int, default=50_000)
    parser.add_argument("--only", choices=["speed", "memory", "selection"])
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        paths = [path.resolve() for path in asked.tables]
        if not paths:
            paths = [Path(folder, "generated.csv")]
            generated(min(asked.rows, 1_000)).to_csv(paths[0], index=False)
        if asked.peers and asked.only in (None, "speed"):
            title = f"One fuzzy reduct, at a tolerance of {TOLERANCE}"
            print_table(title, ["table", "kb", "FRFS", "ratio"], speed_rows(paths, asked.peers))
        if asked.only in (None, "memory"):
            title = f"One reduct of {asked.rows:,} × 20, at a tolerance of {TOLERANCE}"
            print_table(title, ["criterion", "time", "memory", "kept"], memory_rows(asked.rows))
        if asked.only in (None, "selection"):
            header = ["table", "columns", "kept, %", "forest on all, %", "forest on those, %"]
            print_table("ReductSelector, in five folds", header, selection_rows(paths))


if __name__ == "__main__":
    serve(JOBS) if sys.argv[1:2] and sys.argv[1] in JOBS else main()
