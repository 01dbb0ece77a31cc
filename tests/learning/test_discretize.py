import math
from collections import Counter
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kb.errors import OptionError, TableError
from kb.reduction.granules import Granules
from kb.tables import discerning
from kb.tables.cuts import short_date, short_numbers
from kb.tables.discretize import discretize
from kb.tables.reading import read_table
from tests.learning.tables import generalized, tables


def cuts_of(values, classes=None, **options):
    table = read_table(
        {"x": values, "d": list(classes or "a" * len(values))}, types={"x": "number"}
    )
    return discretize(table, **options).conditions[0].cuts


@given(table=tables(), sample=st.sampled_from([2, 100]))
def test_the_default_keeps_every_generalized_decision(both_ways, monkeypatch, table, sample):
    monkeypatch.setattr(discerning, "_FIRST_SAMPLE", sample)
    monkeypatch.setattr(discerning, "_PAIRS_A_CALL", sample * 10)
    cut = discretize(table)
    assert generalized(cut) == generalized(table)
    assert discretize(cut) is cut
    for column in cut.conditions:
        if column.ordered:
            assert list(column.cuts) == sorted(set(column.cuts))
            assert column.cuts or column.codes.all() or not column.values


@pytest.mark.parametrize("n_columns", [1, 6])
def test_noise_longer_than_a_sample_stays_consistent(n_columns):
    random = np.random.default_rng(0)
    columns = {f"a{i}": random.random(30_000) for i in range(n_columns)}
    table = discretize(read_table(columns | {"d": random.integers(3, size=30_000)}))
    assert Granules(table).consistent.all()
    assert n_columns == 1 or sum(len(column.cuts) for column in table.conditions) < 400


def plain_mdl(pairs):
    def entropy(part):
        counts = Counter(label for _, label in part).values()
        return -sum(n / len(part) * math.log2(n / len(part)) for n in counts)

    def spent(part):
        return len({label for _, label in part}) * entropy(part)

    def left(place):
        return sum(len(p) * entropy(p) for p in (pairs[:place], pairs[place:])) / len(pairs)

    places = [i for i in range(1, len(pairs)) if pairs[i - 1][0] < pairs[i][0]]
    if not places:
        return []
    best = min(places, key=lambda place: round(left(place), 9))
    low, high = pairs[:best], pairs[best:]
    delta = math.log2(3 ** len({c for _, c in pairs}) - 2) - spent(pairs) + spent(low) + spent(high)
    if entropy(pairs) - left(best) <= (math.log2(len(pairs) - 1) + delta) / len(pairs):
        return []
    return [*plain_mdl(low), high[0][0], *plain_mdl(high)]


@pytest.mark.parametrize("seed", range(10))
def test_mdl_follows_its_definition(both_ways, seed):
    random = np.random.default_rng(seed)
    values = random.permutation(np.arange(120) % 20).tolist()
    classes = ["abcd"[int(value + random.normal(0, 1.5)) // 4 % 4] for value in values]
    expected = plain_mdl(sorted(zip(values, classes, strict=True)))
    assert expected
    assert list(cuts_of(values, classes, method="mdl")) == expected


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, unique=True))
def test_a_cut_lies_in_its_gap(numbers):
    points = np.sort(numbers)
    cuts = short_numbers(points[:-1], points[1:])
    assert ((points[:-1] < cuts) & (cuts <= points[1:])).all()


@given(st.integers(1, 3000), st.integers(1, 300))
def test_no_number_in_the_gap_is_shorter(low, width):
    def digits(number):
        return len(Decimal(repr(number)).normalize().as_tuple().digits)

    inside = [step / 100 for step in range(low + 1, low + width + 1)]
    (cut,) = short_numbers(np.array([low / 100]), np.array(inside[-1:])).tolist()
    assert digits(cut) == min(map(digits, inside))


def test_neighbouring_floats_are_told_apart():
    assert cuts_of([0.1, 0.3, 0.30000000000000004, 9], "aabb") == (0.30000000000000004,)


def test_dates_are_cut_at_round_moments():
    assert short_date("2024-03-02", "2024-03-03") == "2024-03-03"
    assert short_date("2024-03-02T08:10:00", "2024-03-02T09:20:00") == "2024-03-02T09:00:00"
    table = read_table({"day": ["2023-09-02", "2023-11-20", "2024-06-09"], "d": list("aab")})
    for options in ({}, {"method": "width", "bins": 2}, {"cuts": {"day": ["2024-01-01"]}}):
        assert discretize(table, **options).conditions[0].cuts == ("2024-01-01",)


def test_equal_width_and_frequency():
    values = [0, 1, 2, 3, 4, 5, 6, 7, 49, 51, 99, 100]
    assert cuts_of(values, method="width", bins=2) == (50,)
    assert cuts_of(values, method="frequency", bins=3) == (4, 30)
    assert cuts_of([0] * 9 + [1, 2, 3], method="frequency", bins=2) == (1,)
    assert cuts_of([4, 6], method="width") == (5,)
    assert cuts_of([4, 4], method="width") == cuts_of([4, 4], method="frequency") == ()


def test_given_cuts_stand_and_other_columns_make_up_for_them():
    table = read_table({"x": [1.5, 2.5, 7.5], "y": [0.5, 8.5, 8.5], "d": list("abb")})
    x, y = discretize(table, cuts={"x": ["5", 3, 5.0]}).conditions
    assert (x.cuts, y.cuts) == ((3, 5), (5,))


def test_codes_and_grades_keep_every_value():
    assert cuts_of([0, 1, 2, 10], "aaab") == (1, 2, 10)
    assert cuts_of([0, 1, 2, 12], "aaab") == (7,)


def test_fine_cuts_find_a_sharp_threshold():
    cuts = cuts_of(list(range(640)), "a" * 333 + "b" * 307, method="fine")
    assert cuts == tuple(sorted([*range(20, 640, 20), 333]))


def test_without_a_decision_each_value_is_a_range():
    table = read_table({"x": [2.5, 0.5, 7.5, 0.5]}, decision=None)
    assert discretize(table).conditions[0].levels.tolist() == [2, 1, 3, 1]
    with pytest.raises(TableError, match="needs a decision"):
        discretize(table, method="mdl")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "widht"}, "did you mean 'width'"),
        ({"bins": 3}, "goes with cutting by width"),
        ({"method": "width", "bins": 1}, "found 1"),
        ({"method": "width", "bins": 2.5}, "found 2.5"),
        ({"cuts": {"sise": [1]}}, "did you mean 'size'"),
        ({"cuts": {"colour": [1]}}, "found symbols"),
        ({"cuts": {"size": ["big"]}}, "size: expected a number, found 'big'"),
        ({"cuts": {"size": [None]}}, "cannot be missing"),
    ],
)
def test_bad_options_are_named(options, message):
    table = read_table({"size": [1.5, 2.5], "colour": ["red", "blue"], "d": ["a", "b"]})
    with pytest.raises(OptionError, match=message):
        discretize(table, **options)
