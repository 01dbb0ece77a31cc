"""Boxed expressions: the XML that holds the logic of a decision or a function."""

from collections import ChainMap
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, replace
from typing import Literal, cast
from xml.etree.ElementTree import Element

from kb.errors import RuleError
from kb.exchange.dmn_reader.binding import let, record
from kb.exchange.dmn_reader.documents import at, name_of, text_of
from kb.exchange.dmn_reader.items import Items, constrained
from kb.exchange.dmn_reader.tables import (
    RESULT,
    TESTED,
    UNTYPED,
    Column,
    ItemType,
    Output,
    Row,
    Table,
    Typed,
)
from kb.rules.feel import ExpressionError, parse_expression, parse_tests
from kb.rules.feel.functions import FUNCTIONS
from kb.rules.feel.resolving import built_in_call, prefer_defined
from kb.rules.model import expression as tree
from kb.rules.model.expression import ITEM, NULL, PARTIAL, TRUE, Expression, substitute
from kb.runtime.markup import local_attributes, local_name


def typed(node: Expression, item: ItemType) -> Expression:
    return node if item == UNTYPED else Typed(node, item)


def logic_in(parent: Element | None) -> Element | None:
    """Return the boxed expression that an element holds."""
    return None if parent is None else next((each for each in parent if each.tag in _READERS), None)


@dataclass(frozen=True)
class Boxes:
    """Reads boxed expressions in one scope. Its methods raise RuleError.

    `names` are in scope, and `functions` are those among them that may hide a built-in function.
    `keys` are the names of fields and types, which may hold signs and keywords too.
    """

    items: Items
    names: ChainMap[str, None]
    functions: Container[str]
    keys: Container[str]

    def read(self, box: Element | None) -> Expression:
        """Return the tree of a boxed expression. An absent one is null."""
        return NULL if box is None else typed(_READERS[box.tag](self, box), self.items.of(box))

    def _inside(self, parent: Element | None) -> Expression:
        return self.read(logic_in(parent))

    def _with(self, names: Iterable[str]) -> "Boxes":
        return replace(self, names=self.names.new_child(dict.fromkeys(names)))

    def _parsed(self, text: str, parse: Callable[[], Expression]) -> Expression:
        if text.startswith(("${", "#{")):
            raise RuleError(f"{text[:40]!r} is JUEL, which is not supported; only FEEL is")
        try:
            node = parse()
        except ExpressionError as error:
            near = text if len(text) <= 60 else f"...{text[max(0, error.offset - 25) :][:50]}..."
            raise RuleError(f"in {near!r}: {error.cause}") from None
        return self._with_model_types(prefer_defined(node, self.functions))

    def _with_model_types(self, node: Expression) -> Expression:
        if isinstance(node, tree.InstanceOf):
            node = replace(node, type=self.items.resolved(node.type))
        elif isinstance(node, tree.Lambda):
            node = replace(node, types=tuple(map(self.items.resolved, node.types)))
        return node.with_children(self._with_model_types)

    def literal(self, box: Element | None) -> Expression:
        if not (text := text_of(box)):
            return NULL
        return self._parsed(
            text, lambda: parse_expression(text, self.names, standard=True, keys=self.keys)
        )

    def context(self, box: Element) -> Expression:
        entries = box.findall("contextEntry")
        variables = [each.find("variable") for each in entries]
        keys = tuple(RESULT if each is None else name_of(each) for each in variables)
        if RESULT in keys[:-1]:
            raise RuleError("only the last entry of a context may have no name")
        values: list[Expression] = []
        scope = self._with(())
        for key, variable, entry in zip(keys, variables, entries, strict=True):
            logic = logic_in(entry)
            with at(f"entry {key!r}"):
                if logic is not None and logic.tag == "functionDefinition":
                    values.append(scope._with(keys).function(logic))
                else:
                    values.append(typed(scope.read(logic), self.items.of(variable)))
            scope.names[key] = None  # the later entries see this one
        context = tree.Context(keys, tuple(values))
        return tree.Path(context, RESULT) if RESULT in keys else context

    def function(self, box: Element) -> tree.Lambda:
        kinds = [value for key, value in box.items() if local_name(key) == "kind"]
        if other := next((each for each in kinds if each.upper() not in ("FEEL", "F")), None):
            raise RuleError(f"a function of the kind {other} is not supported; only FEEL is")
        parameters = box.findall("formalParameter")
        names = tuple(map(name_of, parameters))
        types = tuple(self.items.of(each).feel for each in parameters)
        return tree.Lambda(names, types, self._with(names)._inside(box))

    def invocation(self, box: Element) -> Expression:
        callee, keys, arguments = logic_in(box), [], []
        for binding in box.findall("binding"):
            if (parameter := binding.find("parameter")) is None:
                raise RuleError("a binding has no parameter")
            keys.append(name_of(parameter))
            with at(f"parameter {keys[-1]!r}"):
                arguments.append(self._inside(binding))
        name = " ".join(text_of(callee).split())
        if name in FUNCTIONS and name not in self.names:
            return built_in_call(name, tuple(arguments), tuple(keys))
        return tree.Invoke(self.read(callee), tuple(arguments), tuple(keys))

    def list(self, box: Element) -> tree.ListOf:
        return tree.ListOf(tuple(self.read(each) for each in box if each.tag in _READERS))

    def relation(self, box: Element) -> Expression:
        keys = tuple(map(name_of, box.findall("column")))
        records = []
        for number, row in enumerate(box.findall("row"), 1):
            with at(f"row {number}"):
                if len(cells := self.list(row).items) != len(keys):
                    raise RuleError(f"expected {len(keys)} cells, found {len(cells)}")
            records.append(record(keys, cells))
        return tree.ListOf(tuple(records))

    def conditional(self, box: Element) -> Expression:
        condition, then, otherwise = (self._inside(box.find(tag)) for tag in ("if", "then", "else"))
        if isinstance(condition, tree.Compare | tree.In | tree.And | tree.Or | tree.Not):
            return tree.If(condition, then, otherwise)
        # Unlike `if` in FEEL, the box is null for a condition that is not true, false or null.
        test = tree.Name(RESULT)
        is_boolean = tree.InstanceOf(test, tree.FeelType("boolean"))
        fits = tree.Or((is_boolean, tree.Compare("=", test, NULL)))
        return let({RESULT: condition}, tree.If(fits, tree.If(test, then, otherwise), NULL))

    def filter(self, box: Element) -> Expression:
        selector = self._with([ITEM])._inside(box.find("match"))
        unknown = [name for name in tree.free_names(selector) if name not in self.names]
        fields = {name: tree.Field(name) for name in unknown if name not in (ITEM, TESTED.name)}
        return tree.Filter(self._inside(box.find("in")), substitute(selector, fields))

    def loop(self, box: Element) -> Expression:
        keyword = cast("Literal['for', 'some', 'every']", box.tag)
        variable = " ".join(box.get("iteratorVariable", "").split())
        part = box.find("return" if keyword == "for" else "satisfies")
        body = self._with([variable, PARTIAL])._inside(part)
        return tree.Loop(keyword, (variable,), (self._inside(box.find("in")),), body)

    def table(self, box: Element) -> Table:
        inputs = box.findall("input")
        columns, outputs, rows = [], [], []
        for number, each in enumerate(inputs, 1):
            with at(f"input {number}"):
                columns.append(self._column(each))
        for number, each in enumerate(box.findall("output"), 1):
            with at(f"output {number}"):
                outputs.append(self._output(each))
        subjects = [text_of(each.find("inputExpression")) for each in inputs]
        aliases = [_input_variable(each) for each in inputs]
        cells: dict[tuple[str, str], Expression] = {}
        for number, each in enumerate(box.findall("rule"), 1):
            with at(f"rule {each.get('id') or number}"):
                _check_entries(each, "input", subjects)
                _check_entries(each, "output", [one.name or "the output" for one in outputs])
                rows.append(self._row(each, aliases, cells))
        policy = (box.get("hitPolicy") or "UNIQUE").replace("_", " ").strip()
        if policy == "COLLECT" and (aggregation := box.get("aggregation", "").strip()):
            policy += f" {aggregation}"
        return Table(policy, tuple(columns), tuple(outputs), tuple(rows))

    def _column(self, element: Element) -> Column:
        expression = element.find("inputExpression")
        subject = self.literal(expression) if text_of(expression) else TRUE
        return Column(subject, constrained(self.items.of(expression), element.find("inputValues")))

    def _output(self, element: Element) -> Output:
        item = constrained(self.items.of(element), element.find("outputValues"))
        default = element.find("defaultOutputEntry")
        return Output(name_of(element), item, self.literal(default) if text_of(default) else None)

    def _row(
        self, rule: Element, aliases: Iterable[str], cells: dict[tuple[str, str], Expression]
    ) -> Row:
        """`cells` keeps the tests that were read, since a table repeats them."""
        tests = []
        for entry, alias in zip(rule.findall("inputEntry"), aliases, strict=True):
            if (key := (text_of(entry), alias)) not in cells:
                cells[key] = self._test(*key)
            tests.append(cells[key])
        outputs = rule.findall("outputEntry")
        results = [NULL if text_of(each) == "-" else self.literal(each) for each in outputs]
        notes = [rule.findtext("description", "")]
        notes += [each.findtext("text", "") for each in rule.findall("annotationEntry")]
        because = "; ".join(" ".join(note.split()) for note in notes if note.strip())
        return Row(tuple(tests), tuple(results), rule.get("id", ""), because)

    def _test(self, text: str, alias: str) -> Expression:
        alias = "" if alias in self.names else alias
        return self._parsed(
            text, lambda: parse_tests(text, TESTED, self.names, keys=self.keys, alias=alias)
        )


_READERS: dict[str, Callable[[Boxes, Element], Expression]] = {
    "literalExpression": Boxes.literal,
    "decisionTable": Boxes.table,
    "context": Boxes.context,
    "functionDefinition": Boxes.function,
    "invocation": Boxes.invocation,
    "list": Boxes.list,
    "relation": Boxes.relation,
    "conditional": Boxes.conditional,
    "filter": Boxes.filter,
    **dict.fromkeys(("for", "some", "every"), Boxes.loop),
}


def _input_variable(column: Element) -> str:
    """Camunda lets a cell call its input by a name, as well as `?`."""
    return local_attributes(column).get("inputVariable") or "cellInput"


def _check_entries(rule: Element, side: str, columns: list[str]) -> None:
    found = len(rule.findall(f"{side}Entry"))
    if found < len(columns):
        raise RuleError(f"the {side} entry for {columns[found]} is absent")
    if found > len(columns):
        raise RuleError(f"it has more {side} entries than the table has {side}s")
