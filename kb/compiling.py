"""Compiling every kernel ahead of time, for images and machines that start afresh."""

import logging
import signal
from collections.abc import Iterator
from functools import cache, partial
from multiprocessing import get_context
from typing import Any

import numpy as np

from kb.reduction.description import describe
from kb.reduction.reducts import core, reduct, reducts
from kb.rules.induction.methods import induce
from kb.runtime import jit
from kb.runtime.budget import Budget
from kb.tables.discretize import discretize
from kb.tables.reading import read_table

_N_ROWS, _N_COLUMNS = 160, 14
_MAX_PROCESSES = 4


def compile_all() -> None:
    """Run a small job of each kind as machine code, which numba then keeps for later runs.

    A process compiles one kernel at a time, so the jobs are spread over several processes.
    """
    budget, n_jobs = Budget(), len(_all_jobs())
    n_processes = min(budget.jobs, _MAX_PROCESSES)
    with get_context("spawn").Pool(n_processes, _prepare_process) as pool:
        # Jobs that follow each other share kernels, and so go to the same process.
        for done, _ in enumerate(pool.imap_unordered(_run, range(n_jobs), chunksize=4), 1):
            budget.check("compiling")
            budget.report("Compiling", done, n_jobs)


def _prepare_process() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends it
    # Notes on the made-up tables would mean nothing to the user.
    logging.disable()


def _run(number: int) -> None:
    with jit.always_compiled():
        _all_jobs()[number]()


@cache
def _all_jobs() -> list[partial[Any]]:
    return list(_jobs())


def _jobs() -> Iterator[partial[Any]]:
    random = np.random.default_rng(0)
    cells = random.integers(0, 3, (_N_COLUMNS, _N_ROWS))
    classes = {"d": (cells[0] + cells[1] + random.integers(0, 2, _N_ROWS)) // 2}
    columns = {f"a{number}": column for number, column in enumerate(cells)}
    measured = {name: each + random.random(_N_ROWS) for name, each in list(columns.items())[:4]}
    gappy = columns | {"a2": np.where(cells[2] == 0, np.nan, cells[2])}
    spans = {name: [f"[{low},{low + 2}]" for low in columns[name]] for name in ("a0", "a1", "a2")}
    symbols, numbers = read_table(columns | classes, symbolic=True), read_table(measured | classes)
    tolerant = read_table(gappy | classes, symbolic=True, missing="any")
    graded = read_table(measured | classes, increasing=list(measured))

    for table in symbols, numbers, tolerant, graded:
        yield from (partial(job, table) for job in (describe, core, reduct, reducts))
    for criterion in "absolute", "shannon":
        yield partial(reducts, symbols, criterion=criterion, limit=10)
    yield partial(reducts, symbols, tolerance=0.1, limit=10)
    yield partial(reducts, symbols.select(list(columns)[:5]), criterion="vprs", precision=0.8)
    yield partial(reducts, numbers, criterion="neighbourhood", radius=0.1)
    yield partial(reducts, numbers, criterion="fuzzy")
    yield partial(reducts, numbers, criterion="fuzzy", tolerance=0.1)
    yield partial(discretize, numbers)
    for method in "auto", "cover", "minimal", "scorecard", "lem2":
        yield from (partial(_learn, table, method=method) for table in (symbols, numbers))
    yield partial(_learn, graded, method="dominance")
    yield partial(_learn, read_table(spans | classes), similarity=0.5, losses="0,2,6,8,3,0")


def _learn(table: Any, **options: Any) -> None:
    induce(table, **options).system.answer_table(table)
