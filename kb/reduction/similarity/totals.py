"""Sums over all objects of a price that depends on p. They compare exactly."""

from collections.abc import Iterable
from fractions import Fraction
from functools import cached_property
from math import lcm
from typing import NamedTuple, Self

import numpy as np

from kb.reduction.losses import Losses
from kb.runtime.bits import Ints


class Shares(NamedTuple):
    """`weights[i]` objects have p = `tops[i] / sizes[i]`."""

    tops: Ints
    sizes: Ints
    weights: Ints


class Price:
    """The least of several lines `p * right + (1 - p) * wrong`, for a table of `n_objects`."""

    def __init__(self, lines: Iterable[tuple[Fraction, Fraction]], n_objects: int) -> None:
        self.lines, self.n_objects = list(lines), n_objects
        rights, wrongs = np.array(self.lines, np.float64).T[:, :, None]
        self._slopes, self._wrongs = rights - wrongs, wrongs
        largest = max(abs(loss) for line in self.lines for loss in line)
        # Twice what rounding can add up to in a sum of so many terms, in whatever order.
        self.doubt = float(largest) * n_objects * (n_objects + 16) * 2.0**-51 + 1e-300
        self._scale = lcm(*(loss.denominator for line in self.lines for loss in line))
        narrow = largest * self._scale * n_objects**2 < 2**62
        whole = [[int(loss * self._scale) for loss in line] for line in self.lines]
        self._whole = np.array(whole, np.int64 if narrow else object)
        self._if_pure = n_objects * self.at(Fraction(1))

    @classmethod
    def of(cls, losses: Losses, n_objects: int) -> Self:
        """Return the price of the cheapest action, which sums to the risk."""
        return cls(zip(losses.exact[:3], losses.exact[3:], strict=True), n_objects)

    @classmethod
    def of_share(cls, n_objects: int) -> Self:
        """Return p over the number of objects, which sums to the significance."""
        return cls([(Fraction(1, n_objects), Fraction(0))], n_objects)

    def falling(self, n_classes: int) -> "Price":
        """Return a price that is nowhere above this one and never rises with p.

        No p is below 1 / n_classes, and once a concave price is under its value there, it falls.
        """
        cap = self.at(Fraction(1, n_classes))
        return Price([*self.lines, (cap, cap)], self.n_objects)

    def favours_certainty(self, n_classes: int) -> bool:
        """Tell whether the price at p = 1 is below that at any other p, of which there is some."""
        return self.at(Fraction(1)) < self.at(Fraction(1, n_classes))

    def at(self, p: Fraction) -> Fraction:
        return min(p * right + (1 - p) * wrong for right, wrong in self.lines)

    def estimate(self, shares: Shares) -> float:
        prices = self._slopes * (shares.tops / shares.sizes) + self._wrongs
        return float((prices.min(axis=0) * shares.weights).sum())

    def exact(self, shares: Shares) -> Fraction:
        tops, sizes, weights = shares
        if (tops == sizes).all():
            return self._if_pure
        distinct, indices = np.unique(sizes, return_inverse=True)
        sums = np.zeros(len(distinct), self._whole.dtype)
        np.add.at(sums, indices, (self._whole @ [tops, sizes - tops]).min(axis=0) * weights)
        below = lcm(*distinct.tolist())
        terms = zip(sums.tolist(), distinct.tolist(), strict=True)
        return Fraction(sum(total * (below // size) for total, size in terms), below * self._scale)


class Total:
    """A price summed over all objects."""

    def __init__(self, price: Price, shares: Shares) -> None:
        self._price, self._shares = price, shares
        self.estimate = price.estimate(shares)

    @cached_property
    def exact(self) -> Fraction:
        return self._price.exact(self._shares)

    def __float__(self) -> float:
        return float(self.exact)

    def compare(self, other: "Total") -> int:
        """Return -1, 0 or 1 as this total is below, equal to or above the other."""
        gap = self.estimate - other.estimate
        if abs(gap) > self._price.doubt + other._price.doubt:
            return 1 if gap > 0 else -1
        return 0 if self.exact == other.exact else 1 if self.exact > other.exact else -1
