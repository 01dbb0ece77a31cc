"""Giving each attribute one meaning: as declared, else as in a table, else as rules use it."""

from collections import defaultdict
from collections.abc import Container, Mapping
from dataclasses import replace

from kb.errors import RuleError
from kb.rules.inference.linking import Sources
from kb.rules.model.expression import CLOCK, compared_texts, free_names
from kb.rules.model.formula import Formula, Invariant
from kb.rules.model.inferred_kinds import inferred_attributes, needed_kind, typed_value
from kb.rules.model.rule import Condition
from kb.rules.policies.base import HitPolicy
from kb.values.attribute import ORDERED, Attribute, Kind
from kb.values.spelling import folded

_DECLARABLE = ("kind", "declared", "optional", "low", "high")


def link_attributes(
    sources: Sources,
    formulas: Mapping[str, Formula],
    policies: Mapping[str, HitPolicy],
) -> dict[str, Attribute]:
    """Return every attribute and hidden formula.

    Raises:
        RuleError: Declarations, tables, rules or formulas disagree on an attribute.
    """
    learned, declared = _learned(sources), _declared(sources)
    uses = _uses(sources, policies)
    inferred = {a.name: a for a in inferred_attributes(c for some in uses.values() for c in some)}
    stated = (each.name for rules in sources.values() for each in rules.attributes)
    read = (name for each in formulas.values() for name in free_names(each.expression))
    names = dict.fromkeys([*stated, *sorted({*uses, *formulas, *read} - {CLOCK})])
    attributes = {}
    for name in names:
        attribute = learned.get(name) or inferred.get(name) or declared.get(name) or Attribute(name)
        if name in declared:
            attribute = _as_declared(attribute, declared[name])
        attributes[name] = attribute

    # A kind is open unless something shows it; a formula knows its own better than a test of it.
    shown = {name for name, some in uses.items() if any(each.values for each in some)}
    fixed = {*learned, *declared, *(shown - formulas.keys())}
    kinds = {name: _fitted(attributes[name], uses[name], declared).kind for name in fixed}
    for name, policy in policies.items():
        stated_kind = name in learned or name in declared or (name in kinds and policy.reads_values)
        if policy.result_kind and name in names and not stated_kind:
            kinds[name] = policy.result_kind
    if formulas:
        hints = {name: inferred[name].kind for name in shown}
        _add_formula_kinds(sources, formulas, policies, kinds, hints)
    for name, attribute in attributes.items():
        attribute = replace(attribute, kind=kinds.get(name, attribute.kind))
        attributes[name] = _fitted(attribute, uses[name], {*declared, *formulas})
    for formula in (each for each in formulas.values() if not each.lenient):
        for name, text in compared_texts(formula.expression):
            attribute = attributes[name]
            if attribute.kind == "symbol" and name not in {*learned, *declared, *formulas}:
                values = sorted({*attribute.values, str(text.value)})
                attributes[name] = replace(attribute, values=tuple(values))
    for name in attributes.keys() - learned.keys():
        if name not in declared or declared[name].fold:
            attributes[name] = _lenient_spelling(attributes[name])
    return attributes


def _learned(sources: Sources) -> dict[str, Attribute]:
    columns: dict[str, list[Attribute]] = defaultdict(list)
    for rules in sources.values():
        for attribute in rules.attributes if rules.origin else ():
            # A table's decision comes first, so that its spellings are the ones kept.
            is_decision = rules.origin and attribute.name == rules.origin.decision
            columns[attribute.name].insert(0 if is_decision else len(sources), attribute)
    return {name: _merged(some) for name, some in columns.items()}


def _merged(columns: list[Attribute]) -> Attribute:
    """Make one attribute of the columns that have its name in several tables."""
    typed = [each for each in columns if each.kind != "symbol"]
    if typed or len(columns) == 1:
        return (typed or columns)[0]
    fold = any(each.fold for each in columns)
    values = {folded(v) if fold else v: v for each in columns[::-1] for v in each.values}
    declared = all(each.declared for each in columns)
    return replace(columns[0], values=tuple(sorted(values.values())), fold=fold, declared=declared)


def _declared(sources: Sources) -> dict[str, Attribute]:
    declared: dict[str, Attribute] = {}
    for source, rules in sources.items():
        for attribute in () if rules.origin else rules.attributes:
            first = declared.setdefault(attribute.name, attribute)
            if _meaning(first) != _meaning(attribute):
                raise RuleError(f"{source}: {attribute.name} is declared otherwise in another file")
            if attribute.optional:
                declared[attribute.name] = attribute
    return declared


def _meaning(attribute: Attribute) -> tuple[object, ...]:
    return (
        attribute.kind,
        attribute.known,
        attribute.low,
        attribute.high,
        attribute.order,
        attribute.unit,
    )


def _as_declared(attribute: Attribute, declared: Attribute) -> Attribute:
    return replace(
        attribute,
        values=declared.values if declared.declared else attribute.values,
        order=declared.order or attribute.order,
        unit=declared.unit or attribute.unit,
        **{field: getattr(declared, field) for field in _DECLARABLE},
    )


def _uses(sources: Sources, policies: Mapping[str, HitPolicy]) -> dict[str, list[Condition]]:
    """Return what written rules test of each attribute. A conclusion counts as a test."""
    uses: dict[str, list[Condition]] = defaultdict(list)
    for rules in (each for each in sources.values() if not each.origin):
        asserted = (c for a in rules.assertions if isinstance(a, Invariant) for c in a.conditions)
        for condition in (*rules.conditions, *asserted):
            uses[condition.attribute].append(condition)
        for each in rules.conclusions:
            policy = policies.get(each.attribute)
            unread = each.computed or (policy and not policy.reads_values)
            uses[each.attribute].append(
                Condition(each.attribute, "in", () if unread else each.values)
            )
    return uses


def _fitted(attribute: Attribute, uses: list[Condition], stated: Container[str]) -> Attribute:
    """Make an attribute fit the written rules that use it, or raise RuleError."""
    name, needed = attribute.name, None if attribute.order else needed_kind(uses)
    if any(each.op == "missing" or (each.op == "not in" and not each.value) for each in uses):
        attribute = replace(attribute, optional=True)
    if needed and attribute.kind == "symbol":
        if name in stated:
            raise RuleError(f"{name} is declared as symbols, but is compared as a {needed}")
        return replace(attribute, kind=needed, values=(), declared=False)
    if needed and (needed in ORDERED) != (attribute.kind in ORDERED):
        held = "values of any kind" if attribute.kind == "any" else f"{attribute.kind}s"
        raise RuleError(f"{name} holds {held}, but a rule tests it as a {needed}")
    if attribute.kind != "symbol":
        return replace(attribute, values=()) if attribute.values else attribute
    if attribute.declared or not uses:
        return attribute
    named = {str(typed_value(attribute, value)) for each in uses for value in each.values}
    return replace(attribute, values=tuple(sorted(attribute.known | named)))


def _lenient_spelling(attribute: Attribute) -> Attribute:
    """Let a case spell symbols in any letter case, unless rules tell such spellings apart."""
    distinct = len(set(map(folded, attribute.values))) == len(attribute.values)
    return replace(attribute, fold=distinct) if attribute.values else attribute


def _add_formula_kinds(
    sources: Sources,
    formulas: Mapping[str, Formula],
    policies: Mapping[str, HitPolicy],
    kinds: dict[str, Kind],
    hints: Mapping[str, Kind],
) -> None:
    """Add the kinds of formulas and of what they read. `hints` are those that tests suggest."""
    from kb.rules.feel import ExpressionError, infer_formula_kinds

    counting = {name for name, policy in policies.items() if not policy.reads_values}
    conclusions = (each for rules in sources.values() for each in rules.conclusions)
    computed = [each for each in conclusions if each.computed and each.attribute not in counting]
    lists: dict[str, Kind] = {name: "any" for name, policy in policies.items() if policy.lists}

    def infer() -> None:
        try:
            infer_formula_kinds(formulas.values(), computed, kinds, lists)
        except ExpressionError as error:
            formula = formulas[str(error.formula)]
            source = next(name for name, rules in sources.items() if formula in rules.formulas)
            raise RuleError(f"{source}: in {formula.name}: {error.cause}") from None

    given = set(kinds)
    infer()
    # A formula whose kind shows only when it runs has the kind that rules take it for.
    kinds |= {n: k for n, k in hints.items() if n not in given and kinds.get(n, "any") == "any"}
    derived = {*formulas, *(each.attribute for each in computed)}
    for formula in formulas.values():
        for name in set(free_names(formula.expression)) - derived - {CLOCK}:
            kinds.setdefault(name, "any" if formula.lenient else "symbol")
    infer()
    for each in computed:
        if kinds.get(each.values[0], "any") == "any" or kinds.get(each.attribute) == "integer":
            kinds[each.values[0]] = kinds.setdefault(each.attribute, "any")
    for name in derived:
        kinds.setdefault(name, "any")
