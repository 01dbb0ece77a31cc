"""Making rules from several tables and files agree on their policies, ids and formulas."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from kb.errors import CaseError, RuleError
from kb.rules.model.expression import Expression
from kb.rules.model.formula import Assertion, Formula, Invariant, Test
from kb.rules.model.inferred_kinds import typed_value
from kb.rules.model.rule import ORDER_OPS, Conclusion, Condition, Policy, in_order
from kb.rules.model.ruleset import RuleSet
from kb.values.attribute import Attribute, write_value

Sources = Mapping[str, RuleSet]


def link_policies(sources: Sources) -> dict[str, Policy]:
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


def link_formulas(sources: Sources) -> dict[str, Formula]:
    """Return the formulas by name. An attribute has one formula, or else rules."""
    formulas: dict[str, Formula] = {}
    owners: dict[str, str] = {}
    for source, rules in sources.items():
        for formula in rules.formulas:
            name = formula.name
            first = formulas.setdefault(name, formula)
            if first.expression != formula.expression:
                raise RuleError(f"{source}: {owners[name]} already has a formula for {name}")
            owners.setdefault(name, source)
    for source, rules in sources.items() if formulas else ():
        for name in sorted(formulas.keys() & {each.attribute for each in rules.conclusions}):
            raise RuleError(f"{source}: {name} has a formula, so no rule may conclude it")
    return formulas


def link_assertions(sources: Sources, attributes: Mapping[str, Attribute]) -> list[Assertion]:
    """Return all assertions, with values of the linked kinds."""
    linked: dict[str, Assertion] = {}
    for source, rules in sources.items():
        for each in rules.assertions:
            if each.id in linked:
                raise RuleError(f"{source}: there is already an assertion named {each.id}")
            if isinstance(each, Invariant):
                trees = (_typed_tree(source, t, attributes) for t in (each.premise, each.claim))
                each = Invariant(each.id, *trees)
            linked[each.id] = each
    return list(linked.values())


def link_rules(sources: Sources, attributes: Mapping[str, Attribute]) -> dict[str, list[RuleSet]]:
    """Return the rules of each decision by source, learned ones first, with linked values.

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
    return parts


def _typed(source: str, rules: RuleSet, attributes: Mapping[str, Attribute]) -> RuleSet:
    conditions = [_typed_condition(source, each, attributes) for each in rules.conditions]
    conclusions = rules.conclusions
    if not rules.origin:
        conclusions = [_typed_conclusion(each, attributes[each.attribute]) for each in conclusions]
    return replace(
        rules, conditions=conditions, conclusions=conclusions, counter=lambda: rules.counts
    )


def _typed_condition(
    source: str, condition: Condition, attributes: Mapping[str, Attribute]
) -> Condition:
    attribute, op = attributes[condition.attribute], condition.op
    try:
        values = tuple(typed_value(attribute, each) for each in condition.values)
        if op in ORDER_OPS and attribute.kind == "symbol":
            order, bound = attribute.order, values[0]
            if bound not in order:
                raise CaseError(f"expected one of {', '.join(order)}, found {bound!r}")
            return Condition(attribute.name, "in", in_order(order, op, str(bound)))
    except CaseError as error:
        raise RuleError(f"{source}: in '{condition.text}': {error}") from None
    if op in ("in", "not in"):
        return condition._replace(value=values)
    return condition if op in ("missing", "holds") else condition._replace(value=values[0])


def _typed_conclusion(conclusion: Conclusion, attribute: Attribute) -> Conclusion:
    """Spell the values in one way, so that 19.90 agrees with 19.9."""
    if conclusion.computed:
        return conclusion
    try:
        values = tuple(write_value(typed_value(attribute, each)) for each in conclusion.values)
    except CaseError:
        return conclusion
    return conclusion._replace(values=values)


def _typed_tree(source: str, node: Expression, attributes: Mapping[str, Attribute]) -> Expression:
    if isinstance(node, Test):
        return Test(_typed_condition(source, node.condition, attributes))
    return node.with_children(lambda child: _typed_tree(source, child, attributes))


def _by_decision(rules: RuleSet) -> Iterator[tuple[str, RuleSet]]:
    indices: dict[str, list[int]] = defaultdict(list)
    for index, concludes in enumerate(rules.concludes.tolist()):
        indices[rules.conclusions[concludes].attribute].append(index)
    return ((decision, rules.take(np.array(some))) for decision, some in indices.items())
