"""The published and worked examples."""

import numpy as np
import pytest

from kb.reduction.approximations import approximate
from kb.reduction.description import describe
from kb.reduction.matrix import matrix
from kb.reduction.reducts import core, reducts
from kb.tables.reading import read_table
from tests.plain_theory import CRITERIA
from tests.reduction.regions import positive_region

TABLES = ("flu", "weather", "significance", "criteria", "simplified")


@pytest.fixture
def worked(data):
    return lambda name, **options: read_table(data / f"{name}.csv", symbolic=True, **options)


@pytest.mark.parametrize("name", TABLES)
def test_measures_and_positive_region(worked, expected, name):
    table, wanted = worked(name), expected[name]
    measures = describe(table).measures
    assert {key: round(measures[key], 6) for key in wanted["measures"]} == wanted["measures"]
    assert measures["granulation"] == measures["liang"]
    assert positive_region(table) == wanted["positive_region"]


@pytest.mark.parametrize("name", TABLES)
def test_reducts_and_cores(worked, expected, name):
    table, wanted = worked(name), expected[name]
    assert list(wanted["reducts"]) == [*CRITERIA, "vprs 0.65"]
    for key, listed in wanted["reducts"].items():
        asked = dict(zip(("criterion", "precision"), key.split(), strict=False))
        found = reducts(table, **asked)
        assert sorted(map(" ".join, found)) == listed
        assert found.complete
        assert " ".join(found.core) == " ".join(core(table, **asked)) == wanted["core"][key]


def test_flu_approximation(worked):
    regions = approximate(worked("flu"), objects=[3, 4, 5, 6])
    assert (regions.lower, regions.upper) == ([3, 4, 6], [2, 3, 4, 5, 6])
    assert (regions.boundary, regions.negative) == ([2, 5], [1])
    assert (regions.accuracy, regions.exact) == (0.6, False)


@pytest.mark.parametrize(("value", "lower", "upper"), [("yes", 3, 5), ("no", 1, 3)])
def test_flu_classes(worked, value, lower, upper):
    regions = approximate(worked("flu"), value)
    assert (len(regions.lower), len(regions.upper)) == (lower, upper)


def test_shannon_sees_a_gain_that_dependency_misses(worked):
    table = worked("significance")
    before, after = (describe(table, attributes=list(names)) for names in ("ab", "abc"))
    assert before.measures["dependency"] == after.measures["dependency"] == pytest.approx(2 / 9)
    assert [round(each.measures["shannon"], 6) for each in (before, after)] == [0.671316, 0.666667]
    gain = before.significance[2].outer
    assert (gain["dependency"], round(gain["shannon"], 5)) == (0, 0.00465)
    assert after.significance[2].inner == pytest.approx(gain)


def test_flu_function(worked):
    assert matrix(worked("flu")).clauses == [("temperature",), ("headache", "muscle_pain")]


def test_flu_as_an_information_system(worked):
    table = worked("flu", decision=None)
    found = reducts(table)
    assert (list(found), found.criterion) == ([("headache", "temperature", "flu")], "absolute")
    about = describe(table)
    assert (about.decision, about.consistent, about.granules) == (None, None, 6)
    assert about.measures == pytest.approx({"entropy": np.log2(6)})


def test_weather_without_outlook(worked):
    rest = ["temperature", "humidity", "windy"]
    assert positive_region(worked("weather"), rest) == [2, 5, 9, 10, 11, 13]


def test_simplified_matrix(worked):
    made = matrix(worked("simplified"), simplified=True)
    assert made.sizes == {"IDM": 40, "IDM′": 20, "SIDM": 7}
    assert len(made.entries) == 7
    assert {e.attributes for e in made.entries if not e.attributes[1:]} == {("c1",), ("c2",)}


def test_the_plain_matrix_can_give_a_larger_core_than_the_positive_region(worked):
    table = worked("criteria")
    assert set(core(table, criterion="positive")) < set(core(table, criterion="discernibility"))


def test_vprs_keeps_a_count_that_vprs_lower_does_not(worked):
    table = worked("significance")
    assert list(reducts(table, criterion="vprs", precision=0.65)) == [()]
    assert list(reducts(table, precision=0.65)) == [("a", "e")]


def test_several_decisions_act_as_one(worked):
    table = worked("flu", decision=["temperature", "flu"])
    assert describe(table).classes == {
        "high+no": 1,
        "high+yes": 2,
        "normal+no": 1,
        "very high+yes": 2,
    }
    assert positive_region(table) == [3]
    assert list(reducts(table)) == [("headache", "muscle_pain")]
