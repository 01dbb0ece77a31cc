"""Work that is cut into slices: it adds up to the whole, and stops when asked."""

import pickle
from concurrent.futures import Executor, ThreadPoolExecutor
from itertools import combinations
from threading import get_ident

import numpy as np
import pytest

import kb
from benchmarks import workloads
from kb.errors import LimitError, OptionError
from kb.reduction import clauses
from kb.reduction.boolean import satisfy
from kb.reduction.criteria.granular import Generalized
from kb.reduction.granules import Granules
from kb.runtime.bits import pack
from kb.runtime.budget import Budget, TaskSize, check_limit


@pytest.mark.parametrize("steps", [1, 100, 10_000])
def test_a_scan_in_blocks_that_end_within_a_row_misses_no_pair(steps, monkeypatch):
    monkeypatch.setattr("kb.runtime.budget.THREAD_TASKS", TaskSize(8, steps))
    cells = np.random.default_rng(steps).integers(0, 3, (25, 41))
    function = Generalized().function(Granules(kb.read_table(cells, symbolic=True), Budget()))
    assert function.scan()
    apart = [(a != b)[:-1] for a, b in combinations(cells, 2) if a[-1] != b[-1]]
    assert np.array_equal(function.clauses, clauses.absorb(pack(np.array(apart))))


def test_a_proof_that_is_out_of_reach_ends_with_its_budget():
    holes = range(1, 20)
    pigeons = [[19 * pigeon + hole for hole in holes] for pigeon in range(20)]
    alone = [(-a, -b) for pair in combinations(pigeons, 2) for a, b in zip(*pair, strict=True)]
    with pytest.raises(LimitError, match="did not finish in time"):
        satisfy(19 * 20, pigeons + alone, budget=Budget(0.05))


@pytest.mark.parametrize("executor", [None, ThreadPoolExecutor(4)], ids=["threads", "executor"])
def test_work_that_a_task_starts_stays_on_its_thread(executor):
    budget = Budget(jobs=4, executor=executor)

    def threads(_):
        return {get_ident(), *budget.map(lambda _: get_ident(), range(2), steps=1e9)}

    assert budget.map(threads, [0], steps=1e9)[0] > {get_ident()}
    for used in budget.map(threads, range(2), steps=1e9):
        assert len(used) == 1
        assert get_ident() not in used


def test_a_budget_travels_with_the_time_that_is_left():
    def sent(seconds):
        return pickle.loads(pickle.dumps(Budget(seconds, 3, ThreadPoolExecutor())))

    assert [sent(seconds).expired for seconds in (None, 1000, 1e-9)] == [False, False, True]
    assert (sent(None).jobs, sent(None).executor) == (1, None)


class Elsewhere(Executor):
    """Runs tasks as a cluster would: on copies of the function, the tasks and the results."""

    width, n_tasks = 7, 0

    def map(self, function, tasks):
        self.n_tasks += len(tasks)
        function, tasks = pickle.loads(pickle.dumps((function, tasks)))
        return pickle.loads(pickle.dumps(list(map(function, tasks))))


@pytest.mark.parametrize(
    "options",
    [
        {"criterion": "dominance"},
        {"criterion": "neighbourhood", "radius": 0.3},
        {"criterion": "fuzzy"},
        {"criterion": "relevant"},
        {"criterion": "generalized"},
        {"criterion": "dominance", "tolerance": 0.2},
        {"criterion": "fuzzy", "tolerance": 0.2},
        {"criterion": "shannon", "tolerance": 0.2},
    ],
    ids=lambda options: " ".join(map(str, options.values())),
)
def test_each_search_shares_its_work_and_gives_one_result(options, monkeypatch):
    monkeypatch.setattr("kb.runtime.budget._THREADED_STEPS", 100)
    monkeypatch.setattr("kb.reduction.functions.approximate._STEPS_A_TASK", 0)
    table = kb.read_table(workloads.table(100, 6, noise=0.1), increasing=["a0", "a1", "a2"])

    def results(**workers):
        every, best = (kb.reducts(table, shortest=s, **options, **workers) for s in (False, True))
        assert every.complete and best.optimal
        return list(every), every.core, list(best), kb.reduct(table, **options, **workers)

    executor = Elsewhere()
    assert results(jobs=1) == results(jobs=3) == results(executor=executor)
    assert executor.n_tasks


def test_sets_tested_side_by_side_under_a_tolerance_give_the_same_reducts(monkeypatch):
    table = kb.read_table(workloads.table(200, 11, noise=0.5), symbolic=True)
    singly = kb.reducts(table, criterion="shannon", tolerance=0.1)
    monkeypatch.setattr("kb.reduction.functions.approximate._STEPS_A_TASK", 0)
    assert list(kb.reducts(table, criterion="shannon", tolerance=0.1)) == list(singly)
    assert len(singly) > 100


def test_negative_jobs_count_back_from_all_cores(monkeypatch):
    monkeypatch.setattr("kb.runtime.budget._n_cores", lambda: 8)
    assert [Budget(jobs=jobs).jobs for jobs in (-1, -2, -20, np.int64(3), None)] == [8, 7, 1, 3, 8]
    for jobs in (0, 1.5):
        with pytest.raises(OptionError, match="jobs must be"):
            Budget(jobs=jobs)


def test_a_limit_starts_at_one():
    check_limit(1)
    with pytest.raises(OptionError, match="at least 1"):
        check_limit(0)
