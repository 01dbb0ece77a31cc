"""The best class under rules that conclude "at least" or "at most" a class.

A vote could give a better case a lower class. But a better case can only gain "at least" rules and
lose "at most" ones, so each step here moves its class up or leaves it.
"""

import numpy as np

from kb.runtime.bits import Flags, Floats, Ints
from kb.runtime.ragged import Ragged


class Unions:
    """The ranks that each rule allows, and how far its objects are from the table's mean rank.

    Args:
        ranks: The rank of each class, from 0.
        shares: Each class's share of the table.
        classes: For each rule, the classes that it concludes.
        objects: For each of those, the objects of the class that the rule matches.
    """

    def __init__(self, ranks: Ints, shares: Floats, classes: Ragged, objects: Floats) -> None:
        self._ranks, self._mean = ranks, float(shares @ ranks)
        concluded, starts = ranks[classes.items], classes.starts[:-1]
        self._lowest = np.minimum.reduceat(concluded, starts)
        self._highest = np.maximum.reduceat(concluded, starts)
        totals = np.add.reduceat(objects, starts)
        shifts = np.add.reduceat(objects * (concluded - self._mean), starts) / np.fmax(totals, 1)
        self._rises = np.where(self._lowest > 0, shifts, 0)
        self._falls = np.where(self._lowest > 0, 0, shifts)

    def best(self, fired: Ragged) -> Flags:
        """Flag each case's best class, given the rules that fired.

        The mean rank moves by the greatest rise and the greatest fall. It is then rounded, and
        brought within what the rules allow. "At most" wins a conflict.
        """
        cases, rules = fired.owners, fired.items
        rise, fall = np.zeros((2, fired.n_lists))
        np.maximum.at(rise, cases, self._rises[rules])
        np.minimum.at(fall, cases, self._falls[rules])
        rank = np.rint(self._mean + rise + fall).astype(np.int64).clip(0, len(self._ranks) - 1)
        np.maximum.at(rank, cases, self._lowest[rules])
        np.minimum.at(rank, cases, self._highest[rules])
        chosen: Flags = rank[:, None] == self._ranks
        return chosen
