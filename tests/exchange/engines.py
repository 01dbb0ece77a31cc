"""Real engines. Each takes an exported file and cases, and gives the outputs of each by name."""

import importlib.util
import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from decimal import Decimal
from pathlib import Path
from unittest.mock import patch
from xml.etree import ElementTree

from kb.values.attribute import write_value

DMN = "{https://www.omg.org/spec/DMN/20191111/MODEL/}"
OUTPUTS = ("status", "decision", "probability", "reasons")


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


def as_text(value):
    """Write an engine's value as `kb` writes decisions."""
    if isinstance(value, list):
        return "; ".join(as_text(each) or "null" for each in value)
    if isinstance(value, Decimal):
        return format(value, "f").rstrip("0").rstrip(".") if value % 1 else str(int(value))
    return None if value is None else write_value(value)


def _create(cases):
    def type_of(name):
        values = [case[name] for case in cases]
        types = {bool: "BOOLEAN", float: "FLOAT", int: "BIGINT"}
        return next((sql for cls, sql in types.items() if cls in map(type, values)), "TEXT")

    columns = ('"{}" {}'.format(name.replace('"', '""'), type_of(name)) for name in cases[0])
    return f"CREATE TABLE cases ({', '.join(columns)})"


def _outputs(cursor):
    """The outputs are the last columns, so they win over an input of the same name."""
    names = [each[0] for each in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in cursor]


def in_sqlite(path, cases, create=None):
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(create or _create(cases))
        marks = ", ".join("?" * len(cases[0]))
        db.executemany(f"INSERT INTO cases VALUES ({marks})", [[*c.values()] for c in cases])
        return _outputs(db.execute(path.read_bytes().decode()))


def in_postgres(db, path, cases, create=None):
    db.execute(f"DROP TABLE IF EXISTS cases; {create or _create(cases)}")
    with db.cursor().copy("COPY cases FROM STDIN") as copy:
        for case in cases:
            copy.write_row([*case.values()])
    return _outputs(db.execute(path.read_bytes()))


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
        fact["id"]: {key: None if type(value) is clips.Symbol else value for key, value in fact}
        for fact in engine.find_template("answer").facts()
    }
    return [answers[number] for number in range(len(cases))]


@contextmanager
def java_server():
    """Run Java in a process of its own, where it leaves the signals of the tests alone."""
    from jpmml_evaluator.py4j import Py4JBackend

    # The models are small, so the optimizing compiler would cost more than it saves.
    with patch.dict(os.environ, JAVA_TOOL_OPTIONS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"):
        backend = Py4JBackend()
    try:
        yield backend
    finally:
        backend.destroyGateway()


def in_pmml(java, path, cases):
    import pandas as pd
    from jpmml_evaluator import make_evaluator

    model = make_evaluator(str(path), backend=java)
    names = dict(zip(OUTPUTS, [each.name for each in model.getOutputFields()], strict=False))
    frame, errors = model.evaluateAll(pd.DataFrame(cases, dtype=object), error_col=None)
    assert errors is None, errors.dropna().tolist()
    results = frame.astype(object).where(frame.notna(), None).to_dict("records")
    target = model.getTargetFields()[0].name
    for result in results:
        status, decision = result[names["status"]], result[names["decision"]]
        assert result[target] in ((decision, status) if status == "decided" else (status,))
    return [{word: result[name] for word, name in names.items()} for result in results]


def dmn_names(model, tag):
    """Return the names that a model gives to its elements, by those that `kb` has for them."""
    elements = ElementTree.fromstring(model).findall(f"{DMN}{tag}")
    return {each.get("label", each.get("name")): each.get("name") for each in elements}


def in_dmn(drools, path, cases):
    model = path.read_text("utf-8")
    assert drools.validate(model) == []
    inputs, goal = dmn_names(model, "inputData"), [*dmn_names(model, "decision").values()][-1]
    names = {word: goal if word == "decision" else f"{goal}_{word}" for word in OUTPUTS}
    contexts = [{inputs[name]: case[name] for name in inputs} for case in cases]
    return [
        {word: results.get(name) for word, name in names.items()}
        for results in drools.evaluate_all(model, contexts)
    ]
