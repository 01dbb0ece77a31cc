"""From a table as it was read to the rules that a base stores: append, cut, induce."""

from collections.abc import Mapping
from dataclasses import replace
from inspect import signature
from typing import Any

from kb.rules.induction.methods import induce
from kb.rules.model.ruleset import RuleSet
from kb.tables.discretize import cut_for
from kb.tables.frames import append
from kb.tables.table import Table


def learn(
    table: Table, before: RuleSet | None, cutting: Mapping[str, Any], options: Mapping[str, Any]
) -> RuleSet:
    """Induce rules from a table, or from the table of `before` with these rows added.

    What `cutting` and `options` leave unsaid is then as it was, unless the method changes.
    """
    if before is not None and before.origin:
        earlier: dict[str, Any] = dict(before.origin.options)
        table, cutting = append(before.origin.table(), table), cutting or earlier.get("cutting", {})
        if earlier["method"] == "risk":
            del earlier["method"]
        if options.get("method", earlier.get("method")) == earlier.get("method"):
            accepted = signature(induce).parameters
            options = {name: value for name, value in earlier.items() if name in accepted} | dict(
                options
            )
    rules = induce(cut_for(options.get("method"), table, cutting) if cutting else table, **options)
    if not cutting or rules.origin is None:
        return rules
    return replace(
        rules, origin=replace(rules.origin, options={**rules.origin.options, "cutting": cutting})
    )
