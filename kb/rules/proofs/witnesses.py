"""Making a case that shows something easy to believe: round, and with only the inputs that matter.

The engine judges every step, so the result shows what the first case did.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_UP, Decimal
from itertools import takewhile

from kb.rules.inference.node import Values
from kb.rules.model.expression import CLOCK
from kb.rules.proofs.domains import Partitions
from kb.rules.proofs.findings import Witness
from kb.rules.proofs.inputs import Input
from kb.rules.proofs.space import Space
from kb.runtime.numbers import LongNumber, exact_number, to_decimal
from kb.values.attribute import Value, write_value
from kb.values.typed import AnyValue

Shows = Callable[[Values], bool]

# The engine answers cases with so many values in all for one witness, or else so many cases.
_MAX_VALUES_TRIED, _MIN_TRIALS = 30_000, 30
_MAX_OTHERS_TRIED = 4
_MAX_DIGITS = 8
_RECENT_YEAR = 2025


def plausible(space: Space, case: Values, shows: Shows, keep: Collection[str] = ()) -> Values:
    """Return a plainer case of which `shows` is still true. Inputs in `keep` stay in it."""
    trials = iter(range(max(_MIN_TRIALS, _MAX_VALUES_TRIED // max(1, len(case)))))

    def still_shows(other: Values) -> bool:
        return next(trials, None) is not None and not space.budget.expired and shows(other)

    case = _pruned(case, [name for name in case if name not in {*keep, CLOCK}], still_shows)
    case = next(filter(still_shows, _in_recent_years(space, case)), case)
    for name, value in case.items():
        others = ({**case, name: each} for each in _plainer(space.inputs[name], value))
        case = next(filter(still_shows, others), case)
    return case


def to_witness(case: Values, *versions: Partitions) -> Witness:
    """Return a case as it is shown: with true and false, and a long number as its text."""
    booleans = {
        name
        for name in case
        for each in versions
        if name in each.system.attributes and each.attribute(name).kind == "boolean"
    }

    def shown(name: str, value: Value | None) -> bool | Value | None:
        if name in booleans and value in ("true", "false"):
            return value == "true"
        if isinstance(value, str) or (isinstance(value, LongNumber) and not value.is_integer()):
            return write_value(value)
        return value

    return {name: shown(name, value) for name, value in case.items()}


def rounded(number: Decimal, most: int = _MAX_DIGITS) -> Iterator[Decimal]:
    """Yield the numbers around this one that have 1, 2, … `most` significant digits."""
    for digits in range(1, most + 1):
        unit = Decimal(1).scaleb(number.adjusted() - digits + 1)
        for mode in (ROUND_HALF_UP, ROUND_FLOOR, ROUND_CEILING):
            yield number.quantize(unit, mode)


def _pruned(case: Values, names: Sequence[str], shows: Shows) -> Values:
    """Leave out these inputs: all at once if that works, and else half by half."""
    if not names:
        return case
    left_out = set(names)
    if shows(without := {name: value for name, value in case.items() if name not in left_out}):
        return without
    if len(names) > 1:
        half = len(names) // 2
        case = _pruned(_pruned(case, names[half:], shows), names[:half], shows)
    return case


def _in_recent_years(space: Space, case: Values) -> Iterator[Values]:
    """Yield the case with all dates that formulas read moved by the same number of years."""
    read = (name for name in case if space.inputs[name].exact and space.inputs[name].kind == "date")
    dates = {name: value for name in read if isinstance(value := case[name], str)}
    latest = max((int(value[:4]) for value in dates.values()), default=_RECENT_YEAR)
    # By whole leap cycles, so that most days keep their distance.
    if years := (_RECENT_YEAR - latest) // 4 * 4:
        moved = {name: f"{int(value[:4]) + years:04}{value[4:]}" for name, value in dates.items()}
        if all(space.inputs[name].accepts(value) for name, value in moved.items()):
            yield case | moved


def _plainer(given: Input, value: Value | None) -> Iterator[Value | None]:
    """Yield values to try in the place of one, the plainest first."""
    if given.kind == "any" and value in (given.unnamed, AnyValue({})) and None in given.values:
        # A value of the wrong type acts as a blank does.
        yield None
    if value is None or value == given.unnamed:
        yield from takewhile(lambda each: each != value, given.values[:_MAX_OTHERS_TRIED])
    elif isinstance(value, float) and (given.exact or value in (given.range or ())):
        for number in dict.fromkeys(_plainer_numbers(given, to_decimal(value))):
            held = exact_number(number)
            if held == value:
                return
            if given.accepts(held):
                yield held
    elif isinstance(value, str) and given.exact and given.kind == "date":
        firsts = f"{value[:4]}-01-01", f"{value[:7]}-01", value[:10]
        yield from filter(given.accepts, takewhile(lambda each: each != value, firsts))
    elif isinstance(value, float) and value < 0:
        natural = (each for each in given.values if isinstance(each, float) and each >= 0)
        yield from list(natural)[:_MAX_OTHERS_TRIED]


def _plainer_numbers(given: Input, number: Decimal) -> Iterator[Decimal]:
    """The solver likes the ends of a range, and people its middle."""
    if (ends := given.range) is not None:
        usual = sum(map(to_decimal, ends)) / Decimal(2)
        for _ in range(4):
            yield from rounded(usual, 2)
            usual = (usual + number) / 2
    elif number < 1:
        yield from (Decimal(10**power) for power in range(4))
    yield from rounded(number)
