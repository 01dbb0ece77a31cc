"""Time the paths around the engine, each beside the work that it cannot do without.

python -m benchmarks.paths
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from functools import partial

import pandas as pd
import polars as pl

import kb
from benchmarks import own_jobs, workloads
from benchmarks.interfaces import serving
from benchmarks.measuring import ROOT, duration, print_table, timed


def seconds(job, times=1):
    def repeated():
        for _ in range(times):
            job()

    return timed(repeated)[0] / times


def command(*words, **environment):
    subprocess.run(
        [sys.executable, "-m", "kb", *words],
        env=os.environ | {"PYTHONPATH": str(ROOT)} | environment,
        capture_output=True,
        check=True,
    )


def for_new_cases(job):
    """Time a job on cases that the base has not met before."""
    cases = iter([case for seed in range(2, 30) for case in workloads.cases(2000, seed)])
    return seconds(lambda: job(next(cases)), 2000)


def few_cases(base):
    one = for_new_cases(lambda case: base.classify(case).decisions)
    as_json = for_new_cases(lambda case: base.classify(case).to_json())
    yield "one case as JSON", as_json, "the answer", one
    for library in pl, pd:
        ten = seconds(partial(base.classify_many, library.DataFrame(workloads.cases(10))), 100)
        yield f"a {library.__name__} frame of ten rows", ten, "ten single cases", 10 * one


def predicting():
    frame = pd.DataFrame(workloads.table(1000, 20, n_values=100, n_classes=2, noise=0.2))
    X, y = frame.drop(columns="d"), frame["d"]
    model = kb.RuleClassifier().fit(X, y)
    row, case = X[:1], X[:1].to_dict("records")[0]
    alone = seconds(lambda: model.rules_.classify(case).probabilities, 100)
    ours = seconds(partial(model.predict, row), 100)
    yield "`predict` on one row", ours, "its probabilities as one case", alone


def over_http(base):
    cases = workloads.cases(10_000)
    body = json.dumps({"cases": cases})
    with serving(base.path) as api:
        ours = seconds(lambda: api.post_json("batch", body))
    records = seconds(partial(base.classify_many, cases))
    yield "`/api/batch` of 10,000", ours, "`classify_many` on these records", records


def testing(base):
    cases = pl.DataFrame(workloads.cases(100_000))
    answers = base.classify_many(cases)
    tests = cases.with_columns(d=answers["decision"], status=answers["status"])
    pl.concat([tests] * 10).write_csv("tests.csv")
    ours = seconds(partial(command, "test", base.path, "tests.csv"))
    plain = seconds(
        partial(command, "classify", base.path, "--cases", "tests.csv", "--output", "a.csv")
    )
    yield "`kb test` of a million cases", ours, "`kb classify --cases`", plain


def first_run():
    columns = workloads.table(1000, 20, n_values=30, n_classes=2, noise=0.2)
    workloads.write_csv(columns, "past.csv", numeric=True)

    def learn(cache=None):
        with tempfile.TemporaryDirectory() as new:
            command("learn", f"{new}/new.kb", "past.csv", NUMBA_CACHE_DIR=cache or new)

    later = seconds(partial(learn, "compiled"))
    yield "the first `kb learn` of 1,000 rows", seconds(learn), "a later one", later


def rows():
    base = own_jobs.flat_base()
    for part in few_cases(base), predicting(), over_http(base), testing(base), first_run():
        for job, ours, beside, least in part:
            yield job, duration(ours), beside, duration(least), f"{ours / least:.1f}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        print_table("Around the engine", ("job", "time", "beside", "time", "times as long"), rows())
