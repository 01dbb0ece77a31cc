"""Tolerance classes of a table at a level of similarity."""

from collections.abc import Iterable

import numpy as np

from kb.errors import OptionError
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
    return any(column.attribute.kind == "interval" for column in table.conditions)


def refuse_weights(table: Table) -> None:
    """Raise OptionError for weighted rows: tolerance classes count each row once."""
    if table.weights is not None:
        raise OptionError(f"risk counts each row once, so it takes no {option_text('weight')}")


def prepared(table: Table) -> Table:
    """Cut an ordinary table's numbers into ranges, as ever. Beside intervals they are points."""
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
    if table.tolerant or (level < 1 and has_intervals(table)):
        return Pairs.of(table, classes, level)
    return Blocks.of(table, classes)


def tolerance_classes(
    table: Table, *, similarity: float | None = None, attributes: Iterable[str] | None = None
) -> list[list[int | str]]:
    """Return, for each object, those that are similar to it on all of `attributes`."""
    table = as_table(table)
    classes = tolerance(table, similarity, attributes).classes()
    return [table.objects(rows.tolist()) for rows in classes]


def significance(
    table: Table, *, similarity: float | None = None, attributes: Iterable[str] | None = None
) -> float:
    """Return the mean over all objects of the largest share of a class among the similar ones."""
    table = as_table(table)
    table.require_decision()
    refuse_weights(table)
    return float(Price.of_share(len(table)).exact(tolerance(table, similarity, attributes).shares))
