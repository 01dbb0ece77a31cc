"""A base to ship: the rules of one version, with no rows, no records and no history."""

from dataclasses import replace

from kb.rules.inference.system import RuleSystem
from kb.rules.model.ruleset import RuleSet
from kb.storage.changes import Draft, Held
from kb.storage.database import MemoryDatabase
from kb.storage.history import Part, Version
from kb.storage.store import Store


def shipped(system: RuleSystem) -> bytes:
    """Return the content of a base that answers and explains as `system` does."""

    def fill(draft: Draft) -> Version:
        for name, rules in system.sources.items():
            draft.sources[name] = Held(Part(""), _without_rows(rules))
            for prefix in "rw":
                numbers = [n[1:] for n in rules.ids if n[0] == prefix and n[1:17].isdecimal()]
                highest = max((int(n) for n in numbers if len(n) <= 16), default=0)
                draft.issued[prefix] = max(draft.issued.get(prefix, 0), highest)
        return replace(
            Version.blank("add", "exported without rows", None),
            source=f"version {system.version} of another base",
            rules=len(set(system.rules.ids)),
            complete=system.rules.complete,
        )

    database = MemoryDatabase()
    Store(database).commit(fill, proving=False)
    return database.to_bytes()


def _without_rows(rules: RuleSet) -> RuleSet:
    if not rules.origin:
        return rules
    whole = rules.origin.table()
    empty = whole.take([])
    columns = (
        replace(c, cuts=of.cuts) for c, of in zip(empty.conditions, whole.conditions, strict=True)
    )
    empty = replace(empty, conditions=tuple(columns), ids=None, notes=(), source="the table")
    origin = replace(rules.origin, table=lambda: empty, known_gaps=rules.origin.gaps)
    return replace(rules, origin=origin)
