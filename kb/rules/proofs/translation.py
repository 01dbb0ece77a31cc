"""From an expression tree to its value in every case."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import date, datetime, time
from decimal import Decimal

from kb.rules.model import expression as tree
from kb.rules.model.expression import CLOCK, Comparison, Expression, Name, free_names
from kb.rules.proofs.applying import MAX_COMBINATIONS, TOTAL, Applier, n_combinations, scalar_type
from kb.rules.proofs.decimals import Number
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
    always,
    as_fields,
    as_items,
    as_quantity,
    known,
    truth,
    type_of,
)
from kb.rules.proofs.terms import FALSE, TRUE

# Gives the value of a `Name`, or of a node that is no part of FEEL.
Scope = Callable[[Expression], Symbolic]

_MAX_CALL_DEPTH = 6
# These give the same for a list as for its items one by one.
_OF_A_LIST = frozenset({"sum", "mean", "product", "min", "max"})


class Translator:
    """Translates the expressions of one step, within `depth` calls of its functions."""

    def __init__(self, applier: Applier, scope: Scope, depth: int = 0) -> None:
        self._applier, self._scope, self._depth = applier, scope, depth
        self._symbols, self._terms = applier.symbols, applier.symbols.terms
        self._lenient = applier.lenient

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
        strict = not self._lenient and tree.NULL not in (node.left, node.right)
        return self._compared(node.op, self.value(node.left), self.value(node.right), strict)

    def _in(self, node: tree.In) -> Symbolic:
        operand = self.value(node.operand)
        strict = not self._lenient and tree.NULL not in node.walk()
        passed = (self._passes(operand, test, strict) for test in node.tests)
        result = self._junction(passed, settling=YES, neutral=NO)
        return self._applier.unless([operand], [FAILURE, NULL] if strict else [FAILURE], result)

    def _list(self, node: tree.ListOf) -> Symbolic:
        items = [self.value(each) for each in node.items]
        form: Form = Items(tuple((TRUE, each) for each in items))
        if (plain := _plain_values(items)) is not None:
            form = known(plain)
        return self._applier.unless(items, [FAILURE], always(form))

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
        return self._applier.unless([*fields.values()], [FAILURE], always(form))

    def _path(self, node: tree.Path) -> Symbolic:
        def field(form: Form) -> Symbolic:
            if (fields := as_fields(form)) is not None:
                return fields.get(node.key, always(NULL))
            given = self._symbols.field_of_case(form, node.key)
            return given or self._applier.applied(f".{node.key}", node, [always(form)])

        return self._symbols.select((prop, field(form)) for form, prop in self.value(node.operand))

    def _call(self, node: tree.Call) -> Symbolic:
        name, arguments = node.function, node.arguments
        if name in ("now", "today") and not arguments:
            clock = self._scope(Name(CLOCK))
            today = tree.Call("date", (node,))
            return clock if name == "now" else self._applier.applied("date", today, [clock])
        if len(arguments) == 1 and name == "not":
            return self._not(tree.Not(arguments[0]))
        match arguments:
            case (tree.ListOf(items),) if name in _OF_A_LIST and len(items) > 1:
                return self._call(replace(node, arguments=items))
        if name in OPERATIONS or name in TOTAL or (name, len(arguments)) == ("count", 1):
            return self._operation(name, node)
        if name == "list contains" and len(arguments) == 2:
            operands = [self.value(each) for each in arguments]
            return self._applier.combined(
                operands, [FAILURE], lambda *forms: self._contains(node, *forms)
            )
        operands = [self.value(each) for each in arguments]
        if any(isinstance(form, Closure) for each in operands for form, _ in each):
            return self._whole(node)
        return self._applier.called(node, operands)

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
        return self._applier.unless([*arguments.values()], [FAILURE], inner.value(definition.body))

    def _whole(self, node: Expression) -> Symbolic:
        """Translate a node whose parts are not followed, from the names that it reads."""
        scope = {name: self._scope(Name(name)) for name in free_names(node)}
        return self._applier.whole(node, scope)

    # Logic

    def _as_truth(self, value: Symbolic) -> Symbolic:
        kept = (YES, NO, NULL, FAILURE)
        if all(form in kept for form, _ in value):
            return value
        return self._symbols.union((f if f in kept else self._applier.failure, p) for f, p in value)

    def _junction(self, operands: Iterable[Symbolic], settling: Known, neutral: Known) -> Symbolic:
        """`and` or `or`, from the left. The first operand that settles it or fails ends it."""
        terms, values = self._terms, [self._as_truth(each) for each in operands]
        settled, failed = [each.where(settling) for each in values], FALSE
        for value, settles in zip(reversed(values), reversed(settled), strict=True):
            if failed != FALSE or value.where(FAILURE) != FALSE:
                failed = terms.any([value.where(FAILURE), terms.all([-settles, failed])])
        done, null = terms.any(settled), terms.any(each.where(NULL) for each in values)
        return self._applier.first_of(
            [(failed, FAILURE), (done, settling), (null, NULL)], always(neutral)
        )

    def _compared(self, op: Comparison, left: Symbolic, right: Symbolic, strict: bool) -> Symbolic:
        """Compare two values. If `strict`, even a test of equality with null gives null."""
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
            return (
                self._applier.on_forms(op, node, [one, other])
                if ordered is None
                else truth(ordered)
            )

        operands = [left, right]
        if n_combinations(operands) > MAX_COMBINATIONS:
            operands = [self._symbols.as_quantities(each) for each in operands]
        ending: list[Form] = [FAILURE, NULL] if strict or op not in ("=", "!=") else [FAILURE]
        return self._applier.combined(operands, ending, compare)

    def _to_the_second(self, form: Form) -> Form:
        """In DMN, times are equal if they fall in the same second."""
        quantity = as_quantity(form)
        if quantity is None or quantity.type not in (datetime, time):
            return form
        return Quantity(quantity.type, Number(self._symbols.algebra.floor(quantity.number.value)))

    def _passes(self, value: Symbolic, test: Expression, strict: bool) -> Symbolic:
        if isinstance(test, tree.UnaryTest):
            return self._compared(test.op, value, self.value(test.operand), strict=False)
        if isinstance(test, tree.Between):
            above: Comparison = ">=" if test.low_included else ">"
            below: Comparison = "<=" if test.high_included else "<"
            ends = [
                self._compared(above, value, self.value(test.low), strict=True),
                self._compared(below, value, self.value(test.high), strict=True),
            ]
            both = self._junction(ends, settling=NO, neutral=YES)
            return self._applier.unless(ends, [FAILURE, NULL], both)
        node = tree.In(Name("value"), (Name("test"),))

        def passes(form: Form, against: Form) -> Symbolic:
            if _is_scalar(against):
                return self._compared("=", always(form), always(against), strict)
            items = as_items(against)
            scalars = items and all(_is_scalar(f) for _, item in items.entries for f, _ in item)
            if scalars and _is_scalar(form):
                return self._contains(node, against, form)
            return self._applier.on_forms("in", node, [form, against])

        return self._applier.combined([value, self.value(test)], [FAILURE], passes)

    def _contains(self, node: Expression, container: Form, item: Form) -> Symbolic:
        if (items := as_items(container)) is None:
            return self._applier.on_forms("list contains", node, [container, item])
        matches = ([there, self._symbols.same(each, always(item))] for there, each in items.entries)
        return truth(self._terms.any(map(self._terms.all, matches)))

    def _operation(self, name: str, node: Expression) -> Symbolic:
        return self._applier.applied(name, node, [self.value(each) for each in node.children()])

    def _within(self, names: dict[str, Symbolic], depth: int) -> "Translator":
        def scope(node: Expression) -> Symbolic:
            local = isinstance(node, Name) and names.get(node.name)
            return local or self._scope(node)

        return Translator(self._applier, scope, depth)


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


def _plain_values(values: Iterable[Symbolic]) -> list[object] | None:
    """Return the values, if each is the same in every case."""
    forms = [each.forms[0][0] if len(each.forms) == 1 else None for each in values]
    plain = [form.value for form in forms if isinstance(form, Known)]
    return plain if len(plain) == len(forms) else None


def _is_scalar(form: Form) -> bool:
    return form == NULL or scalar_type(form) is not None


def _conforms(value: Symbolic, wanted: tree.FeelType) -> bool:
    """Return whether a value needs no conversion to be of a type."""
    classes = {"number": Decimal, "string": str, "boolean": bool, "date": date}
    fitting = (
        f in (NULL, FAILURE) or scalar_type(f) is classes.get(wanted.name, Form) for f, _ in value
    )
    return wanted == tree.ANY or all(fitting)
