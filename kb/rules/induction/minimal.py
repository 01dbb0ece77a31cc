"""All minimal rules: the prime implicants of each object's own discernibility function."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from kb.reduction.granules import Granules
from kb.reduction.hitting import Path, Problem, Witnesses, advance, longer
from kb.rules.induction._clauses import UNUSED, first_finds, object_clauses
from kb.rules.induction.literals import Planes, Target, rules_of_ranges
from kb.rules.induction.methods import Sink
from kb.rules.model.rule import Conclusion
from kb.rules.model.ruleset import RuleSet
from kb.runtime.bits import Codes, Ints, Words, pack, sizes, unpack
from kb.runtime.ragged import Ragged
from kb.tables.table import MISSING

MAX_RULES_KEPT = 1_000_000
_RULES_A_BATCH = 100_000
_WORDS_A_TASK = 1 << 18
_NO_WITNESSES = Witnesses()


class Batch(NamedTuple):
    """Rules for one target. A premise numbers (attribute, level) pairs through all attributes."""

    target: int
    premises: Ragged


@dataclass(frozen=True)
class _Task:
    """Some objects of one target, and how far the search for their rules has come.

    `seeds` are the objects' granules; None for a new object, which repeats no other's rules.
    """

    target: int
    positives: Words
    negatives: Words
    weights: Ints
    levels: Codes
    seeds: Ints | None
    steps: int
    path: Path | None = None


class MinimalRules:
    """The search for the minimal rules of `targets`, in batches, each rule once.

    With `case`, the levels of a new object, only the rules that it meets. `complete` is true
    after the last batch, unless time ran out.
    """

    def __init__(
        self,
        granules: Granules,
        targets: Iterable[Target],
        *,
        min_support: int = 1,
        max_length: int | None = None,
        case: Codes | None = None,
    ) -> None:
        self.granules, self.targets, self.case = granules, targets, case
        # The table's own objects support their rules, so for them 1 needs no counting.
        self.least = min_support if min_support > 1 or case is not None else 0
        self.max_length = max_length
        self.complete = False
        self._conclusions: list[Conclusion] = []

    def __iter__(self) -> Iterator[Batch]:
        budget, queue = self.granules.budget, self._tasks()
        search = partial(_search, self._planes, self._offsets, self.least, self.max_length)
        tasks = list(islice(queue, budget.tasks.n_tasks))
        while tasks:
            results = budget.map(search, tasks, steps=sum(task.steps for task in tasks))
            yield from (batch for batch, _ in results)
            if budget.expired and (any(task for _, task in results) or next(queue, None)):
                return
            tasks = [task for _, task in results if task]
            tasks += islice(queue, budget.tasks.n_tasks - len(tasks))
        self.complete = True

    def gather(
        self,
        limit: int | None,
        finish: Callable[[RuleSet], RuleSet] = lambda rules: rules,
        each: Sink | None = None,
    ) -> RuleSet:
        """Find up to `limit` rules, and keep them or hand them to `each` in batches."""
        limit = limit or (None if each else MAX_RULES_KEPT)
        waiting: list[Batch] = []
        n_found, n_streamed, cut_short = 0, 0, False

        def stream(each: Sink) -> None:
            nonlocal n_streamed
            each(replace(finish(self.rules(waiting)), first_number=n_streamed + 1))
            n_streamed = n_found
            waiting.clear()

        for target, premises in self:
            if limit is not None and n_found + premises.n_lists > limit:
                premises, cut_short = premises.take(np.arange(limit - n_found)), True
            waiting.append(Batch(target, premises))
            n_found += premises.n_lists
            self.granules.budget.report("Rules found", n_found)
            if cut_short:
                break
            if each and n_found - n_streamed >= _RULES_A_BATCH:
                stream(each)
        if each and n_found > n_streamed:
            stream(each)
        rules = finish(self.rules(waiting))
        return replace(rules, complete=self.complete and not cut_short, n_streamed=n_streamed)

    def rules(self, batches: Sequence[Batch]) -> RuleSet:
        """Make sorted rules from batches that this search gave."""
        table, offsets = self.granules.table, self._offsets
        attributes = np.repeat(np.arange(len(table.conditions)), np.diff(offsets))
        levels = np.arange(offsets[-1]) - offsets[attributes]
        concluded, concludes = np.unique([batch.target for batch in batches], return_inverse=True)
        return rules_of_ranges(
            table,
            np.column_stack([attributes, levels, levels]),
            Ragged.join([batch.premises for batch in batches]),
            [self._conclusions[target] for target in concluded.tolist()],
            np.repeat(concludes, [batch.premises.n_lists for batch in batches]),
        )

    @cached_property
    def _planes(self) -> Planes:
        return Planes.of(self.granules)

    @cached_property
    def _offsets(self) -> Ints:
        return np.cumsum([0] + [column.n_levels for column in self.granules.table.conditions])

    def _tasks(self) -> Iterator[_Task]:
        granules = self.granules
        levels = granule_levels(granules) if self.case is None else self.case[None]
        size = max(1, _WORDS_A_TASK // max(1, granules.n_attributes * self._planes.bits.shape[1]))
        for number, target in enumerate(self.targets):
            self._conclusions.append(target.conclusion(granules.table))
            weights = target.weights(granules) if self.least else np.zeros(0, np.int64)
            task = partial(_Task, number, pack(target.positives), pack(target.negatives), weights)
            if self.case is not None:
                yield task(levels, seeds=None, steps=500)
                continue
            positives = np.flatnonzero(target.positives)
            for start in range(0, len(positives), size):
                seeds = positives[start : start + size]
                steps = min(len(seeds) * len(granules) * 4 * granules.n_attributes, longer(1 << 30))
                yield task(levels[seeds], seeds, max(steps, 100))


def granule_levels(granules: Granules) -> Codes:
    """Return each granule's levels, with UNUSED for a missing value that matches anything."""
    table = granules.table
    levels = np.empty((len(granules), len(table.conditions)), np.int32)
    for index, column in enumerate(table.conditions):
        levels[:, index] = column.levels[granules.firsts]
    if granules.relation.overlapping:
        levels[levels == MISSING] = UNUSED
    return levels


def _search(
    planes: Planes, offsets: Ints, least: int, max_length: int | None, task: _Task
) -> tuple[Batch, _Task | None]:
    """Search on for a task's steps. Return the rules found, and what is left of the task."""
    n_attributes = task.levels.shape[1]
    clauses, starts, sharing = object_clauses(planes, task.negatives, task.levels)
    witnesses = Witnesses(sharing, task.positives, task.weights, least) if least else _NO_WITNESSES
    problem = Problem(clauses, starts, n_attributes, max_length, witnesses=witnesses)
    sets, objects, path = advance(problem, task.steps, task.path or Path.start(problem))
    if task.seeds is not None:
        first = first_finds(sets, objects, sharing, task.positives, task.seeds)
        sets, objects = sets[first], objects[first]
    rules, attributes = np.divmod(np.flatnonzero(unpack(sets, n_attributes)), max(1, n_attributes))
    items = offsets[attributes] + task.levels[objects[rules], attributes]
    batch = Batch(task.target, Ragged.sized(sizes(sets), items))
    if path is None:
        return batch, None
    done, path.function = path.function, 0
    seeds = None if task.seeds is None else task.seeds[done:]
    return batch, replace(
        task, levels=task.levels[done:], seeds=seeds, steps=longer(task.steps), path=path
    )
