"""Functions of records, which FEEL calls contexts (DMN 1.5, section 10.3.4.10)."""

from typing import Any

from kb.rules.feel.errors import Fault
from kb.rules.feel.functions.registry import builtin


@builtin()
def get_value(m: dict[str, Any], key: str) -> Any:
    return m.get(key)


@builtin()
def get_entries(m: dict[str, Any]) -> list[Any]:
    return [{"key": key, "value": value} for key, value in m.items()]


@builtin()
def context(entries: list[Any]) -> dict[str, Any]:
    record = {}
    for entry in entries:
        match entry:
            case {"key": str(key), "value": value} if key not in record:
                record[key] = value
            case _:
                raise Fault("context takes records, each with a value and a key of its own")
    return record


@builtin()
def context_put(context: dict[str, Any], key: str, value: Any) -> dict[str, Any]:
    return {**context, key: value}


@builtin("context put")
def context_put_nested(context: dict[str, Any], keys: list[Any], value: Any) -> dict[str, Any]:
    match keys:
        case [str(key)]:
            return context_put(context, key, value)
        case [str(key), *rest] if isinstance(context.get(key), dict):
            return context_put(context, key, context_put_nested(context[key], rest, value))
    raise Fault("context put takes keys that lead through records")


@builtin()
def context_merge(contexts: list[Any]) -> dict[str, Any]:
    if not all(isinstance(each, dict) for each in contexts):
        raise Fault("context merge takes a list of records")
    return {key: value for each in contexts for key, value in each.items()}
