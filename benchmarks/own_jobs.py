"""Our side of each comparison, through the public Python calls."""

import tempfile
import time
from functools import partial
from pathlib import Path

import kb
from benchmarks import workloads
from benchmarks.measuring import digest, serve, timed

_folder = tempfile.TemporaryDirectory()


def _table(path):
    return kb.read_table(path, symbolic=True)


def all_reducts(path):
    table = _table(path)
    seconds, found = timed(lambda: kb.reducts(table, seconds=600))
    assert found.complete
    return seconds, len(found)


def one_reduct(path):
    table = _table(path)
    seconds, found = timed(lambda: kb.reduct(table))
    assert kb.core(table.select(found)) == found, "not minimal"
    return seconds, len(found)


def absolute_reducts(path):
    table = _table(path)
    seconds, found = timed(lambda: kb.reducts(table, criterion="absolute", seconds=600))
    assert found.complete
    places = {name: place for place, name in enumerate(table.names)}
    return seconds, [len(found), digest(sorted([places[name] for name in each] for each in found))]


def minimal_rules(path):
    table = _table(path)
    seconds, found = timed(lambda: kb.induce(table, method="minimal", seconds=600))
    assert found.complete
    return seconds, len(found)


def on_cores(path, job, way, jobs):
    search = kb.reducts if job == "all reducts" else partial(kb.induce, method="minimal")
    options = {"each": len} if way == "streamed" else {"limit": 30_000_000}
    seconds, found = timed(partial(search, _table(path), seconds=600, jobs=int(jobs), **options))
    assert found.complete
    return seconds, None


def base_of(rules, path=None):
    lines = []
    for number, (name, conditions, value) in enumerate(rules):
        premise = " and ".join(map(" = ".join, conditions.items()))
        lines.append(f"r{number}: if {premise} then {name} = {value}")
    base = kb.KnowledgeBase(path or Path(_folder.name) / "bench.kb")
    base.add("bench.rules", text="\n".join(lines))
    return base


def flat_base(path=None):
    return base_of([("d", *rule) for rule in workloads.rules()], path)


def _first_conclusions(fired):
    """The peers give the conclusion of the first rule that fires."""
    rules = workloads.rules()
    return [rules[int(ids[0][1:])][1] if ids else None for ids in fired]


def _each(base, cases=workloads.cases):
    """Time cases that the base has not met before, so that nothing remembered can help."""
    batches = iter([cases(2000, seed) for seed in range(2, 30)])
    seconds, _ = timed(lambda: [base.classify(case).decisions for case in next(batches)])
    return seconds / 2000, [base.classify(case) for case in cases(2000)]


def one_case():
    seconds, answers = _each(flat_base())
    return seconds, digest(_first_conclusions(answer.rules for answer in answers))


def chained_case():
    base = base_of(workloads.chained_rules())
    base.add(
        "inputs.rules",
        text="\n".join(f"attribute a{p}: symbol" for p in range(workloads.N_ATTRIBUTES)),
    )
    seconds, answers = _each(base)
    return seconds, digest([answer.best for answer in answers])


def batch(n_cases, kind):
    import pandas as pd
    import polars as pl

    base, cases = flat_base(), workloads.cases(int(n_cases))
    frame = pl.DataFrame(cases) if kind == "polars" else pd.DataFrame(cases)
    seconds, answers = timed(lambda: base.classify_many(frame))
    return seconds / len(cases), digest(_first_conclusions(answers["rules"].to_list()))


def _computing_base():
    lines = [f"let {name} = {text}" for name, text in workloads.FORMULAS.items()]
    for band, (low, high) in workloads.BANDS.items():
        tests = [f"score {op} {end}" for op, end in ((">=", low), ("<", high)) if end is not None]
        lines.append(f"if {' and '.join(tests)} then band = {band}")
    base = kb.KnowledgeBase(Path(_folder.name) / "formulas.kb")
    base.add("formulas.rules", text="\n".join(lines))
    return base


def computed_case():
    seconds, answers = _each(_computing_base(), workloads.applicants)
    return seconds, digest([answer.value for answer in answers])


def computed_batch(n_cases):
    import polars as pl

    base, frame = _computing_base(), pl.DataFrame(workloads.applicants(int(n_cases)))
    seconds, answers = timed(lambda: base.classify_many(frame))
    return seconds / len(frame), digest(answers["decision"].to_list())


def at_scale(path, job, method):
    table = kb.read_table(path)
    base = kb.KnowledgeBase(Path(_folder.name) / "scale.kb")
    jobs = {
        "read": lambda: kb.read_table(path),
        "describe": lambda: kb.describe(table),
        "core": lambda: kb.core(table),
        "one reduct": lambda: kb.reduct(table),
        "learn": lambda: base.learn(table, method=method),
        "batch classify": lambda: base.classify_many(path),
    }
    if job == "batch classify":
        base.learn(table.take(list(range(20_000))), method=method)
    if len(table) < 500_000 or job != "learn":
        return timed(jobs[job], most=3)[0], None
    base.learn(table.take(list(range(20_000))), method=method)
    start = time.perf_counter()
    jobs[job]()
    return time.perf_counter() - start, None


if __name__ == "__main__":
    serve(globals())
