"""Fit a model of imodels to each fold in a file, for `accuracy.py`. It needs no part of kb.

Prints for each fold the held-out probabilities, the model's terms and the seconds of fitting.
"""

import json
import sys
import time

import numpy as np
from imodels import FastRiskScoreClassifier, FIGSClassifier

TERMS = 10


def main(name: str, path: str) -> None:
    given = np.load(path)
    X, y, of_row = given["X"], given["y"], given["folds"]
    folds = []
    for fold in range(of_row.max() + 1):
        figs = name == "FIGS"
        model = FIGSClassifier(max_rules=TERMS) if figs else FastRiskScoreClassifier(k=TERMS)
        start = time.perf_counter()
        model.fit(X[of_row != fold], y[of_row != fold])
        seconds = time.perf_counter() - start
        terms = model.complexity_ if figs else len(model.points_)
        folds.append((model.predict_proba(X[of_row == fold]).tolist(), int(terms), seconds))
    print(json.dumps(folds))


if __name__ == "__main__":
    main(*sys.argv[1:])
