"""Lower and upper approximations of a set of objects (Pawlak, 1982; Ziarko, 1993)."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from kb.errors import OptionError, unknown_name
from kb.reduction.granules import Granules
from kb.reduction.precision import Precision, least_counts, read_precision
from kb.reduction.similarity.classes import overlaps
from kb.runtime.bits import Flags
from kb.tables.discretize import discretize
from kb.tables.table import Column, Table

Objects = list[int | str]


@dataclass(frozen=True)
class Approximation:
    """The regions of a set, as object numbers or ids in table order."""

    lower: Objects
    upper: Objects
    boundary: Objects
    negative: Objects
    attributes: tuple[str, ...]
    precision: float = 1.0

    @property
    def accuracy(self) -> float:
        """|lower| / |upper|; 1 when both are empty."""
        return len(self.lower) / len(self.upper) if self.upper else 1.0

    @property
    def exact(self) -> bool:
        return not self.boundary

    def to_json(self) -> dict[str, object]:
        return {**vars(self), "accuracy": self.accuracy, "exact": self.exact}


def approximate(
    table: Table,
    class_: object = None,
    *,
    objects: Iterable[int | str] | None = None,
    attributes: Iterable[str] | None = None,
    precision: Precision | None = None,
    similarity: float | None = None,
) -> Approximation:
    """Approximate a class, or the `objects` with these ids or numbers, over `attributes`.

    An object is in the lower approximation when at least the share `precision` (default 1) of its
    block lies in the set, and in the upper one when more than 1 − `precision` does. With
    `similarity`, an object's block is its tolerance class of similar intervals.

    >>> from kb.tables.reading import read_table
    >>> table = read_table({"cough": ["no", "yes", "yes"], "flu": ["no", "no", "yes"]})
    >>> regions = approximate(table, "no")
    >>> regions.lower, regions.boundary
    ([1], [2, 3])
    """
    share = Fraction(1) if precision is None else read_precision(precision)
    if (class_ is None) == (objects is None):
        raise OptionError("name the set to approximate: either a class or some objects")
    inside = _of_class(table, class_) if objects is None else object_flags(table, objects)
    chosen = table.names if attributes is None else table.select(attributes).names
    if similarity is None:
        granules = _granules(table, chosen)
        own = np.bincount(granules.of_row[inside], minlength=len(granules))
        sizes, within = granules.block_totals(np.column_stack([granules.sizes, own]))[
            granules.of_row
        ].T
    else:
        within, sizes = overlaps(table, inside, similarity=similarity, attributes=chosen)
    least = least_counts(share, sizes)
    lower, upper = within >= least, sizes - within < least
    names = np.array(table.objects(range(len(table))), object)
    return Approximation(
        lower=names[lower].tolist(),
        upper=names[upper].tolist(),
        boundary=names[upper & ~lower].tolist(),
        negative=names[~upper].tolist(),
        attributes=chosen,
        precision=float(share),
    )


def positive_region(table: Table, *, attributes: Iterable[str] | None = None) -> Objects:
    """Return the objects whose decision `attributes` (default: all) determine."""
    granules = _granules(table, attributes)
    return table.objects(np.flatnonzero(granules.consistent[granules.of_row]).tolist())


def class_place(decision: Column, value: object) -> int:
    """Return the place of a class among the decision's values, or raise OptionError."""
    text, attribute = str(value).strip(), decision.attribute
    known = [str(each) for each in decision.values]
    if text not in known and not attribute.declared:
        text = str(attribute.read(value))
    if text not in known:
        raise OptionError(f"{decision.name}: {unknown_name('class', str(value), known)}")
    return known.index(text)


def object_flags(table: Table, objects: Iterable[int | str]) -> Flags:
    """Flag the rows with these ids; with these numbers, if the table has no ids."""
    names = list(map(str, table.objects(range(len(table)))))
    wanted = dict.fromkeys(map(str, objects))
    if unknown := wanted.keys() - set(names):
        first = next(name for name in wanted if name in unknown)
        raise OptionError(f"{table.source}: {unknown_object(table, first)}")
    return np.fromiter(map(wanted.__contains__, names), np.bool_, len(names))


def unknown_object(table: Table, name: str) -> str:
    """Word the message for an object that the table lacks."""
    first, last = table.objects([0, len(table) - 1])
    how = f"named by {table.ids.name}" if table.ids else "numbered"
    return f"there is no object {name!r}; objects are {how}, from {first} to {last}"


def _of_class(table: Table, value: object) -> Flags:
    decision = table.require_decision()
    inside: Flags = decision.codes == class_place(decision, value) + 1
    return inside


def _granules(table: Table, attributes: Iterable[str] | None) -> Granules:
    """Cut before selecting, so that the ranges do not depend on the attributes asked for."""
    return Granules(table if attributes is None else discretize(table).select(attributes))
