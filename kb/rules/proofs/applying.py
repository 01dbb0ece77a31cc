"""Applying an operation to values that depend on the case.

Where the operands are plain values, FEEL's own evaluator gives the result. Quantities go through
`operations`. Any other result is unknown: a variable that the same operation on the same operands
shares. So what holds for all values of those variables is proved, and the engine judges the rest.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from itertools import product
from typing import cast

from kb.errors import LimitError
from kb.rules.feel import Evaluator, Fault, compile_expression
from kb.rules.feel.functions import FUNCTIONS
from kb.rules.model import expression as tree
from kb.rules.model.expression import Expression, Name
from kb.rules.proofs.algebra import constant, constant_value
from kb.rules.proofs.decimals import number_of
from kb.rules.proofs.operations import OPERATIONS
from kb.rules.proofs.symbolic import (
    FAILURE,
    NULL,
    Form,
    Items,
    Known,
    Quantity,
    Symbolic,
    Symbols,
    always,
    as_quantity,
    known,
    to_value,
    type_of,
)
from kb.rules.proofs.terms import FALSE, Prop
from kb.values.structured import Months

# An operation is worked out for each combination of its operands' forms, up to so many.
MAX_COMBINATIONS = 512
# These make one quantity of all their operands' numbers at once, so that sums keep one form.
_LINEAR = frozenset({"+", "-", "*", "sum", "mean"})
# The operands that make an operation not linear, and how many values of one are worth listing.
_NOT_LINEAR = {"*": (0, 1), "/": (1,), "**": (0,), "modulo": (1,)}
_MAX_LISTED_FACTOR = 50
_OF_ITEMS = frozenset({"count", "sum", "min", "max"})
# These never fail on operands of the types that they take.
TOTAL = frozenset(
    {"+", "<", "<=", ">", ">=", "string length", "upper case", "lower case", "contains"}
    | {"starts with", "ends with", "day of week", "month of year", "day of year", "week of year"}
)
_SAMPLES: dict[type, object] = {
    Decimal: Decimal(1),
    bool: True,
    str: "a",
    date: date(2000, 1, 1),
    datetime: datetime(2000, 1, 1, 1),
    time: time(1),
    timedelta: timedelta(1),
    Months: Months(1),
}


class Applier:
    """Applies the operations of the formula or decision `step`. With `lenient`, a fault is null.

    An operation comes as its `name` in `OPERATIONS`, and as the `node` that the evaluator runs.
    """

    def __init__(self, symbols: Symbols, step: str, *, lenient: bool) -> None:
        self.symbols, self._terms = symbols, symbols.terms
        self._step, self.lenient = step, lenient
        self.failure = NULL if lenient else FAILURE

    def called(self, node: tree.Call, operands: Sequence[Symbolic]) -> Symbolic:
        """Apply a function that may take null, and that only the evaluator knows."""
        if n_combinations(operands) > MAX_COMBINATIONS:
            return self._unknown(node, operands, node.function)
        return self.combined(
            operands, [FAILURE], lambda *forms: self.on_forms(node.function, node, forms)
        )

    def whole(self, node: Expression, scope: Mapping[str, Symbolic]) -> Symbolic:
        """Return the value of a node whose parts are not followed, from the names that it reads."""
        listed = [self._listed(each) for each in scope.values()]
        plain = all(isinstance(form, Known) for value in listed for form, _ in value)
        if not plain or n_combinations(listed) > MAX_COMBINATIONS:
            return self._unknown(node, [*scope.values()], node)

        def evaluate(*forms: Known) -> Symbolic:
            self._terms.budget.check("the proof")
            values = {name: form.value for name, form in zip(scope, forms, strict=True)}
            return always(_evaluated(node, self.lenient, values))

        return self.combined(listed, [], evaluate)

    def applied(self, name: str, node: Expression, operands: list[Symbolic]) -> Symbolic:
        """Apply an operation that is null if an operand is."""
        if n_combinations(operands) > (1 if name in _LINEAR else MAX_COMBINATIONS):
            operands = [self.symbols.as_quantities(each) for each in operands]
        scaling = name == "*" and any(map(_is_fixed, operands))
        if len(operands) == 2 and not scaling:
            # The solver is far better at a few linear cases than at one that is not linear.
            for index in _NOT_LINEAR.get(name, ()):
                listed = self._listed(operands[index], _MAX_LISTED_FACTOR)
                if listed != operands[index]:
                    operands = [*operands[:index], listed, *operands[index + 1 :]]
                    break
        present = [[form for form, _ in each if form not in (FAILURE, NULL)] for each in operands]
        if math.prod(map(len, present)) > MAX_COMBINATIONS:
            return self._unknown(node, operands, name)
        return self.combined(
            operands, [FAILURE, NULL], lambda *forms: self.on_forms(name, node, forms)
        )

    def on_forms(self, name: str, node: Expression, forms: Sequence[Form]) -> Symbolic:
        """Return what a node gives where its operands have these forms."""
        indices = iter(range(len(forms)))
        template = node.with_children(lambda _: Name(str(next(indices))))

        def evaluate(values: Iterable[object]) -> Form:
            return _evaluated(template, self.lenient, {str(i): v for i, v in enumerate(values)})

        if all(isinstance(form, Known) for form in forms):
            self._terms.budget.check("the proof")
            return always(evaluate(cast(Known, form).value for form in forms))
        if len(forms) == 1 and isinstance(forms[0], Items) and name in _OF_ITEMS:
            return self._of_items(name, forms[0])
        # Values of the same types show an operation that does not take these types.
        sample, kinds = None, [kind for form in forms if (kind := scalar_type(form))]
        # What a function makes of one text tells nothing of other texts.
        parses_text = str in kinds and isinstance(node, tree.Call) and name not in TOTAL
        if len(kinds) == len(forms) and not parses_text:
            sample = evaluate(_SAMPLES[each] for each in kinds)
            if sample in (FAILURE, NULL):
                return always(sample)
        quantities = [as_quantity(form) for form in forms]
        if not self.lenient and timedelta in kinds:
            # Only DMN drops the hours of a duration that moves a date.
            quantities = [q and replace(q, type=type_of(q) or q.type) for q in quantities]
        followed = name in OPERATIONS and all(quantities)
        if followed and (result := OPERATIONS[name](self.symbols, *quantities)):
            return self.symbols.union((self.failure if f == FAILURE else f, p) for f, p in result)
        operands = [always(form) for form in forms]
        listed = [self._listed(each) for each in operands]
        if listed != operands and n_combinations(listed) <= MAX_COMBINATIONS:
            return self.combined(listed, [], lambda *some: self.on_forms(name, node, some))
        kind = type_of(sample) if sample and name in TOTAL else None
        kind = kind if kind in (str, bool, Decimal) else None
        return self._unknown(node, operands, template, kind)

    def _of_items(self, name: str, items: Items) -> Symbolic:
        """Apply a function to a list whose entries come and go."""
        symbols, terms = self.symbols, self._terms
        present = [there for there, _ in items.entries]
        if name == "count":
            count = symbols.algebra.counts_before(present)[-1]
            return always(Quantity(Decimal, number_of(len(present))._replace(value=count)))
        node = tree.Call(name, (Name("so far"), Name("item")))
        null = terms.any(terms.all([there, item.where(NULL)]) for there, item in items.entries)
        result = always(known(Decimal(0)) if name == "sum" else NULL)
        for (there, item), earlier in zip(items.entries, terms.any_before(present), strict=False):
            if name == "sum":
                amount = symbols.select([(there, item), (-there, always(known(Decimal(0))))])
                result = self.applied(name, node, [result, amount])
            else:
                both = self.applied(name, node, [result, item])
                taken = symbols.select([(earlier, both), (-earlier, item)])
                result = symbols.select([(there, taken), (-there, result)])
        return self.first_of([(terms.any([null, -terms.any(present)]), NULL)], result)

    def _listed(self, value: Symbolic, most: int = MAX_COMBINATIONS) -> Symbolic:
        """Turn a whole number of a small range into one form for each of its values."""
        forms: list[tuple[Form, Prop]] = []
        for form, prop in value:
            if not isinstance(form, Quantity) or form.type is not Decimal:
                forms.append((form, prop))
                continue
            number, compare = form.number, self.symbols.algebra.compare
            if (fixed := constant_value(number.value)) is not None and number.places < math.inf:
                forms.append((known(to_value(Decimal, fixed)), prop))
            elif number.places == 0 and 2 * number.size < most:
                for each in range(-int(number.size), int(number.size) + 1):
                    equal = compare("=", number.value, constant(each))
                    forms.append((known(Decimal(each)), self._terms.all([prop, equal])))
            else:
                forms.append((form, prop))
        return Symbolic(tuple(forms))

    def combined(
        self, operands: Sequence[Symbolic], ending: Sequence[Form], apply: Callable[..., Symbolic]
    ) -> Symbolic:
        """Apply a function to each combination of forms. A form in `ending` is the result."""
        terms, options = self._terms, []
        others = [[pair for pair in each if pair[0] not in ending] for each in operands]
        for pairs in product(*others):
            if (prop := terms.all(prop for _, prop in pairs)) != FALSE:
                options.append((prop, apply(*(form for form, _ in pairs))))
        result = options[0][1] if len(options) == 1 else self.symbols.select(options)
        return self.unless(operands, ending, result)

    def unless(
        self, operands: Sequence[Symbolic], ending: Sequence[Form], result: Symbolic
    ) -> Symbolic:
        """Return the first form of `ending` that an operand has, and else `result`."""
        where = [self._terms.any(each.where(form) for each in operands) for form in ending]
        return self.first_of([*zip(where, ending, strict=True)], result)

    def first_of(self, options: Sequence[tuple[Prop, Form]], otherwise: Symbolic) -> Symbolic:
        """Return the first form whose proposition holds, and else `otherwise`."""
        if all(prop == FALSE for prop, _ in options):
            return otherwise
        *before, some = self._terms.any_before(prop for prop, _ in options)
        firsts = [
            (self._terms.all([prop, -earlier]), always(form))
            for (prop, form), earlier in zip(options, before, strict=True)
        ]
        return self.symbols.select([*firsts, (-some, otherwise)])

    def _unknown(
        self, node: Expression, operands: Sequence[Symbolic], key: object, kind: type | None = None
    ) -> Symbolic:
        """Return the result of an operation that is not followed; of this `kind`, if it has one."""
        constants = (each.value for each in node.walk() if isinstance(each, tree.Constant))
        self.symbols.mentioned |= {each: None for each in constants if isinstance(each, str)}
        forms: list[type | Form] = [kind] if kind else [*_result_types(node), NULL]
        may_fail = not self.lenient or any(each.where(FAILURE) != FALSE for each in operands)
        if may_fail and not kind:
            forms.append(FAILURE)
        reason = f"the prover cannot follow {_described(node)} in {self._step}"
        return self.symbols.unknown((self.lenient, key, *operands), reason, forms)


@lru_cache(maxsize=1024)
def _compiled(node: Expression, lenient: bool) -> Evaluator:
    return compile_expression(node, lenient=lenient)


def _evaluated(node: Expression, lenient: bool, scope: dict[str, object]) -> Form:
    try:
        return known(_compiled(node, lenient)(scope))
    except (Fault, LimitError):
        return FAILURE


def _result_types(node: Expression) -> list[type]:
    """Return the types that a node's value may have. `object` stands for all the others."""
    types: set[type] = {object}
    if isinstance(node, tree.Compare | tree.In | tree.InstanceOf):
        types = {bool}
    elif isinstance(node, tree.Arithmetic) and node.op == "**":
        types = {Decimal}
    elif isinstance(node, tree.Call) and node.function in FUNCTIONS:
        results = (each for form in FUNCTIONS[node.function] for each in form.result)
        types = {Decimal if each is int else each for each in results} - {type(None)}
    plain: list[type] = [Decimal, str, bool]
    if object in types:
        return [*plain, object]
    return [each for each in plain if each in types] + ([object] if types - {*plain} else [])


def _described(node: Expression) -> str:
    if isinstance(node, tree.Call):
        return f"the function {node.function}"
    if isinstance(node, tree.Arithmetic | tree.Compare):
        return f"'{node.op.replace('**', '^')}'"
    return {tree.Loop: "a loop", tree.Filter: "a filter"}.get(type(node), "an expression")


def n_combinations(operands: Iterable[Symbolic]) -> int:
    return math.prod(len(each.forms) for each in operands)


def _is_fixed(value: Symbolic) -> bool:
    """Return whether each of a value's forms is one plain value."""
    quantities = (form for form, _ in value if isinstance(form, Quantity))
    return all(constant_value(each.number.value) is not None for each in quantities)


def scalar_type(form: Form) -> type | None:
    """Return the class of a text, truth value or quantity; None for any other form."""
    if type_of(form) in (str, bool):
        return type_of(form)
    quantity = as_quantity(form)
    return quantity.type if quantity else None
