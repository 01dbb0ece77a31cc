"""Six losses, and the cheapest of three actions under them (Yao's three-way decisions)."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Self

from kb.errors import OptionError
from kb.values.attribute import write_value

ACTIONS = ("accept", "defer", "reject")
NAMES = ("PP", "BP", "NP", "PN", "BN", "NN")
LOSSES_HELP = "The prices of accepting, deferring and rejecting a right class, then a wrong one."
_ORDER = (
    ("PP", "<=", "BP", "accepting a right class must cost no more than deferring it"),
    ("BP", "<", "NP", "deferring a right class must cost less than rejecting it"),
    ("NN", "<=", "BN", "rejecting a wrong class must cost no more than deferring it"),
    ("BN", "<", "PN", "deferring a wrong class must cost less than accepting it"),
)
_HOLDS = {"<=": operator.le, "<": operator.lt}
# Sums of losses over any table stay far inside the range of floats.
_LARGEST = 1e100


@dataclass(frozen=True)
class Losses:
    """The prices of accepting (p), deferring (b) and rejecting (n) a class.

    The second letter tells whether the object is (p) or is not (n) in that class.

    >>> losses = Losses.of("0,2,6,8,3,0")
    >>> str(losses.alpha), str(losses.beta), losses.action(Fraction(1, 2))
    ('5/7', '3/7', 'defer')
    """

    pp: Fraction
    bp: Fraction
    np: Fraction
    pn: Fraction
    bn: Fraction
    nn: Fraction

    def __post_init__(self) -> None:
        named = dict(zip(NAMES, self.exact, strict=True))
        for left, sign, right, why in _ORDER:
            if not _HOLDS[sign](named[left], named[right]):
                found = " and ".join(f"{n} = {write_value(named[n])}" for n in (left, right))
                raise OptionError(f"losses: expected {left} {sign} {right}, found {found}; {why}")

    @classmethod
    def of(cls, losses: "Losses | str | Iterable[float | str | Fraction]") -> Self:
        """Read PP, BP, NP, PN, BN, NN, each as the decimal that is written: 0.1 is one tenth."""
        if isinstance(losses, Losses):
            return cls(*losses.exact)
        parts = losses.split(",") if isinstance(losses, str) else list(losses)
        if len(parts) != len(NAMES):
            raise OptionError(
                f"losses: expected six numbers {','.join(NAMES)}, such as 0,2,6,8,3,0; "
                f"found {len(parts)}"
            )
        return cls(*map(_loss, NAMES, parts))

    @property
    def exact(self) -> tuple[Fraction, ...]:
        """PP, BP, NP, PN, BN, NN."""
        return self.pp, self.bp, self.np, self.pn, self.bn, self.nn

    @property
    def numbers(self) -> tuple[float, ...]:
        """The same as floats, as a `Policy` holds them."""
        return tuple(map(float, self.exact))

    @cached_property
    def alpha(self) -> Fraction:
        """The share from which accepting is no dearer than deferring."""
        return (self.pn - self.bn) / (self.pn - self.bn + self.bp - self.pp)

    @cached_property
    def beta(self) -> Fraction:
        """The share up to which rejecting is no dearer than deferring."""
        return (self.bn - self.nn) / (self.bn - self.nn + self.np - self.bp)

    @cached_property
    def gamma(self) -> Fraction:
        """The share from which accepting is no dearer than rejecting."""
        return (self.pn - self.nn) / (self.pn - self.nn + self.np - self.pp)

    @property
    def defers(self) -> bool:
        """Whether deferring is ever the cheapest action."""
        return self.alpha > self.beta

    def prices(self, p: Fraction) -> dict[str, Fraction]:
        """Return the expected loss of each action, for a class that has the probability `p`."""
        pairs = zip(ACTIONS, self.exact[:3], self.exact[3:], strict=True)
        return {action: p * right + (1 - p) * wrong for action, right, wrong in pairs}

    def action(self, p: Fraction) -> str:
        """Return the cheapest action. A tie goes to accepting, and then to rejecting."""
        if not self.defers:
            return "accept" if p >= self.gamma else "reject"
        return "accept" if p >= self.alpha else "reject" if p <= self.beta else "defer"


def _loss(name: str, written: float | str | Fraction) -> Fraction:
    try:
        if abs(number := float(written)) <= _LARGEST:
            return Fraction(repr(number))
    except (TypeError, ValueError, OverflowError):
        pass
    raise OptionError(f"losses: expected a number up to {_LARGEST:g} for {name}, found {written!r}")
