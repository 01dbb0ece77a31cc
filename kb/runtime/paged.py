"""Long sequences that are held as arrays, and build their items only when asked."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import TypeVar, overload

import numpy as np

from kb.runtime.bits import Ints

T = TypeVar("T")

_PAGE = 10_000


class Paged(Sequence[T]):
    """A sequence that builds many items at once, as that is much faster than one by one."""

    @abstractmethod
    def pick(self, indices: Ints | Sequence[int], /) -> list[T]:
        """Build the items at these indices."""

    def __iter__(self) -> Iterator[T]:
        for start in range(0, len(self), _PAGE):
            yield from self[start : start + _PAGE]

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        chosen = range(len(self))[index]
        if isinstance(chosen, int):
            return self.pick([chosen])[0]
        return self.pick(np.arange(chosen.start, chosen.stop, chosen.step))
