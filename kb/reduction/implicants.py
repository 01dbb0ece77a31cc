"""The prime implicants of a table's discernibility function, by pyeda or by the kernel."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from kb.errors import LimitError
from kb.reduction.boolean import espresso
from kb.reduction.functions.base import Discernibility
from kb.reduction.heuristics import DEFAULT_STRATEGY, one_reduct
from kb.reduction.hitting import HittingSets, Problem
from kb.runtime.bits import Floats, Ints, Words, as_keys, pack, sizes, unpack
from kb.runtime.options import option_text

ENGINES = ("auto", "pyeda", "kernel")
# Espresso's time about triples with each attribute outside the core, and it cannot be stopped.
MAX_FOR_PYEDA = 16
_TEXTBOOK_ATTRIBUTES = 10
# About 1,500 pairs.
_TEXTBOOK_STEPS = 12_000
_STEPS_A_TEST = 30_000_000
# Sets in runs are cheaper to test, but the next ones may not be, and a test cannot be stopped.
_MAX_SAVING = 16


@dataclass
class Bounds:
    """Which reducts are wanted. `max_size` and `max_cost` may be tightened during a search."""

    required: Words
    max_size: int | None = None
    costs: Floats = field(default_factory=lambda: np.zeros(0))
    max_cost: float = math.inf

    def cost(self, sets: Words) -> Floats:
        """Return the total cost of each set; 0 where attributes have no costs."""
        if not len(self.costs):
            return np.zeros(sets.shape[:-1])
        return unpack(sets, len(self.costs)) @ self.costs

    def select(self, sets: Words) -> Words:
        """Keep the sets within the bounds."""
        wanted = ((sets & self.required) == self.required).all(axis=1)
        if self.max_size is not None:
            wanted &= sizes(sets) <= self.max_size
        wanted &= self.cost(sets) <= self.max_cost
        return sets.compress(wanted, axis=0)


class PrimeImplicants:
    """The reducts within `bounds`, in batches, each once.

    `engine` names what runs. `complete` is true after the last batch, unless time ran out.
    """

    def __init__(self, function: Discernibility, bounds: Bounds, engine: str = "auto") -> None:
        self.function = function
        self.bounds = bounds
        self.complete = False
        self.engine = self._choose(engine)
        self._steps_a_set = 1
        self._required = np.flatnonzero(unpack(bounds.required, function.n_attributes))
        self._required_cost = float(bounds.cost(bounds.required))

    def __iter__(self) -> Iterator[Words]:
        batches = self._by_pyeda() if self.engine == "pyeda" else self._by_kernel()
        try:
            for sets in batches:
                yield self._needing_all_required(sets)
        except LimitError:  # a test of quadratic time was cut short
            self.complete = False

    def first_guess(self) -> Words:
        """Return a heuristic's reduct, or none. Where that takes linear time, it may run late."""
        budget, deadline = self.function.budget, self.function.budget.deadline
        if self.function.linear:
            budget.deadline = math.inf
        try:
            return pack(one_reduct(self.function, DEFAULT_STRATEGY)[0][None])
        except LimitError:
            return self.function.clauses[:0]
        finally:
            budget.deadline = deadline

    def _choose(self, engine: str) -> str:
        function = self.function
        if engine == "kernel" or (engine == "auto" and function.steps_to_scan > _TEXTBOOK_STEPS):
            return "kernel"
        if not function.scan():
            return "kernel"
        n_free = int(sizes(np.bitwise_or.reduce(function.clauses[sizes(function.clauses) > 1])))
        if engine == "auto":
            return "pyeda" if n_free <= _TEXTBOOK_ATTRIBUTES else "kernel"
        if n_free > MAX_FOR_PYEDA:
            raise LimitError(
                f"the pyeda engine takes at most {MAX_FOR_PYEDA} attributes outside the core, and "
                f"this table has {n_free}; use {option_text('engine', 'kernel')}"
            )
        return engine

    def _by_pyeda(self) -> Iterator[Words]:
        clauses = unpack(self.function.clauses, self.function.n_attributes)
        single = clauses.sum(axis=1) == 1
        free = clauses[~single].any(axis=0)
        implicants = espresso(clauses[~single][:, free])
        reducts = np.tile(clauses[single].any(axis=0), (len(implicants), 1))
        reducts[:, free] = implicants
        self.complete = True
        sets = pack(reducts)
        yield self.bounds.select(sets[np.lexsort((*sets.T, sizes(sets)))])

    def _by_kernel(self) -> Iterator[Words]:
        """Search the clauses known so far, test what that finds, and learn from what fails.

        A minimal set for some of the clauses that passes the test is a reduct. When all such sets
        pass, there is no other. Whenever tests have cost as much as scanning all pairs would,
        the scan gets the same effort: once it ends, nothing needs testing.
        """
        function, budget = self.function, self.function.budget
        if function.needs_scan and not function.scan():
            return
        given: set[bytes] = set()
        self._steps_a_set = steps_alone = function.steps_a_test
        scan_steps = function.steps_to_scan
        tested_steps = 0
        while not function.complete:
            n_seen, n_failed, missed = 0, 0, []
            search = self._search()
            for sets in self._chunks(search):
                n_seen += len(sets)
                if not len(sets := _without(sets, given)):
                    continue
                if tested_steps + len(sets) * self._steps_a_set > scan_steps:
                    if function.scan(most_steps=2 * scan_steps):
                        break
                    scan_steps *= 3
                failed, clauses, spent = function.failures(sets)
                tested_steps += spent
                self._steps_a_set = max(spent // len(sets), steps_alone // _MAX_SAVING, 1)
                n_failed += int(failed.sum())
                missed.append(clauses)
                passed = sets[~failed]
                given.update(as_keys(passed).tolist())
                yield passed
                if budget.expired:
                    return
                if n_failed > n_seen / 4 + len(function.clauses) / 64:
                    break
            else:
                if not n_failed:
                    self.complete = search.complete
                    return
            if budget.expired:
                return
            if not function.complete:
                function.learn(np.concatenate(missed))
        search = self._search()
        for sets in self._chunks(search):
            self.complete = search.complete
            yield _without(sets, given)

    def _search(self) -> HittingSets:
        clauses = self.function.clauses
        left = clauses[~(clauses & self.bounds.required).any(axis=1)]
        problem = Problem.of(left, self.function.n_attributes)
        self._bound(problem)
        return HittingSets(problem, self.function.budget)

    def _bound(self, problem: Problem) -> None:
        """Hand the search what the required attributes leave of the bounds."""
        bounds = self.bounds
        if bounds.max_size is not None:
            problem.max_size = bounds.max_size - len(self._required)
        problem.costs = bounds.costs
        problem.max_cost = bounds.max_cost - self._required_cost

    def _chunks(self, search: HittingSets) -> Iterator[Words]:
        """Yield what a search finds, plus the required attributes; in chunks if it needs tests."""
        size, whole = 16, self.function.complete
        for sets in search:
            sets |= self.bounds.required
            if whole:
                yield sets
            while len(sets) and not whole:
                size = min(2 * size, max(2, _STEPS_A_TEST // self._steps_a_set))
                yield sets[:size]
                sets = sets[size:]
            self._bound(search.problem)

    def _needing_all_required(self, sets: Words) -> Words:
        """Drop the sets that would hold without one of the required attributes: no reducts."""
        for index in self._required:
            others = pack(np.arange(self.function.n_attributes) != index)
            sets = sets[~self.function.holds(sets & others)]
        return sets


def _without(sets: Words, keys: set[bytes]) -> Words:
    """Drop the sets that have these keys. Of many, a sieve on their first words spares most."""
    if not keys:
        return sets
    suspects = np.arange(len(sets))
    if len(sets) > len(keys):
        firsts = np.frombuffer(b"".join(keys), np.uint64)[:: sets.shape[1]]
        sieve = np.zeros(1 << 16, np.bool_)
        sieve[_hashed(firsts)] = True
        suspects = np.flatnonzero(sieve.take(_hashed(sets[:, 0])))
    new = np.ones(len(sets), np.bool_)
    new[suspects] = [key not in keys for key in as_keys(sets[suspects]).tolist()]
    return sets.compress(new, axis=0)


def _hashed(words: Words) -> Ints:
    """Hash words to 16 bits, by multiplying with 2**64 over the golden ratio."""
    return (words * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(48)).view(np.int64)
