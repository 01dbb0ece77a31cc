"""Every runnable export, in a real engine, against `kb`."""

import random
import shutil
import sqlite3
from contextlib import closing, nullcontext
from functools import partial

import pytest
from hypothesis import Phase, given, settings

import kb
from kb.exchange.exporting import export
from tests.exchange import engines, systems
from tests.exchange.systems import answers, every, written
from tests.plain_rules import plain_systems

SUFFIXES = {"sqlite": "sql", "postgres": "sql", "clips": "clp", "pmml": "pmml", "dmn": "dmn"}
MODULES = {
    "sqlite": "sqlite3",
    "postgres": "psycopg",
    "clips": "clips",
    "pmml": "pypmml",
    "dmn": "pyDMNrules",
}
databases = pytest.mark.parametrize("engine", ["sqlite", "postgres"], indirect=True)
# pyDMNrules finds names and operators by searching the text of a cell, even inside strings.
strict_engines = pytest.mark.parametrize("engine", [*MODULES][:-1], indirect=True)


class Engine:
    def __init__(self, name, path, db):
        self.name, self.path, self.db = name, path, db

    def run(self, system, goal, cases):
        export(system, self.path, goal=goal)
        return {
            "sqlite": engines.in_sqlite,
            "postgres": partial(engines.in_postgres, self.db),
            "clips": partial(engines.in_clips, inputs=system.inputs(goal)),
            "pmml": engines.in_pmml,
            "dmn": engines.in_dmn,
        }[self.name](self.path, cases)

    def check(self, system, goal, cases):
        if self.name == "dmn":  # by far the slowest
            cases = random.Random(0).sample(cases, min(len(cases), 12))
        wanted = answers(system, goal, cases)
        assert self.run(system, goal, cases) == wanted
        return {status for status, _ in wanted}


@pytest.fixture(scope="module", params=MODULES)
def engine(request, need, tmp_path_factory):
    name = request.param
    need(engines.installed(MODULES[name]), MODULES[name])
    need(name != "pmml" or shutil.which("java"), "Java")
    need(name != "postgres" or engines.postgres_programs(), "a PostgreSQL server")
    with engines.postgres_server() if name == "postgres" else nullcontext() as db:
        yield Engine(name, tmp_path_factory.mktemp(name) / f"rules.{SUFFIXES[name]}", db)


@strict_engines
def test_random_chains_with_awkward_names_and_values(engine):
    n_systems, n_steps = (40, 4) if engine.path.suffix == ".sql" else (10, 3)

    @settings(max_examples=n_systems, phases=[Phase.generate])
    @given(plain_systems(most_steps=n_steps))
    def check(plain):
        system, goal, cases = systems.made_awkward(plain)
        engine.check(system, goal, cases[:: 1 if engine.path.suffix == ".sql" else 5])

    check()


@pytest.mark.parametrize("engine", ["dmn"], indirect=True)
@settings(max_examples=8, phases=[Phase.generate])
@given(plain_systems(most_steps=1))
def test_random_decisions_in_dmn(engine, plain):
    engine.check(plain.system(), plain.goal, systems.completions({}))


@pytest.mark.parametrize("text", ["=1+1", "<b>x</b>", "it's", "p & q"])
def test_text_stays_text(engine, text):
    system = written(f'if a = "{text}" then d = "{text}"')
    assert len(engine.check(system, None, every(a=[text, "2", "x"]))) == 2


@pytest.mark.parametrize("method", systems.LEARNING)
def test_learned_rules_alone_and_before_written_ones(engine, method):
    learned = kb.induce(systems.noisy_table(), **systems.LEARNING[method])
    system = written(systems.AFTER_LEARNING, table=learned)
    assert "decided" in engine.check(system, "grade", systems.LEARNED_CASES)
    if engine.name != "dmn" or method == "weighted":
        engine.check(system, "action", systems.LEARNED_CASES)


@strict_engines
def test_dates_intervals_and_numbers_that_rules_conclude(engine):
    assert engine.check(written(systems.KINDS), "d", systems.KINDS_CASES) == {"decided", "no_match"}


@strict_engines
def test_a_value_outside_a_declared_list_is_invalid(engine):
    system = written("attribute a: p, q\nif a != p then d = x")
    found = engine.run(system, None, every(a=["q", "other", None]))
    assert found == [("decided", "x"), ("invalid", None), ("no_match", None)]


@strict_engines
def test_many_priorities(engine):
    lines = [f"if n >= {n} then d = v{n % 3} priority {n // 2}" for n in range(80)]
    system = written("\n".join(["policy d: priority", *lines]))
    assert len(engine.check(system, None, every(n=[-1.0, 0.0, 1.0, 40.0, 79.0]))) == 3


@strict_engines
def test_many_voting_rules(engine):
    lines = [f"if n >= {n} then d = v{n % 2} score 0.1" for n in range(80)]
    system = written("\n".join(["policy d: vote", *lines]))
    assert len(engine.check(system, None, every(n=[-1.0, 0.0, 1.0, 78.0, 79.0]))) == 3


@databases
@pytest.mark.parametrize("policy", ["agree", "vote"])
def test_thousands_of_rules(engine, policy):
    lines = [f"if n = {n} or m = {n} then d = v{n % 2}" for n in range(2_500)]
    system = written("\n".join([f"policy d: {policy}", *lines]))
    assert len(engine.check(system, None, every(n=[0.0, 2_499.0, None], m=[1_234.0, None]))) == 3


@databases
def test_a_long_chain_of_ambiguous_steps(engine):
    lines = [
        f"if s{n} = x then s{n + 1} in {{x, y}}\nif s{n} = y then s{n + 1} = y" for n in range(30)
    ]
    assert len(engine.check(written("\n".join(lines)), None, every(s0=["x", "y", None]))) == 3


def test_sqlite_reads_every_bound_as_the_same_float(tmp_path):
    rng = random.Random(0)
    bounds = [rng.uniform(0, 1000) for _ in range(300)] + [0.215658, 2.015658e-7]
    system = written("\n".join(f"if n = {bound!r} then d = x" for bound in bounds))
    assert Engine("sqlite", tmp_path / "r.sql", None).check(system, None, every(n=bounds)) == {
        "decided"
    }


@pytest.mark.parametrize(
    ("name", "columns"),
    [("n", ["case_number", "id", "n"]), ("status", ["case_number", "status_2"])],
)
def test_sql_over_an_imported_csv_keeps_its_order_and_columns(tmp_path, name, columns):
    text = f"attribute {name}: integer\nif {name} < 5 then d = x\nif {name} is missing then d = y"
    export(written(text), tmp_path / "r.sql")
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(f"CREATE TABLE cases (id TEXT, {name} TEXT)")
        db.execute("INSERT INTO cases VALUES ('z', '10'), ('a', '4'), ('m', ''), ('b', '2.5')")
        rows = db.execute((tmp_path / "r.sql").read_text("utf-8"))
        assert [each[0] for each in rows.description] == [*columns, "status", "decision"]
        assert [row[-3:] for row in rows] == [
            ("10", "no_match", None),
            ("4", "decided", "x"),
            ("", "decided", "y"),
            ("2.5", "invalid", None),
        ]
        db.execute(f"ALTER TABLE cases DROP COLUMN {name}")
        with pytest.raises(sqlite3.OperationalError, match="no such column"):
            db.execute((tmp_path / "r.sql").read_text("utf-8"))
