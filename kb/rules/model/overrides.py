"""Overrides: a written rule that has the id of a learned rule takes that rule's place."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from kb.rules.model.ruleset import RuleSet


class Override(NamedTuple):
    """The rule `id` of the file `source`, which stands for a learned rule of `decision`."""

    id: str
    source: str
    decision: str

    @property
    def stale_text(self) -> str:
        return (
            f"{self.id} in {self.source} overrides a learned rule for {self.decision} that is "
            "gone, so it now counts beside the learned rules; remove it, or give it another name"
        )


def overrides(sources: Mapping[str, RuleSet]) -> list[Override]:
    """Return the written rules that take the place of a learned one."""
    return [each for each, learned in _beside_learned(sources) if each.id in learned]


def stale_overrides(sources: Mapping[str, RuleSet]) -> list[Override]:
    """Return the written rules whose learned rule has gone since they took its place."""
    return [
        each
        for each, learned in _beside_learned(sources)
        if each.id in sources[each.source].overrides and each.id not in learned
    ]


def _beside_learned(sources: Mapping[str, RuleSet]) -> Iterator[tuple[Override, set[str]]]:
    """Yield each written rule for a learned decision, with the ids of the learned rules."""
    written = {name: rules for name, rules in sources.items() if not rules.origin}
    if not written:
        return
    learned = {rules.origin.decision: set(rules.ids) for rules in sources.values() if rules.origin}
    for source, rules in written.items():
        decisions = (rules.conclusions[number].attribute for number in rules.concludes.tolist())
        for name, decision in dict.fromkeys(zip(rules.ids, decisions, strict=True)):
            if decision in learned:
                yield Override(name, source, decision), learned[decision]
