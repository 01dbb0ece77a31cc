"""Time each feature through Python, HTTP and the command, at a usual size and at ten times that.

    python -m benchmarks.features [WORD]... [--via python|http|command]... [--scale 0.1]

WORDs choose the features whose names hold them. Each job runs once, on fresh copies of generated
files, so its time includes reading them and opening its base. A command's includes starting Python.
Python and HTTP are warmed up at the usual size; run `kb compile` first. A search gets ten seconds.
"""

import argparse
import contextlib
import json
import shutil
import tempfile
from pathlib import Path

import polars as pl

import kb
from benchmarks.feature_inputs import GRADES, INPUTS, input_path, size_of
from benchmarks.interfaces import INTERFACES, Job, clocked, serving
from benchmarks.measuring import print_table
from kb import KnowledgeBase as Base

SECONDS = 10


def flags(options):
    """Spell keywords as the command's flags."""
    words = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        for each in value if isinstance(value, list) else [value]:
            words += [flag] if each is True else [flag, str(each)]
    return " ".join(words)


def text(file):
    return Path(file).read_text(encoding="utf-8")


def case():
    return json.loads(text("case.json"))


def reading(file):
    return Job(
        f"describe {file}",
        lambda: kb.describe(kb.read_table(file)),
        lambda api: api.post("read", upload=api.upload(file)),
    )


def adding(file, base="new.kb"):
    return Job(
        f"add {base} {file}",
        lambda: Base(base).add(file),
        lambda api: api.post("add", **api.send("rule-file", file).json()),
    )


def answering(base, file):
    return Job(
        f"classify {base} --cases {file} --output answers.csv",
        lambda: Base(base).classify_many(file),
        lambda api: api.send("cases", file),
    )


def exporting(base, to, suffix=None):
    output = f"exported.{suffix or to}"
    return Job(
        f"export {base} --output {output}",
        lambda: Base(base).export(output),
        lambda api: api.get("export", to=to),
    )


def checking(base):
    return Job(
        f"check {base} --seconds {SECONDS}",
        lambda: Base(base).check(seconds=SECONDS),
        lambda api: api.get("check", seconds=SECONDS),
    )


def comparing(base):
    return Job(
        f"diff {base} 1 2 --seconds {SECONDS}",
        lambda: Base(base).diff(1, 2, seconds=SECONDS),
        lambda api: api.get("diff", before=1, after=2, seconds=SECONDS),
    )


def explaining(**options):
    return Job(
        f"explain score.kb case.json {flags(options)}",
        lambda: str(Base("score.kb").explain(case(), **options)),
        lambda api: api.post("explain", case=case(), **options),
    )


def learning(file, reading=None, **options):
    reading = reading or {}
    return Job(
        f"learn new.kb {file} {flags(reading | options)}",
        lambda: Base("new.kb").learn(kb.read_table(file, **reading), **options),
        lambda api: api.learn(file, reading=reading, **options),
    )


def reducing(file, reading=None, **options):
    reading, options = reading or {}, options | {"seconds": SECONDS}
    return Job(
        f"reducts {file} {flags(reading | options)}",
        lambda: kb.reducts(kb.read_table(file, **reading), **options),
    )


FEATURES = {
    "read Excel": reading("symbols.xlsx"),
    "read Parquet": reading("symbols.parquet"),
    "read JSON Lines": reading("symbols.jsonl"),
    "read ARFF": reading("symbols.arff"),
    "read a database": Job(
        "describe symbols.db --query 'select * from t'",
        lambda: kb.describe(kb.read_table("symbols.db", query="select * from t")),
    ),
    "add written rules": adding("many.rules"),
    "add a decision table": adding("tariff.csv"),
    "formulas": answering("formulas.kb", "applicants.csv"),
    "lists": answering("lists.kb", "orders.jsonl"),
    "import DMN": adding("tariff.dmn")._replace(http=None),
    "export DMN": exporting("tariff.kb", "dmn"),
    "export SQL": exporting("tariff.kb", "sql"),
    "export CLIPS": exporting("tariff.kb", "clips", "clp"),
    "export PMML": exporting("tariff.kb", "pmml"),
    "export Excel": exporting("tariff.kb", "xlsx"),
    "export JSON": exporting("learned.kb", "json"),
    "check a table": checking("tariff.kb"),
    "check a score": checking("score.kb"),
    "assert": adding("claims.rules", "score.kb"),
    "diff of tables": comparing("tariff.kb"),
    "diff of scores": comparing("score.kb"),
    "test": Job("test tariff.kb tests.csv", lambda: Base("tariff.kb").test("tests.csv")),
    "explain": explaining(),
    "why not": explaining(why_not="high"),
    "consult": Job(
        "consult score.kb",
        lambda: Base("score.kb").consult().question,
        lambda api: api.post("consult", case={}),
    ),
    "learn by default": learning("numbers.csv"),
    "learn scored rules": learning("numbers.csv", method="weighted"),
    "learn a scorecard": learning("numbers.csv", method="scorecard"),
    "learn with weights": learning(
        "weights.csv", {"weight": "n"}, method="weighted", class_weight="balanced"
    ),
    "learn with losses": learning("numbers.csv", method="weighted", losses="0,2,6,8,3,0"),
    "learn by LEM2": learning("symbols.csv", method="lem2"),
    "learn by dominance": learning("grades.csv", {"increasing": GRADES}, method="dominance"),
    "probabilities and reasons": answering("learned.kb", "numbers.csv"),
    "evaluate in folds": Job(
        "evaluate numbers.csv --method scorecard --folds 3",
        lambda: kb.evaluate(kb.read_table("numbers.csv"), method="scorecard", folds=3),
    ),
    "evaluate a version": Job(
        "evaluate learned.kb --test numbers.csv",
        lambda: Base("learned.kb").evaluate("numbers.csv"),
        lambda api: api.send("evaluate", "numbers.csv"),
    ),
    "drift": Job(
        "drift learned.kb numbers.csv",
        lambda: Base("learned.kb").drift("numbers.csv"),
        lambda api: api.send("drift", "numbers.csv"),
    ),
    "reducts of measurements": reducing("numbers.csv"),
    "reducts by cost": Job(
        f"reducts symbols.csv --cost a0=3 --cost a1=5 --seconds {SECONDS}",
        lambda: kb.reducts(kb.read_table("symbols.csv"), cost={"a0": 3, "a1": 5}, seconds=SECONDS),
    ),
    "reducts with a tolerance": reducing("symbols.csv", tolerance=0.05, one=True),
    "reducts by dominance": reducing("grades.csv", {"increasing": GRADES}),
    "reducts by neighbourhood": reducing("sample.csv", criterion="neighbourhood", radius=0.1),
    "reducts, fuzzy": reducing("sample.csv", criterion="fuzzy", tolerance=0.1, one=True),
    "records, keep": Job(
        "classify formulas.kb --cases few.csv --output answers.csv --record",
        lambda: Base("formulas.kb").classify_many("few.csv", record=True),
        lambda api: api.post("batch", cases=pl.read_csv("few.csv").to_dicts(), record=True),
    ),
    "records, search": Job(
        "decisions recorded.kb household=3 --limit 100",
        lambda: Base("recorded.kb").decisions(case={"household": 3}, limit=100),
        lambda api: api.get("records", attribute="household", value=3, limit=100),
    ),
    "records, verify": Job(
        "verify recorded.kb", lambda: Base("recorded.kb").verify(), lambda api: api.get("verify")
    ),
    "records, replay": Job("replay recorded.kb", lambda: Base("recorded.kb").replay()),
}


def inputs_of(job):
    return [word for word in job.command.split() if word in INPUTS]


def run(job, interface, scale, folder):
    """Time a job in a new folder that holds the inputs which its command names."""
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for name in inputs_of(job):
            shutil.copy(input_path(name, scale, folder), name)
        # The command takes a case as words.
        if interface == "command" and "case.json" in job.command:
            pairs = " ".join(f"{name}={value}" for name, value in case().items())
            job = job._replace(command=job.command.replace("case.json", pairs))
        base = next((name for name in inputs_of(job) if name.endswith(".kb")), "new.kb")
        with serving(base) if interface == "http" else contextlib.nullcontext() as api:
            return clocked(job, interface, api)


def rows(features, interfaces, scale, folder):
    for feature, job in features.items():
        sized = [name for name in inputs_of(job) if INPUTS[name].unit][-1]
        size = f"{size_of(sized, scale):,} {INPUTS[sized].unit}"
        for interface in interfaces:
            if getattr(job, interface) is None:
                continue
            if interface != "command":
                run(job, interface, scale, folder)
            usual, large = (run(job, interface, each, folder) for each in (scale, 10 * scale))
            yield feature, size, interface, usual, large, f"{large.seconds / usual.seconds:.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", metavar="WORD")
    parser.add_argument("--via", action="append", choices=INTERFACES)
    parser.add_argument("--scale", type=float, default=1.0, help="a factor for all sizes")
    options = parser.parse_args()
    words = [word.lower() for word in options.words] or [""]
    chosen = {name: job for name, job in FEATURES.items() if any(w in name.lower() for w in words)}
    if not chosen:
        parser.error(f"the features are: {'; '.join(FEATURES)}")
    header = "feature", "usual size", "through", "usual", "ten times", "growth"
    with tempfile.TemporaryDirectory() as folder:
        found = rows(chosen, options.via or INTERFACES, options.scale, folder)
        print_table("Features", header, found)


if __name__ == "__main__":
    main()
