"""Functions of lists and of truth values (DMN 1.5, sections 10.3.4.2, 10.3.4.4 and 10.3.4.9)."""

from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from functools import cmp_to_key, reduce
from itertools import chain
from typing import Any

from kb.rules.feel.errors import Fault
from kb.rules.feel.functions.registry import builtin
from kb.rules.feel.limits import spend, spend_on
from kb.rules.feel.operators import DECIMAL, compare, same
from kb.values.structured import Function


@builtin()
def not_(negand: bool) -> bool:
    return not negand


@builtin(spread=True)
def all_(list_: list[bool | None]) -> bool | None:
    return False if False in list_ else None if None in list_ else True


@builtin(spread=True)
def any_(list_: list[bool | None]) -> bool | None:
    return True if True in list_ else None if None in list_ else False


@builtin()
def count(list_: list[Any]) -> int:
    return len(list_)


def _extreme(op: str, items: list[Any]) -> Any:
    if not items or any(item is None for item in items):
        return None
    return reduce(lambda best, item: item if compare(op, item, best) else best, items)


@builtin(spread=True)
def min_(list_: list[Any]) -> Any:
    return _extreme("<", list_)


@builtin(spread=True)
def max_(list_: list[Any]) -> Any:
    return _extreme(">", list_)


@builtin(spread=True)
def sum_(list_: list[Decimal]) -> Decimal | None:
    return reduce(DECIMAL.add, list_) if list_ else None


@builtin(spread=True)
def product(list_: list[Decimal]) -> Decimal | None:
    return reduce(DECIMAL.multiply, list_) if list_ else None


@builtin(spread=True)
def mean(list_: list[Decimal]) -> Decimal | None:
    return DECIMAL.divide(reduce(DECIMAL.add, list_), len(list_)) if list_ else None


@builtin(spread=True)
def median(list_: list[Decimal]) -> Decimal | None:
    return mean(sorted(list_)[(len(list_) - 1) // 2 : len(list_) // 2 + 1])


@builtin(spread=True)
def stddev(list_: list[Decimal]) -> Decimal | None:
    """The standard deviation of a sample."""
    centre = mean(list_)
    if centre is None or len(list_) < 2:
        return None
    squares = [DECIMAL.power(DECIMAL.subtract(number, centre), 2) for number in list_]
    return DECIMAL.sqrt(DECIMAL.divide(reduce(DECIMAL.add, squares), len(list_) - 1))


@builtin(spread=True)
def mode(list_: list[Decimal]) -> list[Decimal]:
    counts = Counter(list_)
    highest = max(counts.values(), default=0)
    return sorted(number for number in counts if counts[number] == highest)


@builtin()
def list_contains(list_: list[Any], element: Any) -> bool:
    return any(same(item, element) for item in list_)


@builtin()
def index_of(list_: list[Any], match: Any) -> list[Decimal]:
    return [Decimal(position) for position, item in enumerate(list_, 1) if same(item, match)]


def index_at(position: int, length: int) -> int:
    """Return Python's index for a position, which counts from 1, or from -1 at the end."""
    if not 1 <= abs(position) <= length:
        raise Fault(f"a position must be from 1 to {length}, or from -1 at the end")
    return position - 1 if position > 0 else length + position


@builtin()
def sublist(list_: list[Any], start_position: int, length: int | None = None) -> list[Any]:
    start = index_at(start_position, len(list_))
    if length is not None and not 0 <= length <= len(list_) - start:
        raise Fault("a sublist reaches past the end of its list")
    return list_[start:][:length]


@builtin()
def append(list_: list[Any], *item: Any) -> list[Any]:
    return [*list_, *item]


@builtin()
def concatenate(*list_: list[Any]) -> list[Any]:
    return list(chain(*list_))


@builtin()
def insert_before(list_: list[Any], position: int, newItem: Any) -> list[Any]:
    index = index_at(position, len(list_))
    return [*list_[:index], newItem, *list_[index:]]


@builtin()
def remove(list_: list[Any], position: int) -> list[Any]:
    index = index_at(position, len(list_))
    return list_[:index] + list_[index + 1 :]


@builtin()
def list_replace(list_: list[Any], position: int, newItem: Any) -> list[Any]:
    index = index_at(position, len(list_))
    return [*list_[:index], newItem, *list_[index + 1 :]]


@builtin("list replace")
def list_replace_matching(list_: list[Any], match: Function, newItem: Any) -> list[Any]:
    return [newItem if _holds(match, item, newItem) else item for item in list_]


def _holds(relation: Function, first: object, second: object) -> bool:
    if len(relation.parameters) != 2:
        raise Fault("expected a function of two values")
    if not isinstance(result := relation.call((first, second)), bool):
        raise Fault("expected a function that gives true or false")
    return result


@builtin()
def reverse(list_: list[Any]) -> list[Any]:
    return list_[::-1]


@builtin()
def distinct_values(list_: list[Any]) -> list[Any]:
    if all(type(item) in (str, Decimal) for item in list_):
        return list(dict.fromkeys(list_))
    distinct: list[Any] = []
    for item in list_:
        spend(len(distinct))
        if not list_contains(distinct, item):
            distinct.append(item)
    return distinct


@builtin()
def union(*list_: list[Any]) -> list[Any]:
    return distinct_values(concatenate(*list_))


@builtin()
def flatten(list_: list[Any]) -> list[Any]:
    spend_on(list_)
    return list(_leaves(list_))


def _leaves(items: list[Any]) -> Iterator[Any]:
    for item in items:
        yield from _leaves(item) if isinstance(item, list) else (item,)


@builtin()
def sort(list_: list[Any], precedes: Function | None = None) -> list[Any]:
    def order(first: object, second: object) -> int:
        before = _holds(precedes, first, second) if precedes else compare("<", first, second)
        return -1 if before else 0

    return sorted(list_, key=cmp_to_key(order))
