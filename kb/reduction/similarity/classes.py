"""Tolerance classes of a table at a level of similarity."""

from collections.abc import Iterable

import numpy as np

from kb.errors import OptionError
from kb.reduction.relations import indiscernibility
from kb.reduction.similarity.blocks import Blocks
from kb.reduction.similarity.intervals import check_level
from kb.reduction.similarity.pairs import Pairs
from kb.reduction.similarity.tolerance_classes import ToleranceClasses
from kb.reduction.similarity.totals import Price
from kb.runtime.options import option_text
from kb.tables.coercion import as_table
from kb.tables.discretize import discretize
from kb.tables.table import Table


def has_intervals(table: Table) -> bool:
    """Tell whether some condition holds intervals."""
    return any(column.attribute.kind == "interval" for column in table.conditions)


def refuse_weights(table: Table) -> None:
    """Raise OptionError for weighted rows: tolerance classes count each row once."""
    if table.weights is not None:
        raise OptionError(f"risk counts each row once, so it takes no {option_text('weight')}")


def prepared(table: Table) -> Table:
    """Cut an ordinary table's numbers into ranges. Beside intervals they are points."""
    return table if has_intervals(table) else discretize(table)


def read_level(similarity: float | str | None) -> float:
    """Check a level of similarity. With none, only equal intervals are similar."""
    if similarity is None:
        return 1.0
    try:
        level = float(similarity)
    except (TypeError, ValueError):
        raise OptionError(
            f"similarity: expected 0.5, or for a sweep 0.3,0.5,0.7; found {similarity!r}"
        ) from None
    check_level(level)
    return level


def tolerance(
    table: Table, similarity: float | None, attributes: Iterable[str] | None = None
) -> ToleranceClasses:
    """Return the tolerance relation on `attributes` (default: all)."""
    table = prepared(table) if attributes is None else prepared(table).select(attributes)
    return unrefined(table, read_level(similarity)).refine_by(range(len(table.conditions)))


def unrefined(table: Table, level: float) -> ToleranceClasses:
    """Return the relation of no attributes of a prepared table, held in the way that suits it."""
    classes = table.decision.codes if table.decision else np.zeros(len(table), np.int32)
    if indiscernibility(table).overlapping or (level < 1 and has_intervals(table)):
        return Pairs.of(table, classes, level)
    return Blocks.of(table, classes)


def tolerance_classes(
    table: Table, *, similarity: float | None = None, attributes: Iterable[str] | None = None
) -> list[list[int | str]]:
    """Find the objects that are similar to each object.

    Args:
        table: A table, or anything that `read_table` takes.
        similarity: How similar intervals must be. Default: equal.
        attributes: The attributes on all of which they must be similar. Default: all.

    Returns:
        A list of objects for each object, both in table order.

    Raises:
        OptionError: The level or a name is bad.
    """
    table = as_table(table)
    classes = tolerance(table, similarity, attributes).classes()
    return [table.objects(rows.tolist()) for rows in classes]


def significance(
    table: Table, *, similarity: float | None = None, attributes: Iterable[str] | None = None
) -> float:
    """Measure how well similar objects agree in their class.

    Args:
        table: A table, or anything that `read_table` takes.
        similarity: How similar intervals must be. Default: equal.
        attributes: The attributes on all of which they must be similar. Default: all.

    Returns:
        The mean over all objects of the largest share of a class among the similar ones.

    Raises:
        OptionError: The level or a name is bad, or the rows have weights.
        TableError: There is no decision.
    """
    table = as_table(table)
    table.require_decision()
    refuse_weights(table)
    return float(Price.of_share(len(table)).exact(tolerance(table, similarity, attributes).shares))
