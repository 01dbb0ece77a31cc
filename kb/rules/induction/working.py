"""The working behind a table's rules, granule by granule."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from kb.errors import OptionError
from kb.reduction.granules import Granules
from kb.reduction.reduct_list import named
from kb.reduction.steps import granule_objects, granule_section
from kb.reduction.working import (
    Block,
    Grid,
    Lines,
    Section,
    Working,
    braces,
    conjunction,
    disjunction,
)
from kb.rules.induction._clauses import object_clauses
from kb.rules.induction.literals import Planes, Target, targets
from kb.rules.induction.methods import stored_learner
from kb.rules.induction.minimal import MinimalRules, granule_levels
from kb.rules.model.ruleset import RuleSet
from kb.runtime.bits import pack
from kb.runtime.options import option_text
from kb.runtime.text import counted
from kb.tables.table import Table

_MAX_GRANULES = 40
_MAX_TERMS = 30
_MAX_RULES = 200


def rule_steps(rules: RuleSet) -> Working:
    """Show how the method of learned rules came to them, and then the rules."""
    if rules.origin is None:
        raise OptionError(f"{option_text('steps')} goes with learned rules")
    options: Mapping[str, Any] = rules.origin.options
    table, learner = rules.origin.table(), stored_learner(options)
    sections = learner.working(table.select(options.get("attributes", table.names)))
    shown = f", of which the first {_MAX_RULES} are shown" if len(rules) > _MAX_RULES else ""
    cut_short = "" if rules.complete else " The list is not complete."
    rows = [(rule.id, rule.text, str(rule.support)) for rule in rules[:_MAX_RULES]]
    result: list[Block] = [
        f"{learner.rules_listed}: {counted(len(rules), 'rule')}{shown}.{cut_short}",
        Grid(("id", "rule", "support"), rows),
    ]
    return Working([*sections, Section("Rules", result)])


def granule_functions(table: Table, *, possible: bool = False) -> list[Section]:
    """Show the granules, each one's own discernibility function, and its prime implicants."""
    granules = Granules(table)
    others = "outside the class's upper approximation" if possible else "with another decision"
    blocks: list[Block] = [
        f"A rule for a granule must tell it from every granule {others}. Each of those gives a "
        "clause: the attributes on which the two differ. The prime implicants of the absorbed "
        "clauses, with the granule's values, are its minimal rules."
    ]
    if len(granules) > _MAX_GRANULES:
        blocks.append(f"The working is shown for tables of up to {_MAX_GRANULES} granules.")
    else:
        for target in targets(granules, possible=possible):
            blocks += _granule_blocks(granules, target)
    return [granule_section(granules), Section("The function of each granule", blocks)]


def _granule_blocks(granules: Granules, target: Target) -> Iterator[Block]:
    table, packed = granules.table, granules.packed
    planes, levels = Planes.of(granules), granule_levels(granules)
    conclusion, negatives = target.conclusion(table), np.flatnonzero(target.negatives)
    for granule in np.flatnonzero(target.positives).tolist():
        yield f"{granule_objects(granules, granule)}, for {conclusion.text}:"
        differences = packed.gather(packed.rows[negatives] ^ packed.rows[granule])
        differences &= packed.gather(granules.known[negatives] & granules.known[granule])
        clauses = object_clauses(planes, pack(target.negatives), levels[granule][None])[0]
        search = MinimalRules(granules, [target], case=levels[granule])
        found = search.gather(_MAX_TERMS)
        implicants = [list(dict.fromkeys(c.attribute for c in r.conditions)) for r in found]
        more = "" if found.complete else " ∨ …"
        apart = zip(negatives.tolist(), named(differences, table.names), strict=True)
        yield Lines(
            [
                *(
                    f"from {granule_objects(granules, other)}: {braces(clause)}"
                    for other, clause in apart
                ),
                f"absorbed: {conjunction(named(clauses, table.names))}",
                f"prime implicants: {disjunction(implicants)}{more}",
                *(rule.text for rule in found),
            ]
        )
