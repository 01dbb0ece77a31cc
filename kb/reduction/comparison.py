"""All criteria side by side on one table."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial

from kb.reduction.criteria import CERTAIN, WITH_PRECISION, criteria_for, label
from kb.reduction.granules import Granules
from kb.reduction.precision import Precision, read_precision
from kb.reduction.reduct_list import Reduct, Reducts
from kb.reduction.reducts import reducts
from kb.runtime.budget import DEFAULT_SECONDS, Budget
from kb.runtime.jit import clock
from kb.tables.table import Table


@dataclass(frozen=True)
class Outcome:
    """What one criterion gives. `count` is exact if `complete`, and `shortest` if `optimal`."""

    criterion: str
    core: Reduct | None
    count: int
    complete: bool
    shortest: Reduct | None
    optimal: bool
    seconds: float


@dataclass(frozen=True)
class Comparison:
    """An outcome for each criterion, strictest first."""

    criteria: Sequence[Outcome]

    def __iter__(self) -> Iterator[Outcome]:
        return iter(self.criteria)

    def to_json(self) -> dict[str, object]:
        return {"criteria": [dict(vars(outcome)) for outcome in self.criteria]}


def compare(
    table: Table,
    *,
    precision: Precision | None = None,
    seconds: float | None = DEFAULT_SECONDS,
    jobs: int | None = None,
    executor: Executor | None = None,
) -> Comparison:
    """Count the reducts under each criterion that applies; `precision` adds the two of vprs.

    Criteria that ask the same of this table share one search, and the searches share `seconds`.
    """
    granules = Granules(table, Budget(seconds, jobs, executor))
    share = CERTAIN if precision is None else read_precision(precision)
    criteria = criteria_for(table, precise=precision is not None)
    asks = {criterion: _asks(granules, criterion, share) for criterion in criteria}
    budget = seconds and seconds / len(set(asks.values()))
    search = partial(reducts, granules.table, jobs=jobs, executor=executor)
    known: dict[bytes, Outcome] = {}
    for criterion, asked in asks.items():
        if asked not in known:
            beta = share if criterion in WITH_PRECISION else None
            known[asked] = _outcome(partial(search, criterion=criterion, precision=beta), budget)
    return Comparison([replace(known[asked], criterion=name) for name, asked in asks.items()])


def _asks(granules: Granules, criterion: str, precision: Fraction) -> bytes:
    """Return a key that is equal for criteria that keep the same granules apart."""
    labels = label(granules, criterion, precision)
    own = criterion == "vprs" or labels.apart is not None
    return criterion.encode() if own else labels.of_granule.tobytes()


def _outcome(search: "partial[Reducts]", seconds: float | None) -> Outcome:
    began = clock()
    best = search(shortest=True, seconds=seconds and seconds / 2)
    counted = search(each=lambda _: None, seconds=seconds and seconds / 2)
    return Outcome(
        counted.criterion,
        best.core if counted.core is None else counted.core,
        counted.n_found,
        counted.complete,
        best[0] if len(best) else None,
        bool(best.optimal),
        round(clock() - began, 3),
    )
