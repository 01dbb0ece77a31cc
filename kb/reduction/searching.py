"""Running a search for reducts: collecting what it finds, or keeping only the best."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Protocol

import numpy as np

from kb.reduction.functions.base import Discernibility
from kb.reduction.implicants import Bounds
from kb.reduction.reduct_list import Reducts, count_members
from kb.runtime.bits import Ints, Words, n_words, sizes
from kb.runtime.budget import THREAD_TASKS

# The most words of reducts kept in memory: 32 million reducts of up to 64 attributes.
MAX_WORDS_KEPT = 32_000_000


class Search(Protocol):
    """Yields the reducts within `bounds` in batches; `complete` once it has yielded all."""

    function: Discernibility
    bounds: Bounds
    engine: str
    complete: bool

    def __iter__(self) -> Iterator[Words]: ...

    def first_guess(self) -> Words:
        """Return one reduct that is quick to find, or none."""


def collect(
    search: Search,
    empty: Reducts,
    limit: int | None,
    each: Callable[[Reducts], object] | None,
    *,
    keep: bool = False,
) -> Reducts:
    """Fill `empty` with up to `limit` reducts. Given `each`, keep them only if asked to."""
    n_attributes, keep = len(empty.attributes), keep or each is None
    most = limit or (MAX_WORDS_KEPT // n_words(n_attributes) if keep else None)
    kept: list[Words] = [empty.sets]
    counts: Ints | int = 0
    n_found, cut = 0, False
    for sets in _at_least_one(search):
        if most is not None and n_found + len(sets) > most:
            sets, cut = sets[: most - n_found], True
        n_found += len(sets)
        search.function.budget.report("Reducts found", n_found)
        if each and len(sets):
            each(replace(empty, sets=sets))
        if keep:
            kept.append(sets)
        elif len(sets):
            counts += count_members(sets, n_attributes)
        if cut:
            break
    return replace(
        empty,
        sets=np.concatenate(kept),
        complete=search.complete and not cut,
        limited=cut,
        engine=search.engine,
        n_streamed=0 if keep else n_found,
        streamed_counts=counts,
    )


def best_reduct(search: Search, empty: Reducts) -> Reducts:
    """Branch and bound: start from a heuristic's reduct, and then ask only for better ones."""
    bounds, best = search.bounds, empty.sets
    priced = len(bounds.costs) > 0
    # The size of tasks sways which clauses are learned, and so which of several best sets is found.
    search.function.budget.tasks = THREAD_TASKS

    def consider(sets: Words) -> None:
        nonlocal best
        if len(sets := bounds.select(sets)):
            best = sets[[np.argmin(bounds.cost(sets) if priced else sizes(sets))]]
            if priced:
                # Sums of floats depend on their order, so "cheaper" needs a margin.
                bounds.max_cost = float(bounds.cost(best[0])) * (1 - 1e-12) - 1e-300
            else:
                bounds.max_size = int(sizes(best[0])) - 1

    consider(search.first_guess())
    for sets in search:
        consider(sets)
        search.function.budget.report("Size of the best reduct so far", int(sizes(best).sum()))
    return replace(
        empty,
        sets=best,
        complete=search.complete,
        engine=search.engine,
        optimal=search.complete,
        cost=round(float(bounds.cost(best[0])), 9) if priced and len(best) else None,
    )


def _at_least_one(search: Search) -> Iterator[Words]:
    """Yield what a search finds; if it is cut short before any, a heuristic's reduct."""
    any_found = False
    for sets in search:
        any_found |= len(sets) > 0
        yield sets
    if not (any_found or search.complete):
        yield search.bounds.select(search.first_guess())
