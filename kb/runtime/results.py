"""The JSON of results. A result's class is the one model of its JSON and of its schema.

By default the JSON of a dataclass or named tuple has its public fields. `json_fields` chooses
others, properties too. `kb.documents.model_of` reads the same fields for the schema.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import fields, is_dataclass
from datetime import date, time
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple, TypeVar

from kb.runtime.numbers import exact_number, json_number

C = TypeVar("C", bound=type)

_UNCHANGED = frozenset({str, int, bool, type(None)})


class JsonField(NamedTuple):
    """A key of a JSON object, and the attribute that it shows."""

    key: str
    attribute: str
    optional: bool = False
    verbatim: bool = False
    unless_none: bool = False
    inline: bool = False


_declared: dict[type, tuple[JsonField, ...]] = {}
# The results that are whole documents, by their file in schemas/.
SCHEMAS: dict[str, type] = {}


def json_fields(
    *keys: str,
    optional: Collection[str] = (),
    unless_none: Collection[str] = (),
    inline: Collection[str] = (),
    renamed: Mapping[str, str] | None = None,
    verbatim: Collection[str] = (),
    schema: str | None = None,
) -> Callable[[C], C]:
    """Choose the JSON of a class.

    Args:
        keys: The keys, in order. Default: the public fields of the dataclass or named tuple.
        optional: Keys that are left out when they are None, false or empty. A 0 stays.
        unless_none: Keys that are left out only when they are None.
        inline: Those of `keys` whose own keys stand in their place; none if the value is None.
        renamed: The attribute behind each key that has another name.
        verbatim: Keys whose value is JSON already, however deep.
        schema: The file of its schema, such as "rules/answer", if it is a whole document.
    """

    def declare(cls: C) -> C:
        _declared[cls] = tuple(
            JsonField(
                key,
                (renamed or {}).get(key, key),
                key in optional or key in unless_none,
                key in verbatim,
                key in unless_none,
                key in inline,
            )
            for key in dict.fromkeys([*(keys or _own_fields(cls)), *unless_none, *optional])
        )
        if schema:
            SCHEMAS[schema] = cls
        return cls

    return declare


@cache
def fields_of(cls: type) -> tuple[JsonField, ...]:
    """Return the fields of a class's JSON; none if its instances are no JSON objects."""
    for base in cls.__mro__:
        if base in _declared:
            return _declared[base]
    return tuple(JsonField(name, name) for name in _own_fields(cls))


def to_json(item: Any) -> Any:
    """Turn a result, or any part of one, into dicts, lists and scalars.

    >>> class Cut(NamedTuple):
    ...     attribute: str
    ...     values: tuple[float, ...]
    >>> to_json([Cut("age", (18.0, 64.5))])
    [{'attribute': 'age', 'values': [18, 64.5]}]
    """
    kind = type(item)
    if kind in _UNCHANGED:
        return item
    if shown := fields_of(kind):  # type: ignore[arg-type]
        document: dict[str, Any] = {}
        for key, attribute, optional, verbatim, unless_none, inline in shown:
            value = getattr(item, attribute)
            if inline:
                document |= to_json(value) or {}
            elif not optional or not (value is None if unless_none else _is_empty(value)):
                document[key] = value if verbatim or type(value) in _UNCHANGED else to_json(value)
        return document
    if isinstance(item, float):
        return json_number(item)
    if isinstance(item, str):
        return item
    if isinstance(item, Decimal):
        number = exact_number(item)
        return str(item) if number is None else json_number(number)
    if isinstance(item, date | time):
        return item.isoformat()
    if isinstance(item, Mapping):
        return {key: to_json(value) for key, value in item.items()}
    if hasattr(item, "tolist"):  # an array or a scalar of numpy
        return to_json(item.tolist())
    if isinstance(item, Iterable):
        return [each if type(each) in _UNCHANGED else to_json(each) for each in item]
    raise TypeError(f"{kind.__name__} has no JSON")


class Result:
    """The base of what a call returns."""

    __slots__ = ()

    def to_json(self) -> dict[str, Any]:
        """Return what the command prints with --json."""
        document: dict[str, Any] = to_json(self)
        return document


def _is_empty(value: object) -> bool:
    return value is None or value is False or (hasattr(value, "__len__") and not value)


def _own_fields(cls: type) -> list[str]:
    names = [each.name for each in fields(cls)] if is_dataclass(cls) else []
    return [name for name in getattr(cls, "_fields", names) if not name.startswith("_")]
