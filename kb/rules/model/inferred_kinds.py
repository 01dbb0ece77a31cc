"""The kinds of attributes that nothing declares, as the rules' own tests show them."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from kb.rules.model.rule import ORDER_OPS, Condition
from kb.values.attribute import Attribute, Kind, Value, write_value
from kb.values.spelling import composed, folded

# A leading zero marks a code, such as 007.
_PLAIN_NUMBER = re.compile(r"[+-]?(0|[1-9]\d*)?(\.\d+)?(?<=\d)([eE][+-]?\d{1,2})?", re.ASCII)
_DATE = re.compile(r"\d{4}-\d\d-", re.ASCII)
_TIME = re.compile(r"\d\d?:\d\d", re.ASCII)


def inferred_attributes(conditions: Iterable[Condition]) -> list[Attribute]:
    """Return attributes as conditions alone show them.

    One is a number when it is compared with numbers. It is a number or a boolean when every value
    named for it is one.

    >>> tests = [Condition("n", "=", "5"), Condition("id", "=", "007"), Condition("b", "=", "true")]
    >>> [attribute.kind for attribute in inferred_attributes(tests)]
    ['number', 'symbol', 'boolean']
    """
    tests: dict[str, list[Condition]] = defaultdict(list)
    for condition in conditions:
        tests[condition.attribute].append(condition)
    attributes = []
    for name, some in tests.items():
        values = sorted({composed(write_value(value)) for each in some for value in each.values})
        kind = needed_kind(some) or _kind_of(values)
        attributes.append(Attribute(name, kind, tuple(values) if kind == "symbol" else ()))
    return attributes


def needed_kind(conditions: Iterable[Condition]) -> Kind | None:
    """Return the kind that a comparison needs, if there is one among the conditions."""
    for each in conditions:
        if isinstance(each.value, tuple) and each.op in ("~", "=", "!="):
            return "interval"
        if each.op in ORDER_OPS:
            if not isinstance(each.value, str):
                return "number"
            if _TIME.match(each.value) or _DATE.match(each.value):
                return "time" if _TIME.match(each.value) else "date"
    return None


def typed_value(attribute: Attribute, value: Value) -> Value:
    """Return a value that a rule names as a case would give it. Raises CaseError."""
    if attribute.kind not in ("symbol", "any"):
        # Rules spell values plainly, may bound an integer by 2.5, and may go beyond a range.
        kind = "number" if attribute.kind == "integer" else attribute.kind
        typed = _plain_attribute(attribute.name, kind).read(value)
        return value if typed is None else typed
    text = write_value(value)
    if text in attribute.known:
        return text
    if attribute.fold:
        return next((each for each in attribute.values if folded(each) == folded(text)), text)
    return composed(text)


@lru_cache(1024)
def _plain_attribute(name: str, kind: Kind) -> Attribute:
    return Attribute(name, kind, na=())


def _kind_of(values: list[str]) -> Kind:
    if values and all(map(_PLAIN_NUMBER.fullmatch, values)):
        return "number"
    return "boolean" if values and {"true", "false"}.issuperset(values) else "symbol"
