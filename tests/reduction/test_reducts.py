"""Reducts, cores and heuristics against brute force."""

from fractions import Fraction
from itertools import combinations, pairwise, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kb.errors import LimitError, OptionError, TableError
from kb.reduction import vprs
from kb.reduction.comparison import compare
from kb.reduction.functions.labelled import LabelledGranules
from kb.reduction.heuristics import STRATEGIES
from kb.reduction.reducts import core, reduct, reducts
from kb.runtime.budget import watching
from kb.tables.reading import read_table
from tests.plain_theory import CRITERIA, WITH_PRECISION, Plain, names, plains

ALL = CRITERIA + WITH_PRECISION
TOLERANT = ("absolute", "discernibility", "generalized", "positive")
precisions = st.sampled_from(
    [Fraction(n, d) for n, d in [(2, 3), (3, 5), (3, 4), (11, 20), (1, 1)]]
)
few = settings(max_examples=settings().max_examples // 3)


def ask(plain, criterion, precision):
    """Return the options for the product, and the reducts by brute force."""
    asked = {"criterion": criterion} | ({"precision": precision} if "vprs" in criterion else {})
    return asked, [names(each) for each in plain.reducts(criterion, precision)]


def check_all(plain, criterion, precision=1):
    table, (asked, wanted) = plain.table(), ask(plain, criterion, precision)
    shared = tuple(name for name in table.names if all(name in each for each in wanted))
    for engine in ("auto",) if criterion == "vprs" else ("pyeda", "kernel"):
        found = reducts(table, engine=engine, **asked)
        assert (list(found), found.complete, found.core) == (wanted, True, shared)
        assert engine in ("auto", found.engine)
    assert core(table, **asked) == shared
    for strategy in STRATEGIES:
        assert reduct(table, strategy=strategy, **asked) in wanted


def generated(seed, n_rows, n_attributes, n_values=3):
    cells = np.random.default_rng(seed).integers(n_values, size=(n_attributes + 1, n_rows))
    return read_table({f"a{at}": column for at, column in enumerate(cells)}, symbolic=True)


@pytest.mark.parametrize("criterion", ALL)
@few
@given(plain=plains(), precision=precisions)
def test_each_criterion(criterion, plain, precision):
    check_all(plain, criterion, precision)


@pytest.mark.parametrize("criterion", TOLERANT)
@few
@given(plain=plains(tolerant=True))
def test_missing_values_that_match_anything(criterion, plain):
    check_all(plain, criterion)


@given(
    st.tuples(plains(), st.sampled_from(ALL), precisions)
    | st.tuples(plains(tolerant=True), st.sampled_from(TOLERANT))
)
def test_the_kernels_that_criteria_share(both_ways, problem):
    check_all(*problem)


@pytest.fixture(params=["lazy", "scanned"])
def either_path(request, monkeypatch):
    """Search with clauses learned from failures alone, and again with all of them known."""
    if request.param == "lazy":
        monkeypatch.setattr(LabelledGranules, "scan", lambda self, most_steps=0: False)
    else:
        start = LabelledGranules.__init__
        monkeypatch.setattr(
            LabelledGranules, "__init__", lambda self, *given: (start(self, *given), self.scan())[0]
        )


@settings(max_examples=settings().max_examples // 2)
@given(plain=plains(most_attributes=6), criterion=st.sampled_from(ALL), drawn=st.data())
def test_bounds_and_optima(either_path, plain, criterion, drawn):
    table, (asked, wanted) = plain.table(), ask(plain, criterion, Fraction(2, 3))
    asked |= {} if criterion == "vprs" else {"engine": "kernel", "certify": True}
    asked["require"] = drawn.draw(st.sets(st.sampled_from(table.names), max_size=2))
    asked["max_size"] = most = drawn.draw(st.none() | st.integers(0, 4))
    costs = {name: drawn.draw(st.sampled_from([0, 0.1, 0.2, 0.3, 1, 7])) for name in table.names}
    within = [r for r in wanted if asked["require"] <= set(r) and (most is None or len(r) <= most)]

    found = reducts(table, **asked)
    assert (list(found), found.complete) == (within, True)
    assert set(found.core) == set.intersection(*map(set, wanted))
    assert found.certified is not False
    for goal, price in (
        ({"shortest": True}, len),
        ({"cost": costs}, lambda each: round(sum(map(costs.get, each)), 9)),
    ):
        best = reducts(table, **asked, **goal)
        assert best.optimal
        assert best.certified is not False
        assert set(best) <= set(within)
        assert list(map(price, best)) == sorted(map(price, within))[:1]
        assert best.cost == (price(best[0]) if "cost" in goal and within else None)


@few
@given(plain=plains(), criterion=st.sampled_from([*CRITERIA, "vprs-lower"]), drawn=st.data())
def test_more_than_64_attributes(both_ways, plain, criterion, drawn):
    """Constant columns change no reduct, but move the others into later words."""
    width = len(plain.attributes)
    places = sorted(drawn.draw(st.permutations([0, 63, 64, 65, 127, 128, 139]))[:width])
    spread = [dict(zip(places, row, strict=True)) for row in plain.rows]
    wide = Plain(tuple(tuple(r.get(at, "0") for at in range(140)) for r in spread), plain.decisions)
    asked, _ = ask(plain, criterion, Fraction(2, 3))
    wanted = [names(places[at] for at in r) for r in plain.reducts(criterion, Fraction(2, 3))]
    table = wide.table()
    assert list(reducts(table, engine="kernel", **asked)) == wanted
    assert reduct(table, **asked) in wanted


def test_a_wide_table_with_no_constant_column(either_path):
    table = generated(4, 11, 70)
    cells = np.array([column.codes for column in table.conditions]).T
    classes = table.decision.codes

    def holds(*places):
        keys = list(map(tuple, cells[:, places]))
        return len(set(keys)) == len(set(zip(keys, classes, strict=True)))

    assert not any(map(holds, range(70)))
    wanted = [names(pair) for pair in combinations(range(70), 2) if holds(*pair)]
    found = reducts(table, max_size=2, engine="kernel", certify=True)
    assert (list(found), found.certified) == (wanted, True)
    assert any(int(pair[1][1:]) >= 64 for pair in wanted)


def test_vprs_on_more_than_64_attributes():
    rows = tuple(("0",) * 66 + pair for pair in product("01", repeat=2))
    table = Plain(tuple((*row, row[-1]) for row in rows), tuple("xyxy")).table()
    found = reducts(table, criterion="vprs", precision=0.9, max_size=2)
    assert (list(found), found.complete, found.core) == ([("a67",), ("a68",)], True, ())


@settings(max_examples=settings().max_examples // 2)
@given(plain=plains())
def test_each_criterion_asks_no_more_than_the_one_above(plain):
    table = plain.table()
    rows = [list(reducts(table, criterion=criterion)) for criterion in CRITERIA]
    for stricter, looser in pairwise(rows):
        assert all(any(set(some) <= set(each) for some in looser) for each in stricter)
    assert rows[1] == rows[2] == rows[3]
    assert rows[4] == rows[5]
    if len(plain.positive(plain.attributes)) == len(plain.rows):
        assert all(row == rows[1] for row in rows[2:])


@settings(max_examples=10)
@given(plain=plains())
def test_comparison_agrees_with_brute_force(plain):
    outcomes = list(compare(plain.table(), precision="2/3"))
    assert tuple(each.criterion for each in outcomes) == ALL
    for each in outcomes:
        _, wanted = ask(plain, each.criterion, Fraction(2, 3))
        assert (each.count, each.complete, each.optimal) == (len(wanted), True, True)
        assert each.shortest in wanted
        assert len(each.shortest) == len(wanted[0])
        assert set(each.core) == set.intersection(*map(set, wanted))


def test_a_comparison_counts_absolute_reducts_on_values_and_not_on_the_classes_cuts():
    table = read_table({"a": [11, 11, 13, 13], "b": [1.5, 2.5, 1.5, 2.5], "d": list("xxyy")})
    absolute, discernibility, *_ = compare(table)
    assert [absolute.shortest] == list(reducts(table, criterion="absolute")) == [("a", "b")]
    assert discernibility.shortest == ("a",)


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("criterion", ALL[1:])
def test_a_step_with_no_gain_does_not_end_a_heuristic(criterion, strategy):
    """The decision is the parity of three bits. Each has a copy, so the core is empty."""
    bits = list(product((0, 1), repeat=5))
    rows = tuple(tuple(map(str, row + row[2:])) for row in bits)
    table = Plain(rows, tuple(str(sum(row[2:]) % 2) for row in bits)).table()
    precision = 0.8 if criterion in WITH_PRECISION else None
    found = reduct(table, criterion=criterion, precision=precision, strategy=strategy)
    assert set(found) in [set(names(each)) for each in product((2, 5), (3, 6), (4, 7))]


@pytest.mark.parametrize("criterion", ["shannon", "liang", "metric", "positive"])
@few
@given(plain=plains())
def test_heuristics_add_the_most_significant_attribute(criterion, plain):
    found = reducts(plain.table(), criterion=criterion, strategy="bottom-up", steps=True)
    grids = [section.blocks[1] for section in found.steps.sections if section.title == "Adding"]
    measure, chosen = criterion.replace("positive", "dependency"), ()
    for name, gain, _ in grids[0].rows if grids else ():
        now = plain.measures(chosen)[measure]
        others = [at for at in plain.attributes if at not in chosen]
        gains = {at: round(abs(plain.measures((*chosen, at))[measure] - now), 9) for at in others}
        best = max(gains, key=gains.get)
        assert (name, float(gain)) == (f"a{best}", pytest.approx(float(gains[best]), abs=1e-6))
        chosen += (best,)


@pytest.mark.parametrize(("n_rows", "n_attributes"), [(60, 24), (1500, 19)])
def test_any_number_of_jobs_gives_the_same_batches(n_rows, n_attributes):
    table, runs = generated(1, n_rows, n_attributes), []
    for jobs in (1, 2):
        batches = []
        found = reducts(table, jobs=jobs, each=batches.append, seconds=None)
        runs.append(np.concatenate([batch.sets for batch in batches]))
    kept = reducts(table, seconds=None)
    assert np.array_equal(*runs)
    assert (found.complete, len(found), found.n_found) == (True, 0, len(kept))
    assert len(np.unique(runs[0])) == len(kept) > 500
    assert (found.occurrences, found.core) == (kept.occurrences, kept.core)


def test_lazy_and_scanned_searches_find_what_the_solver_confirms(either_path):
    found = reducts(generated(2, 150, 14), certify=True, seconds=None)
    assert found.certified
    assert len(found) > 100


def test_a_limit_keeps_true_reducts():
    table = generated(1, 60, 24)
    everything, some = set(reducts(table, seconds=None)), reducts(table, limit=50, seconds=None)
    assert (len(some), some.complete) == (50, False)
    assert set(some) < everything
    assert reducts(table, limit=len(everything), seconds=None).complete


def test_a_stopped_search_keeps_what_it_found():
    with watching() as watch:
        found = reducts(generated(3, 60, 60), each=lambda _: watch.stop.set(), seconds=None)
    assert found.n_found > 0
    assert (found.complete, found.core) == (False, ())


def test_there_is_a_reduct_even_when_time_is_up():
    table = generated(3, 200, 60)
    best = reducts(table, shortest=True, seconds=1e-6)
    assert (len(best), best.optimal, best.complete) == (1, False, False)
    assert core(table.select(best[0])) == best[0]
    some = reducts(table, seconds=1e-6)
    assert (list(some), some.complete) == (list(best), False)


def test_vprs_says_when_it_was_cut_short(monkeypatch):
    monkeypatch.setattr(vprs, "_MAX_INDICES_KEPT", 10)
    rows = tuple(product("01", repeat=6))
    table = Plain(rows, tuple(str(row.count("1") % 2) for row in rows)).table()
    monkeypatch.setattr(vprs, "_STEPS_A_BATCH", 1)
    asked = {"criterion": "vprs", "precision": 0.9}
    found = reducts(table, **asked)
    assert (list(found), found.complete, found.core) == ([], False, None)
    for job in (core, reduct):
        with pytest.raises(LimitError, match="vprs-lower"):
            job(table, **asked)


def test_a_share_exactly_at_the_precision_counts():
    """In floats, 0.55 * 100 is above 55."""
    table = Plain((("0",),) * 100 + (("1",),) * 2, tuple("x" * 55 + "y" * 45 + "xy")).table()
    assert list(reducts(table, precision=0.55)) == [("a0",)]
    assert list(reducts(table, precision="0.55000000000000000000001")) == [()]


def test_a_table_with_no_conditions():
    table = read_table({"d": ["x", "y"]})
    for asked in ({}, {"engine": "kernel"}, {"criterion": "vprs", "precision": 0.7}, {"one": True}):
        assert list(reducts(table, steps=True, **asked)) == [()]
    assert reducts(table, certify=True).certified


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"precision": 0.5}, "above 0.5 and at most 1, not 0.5"),
        ({"precision": 1.01}, "above 0.5 and at most 1"),
        ({"precision": float("nan")}, "above 0.5 and at most 1"),
        ({"precision": "1/0"}, "above 0.5 and at most 1"),
        ({"criterion": "vprs"}, "needs precision=0.8"),
        ({"criterion": "positive", "precision": 0.8}, "goes with the criterion vprs or vprs-lower"),
        ({"criterion": "shanon"}, "did you mean 'shannon'"),
        ({"cost": {"a0": -1}}, "cost of a0 must be 0 or more"),
        ({"cost": {"b": 1}}, "unknown attribute 'b'"),
        ({"cost": {"a0": 1}, "shortest": True}, "just one of"),
        ({"one": True, "max_size": 2}, "a heuristic takes no"),
        ({"strategy": "sideways"}, "unknown strategy"),
        ({"max_size": -1}, "0 or more"),
        ({"criterion": "vprs", "precision": 0.8, "certify": True}, "no certificate"),
    ],
)
def test_bad_options(asked, message):
    with pytest.raises(OptionError, match=message):
        reducts(generated(0, 5, 2), **asked)


def test_criteria_that_do_not_apply():
    with pytest.raises(TableError, match="needs a decision"):
        reducts(read_table({"a": ["x", "y"]}, decision=None), criterion="positive")
    gapped = Plain((("?",), ("0",)), ("x", "y"), tolerant=True).table()
    for asked in ({"criterion": "shannon"}, {"precision": 0.8}):
        with pytest.raises(OptionError, match="missing='any'"):
            reducts(gapped, **asked)


def test_absolute_reducts_of_numbers_do_not_depend_on_the_decision():
    columns = {"a": [1.5, 2.5, 3.5, 3.5], "b": [20.5, 20.5, 20.5, 30.5], "d": list("xxxy")}
    assert list(reducts(read_table(columns), criterion="absolute")) == [("a", "b")]
