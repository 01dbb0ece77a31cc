"""Real engines. Each takes an exported file and cases, and gives a status and decision for each."""

import importlib.util
import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path
from xml.etree import ElementTree

DMN = "{https://www.omg.org/spec/DMN/20191111/MODEL/}"


def installed(module):
    return importlib.util.find_spec(module) is not None


def postgres_programs():
    """Return the folder of PostgreSQL's server programs, if there is one."""
    found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))]
    return next((Path(each).resolve().parent for each in found if each), None)


@contextmanager
def postgres_server():
    """Run a private server on a socket in a temporary folder, and yield a connection to it."""
    import psycopg

    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def call(program, *words):
            command = [postgres_programs() / program, "-D", f"{folder}/data", *words]
            subprocess.run(command, user=user, cwd=folder, check=True, capture_output=True)

        call("initdb", "-U", "kb", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        options = f"-k {folder} -c listen_addresses='' -c fsync=off -c jit=off"
        call("pg_ctl", "-o", options, "-l", f"{folder}/log", "-w", "start")
        try:
            with psycopg.connect(host=folder, user="kb", dbname="postgres", autocommit=True) as db:
                yield db
        finally:
            call("pg_ctl", "-m", "immediate", "-w", "stop")


def _columns(cases):
    numeric = {name for case in cases for name in case if isinstance(case[name], float)}
    return ", ".join(
        '"{}" {}'.format(name.replace('"', '""'), "FLOAT" if name in numeric else "TEXT")
        for name in cases[0]
    )


def in_sqlite(path, cases):
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(f"CREATE TABLE cases ({_columns(cases)})")
        marks = ", ".join("?" * len(cases[0]))
        db.executemany(f"INSERT INTO cases VALUES ({marks})", [[*c.values()] for c in cases])
        return [row[-2:] for row in db.execute(path.read_bytes().decode())]


def in_postgres(db, path, cases):
    db.execute(f"DROP TABLE IF EXISTS cases; CREATE TABLE cases ({_columns(cases)})")
    with db.cursor().copy("COPY cases FROM STDIN") as copy:
        for case in cases:
            copy.write_row([*case.values()])
    return [row[-2:] for row in db.execute(path.read_bytes())]


def in_clips(path, cases, inputs):
    import clips

    engine = clips.Environment()
    engine.load(str(path))
    template = engine.find_template("case")
    slots = dict(zip(inputs, [slot.name for slot in template.slots][1:], strict=True))
    for number, case in enumerate(cases):
        template.assert_fact(
            id=number, **{slots[n]: case[n] for n in inputs if case[n] is not None}
        )
    engine.run()
    answers = {
        fact["id"]: (
            fact["status"],
            None if type(fact["decision"]) is clips.Symbol else fact["decision"],
        )
        for fact in engine.find_template("answer").facts()
    }
    return [answers[number] for number in range(len(cases))]


def in_pmml(path, cases):
    import json

    from pypmml import Model

    model = Model.fromString(path.read_bytes().decode())
    status, decision = model.outputNames
    given = [{name: value for name, value in case.items() if value is not None} for case in cases]
    return [(row[status], row[decision]) for row in json.loads(model.predict(json.dumps(given)))]


def in_dmn(path, cases):
    """pyDMNrules takes the first hit of an ANY table, so collect them, and check as DMN says."""
    from pyDMNrules import DMN as Engine

    root = ElementTree.parse(path).getroot()
    *_, before, last = [None, *root.findall(f"{DMN}decision")]
    table = last.find(f"{DMN}decisionTable")
    policy = table.get("hitPolicy")
    if policy == "ANY":
        table.set("hitPolicy", "COLLECT")
    engine = Engine()
    assert engine.useXML(ElementTree.tostring(root, "unicode")) == {}
    names = {e.get("label", e.get("name")): e.get("name") for e in root.findall(f"{DMN}inputData")}
    answers = []
    for case in cases:
        problems, steps = engine.decide({names[name]: case[name] for name in names})
        assert all(each.startswith("No rules matched") for each in problems.get("errors", ()))
        steps = steps if isinstance(steps, list) else [steps]
        results = steps[-1]["Result"] if steps and steps[-1] else {}
        found = results.get(last.get("name"))
        values = sorted(set(found)) if isinstance(found, list) else [found] if found else []
        if before is not None and before.get("name").endswith("_status"):
            status = results[before.get("name")]
        else:
            status = (
                "conflict"
                if policy == "ANY" and values[1:]
                else "decided"
                if values
                else "no_match"
            )
        answers.append((status, "; ".join(values) if status == "decided" else None))
    return answers
