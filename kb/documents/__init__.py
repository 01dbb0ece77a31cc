"""pydantic models: of the JSON that `kb` reads, and of results, for `schemas/` and OpenAPI."""

import inspect
import sys
from collections.abc import Mapping
from functools import cached_property
from types import GenericAlias, NoneType, SimpleNamespace, UnionType
from typing import (
    Any,
    ForwardRef,
    Literal,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

from pydantic import BaseModel, ConfigDict, create_model
from typing_extensions import is_typeddict

from kb.runtime.results import fields_of

_models: dict[type, type[BaseModel]] = {}


class Document(BaseModel):
    """A JSON object with exactly the declared fields."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def model_of(result: type) -> type[BaseModel]:
    """Return the model of a result's JSON, from the annotations of the fields that it shows."""
    if result not in _models:
        known = set(_models)
        _add_model(result)
        namespace = {_reference(cls): model for cls, model in _models.items()}
        for cls in _models.keys() - known:
            _models[cls].model_rebuild(_types_namespace=namespace)
    return _models[result]


def _add_model(result: type) -> None:
    _models[result] = Document  # so that a result which holds itself is not entered again
    fields: dict[str, Any] = {}
    if is_typeddict(result):
        for key, hint in get_type_hints(result).items():
            optional = key in result.__optional_keys__  # type: ignore[attr-defined]
            fields[key] = _as_json(hint), None if optional else ...
    fields |= _fields(result)
    summary = inspect.cleandoc(result.__doc__ or "")
    generated = summary.startswith(f"{result.__name__}(")
    _models[result] = create_model(
        result.__name__,
        __base__=Document,
        __module__=result.__module__,
        __doc__=None if generated else summary,
        **fields,
    )


def _fields(result: type, *, all_optional: bool = False) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for each in fields_of(result):
        hint = _annotation(result, each.attribute)
        if each.inline:
            types = get_args(hint) or (hint,)
            fields |= _fields(types[0], all_optional=all_optional or NoneType in types)
        else:
            fields[each.key] = _as_json(hint), None if all_optional or each.optional else ...
    return fields


def _annotation(result: type, attribute: str) -> Any:
    member = getattr(result, attribute, None)
    if isinstance(member, property | cached_property):
        getter = member.fget if isinstance(member, property) else member.func
        return get_type_hints(getter)["return"]
    # Only this annotation is evaluated: others may name classes that are imported late.
    owner = next(cls for cls in result.__mro__ if attribute in inspect.get_annotations(cls))
    only = SimpleNamespace(__annotations__={attribute: inspect.get_annotations(owner)[attribute]})
    return get_type_hints(only, vars(sys.modules[owner.__module__]))[attribute]


def _as_json(hint: Any) -> Any:
    """Return the type that `to_json` makes of a value of this type."""
    origin, parts = get_origin(hint), get_args(hint)
    if origin is None:
        if isinstance(hint, type) and (is_typeddict(hint) or fields_of(hint)):
            if hint not in _models:
                _add_model(hint)
            return ForwardRef(_reference(hint))
        return hint
    if origin is Literal:
        return hint
    converted = tuple(_as_json(part) for part in parts if part is not ...)
    if origin in (Union, UnionType):
        return Union[converted]  # noqa: UP007 - built from a tuple
    if issubclass(origin, Mapping):
        return GenericAlias(dict, converted)
    is_uniform = len(set(converted)) == 1
    return GenericAlias(list, converted[0]) if is_uniform else GenericAlias(tuple, converted)


def _reference(result: type) -> str:
    return f"{result.__module__}.{result.__name__}".replace(".", "_")
