"""Rule ids that last: a rule keeps its id from version to version while it is unchanged."""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping
from dataclasses import replace
from itertools import count

from kb.rules.model.ruleset import RuleSet

# A reader gives a written rule that has no name an id that starts with this.
UNNAMED = "\x00"
_LEARNED_ID = re.compile(r"r[1-9]\d{0,15}", re.ASCII)


def with_lasting_ids(
    old: Mapping[str, RuleSet], new: Mapping[str, RuleSet], issued: dict[str, int]
) -> dict[str, RuleSet]:
    """Put new sources among the old, with ids: r1, r2, … if learned, and w1, w2, … if unnamed.

    `issued` holds the highest number that each prefix ever had, and is updated, so that an id is
    never used again for another rule. Learned rules whose numbers are all unused keep them.
    """
    placed, floor = dict(old), issued.get("r", 0)
    for name, rules in sorted(new.items(), key=lambda source: source[1].origin is None):
        others = (each for source, each in placed.items() if source != name)
        taken = {rule for each in others for rule in each.ids}
        numbers = _numbers(rules) if rules.origin and name not in old else []
        if numbers and min(numbers) > floor and taken.isdisjoint(rules.ids):
            placed[name], issued["r"] = rules, max(issued.get("r", 0), *numbers)
        else:
            placed[name] = _with_ids(rules, old.get(name), issued, taken)
    return placed


def _numbers(rules: RuleSet) -> list[int]:
    return [int(name[1:]) if _LEARNED_ID.fullmatch(name) else 0 for name in rules.ids]


def _with_ids(
    rules: RuleSet, before: RuleSet | None, issued: dict[str, int], taken: Collection[str]
) -> RuleSet:
    """Give each rule the id that it had `before`, or else a new one that is not `taken`."""
    prefix = "r" if rules.origin else "w"
    own = {name for name in rules.ids if not rules.origin and not name.startswith(UNNAMED)}
    earlier: dict[Hashable, list[str]] = defaultdict(list)
    if before:
        for meaning, indices in reversed(list(before.wholes())):
            name = before.ids[indices[0]]
            if name not in own and name.startswith(prefix) and name[1:].isdigit():
                earlier[meaning].append(name)

    def fresh() -> Iterator[str]:
        for number in count(issued.get(prefix, 0) + 1):
            if (name := f"{prefix}{number}") not in taken and name not in own:
                issued[prefix] = number
                yield name

    names: list[str] = []
    unused = fresh()
    for meaning, indices in rules.wholes():
        if (name := rules.ids[indices[0]]) not in own:
            name = earlier[meaning].pop() if earlier.get(meaning) else next(unused)
        names += [name] * len(indices)
    renamed = dict(zip(rules.ids, names, strict=True))
    reasons = {renamed[name]: why for name, why in rules.reasons.items() if name in renamed}
    return replace(rules, names=names, reasons=reasons, counter=lambda: rules.counts)
