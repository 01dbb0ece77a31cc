import shutil
from functools import partial

import pytest

from tests.exchange import engines
from tests.exchange.drools import PROGRAM, drools_server
from tests.exchange.systems import answers, exported

SUFFIXES = {"sqlite": "sql", "postgres": "sql", "clips": "clp", "pmml": "pmml", "dmn": "dmn"}
SERVERS = {"postgres": "postgres", "pmml": "java", "dmn": "drools"}


class Engine:
    def __init__(self, name, path, server):
        self.name, self.path, self.server = name, path, server

    def export(self, system, goal=None, **options):
        self.path.write_bytes(exported(system, self.path.suffix, goal, **options))

    def outputs(self, system, goal, cases, **options):
        """Export a goal, and return the engine's outputs for each case."""
        self.export(system, goal, **options)
        return {
            "sqlite": engines.in_sqlite,
            "postgres": partial(engines.in_postgres, self.server),
            "clips": partial(engines.in_clips, inputs=system.inputs(goal)),
            "pmml": partial(engines.in_pmml, self.server),
            "dmn": partial(engines.in_dmn, self.server),
        }[self.name](self.path, cases)

    def run(self, system, goal, cases, **options):
        found = self.outputs(system, goal, cases, **options)
        return [(each["status"], engines.as_text(each["decision"])) for each in found]

    def check(self, system, goal, cases, **options):
        """Hold the engine to the answers of `kb`, and return their statuses."""
        wanted = answers(system, goal, cases)
        assert self.run(system, goal, cases, **options) == wanted
        return {status for status, _ in wanted}


@pytest.fixture(scope="session")
def drools(need):
    need(PROGRAM, "Drools, as jitexecutor on the PATH")
    with drools_server() as server:
        yield server


@pytest.fixture(scope="session")
def postgres(need):
    need(engines.installed("psycopg") and engines.postgres_programs(), "a PostgreSQL server")
    with engines.postgres_server() as db:
        yield db


@pytest.fixture(scope="session")
def java(need):
    need(engines.installed("jpmml_evaluator") and shutil.which("java"), "Java and jpmml-evaluator")
    with engines.java_server() as server:
        yield server


@pytest.fixture(params=SUFFIXES)
def engine(request, need, tmp_path):
    name = request.param
    need(name != "clips" or engines.installed("clips"), "clipspy")
    server = request.getfixturevalue(SERVERS[name]) if name in SERVERS else None
    return Engine(name, tmp_path / f"rules.{SUFFIXES[name]}", server)
