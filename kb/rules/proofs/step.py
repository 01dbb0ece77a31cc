"""One decision or formula in one branch, for every case at once.

A decision is the translation of the tree that its policy lowers to, so nothing here knows a policy.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple, Protocol

from kb.rules.inference.decision import Decision
from kb.rules.inference.formula import FormulaNode
from kb.rules.model import expression as tree
from kb.rules.model.expression import Expression, Name
from kb.rules.model.formula import Test
from kb.rules.model.rule import Condition
from kb.rules.policies.logic import Part
from kb.rules.policies.lowering import Lowering, SymbolicVerdict
from kb.rules.proofs.algebra import scale
from kb.rules.proofs.applying import Applier
from kb.rules.proofs.dates import DAY
from kb.rules.proofs.decimals import Number
from kb.rules.proofs.symbolic import (
    FAILURE,
    NULL,
    TYPES,
    YES,
    Form,
    Items,
    Known,
    Opaque,
    Quantity,
    Symbolic,
    Symbols,
    always,
    known,
    truth,
    type_of,
)
from kb.rules.proofs.terms import FALSE, TRUE, Prop
from kb.rules.proofs.translation import Translator
from kb.values.typed import from_python, to_python


class Passed(NamedTuple):
    """What an input or a step passes on. It is `disputed` where it rests on a conflict."""

    value: Symbolic
    disputed: Prop = FALSE


class Offer(NamedTuple):
    """A value that is among a verdict's `where` this holds. `key` is its text, or its formula."""

    key: str
    value: Symbolic
    where: Prop


class Surroundings(Protocol):
    """What a step needs of the branch that it stands in."""

    def read(self, name: str) -> Passed: ...

    def meets(self, condition: Condition) -> Prop: ...

    def derives(self, name: str) -> bool: ...


class SymbolicStep(ABC):
    """A verdict. Its parts are built when first needed, as sums of scores are large."""

    symbols: Symbols
    # Whether the values come in an order and with repeats.
    ordered = False

    @property
    @abstractmethod
    def offers(self) -> Sequence[Offer]: ...

    @property
    @abstractmethod
    def matched(self) -> Prop: ...

    @property
    @abstractmethod
    def invalid(self) -> Prop:
        """Whether the verdict rests on a fault. Then the other parts mean nothing."""

    @property
    @abstractmethod
    def conflict(self) -> Prop:
        """Whether the verdict is a conflict, or rests on one."""

    @property
    def ambiguous(self) -> Prop:
        return FALSE

    @property
    def listed(self) -> Symbolic:
        """The values as a list."""
        return always(Items(tuple((each.where, each.value) for each in self.offers)))


class FormulaStep(SymbolicStep):
    def __init__(self, symbols: Symbols, node: FormulaNode, read: Callable[[str], Passed]) -> None:
        self.symbols, self._node, self._read = symbols, node, read

    @cached_property
    def value(self) -> Symbolic:
        formula = self._node.formula
        applier = Applier(self.symbols, formula.name, lenient=formula.lenient)
        result = Translator(applier, self._scope).value(formula.expression)
        return self.symbols.select((prop, self._of_kind(form)) for form, prop in result)

    @cached_property
    def offers(self) -> Sequence[Offer]:
        return [Offer(self._node.name, self.value, self.matched)]

    @property
    def matched(self) -> Prop:
        return -self.symbols.terms.any([self.value.where(NULL), self.invalid])

    @property
    def invalid(self) -> Prop:
        return self.value.where(FAILURE)

    @cached_property
    def conflict(self) -> Prop:
        return self.symbols.terms.any(self._read(name).disputed for name in self._node.inputs)

    def _scope(self, node: Expression) -> Symbolic:
        assert isinstance(node, Name)
        return self._read(node.name).value

    def _of_kind(self, form: Form) -> Symbolic:
        """Return a result as its attribute holds it."""
        symbols, algebra, kind = self.symbols, self.symbols.algebra, self._node.kind
        misfit = NULL if self._node.formula.lenient else FAILURE
        if kind == "any" or form in (NULL, FAILURE):
            return always(form)
        if isinstance(form, Known):
            try:
                return always(known(to_python(kind, from_python(kind, form.value))))
            except ValueError:
                return always(misfit)
        if isinstance(form, Opaque) and kind in ("date", "time"):
            reason = f"the prover cannot follow {self._node.name}"
            return symbols.unknown((form, kind), reason, [TYPES[kind], misfit])
        if type_of(form) is not TYPES.get(kind, bool):
            return always(misfit)
        if isinstance(form, Quantity) and kind == "integer" and form.number.places > 0:
            whole = algebra.is_whole(form.number.value)
            number = Number(form.number.value, form.number.size, 0)
            return symbols.union([(Quantity(Decimal, number), whole), (misfit, -whole)])
        if isinstance(form, Quantity) and form.type is datetime:
            start = scale(symbols.calendar.day_number(form.number.value), DAY)
            midnight = algebra.at_most(form.number.value, start)
            return symbols.union([(Quantity(date, form.number), midnight), (form, -midnight)])
        return always(form)


@dataclass(frozen=True)
class _Translated(Expression):
    """In the tree of a decision: a proposition, such as that a rule's conditions hold."""

    prop: Prop


def _as_tree(prop: Prop) -> Expression:
    return {TRUE: tree.TRUE, FALSE: tree.FALSE}.get(prop) or _Translated(prop)


class DecisionStep(SymbolicStep):
    """`premises` tell for each rule of the decision whether its conditions hold."""

    def __init__(
        self, symbols: Symbols, decision: Decision, premises: Sequence[Prop], branch: Surroundings
    ) -> None:
        self.symbols, self._terms, self._branch = symbols, symbols.terms, branch
        self.decision, self.premises = decision, premises
        self.ordered = decision.policy.ordered
        self._translator = Translator(Applier(symbols, decision.name, lenient=False), self._scope)
        self._parts: dict[str, Symbolic] = {}

    def in_force(self, rule: int) -> Prop:
        """Return whether a rule fires and is not overruled."""
        return self._holds(self._rules.in_force(rule))

    def concluded(self, formula: str) -> Symbolic:
        """Return a computed conclusion. A fault in it is told by `invalid`."""
        value = self._branch.read(formula).value
        return self.symbols.union((NULL if form == FAILURE else form, prop) for form, prop in value)

    @cached_property
    def offers(self) -> Sequence[Offer]:
        offers = []
        for (text, value), where in self._verdict.offers:
            key = value.name if isinstance(value, Name) else text or ""
            offers.append(Offer(key, self._translator.value(value), self._holds(where)))
        return offers

    @cached_property
    def listed(self) -> Symbolic:
        entries = super().listed
        if self.decision.computed and not self.ordered:
            reason = f"the prover cannot sort the computed values of {self.decision.name}"
            return self.symbols.unknown(entries, reason, [object])
        return entries

    @cached_property
    def matched(self) -> Prop:
        return self._holds(self._verdict.matched)

    @cached_property
    def ambiguous(self) -> Prop:
        return self._holds(self._verdict.ambiguous)

    @cached_property
    def clash(self) -> Prop:
        """Whether the rules in force are in conflict among themselves."""
        return self._holds(self._verdict.conflict) if self.decision.policy.may_conflict else FALSE

    @cached_property
    def conflict(self) -> Prop:
        return self._terms.any([self.clash, self._rests_on(faults=False)])

    @cached_property
    def invalid(self) -> Prop:
        return self._rests_on(faults=True)

    @cached_property
    def _lowered(self) -> tuple[Lowering, SymbolicVerdict]:
        return self.decision.lower([_as_tree(each) for each in self.premises])

    @property
    def _rules(self) -> Lowering:
        return self._lowered[0]

    @property
    def _verdict(self) -> SymbolicVerdict:
        return self._lowered[1]

    def _rests_on(self, *, faults: bool) -> Prop:
        """Return whether the verdict rests on a step that has a fault, or else is in conflict."""
        rules = self.decision.rules
        names = {*(each.attribute for each in rules.conditions), *self.decision.formulas}
        troubled = {}
        for name in sorted(filter(self._branch.derives, names)):
            value, disputed = self._branch.read(name)
            if (prop := value.where(FAILURE) if faults else disputed) != FALSE:
                troubled[name] = _as_tree(prop)
        return self._holds(self._rules.rests_on(troubled, faults=faults)) if troubled else FALSE

    def _holds(self, node: Expression) -> Prop:
        """Translate logic. That of a policy is never null, so it needs no symbolic values."""
        if isinstance(node, _Translated):
            return node.prop
        if isinstance(node, tree.And):
            return self._terms.all([self._holds(each) for each in node.operands])
        if isinstance(node, tree.Or):
            return self._terms.any([self._holds(each) for each in node.operands])
        if isinstance(node, tree.Not):
            return -self._holds(node.operand)
        return self._translator.value(node).where(YES)

    def _scope(self, node: Expression) -> Symbolic:
        if isinstance(node, Name):
            return self.concluded(node.name)
        if isinstance(node, Test):
            return truth(self._branch.meets(node.condition))
        if not isinstance(node, Part):
            return truth(self._holds(node))
        if node.label not in self._parts:
            definition = self._rules.definitions[node.label]
            logical = isinstance(definition, tree.And | tree.Or | tree.Not)
            translate = self._scope if logical else self._translator.value
            self._parts[node.label] = translate(definition)
        return self._parts[node.label]
