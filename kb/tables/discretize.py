"""Cutting numbers and dates into ranges."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral

import numpy as np

from kb.errors import CaseError, OptionError, check_choice
from kb.runtime.bits import Floats
from kb.runtime.budget import Budget
from kb.runtime.options import option_text
from kb.runtime.text import counted, listed
from kb.tables.coercion import as_table
from kb.tables.cuts import SOME_DAY, Cuts, with_cuts
from kb.tables.discerning import discern
from kb.tables.mdl import BoundaryFinder
from kb.tables.table import Column, Table
from kb.values.attribute import Attribute

DEFAULT_BINS = 5
FINE_BINS = 32
MAX_BINS = 1_000_000

_GRADES = frozenset(range(11))
_HOW = {
    "supervised": "where the classes change",
    "mdl": "by description length",
    "width": "to equal width",
    "frequency": "to equal frequency",
    "fine": "finely, for the rules to choose from",
}
METHODS = tuple(_HOW)


def discretize(
    table: Table,
    *,
    method: str = "supervised",
    bins: int | None = None,
    cuts: Mapping[str, Iterable[object]] | None = None,
    budget: Budget | None = None,
) -> Table:
    """Give cuts to each column of numbers or dates that has none, and say so in `notes`.

    >>> table = {"age": [30, 61, 68, 80], "risk": ["low", "low", "high", "high"]}
    >>> discretize(table).conditions[0].cuts
    (65.0,)

    Args:
        table: A table, or anything that `read_table` takes.
        method: `supervised` keeps apart any two objects of different classes that raw values tell
            apart, so no generalized decision changes; with no decision, or in a column of whole
            numbers from 0 to 10, each value is its own range. `mdl` keeps only the cuts that pay
            for themselves. `width` and `frequency` make ranges of equal width or frequency. `fine`
            joins the cuts of `mdl` and of 32 equal frequencies.
        bins: The most ranges that `width` and `frequency` make. Default: 5.
        cuts: The cuts of some columns, by name.
        budget: The time and the workers.

    Returns:
        The table with cuts; the same table if it needs none.

    Raises:
        OptionError: An option has a bad value, or does not go with the method.
        TableError: The method needs a decision, and the table has none.
        LimitError: The budget expired.
    """
    _check(method, bins)
    table = as_table(table)
    if cuts:
        table = with_given_cuts(table, cuts)
    if method == "supervised":
        whole = [c for c in _uncut(table) if table.decision is None or is_graded(c)]
        table = _noted(table, [with_cuts(c, tuple(c.values[1:])) for c in whole], "at every value")
    chosen = [Cuts(column) for column in _uncut(table)]
    if not chosen:
        return table
    for each in chosen:
        if method == "width":
            _equal_width(each, bins or DEFAULT_BINS)
        elif method == "frequency":
            _equal_frequency(each, bins or DEFAULT_BINS, table.weights)
        elif method == "fine":
            _equal_frequency(each, FINE_BINS, table.weights)
    if method in ("supervised", "mdl", "fine"):
        _by_description_length(table, chosen, budget or Budget())
    if method == "supervised":
        discern(table, chosen, budget or Budget())
    return _noted(table, [each.done() for each in chosen], _HOW[method])


def with_given_cuts(table: Table, cuts: Mapping[str, Iterable[object]]) -> Table:
    """Give the named columns these cuts, and leave the others as they are."""
    return _replaced(table, [_given(table, name, each) for name, each in cuts.items()])


def _check(method: str, bins: int | None) -> None:
    check_choice("way to discretize", method, METHODS)
    if bins is not None and method not in ("width", "frequency"):
        raise OptionError(f"{option_text('bins')} goes with cutting by width or frequency")
    if bins is not None and not (isinstance(bins, Integral) and 2 <= bins <= MAX_BINS):
        raise OptionError(f"{option_text('bins')}: expected 2 to {MAX_BINS:,}, found {bins}")


def _uncut(table: Table) -> list[Column]:
    return [column for column in table.conditions if column.ordered and column.cuts is None]


def is_graded(column: Column) -> bool:
    """Whether a column holds codes or grades, as in a textbook, rather than measurements."""
    return all(value in _GRADES for value in column.values)


def _noted(table: Table, columns: Sequence[Column], how: str) -> Table:
    if not columns:
        return table
    n_cuts = counted(sum(len(column.cuts or ()) for column in columns), "cut")
    note = f"{listed((column.name for column in columns), most=5)}: cut {how} ({n_cuts})"
    return replace(_replaced(table, columns), notes=(*table.notes, note))


def _replaced(table: Table, columns: Iterable[Column]) -> Table:
    named = {column.name: column for column in columns}
    return replace(table, conditions=tuple(named.get(c.name, c) for c in table.conditions))


def _given(table: Table, name: str, cuts: Iterable[object]) -> Column:
    column = table.conditions[table.positions(name)[0]]
    kind = column.attribute.kind
    if not column.ordered:
        raise OptionError(
            f"{option_text('cuts')}: expected numbers or dates in {name}, found {kind}s"
        )
    reader = Attribute(
        name, "number" if kind == "integer" else kind, na=(), date_order=column.attribute.date_order
    )
    several = isinstance(cuts, Iterable) and not isinstance(cuts, str)
    try:
        values = [reader.read(cut) for cut in (cuts if several else [cuts])]
    except CaseError as error:
        raise OptionError(f"{option_text('cuts')} {error}") from error
    known = [value for value in values if value is not None]
    if len(known) < len(values):
        raise OptionError(f"{option_text('cuts')} {name}: a cut cannot be missing")
    return with_cuts(column, tuple(sorted(set(known))))


def _by_description_length(table: Table, chosen: Sequence[Cuts], budget: Budget) -> None:
    find = BoundaryFinder(table)
    step = max(budget.jobs, 2_000_000 // max(1, len(table)))
    for start in range(0, len(chosen), step):
        budget.check("cutting numbers into ranges")
        budget.report("Cutting columns", start, len(chosen))
        batch = chosen[start : start + step]
        found = budget.map(find, [each.column for each in batch], steps=len(table) * len(batch))
        for each, codes in zip(batch, found, strict=True):
            each.add(codes, codes + 1)


def _equal_width(cuts: Cuts, bins: int) -> None:
    if len(cuts.column.values) < 2:
        return
    points = np.array(cuts.column.values)
    if cuts.column.attribute.kind == "time":
        points = np.char.add(f"{SOME_DAY}T", points)
    if cuts.column.attribute.kind in ("date", "time"):
        points = points.astype("datetime64[us]").astype(np.int64)
    shares = np.arange(1, bins) / bins
    edges = np.searchsorted(points, points[0] * (1 - shares) + points[-1] * shares)
    codes = np.unique(edges.clip(1, len(points) - 1))
    cuts.add(codes, codes + 1)


def _equal_frequency(cuts: Cuts, bins: int, weights: Floats | None) -> None:
    n_values = len(cuts.column.values)
    codes = np.arange(1, n_values)
    if n_values > bins:
        below = np.cumsum(np.bincount(cuts.column.codes, weights, n_values + 1)[1:])
        halfway = (below[:-2] + below[1:-1]) / 2
        codes = np.unique(np.searchsorted(halfway, np.arange(1, bins) * below[-1] / bins)) + 1
    cuts.add(codes, codes + 1)
