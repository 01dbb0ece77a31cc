"""Reducts and the core of a table."""

import math
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import replace
from itertools import compress

import numpy as np

from kb.bits import Flags, Ints, Words, n_words, pack, sizes, unpack
from kb.errors import LimitError, OptionError
from kb.reduction.clauses import Discernibility
from kb.reduction.criteria import default_criterion
from kb.reduction.found import Reduct, Reducts, count_members
from kb.reduction.granules import Granules
from kb.reduction.heuristics import one_reduct
from kb.reduction.implicants import Bounds, PrimeImplicants
from kb.tables.table import Table
from kb.work import DEFAULT_SECONDS, Work, check_limit

# The most words of reducts kept in memory: 32 million reducts of up to 64 attributes.
MOST_WORDS_KEPT = 32_000_000


def core(
    table: Table,
    *,
    criterion: str | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
) -> Reduct:
    """Return the attributes that are in every reduct. Takes time linear in the rows."""
    return _names(table, _function(table, criterion, Work(None, jobs, executor)).core())


def reduct(
    table: Table,
    *,
    criterion: str | None = None,
    strategy: str = "core-first",
    seconds: float | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
) -> Reduct:
    """Return one reduct, by the heuristic `core-first`, `bottom-up` or `top-down`."""
    function = _function(table, criterion, Work(seconds, jobs, executor))
    return _names(table, one_reduct(function, strategy)[0])


def reducts(
    table: Table,
    *,
    criterion: str | None = None,
    engine: str = "auto",
    require: Iterable[str] = (),
    max_size: int | None = None,
    shortest: bool = False,
    cost: Mapping[str, float] | None = None,
    limit: int | None = None,
    seconds: float | None = DEFAULT_SECONDS,
    each: Callable[[Reducts], object] | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
) -> Reducts:
    """Return all reducts: the minimal sets of attributes that keep what `criterion` names.

    They are the prime implicants of the discernibility function, and can be exponentially many.
    The search ends after `limit` of them or after `seconds`, and the result then says so.

    `require` and `max_size` narrow the search. `shortest`, or a `cost` for attributes (1 where
    not given), asks for the one best reduct. `each` is handed the reducts batch by batch as they
    are found, and then none is kept.
    """
    check_limit(limit)
    function = _function(table, criterion, Work(seconds, jobs, executor))
    bounds = _bounds(table, require, max_size, cost)
    search = PrimeImplicants(function, bounds, engine)
    nothing = Reducts(table.names, function.clauses[:0], criterion=function.criterion)
    if shortest or cost is not None:
        if shortest and cost is not None:
            raise OptionError("ask for the shortest reduct or for the cheapest, not both")
        found = _best(search, nothing)
    else:
        found = _all(search, nothing, limit, each)
    if found.complete and found.optimal is None and not require and max_size is None and not each:
        in_all = unpack(np.bitwise_and.reduce(found.sets), function.n_attributes)
    else:
        in_all = function.core()
    return replace(found, core=_names(table, in_all), engine=search.engine)


def _function(table: Table, criterion: str | None, work: Work) -> Discernibility:
    return Discernibility(Granules(table, work), criterion or default_criterion(table))


def _names(table: Table, flags: Flags) -> Reduct:
    return tuple(compress(table.names, flags))


def _bounds(
    table: Table, require: Iterable[str], max_size: int | None, cost: Mapping[str, float] | None
) -> Bounds:
    if max_size is not None and max_size < 0:
        raise OptionError(f"the largest size must be 0 or more, not {max_size}")
    required = np.zeros(len(table.conditions), np.bool_)
    required[table.positions(require)] = True
    bounds = Bounds(pack(required), max_size)
    if cost is not None:
        table.positions(cost)
        for name, price in cost.items():
            if not 0 <= price < math.inf:
                raise OptionError(f"the cost of {name} must be 0 or more, not {price:g}")
        bounds.costs = np.array([cost.get(name, 1) for name in table.names], np.float64)
    return bounds


def _all(
    search: PrimeImplicants,
    nothing: Reducts,
    limit: int | None,
    each: Callable[[Reducts], object] | None,
) -> Reducts:
    n_attributes = len(nothing.attributes)
    if limit is None and each is None:
        limit = MOST_WORDS_KEPT // n_words(n_attributes)
    kept: list[Words] = [nothing.sets]
    counts: Ints | int = 0
    n_found, cut = 0, False
    for sets in search:
        if cut := limit is not None and n_found + len(sets) > limit:
            sets = sets[: (limit or 0) - n_found]
        n_found += len(sets)
        search.function.work.report("Reducts found", n_found)
        if each:
            counts += count_members(sets, n_attributes)
            each(replace(nothing, sets=sets))
        else:
            kept.append(sets)
        if cut:
            break
    return replace(
        nothing,
        sets=np.concatenate(kept),
        complete=search.complete and not cut,
        n_streamed=n_found if each else 0,
        streamed_counts=counts,
    )


def _best(search: PrimeImplicants, nothing: Reducts) -> Reducts:
    """Branch and bound: start from a heuristic's reduct, and then ask only for better ones."""
    bounds, best = search.bounds, nothing.sets
    priced = len(bounds.costs) > 0

    def consider(sets: Words) -> None:
        nonlocal best
        if len(sets := bounds.select(sets)):
            best = sets[[np.argmin(bounds.cost(sets) if priced else sizes(sets))]]
            if priced:
                # Sums of floats depend on their order, so "cheaper" needs a margin.
                bounds.max_cost = float(bounds.cost(best[0])) * (1 - 1e-12) - 1e-300
            else:
                bounds.max_size = int(sizes(best[0])) - 1

    try:
        consider(pack(one_reduct(search.function, "core-first")[0][None]))
    except LimitError:
        return replace(nothing, complete=False, optimal=False)
    for sets in search:
        consider(sets)
        search.function.work.report("Size of the best reduct so far", int(sizes(best).sum()))
    cost = round(float(bounds.cost(best[0])), 9) if priced and len(best) else None
    return replace(nothing, sets=best, complete=search.complete, optimal=search.complete, cost=cost)
