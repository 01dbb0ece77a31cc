"""Rules from a table, by any of the methods."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import cache

import numpy as np

from kb.errors import OptionError, check_choice
from kb.reduction.granules import Granules
from kb.rules.induction.literals import Target, targets
from kb.rules.induction.minimal import Batch, MinimalRules
from kb.rules.inference.evidence import count_evidence
from kb.rules.model.rule import Policy
from kb.rules.model.ruleset import Origin, RuleSet
from kb.runtime.budget import DEFAULT_SECONDS, Budget, check_limit
from kb.tables.table import Table

METHODS = ("cover", "minimal", "possible", "weighted")
MAX_RULES_KEPT = 1_000_000


def induce(
    table: Table,
    *,
    method: str = "cover",
    attributes: Iterable[str] | None = None,
    min_support: int = 1,
    max_length: int | None = None,
    conclusion: str | None = None,
    precision: float | None = None,
    max_rules: int | None = None,
    criterion: str | None = None,
    similarity: float | None = None,
    losses: Sequence[float] | str | None = None,
    limit: int | None = None,
    seconds: float | None = None,
    each: Callable[[RuleSet], object] | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
) -> RuleSet:
    """Derive rules from a table.

    - `cover`: few minimal rules that together match every object; with `precision`, rules that
      are at least that certain.
    - `minimal`: all minimal rules. `possible`: all those of each class's upper approximation.
    - `weighted`: at most `max_rules` scored rules, for noisy data.
    - With `losses` (and `similarity`), a least-risk decision instead.

    `attributes` restricts the conditions. `min_support`, `max_length` and `conclusion` (a class
    that must be among those concluded) choose rules. `minimal` and `possible` can be exponential:
    they stop after `limit` rules (1,000,000) or `seconds` (10), and the result then says so.
    `each` is handed the rules batch by batch, and then none is kept.
    """
    check_choice("method", method, METHODS)
    check_limit(limit)
    decision = table.require_decision()
    if conclusion is not None:
        check_choice("class", conclusion, map(str, decision.values))
    if min_support < 1 or (max_length is not None and max_length < 0):
        raise OptionError("the least support must be 1 or more, and the greatest length 0 or more")
    if criterion not in (None, "risk"):
        raise OptionError(f"rules take only the criterion 'risk', not {criterion!r}")
    if criterion or losses is not None or similarity is not None:
        method = "risk"
    for name, value, wanted in (
        ("precision", precision, "cover"),
        ("max-rules", max_rules, "weighted"),
    ):
        if value is not None and method != wanted:
            raise OptionError(f"--{name} goes with the method {wanted}, not {method}")

    names = None if attributes is None else [table.names[p] for p in table.positions(attributes)]
    options = {
        "method": method,
        "attributes": names,
        "precision": precision,
        "max_rules": max_rules,
    }
    options |= {"max_length": max_length, "conclusion": conclusion, "limit": limit}
    options["min_support"] = min_support if min_support > 1 else None
    options = {name: value for name, value in options.items() if value is not None}
    chosen = table if names is None else table.select(names)
    if seconds is None and method not in ("cover", "weighted"):
        seconds = DEFAULT_SECONDS
    budget = Budget(seconds, jobs, executor)

    if method in ("minimal", "possible"):
        granules = Granules(chosen, budget)
        wanted_targets = _concluding(
            targets(granules, possible=method == "possible"), table, conclusion
        )
        search = MinimalRules(
            granules, wanted_targets, min_support=min_support, max_length=max_length
        )
        policy = Policy("unite" if method == "possible" else "agree")
        whole = _with_cuts(table, granules.table)
        return gather(search, lambda rules: learned(rules, whole, options, policy), limit, each)

    if method == "risk":
        from kb.rules.induction.least_risk import least_risk_rules

        if options.keys() - {"method", "attributes"}:
            raise OptionError("a least-risk decision needs all its rules; it takes no filters")
        if losses is None:
            raise OptionError("the criterion 'risk' needs --losses PP,BP,NP,PN,BN,NN")
        rules = least_risk_rules(
            table, similarity=similarity, losses=losses, attributes=names, budget=budget
        )
    elif method == "weighted":
        from kb.rules.induction.weighted import weighted_rules

        found = weighted_rules(chosen, max_rules=max_rules, max_length=max_length, budget=budget)
        rules, max_length = learned(found, table, options, Policy("vote")), None
    else:
        from kb.rules.induction.cover import cover_rules

        granules = Granules(chosen, budget)
        policy = Policy("agree" if precision is None else "vote")
        found = cover_rules(granules, precision=precision)
        rules = learned(found, _with_cuts(table, granules.table), options, policy)
    rules = rules.where(
        min_support=min_support, max_length=max_length, conclusion=conclusion, limit=limit
    )
    if each is None:
        return rules
    each(rules)
    return replace(rules.take([]), n_streamed=len(rules))


def learned(rules: RuleSet, table: Table, options: Mapping[str, object], policy: Policy) -> RuleSet:
    """Give bare rules their table's attributes, their policy, their origin and their evidence."""
    decision = table.require_decision()
    sizes = np.bincount(decision.codes, minlength=len(decision.values) + 1)[1:]
    classes = dict(zip(map(str, decision.values), sizes.tolist(), strict=True))
    return replace(
        rules,
        attributes=tuple(column.attribute for column in (*table.conditions, decision)),
        policies={decision.name: policy},
        origin=Origin(decision.name, options, lambda: table),
        classes={decision.name: classes},
        counter=cache(lambda: count_evidence(rules, table)),
    )


def gather(
    search: MinimalRules,
    finish: Callable[[RuleSet], RuleSet],
    limit: int | None,
    each: Callable[[RuleSet], object] | None = None,
) -> RuleSet:
    """Run a search up to `limit` rules, and keep them or hand them to `each`."""
    most = limit or (np.inf if each else MAX_RULES_KEPT)
    waiting: list[Batch] = []
    n_found, n_streamed, cut = 0, 0, False

    def stream(each: Callable[[RuleSet], object]) -> None:
        nonlocal n_streamed
        each(replace(finish(search.rules(waiting)), first_number=n_streamed + 1))
        n_streamed = n_found
        waiting.clear()

    for target, premises in search:
        if cut := n_found + premises.n_lists > most:
            premises = premises.take(np.arange(int(most) - n_found))
        waiting.append(Batch(target, premises))
        n_found += premises.n_lists
        search.granules.budget.report("Rules found", n_found)
        if cut:
            break
        if each and n_found - n_streamed >= 100_000:
            stream(each)
    if each:
        stream(each)
    rules = finish(search.rules(waiting))
    return replace(rules, complete=search.complete and not cut, n_streamed=n_streamed)


def _concluding(found: Iterable[Target], table: Table, value: str | None) -> Iterable[Target]:
    return (each for each in found if value is None or value in each.conclusion(table).values)


def _with_cuts(table: Table, cut: Table) -> Table:
    """Return the whole table, with the cuts that induction chose for some of its columns."""
    columns = {column.name: column for column in cut.conditions}
    conditions = tuple(columns.get(column.name, column) for column in table.conditions)
    return replace(table, conditions=conditions, notes=cut.notes)
