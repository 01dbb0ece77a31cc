"""Criteria: what a reduct must keep."""

from collections.abc import Mapping
from functools import cache

from kb.errors import OptionError
from kb.reduction.criteria.base import Criterion
from kb.runtime.options import Registry, option_text
from kb.tables.table import Table

__all__ = ["CRITERIA", "Criterion", "choose_criterion"]

# Those on granules stand strictest first. Of several that suit a table, the last is its default.
CRITERIA: Registry[Criterion] = Registry(
    "criterion",
    {
        "absolute": "kb.reduction.criteria.granular:Absolute",
        "discernibility": "kb.reduction.criteria.granular:AllPairs",
        "liang": "kb.reduction.criteria.granular:Liang",
        "granulation": "kb.reduction.criteria.granular:Granulation",
        "shannon": "kb.reduction.criteria.granular:Shannon",
        "metric": "kb.reduction.criteria.granular:Metric",
        "generalized": "kb.reduction.criteria.granular:Generalized",
        "positive": "kb.reduction.criteria.granular:Positive",
        "vprs": "kb.reduction.criteria.variable_precision:Vprs",
        "vprs-lower": "kb.reduction.criteria.variable_precision:VprsLower",
        "neighbourhood": "kb.reduction.criteria.neighbourhood:Neighbourhood",
        "fuzzy": "kb.reduction.criteria.fuzzy:Fuzzy",
        "relevant": "kb.reduction.criteria.relevant:Relevant",
        "dominance": "kb.reduction.criteria.dominance:Dominance",
        "risk": "kb.reduction.criteria.least_risk:LeastRisk",
    },
)


def choose_criterion(
    table: Table,
    criterion: str | Criterion | None,
    options: Mapping[str, object],
    *,
    exact: bool = False,
) -> Criterion:
    """Make the named criterion; else the one that an option implies; else the table's default.

    With `exact`, the default is never one that has a tolerance of its own.

    Raises:
        OptionError: The name is unknown, or an option is another criterion's or has a bad value.
    """
    given = {keyword for keyword, value in options.items() if value is not None}
    if isinstance(criterion, Criterion):
        if given:
            raise OptionError(f"set {option_text(min(given))} on the criterion that you made")
        return criterion
    if criterion is None:
        classes = _classes(exact)
        implied = (cls for cls in classes if given & cls.implied_by)
        suited = (cls for cls in reversed(classes) if cls.is_default_for(table))
        criterion = (next(implied, None) or next(suited)).name
    return CRITERIA.create(criterion, options)


@cache
def _classes(exact: bool) -> list[type[Criterion]]:
    return [cls for cls in CRITERIA.values() if cls.exact or not exact]
