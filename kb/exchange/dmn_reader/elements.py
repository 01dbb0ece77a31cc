"""The requirements graph of a model: its inputs, decisions, knowledge models and services."""

from collections import ChainMap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from xml.etree.ElementTree import Element

from kb.errors import RuleError
from kb.exchange.dmn_reader.binding import bind, record
from kb.exchange.dmn_reader.boxes import Boxes, logic_in, typed
from kb.exchange.dmn_reader.documents import Document, at, name_of
from kb.exchange.dmn_reader.items import Items
from kb.exchange.dmn_reader.tables import RESULT, TESTED, UNTYPED, ItemType, Model
from kb.exchange.dmn_source import EXTENSION
from kb.rules.model import expression as tree
from kb.rules.model.expression import Expression, free_names

_NOUNS = {
    "inputData": "input",
    "decision": "decision",
    "businessKnowledgeModel": "knowledge model",
    "decisionService": "decision service",
}
_KEYED = ("itemDefinition", "itemComponent", "output", "column", "variable", "formalParameter")


@dataclass(eq=False)
class _Definition:
    """An element of the graph. `name` is the one that it has in `kb`."""

    element: Element
    scope: "_Scope"
    name: str

    @property
    def local_name(self) -> str:
        return name_of(self.element) or self.element.get("id", "")

    @property
    def place(self) -> str:
        return f"{_NOUNS[self.element.tag]} {self.name!r}"

    @cached_property
    def type(self) -> ItemType:
        return self.scope.items.of(self.element.find("variable"))

    @property
    def is_input(self) -> bool:
        """A decision with no logic is made by a person, who gives its value."""
        undecided = self.element.tag == "decision" and logic_in(self.element) is None
        return undecided or self.element.tag == "inputData"

    @property
    def is_label(self) -> bool:
        """Camunda draws inputs that have no variable, and that no expression need name."""
        return self.element.tag == "inputData" and self.element.find("variable") is None

    @property
    def is_function(self) -> bool:
        return self.element.tag in ("businessKnowledgeModel", "decisionService")

    def other_names(self) -> Iterator[tuple[str, Expression]]:
        """Camunda and Flowable pass a result on under its id, its variable or its outputs."""
        own, variable = tree.Name(self.name), self.element.find("variable")
        if self.element.tag == "decision":
            yield self.element.get("id", ""), own
        if variable is not None:
            yield name_of(variable), own
        outputs = [name_of(each) for each in self.element.findall("decisionTable/output")]
        for output in outputs:
            yield output, own if len(outputs) == 1 else tree.Path(own, output)
        if len(outputs) == 1:
            for name in (self.local_name, self.element.get("id")):
                yield f"{name}.{outputs[0]}", own


@dataclass(eq=False)
class _Scope:
    """One document: its definitions by id, and all that its expressions can name."""

    document: Document
    items: Items
    imported: list[tuple[str, "_Scope"]]
    by_id: dict[str, _Definition] = field(default_factory=dict)
    definitions: list[_Definition] = field(default_factory=list)

    @cached_property
    def visible(self) -> dict[str, _Definition]:
        found = {
            f"{prefix}.{each.local_name}".removeprefix("."): each
            for prefix, scope in self.imported
            for each in scope.definitions
        }
        return found | {each.local_name: each for each in self.definitions}

    @cached_property
    def other_names(self) -> dict[str, list[tuple[_Definition, Expression]]]:
        found: dict[str, list[tuple[_Definition, Expression]]] = {}
        for definition in self.definitions:
            for name, meaning in dict(definition.other_names()).items():
                found.setdefault(name, []).append((definition, meaning))
        return found

    @cached_property
    def boxes(self) -> Boxes:
        keys = {
            name
            for prefix, scope in [("", self), *self.imported]
            for tag in _KEYED
            for each in scope.document.root.iter(tag)
            for name in (name_of(each), f"{prefix}.{name_of(each)}")
        }
        functions = {name for name, each in self.visible.items() if each.is_function}
        names = ChainMap(dict.fromkeys([*self.visible, *self.other_names]))
        return Boxes(self.items, names, functions, keys)

    def referred(self, references: Iterable[Element]) -> list[_Definition]:
        """Return the definitions that elements point at. Raises RuleError."""
        found = []
        for reference in references:
            namespace, _, id_ = reference.get("href", "").rpartition("#")
            scopes = [each for _, each in self.imported if each.document.namespace == namespace]
            if (definition := (scopes[0] if scopes else self).by_id.get(id_)) is None:
                raise RuleError(f"it requires {id_[:60]!r}, which the model does not define")
            found.append(definition)
        return found


def read_model(document: Document) -> Model:
    """Return the decisions of a document, with all that they need of its imports.

    Raises:
        RuleError: The model is malformed.
    """
    reader = _Reader()
    main = reader.scope(document, "")
    if not main.definitions and document.root.find("itemDefinition") is None:
        raise RuleError("the model has no decision")
    waiting = [each for each in reversed(main.definitions) if not each.is_label]
    seen = set(waiting)
    while waiting:
        definition = waiting.pop()
        with at(definition.place):
            needed = reader.named(reader.add(definition))
        waiting += [each for each in needed if each not in seen]
        seen.update(needed)
    return reader.model


class _Reader:
    def __init__(self) -> None:
        self.model = Model()
        self._by_name: dict[str, _Definition] = {}
        self._scopes: dict[Document, _Scope] = {}
        self._logic_of = cache(self._read)

    def scope(self, document: Document, prefix: str) -> _Scope:
        """Name the definitions of a document. Imported ones, but for inputs, get a prefix."""
        if document in self._scopes:
            return self._scopes[document]
        imported: list[tuple[str, _Scope]] = []
        types: list[tuple[str, Items]] = []
        scope = self._scopes[document] = _Scope(document, Items(document, types), imported)
        found = [_Definition(each, scope, "") for each in document.root if each.tag in _NOUNS]
        for definition in sorted(found, key=lambda each: each.is_label):
            element = definition.element
            if not definition.local_name and not definition.is_label:
                raise RuleError(f"one {_NOUNS[element.tag]} has no name")
            name = element.get(f"{{{EXTENSION}}}name") or definition.local_name
            if element.tag != "inputData" or name in self._by_name:
                name = prefix + name
            definition.name = name
            scope.by_id[element.get("id", "")] = definition
            if definition.is_label and name in self._by_name:
                continue
            if self._by_name.setdefault(name, definition) is not definition:
                raise RuleError(f"two elements have the name {name!r}")
            scope.definitions.append(definition)
        for name, other in document.imports:
            imported.append((name, self.scope(other, f"{prefix}{name}." if name else prefix)))
            types.append((name, imported[-1][1].items))
        return scope

    def named(self, names: Iterable[str]) -> list[_Definition]:
        """Return the definitions of those names that have one."""
        return [self._by_name[name] for name in names if name in self._by_name]

    def add(self, definition: _Definition) -> tuple[str, ...]:
        """Put a definition in the model, and return the names that it reads."""
        if definition.is_input:
            self.model.inputs[definition.name] = definition.type
            return ()
        logic = self._logic_of(definition)
        defined = self.model.functions if definition.is_function else self.model.decisions
        defined[definition.name] = logic
        return free_names(logic)

    def _read(self, definition: _Definition) -> Expression:
        element, boxes = definition.element, definition.scope.boxes
        if element.tag == "decisionService":
            return self._service(definition)
        if element.tag == "decision":
            logic = typed(boxes.read(logic_in(element)), definition.type)
        elif (function := element.find("encapsulatedLogic")) is not None:
            logic = _returning(boxes.function(function), definition)
        else:
            logic = tree.Lambda((), (), tree.NULL)
        return bind(logic, self._meanings(definition, free_names(logic)))

    def _meanings(self, user: _Definition, names: Iterable[str]) -> dict[str, Expression]:
        """Tell what names mean in a definition. Those that it requires come first."""
        scope = user.scope
        meanings: dict[str, Expression] = {}
        required = scope.referred(user.element.findall("informationRequirement/requiredDecision"))
        for name in names:
            others = [pair for pair in scope.other_names.get(name, ()) if pair[0] is not user]
            preferred = [pair for pair in others if pair[0] in required]
            visible = scope.visible.get(name)
            if visible and (visible in required or not preferred):
                meanings[name] = tree.Name(visible.name)
            elif len(preferred) > 1:
                raise RuleError(f"{name} has several sources")
            elif len(preferred or others) == 1 and name != TESTED.name:
                meanings[name] = (preferred or others)[0][1]
        return {name: each for name, each in meanings.items() if each != tree.Name(name)}

    def _service(self, service: _Definition) -> Expression:
        """A service is a function of its inputs, within which its decisions are worked out."""
        element, referred = service.element, service.scope.referred
        inputs = referred([*element.findall("inputData"), *element.findall("inputDecision")])
        outputs = referred(element.findall("outputDecision"))
        steps: dict[str, Expression] = {}
        entered = set(inputs)

        def enter(definition: _Definition) -> None:
            """Add a decision to the steps, after those that it reads."""
            if definition in entered or definition.is_input or definition.is_function:
                return
            entered.add(definition)
            with at(definition.place):
                logic = self._logic_of(definition)
            for each in self.named(free_names(logic)):
                enter(each)
            steps[definition.name] = logic

        for output in outputs:
            enter(output)
        values = [tree.Name(each.name) for each in outputs]
        keys = [each.local_name for each in outputs]
        result = values[0] if len(values) == 1 else record(keys, values)
        body = tree.Path(tree.Context((*steps, RESULT), (*steps.values(), result)), RESULT)
        parameters = tuple(each.local_name for each in inputs)
        renamed = {
            each.name: tree.Name(each.local_name) for each in inputs if each.name != each.local_name
        }
        types = tuple(each.type.feel for each in inputs)
        return _returning(tree.Lambda(parameters, types, bind(body, renamed)), service)


def _returning(function: tree.Lambda, definition: _Definition) -> tree.Lambda:
    """Return a function whose result has the type that its variable states for it."""
    is_signature = definition.type.feel.name == "function"
    result = definition.type.fields.get("result", UNTYPED) if is_signature else UNTYPED
    return function.with_children(lambda body: typed(body, result))
