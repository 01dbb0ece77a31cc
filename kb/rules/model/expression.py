"""The expression tree. Formulas parse into it, policies lower to it, and back ends translate it.

Nodes have the meaning that FEEL gives them. `offset` tells where a node stands in its text.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cache
from typing import Literal, Self

Comparison = Literal["=", "!=", "<", "<=", ">", ">="]
Operator = Literal["+", "-", "*", "/", "**"]

# The name under which `now()` and `today()` find the time of a case.
CLOCK = "now()"
# In a filter, the name of the item that is tested. In a loop, that of the results so far.
ITEM, PARTIAL = "item", "partial"


@dataclass(frozen=True)
class Expression:
    """The base of all nodes."""

    offset: int = field(default=0, compare=False, repr=False, kw_only=True)

    def children(self) -> Iterator["Expression"]:
        """Yield the nodes directly below this one."""
        node_class: type = type(self)
        for name in _field_names(node_class):
            part = getattr(self, name)
            for item in part if isinstance(part, tuple) else (part,):
                if isinstance(item, Expression):
                    yield item

    def walk(self) -> Iterator["Expression"]:
        """Yield this node and all below it, in the order of the text."""
        stack = [self]
        while stack:
            yield (node := stack.pop())
            stack += reversed([*node.children()])

    def with_children(self, change: Callable[["Expression"], "Expression"]) -> Self:
        """Return a copy in which `change` has replaced each node directly below this one."""
        changed: dict[str, object] = {}
        node_class: type = type(self)
        for name in _field_names(node_class):
            part = getattr(self, name)
            if isinstance(part, Expression):
                changed[name] = change(part)
            elif isinstance(part, tuple) and part and isinstance(part[0], Expression):
                changed[name] = tuple(map(change, part))
        return replace(self, **changed) if changed else self  # type: ignore[arg-type]


@cache
def _field_names(node_class: type) -> tuple[str, ...]:
    return tuple(each.name for each in fields(node_class) if each.name != "offset")


@dataclass(frozen=True, eq=False)
class Constant(Expression):
    """None, a bool, a `Decimal`, a str, or a date, time or duration."""

    value: object

    # Python holds True equal to 1, and FEEL does not.
    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Constant):
            return False
        return type(self.value) is type(other.value) and self.value == other.value

    def __hash__(self) -> int:
        return hash(self.value)


@dataclass(frozen=True)
class Name(Expression):
    name: str


@dataclass(frozen=True)
class Not(Expression):
    operand: Expression


@dataclass(frozen=True)
class And(Expression):
    operands: tuple[Expression, ...]


@dataclass(frozen=True)
class Or(Expression):
    operands: tuple[Expression, ...]


@dataclass(frozen=True)
class Compare(Expression):
    op: Comparison
    left: Expression
    right: Expression


@dataclass(frozen=True)
class Arithmetic(Expression):
    op: Operator
    left: Expression
    right: Expression


@dataclass(frozen=True)
class Negate(Expression):
    operand: Expression


@dataclass(frozen=True)
class If(Expression):
    condition: Expression
    then: Expression
    otherwise: Expression


@dataclass(frozen=True)
class Call(Expression):
    """A call of a built-in function with positional arguments, such as `sum` or `max`."""

    function: str
    arguments: tuple[Expression, ...]


@dataclass(frozen=True)
class In(Expression):
    """Whether a value passes one of the tests: a `Between`, a `UnaryTest`, a list or a value."""

    operand: Expression
    tests: tuple[Expression, ...]


@dataclass(frozen=True)
class Between(Expression):
    """A range, such as `[1..10)`."""

    low: Expression
    high: Expression
    low_included: bool = True
    high_included: bool = True


@dataclass(frozen=True)
class UnaryTest(Expression):
    """A comparison that lacks its left side, such as `< 10`."""

    op: Comparison
    operand: Expression


@dataclass(frozen=True)
class ListOf(Expression):
    items: tuple[Expression, ...]


@dataclass(frozen=True)
class Context(Expression):
    """A record. Each value may use the keys before it, and a function may use all."""

    keys: tuple[str, ...]
    values: tuple[Expression, ...]


@dataclass(frozen=True)
class Path(Expression):
    """`operand.key`: a field of a record, of each record in a list, or a part of a date."""

    operand: Expression
    key: str


@dataclass(frozen=True)
class Filter(Expression):
    """`operand[selector]`: the item with that number, or the items of which it holds."""

    operand: Expression
    selector: Expression


@dataclass(frozen=True)
class Field(Expression):
    """Within a filter, a field of the item: `price` in `orders[price > 10]`."""

    name: str


@dataclass(frozen=True)
class Steps(Expression):
    """In a loop, the whole numbers or the days `first..last`, upwards or downwards."""

    first: Expression
    last: Expression


@dataclass(frozen=True)
class Loop(Expression):
    """`for x in xs return body`, or `some` or `every` `x in xs satisfies body`."""

    keyword: Literal["for", "some", "every"]
    variables: tuple[str, ...]
    domains: tuple[Expression, ...]
    body: Expression


@dataclass(frozen=True)
class FeelType:
    """A type such as `number` or `list<string>`. `keys` name the `parts` of a context."""

    name: str = "Any"
    parts: tuple["FeelType", ...] = ()
    keys: tuple[str, ...] = ()


@dataclass(frozen=True)
class InstanceOf(Expression):
    operand: Expression
    type: FeelType


@dataclass(frozen=True)
class Lambda(Expression):
    """The definition of a function, with a type for each parameter."""

    parameters: tuple[str, ...]
    types: tuple[FeelType, ...]
    body: Expression


@dataclass(frozen=True)
class Invoke(Expression):
    """A call of a function that is a value. `keys` name the arguments, if they have names."""

    function: Expression
    arguments: tuple[Expression, ...]
    keys: tuple[str, ...] = ()


TRUE, FALSE, NULL = Constant(True), Constant(False), Constant(None)
ANY = FeelType()


def free_names(tree: Expression) -> tuple[str, ...]:
    """Return the names that an expression reads from outside, in the order of the text."""
    found: dict[str, None] = {}

    def note(node: Expression) -> Expression:
        found[node.name if isinstance(node, Name) else CLOCK] = None
        return node

    _map_free(tree, note, frozenset())
    return tuple(found)


def compared_texts(tree: Expression) -> Iterator[tuple[str, Constant]]:
    """Yield each text that an expression compares for equality with a free name, and that name."""
    free = free_names(tree)
    for node in tree.walk():
        match node:
            case Compare("=" | "!=", Name(name), other) | Compare("=" | "!=", other, Name(name)):
                others: tuple[Expression, ...] = (other,)
            case In(Name(name), (ListOf(others),)) | In(Name(name), others):
                pass
            case _:
                continue
        for each in others:
            if name in free and isinstance(each, Constant) and isinstance(each.value, str):
                yield name, each


def bound_names(node: Expression) -> tuple[str, ...]:
    """Return the names to which a node gives a meaning within itself."""
    match node:
        case Context(names) | Lambda(names):
            return names
        case Loop(_, variables):
            return (*variables, PARTIAL)
    return (ITEM,) if isinstance(node, Filter) else ()


def dotted_name(node: Expression) -> str | None:
    """Return `a.b.c` for a name, or for a path that starts at one."""
    if isinstance(node, Path):
        first = dotted_name(node.operand)
        return first and f"{first}.{node.key}"
    return node.name if isinstance(node, Name | Field) else None


def substitute(tree: Expression, replacements: Mapping[str, Expression]) -> Expression:
    """Return an expression with others in the place of some of its free names."""

    def swap(node: Expression) -> Expression:
        return replacements.get(node.name, node) if isinstance(node, Name) else node

    return _map_free(tree, swap, frozenset())


def _map_free(
    node: Expression, change: Callable[[Expression], Expression], bound: frozenset[str]
) -> Expression:
    """Apply `change` to each name that is not bound, and to each reading of the clock."""
    match node:
        case Name(name):
            return node if name in bound else change(node)
        case Call("now" | "today", ()):
            return change(node)
        case Lambda(parameters, _, body):
            return replace(node, body=_map_free(body, change, bound.union(parameters)))
        case Filter(operand, selector):
            operand = _map_free(operand, change, bound)
            return replace(
                node, operand=operand, selector=_map_free(selector, change, bound | {ITEM})
            )
        case Context(keys, values):
            changed, every_key = [], bound.union(keys)
            for key, value in zip(keys, values, strict=True):
                changed.append(
                    _map_free(value, change, every_key if type(value) is Lambda else bound)
                )
                bound |= {key}
            return replace(node, values=tuple(changed))
        case Loop(keyword, variables, domains, body):
            changed = []
            for variable, domain in zip(variables, domains, strict=True):
                changed.append(_map_free(domain, change, bound))
                bound |= {variable}
            body = _map_free(body, change, bound | {PARTIAL} if keyword == "for" else bound)
            return replace(node, domains=tuple(changed), body=body)
    return node.with_children(lambda child: _map_free(child, change, bound))
