"""The one search for minimal sets that meet every clause: reducts, rules, and rules for an object.

It is MMCS (Murakami and Uno, "Efficient algorithms for dualizing large-scale hypergraphs", 2014)
on bitsets. Its whole state is the path from the root, so it can pause, move to another machine, or
hand its pending branches to a second search.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Self

import numpy as np

from kb.runtime.bits import ONE, ZERO, Floats, Ints, Words, bit, n_words
from kb.runtime.budget import THREAD_TASKS, Budget
from kb.runtime.jit import Kernel, helper, lowest, popcount

_FIRST_SLICE = 10_000
# The buffer of a slice holds one set for each so many steps.
_STEPS_A_SET = 90
_CLAUSES_COMPARED = 24
# The depth of a path that has not started on its function.
_FRESH = -2


@dataclass(frozen=True)
class Witnesses:
    """Objects that a set must keep: each member keeps some, and a set those kept by all members.

    `keeps` has shape (n_functions, n_members, words of objects). A branch ends once the `weights`
    of the objects left of `start` fall below `least`.
    """

    keeps: Words = field(default_factory=lambda: np.zeros((0, 0, 0), np.uint64))
    start: Words = field(default_factory=lambda: np.zeros(0, np.uint64))
    weights: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    least: int = 0


@dataclass
class Problem:
    """One or more functions, and the bounds on the sets wanted.

    Function f has the clauses `clauses[starts[f]:starts[f + 1]]`, best shortest first. The bounds
    may be tightened while a search is under way.
    """

    clauses: Words
    starts: Ints
    n_members: int
    max_size: int | None = None
    costs: Floats = field(default_factory=lambda: np.zeros(0))
    max_cost: float = math.inf
    witnesses: Witnesses = field(default_factory=Witnesses)

    @classmethod
    def of(cls, clauses: Words, n_members: int) -> Self:
        """Make the problem of one function."""
        return cls(np.ascontiguousarray(clauses), np.array([0, len(clauses)]), n_members)

    @cached_property
    def most_clauses(self) -> int:
        """How many clauses the longest function has."""
        return int((self.starts[1:] - self.starts[:-1]).max())


@dataclass
class Path:
    """Where a search stands. At each depth: the member chosen, those allowed, and those to try.

    Each member to try leaves every chosen one a clause that it alone hits, so sets stay minimal.
    """

    function: int
    depth: int
    chosen: Ints
    allowed: Words
    pending: Words

    @classmethod
    def start(cls, problem: Problem) -> Self:
        deepest = min(problem.n_members, problem.most_clauses) + 1
        shape = (deepest, problem.clauses.shape[1])
        return cls(
            0,
            _FRESH,
            np.zeros(deepest, np.int64),
            np.zeros(shape, np.uint64),
            np.zeros(shape, np.uint64),
        )

    def copy(self) -> Self:
        arrays = self.chosen.copy(), self.allowed.copy(), self.pending.copy()
        return type(self)(self.function, self.depth, *arrays)

    def split(self) -> Self | None:
        """Give the pending branches nearest the root to a new path; None if there are none."""
        depths = np.flatnonzero(self.pending[: max(self.depth, 0)].any(axis=1))
        if not len(depths):
            return None
        other = self.copy()
        other.depth = int(depths[0])
        self.pending[other.depth] = 0
        return other


def advance(
    problem: Problem, steps: int, path: Path, most: int | None = None
) -> tuple[Words, Ints, Path | None]:
    """Search on for about `steps` steps, or until `most` sets or a buffer of them are found.

    Return the sets found, the function of each, and the path to go on from; None when done.
    """
    path = path.copy()
    most = most or max(steps, THREAD_TASKS.steps) // _STEPS_A_SET
    room = min(most, steps // 16 + 1)
    found = np.empty((room, problem.clauses.shape[1]), np.uint64)
    functions = np.empty(room, np.int64)
    witnesses = problem.witnesses
    n_found, path.function, path.depth = _search.sized(steps)(
        problem.clauses,
        problem.starts,
        problem.n_members,
        problem.n_members + 1 if problem.max_size is None else problem.max_size,
        problem.costs,
        float(problem.max_cost),
        (witnesses.keeps, witnesses.start, witnesses.weights, witnesses.least),
        (path.function, path.depth, path.chosen, path.allowed, path.pending),
        n_words(problem.most_clauses),
        steps,
        found,
        functions,
    )
    done = path.function == len(problem.starts) - 1
    return found[:n_found], functions[:n_found], None if done else path


def longer(steps: int, longest: int = THREAD_TASKS.steps) -> int:
    """Return the length of the slice after one of `steps`; of the first, given 0.

    Slices start short, so that a small search needs no compiler and no threads.
    """
    return min(max(4 * steps, _FIRST_SLICE), longest)


class HittingSets:
    """All minimal sets that meet every clause of one function, in batches.

    The order is fixed, whatever the number of threads. `complete` is true after the last batch,
    unless time ran out.
    """

    def __init__(self, problem: Problem, budget: Budget) -> None:
        self.problem = problem
        self.budget = budget
        self.complete = False

    def __iter__(self) -> Iterator[Words]:
        paths, steps = [Path.start(self.problem)], 0
        # Bounds tighten between slices, and decide which of several best sets is found.
        bounded = self.problem.max_size is not None or len(self.problem.costs)
        tasks = THREAD_TASKS if bounded else self.budget.tasks
        while paths and not (steps and self.budget.expired):
            steps = longer(steps, tasks.steps * tasks.n_tasks // THREAD_TASKS.n_tasks)
            search = partial(advance, self.problem, min(steps // len(paths), tasks.steps))
            slices = self.budget.map(search, paths, steps=steps)
            paths = [path for _, _, path in slices if path]
            self.complete = not paths
            yield np.concatenate([found for found, _, _ in slices])
            if steps >= 10 * _FIRST_SLICE:
                _split_into(paths, tasks.n_tasks)


def _split_into(paths: list[Path], n_wanted: int) -> None:
    """Split paths, adding the new ones to the list, until there are enough or none can be split."""
    for path in paths:
        while len(paths) < n_wanted and (other := path.split()):
            paths.append(other)


@helper
def _add(hits: Words, member: int, missed: Words, once: Words, depth: int, n_words: int) -> None:
    """Track the clauses that are missed, and those that are hit just once."""
    for word in range(n_words):
        hit = hits[member, word]
        once[depth + 1, word] = (once[depth, word] & ~hit) | (missed[depth, word] & hit)
        missed[depth + 1, word] = missed[depth, word] & ~hit


@helper
def _in_all(members: np.uint64, clauses: Words, flagged: Words, within: Words) -> np.uint64:
    """Return those of `members` that lie in each clause whose bit is set in both bitsets.

    `members` and each of `clauses` are the same one word of a set.
    """
    for word in range(len(flagged)):
        left = flagged[word] & within[word]
        while left and members:
            members &= clauses[64 * word + lowest(left)]
            left &= left - ONE
        if not members:
            break
    return members


@helper
def _drop_spoilers(
    clauses: Words,
    hits: Words,
    once: Words,
    n_words: int,
    path: tuple[int, int, Ints, Words, Words],
    depth: int,
) -> None:
    """Rule out the pending members that hit all the clauses for which a chosen one is needed."""
    _, _, chosen, allowed, pending = path
    for part in range(clauses.shape[1]):
        for above in range(depth - 1, -1, -1):
            if not pending[depth, part]:
                break
            spoilers = _in_all(
                pending[depth, part], clauses[:, part], once[depth, :n_words], hits[chosen[above]]
            )
            pending[depth, part] &= ~spoilers
            allowed[depth, part] &= ~spoilers


@helper
def _mark_finishers(
    clauses: Words, missed: Words, n_words: int, pending: Words, finishers: Words, depth: int
) -> None:
    """Note the pending members that hit all the clauses that are still missed."""
    left = missed[depth, :n_words]
    for part in range(clauses.shape[1]):
        finishers[depth, part] = _in_all(pending[depth, part], clauses[:, part], left, left)


@helper
def _extend(sets: Words, row: int, member: int, into: Words, into_row: int) -> None:
    """Copy a set, with one more member."""
    for part in range(sets.shape[1]):
        into[into_row, part] = sets[row, part]
    into[into_row, member >> 6] |= bit(member)


@helper
def _keep(keeps: Words, function: int, member: int, kept: Words, depth: int) -> None:
    for word in range(kept.shape[1]):
        kept[depth + 1, word] = kept[depth, word] & keeps[function, member, word]


@helper
def _weighs(kept: Words, depth: int, weights: Ints, least: int) -> bool:
    for word in range(kept.shape[1]):
        left = kept[depth, word]
        while left and least > 0:
            least -= weights[64 * word + lowest(left)]
            left &= left - ONE
    return least <= 0


@helper
def _branch(
    clauses: Words, missed: Words, n_words: int, allowed: Words, pending: Words, depth: int
) -> None:
    """Plan to try the allowed members of a missed clause that has few of them."""
    best, fewest, n_compared = 0, 1 << 30, 0
    for word in range(n_words):
        left = missed[depth, word]
        while left and n_compared < _CLAUSES_COMPARED and fewest > 1:
            clause, size = 64 * word + lowest(left), 0
            for part in range(clauses.shape[1]):
                size += popcount(clauses[clause, part] & allowed[depth, part])
            if size < fewest:
                best, fewest = clause, size
            n_compared += 1
            left &= left - ONE
        if left:
            break
    for part in range(clauses.shape[1]):
        pending[depth, part] = clauses[best, part] & allowed[depth, part]


@helper
def _fits(
    clauses: Words,
    missed: Words,
    allowed: Words,
    taken: Words,
    costs: Floats,
    size_left: int,
    cost_left: float,
) -> bool:
    """Return False if the bounds cannot be met: each disjoint clause needs a member."""
    taken[:] = 0
    for word in range(len(missed)):
        left = missed[word]
        while left:
            clause, shared = 64 * word + lowest(left), ZERO
            left &= left - ONE
            for part in range(len(taken)):
                shared |= clauses[clause, part] & taken[part]
            if shared:
                continue
            cheapest = math.inf if len(costs) else 0.0
            for part in range(len(taken)):
                members = clauses[clause, part] & allowed[part]
                taken[part] |= members
                while members and len(costs):
                    cheapest = min(cheapest, costs[64 * part + lowest(members)])
                    members &= members - ONE
            size_left -= 1
            cost_left -= cheapest
            if size_left < 0 or cost_left < 0:
                return False
    return True


@Kernel
def _search(
    all_clauses: Words,
    starts: Ints,
    n_members: int,
    max_size: int,
    costs: Floats,
    max_cost: float,
    witnesses: tuple[Words, Words, Ints, int],
    path: tuple[int, int, Ints, Words, Words],
    most_words: int,
    steps: int,
    found: Words,
    functions: Ints,
) -> tuple[int, int, int]:
    keeps, all_kept, weights, least = witnesses
    function, depth, chosen, allowed, pending = path
    width, n_found = all_clauses.shape[1], 0
    bounded = max_size <= n_members or max_cost < math.inf
    hits = np.empty((n_members, most_words), np.uint64)
    missed = np.empty((len(chosen) + 1, most_words), np.uint64)
    once = np.zeros((len(chosen) + 1, most_words), np.uint64)
    kept = np.empty((len(chosen) + 1, len(all_kept)), np.uint64)
    sets = np.zeros((len(chosen) + 1, width), np.uint64)
    finishers = np.empty_like(pending)
    spent = np.zeros(len(chosen) + 1)
    taken = np.empty(width, np.uint64)
    for word in range(len(all_kept)):
        kept[0, word] = all_kept[word]

    while function < len(starts) - 1 and steps > 0 and n_found < len(found):
        clauses = all_clauses[starts[function] : starts[function + 1]]
        n_words = (len(clauses) + 63) // 64
        hits[:, :n_words] = 0
        missed[0, :n_words] = 0
        for clause in range(len(clauses)):
            missed[0, clause >> 6] |= bit(clause)
            for part in range(width):
                members = clauses[clause, part]
                while members:
                    hits[64 * part + lowest(members), clause >> 6] |= bit(clause)
                    members &= members - ONE
        for above in range(depth):
            _add(hits, chosen[above], missed, once, above, n_words)
            _extend(sets, above, chosen[above], sets, above + 1)
            _keep(keeps, function, chosen[above], kept, above)
            spent[above + 1] = spent[above] + (costs[chosen[above]] if len(costs) else 0.0)
        if depth == _FRESH:
            depth = -1
            if len(clauses):
                depth = 0
                allowed[0, :] = ~ZERO
                _branch(clauses, missed, n_words, allowed, pending, 0)
            elif max_size >= 0 and max_cost >= 0 and _weighs(kept, 0, weights, least):
                found[n_found, :] = 0
                functions[n_found] = function
                n_found += 1
        for above in range(depth + 1):
            _mark_finishers(clauses, missed, n_words, pending, finishers, above)

        while depth >= 0 and steps > 0 and n_found < len(found):
            part = 0
            while part < width and pending[depth, part] == ZERO:
                part += 1
            if part == width:
                depth -= 1
                continue
            member = 64 * part + lowest(pending[depth, part])
            pending[depth, part] ^= bit(member)
            chosen[depth], size = member, depth + 1
            steps -= 16 + kept.shape[1]
            spent[size] = spent[depth] + (costs[member] if len(costs) else 0.0)
            viable = size <= max_size and spent[size] <= max_cost
            if viable and least:
                _keep(keeps, function, member, kept, depth)
                viable = _weighs(kept, size, weights, least)
            if not viable:
                # What fails here fails in every larger set, so later branches need not try it.
                allowed[depth, part] &= ~bit(member)
            elif finishers[depth, part] & bit(member):
                _extend(sets, depth, member, found, n_found)
                functions[n_found] = function
                n_found += 1
                allowed[depth, part] &= ~bit(member)
            else:
                _add(hits, member, missed, once, depth, n_words)
                for word in range(width):
                    allowed[size, word] = allowed[depth, word] & ~pending[depth, word]
                if not bounded or _fits(
                    clauses,
                    missed[size, :n_words],
                    allowed[size],
                    taken,
                    costs,
                    max_size - size,
                    max_cost - spent[size],
                ):
                    _extend(sets, depth, member, sets, size)
                    _branch(clauses, missed, n_words, allowed, pending, size)
                    _drop_spoilers(clauses, hits, once, n_words, path, size)
                    _mark_finishers(clauses, missed, n_words, pending, finishers, size)
                    depth = size
                steps -= 24 + 4 * size + (10 if bounded else 3) * n_words
        if depth < 0:
            function, depth = function + 1, _FRESH
    return n_found, function, depth
