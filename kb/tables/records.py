"""One case as Python code holds it: a mapping, a dataclass, a model or a row of a frame."""

from collections.abc import Collection, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

from kb.errors import CaseError
from kb.values.spelling import composed
from kb.values.structured import MAX_NESTING

_SCALARS = frozenset({str, int, float, bool, type(None)})


def as_record(given: Any) -> Mapping[Any, Any] | None:
    """Return the names and values of an object that has them, or else None."""
    if type(given) in _SCALARS or isinstance(given, type):
        return None
    if isinstance(given, Mapping):
        return given
    if is_dataclass(given):
        return {each.name: getattr(given, each.name) for each in fields(given)}
    if hasattr(given, "model_dump"):
        computed = {name: getattr(given, name) for name in type(given).model_computed_fields}
        return computed | dict(given)
    if hasattr(given, "_asdict"):
        return dict(given._asdict())
    if hasattr(given, "iloc") and given.ndim == 1:
        # Unlike its `items`, the array of a pandas row does not widen a float32.
        return dict(zip(given.index, given.array, strict=True))
    if hasattr(given, "columns") and len(given) == 1:
        return {name: given[name].to_numpy()[0] for name in given.columns}
    if getattr(given, "shape", None) == () and given.dtype.names:
        return {name: given[name] for name in given.dtype.names}
    return dict(given) if hasattr(given, "keys") and not hasattr(given, "columns") else None


def as_case(given: object, attributes: Collection[str]) -> dict[str, object]:
    """Return a case as one flat dict.

    A nested part gives names such as `address.city`, unless it is itself one of `attributes`.
    A part that is None is a blank for each of its attributes.

    >>> as_case({"age": 30, "address": {"city": "Oslo"}}, ["age", "address.city"])
    {'age': 30, 'address.city': 'Oslo'}

    Raises:
        CaseError: It has no names and values, gives a name twice, or is nested too deeply.
    """
    record = as_record(given)
    if record is None:
        raise CaseError(
            "expected a case, such as a dict, a dataclass or one row of a frame, "
            f"found {type(given).__name__}"
        )
    case: dict[str, object] = {}

    def add(record: Mapping[Any, Any], prefix: str, depth: int) -> None:
        if depth > MAX_NESTING:
            raise CaseError(f"a case may be nested at most {MAX_NESTING} deep")
        for key, value in record.items():
            name = f"{prefix}{key}"
            name = name if name in attributes else composed(name)
            if name in case:
                raise CaseError(f"{name} is given twice")
            if name in attributes:
                case[name] = value
            elif (part := as_record(value)) is not None:
                add(part, f"{name}.", depth + 1)
            elif value is None and (inner := names_within(name, attributes)):
                case.update(dict.fromkeys(inner))
            else:
                case[name] = value

    add(record, "", 0)
    return case


def names_within(part: str, names: Collection[str]) -> list[str]:
    """Return the names that lie within a part, as `address.city` does within `address`."""
    return [name for name in names if name.startswith(f"{part}.")]
