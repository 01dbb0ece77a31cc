import random
import shutil
from functools import partial

import pytest

from kb.exchange.exporting import export
from tests.exchange import engines
from tests.exchange.drools import PROGRAM, drools_server
from tests.exchange.systems import answers

SUFFIXES = {"sqlite": "sql", "postgres": "sql", "clips": "clp", "pmml": "pmml", "dmn": "dmn"}
SERVERS = {"postgres": "postgres", "pmml": "java", "dmn": "drools"}


class Engine:
    def __init__(self, name, path, server):
        self.name, self.path, self.server = name, path, server

    def outputs(self, system, goal, cases, **options):
        """Export a goal, and return the engine's outputs for each case."""
        export(system, self.path, goal=goal, **options)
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

    def some(self, cases, most=8):
        """Thin out cases for Drools, which compiles the model anew for each."""
        if self.name != "dmn" or len(cases) <= most:
            return cases
        return random.Random(0).sample(cases, most)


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
