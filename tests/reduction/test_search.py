"""The pieces under the search: packing, absorption, hitting sets and their splitting."""

from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from kb.reduction.boolean import espresso
from kb.reduction.clauses import absorb
from kb.reduction.hitting import HittingSets, Path, Problem, advance
from kb.reduction.reduct_list import in_order, named
from kb.runtime.bits import pack, unpack
from kb.runtime.budget import Budget
from kb.tables.packing import Packed
from kb.tables.reading import read_table
from tests.plain_theory import hitting_sets

N = 8
functions = st.lists(st.frozensets(st.integers(0, N - 1), min_size=1, max_size=4), max_size=10)


def words(clauses):
    return pack(np.array([[at in c for at in range(N)] for c in clauses], bool).reshape(-1, N))


def listed(sets):
    return named(in_order(sets), range(N))


@given(functions)
def test_absorption(both_ways, clauses):
    wanted = {tuple(sorted(c)) for c in clauses if not any(other < c for other in clauses)}
    assert listed(absorb(words(clauses))) == sorted(wanted, key=lambda c: (len(c), c))
    known = absorb(words(clauses[::2]))
    stepwise = absorb(np.concatenate([known, words(clauses[1::2])]), len(known))
    assert stepwise.tolist() == absorb(words(clauses)).tolist()


@given(functions)
def test_kernel_and_espresso_agree_with_brute_force(both_ways, clauses):
    search = HittingSets(Problem.of(words(clauses), N), Budget())
    assert listed(np.concatenate(list(search))) == hitting_sets(clauses, N)
    assert search.complete
    assert listed(pack(espresso(unpack(words(clauses), N)))) == hitting_sets(clauses, N)


@given(functions, st.integers(1, 200))
def test_a_search_can_pause_and_split_anywhere(both_ways, clauses, steps):
    problem, found = Problem.of(words(clauses), N), []
    paths = [Path.start(problem)]
    while paths:
        sets, _, path = advance(problem, steps, paths.pop())
        found.append(sets)
        paths += filter(None, [path, path and path.split()])
    assert listed(np.concatenate(found)) == hitting_sets(clauses, N)


@given(st.lists(st.sampled_from([1, 2, 3, 4, 5, 17]), min_size=1, max_size=50), st.integers(0, 99))
def test_packed_rows_are_equal_just_when_their_values_are(both_ways, n_values, seed):
    rng = np.random.default_rng(seed)
    cells = rng.integers(n_values, size=(20, len(n_values)))[rng.integers(20, size=25)]
    columns = {f"a{at}": column for at, column in enumerate(cells.T)}
    table = read_table(columns, decision=None, symbolic=True)
    chosen = rng.random(len(n_values)) < rng.choice([0.1, 1])
    blocks, _ = Packed.of(table.conditions, len(table)).blocks(chosen)
    seen = {}
    assert blocks.tolist() == [seen.setdefault(tuple(row), len(seen)) for row in cells[:, chosen]]


def test_the_empty_set_is_within_bounds_of_zero_and_no_tighter():
    def n_found(**bounds):
        problem = replace(Problem.of(words([]), N), **bounds)
        return sum(map(len, HittingSets(problem, Budget())))

    assert n_found(max_size=0, costs=np.ones(N), max_cost=0) == 1
    assert n_found(max_size=-1) == n_found(costs=np.ones(N), max_cost=-0.5) == 0
