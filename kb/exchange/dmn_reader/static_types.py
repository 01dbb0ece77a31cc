"""The types that can be told without a case. A value is of its type, or is null."""

from collections.abc import Iterable
from decimal import Decimal

from kb.exchange.dmn_reader.tables import Table
from kb.rules.feel.functions import FUNCTIONS
from kb.rules.feel.operators import PROPERTIES, TYPE_NAMES
from kb.rules.model.expression import ANY, FeelType
from kb.values.attribute import Kind

NUMBER, STRING, BOOLEAN, DATE = map(FeelType, ("number", "string", "boolean", "date"))
NOTHING, FUNCTION = FeelType("Null"), FeelType("function")
KINDS: dict[FeelType, Kind] = {NUMBER: "number", STRING: "symbol", BOOLEAN: "boolean", DATE: "date"}


def type_of_value(value: object) -> FeelType:
    return FeelType(TYPE_NAMES[type(value)])


def list_of(item: FeelType) -> FeelType:
    return FeelType("list", () if item == ANY else (item,))


def common_type(types: Iterable[FeelType]) -> FeelType:
    """Return a type that all of some types are."""
    distinct = set(types) - {NOTHING}
    return ANY if len(distinct) > 1 else next(iter(distinct), NOTHING)


def is_subtype(found: FeelType, wanted: FeelType) -> bool:
    """Return whether every value of one type is of the other."""
    if wanted == ANY or found in (NOTHING, wanted):
        return True
    if found.name != wanted.name:
        return False
    parts = dict(zip(found.keys or [""], found.parts, strict=False))
    needed = zip(wanted.keys or [""], wanted.parts, strict=False)
    return all(key in parts and is_subtype(parts[key], part) for key, part in needed)


def arithmetic_type(op: str, left: FeelType, right: FeelType) -> FeelType:
    if op == "**" or left == right == NUMBER or (op in "+-" and NUMBER in (left, right)):
        return NUMBER
    if op == "+" and STRING in (left, right):
        return STRING
    return DATE if op in "+-" and left == DATE and right.name.endswith("duration") else ANY


def call_type(function: str, arguments: list[FeelType]) -> FeelType:
    if function in ("abs", "min", "max"):
        common = common_type(arguments)
        return common if common in KINDS else ANY
    classes = {each for form in FUNCTIONS[function] for each in form.result} - {type(None)}
    names = {TYPE_NAMES.get(Decimal if each is int else each, "Any") for each in classes}
    return FeelType(names.pop()) if len(names) == 1 else ANY


def field_type(owner: FeelType, key: str) -> FeelType:
    if key in owner.keys:
        return owner.parts[owner.keys.index(key)]
    temporal = (parts for each, parts in PROPERTIES.items() if TYPE_NAMES[each] == owner.name)
    is_count = owner.name != "range" and not key.startswith("time")
    return NUMBER if is_count and key in next(temporal, ()) else ANY


def table_type(table: Table, outputs: list[FeelType]) -> FeelType:
    """Return the type of a table's result, given that of each output."""
    keys = tuple(each.name for each in table.outputs)
    row = outputs[0] if len(outputs) == 1 else FeelType("context", tuple(outputs), keys)
    if table.hits.adds or table.hits.counts:
        return NUMBER
    if not table.hits.many:
        return row
    return ANY if table.has_default else list_of(row)
