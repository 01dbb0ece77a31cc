"""Reducts and the core of a table."""

import math
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import replace
from itertools import compress

import numpy as np

from kb.errors import LimitError, OptionError, check_choice
from kb.reduction.certification import prove
from kb.reduction.clauses import Discernibility
from kb.reduction.criteria import WITH_PRECISION, choose_criterion
from kb.reduction.granules import Granules
from kb.reduction.heuristics import Step, one_reduct
from kb.reduction.implicants import ENGINES, Bounds, PrimeImplicants
from kb.reduction.precision import Precision
from kb.reduction.reduct_list import Reduct, Reducts
from kb.reduction.risk.problem import GivenLosses
from kb.reduction.risk.reducts import asks_for_risk, least_risk_core, least_risk_reducts
from kb.reduction.searching import Search, best_reduct, collect
from kb.reduction.steps import heuristic_working, search_working
from kb.reduction.vprs import Levelwise, smallest_subset, vprs_core
from kb.runtime.bits import Flags, pack
from kb.runtime.budget import DEFAULT_SECONDS, Budget, check_limit
from kb.tables.table import Table

DEFAULT_STRATEGY = "core-first"


def core(
    table: Table,
    *,
    criterion: str | None = None,
    precision: Precision | None = None,
    similarity: float | None = None,
    losses: GivenLosses = None,
    seconds: float | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
) -> Reduct:
    """Return the attributes that are in every reduct. Takes time linear in the rows.

    For `vprs` and `risk` this is a search, which by default raises LimitError after ten seconds.
    """
    if asks_for_risk(criterion, similarity, losses, precision=precision):
        return least_risk_core(
            table, similarity, losses, Budget(default_seconds("risk", seconds), jobs, executor)
        )
    budget = Budget(default_seconds(criterion, seconds), jobs, executor)
    return _names(table, _core(_function(table, criterion, precision, budget)))


def reduct(
    table: Table,
    *,
    criterion: str | None = None,
    precision: Precision | None = None,
    similarity: float | None = None,
    losses: GivenLosses = None,
    strategy: str = DEFAULT_STRATEGY,
    seconds: float | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
) -> Reduct:
    """Return one reduct, by the heuristic `core-first`, `bottom-up` or `top-down`.

    For `vprs` this is a search, which by default raises LimitError after ten seconds. For `risk`
    it is Xu's heuristic.
    """
    if asks_for_risk(
        criterion, similarity, losses, precision=precision, strategy=strategy != DEFAULT_STRATEGY
    ):
        return least_risk_reducts(
            table,
            similarity=similarity,
            losses=losses,
            one=True,
            seconds=seconds,
            jobs=jobs,
            executor=executor,
        )[0]
    budget = Budget(default_seconds(criterion, seconds), jobs, executor)
    return _names(table, _one(_function(table, criterion, precision, budget), strategy)[0])


def reducts(
    table: Table,
    *,
    criterion: str | None = None,
    precision: Precision | None = None,
    similarity: float | None = None,
    losses: GivenLosses = None,
    engine: str = "auto",
    require: Iterable[str] = (),
    max_size: int | None = None,
    shortest: bool = False,
    cost: Mapping[str, float] | None = None,
    one: bool = False,
    strategy: str | None = None,
    certify: bool = False,
    steps: bool = False,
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
    not given), asks for the one best reduct; `one`, or a `strategy`, for that of a heuristic.
    `certify` adds an independent proof, which gets `seconds` of its own, and `steps` the working.
    `each` is handed the reducts batch by batch as they are found, and a list is then not kept.
    `losses` and `similarity` belong to the criterion `risk`.
    """
    if asks_for_risk(
        criterion,
        similarity,
        losses,
        precision=precision,
        engine=engine != "auto",
        require=bool(require),
        max_size=max_size,
        cost=cost,
        strategy=strategy,
        certify=certify,
        each=each,
    ):
        return least_risk_reducts(
            table,
            similarity=similarity,
            losses=losses,
            shortest=shortest,
            one=one,
            steps=steps,
            limit=limit,
            seconds=seconds,
            jobs=jobs,
            executor=executor,
        )
    check_limit(limit)
    check_choice("engine", engine, ENGINES)
    bounds = _bounds(table, require, max_size, cost)
    narrowed = bool(bounds.required.any()) or max_size is not None
    strategy = strategy or (DEFAULT_STRATEGY if one else None)
    if shortest + (cost is not None) + (strategy is not None) > 1:
        raise OptionError("ask for just one of: the shortest reduct, the cheapest, a heuristic's")
    if strategy and narrowed:
        raise OptionError("a heuristic takes no --require or --max-size; use --shortest with them")
    function = _function(table, criterion, precision, Budget(seconds, jobs, executor))
    if certify:
        function.require_monotone("certificate")
    share = float(function.precision) if function.criterion in WITH_PRECISION else None
    found = Reducts(
        table.names, function.clauses[:0], criterion=function.criterion, precision=share
    )
    listing = not (strategy or shortest or cost is not None)
    taken: list[Step] = []
    if strategy:
        chosen, taken = _one(function, strategy)
        found = replace(
            found, sets=pack(chosen[None]), complete=False, engine="heuristic", strategy=strategy
        )
    elif listing:
        found = collect(_search(function, bounds, engine), found, limit, each, keep=certify)
    else:
        found = best_reduct(_search(function, bounds, engine), found)
    if each and not listing:
        each(found)
    found = _with_core(function, found, all_found=listing and found.complete and not narrowed)
    if steps and strategy:
        found = replace(found, steps=heuristic_working(function, taken, found))
    elif steps:
        found = replace(found, steps=search_working(function, found))
    return _certified(function, found, bounds, Budget(seconds)) if certify else found


def default_seconds(criterion: str | None, seconds: float | None) -> float | None:
    """Return the seconds for the core or one reduct: by default no limit, but for a search."""
    return DEFAULT_SECONDS if seconds is None and criterion in ("vprs", "risk") else seconds


def _function(
    table: Table, criterion: str | None, precision: Precision | None, budget: Budget
) -> Discernibility:
    chosen = choose_criterion(table, criterion, precision)
    return Discernibility(Granules(table, budget), *chosen)


def _names(table: Table, flags: Flags) -> Reduct:
    return tuple(compress(table.names, flags))


def _core(function: Discernibility) -> Flags:
    return function.core() if function.monotone else vprs_core(function)


def _one(function: Discernibility, strategy: str) -> tuple[Flags, list[Step]]:
    chosen, steps = one_reduct(function, strategy)
    if function.monotone:
        return chosen, steps
    chosen, last = smallest_subset(function, chosen)
    return chosen, steps + last


def _search(function: Discernibility, bounds: Bounds, engine: str) -> Search:
    if engine != "auto":
        function.require_monotone("engine to choose")
    if function.monotone:
        return PrimeImplicants(function, bounds, engine)
    return Levelwise(function, bounds)


def _with_core(function: Discernibility, found: Reducts, *, all_found: bool) -> Reducts:
    """Add the core, which the reducts show if they are all there or have nothing in common."""
    if not (shared := found.shared) or all_found:
        return replace(found, core=shared)
    try:
        return replace(found, core=_names(function.granules.table, _core(function)))
    except LimitError:
        return replace(found, core=None)


def _certified(function: Discernibility, found: Reducts, bounds: Bounds, budget: Budget) -> Reducts:
    """Check all that the result claims. After a search for the best, `bounds` allow only better."""
    proof = prove(function, found.sets, bounds if found.complete else None, budget)
    certified, verdict = proof.certified, proof.verdict
    if certified and found.strategy:
        verdict = "the set is a reduct"
    elif certified and not found.complete:
        certified, verdict = False, f"{verdict}, but the search was cut short"
    elif certified and found.optimal and len(found):
        verdict = "the set is a reduct, and there is no better one"
    return replace(found, certified=certified, verdict=verdict)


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
