"""Tables and conversions as plain FEEL, for where they cannot be rules, as within a function."""

from collections.abc import Sequence

from kb.errors import RuleError
from kb.exchange.dmn_reader.binding import bind, let, record
from kb.exchange.dmn_reader.cells import listed_values
from kb.exchange.dmn_reader.tables import TESTED, Table, Typed
from kb.rules.feel import parse_expression
from kb.rules.model import expression as tree
from kb.rules.model.expression import ANY, NULL, TRUE, Constant, Expression
from kb.rules.policies.logic import all_of, number

_HITS, _VALUE = tree.Name("hits"), tree.Name("value")
_EMPTY = tree.ListOf(())


def expanded(node: Expression) -> Expression:
    """Return a tree with the same value, and only the nodes of FEEL. Raises RuleError."""
    if isinstance(node, Table):
        return expanded(_table(node))
    if not isinstance(node, Typed):
        return node.with_children(expanded)
    value, item = expanded(node.operand), node.type
    if item.feel != ANY:
        value = tree.Invoke(tree.Lambda((_VALUE.name,), (item.feel,), _VALUE), (value,))
    return value if item.allowed == TRUE else of_subject(tree.If(item.allowed, TESTED, NULL), value)


def of_subject(node: Expression, subject: Expression) -> Expression:
    """Return a tree about `TESTED` as one about `subject`, copying that only while it is small."""
    n_uses = sum(each == TESTED for each in node.walk())
    is_small = n_uses < 2 or sum(1 for _ in subject.walk()) <= 50
    values = {TESTED.name: subject}
    return bind(node, values) if is_small else let(values, node)


def output_orders(table: Table) -> dict[int, list[object]]:
    """Return, for each output that lists its values, these from the most important down."""
    orders = {index: listed_values(each.type.allowed) for index, each in enumerate(table.outputs)}
    if not any(orders.values()):
        raise RuleError(f"the hit policy {table.hit_policy} needs a list of output values")
    return {index: order for index, order in orders.items() if order}


def _table(table: Table) -> Expression:
    subjects = {f"(input {index + 1})": each.subject for index, each in enumerate(table.columns)}
    names = [tree.Name(name) for name in subjects]
    allowed = _all([each.type.allowed for each in table.columns], names)
    rows = [
        tree.If(_all(row.tests, names), tree.ListOf((_result(table, row.results),)), _EMPTY)
        for row in table.rows
    ]
    hits: Expression = tree.Call("concatenate", (*rows, _EMPTY))
    if table.hits.ranking == "outputs":
        precedes = tree.Compare("<", _rank(table, tree.Name("a")), _rank(table, tree.Name("b")))
        hits = tree.Call("sort", (hits, tree.Lambda(("a", "b"), (ANY, ANY), precedes)))
    result = parse_expression(table.hits.formula)
    bound = {_HITS.name: hits}
    if table.has_default:
        bound["(default)"] = _result(table, [each.default or NULL for each in table.outputs])
        none = tree.Compare("=", _HITS, _EMPTY)
        result = tree.If(none, tree.Name("(default)"), result)
    result = let(bound, result)
    return let(subjects, result if allowed == TRUE else tree.If(allowed, result, NULL))


def _all(tests: Sequence[Expression], subjects: Sequence[Expression]) -> Expression:
    return all_of(map(of_subject, tests, subjects))


def _result(table: Table, values: Sequence[Expression]) -> Expression:
    return values[0] if len(values) == 1 else record([each.name for each in table.outputs], values)


def _rank(table: Table, hit: Expression) -> Expression:
    """Return a number that is lower for a hit whose outputs come earlier in their lists."""
    rank: Expression = number(0)
    for index, order in output_orders(table).items():
        value = hit if len(table.outputs) == 1 else tree.Path(hit, table.outputs[index].name)
        values = tree.ListOf((*map(Constant, order), NULL))
        position = tree.Call("min", (tree.Call("index of", (values, value)),))
        shifted = tree.Arithmetic("*", rank, number(len(order) + 2))
        rank = tree.Arithmetic("+", shifted, position)
    return rank
