"""The discernibility matrix of a table."""

from dataclasses import replace

from kb.errors import OptionError
from kb.reduction.criteria import Criterion, choose_criterion
from kb.reduction.criteria.granular import Positive
from kb.reduction.functions.base import PairwiseFunction
from kb.reduction.granules import Granules
from kb.reduction.matrix_layout import MAX_ENTRIES, Matrix, matrix_of
from kb.runtime.budget import DEFAULT_SECONDS, Budget, check_limit
from kb.tables.coercion import as_table
from kb.tables.table import Table


def matrix(
    table: Table,
    *,
    criterion: str | Criterion | None = None,
    simplified: bool = False,
    limit: int = MAX_ENTRIES,
    seconds: float | None = DEFAULT_SECONDS,
    **options: object,
) -> Matrix:
    """List the pairs of objects that must stay apart, and the attributes that keep them so.

    >>> matrix({"a": ["x", "y"], "b": ["p", "q"], "d": ["no", "yes"]}).entries
    [Entry(pair=(1, 2), attributes=('a', 'b'))]

    Args:
        table: A table, or anything that `read_table` takes.
        criterion: As for `reducts`, but the default is always an exact one.
        simplified: Give SIDM (Yang, Zhang and Feng), which is the matrix of `positive`.
        limit: Past this many entries, give only the absorbed clauses.
        seconds: The time for comparing pairs.
        options: Those of the criterion.

    Returns:
        The entries and the absorbed clauses.

    Raises:
        OptionError: An option is bad, or pairs give the criterion no clauses.
    """
    table = as_table(table)
    check_limit(limit)
    chosen = choose_criterion(
        table, criterion or (Positive.name if simplified else None), options, exact=True
    )
    if simplified and not isinstance(chosen, Positive):
        raise OptionError("the simplified matrix is that of criterion 'positive', and of no other")
    function = chosen.solver(table, Budget(seconds)).clauses_for("matrix")
    if not isinstance(function, PairwiseFunction):
        raise OptionError("under a tolerance no pair of objects gives a clause: there is no matrix")
    made = matrix_of(function, chosen.name, limit=limit)
    return replace(made, sizes=_sizes(function.table, made.n_entries)) if simplified else made


def _sizes(table: Table, n_simplified: int) -> dict[str, int]:
    granules = Granules(table)
    consistent = granules.consistent
    return {
        "IDM": int(granules.sizes[consistent].sum()) * len(table),
        "IDM′": int(consistent.sum()) * len(granules),
        "SIDM": n_simplified,
    }
