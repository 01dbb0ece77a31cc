"""Every runnable export, in a real engine, against `kb`."""

import random
import sqlite3
from contextlib import closing

import pytest
from hypothesis import Phase, given, settings

import kb
from kb.exchange.exporting import export
from kb.rules.inference.system import RuleSystem
from tests.exchange import engines, systems
from tests.exchange.systems import every, written
from tests.plain_rules import plain_systems

databases = pytest.mark.parametrize("engine", ["sqlite", "postgres"], indirect=True)


def test_random_chains_with_awkward_names_and_values(engine):
    n_systems, n_steps = (12, 4) if engine.path.suffix == ".sql" else (5, 3)

    @settings(max_examples=n_systems, phases=[Phase.generate])
    @given(plain_systems(most_steps=n_steps))
    def check(plain):
        system, goal, cases = systems.made_awkward(plain)
        engine.check(system, goal, cases)

    check()


@pytest.mark.parametrize("text", ["=1+1", "<b>x</b>", "it's", "p & q"])
def test_text_stays_text(engine, text):
    system = written(f'if a = "{text}" then d = "{text}"')
    assert len(engine.check(system, None, every(a=[text, "2", "x"]))) == 2


@pytest.mark.parametrize("method", systems.LEARNING)
def test_learned_rules_alone_and_before_written_ones(engine, method):
    system, cases = written(systems.AFTER_LEARNING, method), systems.LEARNED_CASES
    assert "decided" in engine.check(system, "grade", cases)
    engine.check(system, "action", cases)


def test_dates_intervals_and_numbers_that_rules_conclude(engine):
    assert engine.check(written(systems.KINDS), "d", systems.KINDS_CASES) == {"decided", "no_match"}


def test_a_value_outside_a_declared_list_is_invalid(engine):
    system = written("optional attribute a: p, q\nif a != p then d = x")
    found = engine.run(system, None, every(a=["q", "other", None]))
    assert found == [("decided", "x"), ("invalid", None), ("no_match", None)]


@pytest.mark.parametrize("n_rules", [40, 80])
def test_many_priorities(engine, n_rules):
    lines = [f"if n >= {n} then d = v{n % 3} priority {n // 2}" for n in range(n_rules)]
    system = written("\n".join(["policy d: priority", *lines]))
    assert len(engine.check(system, None, every(n=[-1.0, 0.0, 1.0, 40.0, 79.0]))) == 3


def test_many_voting_rules(engine):
    lines = [f"if n >= {n} then d = v{n % 2} score 0.1" for n in range(80)]
    system = written("\n".join(["policy d: vote", *lines]))
    assert len(engine.check(system, None, every(n=[-1.0, 0.0, 1.0, 78.0, 79.0]))) == 3


@databases
def test_more_voting_rules_than_a_query_has_columns(engine):
    lines = [f"if n = {n} or m = {n} then d = v{n % 2}" for n in range(1_650)]
    lines += ["optional attribute n: number", "optional attribute m: number"]
    system = written("\n".join(["policy d: vote", *lines]))
    assert len(engine.check(system, None, every(n=[0.0, 1_649.0, None], m=[1_234.0, None]))) == 3


@databases
def test_a_long_chain_of_ambiguous_steps(engine):
    lines = [
        f"if s{n} = x then s{n + 1} in {{x, y}}\nif s{n} = y then s{n + 1} = y" for n in range(30)
    ]
    lines.append("optional attribute s0: symbol")
    assert len(engine.check(written("\n".join(lines)), None, every(s0=["x", "y", None]))) == 3


@databases
def test_every_bound_is_read_as_the_same_float(engine):
    rng = random.Random(0)
    bounds = [rng.uniform(0, 1000) for _ in range(300)] + [0.215658, 2.015658e-7]
    system = written("\n".join(f"if n = {bound!r} then d = x" for bound in bounds))
    assert engine.check(system, None, every(n=bounds)) == {"decided"}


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


@pytest.mark.parametrize("engine", ["sqlite", "clips", "pmml"], indirect=True)
def test_a_class_keeps_its_spelling(engine):
    table = kb.read_table({"a": ["p", "q", "r"], "d": ["1.0", "007", "True"]})
    found = engine.run(RuleSystem({"table": kb.induce(table)}), "d", every(a=["p", "q", "r"]))
    assert [decision for _, decision in found] == ["1.0", "007", "True"]


def test_a_goal_without_inputs(engine):
    assert engine.check(written("attribute a: symbol\nalways d = x"), "d", [{"a": "p"}]) == {
        "decided"
    }


def test_attributes_named_as_functions_and_types_are(engine):
    words = ["list", "string", "sum", "item", "fired", "number", "replace", "id", "any", "d_rules"]
    lines = [f'if "{word}" = p then d = x' for word in words]
    lines.append('if "date" < 2024-01-01 and "time" < 08:00 and count > 1 then d = y')
    case = dict.fromkeys(words, "q") | {"date": "2023-01-01", "time": "07:00:00", "count": 2.0}
    statuses = engine.check(written("\n".join(lines)), "d", [case, case | {"list": "p"}])
    assert statuses == {"decided", "conflict"}
    if engine.name == "dmn":
        names = engines.dmn_names(engine.path.read_text("utf-8"), "inputData")
        assert (names["date"], names["count"]) == ("date_2", "count")


def test_a_long_formula(engine):
    n_terms = 12 if engine.name == "dmn" else 120  # Drools is slow to parse it
    terms = " + ".join(f"{'ab'[n % 2]} * 0.{n}1" for n in range(n_terms))
    system = written(f"attribute a: integer\nattribute b: integer\nlet d = {terms}")
    engine.check(system, "d", [{"a": 3, "b": -7}])
