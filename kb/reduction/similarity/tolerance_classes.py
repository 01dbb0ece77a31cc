"""What a tolerance relation can do, however it is held."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Self

from kb.reduction.similarity.totals import Shares
from kb.runtime.bits import Flags, Ints


class ToleranceClasses(ABC):
    """The tolerance classes of a table's objects on some attributes. Never changed once made."""

    shares: Shares

    @abstractmethod
    def refine(self, attribute: int) -> Self:
        """Return the relation with one more attribute."""

    def refine_by(self, attributes: Iterable[int]) -> Self:
        return reduce(type(self).refine, attributes, self)

    @property
    @abstractmethod
    def steps(self) -> int:
        """About how many steps, and words of memory, `refine` takes."""

    @abstractmethod
    def splits(self, coarser: Self) -> bool:
        """Tell whether some tolerance class that is mixed in `coarser` is smaller here."""

    @abstractmethod
    def ceiling(self, finer: Self) -> Shares:
        """Return shares whose falling price no relation from this one to `finer` gets under."""

    @abstractmethod
    def n_distinct(self) -> int:
        """Count the different tolerance classes."""

    @abstractmethod
    def each_share(self) -> tuple[Ints, Ints]:
        """Return the numerator and denominator of each object's p."""

    @abstractmethod
    def count(self, objects: Flags) -> Ints:
        """Count, for each object, the flagged objects in its tolerance class."""

    @abstractmethod
    def classes(self) -> Iterator[Ints]:
        """Yield each object's tolerance class, as ascending rows."""
