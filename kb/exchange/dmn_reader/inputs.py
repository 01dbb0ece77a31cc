"""The inputs of a model: their types, declared or shown by their use, and their attributes."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from kb.exchange.dmn_reader import static_types as types
from kb.exchange.dmn_reader.binding import let
from kb.exchange.dmn_reader.cells import conditions_of, constants_in, listed_values
from kb.exchange.dmn_reader.tables import TESTED, UNTYPED, ItemType, Model, Table, Typed
from kb.rules.feel import ExpressionError, infer_kinds
from kb.rules.model import expression as tree
from kb.rules.model.expression import ANY, TRUE, Constant, Expression, FeelType, dotted_name
from kb.values.attribute import ORDERED, Attribute, Kind

_TEXT_READERS = {
    "date": "date",
    "time": "time",
    "date and time": "date and time",
    "days and time duration": "duration",
    "years and months duration": "duration",
}
# An attribute keeps neither the zone of these, nor that midnight is more than a date.
_INEXACT_KINDS: dict[str, Kind] = {"date and time": "date", "time": "time"}
_SHOWN = {kind: each for each, kind in types.KINDS.items() if kind != "date"}


class Inputs:
    """The inputs of a model, and the fields of those that are structures, such as `loan.rate`."""

    def __init__(self, model: Model) -> None:
        self._declared = model.inputs
        self._shown = _shown_types(model.decisions.values())
        # For each field that is used: the input or field that holds it, and its key there.
        self.fields: dict[str, tuple[str, str]] = {}

    def declared(self, name: str) -> ItemType | None:
        """Return the type that the model gives an input or a field; None if it has no such one."""
        if name not in self.fields:
            return self._declared.get(name)
        owner, key = self.fields[name]
        item = self.declared(owner)
        return item and item.fields.get(key)

    def type_of(self, name: str) -> ItemType:
        """Return the declared type, with what the use of the input adds to it."""
        declared, shown = self.declared(name) or UNTYPED, self._shown.get(name, UNTYPED)
        if declared.feel == ANY:
            return replace(declared, feel=shown.feel, kind=shown.kind)
        if declared.feel == shown.feel:
            return replace(declared, kind=declared.kind or shown.kind)
        return declared

    def field(self, owner: str, key: str) -> str | None:
        """Return the name of a field as an input of its own; None unless `owner` is a structure."""
        declared = self.declared(owner)
        is_structure = (
            self.type_of(owner).feel == ANY if declared is None else key in declared.fields
        )
        if not is_structure or (name := f"{owner}.{key}") in self._declared:
            return None
        self.fields[name] = owner, key
        return name

    def owners(self, name: str) -> Iterator[str]:
        """Yield the structures that hold a field, from the inside out."""
        while name in self.fields:
            yield (name := self.fields[name][0])

    def unused(self, used: Collection[str]) -> Iterator[str]:
        """Yield the declared inputs and fields that a case may give though nothing reads them."""
        opened = {owner for name in used for owner in self.owners(name)}
        waiting = list(reversed(self._declared))
        while waiting:
            if (name := waiting.pop()) in used:
                continue
            if name not in opened:
                yield name
            elif item := self.declared(name):
                waiting += filter(None, [self.field(name, key) for key in reversed([*item.fields])])

    def attribute(self, name: str, *, computed_with: bool) -> Attribute:
        """Return an input's attribute. `computed_with` tells whether a formula reads it."""
        item = self.type_of(name)
        kind = item.kind or types.KINDS.get(item.feel)
        if not kind and not computed_with:
            kind = _INEXACT_KINDS.get(item.feel.name)
        attribute = Attribute(name, kind or "any", na=("",), optional=True)
        allowed = item.allowed if item.allowed != TRUE else self._shown.get(name, UNTYPED).allowed
        if kind == "symbol" and (values := listed_values(allowed)):
            names = tuple(each for each in values if isinstance(each, str))
            return replace(attribute, values=names, declared=bool(names))
        return _within(attribute, item.allowed) if kind in ORDERED else attribute

    def reading(self, name: str) -> Expression:
        """Return how a formula reads an input: a list or a structure with the dates within it."""
        feel_type = self.type_of(name).feel
        return _with_dates(tree.Name(name), feel_type) if feel_type.parts else tree.Name(name)


def enforces(attribute: Attribute, allowed: Expression) -> bool:
    """Return whether reading a value for an attribute already refuses all that a test does."""
    if allowed == TRUE:
        return True
    if attribute.declared:
        return attribute.known <= set(listed_values(allowed))
    match conditions_of(allowed, attribute):
        case [bounds]:
            limits = {">=": attribute.low, "<=": attribute.high}
            return all(each.op in limits and limits[each.op] == each.value for each in bounds)
    return False


def _within(attribute: Attribute, allowed: Expression) -> Attribute:
    """Give an attribute the least and the greatest value that a test allows."""
    options = [each for each in conditions_of(allowed, attribute) or () if each and each[0].values]
    if not options:
        return attribute
    first, last = options[0][0], options[-1][-1]
    low = first.values[0] if first.op in (">", ">=", "=", "in") else None
    high = last.values[-1] if last.op in ("<", "<=", "=", "in") else None
    return replace(attribute, low=low, high=high)  # type: ignore[arg-type]


def _with_dates(node: Expression, feel_type: FeelType) -> Expression:
    """JSON has only text for the dates and durations within a structure, so read these."""
    value = tree.Name("(value)")
    converted: Expression = value
    if reader := _TEXT_READERS.get(feel_type.name):
        converted, feel_type = tree.Call(reader, (value,)), types.STRING
    elif feel_type.name == "list" and feel_type.parts:
        if (item := _with_dates(value, feel_type.parts[0])) != value:
            converted = tree.Loop("for", (value.name,), (value,), item)
    else:
        for key, part in zip(feel_type.keys, feel_type.parts, strict=False):
            if (field := _with_dates(path := tree.Path(value, key), part)) != path:
                converted = tree.Call("context put", (converted, Constant(key), field))
    if converted == value:
        return node
    fits = tree.InstanceOf(value, FeelType(feel_type.name))
    return let({value.name: node}, tree.If(fits, converted, value))


def _shown_types(decisions: Iterable[Expression]) -> dict[str, ItemType]:
    """Return the types that columns state or their cells show, or else that formulas need."""
    columns: dict[str, list[tuple[ItemType, set[FeelType]]]] = defaultdict(list)
    kinds: dict[str, Kind] = {}
    for node in map(_unwrapped, decisions):
        if not isinstance(node, Table):
            _note_kinds(node, kinds)
            continue
        for index, column in enumerate(node.columns):
            tests = {row.tests[index] for row in node.rows} | {column.type.allowed}
            found = {each for test in tests for each in _tested_types(test)}
            if name := dotted_name(column.subject):
                columns[name].append((column.type, found))
            else:
                _note_kinds(column.subject, kinds)
        for row in node.rows:
            for result in row.results:
                _note_kinds(result, kinds)
    shown = {name: ItemType(_SHOWN[kind]) for name, kind in kinds.items() if kind in _SHOWN}
    stated = {name: _column_type(some) for name, some in columns.items()}
    return shown | {name: each for name, each in stated.items() if each}


def _unwrapped(node: Expression) -> Expression:
    return _unwrapped(node.operand) if isinstance(node, Typed) else node


def _note_kinds(node: Expression, kinds: dict[str, Kind]) -> None:
    def flat(node: Expression) -> Expression:
        name = dotted_name(node)
        return tree.Name(name) if name else node.with_children(flat)

    if not isinstance(node, Constant):
        with suppress(ExpressionError):
            infer_kinds(flat(node), kinds, guess=False)


def _tested_types(test: Expression) -> Iterator[FeelType]:
    for node in constants_in(test):
        match node:
            case Constant(value):
                yield types.type_of_value(value)
            case tree.Call(reader) if reader != "duration":
                yield types.call_type(reader, [])


def _column_type(columns: list[tuple[ItemType, set[FeelType]]]) -> ItemType | None:
    """The cells count for more than a column's `typeRef`, which editors set to string unasked."""
    stated = {item.feel for item, _ in columns} - {ANY}
    found = {each for _, some in columns for each in some} - {types.NOTHING}
    dates = {types.DATE, FeelType("date and time")}
    if any(each.name in ("list", "context") for each in stated):
        found = stated
    elif stated & dates:
        found -= {types.STRING}
    if not (candidates := found or stated):
        return None
    feel = types.DATE if candidates == dates else types.common_type(candidates)
    kind = next((item.kind for item, _ in columns if item.kind and item.feel == feel), None)
    lists = [listed_values(item.allowed) for item, _ in columns]
    values = tuple(map(Constant, dict.fromkeys(value for some in lists for value in some)))
    return ItemType(feel, tree.In(TESTED, values) if all(lists) else TRUE, kind)
