"""Testing sets of attributes in runs, against a comparison of all pairs."""

from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import kb
from kb.reduction.functions.collisions import collisions, steps_to_hash
from kb.runtime.bits import pack, unpack
from kb.tables.packing import Packed


def check(cells, labels, sets, most=3):
    """Return the steps taken, as a multiple of those for one set alone."""
    packed = Packed.of(kb.read_table(cells, decision=None, symbolic=True).conditions, len(cells))
    failed, xors, steps = collisions(packed, labels, most, packed.spread(pack(sets)))
    differs = (cells[:, None] != cells)[labels[:, None] != labels]
    assert failed.tolist() == [not differs[:, each].any(axis=1).all() for each in sets]
    clauses = unpack(packed.gather(xors), cells.shape[1])
    assert set(map(tuple, clauses)) <= set(map(tuple, differs))
    missed = ~(sets[:, None] & clauses).any(axis=2)
    assert missed.any(axis=1).tolist() == failed.tolist()
    assert len(clauses) <= most * failed.sum()
    return steps / steps_to_hash(packed.rows)


def subsets(places, size, width):
    return np.array([np.isin(range(width), each) for each in combinations(places, size)])


@given(st.integers(0, 999), st.integers(2, 60), st.integers(2, 9), st.sampled_from([7, 70]))
def test_just_the_sets_that_miss_a_clause_fail(both_ways, seed, n_rows, n_values, width):
    random = np.random.default_rng(seed)
    skew = random.choice([1, 4])
    cells = (n_values * random.random((n_rows, width)) ** skew).astype(int)
    sets = subsets(random.choice(width, 7, replace=False), random.integers(1, 6), width)
    check(cells, random.integers(0, 3, n_rows), sets, most=1 + 2 * (seed % 2))


def test_a_run_of_sets_shares_its_passes():
    cells = np.random.default_rng(0).integers(0, 15, (400, 12))
    sets = subsets(range(12), 4, 12)
    assert check(cells, np.arange(400), sets) < len(sets) / 3
