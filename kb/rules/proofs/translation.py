"""From an expression tree to its value in every case.

Where the operands are plain values, FEEL's own evaluator gives the result. Quantities go through
`operations`. Any other result is unknown: a variable that the same operation on the same operands
shares. So what holds for all values of those variables is proved, and the engine judges the rest.
"""

import math
from collections.abc import Callable, Iterable, Sequence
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
from kb.rules.model.expression import CLOCK, Comparison, Expression, Name, free_names
from kb.rules.proofs.algebra import constant, constant_value
from kb.rules.proofs.decimals import Number, number_of
from kb.rules.proofs.operations import OPERATIONS
from kb.rules.proofs.symbolic import (
    FAILURE,
    NO,
    NULL,
    YES,
    Closure,
    Form,
    Items,
    Known,
    Quantity,
    Record,
    Symbolic,
    Symbols,
    Text,
    always,
    as_fields,
    as_items,
    as_quantity,
    known,
    to_value,
    truth,
    type_of,
)
from kb.rules.proofs.terms import FALSE, TRUE, Prop
from kb.values.structured import Months

# Gives the value of a `Name`, or of a node that is no part of FEEL.
Scope = Callable[[Expression], Symbolic]

# An operation is worked out for each combination of its operands' forms, up to so many.
_MAX_COMBINATIONS = 512
_MAX_CALL_DEPTH = 6
# These make one quantity of all their operands' numbers at once, so that sums keep one form.
_LINEAR = frozenset({"+", "-", "*", "sum", "mean"})
# The operands that make an operation not linear, and how many values of one are worth listing.
_NOT_LINEAR, _MAX_LISTED_FACTOR = {"*": (0, 1), "/": (1,), "**": (0,), "modulo": (1,)}, 50
_OF_A_LIST = frozenset({"sum", "mean", "product", "min", "max"})
# These never fail on operands of the types that they take.
_TOTAL = frozenset(
    {"+", "<", "<=", ">", ">=", "string length", "upper case", "lower case", "contains"}
    | {"starts with", "ends with", "day of week", "month of year", "day of year", "week of year"}
)
_SAMPLES: dict[type, object] = {
    Decimal: Decimal(1),
    str: "a",
    date: date(2000, 1, 1),
    datetime: datetime(2000, 1, 1, 1),
    time: time(1),
    timedelta: timedelta(1),
    Months: Months(1),
}


class Translator:
    """Translates the expressions of the step `name`. With `lenient`, a fault is null."""

    def __init__(
        self, symbols: Symbols, name: str, scope: Scope, *, lenient: bool = False, depth: int = 0
    ) -> None:
        self._symbols, self._terms = symbols, symbols.terms
        self._scope, self._lenient, self._depth = scope, lenient, depth
        self._name = name
        self._failure = NULL if lenient else FAILURE

    def value(self, node: Expression) -> Symbolic:
        """Return the value of an expression in every case."""
        translate = _TRANSLATIONS.get(type(node))
        return translate(self, node) if translate else self._scope(node)

    def _constant(self, node: tree.Constant) -> Symbolic:
        return always(known(node.value))

    def _arithmetic(self, node: tree.Arithmetic) -> Symbolic:
        return self._operation(node.op, node)

    def _negate(self, node: tree.Negate) -> Symbolic:
        return self._operation("negate", node)

    def _not(self, node: tree.Not) -> Symbolic:
        swapped: dict[Form, Form] = {YES: NO, NO: YES}
        operand = self._as_truth(self.value(node.operand))
        return Symbolic(tuple((swapped.get(form, form), prop) for form, prop in operand))

    def _and(self, node: tree.And) -> Symbolic:
        return self._junction(map(self.value, node.operands), settling=NO, neutral=YES)

    def _or(self, node: tree.Or) -> Symbolic:
        return self._junction(map(self.value, node.operands), settling=YES, neutral=NO)

    def _if(self, node: tree.If) -> Symbolic:
        options = []
        for form, prop in self._as_truth(self.value(node.condition)):
            if form == YES:
                options.append((prop, self.value(node.then)))
            elif form == NO or (self._lenient and form == NULL):
                options.append((prop, self.value(node.otherwise)))
            else:
                options.append((prop, always(form)))
        return self._symbols.select(options)

    def _compare(self, node: tree.Compare) -> Symbolic:
        spreads = not self._lenient and tree.NULL not in (node.left, node.right)
        return self._compared(node.op, self.value(node.left), self.value(node.right), spreads)

    def _in(self, node: tree.In) -> Symbolic:
        operand = self.value(node.operand)
        spreads = not self._lenient and tree.NULL not in node.walk()
        passed = (self._passes(operand, test, spreads) for test in node.tests)
        result = self._junction(passed, settling=YES, neutral=NO)
        return self._unless([operand], [FAILURE, NULL] if spreads else [FAILURE], result)

    def _list(self, node: tree.ListOf) -> Symbolic:
        items = [self.value(each) for each in node.items]
        form: Form = Items(tuple((TRUE, each) for each in items))
        if (plain := _plain_values(items)) is not None:
            form = known(plain)
        return self._unless(items, [FAILURE], always(form))

    def _context(self, node: tree.Context) -> Symbolic:
        if len(set(node.keys)) < len(node.keys) or tree.Lambda in map(type, node.values):
            return self._whole(node)
        fields: dict[str, Symbolic] = {}
        inner = self._within(fields, self._depth)
        for key, value in zip(node.keys, node.values, strict=True):
            fields[key] = inner.value(value)
        form: Form = Record(tuple(fields.items()))
        if (plain := _plain_values(fields.values())) is not None:
            form = known(dict(zip(fields, plain, strict=True)))
        return self._unless([*fields.values()], [FAILURE], always(form))

    def _path(self, node: tree.Path) -> Symbolic:
        def field(form: Form) -> Symbolic:
            if (fields := as_fields(form)) is not None:
                return fields.get(node.key, always(NULL))
            given = self._symbols.field_of_case(form, node.key)
            return given or self._applied(f".{node.key}", node, [always(form)])

        return self._symbols.select((prop, field(form)) for form, prop in self.value(node.operand))

    def _call(self, node: tree.Call) -> Symbolic:
        name, arguments = node.function, node.arguments
        if name in ("now", "today") and not arguments:
            clock = self._scope(Name(CLOCK))
            today = tree.Call("date", (node,))
            return clock if name == "now" else self._applied("date", today, [clock])
        if len(arguments) == 1 and name == "not":
            return self._not(tree.Not(arguments[0]))
        match arguments:
            case (tree.ListOf(items),) if name in _OF_A_LIST and len(items) > 1:
                return self._call(replace(node, arguments=items))
        if name in OPERATIONS or name in _TOTAL or (name, len(arguments)) == ("count", 1):
            return self._operation(name, node)
        if name == "list contains" and len(arguments) == 2:
            operands = [self.value(each) for each in arguments]
            return self._combined(operands, [FAILURE], lambda *forms: self._contains(node, *forms))
        operands = [self.value(each) for each in arguments]
        if any(isinstance(form, Closure) for each in operands for form, _ in each):
            return self._whole(node)
        if _n_combinations(operands) > _MAX_COMBINATIONS:
            return self._unknown(node, operands, name)
        return self._combined(operands, [FAILURE], lambda *forms: self._on_forms(name, node, forms))

    def _lambda(self, node: tree.Lambda) -> Symbolic:
        captured = tuple((name, self._scope(Name(name))) for name in free_names(node))
        return always(Closure(node, captured))

    def _invoke(self, node: tree.Invoke) -> Symbolic:
        [(closure, _), *others] = self.value(node.function)
        if others or not isinstance(closure, Closure) or self._depth >= _MAX_CALL_DEPTH:
            return self._whole(node)
        definition, given = closure.definition, node.keys or closure.definition.parameters
        if sorted(given) != sorted(definition.parameters) or len(given) != len(node.arguments):
            return self._whole(node)
        arguments = dict(zip(given, map(self.value, node.arguments), strict=True))
        typed = zip(definition.parameters, definition.types, strict=True)
        if not all(_conforms(arguments[name], wanted) for name, wanted in typed):
            return self._whole(node)
        self._terms.budget.check("the proof")
        inner = self._within(dict(closure.captured) | arguments, self._depth + 1)
        return self._unless([*arguments.values()], [FAILURE], inner.value(definition.body))

    def _whole(self, node: Expression) -> Symbolic:
        """Translate a node whose parts are not followed, from the names that it reads."""
        names = free_names(node)
        values = [self._scope(Name(name)) for name in names]
        listed = [self._listed(each) for each in values]
        plain = all(isinstance(form, Known) for value in listed for form, _ in value)
        if not plain or _n_combinations(listed) > _MAX_COMBINATIONS:
            return self._unknown(node, values, node)

        def evaluate(*forms: Known) -> Symbolic:
            self._terms.budget.check("the proof")
            scope = {name: form.value for name, form in zip(names, forms, strict=True)}
            return always(_evaluated(node, self._lenient, scope))

        return self._combined(listed, [], evaluate)

    # Logic

    def _as_truth(self, value: Symbolic) -> Symbolic:
        kept = (YES, NO, NULL, FAILURE)
        if all(form in kept for form, _ in value):
            return value
        return self._symbols.union((f if f in kept else self._failure, p) for f, p in value)

    def _junction(self, operands: Iterable[Symbolic], settling: Known, neutral: Known) -> Symbolic:
        """`and` or `or`, from the left. The first operand that settles it or fails ends it."""
        terms, values = self._terms, [self._as_truth(each) for each in operands]
        settled, failed = [each.where(settling) for each in values], FALSE
        for value, settles in zip(reversed(values), reversed(settled), strict=True):
            if failed != FALSE or value.where(FAILURE) != FALSE:
                failed = terms.any([value.where(FAILURE), terms.all([-settles, failed])])
        done, null = terms.any(settled), terms.any(each.where(NULL) for each in values)
        return self._first_of([(failed, FAILURE), (done, settling), (null, NULL)], always(neutral))

    def _compared(self, op: Comparison, left: Symbolic, right: Symbolic, spreads: bool) -> Symbolic:
        node = tree.Compare(op, Name("left"), Name("right"))

        def compare(one: Form, other: Form) -> Symbolic:
            if op in ("=", "!="):
                alike = type_of(one) is type_of(other) and type_of(one) in (str, bool, list)
                if alike or NULL in (one, other):
                    equal = self._symbols.equal(one, other)
                    return truth(equal if op == "=" else -equal)
                if self._lenient:
                    one, other = self._to_the_second(one), self._to_the_second(other)
            ordered = self._symbols.order(op, one, other)
            return self._on_forms(op, node, [one, other]) if ordered is None else truth(ordered)

        operands = [left, right]
        if _n_combinations(operands) > _MAX_COMBINATIONS:
            operands = [self._symbols.as_quantities(each) for each in operands]
        ending: list[Form] = [FAILURE, NULL] if spreads or op not in ("=", "!=") else [FAILURE]
        return self._combined(operands, ending, compare)

    def _to_the_second(self, form: Form) -> Form:
        """In DMN, times are equal if they fall in the same second."""
        quantity = as_quantity(form)
        if quantity is None or quantity.type not in (datetime, time):
            return form
        return Quantity(quantity.type, Number(self._symbols.algebra.floor(quantity.number.value)))

    def _passes(self, value: Symbolic, test: Expression, spreads: bool) -> Symbolic:
        if isinstance(test, tree.UnaryTest):
            return self._compared(test.op, value, self.value(test.operand), spreads=False)
        if isinstance(test, tree.Between):
            ends = [
                self._compared(
                    ">=" if test.low_included else ">", value, self.value(test.low), True
                ),
                self._compared(
                    "<=" if test.high_included else "<", value, self.value(test.high), True
                ),
            ]
            both = self._junction(ends, settling=NO, neutral=YES)
            return self._unless(ends, [FAILURE, NULL], both)
        node = tree.In(Name("value"), (Name("test"),))

        def passes(form: Form, against: Form) -> Symbolic:
            if type_of(against) in (list, None) or not _is_scalar(against):
                scalars = (items := as_items(against)) and all(
                    _is_scalar(each) for _, item in items.entries for each, _ in item
                )
                if scalars and _is_scalar(form):
                    return self._contains(node, against, form)
                return self._on_forms("in", node, [form, against])
            return self._compared("=", always(form), always(against), spreads)

        return self._combined([value, self.value(test)], [FAILURE], passes)

    def _contains(self, node: Expression, container: Form, item: Form) -> Symbolic:
        if (items := as_items(container)) is None:
            return self._on_forms("list contains", node, [container, item])
        matches = ([there, self._symbols.same(each, always(item))] for there, each in items.entries)
        return truth(self._terms.any(map(self._terms.all, matches)))

    # Operations

    def _operation(self, name: str, node: Expression) -> Symbolic:
        return self._applied(name, node, [self.value(each) for each in node.children()])

    def _applied(self, name: str, node: Expression, operands: list[Symbolic]) -> Symbolic:
        """Apply an operation that is null if an operand is."""
        n_combinations = _n_combinations(operands)
        if n_combinations > (1 if name in _LINEAR else _MAX_COMBINATIONS):
            operands = [self._symbols.as_quantities(each) for each in operands]
        if (
            len(operands) == 2
            and name in _NOT_LINEAR
            and (name != "*" or not any(map(_is_fixed, operands)))
        ):
            # The solver is far better at a few linear cases than at one that is not linear.
            for index in _NOT_LINEAR[name]:
                listed = self._listed(operands[index], _MAX_LISTED_FACTOR)
                if listed != operands[index]:
                    operands = [listed if i == index else each for i, each in enumerate(operands)]
                    break
        present = [[form for form, _ in each if form not in (FAILURE, NULL)] for each in operands]
        if math.prod(map(len, present)) > _MAX_COMBINATIONS:
            return self._unknown(node, operands, name)
        return self._combined(
            operands, [FAILURE, NULL], lambda *forms: self._on_forms(name, node, forms)
        )

    def _on_forms(self, name: str, node: Expression, forms: Sequence[Form]) -> Symbolic:
        """Return what a node gives where its operands have these forms."""
        indices = iter(range(len(forms)))
        template = node.with_children(lambda _: Name(str(next(indices))))

        def evaluate(values: Iterable[object]) -> Form:
            return _evaluated(template, self._lenient, {str(i): v for i, v in enumerate(values)})

        if all(isinstance(form, Known) for form in forms):
            self._terms.budget.check("the proof")
            return always(evaluate(cast(Known, form).value for form in forms))
        if len(forms) == 1 and isinstance(forms[0], Items) and (found := self._of(name, forms[0])):
            return found
        # Values of the same types show an operation that does not take these types.
        sample, kinds = None, [_sample_type(form) for form in forms]
        if all(kinds) and (str not in kinds or name in _TOTAL or not isinstance(node, tree.Call)):
            sample = evaluate(True if each is bool else _SAMPLES[each] for each in kinds)  # type: ignore[index]
            if sample in (FAILURE, NULL):
                return always(sample)
        quantities = [as_quantity(form) for form in forms]
        if not self._lenient and timedelta in kinds:
            # Only DMN drops the hours of a duration that moves a date.
            quantities = [q and replace(q, type=type_of(q) or q.type) for q in quantities]
        followed = name in OPERATIONS and all(quantities)
        if followed and (result := OPERATIONS[name](self._symbols, *quantities)):
            return self._symbols.union((self._failure if f == FAILURE else f, p) for f, p in result)
        operands = [always(form) for form in forms]
        listed = [self._listed(each) for each in operands]
        if listed != operands and _n_combinations(listed) <= _MAX_COMBINATIONS:
            return self._combined(listed, [], lambda *some: self._on_forms(name, node, some))
        kind = type_of(sample) if sample and name in _TOTAL else None
        return self._unknown(
            node, operands, template, kind if kind in (str, bool, Decimal) else None
        )

    def _of(self, name: str, items: Items) -> Symbolic | None:
        """Apply a function to a list whose entries come and go."""
        symbols, terms = self._symbols, self._terms
        present = [there for there, _ in items.entries]
        if name == "count":
            count = symbols.algebra.counts_before(present)[-1]
            return always(Quantity(Decimal, number_of(len(present))._replace(value=count)))
        if name not in ("sum", "min", "max"):
            return None
        node = tree.Call(name, (Name("so far"), Name("item")))
        null = terms.any(terms.all([there, item.where(NULL)]) for there, item in items.entries)
        result = always(known(Decimal(0)) if name == "sum" else NULL)
        for (there, item), earlier in zip(items.entries, terms.any_before(present), strict=False):
            if name == "sum":
                amount = symbols.select([(there, item), (-there, always(known(Decimal(0))))])
                result = self._applied(name, node, [result, amount])
            else:
                both = self._applied(name, node, [result, item])
                taken = symbols.select([(earlier, both), (-earlier, item)])
                result = symbols.select([(there, taken), (-there, result)])
        return self._first_of([(terms.any([null, -terms.any(present)]), NULL)], result)

    def _listed(self, value: Symbolic, most: int = _MAX_COMBINATIONS) -> Symbolic:
        """Turn a whole number of a small range into one form for each of its values."""
        forms: list[tuple[Form, Prop]] = []
        for form, prop in value:
            if not isinstance(form, Quantity) or form.type is not Decimal:
                forms.append((form, prop))
                continue
            number, compare = form.number, self._symbols.algebra.compare
            if (fixed := constant_value(number.value)) is not None and number.places < math.inf:
                forms.append((known(to_value(Decimal, fixed)), prop))
            elif number.places == 0 and 2 * number.size < most:
                for each in range(-int(number.size), int(number.size) + 1):
                    equal = compare("=", number.value, constant(each))
                    forms.append((known(Decimal(each)), self._terms.all([prop, equal])))
            else:
                forms.append((form, prop))
        return Symbolic(tuple(forms))

    # Plumbing

    def _combined(
        self, operands: Sequence[Symbolic], ending: Sequence[Form], apply: Callable[..., Symbolic]
    ) -> Symbolic:
        """Apply a function to each combination of forms. A form in `ending` is the result."""
        terms, options = self._terms, []
        others = [[pair for pair in each if pair[0] not in ending] for each in operands]
        for pairs in product(*others):
            if (prop := terms.all(prop for _, prop in pairs)) != FALSE:
                options.append((prop, apply(*(form for form, _ in pairs))))
        result = options[0][1] if len(options) == 1 else self._symbols.select(options)
        return self._unless(operands, ending, result)

    def _unless(
        self, operands: Sequence[Symbolic], ending: Sequence[Form], result: Symbolic
    ) -> Symbolic:
        """Return the first form of `ending` that an operand has, and else `result`."""
        where = [self._terms.any(each.where(form) for each in operands) for form in ending]
        return self._first_of([*zip(where, ending, strict=True)], result)

    def _first_of(self, options: Sequence[tuple[Prop, Form]], otherwise: Symbolic) -> Symbolic:
        if all(prop == FALSE for prop, _ in options):
            return otherwise
        *before, some = self._terms.any_before(prop for prop, _ in options)
        firsts = [
            (self._terms.all([prop, -earlier]), always(form))
            for (prop, form), earlier in zip(options, before, strict=True)
        ]
        return self._symbols.select([*firsts, (-some, otherwise)])

    def _unknown(
        self, node: Expression, operands: Sequence[Symbolic], key: object, kind: type | None = None
    ) -> Symbolic:
        """Return the result of an operation that is not followed; of this `kind`, if it has one."""
        constants = (each.value for each in node.walk() if isinstance(each, tree.Constant))
        self._symbols.mentioned |= {each: None for each in constants if isinstance(each, str)}
        forms: list[type | Form] = [kind] if kind else [*_result_types(node), NULL]
        if not kind and (
            not self._lenient or any(each.where(FAILURE) != FALSE for each in operands)
        ):
            forms.append(FAILURE)
        reason = f"the prover cannot follow {_described(node)} in {self._name}"
        return self._symbols.unknown((self._lenient, key, *operands), reason, forms)

    def _within(self, names: dict[str, Symbolic], depth: int) -> "Translator":
        def scope(node: Expression) -> Symbolic:
            local = isinstance(node, Name) and names.get(node.name)
            return local or self._scope(node)

        return Translator(self._symbols, self._name, scope, lenient=self._lenient, depth=depth)


_TRANSLATIONS: dict[type, Callable[..., Symbolic]] = {
    tree.Constant: Translator._constant,
    tree.Arithmetic: Translator._arithmetic,
    tree.Negate: Translator._negate,
    tree.Not: Translator._not,
    tree.And: Translator._and,
    tree.Or: Translator._or,
    tree.If: Translator._if,
    tree.Compare: Translator._compare,
    tree.In: Translator._in,
    tree.ListOf: Translator._list,
    tree.Context: Translator._context,
    tree.Path: Translator._path,
    tree.Call: Translator._call,
    tree.Lambda: Translator._lambda,
    tree.Invoke: Translator._invoke,
    **dict.fromkeys(
        [tree.Between, tree.UnaryTest, tree.Filter, tree.Loop, tree.InstanceOf, tree.Steps],
        Translator._whole,
    ),
}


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


def _n_combinations(operands: Iterable[Symbolic]) -> int:
    return math.prod(len(each.forms) for each in operands)


def _is_fixed(value: Symbolic) -> bool:
    """Return whether each of a value's forms is one plain value."""
    quantities = (form for form, _ in value if isinstance(form, Quantity))
    return all(constant_value(each.number.value) is not None for each in quantities)


def _plain_values(values: Iterable[Symbolic]) -> list[object] | None:
    """Return the values, if each is the same in every case."""
    forms = [each.forms[0][0] if len(each.forms) == 1 else None for each in values]
    plain = [form.value for form in forms if isinstance(form, Known)]
    return plain if len(plain) == len(forms) else None


def _sample_type(form: Form) -> type | None:
    if isinstance(form, Text) or type_of(form) in (str, bool):
        return type_of(form)
    quantity = as_quantity(form)
    return quantity.type if quantity else None


def _is_scalar(form: Form) -> bool:
    return form == NULL or _sample_type(form) is not None


def _conforms(value: Symbolic, wanted: tree.FeelType) -> bool:
    """Return whether a value needs no conversion to be of a type."""
    classes = {"number": Decimal, "string": str, "boolean": bool, "date": date}
    fitting = (
        f in (NULL, FAILURE) or _sample_type(f) is classes.get(wanted.name, Form) for f, _ in value
    )
    return wanted == tree.ANY or all(fitting)
