"""Lower and upper approximations of a set of objects (Pawlak, 1982; Ziarko, 1993)."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from kb.errors import OptionError, unknown_name
from kb.reduction.decimals import whole_weights
from kb.reduction.precision import Precision, read_precision
from kb.reduction.relations import choose_relation
from kb.reduction.relations.base import Regions, Relation, Target
from kb.reduction.relations.dominating import class_ranks, union
from kb.reduction.working import (
    Block,
    Grid,
    Section,
    WithWorking,
    Working,
    braces,
    first_shown,
    object_name,
    object_set,
    shown_rows,
)
from kb.runtime.bits import Flags
from kb.runtime.budget import Budget
from kb.runtime.options import option_text
from kb.runtime.results import json_fields
from kb.tables.coercion import as_table
from kb.tables.table import Column, Table

Objects = list[int | str]

MAX_OBJECTS_SHOWN = 200


@json_fields(
    *("lower", "upper", "boundary", "negative", "attributes", "precision", "accuracy", "exact"),
    optional=("steps",),
    renamed={"steps": "sections"},
    schema="analysis/approximation",
)
@dataclass(frozen=True)
class Approximation(WithWorking):
    """The regions of a set, as object numbers or ids in table order.

    `accuracy` is the weight of `lower` over that of `upper`; 1 when both are empty.
    """

    lower: Objects
    upper: Objects
    boundary: Objects
    negative: Objects
    attributes: tuple[str, ...]
    precision: float
    accuracy: float
    steps: Working | None = None

    @property
    def exact(self) -> bool:
        """Whether the boundary is empty."""
        return not self.boundary

    @property
    def regions(self) -> dict[str, Objects]:
        """The four regions, by name."""
        return {name: getattr(self, name) for name in ("lower", "upper", "boundary", "negative")}

    def blocks(self) -> list[Block]:
        rows = [
            (name, f"{len(objects):,}", braces(objects, most=MAX_OBJECTS_SHOWN))
            for name, objects in self.regions.items()
        ]
        state = "exact" if self.exact else "rough"
        return [
            Grid(("region", "size", "objects"), rows),
            f"Accuracy {self.accuracy:.6g}: {state}.",
        ]


def approximate(
    table: Table,
    class_: object = None,
    *,
    objects: Iterable[int | str] | None = None,
    at_least: object = None,
    at_most: object = None,
    attributes: Iterable[str] | None = None,
    precision: Precision | None = None,
    relation: str | None = None,
    steps: bool = False,
    **options: object,
) -> Approximation:
    """Find the objects that surely, or possibly, belong to a set.

    >>> regions = approximate({"cough": ["no", "yes", "yes"], "flu": ["no", "no", "yes"]}, "no")
    >>> regions.lower, regions.boundary
    ([1], [2, 3])

    Args:
        table: A table, or anything that `read_table` takes.
        class_: The set is this class.
        objects: The set is the objects with these ids or numbers.
        at_least: The set is the union of this class and those above it.
        at_most: The set is the union of this class and those below it.
        attributes: The attributes that tell objects apart. Default: all.
        precision: The share of a block that puts an object in the lower approximation; more than
            1 − `precision` puts it in the upper one. Default: 1.
        relation: A name in `RELATIONS`. Default: the one whose option is given, `dominating` for
            a union, and else equality.
        steps: Add the working.
        options: Those of the relation: `similarity`, `radius` or `consistency`.

    Returns:
        The lower and upper approximations, the boundary and the negative region.

    Raises:
        OptionError: Not just one set is named, or an option is bad.
        TableError: A class is named but there is no decision, or a union but no order.
    """
    table, budget = as_table(table), Budget()
    share = Fraction(1) if precision is None else read_precision(precision)
    target = _target(table, class_, objects, at_least, at_most)
    related = choose_relation(table, relation, options, union=bool(target.direction))
    # Cut before selecting, so that the ranges do not depend on the attributes asked for.
    table = related.prepare(table, budget)
    table = table if attributes is None else table.select(attributes)
    lower, upper = regions = related.approximate(table, target, share, budget)
    names, weights = np.array(table.objects(range(len(table))), object), whole_weights(table)
    return Approximation(
        lower=names[lower].tolist(),
        upper=names[upper].tolist(),
        boundary=names[upper & ~lower].tolist(),
        negative=names[~upper].tolist(),
        attributes=table.names,
        precision=float(share),
        accuracy=int(weights[lower].sum()) / int(weights[upper].sum()) if upper.any() else 1.0,
        steps=_working(table, related, target, share, regions) if steps else None,
    )


def class_index(decision: Column, value: object) -> int:
    """Return the index of a class among the decision's values, or raise OptionError."""
    text, attribute = str(value).strip(), decision.attribute
    known = [str(each) for each in decision.values]
    if text not in known and not attribute.declared:
        text = str(attribute.read(value))
    if text not in known:
        raise OptionError(f"{decision.name}: {unknown_name('class', str(value), known)}")
    return known.index(text)


def unknown_object(table: Table, name: str) -> str:
    """Word the message for an object that the table lacks."""
    first, last = table.objects([0, len(table) - 1])
    how = f"named by {table.ids.name}" if table.ids else "numbered"
    return f"there is no object {name!r}; objects are {how}, from {first} to {last}"


def _target(
    table: Table,
    class_: object,
    objects: Iterable[int | str] | None,
    at_least: object,
    at_most: object,
) -> Target:
    if sum(each is not None for each in (class_, objects, at_least, at_most)) != 1:
        raise OptionError(
            "name one set to approximate: either a class or some objects, "
            f"or a union by {option_text('at_least')} or {option_text('at_most')}"
        )
    if objects is not None:
        return Target(_object_flags(table, objects))
    decision = table.require_decision()
    if class_ is not None:
        return Target(decision.codes == class_index(decision, class_) + 1)
    value, direction = (at_most, -1) if at_least is None else (at_least, 1)
    return union(table, int(class_ranks(table)[class_index(decision, value) + 1]), direction)


def _object_flags(table: Table, objects: Iterable[int | str]) -> Flags:
    """Flag the rows with these ids; with these numbers, if the table has no ids."""
    names = list(map(str, table.objects(range(len(table)))))
    wanted = dict.fromkeys(map(str, objects))
    if unknown := wanted.keys() - set(names):
        first = next(name for name in wanted if name in unknown)
        raise OptionError(f"{table.source}: {unknown_object(table, first)}")
    return np.fromiter(map(wanted.__contains__, names), np.bool_, len(names))


def _working(
    table: Table, relation: Relation, target: Target, precision: Fraction, regions: Regions
) -> Working:
    shown = shown_rows(table)
    rows = [
        (
            object_name(table, row),
            object_set(table, block),
            object_set(table, block[~target.inside[block]]),
            "lower" if regions.lower[row] else "boundary" if regions.upper[row] else "negative",
        )
        for row, block in zip(shown, relation.related(table, target, shown), strict=True)
    ]
    header = ("object", relation.block, "outside the set", "region")
    lead = relation.definition(target, precision) + first_shown(len(shown), len(table), "object")
    return Working(
        [
            Section("The set", [object_set(table, np.flatnonzero(target.inside))]),
            Section("Objects", [lead, Grid(header, rows)]),
        ]
    )
