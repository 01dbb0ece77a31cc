"""A goal as PMML 4.4: derived fields weigh the rules, and a rule set names the answer."""

from itertools import count, groupby
from xml.etree.ElementTree import Element

from kb.exchange.clauses import AS_READ, SEPARATOR, Names, Refusal, scalar
from kb.exchange.markup import child, document
from kb.exchange.network import network
from kb.exchange.nodes import Formula, Node, Ref, Result, Row, Table
from kb.rules.inference.system import RuleSystem
from kb.rules.model.rule import Condition, quote
from kb.values.attribute import NUMERIC, Kind, write_value

_FUNCTIONS = {
    "=": "equal",
    "!=": "notEqual",
    "<": "lessThan",
    "<=": "lessOrEqual",
    ">": "greaterThan",
    ">=": "greaterOrEqual",
    "in": "isIn",
    "not in": "isNotIn",
}
# First-hit tables become chains of `if`, which an engine walks by recursion.
_LONGEST_CHAIN = 16
_ESCAPED = frozenset("<>&\r")


def to_pmml(system: RuleSystem, goal: str | None) -> str:
    """Return a model with the output fields `status` and `decision`."""
    inputs, nodes = network(system, goal)
    names = Names([*(each.name for each in inputs), *(node.name for node in nodes[:-1])])
    target, answer = nodes[-1].name, names.fresh(f"{nodes[-1].name} answer")
    outputs = {names.fresh("status"): nodes[-2].name, names.fresh("decision"): answer}
    if target in outputs:
        target = names.fresh(target)
    status, decision = outputs
    about = (
        f"The decision {quote(nodes[-1].name)}. The output {status} is decided, ambiguous, "
        "conflict or no_match, or invalid for a symbol outside its declared list. The output "
        f"{decision} is missing unless decided. {AS_READ}"
    )
    root = Element("PMML", xmlns="http://www.dmg.org/PMML-4_4", version="4.4")
    child(child(root, "Header", description=about), "Application", name="kb")
    fields = child(root, "DataDictionary", numberOfFields=str(len(inputs) + 1))
    for each in inputs:
        child(fields, "DataField", name=each.name, **_typed(each.kind))
    child(fields, "DataField", name=target, **_typed("symbol"))
    model = child(root, "RuleSetModel", modelName=target, functionName="classification")
    schema = child(model, "MiningSchema")
    for each in inputs:
        child(schema, "MiningField", name=each.name)
    child(schema, "MiningField", name=target, usageType="target")
    output, derived = child(model, "Output"), child(model, "LocalTransformations")
    for name, source in outputs.items():
        field = child(
            output, "OutputField", name=name, feature="transformedValue", **_typed("symbol")
        )
        child(field, "FieldRef", field=source)
    dates = {each.name for each in (*inputs, *nodes) if each.kind == "date"}
    writer = _Writer({name: names.fresh(f"{name} as a number") for name in sorted(dates)})
    for each in inputs:
        derived.extend(writer.dated(each.name))
    for node in [*nodes[:-1], nodes[-1]._replace(name=answer)]:
        child(derived, "DerivedField", name=node.name, **_typed(node.kind)).append(
            writer.node(node)
        )
        derived.extend(writer.dated(node.name))
    rules = child(model, "RuleSet")
    child(rules, "RuleSelectionMethod", criterion="firstHit")
    assert isinstance(nodes[-1], Table)
    for value in (str(row.result) for row in nodes[-1].rows):
        rule = child(rules, "SimpleRule", score=value)
        child(rule, "SimplePredicate", field=answer, operator="equal", value=value)
    return document(root)


class _Writer:
    """PMML orders no text, so each date has a second field, named in `dates`, that is a number."""

    def __init__(self, dates: dict[str, str]) -> None:
        self.dates = dates

    def dated(self, name: str) -> list[Element]:
        """Derive the digits of a date down to seconds, and a last 5 for any part of a second."""
        if name not in self.dates:
            return []
        marked = _apply("replace", _field(name), _constant(r"\..*"), _constant("5"))
        digits = _without(marked, "[^0-9]")
        padded = _apply("concat", digits, _constant("0" * 7))
        number = _apply("substring", padded, _constant(1), _constant(15))
        field = Element("DerivedField", _typed("number"), name=self.dates[name])
        field.append(_apply("if", _apply("isNotMissing", _field(name)), number))
        return [field]

    def node(self, node: Node) -> Element:
        if isinstance(node, Formula):
            if node.weights is None:
                return _apply("max", *map(_field, node.uses))
            terms = zip(node.weights, node.uses, strict=True)
            return _apply("sum", *(_apply("*", _constant(w), _field(name)) for w, name in terms))
        if node.hit == "collect":
            rows = (row._replace(result=f"{SEPARATOR}{row.result}") for row in node.rows)
            used = {character for row in node.rows for character in str(row.result)}
            filler = _constant(blank := next(c for c in map(chr, count(0xE000)) if c not in used))
            joined = _apply("concat", filler, *(self._chain([[row]], filler) for row in rows))
            text = _without(_without(joined, blank), f"^{SEPARATOR}")
            return _apply("if", self._any(list(node.rows)), text)
        runs = [list(run) for _, run in groupby(node.rows, lambda row: row.result)]
        return self._chain(runs, _constant(node.default))

    def _chain(self, runs: list[list[Row]], default: Element) -> Element:
        """Give the result of the first run of rows with a match."""
        if len(runs) > _LONGEST_CHAIN:
            first, rest = runs[: len(runs) // 2], runs[len(runs) // 2 :]
            hit = self._any([row for run in first for row in run])
            return _apply("if", hit, self._chain(first, default), self._chain(rest, default))
        for run in reversed(runs):
            default = _apply("if", self._any(run), _constant(run[0].result), default)
        return default

    def _any(self, rows: list[Row]) -> Element:
        every = (_joined("and", [*map(self._test, row.tests)], "true") for row in rows)
        return _joined("or", list(every), "false")

    def _test(self, test: Condition) -> Element:
        name, values = test.attribute, [scalar(value) for value in test.values]
        if test.op == "missing":
            return _apply("isMissing", _field(name))
        if name in self.dates:
            name, values = self.dates[name], [_date_number(str(value)) for value in values]
        others = (_field(each) if isinstance(each, Ref) else _constant(each) for each in values)
        present = _apply("isNotMissing", _field(name))
        if not values:
            return _truth("false") if test.op == "in" else present
        holds = _apply(_FUNCTIONS[test.op], _field(name), *others)
        return _apply("if", present, holds, _truth("false"))


def _without(text: Element, pattern: str) -> Element:
    """Delete by way of an empty group, as an empty constant would be a missing value."""
    return _apply("replace", text, _constant(f"{pattern}()"), _constant("$1"))


def _date_number(text: str) -> float:
    if "." in text:
        raise Refusal(f"it cannot compare parts of a second, as in {text}")
    return float("".join(filter(str.isdigit, text)).ljust(15, "0"))


def _typed(kind: Kind) -> dict[str, str]:
    if kind in NUMERIC:
        return {"optype": "continuous", "dataType": "double"}
    return {"optype": "categorical", "dataType": "string"}


def _joined(function: str, terms: list[Element], empty: str) -> Element:
    return _apply(function, *terms) if len(terms) > 1 else terms[0] if terms else _truth(empty)


def _apply(function: str, *arguments: Element) -> Element:
    element = Element("Apply", function=function)
    element.extend(arguments)
    return element


def _field(name: str) -> Element:
    return Element("FieldRef", field=str(name))


def _truth(text: str) -> Element:
    element = Element("Constant", dataType="boolean")
    element.text = text
    return element


def _constant(value: Result | None) -> Element:
    if value is None:
        return Element("Constant", missing="true")
    if value == "":
        raise Refusal("it takes the empty symbol for a missing value")
    if isinstance(value, str) and not _ESCAPED.isdisjoint(value):
        # PMML4S cuts the text of an element at an escaped character, but not that of an attribute.
        element = _apply("trimBlanks", _constant(None))
        element.set("mapMissingTo", value)
        return element
    element = Element("Constant", dataType="string" if isinstance(value, str) else "double")
    element.text = write_value(value)
    return element
