"""A goal as a DMN 1.3 model.

The rules of each decision are the rows of a table, which lists those that fire. Formulas in FEEL
apply the policy to that list. A table with another hit policy could not tell a conflict from a
gap, and validators warn of any that has gaps or overlaps.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from xml.etree.ElementTree import Element

from kb.exchange.dmn_source import EXTENSION, source_element
from kb.exchange.dmn_writing import KEYWORDS, FeelWriter, RuleTable
from kb.exchange.formats import AS_READ, STATUSES, RunnableFormat
from kb.exchange.markup import child, document
from kb.exchange.program.branches import without_branches
from kb.exchange.program.goal import Engine, Program
from kb.exchange.program.inlining import shortened
from kb.exchange.program.trees import Names, Premise, constant, names_in
from kb.rules.inference.system import RuleSystem
from kb.rules.model.expression import Constant, Expression, Name
from kb.rules.model.formula import Test
from kb.rules.model.rule import quote
from kb.values.attribute import Attribute

# The type of a column of text. For a column of `string`, Drools asks for a list of all values.
_TEXT_TYPE = "tText"


@dataclass(frozen=True)
class Dmn(RunnableFormat):
    """One goal, as a model in DMN 1.3."""

    suffix = ".dmn"
    engine = Engine()

    def content(self, system: RuleSystem, goal: str | None) -> bytes:
        program = without_branches(self.lower(system, goal))
        program = shortened(program, keep=program.attributes)
        rules = system.rules_of(program.goal, with_steps=True)
        # The formulas of another DMN model have no form in the rule language.
        from_dmn = any(each.lenient for each in rules.formulas)
        model = _model(program, declaring=from_dmn)
        if not from_dmn:
            model.insert(1, source_element(model, str(rules)))
        return document(model).encode()


def _model(program: Program, *, declaring: bool) -> Element:
    """Return the model. If it is `declaring`, the type of an input has its allowed values."""
    draft = _Model(program, reserved=())
    root = draft.root(declaring=declaring)
    # Which functions are called is known only now. If a name hides one, name all anew.
    hidden = draft.hidden_functions()
    return _Model(program, reserved=hidden).root(declaring=declaring) if hidden else root


class _Model:
    def __init__(self, program: Program, reserved: Iterable[str]) -> None:
        self._program, self._trees, self._kinds = program, program.trees, program.kinds
        self._inputs = [each.name for each in program.inputs]
        self._fresh = Names([*KEYWORDS, *reserved, _TEXT_TYPE]).fresh
        # Attributes and outputs choose their names before what serves them.
        first = [*self._inputs, *program.outputs.values()]
        first += [name for name in self._trees if name in program.attributes]
        self._names = {
            name: self._identifier(name) for name in dict.fromkeys([*first, *self._trees])
        }
        self._ids = Names(["definitions"])
        self._writer = FeelWriter(self._names, self._kinds, with_times=self._names_a_time())
        self._tables: dict[str, RuleTable] = {}
        self._id_of = {name: self._id(name) for name in self._names.values()}

    def root(self, *, declaring: bool) -> Element:
        goal, status = (self._names[self._program.outputs[w]] for w in ("decision", "status"))
        root = Element(
            "definitions",
            {"xmlns": "https://www.omg.org/spec/DMN/20191111/MODEL/", "xmlns:kb": EXTENSION},
            id="definitions",
            name=goal,
            namespace=f"{EXTENSION}:model",
            exporter="kb",
        )
        about = (
            f"The decision {quote(self._program.goal)}. {status} is {STATUSES}. {goal} is null "
            f"unless decided. {AS_READ} A blank is null."
        )
        child(root, "description", about)
        child(child(root, "itemDefinition", name=_TEXT_TYPE), "typeRef", "string")
        types = {
            each.name: self._item_type(root, each) for each in self._program.inputs if declaring
        }
        for name in self._inputs:
            self._variable(root, "inputData", name, types.get(name))
        formulas = {name: self._with_tables(tree) for name, tree in self._trees.items()}
        for decision, table in self._tables.items():
            self._table(root, decision, table)
        goal_last = sorted(formulas, key=lambda name: name == self._program.goal)
        for name in goal_last:
            element = self._variable(root, "decision", name)
            self._require(element, [formulas[name]])
            child(child(element, "literalExpression"), "text", self._writer.text(formulas[name]))
        return root

    def hidden_functions(self) -> set[str]:
        """Return the functions that the finished model calls, but has given their name away."""
        return self._writer.functions.intersection(self._names.values())

    def _with_tables(self, tree: Expression) -> Expression:
        """Move the conditions of each rule to a row of its decision's table."""
        if not isinstance(tree, Premise):
            return tree.with_children(self._with_tables)
        if tree.decision not in self._tables:
            name = self._identifier(f"{tree.decision} rules")
            key = Names(self._names).fresh(name)
            self._names[key], self._id_of[name] = name, self._id(name)
            self._tables[tree.decision] = RuleTable(key, self._writer, self._kinds)
        return self._tables[tree.decision].add(tree)

    def _table(self, root: Element, decision: str, table: RuleTable) -> None:
        name = self._names[table.name]
        own = self._id_of[name]
        element = child(root, "decision", id=own, name=name)
        child(element, "description", f"The rules of {quote(decision)} that fire.")
        child(element, "variable", name=name, typeRef="Any")
        self._require(element, table.columns)
        grid = child(element, "decisionTable", id=self._id(f"{own}_table"), hitPolicy="COLLECT")
        for column in table.columns:
            text, kind = self._writer.text(column), self._writer.type_of(column)
            clause = child(grid, "input", id=self._id(f"{own}_input"), label=text)
            typed = _TEXT_TYPE if kind == "string" else kind
            expression = child(clause, "inputExpression", id=self._id(f"{own}_of"), typeRef=typed)
            child(expression, "text", text)
        child(grid, "output", id=self._id(f"{own}_output"), label="rule")
        for row in table.rows.values():
            rule = child(grid, "rule", id=self._id(f"{own}_row"))
            child(rule, "description", "; ".join(row.notes))
            for column in table.columns:
                child(child(rule, "inputEntry"), "text", row.cells.get(column, "-"))
            child(child(rule, "outputEntry"), "text", self._writer.text(Constant(row.label)))

    def _item_type(self, root: Element, attribute: Attribute) -> str | None:
        """Define a type with the declared list or range of an input, if it has one."""
        low, high, *values = (
            self._writer.text(constant(attribute.kind, each))
            for each in (attribute.low, attribute.high, *attribute.values)
        )
        if attribute.declared and values:
            allowed = ", ".join(values)
        elif attribute.low is not None:
            allowed = f">= {low}" if attribute.high is None else f"[{low}..{high}]"
        elif attribute.high is not None:
            allowed = f"<= {high}"
        else:
            return None
        name = self._identifier(f"t {attribute.name}")
        item = child(root, "itemDefinition", name=name)
        child(item, "typeRef", self._writer.type_of(Name(attribute.name)))
        child(child(item, "allowedValues"), "text", allowed)
        return name

    def _variable(self, root: Element, tag: str, name: str, own_type: str | None = None) -> Element:
        written, kind = self._names[name], self._kinds[name]
        element = child(root, tag, id=self._id_of[written], name=written)
        if written != name and name in self._program.attributes:
            element.attrib |= {"label": name, "kb:name": name}
        exact = {"kb:kind": kind} if kind in ("integer", "interval") else {}
        type_name = own_type or self._writer.type_of(Name(name))
        child(element, "variable", name=written, typeRef=type_name, **exact)
        return element

    def _require(self, element: Element, trees: Iterable[Expression]) -> None:
        for name in dict.fromkeys(name for tree in trees for name in names_in(tree)):
            if name in self._names:
                tag = "requiredInput" if name in self._inputs else "requiredDecision"
                href = f"#{self._id_of[self._names[name]]}"
                child(child(element, "informationRequirement"), tag, href=href)

    def _names_a_time(self) -> bool:
        """FEEL cannot compare a date with a date and time, so a model has only one of the types."""
        for tree in self._trees.values():
            for node in tree.walk():
                if isinstance(node, Test) and self._kinds[node.condition.attribute] == "date":
                    values = [constant("date", each).value for each in node.condition.values]
                else:
                    values = [node.value] if isinstance(node, Constant) else []
                if any(isinstance(each, datetime) for each in values):
                    return True
        return False

    def _identifier(self, name: str) -> str:
        return self._fresh(re.sub(r"^(?![^\W\d])|\W", "_", name))

    def _id(self, wish: str) -> str:
        return self._ids.fresh(re.sub(r"\W", "_", wish, flags=re.ASCII))
