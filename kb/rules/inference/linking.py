"""Making rules from several tables and files agree on their attributes, policies and ids."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from kb.errors import CaseError, RuleError
from kb.rules.model.inferred_kinds import inferred_attributes, needed_kind
from kb.rules.model.rule import Condition, Policy
from kb.rules.model.ruleset import RuleSet
from kb.values.attribute import ORDERED, Attribute, Value, write_value
from kb.values.spelling import folded


def link_attributes(sources: Mapping[str, RuleSet]) -> dict[str, Attribute]:
    """Give each attribute one meaning: as declared, else as in a table, else as rules use it."""
    learned: dict[str, list[Attribute]] = defaultdict(list)
    declared: dict[str, Attribute] = {}
    uses: dict[str, list[Condition]] = defaultdict(list)
    order: dict[str, None] = {}
    for source, rules in sources.items():
        for attribute in rules.attributes:
            order[attribute.name] = None
            if rules.origin:
                # A table's decision comes first, so that its spellings are the ones kept.
                place = 0 if attribute.name == rules.origin.decision else len(sources)
                learned[attribute.name].insert(place, attribute)
            elif _meaning(declared.setdefault(attribute.name, attribute)) != _meaning(attribute):
                raise RuleError(f"{source}: {attribute.name} is declared otherwise in another file")
        if not rules.origin:
            for condition in rules.conditions:
                uses[condition.attribute].append(condition)
            for each in rules.conclusions:
                uses[each.attribute].append(Condition(each.attribute, "in", each.values))
    evident = {a.name: a for a in inferred_attributes(c for some in uses.values() for c in some)}
    attributes = {}
    for name in {**order, **dict.fromkeys(sorted(uses))}:
        attribute = (
            _merged(learned[name]) if name in learned else evident.get(name) or declared[name]
        )
        if name in declared:
            stated = declared[name]
            attribute = replace(attribute, kind=stated.kind, declared=stated.declared)
            if stated.declared:
                attribute = replace(attribute, values=stated.values)
        attributes[name] = _fitted(attribute, uses[name], stated=name in declared)
    return attributes


def link_policies(sources: Mapping[str, RuleSet]) -> dict[str, Policy]:
    """Return each decision's policy. A written one overrides the one that learning set."""
    policies = {name: p for r in sources.values() if r.origin for name, p in r.policies.items()}
    written: dict[str, Policy] = {}
    for source, rules in sources.items():
        for name, policy in () if rules.origin else rules.policies.items():
            if written.setdefault(name, policy) != policy:
                raise RuleError(
                    f"{source}: another file gives {name} the policy {written[name].text}"
                )
    return policies | written


def link_rules(
    sources: Mapping[str, RuleSet], attributes: Mapping[str, Attribute]
) -> dict[str, RuleSet]:
    """Return the rules of each decision, learned ones first, with values of the linked kinds.

    A written rule that has the id of a learned rule of its decision takes that rule's place.
    """
    parts: dict[str, list[RuleSet]] = defaultdict(list)
    owners: dict[str, str] = {}
    for source, rules in sorted(sources.items()):
        if not rules.origin:
            for name in dict.fromkeys(rules.ids):
                if owners.setdefault(name, source) != source:
                    raise RuleError(f"{source}: {owners[name]} already has a rule named {name}")
            for decision, some in _by_decision(_typed(source, rules, attributes)):
                parts[decision].append(some)
    for source, rules in sources.items():
        if rules.origin:
            decision = rules.origin.decision
            if len(sources) > 1:
                rules = _typed(source, rules, attributes)
            edited = {name for part in parts[decision] for name in part.ids}
            for name in sorted((owners.keys() & rules.ids) - edited) if owners else ():
                raise RuleError(
                    f"{owners[name]}: {name} is the id of a learned rule for {decision}"
                )
            parts[decision].insert(0, rules.without(edited))
    return {decision: RuleSet.join(some) for decision, some in parts.items()}


def typed_value(attribute: Attribute, value: Value) -> Value:
    """Return a value that a rule names as a case would give it. Raises CaseError."""
    if attribute.kind != "symbol":
        # Rules spell values plainly, and may bound an integer by 2.5.
        kind = "number" if attribute.kind == "integer" else attribute.kind
        typed = Attribute(attribute.name, kind, na=()).read(value)
        return value if typed is None else typed
    text = write_value(value)
    if attribute.fold and text not in attribute.known:
        return next((each for each in attribute.values if folded(each) == folded(text)), text)
    return text


def _meaning(attribute: Attribute) -> tuple[str, frozenset[str]]:
    return attribute.kind, attribute.known


def _merged(columns: list[Attribute]) -> Attribute:
    """Make one attribute of the columns that have its name in several tables."""
    typed = [each for each in columns if each.kind != "symbol"]
    if typed or len(columns) == 1:
        return (typed or columns)[0]
    fold = any(each.fold for each in columns)
    values = {folded(v) if fold else v: v for each in columns[::-1] for v in each.values}
    declared = all(each.declared for each in columns)
    return replace(columns[0], values=tuple(sorted(values.values())), fold=fold, declared=declared)


def _fitted(attribute: Attribute, uses: list[Condition], *, stated: bool) -> Attribute:
    """Make an attribute fit the written rules that use it, or raise RuleError."""
    needed = needed_kind(uses)
    if needed and attribute.kind == "symbol":
        if stated:
            raise RuleError(
                f"{attribute.name} is declared as symbols, but is compared as a {needed}"
            )
        return replace(attribute, kind=needed, values=(), declared=False)
    if needed and (needed in ORDERED) != (attribute.kind in ORDERED):
        raise RuleError(
            f"{attribute.name} holds {attribute.kind}s, but a rule tests it as a {needed}"
        )
    if attribute.kind != "symbol":
        return replace(attribute, values=()) if attribute.values else attribute
    if attribute.declared or not uses:
        return attribute
    named = {str(typed_value(attribute, value)) for each in uses for value in each.values}
    return replace(attribute, values=tuple(sorted(attribute.known | named)))


def _typed(source: str, rules: RuleSet, attributes: Mapping[str, Attribute]) -> RuleSet:
    conditions = []
    for each in rules.conditions:
        try:
            values = tuple(typed_value(attributes[each.attribute], v) for v in each.values)
        except CaseError as error:
            raise RuleError(f"{source}: in '{each.text}': {error}") from None
        value = values if each.op in ("in", "not in") else values[0] if values else None
        conditions.append(each._replace(value=value))
    conclusions = [
        each._replace(values=tuple(str(typed_value(attribute, v)) for v in each.values))
        if (attribute := attributes[each.attribute]).kind == "symbol" and not rules.origin
        else each
        for each in rules.conclusions
    ]
    return replace(
        rules, conditions=conditions, conclusions=conclusions, counter=lambda: rules.counts
    )


def _by_decision(rules: RuleSet) -> Iterator[tuple[str, RuleSet]]:
    places: dict[str, list[int]] = defaultdict(list)
    for place, concludes in enumerate(rules.concludes.tolist()):
        places[rules.conclusions[concludes].attribute].append(place)
    return ((decision, rules.take(np.array(some))) for decision, some in places.items())
