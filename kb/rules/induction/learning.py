"""Learning again from a stored table with more rows."""

from collections.abc import Mapping
from typing import Any

from kb.rules.induction.methods import LEARNERS, induce
from kb.rules.model.ruleset import RuleSet
from kb.runtime.options import options_of
from kb.tables.frames import append
from kb.tables.table import Table


def learn(
    table: Table, before: RuleSet | None, cutting: Mapping[str, Any], options: Mapping[str, Any]
) -> RuleSet:
    """Induce rules from a table, or from the table of `before` with these rows added.

    What `cutting` and `options` leave unsaid is then as it was, unless the method changes.
    """
    options = {name: value for name, value in options.items() if value is not None}
    if before is not None and before.origin:
        earlier: Mapping[str, Any] = before.origin.options
        table, cutting = append(before.origin.table(), table), cutting or earlier.get("cutting", {})
        options = {**_kept_options(earlier, options), **options}
    return induce(table, cutting=cutting, **options)


def _kept_options(earlier: Mapping[str, Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the stored method and its options, unless `options` ask for another method."""
    method = earlier["method"]
    own = options_of(LEARNERS[method])
    foreign = LEARNERS.options().keys() - own.keys()
    if options.get("method", method) != method or foreign & options.keys():
        return {}
    return {name: earlier[name] for name in ("method", "attributes", *own) if name in earlier}
