"""Item definitions: the types that a model names."""

from dataclasses import replace
from xml.etree.ElementTree import Element

from kb.errors import RuleError
from kb.exchange.dmn_reader.documents import Document, at, name_of, text_of
from kb.exchange.dmn_reader.tables import TESTED, UNTYPED, ItemType
from kb.exchange.dmn_source import EXTENSION
from kb.rules.feel import parse_tests
from kb.rules.feel.operators import TYPE_NAMES
from kb.rules.model.expression import ANY, TRUE, And, Expression, FeelType, free_names
from kb.runtime.markup import local_name

MAX_TYPE_PARTS = 10_000

_NUMBER = ItemType(FeelType("number"))
_BUILT_IN = {
    **{name: ItemType(FeelType(name)) for name in TYPE_NAMES.values()},
    **dict.fromkeys(("", "Any", "any"), UNTYPED),
    **dict.fromkeys(("double", "decimal", "float"), _NUMBER),
    **dict.fromkeys(("integer", "int", "long"), replace(_NUMBER, kind="integer")),
    "dateTime": ItemType(FeelType("date and time")),
    "dayTimeDuration": ItemType(FeelType("days and time duration")),
    "yearMonthDuration": ItemType(FeelType("years and months duration")),
    "collection": ItemType(FeelType("list")),
}


class Items:
    """The types that one document can name. Its methods raise RuleError."""

    def __init__(self, document: Document, imported: list[tuple[str, "Items"]]) -> None:
        self._definitions = {
            name_of(each): each for each in document.root.findall("itemDefinition")
        }
        self._imported = imported
        self._types: dict[str, ItemType] = {}

    def of(self, element: Element | None) -> ItemType:
        """Return the type that an element's `typeRef` names."""
        if element is None:
            return UNTYPED
        found = self.named(element.get("typeRef", ""))
        if element.get(f"{{{EXTENSION}}}kind") == "integer":
            return replace(found, feel=_NUMBER.feel, kind="integer")
        return found

    def named(self, name: str) -> ItemType:
        name = " ".join(name.split())
        # In DMN 1.1 the name has the prefix of an XML namespace.
        found = self._find(name) or self._find(local_name(name.rpartition(":")[2]))
        if found is None:
            raise RuleError(f"the type {name[:60]} is not defined")
        return found

    def resolved(self, feel_type: FeelType) -> FeelType:
        """Return a type from the text of an expression with the model's own names replaced."""
        if feel_type.parts:
            return replace(feel_type, parts=tuple(map(self.resolved, feel_type.parts)))
        return self.named(feel_type.name).feel

    def _find(self, name: str) -> ItemType | None:
        if name in self._definitions and name not in TYPE_NAMES.values():
            if name not in self._types:
                # Where a type refers to itself, anything goes.
                self._types[name] = UNTYPED
                with at(f"type {name!r}"):
                    self._types[name] = self._read(self._definitions[name])
            return self._types[name]
        if name in _BUILT_IN:
            return _BUILT_IN[name]
        found = (items._find(name.removeprefix(f"{prefix}.")) for prefix, items in self._imported)
        return next(filter(None, found), None)

    def _read(self, definition: Element) -> ItemType:
        if components := definition.findall("itemComponent"):
            fields = {name_of(each): self._read(each) for each in components}
            parts = tuple(each.feel for each in fields.values())
            item = ItemType(FeelType("context", parts, tuple(fields)), fields=fields)
        elif (function := definition.find("functionItem")) is not None:
            result = self.named(function.get("outputTypeRef", ""))
            item = ItemType(FeelType("function"), fields={"result": result})
        else:
            item = self.named(definition.findtext("typeRef") or definition.get("typeRef", ""))
        item = constrained(item, definition.find("allowedValues"))
        if definition.get("isCollection") == "true":
            item = ItemType(FeelType("list", () if item.feel == ANY else (item.feel,)))
        if _is_too_large(item.feel):
            raise RuleError(f"a type may have at most {MAX_TYPE_PARTS:,} parts")
        return constrained(item, definition.find("typeConstraint"))


def constrained(item: ItemType, values: Element | None) -> ItemType:
    """Return a type with the further test that an element such as `allowedValues` holds."""
    test: Expression = parse_tests(text_of(values), TESTED)
    if unknown := set(free_names(test)) - {TESTED.name}:
        raise RuleError(f"the allowed values name {min(unknown)!r}; text goes in double quotes")
    if test in (TRUE, item.allowed):
        return item
    return replace(item, allowed=test if item.allowed == TRUE else And((test, item.allowed)))


def _is_too_large(feel_type: FeelType) -> bool:
    count, waiting = 0, [feel_type]
    while waiting and count < MAX_TYPE_PARTS:
        count += 1
        waiting += waiting.pop().parts
    return bool(waiting)
