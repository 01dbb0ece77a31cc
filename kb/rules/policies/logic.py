"""Building trees of logic and sums, with what is constant worked out at once."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

from kb.rules.model.expression import FALSE, TRUE, And, Call, Constant, Expression, If, Not, Or


@dataclass(frozen=True)
class Part(Expression):
    """An expression that is used in several places, by the label of its definition."""

    label: str

    def __str__(self) -> str:
        return f"<{self.label}>"


def all_of(parts: Iterable[Expression]) -> Expression:
    return _joined(And, parts, neutral=TRUE, absorbing=FALSE)


def any_of(parts: Iterable[Expression]) -> Expression:
    return _joined(Or, parts, neutral=FALSE, absorbing=TRUE)


def negation(part: Expression) -> Expression:
    if isinstance(part, Constant):
        return FALSE if part.value else TRUE
    return part.operand if isinstance(part, Not) else Not(part)


def choice(condition: Expression, then: Expression, otherwise: Expression) -> Expression:
    if isinstance(condition, Constant):
        return then if condition.value else otherwise
    return If(condition, then, otherwise)


def number(value: int) -> Constant:
    return Constant(Decimal(value))


def total(terms: Iterable[tuple[Expression, Expression]]) -> Expression:
    """Return the sum of the amounts whose condition holds, given pairs of the two."""
    zero = number(0)
    added = [part for when, amount in terms if (part := choice(when, amount, zero)) != zero]
    if len(added) > 1:
        return Call("sum", tuple(added))
    return added[0] if added else zero


def how_many(flags: Iterable[Expression]) -> Expression:
    one = number(1)
    return total((flag, one) for flag in flags)


def _joined(
    node: type[And | Or], parts: Iterable[Expression], neutral: Constant, absorbing: Constant
) -> Expression:
    kept = []
    for part in parts:
        if type(part) is not Constant:
            kept.append(part)
        elif part == absorbing:
            return absorbing
    if len(kept) > 1:
        return node(tuple(kept))
    return kept[0] if kept else neutral
