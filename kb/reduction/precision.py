"""Variable precision (Ziarko, 1993): when a class holds enough of a block, in exact fractions."""

from fractions import Fraction

import numpy as np

from kb.errors import OptionError
from kb.runtime.bits import Ints

Precision = float | str | Fraction
PRECISION_HELP = "The share of a block that is enough: above 0.5, up to 1."
_LONGEST = 40


def read_precision(precision: Precision) -> Fraction:
    """Return β as it was written, so that 0.8 is 4/5; raise OptionError outside (0.5, 1].

    >>> read_precision(0.8), read_precision("2/3")
    (Fraction(4, 5), Fraction(2, 3))
    """
    text = str(precision).strip()
    try:
        # An exponent such as 1e999999999 would take hours to expand.
        share = Fraction(text) if len(text) < _LONGEST and "e" not in text.lower() else 0
    except (ValueError, ZeroDivisionError):
        share = 0
    if not Fraction(1, 2) < share <= 1:
        raise OptionError(f"precision must be above 0.5 and at most 1, not {text}")
    return Fraction(share)


def least_counts(precision: Fraction, sizes: Ints) -> Ints:
    """Return how many objects make up at least the share `precision` of blocks of these sizes.

    >>> least_counts(Fraction(4, 5), np.array([4, 5, 6])).tolist()
    [4, 4, 5]
    """
    fits = precision.denominator * int(sizes.max(initial=1)) < 2**62
    exact = sizes.astype(np.int64 if fits else object)
    least: Ints = (-(-exact * precision.numerator // precision.denominator)).astype(np.int64)
    return least
