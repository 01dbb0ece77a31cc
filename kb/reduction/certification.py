"""Checking anyone's list of reducts."""

from collections.abc import Iterable

from kb.reduction.criteria import Criterion, choose_criterion
from kb.reduction.implicants import Bounds
from kb.reduction.proof import Certificate, prove
from kb.reduction.reduct_list import packed
from kb.runtime.budget import DEFAULT_SECONDS, Budget
from kb.tables.coercion import as_table
from kb.tables.table import Table


def certify(
    table: Table,
    claimed: Iterable[Iterable[str]],
    *,
    criterion: str | Criterion | None = None,
    seconds: float | None = DEFAULT_SECONDS,
    **options: object,
) -> Certificate:
    """Prove that some sets are all the reducts, or name a set that shows otherwise.

    >>> certify({"a": ["x", "y"], "b": ["p", "q"], "d": ["no", "yes"]}, [["a"]])
    Certificate(certified=False, verdict='the reduct {b} is missing')

    Args:
        table: A table, or anything that `read_table` takes.
        claimed: The sets, as names of attributes.
        criterion: As for `reducts`.
        seconds: The time for the proof.
        options: Those of the criterion.

    Returns:
        Whether the claim is proved, and the reason.

    Raises:
        OptionError: A name or option is bad, or the criterion has no clauses.
    """
    table = as_table(table)
    sets = packed(map(table.positions, claimed), len(table.conditions))
    solver = choose_criterion(table, criterion, options).solver(table, Budget())
    everything = Bounds(packed([()], len(table.conditions))[0])
    return prove(solver.clauses_for("certificate"), sets, everything, Budget(seconds))
