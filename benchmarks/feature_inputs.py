"""The generated files on which benchmarks/features.py times each feature."""

import json
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

import kb
from benchmarks import workloads
from benchmarks.systems import random_rules

N_REGIONS = 10
GRADES = [f"a{place}" for place in range(8)]
LISTS = """
let total = sum(for line in lines return line.price * line.quantity)
let dear = count(lines[price > 50])
if total > 800 or dear > 3 then review = true
otherwise review = false
"""


def symbols(n_rows):
    columns = workloads.table(n_rows, 20)
    return pl.DataFrame(columns).select(pl.format("v{}", name).alias(name) for name in columns)


def measurements(n_rows):
    """Twelve numbers, and two classes that follow some of them, with noise."""
    columns = workloads.table(n_rows, 12, n_values=1000, n_classes=2, noise=0.2)
    return pl.DataFrame(columns).select(pl.exclude("d") / 10, d=pl.format("c{}", "d"))


def weighted(n_rows):
    weights = np.random.default_rng(0).integers(1, 9, n_rows)
    return measurements(n_rows).insert_column(0, pl.Series("n", weights))


def grades(n_rows):
    """Grades from 0 to 4, and a class that mostly rises with the first four."""
    random = np.random.default_rng(0)
    cells = random.integers(0, 5, (len(GRADES), n_rows))
    classes = np.digitize(cells[:4].sum(axis=0) + random.normal(0, 0.3, n_rows), [6.5, 9.5])
    return pl.DataFrame({**dict(zip(GRADES, cells, strict=True)), "d": classes})


def applicants(n_cases):
    return pl.DataFrame(workloads.applicants(n_cases))


def orders(n_cases):
    numbers = np.random.default_rng(0).integers(1, (100, 6), (n_cases, 5, 2)).tolist()
    lines = ([{"price": price, "quantity": count} for price, count in each] for each in numbers)
    return "\n".join(json.dumps({"lines": each}) for each in lines)


def formulas(_):
    lets = [f"let {name} = {text}" for name, text in workloads.FORMULAS.items()]
    return "\n".join([*lets, "if score < 10 then band = low", "otherwise band = high"])


def tariff(n_rules):
    """A decision table by region and range of amounts, with no overlap."""
    starts = [10 * (row // N_REGIONS) for row in range(n_rules)]
    return pl.DataFrame(
        {
            "region": [f"r{row % N_REGIONS}" for row in range(n_rules)],
            "amount": [f"[{start}..{start + 10})" for start in starts],
            "then band": [f"b{row % 7}" for row in range(n_rules)],
        }
    )


def tariff_tests(n_rules):
    rows = range(n_rules)
    return tariff(n_rules).select(
        "region", amount=pl.Series(10 * (row // N_REGIONS) for row in rows), band="then band"
    )


def score(n_terms, threshold=1.0):
    """A sum of points over numbers with ranges, and a decision by that sum."""
    lines = ["policy points: sum", "attribute risk: low < high"]
    for term in range(n_terms):
        lines.append(f"attribute x{term}: number from 0 to 100")
        lines.append(f"if x{term} * 2 >= {20 + 7 * term % 150} then points = {1 + term % 3}")
    lines += [f"if points >= {threshold * n_terms} then risk = high", "otherwise risk = low"]
    return "\n".join(lines)


def score_case(n_terms):
    return json.dumps({f"x{term}": 0 for term in range(n_terms)})


def assertions(_):
    return "assert fair: risk increases with x0\nassert few: if risk = high then points > 0"


def text(make):
    return lambda path, size, made: path.write_text(make(size), encoding="utf-8")


def csv(make):
    return lambda path, size, made: make(size).write_csv(path)


def converted(path, size, made):
    kb.write_table(kb.read_table(symbols(size)), path)


def database(path, size, made):
    frame = symbols(size)
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(f"create table t ({', '.join(frame.columns)})")
        connection.executemany(
            f"insert into t values ({','.join('?' * frame.width)})", frame.rows()
        )


def base_of(name):
    return lambda path, size, made: kb.KnowledgeBase(path).add(made(name))


def two_tariffs(path, size, made):
    base = kb.KnowledgeBase(path)
    base.add(made("tariff.csv"))
    base.add("more.rules", text="if amount < 0 then band = b0")


def two_scores(path, size, made):
    for threshold in (1.2, 1.0):
        kb.KnowledgeBase(path).add("score.rules", text=score(size, threshold))


def exported(path, size, made):
    kb.KnowledgeBase(made("tariff.kb")).export(path)


def learned(path, size, made):
    kb.KnowledgeBase(path).learn(made("numbers.csv"), method="weighted")


def recorded(path, size, made):
    base = kb.KnowledgeBase(path)
    base.add(made("formulas.rules"))
    base.classify_many(made("few.csv"), record=True)


class Input(NamedTuple):
    """`write` takes a path, a size, and a function that gives the path of another input."""

    write: Callable[[Path, int, Callable[[str], Path]], object]
    usual_size: int = 0
    unit: str = ""


INPUTS = {
    "symbols.csv": Input(csv(symbols), 2000, "rows"),
    "symbols.xlsx": Input(converted, 2000, "rows"),
    "symbols.parquet": Input(converted, 10_000, "rows"),
    "symbols.jsonl": Input(converted, 10_000, "rows"),
    "symbols.arff": Input(converted, 10_000, "rows"),
    "symbols.db": Input(database, 10_000, "rows"),
    "numbers.csv": Input(csv(measurements), 2000, "rows"),
    "weights.csv": Input(csv(weighted), 2000, "rows"),
    "sample.csv": Input(csv(measurements), 500, "rows"),
    "grades.csv": Input(csv(grades), 500, "rows"),
    "learned.kb": Input(learned, 2000, "rows"),
    "many.rules": Input(text(random_rules), 500, "rules"),
    "tariff.csv": Input(csv(tariff), 200, "rules"),
    "tariff.kb": Input(two_tariffs, 200, "rules"),
    "tariff.dmn": Input(exported, 200, "rules"),
    "tests.csv": Input(csv(tariff_tests), 200, "tests"),
    "score.kb": Input(two_scores, 6, "terms"),
    "case.json": Input(text(score_case), 6, "terms"),
    "claims.rules": Input(text(assertions)),
    "formulas.rules": Input(text(formulas)),
    "formulas.kb": Input(base_of("formulas.rules")),
    "applicants.csv": Input(csv(applicants), 10_000, "cases"),
    "few.csv": Input(csv(applicants), 1000, "cases"),
    "recorded.kb": Input(recorded, 1000, "records"),
    "lists.rules": Input(text(lambda _: LISTS)),
    "lists.kb": Input(base_of("lists.rules")),
    "orders.jsonl": Input(text(orders), 500, "cases"),
}


def size_of(name, scale):
    return max(2, round(INPUTS[name].usual_size * scale))


def input_path(name, scale, folder):
    """Return the path of an input at a multiple of its usual size. It is written only once."""
    path = Path(folder, str(scale), name)
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        INPUTS[name].write(
            path, size_of(name, scale), lambda other: input_path(other, scale, folder)
        )
    return path
