"""Time every command on generated tables of awkward shapes, through each interface.

    python -m benchmarks.sweep [--shape NAME]... [--via command|python|http]...

Each is run once. A search gets two seconds, so its time shows how well it keeps to a budget.
"""

import argparse
import contextlib
import tempfile
from pathlib import Path

import kb
from benchmarks import workloads
from benchmarks.interfaces import INTERFACES, Job, clocked, serving
from benchmarks.measuring import print_table

SHAPES = {
    "small": {"n_rows": 20, "n_attributes": 5},
    "long": {"n_rows": 1_000_000, "n_attributes": 30},
    "wide": {"n_rows": 200, "n_attributes": 5_000},
    "values": {"n_rows": 20_000, "n_attributes": 10, "n_values": 3_000},
    "classes": {"n_rows": 50_000, "n_attributes": 20, "n_classes": 1_000},
    "inconsistent": {"n_rows": 50_000, "n_attributes": 7, "noise": 0.6},
    "missing": {"n_rows": 50_000, "n_attributes": 20, "missing": 0.7},
    "numeric": {"n_rows": 50_000, "n_attributes": 20, "n_values": 10_000, "noise": 0.05},
}
RULES = "if d = v0 then e = yes\notherwise e = no\n"


def jobs(case, table, base):
    words, two = " ".join(f"{name}={value}" for name, value in case.items()), {"seconds": 2}
    return {
        "describe": Job("describe t.csv --json", lambda: kb.describe(table)),
        "approximate": Job(
            "approximate t.csv --objects 1,2",
            lambda: kb.approximate(table, objects=[1, 2]),
        ),
        "matrix": Job("matrix t.csv --seconds 2", lambda: kb.matrix(table, **two)),
        "core": Job("core t.csv", lambda: kb.core(table)),
        "reducts": Job("reducts t.csv --seconds 2", lambda: kb.reducts(table, **two)),
        "reducts --one": Job("reducts t.csv --one", lambda: kb.reduct(table)),
        "reducts --shortest": Job(
            "reducts t.csv --shortest --seconds 2",
            lambda: kb.reducts(table, shortest=True, **two),
        ),
        "repair": Job(
            "repair t.csv --method quantitative --output r.csv",
            lambda: kb.repair(table, method="quantitative"),
        ),
        "rules minimal": Job(
            "rules t.csv --method minimal --seconds 2 --count",
            lambda: kb.induce(table, method="minimal", **two),
        ),
        "rules weighted": Job(
            "rules t.csv --method weighted",
            lambda: kb.induce(table, method="weighted"),
        ),
        "evaluate": Job("evaluate t.csv --folds 2", lambda: kb.evaluate(table, folds=2)),
        "learn": Job("learn b.kb t.csv", lambda: base.learn(table)),
        "rules of a base": Job(
            "rules b.kb", lambda: str(base.rules()), lambda api: api.get("rules")
        ),
        "classify": Job(
            f"classify b.kb {words}",
            lambda: base.classify(case),
            lambda api: api.post("classify", case=case),
        ),
        "classify --cases": Job(
            "classify b.kb --cases t.csv --output o.csv",
            lambda: base.classify_many("t.csv"),
            lambda api: api.post("batch", cases=[case] * 100),
        ),
        "explain": Job(
            f"explain b.kb {words}",
            lambda: str(base.explain(case)),
            lambda api: api.post("explain", case=case),
        ),
        "query": Job(
            f"query b.kb {words} --seconds 2",
            lambda: base.query(case, **two),
            lambda api: api.post("query", case=case),
        ),
        "consult": Job(
            "consult b.kb",
            lambda: base.consult().question,
            lambda api: api.post("consult", case={}),
        ),
        "test": Job("test b.kb t.csv", lambda: base.test("t.csv")),
        "check": Job(
            "check b.kb --seconds 2", lambda: base.check(**two), lambda api: api.get("check", **two)
        ),
        "table": Job(
            "table b.kb --output s.csv", lambda: base.table(), lambda api: api.get("rows")
        ),
        "export": Job("export b.kb --output x.sql", lambda: base.export("x.sql")),
        "add": Job("add b.kb a.rules", lambda: base.add("a.rules")),
        "diff": Job(
            "diff b.kb 1 2 --seconds 2",
            lambda: base.diff(1, 2, **two),
            lambda api: api.get("diff", before=1, after=2, **two),
        ),
        "graph": Job(
            "graph b.kb --output g.svg", lambda: base.graph("g.svg"), lambda api: api.get("graph")
        ),
        "verify": Job("verify b.kb", lambda: base.verify(), lambda api: api.get("verify")),
        "report": Job(
            "report b.kb --output r.html",
            lambda: base.report("r.html"),
            lambda api: api.get("report"),
        ),
    }


def rows(shape, interfaces):
    workloads.write_csv(workloads.table(**SHAPES[shape]), "t.csv", numeric=shape == "numeric")
    Path("a.rules").write_text(RULES, encoding="utf-8")
    table = kb.read_table("t.csv")
    case = {column.name: column.value(0) or "" for column in table.conditions}
    with serving("b.kb") as api:
        for name, job in jobs(case, table, kb.KnowledgeBase("p.kb")).items():
            yield name, *(clocked(job, interface, api) or "" for interface in interfaces)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", action="append", choices=SHAPES)
    parser.add_argument("--via", action="append", choices=INTERFACES)
    options = parser.parse_args()
    interfaces = options.via or INTERFACES
    if "http" in interfaces and "command" not in interfaces:
        parser.error("http asks the base that the command makes; add --via command")
    for shape in options.shape or SHAPES:
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            print_table(f"{shape}: {SHAPES[shape]}", ("job", *interfaces), rows(shape, interfaces))


if __name__ == "__main__":
    main()
