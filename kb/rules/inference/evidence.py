"""Which objects of a table each rule matches."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from kb.rules.inference.index import Index, fire, spans_to_match
from kb.rules.model.rule import Condition, Rule
from kb.rules.model.ruleset import Counts, RuleSet
from kb.runtime.bits import Floats, Ints
from kb.runtime.budget import Budget
from kb.runtime.ragged import Ragged
from kb.tables.table import Cells, Table


def table_cells(table: Table) -> dict[str, Cells]:
    """Return a table's conditions in the form that an index matches."""
    return {column.name: column.cells() for column in table.conditions}


def matches(rules: RuleSet, table: Table) -> Iterator[tuple[Ints, Ints]]:
    """Yield, in parts, every pair of a row and a rule that matches it: rows, then rules."""
    budget = Budget()
    index = Index(
        _literal(rules, table), {column.name: column.attribute for column in table.conditions}
    )
    for span, masks, picks in index.allowing(table_cells(table), len(table)):
        parts = spans_to_match(masks, picks)
        for done in range(0, len(parts), budget.jobs):
            some = parts[done : done + budget.jobs]
            budget.report("Counting support", span.start + some[0][0], len(table))
            results = budget.map(
                partial(fire, masks, picks), some, steps=picks.size * masks.shape[1]
            )
            for (first, _), fired in zip(some, results, strict=True):
                yield span.start + first + fired.owners, fired.items


def _literal(rules: RuleSet, table: Table) -> RuleSet:
    """Make least-risk rules match just the objects that they stand for, not those like them."""
    reduct = rules.origin.options.get("reduct") if rules.origin else None
    if not isinstance(reduct, list):
        return rules
    gappy = {c.name for c in table.conditions if c.name in reduct and not c.codes.all()}
    exact = []
    for premise in rules.premises.lists():
        tests = [rules.conditions[number] for number in premise]
        tests = [Condition(c.attribute, "=", c.value) if c.op == "~" else c for c in tests]
        untested = gappy - {each.attribute for each in tests}
        tests += [Condition(name, "missing") for name in untested]
        exact.append(Rule("", tuple(tests), rules.conclusions[0]))
    return RuleSet.of(exact)


def count_evidence(rules: RuleSet, table: Table) -> Counts:
    """Count the objects that each rule matches, and those among them with each concluded value.

    A row counts as its weight.
    """
    decision = table.require_decision()
    codes = {value: code for code, value in enumerate(decision.values, 1)}
    concluded = Ragged.of([[codes[value] for value in each.values] for each in rules.conclusions])
    # Where each class stands among a conclusion's values, or -1.
    ranks = np.full((concluded.n_lists, len(codes) + 1), -1, np.int32)
    ranks[concluded.owners, concluded.items] = (
        np.arange(len(concluded.items)) - concluded.starts[concluded.owners]
    )
    starts = concluded.places(rules.concludes).starts
    weights = np.ones(len(table)) if table.weights is None else np.asarray(table.weights)
    others, counts = np.zeros(len(rules)), np.zeros(starts[-1])
    for rows, fired in matches(rules, table):
        rank = ranks[rules.concludes[fired], decision.codes[rows]]
        agrees = rank >= 0
        np.add.at(others, fired[~agrees], weights[rows[~agrees]])
        np.add.at(counts, (starts[fired] + rank)[agrees], weights[rows[agrees]])
    by_value = Ragged(starts, _whole(counts))
    return Counts(by_value.sums() + _whole(others), by_value)


def _whole(weights: Floats) -> Ints:
    """Round sums of weights to numbers of objects. Any weight at all is one object."""
    return np.maximum(np.rint(weights), weights > 0).astype(np.int64)


def supporters(rules: RuleSet, table: Table) -> list[list[int]]:
    """Return, for each rule, the rows that it matches and whose decision it concludes."""
    decision = table.require_decision()
    nothing = np.zeros(0, np.int64)
    rows, fired = map(np.concatenate, zip((nothing, nothing), *matches(rules, table), strict=True))
    order = np.argsort(fired, kind="stable")
    matched = Ragged.sized(np.bincount(fired, minlength=len(rules)), rows[order])
    concludes = np.array(
        [
            [False] + [value in each.values for value in decision.values]
            for each in rules.conclusions
        ]
    ).reshape(-1, len(decision.values) + 1)
    agrees = concludes[rules.concludes[matched.owners], decision.codes[matched.items]]
    return matched.where(agrees.astype(np.bool_)).lists()
