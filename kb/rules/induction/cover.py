"""Few minimal rules that together match every object, by sequential covering.

Each rule grows by the condition of most information gain until it is valid, loses the conditions
that it does not need, and has its bounds widened. Rules that others make redundant go last. This is
a heuristic: each rule is minimal, but a smaller set of rules may exist.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any, ClassVar

import numpy as np

from kb.reduction.granules import Granules
from kb.reduction.precision import read_precision
from kb.reduction.working import Section
from kb.rules.induction._covering import cover_some, drop_redundant
from kb.rules.induction._matching import Validity
from kb.rules.induction.filters import ExactLearner
from kb.rules.induction.literals import Target, rules_of_ranges, targets
from kb.rules.induction.methods import Job
from kb.rules.induction.regions import Regions
from kb.rules.induction.working import granule_functions
from kb.rules.inference.evidence import count_evidence, matches
from kb.rules.model.rule import Conclusion, Policy
from kb.rules.model.ruleset import RuleSet
from kb.runtime.bits import Codes, Flags, Ints, Words, pack
from kb.runtime.options import option, option_text
from kb.runtime.ragged import Ragged
from kb.tables.packing import group
from kb.tables.table import Table

_MANY_RULES = 200
_STEPS_A_CALL = 100_000_000


@dataclass(frozen=True)
class Cover(ExactLearner):
    """few minimal rules that together match every row."""

    rules_listed: ClassVar = "A cover keeps few rules that together match every object"

    precision: float | None = option(None, "Let cover accept rules that are this certain.", "P")

    def learn(self, job: Job) -> RuleSet:
        self.check(job.table)
        granules = job.granules()
        rules = _cover(granules, self.precision)
        policy = Policy("agree" if self.precision is None else "vote")
        return self.filtered(job.finish(rules, granules.table, policy))

    def working(self, table: Table) -> list[Section]:
        return granule_functions(table)

    @staticmethod
    def advice(rules: RuleSet, options: Mapping[str, Any]) -> Iterator[str]:
        """Tell if the rules mostly memorise their table."""
        n_objects = sum(sum(sizes.values()) for sizes in rules.classes.values())
        if "why" in options or len(rules) < _MANY_RULES:
            return
        if np.median(rules.counts.by_value.sums()) <= n_objects / 100:
            yield (
                f"{len(rules):,} rules, most of tiny support, suggest noisy data; "
                f"{option_text('method', 'weighted')} gives a few rules that often predict better"
            )


def _cover(granules: Granules, precision: float | None) -> RuleSet:
    """Return valid, minimal rules that match every object, none of them redundant.

    With `precision`, a rule for one class need only be that certain, and has a score. The objects
    that no such rule matches get exact rules. When the time is up, `complete` is false.
    """
    search = _Search(granules)
    if precision is None:
        search.run(targets(granules))
        return search.rules()
    share = float(read_precision(precision))
    search.run(_nearly_certain(granules, share), share)
    unmatched = np.ones(len(granules), np.bool_)
    for rows, _ in matches(search.rules(), granules.table):
        unmatched[granules.of_row[rows]] = False
    if unmatched.any():
        search.run(replace(t, positives=t.positives & unmatched) for t in targets(granules))
    return _scored(search.rules(), granules)


def _nearly_certain(granules: Granules, share: float) -> Iterator[Target]:
    tally = granules.tally
    certain = tally.weights >= share * granules.weights[tally.granules] - 1e-9
    for each in np.unique(tally.classes[certain]).tolist():
        positives = np.zeros(len(granules), np.bool_)
        positives[tally.granules[certain & (tally.classes == each)]] = True
        yield Target((each,), positives, ~positives)


def _scored(rules: RuleSet, granules: Granules) -> RuleSet:
    """Score each value by its certainty, shrunk so that a rule of few objects counts for less."""
    matched, counts = count_evidence(rules, granules.table)
    shares = (counts.items / (matched[counts.owners] + 1)).round(3)
    conclusions = [
        rules.conclusions[number]._replace(scores=tuple(scores.tolist()))
        for number, scores in zip(
            rules.concludes.tolist(), np.split(shares, counts.starts[1:])[:-1], strict=True
        )
    ]
    return replace(rules, conclusions=conclusions, concludes=np.arange(len(rules)))


@dataclass(frozen=True)
class _Progress:
    """The search for one target. `found` has the rows of its rules, `sizes` length and support.

    Once the last region is covered, the rules are tried for redundancy, least support first.
    """

    number: int
    validity: Validity
    uncovered: Words
    hits: Codes
    found: Ints
    sizes: Ints
    region: int = 0
    kept: Flags | None = None
    n_tried: int = 0

    @property
    def done(self) -> bool:
        return self.kept is not None and self.n_tried >= len(self.kept)


def _advance(regions: Regions, state: _Progress) -> _Progress:
    """Do a few tenths of a second of a search."""
    n_granules, n_attributes = regions.levels.shape
    steps = n_granules + min(n_granules, 3000) * n_attributes
    most = max(1, _STEPS_A_CALL // steps)
    if state.kept is None:
        left = int(np.bitwise_count(state.uncovered).sum())
        sizes = np.empty((min(most, left + 1), 2), np.int64)
        found = np.empty((8 * len(sizes) + 4 * n_attributes + 1, 3), np.int64)
        region, n_rules = cover_some.sized(steps * len(sizes) // 2)(
            regions, state.validity, state.region, state.uncovered, state.hits, found, sizes
        )
        found = np.concatenate([state.found, found[: sizes[:n_rules, 0].sum()]])
        sizes = np.concatenate([state.sizes, sizes[:n_rules]])
        state = replace(state, region=region, found=found, sizes=sizes)
        if region + 1 < len(regions.path_starts):
            return state
    kept = np.ones(len(state.sizes), np.bool_) if state.kept is None else state.kept
    tried = np.argsort(state.sizes[:, 1], kind="stable")[state.n_tried :][: 4 * most]
    starts = Ragged.sized(state.sizes[:, 0], tried).starts
    drop_redundant.sized(n_granules * len(tried))(
        regions, state.validity, state.found, starts, tried, state.hits, kept
    )
    return replace(state, kept=kept, n_tried=state.n_tried + len(tried))


class _Search:
    """Covers targets, in one run or several, and gathers their rules."""

    def __init__(self, granules: Granules) -> None:
        self.granules, self.regions = granules, Regions.of(granules)
        self.complete = True
        self._conclusions: list[Conclusion] = []
        self._parts: dict[int, tuple[Ints, Ints]] = {}  # by conclusion: rows of rules, lengths
        self._n_rules = 0

    def run(self, wanted: Iterable[Target], share: float | None = None) -> None:
        """Cover the targets, several at a time."""
        budget, advance = self.granules.budget, partial(_advance, self.regions)
        waiting = (self._start(target, share) for target in wanted if target.positives.any())
        active: list[_Progress] = []
        while active := active + list(islice(waiting, budget.jobs - len(active))):
            if budget.expired:
                self.complete = False
                break
            states = budget.map(advance, active, steps=self.regions.levels.size * 10)
            active = [state for state in states if not state.done]
            self._finish(state for state in states if state.done)
            budget.report("Rules found", self._n_rules + sum(len(each.sizes) for each in active))
        self._finish(active)

    def _start(self, target: Target, share: float | None) -> _Progress:
        granules, order = self.granules, self.regions.order
        positives, negatives = pack(target.positives[order]), pack(target.negatives[order])
        if share is None:
            none = np.zeros(0, np.int64)
            validity = Validity(positives, negatives, self.regions.tolerant, none, none, 1.0)
        else:
            good, sizes = target.weights(granules)[order], granules.weights[order]
            validity = Validity(positives, negatives, False, good, sizes, share)
        self._conclusions.append(target.conclusion(granules.table))
        hits, nothing = np.zeros(len(order), np.int32), np.zeros((0, 3), np.int64)
        number = len(self._conclusions) - 1
        return _Progress(number, validity, positives.copy(), hits, nothing, nothing[:, :2])

    def _finish(self, states: Iterable[_Progress]) -> None:
        for state in states:
            lengths = state.sizes[:, 0]
            kept = np.ones(len(lengths), np.bool_) if state.kept is None else state.kept
            self._parts[state.number] = state.found[np.repeat(kept, lengths)], lengths[kept]
            self._n_rules += int(kept.sum())

    def rules(self) -> RuleSet:
        """Return the rules found so far."""
        parts = [self._parts[number] for number in range(len(self._parts))]
        rows = np.concatenate([np.zeros((0, 3), np.int64), *(rows for rows, _ in parts)])
        lengths = np.concatenate([np.zeros(0, np.int64), *(lengths for _, lengths in parts)])
        concludes = np.repeat(np.arange(len(parts)), [len(lengths) for _, lengths in parts])
        ranges, premises = _as_ranges(rows, lengths)
        rules = rules_of_ranges(self.granules.table, ranges, premises, self._conclusions, concludes)
        return replace(rules, complete=self.complete)


def _as_ranges(rows: Ints, lengths: Ints) -> tuple[Ints, Ragged]:
    """Join two bounds on one attribute. Return the distinct ranges, and the premises."""
    owners = np.repeat(np.arange(len(lengths)), lengths)
    order = np.lexsort((rows[:, 0], owners))
    rows = rows[order]
    firsts = np.flatnonzero(np.diff(owners, prepend=-1) | np.diff(rows[:, 0], prepend=-1))
    joined = np.maximum.reduceat(rows, firsts)
    joined[:, 2] = np.minimum.reduceat(rows[:, 2], firsts)
    groups, examples = group(joined.view(np.uint64))
    ranges, ranks = np.unique(joined[examples], axis=0, return_inverse=True)
    sizes = np.bincount(owners[firsts], minlength=len(lengths))
    return ranges, Ragged.sized(sizes, ranks.ravel()[groups])
