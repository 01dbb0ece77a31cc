"""All criteria on granules, side by side on one table."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial

from kb.reduction.criteria import CRITERIA
from kb.reduction.criteria.granular import GranularCriterion
from kb.reduction.granules import Granules
from kb.reduction.precision import Precision
from kb.reduction.reduct_list import Reduct, Reducts
from kb.reduction.reducts import reducts
from kb.reduction.relations.base import cut
from kb.reduction.working import Block, Displayed, Grid, braces
from kb.runtime.budget import DEFAULT_SECONDS, Budget
from kb.runtime.jit import clock
from kb.runtime.results import json_fields
from kb.tables.coercion import as_table
from kb.tables.table import Table


@dataclass(frozen=True)
class CriterionResult:
    """What one criterion gives. `count` is exact if `complete`, and `shortest` if `optimal`."""

    criterion: str
    core: Reduct | None
    count: int
    complete: bool
    shortest: Reduct | None
    optimal: bool
    seconds: float


@json_fields(schema="analysis/comparison")
@dataclass(frozen=True)
class Comparison(Displayed):
    """A result for each criterion, strictest first."""

    criteria: Sequence[CriterionResult]

    def __iter__(self) -> Iterator[CriterionResult]:
        return iter(self.criteria)

    def blocks(self) -> list[Block]:
        def cell(attributes: Reduct | None) -> str:
            return "not found in time" if attributes is None else braces(attributes)

        rows = [
            (
                each.criterion,
                cell(each.core),
                f"{each.count:,}" if each.complete else f"≥ {each.count:,}",
                cell(each.shortest) + ("" if each.optimal else " (not proved)"),
            )
            for each in self
        ]
        return [Grid(("criterion", "core", "reducts", "a shortest reduct"), rows)]


def compare(
    table: Table,
    *,
    precision: Precision | None = None,
    seconds: float | None = DEFAULT_SECONDS,
    jobs: int | None = None,
    executor: Executor | None = None,
) -> Comparison:
    """Count the reducts under each criterion on granules that applies to a table.

    Args:
        table: A table, or anything that `read_table` takes.
        precision: Adds `vprs` and `vprs-lower`.
        seconds: The time that the searches share. Criteria that ask the same share one search.
        jobs: How many cores to use. Default: all.
        executor: Runs the tasks in place of threads.

    Returns:
        For each criterion the core, the number of reducts and a shortest one.

    Raises:
        OptionError: The precision is bad, or does not apply to the table.
    """
    table, budget = as_table(table), Budget(seconds, jobs, executor)
    granules = Granules(cut(table, budget), budget)
    demands = {each: each.demand(granules) for each in _criteria(granules, precision)}
    share = seconds and seconds / len(set(demands.values()))
    known: dict[bytes, CriterionResult] = {}
    for criterion, demand in demands.items():
        if demand not in known:
            own = granules if criterion.cuts_by_class else criterion.granules(table, budget)
            search = partial(reducts, own.table, criterion=criterion, jobs=jobs, executor=executor)
            known[demand] = _result(search, share)
    return Comparison([replace(known[d], criterion=each.name) for each, d in demands.items()])


def _criteria(granules: Granules, precision: Precision | None) -> Iterator[GranularCriterion]:
    with_precision = CRITERIA.taking("precision")
    for name, cls in CRITERIA.items():
        if not issubclass(cls, GranularCriterion):
            continue
        if name not in with_precision:
            if cls.applies_to(granules):
                yield cls()
        elif precision is not None:
            criterion = cls(precision=precision)  # type: ignore[call-arg]
            criterion.check(granules)
            yield criterion


def _result(search: "partial[Reducts]", seconds: float | None) -> CriterionResult:
    began = clock()
    best = search(shortest=True, seconds=seconds and seconds / 2)
    counted = search(each=lambda _: None, seconds=seconds and seconds / 2)
    return CriterionResult(
        counted.criterion,
        best.core if counted.core is None else counted.core,
        counted.n_found,
        counted.complete,
        best[0] if len(best) else None,
        bool(best.optimal),
        round(clock() - began, 3),
    )
