"""Lists of lists as two arrays: list i is `items[starts[i]:starts[i + 1]]`."""

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from kb.runtime.bits import Flags, Ints


class Ragged(NamedTuple):
    starts: Ints
    items: Ints

    @classmethod
    def of(cls, lists: Sequence[Sequence[int]]) -> Self:
        items = np.fromiter(chain.from_iterable(lists), np.int64)
        return cls.sized(np.fromiter(map(len, lists), np.int64, len(lists)), items)

    @classmethod
    def sized(cls, lengths: ArrayLike, items: Ints) -> Self:
        """Make lists of the given lengths from all their items in order."""
        return cls(np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]), items)

    @classmethod
    def join(cls, parts: Sequence["Ragged"]) -> Self:
        """Put the lists of several parts one after another."""
        empty = [np.zeros(0, np.int64)]
        lengths = np.concatenate([part.lengths for part in parts] + empty)
        return cls.sized(lengths, np.concatenate([part.items for part in parts] + empty))

    @property
    def n_lists(self) -> int:
        return len(self.starts) - 1

    @property
    def lengths(self) -> Ints:
        return np.diff(self.starts)

    @property
    def owners(self) -> Ints:
        """For each item, the list that it is in."""
        return np.repeat(np.arange(self.n_lists), self.lengths)

    def at(self, index: int) -> list[int]:
        items: list[int] = self.items[self.starts[index] : self.starts[index + 1]].tolist()
        return items

    def lists(self) -> list[list[int]]:
        items, starts = self.items.tolist(), self.starts.tolist()
        return [items[start:end] for start, end in pairwise(starts)]

    def lists_at(self, indices: Ints) -> list[list[int]]:
        """Return the given lists. For a few, slicing is quicker than gathering."""
        return list(map(self.at, indices)) if len(indices) < 16 else self.take(indices).lists()

    def named(self, names: Sequence[str]) -> list[list[str]]:
        """Return the lists, with `names[i]` in place of each item i."""
        items = [names[item] for item in self.items.tolist()]
        return [items[start:end] for start, end in pairwise(self.starts.tolist())]

    def places(self, lists: Ints) -> "Ragged":
        """Return, for the given lists, where their items lie in `items`."""
        firsts = self.starts[lists]
        lengths = self.starts[lists + 1] - firsts
        starts = Ragged.sized(lengths, firsts).starts
        return Ragged(starts, np.repeat(firsts - starts[:-1], lengths) + np.arange(starts[-1]))

    def take(self, lists: Ints) -> "Ragged":
        """Return the given lists, in that order.

        >>> Ragged.of([[1, 2], [], [3]]).take(np.array([2, 0])).lists()
        [[3], [1, 2]]
        """
        starts, places = self.places(lists)
        return Ragged(starts, self.items[places])

    def where(self, keep: Flags) -> "Ragged":
        """Keep only the flagged items, each in its list."""
        return Ragged(Ragged.sized(keep, self.items).starts[self.starts], self.items[keep])

    def sums(self) -> Ints:
        return np.diff(Ragged.sized(self.items, self.items).starts[self.starts])
