"""Learning a decision that a base may have learned before."""

from collections.abc import Mapping
from typing import Any

from kb.rules.induction.methods import LEARNERS, induce, stored_learner
from kb.rules.model.ruleset import RuleSet
from kb.runtime.options import options_of
from kb.tables.table import Table


def learn(
    table: Table,
    before: RuleSet | None,
    cutting: Mapping[str, Any],
    options: Mapping[str, Any],
    *,
    append: bool,
) -> RuleSet:
    """Induce rules from a table, keeping the scored rules of `before` where the data allow.

    With `append`, the table is that of `before` with more rows. What `cutting` and `options` leave
    unsaid is then as it was, unless the method changes.
    """
    options = {name: value for name, value in options.items() if value is not None}
    if append and before is not None and before.origin:
        earlier: Mapping[str, Any] = before.origin.options
        cutting = cutting or earlier.get("cutting", {})
        options = {**_kept_options(earlier, options), **options}
    return induce(table, cutting=cutting, before=before, **options)


def _kept_options(earlier: Mapping[str, Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the stored method and its options, unless `options` ask for another method."""
    method, own = earlier["method"], stored_learner(earlier).options
    foreign = LEARNERS.options().keys() - options_of(LEARNERS[method]).keys()
    if options.get("method", method) != method or foreign & options.keys():
        return {}
    return {"method": method, "attributes": earlier.get("attributes"), **own}
