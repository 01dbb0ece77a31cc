"""The compiled index: for each value of each attribute, the set of rules that allow it.

One case ANDs these sets as Python integers, and a batch as rows of words in a kernel.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, reduce
from operator import and_
from typing import NamedTuple

import numpy as np

from kb.rules.inference.node import Unresolved
from kb.rules.model.partition import DomainPartition
from kb.rules.model.ruleset import RuleSet
from kb.runtime.bits import ONE, Codes, Floats, Ints, Words, n_words, pack, to_int, union
from kb.runtime.jit import Kernel, lowest
from kb.runtime.ragged import Ragged
from kb.tables.table import Cells
from kb.values.attribute import Attribute, Value

_CELLS_A_BLOCK = 64
_MAX_REMEMBERED = 4096
_WORDS_A_STEP = 1 << 23


class Choices(NamedTuple):
    """The masks that an open attribute may get, and the rules that are in any or in all of them."""

    masks: frozenset[int]
    in_any: int
    in_all: int


class Masks(dict[Value | None, int]):
    """For one attribute: value -> the rules whose conditions on it hold. Filled in on demand.

    `tested` are the rules that have such conditions, and `free` the others.
    """

    def __init__(self, attribute: Attribute, rules: RuleSet, numbers: Ints, owners: Ints) -> None:
        """Rule `owners[i]` has the condition `rules.conditions[numbers[i]]`; owners ascend."""
        self._n_rules, self._owners = len(rules), owners
        distinct, self._which = np.unique(numbers, return_inverse=True)
        self._conditions = [rules.conditions[number] for number in distinct.tolist()]
        self.partition = DomainPartition(attribute, self._conditions)
        self.by_similarity = any(each.op == "~" for each in self._conditions)
        self._of_cell: dict[int, int] = {}
        self._within: dict[Unresolved, Choices] = {}
        self.free_words = pack(np.bincount(owners, minlength=len(rules)) == 0)
        self.free = to_int(self.free_words)
        self.tested = self.free ^ ((1 << len(rules)) - 1)

    def __missing__(self, value: Value | None) -> int:
        if self.by_similarity:
            return to_int(self.rows([value])[0][0])
        cell = self.partition.cell(value)
        if cell not in self._of_cell:
            first = cell - cell % _CELLS_A_BLOCK
            block = np.arange(first, min(first + _CELLS_A_BLOCK, self.partition.missing + 1))
            self._of_cell.update(zip(block.tolist(), map(to_int, self._rows(block)), strict=True))
        if len(self) < _MAX_REMEMBERED:
            self[value] = self._of_cell[cell]
        return self._of_cell[cell]

    @cached_property
    def choices(self) -> frozenset[int]:
        """The distinct masks of all values that a case could give, the missing one included."""
        return self.within(Unresolved(frozenset())).masks

    def within(self, unresolved: Unresolved) -> Choices:
        """Return the masks of the values that an open attribute may become."""
        if (choices := self._within.get(unresolved)) is None:
            masks = self._masks_within(unresolved)
            choices = Choices(masks, union(masks), reduce(and_, masks, -1))
            if len(self._within) < _MAX_REMEMBERED:
                self._within[unresolved] = choices
        return choices

    def _masks_within(self, unresolved: Unresolved) -> frozenset[int]:
        if unresolved.candidates is not None:
            return frozenset(self[value] for value in unresolved.candidates)
        if self.by_similarity:
            return frozenset({self.free, self.free | self.tested})
        partition, (low, high) = self.partition, (unresolved.low, unresolved.high)
        first = 0 if low is None else partition.cell(low)
        last = partition.missing - 1 if high is None else partition.cell(high)
        cells = [cell for cell in partition.cells_in_use() if first <= cell <= last]
        if unresolved.optional:
            cells.append(partition.missing)
        blocks = np.array_split(cells, len(cells) * len(self.free_words) // _WORDS_A_STEP + 1)
        return frozenset(to_int(row) for block in blocks for row in self._rows(block))

    def rows(self, values: Sequence[Value | None] | Floats) -> tuple[Words, Ints]:
        """Return masks as rows of words, and which row each of `values` has."""
        cells = self.partition.cells(values)
        present = np.bincount(cells, minlength=1) > 0
        rows, indices = self._rows(np.flatnonzero(present)), (np.cumsum(present) - 1)[cells]
        if not self.by_similarity:
            return rows, indices
        similar = np.array([self._similar(value) for value in values]).reshape(-1, rows.shape[1])
        return rows[indices] & similar, np.arange(len(values))

    def _rows(self, cells: Ints) -> Words:
        """Build the masks of ascending cells: flip a rule's bit at each edge of its conditions."""
        rows = np.tile(self.free_words | pack(np.ones(self._n_rules, np.bool_)), (len(cells), 1))
        for rules, edges, untouched in self._layers:
            flips = np.zeros((len(cells) + 1, len(self.free_words)), np.uint64)
            flips[0] = untouched
            words = np.searchsorted(cells, edges) * flips.shape[1] + (rules >> 6)
            np.bitwise_xor.at(flips.ravel(), words, ONE << (rules & 63).view(np.uint64))
            rows &= np.bitwise_xor.accumulate(flips[:-1], axis=0)
        return rows

    @cached_property
    def _layers(self) -> list[tuple[Ints, Ints, Words]]:
        """The edges of each rule's first condition here, then of its second, and so on."""
        spans = (self.partition.spans(condition) for condition in self._conditions)
        edges = Ragged.of([[edge for span in each for edge in span] for each in spans])
        ranks = np.arange(len(self._owners)) - np.searchsorted(self._owners, self._owners)
        layers = []
        for rank in range(int(ranks.max()) + 1):
            owners, taken = self._owners[ranks == rank], edges.take(self._which[ranks == rank])
            untouched = pack(np.bincount(owners, minlength=self._n_rules) == 0)
            layers.append((owners[taken.owners], taken.items, untouched))
        return layers

    def _similar(self, value: object) -> Words:
        from kb.reduction.similarity.intervals import similar

        holds = np.ones(len(self._conditions), np.bool_)
        if isinstance(value, tuple):
            for level, (indices, lows, highs) in self._intervals.items():
                holds[indices] = similar(lows, highs, value[0], value[1], level)
        return pack(np.bincount(self._owners[~holds[self._which]], minlength=self._n_rules) == 0)

    @cached_property
    def _intervals(self) -> dict[float, tuple[Ints, Floats, Floats]]:
        intervals = {}
        for level in {each.level for each in self._conditions if each.level is not None}:
            indices = np.flatnonzero([each.level == level for each in self._conditions])
            lows, highs = np.array([self._conditions[index].value for index in indices]).T
            intervals[level] = indices, lows, highs
        return intervals


class Index:
    """The masks of every attribute that some rules test, in the order of `attributes`."""

    def __init__(self, rules: RuleSet, attributes: Mapping[str, Attribute]) -> None:
        self.n_rules = len(rules)
        numbers: dict[str, int] = {}
        tests = [numbers.setdefault(each.attribute, len(numbers)) for each in rules.conditions]
        items, owners = rules.premises.items, rules.premises.owners
        tested = np.array(tests, np.min_scalar_type(len(numbers)))[items]
        order = np.argsort(tested, kind="stable")
        parts = np.split(order, np.cumsum(np.bincount(tested, minlength=len(numbers)))[:-1])
        names = [name for name in attributes if name in numbers] if len(numbers) > 1 else numbers
        self.masks = {
            name: Masks(attributes[name], rules, items[part], owners[part])
            for name in names
            if len(part := parts[numbers[name]])
        }

    def allowing(
        self, columns: Mapping[str, Cells], n_cases: int
    ) -> Iterator[tuple[slice, Words, Codes]]:
        """Yield, for spans of cases, masks and which of them each attribute of each case has.

        The last has shape (n_attributes, n_cases in the span). An attribute that is not among
        `columns` is unknown, and allows only the rules that do not test it.
        """
        width = n_words(self.n_rules)
        n_rows = sum(len(columns[name].values) for name in self.masks if name in columns)
        n_cells = sum(
            len(columns[name].values) if masks.by_similarity else masks.partition.missing
            for name, masks in self.masks.items()
            if name in columns
        )
        # Masks for all values at once where they fit in memory; else for a few cases at a time.
        fits = min(n_rows, n_cells) * width <= 4 * _WORDS_A_STEP
        a_span = max(1, n_cases if fits else _WORDS_A_STEP // (4 * width * len(self.masks)))
        for start in range(0, n_cases, a_span):
            span = slice(start, min(start + a_span, n_cases))
            rows = [pack(np.ones((1, self.n_rules), np.bool_))]
            picks = np.empty((len(self.masks), span.stop - start), np.int32)
            offset = 1
            for pick, (name, masks) in zip(picks, self.masks.items(), strict=True):
                if name in columns:
                    values, codes, _ = columns[name] if fits else _part(columns[name], span)
                    some, indices = masks.rows(values)
                    np.take((indices + offset).astype(np.int32), codes, out=pick, mode="clip")
                else:
                    some, pick[:] = masks.free_words[None], offset
                rows.append(some)
                offset += len(some)
            yield span, np.concatenate(rows), picks


def _part(cells: Cells, span: slice) -> Cells:
    used, codes = np.unique(cells.codes[span].astype(np.int64), return_inverse=True)
    values = cells.values
    return Cells(
        values[used] if isinstance(values, np.ndarray) else [values[i] for i in used], codes
    )


def spans_to_match(masks: Words, picks: Codes) -> list[tuple[int, int]]:
    """Divide cases into spans that each take a moment to match, and little memory."""
    size = max(1, min(50_000, 16 * _WORDS_A_STEP // (masks.shape[1] * (len(picks) + 8))))
    return [(start, min(start + size, picks.shape[1])) for start in range(0, picks.shape[1], size)]


def fire(masks: Words, picks: Codes, span: tuple[int, int]) -> Ragged:
    """Return the rules that fire for each case of a span, ascending."""
    first, end = span
    starts, parts = np.zeros(end - first + 1, np.int64), []
    kernel = _fire.sized((end - first) * masks.shape[1] * (len(picks) + 2))
    case = first
    while case < end:
        fired = np.empty(64 * masks.shape[1] + 8 * (end - first), np.int64)
        before = starts[case - first]
        case = kernel(masks, picks, case, end, starts[case - first :], fired)
        parts.append(fired[: starts[case - first] - before])
    return Ragged(starts, np.concatenate(parts))


@Kernel
def _fire(masks: Words, picks: Codes, first: int, end: int, starts: Ints, fired: Ints) -> int:
    """Match cases until `fired` may overflow. Row 0 of `masks` holds all rules."""
    width, n_fired = masks.shape[1], 0
    allowed = np.empty(width, np.uint64)
    for case in range(first, end):
        if n_fired + 64 * width > len(fired):
            return case
        for word in range(width):
            allowed[word] = masks[0, word]
        for attribute in range(len(picks)):
            row = np.uint64(picks[attribute, case])
            for word in range(width):
                allowed[word] &= masks[row, word]
        for word in range(width):
            rules = allowed[word]
            while rules:
                fired[n_fired] = 64 * word + lowest(rules)
                n_fired += 1
                rules &= rules - ONE
        starts[case - first + 1] = starts[0] + n_fired
    return end
