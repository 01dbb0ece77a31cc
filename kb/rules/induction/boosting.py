"""Gradient boosting of rules that score several classes at once, on the softmax loss.

As in BOOMER (Rapp et al., 2020), a rule is chosen by the fall in loss that a Newton step promises.
Here its premise comes from a local search, all scores are refitted after each new rule, and once
there are enough rules each new one displaces the weakest.
"""

from collections.abc import Sequence

import numpy as np

from kb.rules.induction._boosting import Space, climb, refit
from kb.rules.induction.bins import Bins, Octets
from kb.runtime.bits import Flags, Floats, Ints, n_words, pack

# The search for one premise: from how many empty starts, and on how much of the table.
_FRESH_STARTS = 3
_SHARE_SEARCHED = 0.7
_MAX_ROWS = 3_000
_MAX_ATTRIBUTES = 100
_MAX_CLASSES = 32
_THRIFT = 0.95
# The penalties on scores, and the gain that each attribute of a new rule must bring.
_LASSO = 0.25
_RIDGE = 0.7
_RIDGE_FOR_NOISE = 60.0
_PRICE = 1.0


class Ensemble:
    """Up to `most` rules in numbered slots, of which `live` are in use. Slot 0 matches every row.

    Each slot has a premise (flags for the bins that it allows), `scores`, and `worth`. `shares` is
    the softmax of each row's summed scores. `classes` count from 0.
    """

    def __init__(
        self,
        columns: Sequence[Bins],
        classes: Ints,
        n_classes: int,
        *,
        most: int,
        max_length: int,
        gaps: bool,
    ) -> None:
        self.columns, self.classes, self.most = columns, classes, most
        self.random = np.random.RandomState(0)
        by_column = np.array([column.of_row for column in columns], np.uint8)
        self.bins = np.ascontiguousarray(by_column.reshape(len(columns), len(classes)).T)
        tops = np.array([column.top for column in columns], np.int64)
        ordered = np.array([column.ordered for column in columns], np.bool_)
        self.space = Space(tops, ordered, gaps, max_length, _THRIFT, 1.0, np.zeros(0))
        self.premises = np.ones((most + 1, len(tops), tops.max(initial=0) + 1), np.bool_)
        self.matched = np.zeros((most + 1, n_words(len(classes))), np.uint64)
        self.matched[0] = pack(np.ones(len(classes), np.bool_))
        self.scores, self.worth = np.zeros((most + 1, n_classes)), np.zeros(most + 1)
        self.lengths, self.ridge = np.ones(most + 1), _RIDGE
        prior = np.bincount(classes, minlength=n_classes) + 0.5
        self.scores[0] = np.log(prior) - np.log(prior).mean()
        self.shares = np.tile(prior / prior.sum(), (len(classes), 1))
        self.live = [0]

    def boost(self) -> bool:
        """Seek one more rule and refit all; return whether one was worth adding."""
        errors = np.maximum(1 - self.shares[np.arange(len(self.classes)), self.classes], 1e-12)
        # Errors that remain among few classes are noise, and call for smaller scores.
        noise = float(errors.mean() / self.shares.shape[1]) ** 2 * min(len(errors), 2_000) ** 0.5
        self.ridge = _RIDGE + _RIDGE_FOR_NOISE * noise
        found = self._propose(errors)
        if found is not None:
            slot = min(set(range(self.most + 1)).difference(self.live))
            self.premises[slot], self.matched[slot] = found, pack(self._match(found))
            self.lengths[slot] = len(tested(found))
            self.live.append(slot)
            self.refit([slot, 0, slot, 0])
        self.refit(self.live)
        if len(self.live) > self.most:
            weakest = min(self.live[1:], key=self.worth.__getitem__)
            self.refit([weakest], keep=0.0)
            self.live.remove(weakest)
            self.refit(self.live)
        return found is not None

    def refit(self, slots: Sequence[int], *, keep: float = 1.0) -> None:
        """Improve the scores of these slots in turn. A longer rule is shrunk more."""
        refit.sized(len(slots) * self.shares.size)(
            self.matched,
            np.array(slots, np.int64),
            self.classes,
            self.ridge * self.lengths / 3,
            _LASSO,
            keep,
            self.scores,
            self.worth,
            self.shares,
        )

    def _propose(self, errors: Floats) -> Flags | None:
        """Return the best new premise of several searches; one starts from an old premise."""
        rows, weights = self._sample(errors)
        stats = self._stats(rows) * weights[:, None]
        whole = _centre(stats)
        spread = (stats[:, : len(whole)] ** 2 / weights[:, None]).sum() / whole.sum()
        # A handful of rows proves nothing, but is still to be learned.
        price = _PRICE * spread * min(1, len(errors) / 100)
        ridge, bins = 1 + 0.3 * self.ridge, self.bins.take(rows, axis=0)
        best, most = None, 0.0
        for start in [0] * _FRESH_STARTS + [self.live[self.random.randint(len(self.live))]]:
            premise = self._climb(self.premises[start].copy(), bins, stats, ridge)
            flags, length = self._match(premise), len(tested(premise))
            slope, curve = stats[flags[rows]].sum(axis=0).reshape(2, -1)
            gain = (slope**2 / (curve * (1 - curve / whole) + ridge)).sum()
            gain = gain * _THRIFT**length - price * length
            new = not (self.matched[self.live] == pack(flags)).all(axis=1).any()
            if gain > most and new and np.abs(slope).max() > _LASSO:
                best, most = premise, gain
        return best

    def _sample(self, errors: Floats) -> tuple[Ints, Floats]:
        """Choose rows, those in error more often, and weigh them to stand for all."""
        if len(errors) <= _MAX_ROWS:
            return np.arange(len(errors)), np.ones(len(errors))
        roots = np.sqrt(errors)
        chances = np.minimum(1, (roots / roots.mean() + 0.05) * _MAX_ROWS / len(errors))
        rows = np.flatnonzero(self.random.random_sample(len(errors)) < chances)
        return rows, 1 / chances[rows]

    def _stats(self, rows: Ints) -> Floats:
        """Return the rows' slopes and curvatures, for the classes that the search looks at."""
        shares, classes = self.shares.take(rows, axis=0), self.classes[rows]
        watched = np.arange(1 if shares.shape[1] == 2 else shares.shape[1])
        if len(watched) > _MAX_CLASSES:
            errors = np.bincount(classes, 1 - shares[np.arange(len(rows)), classes], len(watched))
            luck = errors * self.random.random_sample(len(errors))
            watched = np.argsort(-luck, kind="stable")[:_MAX_CLASSES]
        shares = shares.take(watched, axis=1)
        slopes = (classes[:, None] == watched) - shares
        return np.concatenate([slopes, shares * (1 - shares) + 1e-12], axis=1)

    def _climb(self, premise: Flags, bins: Octets, stats: Floats, ridge: float) -> Flags:
        """Improve a premise on a random part of the rows and of the attributes."""
        n_attributes = len(self.columns)
        size = min(_MAX_ATTRIBUTES, max(4, round(n_attributes * _SHARE_SEARCHED)))
        usable = np.union1d(self.random.permutation(n_attributes)[:size], tested(premise))
        rows = self.random.permutation(len(bins))[: max(20, round(len(bins) * _SHARE_SEARCHED))]
        stats, part = stats.take(rows, axis=0), premise[usable]
        space = self.space._replace(
            tops=self.space.tops[usable],
            ordered=self.space.ordered[usable],
            ridge=ridge,
            curves=_centre(stats),
        )
        bins = bins.take(rows, axis=0).take(usable, axis=1)
        climb.sized(4 * (bins.size + 4 * part.size) * stats.shape[1])(space, bins, stats, part)
        premise[usable] = part
        return premise

    def _match(self, premise: Flags) -> Flags:
        flags = np.ones(len(self.classes), np.bool_)
        for attribute in tested(premise).tolist():
            flags &= premise[attribute].take(self.columns[attribute].of_row)
        return flags


def tested(premise: Flags) -> Ints:
    """Return the attributes that a premise tests."""
    return np.flatnonzero(~premise.all(axis=1))


def _centre(stats: Floats) -> Floats:
    """Take out of the slopes what the base scores could gain, and return the summed curvatures."""
    slope, curve = np.einsum("ij->j", stats).reshape(2, -1)
    stats[:, : len(curve)] -= stats[:, len(curve) :] * (slope / curve)
    whole: Floats = curve
    return whole
