"""Criteria: which granules a reduct must keep apart. Each is only a way to label granules."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from kb.errors import LimitError, OptionError, TableError, check_choice
from kb.reduction.granules import Granules
from kb.reduction.precision import Precision, least_counts, read_precision
from kb.runtime.bits import Flags, Ints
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
WITH_PRECISION = ("vprs", "vprs-lower")
_BY_PROPORTION = ("shannon", "metric")
MAX_TOLERANT_LABELS = 20_000
CERTAIN = Fraction(1)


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


def criteria_for(table: Table, *, precise: bool) -> list[str]:
    """Return the criteria that apply to a table; with `precise`, also those with a precision."""
    if table.decision is None:
        usable = ["absolute"]
    else:
        usable = [each for each in CRITERIA if not table.tolerant or each not in _BY_PROPORTION]
    return [*usable, *(WITH_PRECISION if precise else ())]


def choose_criterion(
    table: Table, criterion: str | None, precision: Precision | None
) -> tuple[str, Fraction]:
    """Check a criterion and its precision. A precision alone means `vprs-lower`."""
    criterion = criterion or (default_criterion(table) if precision is None else "vprs-lower")
    check_choice("criterion", criterion, (*CRITERIA, *WITH_PRECISION, "risk"))
    if criterion == "risk":
        raise OptionError("criterion 'risk' has no clauses, and so no matrix and no certificate")
    if precision is None:
        if criterion in WITH_PRECISION:
            raise OptionError(f"criterion {criterion!r} needs --precision, such as 0.8")
        return criterion, CERTAIN
    share = read_precision(precision)
    if criterion not in WITH_PRECISION:
        raise OptionError(f"criterion {criterion!r} takes no precision; vprs and vprs-lower do")
    return criterion, share


def label(granules: Granules, criterion: str, precision: Fraction = CERTAIN) -> Labels:
    """Label the granules by a criterion.

    `vprs-lower` labels a granule with the class that holds enough of it, if any. A class's share
    of a block is a mean of its shares of the granules, so a block of one label has that label
    too. `vprs` gets the same labels, which are enough for it but not needed.
    """
    check_choice("criterion", criterion, CRITERIA + WITH_PRECISION)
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
    if criterion in WITH_PRECISION:
        enough = tally.counts >= least_counts(precision, granules.sizes)[tally.granules]
        labels = np.full(len(granules), k)
        labels[tally.granules[enough]] = tally.classes[enough]
        return Labels(labels)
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
    if len(kinds) > MAX_TOLERANT_LABELS:
        raise LimitError(
            f"--missing any gives {len(kinds):,} different generalized decisions here; "
            f"the limit is {MAX_TOLERANT_LABELS:,}"
        )
    has, may_have = np.divmod(kinds, len(generalized.sets))
    outside = ~generalized.flags(k)[may_have]
    if criterion == "positive":
        outside[may_have >= k] = False
    spoils = outside.astype(np.float32) @ own.flags(k)[has].T.astype(np.float32) > 0
    return Labels(labels, spoils | spoils.T)
