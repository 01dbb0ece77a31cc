"""Values, formulas and assertions as JSON, and back without loss.

What JSON has a form for stays plain. Anything else is an object with one key, which names its type.
The names of the classes below, and of their fields, are therefore part of the stored format.
"""

from collections.abc import Callable, Mapping
from dataclasses import fields
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

from kb.rules.model.expression import Expression, FeelType
from kb.rules.model.formula import Formula, Invariant, Monotonic, Test
from kb.rules.model.rule import Condition
from kb.runtime.numbers import LongNumber
from kb.values.attribute import Attribute
from kb.values.structured import Months, Range, read_temporal, temporal_text
from kb.values.typed import AnyValue

_CLASSES: dict[str, Callable[..., object]] = {
    each.__name__: each
    for each in (
        *(node for node in Expression.__subclasses__() if node.__module__ == Expression.__module__),
        *(FeelType, Range, Condition, Formula, Test, Invariant, Monotonic),
    )
}
_READERS: dict[str, Callable[[Any], object]] = {
    "long": lambda text: LongNumber(Decimal(text)),
    "decimal": Decimal,
    "temporal": read_temporal,
    "list": lambda items: [decode(item) for item in items],
    "record": lambda entries: {key: decode(item) for key, item in entries.items()},
}


def encode(item: object) -> Any:
    """Return the JSON of a value or of a part of a rule.

    >>> encode((65.0, "x", [Decimal("0.10")]))
    [65, 'x', {'list': [{'decimal': '0.10'}]}]
    """
    match item:
        case AnyValue():
            return encode(item.value)
        case None | str() | bool() | int():
            return item
        case LongNumber():
            return {"long": repr(item)}
        case float():
            return int(item) if item.is_integer() and abs(item) < 2**53 else float(item)
        case Decimal():
            return {"decimal": str(item)}
        case date() | time() | timedelta() | Months():
            return {"temporal": temporal_text(item)}
        case list():
            return {"list": [encode(each) for each in item]}
        case dict():
            return {"record": {key: encode(each) for key, each in item.items()}}
    if type(item).__name__ in _CLASSES:
        return {type(item).__name__: encode_fields(item)}
    if type(item) is tuple:
        return [encode(each) for each in item]
    raise TypeError(f"a base cannot hold a value of the type {type(item).__name__}")


def decode(stored: Any) -> Any:
    """Return what `encode` was given; a whole number comes back as a float."""
    if isinstance(stored, list):
        return tuple([decode(each) for each in stored])
    if isinstance(stored, dict):
        ((name, content),) = stored.items()
        if name in _READERS:
            return _READERS[name](content)
        return _CLASSES[name](**{key: decode(each) for key, each in content.items()})
    return float(stored) if type(stored) is int else stored


def encode_fields(item: Any) -> dict[str, Any]:
    """Return the JSON of each field of a dataclass or named tuple, less a node's offset."""
    names = (
        item._fields if hasattr(item, "_fields") else [f.name for f in fields(item) if f.compare]
    )
    return {name: encode(getattr(item, name)) for name in names}


def decode_attribute(stored: Mapping[str, Any]) -> Attribute:
    """Return the attribute that `encode_fields` was given."""
    return Attribute(**{**stored, **{key: decode(stored.get(key)) for key in ("low", "high")}})
