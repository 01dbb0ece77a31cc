"""The steps of a model as rules, formulas and attributes."""

from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from itertools import chain, product
from math import prod
from typing import NamedTuple

from kb.exchange.dmn_reader import static_types as types
from kb.exchange.dmn_reader.binding import bind
from kb.exchange.dmn_reader.cells import Options, conditions_of
from kb.exchange.dmn_reader.documents import at
from kb.exchange.dmn_reader.expanding import of_subject
from kb.exchange.dmn_reader.inputs import enforces
from kb.exchange.dmn_reader.steps import ModelStep, Steps
from kb.exchange.dmn_reader.tables import TESTED, Column, Model, Table
from kb.exchange.hit_policies import HitRule
from kb.rules.feel.parsing import check_depth
from kb.rules.model import expression as tree
from kb.rules.model.expression import CLOCK, NULL, Constant, Expression, free_names
from kb.rules.model.expression_text import backquoted, expression_text, operand_text
from kb.rules.model.formula import Formula
from kb.rules.model.ids import UNNAMED
from kb.rules.model.rule import Conclusion, Condition, Policy, Rule
from kb.rules.model.ruleset import RuleSet
from kb.rules.model.valueset import Conjunction
from kb.rules.policies.logic import all_of
from kb.values.attribute import NUMERIC, ORDERED, Attribute, Kind, write_value
from kb.values.typed import from_python

# A row that would multiply out into more alternatives tests formulas instead.
_MAX_ALTERNATIVES = 64


def rule_set(model: Model, file: str) -> RuleSet:
    """Return rules and formulas that answer as a model does. Rules get the ids `file#id`.

    Raises:
        RuleError: The model is malformed.
    """
    return _Lowering(model, file).rule_set()


class _Cells(NamedTuple):
    """A column: what it tests, the `limits` that every cell adds, and the cells read so far."""

    attribute: Attribute
    limits: list[tree.Or]
    known: dict[Expression, Options]


class _Lowering:
    def __init__(self, model: Model, file: str) -> None:
        self._file, self._source = file, Steps(model)
        self._steps = self._source.needed_for(model.decisions)
        self._attributes: dict[str, Attribute] = {}
        self._formulas: dict[str, Formula] = {}
        self._policies: dict[str, Policy] = {}
        self._rules: list[Rule] = []
        self._ids: set[str] = set()
        # The inputs that formulas cannot take as they come.
        self._readings: dict[str, Expression] = {}

    def rule_set(self) -> RuleSet:
        self._declare_inputs()
        for name, step in self._steps.items():
            with at(f"decision {step.decision!r}"):
                if isinstance(step.logic, Table):
                    self._table(name, step.logic, step)
                else:
                    self._define(name, step.logic, types.KINDS.get(step.type, "any"))
        return RuleSet.of(
            self._rules, self._attributes.values(), self._policies, self._formulas.values()
        )

    def _declare_inputs(self) -> None:
        inputs = self._source.inputs
        read = (name for step in self._steps.values() for name in self._source.reads(step))
        used = {name: None for name in read if name not in self._steps and name != CLOCK}
        in_formulas = set(self._read_by_formulas())
        # A field of a structure that is also used as a whole is taken from that.
        given = {name: None for name in used if used.keys().isdisjoint(inputs.owners(name))}
        for name in [*given, *inputs.unused(given)]:
            attribute = inputs.attribute(name, computed_with=name in in_formulas)
            self._attributes[name] = attribute
            if name in used and (reading := inputs.reading(name)) != tree.Name(name):
                self._readings[name] = reading
        for name in (each for each in used if each not in given):
            kind = inputs.attribute(name, computed_with=True).kind
            self._define(name, self._path_to(name, given), "number" if kind in NUMERIC else kind)

    def _path_to(self, name: str, given: Container[str]) -> Expression:
        if name in given:
            return tree.Name(name)
        owner, key = self._source.inputs.fields[name]
        return tree.Path(self._path_to(owner, given), key)

    def _read_by_formulas(self) -> Iterator[str]:
        """Yield at least the dates and times that formulas read, rather than only conditions."""
        for step in self._steps.values():
            if not isinstance(table := step.logic, Table):
                yield from free_names(table)
                continue
            yield from (name for each in table.results(0) for name in free_names(each))
            for index, column in enumerate(table.columns):
                (name,) = free_names(column.subject)
                attribute = self._source.inputs.attribute(name, computed_with=False)
                is_temporal = attribute.kind in ("date", "time")
                for test in {row.tests[index] for row in table.rows}:
                    yield from free_names(test)
                    if is_temporal and conditions_of(test, attribute) is None:
                        yield name

    def _define(self, name: str, node: Expression, kind: Kind, *, hidden: bool = False) -> None:
        if name in self._formulas:
            return
        node = bind(node, self._readings) if self._readings else node
        check_depth(node)
        self._formulas[name] = Formula(name, node, hidden, lenient=True)
        if not hidden or node != NULL:
            self._attributes[name] = Attribute(name, kind, na=("",))

    def _hidden(self, text: str, node: Expression, kind: Kind) -> str:
        """Define a cell's formula, and return its name: its text, in brackets if need be."""
        while text in self._steps or (text in self._attributes and text not in self._formulas):
            text = f"({text})"
        self._define(text, node, kind, hidden=True)
        return text

    def _table(self, name: str, table: Table, step: ModelStep) -> None:
        hits, default = table.hits, table.outputs[0].default
        attribute = self._output(name, table)
        if hits.aggregates and attribute.kind not in ORDERED:
            self._define(name, self._source.formula(table), attribute.kind)
            return
        self._attributes[name] = attribute
        self._policies[name] = Policy(hits.policy)
        columns = [self._cells(each) for each in table.columns]
        n_rules = len(self._rules)
        for index, row in enumerate(table.rows):
            with at(f"rule {row.id or index + 1}"):
                premises = self._premises(columns, row.tests)
                conclusion = self._conclusion(attribute, row.results[0], hits)
            if step.priorities:
                conclusion = conclusion._replace(priority=step.priorities[index])
            id_ = self._rule_id(row.id, name, step.suffix, index)
            self._rules += [Rule(id_, each, conclusion, row.because) for each in premises]
        # In DMN the sum of none is null, and a decision whose rows never match is still one.
        if default or hits.adds or len(self._rules) == n_rules:
            conclusion = self._conclusion(attribute, default or NULL, hits)
            self._rules.append(Rule(f"{UNNAMED}{name}", (), conclusion._replace(otherwise=True)))

    def _rule_id(self, row_id: str, name: str, suffix: str, index: int) -> str:
        id_ = f"{self._file}#{row_id}{suffix}"
        if id_ in self._ids:
            # The table of a knowledge model is in each decision that invokes it.
            id_ = f"{id_}.{name}"
        if not row_id or id_ in self._ids:
            return f"{UNNAMED}{name} {index}"
        self._ids.add(id_)
        return id_

    def _output(self, name: str, table: Table) -> Attribute:
        results = set(table.results(0))
        found = types.common_type(self._source.simplifier.simplify(each)[1] for each in results)
        kind = "number" if table.hits.adds else types.KINDS.get(found, "any")
        stated_whole = table.outputs[0].type.kind == "integer" and all(map(_is_whole, results))
        if table.hits.counts or (kind == "number" and stated_whole):
            kind = "integer"
        return Attribute(name, kind, na=("",))

    def _conclusion(self, attribute: Attribute, result: Expression, hits: HitRule) -> Conclusion:
        if hits.counts:
            return Conclusion(attribute.name, (expression_text(result).strip('"'),))
        value = result.value if isinstance(result, Constant) else None
        if attribute.kind != "any" and value not in (None, ""):
            with suppress(ValueError):
                text = write_value(from_python(attribute.kind, value))
                return Conclusion(attribute.name, (text,))
        node = self._source.formula(result)
        text = backquoted(node.name) if isinstance(node, tree.Name) else operand_text(node)
        kind = types.KINDS.get(self._source.simplifier.simplify(result)[1], "any")
        return Conclusion(attribute.name, (self._hidden(text, node, kind),), computed=True)

    def _premises(self, columns: list[_Cells], tests: Iterable[Expression]) -> list[Conjunction]:
        """Multiply the cells of a row out."""
        cells = list(zip(columns, tests, strict=True))
        options = [self._options(column, test) for column, test in cells]
        while prod(map(len, options)) > max(_MAX_ALTERNATIVES, *map(len, options), 0):
            widest = max(range(len(options)), key=lambda index: len(options[index]))
            options[widest] = self._as_formula(*cells[widest])
        return [tuple(chain.from_iterable(each)) for each in product(*options)]

    def _cells(self, column: Column) -> _Cells:
        (name,) = free_names(column.subject)
        attribute, limits = self._attributes[name], [column.type.allowed]
        if name not in self._steps:
            limits.append(self._source.inputs.type_of(name).allowed)
        elif self._steps[name].type.name == "list":
            attribute = Attribute(name, "any")
        is_null = tree.Compare("=", TESTED, NULL)
        unenforced = [tree.Or((each, is_null)) for each in limits if not enforces(attribute, each)]
        return _Cells(attribute, unenforced, {})

    def _options(self, column: _Cells, test: Expression) -> Options:
        if test not in column.known:
            options = conditions_of(all_of([test, *column.limits]), column.attribute)
            column.known[test] = self._as_formula(column, test) if options is None else options
        return column.known[test]

    def _as_formula(self, column: _Cells, test: Expression) -> Options:
        whole = of_subject(all_of([test, *column.limits]), tree.Name(column.attribute.name))
        node = self._source.formula(whole)
        return [(Condition(self._hidden(_condition_text(node), node, "boolean"), "holds"),)]


def _is_whole(result: Expression) -> bool:
    match result:
        case Constant(Decimal() as number):
            return number == number.to_integral_value()
    return result == NULL


def _condition_text(node: Expression) -> str:
    text = expression_text(node)
    is_condition = isinstance(node, tree.Call | tree.Not | tree.Compare | tree.In)
    return text if is_condition else f"({text}) = true"
