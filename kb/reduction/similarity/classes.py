"""Tolerance classes of a table at a level of similarity."""

from collections.abc import Iterable

import numpy as np

from kb.reduction.risk.totals import Price
from kb.reduction.similarity.blocks import Blocks
from kb.reduction.similarity.intervals import check_level
from kb.reduction.similarity.pairs import Pairs
from kb.reduction.similarity.relation import Relation
from kb.runtime.bits import Flags, Ints
from kb.tables.discretize import discretize
from kb.tables.table import Table


def has_intervals(table: Table) -> bool:
    return any(column.attribute.kind == "interval" for column in table.conditions)


def prepared(table: Table) -> Table:
    """Cut an ordinary table's numbers into ranges, as ever. Beside intervals they are points."""
    return table if has_intervals(table) else discretize(table)


def read_level(similarity: float | None) -> float:
    """Check a level of similarity. With none, only equal intervals are similar."""
    if similarity is None:
        return 1.0
    check_level(similarity)
    return float(similarity)


def tolerance(
    table: Table, similarity: float | None, attributes: Iterable[str] | None = None
) -> Relation:
    """Return the tolerance relation on `attributes` (default: all)."""
    table = prepared(table) if attributes is None else prepared(table).select(attributes)
    return unrefined(table, read_level(similarity)).refine_by(range(len(table.conditions)))


def unrefined(table: Table, level: float) -> Relation:
    """Return the relation of no attributes of a prepared table, held in the way that suits it."""
    classes = table.decision.codes if table.decision else np.zeros(len(table), np.int32)
    if table.tolerant or (level < 1 and has_intervals(table)):
        return Pairs.of(table, classes, level)
    return Blocks.of(table, classes)


def tolerance_classes(
    table: Table, *, similarity: float | None = None, attributes: Iterable[str] | None = None
) -> list[list[int | str]]:
    """Return, for each object, those that are similar to it on all of `attributes`."""
    classes = tolerance(table, similarity, attributes).classes()
    return [table.objects(rows.tolist()) for rows in classes]


def overlaps(
    table: Table, concept: Flags, *, similarity: float, attributes: Iterable[str] | None = None
) -> tuple[Ints, Ints]:
    """Count, for each object, the members of `concept` in its tolerance class, and all its members.

    The object is in the lower approximation if the two are equal, in the upper if neither is 0.
    """
    relation = tolerance(table, similarity, attributes)
    return relation.count(concept), relation.count(np.ones_like(concept))


def significance(
    table: Table, *, similarity: float | None = None, attributes: Iterable[str] | None = None
) -> float:
    """Return the mean over all objects of the largest share of a class among the similar ones."""
    table.require_decision()
    return float(Price.of_share(len(table)).exact(tolerance(table, similarity, attributes).shares))
