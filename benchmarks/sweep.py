"""Time every command on generated tables of awkward shapes, through each interface.

    python -m benchmarks.sweep [--shape NAME]... [--via command|python|http]...

Each is run once. A search gets two seconds, so its time shows how well it keeps to a budget.
"""

import argparse
import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import kb
from benchmarks import workloads
from benchmarks.measuring import duration, print_table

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
PATIENCE = 120
RULES = "if d = v0 then e = yes\notherwise e = no\n"


def jobs(case, table, base):
    """Return each job as a command, a Python call, and a request where there is one."""
    words, asked, two = (
        " ".join(f"{k}={v}" for k, v in case.items()),
        {"case": case},
        {"seconds": 2},
    )
    return {
        "describe": ("describe t.csv --json", lambda: kb.describe(table), None),
        "approximate": (
            "approximate t.csv --objects 1,2",
            lambda: kb.approximate(table, objects=[1, 2]),
            None,
        ),
        "matrix": ("matrix t.csv --seconds 2", lambda: kb.matrix(table, **two), None),
        "core": ("core t.csv", lambda: kb.core(table), None),
        "reducts": ("reducts t.csv --seconds 2", lambda: kb.reducts(table, **two), None),
        "reducts --one": ("reducts t.csv --one", lambda: kb.reduct(table), None),
        "reducts --shortest": (
            "reducts t.csv --shortest --seconds 2",
            lambda: kb.reducts(table, shortest=True, **two),
            None,
        ),
        "repair": (
            "repair t.csv --method quantitative --output r.csv",
            lambda: kb.repair(table, method="quantitative"),
            None,
        ),
        "rules minimal": (
            "rules t.csv --method minimal --seconds 2 --count",
            lambda: kb.induce(table, method="minimal", **two),
            None,
        ),
        "rules weighted": (
            "rules t.csv --method weighted",
            lambda: kb.induce(table, method="weighted"),
            None,
        ),
        "evaluate": ("evaluate t.csv --folds 2", lambda: kb.evaluate(table, folds=2), None),
        "learn": ("learn b.kb t.csv", lambda: base.learn(table), None),
        "rules of a base": ("rules b.kb", lambda: str(base.rules()), ("rules", None)),
        "classify": (f"classify b.kb {words}", lambda: base.classify(case), ("classify", asked)),
        "classify --cases": (
            "classify b.kb --cases t.csv --output o.csv",
            lambda: base.classify_many("t.csv"),
            ("batch", {"cases": [case] * 100}),
        ),
        "explain": (f"explain b.kb {words}", lambda: str(base.explain(case)), ("explain", asked)),
        "query": (
            f"query b.kb {words} --seconds 2",
            lambda: base.query(case, **two),
            ("query", asked),
        ),
        "consult": ("consult b.kb", lambda: base.consult().question, ("consult", {"case": {}})),
        "test": ("test b.kb t.csv", lambda: base.test("t.csv"), None),
        "check": ("check b.kb --seconds 2", lambda: base.check(**two), ("check?seconds=2", None)),
        "table": ("table b.kb --output s.csv", lambda: base.table(), ("rows", None)),
        "export": ("export b.kb --output x.sql", lambda: base.export("x.sql"), None),
        "add": ("add b.kb a.rules", lambda: base.add("a.rules"), None),
        "diff": (
            "diff b.kb 1 2 --seconds 2",
            lambda: base.diff(1, 2, **two),
            ("diff?before=1&after=2&seconds=2", None),
        ),
        "graph": ("graph b.kb --output g.svg", lambda: base.graph("g.svg"), ("graph", None)),
        "verify": ("verify b.kb", lambda: base.verify(), ("verify", None)),
        "report": ("report b.kb --output r.html", lambda: base.report("r.html"), ("report", None)),
    }


def clocked(job):
    """Return the time of a job, marked if it failed."""
    start = time.perf_counter()
    try:
        failed = job() is False
    except kb.KBError:
        failed = True
    except subprocess.TimeoutExpired:
        return f"over {PATIENCE} s"
    return duration(time.perf_counter() - start) + " (refused)" * failed


def command(line):
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    done = subprocess.run([sys.executable, "-m", "kb", *line.split()], timeout=PATIENCE, **quiet)
    assert b"Traceback" not in done.stderr, done.stderr.decode()
    return done.returncode < 2


def request(client, route, body):
    return client.request("POST" if body else "GET", f"/api/{route}", json=body).is_success


def rows(shape, interfaces):
    from fastapi.testclient import TestClient

    from kb.workbench import create_app

    workloads.write_csv(workloads.table(**SHAPES[shape]), "t.csv", numeric=shape == "numeric")
    Path("a.rules").write_text(RULES, encoding="utf-8")
    table = kb.read_table("t.csv")
    case = {column.name: column.value(0) or "" for column in table.conditions}
    client = TestClient(create_app("b.kb"), base_url="http://127.0.0.1")
    for name, (line, call, route) in jobs(case, table, kb.KnowledgeBase("p.kb")).items():
        ways = {
            "command": lambda line=line: command(line),
            "python": lambda call=call: (call(), True),
            "http": route and (lambda route=route: request(client, *route)),
        }
        yield name, *(clocked(ways[way]) if ways[way] else "" for way in interfaces)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", action="append", choices=SHAPES)
    parser.add_argument("--via", action="append", choices=["command", "python", "http"])
    options = parser.parse_args()
    interfaces = options.via or ["command", "python", "http"]
    if "http" in interfaces and "command" not in interfaces:
        parser.error("http asks the base that the command makes; add --via command")
    for shape in options.shape or SHAPES:
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            print_table(f"{shape}: {SHAPES[shape]}", ("job", *interfaces), rows(shape, interfaces))


if __name__ == "__main__":
    main()
