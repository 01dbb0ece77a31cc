"""Criteria: which granules a reduct must keep apart. Each is only a way to label granules."""

from dataclasses import dataclass

import numpy as np

from kb.bits import Flags, Ints
from kb.errors import LimitError, OptionError, TableError, check_choice
from kb.reduction.granules import Granules
from kb.tables.table import Table

CRITERIA = (
    "absolute",
    "discernibility",
    "liang",
    "granulation",
    "shannon",
    "metric",
    "generalized",
    "positive",
)
MOST_TOLERANT_LABELS = 20_000


@dataclass(frozen=True)
class Labels:
    """A label for each granule. Granules must stay apart when their labels differ.

    Where missing values match anything that is no longer an equivalence, and `apart`, of shape
    (n_labels, n_labels), says which labels must.
    """

    of_granule: Ints
    apart: Flags | None = None


def default_criterion(table: Table) -> str:
    """Return `generalized`, or `absolute` for a table with no decision."""
    return "absolute" if table.decision is None else "generalized"


def label(granules: Granules, criterion: str) -> Labels:
    """Label the granules by a criterion."""
    check_choice("criterion", criterion, CRITERIA)
    each_its_own = np.arange(len(granules))
    if criterion == "absolute":
        return Labels(each_its_own)
    if granules.table.decision is None:
        raise TableError(
            f"{granules.table.source}: criterion {criterion!r} needs a decision column; "
            "a table without one takes only 'absolute'"
        )
    own, k = granules.own.labels, granules.n_classes
    if criterion in ("discernibility", "liang", "granulation"):
        return Labels(np.where(own < k, own, k + each_its_own))
    if granules.table.tolerant:
        return _label_tolerant(granules, criterion)
    if criterion == "generalized":
        return Labels(own)
    if criterion == "positive":
        return Labels(np.minimum(own, k))
    tally = granules.tally
    divisors = np.gcd.reduceat(tally.counts, np.searchsorted(tally.granules, each_its_own))
    proportions = np.column_stack([tally.classes, tally.counts // divisors[tally.granules]])
    return Labels(granules.label_alike(proportions)[0])


def _label_tolerant(granules: Granules, criterion: str) -> Labels:
    """Keep y from x when y has a class outside ∂(x) (Kryszkiewicz, 1998)."""
    if criterion not in ("generalized", "positive"):
        raise OptionError(
            f"criterion {criterion!r} needs blocks that do not overlap, so it cannot be used with "
            "--missing any; use generalized, positive, discernibility or absolute"
        )
    own, generalized, k = granules.own, granules.generalized, granules.n_classes
    kinds, labels = np.unique(
        own.labels * len(generalized.sets) + generalized.labels, return_inverse=True
    )
    if len(kinds) > MOST_TOLERANT_LABELS:
        raise LimitError(
            f"--missing any gives {len(kinds):,} different generalized decisions here; "
            f"the limit is {MOST_TOLERANT_LABELS:,}"
        )
    has, may_have = np.divmod(kinds, len(generalized.sets))
    outside = ~generalized.flags(k)[may_have]
    if criterion == "positive":
        outside[may_have >= k] = False
    spoils = outside.astype(np.float32) @ own.flags(k)[has].T.astype(np.float32) > 0
    return Labels(labels, spoils | spoils.T)
