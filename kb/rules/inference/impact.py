"""What depends on an attribute."""

from dataclasses import dataclass

import networkx as nx
import numpy as np

from kb.errors import check_choice
from kb.rules.inference.network import Network
from kb.rules.searching import concluding, testing
from kb.runtime.results import Result, json_fields
from kb.runtime.text import counted, listed


@dataclass(frozen=True)
class Affected:
    """A decision or formula, and the affected attributes `through` which it is reached.

    `rules` are those of a decision that test or conclude them.
    """

    name: str
    through: tuple[str, ...]
    rules: tuple[str, ...]

    def __str__(self) -> str:
        rules = f"in {counted(len(self.rules), 'rule')}: {listed(self.rules, most=5)}"
        where = rules if self.rules else "in its formula"
        return f"{self.name}, through {listed(self.through, most=4)}, {where}"


@json_fields(schema="service/impact")
@dataclass(frozen=True)
class Impact(Result):
    """The decisions that an attribute can bear on, each after those that it depends on."""

    attribute: str
    decisions: tuple[Affected, ...]

    def __str__(self) -> str:
        if not self.decisions:
            return f"Nothing depends on {self.attribute}."
        head = f"{self.attribute} bears on {counted(len(self.decisions), 'decision')}:"
        return "\n".join([head, *(f"  {each}" for each in self.decisions)])


def impact(system: Network, attribute: str) -> Impact:
    """Follow an attribute through the rules and formulas that read it, and on from theirs."""
    check_choice("attribute", attribute, system.attributes)
    reached = nx.descendants(system.graph, attribute) | {attribute}
    reached |= {name for name in system.hidden if not reached.isdisjoint(system.nodes[name].inputs)}
    affected = []
    for name in system.nodes:
        if name in reached and name != attribute and name not in system.hidden:
            inputs = system.graph.pred[name].keys() & reached
            through = tuple(each for each in system.attributes if each in inputs)
            affected.append(Affected(name, through, _rules_on(system, name, reached)))
    return Impact(attribute, tuple(affected))


def _rules_on(system: Network, name: str, reached: set[str]) -> tuple[str, ...]:
    if name not in system.decisions:
        return ()
    rules = system.decisions[name].rules
    flags = testing(rules, lambda each: each.attribute in reached)
    flags |= concluding(rules, lambda each: each.computed and each.values[0] in reached)
    return tuple(dict.fromkeys(rules.ids[index] for index in np.flatnonzero(flags).tolist()))
