"""Rule ids that last: a rule keeps its id from version to version while it is unchanged."""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable
from dataclasses import replace
from itertools import groupby

from kb.rules.ruleset import RuleSet

# A reader gives a written rule that has no name an id that starts with this.
UNNAMED = "\x00"
_LEARNED_ID = re.compile(r"r([1-9]\d{0,15})", re.ASCII)


def with_ids(
    rules: RuleSet, before: RuleSet | None, issued: dict[str, int], taken: Collection[str]
) -> RuleSet:
    """Give ids to learned rules (r1, r2, …) and to written ones without a name (w1, w2, …).

    `before` are the rules that these replace. `issued` holds the highest number that each prefix
    ever had, and is updated: an id is never used again for another rule. No new id is in `taken`.
    """
    prefix = "r" if rules.origin else "w"
    own = {name for name in rules.ids if not rules.origin and not name.startswith(UNNAMED)}
    earlier: dict[Hashable, list[str]] = defaultdict(list)
    for name, _, meaning in _whole_rules(before)[::-1] if before is not None else ():
        if name not in own and name.startswith(prefix) and name[1:].isdigit():
            earlier[meaning].append(name)
    names: list[str] = []
    highest = issued.get(prefix, 0)
    for name, n_parts, meaning in _whole_rules(rules, meanings=bool(earlier)):
        if name not in own:
            if earlier.get(meaning):
                name = earlier[meaning].pop()
            else:
                # Filtered or imported rules keep their numbers if they can.
                wish = _LEARNED_ID.fullmatch(name) if before is None else None
                highest = max(highest + 1, int(wish[1]) if wish else 0)
                while (name := f"{prefix}{highest}") in taken or name in own:
                    highest += 1
        names += [name] * n_parts
    issued[prefix] = highest
    renamed = dict(zip(rules.ids, names, strict=True))
    reasons = {renamed[name]: why for name, why in rules.reasons.items() if name in renamed}
    return replace(rules, names=names, reasons=reasons, counter=lambda: rules.counts)


def _whole_rules(rules: RuleSet, *, meanings: bool = True) -> list[tuple[str, int, Hashable]]:
    """Return each rule's id, its number of alternatives, and its meaning."""
    keys = rules.meanings() if meanings else [None] * len(rules)
    runs = groupby(zip(rules.ids, keys, strict=True), lambda pair: pair[0])
    parts = ((name, [key for _, key in run]) for name, run in runs)
    return [(name, len(some), frozenset(some)) for name, some in parts]
