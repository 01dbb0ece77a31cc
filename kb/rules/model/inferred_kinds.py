"""The kinds of attributes that nothing declares, as the rules' own tests show them."""

import re
from collections import defaultdict
from collections.abc import Iterable

from kb.rules.model.rule import ORDER_OPS, Condition
from kb.values.attribute import Attribute, Kind, write_value

# A leading zero marks a code, such as 007.
_PLAIN_NUMBER = re.compile(r"[+-]?(0|[1-9]\d*)?(\.\d+)?(?<=\d)([eE][+-]?\d{1,2})?", re.ASCII)


def inferred_attributes(conditions: Iterable[Condition]) -> list[Attribute]:
    """Return attributes as conditions alone show them.

    One is a number when it is compared with numbers, or when every value named for it is one.

    >>> tests = [Condition("n", "=", "5"), Condition("id", "=", "007")]
    >>> [attribute.kind for attribute in inferred_attributes(tests)]
    ['number', 'symbol']
    """
    tests: dict[str, list[Condition]] = defaultdict(list)
    for condition in conditions:
        tests[condition.attribute].append(condition)
    attributes = []
    for name, some in tests.items():
        values = sorted({write_value(value) for each in some for value in each.values})
        numeric = values and all(map(_PLAIN_NUMBER.fullmatch, values))
        kind = needed_kind(some) or ("number" if numeric else "symbol")
        attributes.append(Attribute(name, kind, tuple(values) if kind == "symbol" else ()))
    return attributes


def needed_kind(conditions: Iterable[Condition]) -> Kind | None:
    """Return the kind that a comparison needs, if there is one among the conditions."""
    for each in conditions:
        if isinstance(each.value, tuple) and each.op in ("~", "=", "!="):
            return "interval"
        if each.op in ORDER_OPS:
            return "date" if isinstance(each.value, str) else "number"
    return None
