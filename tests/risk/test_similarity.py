from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kb.errors import OptionError
from kb.reduction.similarity.intervals import check_level, ranked_sides, similar

ENDS = [
    st.integers(-4, 10).map(lambda tenths: tenths / 10),
    st.integers(0, 10).map(lambda tenths: float(f"1000000000.{tenths}")),
    st.integers(0, 10).map(lambda tenths: tenths * 0.1),
    st.floats(allow_nan=False, allow_infinity=False),
    st.sampled_from([-1.7e308, -1e308, 0.0, 5e-324, 1e-323, 1e308, 1.7e308]),
]
INTERVALS = st.one_of(
    st.lists(st.tuples(end, end).map(sorted), min_size=1, max_size=8) for end in ENDS
)
LEVELS = st.sampled_from([0.1, 0.2, 0.25, 0.3, 0.5, 0.6, 0.7, 1.0, 1 / 3, 1e-30])


def similarity(one, other):
    """The length of the overlap over that of the hull."""
    a, b, c, d = (Fraction(repr(float(end))) for end in (*one, *other))
    hull = max(b, d) - min(a, c)
    return max(min(b, d) - max(a, c), Fraction(0)) / hull if hull else Fraction(1)


@settings(max_examples=150)
@given(INTERVALS, LEVELS)
@pytest.mark.filterwarnings("error")
def test_both_fast_ways_agree_with_the_ratio_in_fractions(intervals, level):
    lows, highs = np.array(intervals).T
    plain = [[similarity(x, y) >= Fraction(repr(level)) for y in intervals] for x in intervals]
    assert [similar(lows, highs, *x, level).tolist() for x in intervals] == plain
    offers, demands = ranked_sides(lows, highs, level)
    meets = (offers[:, :, None] >= demands[:, None, :]).all(axis=0)
    assert (meets & meets.T).tolist() == plain


@pytest.mark.parametrize(
    ("one", "other", "ratio"),
    [
        ((2, 6), (3, 5), "1/2"),
        ((0.1, 0.2), (0.1, 1.1), "1/10"),
        ((0.4, 0.7), (0, 1), "3/10"),
        ((0, 1), (1, 2), "0"),
        ((0, 1), (5, 6), "0"),
        ((1, 1), (0, 2), "0"),
        ((1, 1), (1, 1), "1"),
    ],
)
def test_the_ratio(one, other, ratio):
    assert similarity(one, other) == similarity(other, one) == Fraction(ratio)


def test_a_similarity_exactly_at_a_decimal_level_counts():
    assert (0.7 - 0.4) / 1 < 0.3
    assert similar(np.array([0.4]), np.array([0.7]), 0, 1, 0.3).all()
    assert not similar(np.array([0.4]), np.array([0.7]), 0, 1, 0.30000000000000004).any()


def test_nan_is_similar_to_nothing():
    ends = np.array([np.nan, 1.0])
    assert similar(ends, ends + 1, 1, 2, 0.5).tolist() == [False, True]
    assert not similar(ends, ends + 1, np.nan, np.nan, 0.5).any()


@pytest.mark.parametrize("level", [0, -0.5, 1.01, float("nan"), "0.5"])
def test_a_level_outside_its_range_is_refused(level):
    with pytest.raises(OptionError, match="above 0 and at most 1"):
        check_level(level)
