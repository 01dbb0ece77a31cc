"""Relations: what makes one object count as like another. Approximations rest on them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, cast

from kb.reduction.relations.base import Relation
from kb.runtime.options import Registry
from kb.tables.table import Table

if TYPE_CHECKING:
    from kb.reduction.relations.equal import Equal

RELATIONS: Registry[Relation] = Registry(
    "relation",
    {
        "equal": "kb.reduction.relations.equal:Equal",
        "tolerant": "kb.reduction.relations.tolerant:Tolerant",
        "similar": "kb.reduction.similarity.relation:Similar",
        "near": "kb.reduction.relations.near:Near",
        "dominating": "kb.reduction.relations.dominating:Dominating",
    },
)


def indiscernibility(table: Table) -> "Equal":
    """Return the relation of a table's granules, by what a missing cell means in it."""
    return cast("Equal", RELATIONS["tolerant" if table.tolerant else "equal"]())


def choose_relation(
    table: Table, name: str | None, options: Mapping[str, object], *, union: bool = False
) -> Relation:
    """Make the named relation; else the one that has the options given; else the default.

    That is dominance for a `union` of classes, and otherwise the table's own.

    Raises:
        OptionError: The name is unknown, or an option is another relation's or has a bad value.
    """
    given = [keyword for keyword, value in options.items() if value is not None]
    if name is None and not given:
        return RELATIONS["dominating"]() if union else indiscernibility(table)
    return RELATIONS.create(name or [*RELATIONS.taking(given[0]), "equal"][0], options)
