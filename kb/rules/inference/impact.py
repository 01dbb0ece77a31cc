"""What depends on an attribute."""

from dataclasses import asdict, dataclass

import networkx as nx
import numpy as np

from kb.errors import check_choice
from kb.rules.inference.system import RuleSystem
from kb.rules.searching import testing
from kb.runtime.text import counted, listed


@dataclass(frozen=True)
class Affected:
    """A decision, the affected attributes `through` which it is reached, and its rules on them."""

    name: str
    through: tuple[str, ...]
    rules: tuple[str, ...]


@dataclass(frozen=True)
class Impact:
    """The decisions that an attribute can bear on, each after those that it depends on."""

    attribute: str
    decisions: tuple[Affected, ...]

    def to_json(self) -> dict[str, object]:
        return asdict(self)

    def __str__(self) -> str:
        if not self.decisions:
            return f"Nothing depends on {self.attribute}."
        lines = [
            f"  {each.name}, through {listed(each.through, most=4)}, "
            f"in {counted(len(each.rules), 'rule')}: {listed(each.rules, most=5)}"
            for each in self.decisions
        ]
        return "\n".join([f"{self.attribute} bears on {counted(len(lines), 'decision')}:", *lines])


def impact(system: RuleSystem, attribute: str) -> Impact:
    """Follow an attribute through the rules that test it, and on from what they conclude."""
    check_choice("attribute", attribute, system.attributes)
    reached = nx.descendants(system.graph, attribute) | {attribute}
    affected = []
    for name, decision in system.decisions.items():
        if through := tuple(each for each in decision.inputs if each in reached):
            rules = decision.rules
            places = np.flatnonzero(testing(rules, lambda c: c.attribute in reached)).tolist()
            affected.append(Affected(name, through, tuple({rules.ids[p]: 0 for p in places})))
    return Impact(attribute, tuple(affected))
