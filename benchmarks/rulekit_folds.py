"""Run RuleKit on the folds that `benchmarks.accuracy` wrote. Needs Java, and nothing of `kb`.

    python benchmarks/rulekit_folds.py FOLDS.json

Prints a line of JSON for each fold: the rows answered right, the rules, and the seconds of fitting.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from rulekit.classification import RuleClassifier


def main() -> None:
    given = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    X = pd.DataFrame({name: pd.Series(cells, dtype=object) for name, cells in given["X"].items()})
    y, folds = pd.Series(given["y"], name="class", dtype=object), np.array(given["folds"])
    for fold in range(folds.max() + 1):
        train, model = folds != fold, RuleClassifier()
        start = time.perf_counter()
        model.fit(X[train], y[train])
        seconds = time.perf_counter() - start
        # RuleKit 2.1 answers wrongly unless symbols first appear in the order that it learned.
        answers = model.predict(pd.concat([X[train], X[~train]]))[train.sum() :]
        right = int((answers == y[~train].to_numpy()).sum())
        print(json.dumps([right, len(model.model.rules), seconds]), flush=True)


if __name__ == "__main__":
    main()
