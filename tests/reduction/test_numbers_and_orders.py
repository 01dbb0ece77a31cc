"""Dominance, neighbourhood and fuzzy reducts, tolerances and weights against brute force."""

import pickle
from collections import Counter
from dataclasses import replace
from fractions import Fraction
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kb
from kb.errors import LimitError, OptionError, TableError
from kb.reduction.criteria import CRITERIA as REGISTERED
from kb.reduction.criteria.fuzzy import Fuzzy
from kb.reduction.functions.boxed import BoxedObjects
from kb.reduction.heuristics import STRATEGIES
from kb.runtime.budget import Budget, TaskSize
from tests.plain_theory import CRITERIA, WITH_PRECISION, Plain, hitting_sets, names, plains
from tests.reduction.plain_numbers import minimal_sets, numbers, within_tolerance

NUMERIC = ("dominance", "neighbourhood", "fuzzy")
radii = st.sampled_from([0, 0.1, 0.2, 0.5])
tolerances = st.sampled_from([0.05, 0.2, 0.25, 0.5])
few = settings(max_examples=settings().max_examples // 4)

PUPILS = """maths,physics,absences,grade
8,7,2,good
6,7,4,fair
6,5,9,poor
9,7,1,fair
4,4,4,poor
"""
ORDERS = ("--order", "grade=poor,fair,good", "--increasing", "maths", "--decreasing", "absences")


def ask(plain, criterion, radius):
    options = {"criterion": criterion, "radius": radius if criterion == "neighbourhood" else None}
    return plain.table(directed=criterion == "dominance"), options


def check_reducts(table, wanted, **options):
    shared = tuple(name for name in table.names if all(name in each for each in wanted))
    found = kb.reducts(table, certify=True, **options)
    assert (list(found), found.complete, found.core) == (wanted, True, shared)
    assert found.certified
    assert list(kb.reducts(table, engine="kernel", **options)) == wanted
    assert kb.core(table, **options) == shared
    (best,) = kb.reducts(table, shortest=True, engine="kernel", **options)
    assert best in wanted and len(best) == len(wanted[0])
    for strategy in STRATEGIES:
        assert kb.reduct(table, strategy=strategy, **options) in wanted


def objects(rows):
    return sorted(x + 1 for x in rows)


@pytest.mark.parametrize("criterion", NUMERIC)
@few
@given(plain=numbers(), radius=radii)
def test_exact_reducts(both_ways, criterion, plain, radius):
    table, options = ask(plain, criterion, radius)
    whole = plain.kept(criterion, plain.attributes, radius)
    wanted = minimal_sets(len(table.names), lambda b: plain.kept(criterion, b, radius) == whole)
    check_reducts(table, wanted, **options)
    made = kb.matrix(table, **options)
    entries = [set(table.positions(entry.attributes)) for entry in made.entries]
    assert [names(each) for each in hitting_sets(entries, len(table.names))] == wanted
    assert kb.matrix(table, limit=1, **options).n_entries == len(entries)


@pytest.mark.parametrize("criterion", NUMERIC)
@few
@given(plain=numbers(), radius=radii, tolerance=tolerances)
def test_approximate_reducts_of_numbers(both_ways, criterion, plain, radius, tolerance):
    table, options = ask(plain, criterion, radius)
    measure = cache(lambda subset: plain.dependency(criterion, subset, radius))
    wanted = within_tolerance(measure, len(table.names), tolerance)
    check_reducts(table, wanted, tolerance=tolerance, **options)


def own_measure(plain, criterion):
    """Return a criterion's measure, as a function of a set of attributes."""
    everything = plain.attributes
    if criterion == "generalized":
        labels = [str(sorted(plain.generalized(x, everything))) for x in plain.objects]
        plain, criterion = replace(plain, decisions=tuple(labels)), "shannon"
    elif criterion == "absolute":
        labels = [str(min(plain.block(x, everything))) for x in plain.objects]
        plain, criterion = replace(plain, decisions=tuple(labels)), "granulation"
    name = {"positive": "dependency", "discernibility": "liang"}.get(criterion, criterion)
    return cache(lambda subset: plain.measures(subset)[name])


@few
@given(plain=plains(), criterion=st.sampled_from(CRITERIA), tolerance=tolerances)
def test_approximate_reducts_of_granules(both_ways, plain, criterion, tolerance):
    wanted = within_tolerance(own_measure(plain, criterion), len(plain.attributes), tolerance)
    check_reducts(plain.table(), wanted, criterion=criterion, tolerance=tolerance)


@few
@given(plain=plains(tolerant=True), tolerance=tolerances)
def test_approximate_reducts_where_missing_cells_match_anything(plain, tolerance):
    wanted = within_tolerance(lambda b: len(plain.positive(b)), len(plain.attributes), tolerance)
    check_reducts(plain.table(), wanted, criterion="positive", tolerance=tolerance)


@pytest.mark.parametrize("criterion", NUMERIC)
@few
@given(plain=numbers(), radius=radii)
def test_heuristics_add_what_raises_the_dependency_most(criterion, plain, radius):
    table, options = ask(plain, criterion, radius)
    found = kb.reducts(table, strategy="bottom-up", steps=True, **options)
    grids = [section.blocks[1] for section in found.steps.sections if section.title == "Adding"]
    chosen = ()
    for name, gain, _ in grids[0].rows if grids else ():
        others = [at for at in plain.attributes if at not in chosen]
        after = {at: plain.dependency(criterion, (*chosen, at), radius) for at in others}
        best = max(after, key=after.get)
        wanted = float(after[best] - plain.dependency(criterion, chosen, radius))
        assert (name, float(gain)) == (f"a{best}", pytest.approx(wanted, abs=1e-6))
        chosen += (best,)


@pytest.mark.parametrize("criterion", NUMERIC)
def test_long_tables_in_many_tasks_give_what_plain_code_certifies(criterion, monkeypatch):
    monkeypatch.setattr("kb.runtime.budget.THREAD_TASKS", TaskSize(8, 20_000))
    monkeypatch.setattr("kb.runtime.budget._THREADED_STEPS", 0)
    rng = np.random.default_rng(0)
    hidden = rng.integers(0, 6, (3, 700))
    columns = {f"a{at}": hidden[at % 3] + (rng.random(700) < 0.001) for at in range(7)}
    columns |= {f"b{at}": np.zeros(700, int) for at in range(60)} | {"c": hidden[0]}
    increasing = list(columns) if criterion == "dominance" else ()
    table = kb.read_table(columns | {"d": hidden.sum(axis=0) // 6}, increasing=increasing)
    scanned = kb.reducts(table, criterion=criterion, certify=True, engine="pyeda")
    assert scanned.certified and len(scanned) > 1
    monkeypatch.setattr(BoxedObjects, "scan", lambda self, most_steps=0: False)
    assert list(kb.reducts(table, criterion=criterion)) == list(scanned)


def test_fuzzy_dependency_of_a_long_table_is_that_of_all_pairs(monkeypatch):
    monkeypatch.setattr("kb.reduction.functions.fuzzy._TILE", 400)
    rng = np.random.default_rng(1)
    points, classes = rng.random((900, 6)), rng.integers(0, 3, 900)
    table = kb.read_table({f"a{at}": points[:, at] for at in range(6)} | {"d": classes})
    measure = Fuzzy(0.1).solver(table, Budget()).clauses_for("test").measure
    gaps = np.abs(points[:, None] - points) / np.ptp(points, axis=0)
    gaps[classes[:, None] == classes] = 1

    def loss(chosen):
        return pytest.approx(1 - gaps[..., chosen].max(axis=2).min(axis=1).mean(), abs=1e-12)

    some, single = np.arange(6) < 5, np.eye(6, dtype=bool)
    assert measure.loss_without(some, 1) == loss(some & ~single[1])
    pair = single[0] | single[3]
    assert measure.loss(pair) - measure.gains(pair)[4] == loss(pair | single[4])


@given(numbers(), st.sampled_from([1, -1]), st.sampled_from([0, 0.1, 0.25, 0.5]), st.data())
def test_approximations_of_unions(plain, direction, consistency, drawn):
    value, table = drawn.draw(st.sampled_from(plain.classes)), plain.table(directed=True)
    asked = {"at_least" if direction > 0 else "at_most": value}
    found = kb.approximate(table, consistency=consistency or None, **asked)
    union, lower = plain.union(value, direction), plain.lower(value, direction, consistency)
    upper = {x for x in plain.objects if plain.cone(x, -direction, plain.attributes) & union}
    assert (found.lower, found.upper) == (objects(lower), objects(upper))
    assert found.accuracy == plain.weight(lower) / plain.weight(upper)


@given(numbers(), radii, st.sampled_from(["1", "2/3"]))
def test_approximations_by_neighbourhoods(plain, radius, precision):
    found = kb.approximate(plain.table(), plain.classes[0], radius=radius, precision=precision)
    near = [plain.neighbours(x, plain.attributes, radius) for x in plain.objects]
    shares = [plain.share(each - set(plain.rivals(0))) / plain.share(each) for each in near]
    enough = Fraction(precision)
    assert found.lower == objects(x for x, share in enumerate(shares) if share >= enough)
    assert found.upper == objects(x for x, share in enumerate(shares) if share > 1 - enough)


@given(numbers().filter(lambda plain: any(plain.directions)))
def test_the_pairs_that_break_the_order(plain):
    order = kb.describe(plain.table(directed=True)).ordering
    pairs = [(x + 1, y + 1) for x, y in plain.violations(plain.attributes)]
    assert (order.pairs, order.violations) == (pairs, len(pairs))
    assert order.quality == float(plain.share(plain.consistent(plain.attributes)))


@few
@given(plains() | plains(tolerant=True), st.sampled_from([1, 0.1]), st.data())
def test_whole_weights_equal_repeated_rows(plain, unit, drawn):
    times = [drawn.draw(st.integers(1, 4)) for _ in plain.objects]
    rows = [x for x in plain.objects for _ in range(times[x])]
    repeated = Plain(*(tuple(each[x] for x in rows) for each in (plain.rows, plain.decisions)))
    repeated = replace(repeated, tolerant=plain.tolerant).table()
    weighted = replace(plain.table(), weights=np.round(np.array(times) * unit, 1))
    one, other = kb.describe(weighted), kb.describe(repeated)
    assert one.measures == pytest.approx(other.measures, abs=1e-9)
    for ours, theirs in zip(one.significance, other.significance, strict=True):
        assert (ours.inner, ours.alone) == tuple(
            pytest.approx(each, abs=1e-9) for each in (theirs.inner, theirs.alone)
        )
        assert [g.rates for g in ours.groups] == [pytest.approx(g.rates) for g in theirs.groups]
    one, other = (
        kb.approximate(table, plain.decisions[0], precision="2/3") for table in (weighted, repeated)
    )
    assert one.accuracy == other.accuracy
    assert one.lower == objects({rows[number - 1] for number in other.lower})
    asks = [{"criterion": "shannon"}, {"criterion": "metric", "tolerance": 0.2}]
    asks += [{"criterion": name, "precision": "2/3"} for name in WITH_PRECISION]
    for asked in [] if weighted.tolerant else asks:
        assert list(kb.reducts(weighted, **asked)) == list(kb.reducts(repeated, **asked))


def test_weights_count_among_similar_intervals_but_risk_refuses_them():
    columns = {"a": ["1..4", "2..4", "8..9"], "w": [5, 1, 1], "d": ["p", "q", "q"]}
    table = kb.read_table(columns, weight="w")
    assert kb.approximate(table, "p", similarity=0.5, precision="5/6").lower == [1, 2]
    assert kb.approximate(table, "p", similarity=0.5, precision=0.84).lower == []
    with pytest.raises(OptionError, match="takes no weight"):
        kb.reducts(table, losses="0,2,6,8,3,0")


def test_a_distance_exactly_at_the_radius_is_within_it():
    """In floats, 0.7 + 0.1 is below 0.8."""
    table = kb.read_table({"a": [0, 0.7, 0.8, 1], "d": list("ppqq")})
    assert kb.approximate(table, "p", radius=0.1).boundary == [2, 3]


def test_a_light_row_does_not_keep_an_attribute_in_an_approximate_reduct():
    columns = {"a": list("xyy"), "b": list("uuv"), "w": [99, 99, 1], "d": list("pqp")}
    weighted, plain = kb.read_table(columns, weight="w"), kb.read_table(columns, ignore="w")
    assert kb.reduct(weighted, criterion="shannon", tolerance=0.1) == ("a",)
    assert kb.reduct(plain, criterion="shannon", tolerance=0.1) == ("a", "b")


def test_dates_and_times_have_distances():
    columns = {"day": ["2024-01-01", "2024-01-02", "2024-01-11"], "at": ["08:00", "08:30", "13:00"]}
    table = kb.read_table(columns | {"d": ["p", "q", "q"]}, types={"day": "date", "at": "time"})
    assert kb.approximate(table, "p", radius=0.1).upper == [1, 2]
    assert kb.approximate(table, "p", radius=0.09, attributes=["at"]).upper == [1]


def test_numbers_with_many_digits_keep_their_distances():
    accounts = [str(612345678901234567 + offset) for offset in (0, 1, 10)]
    table = kb.read_table({"a": accounts, "d": ["p", "q", "q"]}, types={"a": "number"})
    assert kb.approximate(table, "p", radius=0.1).upper == [1, 2]


@pytest.mark.parametrize("criterion", [*NUMERIC, "relevant"])
def test_a_table_with_no_conditions_has_the_empty_reduct(criterion):
    found = kb.reducts({"d": ["1", "2"]}, criterion=criterion, steps=True, certify=True)
    assert (list(found), found.certified) == ([()], True)


def test_directions_make_dominance_the_default(run, write):
    words = (write("t.csv", PUPILS), *ORDERS, "--increasing", "physics")
    assert run("reducts", *words, "--json")["criterion"] == "dominance"
    assert run("approximate", *words, "--at-least", "good", "--json")["upper"] == [1, 4]
    assert "4 is at least as good as 1, but has a lower class" in run("describe", *words).stdout


@pytest.mark.parametrize(
    ("words", "line"),
    [
        ("reducts --criterion dominance", "2       fair   {1, 2, 4}     {2}        yes"),
        ("reducts --radius 0.4", "1       good   {1, 2, 4}   no"),
        ("reducts --criterion fuzzy", "3       poor   0.666667"),
        (
            "reducts --criterion fuzzy --tolerance 0.2",
            "∅                           0.000000  fails",
        ),
        ("approximate --at-most poor", "3       {3}"),
    ],
)
def test_steps_show_the_working(run, write, words, line):
    assert line in run(*words.split(), write("t.csv", PUPILS), *ORDERS, "--steps").stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("reducts --criterion dominance", "and poor in order with --order grade=LOWEST,"),
        ("approximate --at-least good", "classes of grade have no order"),
        ("approximate --class good --consistency 0.1", "give --at-least or --at-most"),
        ("reducts --radius 1", "at least 0 and below 1"),
        ("reducts --tolerance 1", "at least 0 and below 1"),
        ("reducts --criterion fuzzy --radius 0.2", "goes with the criterion neighbourhood"),
        ("reducts --criterion fuzzy --discretize mdl", "takes numbers as they are"),
        ("reducts --criterion vprs --precision 0.8 --tolerance 0.1", "no tolerance"),
        ("approximate --class good --radius 0.1 --cuts maths=5", "takes numbers as they are"),
        ("reducts --tolerance 0.1 --engine pyeda", "needs the clauses of all pairs"),
        ("matrix --tolerance 0.1", "there is no matrix"),
    ],
)
def test_bad_options(run, write, words, message):
    assert message in run(*words.split(), write("t.csv", PUPILS), status=2).stderr


@pytest.mark.parametrize("criterion", NUMERIC)
def test_numeric_criteria_need_a_decision(criterion):
    with pytest.raises(TableError, match="needs a decision"):
        kb.core(kb.read_table({"a": [1, 2]}, decision=None), criterion=criterion)


def test_comparing_objects_stops_when_time_is_up(monkeypatch):
    monkeypatch.setattr("kb.runtime.budget.THREAD_TASKS", TaskSize(8, 1_000))
    table = kb.read_table(np.random.default_rng(0).integers(0, 50, (900, 4)))
    with pytest.raises(LimitError, match="comparing objects did not finish"):
        kb.core(table, criterion="fuzzy", seconds=1e-9)


def test_each_criterion_knows_its_name():
    assert Counter(cls.name for cls in REGISTERED.values()) == Counter(list(REGISTERED))


def test_frames_and_numpy_numbers_are_taken_and_results_pickle(data):
    frame, losses = pd.read_csv(data / "flu.csv"), np.array([0, 2, 6, 8, 3, 0])
    two = np.int64(2)
    results = [
        kb.describe(frame),
        kb.approximate(frame, objects=np.array([1, 2]), precision=np.float64(0.75), steps=True),
        kb.matrix(frame, limit=np.int64(50)),
        kb.reducts(frame, max_size=two, limit=two, jobs=-2, seconds=np.int32(9), steps=True),
        kb.reducts(frame, tolerance=np.float32(0.5), cost={"headache": two}),
        kb.reducts(frame, losses=losses, limit=two),
        kb.compare(frame),
        kb.repair(frame, method="split"),
        kb.risk(frame, losses=losses),
        kb.sweep(frame, losses=losses, similarity=np.array([0.5, 1])),
    ]
    assert kb.core(frame) == ("temperature",) and kb.reduct(frame) in results[3]
    for result in results:
        assert pickle.loads(pickle.dumps(result)).to_json() == result.to_json()
