from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kb.errors import LimitError, OptionError, TableError
from kb.reduction.losses import Losses
from kb.reduction.reducts import reducts
from kb.reduction.relations.base import Target
from kb.reduction.risk import certain as risk_certain
from kb.reduction.risk.regions import risk
from kb.reduction.similarity import pairs as similarity_pairs
from kb.reduction.similarity.classes import significance, tolerance_classes
from kb.reduction.similarity.relation import Similar
from kb.reduction.similarity.totals import Price, Shares, Total
from kb.runtime.budget import Budget, watching
from kb.tables.reading import read_table
from tests.risk.plain import Plain, losses, problems, scattered

OPTIONS = {"similarity": 0.5, "losses": "0,2,6,8,3,0"}
LOSSES = Losses.of(OPTIONS["losses"])


@pytest.fixture
def table(data):
    return read_table(data / "interval.csv")


def test_the_worked_table(table, expected, both_ways):
    right = expected["interval"]
    thresholds = [LOSSES.alpha, LOSSES.beta, LOSSES.gamma]
    assert [round(float(each), 6) for each in thresholds] == right["alpha_beta_gamma"]
    assert tolerance_classes(table, similarity=0.5) == right["tolerance_classes"]
    for names, value in right["risk"].items():
        assert round(risk(table, attributes=names.split(), **OPTIONS).risk, 6) == value
        share = significance(table, similarity=0.5, attributes=names.split())
        assert round(share, 6) == right["significance"][names]
    found = reducts(table, **OPTIONS)
    assert [" ".join(each) for each in found] == right["reducts"]
    assert (round(found.risk, 6), found.complete, found.optimal) == (
        right["least_risk"],
        True,
        True,
    )


@given(losses(), st.integers(0, 60).map(lambda n: Fraction(n, 60)))
def test_the_thresholds_give_the_cheapest_action(six, p):
    plain, found = Plain((), (), (), 1, six), Losses.of(map(float, six))
    for share in (p, found.alpha, found.beta, found.gamma):
        assert (found.prices(share), found.action(share)) == (
            plain.prices(share),
            plain.action(share),
        )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("3,2,6,8,3,0", "PP <= BP, found PP = 3 and BP = 2"),
        ("0,6,6,8,3,0", "BP < NP"),
        ("0,2,6,8,3,3.5", "NN <= BN, found NN = 3.5 and BN = 3"),
        ("0,2,6,3,3,0", "BN < PN"),
        ("0,2,6", "six numbers"),
        ("0,2,x,8,3,0", "for NP, found 'x'"),
        ("0,2,6,inf,3,0", "for PN"),
        ("nan,2,6,8,3,0", "for PP"),
    ],
)
def test_bad_losses_are_named(text, message):
    with pytest.raises(OptionError, match=message):
        Losses.of(text)


def check_measures(plain, subset):
    table, names, classes = plain.table, plain.names(subset), plain.classes(subset)
    level = {"similarity": float(plain.level), "attributes": names}
    assert tolerance_classes(table, **level) == [[row + 1 for row in rows] for rows in classes]
    similar, odd = Similar(float(plain.level)), Target(np.arange(len(table)) % 2 == 1)
    within, outside = similar.weigh(similar.prepare(table, Budget()).select(names), odd, Budget())
    assert within.tolist() == [sum(row % 2 for row in rows) for rows in classes]
    assert (within + outside).tolist() == list(map(len, classes))
    found = risk(table, attributes=names, **plain.options)
    assert found.risk == float(plain.risk(subset))
    assert found.significance == float(plain.significance(subset))
    actions = {number: action for action, objects in found.regions.items() for number in objects}
    assert actions == {n: plain.action(plain.share(rows)) for n, rows in enumerate(classes, 1)}


@given(problems(), st.data())
def test_measures_agree_with_the_definitions(plain, data):
    check_measures(plain, data.draw(st.sampled_from([(), *plain.subsets()])))


def test_classes_that_span_several_words():
    check_measures(scattered(150, 2, spread=6), (0, 1))


@given(problems())
def test_the_search_finds_exactly_the_least_risk_reducts(plain):
    (least, right), table = plain.reducts(), plain.table
    found = reducts(table, **plain.options)
    assert (list(found), found.risk, found.complete) == (right, float(least), True)
    assert set(found.core) == set.intersection(*map(set, right))
    (short,) = reducts(table, shortest=True, **plain.options)
    assert short in right and len(short) == len(right[0])
    one = reducts(table, limit=1, **plain.options)
    assert (len(one), one[0] in right, one.optimal, one.complete) == (
        1,
        True,
        True,
        len(right) == 1,
    )


@given(problems())
def test_the_heuristic_follows_its_definition(plain):
    found, right = reducts(plain.table, one=True, **plain.options), plain.heuristic()
    assert (list(found), found.risk) == ([plain.names(right)], float(plain.risk(right)))
    assert not found.optimal and not found.complete


def test_clauses_and_the_walk_agree_where_all_can_be_certain(monkeypatch):
    table = scattered(40, 10, spread=8).table
    by_clauses = reducts(table, **OPTIONS)
    monkeypatch.setattr(risk_certain, "suits", lambda _: False)
    assert list(by_clauses) == list(reducts(table, **OPTIONS))
    assert by_clauses.risk == 0 and len(by_clauses) > 20


def test_totals_that_floats_cannot_tell_apart():
    def total(*shares):
        tops, sizes = np.array(shares).T
        return Total(Price.of_share(3), Shares(tops, sizes, np.ones_like(tops)))

    one, other = total((1, 10), (2, 10), (3, 10)), total((3, 10), (2, 10), (1, 10))
    assert one.compare(other) == 0
    near, nearer = total((10**9 - 1, 10**9)), total((10**9, 10**9 + 1))
    assert near.estimate == nearer.estimate and near.compare(nearer) == -1


def test_losses_of_very_different_sizes_stay_exact():
    six = (0, 1e-30, 1e30, 1e40, 0.1, 0)
    plain = Plain(**vars(scattered(12, 4, spread=3)) | {"losses": Losses.of(six).exact})
    found = reducts(plain.table, **plain.options)
    assert (found.risk, list(found)) == (float(plain.reducts()[0]), plain.reducts()[1])


@pytest.mark.parametrize("when", ["Adding attributes", "Sets of attributes tried"])
def test_a_search_cut_short_claims_nothing(when):
    plain = scattered(60, 9, spread=2)
    with watching(lambda what, *_: what == when and watch.stop.set()) as watch:
        found = reducts(plain.table, **OPTIONS)
    assert (found.complete, found.optimal, found.core) == (False, False, None)
    assert bool(found) == (when != "Adding attributes") == (found.risk is not None)
    assert all(risk(plain.table, attributes=each, **OPTIONS).risk == found.risk for each in found)
    assert "not proved least" in repr(found)


def test_a_heuristic_cut_short_is_an_error(table):
    with watching() as watch, pytest.raises(LimitError, match="stopped"):
        watch.stop.set()
        reducts(table, one=True, **OPTIONS)


def test_workers_change_nothing():
    table = scattered(200, 6, spread=5).table
    with ThreadPoolExecutor(3) as executor:
        spread = reducts(table, jobs=3, executor=executor, **OPTIONS)
    assert spread.to_json() == reducts(table, jobs=1, **OPTIONS).to_json()


def test_symbols_are_never_related_in_pairs(monkeypatch, table):
    monkeypatch.setattr(similarity_pairs, "MAX_PAIRS", 100)
    with pytest.raises(LimitError, match="10 objects are too many"):
        risk(table, **OPTIONS)
    random = np.random.default_rng(0)
    cells = random.integers(0, 4, (7, 50_000))
    noisy = (cells[0] + cells[1] > 3) ^ (random.random(50_000) < 0.1)
    columns = dict(zip("abcdefgh", [*cells, noisy], strict=True))
    found = reducts(read_table(columns, symbolic=True), losses=LOSSES, seconds=None)
    assert found.complete and {"a", "b"} <= set(found.core)


def test_numbers_are_cut_in_an_ordinary_table_and_are_points_beside_intervals():
    columns = {"age": [20, 35, 70, 81], "class": list("ppqq")}
    assert tolerance_classes(read_table(columns))[0] == [1, 2]
    assert tolerance_classes(read_table({"load": ["[1,2]"] * 4} | columns), similarity=0.5)[0] == [
        1
    ]


def test_what_risk_needs(table, data):
    with pytest.raises(OptionError, match="needs losses="):
        risk(table, losses=None)
    with pytest.raises(TableError, match="decision"):
        risk(read_table(data / "interval.csv", decision=None), **OPTIONS)
    with pytest.raises(TableError, match="at least one condition"):
        risk(table.select([]), **OPTIONS)
