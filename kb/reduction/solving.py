"""What can be asked about reducts, and how a discernibility function answers it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import compress
from numbers import Integral

import numpy as np

from kb.errors import LimitError, OptionError, check_choice
from kb.reduction.functions.base import Discernibility, PairwiseFunction
from kb.reduction.heuristics import DEFAULT_STRATEGY, GreedyStep, one_reduct
from kb.reduction.implicants import ENGINES, Bounds, PrimeImplicants
from kb.reduction.proof import prove
from kb.reduction.reduct_list import Reduct, Reducts, packed
from kb.reduction.searching import Search, best_reduct, collect
from kb.reduction.steps import heuristic_sections, search_sections
from kb.reduction.working import Section, Working
from kb.runtime.bits import Flags, pack
from kb.runtime.budget import Budget, check_limit
from kb.runtime.options import option_text
from kb.tables.table import Table


@dataclass(frozen=True)
class Request:
    """Which reducts are wanted, and what with them. The fields are parameters of `reducts`."""

    require: tuple[str, ...] = ()
    max_size: int | None = None
    shortest: bool = False
    cost: Mapping[str, float] | None = None
    one: bool = False
    strategy: str | None = None
    engine: str = "auto"
    certify: bool = False
    steps: bool = False
    limit: int | None = None
    seconds: float | None = None
    each: Callable[[Reducts], object] | None = None

    def __post_init__(self) -> None:
        check_limit(self.limit)
        check_choice("engine", self.engine, ENGINES)
        if sum([bool(self.shortest), self.cost is not None, self.greedy]) > 1:
            raise OptionError(
                "ask for just one of: the shortest reduct, the cheapest, a heuristic's"
            )
        if self.greedy and self.bounded:
            require, max_size, shortest = map(option_text, ("require", "max_size", "shortest"))
            raise OptionError(
                f"a heuristic takes no {require} or {max_size}; use {shortest} with them"
            )
        if self.max_size is not None and not (
            isinstance(self.max_size, Integral) and self.max_size >= 0
        ):
            raise OptionError(f"the largest size must be whole, and 0 or more, not {self.max_size}")
        for name, price in (self.cost or {}).items():
            if not 0 <= price < math.inf:
                raise OptionError(f"the cost of {name} must be 0 or more, not {price:g}")

    @property
    def greedy(self) -> bool:
        """Whether a heuristic's reduct is wanted."""
        return bool(self.one or self.strategy)

    @property
    def best(self) -> bool:
        """Whether the shortest or the cheapest reduct is wanted."""
        return bool(self.shortest) or self.cost is not None

    @property
    def bounded(self) -> bool:
        """Whether only reducts of some size, or with some attributes, are wanted."""
        return bool(self.require) or self.max_size is not None

    def bounds(self, table: Table) -> Bounds:
        """Return the bounds of a search on a table."""
        required = packed([table.positions(self.require)], len(table.conditions))[0]
        bounds = Bounds(required, None if self.max_size is None else int(self.max_size))
        if self.cost is not None:
            table.positions(self.cost)
            bounds.costs = np.array([self.cost.get(name, 1) for name in table.names], np.float64)
        return bounds


class Solver(ABC):
    """Finds the reducts of one table under one criterion."""

    @abstractmethod
    def core(self) -> Reduct:
        """Return the attributes that are in every reduct, or raise LimitError."""

    @abstractmethod
    def reduct(self, strategy: str | None) -> Reduct:
        """Return one reduct by heuristic, or raise LimitError."""

    @abstractmethod
    def reducts(self, request: Request) -> Reducts:
        """Return what is asked for, or as much of it as the budget allows."""

    @abstractmethod
    def clauses_for(self, what: str) -> Discernibility:
        """Return the discernibility function, or raise OptionError that there is no `what`."""


class ClauseSolver(Solver):
    """Finds reducts as the prime implicants of a function.

    `empty` is the result with no reducts, and `introduce` gives the first sections of the working.
    """

    def __init__(
        self, function: Discernibility, empty: Reducts, introduce: Callable[[], list[Section]]
    ) -> None:
        self.function, self._empty, self._introduce = function, empty, introduce

    def clauses_for(self, what: str) -> Discernibility:
        return self.function

    def core_flags(self) -> Flags:
        return self.function.core()

    def greedy(self, strategy: str) -> tuple[Flags, list[GreedyStep]]:
        return one_reduct(self.function, strategy)

    def search(self, request: Request, bounds: Bounds) -> Search:
        if request.engine == "pyeda" and not isinstance(self.function, PairwiseFunction):
            raise OptionError(
                "the pyeda engine needs the clauses of all pairs, and under a tolerance there are "
                f"none; leave out {option_text('engine')}, or name an exact criterion"
            )
        return PrimeImplicants(self.function, bounds, request.engine)

    def search_sections(self, found: Reducts) -> list[Section]:
        return search_sections(self.function, found)

    def core(self) -> Reduct:
        return tuple(compress(self._empty.attributes, self.core_flags()))

    def reduct(self, strategy: str | None) -> Reduct:
        return tuple(compress(self._empty.attributes, self.greedy(strategy or DEFAULT_STRATEGY)[0]))

    def reducts(self, request: Request) -> Reducts:
        if request.certify:
            self.clauses_for("certificate")
        bounds = request.bounds(self.function.table)
        empty = replace(self._empty, bounded=request.bounded)
        taken: list[GreedyStep] = []
        if request.greedy:
            strategy = request.strategy or DEFAULT_STRATEGY
            chosen, taken = self.greedy(strategy)
            found = replace(
                empty,
                sets=pack(chosen[None]),
                complete=False,
                engine="heuristic",
                strategy=strategy,
            )
        elif request.best:
            found = best_reduct(self.search(request, bounds), empty)
        else:
            search = self.search(request, bounds)
            found = collect(search, empty, request.limit, request.each, keep=request.certify)
        if request.each and (request.greedy or request.best):
            request.each(found)
        found = replace(found, core=self._core_of(found, request), streamed=bool(request.each))
        if request.steps:
            found = replace(found, steps=self._working(found, taken))
        return self._certified(found, bounds, request) if request.certify else found

    def _core_of(self, found: Reducts, request: Request) -> Reduct | None:
        """The reducts show the core if they are all there, or have nothing in common."""
        all_found = found.complete and not (request.best or request.bounded)
        if not (shared := found.shared) or all_found:
            return shared
        try:
            return self.core()
        except LimitError:
            return None

    def _working(self, found: Reducts, taken: list[GreedyStep]) -> Working:
        if found.strategy:
            sections = heuristic_sections(taken, self.function.measure.name, found)
        else:
            sections = self.search_sections(found)
        return Working([*self._introduce(), *sections])

    def _certified(self, found: Reducts, bounds: Bounds, request: Request) -> Reducts:
        """Check all that the result claims. After a search for the best, `bounds` want better."""
        budget = Budget(request.seconds)
        self.function.budget.deadline = budget.deadline
        proof = prove(self.function, found.sets, bounds if found.complete else None, budget)
        certified, verdict = proof.certified, proof.verdict
        if certified and found.strategy:
            verdict = "the set is a reduct"
        elif certified and not found.complete:
            certified, verdict = False, f"{verdict}, but the search was cut short"
        elif certified and found.optimal and len(found):
            verdict = "the set is a reduct, and there is no better one"
        return replace(found, certified=certified, verdict=verdict)
