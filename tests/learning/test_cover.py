import operator
from functools import lru_cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kb.errors import OptionError
from kb.reduction.granules import Granules
from kb.rules.induction import cover, regions
from kb.rules.induction.methods import induce
from kb.rules.induction.survey import Survey
from kb.runtime.budget import watching
from kb.tables.discretize import discretize
from kb.tables.reading import read_table
from tests.learning.tables import generalized, tables
from tests.reduction.test_relevance import noisy_iris

OPS = {"=": operator.eq, ">=": operator.ge, "<": operator.lt}


@lru_cache(maxsize=4096)
def passing(column, op, bound, lenient):
    known = [op != "missing" and OPS[op](value, bound) for value in column.values]
    return np.array([op == "missing" or lenient, *known])[column.codes]


def matched(table, conditions, *, lenient=False):
    meets = np.ones(len(table), bool)
    for name, op, bound, _ in conditions:
        meets &= passing(table.conditions[table.names.index(name)], op, bound, lenient)
    return set(np.flatnonzero(meets).tolist())


def without_each(conditions):
    return [conditions[:i] + conditions[i + 1 :] for i in range(len(conditions))]


def check_cover(table, rules, decisions):
    def valid(conditions, values):
        if table.tolerant:
            rows = matched(table, conditions, lenient=True)
            return all(table.decision.value(row) in values for row in rows)
        return all(decisions[row] == values for row in matched(table, conditions))

    hits, covered = np.zeros(len(table), int), []
    for rule in rules:
        values = set(rule.conclusion.values)
        assert valid(rule.conditions, values)
        assert not any(valid(fewer, values) for fewer in without_each(rule.conditions))
        covered.append([row for row in matched(table, rule.conditions) if decisions[row] == values])
        hits[covered[-1]] += 1
    assert rules.complete
    assert hits.all()
    assert all((hits[rows] == 1).any() for rows in covered)


@given(table=tables(), small=st.booleans())
def test_rules_are_valid_minimal_and_needed(both_ways, monkeypatch, table, small):
    monkeypatch.setattr(regions, "_MAX_IN_A_REGION", 3 if small else 100)
    monkeypatch.setattr(cover, "_STEPS_A_CALL", 1 if small else 10**8)
    check_cover(table, induce(table, method="cover"), generalized(table))


def noisy(n_rows, missing="value"):
    random = np.random.default_rng(1)
    x, y = random.integers(1000, size=(2, n_rows)).astype(float)
    code, colour = random.integers(300, size=n_rows), random.integers(3, size=n_rows)
    classes = (x > 400) * 1 + (colour == 1) * (y < 700)
    classes[random.random(n_rows) < 0.02] = 3
    x[random.random(n_rows) < 0.05] = np.nan
    columns = {"x": x, "y": y, "code": code, "colour": colour, "d": classes}
    return read_table(columns, types={"code": "symbol", "colour": "symbol"}, missing=missing)


@pytest.mark.parametrize("missing", ["value", "any"])
def test_many_chunks_regions_and_levels(monkeypatch, missing):
    monkeypatch.setattr(regions, "_MAX_IN_A_REGION", 1500)
    table = discretize(noisy(7000, missing), method="frequency", bins=500)
    rules = induce(table, method="cover", jobs=1)
    granules = Granules(table)
    sets = [{table.decision.values[c] for c in each} for each in granules.generalized.sets]
    check_cover(
        table, rules, [sets[label] for label in granules.generalized.labels[granules.of_row]]
    )
    assert str(induce(table, method="cover", jobs=3)) == str(rules)


@given(tables(kinds=("symbol",), missing=("value",)))
def test_symbolic_rules_are_among_the_minimal_ones(table):
    minimal = {rule.text for rule in induce(table, method="minimal")}
    assert {rule.text for rule in induce(table, method="cover")} <= minimal


@given(table=tables(), precision=st.sampled_from([0.6, 0.75, 1]))
def test_rules_are_as_certain_as_asked(both_ways, table, precision):
    def certain(conditions, value):
        classes = [table.decision.value(row) for row in matched(table, conditions)]
        return classes.count(value) >= precision * len(classes)

    rules = induce(table, precision=precision)
    assert set().union(*(matched(table, r.conditions) for r in rules)) == set(range(len(table)))
    for rule in rules:
        assert len(rule.conclusion.scores) == len(rule.conclusion.values)
        if rule.deterministic:
            (value,) = rule.conclusion.values
            assert certain(rule.conditions, value)
            assert not any(certain(fewer, value) for fewer in without_each(rule.conditions))


def test_a_precision_looks_past_noise():
    table = read_table({"a": list("x" * 10 + "y" * 10), "d": list("p" * 9 + "q" * 11)})
    assert [rule.text for rule in induce(table, precision=0.9)] == [
        "if a = x then d = p score 0.818",
        "if a = y then d = q score 0.909",
    ]
    with pytest.raises(OptionError, match=r"above 0\.5"):
        induce(table, precision=0.5)


def test_a_stopped_search_keeps_its_valid_rules(monkeypatch):
    monkeypatch.setattr(cover, "_STEPS_A_CALL", 1)
    table = discretize(noisy(2000))
    with watching(lambda what, *_: what == "Rules found" and watch.stop.set()) as watch:
        rules = induce(table, method="cover")
    assert len(rules)
    assert not rules.complete
    assert all(rule.support == rule.evidence.matched for rule in rules)


@pytest.mark.parametrize(
    ("columns", "texts"),
    [
        ({"a": "xy", "d": "pq"}, ["if a = x then d = p", "if a = y then d = q"]),
        ({"a": "xy", "d": "pp"}, ["always d = p"]),
        (
            {"a": "xxyy", "b": "pqqp", "d": "ynnn"},
            ["if a = x and b = p then d = y", "if a = y then d = n", "if b = q then d = n"],
        ),
        (
            {"x": [0.1, 0.3, 0.30000000000000004, 9], "d": "llhh"},
            ["if x < 0.30000000000000004 then d = l", "if x >= 0.30000000000000004 then d = h"],
        ),
    ],
)
def test_small_tables(columns, texts):
    table = read_table({name: list(cells) for name, cells in columns.items()})
    assert [rule.text for rule in induce(table, method="cover")] == texts


def test_the_survey_of_a_learned_table_leaves_noise_out():
    survey = Survey(induce(noisy_iris(0), method="cover").origin.table())
    noise = {"n1", "n2", "n3"}
    assert not noise.intersection(*survey.reducts[:1])
    assert {name for name, share in survey.importance if not share} >= noise
