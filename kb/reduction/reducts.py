"""Reducts and the core of a table."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass

from kb.reduction.criteria import Criterion, choose_criterion
from kb.reduction.reduct_list import Reduct, Reducts
from kb.reduction.solving import Request
from kb.runtime.budget import DEFAULT_SECONDS, Budget
from kb.runtime.results import Result, json_fields
from kb.tables.coercion import as_table
from kb.tables.table import Table


@json_fields(schema="analysis/core")
@dataclass(frozen=True)
class Core(Result):
    """The attributes that are in every reduct."""

    core: Reduct


def core(
    table: Table,
    *,
    criterion: str | Criterion | None = None,
    seconds: float | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
    **options: object,
) -> Reduct:
    """Find the attributes that are in every reduct, without listing the reducts.

    Args:
        table: A table, or anything that `read_table` takes.
        criterion: As for `reducts`.
        seconds: The time allowed. Default: no limit, but 10 for `vprs` and `risk`, which search.
        jobs: How many cores to use. Default: all.
        executor: Runs the tasks in place of threads.
        options: Those of the criterion.

    Returns:
        Their names, in column order.

    Raises:
        OptionError: An option is bad, or is not the criterion's.
        LimitError: The time ran out.
    """
    table = as_table(table)
    chosen = choose_criterion(table, criterion, options)
    budget = Budget(chosen.seconds_for_core if seconds is None else seconds, jobs, executor)
    return chosen.solver(table, budget).core()


def reduct(
    table: Table,
    *,
    criterion: str | Criterion | None = None,
    strategy: str | None = None,
    seconds: float | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
    **options: object,
) -> Reduct:
    """Find one reduct quickly. It may not be a shortest one.

    Args:
        table: A table, or anything that `read_table` takes.
        criterion: As for `reducts`. For `risk` the result is the set of Xu's heuristic.
        strategy: `core-first` (the default), `bottom-up` or `top-down`.
        seconds: The time allowed. Default: no limit, but 10 for `vprs`, which searches.
        jobs: How many cores to use. Default: all.
        executor: Runs the tasks in place of threads.
        options: Those of the criterion.

    Returns:
        The names of its attributes, in column order.

    Raises:
        OptionError: An option is bad, or is not the criterion's.
        LimitError: The time ran out.
    """
    table = as_table(table)
    chosen = choose_criterion(table, criterion, options)
    budget = Budget(chosen.seconds_for_one if seconds is None else seconds, jobs, executor)
    return chosen.solver(table, budget).reduct(strategy)


def reducts(
    table: Table,
    *,
    criterion: str | Criterion | None = None,
    require: Iterable[str] = (),
    max_size: int | None = None,
    shortest: bool = False,
    cost: Mapping[str, float] | None = None,
    one: bool = False,
    strategy: str | None = None,
    engine: str = "auto",
    certify: bool = False,
    steps: bool = False,
    limit: int | None = None,
    seconds: float | None = DEFAULT_SECONDS,
    each: Callable[[Reducts], object] | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
    **options: object,
) -> Reducts:
    """Find all reducts: the minimal sets of attributes that keep what a criterion names.

    Args:
        table: A table, or anything that `read_table` takes.
        criterion: A name in `CRITERIA`, or an instance of its class. Default: the one that an
            option implies, and else the one that suits the table.
        require: Give only the reducts that have these attributes.
        max_size: Give only the reducts of at most this many.
        shortest: Give one reduct with the fewest attributes.
        cost: Give one reduct of least total cost. An attribute that is not named costs 1.
        one: Give one reduct, by heuristic.
        strategy: That heuristic: `core-first` (the default), `bottom-up` or `top-down`.
        engine: `auto`, `pyeda` or `kernel`.
        certify: Add an independent proof, which gets `seconds` of its own.
        steps: Add the working.
        limit: Stop after this many reducts.
        seconds: Stop after this long; None for no limit.
        each: Is handed the reducts batch by batch, which are then not kept.
        jobs: How many cores to use. Default: all.
        executor: Runs the tasks in place of threads.
        options: Those of the criterion: `tolerance`, `precision`, `radius`, `losses` or
            `similarity`.

    Returns:
        The reducts, shortest first. They can be exponentially many, and `complete` says whether
        the search reached its end.

    Raises:
        OptionError: An option is bad, or options clash.
        TableError: The criterion needs a decision, or an order, that the table lacks.
        LimitError: The time ran out before the search could start, or within a heuristic.
    """
    table = as_table(table)
    request = Request(
        require=(require,) if isinstance(require, str) else tuple(require),
        max_size=max_size,
        shortest=shortest,
        cost=cost,
        one=one,
        strategy=strategy,
        engine=engine,
        certify=certify,
        steps=steps,
        limit=limit,
        seconds=seconds,
        each=each,
    )
    chosen = choose_criterion(table, criterion, options)
    return chosen.solver(table, Budget(seconds, jobs, executor)).reducts(request)
