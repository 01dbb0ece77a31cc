"""Reading the decision tables of a DMN 1.1 to 1.5 file, as they are written."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import ParseError, fromstring

from kb.errors import RuleError
from kb.exchange.dmn import EXTENSION
from kb.exchange.dmn_cells import KEYWORDS, Constant, Entry, read_constant, read_entry

_NAMESPACE = re.compile(
    r"\{https?://www\.omg\.org/spec/DMN/"
    r"(20151101/dmn(11)?\.xsd|(20180521|20191111|20211108|20230324)/MODEL/?)\}"
)
_NAME = re.compile(r"[^\W\d]\w*(?:[ .]\w+)*")
_HIT_POLICIES = ("UNIQUE", "ANY", "FIRST", "PRIORITY", "COLLECT")
_LOGIC_TEXT = (
    "literalExpression context invocation relation list functionDefinition conditional filter "
    "for some every"
)
_LOGIC = frozenset(_LOGIC_TEXT.split())
_TYPES = {
    **dict.fromkeys(("number", "double", "decimal"), "number"),
    **dict.fromkeys(("integer", "int", "long"), "integer"),
    **dict.fromkeys(("date", "dateTime", "date and time"), "date"),
    **dict.fromkeys(("", "Any"), ""),
    "string": "string",
    "boolean": "boolean",
}


@dataclass
class Variable:
    """A column: its name, its type if one is stated, and the values that it allows."""

    name: str
    type: str
    allowed: Entry | None
    default: Constant | None = None


class Line(NamedTuple):
    """A rule of a table. An output that is empty or null is None."""

    id: str | None
    place: str
    inputs: list[Entry | None]
    outputs: list[Constant | None]
    description: str


@dataclass
class DecisionTable:
    """`names` are those by which other tables may mean this decision, the proper one first."""

    id: str | None
    names: list[str]
    requires: set[str]
    hit_policy: str
    inputs: list[Variable] = field(default_factory=list)
    outputs: list[Variable] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)


@contextmanager
def at(place: str) -> Iterator[None]:
    """Put a place before the message of any RuleError."""
    try:
        yield
    except RuleError as error:
        raise RuleError(f"{place}: {error}") from None


def read_tables(content: bytes) -> list[DecisionTable]:
    """Return the tables, with inputs named as the outputs that they stand for. Raises RuleError."""
    model = _Model(_parsed(content))
    tables = []
    for decision in model.root.findall("decision"):
        with at(f"decision {decision.get('name') or decision.get('id')!r}"):
            if logic := next((each.tag for each in decision if each.tag in _LOGIC), None):
                raise RuleError(f"a {logic} is not supported; only decision tables are")
            tables += [model.table(decision, each) for each in decision.findall("decisionTable")]
    if not tables:
        raise RuleError("the model has no decision table")
    _link(tables)
    for each in (variable for table in tables for variable in (*table.inputs, *table.outputs)):
        each.name = model.originals.get(each.name, each.name)
    return tables


def _parsed(content: bytes) -> Element:
    """Parse a model, and take the namespace of DMN off its tags."""
    try:
        root = fromstring(content, forbid_dtd=True)
    except DefusedXmlException:
        raise RuleError("a DOCTYPE, with its entities, is not allowed") from None
    except (ParseError, LookupError, ValueError) as error:
        raise RuleError(f"not well-formed XML: {error}") from None
    namespace = root.tag.removesuffix("definitions")
    if namespace == root.tag or not _NAMESPACE.fullmatch(namespace):
        raise RuleError(f"expected the definitions of DMN 1.1 to 1.5, found {root.tag[:100]}")
    for element in root.iter():
        element.tag = element.tag.removeprefix(namespace)
        if "feel" not in (language := element.get("expressionLanguage") or "feel").lower():
            raise RuleError(f"the expression language {language} is not supported; only FEEL is")
    for path, what in (
        ("import", "the import of another model"),
        ("businessKnowledgeModel/encapsulatedLogic", "a businessKnowledgeModel with logic"),
    ):
        if root.find(path) is not None:
            raise RuleError(f"{what} is not supported; only decision tables are")
    return root


class _Model:
    def __init__(self, root: Element) -> None:
        self.root = root
        self.items = {each.get("name"): each for each in root.findall("itemDefinition")}
        named = [*root.findall("inputData"), *root.findall("decision")]
        self.variables = {_name(each): each.find("variable") for each in named}
        self.originals = {
            _name(each): name for each in named if (name := each.get(f"{{{EXTENSION}}}name"))
        }

    def table(self, decision: Element, element: Element) -> DecisionTable:
        policy = element.get("hitPolicy", "UNIQUE")
        if policy not in _HIT_POLICIES:
            raise RuleError(f"the hit policy {policy} is not supported")
        if aggregation := element.get("aggregation"):
            raise RuleError(f"the aggregation {aggregation} is not supported")
        names = [name for name in (_name(decision), decision.get("id")) if name]
        if not names:
            raise RuleError("the decision has no name")
        required = decision.findall("informationRequirement/requiredDecision")
        requires = {each.get("href", "").rpartition("#")[2] for each in required}
        table = DecisionTable(decision.get("id"), names, requires, policy)
        for number, column in enumerate(element.findall("input"), 1):
            with at(f"input {number}"):
                table.inputs.append(self._input(column))
        outputs = element.findall("output")
        for number, column in enumerate(outputs, 1):
            with at(f"output {number}"):
                table.outputs.append(self._output(column, names[0] if len(outputs) == 1 else ""))
        if not outputs:
            raise RuleError("the table has no output")
        table.lines = [_line(e, n, table) for n, e in enumerate(element.findall("rule"), 1)]
        return table

    def _input(self, column: Element) -> Variable:
        name = " ".join(_text(column.find("inputExpression")).strip("`").split())
        if name not in self.variables and not (
            _NAME.fullmatch(name) and KEYWORDS.isdisjoint(name.split())
        ):
            raise RuleError(f"expected a name, found the expression {name[:60]!r}")
        kind, allowed = self._type(column.find("inputExpression"), self.variables.get(name))
        return Variable(name, kind, read_entry(_text(column.find("inputValues"))) or allowed)

    def _output(self, column: Element, decision: str) -> Variable:
        if not (name := (column.get("name") or "").strip() or decision):
            raise RuleError("one of several outputs needs a name")
        kind, allowed = self._type(column, self.variables.get(decision))
        allowed = read_entry(_text(column.find("outputValues"))) or allowed
        return Variable(name, kind, allowed, _result(column.find("defaultOutputEntry")))

    def _type(self, *elements: Element | None) -> tuple[str, Entry | None]:
        """Return the first type and the first list of values that these elements lead to."""
        kind, allowed = "", None
        for element in (each for each in elements if each is not None):
            name, seen = element.get(f"{{{EXTENSION}}}kind") or element.get("typeRef", ""), set()
            while (name := name.rpartition(":")[2].strip()) in self.items and name not in seen:
                seen.add(name)
                item = self.items[name]
                if item.find("itemComponent") is not None:
                    break
                constraints = (item.find(tag) for tag in ("allowedValues", "typeConstraint"))
                allowed = allowed or read_entry(next(filter(None, map(_text, constraints)), ""))
                name = item.findtext("typeRef", "")
            if name not in _TYPES:
                raise RuleError(f"the type {name} is not supported")
            kind = kind or _TYPES[name]
        return kind, allowed


def _line(rule: Element, number: int, table: DecisionTable) -> Line:
    place = f"rule {rule.get('id') or number}"
    with at(place):
        inputs, outputs = rule.findall("inputEntry"), rule.findall("outputEntry")
        for what, found, wanted in (
            ("input", inputs, table.inputs),
            ("output", outputs, table.outputs),
        ):
            if len(found) < len(wanted):
                raise RuleError(f"the {what} entry for {wanted[len(found)].name} is absent")
            if len(found) > len(wanted):
                raise RuleError(f"it has more {what} entries than the table has {what}s")
        notes = [rule.findtext("description", ""), *map(_text, rule.findall("annotationEntry"))]
        return Line(
            rule.get("id"),
            place,
            [read_entry(_text(each)) for each in inputs],
            [_result(each) for each in outputs],
            "; ".join(" ".join(note.split()) for note in notes if note.strip()),
        )


def _link(tables: list[DecisionTable]) -> None:
    """Engines pass a result on under the name of its output, or of its decision: allow both."""
    n_outputs = Counter(output.name for table in tables for output in table.outputs)
    aliases: dict[str | None, dict[str, str]] = {}
    for table in tables:
        own = aliases.setdefault(table.id, {})
        for output in table.outputs:
            single, written = len(table.outputs) == 1, output.name
            if n_outputs[written] > 1:
                output.name = table.names[0] if single else f"{table.names[0]}.{written}"
            ways = [written, *(f"{name}.{written}" for name in table.names)]
            own |= dict.fromkeys([*ways, *(table.names if single else ())], output.name)
    for table in tables:
        for column in table.inputs:
            meant = {aliases[each].get(column.name) for each in table.requires if each in aliases}
            if len(found := sorted(filter(None, meant))) > 1:
                raise RuleError(f"decision {table.names[0]!r}: {column.name} has several sources")
            column.name = found[0] if found else column.name
    for name, count in Counter(o.name for table in tables for o in table.outputs).items():
        if count > 1:
            raise RuleError(f"several outputs have the name {name}")


def _name(element: Element) -> str:
    return " ".join(element.get("name", "").split())


def _text(element: Element | None) -> str:
    return "" if element is None else element.findtext("text", "").strip()


def _result(element: Element | None) -> Constant | None:
    return None if (text := _text(element)) in ("", "null") else read_constant(text)
