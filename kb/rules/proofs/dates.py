"""The calendar, for every case at once. A moment is its seconds since the day before 0001-01-01."""

from datetime import date, datetime, time, timedelta
from fractions import Fraction
from itertools import accumulate
from typing import NamedTuple

from kb.rules.proofs.algebra import (
    Algebra,
    Polynomial,
    add,
    constant,
    constant_value,
    of_term,
    scale,
    subtract,
)
from kb.rules.proofs.terms import TRUE, Prop, Term

DAY = 86_400
_MAX_ORDERED = 8
_MICROSECOND = timedelta(microseconds=1)
_DAYS_BEFORE = [0, *accumulate([31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30])]


class Civil(NamedTuple):
    """A moment as people write it."""

    year: Polynomial
    month: Polynomial
    day: Polynomial
    seconds: Polynomial


def to_seconds(value: date | time | timedelta) -> Fraction:
    """Return a duration's length, or the seconds since the first midnight or the last."""
    if isinstance(value, timedelta):
        return Fraction(value // _MICROSECOND, 10**6)
    if isinstance(value, time):
        return to_seconds(datetime.combine(date.min, value) - datetime.min)
    midnight = Fraction(value.toordinal() * DAY)
    return midnight + to_seconds(value.time()) if isinstance(value, datetime) else midnight


def from_seconds(seconds: Fraction) -> datetime:
    return datetime.min + round((seconds - DAY) * 10**6) * _MICROSECOND


class Calendar:
    """The Gregorian calendar in linear arithmetic."""

    def __init__(self, algebra: Algebra) -> None:
        self._algebra, self._terms = algebra, algebra.terms
        # The variables that count the seconds of less than a day.
        self.times_of_day: set[Term] = set()
        self._months: dict[Polynomial, Polynomial] = {}
        self._civil: dict[Polynomial, Civil] = {}

    def day_number(self, moment: Polynomial) -> Polynomial:
        for variable in self.times_of_day:
            days = scale(subtract(moment, of_term(variable)), Fraction(1, DAY))
            if self._algebra.is_whole(days) == TRUE:
                return days
        return self._algebra.floor(scale(moment, Fraction(1, DAY)))

    def civil(self, moment: Polynomial) -> Civil:
        day_number = self.day_number(moment)
        seconds = subtract(moment, scale(day_number, DAY))
        if (fixed := constant_value(day_number)) is not None:
            day = date.fromordinal(int(fixed))
            return Civil(constant(day.year), constant(day.month), constant(day.day), seconds)
        if day_number not in self._civil:
            variables = [self._algebra.variable((part, day_number), whole=True) for part in "ymd"]
            year, month, day_of_month = map(of_term, variables)
            counted = self._counted(year, month, day_of_month)
            facts = [
                self._algebra.between(constant(1), month, constant(12)),
                self._algebra.between(constant(1), day_of_month, self._length(year, month)),
                self._algebra.compare("=", counted, day_number),
            ]
            for variable in variables:
                self._terms.constrain(variable, self._terms.all(facts))
            self._civil[day_number] = Civil(year, month, day_of_month, ())
        return self._civil[day_number]._replace(seconds=seconds)

    def add_months(self, moment: Polynomial, count: Polynomial) -> Polynomial:
        """Move by whole months, to the last day of a month that is too short."""
        algebra, start = self._algebra, self.civil(moment)
        months = add(start.month, count, constant(-1))
        carried = algebra.floor(scale(months, Fraction(1, 12)))
        year, month = add(start.year, carried), add(months, scale(carried, -12), constant(1))
        last = self._length(year, month)
        day = algebra.choose(algebra.at_most(start.day, last), start.day, last)
        return add(scale(self._counted(year, month, day), DAY), start.seconds)

    def months_between(self, start: Polynomial, end: Polynomial) -> Polynomial:
        """Return the months from one moment to another, whose whole part counts the full ones."""
        return subtract(self._in_months(end), self._in_months(start))

    def _in_months(self, moment: Polynomial) -> Polynomial:
        """Place a moment on a scale on which every month has 31 days."""
        algebra = self._algebra
        if moment not in self._months:
            year, month, day, seconds = self.civil(moment)
            within = add(day, scale(seconds, Fraction(1, DAY)))
            term = algebra.term(add(scale(year, 12), month, scale(within, Fraction(1, 31))))
            # The scale keeps the order. That follows, but the solver would be slow to see it.
            for other, placed in list(self._months.items())[-_MAX_ORDERED:]:
                for op in ("<=", ">="):
                    sides = (
                        algebra.compare(op, moment, other),
                        algebra.compare(op, of_term(term), placed),
                    )
                    self._terms.constrain(term, -self._terms.differ(*sides))
            self._months[moment] = of_term(term)
        return self._months[moment]

    def _counted(self, year: Polynomial, month: Polynomial, day: Polynomial) -> Polynomial:
        """Return the number of a day."""
        algebra = self._algebra
        # The last year whose February is over.
        past = subtract(year, algebra.where(algebra.at_most(month, constant(2)), constant(1)))
        leap_days = [
            scale(algebra.floor(scale(past, Fraction(1, period))), sign)
            for period, sign in ((4, 1), (100, -1), (400, 1))
        ]
        months = [
            algebra.where(self._is(month, number), constant(days))
            for number, days in enumerate(_DAYS_BEFORE, 1)
        ]
        return add(scale(year, 365), constant(-365), *leap_days, *months, day)

    def _length(self, year: Polynomial, month: Polynomial) -> Polynomial:
        algebra, terms = self._algebra, self._terms
        by_4, by_100, by_400 = (
            algebra.is_whole(scale(year, Fraction(1, n))) for n in (4, 100, 400)
        )
        leap = terms.all([by_4, terms.any([-by_100, by_400])])
        short = terms.any(self._is(month, number) for number in (4, 6, 9, 11))
        return add(
            constant(31),
            algebra.where(short, constant(-1)),
            algebra.where(self._is(month, 2), constant(-3)),
            algebra.where(terms.all([self._is(month, 2), leap]), constant(1)),
        )

    def _is(self, month: Polynomial, number: int) -> Prop:
        return self._algebra.compare("=", month, constant(number))
